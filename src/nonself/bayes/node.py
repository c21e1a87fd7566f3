"""One variable of a network, and the checks that every way of building one shares."""

import difflib
import graphlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import as_text, fold
from nonself.persist.archive import Storable

MAX_NODES = 5_000
MAX_PARENTS = 24
MAX_TABLE_CELLS = 20_000_000
_ROUNDING = 0.0101  # three times 0.33 passes


@dataclass(frozen=True, eq=False)
class Node(Storable):
    """A variable with named states.

    Attributes
    ----------
    table : the probability of each state (last axis) given each parent's state (an axis each)
    weights : for each case of the parents, the rows that it rests on; None if it was stated
    edges : for a node learned from a column of numbers, the cuts between its states
    """

    states: list[str]
    parents: list[str]
    table: np.ndarray
    weights: np.ndarray | None = None
    edges: np.ndarray | None = None

    def locate(self, name: str, value: Any) -> int:
        """The position of the state that `value` names, or of the range that holds it."""
        text = value if isinstance(value, str) and value in self.states else as_text(value)
        if self.edges is not None:
            with suppress(ValueError):
                if not math.isnan(number := float(text or "")):
                    return int(self.edges.searchsorted(number, side="right"))
        if not isinstance(value, str) and str(value) in self.states:  # 1.0 for the state "1.0"
            text = str(value)
        return self.states.index(find(text, self.states, f"{name!r} has no state"))


def check_size(name: str, n_parents: int, n_cells: int) -> None:
    """Refuse a node before its table is made. `n_cells` counts the tables so far, with its own."""
    if n_parents > MAX_PARENTS or n_cells > MAX_TABLE_CELLS:
        raise InputError(
            f"The network is too dense for memory at {name!r}, which has {n_parents} parents. "
            f"The limits are {MAX_PARENTS} parents and {MAX_TABLE_CELLS:,} probabilities in all."
        )


def make_node(
    name: str, parents: Sequence[str], states: Mapping[str, Collection[str]], table: np.ndarray
) -> Node:
    """A node with a checked table, in which NaN marks a case that was left out."""
    if len(set(parents)) < len(parents):
        raise InputError(f"{name!r} lists a parent twice.")
    with np.errstate(all="ignore"):
        sums = table.sum(axis=-1, keepdims=True)
    for wrong, fault in (
        (np.isnan(table), "are missing"),
        ((table < 0) | (table > 1 + _ROUNDING), "must lie between 0 and 1"),
        (abs(sums - 1) > _ROUNDING, "sum to {:g}, not 1"),
    ):
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), wrong.shape)[:-1]
            case = [list(states[parent])[at] for parent, at in zip(parents, place, strict=True)]
            given = f" given {spell_case(parents, case)!r}" if parents else ""
            raise InputError(f"The probabilities of {name!r}{given} {fault.format(*sums[place])}.")
    table = np.ascontiguousarray(table / np.where(abs(sums - 1) > 1e-12, sums, 1))
    table.flags.writeable = False  # the engine holds a copy, which would go stale
    return Node(list(states[name]), list(parents), table)


def spell_case(nodes: Iterable[str], states: Iterable[str]) -> str:
    return ", ".join(f"{node} = {state}" for node, state in zip(nodes, states, strict=True))


def parents_first(parents: Mapping[str, Iterable[str]]) -> list[str]:
    """Order the nodes so that each follows its parents."""
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1][:12]))
        raise InputError(f"The arcs form a cycle: {cycle}.") from None


def find(wanted: str | None, names: Collection[str], absence: str) -> str:
    """Match a name exactly, or else whatever its case. `absence` opens the error's sentence."""
    if wanted is not None and wanted in names:
        return wanted
    folded = fold(wanted or "")
    if len(found := [name for name in names if fold(name) == folded]) == 1:
        return found[0]
    if len(names) <= 12:
        raise InputError(f"{absence} {wanted!r}. It has {', '.join(map(repr, names))}.")
    spellings = {fold(name): name for name in names}
    nearest = [spellings[key] for key in difflib.get_close_matches(folded, spellings, 3, 0)]
    raise InputError(f"{absence} {wanted!r}. The nearest are {', '.join(map(repr, nearest))}.")

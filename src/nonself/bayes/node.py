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
from nonself.persist.archive import Saved, Storable

MAX_NODES = 5_000
MAX_PARENTS = 24
MAX_TABLE_CELLS = 20_000_000
_ROUNDING = 0.0101  # three times 0.33 passes
_EXACT = 1e-12
_FEW_CELLS = 32  # are checked sooner without NumPy


@dataclass(frozen=True, eq=False)
class Node(Storable):
    """A variable with named states.

    Attributes
    ----------
    table : the probability of each state (last axis) given each parent's state (an axis each)
    weights : for each case of the parents, the rows that it rests on; None if it was stated
    edges : for a node learned from a column of numbers, the cuts between its states
    """

    _saved = Saved("node", "states parents table weights edges")

    states: list[str]
    parents: list[str]
    table: np.ndarray
    weights: np.ndarray | None = None
    edges: np.ndarray | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.table.flags.writeable = False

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
    if table.size > _FEW_CELLS or not _is_exact(table):
        table = _checked(name, parents, states, table)
    table = np.array(table, order="C")
    table.flags.writeable = False  # the engine keeps work done with it, which would go stale
    return Node(list(states[name]), list(parents), table)


def _is_exact(table: np.ndarray) -> bool:
    rows = table.reshape(-1, table.shape[-1]).tolist()
    return all(abs(sum(row) - 1) <= _EXACT and min(row) >= 0 for row in rows)


def _checked(
    name: str, parents: Sequence[str], states: Mapping[str, Collection[str]], table: np.ndarray
) -> np.ndarray:
    """The table with its rounding evened out."""
    least, most = np.minimum.reduce(table, None), np.maximum.reduce(table, None)
    if not 0 <= least <= most <= 1 + _ROUNDING:  # NaN fails too
        fault = "are missing" if math.isnan(least) else "must lie between 0 and 1"
        wrong = np.isnan(table) if math.isnan(least) else (table < 0) | (table > 1 + _ROUNDING)
        raise _refusal(name, parents, states, wrong.any(axis=-1), fault)
    sums = np.add.reduce(table, -1, keepdims=True)
    gaps = abs(sums - 1)
    if (widest := np.maximum.reduce(gaps, None)) > _ROUNDING:
        fault = f"sum to {sums[gaps > _ROUNDING][0]:g}, not 1"
        raise _refusal(name, parents, states, gaps[..., 0] > _ROUNDING, fault)
    return table / np.where(gaps > _EXACT, sums, 1) if widest > _EXACT else table


def _refusal(
    name: str, parents: Sequence[str], states: Mapping[str, Collection[str]], wrong: Any, fault: str
) -> InputError:
    place = np.unravel_index(wrong.argmax(), wrong.shape)
    case = [list(states[parent])[at] for parent, at in zip(parents, place, strict=True)]
    given = f" given {spell_case(parents, case)!r}" if parents else ""
    return InputError(f"The probabilities of {name!r}{given} {fault}.")


def spell_case(nodes: Iterable[str], states: Iterable[str]) -> str:
    return ", ".join(f"{node} = {state}" for node, state in zip(nodes, states, strict=True))


def refuse_cycles(nodes: Mapping[str, Node]) -> None:
    places = {name: at for at, name in enumerate(nodes)}
    if any(places[up] >= places[name] for name, node in nodes.items() for up in node.parents):
        parents_first({name: node.parents for name, node in nodes.items()})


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

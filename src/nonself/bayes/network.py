"""A Bayesian network of discrete variables."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from nonself.bayes import bif
from nonself.bayes.bif_writing import format_bif
from nonself.bayes.drawing import draw_svg
from nonself.bayes.engine import Engine
from nonself.bayes.node import (
    MAX_NODES,
    Node,
    check_size,
    find,
    make_node,
    parents_first,
    refuse_cycles,
    spell_case,
)
from nonself.checks.errors import InputError
from nonself.io.text import read_text
from nonself.persist import archive
from nonself.persist.atomic import replacing

_NO_NODE = "The network has no node"


class Network(archive.Storable):
    """Variables, the arcs between them, and each one's probabilities given its parents.

    Start with `Network()` and `add`, or with `Network.read` or `Network.learn`.

    Attributes
    ----------
    nodes : for each name, a node with its `states`, `parents` and `table`
    """

    _saved = archive.Saved("network", "nodes")
    _engine: Engine | None = None

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}

    def add(
        self,
        name: str,
        probabilities: Any,
        *,
        parents: str | Sequence[str] = (),
        states: Sequence[str] = ("yes", "no"),
    ) -> Self:
        """State a node, after its parents.

        Parameters
        ----------
        probabilities : one for each state, or with two states, that of the first alone. With
            parents, a dict that gives these for each of their states (a tuple, if several).
        """
        states = [] if isinstance(states, str) else [str(state) for state in states]
        if not isinstance(name, str) or name in self.nodes or len(self.nodes) >= MAX_NODES:
            raise InputError(f"Cannot add {name!r}: up to {MAX_NODES:,} nodes, each named once.")
        if not states or len(set(states)) < len(states):
            raise InputError(f"{name!r} needs a list of one or more different states.")
        parents = [parents] if isinstance(parents, str) else list(parents)
        if name in parents:
            parents_first({name: [name]})
        parents = [find(parent, self.nodes, f"{_NO_NODE} yet named") for parent in parents]
        known = {parent: self.nodes[parent].states for parent in parents} | {name: states}
        shape = [len(known[member]) for member in (*parents, name)]
        n_cells = sum(node.table.size for node in self.nodes.values()) + math.prod(shape)
        check_size(name, len(parents), n_cells)
        table = np.full(shape, np.nan)
        cases = probabilities if isinstance(probabilities, Mapping) else {(): probabilities}
        for key, row in cases.items():
            case = key if isinstance(key, tuple) else (key,)
            if len(case) != len(parents):
                raise InputError(f"{name!r} needs a dict keyed by the states of {parents}.")
            place = [self.nodes[p].locate(p, state) for p, state in zip(parents, case, strict=True)]
            table[(*place,)] = _read_row(name, row, len(states))
        return self._adopt(self.nodes | {name: make_node(name, parents, known, table)})

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read a BIF file."""
        text = read_text(path, max_bytes=bif.MAX_BYTES)
        try:
            nodes = bif.parse_bif(text)
            refuse_cycles(nodes)
        except InputError as error:
            raise InputError(f"{path}: {error!s:.600}") from None
        return cls()._adopt(nodes)

    @classmethod
    def learn(
        cls,
        table: Any,
        *,
        required: Iterable[tuple[str, str]] = (),
        forbidden: Iterable[tuple[str, str]] = (),
        max_parents: int = 4,
        n_bins: int = 4,
    ) -> Self:
        """Learn the arcs and the probabilities from a table, with a node for each column.

        Parameters
        ----------
        required, forbidden : arcs, each as (from, to), that must or must not be there
        max_parents : the most parents of a node; raised if required arcs need more
        n_bins : the ranges into which a column of many distinct numbers is cut
        """
        from nonself.bayes.learning import learn_nodes  # a query has no need of Polars

        return cls()._adopt(learn_nodes(table, required, forbidden, max_parents, n_bins))

    def update(self, table: Any, *, prior_rows: float = 10.0) -> Self:
        """Revise the probabilities with new rows. The arcs stay.

        A learned probability weighs as much as the rows behind it. One that was stated or read
        weighs `prior_rows` rows for each case of the parents.
        """
        from nonself.bayes.learning import update_nodes

        return self._adopt(update_nodes(self.nodes, table, prior_rows))

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """Each arc as (parent, child)."""
        return [(parent, name) for name, node in self.nodes.items() for parent in node.parents]

    def posteriors(self, evidence: Mapping[str, Any] | None = None) -> dict[str, dict[str, float]]:
        """The exact probability of every state of every node, given `{node: state}`."""
        observed = self._observe(evidence)
        self._engine = self._engine or Engine(self.nodes)
        rows = self._engine.posteriors(observed)
        if rows is None:
            states = [self.nodes[name].states[at] for name, at in observed.items()]
            raise InputError(
                f"The evidence {spell_case(observed, states)[:300]!r} is impossible: "
                "the network gives it a probability of 0."
            )
        return {
            name: dict(zip(node.states, rows.get(name, [1.0]), strict=True))
            for name, node in self.nodes.items()
        }

    def sample(self, n_rows: int, random_state: Any = None) -> dict[str, np.ndarray]:
        """Draw rows from the network: for each node, an array of state names."""
        rng = np.random.default_rng(random_state)
        codes: dict[str, np.ndarray] = {}
        for name in parents_first({name: node.parents for name, node in self.nodes.items()}):
            node = self.nodes[name]
            bounds = node.table.cumsum(axis=-1)[..., :-1][tuple(map(codes.get, node.parents))]
            codes[name] = (rng.random((n_rows, 1)) >= bounds).sum(axis=1)
        return {name: np.array(node.states)[codes[name]] for name, node in self.nodes.items()}

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a BIF file. It has no place for the weight of the rows learned: `save` has."""
        with replacing(path) as draft:
            draft.write_bytes(format_bif(self.nodes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file that `nonself.load` reads."""
        archive.save(self, path)

    def draw(self, path: str | os.PathLike[str], evidence: Mapping[str, Any] | None = None) -> None:
        """Write an SVG drawing of the nodes and arcs, with the posteriors as bars."""
        if Path(path).suffix.lower() != ".svg":
            raise InputError(f"A drawing is an SVG file, so its name must end in .svg: {path}")
        observed = self._observe(evidence)
        picture = draw_svg(self.nodes, self.posteriors(evidence), observed)
        with replacing(path) as draft:
            draft.write_text(picture, encoding="utf-8")

    def locate(self, observations: Iterable[tuple[str, Any]]) -> dict[str, int]:
        """For (node, state) pairs in any letter case: each node's name and state's position."""
        observed: dict[str, int] = {}
        for key, value in observations:
            name = find(str(key), self.nodes, _NO_NODE)
            state = self.nodes[name].locate(name, value)
            if observed.setdefault(name, state) != state:
                raise InputError(f"The evidence gives {name!r} two different states.")
        return observed

    def _observe(self, evidence: Any) -> dict[str, int]:
        if evidence is not None and not hasattr(evidence, "items"):
            raise InputError(f"Evidence must be a dict of node and state, not {evidence!r:.60}.")
        return {} if evidence is None else self.locate(evidence.items())

    def _adopt(self, nodes: dict[str, Node]) -> Self:
        self.nodes, self._engine = nodes, None
        return self

    def _check_state(self) -> None:
        states = {name: node.states for name, node in self.nodes.items()}
        refuse_cycles(self.nodes)
        for name, node in self.nodes.items():
            shape = tuple(len(states[member]) for member in (*node.parents, name))
            archive.require(node.table.shape == shape and node.table.dtype == float, "table")
            archive.require(node.edges is None or len(node.edges) == shape[-1] - 1, "ranges")
            make_node(name, node.parents, states, node.table)
            node.table.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {"nodes": self.nodes}

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} nodes and {len(self.arcs)} arcs>"


def _read_row(name: str, row: Any, n_states: int) -> np.ndarray:
    try:
        numbers = np.array(row, dtype=np.float64).ravel()
    except TypeError, ValueError:
        numbers = np.empty(0)
    if len(numbers) == 1 and n_states == 2:
        return np.append(numbers, 1 - numbers)
    if len(numbers) != n_states:
        raise InputError(f"{name!r} has {n_states} states, so {row!r} needs as many numbers.")
    return numbers

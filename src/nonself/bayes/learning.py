"""Nodes from the rows of a table, and nodes brought up to date with more rows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nonself.bayes.node import Node, check_size, find, parents_first
from nonself.bayes.states import EMPTY, OTHER, count_cases, find_ranges, learn_states
from nonself.bayes.structure import Arc, learn_parents
from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize, fold
from nonself.data.schema import Schema, locate_columns

_MAX_STATES = 100


def learn_nodes(
    table: Any,
    required: Iterable[tuple[str, str]],
    forbidden: Iterable[tuple[str, str]],
    max_parents: int,
    n_bins: int,
) -> dict[str, Node]:
    schema = Schema(table)
    names, values = schema.names, schema.read(table).T
    wanted, barred = _number_arcs(required, names), _number_arcs(forbidden, names)
    if both := set(wanted) & set(barred):
        tail, head = min(both)
        raise InputError(f"{names[tail]!r} -> {names[head]!r} is both required and forbidden.")
    columns = [
        learn_states(column, categories, n_bins, _MAX_STATES)
        for column, categories in zip(values, schema.categories, strict=True)
    ]
    sizes = [len(column.names) for column in columns]
    fixed = {head: [tail for tail, to in wanted if to == head] for _, head in wanted}
    parents_first({names[head]: [names[tail] for tail in fixed[head]] for head in fixed})
    _check_families(names, sizes, fixed)
    codes = np.array([column.encode(cells) for column, cells in zip(columns, values, strict=True)])
    most = max([max_parents, *Counter(head for _, head in wanted).values()])
    parents = learn_parents(codes, sizes, most, None, wanted, barred)
    _check_families(names, sizes, dict(enumerate(parents)))
    nodes = {}
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        family = [*parents[at], at]
        blank = np.full([sizes[member] for member in family], 1 / sizes[at])
        edges = column.edges if column.ranged else None
        node = Node(column.names, [names[parent] for parent in parents[at]], blank, None, edges)
        nodes[name] = _add_rows(node, codes[family], 1.0)
    return nodes


def update_nodes(nodes: Mapping[str, Node], table: Any, prior_rows: float) -> dict[str, Node]:
    if not 0 < prior_rows < math.inf:
        raise InputError(f"prior_rows must be above 0, not {prior_rows!r}.")
    columns = Columns(table)
    names = columns.names or [f"x{at}" for at in range(columns.width)]
    codes = {
        name: _read_states(name, nodes[name], columns, position)
        for name, position in zip(nodes, locate_columns(list(nodes), names), strict=True)
    }
    return {
        name: _add_rows(node, np.array([codes[each] for each in (*node.parents, name)]), prior_rows)
        for name, node in nodes.items()
    }


def _add_rows(node: Node, codes: np.ndarray, prior_rows: float) -> Node:
    """The mean of the Dirichlet posterior of each case of the parents."""
    before = prior_rows if node.weights is None else node.weights
    counts = node.table * before + count_cases(codes, node.table.shape)
    weights = counts.sum(axis=-1, keepdims=True)
    table = counts / weights
    table.flags.writeable = False
    return replace(node, table=table, weights=weights)


def _read_states(name: str, node: Node, columns: Columns, position: int) -> np.ndarray:
    if node.edges is not None and columns.storage(position) == "number":
        return find_ranges(node.edges, columns.numbers([position])[:, 0])
    cells, texts = factorize(columns.cells(position))
    known = {fold(state) for state in node.states}
    states = []
    for text in texts:
        folded = fold(text or "")
        if folded not in known and folded in MISSING_WORDS:
            states.append(EMPTY)
        else:
            states.append(
                node.locate(name, text if folded in known or OTHER not in known else OTHER)
            )
    return np.array(states, dtype=np.intp)[cells]


def _number_arcs(arcs: Iterable[tuple[str, str]], names: Sequence[str]) -> list[Arc]:
    positions = {name: at for at, name in enumerate(names)}
    numbered = set()
    for arc in arcs:
        if isinstance(arc, str) or len(arc) != 2:
            raise InputError(f"An arc is a pair of column names (from, to), not {arc!r}.")
        tail, head = (find(str(end), positions, "The table has no usable column") for end in arc)
        numbered.add((positions[tail], positions[head]))
    return sorted(numbered)


def _check_families(names: list[str], sizes: list[int], parents: Mapping[int, list[int]]) -> None:
    n_cells = 0
    for at, family in parents.items():
        n_cells += math.prod(sizes[member] for member in (*family, at))
        check_size(names[at], len(family), n_cells)

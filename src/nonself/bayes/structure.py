"""Which nodes depend on which: pyAgrum's hill climbing, on states given as numbers."""

import tempfile
from collections.abc import Collection, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import polars as pl

from nonself.bayes.node import MAX_NODES, MAX_PARENTS
from nonself.bayes.states import EMPTY
from nonself.checks.errors import InputError, import_extra
from nonself.data.seeds import private_generator

Arc = tuple[int, int]

_MAX_ROWS = 50_000
_MAX_CELLS = 2_000_000
_GROUP = 100


def learn_parents(
    codes: np.ndarray,
    sizes: Sequence[int],
    max_parents: int,
    max_table_cells: int | None = None,
    required: Collection[Arc] = (),
    forbidden: Collection[Arc] = (),
    n_candidates: int | None = None,
) -> list[list[int]]:
    """The parents of each node. `codes` has a row for each node.

    The score is BIC, which keeps tables smaller than the rows. With `max_table_cells` it is BDeu,
    which also finds sparse ties between nodes of many states, but needs that bound. With
    `n_candidates`, an arc must join a node to one of so many that go best with it.
    """
    if not isinstance(max_parents, Integral) or not 0 <= max_parents <= MAX_PARENTS:
        raise InputError(f"max_parents must be from 0 to {MAX_PARENTS}, not {max_parents!r}.")
    if len(codes) > MAX_NODES:
        raise InputError(f"A network has at most {MAX_NODES:,} nodes, not {len(codes):,}.")
    import_extra("pyagrum", "bayes")
    most = min(_MAX_ROWS, _MAX_CELLS // len(codes))
    if codes.shape[1] > most:  # a fixed draw: a stride could fall in step with the rows' order
        codes = codes[:, private_generator().choice(codes.shape[1], most, replace=False)]
    # The search takes no gaps, so here an empty cell is one more state.
    gaps = codes == EMPTY
    codes = np.where(gaps, np.array(sizes)[:, None], codes)
    widths = np.array(sizes) + gaps.any(axis=1)
    parents: list[list[int]] = [[] for _ in sizes]
    for group in _groups(codes, widths, required):
        local = {node: at for at, node in enumerate(group)}
        rules = [
            [(local[tail], local[head]) for tail, head in arcs if tail in local and head in local]
            for arcs in (required, forbidden)
        ]
        most, score = max_parents, "BIC"
        if max_table_cells:
            largest_tables = np.sort(widths[group])[::-1][: most + 1].cumprod(dtype=float)
            most, score = min(most, (largest_tables[1:] <= max_table_cells).sum()), "BDeu"
        states, possible = (codes[group], widths[group]), []
        if n_candidates and len(group) > n_candidates + 1:
            possible = _partners(_strengths(*states), n_candidates + 1).tolist()
        for tail, head in sorted(_climb(*states, most, score, rules[0], rules[1], possible)):
            parents[group[head]].append(group[tail])
    return parents


def _groups(codes: np.ndarray, widths: np.ndarray, required: Collection[Arc]) -> list[list[int]]:
    """Part a wide table into groups of related columns: the search is quadratic in its nodes."""
    tied = {node for arc in required for node in arc}
    nodes = [node for node in range(len(codes)) if node in tied or np.ptp(codes[node])]
    if len(nodes) <= _GROUP:
        return [nodes] if len(nodes) > 1 else []
    group_of = {node: [node] for node in nodes}
    links = [(nodes[a], nodes[b]) for a, b in _strongest_links(codes[nodes], widths[nodes])]
    for rank, (a, b) in enumerate([*required, *links]):
        first, second = group_of[a], group_of[b]
        if first is not second and (rank < len(required) or len(first + second) <= _GROUP):
            first += second
            group_of.update(dict.fromkeys(second, first))
    return [sorted(group) for node, group in group_of.items() if node == group[0] and group[1:]]


def _strongest_links(codes: np.ndarray, widths: np.ndarray) -> list[list[int]]:
    """Pairs of nodes that go together beyond chance, strongest first."""
    strength = _strengths(codes, widths)
    pairs = _partners(strength, 8)
    found = strength[tuple(pairs.T)]
    n_sure = (found > 4 / codes.shape[1] ** 0.5).sum()
    return pairs[np.argsort(-found, kind="stable")[:n_sure]].tolist()


def _strengths(codes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """For each pair of nodes, the strongest correlation of their commonest states, or of all.

    The latter tells of ranges of numbers, which are in order and about equally common.
    """
    counts = np.array([np.bincount(row, minlength=max(3, widths.max())) for row in codes])
    commonest = np.argsort(-counts, axis=1, kind="stable")[:, :3]
    flags, ranks = _standardise(codes[:, None] == commonest[..., None]), _standardise(codes)
    strength = abs(ranks @ ranks.T)
    for first in range(3):
        for second in range(first + 1):
            np.maximum(strength, abs(flags[:, first] @ flags[:, second].T), out=strength)
    return np.maximum(strength, strength.T)


def _standardise(numbers: np.ndarray) -> np.ndarray:
    """Along the last axis, so that products are correlations."""
    numbers = numbers.astype(np.float32)
    numbers -= numbers.mean(axis=-1, keepdims=True)
    numbers /= np.linalg.norm(numbers, axis=-1, keepdims=True) + 1e-9
    return numbers


def _partners(strength: np.ndarray, count: int) -> np.ndarray:
    """Each node paired with the `count` that go best with it, as a rule itself among them."""
    best = np.argpartition(-strength, count)[:, :count]
    return np.column_stack([np.arange(len(strength)).repeat(count), best.ravel()])


def _climb(
    codes: np.ndarray,
    widths: np.ndarray,
    max_parents: int,
    score: str,
    required: Collection[Arc],
    forbidden: Collection[Arc],
    possible: Collection[Arc],
) -> set[Arc]:
    """The arcs found. They join only `possible` pairs, either way round, if any are given."""
    gum = import_extra("pyagrum", "bayes")
    blank = gum.BayesNet()  # nodes and states reach it as numbers, so any name is safe
    for at, width in enumerate(widths):
        blank.add(gum.LabelizedVariable(str(at), "", int(width)), at)
    # The learner reads files only. This one holds no names or values, and is gone at once.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "states.csv"
        pl.DataFrame({str(at): row for at, row in enumerate(codes)}).write_csv(path)
        learner = gum.BNLearner(str(path), blank)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing()
    getattr(learner, f"useScore{score}")()
    learner.useNoPrior()
    learner.setMaxIndegree(int(max_parents))
    for arc in required:
        learner.addMandatoryArc(*arc)
    for arc in forbidden:
        learner.addForbiddenArc(*arc)
    for one, other in possible:
        if one != other:
            learner.addPossibleEdge(one, other)
    return learner.learnDAG().arcs()

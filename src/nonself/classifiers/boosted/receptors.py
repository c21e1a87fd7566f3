"""Receptors, which combine two or three columns, and the clonal search that finds them.

A receptor is five genes: a column, an operation, a column, an operation and a column, worked from
left to right. A second operation of `STOP` leaves a pair.
"""

from collections.abc import Sequence

import numpy as np

from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.lanes import load, store

DIVIDE, MULTIPLY, SUBTRACT, ADD, INTO, STOP = range(6)
COLUMN_GENES = [0, 2, 4]

_BINS = 16
_EDGE_ROWS = 128
_SHRINKAGE = 5.0
_FIRST_POOL = 600
_PARENTS = 24
_CLONES = 240
_NEWCOMERS = 40
_LEAST_AFFINITY = 2.0
_ALIKE = 0.95
_TWIN_ROWS = 1_000
_TWIN_REACH = 12
_TWIN_SHARE = 0.75


def find_twins(columns: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of columns that hold the same number in most rows.

    What little sets twins apart is how they were recorded, so no receptor may compare them.
    """
    sample = columns[:, :: 1 + columns.shape[1] // _TWIN_ROWS]
    ordered = np.sort(sample, axis=1)
    varied = np.flatnonzero((ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) >= 10)
    # Twins have nearly the same median, which spares comparing every pair.
    varied = varied[np.argsort(np.nanmedian(sample[varied], axis=1))] if len(varied) else varied
    twins = []
    for step in range(1, min(_TWIN_REACH, len(varied))):
        one, other = sample[varied[:-step]], sample[varied[step:]]
        telling = np.abs(one) + np.abs(other) > 0
        same = (nearly_equal(one, other) & telling).sum(axis=1)
        for at in np.flatnonzero(same > _TWIN_SHARE * telling.sum(axis=1)):
            first, second = sorted((int(varied[at]), int(varied[at + step])))
            twins.append((first, second))
    return sorted(twins)


def nearly_equal(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other) <= 1e-3 * np.abs(other)


def spell_receptor(genes: np.ndarray, names: Sequence[str]) -> str:
    """Write one receptor as a formula."""
    text = names[genes[0]]
    for operation, column in ((genes[1], genes[2]), (genes[3], genes[4])):
        if operation == STOP:
            break
        inner = text if text == names[genes[0]] else f"({text})"
        sign = "/*-+/"[operation]
        ends = (names[column], inner) if operation == INTO else (inner, names[column])
        text = f" {sign} ".join(ends)
    return text


def search(
    columns: np.ndarray,
    usable: np.ndarray,
    pull: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    count: int,
    n_generations: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Find up to `count` unlike receptors on the `usable` columns that explain a model's errors.

    `pull` and `weight` are the slope and curvature of its loss in each row. A receptor's affinity
    is the loss that it saves in each of the `folds`, having learned from the others.
    """
    edge_rows = rng.choice(len(weight), _EDGE_ROWS, p=weight / weight.sum(dtype=np.float64))
    sample = columns.take(edge_rows, axis=1)
    amounts = _in_pairs(pull, weight)
    genes, affinity = np.zeros((0, 5), dtype=np.int64), np.zeros(0)
    fresh = _random_genes(usable, _FIRST_POOL, rng)
    for _ in range(n_generations + 1):
        fresh = _unseen(fresh, genes)
        judged = _affinities(columns, fresh, edge_rows, amounts, len(pull), folds)
        genes, affinity = np.vstack([genes, fresh]), np.append(affinity, judged)
        best = np.argsort(-affinity, kind="stable")[: 6 * _PARENTS]
        parents = best[_unlike(express(sample, genes[best]))][:_PARENTS]
        fresh = np.vstack(
            [_mutants(genes[parents], usable, rng), _random_genes(usable, _NEWCOMERS, rng)]
        )
    return genes[parents[affinity[parents] > _LEAST_AFFINITY][:count]]


def _in_pairs(pull: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights and then each output's pulls, two abreast, so that one addition sums both."""
    amounts = np.vstack([weight, pull, np.zeros((1 - len(pull) % 2, len(weight)))])
    return np.ascontiguousarray(amounts.reshape(-1, 2, len(weight)).transpose(0, 2, 1))


def _random_genes(usable: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    genes = rng.choice(usable, (count, 5))
    genes[:, 1] = rng.integers(INTO, size=count)
    genes[:, 3] = np.where(rng.random(count) < 0.5, STOP, rng.integers(STOP, size=count))
    return genes


def _mutants(parents: np.ndarray, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clones of `parents`, given best first: the better ones get more, and mutate less."""
    rank = (len(parents) * rng.random(_CLONES) ** 2).astype(np.intp)
    redrawn = rng.random((_CLONES, 5)) < 0.2 * rank[:, None] / len(parents)
    redrawn[np.arange(_CLONES), rng.integers(5, size=_CLONES)] = True
    redrawn[:, 3] |= redrawn[:, 4] & (parents[rank, 3] == STOP)
    return np.where(redrawn, _random_genes(usable, _CLONES, rng), parents[rank])


def _unseen(fresh: np.ndarray, seen: np.ndarray) -> np.ndarray:
    fresh[:, 4] = np.where(fresh[:, 3] == STOP, fresh[:, 2], fresh[:, 4])
    fresh = fresh[fresh[:, 0] != fresh[:, 2]]
    keys = np.vstack([seen, fresh]) @ (1 << np.array([0, 15, 18, 33, 36]))
    first = np.unique(keys, return_index=True)[1]
    return fresh[first[first >= len(seen)] - len(seen)]


def _unlike(values: np.ndarray) -> np.ndarray:
    """Suppression: drop each receptor that ranks rows much as a better one does."""
    ranks = _centred_ranks(values)
    alike = np.abs(ranks @ ranks.T) > _ALIKE * (ranks[0] @ ranks[0])
    return np.flatnonzero(~np.tril(alike, -1).any(axis=1))


@kernel
def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Each row's ranks less their mean. Ties go in order, and empty cells last."""
    ranks, size = np.empty(values.shape, np.float32), values.shape[1]
    taken = np.empty(size, np.int32)
    for row in range(len(values)):
        own, taken[:] = values[row], 0
        n_filled = _count_filled(own)
        for at in range(size):
            below = np.uintp(_count_below(own, own[at]) if own[at] == own[at] else n_filled)
            ranks[row, at] = below + taken[below] - (size - 1) / 2
            taken[below] += 1
    return ranks


@inner_kernel
def _count_filled(values: np.ndarray) -> int:
    count = 0
    for at in range(len(values)):
        count += values[at] == values[at]
    return count


@inner_kernel
def _count_below(values: np.ndarray, bound: float) -> int:
    count = np.int32(0)  # of the width of the values, so that vectors stay full
    for at in range(len(values)):
        count = np.int32(count + (values[at] < bound))
    return int(count)


@kernel
def _express(columns: np.ndarray, genes: np.ndarray, values: np.ndarray) -> None:
    first = columns[genes[0]]
    for row in range(len(values)):
        values[row] = first[row]
    for at in (1, 3):
        operation, other = genes[at], columns[genes[at + 1]]
        for row in range(len(values)):
            if operation == DIVIDE:
                values[row] /= other[row]
            elif operation == MULTIPLY:
                values[row] *= other[row]
            elif operation == SUBTRACT:
                values[row] -= other[row]
            elif operation == ADD:
                values[row] += other[row]
            elif operation == INTO:
                values[row] = other[row] / values[row]


@kernel
def express(columns: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """The value of each receptor. Both `columns` and the answer have a column for each row."""
    values = np.empty((len(genes), columns.shape[1]), np.float32)
    for at in range(len(genes)):
        _express(columns, genes[at], values[at])
    return values


@kernel
def _affinities(
    columns: np.ndarray,
    genes: np.ndarray,
    edge_rows: np.ndarray,
    amounts: np.ndarray,
    n_outputs: int,
    folds: np.ndarray,
) -> np.ndarray:
    n_rows, n_folds = len(folds), np.uint32(folds.max() + 1)
    affinity = np.zeros(len(genes))
    values, slots = np.empty(n_rows, np.float32), np.empty(n_rows, np.uint32)
    sample, edges = np.empty(len(edge_rows), np.float32), np.empty(_BINS, np.float32)
    sums = np.empty((len(amounts), _BINS + 1, np.intp(n_folds), 2))  # empty cells come first
    for at in range(len(genes)):
        _express(columns, genes[at], values)
        for place in range(len(sample)):
            sample[place] = values[edge_rows[place]]
        _find_edges(sample, edges)
        for row in range(n_rows):
            n_passed = np.uint32(0)
            for edge in range(_BINS):
                n_passed = np.uint32(n_passed + np.uint32(values[row] >= edges[edge]))
            slots[row] = 2 * (n_passed * n_folds + folds[row])
        sums[:] = 0
        for pair in range(len(amounts)):
            own, table = amounts[pair], sums[pair]
            for row in range(n_rows):
                store(table, slots[row], load(table, slots[row], 2) + load(own, 2 * row, 2))
        for output in range(1, n_outputs + 1):
            affinity[at] += _saved_loss(sums[output // 2, 1:, :, output % 2], sums[0, 1:, :, 0])
    return affinity


@inner_kernel
def _find_edges(sample: np.ndarray, edges: np.ndarray) -> None:
    """The least value of each bin, of like counts. A bin that ties leave empty starts at inf."""
    for edge in range(_BINS):
        edges[edge] = np.inf if edge else -np.inf
    n_filled = _count_filled(sample)
    for place in range(len(sample)):
        below = _count_below(sample, sample[place])
        edge = int(np.uint32(below * _BINS) // np.uint32(max(n_filled, 1)))
        if edge:
            edges[edge] = min(edges[edge], sample[place])


@kernel
def _saved_loss(pull: np.ndarray, weight: np.ndarray) -> float:
    """Sums come by bin and fold. Each fold takes the steps that the other folds would."""
    n_bins, n_folds = pull.shape
    for fold in range(n_folds):
        # Folds may be periods with rates of their own, which no receptor should get credit for.
        fold_pull, fold_weight = 0.0, 1e-9
        for at in range(n_bins):
            fold_pull += pull[at, fold]
            fold_weight += weight[at, fold]
        for at in range(n_bins):
            pull[at, fold] -= weight[at, fold] * fold_pull / fold_weight
    saved = 0.0
    for at in range(n_bins):
        bin_pull, bin_weight = 0.0, _SHRINKAGE
        for fold in range(n_folds):
            bin_pull += pull[at, fold]
            bin_weight += weight[at, fold]
        for fold in range(n_folds):
            step = (bin_pull - pull[at, fold]) / (bin_weight - weight[at, fold])
            saved += step * (pull[at, fold] - 0.5 * weight[at, fold] * step)
    return saved

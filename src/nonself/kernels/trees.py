"""Randomised trees, boosted or averaged, held as plain arrays.

A row whose cell is empty takes neither branch: it keeps the value of the node that it has reached.
Both branches are centred on the rows that do have the cell, so being filled is no evidence either.
"""

from typing import NamedTuple

import numpy as np

from nonself.kernels.compiling import kernel, vector_kernel
from nonself.persist.archive import Saved, Storable, require

_BLOCK = 128  # rows that walk a tree together, so that their memory reads overlap


class Growth(NamedTuple):
    """How trees grow. A `rate` of 0 grows independent trees; any other rate boosts."""

    depth: int
    tries: int  # random splits from which each node takes the best
    rate: float
    shrinkage: float
    least_weight: float


class Trees(Storable):
    """A sum of trees. A node's branches are `left` and `left + 1`; a leaf is its own `left`."""

    _saved = Saved("trees", "n_features roots depths feature left threshold value")

    def __init__(self, n_features: int, n_outputs: int) -> None:
        self.n_features = n_features
        self.roots, self.depths, self.feature, self.left = np.zeros((4, 0), dtype=np.uint32)
        self.threshold = np.zeros(0, dtype=np.float32)
        self.value = np.zeros((n_outputs, 0), dtype=np.float32)

    def grow(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        margins: np.ndarray,
        n_trees: int,
        growth: Growth,
        rng: np.random.Generator,
    ) -> None:
        """Add trees. Arrays have a column for each training row; boosting updates `margins`."""
        room = n_trees * min(2 * features.shape[1], 2 ** (growth.depth + 1))
        feature, left = np.zeros((2, room), dtype=np.uint32)
        roots, depths = np.zeros((2, n_trees), dtype=np.uint32)
        threshold = np.zeros(room, dtype=np.float32)
        value = np.zeros((len(targets), room), dtype=np.float32)
        state = rng.integers(1 << 62, size=1, dtype=np.uint64)
        nodes = roots, depths, feature, threshold, left, value
        used = _grow(features, targets, margins, *growth, state, *nodes)
        before = np.uint32(len(self.left))
        self.n_features = len(features)
        self.roots = np.append(self.roots, roots + before)
        self.depths = np.append(self.depths, depths)
        self.feature = np.append(self.feature, feature[:used])
        self.threshold = np.append(self.threshold, threshold[:used])
        self.left = np.append(self.left, left[:used] + before)
        self.value = np.hstack([self.value, value[:, :used]])

    def keep(self, n_trees: int) -> None:
        """Drop all but the first `n_trees`."""
        if n_trees < len(self.roots):
            end = self.roots[n_trees]
            self.roots, self.depths = self.roots[:n_trees], self.depths[:n_trees]
            self.feature, self.left = self.feature[:end], self.left[:end]
            self.threshold, self.value = self.threshold[:end], self.value[:, :end].copy()

    def total(self, features: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """The sum of the trees' values: a row for each output, a column for each row."""
        nodes = self.feature, self.threshold, self.left, self.value
        return _total(features, self.roots[trees], self.depths[trees], *nodes)

    def credit(self, features: np.ndarray, output: int) -> np.ndarray:
        """How far the splits on each feature moved one output, for each row."""
        nodes = self.feature, self.threshold, self.left, self.value[output]
        return _credit(features, self.roots, self.depths, *nodes)

    def _check_state(self) -> None:
        size = len(self.left)
        indices = self.roots, self.depths, self.feature, self.left
        require(all(part.dtype == np.uint32 and part.ndim == 1 for part in indices), "trees")
        require(self.threshold.dtype == self.value.dtype == np.float32, "trees")
        require(self.feature.shape == self.threshold.shape == self.value.shape[1:], "trees")
        require(len(self.feature) == size and len(self.roots) == len(self.depths), "trees")
        leaf = self.left == np.arange(size)
        require(np.isnan(self.threshold[leaf]).all(), "leaves")
        require((self.left[~leaf] < size - 1).all() and (self.roots < size).all(), "branches")
        require((self.feature < self.n_features).all() and (self.depths <= 64).all(), "splits")


@kernel
def _draw(state: np.ndarray) -> float:
    """The next uniform number of a linear congruential stream."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@kernel
def fill_slopes(
    targets: np.ndarray, margins: np.ndarray, pull: np.ndarray, weight: np.ndarray
) -> None:
    """Put the log loss's downhill slopes in `pull`, and a bound on its curvature in `weight`."""
    n_outputs, n_rows = targets.shape
    for row in range(n_rows):
        total = 1.0 if n_outputs == 1 else 0.0
        for output in range(n_outputs):
            pull[output, row] = np.exp(min(max(margins[output, row], -30.0), 30.0))
            total += pull[output, row]
        weight[row] = 1e-6
        for output in range(n_outputs):
            share = pull[output, row] / total
            pull[output, row] = targets[output, row] - share
            weight[row] = max(weight[row], share * (1 - share))


@vector_kernel
def _sides(
    cells: np.ndarray, weight: np.ndarray, pull: np.ndarray, cut: np.float32
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The weight at or below the cut and above it, then the pull. Empty cells are in neither."""
    low_weight = high_weight = low = high = zero = np.float32(0)
    for at in range(len(cells)):
        # All are read first: a read inside a choice becomes a masked load, which can be slow.
        is_low, is_high, own_weight, own = cells[at] <= cut, cells[at] > cut, weight[at], pull[at]
        low_weight += own_weight if is_low else zero
        high_weight += own_weight if is_high else zero
        low += own if is_low else zero
        high += own if is_high else zero
    return low_weight, high_weight, low, high


@kernel
def _grow(
    features: np.ndarray,
    targets: np.ndarray,
    margins: np.ndarray,
    max_depth: int,
    tries: int,
    rate: float,
    shrinkage: float,
    least_weight: float,
    state: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> int:
    n_outputs, n_rows = targets.shape
    all_pull = np.empty((n_outputs, n_rows), np.float32)
    all_weight = np.empty(n_rows, np.float32)
    pull, weight = np.empty((n_outputs, n_rows), np.float32), np.empty(n_rows, np.float32)
    cells, order = np.empty(n_rows, np.float32), np.empty(n_rows, np.uint32)
    spare = np.empty(n_rows, np.uint32)
    spans = np.empty((2 * n_rows + 1, 3), np.int64)  # each node's rows in `order`, and its depth
    steps, best_steps = np.empty((2, n_outputs)), np.empty((2, n_outputs))
    scale = rate if rate else 1 / len(roots)
    used = 0
    for tree in range(len(roots)):
        if rate:
            fill_slopes(targets, margins, all_pull, all_weight)
        for row in range(n_rows):
            order[row] = row
            if not rate:
                all_weight[row] = 1
                for output in range(n_outputs):
                    all_pull[output, row] = targets[output, row]
        roots[tree] = node = root = used
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, n_rows, 0
        used += 1
        while node < used:
            start, end, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            size, rows = end - start, order[start:end]
            depths[tree] = depth
            left[node], threshold[node] = node, np.nan
            mixed = False
            if depth < max_depth:
                total_weight = 0.0
                for at in range(size):
                    weight[at] = all_weight[rows[at]]
                    total_weight += weight[at]
                for output in range(n_outputs):
                    total_pull = 0.0
                    for at in range(size):
                        pull[output, at] = all_pull[output, rows[at]]
                        total_pull += pull[output, at]
                        mixed |= pull[output, at] != pull[output, 0]
                    if node == root:
                        value[output, node] = scale * total_pull / (total_weight + shrinkage)
            best_gain, tried = 0.0, 0
            for _ in range(3 * tries if mixed else 0):
                column = int(_draw(state) * len(features))
                source = features[column]
                one = source[rows[int(_draw(state) * size)]]
                other = source[rows[int(_draw(state) * size)]]
                cut = np.float32(one + (other - one) * _draw(state))
                if not np.isfinite(cut):
                    continue
                own = source if node == root else cells[:size]  # a root's rows are in order
                for at in range(0 if node == root else size):
                    cells[at] = source[rows[at]]
                low_weight, high_weight, low, high = _sides(own, weight, pull[0], cut)
                if min(low_weight, high_weight) < least_weight:
                    continue
                gain = 0.0
                for output in range(n_outputs):
                    if output:
                        _, _, low, high = _sides(own, weight, pull[output], cut)
                    excess = (low * high_weight - high * low_weight) / (low_weight + high_weight)
                    steps[0, output] = excess / (low_weight + shrinkage)
                    steps[1, output] = -excess / (high_weight + shrinkage)
                    gain += excess * (steps[0, output] - steps[1, output])
                if gain > best_gain:
                    best_gain, feature[node], threshold[node] = gain, column, cut
                    steps, best_steps = best_steps, steps
                tried += 1
                if tried == tries:
                    break
            n_low = n_high = 0
            if best_gain:
                # Low rows go to the front, then high rows; those with an empty cell end here.
                source, cut, back = features[feature[node]], threshold[node], size - 1
                for at in range(size):
                    row = rows[at]
                    rows[n_low] = spare[n_high] = spare[back] = row
                    n_low += source[row] <= cut
                    n_high += source[row] > cut
                    back -= source[row] != source[row]
                for at in range(size - n_low):
                    rows[n_low + at] = spare[at if at < n_high else at + n_low]
                left[node] = used
                for side in range(2):
                    span = spans[used - root]
                    span[0], span[1] = start + side * n_low, start + n_low + side * n_high
                    span[2] = depth + 1
                    for output in range(n_outputs):
                        value[output, used] = value[output, node] + scale * best_steps[side, output]
                    used += 1
            for output in range(n_outputs if rate else 0):
                for at in range(n_low + n_high, size):
                    margins[output, rows[at]] += value[output, node]
            node += 1
    return used


@kernel
def _total(
    features: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    n_rows = features.shape[1]
    totals = np.zeros((len(value), n_rows))
    nodes = np.empty(_BLOCK, np.uint32)
    block = np.empty((len(features), _BLOCK), np.float32)
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for column in range(len(features)):
            for at in range(size):
                block[column, at] = features[column, start + at]
        for tree in range(len(roots)):
            for at in range(size):
                nodes[at] = roots[tree]
            for _ in range(depths[tree]):
                for at in range(size):
                    node = nodes[at]
                    # A leaf's threshold is NaN, so it holds a row just as an empty cell does.
                    gap = block[feature[node], at] - threshold[node]
                    branch = np.uint32(left[node] + np.uint32(gap > 0))
                    nodes[at] = branch if gap == gap else node
            for output in range(len(value)):
                sums, values = totals[output, start:], value[output]
                for at in range(size):
                    sums[at] += values[nodes[at]]
    return totals


@kernel
def _credit(
    features: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    credit = np.zeros(features.shape)
    nodes = np.empty(_BLOCK, np.uint32)
    for start in range(0, features.shape[1], _BLOCK):
        size = min(_BLOCK, features.shape[1] - start)
        for tree in range(len(roots)):
            for at in range(size):
                nodes[at] = roots[tree]
            for _ in range(depths[tree]):
                for at in range(size):
                    node, row = nodes[at], np.uint64(start + at)
                    gap = features[feature[node], row] - threshold[node]
                    branch = np.uint32(left[node] + np.uint32(gap > 0))
                    nodes[at] = branch if gap == gap else node
                    credit[feature[node], row] += value[nodes[at]] - value[node]
    return credit

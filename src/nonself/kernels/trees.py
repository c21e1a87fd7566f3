"""Randomised trees, boosted or averaged, held as plain arrays.

A row whose cell is empty takes neither branch: it keeps the value of the node that it has reached.
Both branches are centred on the rows that do have the cell, so being filled is no evidence either.
"""

from typing import Any, NamedTuple

import numpy as np

from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel, vector_kernel
from nonself.persist.archive import Saved, Storable, require

_BLOCK = 128  # rows that walk a tree while it is in cache
_ABREAST = 8  # rows that walk together in registers, so that their memory reads overlap
_LONGEST_ODDS = 1e13
_BUNDLE = 8  # features that lie side by side, so that one pass over the rows tries a cut of each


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
        # Each call deals the bundles anew, so that no feature always meets the same rivals.
        shape = -(-len(features) // _BUNDLE), _BUNDLE
        members = np.resize(rng.permutation(len(features)), shape)
        bundles = np.empty((len(members), features.shape[1], _BUNDLE), np.float32)
        _bundle(features, members, bundles)
        odds = np.exp(margins)  # a leaf then takes one exponential, and not one for each row
        targets = np.asarray(targets, np.float32)  # one type, and so one compilation
        used = _grow(bundles, members, targets, odds, *growth, state, *nodes)
        if growth.rate:
            np.log(odds, out=margins)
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


@inner_kernel
def _draw(state: np.ndarray) -> float:
    """The next uniform number of a linear congruential stream."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@kernel
def fill_slopes(
    targets: np.ndarray, odds: np.ndarray, pull: np.ndarray, weight: np.ndarray
) -> None:
    """Put the log loss's downhill slopes in `pull`, and a bound on its curvature in `weight`.

    `odds` are the exponentials of the margins.
    """
    n_outputs, n_rows = targets.shape
    totals = np.full(n_rows, np.float32(n_outputs == 1))
    for output in range(n_outputs):
        for row in range(n_rows):
            pull[output, row] = min(max(odds[output, row], 1 / _LONGEST_ODDS), _LONGEST_ODDS)
            totals[row] += pull[output, row]
    weight[:] = 1e-6
    for output in range(n_outputs):
        for row in range(n_rows):
            share = pull[output, row] / totals[row]
            pull[output, row] = targets[output, row] - share
            weight[row] = max(weight[row], share * (np.float32(1) - share))


@kernel
def _bundle(features: np.ndarray, members: np.ndarray, bundles: np.ndarray) -> None:
    """For each line of `members`, lay those features side by side."""
    for at in range(len(members)):
        for row in range(features.shape[1]):
            for lane in range(_BUNDLE):
                bundles[at, row, lane] = features[np.uintp(members[at, lane]), row]


@inner_kernel
def _draw_cuts(bundle: np.ndarray, rows: np.ndarray, state: np.ndarray, cuts: np.ndarray) -> None:
    """For each feature, a cut between two of the `rows`, and then the next number above that."""
    for lane in range(_BUNDLE):
        one = bundle[rows[int(_draw(state) * len(rows))], lane]
        other = bundle[rows[int(_draw(state) * len(rows))], lane]
        cuts[0, lane] = one + (other - one) * _draw(state)
        cuts[1, lane] = np.nextafter(cuts[0, lane], np.float32(np.inf))


@inner_kernel
def _sides(
    bundle: np.ndarray,
    rows: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    cuts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The weight at or below each cut and above it, then the pull. Empty cells are in neither."""
    cut, above = lanes.load(cuts, 0, _BUNDLE), lanes.load(cuts, _BUNDLE, _BUNDLE)
    low_weight = high_weight = low = high = zero = lanes.repeat_like(0, cut)
    for at in range(len(rows)):
        row = rows[at]
        cells = lanes.load(bundle, np.intp(row) * _BUNDLE, _BUNDLE)
        own_weight, own = lanes.repeat_like(weight[row], cut), lanes.repeat_like(pull[row], cut)
        low_weight = low_weight + lanes.choose(cells, above, own_weight, zero)
        high_weight = high_weight + lanes.choose(cut, cells, own_weight, zero)
        low = low + lanes.choose(cells, above, own, zero)
        high = high + lanes.choose(cut, cells, own, zero)
    lanes.store(sums, 0, low_weight)
    lanes.store(sums, _BUNDLE, high_weight)
    lanes.store(sums, 2 * _BUNDLE, low)
    lanes.store(sums, 3 * _BUNDLE, high)


@inner_kernel
def _gain(sums: np.ndarray, lane: int, shrinkage: float, steps: np.ndarray) -> float:
    """The loss that one cut saves, with the `steps` of each side and output."""
    low_weight, high_weight, gain = sums[0, 0, lane], sums[0, 1, lane], 0.0
    for output in range(len(sums)):
        low, high = sums[output, 2, lane], sums[output, 3, lane]
        excess = (low * high_weight - high * low_weight) / (low_weight + high_weight)
        steps[0, output] = excess / (low_weight + shrinkage)
        steps[1, output] = -excess / (high_weight + shrinkage)
        gain += excess * (steps[0, output] - steps[1, output])
    return gain


@vector_kernel
def _sum(amounts: np.ndarray) -> float:
    total = 0.0
    for at in range(len(amounts)):
        total += amounts[at]
    return total


@inner_kernel
def _is_mixed(pull: np.ndarray, rows: np.ndarray) -> bool:
    for at in range(1, len(rows)):
        for output in range(len(pull)):
            if pull[output, rows[at]] != pull[output, rows[0]]:
                return True
    return False


@inner_kernel
def _part(
    bundle: np.ndarray, lane: int, cut: float, rows: np.ndarray, spare: np.ndarray
) -> tuple[int, int]:
    """Put low rows first, then high rows, then those with an empty cell. Count the first two."""
    n_low = n_high = n_empty = np.uintp(0)
    for at in range(len(rows)):
        row = rows[at]
        cell = bundle[row, np.uintp(lane)]
        rows[n_low] = spare[0, n_high] = spare[1, n_empty] = row
        n_low += np.uintp(cell <= cut)
        n_high += np.uintp(cell > cut)
        n_empty += np.uintp(cell != cell)
    for at in range(n_high):
        rows[n_low + at] = spare[0, at]
    for at in range(n_empty):
        rows[n_low + n_high + at] = spare[1, at]
    return int(np.intp(n_low)), int(np.intp(n_high))


@kernel
def _grow(
    bundles: np.ndarray,
    members: np.ndarray,
    targets: np.ndarray,
    odds: np.ndarray,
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
    pull, weight = targets.astype(np.float32), np.ones(n_rows, np.float32)
    order, spare = np.empty(n_rows, np.uint32), np.empty((2, n_rows), np.uint32)
    cuts, sums = np.empty((2, _BUNDLE), np.float32), np.empty((n_outputs, 4, _BUNDLE), np.float32)
    spans = np.empty((2 * n_rows + 1, 3), np.int64)  # each node's rows in `order`, and its depth
    steps, best_steps = np.empty((2, n_outputs)), np.empty((2, n_outputs))
    scale = rate if rate else 1 / len(roots)
    used = 0
    for tree in range(len(roots)):
        if rate:
            fill_slopes(targets, odds, pull, weight)
        for row in range(n_rows):
            order[row] = row
        for output in range(n_outputs):
            value[output, used] = scale * _sum(pull[output]) / (_sum(weight) + shrinkage)
        roots[tree] = node = root = used
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, n_rows, 0
        used += 1
        while node < used:
            start, end, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            size, rows = end - start, order[start:end]
            depths[tree] = depth
            left[node], threshold[node] = node, np.nan
            best_gain, best_bundle, best_lane, tried, drawn = 0.0, 0, 0, 0, 0
            most = 3 * tries if depth < max_depth and _is_mixed(pull, rows) else 0
            while tried < tries and drawn < most:
                bundle, first = divmod(int(_draw(state) * members.size), _BUNDLE)
                _draw_cuts(bundles[bundle], rows, state, cuts)
                for output in range(n_outputs):
                    _sides(bundles[bundle], rows, weight, pull[output], cuts, sums[output])
                drawn += _BUNDLE
                for turn in range(first, first + _BUNDLE):
                    lane = turn % _BUNDLE
                    is_light = min(sums[0, 0, lane], sums[0, 1, lane]) < least_weight
                    if is_light or tried == tries or not np.isfinite(cuts[0, lane]):
                        continue
                    tried += 1
                    gain = _gain(sums, lane, shrinkage, steps)
                    if gain > best_gain:
                        best_gain, best_bundle, best_lane = gain, bundle, lane
                        feature[node], threshold[node] = members[bundle, lane], cuts[0, lane]
                        _gain(sums, lane, shrinkage, best_steps)
            n_low = n_high = 0
            if best_gain:
                n_low, n_high = _part(bundles[best_bundle], best_lane, threshold[node], rows, spare)
                left[node] = used
                for side in range(2):
                    span = spans[used - root]
                    span[0], span[1] = start + side * n_low, start + n_low + side * n_high
                    span[2] = depth + 1
                    for output in range(n_outputs):
                        value[output, used] = value[output, node] + scale * best_steps[side, output]
                    used += 1
            for output in range(n_outputs if rate else 0):
                own, factor = odds[output], np.exp(np.float64(value[output, node]))
                for at in range(np.uintp(n_low + n_high), np.uintp(size)):
                    own[rows[at]] *= factor
            node += 1
    return used


@inner_kernel
def _step(cell: float, threshold: float, node: Any, left: Any) -> Any:
    """A leaf's threshold is NaN, so it holds a row just as an empty cell does."""
    branch = np.uintp(left) + np.uintp(not threshold >= cell)
    return np.uintp(node) if (threshold != threshold) | (cell != cell) else branch


@inner_kernel
def _walk(
    block: np.ndarray,
    first: Any,
    root: Any,
    depth: int,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Put in `ends` the nodes at which `_ABREAST` rows from `first` stop."""
    a = b = c = d = e = f = g = h = np.uintp(root)
    for _ in range(depth):
        a = _step(_cell(block, feature[a], first, 0), threshold[a], a, left[a])
        b = _step(_cell(block, feature[b], first, 1), threshold[b], b, left[b])
        c = _step(_cell(block, feature[c], first, 2), threshold[c], c, left[c])
        d = _step(_cell(block, feature[d], first, 3), threshold[d], d, left[d])
        e = _step(_cell(block, feature[e], first, 4), threshold[e], e, left[e])
        f = _step(_cell(block, feature[f], first, 5), threshold[f], f, left[f])
        g = _step(_cell(block, feature[g], first, 6), threshold[g], g, left[g])
        h = _step(_cell(block, feature[h], first, 7), threshold[h], h, left[h])
    reached = a, b, c, d, e, f, g, h
    for lane in range(_ABREAST):
        ends[first + np.uintp(lane)] = reached[lane]


@inner_kernel
def _cell(block: np.ndarray, feature: Any, first: Any, lane: int) -> float:
    return block[np.uintp(feature) * np.uintp(_BLOCK) + first + np.uintp(lane)]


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
    block = np.empty(len(features) * _BLOCK, np.float32)  # spare lanes may walk on anything
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for column in range(len(features)):
            for at in range(size):
                block[np.uintp(column * _BLOCK + at)] = features[column, np.uintp(start + at)]
        for tree in range(len(roots)):
            for at in range(0, size, _ABREAST):
                _walk(
                    block, np.uintp(at), roots[tree], depths[tree], feature, threshold, left, nodes
                )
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
                    column = feature[node]
                    nodes[at] = _step(features[column, row], threshold[node], node, left[node])
                    credit[column, row] += value[nodes[at]] - value[node]
    return credit

"""The compiled loops that grow `Trees`."""

import numpy as np

from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel, vector_kernel

_LONGEST_ODDS = 1e13
BUNDLE = 8  # features that lie side by side, so that one pass over the rows tries a cut of each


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
def bundle_features(features: np.ndarray, members: np.ndarray, bundles: np.ndarray) -> None:
    """For each line of `members`, lay those features side by side."""
    for at in range(len(members)):
        for row in range(features.shape[1]):
            for lane in range(BUNDLE):
                bundles[at, row, lane] = features[np.uintp(members[at, lane]), row]


@inner_kernel
def _draw_cuts(bundle: np.ndarray, rows: np.ndarray, state: np.ndarray, cuts: np.ndarray) -> None:
    """For each feature, a cut between two of the `rows`, and then the next number above that."""
    for lane in range(BUNDLE):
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
    cut, above = lanes.load(cuts, 0, BUNDLE), lanes.load(cuts, BUNDLE, BUNDLE)
    low_weight = high_weight = low = high = zero = lanes.repeat_like(0, cut)
    for at in range(len(rows)):
        row = rows[at]
        cells = lanes.load(bundle, np.intp(row) * BUNDLE, BUNDLE)
        own_weight, own = lanes.repeat_like(weight[row], cut), lanes.repeat_like(pull[row], cut)
        low_weight = low_weight + lanes.choose(cells, above, own_weight, zero)
        high_weight = high_weight + lanes.choose(cut, cells, own_weight, zero)
        low = low + lanes.choose(cells, above, own, zero)
        high = high + lanes.choose(cut, cells, own, zero)
    lanes.store(sums, 0, low_weight)
    lanes.store(sums, BUNDLE, high_weight)
    lanes.store(sums, 2 * BUNDLE, low)
    lanes.store(sums, 3 * BUNDLE, high)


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
def grow_nodes(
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
    cuts, sums = np.empty((2, BUNDLE), np.float32), np.empty((n_outputs, 4, BUNDLE), np.float32)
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
                bundle, first = divmod(int(_draw(state) * members.size), BUNDLE)
                _draw_cuts(bundles[bundle], rows, state, cuts)
                for output in range(n_outputs):
                    _sides(bundles[bundle], rows, weight, pull[output], cuts, sums[output])
                drawn += BUNDLE
                for turn in range(first, first + BUNDLE):
                    lane = turn % BUNDLE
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

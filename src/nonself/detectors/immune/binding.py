"""The joint view's measures: how a point differs from the cells that bind it.

A point is first clipped to the training range, and what was cut off can only add to the measures:
so a value pushed further out never looks more normal. Every step works on one row at a time in a
fixed order, so a score cannot depend on its batch.
"""

from typing import Any

import numpy as np

from nonself.detectors.immune.dealing import FARTHEST, HANDS, STEP, deal
from nonself.kernels.compiling import inner_kernel, kernel, step_kernel
from nonself.kernels.lanes import (
    any_less,
    as_floats,
    choose,
    load,
    lowest,
    magnitude,
    multiply_add,
    repeat,
    root,
    store,
    tag_of,
    total,
)

# What `bind` measures of each point. From `BOUND` on, it gives each hand's cell.
WHITENED, ABSOLUTE, DISTANCE, RADIUS, REMOTENESS, CELL, HUBS, BOUND = range(8)
# The rows of its `bounds`.
LOW, HIGH, GAIN = range(3)

_HUBS_CAP = np.float32(1)
_RUN = 32  # rows take each step together, so that the processor overlaps them
_TINY = np.float32(1e-12)


@step_kernel
def _clip(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    inside, width = np.empty_like(points), points.shape[1]
    for start in range(0, points.size, width):
        for dim in range(0, width, STEP):
            point, low = load(points, start + dim, STEP), load(bounds, LOW * width + dim, STEP)
            point, high = choose(point, low, low, point), load(bounds, HIGH * width + dim, STEP)
            store(inside, start + dim, choose(high, point, high, point))
    return inside


@inner_kernel
def _closeness(keys: np.ndarray, bound: np.ndarray, radii: np.ndarray, measures: np.ndarray) -> Any:
    """How much each hand counts. One that was dealt no cell takes the nearest's place."""
    squares = load(keys, 0, HANDS)
    nearest, far = lowest(squares), repeat(FARTHEST / 2, HANDS)
    measures[CELL] = bound[tag_of(nearest, HANDS - 1)]
    least, squares = repeat(nearest + _TINY, HANDS), squares + repeat(_TINY, HANDS)
    store(keys, 0, choose(squares, far, squares, least))
    cells = as_floats(load(bound, 0, HANDS))
    store(measures, BOUND, choose(squares, far, cells, repeat(measures[CELL], HANDS)))
    radius = np.float32(0)
    for hand in range(HANDS):
        radius += radii[np.uintp(bound[hand])]
    measures[RADIUS] = radius / np.float32(HANDS)
    closeness = least / squares
    closeness = choose(closeness, repeat(1e-9, HANDS), repeat(0, HANDS), closeness)
    return closeness * closeness


@inner_kernel
def _blend(cells: np.ndarray, bound: np.ndarray, weights: np.ndarray, usual: np.ndarray) -> None:
    for dim in range(0, len(usual), STEP):
        sums = repeat(0, STEP)
        for hand in range(HANDS):
            cell = load(cells, bound[hand] * len(usual) + dim, STEP)
            sums = multiply_add(repeat(weights[hand], STEP), cell, sums)
        store(usual, dim, sums)


@inner_kernel
def _miss(
    point: np.ndarray, inside: np.ndarray, usual: np.ndarray, gaps: np.ndarray, measures: np.ndarray
) -> None:
    """Fill `gaps` with the way from `usual` to the clipped point, or 0 where that is empty."""
    absolute = remoteness = zero = repeat(0, STEP)
    for dim in range(0, len(point), STEP):
        given, gap = load(point, dim, STEP), load(inside, dim, STEP) - load(usual, dim, STEP)
        gap = choose(given, repeat(np.inf, STEP), gap, zero)
        store(gaps, dim, gap)
        absolute = absolute + magnitude(gap)
        remoteness = remoteness + choose(zero, given * given, given * given, zero)
    measures[ABSOLUTE], measures[REMOTENESS] = total(absolute), np.sqrt(total(remoteness))


@inner_kernel
def _whitened_square(gaps: np.ndarray, n_dims: int, panels: np.ndarray, plain_weight: float) -> Any:
    """The squared length of `gaps` on the axes that `whitening.turn_to_triangle` gives."""
    projected = plain = repeat(0, STEP)
    for panel in range(len(panels)):
        even = odd = repeat(0, STEP)  # two sums, so that neither waits on the other
        for dim in range(panel * STEP, n_dims, 2):
            at = (panel * len(gaps) + dim) * STEP
            gap, next_gap = repeat(gaps[np.uintp(dim)], STEP), repeat(gaps[np.uintp(dim + 1)], STEP)
            even = multiply_add(gap, load(panels, at, STEP), even)
            odd = multiply_add(next_gap, load(panels, at + STEP, STEP), odd)
        projected = multiply_add(even + odd, even + odd, projected)
    if not plain_weight:
        return total(projected)
    # Wide tables keep only the axes to take away from a plain length.
    for dim in range(0, len(gaps), STEP):
        plain = multiply_add(load(gaps, dim, STEP), load(gaps, dim, STEP), plain)
    return max(np.float32(plain_weight) * total(plain) - total(projected), np.float32(0))


@inner_kernel
def _add_excess(
    point: np.ndarray, inside: np.ndarray, gaps: np.ndarray, gains: np.ndarray, measures: np.ndarray
) -> Any:
    """Count what clipping cut off, and give what it adds to a squared distance."""
    overshoot, zero = np.float32(0), repeat(0, STEP)
    for dim in range(0, len(point), STEP):
        excess = magnitude(load(point, dim, STEP) - load(inside, dim, STEP))
        if any_less(zero, excess):
            excess, gap = choose(zero, excess, excess, zero), load(gaps, dim, STEP)
            added = excess * (excess + magnitude(gap + gap))
            overshoot += total(added)
            measures[WHITENED] += total(added * load(gains, dim, STEP))
            measures[ABSOLUTE] += total(excess)
    return overshoot


@kernel
def bind(
    points: np.ndarray,
    n_dims: int,
    bounds: np.ndarray,
    tiles: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    cells: np.ndarray,
    lone: np.ndarray,
    radii: np.ndarray,
    panels: np.ndarray,
    plain_weight: float,
    expected: np.ndarray,
) -> np.ndarray:
    """Measure each point against the cells that bind it, and fill `expected` if it has rows."""
    (n_rows, width), inside = points.shape, _clip(points, bounds)
    bound, keys, from_hubs = deal(inside, tiles, centres, starts, members, cells, lone)
    measures = np.empty((n_rows, BOUND + HANDS), np.float32)
    weights = np.empty((_RUN, HANDS), np.float32)
    blends, gaps = np.empty((_RUN, width), np.float32), np.empty((_RUN, width), np.float32)
    for first in range(0, n_rows, _RUN):
        run, found = range(min(_RUN, n_rows - first)), measures[first:]
        given, clipped, squares, dealt = points[first:], inside[first:], keys[first:], bound[first:]
        usual = expected[first:] if len(expected) else blends
        for at in run:
            store(weights[at], 0, _closeness(squares[at], dealt[at], radii, found[at]))
        for at in run:
            closeness = load(weights[at], 0, HANDS)
            store(weights[at], 0, closeness / repeat(total(closeness), HANDS))
        for at in run:
            _blend(cells, dealt[at], weights[at], usual[at])
        for at in run:
            _miss(given[at], clipped[at], usual[at], gaps[at], found[at])
        for at in run:
            found[at, WHITENED] = _whitened_square(gaps[at], n_dims, panels, plain_weight)
        for at in run:
            overshoot = _add_excess(given[at], clipped[at], gaps[at], bounds[GAIN], found[at])
            distances = root(load(squares[at], 0, HANDS) + repeat(overshoot, HANDS))
            found[at, WHITENED] = np.sqrt(found[at, WHITENED])
            found[at, DISTANCE] = total(distances) / np.float32(HANDS)
            found[at, HUBS] = from_hubs[first + at] + np.sqrt(overshoot)
    return measures


@kernel
def combine(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three rows: how far each point lies from the cells, that against their spacing, and how far
    from the hubs, which a few hidden anomalies cannot draw to themselves.
    """
    single = weights.astype(np.float32)
    whitened, absolute, distance, remoteness, local, least_radius, wide, hubs = single
    scores = np.empty((3, len(measures)), dtype=np.float32)
    for row in range(len(measures)):
        # A row inside a tight cluster is normal however far that lies from the centre.
        remote = min(measures[row, REMOTENESS], wide + np.float32(3) * measures[row, DISTANCE])
        scores[0, row] = (
            measures[row, WHITENED] * whitened
            + measures[row, ABSOLUTE] * absolute
            + measures[row, DISTANCE] * distance
            + remote * remoteness
        )
        scores[1, row] = measures[row, WHITENED] * local / (measures[row, RADIUS] + least_radius)
        # Capped for the same reason: a rare cluster may have no hub.
        scores[2, row] = min(measures[row, HUBS] * hubs, _HUBS_CAP + np.float32(2) * scores[0, row])
    return scores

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
def _projected_square(gaps: np.ndarray, n_dims: int, panels: np.ndarray) -> Any:
    """The squared length of `gaps` on the axes that `whitening.turn_to_triangle` gives."""
    projected = repeat(0, STEP)
    for panel in range(len(panels)):
        even = odd = repeat(0, STEP)  # two sums, so that neither waits on the other
        for dim in range(panel * STEP, n_dims, 2):
            at, own = (panel * len(gaps) + dim) * STEP, np.uintp(dim)
            even = multiply_add(repeat(gaps[own], STEP), load(panels, at, STEP), even)
            odd = multiply_add(
                repeat(gaps[own + np.uintp(1)], STEP), load(panels, at + STEP, STEP), odd
            )
        projected = multiply_add(even + odd, even + odd, projected)
    return total(projected)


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
    weights, gaps = np.empty((_RUN, HANDS), np.float32), np.empty((_RUN, width), np.float32)
    zero, infinity, far = repeat(0, STEP), repeat(np.inf, STEP), repeat(FARTHEST / 2, HANDS)
    for first in range(0, n_rows, _RUN):
        run, own = range(min(_RUN, n_rows - first)), measures[first:]
        dealt = bound[first:]
        for at in run:
            squares = load(keys, (first + at) * HANDS, HANDS)
            nearest = lowest(squares)
            own[at, CELL] = dealt[at, tag_of(nearest, HANDS - 1)]
            nearest, squares = repeat(nearest + _TINY, HANDS), squares + repeat(_TINY, HANDS)
            closeness = nearest / squares
            closeness = choose(closeness, repeat(1e-9, HANDS), repeat(0, HANDS), closeness)
            store(weights, at * HANDS, closeness * closeness)
            store(keys, (first + at) * HANDS, choose(squares, far, squares, nearest))
            radius = np.float32(0)
            for hand in range(HANDS):
                radius += radii[np.uintp(dealt[at, hand])]
            own[at, RADIUS] = radius / np.float32(HANDS)
            chosen = choose(
                squares,
                far,
                as_floats(load(dealt, at * HANDS, HANDS)),
                repeat(own[at, CELL], HANDS),
            )
            store(own, at * own.shape[1] + BOUND, chosen)
        for at in run:
            closeness = load(weights, at * HANDS, HANDS)
            store(weights, at * HANDS, closeness / repeat(total(closeness), HANDS))
        for at in run:
            for dim in range(0, width, STEP):
                usual = zero
                for hand in range(HANDS):
                    cell = load(cells, dealt[at, hand] * width + dim, STEP)
                    usual = multiply_add(repeat(weights[at, hand], STEP), cell, usual)
                store(gaps, at * width + dim, usual)
                if len(expected):
                    store(expected, (first + at) * width + dim, usual)
        for at in run:
            absolute = remoteness = zero
            for dim in range(0, width, STEP):
                place = (first + at) * width + dim
                point = load(points, place, STEP)
                gap = load(inside, place, STEP) - load(gaps, at * width + dim, STEP)
                gap = choose(point, infinity, gap, zero)
                store(gaps, at * width + dim, gap)
                absolute = absolute + magnitude(gap)
                remoteness = remoteness + choose(zero, point * point, point * point, zero)
            own[at, ABSOLUTE], own[at, REMOTENESS] = total(absolute), np.sqrt(total(remoteness))
        for at in run:
            own[at, WHITENED] = _projected_square(gaps[at], n_dims, panels)
        for at in run:
            whitened, overshoot = own[at, WHITENED], np.float32(0)
            if plain_weight:  # wide tables keep only the axes to take away from a plain length
                plain = zero
                for dim in range(0, width, STEP):
                    gap = load(gaps, at * width + dim, STEP)
                    plain = multiply_add(gap, gap, plain)
                whitened = max(np.float32(plain_weight) * total(plain) - whitened, np.float32(0))
            own[at, HUBS] = from_hubs[first + at]
            for dim in range(0, width, STEP):
                place = (first + at) * width + dim
                excess = magnitude(load(points, place, STEP) - load(inside, place, STEP))
                if any_less(zero, excess):
                    excess, gap = (
                        choose(zero, excess, excess, zero),
                        load(gaps, at * width + dim, STEP),
                    )
                    added = excess * (excess + magnitude(gap + gap))
                    overshoot += total(added)
                    whitened += total(added * load(bounds, GAIN * width + dim, STEP))
                    own[at, ABSOLUTE] += total(excess)
                    own[at, HUBS] = from_hubs[first + at] + np.sqrt(overshoot)
            distances = root(load(keys, (first + at) * HANDS, HANDS) + repeat(overshoot, HANDS))
            own[at, WHITENED] = np.sqrt(whitened)
            own[at, DISTANCE] = total(distances) / np.float32(HANDS)
    return measures


@kernel
def combine(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three rows: how far each point lies from the cells, that against their spacing, and how far
    from the hubs, which a few hidden anomalies cannot draw to themselves.
    """
    whitened, absolute, distance, remoteness, local, least_radius, wide, hubs = weights.astype(
        np.float32
    )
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

"""A second look at the cells that bind a point: how alike they are, column by column.

Distance is decided by the few columns that differ most. Here many small differences count: by
rank, which tells crowded values apart, and by whether any of the cells has each value.
"""

import numpy as np

from nonself.detectors.immune.binding import BOUND, HANDS, STEP
from nonself.kernels.compiling import kernel
from nonself.kernels.lanes import choose, load, magnitude, repeat, store, total

_RUNGS = 16
_NARROWEST_RUNG = 1e-3  # a value that many cells share takes the middle of their ranks
_OUTWARD = 0.02  # the rank that a unit of distance adds, so that the tails are never flat
_STEEPNESS, _ANY_DIFFERENCE = 8.0, 0.15  # to differ at all soon costs this much in rank


def build_ladder(cells: np.ndarray) -> np.ndarray:
    """For each of some equal steps in rank, its middle and its slope in every dimension."""
    edges = np.sort(cells, axis=0)[np.linspace(0, len(cells) - 1, _RUNGS + 1).astype(np.intp)]
    slopes = 1 / (_RUNGS * np.diff(edges, axis=0).clip(_NARROWEST_RUNG))
    return np.stack([edges[:-1] / 2 + edges[1:] / 2, slopes], axis=1).astype(np.float32)


@kernel
def rank(points: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    """Each coordinate's rank among the cells, from about -0.5 to 0.5. NaN stays NaN."""
    width, ranks = points.shape[1], np.empty_like(points)
    low, high = repeat(-0.5 / _RUNGS, STEP), repeat(0.5 / _RUNGS, STEP)
    for row in range(len(points)):
        for dim in range(0, width, STEP):
            point = load(points, row * width + dim, STEP)
            climbed = point * repeat(_OUTWARD, STEP)
            for rung in range(_RUNGS):
                at = 2 * rung * width + dim
                rise = (point - load(ladder, at, STEP)) * load(ladder, at + width, STEP)
                rise = choose(low, rise, rise, low)
                climbed = climbed + choose(rise, high, rise, high)
            store(ranks, row * width + dim, climbed)
    return ranks


@kernel
def compare(
    points: np.ndarray,
    ranks: np.ndarray,
    measures: np.ndarray,
    cells: np.ndarray,
    cell_ranks: np.ndarray,
) -> np.ndarray:
    """Two rows: the difference in ranks from the likest cells, and the sum of the least gaps."""
    n_rows, width = points.shape
    found, least_gaps = np.empty((2, n_rows), dtype=np.float32), np.empty(width, dtype=np.float32)
    unlike = np.empty(HANDS, dtype=np.float32)
    zero, infinity = repeat(0, STEP), repeat(np.inf, STEP)
    for row in range(n_rows):
        for hand in range(HANDS):
            start, costs = int(measures[row, BOUND + hand]) * width, zero
            for dim in range(0, width, STEP):
                at = row * width + dim
                apart = magnitude(load(ranks, at, STEP) - load(cell_ranks, start + dim, STEP))
                steep, flat = (
                    apart * repeat(_STEEPNESS, STEP),
                    apart + repeat(_ANY_DIFFERENCE, STEP),
                )
                costs = costs + choose(apart, infinity, choose(steep, flat, steep, flat), zero)
                gap = magnitude(load(points, at, STEP) - load(cells, start + dim, STEP))
                so_far = load(least_gaps, dim, STEP) if hand else infinity
                store(least_gaps, dim, choose(gap, so_far, gap, so_far))
            unlike[hand] = total(costs)
        gaps = zero
        for dim in range(0, width, STEP):
            gap = load(least_gaps, dim, STEP)
            gaps = gaps + choose(gap, infinity, gap, zero)
        found[0, row] = (unlike.min() + total(load(unlike, 0, HANDS)) / HANDS) / 2
        found[1, row] = total(gaps)
    return found

"""A second look at the cells that bind a point: how alike they are, column by column.

Distance is decided by the few columns that differ most. Here many small differences count: by
rank, which tells crowded values apart, and by whether any of the cells has each value.
"""

from typing import Any

import numpy as np

from nonself.detectors.immune.binding import BOUND, HANDS
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.lanes import choose, load, magnitude, repeat, store, total

_LANES = 8  # divides the step to which points are padded
_RUNGS = 16
_NARROWEST_RUNG = 1e-3  # a value that many cells share takes the middle of their ranks
_OUTWARD = 0.02  # the rank that a unit of distance adds, so that the tails are never flat
_STEEPNESS, _ANY_DIFFERENCE = 8.0, 0.15  # to differ at all soon costs this much in rank


def build_ladder(cells: np.ndarray) -> np.ndarray:
    """For each of some equal steps in rank, its middle and its slope in every dimension."""
    edges = np.sort(cells, axis=0)[np.linspace(0, len(cells) - 1, _RUNGS + 1).astype(np.intp)]
    slopes = 1 / (_RUNGS * np.diff(edges, axis=0).clip(_NARROWEST_RUNG))
    return np.stack([edges[:-1] / 2 + edges[1:] / 2, slopes], axis=1).astype(np.float32)


@inner_kernel
def _rank(point: Any, ladder: np.ndarray, dim: int) -> Any:
    """The ranks of `_LANES` coordinates among the cells, from about -0.5 to 0.5. NaN stays NaN."""
    low, high = repeat(-0.5 / _RUNGS, _LANES), repeat(0.5 / _RUNGS, _LANES)
    climbed, width = point * repeat(_OUTWARD, _LANES), ladder.shape[2]
    for rung in range(_RUNGS):
        at = 2 * rung * width + dim
        rise = (point - load(ladder, at, _LANES)) * load(ladder, at + width, _LANES)
        rise = choose(low, rise, rise, low)
        climbed = climbed + choose(rise, high, rise, high)
    return climbed


@kernel
def rank(points: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    width, ranks = points.shape[1], np.empty_like(points)
    for at in range(0, points.size, _LANES):
        store(ranks, at, _rank(load(points, at, _LANES), ladder, at % width))
    return ranks


@kernel
def compare(
    points: np.ndarray,
    n_dims: int,
    measures: np.ndarray,
    cells: np.ndarray,
    ladder: np.ndarray,
    cell_ranks: np.ndarray,
) -> np.ndarray:
    """Two rows: the difference in ranks from the likest cells, and the sum of the least gaps."""
    n_rows, width = points.shape
    found = np.empty((2, n_rows), dtype=np.float32)
    costs, starts = np.empty(HANDS * _LANES, dtype=np.float32), np.empty(HANDS, dtype=np.uintp)
    zero, infinity = repeat(0, _LANES), repeat(np.inf, _LANES)
    steepness, any_difference = repeat(_STEEPNESS, _LANES), repeat(_ANY_DIFFERENCE, _LANES)
    for row in range(n_rows):
        for hand in range(HANDS):
            starts[hand] = int(measures[row, BOUND + hand]) * width
            store(costs, hand * _LANES, zero)
        gaps = zero
        for dim in range(0, n_dims, _LANES):
            point = load(points, row * width + dim, _LANES)
            ranks, least_gap = _rank(point, ladder, dim), infinity
            for hand in range(HANDS):
                at = starts[hand] + np.uintp(dim)
                apart = magnitude(ranks - load(cell_ranks, at, _LANES))
                apart = choose(zero, apart, apart, zero)  # an empty cell takes no part
                steep, flat = apart * steepness, apart + any_difference
                so_far = load(costs, hand * _LANES, _LANES)
                store(costs, hand * _LANES, so_far + choose(steep, flat, steep, flat))
                gap = magnitude(point - load(cells, at, _LANES))
                least_gap = choose(gap, least_gap, gap, least_gap)
            gaps = gaps + choose(least_gap, infinity, least_gap, zero)
        likest, summed = np.float32(np.inf), np.float32(0)
        for hand in range(HANDS):
            cost = total(load(costs, hand * _LANES, _LANES))
            likest, summed = min(likest, cost), summed + cost
        found[0, row], found[1, row] = (likest + summed / HANDS) / 2, total(gaps)
    return found

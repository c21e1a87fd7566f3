"""A second look at the cells that bind a point: how alike they are, column by column.

Distance is decided by the few columns that differ most. Here many small differences count: by
rank, which tells crowded values apart, and by whether any of the cells has each value.
"""

from typing import Any

import numpy as np

from nonself.detectors.immune.binding import BOUND
from nonself.detectors.immune.dealing import HANDS
from nonself.kernels.compiling import inner_kernel, kernel, step_kernel
from nonself.kernels.lanes import (
    choose,
    load,
    magnitude,
    magnitude_where,
    multiply_add,
    repeat,
    store,
    total,
)

_LANES = 8  # divides the step to which points are padded
_RUNGS = 16
_NARROWEST_RUNG = 1e-3  # a value that many cells share takes the middle of their ranks
_OUTWARD = 0.02  # the rank that a unit of distance adds, so that the tails are never flat
_STEEPNESS, _ANY_DIFFERENCE = 8.0, 0.15  # to differ at all soon costs this much in rank
_KNEE = _ANY_DIFFERENCE / (_STEEPNESS - 1)


def build_ladder(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each `_LANES` dimensions: where rank bends, its slope up to there, and how many bends.

    A rung is one of some equal steps in rank. Narrow ones are widened, and so may overlap.
    """
    edges = np.sort(cells, axis=0)[np.linspace(0, len(cells) - 1, _RUNGS + 1).astype(np.intp)]
    middles, reach = edges[:-1] / 2 + edges[1:] / 2, np.float32(_NARROWEST_RUNG / 2)
    lows, highs = np.minimum(edges[:-1], middles - reach), np.maximum(edges[1:], middles + reach)
    bends = np.sort(np.vstack([lows, highs]), axis=0)
    is_repeat = np.diff(bends, axis=0, prepend=np.nan) == 0
    bends = np.sort(np.where(is_repeat, bends[-1], bends), axis=0)
    slopes = np.zeros_like(bends)
    for low, high in zip(lows, highs, strict=True):
        slopes += ((low < bends) & (bends <= high)) / (_RUNGS * (high - low).clip(reach))
    ladder = np.stack([bends, slopes], axis=1).reshape(2 * _RUNGS, 2, -1, _LANES)
    n_bends = (~is_repeat).sum(axis=0).reshape(-1, _LANES).max(axis=1)
    return np.ascontiguousarray(ladder.transpose(2, 0, 1, 3)), n_bends


@inner_kernel
def _rank(point: Any, dim: int, bends: np.ndarray, n_bends: np.ndarray) -> Any:
    """The ranks of `_LANES` coordinates among the cells, from about -0.5 to 0.5. NaN stays NaN."""
    climbed, at = point * repeat(_OUTWARD, _LANES) - repeat(0.5, _LANES), 4 * _RUNGS * dim
    reached = choose(point, load(bends, at, _LANES), point, load(bends, at, _LANES))
    for _ in range(1, n_bends[np.uintp(dim // _LANES)]):
        at += 2 * _LANES
        bend, before = load(bends, at, _LANES), reached
        reached = choose(point, bend, point, bend)
        climbed = climbed + (reached - before) * load(bends, at + _LANES, _LANES)
    return climbed


@kernel
def rank(points: np.ndarray, ladder: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    width, ranks = points.shape[1], np.empty_like(points)
    for at in range(0, points.size, _LANES):
        store(ranks, at, _rank(load(points, at, _LANES), at % width, ladder[0], ladder[1]))
    return ranks


@step_kernel
def compare(
    points: np.ndarray,
    n_dims: int,
    measures: np.ndarray,
    cells: np.ndarray,
    ladder: tuple[np.ndarray, np.ndarray],
    cell_ranks: np.ndarray,
) -> np.ndarray:
    """Two rows: the difference in ranks from the likest cells, and the sum of the least gaps."""
    (n_rows, width), (bends, n_bends) = points.shape, ladder
    found = np.empty((2, n_rows), dtype=np.float32)
    costs, starts = np.empty(HANDS * _LANES, dtype=np.float32), np.empty(HANDS, dtype=np.uintp)
    zero, infinity = repeat(0, _LANES), repeat(np.inf, _LANES)
    steeper, knee = repeat(_STEEPNESS - 1, _LANES), repeat(_KNEE, _LANES)
    for row in range(n_rows):
        for hand in range(HANDS):
            starts[hand] = int(measures[row, BOUND + hand]) * width
            store(costs, hand * _LANES, zero)
        gaps = zero
        for dim in range(0, n_dims, _LANES):
            point = load(points, row * width + dim, _LANES)
            ranks, least_gap = _rank(point, dim, bends, n_bends), infinity
            for hand in range(HANDS):
                own = starts[hand] + np.uintp(dim)
                apart = magnitude_where(ranks - load(cell_ranks, own, _LANES), point)
                cost = multiply_add(choose(apart, knee, apart, knee), steeper, apart)
                store(costs, hand * _LANES, load(costs, hand * _LANES, _LANES) + cost)
                gap = magnitude(point - load(cells, own, _LANES))
                least_gap = choose(gap, least_gap, gap, least_gap)
            gaps = gaps + choose(least_gap, infinity, least_gap, zero)
        likest, summed = np.float32(np.inf), np.float32(0)
        for hand in range(HANDS):
            whole = total(load(costs, hand * _LANES, _LANES))
            likest, summed = min(likest, whole), summed + whole
        found[0, row], found[1, row] = (likest + summed / HANDS) / 2, total(gaps)
    return found

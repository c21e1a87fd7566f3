"""The distance engine: every row against every cell.

Differences are taken directly, never through a matrix product, so a distance is exact for
far-out rows and does not depend on the batch. Work is in float32 where the cells are, and in
float64 otherwise. Among wide points `nearest` skips the cells that `sketches` rules out, which
changes no answer.
"""

import numpy as np

from nonself.checks.errors import InputError
from nonself.kernels.compiling import vector_kernel
from nonself.kernels.sketches import is_worth_sketching, short_lists
from nonself.kernels.threads import BLOCK_CELLS, map_blocks
from nonself.kernels.tiles import HAMMING as HAMMING
from nonself.kernels.tiles import all_powers, least_powers, paired_squares
from nonself.kernels.tiles import distance as distance

_BLOCK_DISTANCES, _MIRRORED_ROWS = 1 << 17, 192
_SEARCH_ROWS, _MOST_SEARCH_CELLS = 4_000, 1 << 22


def pairwise(points: np.ndarray, cells: np.ndarray, order: float = 2.0) -> np.ndarray:
    """The Minkowski distance of `order` from each point to each cell."""
    points, cells = _prepare(points, cells)
    powers = np.empty((len(points), len(cells)), dtype=cells.dtype)
    step = max(48, _BLOCK_DISTANCES // max(1, len(cells)))
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        all_powers(points[block], cells, float(order), powers[block])
        _take_root(powers[block], order)
    return powers


def among(points: np.ndarray) -> np.ndarray:
    """What `pairwise` gives for the points and themselves, for half the work."""
    gaps = np.empty((len(points), len(points)), _prepare(points, points)[0].dtype)
    for start in range(0, len(points), _MIRRORED_ROWS):
        some = slice(start, start + _MIRRORED_ROWS)
        gaps[start:, some] = found = pairwise(points[start:], points[some])
        gaps[some, start:] = found.T
    return gaps


def nearest(
    points: np.ndarray, cells: np.ndarray, k: int = 1, order: float = 2.0
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of each point's `k` nearest cells, nearest first."""
    if not 1 <= k <= len(cells):
        raise InputError(f"Cannot find the {k} nearest of {len(cells)} cells.")
    points, cells = _prepare(points, cells)
    if order == 2 and is_worth_sketching(points, cells, k):
        powers, positions = _least_of_listed(points, cells, k)
    else:
        powers, positions = _least_of_all(points, cells, k, float(order))
    _take_root(powers, order)
    return powers, positions


def search_block_cells(width: int, usual: int = BLOCK_CELLS) -> int:
    """The size of a block of rows for `nearest`, which sketches wide cells anew in each call."""
    return min(max(usual, _SEARCH_ROWS * width), _MOST_SEARCH_CELLS)


def depth(
    points: np.ndarray, centres: np.ndarray, radii: np.ndarray, order: float = 2.0
) -> np.ndarray:
    """How far each point lies inside the ball that holds it deepest: negative outside them all."""

    def deepest(block: np.ndarray) -> np.ndarray:
        return (radii - pairwise(block, centres, order)).max(axis=1, initial=-np.inf)

    rows = _BLOCK_DISTANCES // max(1, len(centres))
    return map_blocks(deepest, points, block_cells=rows * points.shape[1])


def paired(points: np.ndarray, cells: np.ndarray, owners: np.ndarray, order: float) -> np.ndarray:
    """The distance from each point to the cell at its position in `owners`."""
    owners = np.arange(len(cells))[owners]  # the kernel checks no bounds
    return _paired(*_prepare(points[: len(owners)], cells), owners, float(order))


@vector_kernel
def _paired(points: np.ndarray, cells: np.ndarray, owners: np.ndarray, order: float) -> np.ndarray:
    distances = np.empty(len(points))
    for row in range(len(points)):
        distances[row] = distance(points[row], cells[owners[row]], order)
    return distances


def _least_of_all(
    points: np.ndarray, cells: np.ndarray, k: int, order: float
) -> tuple[np.ndarray, np.ndarray]:
    powers = np.empty((len(points), k), dtype=cells.dtype)
    positions = np.empty((len(points), k), dtype=np.intp)
    least_powers(points, cells, order, powers, positions)
    return powers, positions


def _least_of_listed(
    points: np.ndarray, cells: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    listed = short_lists(points, cells, k)
    is_listed = listed >= 0
    if not is_listed.any():
        return _least_of_all(points, cells, k, 2.0)
    squares, rows = np.full(listed.shape, np.inf, cells.dtype), is_listed.nonzero()[0].copy()
    squares[is_listed] = paired_squares(points, rows, cells, listed[is_listed])
    best = np.lexsort((listed, squares))[:, :k]
    squares, positions = (np.take_along_axis(part, best, 1) for part in (squares, listed))
    if len(rest := np.flatnonzero(~is_listed[:, 0])):
        squares[rest], positions[rest] = _least_of_all(points[rest], cells, k, 2.0)
    return squares, positions


def _prepare(points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if points.ndim != 2 or points.shape[1:] != cells.shape[1:]:
        raise InputError(f"Points of shape {points.shape} cannot meet cells of {cells.shape}.")
    dtype = np.float32 if cells.dtype == np.float32 else np.float64
    return np.require(points, dtype, ("C", "A", "W")), np.require(cells, dtype, ("C", "A", "W"))


def _take_root(powers: np.ndarray, order: float) -> None:
    if order not in (HAMMING, 1, np.inf):
        powers **= 1 / float(order)

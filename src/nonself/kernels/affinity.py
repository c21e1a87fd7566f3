"""The distance engine: every row against every cell.

Differences are taken directly, never through a matrix product, so a distance is exact for
far-out rows and does not depend on the batch. Work is in float32 where the cells are, and in
float64 otherwise.
"""

import numpy as np

from nonself.checks.errors import InputError
from nonself.kernels.compiling import vector_kernel
from nonself.kernels.threads import map_blocks
from nonself.kernels.tiles import HAMMING as HAMMING
from nonself.kernels.tiles import all_powers, least_powers

_BLOCK_DISTANCES = 1 << 17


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


def nearest(
    points: np.ndarray, cells: np.ndarray, k: int = 1, order: float = 2.0
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of each point's `k` nearest cells, nearest first."""
    if not 1 <= k <= len(cells):
        raise InputError(f"Cannot find the {k} nearest of {len(cells)} cells.")
    points, cells = _prepare(points, cells)
    powers = np.empty((len(points), k), dtype=cells.dtype)
    positions = np.empty((len(points), k), dtype=np.intp)
    least_powers(points, cells, float(order), powers, positions)
    _take_root(powers, order)
    return powers, positions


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
def distance(left: np.ndarray, right: np.ndarray, order: float) -> float:
    """One distance, for the kernels of algorithms that must take a point at a time."""
    total = left.dtype.type(0)
    if order == 2:
        for dim in range(len(left)):
            total += (left[dim] - right[dim]) * (left[dim] - right[dim])
        return np.sqrt(total)
    if order == 1:
        for dim in range(len(left)):
            total += abs(left[dim] - right[dim])
        return total
    power = 0.0
    for dim in range(len(left)):
        gap = np.float64(abs(left[dim] - right[dim]))
        if order == np.inf:
            power = max(power, gap)
        elif order == HAMMING:
            power += gap != 0
        else:
            power += gap * gap * gap if order == 3 else gap**order
    return power if order in (HAMMING, np.inf) else power ** (1 / order)


@vector_kernel
def _paired(points: np.ndarray, cells: np.ndarray, owners: np.ndarray, order: float) -> np.ndarray:
    distances = np.empty(len(points))
    for row in range(len(points)):
        distances[row] = distance(points[row], cells[owners[row]], order)
    return distances


def _prepare(points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if points.ndim != 2 or points.shape[1:] != cells.shape[1:]:
        raise InputError(f"Points of shape {points.shape} cannot meet cells of {cells.shape}.")
    dtype = np.float32 if cells.dtype == np.float32 else np.float64
    return np.require(points, dtype, ("C", "A", "W")), np.require(cells, dtype, ("C", "A", "W"))


def _take_root(powers: np.ndarray, order: float) -> None:
    if order not in (HAMMING, 1, np.inf):
        powers **= 1 / float(order)

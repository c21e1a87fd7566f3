"""The compiled loops of the distance engine.

A tile is one vector of points, laid out a dimension to a row. It meets `_GROUP` cells at a time,
and their running sums stay in registers. Every lane does the same sums in the same order, so a
distance never depends on its batch.
"""

from typing import Any

import numpy as np

from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel, vector_kernel

HAMMING = 0.0  # the order that counts the dimensions that differ

_GROUP = 6  # their sums take twelve of the sixteen AVX2 registers
_CACHE_BYTES, _MOST_TILES = 1 << 19, 8  # tiles that meet a group of cells while it is at hand


@inner_kernel
def _add(total: Any, points: Any, cell: float, order: float) -> Any:
    """Add one dimension's part of the distances from `points` to a cell."""
    gap = points - lanes.repeat_like(cell, points)
    size = lanes.magnitude(gap)
    if order == 2:
        return lanes.multiply_add(gap, gap, total)
    if order == 1:
        return total + size
    if order == 3:
        return lanes.multiply_add(gap * gap, size, total)
    if order == np.inf:
        return lanes.choose(total, size, size, total)
    if order == HAMMING:
        return total + lanes.differs(gap, lanes.repeat_like(0, gap))
    return total + lanes.power(size, lanes.repeat_like(order, size))


@inner_kernel
def _sums(tile: np.ndarray, cells: np.ndarray, first: int, order: float) -> Any:
    """A vector of sums for each cell of the group from `first`. Past the last, infinite."""
    width, last = lanes.line_width(tile), len(cells) - 1
    a = lanes.repeat_like(0, lanes.load(tile, 0, width))
    b = lanes.repeat_like(np.inf if first + 1 > last else 0, a)
    c = lanes.repeat_like(np.inf if first + 2 > last else 0, a)
    d = lanes.repeat_like(np.inf if first + 3 > last else 0, a)
    e = lanes.repeat_like(np.inf if first + 4 > last else 0, a)
    f = lanes.repeat_like(np.inf if first + 5 > last else 0, a)
    for dim in range(len(tile)):
        points, at = lanes.load(tile, dim * width, width), np.uintp(dim)
        a = _add(a, points, cells[np.uintp(first), at], order)
        b = _add(b, points, cells[np.uintp(min(first + 1, last)), at], order)
        c = _add(c, points, cells[np.uintp(min(first + 2, last)), at], order)
        d = _add(d, points, cells[np.uintp(min(first + 3, last)), at], order)
        e = _add(e, points, cells[np.uintp(min(first + 4, last)), at], order)
        f = _add(f, points, cells[np.uintp(min(first + 5, last)), at], order)
    return a, b, c, d, e, f


@inner_kernel
def _measure(tile: np.ndarray, cells: np.ndarray, first: int, order: float) -> Any:
    """`_sums`, with each common order as a constant, which takes the tests out of its loop."""
    if order == 2:
        return _sums(tile, cells, first, 2.0)
    if order == 1:
        return _sums(tile, cells, first, 1.0)
    if order == 3:
        return _sums(tile, cells, first, 3.0)
    if order == np.inf:
        return _sums(tile, cells, first, np.inf)
    if order == HAMMING:
        return _sums(tile, cells, first, HAMMING)
    return _sums(tile, cells, first, order)


@inner_kernel
def _least(group: Any, ceiling: Any) -> Any:
    for at in range(_GROUP):
        ceiling = lanes.choose(group[at], ceiling, group[at], ceiling)
    return ceiling


@inner_kernel
def _sift(new: Any, moving: Any, held: Any) -> Any:
    """Swap two (sums, positions) pairs in the lanes where `new` is less than what is held."""
    return (
        lanes.choose(new, held[0], held[0], moving[0]),
        lanes.choose(new, held[0], held[1], moving[1]),
    ), (
        lanes.choose(new, held[0], moving[0], held[0]),
        lanes.choose(new, held[0], moving[1], held[1]),
    )


@inner_kernel
def _merge(group: Any, first: int, best: np.ndarray, positions: np.ndarray) -> None:
    """Insert a group's sums into each lane's sorted `best`. Of equals, the earlier leads."""
    width = lanes.line_width(best)
    like = lanes.load(positions, 0, width)
    a = group[0], lanes.repeat_like(first, like)
    b = group[1], lanes.repeat_like(first + 1, like)
    c = group[2], lanes.repeat_like(first + 2, like)
    d = group[3], lanes.repeat_like(first + 3, like)
    e = group[4], lanes.repeat_like(first + 4, like)
    f = group[5], lanes.repeat_like(first + 5, like)
    for slot in range(len(best)):
        held = lanes.load(best, slot * width, width), lanes.load(positions, slot * width, width)
        a, held = _sift(group[0], a, held)
        b, held = _sift(group[1], b, held)
        c, held = _sift(group[2], c, held)
        d, held = _sift(group[3], d, held)
        e, held = _sift(group[4], e, held)
        f, held = _sift(group[5], f, held)
        lanes.store(best, slot * width, held[0])
        lanes.store(positions, slot * width, held[1])


@inner_kernel
def _find_least(
    tiles: np.ndarray, cells: np.ndarray, order: float, best: np.ndarray, positions: np.ndarray
) -> None:
    k, width = best.shape[1], lanes.line_width(best)
    for first in range(0, len(cells), _GROUP):
        for at in range(len(tiles)):
            group = _measure(tiles[at], cells, first, order)
            worst = lanes.load(best[at], (k - 1) * width, width)
            if lanes.any_less(_least(group, worst), worst):
                _merge(group, first, best[at], positions[at])


@kernel
def _vectors(count: int, like: np.ndarray) -> np.ndarray:
    """Room for `count` vectors, aligned so that none straddles two cache lines."""
    width = lanes.LINE_BYTES // like.itemsize
    room = np.zeros((count + 1) * width, dtype=like.dtype)
    skip = (lanes.LINE_BYTES - np.intp(room.ctypes.data) % lanes.LINE_BYTES) // like.itemsize
    return room[skip : skip + count * width].reshape(count, width)


@inner_kernel
def _fill_tile(tile: np.ndarray, points: np.ndarray, start: int) -> int:
    used = min(tile.shape[1], len(points) - start)
    for lane in range(used):
        point = points[start + lane]
        for dim in range(len(point)):
            tile[dim, lane] = point[dim]
    return used


@kernel
def all_powers(points: np.ndarray, cells: np.ndarray, order: float, powers: np.ndarray) -> None:
    """Fill `powers` with every distance, before its root is taken. Here the cells are tiled."""
    tile, sums = _vectors(cells.shape[1], cells), _vectors(_GROUP, cells)
    for start in range(0, len(cells), tile.shape[1]):
        used = _fill_tile(tile, cells, start)
        for first in range(0, len(points), _GROUP):
            group = _measure(tile, points, first, order)
            for at in range(_GROUP):
                lanes.store(sums, at * tile.shape[1], group[at])
            for at in range(min(_GROUP, len(points) - first)):
                for lane in range(used):
                    powers[np.uintp(first + at), np.uintp(start + lane)] = sums[at, lane]


@kernel
def least_powers(
    points: np.ndarray, cells: np.ndarray, order: float, powers: np.ndarray, found: np.ndarray
) -> None:
    """Fill `powers` with each point's least distances, unrooted, and `found` with their cells."""
    k, width, n_dims = powers.shape[1], lanes.line_width(cells), cells.shape[1]
    most = max(1, min(_MOST_TILES, _CACHE_BYTES // (lanes.LINE_BYTES * max(n_dims, 1))))
    most = most if cells.nbytes > _CACHE_BYTES else 1
    tiles = _vectors(most * n_dims, cells).reshape(most, n_dims, width)
    best = _vectors(most * k, cells).reshape(most, k, width)
    positions = np.empty(best.shape, dtype=np.int32)
    for start in range(0, len(points), most * width):
        n_tiles = min(most, -(-(len(points) - start) // width))
        for at in range(n_tiles):
            used = _fill_tile(tiles[at], points, start + at * width)
            for slot in range(k):
                for lane in range(width):
                    best[at, slot, lane] = np.inf if lane < used else -1
                    positions[at, slot, lane] = slot
        _find_least(tiles[:n_tiles], cells, order, best, positions)
        for row in range(min(most * width, len(points) - start)):
            for slot in range(k):
                powers[start + row, slot] = best[row // width, slot, row % width]
                found[start + row, slot] = positions[row // width, slot, row % width]


@kernel
def paired_squares(
    points: np.ndarray, rows: np.ndarray, cells: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """The squared distance of each pair, summed as a tile would. Four sums run side by side."""
    squares, last = np.empty(len(rows) + 3, cells.dtype), len(rows) - 1
    for first in range(0, len(rows), 4):
        pairs = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = lanes.repeat_like(0, lanes.load(cells, 0, 1))
        for dim in range(cells.shape[1]):
            a = _add_pair(a, points[rows[pairs[0]]], cells[positions[pairs[0]]], dim)
            b = _add_pair(b, points[rows[pairs[1]]], cells[positions[pairs[1]]], dim)
            c = _add_pair(c, points[rows[pairs[2]]], cells[positions[pairs[2]]], dim)
            d = _add_pair(d, points[rows[pairs[3]]], cells[positions[pairs[3]]], dim)
        for at, total in enumerate((a, b, c, d)):
            lanes.store(squares, first + at, total)
    return squares[: len(rows)]


@inner_kernel
def _add_pair(total: Any, point: np.ndarray, cell: np.ndarray, dim: int) -> Any:
    return _add(total, lanes.load(point, dim, 1), cell[np.uintp(dim)], 2.0)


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

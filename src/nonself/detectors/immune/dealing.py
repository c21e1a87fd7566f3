"""Which cells bind a point.

A point picks the nearest of 64 hubs and meets only the cells on that hub's shortlist. The
shortlist is dealt into 8 hands, and the nearest cell of each hand binds the point.

Distances come from products, at half the cost of differences. Products lose digits far from their
origin, so a shortlist is measured from its hub.
"""

from typing import Any

import numpy as np

from nonself.kernels.compiling import inner_kernel, step_kernel
from nonself.kernels.lanes import (
    choose,
    least,
    load,
    lowest,
    multiply_add,
    repeat,
    root,
    store,
    tag_of,
    tagged,
    total,
)

STEP = 16  # points are padded to a multiple of this
TILE = 64  # cells are compared this many at a time
HANDS = 8
MAX_SHORTLIST = 4096
NO_CELL = -1
FARTHEST = 1e30

_NEAR_HUBS = 4
_ROUNDING = 5e-7  # for each dimension, adding up as chance errors do
_TAG = MAX_SHORTLIST - 1
_SAME = np.int32(MAX_SHORTLIST).view(np.float32)  # zero with any tag lies below this


def lay_out(
    cells: np.ndarray, hubs: np.ndarray, starts: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tiles, and their centres: each hub for its shortlist, and last the origin for the hubs.

    Tile 0 holds the hubs, and tiles `starts[hub]` to `starts[hub + 1]` that hub's shortlist. A tile
    has its cells' squared distances from its centre, and then their offsets times -2.
    """
    n_hubs, n_dims = hubs.shape
    centres = np.zeros((TILE + 1, cells.shape[1]), np.float32)
    centres[:TILE, :n_dims] = hubs[np.arange(TILE).clip(None, n_hubs - 1)]
    listed, is_empty = cells[members, :n_dims], members == NO_CELL
    listed[:n_hubs], is_empty[:n_hubs] = hubs, False
    own = np.repeat(np.arange(-1, TILE), np.diff(starts, prepend=0))
    offsets = listed.reshape(-1, TILE, n_dims) - centres[own, None, :n_dims]
    is_empty = is_empty.reshape(-1, TILE)
    offsets[is_empty] = 0
    # A little short, so that rounding never lifts a cell's distance from itself above zero.
    squares = np.einsum("tcd,tcd->tc", offsets, offsets) * (1 - _ROUNDING * n_dims**0.5)
    tiles = np.empty((len(offsets), 1 + n_dims, TILE), np.float32)
    tiles[:, 0] = np.where(is_empty, 2 * FARTHEST, squares)
    np.multiply(offsets.transpose(0, 2, 1), -2, out=tiles[:, 1:])
    return tiles, centres


@inner_kernel
def _offset(point: np.ndarray, other: np.ndarray, offsets: np.ndarray) -> Any:
    """Fill `offsets` with the way from `other` to `point`, and give its squared length."""
    sums = zero = repeat(0, STEP)
    for dim in range(0, len(point), STEP):
        offset = load(point, dim, STEP) - load(other, dim, STEP)
        store(offsets, dim, offset)
        sums = sums + choose(zero, offset * offset, offset * offset, zero)
    return total(sums)


@inner_kernel
def _squared_distances(
    offsets: np.ndarray, square: np.float32, tiles: np.ndarray, tile: int
) -> Any:
    """To a tile's cells, from a point's `offsets` from its centre and their squared length."""
    at, zero = tile * tiles.shape[1] * TILE, repeat(0, TILE)
    sums = load(tiles, at, TILE) + repeat(square, TILE)
    for dim in range(np.uintp(tiles.shape[1] - 1)):
        at += TILE
        if offsets[dim] == offsets[dim]:
            sums = multiply_add(repeat(offsets[dim], TILE), load(tiles, at, TILE), sums)
        else:  # the cells' own squares go too
            line = load(tiles, at, TILE)
            sums = multiply_add(line * repeat(-0.25, TILE), line, sums)
    return choose(zero, sums, sums, zero)


@inner_kernel
def _keep_least(keys: np.ndarray, row: int, met: Any) -> None:
    so_far, others = load(keys, row * HANDS, HANDS), least(met, HANDS)
    store(keys, row * HANDS, choose(others, so_far, others, so_far))


@step_kernel
def _queue(hubs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their hubs, and where each hub's rows start."""
    firsts, order = np.zeros(TILE + 2, np.intp), np.empty(len(hubs), np.uint32)
    for hub in hubs:
        firsts[hub + 2] += 1
    for hub in range(2, TILE + 2):
        firsts[hub] += firsts[hub - 1]
    for row, hub in enumerate(hubs):
        order[firsts[hub + 1]] = row
        firsts[hub + 1] += 1
    return order, firsts


@step_kernel
def _pick_hubs(
    points: np.ndarray, tiles: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each point's hub, its offsets from that and their square, and how far the near hubs lie."""
    n_rows, offsets = len(points), np.empty_like(points)
    hubs, keys = np.empty(n_rows, np.int32), np.empty((n_rows, _NEAR_HUBS), np.float32)
    squares, from_hubs = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    for row in range(n_rows):
        squares[row] = _offset(points[row], centres[TILE], offsets[0])
    for row in range(n_rows):
        met = _squared_distances(points[row], squares[row], tiles, 0)
        store(keys, row * _NEAR_HUBS, least(tagged(met, 0, TILE - 1), _NEAR_HUBS))
    for row in range(n_rows):
        hubs[row] = tag_of(lowest(load(keys, row * _NEAR_HUBS, _NEAR_HUBS)), TILE - 1)
        squares[row] = _offset(points[row], centres[np.uintp(hubs[row])], offsets[row])
    for row in range(n_rows):
        near, own = load(keys, row * _NEAR_HUBS, _NEAR_HUBS), repeat(squares[row], _NEAR_HUBS)
        near = choose(repeat(lowest(near), _NEAR_HUBS), near, near, own)
        near = choose(near, repeat(FARTHEST / 2, _NEAR_HUBS), near, own)
        from_hubs[row] = total(root(near)) / np.float32(_NEAR_HUBS)
    return hubs, offsets, squares, from_hubs


@step_kernel
def deal(
    points: np.ndarray,
    tiles: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    cells: np.ndarray,
    lone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: each hand's cell, its squared distance, and how far the near hubs lie.

    A distance is tagged with the cell's place on the shortlist, which breaks ties. NaN takes no
    part. Each step is a loop of its own, so that the processor overlaps several rows.
    """
    hubs, offsets, squares, from_hubs = _pick_hubs(points, tiles, centres)
    bound = np.empty((len(points), HANDS), np.int32)
    keys, spare = np.full(bound.shape, np.inf, np.float32), np.empty(cells.shape[1], np.float32)
    tags = keys.view(np.int32)

    def meet(row, start, tile):  # type: ignore[no-untyped-def]
        met = _squared_distances(offsets[row], squares[row], tiles, start + tile)
        return tagged(met, tile * TILE, _TAG)

    # Rows of one hub go together, so that each tile stays in the processor's cache.
    order, firsts = _queue(hubs)
    for hub in range(TILE):
        rows, start = order[firsts[hub] : firsts[hub + 1]], starts[hub]
        listed, n_tiles = members[start * TILE :], starts[hub + 1] - start
        for tile in range(n_tiles):
            for row in rows:
                _keep_least(keys, row, meet(row, start, tile))
        for row in rows:
            nearest = lowest(load(keys, row * HANDS, HANDS))
            cell = max(0, listed[np.uintp(tag_of(nearest, _TAG))])
            # A cell that stands for a single training row does not vouch for that very row.
            if nearest < _SAME and lone[cell] and not _offset(points[row], cells[cell], spare):
                store(keys, row * HANDS, repeat(np.inf, HANDS))
                for tile in range(n_tiles):
                    met = meet(row, start, tile)
                    barred = tagged(repeat(FARTHEST, TILE), tile * TILE, _TAG)
                    _keep_least(keys, row, choose(repeat(nearest, TILE), met, met, barred))
            for hand in range(HANDS):
                bound[row, hand] = max(0, listed[np.uintp(tags[row, hand] & _TAG)])
    return bound, keys, from_hubs

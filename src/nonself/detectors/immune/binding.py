"""The compiled path of the joint view: points against the repertoire.

A point picks the nearest of 64 hubs and meets only the cells on that hub's shortlist. The
shortlist is dealt into 8 hands, and the nearest cell of each hand binds the point. Every step
works on one row at a time in a fixed order, so a score cannot depend on its batch.
"""

import numpy as np

from nonself.kernels.compiling import kernel
from nonself.kernels.lanes import (
    choose,
    least,
    load,
    magnitude,
    multiply_add,
    repeat,
    root,
    store,
    tagged,
    total,
)

STEP = 16  # points are padded to a multiple of this
TILE = 64  # cells are compared this many at a time
HANDS = 8
MAX_SHORTLIST = 4096
FARTHEST = 1e30

# What `bind` measures of each point. From `BOUND` on, it gives each hand's cell.
WHITENED, ABSOLUTE, DISTANCE, RADIUS, REMOTENESS, NEAREST, CELL, HUBS, BOUND = range(9)
# The rows of its `bounds`.
LOW, HIGH, GAIN = range(3)

_AXES = TILE // 2  # at a time, as a narrow table leaves the rest of a tile empty
_NEAR_HUBS, _HUBS_CAP = 4, 1.0
_TAG = MAX_SHORTLIST - 1
_TINY = np.float32(1e-12)


@kernel
def bind(
    points: np.ndarray,
    n_dims: int,
    bounds: np.ndarray,
    tiles: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    cells: np.ndarray,
    radii: np.ndarray,
    lone: np.ndarray,
    whitening: np.ndarray,
    plain_weight: float,
    expected: np.ndarray,
) -> np.ndarray:
    """Measure each point against the cells that bind it, and fill `expected` if it has rows.

    Tile 0 holds the hubs, and tiles `starts[hub]` to `starts[hub + 1]` that hub's shortlist.
    A point is first clipped to the training range, and what was cut off can only add to the
    measures: so a value pushed further out never looks more normal. NaN takes no part.
    """
    n_rows, width = points.shape
    measures = np.empty((n_rows, BOUND + HANDS), dtype=np.float32)
    inside = np.empty_like(points)
    keys = np.empty(MAX_SHORTLIST, dtype=np.float32)
    tags = keys.view(np.int32)
    best = np.empty(HANDS, dtype=np.float32)
    best_tags = best.view(np.int32)
    weights = np.empty(HANDS, dtype=np.float32)
    bound = np.empty(HANDS, dtype=np.intp)
    residual = np.empty(width, dtype=np.float32)
    zero, infinity = repeat(0, STEP), repeat(np.inf, STEP)

    def squared_distances(row, tile):  # type: ignore[no-untyped-def]
        sums = repeat(0, TILE)
        for dim in range(n_dims):
            value = inside[row, dim]
            if value == value:
                gap = repeat(value, TILE) - load(tiles, (tile * n_dims + dim) * TILE, TILE)
                sums = multiply_add(gap, gap, sums)
        return sums

    # Rows of one hub are chained together, so that its shortlist stays in the processor's cache.
    first_row = np.full(TILE, -1)
    next_row = np.empty(n_rows, dtype=np.intp)
    for row in range(n_rows):
        for dim in range(0, width, STEP):
            point = load(points, row * width + dim, STEP)
            low, high = (
                load(bounds, LOW * width + dim, STEP),
                load(bounds, HIGH * width + dim, STEP),
            )
            store(
                inside, row * width + dim, choose(point, low, low, choose(high, point, high, point))
            )
    for row in range(n_rows):
        nearest_hubs = least(tagged(squared_distances(row, 0), 0, TILE - 1), _NEAR_HUBS)
        store(best, 0, least(nearest_hubs, 1))
        nearest_hubs = choose(
            nearest_hubs,
            repeat(FARTHEST / 2, _NEAR_HUBS),
            nearest_hubs,
            repeat(best[0], _NEAR_HUBS),
        )
        measures[row, HUBS] = total(root(nearest_hubs)) / np.float32(_NEAR_HUBS)
        hub = best_tags[0] & (TILE - 1)
        next_row[row], first_row[hub] = first_row[hub], row

    for hub in range(TILE):
        row, start = first_row[hub], starts[hub]
        n_listed = (starts[hub + 1] - start) * TILE
        while row >= 0:
            for at in range(0, n_listed, TILE):
                store(keys, at, tagged(squared_distances(row, start + at // TILE), at, _TAG))
            for attempt in range(2):
                leaders = least(load(keys, 0, TILE), HANDS)
                for at in range(TILE, n_listed, TILE):
                    others = least(load(keys, at, TILE), HANDS)
                    leaders = choose(others, leaders, others, leaders)
                store(best, 0, least(leaders, 1))
                tag = best_tags[0]
                nearest_cell = max(0, members[start * TILE + (tag & _TAG)])
                # A cell that stands for a single training row does not vouch for that very row.
                if attempt or tag > _TAG or not lone[nearest_cell]:
                    break
                keys[tag] = FARTHEST
                tags[tag] = tags[tag] & ~_TAG | tag
            nearest = best[0] + _TINY
            store(best, 0, leaders)
            leaders = leaders + repeat(_TINY, HANDS)
            closeness = repeat(nearest, HANDS) / leaders
            closeness = choose(closeness, repeat(1e-9, HANDS), repeat(0, HANDS), closeness)
            closeness = closeness * closeness
            store(weights, 0, closeness / repeat(total(closeness), HANDS))
            radius = np.float32(0)
            for hand in range(HANDS):
                bound[hand] = max(0, members[start * TILE + (best_tags[hand] & _TAG)])
                radius += radii[bound[hand]]
                is_dealt = best[hand] < FARTHEST / 2
                measures[row, BOUND + hand] = bound[hand] if is_dealt else nearest_cell

            absolute = plain = beyond = overshoot = remoteness = zero
            for dim in range(0, width, STEP):
                usual = zero
                for hand in range(HANDS):
                    cell = load(cells, bound[hand] * width + dim, STEP)
                    usual = multiply_add(repeat(weights[hand], STEP), cell, usual)
                if len(expected):
                    store(expected, row * width + dim, usual)
                point = load(points, row * width + dim, STEP)
                clipped = load(inside, row * width + dim, STEP)
                gap = choose(point, infinity, clipped - usual, zero)
                excess = choose(point, infinity, magnitude(point - clipped), zero)
                store(residual, dim, gap)
                absolute = absolute + magnitude(gap) + excess
                plain = multiply_add(gap, gap, plain)
                added = excess * (excess + magnitude(gap + gap))
                overshoot = overshoot + added
                beyond = multiply_add(added, load(bounds, GAIN * width + dim, STEP), beyond)
                remoteness = remoteness + choose(point, infinity, point * point, zero)

            projected = repeat(0, _AXES)
            for first in range(0, min(n_dims, len(whitening) * TILE), _AXES):
                axes, at = repeat(0, _AXES), first // TILE * n_dims * TILE + first % TILE
                for dim in range(n_dims):
                    column = load(whitening, at + dim * TILE, _AXES)
                    axes = multiply_add(repeat(residual[dim], _AXES), column, axes)
                projected = multiply_add(axes, axes, projected)
            whitened = total(projected)
            if plain_weight:  # wide tables keep only the axes to take away from a plain length
                whitened = max(np.float32(plain_weight) * total(plain) - whitened, np.float32(0))

            leaders = choose(leaders, repeat(FARTHEST / 2, HANDS), leaders, repeat(nearest, HANDS))
            distances = root(leaders + repeat(total(overshoot), HANDS))
            measures[row, WHITENED] = np.sqrt(whitened + total(beyond))
            measures[row, ABSOLUTE] = total(absolute)
            measures[row, DISTANCE] = total(distances) / np.float32(HANDS)
            measures[row, RADIUS] = radius / np.float32(HANDS)
            measures[row, REMOTENESS] = np.sqrt(total(remoteness))
            measures[row, NEAREST] = np.sqrt(nearest + total(overshoot))
            measures[row, CELL] = nearest_cell
            measures[row, HUBS] += np.sqrt(total(overshoot))
            row = next_row[row]
    return measures


@kernel
def combine(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three rows: how far each point lies from the cells, that against their spacing, and how far
    from the hubs, which a few hidden anomalies cannot draw to themselves.
    """
    whitened, absolute, distance, remoteness, local, least_radius, wide, hubs = weights
    scores = np.empty((3, len(measures)), dtype=np.float32)
    for row in range(len(measures)):
        # A row inside a tight cluster is normal however far that lies from the centre.
        remote = min(measures[row, REMOTENESS], wide + 3 * measures[row, DISTANCE])
        scores[0, row] = (
            measures[row, WHITENED] * whitened
            + measures[row, ABSOLUTE] * absolute
            + measures[row, DISTANCE] * distance
            + remote * remoteness
        )
        scores[1, row] = measures[row, WHITENED] * local / (measures[row, RADIUS] + least_radius)
        # Capped for the same reason: a rare cluster may have no hub.
        scores[2, row] = min(measures[row, HUBS] * hubs, _HUBS_CAP + 2 * scores[0, row])
    return scores

"""The compiled work on tours. It all calls `distance`, so Numba's cache needs it in one file.

`places` holds three coordinates a row or, under the metric MATRIX, the distances themselves.
"""

import math

import numpy as np

from nonself.kernels.compiling import kernel

MATRIX, EUCLIDEAN, ROUNDED, CEILING, ATT, GEO, GREAT_CIRCLE = range(7)
TSPLIB_EARTH_KM, MEAN_EARTH_KM = 6378.388, 6371.0088
#: A move must shorten its edges by more than rounding could, or the search might never end.
SHORTER = 1 - 1e-12
#: An ant with no candidate left takes the nearest of this many unvisited places.
LOOKAROUND = 500
#: A move that may have to be undone is not tried if it spans more stops than this.
MAX_REACH = 2000


@kernel
def distance(places: np.ndarray, metric: int, a: int, b: int) -> float:
    if metric == MATRIX:
        return places[a, b]
    x, y, z = places[a, 0] - places[b, 0], places[a, 1] - places[b, 1], places[a, 2] - places[b, 2]
    squared = x * x + y * y + z * z
    straight = math.sqrt(squared / 10 if metric == ATT else squared)
    if metric == EUCLIDEAN:
        return straight
    if metric == ROUNDED:
        return np.floor(straight + 0.5)
    if metric <= ATT:
        return np.ceil(straight)
    angle = 2 * math.asin(min(straight / 2, 1.0))
    return np.floor(TSPLIB_EARTH_KM * angle + 1) if metric == GEO else MEAN_EARTH_KM * angle


@kernel
def distances_to(places: np.ndarray, metric: int, targets: np.ndarray) -> np.ndarray:
    """From each place to the places in its row of `targets`."""
    found = np.empty(targets.shape)
    for a in range(targets.shape[0]):
        for k in range(targets.shape[1]):
            found[a, k] = distance(places, metric, a, targets[a, k])
    return found


@kernel
def pick_spread(
    places: np.ndarray, metric: int, pool: np.ndarray, picked: np.ndarray, most: int
) -> None:
    """Mark places in each row of `pool`, nearest first, that lie behind none marked before."""
    marked = np.empty(most, np.int32)
    for a in range(pool.shape[0]):
        count = 0
        for k in range(pool.shape[1]):
            b = pool[a, k]
            direct = distance(places, metric, a, b)
            is_hidden = direct == distance(places, metric, a, a)  # the same spot shows no direction
            for m in range(count):
                is_hidden |= distance(places, metric, marked[m], b) < direct or marked[m] == b
            if not is_hidden:
                picked[a, k], marked[count] = True, b
                count += 1
                if count == most:
                    break


@kernel
def _at(tour: np.ndarray, index: int) -> int:
    """The place at an index that may be one off either end."""
    return tour[0 if index == len(tour) else index]


@kernel
def _is_leg(tour: np.ndarray, where: np.ndarray, symmetric: bool, a: int, b: int) -> bool:
    return _at(tour, where[a] + 1) == b or (symmetric and tour[where[a] - 1] == b)


@kernel
def _reverse(tour: np.ndarray, where: np.ndarray, first: int, count: int) -> None:
    n = len(tour)
    last = (first + count - 1) % n
    for _ in range(count // 2):
        a, b = tour[first], tour[last]
        tour[first], tour[last], where[b], where[a] = b, a, first, last
        first = first + 1 if first < n - 1 else 0
        last = last - 1 if last else n - 1


@kernel
def _turn(
    tour: np.ndarray, where: np.ndarray, symmetric: bool, before: int, a: int, b: int
) -> tuple[int, int]:
    """Reverse the path from `a`, which adjoins `before`, to `b`. Return what to undo."""
    n = len(tour)
    if tour[where[a] - 1] != before:
        a, b = b, a
    first, count = where[a] + 0, (where[b] - where[a]) % n + 1
    if symmetric and 2 * count > n:  # turning the rest gives the same round trip
        first, count = (where[b] + 1) % n, n - count
    _reverse(tour, where, first, count)
    return first, count


@kernel
def _best_move(
    places: np.ndarray,
    metric: int,
    symmetric: bool,
    near: np.ndarray,
    near_lengths: np.ndarray,
    tour: np.ndarray,
    where: np.ndarray,
    chain: np.ndarray,
    end: int,
    removed: float,
    added: float,
) -> tuple[bool, float, float]:
    """Extend the chain t1 ... t2 by t3 to t6: add t2-t3 and t4-t5, remove t3-t4 and t5-t6.

    The move is the first that shortens the tour when t6-t1 closes it, or else the one with most
    in hand. Return whether it shortens, and the new sums, which are 0 if there is no move.
    """
    n, t1, t2 = len(tour), chain[0], chain[end - 1]
    origin = where[t1]
    way = 1 if _at(tour, origin + 1) == t2 else -1
    best_removed = best_added = 0.0
    for i in range(near.shape[1]):
        t3, added3 = near[t2, i], added + near_lengths[t2, i]
        if added3 >= removed:
            break
        rank3 = (where[t3] - origin) * way
        rank3 += n * (rank3 < 0)
        if rank3 <= 2:
            continue
        # With t4 after t3, and t6 after t5, no path changes its direction.
        for side4 in range(-1 if symmetric else 1, 2, 2):
            t4 = _at(tour, where[t3] + side4 * way)
            removed4 = removed + distance(places, metric, t4, t3)
            if side4 < 0 and added3 + distance(places, metric, t4, t1) < SHORTER * removed4:
                chain[end], chain[end + 1], chain[end + 2], chain[end + 3] = t3, t4, t4, t4
                return True, removed4, added3
            for j in range(near.shape[1]):
                t5, added5 = near[t4, j], added3 + near_lengths[t4, j]
                if added5 >= removed4:
                    break
                rank5 = (where[t5] - origin) * way
                rank5 += n * (rank5 < 0)
                if rank5 == 0 or rank5 == rank3 or (side4 > 0 and rank5 > rank3):
                    continue
                low = -1 if rank5 > rank3 or (side4 > 0 and symmetric and rank5 > 1) else 1
                for side6 in range(low, 2 if rank5 < rank3 else 0, 2):
                    t6 = _at(tour, where[t5] + side6 * way)
                    if t6 == t4:
                        continue
                    removed6 = removed4 + distance(places, metric, t6, t5)
                    shortens = added5 + distance(places, metric, t6, t1) < SHORTER * removed6
                    if not shortens:
                        if removed6 - added5 <= best_removed - best_added:
                            continue
                        is_new = False
                        for m in range(1, end - 1, 2):
                            a, b = chain[m], chain[m + 1]
                            is_new |= (a == t5 and b == t6) or (a == t6 and b == t5)
                        if is_new:
                            continue
                    chain[end], chain[end + 1], chain[end + 2], chain[end + 3] = t3, t4, t5, t6
                    if shortens:
                        return True, removed6, added5
                    best_removed, best_added = removed6, added5
    return False, best_removed, best_added


@kernel
def improve(
    places: np.ndarray,
    metric: int,
    symmetric: bool,
    near: np.ndarray,
    near_lengths: np.ndarray,
    guide: np.ndarray,
    tour: np.ndarray,
    depth: int,
) -> None:
    """Shorten a tour in place by chains of up to `depth` 3-opt moves, as Lin and Kernighan would.

    Chains start only at legs that the guide lacks. `guide` holds each place's successor.
    """
    n = len(tour)
    where, waiting, is_waiting = np.empty(n, np.int32), np.empty(n, np.int32), np.zeros(n, np.bool_)
    chain, turns = np.empty(2 + 4 * depth, np.int32), np.empty((3 * depth, 2), np.int64)
    head = n_waiting = 0
    for index in range(n):
        before, a, after = tour[index - 1], tour[index], _at(tour, index + 1)
        where[a] = index
        if not (
            (guide[before] == a and guide[a] == after)
            or (symmetric and guide[after] == a and guide[a] == before)
        ):
            waiting[n_waiting], is_waiting[a] = a, True
            n_waiting += 1
    while n_waiting:
        t1 = waiting[head]
        head, n_waiting, is_waiting[t1] = (head + 1) % n, n_waiting - 1, False
        for way in range(-1, 2 if symmetric else 0, 2):
            t2 = _at(tour, where[t1] + way)
            if guide[t2] == t1 or (symmetric and guide[t1] == t2):
                continue
            chain[0], chain[1] = t1, t2
            removed, added = distance(places, metric, t2, t1), 0.0
            shortens, n_turns, end = False, 0, 2
            while not shortens:
                shortens, removed, added = _best_move(
                    places, metric, symmetric, near, near_lengths, tour, where, chain, end,
                    removed, added,
                )  # fmt: skip
                if not shortens and (removed == 0 or end + 4 == len(chain)):
                    break
                t2, t3, t4 = chain[end - 1], chain[end], chain[end + 1]
                t5, t6 = chain[end + 2], chain[end + 3]
                gap3, gap5 = abs(where[t3] - where[t1]), abs(where[t5] - where[t1])
                if not shortens and max(min(gap3, n - gap3), min(gap5, n - gap5)) > MAX_REACH:
                    break
                end += 4
                is_forward = _at(tour, where[t1] + 1) == t2
                if is_forward != (_at(tour, where[t3] + 1) == t4):
                    paths, n_paths = ((t1, t2, t4), (t1, t4, t6), (t1, t1, t1)), 2
                elif is_forward != (_at(tour, where[t5] + 1) == t6):
                    paths, n_paths = ((t1, t2, t6), (t2, t5, t3), (t1, t1, t1)), 2
                else:
                    paths, n_paths = ((t1, t2, t3), (t1, t3, t6), (t3, t5, t2)), 3
                for k in range(n_paths):
                    before, a, b = paths[k]
                    first, count = _turn(tour, where, symmetric, before, a, b)
                    turns[n_turns, 0], turns[n_turns, 1] = first, count
                    n_turns += 1
            if shortens:
                for k in range(end):
                    if not is_waiting[chain[k]]:
                        waiting[(head + n_waiting) % n], is_waiting[chain[k]] = chain[k], True
                        n_waiting += 1
                break
            for k in range(n_turns - 1, -1, -1):
                _reverse(tour, where, turns[k, 0], turns[k, 1])


@kernel
def walk(
    places: np.ndarray,
    metric: int,
    symmetric: bool,
    near: np.ndarray,
    appeal: np.ndarray,
    guide: np.ndarray,
    where: np.ndarray,
    max_departures: int,
    draws: np.ndarray,
) -> np.ndarray:
    """One ant's tour: each step goes to an unvisited candidate, drawn in proportion to appeal.

    After `max_departures` legs that the tour `guide` lacks, the ant follows the guide.
    """
    n = len(guide)
    tour, is_open = np.empty(n, np.int32), np.ones(n, np.bool_)
    here, way = int(draws[0] * n), 1
    tour[0], is_open[here] = here, False
    for step in range(1, n):
        chosen = -1
        if max_departures > 0:
            total = 0.0
            for k in range(near.shape[1]):
                total += appeal[here, k] * is_open[near[here, k]]
            left = total * draws[step]
            for k in range(near.shape[1] if total > 0 else 0):
                if is_open[near[here, k]]:
                    chosen, left = near[here, k], left - appeal[here, k]
                    if left < 0:
                        break
        if chosen < 0 and is_open[_at(guide, where[here] + way)]:
            chosen = _at(guide, where[here] + way)
        elif chosen < 0 and symmetric and is_open[_at(guide, where[here] - way)]:
            chosen, way = _at(guide, where[here] - way), -way
        elif chosen < 0:
            shortest, wanted = np.inf, min(n - step, LOOKAROUND)
            up = down = where[here] + 0
            while wanted > 0:
                up, down = up + 1 if up < n - 1 else 0, down - 1 if down else n - 1
                for other in (guide[up], guide[down]):
                    if is_open[other]:
                        wanted -= 1
                        length = distance(places, metric, here, other)
                        if length < shortest:
                            chosen, shortest = other, length
        if max_departures > 0 and not _is_leg(guide, where, symmetric, here, chosen):
            max_departures -= 1
        here = chosen
        tour[step], is_open[here] = here, False
    return tour


@kernel
def length_of(places: np.ndarray, metric: int, tour: np.ndarray) -> float:
    total = 0.0
    for index in range(len(tour)):
        total += distance(places, metric, tour[index - 1], tour[index])
    return total

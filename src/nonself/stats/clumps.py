"""Small groups of similar rows that nothing in the table names, such as readings of one specimen.

Among independent rows, the log of the distance to the k-th neighbour grows evenly with the log of
k. In groups it grows faster where the fellows run out, and then slows again.
"""

import numpy as np

from nonself.data.scaling import robust_scale
from nonself.kernels.affinity import nearest, pairwise
from nonself.kernels.threads import map_blocks

_LARGEST, _NEIGHBOURS = 42, 128
_FEWEST_ROWS, _TRIALS, _MOST_WORK = 200, 300, 2e10
_MOST_TWINS = 0.2  # where more rows have an exact twin, the table is discrete
# How much faster the distance must grow. Independent rows stay under 1.2. Codes make groups too, to
# which new rows will belong, so where neighbours share a number it takes more.
_HUMP, _HUMP_WITH_CODES, _SHARED = 1.3, 4.0, 0.2
_RISE = 1.2  # over the growth before it, which rows along a winding curve do not have
_HUMP_AT_ONCE = 2.0  # for the smallest groups, which leave no growth before it to compare
_GROUPS_IN_A_REGION, _ROUNDS = 2, 4


def find_clumps(
    values: np.ndarray, is_category: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """If rows come in groups, number regions that each hold a few, and give each row's region."""
    n_rows, width = len(values), np.count_nonzero(~is_category)
    if width < 2 or n_rows < _FEWEST_ROWS or n_rows**2 * width > _MOST_WORK:
        return None
    numbers = values[:, ~is_category]
    centre, spread = robust_scale(numbers)
    points = np.nan_to_num((numbers - centre) / spread).clip(-1e9, 1e9).astype(np.float32)
    order = rng.permutation(n_rows)
    tried = order[:_TRIALS]
    distances = map_blocks(lambda some: _least_distances(some, points), points[tried], None, 0)
    is_apart = distances[:, 0] > 0
    if is_apart.mean() < 1 - _MOST_TWINS:
        return None
    hump, size = _find_hump(np.log(distances[is_apart]).mean(axis=0, dtype=np.float64))
    by_neighbour, by_chance = (
        (values[tried] == values[others]).mean(axis=0)
        for others in (nearest(points[tried], points, 2)[1][:, 1], np.roll(tried, 1))
    )
    is_shared = by_neighbour - by_chance > _SHARED
    if is_shared[is_category].any() or hump < (_HUMP_WITH_CODES if is_shared.any() else _HUMP):
        return None
    return _regions(points, order[: max(n_rows // (_GROUPS_IN_A_REGION * size), 20)])


def _least_distances(some: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From `some` of `points` to their neighbours. `nearest` is slower at keeping so many."""
    least = np.partition(pairwise(some, points), _NEIGHBOURS)[:, : _NEIGHBOURS + 1]
    return np.sort(least)[:, 1:]


def _find_hump(log_distances: np.ndarray) -> tuple[float, int]:
    """How much faster distances grow before some rank than after it, at most, and that rank."""
    expected = np.cumsum(1 / np.arange(1, _NEIGHBOURS + 1)) - 1 / np.arange(1, _NEIGHBOURS + 1)

    def growth(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        rise = log_distances[last - 1] - log_distances[first - 1]
        return rise.clip(1e-6) / (expected[last - 1] - expected[first - 1])

    sizes = np.arange(2, _LARGEST + 1)
    starts = (0.6 * sizes).astype(np.intp)
    at = growth(starts, sizes)
    before = growth(np.ones_like(starts), starts.clip(2))
    humps = at / growth(sizes + sizes // 3 + 1, 3 * sizes + 2)
    humps *= np.where(starts > 2, at > _RISE * before, humps > _HUMP_AT_ONCE)
    return float(humps.max()), int(sizes[humps.argmax()])


def _regions(points: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A few rounds of k-means, whose borders move out of the groups."""
    centres = points[seeds]
    for _ in range(_ROUNDS):
        _, regions, counts = np.unique(nearest(points, centres)[1][:, 0], False, True, True)
        centres = np.zeros((len(counts), points.shape[1]), dtype=np.float32)
        np.add.at(centres, regions, points)
        centres /= counts[:, None]
    return regions

"""Negative selection itself: draw candidates, and keep those that match no self point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nonself.kernels.affinity import nearest

Draw = Callable[[int], np.ndarray]

_DRAWS_PER_SURVIVOR = 100
_LARGEST_BATCH_CELLS = 1 << 21
_RADIUS_SAMPLE = 500
_PROBE_WORK, _FEWEST_PROBES = 20_000_000_000, 200


class Survivors(NamedTuple):
    """The candidates kept, how far each is from self, and how many were drawn in all."""

    points: np.ndarray
    clearances: np.ndarray
    n_drawn: int


def censor(draw: Draw, own: np.ndarray, count: int, radius: float, order: float = 2.0) -> Survivors:
    """Keep the first `count` candidates that lie farther than `radius` from every point of `own`.

    It gives up, with fewer, after 100 draws for each survivor wanted.
    """
    return select(draw, own, count, lambda distances: distances > radius, order)


def select(
    draw: Draw,
    own: np.ndarray,
    count: int,
    survives: Callable[[np.ndarray], np.ndarray],
    order: float,
) -> Survivors:
    """Like `censor`, for any rule on a candidate's distance to its nearest self point."""
    points, clearances = [own[:0]], [np.empty(0)]
    n_drawn, n_kept, limit = 0, 0, _DRAWS_PER_SURVIVOR * count
    while n_kept < count and n_drawn < limit:
        expected = (count - n_kept) * (n_drawn + 1) // (n_kept + 1)
        size = min(expected, limit - n_drawn, 1 + _LARGEST_BATCH_CELLS // own.shape[1])
        candidates = draw(size)
        distances = nearest(candidates, own, order=order)[0][:, 0]
        kept = np.flatnonzero(survives(distances))[: count - n_kept]
        points.append(candidates[kept])
        clearances.append(distances[kept])
        n_drawn, n_kept = n_drawn + size, n_kept + len(kept)
    return Survivors(np.concatenate(points), np.concatenate(clearances), n_drawn)


def mutate(own: np.ndarray, count: int, rng: np.random.Generator, reach: float = 1.0) -> np.ndarray:
    """Copies of random self points, each with between one and all of its genes changed.

    Half of the copies take those genes from other self points, which breaks the ties between
    columns. The others take normal steps of 0.3 to 3 times `reach` deviations.
    """
    n_points, n_dims = own.shape
    mutants = own[rng.integers(n_points, size=count)].astype(np.float64, copy=False)
    chances = (float(n_dims) ** -rng.random((count, 1))).astype(np.float32)
    changed = rng.random((count, n_dims), np.float32) < chances
    changed[np.arange(count), rng.integers(n_dims, size=count)] = True
    sizes = reach * 10 ** rng.uniform(-0.5, 0.5, count)
    borrows = rng.random((count, 1)) < 0.5
    rows, dims = divmod(np.flatnonzero(changed & borrows), n_dims)
    mutants[rows, dims] = own[rng.integers(n_points, size=len(rows)), dims]
    rows, dims = divmod(np.flatnonzero(changed & ~borrows), n_dims)
    mutants[rows, dims] += sizes[rows] * _spread(own)[dims] * rng.standard_normal(len(rows))
    return mutants


def count_probes(own: np.ndarray, usual: int) -> int:
    """How many points an estimate may measure against all of `own`: fewer if that is huge."""
    return min(usual, max(_FEWEST_PROBES, _PROBE_WORK // own.size))


def self_radius(
    own: np.ndarray, rng: np.random.Generator, share: float = 0.95, order: float = 2.0
) -> float:
    """The distance within which `share` of the self points have another self point."""
    if len(own) < 2:
        return 0.0
    sample = own[rng.permutation(len(own))[: count_probes(own, _RADIUS_SAMPLE)]]
    gaps = nearest(sample, own, 2, order)[0][:, 1]
    return float(np.quantile(gaps, share, method="lower"))


def artificial_anomalies(
    own: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    radius: float | None = None,
    uniform_share: float = 0.25,
) -> np.ndarray:
    """`count` points farther than `radius` from every point of `own`, in random order.

    `own` may have any scale. `uniform_share` of the candidates are uniform in its bounding box,
    widened by a tenth on each side, and the rest are mutants of self. Where self leaves no room,
    both reach farther out. `radius` is `self_radius` unless given.
    """
    radius = self_radius(own, rng) if radius is None else radius
    low, high = own.min(axis=0), own.max(axis=0)
    width = np.maximum(high - low, _spread(own))
    reach = 1.0

    def draw(size: int) -> np.ndarray:
        candidates = mutate(own, size, rng, reach)
        uniform = np.flatnonzero(rng.random(size) < uniform_share)
        margin = 0.1 * reach * width
        candidates[uniform] = rng.uniform(low - margin, high + margin, (len(uniform), len(low)))
        return candidates

    found = censor(draw, own, count, radius).points
    while len(found) < count:
        reach *= 4
        found = np.concatenate([found, censor(draw, own, count - len(found), radius).points])
    return found


def _spread(own: np.ndarray) -> np.ndarray:
    """The deviation of each dimension. A constant one borrows that of the others."""
    spread = own[:: 1 + len(own) // 2000].std(axis=0, dtype=np.float64)
    return np.where(spread > 0, spread, spread.mean() or 1.0)

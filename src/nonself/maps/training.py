"""Kohonen's batch map, on finite float32 points."""

from collections.abc import Callable, Iterable

import numpy as np

from nonself.kernels.affinity import nearest
from nonself.kernels.compiling import vector_kernel
from nonself.maps.grid import Grid
from nonself.stats.axes import principal_axes

SAMPLE_ROWS = 2_048
_ORDERING_STEPS = 8
_ORDERING_ENDS = 2.5  # times the final radius


def train(
    grid: Grid,
    sample: np.ndarray,
    blocks: Callable[[], Iterable[np.ndarray]],
    n_epochs: int,
    radius: float | None = None,
) -> np.ndarray:
    """Give the nodes' weights. Each call of `blocks` yields every point, a block at a time.

    The map starts on the principal plane of `sample` and unfolds on it. In the epochs that follow,
    the neighbourhood narrows to `radius`.
    """
    last = float(np.clip(max(grid.shape) / 16, 0.4, 0.9)) if radius is None else max(radius, 0.01)
    middle = _ORDERING_ENDS * last
    weights = _principal_plane(grid, sample)
    for wide in np.geomspace(max(middle, max(grid.shape) / 3), middle, _ORDERING_STEPS):
        weights = _step(grid, weights, [sample], wide)
    for narrow in np.geomspace(last, middle, int(n_epochs))[::-1]:
        weights = _step(grid, weights, blocks(), narrow)
    return weights


def _principal_plane(grid: Grid, sample: np.ndarray) -> np.ndarray:
    """Nodes spread over the first two principal components, the longer side along the first."""
    mean = sample.mean(axis=0, dtype=np.float64)
    variances, axes = principal_axes(sample - mean, 2, np.random.default_rng(0))
    plane = grid.positions - grid.positions.mean(axis=0)
    plane /= np.maximum(plane.std(axis=0), 1e-9)
    plane = plane[:, ::-1] if grid.shape[0] > grid.shape[1] else plane
    return mean + plane[:, : len(axes)] * np.sqrt(variances) @ axes


def _step(
    grid: Grid, weights: np.ndarray, blocks: Iterable[np.ndarray], radius: float
) -> np.ndarray:
    """Move each node to the mean of all points, weighted by how near their winners lie to it."""
    rivals = _rivals(grid, radius)
    cells = weights[rivals].astype(np.float32)
    totals = np.zeros((grid.size, weights.shape[1] + 1))
    for points in blocks:
        _add_up(points, rivals[nearest(points, cells)[1][:, 0]], totals)
    totals = grid.smooth(totals, radius)
    return totals[:, :-1] / totals[:, -1:]


def _rivals(grid: Grid, radius: float) -> np.ndarray:
    """The nodes that compete. A wide neighbourhood blurs the winner, so a coarser lattice does."""
    spacing = max(1.0, radius)
    lines = [
        np.linspace(0, side - 1, int(np.ceil((side - 1) / spacing)) + 1).round().astype(np.intp)
        for side in grid.shape
    ]
    return (lines[0][:, None] * grid.shape[1] + lines[1]).ravel()


@vector_kernel
def _add_up(points: np.ndarray, winners: np.ndarray, totals: np.ndarray) -> None:
    """Add each point to its winner's row of `totals`, whose last column counts them."""
    for row in range(len(points)):
        point, total = points[row], totals[winners[row]]
        for dim in range(len(point)):
            total[dim] += point[dim]
        total[-1] += 1

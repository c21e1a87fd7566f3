"""Which ways of missing the expected point are usual, learned from normal rows alone."""

import numpy as np

from nonself.detectors.immune.dealing import STEP, TILE
from nonself.stats.axes import principal_axes

_ALL_AXES_UP_TO = 2 * TILE
_SHRINKAGE = 0.01


def learn_whitening(residuals: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Give tiles of axes, a plain weight and each dimension's inverse variance.

    The squared Mahalanobis length of a residual is that of its projection on the axes. A wide
    table keeps only its leading axes, and the projection is then taken away from the plain
    squared length times the plain weight.
    """
    n_rows, n_dims = residuals.shape
    lengths = np.linalg.norm(residuals, axis=1)
    longest = 3 * np.quantile(lengths[lengths > 0], 0.98, method="lower") if lengths.any() else 1
    residuals = residuals / np.maximum(lengths / longest, 1)[:, None] / np.sqrt(n_rows)
    by_dimension = np.square(residuals).sum(axis=0)
    floor = min(1, _SHRINKAGE + 0.1 * n_dims / n_rows) * by_dimension.mean() + 1e-6
    if n_dims <= _ALL_AXES_UP_TO:
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        plain_weight, axes = 0.0, axes / np.sqrt(variances.clip(0) + floor)
    else:
        n_axes = min(TILE, n_rows // 4 + 1)
        variances, leading = principal_axes(residuals, n_axes, np.random.default_rng(0), np.float32)
        variances = variances * np.float64(n_rows)  # the residuals are divided already
        rest = max(0, by_dimension.sum() - variances.sum()) / (n_dims - n_axes)
        plain_weight = float(1 / (rest + floor))
        axes = leading.T * np.sqrt((plain_weight - 1 / (variances + floor)).clip(0))
    axes = np.pad(axes, ((0, 0), (0, -axes.shape[1] % TILE))).reshape(n_dims, -1, TILE)
    tiles = np.ascontiguousarray(axes.transpose(1, 0, 2), dtype=np.float32)
    return tiles, plain_weight, 1 / (by_dimension + floor)


def turn_to_triangle(tiles: np.ndarray) -> np.ndarray:
    """Axes that give the same lengths for half the work, in panels of `STEP`.

    No axis has a part in a dimension before its own.
    """
    n_tiles, n_dims, _ = tiles.shape
    axes = tiles.transpose(0, 2, 1).reshape(n_tiles * TILE, n_dims).astype(np.float64)
    axes = np.linalg.qr(axes, mode="r")
    axes = np.pad(axes, [(0, -size % STEP) for size in axes.shape])
    panels = axes.reshape(-1, STEP, axes.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(panels, dtype=np.float32)

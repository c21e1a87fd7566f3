"""For each column of numbers, the few others that predict it best along a straight line."""

import numpy as np

MOST_PREDICTORS = 8
_COLUMNS_TOGETHER = 2_000  # in a wider table, a column looks only among its neighbours
_TARGETS_AT_ONCE, _PRECISE_UP_TO = 32, 128
_USUAL_REACH = 4.0  # deviations
_LEAST_GAIN = 0.02
_EXACT = 1e-6


def choose_predictors(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give positions and weights for `levels`, which has a row for each column and may hold NaN."""
    positions = np.zeros((len(levels), MOST_PREDICTORS), dtype=np.intp)
    weights = np.zeros(positions.shape)
    for first in range(0, len(levels), _COLUMNS_TOGETHER):
        some = slice(first, first + _COLUMNS_TOGETHER)
        covariance, n_pairs = _covariance(levels[some])
        for start in range(0, len(covariance), _TARGETS_AT_ONCE):
            targets = np.arange(start, min(start + _TARGETS_AT_ONCE, len(covariance)))
            chosen, weights[first + targets] = _select(covariance, n_pairs, targets)
            positions[first + targets] = first + chosen
    return positions, weights


def _covariance(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the rows that have both cells, and how many those are. Far rows count for less."""
    filled = levels == levels
    cells = np.where(filled, levels, np.float32(0))
    cells /= np.maximum(np.abs(cells).max(axis=0) / _USUAL_REACH, 1)
    cells -= filled * (cells.sum(axis=1) / filled.sum(axis=1).clip(1))[:, None].astype("f4")
    cells = cells.astype(np.float64 if len(cells) <= _PRECISE_UP_TO else np.float32)
    products = (cells @ cells.T).astype(np.float64)
    if filled.all():
        return products / cells.shape[1], np.full(products.shape, cells.shape[1])
    present = filled.astype(cells.dtype)
    squares = np.square(cells) @ present.T
    sizes = np.sqrt(squares.diagonal() / present.sum(axis=1).clip(1))
    correlations = products / np.sqrt(squares * squares.T).clip(1e-30)
    return correlations * np.outer(sizes, sizes), present @ present.T


def _select(
    covariance: np.ndarray, n_pairs: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Forward selection for all `targets` at once, while a predictor gains more than by chance."""
    each, variances = np.arange(len(targets)), covariance.diagonal()
    shared, spare = covariance[targets].copy(), np.tile(variances, (len(targets), 1))
    chance = (2 * np.log(len(covariance)) + 6) / n_pairs[targets].clip(1)
    axes = np.zeros((MOST_PREDICTORS, *shared.shape))
    chosen = np.zeros((len(targets), MOST_PREDICTORS), dtype=np.intp)
    taken = np.zeros(chosen.shape, dtype=bool)
    for step in range(MOST_PREDICTORS):
        left = spare[each, targets][:, None]
        gains = shared**2 / (spare * left).clip(1e-300)
        # Covariances over different rows can contradict each other, and promise too much.
        gains *= (spare > 1e-3 * variances) & (gains < 1.01) & (gains > chance)
        gains[each, targets] = 0
        best = gains.argmax(axis=1)
        live = (gains[each, best] > _LEAST_GAIN) & (left[:, 0] > _EXACT * variances[targets])
        if not live.any():
            break
        chosen[:, step], taken[:, step] = best, live
        axis = covariance[best] - np.einsum("kt,ktc->tc", axes[:step, each, best], axes[:step])
        axes[step] = axis * (live / np.sqrt(spare[each, best].clip(1e-300)))[:, None]
        shared -= axes[step] * axes[step, each, targets][:, None]
        spare -= axes[step] ** 2
    among = covariance[chosen[:, :, None], chosen[:, None]] * (taken[:, :, None] & taken[:, None])
    among += np.eye(MOST_PREDICTORS) * ~taken[:, None]
    wanted = covariance[targets[:, None], chosen] * taken
    return chosen, np.linalg.solve(among, wanted[..., None])[..., 0]

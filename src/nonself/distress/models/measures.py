"""How well a score tells failures from sound firms. A higher score is riskier."""

import numpy as np

Z_95 = 1.959964

_SCREENED_ROWS = 4_000


def placements(scores: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class that it is ranked rightly against."""
    codes = np.unique(scores, return_inverse=True)[1]
    counts = [np.bincount(codes[rows], minlength=codes.max() + 1) for rows in (~failed, failed)]
    sound_below, failed_below = ((np.cumsum(one) - one / 2) / one.sum() for one in counts)
    return np.where(failed, sound_below[codes], 1 - failed_below[codes])


def auroc(scores: np.ndarray, failed: np.ndarray) -> float:
    """The area under the ROC curve over the rows with a score, or NaN if they are of one class."""
    known = ~np.isnan(scores)
    if not 0 < failed[known].sum() < known.sum():
        return np.nan
    return float(placements(scores[known], failed[known])[failed[known]].mean())


def most_telling(values: np.ndarray, target: np.ndarray, most: int) -> np.ndarray:
    """The `most` columns whose ranks go furthest with `target`, in their own order."""
    if values.shape[1] <= most:
        return np.arange(values.shape[1])
    rows = slice(None, None, 1 + len(values) // _SCREENED_ROWS)
    ranks = np.ascontiguousarray(values[rows].T).argsort(axis=1).argsort(axis=1)
    strength = np.abs(ranks @ (target[rows] - target[rows].mean()))
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def mean_and_error(
    placed: np.ndarray, failed: np.ndarray, firms: np.ndarray
) -> tuple[float, float]:
    """The AUROC from `placements`, or a gap from their differences, with its standard error.

    This is DeLong's estimate, with the rows of one firm summed because they are not independent.
    """
    mean = placed[failed].mean()
    influence = (placed - mean) / np.where(failed, failed.sum(), (~failed).sum())
    by_firm = np.bincount(np.unique(firms, return_inverse=True)[1], influence)
    return float(mean), float(np.sqrt(by_firm @ by_firm))


def error_rates(warned: np.ndarray, failed: np.ndarray) -> tuple[float, float]:
    """The missed-failure rate and the false-alarm rate."""
    return float(np.mean(~warned[failed])), float(np.mean(warned[~failed]))

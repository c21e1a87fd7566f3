"""Where to cut a column of numbers into ranges that a person can read."""

import numpy as np


def cut_points(column: np.ndarray, n_ranges: int) -> np.ndarray:
    """Rising cuts that make up to `n_ranges` ranges of like counts. A cut belongs above itself."""
    levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    gaps = np.arange(len(levels) - 1)
    if len(levels) > n_ranges:
        # A cut may not split equal numbers, so it goes to the nearest gap between them.
        below = counts.cumsum()[:-1] / counts.sum()
        halfway = (below[:-1] + below[1:]) / 2
        gaps = np.unique(halfway.searchsorted(np.arange(1, n_ranges) / n_ranges))
    pairs = zip(levels[gaps].tolist(), levels[gaps + 1].tolist(), strict=True)
    return np.array([_round_between(low, high) for low, high in pairs])


def _round_between(low: float, high: float) -> float:
    """The number of fewest digits near the middle that is above `low` and at most `high`."""
    middles = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
    return next((middle for middle in middles if low < middle <= high), high)

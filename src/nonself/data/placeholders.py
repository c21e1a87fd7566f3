"""Numbers such as -9999 that stand for "no reading"."""

import re

import numpy as np

from nonself.data.scaling import quantile_sample

_NINES = re.compile(r"-?9{2,}(\.9*|\.0)")
_LIMITS = {2.0**bits + step for bits in (15, 16, 31, 32) for step in (-2, -1, 0)}
_HUGE = 1e20
_FEWEST_REPEATS, _FEWEST_OTHERS = 3, 5


def find_placeholders(values: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """For each column, its placeholder below all other values and that above them, or NaN."""
    found = np.full((values.shape[1], 2), np.nan)
    sample = quantile_sample(values)
    ends = np.column_stack([np.fmin.reduce(sample), np.fmax.reduce(sample)])
    for (column, side), value in np.ndenumerate(ends):
        if not is_category[column] and _looks_like_code(float(value)):
            cells = sample[:, column]
            others = cells[np.isfinite(cells) & (cells != value)]
            if _looks_like_code(other := float(ends[column, 1 - side])):
                others = others[others != other]
            is_apart = len(np.unique(others)) >= _FEWEST_OTHERS and (
                np.abs(others - value).min() > np.ptp(np.quantile(others, [0.01, 0.99]))
            )
            if is_apart and np.count_nonzero(cells == value) >= _FEWEST_REPEATS:
                found[column, side] = value
    return found


def _looks_like_code(value: float) -> bool:
    return abs(value) in _LIMITS or abs(value) >= _HUGE or bool(_NINES.fullmatch(str(value)))


def blank_placeholders(values: np.ndarray, placeholders: np.ndarray) -> np.ndarray:
    """`values` with an empty cell for each placeholder. It is a copy only if there are any."""
    if np.isnan(placeholders).all():
        return values
    return np.where((values == placeholders[:, 0]) | (values == placeholders[:, 1]), np.nan, values)

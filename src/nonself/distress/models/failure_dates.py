"""Outcomes given as the date or the year in which each firm failed."""

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import factorize
from nonself.data.labels import is_missing
from nonself.distress.statements.statements import Statements
from nonself.distress.statements.wording.dates import parse_periods

_DAYS_IN_A_YEAR = 365.25
_ROUNDING = 0.005  # of a year: leap days must not push a date into the next one


def years_to_failure(statements: Statements, column: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's `ahead` and `watched`, as in `FirmYears`, or None if the column holds no dates.

    A failure in the twelve months after a period's end is 1 ahead, and one before it 0 or less.
    A bare year stands for its last day.
    """
    codes, texts = factorize(statements.cells(column))
    filled = [at for at, text in enumerate(texts) if not is_missing(text)]
    periods = parse_periods([texts[at] or "" for at in filled])
    if not periods or not all(period.is_dated for period in periods):
        return None
    if statements.years is None:
        raise InputError(f"Column {column!r} holds dates of failure, which need a column of years.")
    days = np.array([period.end for period in periods], dtype="datetime64[D]")
    times = np.full(len(texts), np.nan)
    times[filled] = _in_years(days, np.array([period.year for period in periods]))
    failure, now = times[codes], _in_years(statements.ends, statements.years)
    latest, last_seen = now, np.fmax.reduce(np.append(failure, now))
    if statements.firms is not None:
        # The date may stand on one row of the firm alone.
        firms, is_named = np.unique(statements.firms, return_inverse=True)[1], statements.firms != 0
        first, last = np.full((2, firms.max() + 1), np.nan)
        np.fmin.at(first, firms, failure)
        np.fmax.at(last, firms, now)
        failure, latest = np.where(is_named, [first[firms], last[firms]], [failure, now])
    ahead = np.ceil(failure - now - _ROUNDING)
    # A firm that left with no date is known to have lasted the year after its last statement.
    lasted = np.floor(np.minimum(latest + 1, np.ceil(last_seen - _ROUNDING)) - now + _ROUNDING)
    return np.nan_to_num(ahead, nan=np.inf), np.nan_to_num(np.where(np.isnan(ahead), lasted, ahead))


def _in_years(days: np.ndarray, years: np.ndarray) -> np.ndarray:
    """The end of each day, or else of its year, on a scale on which 2020 ends at 2021."""
    return np.where(np.isnat(days), years + 1, 1970 + (days.astype(float) + 1) / _DAYS_IN_A_YEAR)

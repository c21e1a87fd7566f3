"""The US GNP price index, by which Ohlson turns assets into dollars of 1968."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.statements.statements import Statements

PriceIndex = float | Mapping[int, float] | None

# The Bureau of Economic Analysis's implicit price deflator of GNP (series GNPDEF at FRED, in the
# public domain): the mean of each year's four quarters, as a percentage of that of 1968.
_FIRST_YEAR = 1947
# fmt: off
_INDEX = np.array([
    62.5, 66.0, 65.9, 66.7, 71.4, 72.6, 73.5, 74.2, 75.5, 78.0,  # 1947
    80.6, 82.5, 83.6, 84.8, 85.7, 86.7, 87.7, 89.0, 90.7, 93.2,  # 1957
    95.9, 100.0, 104.9, 110.5, 116.1, 121.1, 127.7, 139.2, 152.1, 160.5,  # 1967
    170.5, 182.4, 197.6, 215.5, 235.9, 250.5, 260.2, 269.7, 278.2, 283.8,  # 1977
    290.9, 301.2, 313.1, 324.9, 335.9, 343.5, 351.7, 359.2, 366.7, 373.5,  # 1987
    379.9, 384.2, 389.9, 398.7, 407.7, 414.0, 422.2, 433.5, 447.2, 461.0,  # 1997
    473.4, 482.6, 485.5, 491.4, 501.6, 511.0, 519.6, 528.7, 533.6, 538.6,  # 2007
    548.1, 560.3, 569.6, 577.1, 603.4, 646.4, 670.3, 687.0,  # 2017
])
# fmt: on
_YEARS_CARRIED = 10  # past the series' end. Ten years at 3% would move the score by 0.12.


def log_deflator(statements: Statements, unit: float | None, given: PriceIndex) -> np.ndarray:
    """What turns the logarithm of a row's assets into Ohlson's size, or NaN if that is unknown."""
    by_year = given if isinstance(given, Mapping) else {0: given}
    for name, value in [("unit", unit), *(("price index", one) for one in by_year.values())]:
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise InputError(f"The {name} must be a number above 0, not {value!r}.")
    return np.log((statements.dollars if unit is None else unit) / _index(statements, given))


def _index(statements: Statements, given: PriceIndex) -> np.ndarray:
    """The index of the year before the statements. Where the user gives none for it, their own."""
    if isinstance(given, Mapping):
        if statements.years is None:
            raise InputError("A price index for each year needs a column of years.")
        years, places = np.unique(statements.years, return_inverse=True)
        return np.array([given.get(year - 1, given.get(year)) for year in years], float)[places]
    if given is not None:
        return np.full(statements.n_rows, given, dtype=float)
    if not statements.lacking(["price_index"]):
        index, before = statements["price_index"], statements["previous_price_index"]
        return np.where(before > 0, before, np.where(index > 0, index, np.nan))
    if statements.years is None:
        return np.full(statements.n_rows, np.nan)
    places = np.nan_to_num(statements.years - 1 - _FIRST_YEAR, nan=-1).astype(np.intp)
    is_covered = (places >= 0) & (places < len(_INDEX) + _YEARS_CARRIED)
    return np.where(is_covered, _INDEX.take(places, mode="clip"), np.nan)

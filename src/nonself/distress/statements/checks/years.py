"""An amount is not compared with last year's across a change of unit or currency."""

from typing import Any

import numpy as np

from nonself.distress.statements.checks.accounts import Accounts
from nonself.distress.statements.formulas import PREVIOUS

_JUMP = 500  # times: a change of unit, even in a year when the firm also halves or doubles
_SIZES = ("log_assets", "log_market_value", "log_tangible_assets")


def check_years(books: Accounts, before: np.ndarray, currency: Any) -> None:
    """`before` is the row of each row's year before, or -1. `PREVIOUS` fails all of its amounts."""
    assets = books["total_assets"]
    last = np.where(before >= 0, assets[before], np.nan)
    jumps = ((assets > _JUMP * last) & (last > 0)) | ((last > _JUMP * assets) & (assets > 0))
    reason = "total assets change so much in a year that the unit seems to change"
    books.findings.fail([PREVIOUS], reason, jumps)
    either = jumps.copy()
    either[before[jumps]] = True
    books.findings.fail(_SIZES, reason, either)
    if np.ndim(currency):
        are_known = (before >= 0) & (currency > 0) & (currency[before] > 0)
        differs = are_known & (currency != currency[before])
        books.findings.fail([PREVIOUS], "the currency is not that of the year before", differs)

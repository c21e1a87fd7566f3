"""Periods shorter than a year: summed to twelve months, or refused."""

import numpy as np

from nonself.distress.statements.findings import add_reason
from nonself.distress.statements.formulas import items_of
from nonself.distress.statements.items import FLOWS
from nonself.distress.statements.parts import StatementPart
from nonself.distress.statements.periods import Periods, settle_years
from nonself.stats.repeats import distinct

SUMMED = "the results are the sum of the last twelve months"
_INCOMPLETE = "the period is not a year, and the periods before it do not make up twelve months"
_UNEVEN = "the periods seem to be cumulative, or to include a whole year"
_YEAR = (11, 12, 13)  # months: years of 52 weeks drift
_FAR = 99.0


def annualise(part: StatementPart, firms: np.ndarray) -> None:
    """Leave no flow in `part` that is not of twelve months, and settle its years."""
    if (periods := part.periods) is None:
        return
    has_dates = not np.isnat(periods.ends).all()
    if not (has_dates or periods.months.any()):
        return
    # Some flow that is steady through a year must show how long each period is.
    steady = "sales" if part.has("sales") else "depreciation"
    sales = [line for line in part.lines if line.figure == steady]
    best = min(sales, key=lambda line: line.meaning.rank, default=None)
    size = np.full(part.n_rows, np.nan) if best is None else np.abs(best.values)
    months = periods.months
    # Vendors call the balance sheet at the year's end Q4, and give no other quarter beside it.
    if (periods.quarters == 4).all() and not part.has(*FLOWS):
        months = np.full_like(months, 12)
    if has_dates and not months.all():
        months = np.where(months == 0, _months_from_dates(part, periods, firms, size), months)
    short = (months > 0) & ~np.isin(months, _YEAR)
    periods.months, periods.interim = months, periods.interim | short
    settle_years(periods, firms, part.findings)
    if short.any():
        _sum_periods(part, periods, firms, short, size)


def _months_from_dates(
    part: StatementPart, periods: Periods, firms: np.ndarray, sales: np.ndarray
) -> np.ndarray:
    """The length of each period, as the dates of the firm's other rows suggest it."""
    codes = np.unique(firms, return_inverse=True)[1]
    dated = np.flatnonzero(~np.isnat(periods.ends) & (firms != 0))
    ends = periods.end_months[dated]
    _, first, places = np.unique(
        codes[dated] * 1e6 + ends, return_index=True, return_inverse=True
    )  # a million months keep the firms apart
    firm, size = codes[dated][first], sales[dated][first]
    gaps = np.where(np.diff(firm) == 0, np.diff(ends[first]), _FAR)
    before, after = np.append(_FAR, gaps)[: len(firm)], np.append(gaps, _FAR)[: len(firm)]
    next_size = np.append(size[1:], np.nan)[: len(firm)]
    # A year that quarters follow shows by its sales, or else by the year before it.
    is_larger = np.where(after <= 3, size > 2 * next_size, size > 1.6 * next_size)
    follows_year = np.isin(before, _YEAR) & ((after > 3) | np.isnan(size + next_size))
    is_short = (before < _YEAR[0]) | ((after < _YEAR[0]) & ~is_larger & ~follows_year)
    shortest = np.full(codes.max(initial=0) + 1, _FAR)
    np.minimum.at(shortest, firm, np.minimum(before, after))
    is_long = np.zeros(len(firms), dtype=bool)
    is_long[dated] = ((before > _YEAR[-1]) & (before < 2 * _YEAR[0]) & ~is_short)[places]
    part.findings.remark(
        "the year's end has moved, so the period may be longer than a year", is_long
    )
    months = np.full(len(firms), 12, dtype=np.int8)
    months[dated] = np.where(is_short, shortest[firm], 12)[places]
    return months


def _sum_periods(
    part: StatementPart, periods: Periods, firms: np.ndarray, short: np.ndarray, sales: np.ndarray
) -> None:
    incomplete, uneven = short.copy(), np.zeros(part.n_rows, dtype=bool)
    windows = []
    for months in (1, 3, 4, 6):
        rows = np.flatnonzero((periods.months == months) & (firms != 0) & ~np.isnan(periods.order))
        if not len(rows):
            continue
        keys = firms[rows] + periods.order[rows].astype(np.uint64)
        known, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        figures = np.column_stack([kinds, *(line.values[rows] for line in part.lines)])
        counts = np.bincount(kinds[distinct(figures)[0]])  # copies of a row count as one
        wanted = keys - np.arange(0, 12, months, dtype=np.uint64)[:, None]
        places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        whole = ((known[places] == wanted) & (counts[places] == 1)).all(axis=0)
        window, rows = rows[first[places]][:, whole], rows[whole]
        window[0], incomplete[rows] = rows, False  # so that each copy gets the sum
        # Sales to date end a year at 4 times their first quarter, and so does a year's total.
        sizes = sales[window]
        is_uneven = sizes.max(axis=0) > 0.8 * len(window) * sizes.min(axis=0)
        uneven[rows[is_uneven]] = True
        windows.append(window[:, ~is_uneven])
    for line in part.lines:
        if not items_of(line.item) & set(FLOWS):
            continue
        values = np.where(short, np.nan, line.values)
        for window in windows if line.figure in FLOWS else ():
            values[window[0]] = line.values[window].sum(axis=0)
        lost = np.isnan(values) & ~np.isnan(line.values)
        add_reason(line.faults, _UNEVEN, lost & uneven)
        add_reason(line.faults, _INCOMPLETE, lost & ~uneven)
        line.values = values
    if part.has(*FLOWS):
        part.findings.remark(SUMMED, short & ~incomplete & ~uneven)

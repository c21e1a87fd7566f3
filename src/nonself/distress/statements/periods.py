"""Each row's period, and the fiscal year that it belongs to."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize
from nonself.distress.statements.findings import CheckLog
from nonself.distress.statements.history import firm_year_keys
from nonself.distress.statements.items import MONTHS, QUARTER, YEAR
from nonself.distress.statements.wording.dates import Period, from_serial, parse_periods
from nonself.distress.statements.wording.naming import LabelMeaning
from nonself.stats.repeats import distinct

# A year of 52 or 53 weeks may end this many days into the month after the one it stands for.
_SPILL = np.timedelta64(14, "D")
_OWN_CHAIN = np.uint64(1 << 40)  # far more than the keys of one firm's years span
_FIRST_YEAR = 1850
_MOST_NUMBERED = 1_000  # periods may also be numbered from 0 or 1
_LONELY = 10  # years from all the others, for a year that hardly any row has


@dataclass
class Periods:
    """For each row: the fiscal year (or NaN), the last day (or NaT), and as in `Period`.

    A row is `interim` if it is no fiscal year, though it may have been summed to twelve months.
    """

    years: np.ndarray
    ends: np.ndarray
    months: np.ndarray
    quarters: np.ndarray
    interim: np.ndarray

    @classmethod
    def of(cls, periods: Sequence[Period]) -> Periods:
        ends = np.array([period.end for period in periods], dtype="datetime64[D]")
        dated = ends[~np.isnat(ends)]
        if (dated == dated.astype("datetime64[M]")).all():  # months, as spreadsheets store them
            next_months = ends.astype("datetime64[M]") + np.timedelta64(1, "M")
            ends = next_months.astype("datetime64[D]") - np.timedelta64(1, "D")
        return cls(
            np.array([period.year or np.nan for period in periods], dtype=float),
            ends,
            np.array([12 if one.is_trailing else one.months for one in periods], dtype=np.int8),
            np.array([period.quarter for period in periods], dtype=np.int8),
            np.array([period.is_trailing for period in periods], dtype=bool),
        )

    @classmethod
    def of_years(cls, years: np.ndarray) -> Periods:
        n_rows = len(years)
        ends = np.broadcast_to(np.datetime64("NaT", "D"), n_rows)
        nothing = np.zeros(n_rows, np.int8)
        return cls(years, ends, nothing, nothing, np.zeros(n_rows, bool))

    def __getitem__(self, rows: Any) -> Periods:
        return Periods(*(getattr(self, field.name)[rows] for field in fields(self)))

    def filled_from(self, other: Periods) -> Periods:
        # "FY2024" beside "Q1" is a quarter.
        is_shorter = (other.months > 0) & (other.months < self.months) & ~self.interim
        return Periods(
            np.where(np.isnan(self.years), other.years, self.years),
            np.where(np.isnat(self.ends), other.ends, self.ends),
            np.where((self.months == 0) | is_shorter | other.interim, other.months, self.months),
            np.where(self.quarters == 0, other.quarters, self.quarters),
            self.interim | other.interim,
        )

    @property
    def end_months(self) -> np.ndarray:
        """The month with which each period ends, counted from the year 0, or NaN."""
        months = (self.ends - _SPILL).astype("datetime64[M]").astype(np.int64) + 1970.0 * 12
        return np.where(np.isnat(self.ends), np.nan, months)

    @property
    def order(self) -> np.ndarray:
        """`end_months`, with a fiscal year taken for a calendar year where no date is known."""
        undated = 12 * self.years + np.where(self.quarters > 0, 3 * self.quarters, 12) - 1
        return np.where(np.isnat(self.ends), undated, self.end_months)


def read_periods(
    columns: Columns, meanings: Mapping[str, LabelMeaning]
) -> tuple[Periods | None, list[str]]:
    """What the columns say of each row's period, and those that said something, the year first."""
    places = {name: at for at, name in enumerate(columns.names or ())}
    roles = {name: one for name, one in meanings.items() if one.figure in (YEAR, QUARTER, MONTHS)}
    names = sorted(roles, key=lambda name: (roles[name].figure != YEAR, roles[name].rank))
    periods, used, dating = None, [], None
    for name in names:
        is_first = name == names[0] and roles[name].figure == YEAR
        found = _read_column(columns, places[name], name, roles[name].figure, is_first)
        if found is None:
            continue
        has_years, has_ends = not np.isnan(found.years).all(), not np.isnat(found.ends).all()
        # A bare "date" beside a year may be any date, unless a year repeats.
        is_spare = dating is not None and (roles[name].is_weak or roles[dating].rank < 0)
        if is_spare and periods and has_ends and not _tells_apart(found, periods):
            continue
        if has_years or has_ends or found.months.any() or (is_first and len(names) == 1):
            periods = found if periods is None else periods.filled_from(found)
            used.append(name)
            dating = dating or (name if has_years or has_ends or len(names) == 1 else None)
    return periods, sorted(used, key=lambda name: name != dating)


def _tells_apart(dates: Periods, periods: Periods) -> bool:
    """Whether nearly all dates are the ends of the periods: near a month's end, in their year."""
    known = ~np.isnat(dates.ends)
    days = (dates.ends - dates.ends.astype("datetime64[M]")).astype(int)[known]
    apart = np.abs(dates.end_months // 12 - periods.years)[known]
    return bool((((days > 22) | (days < 7)) & ~(apart > 1)).mean() > 0.9)


def _read_column(
    columns: Columns, position: int, name: str, role: str, is_first: bool
) -> Periods | None:
    if role == YEAR and columns.storage(position) == "number":
        years = columns.numbers([position])[:, 0]
        is_odd = (years < 0) | (years >= 10_000) | (np.abs(years - years.round()) > 0)
        if not is_odd.any():
            return Periods.of_years(years) if is_first or not (years < 1_000).any() else None
    codes, cells = factorize(columns.cells(position))
    texts = [_spelled(text or "", role) for text in cells]
    periods, numbered = parse_periods(texts), {}
    for at, (text, period) in enumerate(zip(texts, periods, strict=True)):
        if any(period[:5]) or text.casefold() in (*MISSING_WORDS, "none"):
            continue
        if not is_first:
            return None
        if not (text.isdecimal() and len(text) <= 4):
            raise InputError(
                f"Column {name!r} is taken for the year, but row {np.argmax(codes == at) + 1} "
                f"has {text!r}. Correct it, or map the column to 'other'."
            )
        numbered[at] = int(text)
    found = Periods.of(periods)
    found.years[list(numbered)] = list(numbered.values())
    return found[codes]


def _spelled(text: str, role: str) -> str:
    if not text.isdecimal() or len(text) > 5:
        return text
    if role != YEAR:
        return f"q{text}" if role == QUARTER else f"{text} months"
    return str(from_serial(text) or text)


def settle_years(periods: Periods, firms: np.ndarray, findings: CheckLog) -> None:
    """Give a year to the rows that have only a date, and put right a year that the date belies."""
    if np.isnat(periods.ends).all():
        return
    dated, stated = periods.end_months // 12, periods.years
    belied = np.abs(stated - dated) > 1
    findings.remark("the year does not fit the period's end, so the date's year is used", belied)
    known = ~np.isnan(stated + dated) & ~belied
    codes = np.unique(firms, return_inverse=True)[1]
    # A retailer may call the year that ends in January 2024 its 2023, or its 2024.
    lag = np.bincount(codes, np.where(known, stated - dated, 0))
    lag = np.round(lag / np.maximum(np.bincount(codes, known), 1))
    years = np.where(known | np.isnan(dated), stated, dated + lag[codes])
    # A copy of a row has its date too, and is no sign that the years are muddled.
    annual = np.zeros(len(codes), dtype=bool)
    annual[distinct(np.column_stack([codes, periods.end_months, years, periods.interim]))[0]] = True
    annual &= ~periods.interim

    def n_repeats(years: np.ndarray) -> np.ndarray:
        keys = firm_year_keys(firms, years)
        _, places, counts = np.unique(keys * annual, return_inverse=True, return_counts=True)
        return np.bincount(codes, (counts[places] > 1) & annual & (keys > 0))

    is_muddled = (n_repeats(years) > n_repeats(dated))[codes] & ~np.isnan(dated)
    findings.remark("the firm's years repeat, so the date's year is used", is_muddled & known)
    periods.years = np.where(is_muddled, dated, years)


def plausible_years(years: np.ndarray, findings: CheckLog) -> np.ndarray:
    """`years`, blank where a year cannot be right."""
    known = years[~np.isnan(years)].astype(np.intp)
    counts = np.bincount(known)
    if 2 * counts[:_MOST_NUMBERED].sum() >= len(known):
        return years
    present = np.flatnonzero(counts)
    odd = (present < _FIRST_YEAR) | (present > datetime.date.today().year + 1)
    gaps = np.diff(present, prepend=-np.inf, append=np.inf)
    odd |= (np.minimum(gaps[:-1], gaps[1:]) >= _LONELY) & (100 * counts[present] <= len(known))
    if not odd.any():
        return years
    for year in present[odd]:
        findings.remark(f"the year {year} is not plausible, so it is left blank", years == year)
    return np.where(np.isin(years, present[odd]), np.nan, years)


def period_keys(firms: np.ndarray, years: np.ndarray, periods: Periods) -> np.ndarray:
    """`firm_year_keys`, under which a quarter follows the same quarter of the year before."""
    if periods.interim.any():
        chains = np.where(periods.interim, np.nan_to_num(periods.order) % 12 + 1, 0)
        firms = (firms + chains.astype(np.uint64) * _OWN_CHAIN) * (firms != 0)
    return firm_year_keys(firms, years)


def not_latest(
    firms: np.ndarray, years: np.ndarray, periods: Periods, refused: np.ndarray
) -> np.ndarray:
    """All but each firm's last row that has a year, and is no `refused` quarter."""
    is_whole = ~(periods.interim & refused)
    codes = np.unique(firms, return_inverse=True)[1]
    order = np.lexsort((~periods.interim, np.nan_to_num(periods.order), is_whole, ~np.isnan(years)))
    last = np.empty(codes.max() + 1, dtype=np.intp)
    last[codes[order]] = order
    return (last[codes] != np.arange(len(firms))) & (firms != 0)

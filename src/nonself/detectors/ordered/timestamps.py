"""Timestamps as people save them: text, Unix numbers, and the dates of data frames."""

import contextlib
import datetime
import re
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, as_text

if TYPE_CHECKING:
    import polars as pl

HOUR, DAY, WEEK = 3_600.0, 86_400.0, 604_800.0
EPOCH = datetime.datetime(1970, 1, 1)

_UNIX_SECONDS = 1e8, 5e9  # 1973 to 2128
_SHEET_DAYS, _SHEET_EPOCH = (2e4, 8e4), 25_569  # a spreadsheet's day numbers, and that of 1970
_DIGITS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_ISO = "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ"
_TIME_OF_DAY = (
    r"(?:^|[\st,_:])(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?:[a-z]{1,5}\b)?"
    r"(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?(?:\s*[\[(].*)?"
)
_NOISE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b")
_CLEAR = ("%Y %m %d", "%Y%m%d", "%Y %m", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


class Parsed(NamedTuple):
    """A column in seconds on its own wall clock, NaN where empty, and how far that is from UTC."""

    local: np.ndarray
    offset: np.ndarray | float = 0.0
    is_dated: bool = True


class DayOrder:
    """Whether 03/04/2024 is in April. The first column that can tell settles it."""

    def __init__(self, day_first: bool | None, only_date: str | None = None) -> None:
        self.day_first = day_first
        self.only_date = only_date  # the order cannot matter while all rows share one date

    def read(self, dates: list[str], name: str) -> np.ndarray:
        """Each distinct date in seconds, or NaN if it is none."""
        both = np.array([_readings(date) for date in dates]).reshape(-1, 2)
        by_day, by_month = np.isfinite(both).T
        if self.day_first is None:
            dotted = by_day & [bool(re.match(r"\d\d?\.\d\d?\.", date)) for date in dates]
            if (by_day != by_month).any() or dotted.any():
                self.day_first = bool((by_day & ~by_month).sum() >= (by_month & ~by_day).sum())
            elif doubtful := [
                dates[at] for at in np.flatnonzero(by_day & (np.diff(both)[:, 0] != 0))
            ]:
                self.only_date = self.only_date or doubtful[0]
                if set(dates) - {self.only_date, ""}:
                    raise InputError(
                        f"Column {name!r} has dates such as {doubtful[0]}, and none shows whether "
                        "the day or the month comes first. Say which: --day-first or "
                        "--month-first (day_first= in Python)."
                    )
        return both[:, int(self.day_first is False)]


def parse(cells: Any, name: str, order: DayOrder, as_dates: bool = True) -> Parsed:
    """Read a column of a table. Numbers that can be dates are, unless `as_dates` is False."""
    import polars as pl

    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
        return _from_numbers(cells.astype(np.float64), as_dates)
    if isinstance(cells, nw.Series):
        if cells.dtype.is_numeric():
            return _from_numbers(_floats(cells), as_dates)
        if cells.dtype == nw.Duration:
            return Parsed(_floats(cells.dt.total_microseconds()) / 1e6, is_dated=False)
        if isinstance(cells.dtype, nw.Datetime):
            utc = _floats(cells.dt.timestamp("us")) / 1e6
            if cells.dtype.time_zone is None:
                return Parsed(utc)
            local = _floats(cells.dt.replace_time_zone(None).dt.timestamp("us")) / 1e6
            return Parsed(local, local - utc)
        if cells.implementation.is_polars() and cells.dtype != nw.Object:
            return _from_text(cells.to_native().cast(pl.String), name, order, as_dates)
        cells = cells.to_list()
    texts = [cell if type(cell) is str else as_text(cell) for cell in cells]
    return _from_text(pl.Series(texts, dtype=pl.String), name, order, as_dates)


def parse_one(cell: Any, is_dated: bool) -> tuple[float, float] | None:
    """One time in UTC and on its wall clock, if it is so plain that it needs no column."""
    if type(cell) is float or type(cell) is int:
        low, high = _UNIX_SECONDS if is_dated else (-np.inf, np.inf)
        return (float(cell), float(cell)) if low < cell < high else None
    if type(cell) is str and cell[4:5] == "-":
        with contextlib.suppress(ValueError):
            cell = datetime.datetime.fromisoformat(cell)
    if not (is_dated and isinstance(cell, datetime.datetime) and cell == cell):
        return None
    local, offset = (cell.replace(tzinfo=None) - EPOCH).total_seconds(), cell.utcoffset()
    return local - (offset.total_seconds() if offset else 0), local


def _floats(cells: Any) -> np.ndarray:
    return np.asarray(cells.cast(nw.Float64).to_numpy(), dtype=np.float64)


def _seconds(stamps: pl.Series) -> np.ndarray:
    return stamps.dt.epoch("us").cast(float).to_numpy() / 1e6


def _from_numbers(numbers: np.ndarray, as_dates: bool) -> Parsed:
    import polars as pl

    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    low, high = (f.reduce(numbers, initial=np.nan) for f in (np.fmin, np.fmax))
    if not as_dates or not low > 0:
        return Parsed(numbers, is_dated=False)
    digits = f"{low:.0f}"
    if len(digits) in _DIGITS and digits[:2] in ("19", "20"):
        texts = pl.Series(numbers, nan_to_null=True).cast(pl.Int64, strict=False).cast(pl.String)
        stamps = texts.str.to_datetime(_DIGITS[len(digits)], strict=False)
        if stamps.null_count() == texts.null_count():
            return Parsed(_seconds(stamps))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            return Parsed(numbers / per_second)
    if _SHEET_DAYS[0] <= low and high <= _SHEET_DAYS[1] and (numbers % 1 > 0).any():
        return Parsed(((numbers - _SHEET_EPOCH) * DAY).round(3))
    return Parsed(numbers, is_dated=False)


def _from_text(texts: pl.Series, name: str, order: DayOrder, as_dates: bool) -> Parsed:
    import polars as pl

    for layout in _ISO:  # the usual case, many times quicker
        if texts.head(1).str.to_datetime(layout, strict=False).count():
            stamps = texts.str.to_datetime(layout, strict=False)
            if stamps.null_count() == texts.null_count() and texts.str.contains(r"^\d{4}").all():
                return Parsed(_seconds(stamps))
    cells = texts.str.strip_chars().str.to_lowercase()
    cells = cells.set(cells.is_in(list(MISSING_WORDS)).fill_null(True), None)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return _from_numbers(numbers.to_numpy(), as_dates)
    cells = cells.str.replace(r"^(\d{8})t(\d\d)(\d\d)(\d\d)", "${1} ${2}:${3}:${4}")
    time_of_day, offset = _time_of_day(cells.str.extract_groups(_TIME_OF_DAY).struct.unnest())
    dates = cells.str.replace(_TIME_OF_DAY, " ").str.strip_chars().fill_null("")
    distinct = dates.unique(maintain_order=True).to_list()
    is_dated = any(distinct)
    days = order.read(distinct, name) if is_dated else np.zeros(1)
    local = dates.replace_strict(distinct, days, return_dtype=pl.Float64).to_numpy() + time_of_day
    is_empty = cells.is_null().to_numpy()
    if (faults := np.isnan(local) & ~is_empty).any():
        row = int(faults.argmax())
        raise InputError(
            f"Column {name!r} gives the time, but row {row + 1} has {texts[row][:60]!r}, "
            "which is no date or time, or is written otherwise than the rest. Correct that cell."
        )
    return Parsed(np.where(is_empty, np.nan, local), offset, is_dated)


def _time_of_day(parts: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since midnight, NaN for a time that no clock shows, and the zone's offset."""
    import polars as pl

    numbers = pl.exclude("half", "sign").str.replace(",", ".").cast(pl.Float64, strict=False)
    hour, minute, second, zone_hours, zone_minutes = parts.select(numbers.fill_null(0)).to_numpy().T
    half, sign = (parts[name].fill_null("") for name in ("half", "sign"))
    hour = np.where((half != "").to_numpy(), hour % 12 + 12 * (half == "p").to_numpy(), hour)
    seconds = hour * HOUR + minute * 60 + second
    seconds[(seconds > DAY) | (minute > 59) | (second >= 61)] = np.nan
    return seconds, (zone_hours * HOUR + zone_minutes * 60) * np.where(
        (sign == "-").to_numpy(), -1, 1
    )


def _readings(date: str) -> tuple[float, float]:
    """A date in seconds if the day comes first, and if the month does."""
    words = re.findall(r"\d+|[a-z]+", _NOISE.sub(" ", date))
    plain = " ".join(word[:3] if word.isalpha() else word for word in words)
    if np.isfinite(clear := _first_fit(plain, _CLEAR)):
        return clear, clear
    return _first_fit(plain, _DAY_FIRST), _first_fit(plain, _MONTH_FIRST)


def _first_fit(date: str, layouts: tuple[str, ...]) -> float:
    for layout in layouts:
        with contextlib.suppress(ValueError):
            return (datetime.datetime.strptime(date, layout) - EPOCH).total_seconds()
    return np.nan

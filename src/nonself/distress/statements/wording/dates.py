"""Periods as people write them: FY23, 2022/23, Q1 2024, "12 Months Ended Dec. 31, 2019"."""

import calendar
import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from nonself.data.columns import fold

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?<![a-z])(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?P<year>(?:1[89]|2[0-9])\d\d)(?!\d)"
_ANY_YEAR = r"(?P<year>\d{4}|\d\d)(?!\d)"
_DAY = r"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?"
_EITHER_ORDER = re.compile(rf"(?<![\d./-])(?P<one>\d\d?)([./-])(?P<two>\d\d?)\2{_ANY_YEAR}")
_YEAR_AND_TWO = re.compile(rf"(?<!\d){_YEAR}[/-](?P<month>\d\d?)(?![\d/-])")
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[./-](?P<month>\d\d?)[./-](?P<day>\d\d?)(?!\d)",
        r"^(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)?$",
        _EITHER_ORDER.pattern,
        rf"{_MONTH} ?{_DAY}(?:, ?| ){_YEAR}",
        rf"{_DAY}[ .-]*{_MONTH}[ ,'-]*{_ANY_YEAR}",
        rf"{_MONTH}[ ,'-]*{_ANY_YEAR}(?!,)",
        rf"(?<![\d./-])(?P<month>\d\d?)[/.-]{_YEAR}",
    )
]
_QUARTER = re.compile(r"(?<![a-z])(?:f?([qh])([1-4])(?!\d)|(?<!\d)([1-4])([qh])(?![a-z]))")
_SHORT_YEAR = re.compile(r"(?:\b[fc]y ?'?|[qh][1-4][ '-]+|\b[1-4][qh] ?'?)(\d\d)[ae]?\b")
_COUNTS = {"three": 3, "six": 6, "nine": 9, "twelve": 12}
_LENGTH = re.compile(rf"(?<![a-z\d])(\d\d?|{'|'.join(_COUNTS)})[ -]?(months?|mths?|m\b|weeks?)")
_ANNUAL = re.compile(r"\bfy|\bannual\b|\byears? end|^(?:a|y|[am]ry|10-?k(?:/a)?|[24]0-?f)$")
_QUARTERLY = re.compile(r"\bquarter|^(?:q|[am]rq|10-?q(?:/a)?)$")
_TRAILING = re.compile(r"\b(?:ttm|ltm|trailing|last 12 months|current|latest|mrq)\b|^[am]rt$")
_NO_RESULT = re.compile(
    r"change|growth|%|\b(?:vs|yoy|cagr|variance|estimated?|forecast|budget|plan|projected)\b"
    r"|\d ?\(?[efp]\)?$"
)
_SPREADSHEET_DAYS = range(20_000, 70_000)  # 1954 to 2091
_SPREADSHEET_ZERO = datetime.date(1899, 12, 30)
_LONGEST = 80
_WEEKS_IN_A_MONTH = 52 / 12
DAYS_IN_A_MONTH = 365.25 / 12


class Period(NamedTuple):
    """What a text says of a period. 0 and None are what it leaves open.

    Attributes
    ----------
    year : the fiscal year, if it is named apart from a date
    quarter : the quarter of the fiscal year with which it ends
    is_trailing : whether it is the latest twelve months, and no fiscal year
    is_no_result : whether it is a forecast, or a change between periods
    """

    year: int = 0
    end: datetime.date | None = None
    months: int = 0
    quarter: int = 0
    is_trailing: bool = False
    is_no_result: bool = False

    @property
    def is_dated(self) -> bool:
        return bool(self.year or self.end)


def parse_periods(texts: Sequence[str]) -> list[Period]:
    """Read texts together, as any of them can settle what 01/02/2024 and 2011-12 mean."""
    texts = [fold(text) for text in texts]
    pairs = [found for text in texts if (found := _EITHER_ORDER.search(text))]
    ones, twos = ({int(pair[part]) for pair in pairs} for part in ("one", "two"))
    if max(ones, default=0) > 12 or max(twos, default=0) > 12:
        day_first = max(ones) > 12
    else:
        # A firm's years end in one month, and its periods lie more than a few days apart.
        n_dates, n_years = (len({pair[part] for pair in pairs}) for part in (0, "year"))
        by_spacing = len(twos) == 1 < len(ones) or (len(ones) == 1 and n_years < n_dates)
        day_first = by_spacing or any(pair[2] == "." for pair in pairs)
    spans = all(_is_span(found) for text in texts if (found := _YEAR_AND_TWO.search(text)))
    return [parse_period(text, day_first, spans) for text in texts]


def from_serial(text: str) -> datetime.date | None:
    """A spreadsheet's date that has lost its format, such as 45291."""
    is_date = text.isdecimal() and len(text) == 5 and int(text) in _SPREADSHEET_DAYS
    return _SPREADSHEET_ZERO + datetime.timedelta(int(text)) if is_date else None


def _is_span(found: re.Match[str]) -> bool:
    return int(found["month"]) == (int(found["year"]) + 1) % 100


@lru_cache(maxsize=1 << 14)
def parse_period(text: str, day_first: bool = False, spans: bool = True) -> Period:
    if len(text) > _LONGEST:
        return Period()
    text = fold(text)
    year, end, months, quarter, rest = 0, None, 0, 0, text
    if length := _LENGTH.search(text):
        count = _COUNTS.get(length[1]) or int(length[1])
        months = round(count / _WEEKS_IN_A_MONTH) if length[2].startswith("week") else count
        rest = text.replace(length[0], " ")
    for pattern in _DATES:
        if dates := [date for one in pattern.finditer(rest) if (date := _date(one, day_first))]:
            end, rest = dates[-1], pattern.sub(" ", rest)
            months = months or max(0, round((end - dates[0]).days / DAYS_IN_A_MONTH))
            break
    if not end and (found := _YEAR_AND_TWO.search(rest)):
        if _is_span(found) and (spans or int(found["month"]) > 12):
            year = int(found["year"]) + 1
        else:
            end = _date(found, day_first)
        rest = rest.replace(found[0], " ")
    years = [int(found) for found in re.findall(rf"(?<![\d,.]){_YEAR}(?![,.]\d)", rest)]
    if years:
        year = years[-1]
    elif short := _SHORT_YEAR.search(rest):
        year = _full_year(short[1])
    if part := _QUARTER.search(re.sub(r"\d{4}", " ", rest)):
        is_half = "h" in (part[1], part[4])
        quarter, months = int(part[2] or part[3]) * (1 + is_half), months or 3 + 3 * is_half
    months = months or (3 if _QUARTERLY.search(text) else 12 if _ANNUAL.search(text) else 0)
    is_range = len(years) > 1 and years[-1] - years[0] not in (0, 1)
    is_trailing = bool(_TRAILING.search(text)) and (not year or "current" not in text)
    return Period(
        year, end, months, quarter, is_trailing, is_range or bool(_NO_RESULT.search(text))
    )


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 70 else 1900)


def _date(found: re.Match[str], day_first: bool) -> datetime.date | None:
    parts = found.groupdict()
    year, month, day = _full_year(parts["year"]), parts.get("month"), parts.get("day")
    if "one" in parts:
        month, day = parts["one"], parts["two"]
        if int(month) > 12 or (day_first and int(day) <= 12):
            month, day = day, month
    number = _MONTHS.index(parts["name"]) + 1 if "name" in parts else int(month or 0)
    try:
        return datetime.date(year, number, int(day or calendar.monthrange(year, number)[1]))
    except ValueError:
        return None

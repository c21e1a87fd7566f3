"""Find the blocks of a sheet that has items down and periods across."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nonself.checks.errors import InputError
from nonself.data.columns import as_text, fold
from nonself.distress.statements.items import CURRENCY, FIRM, ROLES, UNIT, VOCABULARY, YEAR
from nonself.distress.statements.wording.dates import (
    Period,
    from_serial,
    parse_period,
    parse_periods,
)
from nonself.distress.statements.wording.headings import (
    ASIDE,
    Measure,
    measure_of,
    months_of,
    statement_of,
)
from nonself.distress.statements.wording.naming import LabelMeaning, listed_names

Grid = Sequence[Sequence[Any]]

_AMOUNT = re.compile(
    r"(?!\W*000\W*$|.*\d['\u2019 ]\W+000$|\[\d+\])"  # £'000 is a unit, and [1] a footnote
    r"\W*(?:(?:USD|EUR|GBP|CHF) ?)?\d[\d\W]*(?:[eE][-+]?\d+|[KMBT]\)?|USD|EUR|GBP|CHF)?"
)
_SPAN = re.compile(r"\d{4} ?[/-] ?\d+")
_OTHER_DATE = re.compile(r"fill?ing|filed|publish|accepted|restat|start|begin|updated|source")
_FOOTNOTE = re.compile(r"\[\d+\]")
_OF_SHARES = re.compile(
    r"^(?!\W*in ).*\bshares?\b(?! in \w+, )|par value|\d,\d|[$£€] ?(?!000)[\d.]"
)
_LONGEST_AMOUNT = 40
_LONGEST_TITLE = 200
_ROWS_ABOVE = 3  # of a header, that may still say something of its columns
_SPANNING = re.compile(r"month|week|year|quarter|group|company|consolidated|parent|standalone")


class Entry(NamedTuple):
    """A row under a header. A heading has no `cells`, and a subtotal may have no label."""

    firm: str | None
    label: str
    cells: dict[int, Any]
    statement: str
    measure: Measure


@dataclass
class Block:
    """The rows under one header.

    Attributes
    ----------
    header : the rows that say what each column is, by their number in the sheet
    firm : as a line such as "Company name" states it
    title : the last heading above that names neither a statement nor a unit
    months : the length of its periods, if a heading states it
    """

    header: dict[int, dict[int, str]]
    firm: str
    title: str
    months: float
    entries: list[Entry] = field(default_factory=list)

    @property
    def has_amounts(self) -> bool:
        return any(entry.cells for entry in self.entries)


def is_amount(cell: Any) -> bool:
    if type(cell) in (int, float):
        return cell == cell
    return len(text := str(cell)) <= _LONGEST_AMOUNT and bool(_AMOUNT.fullmatch(text))


def _with_dates(cells: dict[int, Any]) -> dict[int, Any]:
    """The cells as dates, if they are all the serial numbers of days at the end of a month."""
    dates = {at: from_serial(as_text(cell) or "") for at, cell in cells.items()}
    are_ends = len(dates) > 1 and all(date and date.day >= 28 for date in dates.values())
    return {at: str(date) for at, date in dates.items()} if are_ends else cells


class Scanner:
    """Reads a sheet from the top, keeping track of the headings that are in force."""

    def __init__(self, label_at: int, meanings: dict[str, LabelMeaning], name: str) -> None:
        self.label_at, self.meanings = label_at, meanings
        self.blocks: list[Block] = []
        self._firm = ""
        self._statement, self._title, self._months = "", "", months_of(name)
        self._sheet_months, self._measure = self._months, measure_of(name)
        self._above: dict[int, dict[int, str]] = {}
        self._firm_at: int | None = None
        self._row_firm: str | None = None
        self._dated: set[int] = set()
        self._signed: set[int] = set()
        # Whether a title, or a statement's name, has come since the last amount.
        self._has_title = self._is_named = False
        self._is_open = False  # whether the last header has yet to see an amount

    def scan(self, rows: Grid) -> list[Block]:
        for number, row in enumerate(rows):
            left = {at: text for at in range(self.label_at + 1) if (text := as_text(row[at]))}
            right = {at: row[at] for at in range(self.label_at + 1, len(row)) if as_text(row[at])}
            if not (left or right):
                continue
            firm = left.pop(self._firm_at, None) if self._firm_at is not None else None
            label = " ".join(left.get(self.label_at, next(iter(left.values()), "")).split())
            if self._role(label) == YEAR or not (self._dated or self._role(label)):
                right = _with_dates(right)
            if self._is_header(label, right):
                self._take_header(number, left, right)
            elif any(map(is_amount, (cells := self._cells(right)).values())):
                self._row_firm = firm or self._row_firm  # merged cells
                self._take_amounts(label, left, cells)
            else:
                self._row_firm = firm or self._row_firm
                self._take_words(number, label, left, right)
        return [block for block in self.blocks if block.has_amounts]

    def _role(self, label: str) -> str:
        return self.meanings[label].figure if label in self.meanings else ""

    def _cells(self, right: dict[int, Any]) -> dict[int, Any]:
        """Printed statements give the currency sign, and a closing bracket, cells of their own."""
        cells = {}
        for at in self._dated:
            if right.get(at) in ("$", "£", "€") and at + 1 not in self._dated:
                self._signed.add(at)
            place = at + (at in self._signed and not is_amount(right.get(at, "")))
            if (cell := right.get(place)) is not None and not _FOOTNOTE.fullmatch(str(cell)):
                is_cut = type(cell) is str and cell[0] == "(" and right.get(place + 1) == ")"
                cells[at] = cell + ")" if is_cut else cell
        return cells

    def _is_header(self, label: str, right: dict[int, Any]) -> bool:
        role = self._role(label)
        if role not in ("", *ROLES) and not statement_of(label):
            return False
        years, n_dated = [], 0
        for cell in right.values():
            text = as_text(cell) or ""
            if (is_number := is_amount(cell)) and type(cell) is not str and not text.isdecimal():
                return False
            period = parse_period(text)
            is_year = text.isdecimal() and len(text) == 4 and 1900 < period.year < 2200
            is_date = period.end and (not text.isdecimal() or role == YEAR or not self._dated)
            if is_number and not (is_year or is_date or _SPAN.fullmatch(text)):
                return False
            years += [period.year] * is_year
            n_dated += period.is_dated
        if not n_dated or (role != YEAR and _OTHER_DATE.search(fold(label))):
            return False
        if role in ROLES and role != YEAR and self._dated:
            return False
        if len(years) < n_dated or not self._dated or role == YEAR or statement_of(label):
            return True
        # Amounts may look like years, but they seldom count up or down.
        in_a_row = sorted(set(years)) == list(range(min(years), max(years) + 1))
        return in_a_row and len(set(years)) > 1

    def _take_header(self, number: int, left: dict[int, str], right: dict[int, Any]) -> None:
        for at, text in left.items():
            if at != self.label_at and self._role(text) == FIRM:
                self._firm_at = at
            elif self._role(text) != YEAR:
                title, had_title = self._title, self._has_title
                self._read_heading(text)
                is_generic = fold(text) in listed_names(VOCABULARY["long"]["item"])
                self._title = title if had_title or is_generic else self._title
        if not self._is_open:
            self._statement = self._statement if self._is_named else ""
            above = {at: row for at, row in self._above.items() if at >= number - _ROWS_ABOVE}
            self.blocks.append(Block(above, self._firm, self._title, self._months))
            self._dated, self._signed, self._is_open, self._above = set(), set(), True, {}
        texts = {at: as_text(cell) or "" for at, cell in right.items()}
        self.blocks[-1].header[number] = texts
        self._dated |= {at for at, text in texts.items() if parse_period(text).is_dated}

    def _take_amounts(self, label: str, left: dict[int, str], cells: dict[int, Any]) -> None:
        for at, text in left.items():
            if at != self.label_at and text != label:  # a column that names the statement
                self._statement = statement_of(text) or self._statement
        self._add(label, cells)
        self._is_open = self._has_title = self._is_named = False
        self._months, self._above = self._sheet_months, {}

    def _take_words(
        self, number: int, label: str, left: dict[int, str], right: dict[int, Any]
    ) -> None:
        texts = {at: as_text(cell) or "" for at, cell in right.items()}
        texts = {at: text for at, text in texts.items() if not _FOOTNOTE.fullmatch(text)}
        role, first = self._role(label), next(iter(texts.values()), "")
        if role == FIRM and first:
            self._firm = first
        elif role in (CURRENCY, UNIT) and first:
            self._measure = measure_of(first).within(self._measure)
        elif label and role not in ROLES and self._dated & texts.keys() and not statement_of(label):
            # A line of dashes or of words, such as the sector.
            self._add(label, {at: texts[at] for at in self._dated & texts.keys()})
            if self._is_open and not role:
                self._read_heading(label)
        else:
            for text in [*left.values(), *([first] if len(texts) == 1 and not left else [])]:
                self._read_heading(text)
            if len(set(texts.values())) == 1:  # such as £'000 under each year
                self._measure = measure_of(first).within(self._measure)
            if self._is_open and all(parse_period(text).quarter for text in texts.values()):
                self._spread_years(texts)
            if texts and not _OTHER_DATE.search(fold(label)):
                (self.blocks[-1].header if self._is_open else self._above)[number] = texts
            if label and self.blocks:
                self._add(label, {})

    def _spread_years(self, quarters: dict[int, str]) -> None:
        """A year may stand once, over all of its quarters."""
        years = self.blocks[-1].header[max(self.blocks[-1].header)]
        for at in sorted(quarters):
            if at not in years and at - 1 in self._dated & years.keys():
                years[at] = years[at - 1]
                self._dated.add(at)

    def _add(self, label: str, cells: dict[int, Any]) -> None:
        entry = Entry(self._row_firm, label, cells, self._statement, self._measure)
        self.blocks[-1].entries.append(entry)

    def _read_heading(self, text: str) -> None:
        if len(text) > _LONGEST_TITLE:
            return
        statement, measure, months = statement_of(text), measure_of(text), months_of(text)
        # EDGAR repeats the kind of statement under the title of a note.
        if not (self._statement == ASIDE and "abstract" in fold(text)):
            self._statement = statement or self._statement
        self._is_named |= bool(statement)
        if statement or "except" in fold(text) or not _OF_SHARES.search(fold(text)):
            self._measure = measure.within(self._measure)
        if months == months and not self._is_open:
            self._months = months
        elif months == months:
            self.blocks[-1].months = months
        if not (statement or measure.currency or measure.unit > 0 or self._role(text)):
            self._title, self._has_title = text, True


def read_header(block: Block) -> dict[int, tuple[Period, Measure]]:
    """The period and the measure of each column that holds results."""
    rows = [
        dict(zip(row, parse_periods(list(row.values())), strict=True))
        for row in block.header.values()
    ]
    counts = [sum(period.is_dated for period in row.values()) for row in rows]
    dated = sorted({at for row in rows for at, period in row.items() if period.is_dated})
    found, words = {}, {}
    for at in dated:
        period, said = Period(), []
        for texts, row, count in zip(block.header.values(), rows, counts, strict=True):
            # "12 Months Ended" stands once, over all of its columns.
            start = max((place for place in texts if place <= at), default=None)
            if start is None or (
                start < at and (count or not _SPANNING.search(fold(texts[start])))
            ):
                continue
            own = row[start]
            if 0 < 2 * count < max(counts) and not own.is_trailing:  # a title
                own = Period(months=own.months)
            period = Period._make(new or old for old, new in zip(period, own, strict=True))
            said.append(texts[start])
        words[at] = fold(" ".join(said))
        if not period.end and (together := parse_period(words[at])).end:
            period = period._replace(year=0, end=together.end)  # "December 31," above "2023"
        if period.is_dated and not period.is_no_result:
            found[at] = period, measure_of(words[at])
    return _one_for_each_period(found, words, block)


def _one_for_each_period(
    found: dict[int, tuple[Period, Measure]], words: dict[int, str], block: Block
) -> dict[int, tuple[Period, Measure]]:
    currencies = [measure.currency for _, measure in found.values()]
    usual = max(currencies, key=currencies.count, default=0)

    def merit(at: int) -> tuple[bool, ...]:
        return (
            any(is_amount(entry.cells.get(at, "")) for entry in block.entries),
            found[at][1].currency == usual,
            not re.search("company|parent|standalone|predecessor", words[at]),
            bool(re.search("restated|adjusted|revised", words[at])),
        )

    has_years = any(not period.is_trailing for period, _ in found.values())
    best: dict[Period, int] = {}
    for at in sorted(found, key=merit, reverse=True):
        period = found[at][0]
        if not merit(at)[0] or (period.is_trailing and has_years):
            continue
        if (other := best.setdefault(period, at)) != at and merit(other) == merit(at):
            pairs = ((entry.cells.get(at), entry.cells.get(other)) for entry in block.entries)
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                raise InputError(
                    f"Row {max(block.header) + 1} names a year twice. "
                    "Keep one column for each year."
                )
    return {at: found[at] for at in sorted(best.values())}

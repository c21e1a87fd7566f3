"""The type of each column of a file, from the evidence of all its blocks."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from nonself.data import notation
from nonself.data.columns import fold
from nonself.data.notation import NumberEvidence
from nonself.data.numerals import DURATIONS, TRUTH
from nonself.data.readings import ungrouped
from nonself.io.cells import Cells, as_written, stack, unstack
from nonself.io.request import Request
from nonself.io.unparsed import Form


class Kinds:
    """Gathers evidence from blocks of cells with `survey`, and types them with `convert`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.points_may_group = False  # true of semicolon files, where 1.234 is often 1234
        self._columns: defaultdict[str, NumberEvidence] = defaultdict(NumberEvidence)
        self._named: dict[str, bool | None] = {}
        self._text = set(map(fold, request.text))
        self._numbers = set(map(fold, request.numbers or ()))

    def silent_copy(self) -> Kinds:
        """The evidence so far, in a copy that tells the caller nothing."""
        twin = copy.copy(self)
        twin.request = replace(self.request, on_note=None, units=None)
        twin._columns = copy.deepcopy(self._columns)
        return twin

    def named_as_number(self, name: str) -> bool | None:
        """What the caller said of a column: True for numbers, False for text, or None."""
        if name not in self._named:
            numbers, key = self.request.numbers, fold(name)
            if name in self.request.text or (key in self._text and name not in (numbers or ())):
                self._named[name] = False
            else:
                self._named[name] = None if numbers is None else key in self._numbers
        return self._named[name]

    def named_as_text(self, name: str) -> bool:
        return fold(name) in self._text and not self.named_as_number(name)

    def _is_number(self, name: str) -> bool:
        named = self.named_as_number(name)
        if named is not None:
            return named
        seen = self._columns[name]
        return seen.holds_numbers and seen.unit not in (*DURATIONS, TRUTH)  # 9:30 may be a clock

    @property
    def has_decimal_commas(self) -> bool:
        if self.request.decimal:
            return self.request.decimal == ","
        return sum(seen.counts[","] - seen.counts["."] for seen in self._columns.values()) > 0

    def missing_words(self, names: Iterable[str]) -> dict[str, str]:
        """The word, such as "NA", with which each column last marked an empty cell."""
        return {name: word for name in names if (word := self._columns[name].missing_word)}

    def form(self, names: list[str], separator: str) -> Form:
        """How the next block seems written: its types are those that a parser can take unaided."""
        mark = "," if separator != "," and self.has_decimal_commas else "."
        types: dict[str, Any] = {}
        for name in filter(self._is_number, names):
            seen = self._columns[name]
            if seen.counts["dressed"] or seen.counts["words"] or not seen.counts["filled"]:
                continue
            if not seen.counts["fractions"]:
                types[name] = pl.Int64  # a first fraction fails there, and gets a closer look
            elif self._known_mark(seen) == mark:
                types[name] = pl.Float64
        return Form(names, separator, mark, types, self.missing_words(types))

    def _known_mark(self, seen: NumberEvidence) -> str | None:
        return self.request.decimal or seen.mark or seen.shown_mark

    def without_groups(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Spare the survey the known number columns that only have thousands separators."""
        parsed = []
        for name in frame.columns:
            seen = self._columns[name]
            if not seen.counts["dressed"] or seen.currencies or seen.units:
                continue
            if self._is_number(name) and (mark := self._known_mark(seen)):
                numbers = ungrouped(frame[name], mark)
                if numbers.count() == frame[name].count():
                    parsed.append(numbers)
        return frame.with_columns(parsed) if parsed else frame

    def survey(self, block: Cells) -> None:
        for name, count in block.n_unparsed.items():
            self._columns[name].counts["filled"] += count
        texts = []
        for column in block.frame.iter_columns():
            named = self.named_as_number(column.name)
            if named is False or (named is None and self._columns[column.name].is_plainly_text):
                continue
            if column.dtype == pl.String:
                texts.append(column.name)
            if column.dtype != pl.String or column.name in block.stored:
                numbers = block.stored.get(column.name, column)
                counts = self._columns[column.name].counts
                counts["filled"] += len(numbers) - numbers.null_count()
                if not counts["fractions"] and numbers.dtype.is_float():
                    counts["fractions"] += bool(notation.is_fraction(numbers).any())
        if not (texts and len(block)):
            return
        columns = [self._columns[name] for name in texts]
        block.surveyed = texts, notation.survey(_text_cells(block, texts), columns)
        if any(self._columns[name].counts["errors"] and self._is_number(name) for name in texts):
            self.request.note("Formula errors, such as #DIV/0!, count as empty cells.")

    def can_convert(self, block: Cells) -> bool:
        """False if a column that was parsed as numbers has since turned out to be text."""
        return all(is_text or self._is_number(name) for name, is_text in _are_texts(block.frame))

    def has_numerals(self, block: Cells) -> bool:
        """Whether some column of numbers is still text, and not just empty."""
        texts = (name for name, is_text in _are_texts(block.frame) if is_text)
        return any(self._is_number(name) and block.frame[name].count() for name in texts)

    def convert(self, block: Cells) -> pl.DataFrame:
        """Give `block` with each column in its type."""
        columns = {column.name: column for column in block.frame.iter_columns()}
        numbers = dict.fromkeys(filter(self._is_number, columns))
        texts = [name for name in numbers if columns[name].dtype == pl.String]
        if texts and len(block):
            for column in unstack(self._parse(block, texts), texts):
                stored = block.stored.get(column.name)
                columns[column.name] = column if stored is None else column.fill_null(stored)
        for name, column in columns.items():
            if name not in numbers:
                if self._columns[name].is_mostly_numbers:
                    self.request.note(
                        f"Column {name!r} mixes numbers and words: it is taken as text."
                    )
                columns[name] = column if column.dtype == pl.String else as_written(column)
                continue
            counts = self._columns[name].counts
            is_whole = self.request.numbers is None and counts["filled"] and not counts["fractions"]
            dtype = pl.Int64 if is_whole else pl.Float64
            columns[name] = column if column.dtype == dtype else column.cast(dtype)
        return pl.DataFrame(list(columns.values()))

    def _parse(self, block: Cells, names: list[str]) -> pl.Series:
        """The named columns as numbers, end to end."""
        if block.surveyed:
            surveyed, found = block.surveyed
            places = {name: at for at, name in enumerate(surveyed)}
            if surveyed != names:
                found = found.filter(pl.col("column").is_in([places[name] for name in names]))
        else:
            found = notation.read_columns(_text_cells(block, names), len(names))
        columns = [self._columns[name] for name in names]
        settled = notation.settle(
            found,
            columns,
            table=[seen for name, seen in self._columns.items() if self._is_number(name)],
            decimal=self.request.decimal,
            points_may_group=self.points_may_group,
        )
        values = notation.checked_values(settled, columns, names, block.rows)
        for name, seen in zip(names, columns, strict=True):
            self.request.meet_unit(name, seen.measure)
        return values


def _are_texts(frame: pl.DataFrame) -> Iterable[tuple[str, bool]]:
    return zip(frame.columns, (type(dtype) is pl.String for dtype in frame.dtypes), strict=True)


def _text_cells(block: Cells, names: list[str]) -> pl.Series:
    """The named columns end to end, less the cells that a workbook stores as numbers."""
    return stack(
        [
            block.frame[name].set(block.stored[name].is_not_null(), None)
            if name in block.stored
            else block.frame[name]
            for name in names
        ]
    )

"""Which columns hold numbers, and with which decimal mark."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.data.schema import is_stray
from nonself.io.cells import Cells, as_written, stack, unstack
from nonself.io.numerals import ACCOUNTING, FORMULA_ERRORS, ambiguity, readings, ungrouped
from nonself.io.request import Request

CODE = r"(?:0[0-9]+|\+[0-9]{9,}|-?[0-9]{16,})"  # a number would lose zeros, a plus or digits
_ADDRESS = r"^[0-9]{1,3}(?:\.[0-9]{1,3}){3}$"


@dataclass
class _Evidence:
    """What the cells of one column have shown so far."""

    counts: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)
    currencies: set[str] = field(default_factory=set)
    missing_word: str | None = None
    mark: str | None = None  # fixed once a batch has been given with it

    @property
    def unit(self) -> str | None:
        """The word that follows most of the numbers, as in "12 kg"."""
        common = self.units.most_common(1)
        return common[0][0] if common and common[0][1] > 0.9 * self.counts["filled"] else None

    @property
    def shown_mark(self) -> str | None:
        """The decimal mark under which more of the cells are numbers."""
        lead = self.counts["."] - self.counts[","]
        return None if not lead else "." if lead > 0 else ","

    @property
    def commas_group(self) -> bool:
        """Whether 1,230 is a thousand and more. Beside 45, a fraction would have been 1,23."""
        return bool(self.counts["accounting"] or (self.counts["round"] and self.counts["whole"]))

    @property
    def points_seem_to_group(self) -> bool:
        """Whether 1.230 stands beside 45, where a fraction would have been 1.23."""
        return bool(self.counts["round_points"] and self.counts["whole"])

    @property
    def is_mostly_numbers(self) -> bool:
        return 0 < 2 * self.counts["words"] <= self.counts["filled"]

    @property
    def is_plainly_text(self) -> bool:
        return self.counts["words"] > max(1000, 0.9 * self.counts["filled"])

    @property
    def holds_numbers(self) -> bool:
        counts = self.counts
        if counts["codes"] and not (counts["fractions"] or counts["dressed"]):
            return False
        if counts["addresses"] == counts["filled"] > 0:
            return False
        words = counts["words"] + self.units.total() - self.units[self.unit or ""]
        # Codes may mix numerals and words, but amounts with fractions are never categories.
        is_amount = 2 * counts["fractions"] > counts["filled"] > 2 * words
        return not words or is_amount or is_stray(words, counts["filled"])


class Kinds:
    """Gathers evidence from blocks of cells with `survey`, and types them with `convert`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.points_may_group = False  # true of semicolon files, where 1.234 is often 1234
        self._columns: defaultdict[str, _Evidence] = defaultdict(_Evidence)
        self._named: dict[str, bool | None] = {}
        self._text = set(map(fold, request.text))
        self._numbers = set(map(fold, request.numbers or ()))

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
        return self._columns[name].holds_numbers if named is None else named

    @property
    def has_decimal_commas(self) -> bool:
        if self.request.decimal:
            return self.request.decimal == ","
        return sum(seen.counts[","] - seen.counts["."] for seen in self._columns.values()) > 0

    def missing_words(self, names: Iterable[str]) -> dict[str, str]:
        """The word, such as "NA", with which each column last marked an empty cell."""
        return {name: word for name in names if (word := self._columns[name].missing_word)}

    def plain_types(self, names: list[str], mark: str) -> dict[str, Any]:
        """The columns that a parser with this decimal mark can take as numbers, losing nothing."""
        types: dict[str, Any] = {}
        for name in filter(self._is_number, names):
            seen = self._columns[name]
            if seen.counts["dressed"] or seen.counts["words"] or not seen.counts["filled"]:
                continue
            if not seen.counts["fractions"]:
                types[name] = pl.Int64  # a first fraction fails there, and gets a closer look
            elif self._known_mark(seen) == mark:
                types[name] = pl.Float64
        return types

    def _known_mark(self, seen: _Evidence) -> str | None:
        return self.request.decimal or seen.mark or seen.shown_mark

    def without_groups(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Spare the survey the known number columns that only have thousands separators."""
        parsed = []
        for name, dtype in frame.schema.items():
            seen = self._columns[name]
            if dtype != pl.String or not seen.counts["dressed"] or seen.currencies or seen.units:
                continue
            if self._is_number(name) and (mark := self._known_mark(seen)):
                numbers = ungrouped(frame[name], mark)
                if numbers.count() == frame[name].count():
                    parsed.append(numbers)
        return frame.with_columns(parsed)

    def survey(self, block: Cells) -> None:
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
                    counts["fractions"] += bool(_is_fraction(numbers).any())
        if not (texts and len(block)):
            return
        found = self._readings(block, texts)
        block.surveyed = texts, found
        for name, new in zip(texts, _count(found).iter_rows(named=True), strict=True):
            seen = self._columns[name]
            seen.missing_word = new.pop("missing_word") or seen.missing_word
            seen.currencies.update(new.pop("currencies"))
            seen.units.update({unit["unit"]: unit["count"] for unit in new.pop("units")})
            seen.counts.update(new)
            if new["errors"] and self._is_number(name):
                self.request.note("Formula errors, such as #DIV/0!, count as empty cells.")

    def _readings(self, block: Cells, names: list[str]) -> pl.DataFrame:
        columns = [block.frame[name] for name in names]
        cells = stack(
            [
                column.set(block.stored[name].is_not_null(), None)
                if name in block.stored
                else column
                for name, column in zip(names, columns, strict=True)
            ]
        )
        place = pl.int_range(pl.len(), dtype=pl.UInt32) // len(block)
        return readings(cells).with_columns(cell=cells, column=place)

    def can_convert(self, block: Cells) -> bool:
        """False if a column that was parsed as numbers has since turned out to be text."""
        types = block.frame.schema.items()
        return all(dtype == pl.String or self._is_number(name) for name, dtype in types)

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
                text = column if column.dtype == pl.String else as_written(column)
                columns[name] = text.str.normalize("NFC")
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
            found = self._readings(block, names)
        columns = [self._columns[name] for name in names]
        marks = self._marks(columns)
        spread = np.arange(len(names)).repeat(len(block))
        found = found.with_columns(
            mark=pl.Series(marks, dtype=pl.String).gather(spread),
            own_unit=pl.Series([seen.unit for seen in columns], dtype=pl.String).gather(spread),
        )
        point, comma, cell = pl.col("."), pl.col(","), pl.col("cell")
        value = pl.when(pl.col("mark") == ",").then(comma).otherwise(point)
        other_unit = pl.col("unit").is_not_null() & pl.col("unit").ne_missing(pl.col("own_unit"))
        in_doubt = pl.col("mark").is_null() & (point != comma)
        if not (self.points_may_group or any(seen.points_seem_to_group for seen in columns)):
            in_doubt &= cell.str.contains(",", literal=True)
        found = found.with_columns(
            value=value, doubtful=in_doubt, stray=pl.col("filled") & (value.is_null() | other_unit)
        )
        faults = (found["stray"] | found["doubtful"]).arg_true().to_numpy()
        if len(faults):
            at = int(faults[np.argmin(faults % len(block))])
            name, row = names[at // len(block)], block.rows[at % len(block)]
            raise _fault(found.row(at, named=True), name, row)
        for name, seen, mark in zip(names, columns, marks, strict=True):
            if seen.counts["doubtful"] or seen.shown_mark:
                seen.mark = mark or "."
            if len(seen.currencies) > 1:
                signs = " and ".join(sorted(seen.currencies))
                raise InputError(f"column {name!r} mixes amounts in {signs}. Use one currency.")
        return found["value"]

    def _marks(self, columns: list[_Evidence]) -> list[str | None]:
        """Each column's decimal mark: its own if it shows one clearly, or else the file's."""
        numbers = [seen for name, seen in self._columns.items() if self._is_number(name)]
        shown = {seen.shown_mark for seen in numbers if seen.shown_mark}
        if not (shown or self.points_may_group) and any(seen.commas_group for seen in numbers):
            shown = {"."}
        shared = shown.pop() if len(shown) == 1 else None
        marks = []
        for seen in columns:
            # One "2,5" among many "1.234" is more likely a slip than the rule.
            is_clear = seen.counts[seen.shown_mark or ""] * 10 > seen.counts["doubtful"]
            own = seen.shown_mark if is_clear else shared
            marks.append(self.request.decimal or seen.mark or own)
        return marks


def _is_fraction(value: Any) -> Any:
    """Whether an integer type could not hold a value exactly."""
    return (value != value.round()) | (value.abs() > 1e15)


def _count(found: pl.DataFrame) -> pl.DataFrame:
    """One row of evidence for each column."""
    point, comma, cell, filled = pl.col("."), pl.col(","), pl.col("cell"), pl.col("filled")
    is_number = point.is_not_null() | comma.is_not_null()
    flags = {
        "filled": filled,
        "words": filled & ~is_number,
        ".": point.is_not_null() & comma.is_null(),
        ",": comma.is_not_null() & point.is_null(),
        "doubtful": point != comma,
        "fractions": _is_fraction(pl.coalesce(point, comma)) | (point != comma).fill_null(False),
        "dressed": is_number & ~pl.col("bare"),
        "codes": cell.str.contains(f"^{CODE}$"),
        "accounting": (point != comma) & cell.str.contains(ACCOUNTING),
        "round": (point > comma) & cell.str.ends_with("0"),
        "round_points": (point < comma) & cell.str.ends_with("0"),
        "whole": (point == comma) & (point != 0),
        "errors": cell.is_in(FORMULA_ERRORS),
        "addresses": cell.str.contains(_ADDRESS),
    }
    flags["fractions"] &= ~flags["codes"]
    flagged = found.select("column", "unit", "currency", word=pl.when(~filled).then(cell), **flags)
    return (
        flagged.group_by("column", maintain_order=True)
        .agg(
            pl.col(list(flags)).sum(),
            missing_word=pl.col("word").drop_nulls().first(),
            currencies=pl.col("currency").drop_nulls().unique().head(5),
            units=pl.col("unit").drop_nulls().value_counts(sort=True).head(20),
        )
        .drop("column")
    )


def _fault(found: dict[str, Any], name: str, row: int) -> InputError:
    cell = found["cell"][:60]
    if found["doubtful"] and not found["stray"]:
        return ambiguity(cell, f"in row {row}, column {name!r}, ")
    if found["unit"] is None and (found["."] is not None or found[","] is not None):
        return InputError(
            f"column {name!r} has {found['mark'] or '.'!r} as its decimal mark, but row {row} "
            f"has {cell!r}. Correct that cell."
        )
    return InputError(
        f"column {name!r} holds numbers, but row {row} has {cell!r}. Correct or empty that cell."
    )

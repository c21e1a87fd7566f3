"""The one rule for which text is numbers, and with which decimal mark.

Files, frames and financial statements all pass through `survey` and then `settle`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.numerals import FORMULA_ERRORS, TRUTH, check_decimal, is_stray
from nonself.data.readings import readings

_CODE = r"(?:0[0-9]+|\+[0-9]{9,}|-?[0-9]{16,})"  # a number would lose zeros, a plus or digits
_ADDRESS = r"^[0-9]{1,3}(?:\.[0-9]{1,3}){3}$"
# Accounts that put a loss in brackets, or count dollars or pounds, do not use decimal commas.
_ACCOUNTING = r"[($£].*[0-9],[0-9]{3}"


@dataclass
class NumberEvidence:
    """What the cells of one column have shown so far."""

    counts: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)
    currencies: set[str] = field(default_factory=set)
    missing_word: str | None = None
    mark: str | None = None  # fixed once a batch has been given with it
    fixed_unit: str | None = None  # known beforehand

    @property
    def unit(self) -> str | None:
        """The word that follows most of the numbers, as in "12 kg"."""
        if self.fixed_unit or not self.units:
            return self.fixed_unit
        common = self.units.most_common(1)
        return common[0][0] if common and common[0][1] > 0.9 * self.counts["filled"] else None

    @property
    def shown_mark(self) -> str | None:
        """The decimal mark under which more of the cells are numbers."""
        lead = self.counts["."] - self.counts[","]
        return None if not lead else "." if lead > 0 else ","

    @property
    def measure(self) -> str | None:
        """The unit, or else the currency."""
        return None if self.unit == TRUTH else self.unit or min(self.currencies, default=None)

    def seems_to_group(self, mark: str) -> bool:
        """Whether 1,234 or 1.234 stands beside 45: fractions seldom all have three digits there."""
        return bool(self.counts[f"doubtful {mark}"] and self.counts["whole"])

    @property
    def is_mostly_numbers(self) -> bool:
        return 0 < 2 * self.counts["words"] <= self.counts["filled"]

    @property
    def is_plainly_text(self) -> bool:
        return self.counts["words"] > max(200, 0.9 * self.counts["filled"])

    @property
    def holds_numbers(self) -> bool:
        counts = self.counts
        if counts["codes"] and not (counts["fractions"] or counts["dressed"]):
            return False
        if counts["addresses"] == counts["filled"] > 0:
            return False
        words = counts["words"]
        if self.units:
            words += self.units.total() - self.units[self.unit or ""]
        # Codes may mix numerals and words, but amounts with fractions are never categories.
        is_amount = 2 * counts["fractions"] > counts["filled"] > 2 * words
        return not words or is_amount or is_stray(words, counts["filled"])


def read_columns(cells: pl.Series, n_columns: int) -> pl.DataFrame:
    """The `readings` of columns that lie end to end, with each `cell` and its `column`."""
    place = pl.int_range(pl.len(), dtype=pl.UInt32) // max(1, len(cells) // n_columns)
    return readings(cells).with_columns(cell=cells, column=place)


def survey(cells: pl.Series, columns: Sequence[NumberEvidence]) -> pl.DataFrame:
    """Add what `cells` show to the evidence on their columns, and give `read_columns` of them."""
    found = read_columns(cells, len(columns))
    for seen, new in zip(columns, _count(found).iter_rows(named=True), strict=bool(len(cells))):
        seen.missing_word = new.pop("missing_word") or seen.missing_word
        seen.currencies.update(new.pop("currencies"))
        seen.units.update({unit["unit"]: unit["count"] for unit in new.pop("units")})
        seen.counts.update(new)
    return found


def settle(
    found: pl.DataFrame,
    columns: Sequence[NumberEvidence],
    *,
    table: Sequence[NumberEvidence] = (),
    decimal: str | None = None,
    points_may_group: bool = False,
) -> pl.DataFrame:
    """Give each cell its `value`, and say which are `stray` words and which stay `doubtful`.

    `table` is every number column, if there are more than `columns`. `points_may_group` is true
    of files with semicolons, where 1.234 is often 1234.
    """
    shared = _shared_mark(table or columns, points_may_group)
    marks = [decimal or seen.mark or _own_mark(seen) or shared for seen in columns]
    spread = np.arange(len(columns)).repeat(found.height // len(columns))
    found = found.with_columns(
        mark=pl.Series(marks, dtype=pl.String).gather(spread),
        own_unit=pl.Series([seen.unit for seen in columns], dtype=pl.String).gather(spread),
    )
    point, comma = pl.col("."), pl.col(",")
    value = pl.when(pl.col("mark") == ",").then(comma).otherwise(point)
    other_unit = pl.col("unit").is_not_null() & pl.col("unit").ne_missing(pl.col("own_unit"))
    in_doubt = pl.col("mark").is_null() & (point != comma) & ~other_unit
    if not (points_may_group or any(seen.seems_to_group(".") for seen in columns)):
        in_doubt &= point.abs() > comma.abs()
    for seen, mark in zip(columns, marks, strict=True):
        if seen.counts["doubtful"] or seen.shown_mark:
            seen.mark = mark or "."
    return found.with_columns(
        value=value,
        doubtful=in_doubt.fill_null(False),
        stray=pl.col("filled") & (value.is_null() | other_unit),
    )


def _own_mark(seen: NumberEvidence) -> str | None:
    # One "2,5" among many "1.234" is more likely a slip than the rule.
    is_clear = seen.counts[seen.shown_mark or ""] * 10 > seen.counts["doubtful"]
    return seen.shown_mark if is_clear else None


def _shared_mark(table: Sequence[NumberEvidence], points_may_group: bool) -> str | None:
    shown = {seen.shown_mark for seen in table if seen.shown_mark}
    if shown or points_may_group:
        return shown.pop() if len(shown) == 1 else None
    commas_group = any(seen.counts["accounting"] or seen.seems_to_group(",") for seen in table)
    return "." if commas_group else None


def checked_values(
    settled: pl.DataFrame, columns: Sequence[NumberEvidence], names: Sequence[str], rows: Any
) -> pl.Series:
    """The values that `settle` gave, or an error for the topmost cell that has none."""
    faults = (settled["stray"] | settled["doubtful"]).arg_true().to_numpy()
    if len(faults):
        at = int(faults[np.argmin(faults % len(rows))])
        raise _fault(settled.row(at, named=True), names[at // len(rows)], rows[at % len(rows)])
    for name, seen in zip(names, columns, strict=True):
        if len(seen.currencies) > 1:
            signs = " and ".join(sorted(seen.currencies))
            raise InputError(f"Column {name!r} mixes amounts in {signs}. Use one currency.")
    return settled["value"]


def parse_numbers(
    cells: Iterable[str | float | None], *, decimal: str | None = None, amounts: bool = False
) -> list[float | None]:
    """Read cells that share one decimal mark: NaN for an empty cell, and None for a word.

    Give all the cells of a sheet in one call, so that any of them can settle what "1,234" means.
    If they are `amounts` of money, "1,234" is read as "$1,234" is: money has no third decimal.
    """
    check_decimal(decimal)
    cells, seen = list(cells), NumberEvidence()
    texts = pl.Series([cell if isinstance(cell, str) else None for cell in cells], dtype=pl.String)
    found = survey(texts, [seen])
    seen.counts["accounting"] += amounts * seen.counts["doubtful ,"]
    settled = settle(found, [seen], decimal=decimal)
    if len(doubtful := texts.filter(settled["doubtful"])):
        raise _ambiguity(doubtful[0])
    values = settled["value"].set(settled["stray"], None).set(~settled["filled"], float("nan"))
    return [
        value if cell is None or isinstance(cell, str) else float(cell)
        for cell, value in zip(cells, values, strict=True)
    ]


def is_fraction(value: Any) -> Any:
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
        "fractions": is_fraction(pl.coalesce(point, comma)) | (point != comma).fill_null(False),
        "dressed": is_number & ~pl.col("bare"),
        "codes": cell.str.contains(f"^{_CODE}$"),
        "accounting": (point != comma) & cell.str.contains(_ACCOUNTING),
        "doubtful ,": point.abs() > comma.abs(),
        "doubtful .": point.abs() < comma.abs(),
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
        return _ambiguity(cell, f"In row {row}, column {name!r}, ")
    if found["unit"] is None and (found["."] is not None or found[","] is not None):
        return InputError(
            f"Column {name!r} has {found['mark'] or '.'!r} as its decimal mark, but row {row} "
            f"has {cell!r}. Correct that cell."
        )
    return InputError(
        f"Column {name!r} holds numbers, but row {row} has {cell!r}. Correct or empty that cell."
    )


def _ambiguity(cell: str, where: str = "") -> InputError:
    mark = "," if "," in cell else "."
    return InputError(
        f"{where}{cell!r} is ambiguous: the {mark!r} could mark decimals or thousands. "
        "Say which is the decimal mark with --decimal . or --decimal , (decimal= in Python)."
    )

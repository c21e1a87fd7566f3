"""A block of a table's rows before their columns are understood."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.schema import MAX_COLUMNS
from nonself.io.marks import Lines
from nonself.io.places import Place
from nonself.io.unparsed import Unparsed


@dataclass
class Cells:
    """Rows of a file.

    Attributes
    ----------
    frame : a String column for each column, or a number column where it was plainly that
    rows : the number of each row in the file, as a spreadsheet would show it
    stored : for a column of a workbook that mixes text and numbers, the numbers
    short : the rows that had too few cells, with how many they had
    surveyed : the columns whose text `Kinds.survey` has read, and what each cell could mean
    lines : if the caller may want to copy it, the text of just these rows, and its untidied cells
    place : where the file holds that very text
    unparsed : if the block was skimmed, its rows. `frame` then lacks the columns of plain numbers.
    n_unparsed : how many numbers each of those has
    """

    frame: pl.DataFrame
    rows: np.ndarray
    stored: dict[str, pl.Series] = field(default_factory=dict)
    short: dict[int, int] = field(default_factory=dict)
    surveyed: tuple[list[str], pl.DataFrame] | None = None
    lines: tuple[Lines, pl.DataFrame] | None = None
    place: Place | None = None
    unparsed: Unparsed | None = None
    n_unparsed: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> Cells:
        stored = {name: numbers[which] for name, numbers in self.stored.items()}
        return Cells(self.frame[which, :], self.rows[which], stored, self.short)

    def without(self, places: np.ndarray) -> Cells:
        return self[np.delete(np.arange(len(self)), places)] if len(places) else self


def typed_block(columns: Iterable[list[Any]], names: Sequence[str], n_before: int) -> Cells:
    """Cells that a workbook or JSON gives as numbers, text, dates and so on."""
    series, stored = [], {}
    for name, cells in zip(names, columns, strict=True):
        numbers = [cell if type(cell) is float else stored_number(cell) for cell in cells]
        column = pl.Series(name, numbers, dtype=pl.Float64)
        if column.null_count() > cells.count("") + cells.count(None):
            stored[name] = column
            column = pl.Series(name, map(spell, cells), dtype=pl.String).str.normalize("NFC")
        series.append(column if name in stored else column.fill_nan(None))
    frame = pl.DataFrame(series)
    return Cells(frame, np.arange(frame.height) + n_before + 1, stored)


def stored_number(cell: Any) -> float | None:
    """A duration is its seconds. A whole number that a float would change is a code."""
    if type(cell) is datetime.timedelta:
        return cell.total_seconds()
    return (
        float(cell) if type(cell) is float or (type(cell) is int and abs(cell) <= 2**53) else None
    )


def spell(cell: Any) -> str | None:
    """A typed cell as a CSV file would have it."""
    match cell:
        case None:
            return None
        case str():
            return cell.strip() or None
        case bool():
            return str(cell).lower()
        case float():
            return str(cell).removesuffix(".0")
        case datetime.datetime() if cell.time() == datetime.time():
            return str(cell.date())
    return str(cell)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def empty_rows(frame: pl.DataFrame) -> np.ndarray:
    if not (frame.to_series().null_count() and all(frame.null_count().row(0))):
        return np.empty(0, dtype=int)
    return np.flatnonzero(frame.select(pl.all_horizontal(pl.all().is_null())).to_series())


def stack(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that one call serves them all however wide the table is."""
    return pl.concat(columns, rechunk=True)


def unstack(stacked: pl.Series, names: Sequence[str]) -> list[pl.Series]:
    height = len(stacked) // len(names)
    return [stacked.slice(at * height, height).alias(name) for at, name in enumerate(names)]


def as_written(numbers: pl.Series) -> pl.Series:
    """Numbers as text, with 12 for 12.0."""
    return numbers.cast(pl.String).str.strip_suffix(".0")

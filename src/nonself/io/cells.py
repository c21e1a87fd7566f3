"""A block of a table's rows before their columns are understood."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.schema import MAX_COLUMNS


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
    """

    frame: pl.DataFrame
    rows: np.ndarray
    stored: dict[str, pl.Series] = field(default_factory=dict)
    short: dict[int, int] = field(default_factory=dict)
    surveyed: tuple[list[str], pl.DataFrame] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> "Cells":
        stored = {name: numbers[which] for name, numbers in self.stored.items()}
        return Cells(self.frame[which, :], self.rows[which], stored, self.short)

    def without(self, places: np.ndarray) -> "Cells":
        return self[np.delete(np.arange(len(self)), places)] if len(places) else self


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def empty_rows(frame: pl.DataFrame) -> np.ndarray:
    if not all(frame.null_count().row(0)):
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

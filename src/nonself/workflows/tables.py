"""From the columns of a user's table to what a model sees, and back to a scored table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, fold
from nonself.data.schema import locate_columns


def find_columns(frame: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The table's own spelling of each wanted name, whatever its case and spacing."""
    return [frame.columns[at] for at in locate_columns(wanted, frame.columns)]


def present(frame: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The table's columns that are among `wanted`, whatever their case and spacing."""
    folded = set(map(fold, wanted))
    return [name for name in frame.columns if fold(name) in folded]


def features(
    frame: pl.DataFrame, *, without: Sequence[str] = (), categories: Sequence[str] = ()
) -> pl.DataFrame:
    """The columns to learn from: all but `without`, with `categories` marked as such."""
    marked = [
        pl.col(name).cast(pl.String).cast(pl.Categorical)
        for name in find_columns(frame, categories)
    ]
    chosen = frame.with_columns(marked).drop(set(find_columns(frame, without)))
    if not chosen.width:
        raise InputError("No column is left to learn from.")
    return chosen


def label_key(label: str) -> str:
    """The form in which labels are compared: "Fraud " is "fraud", and 1.0 is 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(label))


def read_labels(frame: pl.DataFrame, column: str) -> pl.Series:
    """A column of labels, each in its commonest spelling. An empty label is null."""
    cells = frame[find_columns(frame, [column])[0]].cast(pl.String)
    first: dict[str, str | None] = dict.fromkeys(MISSING_WORDS)
    given = cells.drop_nulls()
    counts = dict(zip(given.unique(maintain_order=True), given.unique_counts(), strict=True))
    spellings = {
        cell: first.setdefault(label_key(cell), " ".join(cell.split()))
        for cell in sorted(counts, key=lambda cell: -counts[cell])
    }
    return cells.replace_strict(spellings, default=None, return_dtype=pl.String)


def with_results(frame: pl.DataFrame, results: Mapping[str, Any]) -> pl.DataFrame:
    """The input columns, then the results. An input column named like a result gets `input_`."""
    taken = {*frame.columns, *results}
    renamed = {}
    for name in frame.columns:
        if name in results:
            free = name
            while free in taken:
                free = f"input_{free}"
            taken.add(free)
            renamed[name] = free
    columns = [_series(*pair) for pair in results.items()]
    return pl.DataFrame([*frame.rename(renamed).get_columns(), *columns])


def _series(name: str, cells: Any) -> pl.Series:
    if isinstance(cells, np.ndarray) and cells.dtype == object:
        cells = cells.tolist()
        column = pl.Series(name, cells, dtype=None if cells else pl.String, strict=False)
        # A CSV file would spell empty text as two quotes.
        return column.replace("", None) if column.dtype == pl.String else column
    return pl.Series(name, cells, nan_to_null=True)

"""From the columns of a user's table to what a model sees, and back to a scored table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.data.labels import find_others, is_missing, spell_labels
from nonself.data.schema import locate_columns

_NUMBERINGS = ("incident", "pattern")  # from 1, and 0 for none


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
    chosen = frame.with_columns(marked) if marked else frame
    chosen = chosen.drop(set(find_columns(frame, without))) if without else chosen
    if not chosen.width:
        raise InputError("No column is left to learn from.")
    return chosen


def read_labels(
    frame: pl.DataFrame, column: str, known: Iterable[str] = (), keep_words: bool = False
) -> pl.Series:
    """A column of labels, each spelled as in `known` or as most rows do.

    An empty one is null, and so is a word such as "n/a", unless told to `keep_words`.
    """
    cells = frame[find_columns(frame, [column])[0]].cast(pl.String)
    if keep_words:
        written = cells.drop_nulls().str.strip_chars().unique(maintain_order=True)
        known = [*(word for word in written if word and is_missing(word)), *known]
    labels, codes = spell_labels(nw.from_native(cells, series_only=True), known)
    return pl.Series(cells.name, [None, *labels], dtype=pl.String).gather(codes + 1)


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
    columns = [as_column(*pair) for pair in results.items()]
    frame = frame.rename(renamed) if renamed else frame
    return frame.hstack(columns) if frame.width else pl.DataFrame(columns)


def as_column(name: str, cells: Any) -> pl.Series:
    """One result, with null for what is empty."""
    if isinstance(cells, np.ndarray) and cells.dtype == object:
        if not (len(cells) and isinstance(cells[0], str)):
            return _of_objects(name, cells.tolist())
        rows = find_others(cells, cells[0])  # most rows have the same verdict
        return spread(_of_objects(name, [cells[0], *cells[rows]]), rows, len(cells))
    column = pl.Series(name, cells, nan_to_null=True)
    is_numbering = name in _NUMBERINGS and column.dtype.is_integer() and column.count()
    return column.replace(0, None) if is_numbering else column


def _of_objects(name: str, cells: list[Any]) -> pl.Series:
    column = pl.Series(name, cells, dtype=None if cells else pl.String, strict=False)
    # A CSV file would spell empty text as two quotes.
    return column.replace("", None) if column.dtype == pl.String else column


def spread(cells: pl.Series, rows: np.ndarray, n_rows: int) -> pl.Series:
    """A column that has the first of `cells` throughout, but for the others at `rows`."""
    return cells.new_from_index(0, n_rows).scatter(rows, cells[1:])

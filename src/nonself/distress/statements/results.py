"""Columns of results, and the data frame that they go back in."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl


class Worded(NamedTuple):
    """A column of text with few distinct values: each row's position in `texts`."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def from_flags[Flag](
        cls, flags: Mapping[Flag, np.ndarray], n_rows: int, spell: Callable[[list[Flag]], str]
    ) -> Worded:
        """Spell each combination of `flags` that occurs, once."""
        varied = [holds for holds in flags.values() if not holds.all()]
        codes, n_codes = np.zeros(n_rows, dtype=np.intp), 1
        for holds in varied:
            codes += codes + holds
            if (n_codes := 2 * n_codes) > 1 << 16:
                codes, n_codes = _renumber(codes)
        codes, n_codes = _renumber(codes)
        examples = np.empty(n_codes, dtype=np.intp)
        examples[codes] = np.arange(n_rows)
        return cls(codes, [spell([f for f in flags if flags[f][row]]) for row in examples])

    @classmethod
    def combined(
        cls, columns: list[Worded], n_rows: int, spell: Callable[[list[str]], str]
    ) -> Worded:
        """Spell each combination of the columns' texts that occurs, once."""
        codes = np.zeros(n_rows, dtype=np.intp)
        for column in columns:
            if n_rows and (column.codes != column.codes[0]).any():
                both = codes * len(column.texts) + column.codes
                is_small = both.max() < 1 << 22
                codes = _renumber(both)[0] if is_small else np.unique(both, return_inverse=True)[1]
        examples = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
        examples[codes] = np.arange(n_rows)
        return cls(
            codes, [spell([one.texts[one.codes[row]] for one in columns]) for row in examples]
        )

    def with_rows(self, rows: np.ndarray, other: Worded) -> Worded:
        """This column, with `other` in place of its `rows`."""
        codes = self.codes.astype(np.int32)
        codes[rows] = other.codes + len(self.texts)
        return Worded(codes, self.texts + other.texts)

    def counts(self) -> dict[str, int]:
        """How many rows have each text."""
        found: dict[str, int] = {}
        for text, count in zip(self.texts, np.bincount(self.codes).tolist(), strict=False):
            if count:
                found[text] = found.get(text, 0) + count
        return found

    def array(self) -> np.ndarray:
        return np.array(self.texts, dtype=object)[self.codes]


def _renumber(codes: np.ndarray) -> tuple[np.ndarray, int]:
    occurs = np.bincount(codes) > 0
    return (np.cumsum(occurs) - 1)[codes], int(occurs.sum())


class Years(NamedTuple):
    """A column of whole numbers, with NaN for a blank."""

    values: np.ndarray


Column = np.ndarray | Worded | Years
Results = dict[str, Column]


def polars_columns(results: Results) -> dict[str, pl.Series]:
    return {name: _polars_column(name, cells) for name, cells in results.items()}


def _polars_column(name: str, cells: Column) -> pl.Series:
    if isinstance(cells, Worded):
        return pl.Series(name, cells.texts, dtype=pl.String).gather(cells.codes.astype(np.uint32))
    if isinstance(cells, Years):
        return pl.Series(name, cells.values, nan_to_null=True).cast(pl.Int64)
    return pl.Series(name, cells, nan_to_null=True)


def as_frame(given: Any, table: Any, carried: Mapping[str, Any], results: Results) -> Any:
    """A pandas frame if that is what was `given`, and else a Polars one.

    `carried` are columns of `table`, the one that the results have a row for.
    """
    if not hasattr(given, "iloc"):
        kept = [pl.Series(name, _own(cells)) for name, cells in carried.items()]
        return pl.DataFrame([*kept, *polars_columns(results).values()])
    import pandas as pd

    def column(cells: Column) -> Any:
        if isinstance(cells, Years):
            return pd.array(cells.values, dtype="Int64")
        if not isinstance(cells, Worded):
            return cells if cells.flags.writeable and cells.flags.owndata else cells.copy()
        texts, places = np.unique(cells.texts, return_inverse=True)
        return pd.Categorical.from_codes(places.astype(np.int32)[cells.codes], texts)

    same_rows = hasattr(table, "iloc")
    columns = {
        name: cells.to_native().array.copy() if same_rows else cells.to_numpy()
        for name, cells in carried.items()
    }
    columns |= {name: column(cells) for name, cells in results.items()}
    return pd.DataFrame(columns, index=given.index if table is given else None, copy=False)


def _own(cells: Any) -> Any:
    native = cells.to_native()
    return native if isinstance(native, pl.Series) else cells.to_list()

"""Rows whose plain numbers were checked, and are parsed only if a sample takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from nonself.stats.pool import take


class Form(NamedTuple):
    """How a block is written.

    Attributes
    ----------
    types : of the columns that are plainly numbers. The others are read as text.
    words : with which some of those mark an empty cell
    """

    names: list[str]
    separator: str
    mark: str
    types: dict[str, Any]
    words: dict[str, str]

    def parse(self, text: bytes) -> pl.DataFrame:
        return pl.read_csv(
            text,
            has_header=False,
            separator=self.separator,
            schema={name: self.types.get(name, pl.String) for name in self.names},
            decimal_comma=self.mark == ",",
            null_values=self.words or None,
            raise_if_empty=False,
        )


@dataclass(frozen=True)
class Unparsed:
    """A batch for a `Pool`: the `text` of its rows, and the `others` of its columns, typed.

    Attributes
    ----------
    starts : where each row starts in the text, and last where that ends
    is_float : whether whole numbers too are wanted as Float64
    """

    text: bytes
    starts: np.ndarray
    form: Form
    is_float: bool
    others: pl.DataFrame

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def columns(self) -> list[str]:
        kept = {*self.others.columns, *self.form.types}
        return [name for name in self.form.names if name in kept]

    def take(self, rows: np.ndarray) -> Self:
        starts, ends, whole = self.starts[rows], self.starts[rows + 1], memoryview(self.text)
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return replace(
            self,
            text=b"".join([whole[start:end] for start, end in spans]),
            starts=np.append(0, np.cumsum(ends - starts)),
            others=take(self.others, rows) if self.others.width else self.others,
        )

    def parse(self, later: Sequence[Self]) -> pl.DataFrame:
        """These rows and then those of the `later` batches, which have the same form."""
        batches, form = [self, *later], self.form
        # Polars would take text that starts "x^" for zlib.
        start = f"0{form.separator * (len(form.names) - 1)}\n".encode()
        frame = form.parse(b"".join([start, *(batch.text for batch in batches)]))
        frame = frame[1:, list(form.types)]
        frame = frame.cast(pl.Float64) if self.is_float else frame
        others = pl.concat([batch.others for batch in batches], how="vertical_relaxed")
        return frame.hstack(others.get_columns())[self.columns]

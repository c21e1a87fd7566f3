"""Apply a model to a table of any size, and write the scored table as it goes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.io.late import background_writer
from nonself.io.original import Original, Rows
from nonself.workflows import tables
from nonself.workflows.source import Source

Assessed = dict[str, np.ndarray]
Batch = tuple[pl.DataFrame, Assessed]

_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"


class Layout:
    """Lays batches and their results out as the rows of `output`.

    `keep` names the input columns to carry through, where not all are wanted, and `text` those
    that are not to become numbers in a workbook. `like` is the input, for its byte-order mark.
    """

    def __init__(
        self,
        output: Path,
        keep: Sequence[str] | None = None,
        text: Sequence[str] = (),
        like: Path | None = None,
    ) -> None:
        self.output, self.like, self._keep, self._text = output, like, keep, text
        self._original, self._is_workbook = Original(), output.suffix.lower() == ".xlsx"

    @classmethod
    def repeating(cls, source: Source, output: Path, keep: Sequence[str] | None) -> Layout:
        """For all the rows of `source`, in order and as they are read, so they may be copied."""
        layout = cls(output, keep, source.text, source.path)
        if keep is None and source.scheduler is None and not layout._is_workbook:
            layout._original = source.original
            source.original.start(output)
        return layout

    def rows(self, frame: pl.DataFrame, assessed: Mapping[str, Any]) -> Rows:
        if self._keep is not None:
            frame = pl.DataFrame([frame[name] for name in tables.present(frame, self._keep)])
        if self._is_workbook:
            frame = _with_number_cells(frame, tables.present(frame, self._text))
        return self._original.rows(frame, tables.with_results(frame, assessed))


def write_batches(batches: Iterable[Batch], layout: Layout | None) -> Iterator[Batch]:
    """Pass batches on, writing each with its results. The output appears only after the last."""
    if layout is None:
        yield from batches
        return
    with background_writer(layout.output, layout.like) as write:
        for frame, assessed in batches:
            write(layout.rows(frame, assessed))
            yield frame, assessed


def _with_number_cells(frame: pl.DataFrame, text: Sequence[str]) -> pl.DataFrame:
    """Columns that the model does not use are read as text, which a spreadsheet would not sum."""
    return frame.with_columns(
        column.cast(pl.Float64)
        for column in frame.drop(text).iter_columns()
        if column.dtype == pl.String and column.str.contains(_PLAIN_NUMBER).all()
    )

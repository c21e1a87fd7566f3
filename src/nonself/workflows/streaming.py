"""Apply a model to a table of any size, and write the scored table as it goes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.io.writing import Write
from nonself.workflows import tables
from nonself.workflows.source import STREAM, Source

Assessed = dict[str, np.ndarray]
Batch = tuple[pl.DataFrame, Assessed]

_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"


def assess_batches(
    assess: Callable[[pl.DataFrame], Assessed],
    source: Source,
    output: Path | None,
    keep: Sequence[str] | None = None,
) -> Iterator[Batch]:
    """Yield each batch of `source` with its results, and write both to `output`."""
    return write_batches(source.answers(assess, "Scoring"), output, keep, source.text, source.path)


def write_batches(
    batches: Iterable[Batch],
    output: Path | None,
    keep: Sequence[str] | None = None,
    text: Sequence[str] = (),
    like: Path | None = None,
) -> Iterator[Batch]:
    """Pass batches on, writing each with its results. `output` appears only after the last.

    `keep` names the input columns to carry through, where not all are wanted, and `text` those
    that are not to become numbers in a workbook. `like` is the input, for its byte-order mark.
    """
    if output is None:
        yield from batches
        return
    with writing(output, like) as write:
        for frame, assessed in batches:
            write(scored_part(frame, assessed, output, keep, text))
            yield frame, assessed


def scored_part(
    frame: pl.DataFrame,
    assessed: Mapping[str, Any],
    output: Path,
    keep: Sequence[str] | None,
    text: Sequence[str],
) -> pl.DataFrame:
    """One batch of the scored table."""
    if keep is not None:
        frame = pl.DataFrame([frame[name] for name in tables.present(frame, keep)])
    if output.suffix.lower() == ".xlsx":
        frame = _with_number_cells(frame, tables.present(frame, text))
    return tables.with_results(frame, assessed)


@contextmanager
def writing(output: Path, like: Path | None) -> Iterator[Write]:
    with (
        io.table_writer(output, like=like) as writer,
        _meanwhile(writer, output != STREAM) as write,
    ):
        yield write


@contextmanager
def _meanwhile(write: Write, may_wait: bool) -> Iterator[Write]:
    """Write each batch in a thread while the next is scored, unless a reader is waiting for it."""
    pending: list[Future[None]] = []

    def wait() -> None:
        if pending:
            pending.pop().result()

    def later(frame: pl.DataFrame) -> None:
        wait()
        pending.append(pool.submit(write, frame))

    with ThreadPoolExecutor(1) as pool:
        yield later if may_wait else write
        wait()


def _with_number_cells(frame: pl.DataFrame, text: Sequence[str]) -> pl.DataFrame:
    """Columns that the model does not use are read as text, which a spreadsheet would not sum."""
    return frame.with_columns(
        column.cast(pl.Float64)
        for column in frame.drop(text).iter_columns()
        if column.dtype == pl.String and column.str.contains(_PLAIN_NUMBER).all()
    )

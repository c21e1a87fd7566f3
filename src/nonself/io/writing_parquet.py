"""Write a Parquet file a batch at a time."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Final

import polars as pl
from polars.io.plugins import register_io_source

from nonself.io.original import Write

COMPRESSION: Final = "snappy"


@contextmanager
def parquet_file(draft: Path) -> Iterator[Write]:
    """Polars cannot append to a Parquet file, so the batches wait on disk beside it."""
    with tempfile.TemporaryDirectory(".part", draft.stem, dir=draft.parent) as folder:

        def keep(frame: pl.DataFrame) -> pl.LazyFrame:
            path = Path(folder) / str(next(numbers))
            with _system_errors():
                frame.write_ipc(path)
            return pl.scan_ipc(path, glob=False)

        parts, numbers = list[pl.LazyFrame](), count()
        yield lambda rows: parts.append(keep(rows.frame))
        _sink(pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed"), draft)


def write_parquet(draft: Path, frames: Iterator[pl.DataFrame], schema: pl.Schema) -> None:
    """Where the types are known beforehand, no batch has to wait."""
    turn, is_over = threading.Lock(), threading.Event()

    def in_turn(*_: object) -> Iterator[pl.DataFrame]:
        while True:
            with turn:
                if is_over.is_set() or (frame := next(frames, None)) is None:
                    return
            yield as_typed(frame, schema)

    try:
        _sink(register_io_source(in_turn, schema=schema), draft)
    finally:
        is_over.set()
        with turn:  # after a failure, a thread of Polars may still be taking a batch
            pass


def as_typed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Some of the columns in `schema`, in the types that it gives them."""
    others = [one.cast(schema[one.name]) for one in frame if one.dtype != schema[one.name]]
    return frame.with_columns(others) if others else frame


def _sink(table: pl.LazyFrame, draft: Path) -> None:
    with _system_errors():
        table.sink_parquet(draft, compression=COMPRESSION)


@contextmanager
def _system_errors() -> Iterator[None]:
    """Polars tells of a full disk only in the words of its message."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise

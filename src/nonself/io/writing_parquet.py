"""Write a Parquet file a batch at a time."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import polars as pl

from nonself.io.original import LastColumn, Write


@contextmanager
def parquet_file(draft: Path, last: LastColumn | None = None) -> Iterator[Write]:
    """Polars cannot append to a Parquet file, so the batches wait on disk beside it."""
    with tempfile.TemporaryDirectory(".part", draft.stem, dir=draft.parent) as folder:

        def keep(frame: pl.DataFrame) -> pl.LazyFrame:
            path = Path(folder) / str(next(numbers))
            with _system_errors():
                frame.write_ipc(path)
            return pl.scan_ipc(path, glob=False)

        parts, numbers = list[pl.LazyFrame](), count()
        yield lambda rows: parts.append(keep(rows.frame[:, :-1] if last else rows.frame))
        table = pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed")
        if last:
            column = pl.concat([keep(cells.to_frame()) for cells in last()])
            table = pl.concat([table, column], how="horizontal")
        with _system_errors():
            table.sink_parquet(draft, compression="snappy")


@contextmanager
def _system_errors() -> Iterator[None]:
    """Polars tells of a full disk only in the words of its message."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise

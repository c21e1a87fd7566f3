"""Write a table while its batches are being made, even if its last column is known only after."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from nonself.io.endings import is_parquet
from nonself.io.original import LastColumn, Rows, Write
from nonself.io.waiting import Waiting
from nonself.io.writing import TableWriter, check_output, table_writer
from nonself.io.writing_parquet import parquet_file
from nonself.persist.atomic import replacing


@contextmanager
def background_writer(path: Path, like: Path | None) -> Iterator[Write]:
    """As `table_writer`, in a thread, unless a reader is waiting for each batch."""
    with table_writer(path, like=like) as writer, _meanwhile(writer) as later:
        yield writer if str(path) == "-" else later


@contextmanager
def late_writer(path: Path, like: Path | None, last: LastColumn) -> Iterator[Write]:
    """Take batches whose last column is a stand-in. After them, `last` gives its cells."""
    check_output(path)
    if is_parquet(path):  # whose batches wait on disk in any case
        with (
            replacing(path, is_long=True) as draft,
            parquet_file(draft, last) as write,
            _meanwhile(TableWriter(write)) as later,
        ):
            yield later
        return
    names: list[list[str]] = []
    with Waiting(path) as waiting:

        def keep(rows: Rows) -> None:
            names.append(rows.names)
            waiting.put(rows.frame, rows.lines)

        with _meanwhile(keep) as later:
            yield later
        with background_writer(path, like) as write:
            for column, own in zip(last(), names, strict=True):
                write(Rows(own, waiting.take_frame().with_columns(column), waiting.take()))


@contextmanager
def _meanwhile(write: Write) -> Iterator[Write]:
    """Write each batch in a thread while the next is made."""
    pending: list[Future[None]] = []

    def wait() -> None:
        if pending:
            pending.pop().result()

    def later(rows: Rows) -> None:
        wait()
        pending.append(pool.submit(write, rows))

    with ThreadPoolExecutor(1) as pool:
        yield later
        wait()

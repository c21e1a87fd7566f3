"""Write a table while its batches are being made, even if some columns are known only after."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from nonself.io.endings import is_parquet, separator_of
from nonself.io.original import Rows, Write
from nonself.io.request import ReadAgain
from nonself.io.waiting import Waiting
from nonself.io.writing import as_lines, check_output, table_writer
from nonself.io.writing_parquet import write_parquet
from nonself.kernels.pipelines import ahead, in_order, meanwhile
from nonself.persist.atomic import replacing

_SPELLED_AT_ONCE = 2


@contextmanager
def background_writer(path: Path, like: Path | None) -> Iterator[Write]:
    """As `table_writer`, in a thread, unless a reader is waiting for each batch."""
    with table_writer(path, like=like) as writer, meanwhile(writer) as later:
        yield writer if str(path) == "-" else later


@contextmanager
def late_writer(
    path: Path,
    like: Path | None,
    late: Collection[str],
    fill: Callable[[], Iterable[list[pl.Series]]],
) -> Iterator[Write]:
    """Take batches whose `late` columns are stand-ins. After them, `fill` gives their cells.

    What can be read again from the input does not wait on disk.
    """
    check_output(path)
    heads: list[Rows] = []
    with Waiting(path) as waiting:

        def keep(rows: Rows) -> None:
            own = rows.frame[:, rows.n_repeated if rows.again else 0 :]
            waiting.put(own.drop(late))
            waiting.put(rows.lines, rows.place)
            # The names and types of one batch nearly always serve for the next.
            head = Rows(rows.names, rows.frame.clear(), again=rows.again)
            is_alike = heads and heads[-1].frame.schema == head.frame.schema
            heads.append(heads[-1] if is_alike else head)

        def whole() -> Generator[Rows]:
            repeated = _Repeated(heads[0].again) if heads and heads[0].again else None
            for columns, head in zip(fill(), heads, strict=True):
                frame = waiting.take_frame().hstack(columns)
                if repeated:
                    frame = repeated.take(frame.height, head.names).hstack(frame)
                yield Rows(head.names, frame[head.frame.columns], waiting.take())

        with meanwhile(keep) as later:
            yield later
        with closing(whole()) as batches, closing(ahead(batches)) as coming:
            _write(path, like, coming, [head.frame for head in heads])


def _write(
    path: Path, like: Path | None, batches: Iterator[Rows], empties: list[pl.DataFrame]
) -> None:
    if is_parquet(path):
        shared = pl.concat(empties or [pl.DataFrame()], how="vertical_relaxed").schema
        with replacing(path, is_long=True) as draft:
            write_parquet(draft, (rows.frame for rows in batches), shared)
        return
    if separator := separator_of(path):
        batches = in_order(partial(as_lines, separator=separator), batches, _SPELLED_AT_ONCE)
    with table_writer(path, like=like) as write:
        for rows in batches:
            write(rows)


class _Repeated:
    """The input's rows once more, in batches of any size."""

    def __init__(self, again: ReadAgain) -> None:
        self._frames = again()
        self._rest = next(self._frames)

    def take(self, n_rows: int, names: list[str]) -> pl.DataFrame:
        while self._rest.height < n_rows:
            self._rest = self._rest.vstack(next(self._frames))
        taken, self._rest = self._rest[:n_rows], self._rest[n_rows:]
        taken.columns = names[: taken.width]
        return taken

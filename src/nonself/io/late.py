"""Write a table while its batches are being made, even if some columns are known only after."""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from nonself.io.endings import is_parquet, separator_of
from nonself.io.original import Rows, Write
from nonself.io.waiting import Waiting
from nonself.io.writing import as_lines, check_output, table_writer
from nonself.io.writing_parquet import write_parquet
from nonself.kernels.pipelines import ahead, in_order, meanwhile
from nonself.persist.atomic import replacing

if TYPE_CHECKING:
    from nonself.io.chunks import Copies

Fill = Callable[[], Iterator[list[pl.Series]]]

_SPELLED_AT_ONCE = 2


@contextmanager
def background_writer(path: Path, like: Path | None) -> Iterator[Write]:
    """As `table_writer`, in a thread, unless a reader is waiting for each batch."""
    if is_parquet(path):  # which cannot be added to
        with late_writer(path, like, (), lambda: repeat([])) as write:
            yield write
        return
    with table_writer(path, like=like) as writer, meanwhile(writer) as later:
        yield writer if str(path) == "-" else later


@contextmanager
def late_writer(
    path: Path, like: Path | None, late: Collection[str], fill: Fill
) -> Iterator[Write]:
    """Take batches whose `late` columns are stand-ins. After them, `fill` gives their cells.

    What can be read again from the input does not wait on disk, and keeps its stored types.
    """
    check_output(path)
    with ExitStack() as writers:
        chosen: list[Write] = []

        def choose(first: Rows | None) -> None:
            copies = _find_copies(first) if first and is_parquet(path) else None
            writer = _spliced(path, copies, late, fill) if copies else _kept(path, like, late, fill)
            chosen.append(writers.enter_context(writer))

        def write(rows: Rows) -> None:
            if not chosen:
                choose(rows)
            chosen[0](rows)

        with meanwhile(write) as later:
            yield later
        if not chosen:
            choose(None)


def _find_copies(first: Rows) -> Copies | None:
    results = _own(first).schema
    if first.again is None or pl.Null in results.dtypes():  # a later batch has yet to show a type
        return None
    from nonself.io.chunks import Copies

    copies = Copies(first.again, _after_input(first, results))
    return copies if copies.names else None


@contextmanager
def _spliced(path: Path, copies: Copies, late: Collection[str], fill: Fill) -> Iterator[Write]:
    from nonself.io.splicing import Splice

    with (
        replacing(path, is_long=True) as draft,
        draft.open("wb") as file,
        closing(Splice(file, copies, late)) as splice,
    ):
        yield lambda rows: splice.add(_own(rows).drop(late))
        with closing(ahead(map(pl.DataFrame, fill()))) as filled:
            splice.finish(filled)


@contextmanager
def _kept(path: Path, like: Path | None, late: Collection[str], fill: Fill) -> Iterator[Write]:
    heads: list[Rows] = []
    with Waiting(path) as waiting:

        def keep(rows: Rows) -> None:
            waiting.put((own := _own(rows)).drop(late))
            waiting.put(rows.lines, rows.place)
            # The names and types of one batch nearly always serve for the next.
            head = Rows(rows.names, own.clear(), again=rows.again)
            is_alike = heads and heads[-1].frame.schema == head.frame.schema
            heads.append(heads[-1] if is_alike else head)

        def whole(filled: Iterator[list[pl.Series]]) -> Generator[Rows]:
            stored = heads[0].again if heads else None
            join = stored and stored.before(stored.names_in(heads[0].names))
            for columns, head in zip(filled, heads, strict=False):
                frame = waiting.take_frame().hstack(columns)[head.frame.columns]
                yield Rows(head.names, join(frame) if join else frame, waiting.take())

        yield keep
        with (
            closing(ahead(fill())) as filled,  # while the rest is read from the disk
            closing(whole(filled)) as batches,
            closing(ahead(batches)) as coming,
        ):
            _write(path, like, coming, heads)


def _write(path: Path, like: Path | None, batches: Iterator[Rows], heads: list[Rows]) -> None:
    if is_parquet(path):
        heads = heads or [Rows([], pl.DataFrame())]
        shared = pl.concat([head.frame for head in heads], how="vertical_relaxed").schema
        with replacing(path, is_long=True) as draft:
            write_parquet(draft, (rows.frame for rows in batches), _after_input(heads[0], shared))
        return
    if separator := separator_of(path):
        batches = in_order(partial(as_lines, separator=separator), batches, _SPELLED_AT_ONCE)
    with table_writer(path, like=like) as write:
        for rows in batches:
            write(rows)


def _own(rows: Rows) -> pl.DataFrame:
    """The columns that the input cannot give again."""
    return rows.frame[:, len(rows.again.schema) if rows.again else 0 :]


def _after_input(rows: Rows, own: pl.Schema) -> pl.Schema:
    stored = rows.again.schema.dtypes() if rows.again else []
    return pl.Schema(dict(zip(rows.names, stored, strict=False)) | own)

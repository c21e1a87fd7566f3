"""A user's table, of any size: a file, a folder of files or standard input."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.io.original import Original
from nonself.io.reading import read_to_sample
from nonself.io.sources import is_stream
from nonself.kernels.pipelines import ahead, in_order
from nonself.kernels.threads import count_workers
from nonself.stats.pool import Pool, Sample
from nonself.stats.sampling import sample_size
from nonself.workflows.progress import note, progress

STREAM = Path("-")
_AT_ONCE = 2  # batches, so that one runs in kernels while another is in Python


@dataclass(frozen=True)
class Source:
    """Where a table is and how to read it. `text` names the columns to keep as they are written.

    `decimal`, `sheet`, `separator` and `encoding` settle what a file leaves in doubt.
    With the address of a Dask `scheduler`, its workers each read and work on one file at a time.
    """

    path: Path
    text: Sequence[str] = ()
    decimal: str | None = None
    sheet: str | None = None
    scheduler: str | None = None
    separator: str | None = None
    encoding: str | None = None
    numbers: Sequence[str] | None = None
    units: dict[str, str] = field(default_factory=dict)
    early: bool = False
    to_sample: bool = False
    original: Original = field(default_factory=Original, repr=False, compare=False)

    def read_for(self, model: Any) -> Source:
        """Read just the columns that `model` takes as numbers as numbers, and in one pass."""
        from nonself.workflows import models  # estimators are slow to import, and not always needed

        schema = models.schema_of(model)
        units = dict(schema.units) if schema else {}
        return replace(self, numbers=models.number_columns(model), units=units)

    @property
    def name(self) -> str:
        return "standard input" if self.path == STREAM else self.path.resolve().name

    def batches(self, task: str) -> Iterator[pl.DataFrame]:
        """The rows in order, a bounded number at a time, with a progress bar named `task`."""
        return (frame for frame, _ in self.answers(len, task))

    def answers[Answer](
        self, function: Callable[[pl.DataFrame], Answer], task: str, jobs: int | None = None
    ) -> Iterator[tuple[pl.DataFrame, Answer]]:
        """Each batch in order, with what `function` gives for it. With `jobs`, two at once."""
        if self.scheduler is not None:
            with self._workers(self.scheduler) as workers:
                yield from workers.answers(function, task)
            return
        with progress(task, show=self.path != STREAM) as bar:
            frames = self._read(self.path, note, bar.reach)
            if is_stream(self.path):  # whose writer may be waiting for each answer
                yield from ((frame, function(frame)) for frame in frames)
            else:
                at_once = min(count_workers(jobs), _AT_ONCE)
                yield from in_order(lambda frame: (frame, function(frame)), ahead(frames), at_once)

    def answer_whole[Answer](
        self, function: Callable[[pl.DataFrame], Answer]
    ) -> Iterator[tuple[pl.DataFrame, Answer]]:
        """Like `answers`, in one batch: for a `function` whose answers depend on other rows."""
        frame = pl.concat(self.batches("Reading"), how="vertical_relaxed")
        yield frame, function(frame)

    def sample(
        self, seed: int, at_least: int = 0, enough: Callable[[int], int] | None = None
    ) -> Sample:
        """As many uniformly drawn rows as a fit can use, in bounded memory."""
        size = partial(_size, at_least, enough)
        if self.scheduler is not None:
            with self._workers(self.scheduler) as workers:
                sample = workers.sample(seed, size)
        else:
            pool = Pool(seed, size)
            for frame in replace(self, to_sample=True).batches("Reading"):
                if frame.columns:
                    pool.add(frame)
                else:  # the rows so far had the wrong types
                    pool = Pool(seed, size)
            sample = pool.draw()
        if not sample.n_rows:
            raise InputError(f"{self.name} has no rows.")
        return sample

    def _read(
        self,
        path: Path,
        on_note: Callable[[str], object],
        on_progress: Callable[[int, int | None], None] | None = None,
    ) -> Iterator[pl.DataFrame]:
        read: Any = read_to_sample if self.to_sample else io.read_batches
        return read(
            path,
            text=self.text,
            numbers=self.numbers,
            decimal=self.decimal,
            sheet=self.sheet,
            separator=self.separator,
            encoding=self.encoding,
            units=self.units,
            early=self.early,
            on_progress=on_progress,
            on_note=on_note,
            on_block=self.original.on_block,
            on_again=self.original.on_again,
        )

    def _workers(self, address: str) -> Any:
        from nonself.workflows.workers import hire

        return hire(address, self.path, self._read)


@dataclass(frozen=True)
class _Held(Source):
    """A data frame that is in memory already."""

    frame: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def name(self) -> str:
        return "the table"

    def _read(self, *_: Any, **__: Any) -> Iterator[pl.DataFrame]:
        return iter([self.frame])


def as_source(table: Any, text: Iterable[str] = ()) -> Source:
    """A `Source` for a path, a data frame or a source. `text` adds to the columns kept as text."""
    if isinstance(table, str | os.PathLike):
        table = Source(Path(table))
    elif not isinstance(table, Source):
        table = _Held(Path(os.devnull), frame=pl.DataFrame(table))
    text = [*table.text, *text]
    return replace(table, path=Path(table.path), text=text, units={}, original=Original())


def _size(at_least: int, enough: Callable[[int], int] | None, width: int) -> int:
    return max(at_least, sample_size(width, enough))

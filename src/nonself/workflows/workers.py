"""Share the files of a folder among Dask workers, each of which reads them for itself."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.base import partitions
from nonself.checks.errors import InputError
from nonself.io.layout import match_names
from nonself.io.sources import is_stream, naming
from nonself.stats.pool import Sample, take
from nonself.stats.sampling import Census, Reservoir, share_out, take_census
from nonself.workflows.progress import note, progress

Read = Callable[[Path, Callable[[str], object]], Iterator[pl.DataFrame]]


@contextmanager
def hire(address: str, path: Path, read: Read) -> Iterator[Workers]:
    """The workers of the scheduler at `address`, set to `read` the parts of `path`."""
    if is_stream(path):
        raise InputError("Dask workers cannot read a pipe: give them a folder.")
    files = [file.resolve() for file in io.list_parts(path)]
    with partitions.connect(address) as client:
        yield Workers(client, files, read)


class Workers:
    """Gives what one process would, had it read the files in order."""

    def __init__(self, client: Any, files: list[Path], read: Read) -> None:
        self._client, self._files = client, files
        self._names = client.submit(_column_names, read, files[0], pure=False).result()
        self._read = partial(_read_as, self._names, read)
        self._told: set[str] = set()

    def answers(
        self, function: Callable[[pl.DataFrame], Any], task: str
    ) -> Iterator[tuple[pl.DataFrame, Any]]:
        """Each batch in order, with what `function` gives for it."""
        for batches in self._map(task, partial(_answer_each, function)):
            yield from batches

    def sample(self, seed: int, size_for_width: Callable[[int], int]) -> Sample:
        """Count the rows of each file, and then fetch only those that were drawn."""
        sample, lengths = Reservoir(size_for_width(len(self._names)), seed), []
        for censuses in self._map("Counting", _count):
            for census in censuses:
                sample.offer(census)
            lengths.append(sum(census.n_rows for census in censuses))
        shares = [(rows,) for rows in share_out(sample.wanted(), lengths)]
        pieces = [piece for some in self._map("Reading", _pick, shares) for piece in some]
        # The types of an empty piece rest on no evidence.
        filled = [piece for piece in pieces if piece.height] or pieces[:1]
        frame, rows = sample.finish(pl.concat(filled, how="vertical_relaxed"))
        return Sample(frame, sample.n_rows, rows)

    def _map(
        self, task: str, work: Callable[..., Any], extras: Iterable[tuple[Any, ...]] | None = None
    ) -> Iterator[Any]:
        """`work(batches, *extra)` for each file, in order."""
        jobs = zip(self._files, extras or [()] * len(self._files), strict=True)
        run = partial(_work_on_file, self._read, work)
        with progress(task, len(self._files)) as advance:
            for answer, notes in partitions.map_in_order(self._client, run, jobs):
                for sentence in notes:
                    if sentence not in self._told:
                        note(sentence)
                self._told.update(notes)
                yield answer
                advance(1)


def _column_names(read: Read, file: Path) -> list[str]:
    return next(read(file, len)).columns


def _read_as(
    names: list[str], read: Read, file: Path, on_note: Callable[[str], object]
) -> Iterator[pl.DataFrame]:
    for frame in read(file, on_note):
        with naming(file):
            renamed = frame.rename(match_names(frame.columns, names))
        yield renamed[names]


def _work_on_file(
    read: Read, work: Callable[..., Any], job: tuple[Path, tuple[Any, ...]]
) -> tuple[Any, list[str]]:
    notes: list[str] = []
    return work(read(job[0], notes.append), *job[1]), notes


def _answer_each(function: Callable[..., Any], batches: Iterator[pl.DataFrame]) -> list[Any]:
    return [(frame, function(frame)) for frame in batches]


def _count(batches: Iterator[pl.DataFrame]) -> list[Census]:
    return [take_census(frame) for frame in batches]


def _pick(batches: Iterator[pl.DataFrame], rows: np.ndarray) -> list[pl.DataFrame]:
    pieces = []
    for frame in batches:
        here = rows < frame.height
        pieces.append(take(frame, rows[here]))
        rows = rows[~here] - frame.height
    return pieces

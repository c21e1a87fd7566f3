"""Hand scored batches to the summary, the page and the scored table."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL
from nonself.checks.errors import InputError
from nonself.triage.traits import read_traits
from nonself.workflows import models
from nonself.workflows.findings import Findings
from nonself.workflows.pages import Page
from nonself.workflows.progress import progress
from nonself.workflows.source import STREAM, Source
from nonself.workflows.streaming import Batch, scored_part, write_batches, writing

_HELD_BYTES = 32 << 20


def deliver(
    batches: Iterable[Batch],
    found: Findings,
    page: Page,
    source: Source,
    output: Path | None,
    keep: Sequence[str] | None,
    is_live: bool = False,
) -> None:
    """Take in every batch. If they are `is_live`, each is written at once, with no pattern."""
    batches = _noted(batches, found, page)
    if output is None or is_live or not found.is_of_detector:
        for _ in write_batches(batches, output, keep, source.text, source.path):
            pass
        return
    # Patterns are known only after the last batch, so the table has to wait.
    schema = models.schema_of(found.model)
    with _Waiting(output) as waiting:
        for frame, assessed in batches:
            rows = np.flatnonzero(assessed["verdict"] != NORMAL)
            traits = read_traits(schema, found.visible(frame), assessed, rows)
            waiting.put(scored_part(frame, assessed, output, keep, source.text))
            waiting.put(traits.with_columns(row=rows))
        with writing(output, source.path) as write, progress("Writing", found.n_rows) as advance:
            while waiting.frames:
                part, traits = waiting.take(), waiting.take()
                numbers = pl.Series(found.patterns.match(traits), dtype=pl.Int64).replace(0, None)
                write(part.with_columns(part["pattern"].scatter(traits["row"], numbers)))
                advance(part.height)


def _noted(batches: Iterable[Batch], found: Findings, page: Page) -> Iterator[Batch]:
    for frame, assessed in batches:
        found.add(frame, assessed)
        page.add(frame, assessed)
        if found.is_of_detector:
            assessed = assessed | {"pattern": np.zeros(frame.height, dtype=np.int64)}
        yield frame, assessed


class _Waiting(ExitStack):
    """A queue of frames: the first in memory, and the rest beside `output` in a nameless file."""

    def __init__(self, output: Path) -> None:
        super().__init__()
        self.frames: deque[pl.DataFrame | range] = deque()
        self._output, self._room = output, _HELD_BYTES

    @cached_property
    def _file(self) -> IO[bytes]:
        folder = None if self._output == STREAM else self._output.resolve().parent
        return self.enter_context(TemporaryFile(buffering=0, dir=folder))

    def put(self, frame: pl.DataFrame) -> None:
        self._room -= int(frame.estimated_size())
        if self._room >= 0:
            self.frames.append(frame)
            return
        try:
            start = self._file.tell()
            frame.write_ipc(self._file)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(f"Cannot keep the rows of {self._output} on disk: {error}") from error
        self.frames.append(range(start, self._file.tell()))

    def take(self) -> pl.DataFrame:
        if isinstance(frame := self.frames.popleft(), pl.DataFrame):
            return frame
        self._file.seek(frame.start)
        return pl.read_ipc(self._file.read(len(frame)))

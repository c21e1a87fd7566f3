"""Hand scored batches to the summary, the page and the scored table."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL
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
    # Patterns are known only after the last batch, so the table waits in a file with no name.
    with _scratch(output) as scratch:
        n_batches = 0
        for frame, assessed in batches:
            rows = np.flatnonzero(assessed["verdict"] != NORMAL)
            alarms = (
                found.visible(frame)[rows],
                {name: cells[rows] for name, cells in assessed.items()},
            )
            part = scored_part(frame, assessed, output, keep, source.text)
            pickle.dump((part, rows, alarms), scratch, pickle.HIGHEST_PROTOCOL)
            n_batches += 1
        scratch.seek(0)
        with writing(output, source.path) as write, progress("Writing", n_batches) as advance:
            for _ in range(n_batches):
                part, rows, alarms = pickle.load(scratch)
                if len(rows) and found.patterns:
                    numbers = _numbers(found.patterns.assign(*alarms))
                    part = part.with_columns(part["pattern"].scatter(rows, numbers))
                write(part)
                advance(1)


def _noted(batches: Iterable[Batch], found: Findings, page: Page) -> Iterator[Batch]:
    for frame, assessed in batches:
        found.add(frame, assessed)
        page.add(frame, assessed)
        if found.is_of_detector:
            assessed = assessed | {"pattern": np.zeros(frame.height, dtype=np.int64)}
        yield frame, assessed


def _numbers(numbers: np.ndarray) -> pl.Series:
    return pl.Series(numbers, dtype=pl.Int64).replace(0, None)


@contextmanager
def _scratch(output: Path) -> Iterator[IO[bytes]]:
    folder = None if output == STREAM else str(output.resolve().parent)
    try:
        with SpooledTemporaryFile(_HELD_BYTES, dir=folder) as file:
            yield file
    except OSError as error:
        error.filename = error.filename or str(output)
        raise

"""Hand scored batches to the summary, the page and the scored table."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import polars as pl

from nonself import io
from nonself.base.detector import NORMAL
from nonself.checks.errors import InputError
from nonself.triage.traits import read_traits
from nonself.workflows import logs, models, tables
from nonself.workflows.findings import Findings
from nonself.workflows.learning import Learned
from nonself.workflows.outputs import check_outputs
from nonself.workflows.pages import Page
from nonself.workflows.progress import progress
from nonself.workflows.source import STREAM, Source
from nonself.workflows.streaming import Batch, scored_part, write_batches, writing

TOP = 10
_HELD_BYTES = 32 << 20
_FILE_SHARE = 0.1  # of all that waits, so that the longest table needs few open files


@dataclass
class Delivery:
    """Where the scored rows of `source` go. The model is not shown the `hidden` columns."""

    source: Source
    output: Path | None
    report: Path | None
    incidents: Path | None
    brief: bool
    top: int
    ids: Sequence[str] = ()
    hidden: Sequence[str] = ()
    sequence: str | None = None

    def check(
        self, model: Any, model_file: Path | None = None, save_model: Path | None = None
    ) -> None:
        """Refuse what could not be written, before any long work."""
        if self.incidents is not None and not logs.has_incidents(model):
            raise InputError("--incidents needs a model with --time, --in-order or --entity.")
        inputs = [model_file, self.source.path]
        check_outputs(inputs, self.report, save_model, table=self.output, other=self.incidents)

    def take_in(
        self,
        model: Any,
        batches: Iterable[Batch],
        is_live: bool = False,
        learned: Learned | None = None,
    ) -> Findings:
        """Take in every batch. If they come `is_live`, each is written at once, with no pattern."""
        found = Findings(model, self.ids, self.top, self.hidden, learned)
        self._page = Page(self.report, model, self.ids, self.sequence)
        batches, source = self._noted(batches, found), self.source
        keep = [*self.ids, *models.label_columns(model)] if self.brief else None
        if self.output is not None and found.is_of_detector and not is_live:
            self._write_with_patterns(batches, found, self.output, keep)
        else:
            for _ in write_batches(batches, self.output, keep, source.text, source.path):
                pass
        return found

    def finish(
        self, found: Findings, model_file: Path | None, notes: Sequence[str], **details: Any
    ) -> None:
        """Write the incidents and the page. `details` go to `ScoreReport.write`."""
        if self.incidents is not None and found.incidents is not None:
            io.write_table(found.incidents, self.incidents, like=self.source.path)
        if self.report is not None:
            self._page.write(
                f"Alarms in {self.source.name}",
                model_file=model_file and str(model_file),
                patterns=found.patterns,
                warnings=found.warnings,
                notes=notes,
                **details,
            )

    def _noted(self, batches: Iterable[Batch], found: Findings) -> Iterator[Batch]:
        for frame, assessed in batches:
            tables.find_columns(frame, self.ids)
            found.add(frame, assessed)
            self._page.add(frame, assessed)
            if found.is_of_detector:
                assessed = assessed | {"pattern": np.zeros(frame.height, dtype=np.int64)}
            yield frame, assessed

    def _write_with_patterns(
        self, batches: Iterable[Batch], found: Findings, output: Path, keep: Sequence[str] | None
    ) -> None:
        """Patterns are known only after the last batch, so the table has to wait."""
        schema, source = models.schema_of(found.model), self.source
        with _Waiting(output) as waiting:
            for frame, assessed in batches:
                rows = np.flatnonzero(assessed["verdict"] != NORMAL)
                traits = read_traits(schema, found.visible(frame), assessed, rows)
                waiting.put(scored_part(frame, assessed, output, keep, source.text))
                waiting.put(traits.with_columns(row=rows))
            with writing(output, source.path) as write, progress("Writing", found.n_rows) as bar:
                while waiting.frames:
                    part, traits = waiting.take(), waiting.take()
                    numbers = pl.Series(found.patterns.match(traits), dtype=pl.Int64)
                    cells = part["pattern"].scatter(traits["row"], numbers.replace(0, None))
                    write(part.with_columns(cells))
                    bar(part.height)


class _Waiting(ExitStack):
    """A queue of frames: the first in memory, and the rest beside `output` in nameless files.

    Each file is freed once it has been read, so the output can take its room.
    """

    def __init__(self, output: Path) -> None:
        super().__init__()
        self.frames: deque[pl.DataFrame | range] = deque()
        self._output, self._n_bytes = output, 0
        self._files: deque[IO[bytes]] = deque()

    def put(self, frame: pl.DataFrame) -> None:
        self._n_bytes += int(frame.estimated_size())
        if self._n_bytes <= _HELD_BYTES:
            self.frames.append(frame)
            return
        try:
            if not self._files or self._files[-1].tell() > _FILE_SHARE * self._n_bytes:
                folder = None if self._output == STREAM else self._output.resolve().parent
                self._files.append(self.enter_context(TemporaryFile(buffering=0, dir=folder)))  # noqa: SIM115
            start = self._files[-1].tell()
            frame.write_ipc(self._files[-1])
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(f"Cannot keep the rows of {self._output} on disk: {error}") from error
        self.frames.append(range(start, self._files[-1].tell()))

    def take(self) -> pl.DataFrame:
        if isinstance(frame := self.frames.popleft(), pl.DataFrame):
            return frame
        file = self._files[0]
        file.seek(frame.start)
        content = file.read(len(frame))
        if file.seek(0, os.SEEK_END) == frame.stop:
            self._files.popleft().close()
        return pl.read_ipc(content)

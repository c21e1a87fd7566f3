"""The report on a workflow's scored rows. Its code is loaded only if one is asked for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nonself.workflows import models, tables
from nonself.workflows.progress import progress
from nonself.workflows.streaming import Assessed


class Page:
    """Collects batches for the page at `path`. With no path, it does nothing."""

    def __init__(
        self,
        path: Path | None,
        model: Any,
        ids: Sequence[str] = (),
        sequence: str | None = None,
        find_patterns: bool = True,
    ) -> None:
        self._path, self._model, self._ids = path, model, [*ids, *models.label_columns(model)]
        self._sequence = sequence or (model.column_ if models.reads_sequences(model) else None)
        self._find_patterns = find_patterns
        self._report: Any = None

    def add(self, frame: pl.DataFrame, assessed: Assessed, **details: Any) -> None:
        """`details` go to `ScoreReport.add`."""
        if self._path is None:
            return
        if self._report is None:
            from nonself.report import ScoreReport

            sequence = self._sequence and tables.find_columns(frame, [self._sequence])[0]
            ids = tables.present(frame, self._ids)
            self._report = ScoreReport(
                self._model, ids, sequence=sequence, find_patterns=self._find_patterns
            )
        self._report.add(frame, assessed, **details)

    def write(self, title: str, **details: Any) -> None:
        """`details` go to `ScoreReport.write`."""
        if self._report is not None:
            with progress("Drawing the report"):
                self._report.write(self._path, title=title, **details)

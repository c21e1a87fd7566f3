"""Hand scored batches to the summary, the page and the scored table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nonself import io
from nonself.base.detector import NORMAL
from nonself.checks.errors import InputError
from nonself.data.labels import find_others
from nonself.io.endings import is_parquet
from nonself.io.late import late_writer
from nonself.io.waiting import Waiting
from nonself.triage.traits import read_traits
from nonself.workflows import logs, models, tables
from nonself.workflows.findings import Findings
from nonself.workflows.learning import Learned
from nonself.workflows.outputs import check_outputs
from nonself.workflows.pages import Page
from nonself.workflows.progress import progress
from nonself.workflows.source import Source
from nonself.workflows.streaming import Batch, Layout, write_batches

TOP = 10
_TEXTS = ("verdict", "reasons")
_OF_NORMAL_ROWS = pl.DataFrame(
    [(NORMAL, None, None)], dict.fromkeys(_TEXTS, pl.String) | {"pattern": pl.Int64}, orient="row"
)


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
        self._page = Page(self.report, model, self.ids, self.sequence, find_patterns=False)
        batches, source = self._noted(batches, found), self.source
        keep = [*self.ids, *models.label_columns(model)] if self.brief else None
        layout = Layout.repeating(source, self.output, keep) if self.output else None
        if layout is not None and found.is_of_detector and not is_live:
            self._write_with_patterns(batches, found, layout)
        else:
            for _ in write_batches(batches, layout):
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
                assessed = assessed | {"pattern": _empty(frame.height, pl.Int64)}
            yield frame, assessed

    def _write_with_patterns(
        self, batches: Iterable[Batch], found: Findings, layout: Layout
    ) -> None:
        """Patterns are known only after the last batch, so the table has to wait.

        Of the texts, only those of alarms wait, and are made whole columns then. A Parquet file
        may be written meanwhile, and takes them at once.
        """
        texts = () if is_parquet(layout.output) else _TEXTS
        late = [*texts, "pattern"]
        schema, heights = models.schema_of(found.model), list[int]()

        def fill() -> Iterator[list[pl.Series]]:
            with progress("Writing", found.n_rows) as bar:
                for height in heights:
                    alarms = waiting.take_frame()
                    pattern = tables.as_column("pattern", found.patterns.match(alarms))
                    cells = _OF_NORMAL_ROWS[late].vstack(alarms.with_columns(pattern)[late])
                    yield [tables.spread(one, alarms["row"].to_numpy(), height) for one in cells]
                    bar(height)

        with (
            Waiting(layout.output) as waiting,
            late_writer(layout.output, layout.like, late, fill) as write,
        ):
            for frame, assessed in batches:
                rows = find_others(assessed["verdict"], NORMAL)
                traits = read_traits(schema, found.visible(frame), assessed, rows)
                if texts:
                    reasons = [text or None for text in assessed["reasons"][rows].tolist()]
                    traits = traits.hstack([pl.Series("reasons", reasons, dtype=pl.String)])
                waiting.put(traits.hstack([pl.Series("row", rows)]))
                heights.append(frame.height)
                stand_ins = dict.fromkeys(texts, _empty(frame.height, pl.String))
                write(layout.rows(frame, assessed | stand_ins))


def _empty(n_rows: int, dtype: Any) -> Any:
    return pl.Series(dtype=dtype).clear(n_rows)

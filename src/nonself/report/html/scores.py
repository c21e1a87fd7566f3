"""The report on a scored table."""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.bayes.belief import alarm_chance
from nonself.checks.errors import InputError
from nonself.data.columns import Columns, factorize, fold
from nonself.data.schema import locate_columns
from nonself.report.html import page, score_cards
from nonself.report.html.explorer import Explorer
from nonself.report.html.layout import Layout
from nonself.report.html.page import Fact, percent
from nonself.report.html.sample import RowSample


class ScoreReport:
    """Collect scored rows batch by batch, in bounded memory, and write one HTML page about them.

    Parameters
    ----------
    model : the fitted detector that scored the rows
    ids : the columns that name a row
    """

    def __init__(self, model: Any, ids: Sequence[str] = ()) -> None:
        if not hasattr(model, "calibration_") or not hasattr(model, "offset_"):
            raise InputError(
                f"This report needs a fitted detector, and this {type(model).__name__} is not one."
            )
        self.model = model
        self.rows = RowSample(getattr(model, "schema_", None), ids, NORMAL)
        self._found_at = dict.fromkeys((0.001, 0.01, 0.05), 0)

    def add(self, frame: pl.DataFrame, assessed: Mapping[str, np.ndarray]) -> None:
        """Take the next rows, with what `model.assess` said about them."""
        self.rows.add(frame, assessed)
        for rate in self._found_at:
            self._found_at[rate] += int(np.count_nonzero(np.asarray(assessed["p_value"]) <= rate))

    def layout(self) -> Layout | None:
        """The map of the rows so far, if there are any and the model learned from columns."""
        if self.rows.schema is None or not self.rows.n_rows:
            return None
        landmarks = self.model.landmarks() if hasattr(self.model, "landmarks") else None
        return Layout(self.rows, self.rows.schema, landmarks)

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "Scored rows",
        model_file: str | os.PathLike[str] | None = None,
        base_rate: float | None = None,
        detection_rate: float | None = None,
        facts: Sequence[Fact] = (),
        warnings: Sequence[str] = (),
        notes: Sequence[str] = (),
        sections: Sequence[str] = (),
        estimated: bool = False,
    ) -> None:
        """Write the page, atomically.

        `base_rate` is the share of rows that are truly abnormal, and `detection_rate` the measured
        share of those that the model flags: they give the chance that an alarm is real. `facts`
        join the headline figures, the lines of `warnings` stand above the map, `sections` below it.
        `estimated` says that the false-alarm rate was estimated from the scored rows themselves.
        """
        rows, model, rate = self.rows, self.model, self.model.false_alarm_rate_
        if detection_rate is None:
            detection_rate = getattr(model, "detection_rate_", None)
        subtitle = (
            f"Scored by {model_file or type(model).__name__} at "
            f"{'an estimated' if estimated else 'a'} false-alarm rate of {percent(rate)}."
        )
        chances = [] if base_rate is None else [_chance_fact(base_rate, rate, detection_rate)]
        blocks: list[str] = [page.tiles([*self._facts(estimated), *chances, *facts])]
        blocks += [page.notice(*warnings)] if warnings else []
        blocks.append(page.notes(notes))
        if not rows.n_rows:
            page.write_page(path, title, subtitle, *blocks, *sections)
            return
        counts = page.side_by_side(
            score_cards.distribution(rows, model, estimated),
            score_cards.against_chance(rows, model, self._found_at, estimated),
        )
        causes = page.side_by_side(
            *score_cards.drivers(rows), score_cards.chance_of_real(rate, base_rate, detection_rate)
        )
        teachable = hasattr(model, "teach") and rows.schema is not None
        explorer = Explorer(rows, self.layout()).render(
            between=sections,
            alarms=True,
            after=[counts, causes],
            teach=shlex.quote(str(model_file or "MODEL")) if teachable else None,
        )
        page.write_page(path, title, subtitle, *blocks, explorer)

    def _facts(self, estimated: bool) -> list[Fact]:
        rows, rate = self.rows, self.model.false_alarm_rate_
        excess = rows.n_alarms > score_cards.limit_of_chance(rows, self.model)
        share = f"{percent(rows.n_alarms / max(rows.n_rows, 1))} of the rows"
        chance = f"{'roughly, ' if estimated else ''}if every row were normal"
        facts = [
            Fact("Rows scored", f"{rows.n_rows:,}", f"{rows.counts[0]:,} judged normal"),
            Fact("Alarms", f"{rows.n_alarms:,}", share, "alarm" if excess else ""),
            Fact("Expected by chance", score_cards.about(rate * rows.n_rows), chance),
        ]
        counts = dict(zip(rows.verdicts[1:], rows.counts[1:], strict=True))
        unknown = counts.pop(UNKNOWN, 0)
        if counts:
            known = f"{rows.n_alarms - unknown:,}"
            facts.append(Fact("Of a known kind", known, f"and {unknown:,} of an unknown kind"))
        return facts


def write_report(
    model: Any, X: Any, path: str | os.PathLike[str], *, ids: Sequence[str] = (), **details: Any
) -> None:
    """Score the rows of `X` with a fitted detector, and write the report on them to `path`.

    Rows are named by the columns `ids`, or else by the identifiers and dates that the model
    skipped. `details` go to `ScoreReport.write`.
    """
    report_on(model, X, ids).write(path, **details)


def report_on(model: Any, X: Any, ids: Sequence[str] = ()) -> ScoreReport:
    """A report that holds the scored rows of an array or of any data frame."""
    schema = ScoreReport(model).rows.schema
    if schema is None:
        raise InputError("This model did not learn from columns: fill a ScoreReport instead.")
    columns, values = Columns(X), schema.read(X)
    names = columns.names or []
    skipped = {fold(name) for name in schema.skipped}
    ids = [ids] if isinstance(ids, str) else ids or [n for n in names if fold(n) in skipped]
    cells: dict[str, Any] = dict.fromkeys(schema.input_names or [])
    for at, name in enumerate(schema.names):
        cells[name] = schema.texts(X, at).tolist() if schema.categories[at] else values[:, at]
    for name, at in zip(ids, locate_columns(ids, names), strict=True):
        codes, texts = factorize(columns.cells(at))
        cells[name] = pl.Series(texts, dtype=pl.String).gather(codes)
    report = ScoreReport(model, ids)
    report.add(pl.DataFrame(cells, strict=False), model.assess(X))
    return report


def _chance_fact(base_rate: float, rate: float, detection_rate: float | None) -> Fact:
    chance = alarm_chance(base_rate, rate, detection_rate).chance
    value = score_cards.spell_chance(chance, detection_rate)
    return Fact("Chance that an alarm is real", value, f"if {percent(base_rate)} are abnormal")

"""The report on a scored table."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL, UNKNOWN, BaseDetector
from nonself.base.kinds import HasLandmarks, SequenceModel, Teachable
from nonself.bayes.belief import AlarmChance, alarm_chance
from nonself.checks.errors import InputError
from nonself.data.columns import Columns, factorize, fold, locate_columns
from nonself.detectors.ordered.in_time import InTime
from nonself.detectors.sequences.symbols import read_rows
from nonself.report.html import page, score_cards
from nonself.report.html.explorer import Explorer
from nonself.report.html.kept import KeptRows
from nonself.report.html.layout import Layout
from nonself.report.html.page import Fact, percent
from nonself.report.html.timeline import Timeline
from nonself.stats.chance import AlarmCount
from nonself.triage.patterns import PatternFinder, Patterns
from nonself.triage.traits import frame_of, schema_of


class ScoreReport:
    """Collect scored rows batch by batch, in bounded memory, and write one HTML page about them.

    Parameters
    ----------
    model : the fitted detector that scored the rows
    ids : the columns that name a row
    sequence : for a sequence detector, the column to show, if not the one that it learned from
    find_patterns : False if `write` will be given them
    """

    def __init__(
        self,
        model: Any,
        ids: Sequence[str] = (),
        sequence: str | None = None,
        *,
        find_patterns: bool = True,
    ) -> None:
        if not isinstance(model, BaseDetector) or not model.__sklearn_is_fitted__():
            raise InputError(
                f"This report needs a fitted detector, and this {type(model).__name__} is not one."
            )
        self.model: Any = model
        if isinstance(model, SequenceModel):
            sequence = sequence or self.model.column_
        self.rows = KeptRows(schema_of(model), ids, NORMAL, [sequence] if sequence else [])
        self._finder = PatternFinder(model) if find_patterns else None
        self._found_at = dict.fromkeys((0.001, 0.01, 0.05), 0)
        self._timeline = Timeline(model) if isinstance(model, InTime) and model.is_ordered else None

    def add(
        self,
        frame: pl.DataFrame,
        assessed: Mapping[str, np.ndarray],
        rows: np.ndarray | None = None,
        truth: Sequence[str | None] | None = None,
        source: Any = None,
    ) -> None:
        """Take the next rows, with what `model.assess` said about them.

        `rows` are their places in the table, from 0, if not all come. `truth` is their true labels.
        `source` is the table that was scored, if `frame` has only some of its columns.
        """
        self.rows.add(frame, assessed, rows, truth)
        if self._finder:
            self._finder.add(self.rows.learned_part(frame), assessed, rows)
        if self._timeline and "incident" in assessed:
            self._timeline.add(frame if source is None else source, dict(assessed))
        for rate in self._found_at:
            self._found_at[rate] += int(np.count_nonzero(np.asarray(assessed["p_value"]) <= rate))

    def layout(self) -> Layout | None:
        """The map of the rows so far, if there are any and the model learned from columns."""
        if self.rows.schema is None or not self.rows.n_rows:
            return None
        landmarks = self.model.landmarks() if isinstance(self.model, HasLandmarks) else None
        return Layout(self.rows, self.rows.schema, landmarks)

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "Alarms in the scored rows",
        model_file: str | os.PathLike[str] | None = None,
        base_rate: float | None = None,
        detection_rate: float | None = None,
        facts: Sequence[Fact] = (),
        warnings: Sequence[str] = (),
        notes: Sequence[str] = (),
        sections: Sequence[str] = (),
        estimated: bool = False,
        patterns: Patterns | None = None,
    ) -> None:
        """Write the page, atomically.

        `base_rate` is the share of rows that are truly abnormal, and `detection_rate` the measured
        share of those that the model flags: they give the chance that an alarm is real. `facts`
        join the headline figures, and under them stand the lines of `warnings` and `notes`,
        then `sections`. `estimated` says that the false-alarm rate was estimated from the
        scored rows themselves. `patterns` are those of these rows, if they are known already.
        """
        rows, model, rate = self.rows, self.model, self.model.false_alarm_rate_
        if detection_rate is None:
            detection_rate = getattr(model, "detection_rate_", None)
        subtitle = (
            f"Alarms raised by {model_file or type(model).__name__} at "
            f"{'an estimated' if estimated else 'a'} false-alarm rate of {percent(rate)}."
        )
        seen = AlarmCount(rows.n_rows, rows.n_alarms, rate, len(model.calibration_.scores))
        headline, said = self._facts(seen, estimated), [page.notice(*warnings)] if warnings else []
        if base_rate is not None:
            chance = alarm_chance(base_rate, rate, detection_rate, seen=seen)
            headline += [] if chance.contradicted else [_chance_fact(chance)]
            notes = [*notes, str(chance)] if chance.contradicted else notes
        tiles, said = page.tiles([*headline, *facts]), [*said, page.notes(notes)]
        if not rows.n_rows:
            page.write_page(path, title, subtitle, tiles, *said, *sections)
            return
        counts = page.side_by_side(
            score_cards.distribution(rows, model, estimated),
            score_cards.against_chance(seen, self._found_at, estimated),
        )
        causes = page.side_by_side(
            *score_cards.drivers(rows), *score_cards.chance_of_real(seen, base_rate, detection_rate)
        )
        if patterns is None and self._finder:
            patterns = self._finder.patterns()
        explorer = Explorer(rows, self.layout(), patterns)
        teach = shlex.quote(str(model_file or "MODEL")) if isinstance(model, Teachable) else None
        by_chance = "" if seen.is_excessive else score_cards.about(seen.expected)
        desk = explorer.render(after=[counts, causes], teach=teach, by_chance=by_chance)
        sections = [self._timeline.html(), *sections] if self._timeline else sections
        page.write_page(path, title, subtitle, tiles, explorer.worst_row(), *said, *sections, desk)

    def _facts(self, seen: AlarmCount, estimated: bool) -> list[Fact]:
        rows = self.rows
        share = f"{percent(rows.n_alarms / max(rows.n_rows, 1))} of the rows"
        chance = f"{'roughly, ' if estimated else ''}if every row were normal"
        facts = [
            Fact("Rows scored", f"{rows.n_rows:,}", f"{rows.counts[0]:,} judged normal"),
            Fact("Alarms", f"{rows.n_alarms:,}", share, "alarm" if seen.is_excessive else ""),
            Fact("Expected by chance", score_cards.about(seen.expected), chance),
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
        return _report_on_sequences(model, X, [ids] if isinstance(ids, str) else ids)
    names = Columns(X).names or []
    skipped = {fold(name) for name, why in schema.skipped.items() if why in ("identifier", "date")}
    ids = [ids] if isinstance(ids, str) else ids or [n for n in names if fold(n) in skipped]
    report = ScoreReport(model, ids)
    frame = frame_of(schema, schema.read(X), partial(schema.texts, X))
    report.add(frame.with_columns(*_id_columns(X, ids)), model.assess(X), source=X)
    return report


def _report_on_sequences(model: Any, X: Any, ids: Sequence[str]) -> ScoreReport:
    sequences = read_rows(X, model.column_)[0]
    texts = [one if isinstance(one, str) else " ".join(map(str, one)) for one in sequences]
    column = pl.Series(model.column_ or "sequence", texts, pl.String)
    report = ScoreReport(model, ids, column.name)
    report.add(column.to_frame().with_columns(*_id_columns(X, ids)), model.assess(X))
    return report


def _id_columns(X: Any, ids: Sequence[str]) -> Iterator[pl.Series]:
    if ids:
        columns = Columns(X)
        for name, at in zip(ids, locate_columns(ids, columns.names or []), strict=True):
            codes, texts = factorize(columns.cells(at))
            yield pl.Series(name, texts, pl.String).gather(codes)


def _chance_fact(chance: AlarmChance) -> Fact:
    value = score_cards.spell_chance(chance.chance, chance.detection_rate)
    condition = f"if {percent(chance.base_rate)} are abnormal"
    return Fact("Chance that an alarm is real", value, condition)

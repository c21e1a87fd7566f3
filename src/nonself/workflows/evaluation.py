"""Measure a detector on labelled rows, beside the usual peers."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.data.schema import Schema
from nonself.detectors.ordered import find_time, number_incidents
from nonself.io.sources import FilePath
from nonself.stats.dependence import study_order
from nonself.stats.pool import Sample
from nonself.workflows import logs, models, splits, tables
from nonself.workflows.editing import locked
from nonself.workflows.measures import Cells, measure_incidents, measure_rows, spell_results
from nonself.workflows.models import Roles
from nonself.workflows.outputs import as_path, check_outputs
from nonself.workflows.pages import Page
from nonself.workflows.progress import progress, recording
from nonself.workflows.source import as_source
from nonself.workflows.streaming import Layout, write_batches


@dataclass(frozen=True)
class Evaluation:
    """The tested model, the rows on each side, and in `results` the figures of each detector."""

    model: Any
    sample: Sample
    split: splits.Split
    roles: dict[str, str]
    n_unlabelled: int
    abnormal: Counter[str]
    results: dict[str, dict[str, float]]
    notes: list[str]

    @property
    def n_normal(self) -> int:
        return len(self.split.test) - self.abnormal.total()

    def table(self) -> tuple[list[str], list[tuple[str, Cells]]]:
        """The results for a person: a header, and each detector's texts with their numbers."""
        return spell_results(self.results)

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": self.sample.n_rows,
            "unlabelled": self.n_unlabelled,
            "split": "time" if self.split.is_in_time else "random",
            "learned_from": len(self.split.train),
            "held_out_normal": self.n_normal,
            "held_out_abnormal": self.abnormal.total(),
            "abnormal_labels": dict(self.abnormal.most_common()),
            "false_alarm_rate": self.model.false_alarm_rate_,
            "results": self.results,
            "columns": self.roles,
            "notes": self.notes,
        }


def evaluate(
    table: Any,
    model: Any = None,
    *,
    label: str = "label",
    normal: Any = "normal",
    split: str = "auto",
    day_first: bool | None = None,
    output: FilePath | None = None,
    report: FilePath | None = None,
    save_model: FilePath | None = None,
    roles: Roles | None = None,
    seed: int = 0,
) -> Evaluation:
    """Fit a detector and its peers on half of the normal rows, and test them on the others.

    Parameters
    ----------
    table, model, roles, seed : as for `fit`
    label, normal : the column of labels, and the label or labels of normal rows
    split : "time" learns from earlier rows and tests on later ones, and "random" draws them.
        "auto" goes by time where rows are dated, or depend on their neighbours.
    day_first : whether 01/02/2024 is in February, for dates that cannot tell
    output, report : the held-out rows as a scored table, and as a page
    """
    check_choice("split", split, ("auto", "time", "random"))
    model = models.or_default(model, seed)
    roles = models.given_roles(model, roles) | {label: "ignored"}
    output, report, save_model = map(as_path, (output, report, save_model))
    source = as_source(table, models.text_columns(model, roles))
    check_outputs([source.path], report, save_model, table=output)
    with recording() as notes:
        sample = logs.rows_to_learn(
            source, model, seed, 2 * models.rows_to_sample(model.false_alarm_rate)
        )
    frame, labels = sample.frame, tables.read_labels(sample.frame, label)
    is_normal, is_abnormal = splits.sort_labels(labels, list(map(str, np.ravel(normal))))
    if (timing := _order(model, frame, is_normal, roles, split, day_first)) is None:
        parts = splits.split_at_random(is_normal, is_abnormal, seed)
    else:
        parts = splits.split_in_time(is_normal, is_abnormal, *timing)
    truth = is_abnormal[parts.test]
    with progress("Learning"), models.learning(model, frame, roles, source.units) as rows:
        train, test = rows[parts.train], rows[parts.test]
        model.fit(train)
    detectors = {type(model).__name__: model} | _peers(model, parts.is_in_time, seed)
    results = {}
    taken = models.column_roles(model, frame.columns)
    as_category = {name: "category" for name, role in taken.items() if role == "entity"}
    entities = logs.read_entities(model, frame).gather(parts.test).rank("dense").to_numpy()
    codes = labels.gather(parts.test).rank("dense").to_numpy() * truth
    with progress("Evaluating", len(detectors)) as advance:
        for name, detector in detectors.items():
            if detector is not model:
                detector.set_roles(model.roles_ | as_category).fit(train)
            normality = detector.score_samples(test)
            alarms = normality < detector.offset_
            results[name] = measure_rows(-normality, alarms, truth)
            if parts.is_in_time and (sample.is_whole or sample.is_latest):
                raised = number_incidents(alarms, entities)
                results[name] |= measure_incidents(raised, codes, entities)
            advance(1)
    model.record_detection_rate(results[type(model).__name__]["detection_rate"])
    taken[tables.find_columns(frame, [label])[0]] = "label"
    kinds = Counter(labels.gather(parts.test[truth]).to_list())
    done = Evaluation(
        model, sample, parts, taken, labels.null_count(), kinds, results, list(model.notes_)
    )
    if save_model is not None:
        with locked(save_model):
            models.save(model, save_model)
    if output or report:
        page, order = Page(report, model), parts.test.argsort()
        tested, assessed = parts.test[order], model.assess(test)
        held_out = frame[tested], {name: cells[order] for name, cells in assessed.items()}
        for batch in write_batches(
            [held_out], Layout(output, None, source.text, source.path) if output else None
        ):
            page.add(*batch, rows=sample.rows[tested], truth=labels.gather(tested).to_list())
        page.write(
            f"Evaluation on {source.name}",
            model_file=save_model,
            notes=[*notes, *done.notes],
            sections=[_section(done)] if report else [],
        )
    return done


def _order(
    model: Any,
    rows: pl.DataFrame,
    is_normal: np.ndarray,
    roles: Roles,
    split: str,
    day_first: bool | None,
) -> tuple[np.ndarray, str] | None:
    """The rows from the earliest on, and what tells, unless they are to be split at random."""
    in_file = np.arange(rows.height)
    if logs.is_log(model):
        if split == "random":
            raise InputError("Rows with a history cannot be split at random: leave out --split.")
        by = (
            "in the order of the file"
            if model.time is True
            else f"by {logs.spell_time(model.time)}"
        )
        return splits.in_order(logs.read_times(model, rows)), by
    if split == "random":
        return None
    schema = None if models.reads_sequences(model) else Schema(rows, roles, unlabelled=True)
    # A spreadsheet's day numbers are no timestamps, but they do give the order.
    dates = [name for name, role in (schema.roles if schema else {}).items() if role == "date"]
    dates = [name for name in dates if rows[name].dtype.is_numeric()]
    time = find_time(rows) or next(iter(dates), None)
    if time and (order := splits.find_order(rows, time, day_first)) is not None:
        return order, f"by {logs.spell_time(time)}"
    if split == "time":
        return in_file, "in the order of the file"
    if schema and study_order(schema.read(rows)[is_normal], schema.n_categories > 0).is_dependent:
        return in_file, "as rows resemble their neighbours in the file"
    return None


def _peers(model: Any, is_in_time: bool, seed: int) -> dict[str, Any]:
    if models.reads_sequences(model):
        return {}
    from nonself.workflows import peers

    is_budget = logs.is_log(model) and model.false_incidents is not None
    rate = model.false_alarm_rate_ if is_budget else model.false_alarm_rate
    kinds = {"Isolation Forest": peers.ForestPeer, "Nearest neighbours": peers.NeighbourPeer}
    kinds |= {"Hotelling's T²": peers.HotellingPeer} if is_in_time else {}
    return {name: kind(rate, seed) for name, kind in kinds.items()}


def _section(done: Evaluation) -> Any:
    from nonself.report.html import page

    header, rows = done.table()
    body = [[name, *(page.Cell(*cell) for cell in cells)] for name, cells in rows]
    note = f"Each had the same half of the normal rows. Split: {done.split.summary}."
    return page.section("Evaluation", page.table(header, body), note=note)

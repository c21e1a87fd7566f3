"""Score a table of any size with a fitted model, or scan it with a model of itself."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.base.kinds import FirmModel, Scorer
from nonself.checks.errors import InputError
from nonself.io.sources import FilePath, is_stream
from nonself.workflows import models, tables
from nonself.workflows.delivery import deliver
from nonself.workflows.editing import locked
from nonself.workflows.findings import Findings
from nonself.workflows.learning import Learned
from nonself.workflows.models import Roles
from nonself.workflows.outputs import as_path, check_outputs
from nonself.workflows.pages import Page
from nonself.workflows.progress import progress, recording
from nonself.workflows.source import as_source
from nonself.workflows.streaming import Assessed, Batch

TOP = 10


def score(
    model: Any,
    table: Any,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    brief: bool = False,
    top: int = TOP,
    false_alarm_rate: float | str | None = None,
    base_rate: float | None = None,
    detection_rate: float | None = None,
    sequence: str | None = None,
    ids: Sequence[str] = (),
    ignore: Sequence[str] = (),
    jobs: int | None = None,
    model_file: FilePath | None = None,
) -> Findings:
    """Score every row, a batch at a time. The keywords are the options of `nonself score`.

    Parameters
    ----------
    model : a fitted model, which is left as it is, or its file
    table : a file, a folder of files, "-", a data frame or a `Source`
    model_file : where a loaded model came from, for the report to name
    """
    if isinstance(model, str | os.PathLike):
        model_file, model = model, models.load_kind(Path(model), Scorer, "score a table")
    if isinstance(model, FirmModel):
        raise InputError("A firm's row needs that of the year before: call the model's assess.")
    model, output, report = copy.copy(model), as_path(output), as_path(report)
    if models.reads_sequences(model) and not (sequence := sequence or model.column_):
        raise InputError("Name the column that holds the sequences, with --sequence.")
    source = as_source(table, [*ids, *ignore, *filter(None, [sequence])]).read_for(model)
    check_outputs([as_path(model_file), source.path], report, table=output)
    if false_alarm_rate is not None:
        before, model.false_alarm_rate = model.false_alarm_rate_, false_alarm_rate
        if model.false_alarm_rate_ != before:
            vars(model).pop("detection_rate_", None)  # it was measured at the other threshold
    chance = None if base_rate is None else _chance(model, base_rate, detection_rate)
    # A Dask worker runs a task on each of its threads already.
    models.use_threads(model, None if source.scheduler else jobs)
    # A model that learned from an array goes by position, so it must not see the other columns.
    hidden = [*ids, *ignore] if source.numbers is None else ignore
    assess = partial(_assess, model, sequence, ids, hidden)
    is_ordered = getattr(model, "is_ordered", False)
    found, page = Findings(model, ids, top, hidden), Page(report, model, ids, sequence)
    with recording() as notes:
        batches = source.answer_whole(assess) if is_ordered else source.answers(assess, "Scoring")
        keep = [*ids, *models.label_columns(model)] if brief else None
        deliver(batches, found, page, source, output, keep, is_stream(source.path))
    found.chance = chance and chance(seen=found.count)
    page.write(
        f"Alarms in {source.name}",
        patterns=found.patterns,
        model_file=model_file and str(model_file),
        warnings=found.warnings,
        notes=notes,
        base_rate=base_rate,
        detection_rate=detection_rate,
    )
    return found


def scan(
    table: Any,
    model: Any = None,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    save_model: FilePath | None = None,
    roles: Roles | None = None,
    brief: bool = False,
    top: int = TOP,
    seed: int = 0,
) -> Findings:
    """Find the abnormal rows of one table. `table`, `model` and `roles` are as for `fit`."""
    model = models.or_default(model, seed)
    roles = models.given_roles(model, roles)
    output, report, save_model = map(as_path, (output, report, save_model))
    source = as_source(table, models.text_columns(model, roles))
    check_outputs([source.path], report, save_model, table=output)
    with recording() as notes:
        sample = source.sample(seed, models.rows_to_sample(model.false_alarm_rate))
        if is_stream(source.path) and not sample.is_whole:
            raise InputError("scan reads a table this long twice: give it a file, not a pipe.")
        with (
            progress("Learning"),
            models.learning(model, sample.frame, roles, source.units) as rows,
        ):
            assessed = model.scan(rows)
        batches: Iterable[Batch] = [(sample.frame, assessed)]
        if not sample.is_whole:
            scorer = copy.copy(model)
            models.use_threads(scorer, None if source.scheduler else model.n_jobs)
            scored = source.read_for(model).answers(scorer.assess, "Scoring")
            batches = _spliced(scored, sample.rows, assessed)
        found, page = Findings(model, (), top), Page(report, model)
        found.is_estimate, found.learned = True, Learned.of(model, sample)
        keep = models.label_columns(model) if brief else None
        deliver(batches, found, page, source, output, keep)
    if save_model is not None:
        with locked(save_model):
            models.save(model, save_model)
    page.write(
        f"Alarms in {source.name}",
        patterns=found.patterns,
        model_file=save_model and str(save_model),
        notes=[*notes, *found.learned.notes],
        estimated=True,
    )
    return found


def _chance(model: Any, base_rate: float, detection_rate: float | None) -> Any:
    """A function from the alarms seen to the chance that one is real."""
    from nonself.bayes.belief import alarm_chance

    caught = getattr(model, "detection_rate_", None) if detection_rate is None else detection_rate
    chance = partial(alarm_chance, base_rate, model.false_alarm_rate_, caught)
    chance()  # refuses rates that cannot be used, before any long work
    return chance


def _assess(
    model: Any, sequence: str | None, ids: Sequence[str], hidden: Sequence[str], frame: pl.DataFrame
) -> Assessed:
    tables.find_columns(frame, ids)
    if sequence is not None:
        return model.assess(frame[tables.find_columns(frame, [sequence])[0]].to_list())
    return model.assess(tables.features(frame, without=hidden))


def _spliced(batches: Iterable[Batch], rows: np.ndarray, scanned: Assessed) -> Iterator[Batch]:
    """Give the `rows` that the model learned from their results in `scanned`.

    Scored like new rows, those that became cells would be compared with themselves.
    """
    start = 0
    for frame, assessed in batches:
        here = slice(*rows.searchsorted([start, start + frame.height]))
        spliced = {name: cells.copy() for name, cells in assessed.items()}
        for name, cells in spliced.items():
            cells[rows[here] - start] = scanned[name][here]
        start += frame.height
        yield frame, spliced

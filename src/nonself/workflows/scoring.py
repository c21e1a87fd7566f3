"""Score a table of any size with a fitted model."""

import copy
import os
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import polars as pl

from nonself.base.kinds import FirmModel, KeepsHistory, Ordered, Scorer
from nonself.checks.errors import InputError
from nonself.io.sources import FilePath, is_stream
from nonself.workflows import logs, models, tables
from nonself.workflows.delivery import TOP, Delivery
from nonself.workflows.editing import locked
from nonself.workflows.findings import Findings
from nonself.workflows.outputs import as_path
from nonself.workflows.progress import recording
from nonself.workflows.source import as_source
from nonself.workflows.streaming import Assessed


def score(
    model: Any,
    table: Any,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    incidents: FilePath | None = None,
    brief: bool = False,
    top: int = TOP,
    false_alarm_rate: float | str | None = None,
    false_incidents: str | None = None,
    carry_on: bool = False,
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
    carry_on : keep the end of this log in the model's file, as the past of the next one
    model_file : where a loaded model came from, for the report to name
    """
    if isinstance(model, str | os.PathLike):
        model_file, model = model, None
    model_file = as_path(model_file)
    if carry_on and model_file is None:
        raise InputError("carry_on changes the model's file: give that, not the model.")
    with locked(model_file) if carry_on and model_file else nullcontext(), recording() as notes:
        if model_file is not None and (model is None or carry_on):
            model = models.load_kind(model_file, Scorer, "score a table")
        if isinstance(model, FirmModel):
            raise InputError("A firm's row needs that of the year before: call the model's assess.")
        if models.reads_sequences(model) and not (sequence := sequence or model.column_):
            raise InputError("Name the column that holds the sequences, with --sequence.")
        if (carry_on or false_incidents) and not logs.is_log(model):
            option = "--carry-on" if carry_on else "--false-incidents"
            raise InputError(f"{option} needs a model that was fitted with --time.")
        source = as_source(table, [*ids, *ignore, *filter(None, [sequence])]).read_for(model)
        # A model that learned from an array goes by position, so it must not see other columns.
        hidden = [*ids, *ignore] if source.numbers is None else ignore
        files = as_path(output), as_path(report), as_path(incidents)
        delivery = Delivery(source, *files, brief, top, ids, hidden, sequence)
        delivery.check(model, model_file=model_file)
        scorer = _at_rate(model, false_alarm_rate, false_incidents)
        chance = None if base_rate is None else _chance(scorer, base_rate, detection_rate)
        # A Dask worker runs a task on each of its threads already.
        models.use_threads(scorer, None if source.scheduler else jobs)
        take_in = partial(delivery.take_in, scorer, is_live=is_stream(source.path))
        assess = partial(_assess, scorer, sequence, hidden)
        if logs.is_log(scorer):
            found, stream = logs.follow(source, scorer, take_in)
        elif isinstance(scorer, Ordered) and scorer.is_ordered:
            found = take_in(source.answer_whole(assess))
        else:
            found = take_in(source.answers(assess, "Scoring", jobs))
        found.chance = chance and chance(seen=found.count)
        rates = {"base_rate": base_rate, "detection_rate": detection_rate}
        delivery.finish(found, model_file, notes, **rates)
        if carry_on and model_file:
            stream.keep()
            scorer.false_alarm_rate = model.false_alarm_rate
            scorer.false_incidents = model.false_incidents
            models.save(scorer, model_file)
    return found


def _at_rate(model: Any, false_alarm_rate: float | str | None, false_incidents: str | None) -> Any:
    """A copy of `model` for this run. Each way to give the rate replaces the other."""
    scorer = copy.copy(model)
    if false_alarm_rate is not None and false_incidents is not None:
        raise InputError("Give --false-alarm-rate or --false-incidents, not both.")
    if false_alarm_rate is None and false_incidents is None:
        return scorer
    if isinstance(scorer, KeepsHistory):
        scorer.false_incidents = false_incidents
    if false_alarm_rate is not None:
        scorer.false_alarm_rate = false_alarm_rate
    if scorer.false_alarm_rate_ != model.false_alarm_rate_:
        scorer.record_detection_rate(None)  # it was measured at the other threshold
    return scorer


def _chance(model: Any, base_rate: float, detection_rate: float | None) -> Any:
    """A function from the alarms seen to the chance that one is real."""
    from nonself.bayes.belief import alarm_chance

    caught = model.detection_rate_ if detection_rate is None else detection_rate
    chance = partial(alarm_chance, base_rate, model.false_alarm_rate_, caught)
    chance()  # refuses rates that cannot be used, before any long work
    return chance


def _assess(
    model: Any, sequence: str | None, hidden: Sequence[str], frame: pl.DataFrame
) -> Assessed:
    if sequence is not None:
        return model.assess(frame[tables.find_columns(frame, [sequence])[0]].to_list())
    return model.assess(tables.features(frame, without=hidden))

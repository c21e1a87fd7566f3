"""Rows in time: the part of a long log to learn from, and its batches in turn."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.base.kinds import KeepsHistory, KnowsEnough
from nonself.checks.errors import InputError
from nonself.detectors import ordered
from nonself.io.sources import is_stream
from nonself.stats.pool import Sample, take
from nonself.workflows import models, tables
from nonself.workflows.progress import note
from nonself.workflows.source import Source
from nonself.workflows.streaming import Batch

_TELLING_ROLES = ("number", "category", "date", "entity")


def is_log(model: Any) -> bool:
    """Whether `model` judges rows against their past."""
    return isinstance(model, KeepsHistory) and model.is_ordered


def has_incidents(model: Any) -> bool:
    return isinstance(model, KeepsHistory) and (model.is_ordered or model.entity is not None)


def read_times(model: Any, frame: pl.DataFrame) -> np.ndarray:
    return ordered.Clock(frame, model.time, model.day_first).read(frame).seconds


def read_entities(model: Any, frame: pl.DataFrame) -> pl.Series:
    """Each row's entity. Without such a column, all rows have the same one."""
    if not isinstance(model, KeepsHistory) or model.entity is None:
        return pl.repeat("", frame.height, eager=True)
    return tables.read_labels(frame, model.entity).fill_null("")


def spell_time(time: str | Sequence[str], between: str = " and ") -> str:
    return time if isinstance(time, str) else between.join(time)


def suggest_time(model: Any, frame: pl.DataFrame) -> list[str]:
    """A note, if a model that was fitted with no time would gain from one."""
    if not isinstance(model, KeepsHistory) or model.is_ordered:
        return []
    roles = models.column_roles(model)
    used = [name for name, role in roles.items() if role in _TELLING_ROLES]
    if (time := ordered.suggest_time(frame[used])) is None:
        return []
    names = [time] if isinstance(time, str) else time
    options = " ".join(f'--time "{n}"' if " " in n else f"--time {n}" for n in names)
    return [
        f"These rows are dated, and resemble their neighbours in time. With {options}, each is "
        "also judged against its own past, and alarms are gathered into incidents."
    ]


def rows_to_learn(
    source: Source, model: Any, seed: int, at_least: int = 0, *, takes_all: bool = False
) -> Sample:
    """As many rows as a fit can use: a uniform sample, or of a log the latest of each entity.

    If the fit `takes_all` of the sample, the model may say that fewer rows are enough.
    """
    is_asked = takes_all and isinstance(model, KnowsEnough) and not has_incidents(model)
    sample = source.sample(seed, at_least, model.rows_enough if is_asked else None)
    if sample.is_whole or not is_log(model):
        return sample
    if is_stream(source.path):
        raise InputError("A log this long is read twice: give a file, not a pipe.")
    # The uniform sample shows from when on each entity has its share of the rows.
    clock = ordered.Clock(sample.frame, model.time, model.day_first)
    times = clock.read(sample.frame).seconds if clock.columns else sample.rows
    drawn = pl.DataFrame({"entity": read_entities(model, sample.frame), "time": times})
    starts = drawn.group_by("entity").agg(
        pl.col("time").quantile(1 - sample.frame.height / sample.n_rows, "higher")
    )
    frames, rows, first, before = [], [], 0, None
    for frame in source.batches("Reading"):
        if clock.columns:
            times = (before := clock.read(frame, before)).seconds
        else:
            times = np.arange(first, first + frame.height)
        start = read_entities(model, frame).replace_strict(*starts, default=None).to_numpy()
        late = np.flatnonzero(~(times < start))
        frames.append(take(frame, late))
        rows.append(late + first)
        first += frame.height
    latest = pl.concat(frames, how="vertical_relaxed")
    return Sample(latest, sample.n_rows, np.concatenate(rows), is_latest=True)


def follow[Result](
    source: Source, model: Any, use: Callable[[Iterable[Batch]], Result]
) -> tuple[Result, Any]:
    """Give `use` the scored batches of a log, and return its result and the stream.

    A file that goes back in time is scored whole instead, in a second call of `use`.
    """
    stream = model.stream(take_late=is_stream(source.path))
    try:
        result = use((frame, stream.assess(frame)) for frame in source.batches("Scoring"))
    except ordered.OutOfOrder:
        stream = model.stream()
        result = use(source.answer_whole(stream.assess))
    if stream.n_late:
        note(f"{stream.n_late:,} rows came after later ones, and were judged as they arrived.")
    return result, stream

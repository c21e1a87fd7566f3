"""Find the abnormal rows of one table of any size, with a model of itself."""

import copy
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.io.sources import FilePath, is_stream
from nonself.workflows import logs, models
from nonself.workflows.delivery import TOP, Delivery
from nonself.workflows.editing import locked
from nonself.workflows.findings import Findings
from nonself.workflows.learning import Learned
from nonself.workflows.models import Roles
from nonself.workflows.outputs import as_path
from nonself.workflows.progress import progress, recording
from nonself.workflows.source import as_source
from nonself.workflows.streaming import Assessed, Batch


def scan(
    table: Any,
    model: Any = None,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    save_model: FilePath | None = None,
    roles: Roles | None = None,
    incidents: FilePath | None = None,
    brief: bool = False,
    top: int = TOP,
    seed: int = 0,
) -> Findings:
    """Find the abnormal rows of one table. `table`, `model` and `roles` are as for `fit`."""
    model = models.or_default(model, seed)
    roles = models.given_roles(model, roles)
    save_model, source = as_path(save_model), as_source(table, models.text_columns(model, roles))
    delivery = Delivery(source, as_path(output), as_path(report), as_path(incidents), brief, top)
    delivery.check(model, save_model=save_model)
    with recording() as notes:
        at_least = models.rows_to_sample(model.false_alarm_rate)
        is_pipe = is_stream(source.path)  # whose rows must all be in the sample
        sample = logs.rows_to_learn(source, model, seed, at_least, takes_all=not is_pipe)
        if is_pipe and not sample.is_whole:
            raise InputError("scan reads a table this long twice: give it a file, not a pipe.")
        with (
            progress("Learning"),
            models.learning(model, sample.frame, roles, source.units) as rows,
        ):
            assessed = model.scan(rows)
        learned = Learned.of(model, sample)
        take_in = partial(delivery.take_in, model, learned=learned)
        if sample.is_whole:
            found = take_in([(sample.frame, assessed)])
        elif logs.is_log(model):
            found = logs.follow(source.read_for(model), model, take_in)[0]
        else:
            scorer = copy.copy(model)
            models.use_threads(scorer, None if source.scheduler else model.n_jobs)
            scored = source.read_for(model).answers(scorer.assess, "Scoring", model.n_jobs)
            found = take_in(_spliced(scored, sample.rows, assessed))
    if save_model is not None:
        with locked(save_model):
            models.save(model, save_model)
    delivery.finish(found, save_model, [*notes, *learned.notes], estimated=True)
    return found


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

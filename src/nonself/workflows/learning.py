"""Learn what is normal from a table of any size, and absorb new normal rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonself.base.kinds import Updatable
from nonself.io.sources import FilePath
from nonself.stats.pool import Sample
from nonself.workflows import logs, models
from nonself.workflows.changes import Change, find_change
from nonself.workflows.editing import editing, locked
from nonself.workflows.models import Roles
from nonself.workflows.outputs import as_path, check_outputs
from nonself.workflows.progress import progress
from nonself.workflows.source import as_source


@dataclass(frozen=True)
class Learned:
    """A fitted detector, the rows that it saw, each column's role, and what the fit noticed.

    `n_repeats` counts the rows that equal an earlier one in every column.
    """

    model: Any
    sample: Sample
    roles: dict[str, str]
    n_repeats: int
    notes: list[str]

    @classmethod
    def of(cls, model: Any, sample: Sample) -> Learned:
        roles = models.column_roles(model, sample.frame.columns)
        notes = [*model.notes_, *logs.suggest_time(model, sample.frame)]
        n_repeats = sample.frame.height - sample.frame.hash_rows().n_unique()
        return cls(model, sample, roles, n_repeats, notes)

    def remarks(self) -> dict[str, Any]:
        return {"columns": self.roles, "repeated_rows": self.n_repeats, "notes": self.notes}

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": self.sample.n_rows,
            "rows_used": self.sample.frame.height,
            **self.remarks(),
            "detector": type(self.model).__name__,
            "false_alarm_rate": self.model.false_alarm_rate_,
        }


@dataclass(frozen=True)
class Updated:
    """A detector that absorbed `sample`, the share of it flagged before, and what had changed."""

    model: Any
    sample: Sample
    flagged_before: float
    change: Change

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": self.sample.n_rows,
            "rows_used": self.sample.frame.height,
            "flagged_before": self.flagged_before,
            "moved": self.change.shifts,
            "unseen": self.change.unseen,
            "false_alarm_rate": self.model.false_alarm_rate_,
        }


def fit(
    table: Any,
    model: Any = None,
    *,
    output: FilePath | None = None,
    roles: Roles | None = None,
    seed: int = 0,
) -> Learned:
    """Fit a detector on a table of normal rows, or on a sample of a long one.

    Parameters
    ----------
    table : a file, a folder of files, "-", a data frame or a `Source`
    model : the detector to fit: an `ImmuneDetector` unless given
    output : where to save it
    roles : for some columns, "identifier", "ignored", "category" or "number"
    seed : of the sample, and of the default detector
    """
    model, output = models.or_default(model, seed), as_path(output)
    roles = models.given_roles(model, roles)
    source = as_source(table, models.text_columns(model, roles))
    check_outputs([source.path], output)
    at_least = models.rows_to_sample(model.false_alarm_rate)
    sample = logs.rows_to_learn(source, model, seed, at_least, takes_all=True)
    with progress("Learning"), models.learning(model, sample.frame, roles, source.units) as rows:
        model.fit(rows)
    if output is not None:
        with locked(output):
            models.save(model, output)
    return Learned.of(model, sample)


def update(
    model_file: FilePath,
    table: Any,
    *,
    output: FilePath | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Updated:
    """Let a saved detector absorb new normal rows. Its file is replaced, unless `output` is given.

    Other processes that change the same file wait their turn.
    """
    source, model_file, output = as_source(table), Path(model_file), as_path(output)
    check_outputs([source.path], output or model_file)
    with editing(model_file, output, Updatable, "absorb new normal rows") as model:
        models.use_threads(model, jobs)
        sample = logs.rows_to_learn(source.read_for(model), model, seed)
        with progress("Learning"):
            flagged = float((model.predict(sample.frame) < 0).mean())
            change = find_change(model, sample.frame, 1.0)
            model.partial_fit(sample.frame)
    return Updated(model, sample, flagged, change)

"""Building, loading and describing the detectors that commands work with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nonself.base.detector import BaseDetector
from nonself.base.estimator import Estimator
from nonself.base.kinds import NamedInputs, SequenceModel
from nonself.checks.errors import InputError
from nonself.persist.archive import load
from nonself.stats.calibration import rows_needed
from nonself.workflows import tables

Roles = Mapping[str, str]


def load_kind(path: Path, kind: type, job: str) -> Any:
    """Load a model of a `kind` from `base.kinds`, or say that its own cannot do the `job`."""
    model = load(path)
    if not isinstance(model, kind):
        raise InputError(
            f"{path} holds a model of kind {type(model).__name__}, which cannot {job}."
        )
    return model


def is_detector(model: Any) -> bool:
    return isinstance(model, BaseDetector)


def reads_sequences(model: Any) -> bool:
    return isinstance(model, SequenceModel)


def use_threads(model: Any, jobs: int | None) -> None:
    """Set the threads of a model that can use them."""
    if "n_jobs" in vars(model):
        model.n_jobs = jobs


def or_default(model: Any, seed: int) -> Any:
    """`model`, or else the main detector."""
    if model is not None:
        return model
    from nonself.detectors import ImmuneDetector

    return ImmuneDetector(random_state=seed)


def save(model: Any, path: Path) -> None:
    """Write a model, without the thread count of this run."""
    jobs = getattr(model, "n_jobs", None)
    use_threads(model, None)
    model.save(path)
    use_threads(model, jobs)


def rows_to_sample(rate: float | str) -> int:
    """Enough rows to learn from and to calibrate a very small rate on."""
    return 0 if isinstance(rate, str) else 2 * rows_needed(rate)


def learned_part(model: Any, frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """The columns that `model` is fitted on."""
    without = [name for name, role in roles.items() if role != "category"]
    chosen = tables.features(frame, without=without, categories=_with_role(roles, "category"))
    if reads_sequences(model) and model.column is not None:
        return chosen.select(tables.find_columns(chosen, [model.column]))
    return chosen


def text_columns(model: Any, roles: Roles) -> list[str]:
    """The columns of a training table to read as they are written."""
    return [*roles, *filter(None, [model.column] if reads_sequences(model) else [])]


def remember_columns(model: Any, frame: pl.DataFrame, roles: Roles, units: dict[str, str]) -> None:
    """Note identifiers and units in the model, so that later commands need not be told again."""
    named = tables.find_columns(frame, _with_role(roles, "identifier"))
    if reads_sequences(model):
        model.identifiers_ = named
    else:
        model.schema_.skipped = dict.fromkeys(named, "identifier") | model.schema_.skipped
        model.schema_.expect_units(units)


def _with_role(roles: Roles, role: str) -> list[str]:
    return [name for name in roles if roles[name] == role]


def number_columns(model: Any) -> list[str] | None:
    """The input columns that `model` takes as numbers, or None if it does not know their names."""
    if isinstance(model, NamedInputs):
        return model.number_columns_
    if reads_sequences(model):
        return []
    if (schema := schema_of(model)) is None or schema.input_names is None:
        return None
    return [name for name, role in column_roles(model).items() if role == "number"]


def label_columns(model: Any) -> list[str]:
    """The identifier and date columns that the model's training table had."""
    return list(
        model.schema_.skipped if hasattr(model, "schema_") else getattr(model, "identifiers_", ())
    )


def column_roles(model: Any, names: Sequence[str] = ()) -> dict[str, str]:
    """How each column of the training table was taken. Others among `names` were ignored."""
    roles = dict.fromkeys(names, "ignored")
    if reads_sequences(model):
        return (
            roles | dict.fromkeys(label_columns(model), "identifier") | {model.column_: "sequence"}
        )
    schema = model.schema_
    roles |= schema.skipped
    for name, known in zip(schema.names, schema.categories, strict=True):
        roles[name] = "category" if known else "number"
    return roles


def schema_of(model: Any) -> Any:
    """The columns that `model` learned from, or None if it is not a model of columns."""
    return model.schema_ if isinstance(model, Estimator) and not reads_sequences(model) else None

"""Building, loading and describing the detectors that commands work with."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from nonself.base.detector import BaseDetector
from nonself.base.estimator import Estimator
from nonself.base.kinds import KeepsHistory, NamedInputs, SequenceModel, Threaded
from nonself.checks.errors import InputError
from nonself.data.columns import locate_columns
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
    if isinstance(model, Threaded) and "n_jobs" in vars(model):
        model.n_jobs = jobs


def or_default(model: Any, seed: int) -> Any:
    """`model`, or else the main detector."""
    if model is not None:
        return model
    from nonself.detectors import ImmuneDetector

    return ImmuneDetector(random_state=seed)


def save(model: Any, path: Path) -> None:
    """Write a model, without the thread count of this run."""
    jobs = model.n_jobs if isinstance(model, Threaded) else None
    use_threads(model, None)
    model.save(path)
    use_threads(model, jobs)


def rows_to_sample(rate: float | str) -> int:
    """Enough rows to learn from and to calibrate a very small rate on."""
    return 0 if isinstance(rate, str) else 2 * rows_needed(rate)


def given_roles(model: Any, roles: Roles | None) -> dict[str, str]:
    """The roles that were set on `model`, and over them `roles`."""
    return {**(getattr(model, "roles", None) or {}), **(roles or {})}


def text_columns(model: Any, roles: Roles) -> list[str]:
    """The columns of a training table to read as they are written."""
    names: list[Any] = [name for name, role in roles.items() if role not in ("number", "date")]
    names += [model.column] if reads_sequences(model) else []
    names += [model.entity] if isinstance(model, KeepsHistory) else []
    return list(filter(None, names))


@contextmanager
def learning(
    model: Any, frame: pl.DataFrame, roles: Roles, units: Mapping[str, str]
) -> Iterator[pl.DataFrame]:
    """Give the columns to fit `model` on in the block, and have it remember roles and units."""
    if not reads_sequences(model):
        model.set_roles(dict(roles) or None)
        yield frame
        model.schema_.expect_units(units)
        return
    rest = tables.features(frame, without=[name for name in roles if roles[name] != "category"])
    yield rest if model.column is None else rest.select(tables.find_columns(rest, [model.column]))
    ids = [name for name in roles if roles[name] == "identifier"]
    model.remember_identifiers(tables.find_columns(frame, ids))


def number_columns(model: Any) -> list[str] | None:
    """The input columns that `model` takes as numbers, or None if it does not know their names."""
    if isinstance(model, NamedInputs):
        return model.number_columns_
    if reads_sequences(model):
        return []
    if (schema := schema_of(model)) is None or schema.input_names is None:
        return None
    return [name for name, role in schema.roles.items() if role == "number"]


def label_columns(model: Any) -> list[str]:
    """The columns that say which row is which: identifiers, dates and the entity."""
    if reads_sequences(model):
        return list(model.identifiers_)
    skipped = schema.skipped if (schema := schema_of(model)) else {}
    names = [name for name, role in skipped.items() if role in ("identifier", "date")]
    return names + ([model.entity] if isinstance(model, KeepsHistory) and model.entity else [])


def column_roles(model: Any, names: Sequence[str] = ()) -> dict[str, str]:
    """How each column of the training table was taken. Others among `names` were ignored."""
    roles = dict.fromkeys(names, "ignored")
    if reads_sequences(model):
        return roles | dict.fromkeys(model.identifiers_, "identifier") | {model.column_: "sequence"}
    roles |= model.roles_ | model.schema_.skipped
    if isinstance(model, KeepsHistory):
        times = [model.time] if isinstance(model.time, str) else model.time
        named = {"time": times if isinstance(times, Sequence) else [], "entity": [model.entity]}
        for role, wanted in named.items():
            found = locate_columns(list(filter(None, wanted)), list(roles))
            roles |= {list(roles)[at]: role for at in found}
    return roles


def schema_of(model: Any) -> Any:
    """The columns that `model` learned from, or None if it is not a model of columns."""
    return model.schema_ if isinstance(model, Estimator) and not reads_sequences(model) else None

"""Building, loading and describing the detectors that commands work with."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nonself.checks.errors import InputError
from nonself.cli import tables, terminal
from nonself.cli.options import METHODS
from nonself.persist.archive import load
from nonself.stats.calibration import DEFAULT_RATE, check_rate, rows_needed

_NAMES_SHOWN = 8
_SHIFTS_SHOWN = 5


def build(method: str, sequence: str | None = None, **settings: Any) -> Any:
    """The detector that `--method` or `--sequence` asks for. Settings of None are left out."""
    if sequence is not None and method != "immune":
        raise InputError("--sequence has a method of its own: leave out --method.")
    package, kind = ("detectors", "SequenceDetector") if sequence else METHODS[method]
    detector = getattr(importlib.import_module(f"nonself.{package}"), kind)
    given = {name: value for name, value in settings.items() if value is not None}
    if "suspect_share" in given and "suspect_share" not in detector().get_params():
        raise InputError("--suspect-share works only with --method immune.")
    check_rate(given.get("false_alarm_rate", "auto"))
    return detector(**given)


def load_able(path: Path, method: str, job: str, detector: bool = False) -> Any:
    """Load a model that has `method`, or say that its kind cannot do the `job`."""
    model = load(path)
    if not hasattr(model, method) or (detector and not is_detector(model)):
        raise InputError(
            f"{path} holds a model of kind {type(model).__name__}, which cannot {job}."
        )
    return model


def is_detector(model: Any) -> bool:
    return hasattr(model, "false_alarm_rate_")


def reads_sequences(model: Any) -> bool:
    return hasattr(model, "column_")


def use_threads(model: Any, jobs: int | None) -> None:
    """Set the threads of a model that can use them."""
    if "n_jobs" in vars(model):
        model.n_jobs = jobs


def save(model: Any, path: Path) -> None:
    """Write a model, without the thread count of this run."""
    jobs = getattr(model, "n_jobs", None)
    use_threads(model, None)
    model.save(path)
    use_threads(model, jobs)


def rows_to_sample(rate: float | str) -> int:
    """Enough rows to learn from and to calibrate a very small rate on."""
    return 0 if isinstance(rate, str) else 2 * rows_needed(rate)


def learned_part(
    frame: pl.DataFrame, sequence: str | None, without: Sequence[str], categories: Sequence[str]
) -> pl.DataFrame:
    """The columns that a detector is fitted on."""
    chosen = tables.features(frame, without=without, categories=categories)
    return chosen if sequence is None else chosen.select(tables.find_columns(chosen, [sequence]))


def remember_ids(model: Any, frame: pl.DataFrame, ids: Sequence[str]) -> None:
    """Note the `--id` columns in the model, so that later commands need not be told again."""
    named = tables.find_columns(frame, ids)
    if reads_sequences(model):
        model.identifiers_ = named
    else:
        model.schema_.skipped = dict.fromkeys(named, "identifier") | model.schema_.skipped


def number_columns(model: Any) -> list[str] | None:
    """The input columns that `model` takes as numbers, or None if it does not know their names."""
    if hasattr(model, "number_columns_"):
        return model.number_columns_
    if reads_sequences(model):
        return []
    if getattr(getattr(model, "schema_", None), "input_names", None) is None:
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


def role_facts(roles: dict[str, str]) -> list[tuple[str, str]]:
    """`column_roles` as lines of a summary."""
    carried = " (carried through, not learned from)"
    headings = {
        "number": ("Numbers", ""),
        "category": ("Categories", ""),
        "sequence": ("Sequences", ""),
        "identifier": ("Identifiers", carried),
        "date": ("Dates", carried),
        "label": ("Label", ""),
        "ignored": ("Ignored", ""),
    }
    lines = []
    for role, (heading, remark) in headings.items():
        if names := [name for name, taken in roles.items() if taken == role]:
            rest = len(names) - _NAMES_SHOWN
            listed = ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
            lines.append((heading, listed + remark))
    return lines


def shifts(model: Any, rows: pl.DataFrame) -> list[str]:
    """The columns of `rows` that moved since the model learned, most moved first."""
    return [str(shift) for shift in model.drift(rows)] if hasattr(model, "drift") else []


def shift_lines(moved: Sequence[str]) -> list[str]:
    """`shifts` as lines of a summary."""
    rest = len(moved) - _SHIFTS_SHOWN
    more = [f"  and {terminal.count(rest, 'more column')}"] if rest > 0 else []
    return ["Columns that moved:", *(f"  {shift}" for shift in moved[:_SHIFTS_SHOWN]), *more]


def rate_fact(model: Any, estimated: bool = False) -> tuple[str, str]:
    """The false-alarm rate in force, and where it comes from."""
    rate = model.false_alarm_rate_
    origins = ["an estimate, as no rows are known to be normal"] if estimated else []
    if model.false_alarm_rate == "auto":
        too_few = f"auto: the smallest that these rows support; 1% needs {rows_needed(0.01)} rows"
        origins.append(too_few if rate > DEFAULT_RATE else "auto")
    return "False-alarm rate", terminal.percent(rate) + (
        f" ({'; '.join(origins)})" if origins else ""
    )

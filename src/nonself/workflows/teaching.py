"""Teach a saved model the rows that a user has judged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.kinds import Teachable
from nonself.base.lessons import MAX_LABELS
from nonself.checks.errors import InputError
from nonself.data.labels import is_missing, label_key
from nonself.io.sources import FilePath
from nonself.stats.pool import Pool, Sample
from nonself.workflows import logs, tables
from nonself.workflows.editing import editing
from nonself.workflows.outputs import as_path, check_outputs
from nonself.workflows.progress import note, progress
from nonself.workflows.source import Source, as_source

_ROWS_PER_LABEL = 2_000


@dataclass(frozen=True)
class Taught:
    """The model after its lessons, the rows read, and how many were taught under each label."""

    model: Any
    n_rows: int
    taught: dict[str, int]
    forgotten: Sequence[str]

    @property
    def n_unlabelled(self) -> int:
        return self.n_rows - sum(self.taught.values())

    def as_json(self) -> dict[str, Any]:
        counts = {"rows": self.n_rows, "unlabelled": self.n_unlabelled, "taught": self.taught}
        return counts | {"forgotten": self.forgotten, "memory": dict(self.model.taught_)}


def teach(
    model_file: FilePath,
    table: Any = None,
    *,
    label: str = "label",
    incidents: Sequence[int] = (),
    name: str | None = None,
    forget: Sequence[str] = (),
    output: FilePath | None = None,
) -> Taught:
    """Teach a saved detector. Its file is replaced, unless `output` is given.

    Other processes that change the same file wait their turn.

    Parameters
    ----------
    table : rows with their kinds in the column `label`. Those with none, or "unknown", are skipped.
    incidents, name : for a log with no labels, the numbers of incidents and their kind
    forget : labels to forget first
    """
    if table is None and not forget:
        raise InputError("Give a table of confirmed rows to teach, or --forget LABEL.")
    if bool(incidents) != (name is not None) or (incidents and table is None):
        raise InputError("To teach an incident, give its log, --incident NUMBER and --as LABEL.")
    source = None if table is None else as_source(table, [label])
    model_file, output = Path(model_file), as_path(output)
    check_outputs([source.path] if source else [], output or model_file)
    with editing(model_file, output, Teachable, "be taught") as model:
        for old in forget:
            model.forget(_as_taught(model, old))
        if source is None:
            return Taught(model, 0, {}, forget)
        if incidents and not logs.is_log(model):
            raise InputError("--incident needs a model that was fitted with --time.")
        if not incidents and label_key(label) in map(label_key, model.schema_.names):
            raise InputError(
                f"{model_file} learned from the column {label!r}, so it cannot hold the labels. "
                "Fit again with --ignore, or put the labels in another column."
            )
        if logs.is_log(model):
            counts = _teach_log(model, source.read_for(model), label, incidents, name)
        else:
            counts = _teach_rows(model, source.read_for(model), label)
        return Taught(model, *counts, forget)


def _teach_log(
    model: Any, source: Source, label: str, incidents: Sequence[int], name: str | None
) -> tuple[int, dict[str, int]]:
    """The rows with no label stay, as the past of the others."""
    log = pl.concat(source.batches("Reading"), how="vertical_relaxed")
    if name is None:
        labels = tables.read_labels(log, label, [*model.taught_, NORMAL], keep_words=True)
        alarms = pl.Series(model.predict(log) < 0)
        for word in labels.drop_nulls().unique():
            if label_key(word) == UNKNOWN or _is_no_label(
                model, word, alarms.filter(labels == word)
            ):
                labels = labels.replace(word, None)
    else:
        # A scored table has the numbers that the user saw, whatever the model has learned since.
        is_scored = {"incident", "verdict"} <= set(log.columns)
        numbers = log["incident"] if is_scored else pl.Series(model.assess(log)["incident"])
        numbers = numbers.cast(pl.Float64, strict=False).replace(0, None)
        if absent := [number for number in incidents if not (numbers == number).any()]:
            held = f"1 to {numbers.max():.0f}" if numbers.count() else "none"  # type: ignore[str-bytes-safe]
            raise InputError(f"No rows belong to an incident {absent[0]}. This log has {held}.")
        is_chosen = numbers.is_in(list(map(float, incidents)))
        labels = pl.select(pl.when(is_chosen).then(pl.lit(_as_taught(model, name)))).to_series()
    if not labels.count():
        raise InputError(f"No row of {source.name} has a label in the column {label!r}.")
    with progress("Teaching"):
        model.teach(log, labels.to_list())
    return log.height, dict(sorted(Counter(labels.drop_nulls()).items()))


def _is_no_label(model: Any, word: str, alarms: Any) -> bool:
    """R writes NA for a row with no label, but a user may also give an alarm that name."""
    if not is_missing(word) or word in model.taught_:
        return False
    if alarms.mean() <= 0.5:
        return True
    note(f"{word!r} is taught as a label, as its rows are alarms. --forget undoes that.")
    return False


def _teach_rows(model: Any, source: Source, label: str) -> tuple[int, dict[str, int]]:
    n_rows, kinds = _gather(source, label)
    for word in list(filter(is_missing, kinds)):
        alarms = model.predict(tables.features(kinds[word].frame, without=[label])) < 0
        if _is_no_label(model, word, alarms):
            del kinds[word]
    if not kinds:
        raise InputError(f"No row of {source.name} has a label in the column {label!r}.")
    order = np.concatenate([kind.rows for kind in kinds.values()]).argsort()
    rows = pl.concat((kind.frame for kind in kinds.values()), how="vertical_relaxed")[order]
    names = {name: _as_taught(model, name) for name in kinds}
    labels = np.repeat(list(names.values()), [len(kind.rows) for kind in kinds.values()])[order]
    with progress("Teaching"):
        model.teach(tables.features(rows, without=[label]), labels.tolist())
    return n_rows, dict(sorted((names[name], kind.n_rows) for name, kind in kinds.items()))


def _gather(source: Source, label: str) -> tuple[int, dict[str, Sample]]:
    """The table's length, and for each label more of its rows than a model remembers."""
    pools: dict[str, Pool] = {}
    n_rows = 0
    for frame in source.batches("Reading"):
        labels = tables.read_labels(frame, label, pools, keep_words=True)
        for name in labels.drop_nulls().unique(maintain_order=True):
            # In a scored table whose verdicts were corrected, nobody judged these.
            if label_key(name) == UNKNOWN:
                continue
            if name not in pools:
                pools[name] = Pool(0, lambda _: _ROWS_PER_LABEL, rare=False)
            if len(pools) > MAX_LABELS:
                raise InputError(
                    f"The column {label!r} holds more than the limit of {MAX_LABELS} labels. "
                    "A label names a kind of row, not one row."
                )
            rows = (labels == name).arg_true().to_numpy().astype(np.int64)
            pools[name].add(frame, rows, n_rows)
        n_rows += frame.height
    return n_rows, {name: pool.draw() for name, pool in pools.items()}


def _as_taught(model: Any, label: str) -> str:
    """The spelling under which the model knows `label`, if it does."""
    known = {label_key(name): name for name in (*model.taught_, NORMAL)}
    return known.get(label_key(label), label)

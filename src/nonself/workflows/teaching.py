"""Teach a saved model the rows that a user has judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.kinds import Teachable
from nonself.checks.errors import InputError
from nonself.io.sources import FilePath
from nonself.workflows import tables
from nonself.workflows.editing import editing
from nonself.workflows.outputs import as_path, check_outputs
from nonself.workflows.progress import progress
from nonself.workflows.source import Source, as_source
from nonself.workflows.tables import label_key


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
    forget: Sequence[str] = (),
    output: FilePath | None = None,
) -> Taught:
    """Teach a saved detector. Its file is replaced, unless `output` is given.

    Other processes that change the same file wait their turn.

    Parameters
    ----------
    table : rows with their kinds in the column `label`. Those with none, or "unknown", are skipped.
    forget : labels to forget first
    """
    if table is None and not forget:
        raise InputError("Give a table of confirmed rows to teach, or --forget LABEL.")
    source = None if table is None else as_source(table, [label])
    model_file, output = Path(model_file), as_path(output)
    check_outputs([source.path] if source else [], output or model_file)
    with editing(model_file, output, Teachable, "be taught") as model:
        for name in forget:
            model.forget(_as_taught(model, name))
        if source is None:
            return Taught(model, 0, {}, forget)
        if label_key(label) in map(label_key, model.schema_.names):
            raise InputError(
                f"{model_file} learned from the column {label!r}, so it cannot hold the labels. "
                "Fit again with --ignore, or put the labels in another column."
            )
        return Taught(model, *_teach_rows(model, source.read_for(model), label), forget)


def _teach_rows(model: Any, source: Source, label: str) -> tuple[int, dict[str, int]]:
    labelled = source.gather(partial(_is_labelled, label))
    rows = labelled.frame
    if not rows.height:
        raise InputError(f"No row of {source.name} has a label in the column {label!r}.")
    labels = tables.read_labels(rows, label)
    labels = labels.replace({name: _as_taught(model, name) for name in labels.unique()})
    with progress("Teaching"):
        model.teach(tables.features(rows, without=[label]), labels.to_list())
    return labelled.n_rows, dict(labels.rename("label").value_counts().sort("label").iter_rows())


def _is_labelled(label: str, frame: pl.DataFrame) -> pl.Series:
    """In a scored table whose verdicts were corrected, "unknown" is a row that nobody judged."""
    return (tables.read_labels(frame, label).str.to_lowercase() != UNKNOWN).fill_null(False)


def _as_taught(model: Any, label: str) -> str:
    """The spelling under which the model knows `label`, if it does."""
    known = {label_key(name): name for name in (*model.taught_, NORMAL)}
    return known.get(label_key(label), label)

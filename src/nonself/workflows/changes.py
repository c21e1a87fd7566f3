"""How new rows differ from those that a model learned from."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.base.kinds import Updatable
from nonself.data.schema import UNSEEN
from nonself.workflows import models
from nonself.workflows.wording import percent

_SHIFTS_SHOWN = 5
_NEARLY_ALL = 0.8
_FEWEST_ROWS = 5


class Change(NamedTuple):
    """The columns that moved, most moved first, and those full of categories never seen."""

    shifts: list[str]
    unseen: list[str]

    def lines(self) -> list[str]:
        moved = [f"  {shift}" for shift in self.shifts[:_SHIFTS_SHOWN]]
        if (rest := len(self.shifts) - _SHIFTS_SHOWN) > 0:
            moved.append(f"  and {rest:,} more column{'s' * (rest > 1)}")
        return [*self.unseen, *(["Columns that moved:", *moved] if moved else [])]


def find_change(model: Any, rows: pl.DataFrame, alarm_share: float | None) -> Change:
    """Compare `rows` with the model's. Only an `alarm_share` to explain has shifts sought."""
    moved = model.drift(rows) if alarm_share is not None and isinstance(model, Updatable) else []
    # A column is also named if its unseen values alone could have raised nearly all the alarms.
    least = _NEARLY_ALL * (alarm_share or 1)
    return Change(list(map(str, moved)), _unseen_categories(model, rows, least))


def _unseen_categories(model: Any, rows: pl.DataFrame, least: float) -> list[str]:
    schema = models.schema_of(model)
    if schema is None or not schema.n_categories.any() or rows.height < _FEWEST_ROWS:
        return []
    values, sentences = schema.read(rows), []
    for at in np.flatnonzero(schema.n_categories).tolist():
        is_unseen = values[:, at] == UNSEEN
        share = is_unseen.sum() / max(1, np.count_nonzero(~np.isnan(values[:, at])))
        if share >= least and is_unseen.sum() >= _FEWEST_ROWS:
            new = dict.fromkeys(schema.texts(rows, at)[is_unseen])
            present = set(values[:, at].tolist())
            known = schema.categories[at]
            gone = [name for code, name in enumerate(known) if code not in present] or known
            sentences.append(
                f"{percent(share)} of the values of {schema.names[at]!r} were never seen in "
                f"training: here are {_some(new)}, and there were {_some(gone)}. If these are the "
                "same things, they are spelled otherwise, or one of the files was read in the "
                "wrong encoding (see --encoding)."
            )
    return sentences


def _some(values: Any) -> str:
    return ", ".join(repr(value[:40]) for value in list(values)[:3])

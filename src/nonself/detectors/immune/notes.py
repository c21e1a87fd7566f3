"""What a fit found in the table and acted on, in sentences for the user."""

from collections.abc import Iterator

import numpy as np

from nonself.base.reasons import spell
from nonself.data.scaling import robust_scale
from nonself.data.schema import Schema
from nonself.detectors.immune.gross import FarRows
from nonself.stats.folds import Arrangement

_SHOWN = 3


def _rows(count: int, total: int) -> str:
    return f"{count:,} row{'s' * (count != 1)} ({count / total:.1%})"


def _some(phrases: list[str]) -> str:
    rest = len(phrases) - _SHOWN
    return ", ".join(phrases[:_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def on_placeholders(schema: Schema, values: np.ndarray, placeholders: np.ndarray) -> Iterator[str]:
    for code in np.unique(placeholders[placeholders == placeholders]):
        columns = np.flatnonzero((placeholders == code).any(axis=1))
        count = np.count_nonzero(values[:, columns] == code)
        names = _some([schema.names[column] for column in columns])
        yield f"{code:.10g} in {names} is taken as a code for an empty cell ({count:,} cells)."


def on_far_rows(
    schema: Schema, values: np.ndarray, far: FarRows, is_group_out: bool
) -> Iterator[str]:
    if len(far.scattered):
        count = _rows(len(far.scattered), len(values))
        yield f"Set aside as not normal: {count} scattered far beyond all the others."
    if len(far.grouped):
        (usual, spread), own = robust_scale(values), robust_scale(values[far.grouped])[0]
        offsets = np.abs(own - usual) / spread * (schema.n_categories == 0)
        columns = np.argsort(-offsets, kind="stable")[: np.sum(offsets >= offsets.max() / 2)]
        where = [f"{schema.names[at]} near {spell(own[at])}" for at in columns]
        fate = "set aside as not normal" if is_group_out else "taken as normal"
        count = _rows(len(far.grouped), len(values))
        yield f"A distinct group of {count} lies far from the rest ({_some(where)}), and is {fate}."


def on_arrangement(schema: Schema, arrangement: Arrangement, n_rows: int) -> Iterator[str]:
    if len(arrangement.rows) < n_rows:
        count = _rows(n_rows - len(arrangement.rows), n_rows)
        yield f"Left out as copies, being too many to repeat by chance: {count}."
    if arrangement.is_dependent:
        yield "Rows resemble their neighbours, so the rate was set on whole stretches of rows."
    if len(arrangement.counters):
        names = _some([schema.names[column] for column in arrangement.counters])
        yield f"Not judged, as it only moves one way down the table: {names}."

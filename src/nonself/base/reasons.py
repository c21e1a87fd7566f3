"""Why a row stands out, in the user's units."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from nonself.data.schema import UNSEEN, Schema

_DIGITS = [f"%.{digits}g" for digits in range(18)]
_FEW, _LOWEST = 8, np.float64(-1e308)  # a few are found sooner than all are sorted


class Reason(NamedTuple):
    """One column that drove a score. None is an empty cell; `share` is its part of the blame."""

    column: str
    seen: float | str | None
    expected: float | str | None
    share: float
    context: str = ""

    def __str__(self) -> str:
        column, seen, expected, _, context = self
        if (first := spell(seen)) == (second := spell(expected)):
            first, second = spell(seen, 12), spell(expected, 12)
        return f"{column} = {first} (expected {second}{context and ' '}{context})"


class Reasons(str):
    """A row's reasons as the text of one cell, which still knows its `parts`."""

    parts: tuple[Reason, ...]

    def __new__(cls, parts: Sequence[Reason]) -> Self:
        text = super().__new__(cls, join_reasons(parts))
        text.parts = tuple(parts)
        return text

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Reasons, (self.parts,)


def as_cells(explained: Sequence[Sequence[Reason]]) -> np.ndarray:
    """The reasons of several rows as a column of a scored table."""
    return np.fromiter(map(Reasons, explained), object, len(explained))


def spell(value: float | str | None, digits: int = 4) -> str:
    """Write a value for a person to read."""
    if value is None:
        return "empty"
    if isinstance(value, str):
        return value
    text = _DIGITS[digits] % value
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e15 else text


def join_reasons(reasons: Sequence[object]) -> str:
    return "; ".join(map(str, reasons))


def highest(amounts: np.ndarray, top: int) -> np.ndarray:
    """For each row, the places of its `top` amounts, from the highest. Of equals, the first."""
    if not 0 < top <= _FEW:
        return np.argsort(-amounts, axis=1, kind="stable")[:, :top]
    left, rows = np.fmax(amounts, _LOWEST), np.arange(len(amounts))
    places = np.empty((len(amounts), min(top, amounts.shape[1])), dtype=np.intp)
    for at in range(places.shape[1]):
        places[:, at] = left.argmax(axis=1)
        left[rows, places[:, at]] = -np.inf
    return places


def rank_reasons(
    schema: Schema,
    table: Any,
    rows: np.ndarray,
    values: np.ndarray,
    blame: np.ndarray,
    expected: np.ndarray,
    top: int,
    groups: np.ndarray | None = None,
) -> list[list[Reason]]:
    """The `top` columns by `blame` for the `rows` of `table`, whose `values` are given.

    `groups` gives for each cell the category column on which its expected value rests, or -1.
    """
    shares = blame / np.maximum(blame.sum(axis=1, keepdims=True), 1e-300)
    order = highest(shares, top)
    seen, usual, shares = (np.take_along_axis(a, order, 1) for a in (values, expected, shares))
    # A column with a sliver of the leader's blame would only distract.
    is_told = shares >= 0.05 * shares[:, :1]
    lines, columns = is_told.nonzero()[0], order[is_told]
    seen_cells, usual_cells = (_decoded(schema, columns, a[is_told]) for a in (seen, usual))
    has_unseen = ((values == UNSEEN) & (schema.n_categories > 0)).any(axis=0)
    for column in np.flatnonzero(has_unseen).tolist():
        seen_cells[columns == column] = schema.texts(table, column)[rows[lines[columns == column]]]
    contexts = np.full(len(lines), "", dtype=object)
    if groups is not None:
        by = groups[lines, columns].astype(np.intp)
        for at in np.flatnonzero((by >= 0) & (values[lines, by] >= 0)).tolist():
            group = schema.decode(by[at], values[lines[at], by[at]])
            contexts[at] = f"where {schema.names[by[at]]} is {group}"
    names = [schema.names[column] for column in columns.tolist()]
    fields = names, seen_cells, usual_cells, shares[is_told].tolist(), contexts
    reasons = list(map(Reason._make, zip(*fields, strict=True)))
    ends = is_told.sum(axis=1).cumsum().tolist()
    return [reasons[start:end] for start, end in pairwise([0, *ends])]


def _decoded(schema: Schema, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    cells = values.astype(object)
    for at in np.flatnonzero((schema.n_categories[columns] > 0) | np.isnan(values)).tolist():
        cells[at] = schema.decode(columns[at], values[at])
    return cells

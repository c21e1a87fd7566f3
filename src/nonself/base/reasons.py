"""Why a row stands out, in the user's units."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nonself.data.schema import UNSEEN, Schema

_DIGITS = [f".{digits}g" for digits in range(18)]


class Reason(NamedTuple):
    """One column that drove a score. None is an empty cell; `share` is its part of the blame."""

    column: str
    seen: float | str | None
    expected: float | str | None
    share: float
    context: str = ""

    def __str__(self) -> str:
        seen, expected = spell(self.seen), spell(self.expected)
        if seen == expected:
            seen, expected = spell(self.seen, 12), spell(self.expected, 12)
        return f"{self.column} = {seen} (expected {expected}{self.context and ' '}{self.context})"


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
    text = format(value, _DIGITS[digits])
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e15 else text


def join_reasons(reasons: Sequence[object]) -> str:
    return "; ".join(map(str, reasons))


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
    order = np.argsort(-shares, axis=1, kind="stable")[:, :top]
    unseen = ((values == UNSEEN) & (schema.n_categories > 0)).any(axis=0)
    texts = {at: schema.texts(table, at)[rows] for at in np.flatnonzero(unseen).tolist()}
    picked = [np.take_along_axis(a, order, axis=1).tolist() for a in (values, expected, shares)]
    by = np.full(order.shape, -1) if groups is None else np.take_along_axis(groups, order, axis=1)
    picked.append(by.astype(np.intp).tolist())

    def context(row: int, column: int) -> str:
        if column < 0 or not values[row, column] >= 0:
            return ""
        return f"where {schema.names[column]} is {schema.decode(column, values[row, column])}"

    return [
        [
            Reason(
                schema.names[column],
                texts[column][row] if column in texts else schema.decode(column, seen),
                schema.decode(column, usual),
                share,
                context(row, group),
            )
            for column, seen, usual, share, group in zip(*line, strict=True)
            # A column with a sliver of the leader's blame would only distract.
            if share >= 0.05 * line[3][0]
        ]
        for row, line in enumerate(zip(order.tolist(), *picked, strict=True))
    ]

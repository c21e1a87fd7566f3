"""What rules can say of a scored row: its cells, its verdict and its first reason."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nonself.base.kinds import SequenceModel
from nonself.base.reasons import Reason, Reasons
from nonself.data.schema import UNSEEN, Schema
from nonself.detectors.ordered.wording import manner_of
from nonself.detectors.sequences.detector import Stretch

VERDICT, CAUSE = "verdict", "cause"
_VALUES = "values"
_LONGEST = 80
_MOST_CATEGORIES = 24


def schema_of(model: Any) -> Schema | None:
    """The columns that a detector learned from. One of sequences has none."""
    return None if isinstance(model, SequenceModel) else model.schema_


def as_frame(schema: Schema | None, X: Any) -> pl.DataFrame:
    """An array or any data frame as a Polars frame that `schema` reads in the same way."""
    if isinstance(X, pl.DataFrame):
        return X
    if schema is None:
        return pl.DataFrame({"row": np.arange(len(X))})
    return frame_of(schema, schema.read(X), partial(schema.texts, X))


def frame_of(
    schema: Schema, values: np.ndarray, texts: Callable[[int], np.ndarray]
) -> pl.DataFrame:
    """A frame of the schema's matrix, where `texts` gives a column of categories as written."""
    names = schema.input_names or [f"x{at}" for at in range(schema.width)]
    cells: dict[str, Any] = {name: pl.repeat(None, len(values), eager=True) for name in names}
    for at, name in enumerate(schema.names):
        cells[name] = texts(at).tolist() if schema.categories[at] else values[:, at]
    return pl.DataFrame(cells, strict=False)


def read_traits(
    schema: Schema | None, frame: pl.DataFrame, assessed: Mapping[str, np.ndarray], rows: np.ndarray
) -> pl.DataFrame:
    """The traits of the `rows` of `frame`, for `unpack`."""
    values, texts = read_cells(schema, frame[rows])
    return pack(schema, values, texts, assessed["verdict"][rows], reasons_at(assessed, rows))


def read_cells(schema: Schema | None, frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The schema's matrix, and its columns of categories as text, unseen ones included."""
    if schema is None or not len(frame):
        values = np.empty((len(frame), len(schema.names) if schema else 0))
    else:
        values = schema.read(frame)
    texts = category_texts(schema, values)
    for place, at in enumerate(_categories(schema)):
        if schema and (unseen := values[:, at] == UNSEEN).any():
            texts[unseen, place] = schema.texts(frame, at)[unseen]
    return values, texts


def category_texts(schema: Schema | None, values: np.ndarray) -> np.ndarray:
    """The known categories in a schema's matrix as text, and None for the rest."""
    columns = _categories(schema)
    texts = np.empty((len(values), len(columns)), dtype=object)
    for place, (at, known) in enumerate(columns.items()):
        codes = np.nan_to_num(values[:, at], nan=UNSEEN).astype(np.intp)
        texts[:, place] = np.array([*known, None], dtype=object)[codes]
    return texts


def pack(
    schema: Schema | None,
    values: np.ndarray,
    texts: np.ndarray,
    verdicts: np.ndarray,
    reasons: np.ndarray,
) -> pl.DataFrame:
    """Cells, verdicts and first causes as one frame, for `unpack`.

    All numbers share one column, as a column for each is slow where rows are few.
    """
    written = {VERDICT: verdicts.tolist(), CAUSE: list(map(first_cause, reasons))}
    written |= dict(zip(map(str, _categories(schema)), texts.T.tolist(), strict=True))
    traits = pl.DataFrame(written, dict.fromkeys(written, pl.String), strict=False)
    if schema is None:
        return traits
    numbers = pl.Series(_VALUES, values.ravel())
    return traits.with_columns(numbers.reshape((-1, values.shape[1])))


def unpack(
    schema: Schema | None, packed: pl.DataFrame, wanted: Collection[str] | None = None
) -> pl.DataFrame:
    """A column of floats or text for each trait, or of the numbers just those that are `wanted`.

    An empty cell is null. A learned column is named by its position, so that no user's name can
    clash with `VERDICT` or `CAUSE`.
    """
    if schema is None:
        return packed
    values = packed[_VALUES].to_numpy().reshape(len(packed), len(schema.names))
    places = np.flatnonzero(schema.n_categories == 0).tolist()
    numbers = [
        pl.Series(str(at), values[:, at], nan_to_null=True)
        for at in places
        if wanted is None or str(at) in wanted
    ]
    return pl.DataFrame([*numbers, *packed.drop(_VALUES).get_columns()])


def reasons_at(assessed: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    if "reasons" not in assessed:
        return np.full(len(rows), "", dtype=object)
    return assessed["reasons"][rows].astype(object)


def parts_of(reasons: Any) -> tuple[Any, ...]:
    """The single reasons in one cell of `assess`. Plain text counts as one."""
    if isinstance(reasons, Reasons):
        return reasons.parts
    if isinstance(reasons, list | tuple):
        return tuple(reasons)
    return (reasons,) if reasons else ()


def blame_of(reasons: Any) -> dict[str, float]:
    """A row's causes, strongest first, with their shares of the blame.

    A cause is a reason without its figures, so that rows can share it: "flow too low".
    """
    return {
        _cause(part): part.share if isinstance(part, Reason | Stretch) else 1.0
        for part in parts_of(reasons)
    }


def first_cause(reasons: Any) -> str | None:
    return _cause(parts[0]) if (parts := parts_of(reasons)) else None


def shorten(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def _categories(schema: Schema | None) -> dict[int, list[str]]:
    return {at: known for at, known in enumerate(schema.categories if schema else ()) if known}


def _cause(reason: Any) -> str:
    if isinstance(reason, Stretch):
        return f"foreign stretch '{shorten(reason.text)}'"
    if not isinstance(reason, Reason):
        return str(reason)
    seen, expected = reason.seen, reason.expected
    if reason.context and (manner := manner_of(reason)):
        return f"{reason.column} {manner}"
    if seen is None:
        return f"{reason.column} empty"
    if isinstance(seen, str) or isinstance(expected, str | None) or seen == expected:
        return f"{reason.column} unusual"
    return f"{reason.column} too {'high' if seen > expected else 'low'}"


def commonest(texts: pl.Series) -> list[str]:
    """The commonest categories of a trait, in an order that does not depend on that of the rows."""
    counts = texts.drop_nulls().rename("text").value_counts()
    return counts.sort("count", "text", descending=[True, False])["text"][
        :_MOST_CATEGORIES
    ].to_list()

"""Numbers that a frame holds as text, read by the same rule as a file's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nonself.data.numerals import TRUTH, check_unit, read_numeral

Coded = tuple[np.ndarray, list[str | None]]  # as `factorize` gives a column
_ONE_BY_ONE = 500  # fewer distinct cells are not worth the fixed cost of Polars
_SAMPLE = 100


class Notation(NamedTuple):
    """How a column's numbers were written: its decimal mark, and its unit or currency."""

    mark: str | None = None
    unit: str | None = None


def learn_notations(columns: Mapping[str, Coded], forced: Any = ()) -> dict[str, Notation]:
    """The columns that hold numbers, or are `forced` to. A stray word among them is an error."""
    likely = [name for name in columns if name in forced or _has_numerals(*columns[name])]
    if not likely:
        return {}
    from nonself.data import notation

    evidence = {name: notation.NumberEvidence() for name in likely}
    found = {name: notation.survey(_cells(*columns[name]), [evidence[name]]) for name in likely}
    numbers = {
        name: seen
        for name, seen in evidence.items()
        if name in forced or (seen.holds_numbers and seen.unit != TRUTH)
    }
    table = list(numbers.values())
    for name, seen in numbers.items():
        settled = notation.settle(found[name], [seen], table=table)
        notation.checked_values(settled, [seen], [name], range(1, settled.height + 1))
    return {name: Notation(seen.mark, seen.measure) for name, seen in numbers.items()}


def read_number(text: str, written: Notation) -> float | None:
    """One cell that is written as in training, or None if it takes the whole column to tell."""
    point, comma, filled, unit, currency = read_numeral(text)
    if not filled:
        return np.nan
    if (unit or currency or written.unit) != written.unit:
        return None
    if written.mark is None and point is not None and comma is not None and abs(point) > abs(comma):
        return None
    return comma if written.mark == "," else point


def read_numbers(column: Coded, name: str, written: Notation) -> np.ndarray:
    """A column that was learned as numbers. It may show a decimal mark of its own."""
    codes, texts = column
    if len(texts) <= _ONE_BY_ONE:
        numbers = [read_number(text or "", written) for text in texts]
        if None not in numbers:
            return np.array(numbers, dtype=float)[codes]
    from nonself.data import notation

    seen = notation.NumberEvidence()
    found = notation.survey(_cells(codes, texts), [seen])
    if written.unit in seen.units:  # so that the cell in another unit is the one that is named
        seen.fixed_unit = written.unit
    if not seen.shown_mark:
        seen.mark = written.mark or (None if seen.counts["doubtful ,"] else ".")
    settled = notation.settle(found, [seen])
    values = notation.checked_values(settled, [seen], [name], range(1, len(codes) + 1))
    check_unit(name, seen.measure, written.unit)
    return values.to_numpy()


def _has_numerals(codes: np.ndarray, texts: list[str | None]) -> bool:
    """A look at a few rows, which spares most columns of words the survey."""
    sample = [texts[code] for code in codes[:: 1 + len(codes) // _SAMPLE].tolist()]
    filled = [cell for text in sample if (cell := read_numeral(text or "")).filled]
    n_words = sum(cell.unit == TRUTH or cell.point is cell.comma is None for cell in filled)
    return n_words <= 0.8 * len(filled)


def _cells(codes: np.ndarray, texts: list[str | None]) -> Any:
    import polars as pl

    return pl.Series(texts, dtype=pl.String).gather(codes)

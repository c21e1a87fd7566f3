"""Rows and tables as the engine takes them: numbers, in the order of a system's inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize, fold
from nonself.data.schema import UNSEEN, locate_columns
from nonself.fuzzy.terms import FuzzyVariable

_FLOAT = np.dtype(np.float64)


def read_inputs(table: Any, inputs: Sequence[FuzzyVariable]) -> np.ndarray:
    """Give one flat row or a table of rows as the engine takes it, in the order of `inputs`."""
    if isinstance(table, list | tuple | float | int):
        try:
            table = np.array(table, dtype=np.float64, ndmin=1)
        except TypeError, ValueError:
            table = np.array(table, dtype=object)
    if type(table) is np.ndarray and table.ndim in (1, 2):
        if table.shape[-1] != len(inputs):
            raise _wrong_width(table.shape[-1], inputs)
        if table.dtype is _FLOAT and table.flags.carray:
            return table
        if table.dtype.kind in "fiub":
            return np.array(table, dtype=np.float64, order="C")
        if table.ndim == 1:
            return read_inputs(table[None], inputs)[0]
    elif isinstance(table, Mapping) or (getattr(table, "ndim", 0) == 1 and hasattr(table, "keys")):
        keys = list(table.keys())
        cells = [np.asarray(table[keys[at]]) for at in locate_inputs(inputs, list(map(str, keys)))]
        if len({cell.shape for cell in cells if cell.ndim}) > 1:
            raise InputError("The inputs do not all have the same length.")
        kind = None if all(cell.dtype.kind in "fiub" for cell in cells) else object
        return read_inputs(np.stack(np.broadcast_arrays(*cells), axis=-1, dtype=kind), inputs)
    return _read_columns(Columns(table), inputs)


def _wrong_width(width: int, inputs: Sequence[FuzzyVariable]) -> InputError:
    names = ", ".join(variable.name for variable in inputs[:12])
    return InputError(f"A row needs {len(inputs)} value(s) ({names}), not {width}.")


def spellings(name: str) -> list[str]:
    """A name, and the same words joined in other ways: formats differ in the signs they allow."""
    words = re.findall(r"[^-_. ]+", name) or [name]
    return list(dict.fromkeys([name, *(gap.join(words) for gap in ("_", " ", "-", "", "."))]))


def locate_inputs(inputs: Sequence[FuzzyVariable], names: Sequence[str]) -> list[int]:
    """Find each input's column, under any of its spellings that is not another input's name."""
    present, own = set(map(fold, names)), {fold(variable.name) for variable in inputs}
    spare = present - own
    wanted = [
        name
        if fold(name) in present
        else next((other for other in spellings(name) if fold(other) in spare), name)
        for name in (variable.name for variable in inputs)
    ]
    return locate_columns(wanted, names)


def _read_columns(columns: Columns, inputs: Sequence[FuzzyVariable]) -> np.ndarray:
    if columns.names is None and columns.width != len(inputs):
        raise _wrong_width(columns.width, inputs)
    positions = locate_inputs(inputs, columns.names) if columns.names else range(len(inputs))
    values = np.empty((columns.n_rows, len(inputs)))
    for at, (variable, position) in enumerate(zip(inputs, positions, strict=True)):
        if variable.categories is None and columns.storage(position) == "number":
            values[:, at] = columns.numbers([position])[:, 0]
            continue
        codes, texts = factorize(columns.cells(position))
        known = {fold(text): code for code, text in enumerate(variable.categories or ())}
        numbers = np.full(len(texts), np.nan)
        for code, text in enumerate(texts):
            if text is not None and fold(text) not in MISSING_WORDS:
                try:
                    word = {"true": "1", "false": "0"}.get(fold(text), text)
                    numbers[code] = known.get(fold(text), UNSEEN) if known else float(word)
                except ValueError:
                    row = np.argmax(codes == code) + 1
                    raise InputError(
                        f"{variable.name!r} takes numbers, but row {row} has {text!r}."
                    ) from None
        values[:, at] = numbers[codes]
    return values

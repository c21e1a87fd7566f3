"""The cells of statements as amounts and firms."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text

# What vendors write where they have no amount, beside the words that are empty in any table.
_PLACEHOLDERS = {"none", "nm", "n/m", "nil", "upgrade", "\u2013", "\u2014", "\u2014\u2014"}
_SHORTENED = re.compile(r"(.*\d) ?([KMBT])(\)?)")
_POWERS = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}


def parse_amounts(cells: Sequence[Any], decimal: str | None) -> list[float | None]:
    """NaN for a blank and None for a word. "1.2B" is 1,200,000,000."""
    cells = [cell if type(cell) in (int, float) else as_text(cell) for cell in cells]
    if not any(type(cell) is str for cell in cells):
        return [np.nan if cell is None else float(cell) for cell in cells]
    powers = {}
    for at, cell in enumerate(cells):
        if type(cell) is str and not cell[-1].isdigit():
            if cell.lower() in _PLACEHOLDERS:
                cells[at] = None
            elif short := _SHORTENED.fullmatch(cell):
                cells[at], powers[at] = short[1] + short[3], _POWERS[short[2]]
    amounts = io.parse_numbers(cells, decimal=decimal, amounts=True)
    for at, power in powers.items():
        if (amount := amounts[at]) is not None:
            amounts[at] = amount * power
    return amounts


def read_amounts(
    columns: Columns, names: list[str], decimal: str | None, required: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """The named columns as numbers. Blank and infinite cells are NaN.

    A column of nothing but words holds no item, and is left out unless it is `required`.
    """
    places = {name: at for at, name in enumerate(columns.names or ())}
    texts = [name for name in names if columns.storage(places[name]) != "number"]
    cells = [cell for name in texts for cell in columns.cells(places[name]).to_list()]
    parsed, found, n_rows = parse_amounts(cells, decimal), {}, columns.n_rows
    for at, name in enumerate(texts):
        own = parsed[at * n_rows : (at + 1) * n_rows]
        values = np.array(own, dtype=float)
        if None not in own:
            found[name] = values
        elif name in required or not np.isnan(values).all():
            row = own.index(None)
            raise InputError(
                f"Column {name!r} holds numbers, but row {row + 1} has "
                f"{cells[at * n_rows + row]!r}. Correct or empty that cell."
            )
    found |= {name: columns.numbers([places[name]])[:, 0] for name in names if name not in texts}
    read = {name: found[name] for name in names if name in found}
    return {
        name: np.where(np.isinf(amounts), np.nan, amounts) if np.isinf(amounts).any() else amounts
        for name, amounts in read.items()
    }


def read_firms(cells: Any) -> np.ndarray:
    """A number for each row's firm, whatever its case and spacing, or 0 where it is blank.

    The same name gets the same number in every batch of a table.
    """
    native = cells if isinstance(cells, pl.Series) else cells.to_native()
    if hasattr(native, "factorize"):
        codes, distinct = native.factorize()  # pandas gives -1 for a blank
        return _hash(pl.Series([*map(str, distinct.tolist()), ""]))[codes]
    names = native if isinstance(native, pl.Series) else pl.Series(cells.to_list())
    names = names.fill_nan(None) if names.dtype.is_float() else names
    # A firm's years usually follow each other, so each run of them is folded only once.
    changed = names.ne_missing(names.shift())
    starts = np.flatnonzero(np.append(True, changed[1:].to_numpy())[: len(names)])
    return _hash(names.gather(starts).cast(pl.String)).repeat(np.diff(starts, append=len(names)))


def _hash(names: pl.Series) -> np.ndarray:
    folded = names.fill_null("")
    if folded.str.contains("[^ -~]|  ").any():  # most tables can be spared this
        folded = folded.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    folded = folded.str.strip_chars().str.to_lowercase()
    return np.where((folded == "").to_numpy(), 0, folded.hash().to_numpy())

"""The cells of statements as amounts, years and firms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, as_text, factorize

_YEAR = re.compile(r"(?<!\d)(?:1[89]|2[01])\d\d(?!\d)|^(?:19|20)\d\d(?=[01]\d[0-3]\d$)")
_SHORT_YEAR = re.compile(
    r"(?:fy ?'?|(?:\d\d?[ -])?[a-z]{3,9}[ -]'?|\d\d?[./-]\d\d?[./-])(\d\d)", re.IGNORECASE
)


def parse_amounts(cells: Sequence[Any], decimal: str | None) -> list[float | None]:
    """NaN for a blank and None for a word."""
    cells = [cell if type(cell) in (int, float) else as_text(cell) for cell in cells]
    return io.parse_numbers(cells, decimal=decimal, amounts=True)


def read_amounts(columns: Columns, names: list[str], decimal: str | None) -> list[np.ndarray]:
    """The named columns as numbers. Blank and infinite cells are NaN."""
    places = {name: at for at, name in enumerate(columns.names or ())}
    texts = [name for name in names if columns.storage(places[name]) != "number"]
    cells = [cell for name in texts for cell in columns.cells(places[name]).to_list()]
    parsed = parse_amounts(cells, decimal) if cells else []
    if None in parsed:
        column, row = divmod(at := parsed.index(None), columns.n_rows)
        raise InputError(
            f"Column {texts[column]!r} holds numbers, but row {row + 1} has {cells[at]!r}. "
            "Correct or empty that cell."
        )
    found = dict(zip(texts, np.array(parsed).reshape(len(texts), columns.n_rows), strict=True))
    amounts = [found[n] if n in found else columns.numbers([places[n]])[:, 0] for n in names]
    return [np.where(np.isinf(one), np.nan, one) if np.isinf(one).any() else one for one in amounts]


def year_of(text: str) -> int | None:
    """The year in 2023, FY23, 2022/23, Dec-23 or a date in any order."""
    if found := _YEAR.findall(text):
        following = re.fullmatch(rf"\D*{found[0]}[/-]0?{(int(found[0]) + 1) % 100}", text)
        return int(found[-1]) + bool(following)
    if short := _SHORT_YEAR.fullmatch(text):
        return int(short[1]) + (2000 if int(short[1]) < 70 else 1900)
    return None


def read_years(columns: Columns, position: int, name: str) -> np.ndarray:
    """Each row's year, or NaN. Periods may also be numbered from 0 or 1."""
    if columns.storage(position) == "number":
        years = columns.numbers([position])[:, 0]
        if not ((years < 0) | (years >= 2200) | (np.abs(years - years.round()) > 0)).any():
            return years
    codes, texts = factorize(columns.cells(position))
    known = np.full(len(texts), np.nan)
    for at, text in enumerate(texts):
        if text is not None and text.casefold() not in MISSING_WORDS:
            year = int(text) if text.isdecimal() and len(text) < 4 else year_of(text)
            if year is None:
                raise InputError(
                    f"Column {name!r} is taken for the year, but row {np.argmax(codes == at) + 1} "
                    f"has {text!r}. Correct it, or map the column to 'other'."
                )
            known[at] = year
    return known[codes]


def read_firms(cells: Any) -> np.ndarray:
    """A number for each row's firm, whatever its case and spacing, or 0 where it is blank.

    The same name gets the same number in every batch of a table.
    """
    native = cells.to_native()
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

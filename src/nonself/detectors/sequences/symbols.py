"""Strings and token lists as one flat array of symbol codes."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text
from nonself.data.schema import locate_columns
from nonself.kernels.compiling import kernel
from nonself.persist.archive import Saved, Storable, require

_SEPARATORS = str.maketrans(",;|", "   ")
_SAMPLE = 2_000
_LETTERS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Sequences:
    """Sequence `i` is `codes[bounds[i] : bounds[i + 1]]`."""

    codes: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of_lengths(cls, codes: np.ndarray, lengths: np.ndarray) -> Sequences:
        return cls(codes, np.append(0, np.cumsum(lengths, dtype=np.intp)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def positions(self) -> np.ndarray:
        """Each symbol's position within its own sequence."""
        return np.arange(len(self.codes)) - self.bounds[:-1].repeat(self.lengths)

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """For each sequence, the sum of an amount given for each symbol."""
        return np.diff(np.append(0, amounts.cumsum())[self.bounds])

    def between(self, first: int, stop: int) -> Sequences:
        bounds = self.bounds[first : stop + 1]
        return Sequences(self.codes[bounds[0] : bounds[-1]], bounds - bounds[0])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, rows: np.ndarray) -> Sequences:
        lengths = self.lengths[rows]
        picked = Sequences.of_lengths(np.empty(lengths.sum(), self.codes.dtype), lengths)
        _gather(self.codes, self.bounds[:-1][rows], picked.codes, picked.bounds)
        return picked


@kernel
def _gather(codes: np.ndarray, starts: np.ndarray, picked: np.ndarray, bounds: np.ndarray) -> None:
    for row in range(len(starts)):
        source, target = codes[starts[row] :], picked[bounds[row] : bounds[row + 1]]
        for at in range(len(target)):
            target[at] = source[at]


class Alphabet(Storable):
    """The symbols of the training sequences. Any other symbol gets the code `len(symbols)`.

    Attributes
    ----------
    symbols : each as text, in the order of their codes
    splits : whether a string is a list of tokens, rather than of characters
    """

    _saved = Saved("alphabet", "splits symbols")

    def __init__(self, rows: list[Any], tokens: bool | str, more: Iterable[Any]) -> None:
        self.splits = _holds_tokens(rows) if tokens == "auto" else bool(tokens)
        text = self._as_text(rows)
        own = chain.from_iterable(self._as_symbols(rows)) if text is None else _letters(text)
        found = _distinct(chain(more, own))
        self.symbols = sorted({_spell(symbol) for symbol in found})
        if not self.symbols:
            raise InputError("Every sequence is empty: there is nothing to learn.")

    def encode(self, rows: list[Any]) -> Sequences:
        codes, text = _Codes(self.symbols), self._as_text(rows)
        if text is None:
            rows = self._as_symbols(rows)
            try:
                flat = np.fromiter(map(codes.__getitem__, chain.from_iterable(rows)), np.int32)
            except TypeError as error:
                raise InputError("Each token must be a string or a number.") from error
        else:
            letters = [symbol for symbol in self.symbols if len(symbol) == 1]
            table = np.full(max(map(ord, letters), default=0) + 2, len(self.symbols), np.int32)
            table[list(map(ord, letters))] = [codes[letter] for letter in letters]
            flat = np.empty(len(text), np.int32)
            for part, points in _code_points(text):
                table.take(points, mode="clip", out=flat[part])
        return Sequences.of_lengths(flat, np.fromiter(map(len, rows), np.intp, len(rows)))

    def excerpt(self, row: Any, start: int, stop: int) -> str:
        """Part of one of the user's sequences, as text."""
        part = self._as_symbols([row])[0][start:stop]
        return part if isinstance(part, str) else " ".join(map(_spell, part))

    def decode(self, codes: Iterable[int]) -> str:
        is_letters = not self.splits and all(len(symbol) == 1 for symbol in self.symbols)
        return ("" if is_letters else " ").join(self.symbols[code] for code in codes)

    def _as_text(self, rows: list[Any]) -> str | None:
        """The rows end to end, if all are strings of characters."""
        try:
            return None if self.splits else "".join(rows)
        except TypeError:
            return None

    def _as_symbols(self, rows: list[Any]) -> list[Any]:
        split = _split if self.splits else str
        return [split(row) if isinstance(row, str) else _as_list(row) for row in rows]

    def _check_state(self) -> None:
        require(self.symbols and all(isinstance(one, str) for one in self.symbols), "symbols")


class _Codes(dict[Any, int]):
    """A symbol's code, whether it comes as 5, 5.0 or "5"."""

    def __init__(self, symbols: list[str]) -> None:
        super().__init__(zip(symbols, range(len(symbols)), strict=True))
        self._unknown = len(symbols)

    def __missing__(self, symbol: Any) -> int:
        return self.setdefault(symbol, self.get(_spell(symbol), self._unknown))


def read_rows(X: Any, column: str | None) -> tuple[list[Any], str | None]:
    """The sequences of a list, an array, a series or a table, and the name of their column."""
    if isinstance(X, str | bytes) or not (isinstance(X, Iterable) or hasattr(X, "columns")):
        raise InputError("Expected a list of sequences. For a single one, pass [sequence].")
    if hasattr(X, "columns"):
        table = Columns(X)
        names = table.names or []
        if table.width == 1 and (column is None or not names):
            return table.cells(0).to_list(), names[0] if names else None
        if column is None:
            raise InputError(
                f"The table has {table.width} columns: name the one that holds the sequences, "
                "with column=."
            )
        position = locate_columns([column], names)[0]
        return table.cells(position).to_list(), names[position]
    series = nw.from_native(X, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.to_list(), series.name if isinstance(series.name, str) else None
    if isinstance(X, np.ndarray):
        return (X[:, 0] if X.shape[1:] == (1,) else X).tolist(), None
    return list(X), None


def _code_points(text: str) -> Iterator[tuple[slice, np.ndarray]]:
    """A part at a time, which stays in the processor's cache."""
    for start in range(0, len(text), _LETTERS_AT_ONCE):
        part = slice(start, start + _LETTERS_AT_ONCE)
        yield part, np.frombuffer(text[part].encode("utf-32-le", "surrogatepass"), dtype=np.int32)


def _letters(text: str) -> Iterator[str]:
    is_seen = np.zeros(sys.maxunicode + 1, dtype=bool)
    for _, points in _code_points(text):
        is_seen[points.astype(np.intp)] = True
    return map(chr, np.flatnonzero(is_seen).tolist())


def _split(text: str) -> list[str]:
    return text.translate(_SEPARATORS).split()


def _holds_tokens(rows: list[Any]) -> bool:
    """Whether the rows are lists, or strings of separated words that keep recurring."""
    sample = rows[:: 1 + len(rows) // _SAMPLE]
    texts = [_split(row) for row in sample if isinstance(row, str)]
    if not texts:
        return True
    words = list(chain.from_iterable(texts))
    return len(words) >= 2 * len(texts) and 3 * len(set(words)) <= len(words)


def _as_list(row: Any) -> Any:
    if isinstance(row, list | tuple | bytes):
        return row
    if isinstance(row, Iterable):
        return row.tolist() if isinstance(row, np.ndarray) else list(row)
    if as_text(row) is None:
        return ""
    raise InputError(
        f"Each sequence must be a string or a list of tokens, not {row!r}. "
        "Read a column of digits as text."
    )


def _distinct(symbols: Iterable[Any]) -> set[Any]:
    try:
        return set(symbols)
    except TypeError as error:
        raise InputError("Each token must be a string or a number.") from error


def _spell(symbol: Any) -> str:
    return str(symbol) if isinstance(symbol, str) else as_text(symbol) or ""

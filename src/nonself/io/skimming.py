"""Check that a block's numbers are plain ones, for a tenth of what it costs to parse them.

A sample wants few of a long table's rows, and yet each column's type rests on all of them.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.lanes import bits_below, bits_equal, count_bits, load, zeros_above, zeros_below

_OTHER, _WHOLE, _FRACTION = range(3)
_NEWLINE, _QUOTE, _MINUS, _PLUS, _ZERO, _SMALL_E, _CAPITAL_E = b'\n"-+0eE'
_WINDOW = 32  # bytes: a longer cell is no plain number


class Skim(NamedTuple):
    """What is known of a block.

    Attributes
    ----------
    starts : where each row starts, and last where the text ends
    n_filled : how many numbers each column has
    others : the rows again, with a cell "x" and then just the columns that have no plain type
    """

    starts: np.ndarray
    n_filled: np.ndarray
    others: bytes


def skim(text: bytes, separator: str, mark: str, types: list[Any], words: list[str]) -> Skim | None:
    """None unless each row is whole and has a number, and each number is plainly of its type.

    For each column, `types` has Int64, Float64 or None, and `words` how it marks an empty cell.
    """
    if not text.endswith(b"\n"):  # which keeps the kernel within bounds
        return None
    forms = np.array([{pl.Int64: _WHOLE, pl.Float64: _FRACTION}.get(of, _OTHER) for of in types])
    spelled = np.array([word.encode() for word in words], f"S{_WINDOW}")[:, None].view(np.uint8)
    tail = np.frombuffer(text[-_WINDOW:].rjust(_WINDOW) + bytes(_WINDOW), np.uint8)
    # Of these two, only what is used takes up memory.
    starts, others = np.empty(len(text) // len(types) + 1, np.intp), np.empty(len(text) + 1, "u1")
    n_empty, signs = np.zeros(len(types), np.intp), (ord(separator), ord(mark))
    codes = np.frombuffer(text, np.uint8)
    n_rows, size = _skim(codes, tail, *signs, forms, _runs(forms), spelled, starts, n_empty, others)
    if n_rows <= 0:
        return None
    return Skim(starts[: n_rows + 1].copy(), n_rows - n_empty, others[:size].tobytes())


def _runs(forms: np.ndarray) -> np.ndarray:
    """For each column, how many in a row have its form, from it on."""
    ends = np.append(np.flatnonzero(np.diff(forms)) + 1, len(forms))
    return np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(len(forms))


@kernel
def _skim(
    text: np.ndarray,
    tail: np.ndarray,
    separator: int,
    mark: int,
    forms: np.ndarray,
    runs: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    n_empty: np.ndarray,
    others: np.ndarray,
) -> tuple[int, int]:
    """Give the number of rows, or -1, and the size of `others`."""
    at = n_rows = size = starts[0] = 0
    last_window = len(text) - _WINDOW
    while at < len(text):
        column, has_number, others[size] = 0, False, ord("x")
        size += 1
        while column < len(forms):
            form, count = forms[column], 1
            if form == _OTHER:
                others[size] = separator
                end = _copy_cell(text, at, separator, others[size + 1 :])
                size += 1 + end - at
            else:
                if at <= last_window:
                    codes = load(text, at, _WINDOW)
                else:
                    codes = load(tail, at - last_window, _WINDOW)
                ends = _cell_ends(codes, separator, runs[column])
                if not ends:
                    return -1, 0
                faults = _faults(codes, ends, mark, form)
                ends_before = ends & (faults & -faults) - 1
                if ends_before:
                    has_number, count = True, count_bits(ends_before)
                    end = at + 63 - zeros_above(ends_before)
                else:
                    end = at + zeros_below(ends)
                    if end > at and not _is_word(text[at:end], words[column]):
                        return -1, 0
                    n_empty[column] += 1
            column, at = column + count, end + 1
            if text[end] != (separator if column < len(forms) else _NEWLINE):
                return -1, 0
        if not has_number:
            return -1, 0
        n_rows += 1
        starts[n_rows], others[size] = at, _NEWLINE
        size += 1
    return n_rows, size


@inner_kernel
def _cell_ends(codes: Any, separator: int, most: int) -> int:
    """A bit for the end of each of the first cells of one row."""
    newlines = bits_equal(codes, _NEWLINE)
    ends = (bits_equal(codes, separator) | newlines) & (newlines ^ newlines - 1)
    while count_bits(ends) > most:
        ends ^= 1 << 63 - zeros_above(ends)
    return ends


@inner_kernel
def _faults(codes: Any, ends: int, mark: int, form: int) -> int:
    """A bit within or at the end of each cell that is not like -12, or else like 1.5 or 1e-05."""
    body, firsts = (1 << 63 - zeros_above(ends)) - 1 & ~ends, ends << 1 | 1
    digits = bits_below(codes, _ZERO + 10) & ~bits_below(codes, _ZERO) & body
    minus = bits_equal(codes, _MINUS)
    rest, unfinished = body & ~digits & ~(minus & firsts), ends & ~(digits << 1)
    if form == _WHOLE:  # 007 is a code, and so is a run of 16 digits
        padded = bits_equal(codes, _ZERO) & ~(digits << 1) & digits >> 1
        for step in (1, 2, 4, 8):
            digits &= digits >> step
        return unfinished | rest | (padded & body) | digits
    points = bits_equal(codes, mark) & body
    powers = (bits_equal(codes, _SMALL_E) | bits_equal(codes, _CAPITAL_E)) & body & digits << 1
    signs = (minus | bits_equal(codes, _PLUS)) & powers << 1
    # A sum carries from a cell's first such mark to its end, and leaves the later ones set.
    repeated = (body + (points | powers)) & points | (body + powers) & powers
    return unfinished | rest & ~(points | powers | signs) | repeated


@inner_kernel
def _is_word(cell: np.ndarray, word: np.ndarray) -> bool:
    for at in range(len(cell)):
        if cell[at] != word[at]:
            return False
    return word[len(cell)] == 0


@inner_kernel
def _copy_cell(text: np.ndarray, start: int, separator: int, target: np.ndarray) -> int:
    """Give where the cell ends, or its start if its quote is never closed."""
    end, is_quoted = start, False
    while end < len(text) - 1 and (is_quoted or (text[end] != separator and text[end] != _NEWLINE)):
        target[end - start], is_quoted = text[end], is_quoted != (text[end] == _QUOTE)
        end += 1
    return start if is_quoted else end

"""Add cells to lines of delimited text, without parsing and spelling their own cells again."""

import numpy as np

from nonself.io.original import Text
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.lanes import bits_equal, load, store, zeros_below

_NEWLINE, _QUOTE = b'\n"'
_STRIDE = 32


def side_by_side(left: Text, right: Text, n_rows: int, separator: str) -> memoryview:
    """Each of the `n_rows` of `left`, followed by the same row of `right`."""
    joined = np.empty(len(left) + len(right), np.uint8)
    lefts, rights = np.frombuffer(left, np.uint8), np.frombuffer(right, np.uint8)
    if _interleave(lefts, rights, ord(separator), joined) != n_rows:
        raise ValueError(f"The texts do not both have {n_rows} rows.")
    return joined.data


@kernel
def _interleave(left: np.ndarray, right: np.ndarray, separator: int, joined: np.ndarray) -> int:
    """Give the number of rows, or -1 if one side has more."""
    n_rows = in_left = in_right = 0
    while in_left < len(left) and in_right < len(right):
        in_left = _copy_row(left, in_left, joined, in_right)
        joined[in_left + in_right - 1] = separator
        in_right = _copy_row(right, in_right, joined, in_left)
        n_rows += 1
    return n_rows if in_left + in_right == len(joined) else -1


@inner_kernel
def _copy_row(source: np.ndarray, at: int, target: np.ndarray, shift: int) -> int:
    """Copy from `at` to the end of a row, and give that end. A few more bytes may go along."""
    is_quoted = False
    while at < len(source):
        if at + _STRIDE < len(source):
            codes = load(source, at, _STRIDE)
            store(target, at + shift, codes)
            stops = bits_equal(codes, _NEWLINE) | bits_equal(codes, _QUOTE)
            plain = min(zeros_below(stops), _STRIDE)
            at += plain
            if plain == _STRIDE:
                continue
        code = target[at + shift] = source[at]
        at, is_quoted = at + 1, is_quoted != (code == _QUOTE)
        if code == _NEWLINE and not is_quoted:
            break
    return at

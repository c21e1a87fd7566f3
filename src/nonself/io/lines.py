"""Add cells to lines of delimited text, without parsing and spelling their own cells again."""

import numpy as np

from nonself.io.original import Text
from nonself.kernels.compiling import inner_kernel, kernel

_NEWLINE, _QUOTE = b'\n"'
_ONES, _HIGH_BITS, _NEWLINES = (np.uint64(code * 0x0101010101010101) for code in (1, 128, _NEWLINE))


def side_by_side(left: Text, right: Text, n_rows: int, separator: str) -> memoryview:
    """Each of the `n_rows` of `left`, followed by the same row of `right`."""
    joined = np.empty(len(left) + len(right), np.uint8)
    lefts, rights = np.frombuffer(left, np.uint8), np.frombuffer(right, np.uint8)
    ends = _row_ends(lefts, n_rows), _row_ends(rights, n_rows)
    _interleave(lefts, rights, *ends, ord(separator), joined)
    return joined.data


def _row_ends(codes: np.ndarray, n_rows: int) -> np.ndarray:
    words = codes[: len(codes) // 8 * 8].view(np.uint64)
    ends = np.empty(n_rows, np.intp)
    if (count := _find_newlines(codes, words, ends)) != n_rows:  # some are inside quotes
        _find_newlines(codes, words, ends := np.empty(count, np.intp))
        ends = ends[np.flatnonzero(codes == _QUOTE).searchsorted(ends) % 2 == 0]
    if len(ends) != n_rows:
        raise ValueError(f"The text has {len(ends)} rows, not {n_rows}.")
    return ends + 1


@kernel
def _find_newlines(codes: np.ndarray, words: np.ndarray, places: np.ndarray) -> int:
    """Count them, and fill `places` as far as it goes. Eight bytes with none take one test."""
    count = 0
    for word in range(len(words) + 1):
        left = words[word] ^ _NEWLINES if word < len(words) else np.uint64(0)
        if (left - _ONES) & ~left & _HIGH_BITS:  # some byte is zero
            for at in range(8 * word, min(8 * word + 8, len(codes))):
                if count < len(places):
                    places[count] = at
                count += codes[at] == _NEWLINE
    return count


@kernel
def _interleave(
    left: np.ndarray,
    right: np.ndarray,
    left_ends: np.ndarray,
    right_ends: np.ndarray,
    separator: int,
    joined: np.ndarray,
) -> None:
    left_start = right_start = 0
    for row in range(len(left_ends)):
        left_end, right_end = left_ends[row], right_ends[row]
        _copy(left[left_start:left_end], joined[left_start + right_start :])
        joined[left_end + right_start - 1] = separator
        _copy(right[right_start:right_end], joined[left_end + right_start :])
        left_start, right_start = left_end, right_end


@inner_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):  # several times faster than assigning to a slice
        target[at] = source[at]

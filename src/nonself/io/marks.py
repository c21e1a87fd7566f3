"""Which bytes a block of delimited text holds, and how many."""

from collections.abc import Iterator

import numpy as np

_PIECE_BYTES = 256 << 10  # stays in the processor's cache over several passes
_MARKS = b"\t \"'nNfF"


class Lines:
    """Whole rows of delimited text, searched in one go for the bytes that call for a closer look.

    Attributes
    ----------
    marks : those of a tab, a space, either quote and the letters N and F that the text holds
    """

    def __init__(self, text: bytes, separator: str) -> None:
        self.text, self.separator = text, separator
        absent, self.is_ascii = list(_MARKS), True
        for start in range(0, len(text), _PIECE_BYTES):
            codes = np.frombuffer(text, np.uint8)[start : start + _PIECE_BYTES]
            self.is_ascii = self.is_ascii and bool(codes.max() < 0x80)
            absent = [mark for mark in absent if text.find(mark, start, start + _PIECE_BYTES) < 0]
        self.marks = _MARKS.translate(None, bytes(absent))

    def may_be_untidy(self) -> bool:
        return not self.is_ascii or b'"' in self.marks or b"'" in self.marks or self.is_padded()

    def is_padded(self) -> bool:
        """Whether some cell may have white space around it."""
        if self.separator != "\t" and b"\t" in self.marks:
            return True
        if self.separator == " " or b" " not in self.marks:
            return False
        for codes in pieces(self.text):
            is_space, is_edge = codes == ord(" "), self._edges(codes)
            if (is_space[1:] & is_edge[:-1]).any() or (is_space[:-1] & is_edge[1:]).any():
                return True
        return self.text.startswith(b" ")

    def count_blank(self) -> int:
        return _count_empty(codes == ord("\n") for codes in pieces(self.text))

    def count_empty_cells(self) -> int:
        return _count_empty(map(self._edges, pieces(self.text)))

    def _edges(self, codes: np.ndarray) -> np.ndarray:
        return (codes == ord(self.separator)) | (codes == ord("\n"))


def pieces(text: bytes) -> Iterator[np.ndarray]:
    """A few whole lines at a time."""
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + _PIECE_BYTES) + 1 or len(text)
        yield np.frombuffer(text, np.uint8, end - start, start)
        start = end


def count_byte(character: str, text: bytes) -> int:
    """Several times faster than `bytes.count`."""
    if character.encode() not in text:
        return 0
    return sum(int(np.count_nonzero(codes == ord(character))) for codes in pieces(text))


def is_plain_ascii(text: bytes) -> bool:
    """With no NUL either, for the cost of one pass."""
    return bool(np.frombuffer(text, np.int8).min(initial=1) > 0)


def _count_empty(ends: Iterator[np.ndarray]) -> int:
    return sum(int(is_end[0] + np.count_nonzero(is_end[1:] & is_end[:-1])) for is_end in ends)

"""Places in an input file, from which an output can read again what it would else have to keep."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nonself.checks.errors import InputError

_LANES = 1021  # a prime, so that rows of one length seldom change places unnoticed


class Place(NamedTuple):
    path: Path
    start: int


class Bookmark:
    """Stands in for the `text` that was read at `place`."""

    def __init__(self, place: Place, text: bytes) -> None:
        self._place, self._size, self._checksum = place, len(text), _checksum(text)

    def read(self) -> bytes:
        try:
            with self._place.path.open("rb", buffering=0) as file:
                file.seek(self._place.start)
                text = file.read(self._size)
        except OSError as error:
            raise changed(self._place.path) from error
        if (len(text), _checksum(text)) != (self._size, self._checksum):
            raise changed(self._place.path)
        return text


def _checksum(text: bytes) -> int:
    """Words are summed first, which is four times as fast as a checksum of every byte."""
    n_words = len(text) // (8 * _LANES) * _LANES
    sums = np.frombuffer(text, np.uint64, n_words).reshape(-1, _LANES).sum(axis=0)
    return zlib.crc32(text[8 * n_words :], zlib.crc32(sums.data))


def stamp(path: Path) -> tuple[int, ...] | None:
    """What differs once a file has been written again, or is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def changed(path: Path) -> InputError:
    return InputError(f"{path} was changed or moved while it was in use. Run the command again.")

"""Places in an input file, from which an output can read again what it would else have to keep."""

import zlib
from pathlib import Path
from typing import NamedTuple

from nonself.checks.errors import InputError


class Place(NamedTuple):
    path: Path
    start: int


class Bookmark:
    """Stands in for the `text` that was read at `place`."""

    def __init__(self, place: Place, text: bytes) -> None:
        self._place, self._size, self._checksum = place, len(text), zlib.adler32(text)

    def read(self) -> bytes:
        try:
            with self._place.path.open("rb", buffering=0) as file:
                file.seek(self._place.start)
                text = file.read(self._size)
        except OSError as error:
            raise changed(self._place.path) from error
        if (len(text), zlib.adler32(text)) != (self._size, self._checksum):
            raise changed(self._place.path)
        return text


def stamp(path: Path) -> tuple[int, ...] | None:
    """What differs once a file has been written again, or is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def changed(path: Path) -> InputError:
    return InputError(f"{path} was changed or moved while it was in use. Run the command again.")

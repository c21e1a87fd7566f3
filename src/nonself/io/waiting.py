"""Keep the parts of an output until it can be written."""

import os
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from nonself.checks.errors import InputError
from nonself.io.original import Text
from nonself.io.places import Bookmark, Place

_HELD_BYTES = 32 << 20
_FILE_SHARE = 0.1  # of all that waits, so that the longest table needs few open files


class Waiting(ExitStack):
    """A queue of frames and bytes: the first in memory, the rest beside `output` in nameless files.

    Each file is freed once it has been read, so the output can take its room.
    """

    def __init__(self, output: Path) -> None:
        super().__init__()
        self._items: deque[bytes | range | Bookmark] = deque()
        self._output, self._n_bytes, self._n_stored = output, 0, 0
        self._files: deque[IO[bytes]] = deque()

    def put(self, item: pl.DataFrame | Text, place: Place | None = None) -> None:
        """Bytes that stand at a `place` in some file may be left there."""
        content = _packed(item) if isinstance(item, pl.DataFrame) else bytes(item)
        self._n_bytes += len(content)
        if self._n_bytes <= _HELD_BYTES or not content:
            self._items.append(content)
        else:
            self._items.append(Bookmark(place, content) if place else self._store(content))

    def _store(self, content: bytes) -> range:
        self._n_stored += len(content)
        try:
            if not self._files or self._files[-1].tell() > _FILE_SHARE * self._n_stored:
                folder = None if str(self._output) == "-" else self._output.resolve().parent
                self._files.append(self.enter_context(TemporaryFile(buffering=0, dir=folder)))  # noqa: SIM115
            file, rest = self._files[-1], memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError as error:
            raise InputError(f"Cannot keep the rows of {self._output} on disk: {error}") from error
        return range(file.tell() - len(content), file.tell())

    def take(self) -> bytes:
        if isinstance(item := self._items.popleft(), bytes):
            return item
        if isinstance(item, Bookmark):
            return item.read()
        file = self._files[0]
        file.seek(item.start)
        content = file.read(len(item))
        if file.seek(0, os.SEEK_END) == item.stop:
            self._files.popleft().close()
        return content

    def take_frame(self) -> pl.DataFrame:
        return pl.read_ipc(self.take())


def _packed(frame: pl.DataFrame) -> bytes:
    """Text shrinks quickly and by much, and numbers neither."""
    is_text = 2 * frame.dtypes.count(pl.String()) >= frame.width
    return frame.write_ipc(None, compression="lz4" if is_text else "uncompressed").getvalue()

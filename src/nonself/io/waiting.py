"""Keep the parts of an output until it can be written."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
_ITEMS_AHEAD = 6  # a page that has left the cache waits for the disk, behind the output's writes


class Waiting(ExitStack):
    """A queue of frames and bytes: the first in memory, the rest beside `output` in nameless files.

    Put all before taking any. Each file is freed once read, so the output can take its room.
    """

    def __init__(self, output: Path) -> None:
        super().__init__()
        self._items: deque[bytes | range | Bookmark] = deque()
        self._coming: deque[Callable[[], bytes]] = deque()
        self._output, self._n_bytes, self._n_stored = output, 0, 0
        self._files: deque[IO[bytes]] = deque()
        self.callback(self._close_files)
        self._in_any_order = self.enter_context(ThreadPoolExecutor(_ITEMS_AHEAD))
        self._in_turn = self.enter_context(ThreadPoolExecutor(1))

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
                self._files.append(TemporaryFile(buffering=0, dir=folder))  # noqa: SIM115
            file, rest = self._files[-1], memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError as error:
            raise InputError(f"Cannot keep the rows of {self._output} on disk: {error}") from error
        return range(file.tell() - len(content), file.tell())

    def take(self) -> bytes:
        while self._items and len(self._coming) < _ITEMS_AHEAD:
            self._coming.append(self._send_for(self._items.popleft()))
        return self._coming.popleft()()

    def take_frame(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.take())

    def _send_for(self, item: bytes | range | Bookmark) -> Callable[[], bytes]:
        if isinstance(item, Bookmark):
            return self._in_any_order.submit(item.read).result
        if isinstance(item, range):
            return self._in_turn.submit(self._fetch, item).result
        return lambda: item

    def _fetch(self, item: range) -> bytes:
        file = self._files[0]
        file.seek(item.start)
        content = file.read(len(item))
        if file.seek(0, os.SEEK_END) == item.stop:
            self._files.popleft().close()
        return content

    def _close_files(self) -> None:
        for file in self._files:
            file.close()


def _packed(frame: pl.DataFrame) -> bytes:
    """Text shrinks quickly and by much, and numbers neither."""
    is_text = 2 * frame.dtypes.count(pl.String()) >= frame.width
    return frame.write_ipc_stream(None, compression="lz4" if is_text else "uncompressed").getvalue()

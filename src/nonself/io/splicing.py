"""Write a Parquet file as its rows are scored, around the packed columns of its input.

To unpack and pack those again takes half as long as scoring them.
"""

import os
from collections import deque
from collections.abc import Collection, Iterator
from itertools import count
from typing import IO, NamedTuple

import polars as pl

from nonself.io import chunks
from nonself.io.chunks import CHUNKS, FILE_ROWS, GROUP_BYTES, GROUP_ROWS, GROUPS, Chunks, Copies
from nonself.io.footers import MAGIC, Items, Struct, write_footer
from nonself.io.regrouping import Regrouped
from nonself.io.writing_parquet import as_typed

# Readers fetch a group in one piece, so room is left in it for a late column of small numbers.
_ROOM_FOR_A_ROW, _LEAST_ROOM = 0.75, 1_000


class _Written(NamedTuple):
    group: Struct
    columns: dict[str, list[Struct]]
    room: range


class Splice:
    """Takes the results a batch at a time, and last their `late` columns."""

    def __init__(self, target: IO[bytes], copies: Copies, late: Collection[str]) -> None:
        self._target, self._copies, self._n_late = target, copies, len(late)
        self._heights, self._copied = deque(copies.heights), copies.groups()
        names = copies.stored.names_in(copies.schema.names()).items()
        self._with_rest = copies.stored.before({a: b for a, b in names if a not in copies.names})
        self._added, self._n_held = deque[pl.DataFrame](), 0
        self._held = Regrouped(self._added.popleft() for _ in count())
        self._written: list[_Written] = []
        target.write(MAGIC)

    def add(self, results: pl.DataFrame) -> None:
        self._added.append(as_typed(results, self._copies.schema))
        self._n_held += results.height
        while self._heights and self._n_held >= self._heights[0]:
            self._n_held -= (height := self._heights.popleft())
            group, packed = chunks.pack(self._with_rest(self._held.take(height)))
            columns = self._write(next(self._copied) | packed)
            size = self._n_late * int(_LEAST_ROOM + _ROOM_FOR_A_ROW * height)
            start = self._target.tell()
            self._target.write(bytes(size))
            self._written.append(_Written(group, columns, range(start, start + size)))

    def finish(self, late: Iterator[pl.DataFrame]) -> None:
        copies, coming = self._copies, Regrouped(late)
        copies.stored.check(copies.stored.paths)
        for (group, columns, room), height in zip(self._written, copies.heights, strict=True):
            if self._n_late:
                packed = chunks.pack(as_typed(coming.take(height), copies.schema))[1]
                fits = sum(chunk.size for own in packed.values() for chunk in own) <= len(room)
                self._target.seek(*((room.start,) if fits else (0, os.SEEK_END)))
                columns |= self._write(packed)
            group[CHUNKS] = Items(chunk for name in copies.schema for chunk in columns[name])
            group[GROUP_BYTES] = sum(map(chunks.unpacked_size, group[CHUNKS]))
        fields = CHUNKS, GROUP_BYTES, GROUP_ROWS
        copies.footer[GROUPS] = Items(written.group.only(fields) for written in self._written)
        copies.footer[FILE_ROWS] = sum(copies.heights)
        self._target.seek(0, os.SEEK_END)
        write_footer(self._target, copies.footer)

    def close(self) -> None:
        self._copied.close()

    def _write(self, columns: Chunks) -> dict[str, list[Struct]]:
        names = (name for name in self._copies.schema if name in columns)
        return {name: [chunk.copy(self._target, name) for chunk in columns[name]] for name in names}

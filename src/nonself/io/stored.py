"""Write a Parquet file that takes over columns of others, without encoding them again."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from nonself.checks.errors import InputError
from nonself.io.footer import MAGIC, Chunk, Footer, row_group
from nonself.io.sources import Part
from nonself.io.thrift import Struct

_MOST_CELLS = 16_000_000  # of the other columns, which are held for a whole group of rows
_MOST_ADDED = 7
_FEWEST_ROWS = 2_000  # to a group: smaller ones are better joined
_COPIED_BYTES = 1 << 20
_PLAIN = (
    pl.Boolean,
    pl.String,
    pl.Date,
    pl.Datetime,
)  # a duration is stored without its unit


class _Group(NamedTuple):
    path: Path
    n_rows: int
    chunks: list[Chunk]


class StoredColumns:
    """The columns of Parquet `parts` that are stored just as Polars would store them again.

    `frame` has the columns as they were read. `types` has those among them that can be copied.
    """

    def __init__(self, parts: list[Part], frame: pl.DataFrame) -> None:
        self.types = {
            name: dtype
            for name, dtype in frame.schema.items()
            if dtype.is_numeric() or dtype in _PLAIN
        }
        self.groups: deque[_Group] = deque()
        self._stamps = {part.path: _stamp(part.path) for part in parts}
        self._unordered: set[str] = set()  # whose statistics would mean something else
        try:
            ours = Footer(_encoded(frame.clear())).flat_columns()
            for part in parts:
                self._add(part.path, ours)
        except ValueError, LookupError, pl.exceptions.PolarsError:
            self.types = {}
        heights = [group.n_rows for group in self.groups] or [0]
        n_held = max(heights) * (frame.width - len(self.types) + _MOST_ADDED)
        if n_held > _MOST_CELLS or sum(heights) <= _FEWEST_ROWS * (len(heights) - 1):
            self.types = {}

    def _add(self, path: Path, ours: dict[str, tuple[Struct, Struct | None]]) -> None:
        with path.open("rb") as file:
            footer = Footer(file)
        theirs = footer.flat_columns()
        types = pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema()
        self.types = {
            name: dtype
            for name, dtype in self.types.items()
            if types.get(name) == dtype and name in theirs and theirs[name][0] == ours[name][0]
        }
        self._unordered |= {name for name in self.types if theirs[name][1] != ours[name][1]}
        self.groups += (_Group(path, *group) for group in footer.groups())

    @contextmanager
    def pages(self, path: Path) -> Iterator[IO[bytes]]:
        with path.open("rb") as file:
            yield file
        if _stamp(path) != self._stamps[path]:
            raise changed(path)

    def has_statistics(self, name: str) -> bool:
        return name not in self._unordered


class Joiner:
    """Writes the `stored` columns to `file`, and the others a group of rows at a time."""

    def __init__(self, file: IO[bytes], stored: StoredColumns, names: list[str]) -> None:
        self._file, self._stored, self._names = file, stored, names
        self._others: pl.DataFrame | None = None
        self._written: list[Struct] = []
        file.write(MAGIC)

    def write(self, others: pl.DataFrame) -> None:
        if self._others is not None:
            others = pl.concat([self._others, others.cast(self._others.schema)], rechunk=False)
        groups = self._stored.groups
        while groups and (n_rows := groups[0].n_rows) <= others.height:
            self._write_group(groups.popleft(), others[:n_rows])
            others = others[n_rows:]
        self._others = others

    def finish(self) -> None:
        if self._others is None or self._others.height or self._stored.groups:
            raise changed("The input")
        types = self._stored.types | self._others.schema
        empty = pl.DataFrame(schema={name: types[name] for name in self._names})
        self._file.write(Footer(_encoded(empty)).ending(self._written))

    def _write_group(self, group: _Group, others: pl.DataFrame) -> None:
        encoded, stored = _encoded(others), self._stored
        [(_, new)] = Footer(encoded).groups()
        places = {name: at for at, name in enumerate(self._names)}
        with stored.pages(group.path) as pages:
            found = [(chunk, pages) for chunk in group.chunks if chunk.column in stored.types]
            found += [(chunk, encoded) for chunk in new]
            found.sort(key=lambda pair: places[pair[0].column])
            chunks = [self._copy(*pair) for pair in found]
        self._written.append(row_group(group.n_rows, chunks))

    def _copy(self, chunk: Chunk, pages: IO[bytes]) -> Chunk:
        moved = chunk.moved(self._file.tell(), self._stored.has_statistics(chunk.column))
        pages.seek(chunk.start)
        for done in range(0, chunk.size, _COPIED_BYTES):
            self._file.write(pages.read(min(_COPIED_BYTES, chunk.size - done)))
        return moved


def changed(name: object) -> InputError:
    return InputError(f"{name} changed while it was being read. Run the command again.")


def _encoded(frame: pl.DataFrame) -> BytesIO:
    """A Parquet file with one group of rows."""
    file = BytesIO()
    frame.write_parquet(file, compression="snappy", row_group_size=max(frame.height, 1))
    return file


def _stamp(path: Path) -> tuple[int, int, int]:
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns

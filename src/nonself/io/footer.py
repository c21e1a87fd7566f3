"""A Parquet file's footer, which says how each column is stored and where its chunks lie."""

import os
from collections.abc import Collection, Iterator
from typing import IO

from nonself.io import thrift
from nonself.io.thrift import I64, LIST, STRUCT, Field, Struct

MAGIC = b"PAR1"
_MOST_BYTES = 4 << 20  # a longer one takes more time to read in Python than it can save

# The numbers of fields, from parquet.thrift.
_SCHEMA, _N_ROWS, _GROUPS, _ORDERS = 2, 3, 4, 7  # FileMetaData
_NAME, _N_CHILDREN, _FIELD_ID = 4, 5, 9  # SchemaElement
_CHUNKS, _GROUP_BYTES = 1, 2  # RowGroup, with _N_ROWS
_OTHER_FILE, _OLD_OFFSET, _META = 1, 2, 3  # ColumnChunk
_PATH, _PLAIN_BYTES, _BYTES, _DATA, _DICTIONARY, _STATISTICS = 3, 6, 7, 9, 11, 12  # ColumnMetaData


class Chunk:
    """The pages of one column in one group of rows."""

    def __init__(self, meta: Struct) -> None:
        self.meta = meta
        self.column: str = meta[_PATH].value[1][0].decode()
        self.size: int = meta[_BYTES].value

    @property
    def _offsets(self) -> dict[int, int]:
        """Some writers give 0 for a dictionary that they do not have."""
        given = {at: self.meta[at].value for at in (_DATA, _DICTIONARY) if at in self.meta}
        return {at: offset for at, offset in given.items() if offset > 0}

    @property
    def start(self) -> int:
        return min(self._offsets.values())

    def moved(self, start: int, with_statistics: bool = True) -> Chunk:
        """The same pages at `start`, without the indexes and filters that lie elsewhere."""
        kept = [*range(1, _BYTES + 1), *[_STATISTICS] * with_statistics]
        meta = {at: self.meta[at] for at in kept if at in self.meta}
        shift = start - self.start
        return Chunk(meta | {at: Field(I64, was + shift) for at, was in self._offsets.items()})


class Footer:
    """Raises `ValueError` or `LookupError` for a file that has none."""

    def __init__(self, file: IO[bytes]) -> None:
        end = file.seek(-8, os.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        if file.read(4) != MAGIC or size > min(end, _MOST_BYTES):
            raise ValueError("The file has no plain footer, or a very long one.")
        file.seek(end - size)
        self._fields = thrift.decode(file.read(size))

    def groups(self) -> Iterator[tuple[int, list[Chunk]]]:
        """Each group that has rows: how many, and its chunks."""
        for group in _items(self._fields, _GROUPS):
            chunks = _items(group, _CHUNKS)
            if any(_OTHER_FILE in chunk for chunk in chunks):
                raise ValueError("The pages lie in another file.")
            if n_rows := group[_N_ROWS].value:
                yield n_rows, [Chunk(chunk[_META].value) for chunk in chunks]

    def flat_columns(self) -> dict[str, tuple[Struct, Struct | None]]:
        """For each column that is not nested: its type, and the order that its statistics use."""
        orders = iter(_items(self._fields, _ORDERS))
        columns, n_nested = {}, 0
        for element in _items(self._fields, _SCHEMA)[1:]:
            n_children = element[_N_CHILDREN].value if _N_CHILDREN in element else 0
            order = None if n_children else next(orders, None)
            if not (n_nested or n_children):
                stored = {at: field for at, field in element.items() if at != _FIELD_ID}
                columns[element[_NAME].value.decode()] = stored, order
            n_nested += n_children - bool(n_nested)
        return columns

    def ending(self, groups: Collection[Struct]) -> bytes:
        """The last bytes of a file that has these columns, and other groups of rows."""
        n_rows = sum(group[_N_ROWS].value for group in groups)
        changed = {_N_ROWS: Field(I64, n_rows), _GROUPS: Field(LIST, (STRUCT, groups))}
        content = thrift.encode(self._fields | changed)
        return content + len(content).to_bytes(4, "little") + MAGIC


def row_group(n_rows: int, chunks: list[Chunk]) -> Struct:
    listed = [{_OLD_OFFSET: Field(I64, 0), _META: Field(STRUCT, chunk.meta)} for chunk in chunks]
    return {
        _CHUNKS: Field(LIST, (STRUCT, listed)),
        _GROUP_BYTES: Field(I64, sum(chunk.meta[_PLAIN_BYTES].value for chunk in chunks)),
        _N_ROWS: Field(I64, n_rows),
    }


def _items(struct: Struct, number: int) -> list[Struct]:
    return struct[number].value[1] if number in struct else []

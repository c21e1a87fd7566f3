"""The columns of Parquet files as packed chunks, and which of them another file may copy."""

import io
from collections.abc import Generator, Iterator
from typing import IO, Any, NamedTuple

import polars as pl

from nonself.io.footers import Struct, footer_size, read_footer
from nonself.io.stored import Stored
from nonself.io.writing_parquet import COMPRESSION

# Fields of FileMetaData, RowGroup, ColumnChunk, ColumnMetaData and SchemaElement.
_SCHEMA, FILE_ROWS, GROUPS, _ORDERS = 2, 3, 4, 7
CHUNKS, GROUP_BYTES, GROUP_ROWS = 1, 2, 3
_OLD_OFFSET, _DETAILS = 2, 3
_PATH, _BYTES, _PACKED_BYTES, _DATA_AT, _DICTIONARY_AT, _STATISTICS = 3, 6, 7, 9, 11, 12
_PHYSICAL, _REPETITION, _NAME, _N_CHILDREN, _LOGICAL = 1, 3, 4, 5, 10
_KEPT_DETAILS = 1, 2, 3, 4, 5, 6, 7, 9, 11, 12, 13  # some of the others point outside the chunk

_LEAST_BYTES_TO_FOOTER = 200  # with fewer, reading the footers costs more than copying saves
_MOST_FOOTER_BYTES = 4 << 20  # as objects they take far more
_MOST_GROUP_ROWS = 1 << 21  # a group's other columns are held whole
_PIECE_BYTES = 1 << 20


class Chunk(NamedTuple):
    """One column of one group of rows in `file`."""

    file: IO[bytes]
    description: Struct

    @property
    def size(self) -> int:
        return self.description[_DETAILS][_PACKED_BYTES]

    def copy(self, target: IO[bytes], name: str) -> Struct:
        """Write the pages, and describe them at their new place."""
        details = self.description[_DETAILS].only(_KEPT_DETAILS)
        if not details.get(_DICTIONARY_AT):  # some writers give 0 for none
            details.pop(_DICTIONARY_AT, None)
        places = [field for field in (_DICTIONARY_AT, _DATA_AT) if field in details]
        shift = target.tell() - self.file.seek(min(details[field] for field in places))
        for left in range(self.size, 0, -_PIECE_BYTES):
            target.write(self.file.read(min(left, _PIECE_BYTES)))
        details.update((field, details[field] + shift) for field in places)
        details[_PATH][0] = name.encode()
        copied = self.description.only([_OLD_OFFSET, _DETAILS])
        copied[_OLD_OFFSET], copied[_DETAILS] = 0, details
        return copied


Chunks = dict[str, list[Chunk]]  # a nested column has several


def pack(frame: pl.DataFrame) -> tuple[Struct, Chunks]:
    """A frame as one group of rows."""
    file, chunks = _as_file(frame), Chunks()
    [group] = read_footer(file)[GROUPS]
    for chunk in group[CHUNKS]:
        chunks.setdefault(chunk[_DETAILS][_PATH][0].decode(), []).append(Chunk(file, chunk))
    return group, chunks


def unpacked_size(description: Struct) -> int:
    return description[_DETAILS][_BYTES]


class _Leaf(NamedTuple):
    """A column that is not nested: its place among the chunks of a group, and its type."""

    place: int
    element: Struct
    order: Struct | None


class Copies:
    """What an output with this `schema` can copy from `stored`, whose columns it starts with.

    Attributes
    ----------
    names : for each column to copy, the input's name. There may be none.
    heights : how many rows each group has
    footer : the output's, as yet with no rows
    """

    def __init__(self, stored: Stored, schema: pl.Schema) -> None:
        self.stored, self.schema, self.names = stored, schema, dict[str, str]()
        self._footers = _footers(stored)
        self._leaves = [_leaves(footer) for footer in self._footers]
        groups = (group for footer in self._footers for group in footer[GROUPS])
        self.heights = [height for group in groups if (height := group[GROUP_ROWS])]
        if not self.heights or max(self.heights) > _MOST_GROUP_ROWS:
            return
        self.footer = read_footer(_as_file(schema.to_frame()))
        wanted = _leaves(self.footer)
        for name, own in stored.names_in(schema.names()).items():
            leaf = _shared([leaves.get(own) for leaves in self._leaves])
            if leaf and _is_alike(schema[name], leaf, wanted.get(name)):
                self.names[name] = own
                wanted[name].element[_REPETITION] = leaf.element[_REPETITION]
                if leaf.order:
                    self.footer[_ORDERS][wanted[name].place] = leaf.order

    def groups(self) -> Generator[Chunks]:
        """The chunks to copy. Those of one group can be read until the next is drawn."""
        for path, footer, leaves in zip(
            self.stored.paths, self._footers, self._leaves, strict=True
        ):
            with self.stored.open(path) as file:
                for group in footer[GROUPS]:
                    if group[GROUP_ROWS]:
                        pairs = self.names.items()
                        yield {name: [_chunk(file, group, leaves[own])] for name, own in pairs}


def _footers(stored: Stored) -> list[Struct]:
    """Those of all the parts, or none if they are not worth reading."""

    def of_each(read: Any) -> Iterator[Any]:
        for path in stored.paths:
            with stored.open(path) as file:
                yield read(file)

    in_footers = sum(of_each(footer_size))
    in_all = sum(path.stat().st_size for path in stored.paths)
    is_worth = in_footers <= _MOST_FOOTER_BYTES and in_all >= _LEAST_BYTES_TO_FOOTER * in_footers
    return list(of_each(read_footer)) if is_worth else []


def _leaves(footer: Struct) -> dict[str, _Leaf]:
    leaves, place, n_nested = {}, 0, 0
    for element in footer[_SCHEMA][1:]:  # a tree, with each group before its children
        n_children = element.get(_N_CHILDREN, 0)
        if not (n_nested or n_children):
            order = footer[_ORDERS][place] if footer.get(_ORDERS) else None
            leaves[element[_NAME].decode()] = _Leaf(place, element, order)
        n_nested += n_children - bool(n_nested)
        place += not n_children
    return leaves


def _shared(leaves: list[Any]) -> _Leaf | None:
    """The column as every part has it, if they agree."""
    first = leaves[0]
    return first if all(leaf and leaf[1:] == first[1:] for leaf in leaves) else None


def _is_alike(dtype: pl.DataType, leaf: _Leaf, wanted: _Leaf | None) -> bool:
    """Whether the input's pages mean the same under the type that Polars would write."""
    if wanted is None or leaf.element.get(_PHYSICAL) != wanted.element[_PHYSICAL]:
        return False
    if dtype == pl.Datetime:  # which may have been read in another unit
        return leaf.element.get(_LOGICAL) == wanted.element[_LOGICAL]
    return dtype in (pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Date) or dtype.is_integer()


def _chunk(file: IO[bytes], group: Struct, leaf: _Leaf) -> Chunk:
    description = group[CHUNKS][leaf.place]
    if leaf.order is None:  # old writers compared text and unsigned numbers in their own ways
        description[_DETAILS].pop(_STATISTICS, None)
    return Chunk(file, description)


def _as_file(frame: pl.DataFrame) -> IO[bytes]:
    file = io.BytesIO()
    frame.write_parquet(file, compression=COMPRESSION, row_group_size=frame.height or None)
    return file

"""Thrift's compact protocol, in which a Parquet file's footer is written.

Thrift's own libraries need classes made from the whole definition of the format. This keeps every
field by its number, so that one which is not known here is written back as it was read.
"""

from io import BytesIO
from typing import Any, NamedTuple

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, STRUCT = *range(1, 11), 12
_WHOLE = (I16, I32, I64)
_BYTES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}  # a truth takes a byte only in a list
_LONG_LIST = 15


class Field(NamedTuple):
    """A value and its type. That of a list is the type of its items, and the items."""

    kind: int
    value: Any


Struct = dict[int, Field]


def decode(content: bytes) -> Struct:
    """Raises `ValueError` for bytes that are no struct."""
    try:
        return _read(BytesIO(content), STRUCT)
    except (IndexError, OverflowError, RecursionError) as error:
        raise ValueError("The struct is cut short or damaged.") from error


def encode(struct: Struct) -> bytes:
    content = bytearray()
    _write(content, STRUCT, struct)
    return bytes(content)


def _read(file: BytesIO, kind: int) -> Any:
    if kind in _WHOLE:
        number = _read_count(file)
        return (number >> 1) ^ -(number & 1)
    if kind == BINARY:
        return file.read(_read_count(file))
    if kind in _BYTES:
        return bytes([file.read(1)[0]]) + file.read(_BYTES[kind] - 1)
    if kind in (LIST, SET):
        size, kind = divmod(file.read(1)[0], 16)
        size = _read_count(file) if size == _LONG_LIST else size
        return kind, [_read(file, kind) for _ in range(size)]
    if kind != STRUCT:
        raise ValueError(f"Parquet has no use for the type {kind}.")
    struct, number = {}, 0
    while head := file.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(file, I16)
        struct[number] = Field(kind, None if kind in (TRUE, FALSE) else _read(file, kind))
    return struct


def _read_count(file: BytesIO) -> int:
    count = shift = 0
    while (byte := file.read(1)[0]) > 127:
        count, shift = count | (byte & 127) << shift, shift + 7
    return count | byte << shift


def _write(content: bytearray, kind: int, value: Any) -> None:
    if kind in _WHOLE:
        _write_count(content, (value << 1) ^ (value >> 63))
    elif kind == BINARY:
        _write_count(content, len(value))
        content += value
    elif kind in _BYTES:
        content += value or b""
    elif kind in (LIST, SET):
        kind, items = value
        content.append(16 * min(len(items), _LONG_LIST) + kind)
        if len(items) >= _LONG_LIST:
            _write_count(content, len(items))
        for item in items:
            _write(content, kind, item)
    else:
        last = 0
        for number, field in sorted(value.items()):
            is_near = 0 < number - last < 16
            content.append(16 * (number - last) * is_near + field.kind)
            if not is_near:
                _write(content, I16, number)
            _write(content, *field)
            last = number
        content.append(0)


def _write_count(content: bytearray, count: int) -> None:
    while count > 127:
        content.append(count & 127 | 128)
        count >>= 7
    content.append(count)

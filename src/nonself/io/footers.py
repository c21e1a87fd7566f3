"""The footer of a Parquet file, as structs whose fields go by their numbers in `parquet.thrift`."""

import os
from collections.abc import Iterable
from typing import IO, Any

from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"
_END_BYTES = 8  # the footer's size, and the magic
_PLAIN = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.DOUBLE: "Double",
    TType.STRING: "Binary",
}


class Struct(dict[int, Any]):
    """Fields by number. `kinds` has the Thrift type of each."""

    def __init__(self) -> None:
        self.kinds: dict[int, int] = {}

    def only(self, fields: Iterable[int]) -> Struct:
        part = Struct()
        part.update((field, self[field]) for field in fields if field in self)
        part.kinds = self.kinds
        return part


class Items(list[Any]):
    """A list of one Thrift type."""

    def __init__(self, items: Iterable[Any], kind: int = TType.STRUCT) -> None:
        super().__init__(items)
        self.kind = kind


def footer_size(file: IO[bytes]) -> int:
    file.seek(-_END_BYTES, os.SEEK_END)
    return int.from_bytes(file.read(4), "little")


def read_footer(file: IO[bytes]) -> Struct:
    file.seek(-_END_BYTES - (size := footer_size(file)), os.SEEK_END)
    return _read(TCompactProtocol(TMemoryBuffer(file.read(size))), TType.STRUCT)


def write_footer(file: IO[bytes], footer: Struct) -> None:
    _write(TCompactProtocol(buffer := TMemoryBuffer()), TType.STRUCT, footer)
    size = file.write(buffer.getvalue())
    file.write(size.to_bytes(4, "little") + MAGIC)


def _read(source: Any, kind: int) -> Any:
    if kind == TType.LIST:
        kind, count = source.readListBegin()
        items = Items([_read(source, kind) for _ in range(count)], kind)
        source.readListEnd()
        return items
    if kind != TType.STRUCT:
        return getattr(source, f"read{_PLAIN[kind]}")()
    struct = Struct()
    source.readStructBegin()
    for _, kind, field in iter(source.readFieldBegin, (None, TType.STOP, 0)):
        struct[field], struct.kinds[field] = _read(source, kind), kind
        source.readFieldEnd()
    source.readStructEnd()
    return struct


def _write(target: Any, kind: int, value: Any) -> None:
    if kind == TType.LIST:
        target.writeListBegin(value.kind, len(value))
        for item in value:
            _write(target, value.kind, item)
        target.writeListEnd()
    elif kind == TType.STRUCT:
        target.writeStructBegin(None)
        for field, inner in value.items():
            target.writeFieldBegin(None, value.kinds[field], field)
            _write(target, value.kinds[field], inner)
            target.writeFieldEnd()
        target.writeFieldStop()
        target.writeStructEnd()
    else:
        getattr(target, f"write{_PLAIN[kind]}")(value)

"""Model files: a zip of one JSON document and plain arrays. Loading one never runs code."""

import hashlib
import io
import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nonself.checks.errors import InputError, ModelFileError
from nonself.persist.atomic import replacing
from nonself.persist.migration import Record, amend, upgrade
from nonself.persist.storable import Saved, Storable, describe, find_kind, require, restore

__all__ = ["FORMAT", "Saved", "Storable", "load", "require", "save"]

FORMAT = 3
MAX_UNPACKED_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 64 << 20
MAX_DOCUMENT_ENTRIES = 4_000_000
MAX_NESTING = 200
_DOCUMENT = "model.json"
_SEAL = "seal.txt"


def save(model: Storable, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, atomically."""
    arrays: list[np.ndarray] = []
    document = json.dumps({"nonself_format": FORMAT, "model": _pack(model, arrays)}).encode()
    if not _is_within_limits(document):
        raise InputError("The model has too many names and categories for a model file.")
    if len(document) + sum(array.nbytes + 128 for array in arrays) > MAX_UNPACKED_BYTES:
        raise InputError(f"The model is past the {MAX_UNPACKED_BYTES >> 20} MB limit of a file.")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_SEAL), _seal(archive))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            tokenize.TokenError,
            ArithmeticError,
            AttributeError,
            EOFError,
            LookupError,
            MemoryError,
            OSError,
            RuntimeError,
            SyntaxError,
            TypeError,
            ValueError,
        ) as error:
            raise ModelFileError(f"{path} is not a nonself model file, or is damaged.") from error


def _read(archive: zipfile.ZipFile) -> Storable:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise ModelFileError(f"unpacks past the {MAX_UNPACKED_BYTES >> 20} MB limit of a model.")
    # zipfile cannot unpack the other methods in bounded memory.
    methods = {member.compress_type for member in members}
    require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "compression")
    unread = {member.filename: member for member in members}

    def take(name: str, most: int = MAX_UNPACKED_BYTES) -> bytes:
        """Give a member once, so that no file can make many copies of one large array."""
        member = unread.pop(name)
        with archive.open(member) as file:
            return file.read(min(member.file_size, most) + 1)  # reaching the end checks the sum

    text = take(_DOCUMENT, MAX_DOCUMENT_BYTES)
    if not _is_within_limits(text):
        raise ModelFileError("is past the limits on the description of a model.")
    document = json.loads(text)
    version = document["nonself_format"]
    require(type(version) is int and version > 0, "format")
    if version > FORMAT:
        raise ModelFileError(
            f"has format {version}, from a newer nonself than this one, "
            f"which reads up to format {FORMAT}. Upgrade nonself."
        )
    if take(_SEAL, 64) != _seal(archive):
        raise ModelFileError("was changed after it was saved. Restore it, or fit the model again.")
    model = _unpack(document["model"], take, version)
    if version == 1:
        model = upgrade(model)
    require(isinstance(model, Storable), "model")
    return model


def _seal(archive: zipfile.ZipFile) -> bytes:
    """A digest of the members' checksums: an edited model could load well and score wrongly."""
    members = sorted((item.filename, item.CRC) for item in archive.infolist() if not item.is_dir())
    listing = "".join(f"{name} {checksum:08x}\n" for name, checksum in members if name != _SEAL)
    return hashlib.sha256(listing.encode()).hexdigest().encode()


def _is_within_limits(document: bytes) -> bool:
    n_entries = sum(map(document.count, (b",", b"[", b"{")))
    return len(document) <= MAX_DOCUMENT_BYTES and n_entries <= MAX_DOCUMENT_ENTRIES


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": _pack(value.ravel().tolist(), arrays), "shape": value.shape}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), arrays)}
        case dict():
            return {"dict": [_pack(list(pair), arrays) for pair in value.items()]}
        case np.random.Generator() | np.random.RandomState():
            return None  # it has done its work, and scoring draws nothing
        case Storable():
            tag, state = describe(value)
            return {"kind": tag, "state": {name: _pack(at, arrays) for name, at in state.items()}}
    raise InputError(f"A model file cannot hold a {type(value).__name__}.")


def _unpack(value: Any, take: Callable[[str], bytes], version: int, depth: int = 0) -> Any:
    if not isinstance(value, list | dict):
        return value
    if depth > MAX_NESTING:
        raise ModelFileError(f"is nested past the limit of {MAX_NESTING} levels.")
    inner = partial(_unpack, take=take, version=version, depth=depth + 1)
    match value:
        case list():
            return list(map(inner, value))
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(inner(items), dtype=object).reshape(shape)
        case {"array": int(number)}:
            return _array(take(f"{number}.npy"))
        case {"tuple": list(items)}:
            return tuple(inner(items))
        case {"dict": list(pairs)}:
            return dict(inner(pairs))
        case {"kind": str(kind), "state": dict(state)} if version == 1:
            return Record(kind, {name: inner(item) for name, item in state.items()})
        case {"kind": str(tag), "state": dict(state)}:
            known = find_kind(tag)  # first, as importing a model makes its parts known
            state = {name: inner(item) for name, item in state.items()}
            return restore(known, amend(tag, state) if version == 2 else state)
    raise ValueError("unknown entry")


def _array(content: bytes) -> np.ndarray:
    """Read a .npy member, once its header is known to describe the bytes that follow it."""
    file = io.BytesIO(content)
    require(np.lib.format.read_magic(file) == (1, 0), "array format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    require(dtype.itemsize and max(shape, default=0) <= MAX_UNPACKED_BYTES, "array shape")
    require(math.prod(shape) * dtype.itemsize == len(content) - file.tell(), "array size")
    file.seek(0)
    array = np.load(file, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)  # kernels read native order only

"""Where bytes come from: a file, a gzipped file, a folder of parts or standard input."""

import gzip
import io
import os
import re
import select
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nonself.checks.errors import InputError
from nonself.io.text import read_text as read_text

FilePath = str | os.PathLike[str]

CHUNK_BYTES = 4 << 20
FIRST_CHUNK_BYTES = 256 << 10  # the first rows are read the slow way, to learn the columns
MAX_GZIP_RATIO = 500
_GZIP_ALLOWANCE = 32 << 20  # any file may unpack to this
_PART_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".pq")
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PAR1": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "old workbook",
}


def is_stream(path: FilePath) -> bool:
    """Whether `path` can be read only once: "-" for standard input, or a pipe."""
    return str(path) == "-" or Path(path).is_fifo()


def list_parts(path: FilePath) -> list[Path]:
    """The files that make up a table: the file itself, or a folder's parts in natural order."""
    source = Path(path)
    if str(path) == "-" or not source.is_dir():
        return [source]
    parts = [
        part
        for part in source.rglob("*")
        if part.name.lower().endswith(_PART_ENDINGS)
        and part.is_file()
        and part.stat().st_size
        and not any(step.startswith((".", "_", "~$")) for step in part.relative_to(source).parts)
    ]
    if not parts:
        raise InputError(f"The folder {path} holds no CSV, TSV, xlsx or Parquet files.")
    return sorted(parts, key=_natural_order)


def _natural_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)), path


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Start the message of any error in the block with the name of the file."""
    name = "Standard input" if str(path) == "-" else str(path)
    try:
        yield
    except InputError as error:
        cause = re.sub(r"^[A-Z](?=[a-z])", lambda first: first[0].lower(), str(error))
        raise InputError(f"{name}: {cause}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name}: the gzip file is cut short or damaged.") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from error


class Source:
    """One file. `kind` comes from its first bytes, and `done` counts the bytes read from it."""

    def __init__(self, path: Path, name: FilePath | None = None) -> None:
        self.path, self.name = path, name or path
        self.is_stream = is_stream(path)
        self.kind, self.size, self.done = "text", 0, 0
        self.is_wide = False  # each column of a block has a fixed cost, so its blocks are larger
        if not self.is_stream:
            with naming(self.name), path.open("rb") as file:
                self.kind = _kind(file.read(4))
                self.size = path.stat().st_size

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, a bounded piece at a time."""
        with _open(self.path) as file:
            if self.is_stream:
                yield from self._arrivals(file)
                return
            unpacked = gzip.GzipFile(fileobj=file) if self.kind == "gzip" else file
            size = FIRST_CHUNK_BYTES
            while chunk := unpacked.read(size):
                self.done, size = file.tell(), CHUNK_BYTES * (4 if self.is_wide else 1)
                if unpacked.tell() > max(MAX_GZIP_RATIO * self.done, _GZIP_ALLOWANCE):
                    raise InputError(
                        f"it unpacks past the limit of {MAX_GZIP_RATIO} times its size. "
                        "If it is a table, unpack it first."
                    )
                yield chunk

    def _arrivals(self, file: Any) -> Iterator[bytes]:
        while chunk := bytearray(file.read1(CHUNK_BYTES)):
            if not self.done and (kind := _kind(bytes(chunk[:4]))) != "text":
                raise InputError(f"a pipe must carry plain text, not {kind}. Give the file's name.")
            while len(chunk) < CHUNK_BYTES and _has_more(file) and (more := file.read1(1 << 20)):
                chunk += more
            self.done += len(chunk)
            yield bytes(chunk)


@contextmanager
def open_sources(path: FilePath, *, twice: bool = False) -> Iterator[list[Source]]:
    """The parts of `path`. A stream that must be read `twice` is first kept in a scratch file."""
    if not (twice and is_stream(path)):
        yield [Source(part) for part in list_parts(path)]
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "input"
        with naming(path), _open(Path(path)) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield [Source(copy, path)]


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    if str(path) == "-":
        yield sys.stdin.buffer
    else:
        with path.open("rb") as file:
            yield file


def _kind(start: bytes) -> str:
    return next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), "text")


def _has_more(file: Any) -> bool:
    """Whether the writer is ahead of us, so that waiting for a larger batch delays nobody."""
    try:
        return bool(select.select([file], [], [], 0.002)[0])
    except (OSError, io.UnsupportedOperation):  # Windows cannot ask this of a pipe
        return False

"""Where bytes come from: a file, a gzipped or zipped file, a folder of parts or standard input."""

import gzip
import io
import os
import re
import select
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nonself.checks.errors import InputError
from nonself.io.places import Place
from nonself.io.text import read_text as read_text

FilePath = str | os.PathLike[str]

CHUNK_BYTES = 4 << 20
FIRST_CHUNK_BYTES = 128 << 10  # the first rows are read the slow way, to learn the columns
_CHUNK_LINES, _LONG_LINE = 100_000, 4_000
_CHUNKS_AHEAD = 2  # the one being parsed, and the next
MAX_GZIP_RATIO = 500
_GZIP_ALLOWANCE = 32 << 20  # any file may unpack to this
_GZIP_READ_BYTES = 16 << 10
_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson")
_PART_ENDINGS = (
    *(ending + packed for ending in _TABLE_ENDINGS for packed in ("", ".gz", ".zip")),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq"),
)
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PAR1": "parquet",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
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
        raise InputError(
            f"The folder {path} holds no CSV, TSV, JSON Lines, Parquet files or workbooks."
        )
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
    except zipfile.BadZipFile as error:
        raise InputError(f"{name}: the workbook or zip file is cut short or damaged.") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from error


class Part:
    """One file. `kind` comes from its first bytes, and `done` counts the bytes read from it."""

    def __init__(self, path: Path, name: FilePath | None = None) -> None:
        self.path, self.name = path, name or path
        self.is_stream = is_stream(path)
        self.is_scratch, self.may_skim = name is not None, False
        self.kind, self.size, self.done = "text", 0, 0
        self._latest: deque[tuple[int, bytes]] = deque(maxlen=_CHUNKS_AHEAD)
        if not self.is_stream:
            with naming(self.name), path.open("rb") as file:
                self.kind = _kind(file.read(4))
                self.size = path.stat().st_size
                if self.kind == "zip" and _is_workbook(path):
                    self.kind = "workbook"

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, a bounded piece at a time."""
        with _open(self.path) as file:
            if self.is_stream:
                yield from self._arrivals(file)
                return
            unpacked = _unpacking(file) if self.kind == "gzip" else file
            size, self.done = FIRST_CHUNK_BYTES, 0
            while chunk := unpacked.read(size if self.kind == "gzip" else _to_line_end(file, size)):
                size = size if self.done else _chunk_size(chunk)
                if self.kind == "text" and not self.is_scratch:
                    self._latest.append((self.done, chunk))
                self.done = file.tell()
                _check_ratio(unpacked.tell(), self.done)
                yield chunk
            self._latest.clear()

    def place_of(self, text: bytes) -> Place | None:
        """Where `text` is, if it is one of the latest chunks just as the file has it."""
        starts = [start for start, chunk in self._latest.copy() if chunk == text]
        return Place(self.path.absolute(), starts[0]) if starts else None

    def _arrivals(self, file: Any) -> Iterator[bytes]:
        while chunk := bytearray(file.read1(CHUNK_BYTES)):
            if not self.done and (kind := _kind(bytes(chunk[:4]))) != "text":
                raise InputError(f"a pipe must carry plain text, not {kind}. Give the file's name.")
            while len(chunk) < CHUNK_BYTES and _has_more(file) and (more := file.read1(1 << 20)):
                chunk += more
            self.done += len(chunk)
            yield bytes(chunk)


@contextmanager
def open_parts(path: FilePath, *, twice: bool = False) -> Iterator[list[Part]]:
    """The parts of `path`. A zipped table, or a stream to read `twice`, goes to a scratch file."""
    with ExitStack() as cleanup:

        def keep(file: Any, name: FilePath) -> Part:
            copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "input"
            with naming(name), file as content, copy.open("wb") as kept:
                shutil.copyfileobj(content, kept)
            return Part(copy, name)

        if twice and is_stream(path):
            parts = [keep(_open(Path(path)), path)]
        else:
            parts = [Part(part) for part in list_parts(path)]
        yield [keep(_unzipped(p.path), p.name) if p.kind == "zip" else p for p in parts]


def is_from_spreadsheet(path: FilePath) -> bool:
    """Whether a table is a workbook, or text with the byte-order mark that spreadsheets write."""
    if is_stream(path) or not Path(path).exists():
        return False
    part = Part(list_parts(path)[0])
    if part.kind not in ("text", "gzip", "zip"):
        return part.kind == "workbook"
    opener: Any = {"gzip": gzip.open, "zip": _unzipped}.get(part.kind, _open)
    with naming(path), opener(part.path) as file:
        return file.read(4).startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"PK\x03"))


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not _WORKBOOK_MEMBERS.isdisjoint(map(str.lower, archive.namelist()))


@contextmanager
def _unzipped(path: Path) -> Iterator[Any]:
    """The one table in a zip archive, which may lie beside notes and a Mac's hidden files."""
    with zipfile.ZipFile(path) as archive:
        files = [
            member
            for member in archive.infolist()
            if not (member.is_dir() or re.search(r"(^|/)(\.|__MACOSX)", member.filename))
        ]
        tables = [file for file in files if file.filename.lower().endswith(_PART_ENDINGS)] or files
        if len(tables) != 1:
            raise InputError(f"the zip archive holds {len(tables)} tables, not one. Unpack it.")
        _check_ratio(tables[0].file_size, path.stat().st_size)
        try:
            with archive.open(tables[0]) as file:
                yield file
        except (RuntimeError, zlib.error) as error:
            raise InputError("the zip archive has a password, or is damaged. Unpack it.") from error


def _unpacking(file: Any) -> gzip.GzipFile:
    """In small reads, so that the place in `file` says how much of it has been unpacked."""
    sipping: Any = SimpleNamespace(read=lambda size: file.read(min(size, _GZIP_READ_BYTES)))
    return gzip.GzipFile(fileobj=sipping, mode="rb")


def _check_ratio(n_unpacked: int, n_packed: int) -> None:
    if n_unpacked > max(MAX_GZIP_RATIO * n_packed, _GZIP_ALLOWANCE):
        raise InputError(
            f"it unpacks past the limit of {MAX_GZIP_RATIO} times its size. "
            "If it is a table, unpack it first."
        )


def _chunk_size(first: bytes) -> int:
    """Each block has a fixed cost, which takes many rows to repay."""
    line = len(first) // (1 + first.count(b"\n"))
    most = CHUNK_BYTES * (7 if line > _LONG_LINE else 4)
    return min(max(_CHUNK_LINES * line, CHUNK_BYTES // 4), most)


def _to_line_end(file: Any, size: int) -> int:
    """A little more than `size`: a chunk that ends with a line is parsed with no copy made."""
    if not file.seekable():
        return size
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(size // 8))
    file.seek(start)
    return size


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
    except OSError, io.UnsupportedOperation:  # Windows cannot ask this of a pipe
        return False

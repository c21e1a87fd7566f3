"""Bytes to UTF-8 with one kind of line end."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from nonself.checks.errors import InputError

MAX_TEXT_BYTES = 256 << 20
# A table has too few words to tell code pages apart: offered more, chardet takes £ for Ł.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: str | os.PathLike[str], *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text of a file in any usual encoding, with "\\n" for line ends."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"the file is past the limit of {max_bytes / 2**20:.3g} MB.")
        return b"".join(as_utf8([content])).decode()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def as_utf8(
    chunks: Iterable[bytes], on_note: Callable[[str], object] = lambda _: None
) -> Iterator[bytes]:
    """Recode a stream, a chunk at a time."""
    ended_in_return = False
    try:
        for chunk in filter(None, _recoded(chunks, on_note)):
            if ended_in_return:
                chunk = chunk.removeprefix(b"\n")
            ended_in_return = chunk.endswith(b"\r")
            yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
    except UnicodeError as error:
        raise InputError(
            "the text is damaged or in an unknown encoding. Save the file as UTF-8."
        ) from error


def _recoded(chunks: Iterable[bytes], on_note: Callable[[str], object]) -> Iterator[bytes]:
    import chardet

    encoding: str | None = "ascii"
    for chunk in filter(None, chunks):
        if encoding == "ascii":  # which says nothing yet of the rest of the stream
            # A byte past `max_bytes` tells chardet that the last character may be cut in two.
            encoding = chardet.detect(
                chunk + b" ", max_bytes=len(chunk), include_encodings=_ENCODINGS
            )["encoding"]
            if encoding is None:
                raise InputError("this is not a text file.")
            if encoding == "Windows-1252":
                on_note("The file was read as Windows-1252. If letters look wrong, use UTF-8.")
            decoder = codecs.getincrementaldecoder(encoding)()
        yield chunk if encoding == "ascii" else decoder.decode(chunk).encode()
    if encoding != "ascii":
        decoder.decode(b"", final=True)

"""Bytes to UTF-8 with one kind of line end."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator

from nonself.checks.errors import InputError
from nonself.io.marks import is_plain_ascii

MAX_TEXT_BYTES = 256 << 20
_SMALL_BYTES = 32 << 10
_WORD = re.compile(rb"[@-\xff]+")
_TELLS = re.compile(rb"[\x80-\xff]{2}|^(?=.*[\x80-\xff])...")  # a lone £ or °C is in no language
_ADVICE = "give its encoding with --encoding (encoding= in Python)"


def read_text(
    path: str | os.PathLike[str], *, max_bytes: int = MAX_TEXT_BYTES, encoding: str | None = None
) -> str:
    """The text of a file in any usual encoding, with "\\n" for line ends."""
    check_encoding(encoding)
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            # Room for `max_bytes` takes longer to set aside than a small file does to read.
            if len(content := file.read(_SMALL_BYTES)) == _SMALL_BYTES:
                content += file.read(max(0, max_bytes + 1 - _SMALL_BYTES))
        if len(content) > max_bytes:
            raise InputError(f"the file is past the limit of {max_bytes / 2**20:.3g} MB.")
        return b"".join(as_utf8([content], encoding)).decode().rstrip("\x1a")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def as_utf8(
    chunks: Iterable[bytes],
    encoding: str | None = None,
    on_note: Callable[[str], object] = lambda _: None,
) -> Iterator[bytes]:
    """Recode a stream, a chunk at a time."""
    ended_in_return = False
    try:
        for chunk in filter(None, _recoded(chunks, encoding, on_note)):
            if ended_in_return:
                chunk = chunk.removeprefix(b"\n")
            ended_in_return = chunk.endswith(b"\r")
            yield _plain_line_ends(chunk) if b"\r" in chunk else chunk
    except UnicodeError as error:
        raise InputError(
            f"the text is damaged, or not all in one encoding. Save it as UTF-8, or {_ADVICE}."
        ) from error


def _plain_line_ends(chunk: bytes) -> bytes:
    if not re.search(rb"\r(?!\n)", chunk):
        return chunk.replace(b"\r", b"")  # several times faster
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
    except LookupError, UnicodeError:
        raise InputError(f"{encoding!r} is no encoding, as utf-8 and cp1250 are.") from None


def _recoded(
    chunks: Iterable[bytes], encoding: str | None, on_note: Callable[[str], object]
) -> Iterator[bytes]:
    chunks, start = iter(chunks), b""
    if encoding is None:
        for chunk in chunks:
            start += chunk
            if is_plain_ascii(start):  # which says nothing yet of the rest
                yield start
                start = b""
            elif start[-1] < 0x80 or len(start) > len(chunk):  # or a letter may be cut in two
                break
        if not start:
            return
        encoding = _detect(start, on_note)
    decoder = codecs.getincrementaldecoder(encoding)()
    yield decoder.decode(start or next(chunks, b"")).removeprefix("\ufeff").encode()
    for chunk in chunks:
        yield decoder.decode(chunk).encode()


def _detect(text: bytes, on_note: Callable[[str], object]) -> str:
    import chardet

    # A table is mostly digits, which drown the few words that tell code pages apart.
    words = [word for word in dict.fromkeys(_WORD.findall(text)) if _TELLS.search(word)]
    sample = text if b"\0" in text else b" ".join(words) + b" "
    encoding = chardet.detect(sample, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file.")
    if not encoding.lower().startswith("utf") and not text.isascii():
        shown = f", which gives {words[0].decode(encoding, 'replace')[:30]!r}" if words else ""
        on_note(f"The file was read as {encoding}{shown}. If letters look wrong, {_ADVICE}.")
    return encoding

"""CSV and its kin as blocks of cells."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.io.cells import Cells, check_width, unstack
from nonself.io.dialect import find_separator, squeezed, with_whole_titles
from nonself.io.kinds import Kinds
from nonself.io.layout import HEAD_ROWS, UNNAMED, column_keys, find_header, uneven_row
from nonself.io.marks import count_byte, is_plain_ascii
from nonself.io.records import JSON_START, record_blocks
from nonself.io.regular import parse_regular, skim_regular, tidy
from nonself.io.request import Request
from nonself.io.sources import Part
from nonself.io.text import as_utf8
from nonself.kernels.pipelines import ahead

MAX_LINE_BYTES = 4 << 20
MAX_RAW_BYTES = 8 << 20
_HEAD_BYTES = 200_000
_SURVEYED_BYTES = 256 << 10  # the first block is read as text, which is slow
_SLOW_BYTES = 1 << 20  # the `csv` module makes an object of every cell


def text_blocks(part: Part, request: Request, kinds: Kinds) -> Iterator[Cells]:
    """The rows below the header. The first block comes even if it is empty."""
    chunks = _whole_lines(part, request)
    first = next(chunks, b"")
    chunks = chain([first], chunks)
    if JSON_START.match(first) and request.separator is None:
        again = None if part.is_stream else lambda: _whole_lines(Part(part.path), request)
        return record_blocks(chunks, again, request)
    return _delimited_blocks(chunks, part, request, kinds)


def _delimited_blocks(
    chunks: Iterator[bytes], part: Part, request: Request, kinds: Kinds
) -> Iterator[Cells]:
    text = _first_lines(chunks, request)
    separator = request.separator or find_separator(text)
    if separator == " ":
        text, chunks = with_whole_titles(squeezed(text)), map(squeezed, chunks)
    head = list(islice(_records(text, separator, 0, _HEAD_BYTES), HEAD_ROWS))
    header = find_header([row for row, _ in head], request)
    kinds.points_may_group = separator == ";"
    names, n_rows = column_keys(header.names), header.n_rows
    chunks = chunks if part.is_stream else ahead(chunks)
    body = text[head[n_rows - 1][1] if n_rows else 0 :]
    cut = 0 if part.is_stream else body.find(b"\n", _SURVEYED_BYTES, -1) + 1
    chunks = chain([body[:cut], body[cut:]] if cut else [body], chunks)
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        end = _last_row_end(text)
        given = text[:end], separator, names, kinds, n_rows
        # The last block may end in a footer, which only its numbers can tell.
        regular = skim_regular(*given) if part.may_skim and part.done < part.size else None
        regular = regular or parse_regular(*given)
        if regular is not None:
            if regular.lines:
                regular.place = part.place_of(regular.lines[0].text)
            yield regular
            n_rows, text = n_rows + len(regular), text[end:]
        while regular is None:
            lines = text[: text.rfind(b"\n") + 1]
            block, n_read, end = _parse_irregular(lines, separator, names, n_rows)
            yield block
            n_rows, text = n_rows + n_read, text[end:]
            if not (end and text):
                break
        if len(rest := text) > MAX_LINE_BYTES:
            raise _unclosed_quote(n_rows + 1)
    if rest:
        yield _last_rows(rest, separator, names, n_rows, request)


def _last_rows(
    text: bytes, separator: str, names: list[str], n_before: int, request: Request
) -> Cells:
    """A file that is still being written stops in the middle of a line."""
    block, n_read, end = _parse_irregular(text, separator, names, n_before)
    last = n_before + n_read
    if b"\n" in text[end:]:
        raise _unclosed_quote(last + 1)
    if text[end:]:
        request.note_cut(last + 1)
    elif last in block.short and not text.endswith(b"\n"):
        request.note_cut(last)
        return block[:-1]
    return block


def delimited_rows(part: Part, request: Request) -> list[list[str]]:
    """Every row of a small file, as it stands."""
    text = b""
    for chunk in _whole_lines(part, request):
        if len(text := text + chunk) > MAX_RAW_BYTES:
            raise InputError(
                f"the file is past the limit of {MAX_RAW_BYTES >> 20} MB for this layout."
            )
    separator = request.separator or find_separator(text)
    text = with_whole_titles(squeezed(text)) if separator == " " else text
    records = list(_records(text, separator, 0, len(text)))
    if text[records[-1][1] if records else 0 :]:
        raise _unclosed_quote(len(records) + 1)
    check_width(max((len(row) for row, _ in records), default=0))
    return [row for row, _ in records]


def _whole_lines(part: Part, request: Request) -> Iterator[bytes]:
    """Chunks that end where a line does, but for the last."""
    rest = b""
    for chunk in as_utf8(part.chunks(), request.encoding, request.note):
        # Exports of fixed width pad with NULs, and DOS ends a file with Ctrl-Z.
        is_plain = is_plain_ascii(chunk) and is_plain_ascii(rest)
        for filler in [b"\x1a"] if is_plain else [b"\0", b"\x1a"]:
            chunk = chunk.replace(filler, b"") if filler in chunk else chunk
        text = rest + chunk
        start = 0
        while len(text) - start > MAX_LINE_BYTES:
            if not (start := text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1):
                raise InputError(f"a line is past the limit of {MAX_LINE_BYTES >> 20} MB.")
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if end:
            yield text[:end] if is_plain else _composed(text[:end])
    if rest:
        yield _composed(rest)


def _composed(text: bytes) -> bytes:
    """A Mac may write ü as u and two dots."""
    if text.isascii() or unicodedata.is_normalized("NFC", decoded := text.decode()):
        return text
    return unicodedata.normalize("NFC", decoded).encode()


def _first_lines(chunks: Iterator[bytes], request: Request) -> bytes:
    """Enough to find the header, but no more: the next row of a pipe may be long in coming."""
    text = b""
    for chunk in chunks:
        text += chunk
        lines = text.split(b"\n", HEAD_ROWS)
        if len(lines) > HEAD_ROWS or len(text) > MAX_LINE_BYTES:
            break
        above_last = fold(b" ".join([line for line in lines if line.strip()][:-1]).decode())
        named = [fold(name) in above_last for name in request.numbers or request.text]
        if any(named) and (all(named) or not request.numbers):
            break
    return text


def _records(text: bytes, separator: str, n_before: int, most: int) -> Iterator[tuple[Any, int]]:
    """Whole rows from about the first `most` bytes, each with the place where it ends."""
    file = io.BytesIO(text)
    lines = map(bytes.decode, file)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    count = 0
    try:
        for count, row in enumerate(reader, 1):
            yield row, file.tell()
            if file.tell() > most and count >= 8:
                return
    except csv.Error as error:
        row_number = n_before + count + 1
        if "field limit" in str(error):
            raise InputError(
                f"row {row_number} has a quote that is never closed, or a cell past the limit "
                f"of {csv.field_size_limit():,} characters."
            ) from error
        if "end of data" not in str(error):
            raise InputError(
                f'row {row_number} has a misplaced quote. Inside quotes, write one as "".'
            ) from error


def _unclosed_quote(row: int) -> InputError:
    return InputError(f"row {row} opens a quote that is never closed.")


def _last_row_end(text: bytes) -> int:
    """The last line end outside quotes, if quotes come in pairs."""
    end = text.rfind(b"\n") + 1
    is_open = count_byte('"', text[:end]) % 2
    while is_open and end:
        start = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
        is_open, end = not text.count(b'"', start, end) % 2, start
        if len(text) - end > csv.field_size_limit():
            return 0
    return end


def _parse_irregular(
    text: bytes, separator: str, names: list[str], n_before: int
) -> tuple[Cells, int, int]:
    """Parse the start of `text`. Also give how many rows and bytes that took."""
    width, rows, numbers, short = len(names), [], [], {}
    number, end = n_before, 0
    for row, end in _records(text, separator, n_before, _SLOW_BYTES):  # noqa: B007
        number += 1
        if not "".join(row).strip():
            continue
        if "".join(row[width:]).strip():
            raise uneven_row(number, len(row), width)
        if any(not name.startswith(UNNAMED) for name in names[len(row) :]):
            short[number] = len(row)
        rows.append(row[:width] + [""] * (width - len(row)))
        numbers.append(number)
        if len(rows) * width > _SLOW_BYTES:
            break
    cells = pl.Series(list(chain.from_iterable(zip(*rows, strict=True))), dtype=pl.String)
    frame = tidy(pl.DataFrame(unstack(cells, names)))
    return Cells(frame, np.array(numbers, dtype=int), short=short), number - n_before, end

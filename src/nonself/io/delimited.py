"""CSV and its kin as blocks of cells.

Regular blocks go through Polars. Any other goes through the `csv` module, which is slower but
can say which row is wrong.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.data.notation import CODE
from nonself.io.cells import Cells, check_width, empty_rows, stack, unstack
from nonself.io.formulas import unshield
from nonself.io.kinds import Kinds
from nonself.io.layout import HEAD_ROWS, UNNAMED, column_keys, find_header, uneven_row
from nonself.io.request import Request
from nonself.io.sources import Source
from nonself.io.text import as_utf8

MAX_LINE_BYTES = 4 << 20
MAX_RAW_BYTES = 8 << 20
_SAMPLE_CHARACTERS = 8_000
_HEAD_BYTES = 200_000
_SLOW_BYTES = 1 << 20  # the `csv` module makes an object of every cell
_ONE_COLUMN = "\0"  # a separator that no text holds
_QUOTE, _NEWLINE = b'"\n'


def delimited_blocks(source: Source, request: Request, kinds: Kinds) -> Iterator[Cells]:
    """The rows below the header. The first block comes even if it is empty."""
    chunks = _whole_lines(source, request)
    text = _first_lines(chunks, request)
    separator = _separator(text)
    head = list(islice(_records(text, separator, 0, _HEAD_BYTES), HEAD_ROWS))
    header = find_header([row for row, _ in head], request)
    kinds.points_may_group = separator == ";"
    source.is_wide = len(header.names) > 200
    names, n_rows = column_keys(header.names), header.n_rows
    chunks = chain([text[head[n_rows - 1][1] if n_rows else 0 :]], chunks)
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        end = _last_row_end(text)
        regular = _parse_regular(text[:end], separator, names, kinds, n_rows)
        if regular is not None:
            yield regular[0]
            n_rows, text = n_rows + regular[1], text[end:]
        while regular is None:
            block, n_read, end = _parse_irregular(text, separator, names, n_rows)
            yield block
            n_rows, text = n_rows + n_read, text[end:]
            if not (end and text):
                break
        if len(rest := text) > MAX_LINE_BYTES:
            raise _unclosed_quote(n_rows + 1)
    if rest:
        block, n_read, end = _parse_irregular(rest, separator, names, n_rows)
        if rest[end:]:
            raise _unclosed_quote(n_rows + n_read + 1)
        yield block


def delimited_rows(source: Source) -> list[list[str]]:
    """Every row of a small file, as it stands."""
    text = b""
    for chunk in _whole_lines(source, Request()):
        if len(text := text + chunk) > MAX_RAW_BYTES:
            raise InputError(
                f"the file is past the limit of {MAX_RAW_BYTES >> 20} MB for this layout."
            )
    separator = _separator(text)
    records = list(_records(text, separator, 0, len(text)))
    if text[records[-1][1] if records else 0 :]:
        raise _unclosed_quote(len(records) + 1)
    check_width(max((len(row) for row, _ in records), default=0))
    return [row for row, _ in records]


def _whole_lines(source: Source, request: Request) -> Iterator[bytes]:
    rest = b""
    for chunk in as_utf8(source.chunks(), request.note):
        text = rest + chunk.replace(b"\0", b"")  # exports of fixed width pad with NULs
        start = 0
        while len(text) - start > MAX_LINE_BYTES:
            if not (start := text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1):
                raise InputError(f"a line is past the limit of {MAX_LINE_BYTES >> 20} MB.")
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if end:
            yield text[:end]
    if rest:
        yield rest + b"\n"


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


def _separator(text: bytes) -> str:
    import clevercsv

    lines = text[:_HEAD_BYTES].strip(b"\n").split(b"\n", HEAD_ROWS)[:HEAD_ROWS]
    sample = b"\n".join(lines).decode(errors="ignore")[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, list(",;\t|"), method="consistency")
    if dialect is None or dialect.delimiter is None:
        raise InputError("its first rows do not show which character separates the columns.")
    return dialect.delimiter or _ONE_COLUMN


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
    end = len(text)
    is_open = b'"' in text and text.count(b'"') % 2
    while is_open and end:
        start = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
        is_open, end = not text.count(b'"', start, end) % 2, start
        if len(text) - end > csv.field_size_limit():
            return 0
    return end


def _parse_regular(
    text: bytes, separator: str, names: list[str], kinds: Kinds, n_before: int
) -> tuple[Cells, int] | None:
    """Parse at full speed, and count the rows. None unless each is blank or has all its cells."""
    codes = np.frombuffer(text, dtype=np.uint8)
    if not text or (outside := _outside_quotes(text, ord(separator))) is None:
        return None
    is_end, is_separator = codes == _NEWLINE, codes == ord(separator)
    if outside is not True:
        is_end &= outside
        is_separator &= outside
    n_lines, n_separators = np.count_nonzero(is_end), np.count_nonzero(is_separator)
    rows = np.arange(n_lines)
    if n_separators != n_lines * (len(names) - 1) or len(names) == 1:
        is_blank = is_end & np.roll(is_end, 1)
        rows = np.flatnonzero(~is_blank[is_end])
        if n_separators != len(rows) * (len(names) - 1):
            return None
        text = codes[~is_blank].tobytes()
    frame = _read_csv(text, separator, names, kinds)
    if frame is None or frame.height != len(rows):
        return None
    return Cells(_tidy(kinds.without_groups(frame)), rows + n_before + 1), int(n_lines)


def _read_csv(text: bytes, separator: str, names: list[str], kinds: Kinds) -> pl.DataFrame | None:
    """Parse with numbers where that loses nothing, and else with text for a closer look."""
    mark = "," if separator != "," and kinds.has_decimal_commas else "."
    plain = kinds.plain_types(names, mark)
    if pl.Int64 in plain.values() and kinds.request.numbers is None and _has_codes(text, separator):
        plain = {name: dtype for name, dtype in plain.items() if dtype != pl.Int64}
    for types in (plain, {}) if plain else ({},):
        try:
            frame = pl.read_csv(
                text,
                has_header=False,
                separator=separator,
                schema={name: types.get(name, pl.String) for name in names},
                decimal_comma=mark == ",",
                null_values=kinds.missing_words(types) or None,
                raise_if_empty=False,
            )
        except (pl.exceptions.PolarsError, OSError):  # it takes text that starts "x^" for zlib
            continue
        if not types:
            return frame
        if b"n" in text or b"N" in text:
            frame = frame.fill_nan(None)
        # A row of "n/a" is data and an empty row is not, but as numbers they look the same.
        if not len(empty_rows(frame)) and (mark == "." or _points_are_in_text(text, frame)):
            return frame
    return None


def _points_are_in_text(text: bytes, frame: pl.DataFrame) -> bool:
    """Polars reads 1.234 as a fraction even where the decimal mark is a comma."""
    if b"." not in text:
        return True
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    n_points = stack(texts).str.count_matches(".", literal=True).sum() if texts else 0
    return n_points == text.count(b".")


def _has_codes(text: bytes, separator: str) -> bool:
    edge = rf'[\x{ord(separator):02x}\s"]'
    lines = pl.Series([text]).cast(pl.String)
    return lines.str.contains(rf"(?:^|{edge}){CODE}{edge}").item()


def _outside_quotes(text: bytes, separator: int) -> Any:
    """Which bytes are outside quotes: True for all, or None if a quote stands inside a cell."""
    if b'"' not in text:
        return True
    codes = np.frombuffer(text, dtype=np.uint8)
    is_quote = codes == _QUOTE
    quotes = np.flatnonzero(is_quote)
    beside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    if not ((beside == _QUOTE) | (beside == _NEWLINE) | (beside == separator)).all():
        return None
    return ~np.logical_xor.accumulate(is_quote)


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
    frame = _tidy(pl.DataFrame(unstack(cells, names)))
    return Cells(frame, np.array(numbers, dtype=int), short=short), number - n_before, end


def _tidy(frame: pl.DataFrame) -> pl.DataFrame:
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    if not texts:
        return frame
    cells = unshield(stack(texts).str.strip_chars().str.strip_prefix("\ufeff"))  # joined files
    return frame.with_columns(unstack(cells.set(cells == "", None), [text.name for text in texts]))

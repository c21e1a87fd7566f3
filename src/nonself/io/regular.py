"""Delimited text at the speed of Polars, for blocks in which every row is plainly whole.

Polars pads a short row and guesses at a stray quote, both in silence. So each block is checked,
and one that fails goes to the `csv` module, which is slower but can say which row is wrong.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from nonself.io.cells import Cells, empty_rows, stack, unstack
from nonself.io.formulas import unshield
from nonself.io.kinds import Kinds
from nonself.io.marks import Lines, count_byte, pieces
from nonself.io.unparsed import Unparsed

_LONGEST_WHOLE = 40  # digits: a longer word was never parsed as a whole number


def parse_regular(
    text: bytes, separator: str, names: list[str], kinds: Kinds, n_before: int
) -> Cells | None:
    """A row for each row of `text`, blank ones too. None if any is uneven or has a stray quote."""
    body = Lines(text.lstrip(b"\n"), separator)  # Polars takes the width from the first line
    if not text or (b'"' in body.marks and not _quotes_enclose_cells(text, separator)):
        return None
    parsed = _read_csv(body, names, kinds)
    if parsed is None:
        return None
    frame = tidy(parsed) if pl.String in parsed.dtypes and body.may_be_untidy() else parsed
    if n_blank := len(text) - len(body.text):
        frame = pl.concat([frame.clear(n_blank), frame])
    block = Cells(kinds.without_groups(frame), np.arange(frame.height) + n_before + 1)
    if kinds.request.on_block and not (n_blank or kinds.has_decimal_commas):
        block.lines = body, parsed
    return block


def skim_regular(
    text: bytes, separator: str, names: list[str], kinds: Kinds, n_before: int
) -> Cells | None:
    """As `parse_regular`, with the plain numbers left unparsed. None if any is not plain."""
    from nonself.io.skimming import skim  # Numba is slow to import

    form = kinds.form(names, separator)
    types, words = [*map(form.types.get, names)], [form.words.get(name, "") for name in names]
    if not (form.types and (found := skim(text, separator, form.mark, types, words))):
        return None
    rows, frame = np.arange(len(found.starts) - 1) + n_before + 1, pl.DataFrame()
    if others := [name for name in names if name not in form.types]:
        block = parse_regular(found.others, separator, ["", *others], kinds, n_before)
        if block is None or len(block) != len(rows):
            return None
        frame = block.frame[others]
    unparsed = Unparsed(text, found.starts, form, kinds.request.numbers is not None, frame)
    counts = zip(names, found.n_filled.tolist(), strict=True)
    filled = {name: count for name, count in counts if name in form.types}
    return Cells(frame, rows, unparsed=unparsed, n_unparsed=filled)


def tidy(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells with no space around them, nor what keeps a spreadsheet from running them."""
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    cells = unshield(stack(texts).str.strip_chars().str.strip_prefix("\ufeff"))  # joined files
    return frame.with_columns(unstack(cells.set(cells == "", None), [text.name for text in texts]))


def _read_csv(lines: Lines, names: list[str], kinds: Kinds) -> pl.DataFrame | None:
    """Parse with numbers where that loses nothing, and else with text for a closer look."""
    text, separator = lines.text, lines.separator
    form = kinds.form(names, separator)
    plain, mark = form.types, form.mark
    fractions = {name: dtype for name, dtype in plain.items() if dtype != pl.Int64}
    attempts = [plain, *[fractions] * (len(fractions) < len(plain)), *[{}] * bool(fractions)]
    for types in attempts:
        try:
            frame = form._replace(types=types, words=kinds.missing_words(types)).parse(text)
        except pl.exceptions.PolarsError, OSError:  # it takes text that starts "x^" for zlib
            continue
        if kinds.request.numbers is None and _has_lost_codes(text, separator, frame):
            continue
        if types and b"n" in lines.marks.lower():
            frame = _without_nan(frame)
        n_blank = 0
        if frame[names[-1]].null_count():  # as in a short row
            n_blank = lines.count_blank()
            if n_blank and _has_blank_line_in_a_cell(frame):
                return None
            n_separators = count_outside_text(separator, lines, frame)
            if n_separators != (frame.height - n_blank) * (len(names) - 1):
                return None
        # A row of "n/a" is data and an empty row is not, but as numbers they look the same.
        if types and len(empty_rows(frame)) > n_blank:
            continue
        # Polars reads 1.234 as a fraction even where the decimal mark is a comma.
        if not (types and mark == "," and count_outside_text(".", lines, frame)):
            return frame
    return None


def _without_nan(frame: pl.DataFrame) -> pl.DataFrame:
    floats = (column for column in frame.iter_columns() if column.dtype == pl.Float64)
    holed = [column.fill_nan(None) for column in floats if math.isnan(column.sum())]
    return frame.with_columns(holed) if holed else frame


def _has_blank_line_in_a_cell(frame: pl.DataFrame) -> bool:
    texts = (column for column in frame.iter_columns() if column.dtype == pl.String)
    return any(column.str.contains("\n\n", literal=True).any() for column in texts)


def count_outside_text(character: str, lines: Lines, frame: pl.DataFrame) -> int:
    """How often `character` stands in `lines`, other than in the text cells of their `frame`."""
    total = count_byte(character, lines.text)
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    if total and texts and (character == "." or b'"' in lines.marks):
        total -= int(stack(texts).str.count_matches(character, literal=True).sum())
    return total


def _has_lost_codes(text: bytes, separator: str, frame: pl.DataFrame) -> bool:
    """Whether a column of whole numbers has a code, such as 007 or a telephone number."""
    wholes = [column for column in frame.iter_columns() if column.dtype == pl.Int64]
    if not wholes:
        return False
    ends: list[Any] = [end for column in wholes for end in (column.min(), column.max())]
    if any(abs(end or 0) >= 10**15 for end in ends):
        return True
    n_codes: Any = sum(_count_padded(codes, separator) for codes in pieces(text))
    if b"+" in text:
        n_codes += _lines(text).str.count_matches(r"\+[0-9]{9}").item()
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    if n_codes and texts:
        cells = stack(texts).str
        n_codes -= cells.count_matches(r"\+[0-9]{9}").sum() if b"+" in text else 0
        n_codes -= cells.contains(r"^\s*0[0-9]+\s*$").sum()
    return n_codes > 0


def _count_padded(codes: np.ndarray, separator: str) -> int:
    """How many words are two digits or more, and start with a zero."""
    is_edge = (codes == ord(separator)) | (codes <= ord('"'))  # or white space
    starts = (codes[:-1] == ord("0")) & (codes[1:] - np.uint8(ord("0")) < 10)
    starts[1:] &= is_edge[:-2]
    places, count = np.flatnonzero(starts) + 1, 0
    for _ in range(_LONGEST_WHOLE):
        if not len(places):
            break
        places += 1
        count += int(np.count_nonzero(is_edge[places]))
        places = places[codes[places] - np.uint8(ord("0")) < 10]
    return count


def _quotes_enclose_cells(text: bytes, separator: str) -> bool:
    end = rf"\x{ord(separator):02x}\n"
    return _lines(text).str.contains(rf'^(?:(?:(?:"[^"]*")+|[^"{end}]*)[{end}])*$').item()


def _lines(text: bytes) -> pl.Series:
    return pl.Series([text]).cast(pl.String)

"""Which character separates a text file's columns: one under which the header fits the rows."""

import csv
import re
from collections import Counter

from nonself.checks.errors import InputError
from nonself.io.layout import HEAD_ROWS

ONE_COLUMN = "\0"  # a separator that no text holds
_SEPARATORS = ",;\t|"
_HEAD_BYTES = 200_000
_SAMPLE_CHARACTERS = 8_000
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_BLANKS = re.compile(rb'("[^"\n]*")|[ \t]+')


def find_separator(text: bytes) -> str:
    lines = _head(text)
    if lines and (stated := re.fullmatch(r'"?sep=([!#-~\t])"?', lines[0], re.IGNORECASE)):
        return stated[1]
    starts = {mark: at for mark in _SEPARATORS if (at := _start(_rows(lines, mark))) is not None}
    first = min(starts.values(), default=len(lines))
    spaced = _spaced_start(lines) if set(starts) <= {","} else None
    if spaced is not None and spaced < first:
        return " "
    if starts == {",": 1} and all(map(_NUMBER.fullmatch, lines[1:])) and "," not in lines[0]:
        return ONE_COLUMN  # of numbers with decimal commas
    best = [mark for mark, at in starts.items() if at == first]
    # Rows may be uneven, so a character that fits nowhere is still a choice if the header has it.
    header = lines[first] if best else "".join(lines)
    best += [mark for mark in _SEPARATORS if first and mark not in starts and mark in header]
    if starts and len(best) == 1:
        return best[0]
    return _likeliest(lines, best) if best else ONE_COLUMN


def squeezed(text: bytes) -> bytes:
    """Space-separated text with one space between cells, and none around a line."""
    if b'"' in text:
        text = _BLANKS.sub(lambda found: found[1] or b" ", text)
    else:
        text = re.sub(rb"  +", b" ", text.replace(b"\t", b" "))
    return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ").removesuffix(b" ")


def with_whole_titles(text: bytes) -> bytes:
    """In `squeezed` text, keep the words of each line above the table together as one cell."""
    text = re.sub(rb"(?m)^# (?=.*\n[-+.\d])", b"", text, count=1)  # the header, as NumPy writes it
    n_titles = _start(_rows(_head(text), " ")) or 0
    *titles, rest = re.split(rb"(?<=[^\n])\n", text, maxsplit=n_titles) if n_titles else [text]
    return b"\n".join([*(title.replace(b" ", "\xa0".encode()) for title in titles), rest])


def _head(text: bytes) -> list[str]:
    """The first lines that hold anything."""
    end = text.find(b"\n", _HEAD_BYTES)
    end = text.find(b"\n", end + 1) if end > 0 else end  # even a very wide header gets a row
    lines = (text[:end] if end > 0 else text).split(b"\n", HEAD_ROWS)[:HEAD_ROWS]
    return [line.decode(errors="ignore") for line in lines if line.strip()]


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    if not any(separator in line for line in lines):
        return []
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _start(rows: list[list[str]]) -> int | None:
    """The first of the rows that have one width, of two cells or more. None if there are none."""
    widths = list(map(len, rows))
    if not rows or (usual := Counter(widths[len(rows) // 2 :]).most_common(1)[0][0]) < 2:
        return None
    # Some programs end each row with a separator, but not the header, or the other way round.
    all_end_empty = not any(row[-1] for row in rows if len(row) == usual)
    fits = [
        len(row) == usual
        or (len(row) == usual + 1 and not row[-1])
        or (len(row) == usual - 1 and all_end_empty and usual > 2)
        for row in rows
    ]
    for at in range(len(rows)):
        if all(fits[at : at + 3]):
            is_table = sum(fits[at:]) > max(0.6 * (len(rows) - at), min(1, at))
            return at if is_table else None
    return None


def _spaced_start(lines: list[str]) -> int | None:
    """Words have spaces too, so it takes columns of numbers for spaces to be the separator."""
    rows = _rows(_head(with_whole_titles(squeezed("\n".join(lines).encode()))), " ")
    if (at := _start(rows)) is None:
        return None
    row = rows[(at + len(rows)) // 2]
    n_numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
    has_others = any(mark in cell.strip("\"'") for cell in row for mark in ";|")
    if has_others or any("," in cell and not _NUMBER.fullmatch(cell) for cell in row):
        return None
    return at if n_numbers > (len(row) == 2 and not _NUMBER.fullmatch(row[-1])) else None


def _likeliest(lines: list[str], separators: list[str]) -> str:
    import clevercsv

    sample = "\n".join(lines)[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, separators, method="consistency")
    if dialect is None or dialect.delimiter is None:
        raise InputError(
            "its first rows do not show which character separates the columns. "
            "Give it with --separator (separator= in Python)."
        )
    return dialect.delimiter or ONE_COLUMN

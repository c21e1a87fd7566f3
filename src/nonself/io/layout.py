"""Where the table lies in a file: which row names the columns, and what they are called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, fold
from nonself.data.numerals import read_numeral
from nonself.io.cells import check_width
from nonself.io.formulas import unshield
from nonself.io.request import Request

HEAD_ROWS = 100
UNNAMED = "Unnamed: "
NUMERAL = re.compile(r"[^\w]*\d[\d\W]*([eE][-+]?\d+)?")
_MARKUP = re.compile(r"<(!doctype|html|table|\?xml)", re.IGNORECASE)
_RULE = re.compile(r":?(-+|=+):?")
_LONGEST_UNIT = 30
_DATE_LIKE = re.compile(r"\d[-/]\d|\d\.\d\d?\.\d")


@dataclass
class Header:
    """The name of each column ("" if it has none), and how many rows come before the data."""

    names: list[str]
    n_rows: int


def find_header(head: Sequence[Sequence[str]], request: Request) -> Header:
    """Find the header among the first rows of a file."""
    check_width(max(map(len, head), default=0))
    rows = {
        at: filled
        for at, row in enumerate(head)
        if (filled := {column: cell.strip() for column, cell in enumerate(row) if cell.strip()})
    }
    if not rows:
        raise InputError("the file is empty.")
    first = min(rows)
    if _MARKUP.match(start := next(iter(rows[first].values()))):
        raise InputError("this is HTML or XML. Save the table as CSV or xlsx.")
    if start in ("TOA5", "TOACI1") and len(rows) > 1:  # a logger's title, as wide as a header
        del rows[first]
    body = list(rows.values())[len(rows) // 2 :]
    usual = sorted(map(len, body))[len(body) * 3 // 4]
    body = [row for row in body if 2 * len(row) > usual]
    numerals = Counter(at for row in body for at, cell in row.items() if NUMERAL.fullmatch(cell))
    n_filled = Counter(at for row in body for at, cell in row.items() if not _is_missing(cell))
    numeric = {at for at, n_numerals in numerals.items() if 2 * n_numerals >= n_filled[at]}

    at = _named_row(rows, request.numbers or ())
    if at is None and request.header is not False:
        at = _worded_row(rows, numeric, usual)
    if at is None:
        at = _first_full_row(rows, usual)
        if request.header is False or (request.header is None and _is_data(rows, at, numeric)):
            if request.header is None and at > first:
                raise InputError(
                    f"row {at + 1} starts the data, but no row above it names each of its "
                    f"{len(rows[at])} columns. Check the header and the separator."
                )
            if request.header is None:
                request.note("No row names the columns, so they are column_1, column_2 and so on.")
            used = {place for row in rows.values() for place in row}
            places = range(len(head[at]))
            return Header([f"column_{place + 1}" * (place in used) for place in places], at)
    if at > first:
        request.note(f"The header is row {at + 1}; the rows above it were skipped.")
    names, n_header = distinct_names(head[at], request), at + 1
    while _is_subheading(rows.get(at + 1, {}), numeric, is_first=at < n_header):
        at += 1
    if at >= n_header:
        which = f"Row {at + 1} holds" if at == n_header else f"Rows {n_header + 1}-{at + 1} hold"
        request.note(f"{which} units or a rule, not data: skipped.")
    return Header(names, at + 1)


def distinct_names(cells: Sequence[str], request: Request) -> list[str]:
    """A header's cells as names. The second "a" is "a (2)"."""
    tidy = pl.Series([" ".join(cell.split()) for cell in cells])
    names = unshield(tidy).str.normalize("NFC").to_list()
    taken, uses = set(names), Counter[str]()
    for at, name in enumerate(names):
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise InputError(f"a column cannot be named {name!r}. Rename it.")
        uses[name] += 1
        if name and uses[name] > 1:
            names[at] = next(
                new for n in count(uses[name]) if (new := f"{name} ({n})") not in taken
            )
            taken.add(names[at])
    if repeated := [name for name, times in uses.items() if name and times > 1]:
        request.note(f"Columns that share a name were numbered, as in {repeated[0] + ' (2)'!r}.")
    return names


def is_header_again(row: Sequence[str | None], names: Sequence[str]) -> bool:
    return all(
        (written := " ".join((cell or "").split())) == name or name.startswith(f"{written} (")
        for cell, name in zip(row, names, strict=True)
    )


def _is_subheading(row: dict[int, str], numeric: set[int], *, is_first: bool) -> bool:
    """Whether a row below the header is a rule, or has a word such as a unit over each number."""
    if len(row) > 1 and all(_RULE.fullmatch(cell) for cell in row.values()):
        return True
    above = [row[column] for column in numeric & row.keys() if not _is_missing(row[column])]
    n_filled = sum(not _is_missing(cell) for cell in row.values())
    # One word beside other data is more likely a slip than a unit.
    is_marked = bool(above) and (
        above[0][0] + above[0][-1] in "()[]" or n_filled == 1 < len(numeric)
    )
    is_enough = len(above) > (is_first and not is_marked)
    return is_enough and all(_is_unit(cell) for cell in above)


def _is_unit(cell: str) -> bool:
    reading = read_numeral(cell)
    is_word = reading.filled and reading.point is None and reading.comma is None
    return is_word and len(cell) <= _LONGEST_UNIT and not _DATE_LIKE.search(cell)


def _is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS


def _named_row(rows: dict[int, dict[int, str]], names: Iterable[str]) -> int | None:
    wanted = set(map(fold, names))
    found = (at for at, row in rows.items() if wanted <= set(map(fold, row.values())))
    return next(found, None) if len(wanted) > 1 else None


def _worded_row(rows: dict[int, dict[int, str]], numeric: set[int], usual: int) -> int | None:
    """The fullest row with words above the number columns, before the data has begun."""
    best, most, n_data_rows = None, 0, 0
    for at, row in rows.items():
        above = [row[column] for column in numeric & row.keys() if not _is_missing(row[column])]
        numerals = sum(bool(NUMERAL.fullmatch(cell)) for cell in above)
        if 2 * len(row) <= usual and (usual, *row) != (2, 1):  # pandas leaves its index unnamed
            continue
        if numerals and 2 * numerals < len(above) and best is None:
            continue  # a title with a serial number in it
        if numerals or not above:
            n_data_rows += len(row) >= max(most, usual)
            if n_data_rows > (5 if usual <= 2 else 0):  # "Year, 2024" above two columns is no data
                break
            continue
        distinct = len(set(row.values()))
        after_gap = at - 1 not in rows
        if (distinct > most and not n_data_rows) or (distinct >= most and after_gap):
            best, most = at, distinct
    return best


def _first_full_row(rows: dict[int, dict[int, str]], usual: int) -> int:
    full = [at for at, row in rows.items() if 2 * len(row) > usual]
    for at in full:
        # Details of an export look like "Date:, Monday", or end in an empty row.
        is_label = next(iter(rows[at].values())).endswith(":")
        ends_in_gap = any(after not in rows for after in range(at + 1, min(at + 6, full[-1])))
        if len(rows[at]) >= usual or not (is_label or (ends_in_gap and 0 in rows[at])):
            return at
    return full[0]


def _is_data(rows: dict[int, dict[int, str]], at: int, numeric: set[int]) -> bool:
    """Whether a row is data. Names may be numerals too: 0, 1, 2, or years, or dates."""
    columns = [
        column for column, cell in rows[at].items() if column in numeric and not _is_missing(cell)
    ]
    above = [rows[at][column] for column in columns]
    below = [rows.get(at + 1, {}).get(column, "") for column in columns]
    if not above or not all(map(NUMERAL.fullmatch, above)):
        return False
    if all(map(_DATE_LIKE.search, above)) and not any(map(_DATE_LIKE.search, below)):
        return False
    step = _step(above)
    if step is None or (len(above) > 1 and step == _step(below)):
        return True
    first = int(above[0])
    is_years = len(above) > 1 and 1900 <= first <= 2100 and abs(step) <= 10
    return not (is_years or (first, step) == (0, 1) or len(above) > (2 if first == 1 else 3))


def _step(cells: list[str]) -> int | None:
    """The step by which whole numbers count up or down, if they do."""
    if not all(re.fullmatch(r"[0-9]{1,4}", cell) for cell in cells):
        return None
    steps = {after - before for before, after in pairwise(map(int, cells))} or {1}
    return (steps.pop() or None) if len(steps) == 1 else None


def uneven_row(row: int, n_cells: int, width: int) -> InputError:
    cause = "cut short" if n_cells < width else "holding a separator that needs quotes"
    return InputError(
        f"row {row} has {n_cells} cell{'s' * (n_cells != 1)}, but the header has {width}. "
        f"Is the row {cause}?"
    )


def column_keys(names: Sequence[str]) -> list[str]:
    """The names, with pandas' name for a column that has none."""
    taken = set(names)
    keys = list(names)
    for at in (at for at, name in enumerate(names) if not name):
        keys[at] = next(key for n in count(at) if (key := f"{UNNAMED}{n}") not in taken)
        taken.add(keys[at])
    return keys


def match_names(names: Sequence[str], first: Sequence[str]) -> dict[str, str]:
    """Map the names of one part of a table to those of its first part."""
    exact, loose = set(first), {fold(name): name for name in first}
    matched = {name: name if name in exact else loose.get(fold(name), name) for name in names}
    if len(names) != len(first) or set(matched.values()) != exact:
        odd = sorted(exact.symmetric_difference(matched.values())) or list(names)
        raise InputError(f"its columns differ from the first part's: only one has {odd[0]!r}.")
    return matched

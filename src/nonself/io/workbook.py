"""Workbooks (xlsx, xlsb, xls and ods) as blocks of cells."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.io.cells import Cells, spell, typed_block
from nonself.io.inspection import inspect
from nonself.io.layout import HEAD_ROWS, column_keys, find_header
from nonself.io.request import Request
from nonself.io.sources import FilePath, Part, is_stream, naming, open_parts

_BLOCK_CELLS = 1_000_000


@dataclass
class _Book:
    reader: Any
    notes: dict[str, set[str]]
    has_merges: bool

    def sheet(self, name: str) -> Any:
        return self.reader.get_sheet_by_name(name, load_merged_cells=self.has_merges)


def list_sheets(path: FilePath) -> list[str]:
    """The visible sheets of a workbook that hold anything; no sheets for any other file."""
    if Path(path).is_dir() or is_stream(path):
        return []
    with open_parts(path) as [part]:
        if part.kind != "workbook":
            return []
        with naming(path), _open(part.path) as book:
            return list(_filled_sheets(book))


def workbook_blocks(part: Part, request: Request) -> Iterator[Cells]:
    """The rows below the header. The first block comes even if it is empty."""
    rows = sheet_rows(part, request)
    head = list(islice(rows, HEAD_ROWS))
    header = find_header([[spell(cell) or "" for cell in row] for row in head], request)
    names, n_rows = column_keys(header.names), header.n_rows
    rows = chain(head[n_rows:], rows)
    part.done = part.size
    while True:
        some = list(islice(rows, _BLOCK_CELLS // len(names)))
        yield typed_block(([row[at] for row in some] for at in range(len(names))), names, n_rows)
        if len(some) < _BLOCK_CELLS // len(names):
            return
        n_rows += len(some)


def sheet_rows(part: Part, request: Request) -> Iterator[list[Any]]:
    """The rows of the chosen sheet from row 1 on, with "" for an empty cell."""
    with _open(part.path) as book:
        sheet = _choose(book, request)
        for note in sorted(book.notes.get(sheet.name, ())):
            request.note(note)
        yield from _rows(sheet, book)


def rows_by_sheet(part: Part) -> dict[str, list[list[Any]]]:
    """`sheet_rows` for each visible sheet that holds anything."""
    with _open(part.path) as book:
        return {name: list(_rows(sheet, book)) for name, sheet in _filled_sheets(book).items()}


def _rows(sheet: Any, book: _Book) -> Iterator[list[Any]]:
    if sheet.start is None:
        return
    margin, n_rows = [""] * sheet.start[1], 0
    rows = (margin + row for row in sheet.iter_rows())
    try:
        for row in _unmerged(rows, sheet.merged_cell_ranges if book.has_merges else ()):
            n_rows += 1
            yield row
    except BaseException as error:  # calamine panics, and a panic's class cannot be imported
        if not (isinstance(error, OverflowError) or type(error).__name__ == "PanicException"):
            raise
        raise InputError(
            f"row {n_rows + 1} has a number too large for its cell's date or time format. "
            "Correct it, or format the cell as a number."
        ) from None


def _unmerged(rows: Iterable[list[Any]], merges: Iterable[Any]) -> Iterator[list[Any]]:
    """Give a cell that is merged down a column, as a firm's name over its years, to each row."""
    starts = defaultdict(list)
    for (top, left), (bottom, right) in merges:
        if left == right:
            starts[top].append((left, bottom))
    spans: list[tuple[int, int, Any]] = []
    for at, row in enumerate(rows):
        spans = [span for span in spans if span[1] >= at]
        spans += [(left, end, row[left]) for left, end in starts.get(at, ()) if left < len(row)]
        for column, _, cell in spans:
            row[column] = cell
        yield row


@contextmanager
def _open(path: Path) -> Iterator[_Book]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        notes, is_ods = {}, False
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                with zipfile.ZipFile(path) as archive:
                    notes, is_ods = inspect(archive), "content.xml" in archive.namelist()
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as reader:
                yield _Book(reader, notes, has_merges=not is_ods)
    except PasswordError as error:
        raise InputError("the workbook has a password. Save it without one.") from error
    except (
        CalamineError,
        ParseError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        UnicodeError,
    ) as error:
        raise InputError("this is no workbook, or it is damaged or has a password.") from error


def _filled_sheets(book: _Book) -> dict[str, Any]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = {
        about.name: book.sheet(about.name)
        for about in book.reader.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    return {name: sheet for name, sheet in sheets.items() if sheet.start is not None}


def _choose(book: _Book, request: Request) -> Any:
    if request.sheet is not None:
        wanted = fold(str(request.sheet))
        by_number = {str(at): name for at, name in enumerate(book.reader.sheet_names, 1)}
        known = by_number | {fold(name): name for name in book.reader.sheet_names}
        if wanted not in known:
            names = ", ".join(map(repr, book.reader.sheet_names))
            raise InputError(f"there is no sheet {request.sheet!r}. The workbook has {names}.")
        return book.sheet(known[wanted])
    sheets = _filled_sheets(book)
    if not sheets:
        raise InputError("the workbook is empty.")
    # A cover sheet or a page of notes has a single row or column.
    tables = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
    name, *others = tables or sheets
    if others:
        raise InputError(
            f"the sheets {', '.join(map(repr, [name, *others]))} each hold a table. "
            "Choose one with --sheet (sheet= in Python)."
        )
    if len(sheets) > 1:
        request.note(f"The table was read from the sheet {name!r}.")
    return sheets[name]

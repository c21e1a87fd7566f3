"""Excel workbooks as blocks of cells."""

import datetime
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.io.cells import Cells
from nonself.io.layout import HEAD_ROWS, column_keys, find_header
from nonself.io.request import Request
from nonself.io.sources import FilePath, Source, naming

MAX_UNPACKED_BYTES = 1 << 30
MAX_SHEET_CELLS = 30_000_000
_BLOCK_CELLS = 1_000_000
_FILLED_CELL = r'<(?:[a-z]+:)?c(?: [^<>]*)? r="[A-Z]{1,5}[0-9]{1,10}"[^<>/]*>'
_FAILED_FORMULA = r'<c [^<>]*t="e"|<c [^<>t]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'


def list_sheets(path: FilePath) -> list[str]:
    """The visible sheets of a workbook that hold anything; no sheets for any other file."""
    source = Source(Path(path))
    if source.kind != "workbook":
        return []
    with naming(path), _open(source.path, Request()) as book:
        return list(_filled_sheets(book))


def workbook_blocks(source: Source, request: Request) -> Iterator[Cells]:
    """The rows below the header. The first block comes even if it is empty."""
    rows = sheet_rows(source, request)
    head = list(islice(rows, HEAD_ROWS))
    header = find_header([[spell(cell) or "" for cell in row] for row in head], request)
    names, n_rows = column_keys(header.names), header.n_rows
    rows = chain(head[n_rows:], rows)
    source.done = source.size
    while True:
        part = list(islice(rows, _BLOCK_CELLS // len(names)))
        columns, stored = [], {}
        for at, name in enumerate(names):
            cells = [row[at] for row in part]
            numbers = [cell if type(cell) in (float, int) else None for cell in cells]
            column = pl.Series(name, numbers, dtype=pl.Float64)
            if column.null_count() > cells.count(""):
                stored[name] = column
                column = pl.Series(name, map(spell, cells), dtype=pl.String)
            columns.append(column)
        yield Cells(pl.DataFrame(columns), np.arange(len(part)) + n_rows + 1, stored)
        if len(part) < _BLOCK_CELLS // len(names):
            return
        n_rows += len(part)


def sheet_rows(source: Source, request: Request) -> Iterator[list[Any]]:
    """The rows of the chosen sheet from row 1 on, with "" for an empty cell."""
    with _open(source.path, request) as book:
        sheet = _choose(book, request)
        if sheet.start is not None:
            margin = [""] * sheet.start[1]
            rows = (margin + row for row in sheet.iter_rows())
            yield from _unmerged(rows, sheet.merged_cell_ranges or ())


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


def spell(cell: Any) -> str | None:
    """A workbook's cell as a CSV file would have it."""
    match cell:
        case str():
            return cell.strip() or None
        case bool():
            return str(cell).lower()
        case float():
            return str(cell).removesuffix(".0")
        case datetime.datetime() if cell.time() == datetime.time():
            return str(cell.date())
    return str(cell)


@contextmanager
def _open(path: Path, request: Request) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            _inspect(archive, request)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        UnicodeError,
    ) as error:
        raise InputError("this is not an xlsx workbook, or it is damaged.") from error


def _inspect(archive: zipfile.ZipFile, request: Request) -> None:
    """Look before calamine does: it holds the whole rectangle around a sheet's filled cells."""
    if "xl/workbook.xml" not in map(str.lower, archive.namelist()):
        raise InputError("this is a zip archive, but not an xlsx workbook.")
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"the workbook unpacks past the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV."
        )
    n_cells = 0
    for member in archive.infolist():
        width, height, corner = 0, 0, ""
        for xml in _pieces(archive, member):
            places = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
            if len(places):
                letters = places.str.extract(r' r="([A-Z]+)').unique()
                corner = max([corner, *letters], key=lambda name: (len(name), name))
                width = sum((ord(c) - 64) * 26**at for at, c in enumerate(reversed(corner)))
                rows = places.str.extract(r' r="[A-Z]+([0-9]+)').cast(pl.Int64)
                height = max(height, int(rows.to_numpy().max()))
            if n_cells + width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet reaches to {corner}{height}, past the workbook's limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
            if xml.str.contains(_FAILED_FORMULA).item():
                request.note("Formulas with an error or with no saved result count as empty cells.")
        n_cells += width * height


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[pl.Series]:
    """A member's text in overlapping pieces. Reading it through also checks its stated size."""
    with archive.open(member) as file:
        overlap = b""
        while piece := file.read(4 << 20):
            yield pl.Series([(overlap + piece).decode(errors="ignore")])
            overlap = piece[-300:]


def _filled_sheets(book: Any) -> dict[str, Any]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = {
        about.name: book.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    return {name: sheet for name, sheet in sheets.items() if sheet.start is not None}


def _choose(book: Any, request: Request) -> Any:
    if request.sheet is not None:
        wanted = fold(str(request.sheet))
        by_number = {str(at): name for at, name in enumerate(book.sheet_names, 1)}
        known = by_number | {fold(name): name for name in book.sheet_names}
        if wanted not in known:
            names = ", ".join(map(repr, book.sheet_names))
            raise InputError(f"there is no sheet {request.sheet!r}. The workbook has {names}.")
        return book.get_sheet_by_name(known[wanted], load_merged_cells=True)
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

"""A look inside a zipped workbook before calamine's, which holds each sheet's whole rectangle."""

import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

import polars as pl

from nonself.checks.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
MAX_SHEET_CELLS = 30_000_000
_FILLED_CELL = r'<(?:[a-z]+:)?c(?: [^<>]*)? r="[A-Z]{1,5}[0-9]{1,10}"[^<>/]*>'
_FAILED_FORMULA = r'<c [^<>]*t="e"|<c [^<>t]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
_HIDDEN = r'<(?:[a-z]+:)?(?:row|col) [^<>]*hidden="(?:1|true)"'
_FORMULA_NOTE = "Formulas with an error or with no saved result count as empty cells."
_HIDDEN_NOTE = "The sheet has hidden rows or columns. They were read like the others."
_ODS_TAG = re.compile(
    r"<table:(table|table-row|table-column|(?:covered-)?table-cell)([\s/][^<>]*)?>"
)
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)  # the record BrtWsDim


@dataclass
class _Sheet:
    height: int = 0
    width: int = 0
    notes: set[str] = field(default_factory=set)


def inspect(archive: zipfile.ZipFile) -> dict[str, set[str]]:
    """Refuse a workbook that is past a limit, and give the notes on each sheet by its name."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"the workbook unpacks past the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV."
        )
    if "content.xml" in archive.namelist():
        sheets = _ods_sheets(archive)
    else:
        names = _sheet_names(archive)
        sheets = {
            member.filename: _xlsb_sheet(archive, member)
            if member.filename.endswith(".bin")
            else _xlsx_sheet(archive, member)
            for member in archive.infolist()
        }
        sheets = {names.get(PurePosixPath(key).name, key): sheet for key, sheet in sheets.items()}
    if sum(sheet.height * sheet.width for sheet in sheets.values()) > MAX_SHEET_CELLS:
        largest = max(sheets.values(), key=lambda sheet: sheet.height * sheet.width)
        raise InputError(
            f"a sheet reaches to {_letters(largest.width)}{largest.height}, past the workbook's "
            f"limit of {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )
    return {name: sheet.notes for name, sheet in sheets.items()}


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """The name of the sheet that each member of an xlsx file holds."""
    members = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if not set(members) <= set(archive.namelist()):
        return {}
    book, links = (ElementTree.fromstring(archive.read(member)) for member in members)
    targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    return {
        targets.get(link, ""): sheet.get("name", "")
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _xlsx_sheet(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Sheet:
    sheet = _Sheet()
    for piece in _pieces(archive, member):
        xml = pl.Series([piece])
        places = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        if len(places):
            letters = places.str.extract(r' r="([A-Z]+)').unique()
            corner = max(letters, key=lambda name: (len(name), name))
            width = sum((ord(c) - 64) * 26**at for at, c in enumerate(reversed(corner)))
            rows = places.str.extract(r' r="[A-Z]+([0-9]+)').cast(pl.Int64)
            sheet.width = max(sheet.width, width)
            sheet.height = max(sheet.height, int(rows.to_numpy().max()))
        for pattern, note in ((_FAILED_FORMULA, _FORMULA_NOTE), (_HIDDEN, _HIDDEN_NOTE)):
            if xml.str.contains(pattern).item():
                sheet.notes.add(note)
    return sheet


def _xlsb_sheet(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Sheet:
    with archive.open(member) as file:
        extent = _XLSB_EXTENT.search(file.read(1024))
    if not (extent and "worksheets/sheet" in member.filename):
        return _Sheet()
    _, last_row, _, last_column = struct.unpack("<4I", extent[1])
    return _Sheet(last_row + 1, last_column + 1)


def _ods_sheets(archive: zipfile.ZipFile) -> dict[str, _Sheet]:
    sheets: dict[str, _Sheet] = {}
    sheet, row, column = _Sheet(), 0, 0
    for piece in _pieces(archive, archive.getinfo("content.xml")):
        for tag, attributes in _ODS_TAG.findall(piece):
            repeated = re.search(r'-repeated="(\d{1,18})"', attributes)
            if tag == "table" and (name := re.search(r'table:name="([^"]*)"', attributes)):
                sheet, row = sheets.setdefault(name[1], _Sheet()), 0
            elif tag == "table-row":
                row, column = row + int(repeated[1] if repeated else 1), 0
            elif tag.endswith("cell"):
                column += int(repeated[1] if repeated else 1)
                if "value-type" in attributes:
                    sheet.height, sheet.width = row, max(sheet.width, column)
            if re.search(r'table:visibility="(collapse|filter)"', attributes):
                sheet.notes.add(_HIDDEN_NOTE)
    return sheets


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[str]:
    """A member's text, cut between rows or tags. Reading it through also checks its stated size."""
    with archive.open(member) as file:
        rest = b""
        while more := file.read(4 << 20):
            piece = rest + more
            end = max(0, piece.rfind(b"<row ")) or max(0, piece.rfind(b"<")) or len(piece)
            yield piece[:end].decode(errors="ignore")
            rest = piece[end:]
        yield rest.decode(errors="ignore")

"""Statements in any form that people keep them: a frame, a file, a workbook or a folder."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text, fold
from nonself.distress.statements.dates import parse_period
from nonself.distress.statements.grouping import main_statements, name_firms
from nonself.distress.statements.headings import ASIDE, statement_of, statement_of_name
from nonself.distress.statements.items import (
    FIRM,
    FLOWS,
    ITEMS,
    ROLES,
    YEAR,
)
from nonself.distress.statements.joining import join
from nonself.distress.statements.layouts.across import header_of_items, read_across, series_of
from nonself.distress.statements.layouts.blocks import Grid
from nonself.distress.statements.layouts.facts import read_facts
from nonself.distress.statements.layouts.long import may_be_long, read_long
from nonself.distress.statements.layouts.wide import Context, wide_part
from nonself.distress.statements.naming import recognise
from nonself.distress.statements.parts import Part
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.reading import Reading, read_table

# Files up to these sizes are first looked at cell by cell. Larger ones must be plain tables.
_SMALL_FILE = 1 << 20
_SMALL_WORKBOOK = 8 << 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SCREENER_SHEET = "Data Sheet"  # the other sheets of its workbook are formulas on this one
_HEAD_ROWS = 30


class Plain(NamedTuple):
    """A source that is one table with a row for each firm and period, to be read in batches."""

    sheet: str | None = None
    heading: str = ""


def read_statements(given: Any, context: Context, options: Mapping[str, Any]) -> Reading:
    """Take a path, a data frame, a dict of columns, one firm's dict or a list of those.

    `options` are the `sheet`, `separator` and `encoding` of a file.
    """
    if isinstance(given, str | os.PathLike):
        found = Opener(context, options).open(Path(given))
        if isinstance(found, Reading):
            return found
        given = Opener(context, {**options, "sheet": found.sheet}).table(Path(given))
        context = replace(context, heading=found.heading)
    elif hasattr(given, "toarray"):
        pass  # to be refused as sparse, though one sparse format is also a dict
    elif isinstance(given, Mapping) and isinstance(given.get("facts"), Mapping):
        return join([read_facts(given, replace(context, name="The dict"))], context.note)
    elif isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1):
        given = _from_columns(
            {name: np.atleast_1d(_listed(cells)) for name, cells in given.items()}
        )
    elif isinstance(given, list) and given and isinstance(given[0], Mapping):
        given = _from_records(given)
    elif hasattr(given, "reset_index") and hasattr(given, "iloc"):
        given = _with_index(given)
    parts = _turned(given, context, loose=bool(options.get("loose")))
    return join(parts, context.note) if parts else read_table(given, context)


def _listed(cells: Any) -> Any:
    return cells if isinstance(cells, np.ndarray) else np.array(cells, dtype=object)


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("The columns of the statements do not all have the same length.")
    return pl.DataFrame([series_of(str(name), cells) for name, cells in columns.items()])


def _from_records(rows: list[Any]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    return _from_columns({name: [row.get(name) for row in rows] for name in names})


def _with_index(frame: Any) -> Any:
    """A pandas index may hold the firms, the periods or the items."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    has_roles = any(_role(name) in (FIRM, YEAR) for name in names)
    if has_roles or _has_periods(list(frame.columns)):
        return frame.reset_index(drop=frame.index.dtype.kind in "iu" and not names)
    has_year = any(_role(name) == YEAR for name in frame.columns)
    if (
        frame.index.dtype.kind == "M"
        and not has_year
        and "total_assets" in map(_role, frame.columns)
    ):
        return frame.reset_index(names="period end")
    return frame


def _role(name: Any) -> str:
    return (recognise(str(name)) or ("",))[0]


def _has_periods(header: list[Any]) -> bool:
    texts = (as_text(cell) for cell in header if type(cell) is not tuple)
    return any(parse_period(text).is_dated for text in texts if text)


def _turned(table: Any, context: Context, *, loose: bool = False) -> list[Part]:
    """The parts of a frame that has items down a column. None for any other table."""
    header = list(getattr(table, "columns", ()))
    names = [name for name in header if isinstance(name, str)]
    is_long = may_be_long(names)
    if not (is_long or _has_periods(header)) or header_of_items([names], context) is not None:
        return []
    columns = Columns(table)
    if is_long:
        frame = table if isinstance(table, pl.DataFrame) else None
        if frame is None:
            cells = (columns.cells(at).to_numpy() for at in range(columns.width))
            frame = _from_columns(dict(zip(map(str, header), cells, strict=True)))
        if parts := read_long(frame, context, loose=loose):
            return parts
    if not _has_periods(header):
        return []
    rows = zip(*(columns.cells(at).to_list() for at in range(columns.width)), strict=True)
    return read_across([list(map(as_text, header)), *rows], context, loose=loose)


class Opener:
    """Finds out what a path holds, and reads it unless it is `Plain`."""

    def __init__(self, context: Context, options: Mapping[str, Any]) -> None:
        self.context, self.sheet = context, options.get("sheet")
        self.loose = bool(options.get("loose"))
        self.text = {name: options[name] for name in ("separator", "encoding") if options.get(name)}

    def table(self, path: Path, sheet: str | None = None) -> pl.DataFrame:
        return io.read_table(
            path,
            text=[*self.context.text, *self.context.names.firm_labels()],
            decimal=self.context.decimal,
            sheet=sheet or self.sheet,
            on_note=self.context.note,
            **self.text,
        )

    def open(self, path: Path) -> Reading | Plain:
        if path.is_dir():
            found = self._folder(path)
        elif path.is_file():
            found = self._file(path, replace(self.context, name=path.stem), is_alone=True)
        else:
            return Plain(self.sheet)
        if isinstance(found, Plain):
            return found
        name_firms(found)
        return join(found, self.context.note)

    def _folder(self, folder: Path) -> list[Part] | Plain:
        paths = [path for path in sorted(folder.rglob("*.json")) if path.name[0] not in "._"]
        try:
            paths = list(dict.fromkeys(io.list_parts(folder) + paths))
        except InputError:
            if not paths:
                raise
        first = self._file(paths[0], replace(self.context, name=paths[0].stem), is_alone=True)
        if isinstance(first, Plain) and (len(paths) == 1 or self._is_whole(paths[0], first)):
            return first
        parts = []
        for path in paths:
            place = path.relative_to(folder)
            context = replace(self.context, place=place.as_posix(), name=path.stem)
            found = self._file(path, context, is_alone=False)
            if isinstance(found, Plain) or not any(part.lines for part in found):
                self.context.note(f"{place} holds no statements, and was left out.")
                continue
            for part in found:
                part.names = ("/".join(place.parts[:-1]), path.stem, *part.names[2:])
            parts += found
        if not parts:
            return Plain(self.sheet)
        return main_statements(parts, by_file=True)

    def _columns(self, path: Path, sheet: str | None) -> list[str]:
        return next(io.read_batches(path, numbers=(), sheet=sheet, **self.text)).columns

    def _is_whole(self, path: Path, plain: Plain) -> bool:
        """Whether a folder's first file is some rows of one long table, as the others will be."""
        meanings = self.context.names.meanings(self._columns(path, plain.sheet)).values()
        figures = {meaning.figure for meaning in meanings}
        if YEAR in figures and FIRM not in figures and figures & ITEMS.keys():
            return False  # a file for each firm
        if figures <= {*ROLES}:
            return not any(statement_of_name(other.stem) for other in path.parent.iterdir())
        has_both = "total_assets" in figures and bool(figures & {*FLOWS})
        return has_both or not figures & ITEMS.keys()

    def _file(self, path: Path, context: Context, *, is_alone: bool) -> list[Part] | Plain:
        """A file that `is_alone` is left unread if it is plain."""
        suffix, size = path.suffix.lower(), path.stat().st_size
        if suffix == ".json":
            return _read_json(path, context, is_alone)
        if suffix in _WORKBOOKS and size <= _SMALL_WORKBOOK:
            return self._workbook(path, context, is_alone)
        heading = ""
        if size <= _SMALL_FILE and suffix not in (".gz", ".zip", ".parquet", ".pq", ".jsonl"):
            found = self._grid(io.read_cells(path, sheet=self.sheet, **self.text), context)
            if isinstance(found, list) and found:
                return _named(found, "")
            heading = found if isinstance(found, str) else ""
        plain = Plain(self.sheet, heading)
        if is_alone and not self._is_turned(path):
            return plain
        return self._table(path, None, replace(context, heading=heading)) or plain

    def _is_turned(self, path: Path) -> bool:
        """Whether a table has items down a column, so that it cannot be read in batches."""
        if path.suffix.lower() in _WORKBOOKS:
            return False
        names = self._columns(path, self.sheet)
        is_wide = header_of_items([names], self.context) is not None
        return not is_wide and (may_be_long(names) or _has_periods(names))

    def _table(self, path: Path, sheet: str | None, context: Context) -> list[Part]:
        table = self.table(path, sheet)
        if parts := _turned(table, context, loose=self.loose):
            return _named(parts, sheet or "")
        if not context.place:
            return []
        part = wide_part(table, context)
        if part.periods is None and (year := parse_period(context.name).year):
            part.periods = Periods.of_years(np.full(part.n_rows, float(year)))
        return _named([part], sheet or "")

    def _grid(self, rows: Grid, context: Context) -> list[Part] | str:
        """The parts of a sheet that has items down, or the heading of one that is a table."""
        top = header_of_items(rows, context)
        for number, row in enumerate(rows[:_HEAD_ROWS] if top is None else ()):
            texts = [cell for cell in row if isinstance(cell, str)]
            if len(texts) > 1 and may_be_long(texts) and not _has_periods(list(row)):
                top = number
                break
        if top is None:
            return read_across(rows, context, loose=self.loose)
        return " ".join(cell for row in rows[:top] for cell in row if isinstance(cell, str))

    def _workbook(self, path: Path, context: Context, is_alone: bool) -> list[Part] | Plain:
        if self.sheet is not None:
            sheets = {str(self.sheet): io.read_cells(path, sheet=self.sheet)}
        else:
            sheets = io.read_sheets(path)
        if _SCREENER_SHEET in sheets and sheets[_SCREENER_SHEET][0][0] == "COMPANY NAME":
            sheets = {_SCREENER_SHEET: sheets[_SCREENER_SHEET]}
        firm, titles = _registrant(sheets), {name: _title(rows) for name, rows in sheets.items()}
        parts, tables = list[Part](), {}
        for name, rows in sheets.items():
            kind = statement_of(titles[name]) or statement_of_name(name)
            # The notes of a filing repeat its labels, for segments and subsidiaries.
            if len(sheets) > 1 and (kind == ASIDE or (firm and not kind)):
                continue
            place = f"{context.place}: {name}" if context.place else name
            is_named = statement_of_name(name) or not context.place
            own = replace(context, place=place, name=name if is_named else context.name)
            found = self._grid(rows, own)
            if isinstance(found, str):
                tables[name] = replace(
                    own, heading=found, name=name if len(sheets) > 1 else own.name
                )
            else:
                parts += _named(found, name)
        if is_alone and not parts and len(tables) < 2:
            for name, own in tables.items():
                if header_of_items(sheets[name], own) is not None:
                    return Plain(name, own.heading)
                return self._table(path, name, replace(own, place="")) or Plain(name)
            return Plain(self.sheet)
        for name, own in tables.items():
            parts += self._table(path, name, own)
        for part in parts:
            part.firm = part.firm or firm
        return main_statements([part for part in parts if part.lines or self.loose], by_file=False)


def _named(parts: list[Part], sheet: str) -> list[Part]:
    for part in parts:
        part.names = ("", "", sheet, part.names[-1] if part.names else "")
    return parts


def _title(rows: Grid) -> str:
    first = rows[0][0] if rows and rows[0] else None
    return first if isinstance(first, str) else ""


def _registrant(sheets: Mapping[str, Grid]) -> str:
    """The firm that the cover of an EDGAR workbook names."""
    for row in next(iter(sheets.values()), ()):
        if isinstance(row[0], str) and fold(row[0]) in (
            "entity registrant name",
            "registrant name",
        ):
            return next(filter(None, map(as_text, row[1:])), "")
    return ""


def _read_json(path: Path, context: Context, is_alone: bool) -> list[Part] | Plain:
    try:
        document = json.loads(io.read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    context = replace(context, name=path.name)
    if isinstance(document, dict) and "facts" in document:
        return _named([read_facts(document, context)], "")
    firm = ""
    if isinstance(document, dict) and "annualReports" in document:  # Alpha Vantage
        firm, document = str(document.get("symbol") or ""), document["annualReports"]
    if not isinstance(document, list) or not all(isinstance(row, dict) for row in document):
        if not is_alone:
            return []
        raise InputError(f"{path} holds neither the SEC's company facts nor a list of records.")
    table = _from_records(document)
    parts = _turned(table, context) or [wide_part(table, replace(context, name=path.stem))]
    for part in parts:
        part.firm = firm
    return _named(parts, "")

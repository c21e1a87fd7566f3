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
from nonself.data.columns import as_text, fold
from nonself.distress.statements.items import (
    BALANCE,
    FIRM,
    FLOWS,
    ITEMS,
    ROLES,
    YEAR,
)
from nonself.distress.statements.layouts.across import header_of_items, read_across
from nonself.distress.statements.layouts.blocks import Grid
from nonself.distress.statements.layouts.facts import read_facts
from nonself.distress.statements.layouts.long import may_be_long
from nonself.distress.statements.layouts.wide import Context, wide_part
from nonself.distress.statements.parts import StatementPart
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.sources.frames import as_table, has_periods, may_be_turned, turned
from nonself.distress.statements.sources.grouping import main_statements, name_firms
from nonself.distress.statements.sources.joining import join
from nonself.distress.statements.sources.reading import SourceItems, read_table
from nonself.distress.statements.wording.dates import parse_period
from nonself.distress.statements.wording.headings import ASIDE, statement_of, statement_of_name

# Files up to these sizes are first looked at cell by cell. Larger ones must be plain tables.
_SMALL_FILE = 1 << 20
_SMALL_WORKBOOK = 8 << 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SCREENER_SHEET = "Data Sheet"  # the other sheets of its workbook are formulas on this one
_HEAD_ROWS = 30
_FILING_SHEETS = 12  # an EDGAR workbook has its statements among the first ones


class Plain(NamedTuple):
    """A source that is one table with a row for each firm and period, to be read in batches."""

    sheet: str | None = None
    heading: str = ""


def read_statements(given: Any, context: Context, options: Mapping[str, Any]) -> SourceItems:
    """Take a path, a data frame, a dict of columns, one firm's dict or a list of those.

    `options` are the `sheet`, `separator` and `encoding` of a file.
    """
    if isinstance(given, str | os.PathLike):
        found = Opener(context, options).open(Path(given))
        if isinstance(found, SourceItems):
            return found
        given = Opener(context, {**options, "sheet": found.sheet}).table(Path(given))
        context = replace(context, heading=found.heading)
    elif type(given) is dict and isinstance(given.get("facts"), Mapping):
        return join([read_facts(given, replace(context, name="The dict"))], context.note)
    else:
        given = as_table(given)
    parts = turned(given, context, loose=bool(options.get("loose")))
    return join(parts, context.note) if parts else read_table(given, context)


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

    def open(self, path: Path) -> SourceItems | Plain:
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

    def _folder(self, folder: Path) -> list[StatementPart] | Plain:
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

    def _file(self, path: Path, context: Context, *, is_alone: bool) -> list[StatementPart] | Plain:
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
        return may_be_turned(self._columns(path, self.sheet), self.context)

    def _table(self, path: Path, sheet: str | None, context: Context) -> list[StatementPart]:
        table = self.table(path, sheet)
        if parts := turned(table, context, loose=self.loose):
            return _named(parts, sheet or "")
        if not context.place:
            return []
        part = wide_part(table, context)
        if part.periods is None and (year := parse_period(context.name).year):
            part.periods = Periods.of_years(np.full(part.n_rows, float(year)))
        return _named([part], sheet or "")

    def _grid(self, rows: Grid, context: Context) -> list[StatementPart] | str:
        """The parts of a sheet that has items down, or the heading of one that is a table."""
        top = header_of_items(rows, context)
        for number, row in enumerate(rows[:_HEAD_ROWS] if top is None else ()):
            texts = [cell for cell in row if isinstance(cell, str)]
            if len(texts) > 1 and may_be_long(texts) and not has_periods(list(row)):
                top = number
                break
        if top is None:
            return read_across(rows, context, loose=self.loose)
        return " ".join(cell for row in rows[:top] for cell in row if isinstance(cell, str))

    def _workbook(
        self, path: Path, context: Context, is_alone: bool
    ) -> list[StatementPart] | Plain:
        if self.sheet is not None:
            sheets = {str(self.sheet): io.read_cells(path, sheet=self.sheet)}
        else:
            sheets = io.read_sheets(path)
        if _SCREENER_SHEET in sheets and sheets[_SCREENER_SHEET][0][0] == "COMPANY NAME":
            sheets = {_SCREENER_SHEET: sheets[_SCREENER_SHEET]}
        firm, titles = _registrant(sheets), {name: _title(rows) for name, rows in sheets.items()}
        parts, tables = list[StatementPart](), {}
        for name, rows in list(sheets.items())[: _FILING_SHEETS if firm else None]:
            kind = statement_of(titles[name]) or statement_of_name(name)
            # The rest of a filing repeats its labels, for segments and subsidiaries.
            is_second = (
                firm
                and kind == BALANCE
                and any(part.has("total_assets") and part.has("equity") for part in parts)
            )
            if len(sheets) > 1 and (kind == ASIDE or is_second):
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


def _named(parts: list[StatementPart], sheet: str) -> list[StatementPart]:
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


def _read_json(path: Path, context: Context, is_alone: bool) -> list[StatementPart] | Plain:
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
    if not (isinstance(document, list) and document) or not all(
        isinstance(row, dict) for row in document
    ):
        if not is_alone:
            return []
        raise InputError(f"{path} holds neither the SEC's company facts nor a list of records.")
    table = as_table(document)
    parts = turned(table, context) or [wide_part(table, replace(context, name=path.stem))]
    for part in parts:
        part.firm = firm
    return _named(parts, "")

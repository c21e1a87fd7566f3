"""Statements in any form that people keep them, as a table with a row for each firm and year."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text, fold
from nonself.distress.statements.cells import parse_amounts, year_of
from nonself.distress.statements.items import FIRM, SPELLINGS, YEAR
from nonself.distress.statements.naming import recognise

_SMALL_FILE = 1 << 20
_HEAD_ROWS = 30
_SEARCHED_ROWS = 200
_WORD = re.compile(r"[^\W\d]{4}|^[^\W\d]+$")
_LONGEST_YEAR = 32
_MOST_CELLS = 50_000_000
_QUARTER = re.compile(r"\b(q[1-4]|h[12])\b|change|growth|%|\bvs\b", re.IGNORECASE)

Note = Callable[[str], object]
Line = tuple[str | None, str, dict[int, Any]]  # a firm, an item, and its cell in each year


def as_table(given: Any, mapping: Mapping[str, str] | None, decimal: str | None, note: Note) -> Any:
    """Take a file, a data frame, a dict of columns, one firm's dict or a list of those."""
    if hasattr(given, "toarray"):
        return given  # to be refused as sparse, though one sparse format is also a dict
    if isinstance(given, str | os.PathLike):
        turned = read_across(Path(given), mapping, decimal, None, note)
        if turned is not None:
            return turned
        given = io.read_table(given, text=identity_names(mapping), decimal=decimal, on_note=note)
    elif isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1):
        columns = dict(given.items())
        given = _from_columns({name: np.atleast_1d(_listed(columns[name])) for name in columns})
    elif isinstance(given, list) and given and isinstance(given[0], Mapping):
        names = dict.fromkeys(name for row in given for name in row)
        given = _from_columns({name: [row.get(name) for row in given] for name in names})
    elif hasattr(given, "reset_index") and hasattr(given, "iloc"):
        given = _with_index(given)
    turned = turn_frame(given, mapping, decimal, note)
    return given if turned is None else turned


def _listed(cells: Any) -> Any:
    return cells if isinstance(cells, np.ndarray) else np.array(cells, dtype=object)


def identity_names(mapping: Mapping[str, str] | None) -> list[str]:
    """The names under which a firm's column may come, which must keep its leading zeros."""
    usual = [FIRM, *SPELLINGS[FIRM].split(", ")]
    mapped = [name for pair in (mapping or {}).items() if FIRM in pair for name in pair]
    return [name.replace(" ", gap) for name in usual for gap in (" ", "_", "")] + mapped


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("The columns of the statements do not all have the same length.")
    series = []
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray) and cells.dtype != object:
            series.append(pl.Series(str(name), cells))
        elif all(cell is None or isinstance(cell, int | float | np.number) for cell in cells):
            series.append(pl.Series(str(name), list(cells), strict=False))
        else:
            series.append(pl.Series(str(name), list(map(as_text, cells)), dtype=pl.String))
    return pl.DataFrame(series)


def _with_index(frame: Any) -> Any:
    """A pandas index may hold the firms, the years or the items."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if any(_role(name) in (FIRM, YEAR) for name in names) or _year_columns(list(frame.columns)):
        return frame.reset_index(drop=frame.index.dtype.kind in "iu" and not names)
    return frame


def _role(name: Any) -> str:
    return (recognise(str(name)) or ("",))[0]


def _year_columns(header: Sequence[Any]) -> dict[int, int]:
    """The year that each column stands for, where its name is little else."""
    texts = {at: as_text(cell) or "" for at, cell in enumerate(header) if type(cell) is not tuple}
    return {
        at: year
        for at, text in texts.items()
        if len(text) <= _LONGEST_YEAR and not _QUARTER.search(text) and (year := year_of(text))
    }


def turn_frame(
    table: Any, mapping: Mapping[str, str] | None, decimal: str | None, note: Note
) -> pl.DataFrame | None:
    """Turn a frame with items down and years across. Any other table gives None."""
    header = list(getattr(table, "columns", ()))
    if not _year_columns(header) or any(_role(name) == YEAR for name in header):
        return None
    columns = Columns(table)
    rows = zip(*(columns.cells(at).to_list() for at in range(columns.width)), strict=True)
    lines = _lines([header, *rows], mapping)
    return _turn(lines, mapping, decimal, note) if lines else None


def read_across(
    path: Path,
    mapping: Mapping[str, str] | None,
    decimal: str | None,
    sheet: str | None,
    note: Note,
) -> pl.DataFrame | None:
    """Read a small file with items down and years across. Any other file gives None.

    The sheets of a workbook are firms if each has the same main item, and else parts of one firm.
    """
    if (
        not path.is_file()
        or path.stat().st_size > _SMALL_FILE
        or path.suffix in (".gz", ".parquet")
    ):
        return None
    is_workbook = sheet is None and path.suffix.lower() in (".xlsx", ".xlsm")
    found = {
        name: _lines(io.read_cells(path, sheet=name), mapping)
        for name in (io.list_sheets(path) if is_workbook else [sheet])
    }
    sheets = {name: lines for name, lines in found.items() if lines}
    if not sheets or None in found.values():
        return None
    roles = [{_role(_mapped(item, mapping)) for _, item, _ in lines} for lines in sheets.values()]
    are_firms = len(sheets) > 1 and sum("total_assets" in items for items in roles) > 1
    if len(sheets) > 1:
        note(f"The {len(sheets)} sheets are taken as {'firms' if are_firms else 'one set'}.")
    lines = [
        (firm or (name if are_firms else None), item, cells)
        for name, own in sheets.items()
        for firm, item, cells in own
    ]
    return _turn(lines, mapping, decimal, note)


def _mapped(item: str, mapping: Mapping[str, str] | None) -> str:
    pairs = (mapping or {}).items()
    return next((one for pair in pairs for one, other in (pair, pair[::-1]) if other == item), item)


def _lines(rows: Sequence[Sequence[Any]], mapping: Mapping[str, str] | None) -> list[Line] | None:
    """The lines under the first row of years with items beside it. None if items run across."""
    told = {fold(str(name)) for pair in (mapping or {}).items() for name in pair}

    def is_item(cell: Any) -> bool:
        return isinstance(cell, str) and (fold(cell) in told or _role(cell) not in ("", FIRM, YEAR))

    for top, header in enumerate(rows[:_HEAD_ROWS]):
        if sum(map(is_item, header)) > 1:
            return None
        body = rows[top + 1 :]
        # A title may hold a year too, but it has no amounts under it.
        years = {at: year for at, year in _year_columns(header).items() if _holds_amounts(body, at)}
        others = [at for at in range(len(header)) if at not in years] if years else []
        counts = [sum(is_item(row[at]) for row in body[:_SEARCHED_ROWS]) for at in others]
        if max(counts, default=0) < 2:
            continue
        item_at = others[counts.index(max(counts))]
        if len(set(years.values())) < len(years):
            raise InputError(f"Row {top + 1} names a year twice. Keep one column for each year.")
        named = (
            at for at in others if at != item_at and _role(_mapped(header[at], mapping)) == FIRM
        )
        firm_at, firm, lines = next(named, None), None, []
        for row in body:
            firm = firm if firm_at is None else as_text(row[firm_at]) or firm  # merged cells
            cells = {year: row[at] for at, year in years.items() if as_text(row[at]) is not None}
            if cells and (item := as_text(row[item_at])):
                lines.append((firm, " ".join(item.split()), cells))
        return lines
    return []


def _holds_amounts(rows: Sequence[Sequence[Any]], column: int) -> bool:
    texts = [text for row in rows[:_SEARCHED_ROWS] if (text := as_text(row[column]))]
    return 2 * sum(not _WORD.search(text) for text in texts) > len(texts)


def _turn(
    lines: list[Line], mapping: Mapping[str, str] | None, decimal: str | None, note: Note
) -> pl.DataFrame:
    amounts = iter(parse_amounts([cell for *_, cells in lines for cell in cells.values()], decimal))
    firms: dict[str, str | None] = {}
    names: dict[str, str] = {}
    columns: dict[str, dict[tuple[str, int], Any]] = {}
    for firm, item, cells in lines:
        firms.setdefault(fold(firm or ""), firm)
        role = _role(_mapped(item, mapping)) or _role(item)
        name = names.setdefault(role or fold(item), item)
        column = {} if role in (FIRM, YEAR) else columns.setdefault(name, {})
        for year, cell in cells.items():
            value = as_text(cell) if (amount := next(amounts)) is None else amount
            if amount is None and role not in ("", FIRM, YEAR):
                raise InputError(f"{item!r} has {cell!r} for {year}. Correct or empty that cell.")
            if (
                value == value
                and column.setdefault((fold(firm or ""), year), value) != value
                and role
            ):
                note(f"{item!r} repeats {name!r} with other amounts: the first line is used.")
    order = {key: at for at, key in enumerate(firms)}
    keys = sorted(set().union(*columns.values()), key=lambda key: (order[key[0]], key[1]))
    if len(keys) * len(columns) > _MOST_CELLS:
        raise InputError(f"Turned, these statements pass the limit of {_MOST_CELLS:,} cells.")
    table = {_mapped(FIRM, mapping): [firms[firm] for firm, _ in keys]} if any(firms) else {}
    table[YEAR] = [year for _, year in keys]  # type: ignore[misc]
    return _from_columns(table | {name: list(map(one.get, keys)) for name, one in columns.items()})

"""Statements that are already in memory: data frames and dicts."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from nonself.data.columns import Columns, as_text
from nonself.data.records import record_columns
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.layouts.across import header_of_items, read_across, series_of
from nonself.distress.statements.layouts.long import may_be_long, read_long
from nonself.distress.statements.layouts.wide import Context
from nonself.distress.statements.parts import StatementPart
from nonself.distress.statements.wording.dates import parse_period
from nonself.distress.statements.wording.naming import recognise


def as_table(given: Any) -> Any:
    """A dict of columns, one firm's dict or series, or a list of dicts, as a frame."""
    if hasattr(given, "toarray"):
        return given  # to be refused as sparse, though one sparse format is also a dict
    if hasattr(given, "iloc"):
        if given.ndim == 2:
            return _with_index(given)
        given = given.to_dict()
    columns = record_columns(given)
    return given if columns is None else _from_columns(columns)


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    return pl.DataFrame([series_of(str(name), cells) for name, cells in columns.items()])


def _with_index(frame: Any) -> Any:
    """A pandas index may hold the firms, the periods or the items."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    has_roles = any(_role(name) in (FIRM, YEAR) for name in names)
    if has_roles or has_periods(list(frame.columns)):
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


def has_periods(header: list[Any]) -> bool:
    texts = (as_text(cell) for cell in header if type(cell) is not tuple)
    return any(parse_period(text).is_dated for text in texts if text)


def may_be_turned(header: list[Any], context: Context) -> bool:
    """Whether a table with this header may have its items down a column."""
    names = [name for name in header if isinstance(name, str)]
    has_signs = may_be_long(names) or has_periods(header)
    return has_signs and header_of_items([names], context) is None


def turned(table: Any, context: Context, *, loose: bool = False) -> list[StatementPart]:
    """The parts of a frame that has items down a column. Any other table has none."""
    header = list(getattr(table, "columns", ()))
    if not may_be_turned(header, context):
        return []
    columns = Columns(table)
    if may_be_long([name for name in header if isinstance(name, str)]):
        frame = table if isinstance(table, pl.DataFrame) else None
        if frame is None:
            cells = (columns.cells(at).to_numpy() for at in range(columns.width))
            frame = _from_columns(dict(zip(map(str, header), cells, strict=True)))
        if parts := read_long(frame, context, loose=loose):
            return parts
    if not has_periods(header):
        return []
    rows = zip(*(columns.cells(at).to_list() for at in range(columns.width)), strict=True)
    return read_across([list(map(as_text, header)), *rows], context, loose=loose)

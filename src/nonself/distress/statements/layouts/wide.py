"""A row for each firm and period, and a column for each item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text, factorize, fold
from nonself.distress.statements.cells import read_amounts
from nonself.distress.statements.formulas import PREVIOUS
from nonself.distress.statements.items import AMOUNTS, CURRENCY, FIRM, ROLES, UNIT, VOCABULARY, YEAR
from nonself.distress.statements.parts import (
    Line,
    StatementPart,
    in_statement,
    statement_from_lines,
)
from nonself.distress.statements.periods import Periods, read_periods
from nonself.distress.statements.wording.headings import (
    Measure,
    currency_code,
    measure_of,
    measure_of_label,
    months_of,
    statement_of_name,
)
from nonself.distress.statements.wording.naming import Glossary, LabelMeaning

_UNNAMED = ("", "unnamed: 0", "index", "column_1")
_MOST_MEASURES = 200  # a column with more distinct cells holds neither currencies nor units


@dataclass
class Context:
    """What every layout needs to know of the table that it reads.

    Attributes
    ----------
    place : as in `Line`
    name : the file's or the sheet's name, which may tell the statement
    heading : the text above the table, which may tell the unit
    text : columns to keep as they are written
    """

    names: Glossary
    decimal: str | None = None
    note: Callable[[str], object] = field(default=lambda _: None)
    place: str = ""
    name: str = ""
    heading: str = ""
    text: Sequence[str] = ()


@dataclass
class WideRows:
    """What the columns say of each row, apart from its figures.

    Attributes
    ----------
    firm : the column of firms
    dating : the columns that the periods came from, with the year's first
    roles : every column that has one of the `ROLES`, with that role
    scale : for each row, what brings its amounts to `unit`
    """

    firm: str | None
    periods: Periods | None
    dating: list[str]
    roles: dict[str, str]
    unit: float
    currency: Any
    scale: np.ndarray | None


def read_rows(columns: Columns, meanings: dict[str, LabelMeaning], context: Context) -> WideRows:
    names = columns.names or []
    places = {name: at for at, name in enumerate(names)}

    def ranked(role: str) -> list[str]:
        found = [name for name, meaning in meanings.items() if meaning.figure == role]
        return sorted(found, key=lambda name: meanings[name].rank)

    firms = ranked(FIRM)
    filled = (
        name for name in firms if 2 * columns.cells(places[name]).null_count() <= columns.n_rows
    )
    firm = firms[0] if firms and meanings[firms[0]].rank < 0 else next(filled, None)
    periods, dating = read_periods(columns, meanings)
    if periods is None and meanings and fold(names[0]) in _UNNAMED:
        periods, dating = _unnamed_dates(columns, names[0])
    stated = months_of(f"{context.name} {context.heading}")
    if periods is not None and stated == 12:
        periods.months, periods.interim = (
            np.full_like(periods.months, 12),
            np.ones(columns.n_rows, bool),
        )
    elif periods is not None and stated == stated:
        periods.months = np.where(periods.months == 0, np.int8(stated), periods.months)
    roles = {name: meanings[name].figure for name in firms + ranked(YEAR)}
    roles |= dict.fromkeys(dating, YEAR)
    units = (VOCABULARY["vendor_units"].get(fold(name).replace("_", "")) for name in names)
    measure = measure_of(context.heading).within(Measure(next(filter(None, units), np.nan)))
    unit, scale = measure.unit, None
    currency: int | np.ndarray = measure.currency
    for name in ranked(CURRENCY) + ranked(UNIT):
        codes, texts = factorize(columns.cells(places[name]))
        found = [_measure_in(text or "") for text in texts[:_MOST_MEASURES]]
        if len(texts) > _MOST_MEASURES or not any(one.currency or one.unit > 0 for one in found):
            continue
        roles[name] = meanings[name].figure
        own_units, currencies = map(np.array, zip(*found, strict=True))
        if currencies.any():
            currency = np.where(currencies[codes] > 0, currencies[codes], currency)
        if (own_units > 0).any():
            unit = own_units[own_units > 0][0]
            scale = np.nan_to_num(own_units / unit, nan=1)[codes]
    return WideRows(firm or next(iter(firms), None), periods, dating, roles, unit, currency, scale)


def _measure_in(cell: str) -> Measure:
    if cell in ("1000", "1000000", "1000000000"):
        return Measure(float(cell))
    if fold(cell) in ("units", "unit", "ones", "actual", "actuals"):
        return Measure(1.0)
    return measure_of(cell).within(Measure(currency=currency_code(cell) * cell.isupper()))


def _unnamed_dates(columns: Columns, name: str) -> tuple[Periods | None, list[str]]:
    """pandas leaves an index of dates or years unnamed, as it does a mere row number."""
    try:
        periods, dating = read_periods(columns, {name: LabelMeaning(YEAR, 0)})
    except InputError:
        return None, []
    if periods is None or not (~np.isnat(periods.ends) | (periods.years > 1900)).all():
        return None, []
    return (
        (None, []) if columns.storage(0) == "number" and columns.n_rows > 100 else (periods, dating)
    )


def read_wide(columns: Columns, context: Context) -> tuple[StatementPart, WideRows]:
    """The table's lines. Its firms and its other columns stay in `columns`."""
    meanings = context.names.meanings(columns.names or [])
    rows = read_rows(columns, meanings, context)
    figures = {name: one for name, one in meanings.items() if one.figure not in ROLES}
    statement = statement_from_lines(
        columns.names or [],
        [meaning.figure for meaning in figures.values()],
        statement_of_name(context.name) if context.place else "",
    )
    placed = {name: in_statement(name, meaning, statement) for name, meaning in figures.items()}
    figures = {name: meaning for name, meaning in placed.items() if meaning}
    mapped = [name for name, meaning in figures.items() if meaning.rank < 0]
    lines = []
    for name, values in read_amounts(columns, list(figures), context.decimal, mapped).items():
        own = measure_of_label(name)
        is_amount = figures[name].figure.removeprefix(PREVIOUS) in AMOUNTS
        if rows.scale is not None and is_amount and np.isnan(own.unit):
            values = values * rows.scale
        unit, currency = own.within(Measure(rows.unit)).unit, own.currency or rows.currency
        lines.append(Line(name, figures[name], values, context.place, statement, unit, currency))
    return StatementPart(columns.n_rows, lines, rows.periods, place=context.place), rows


def wide_part(table: pl.DataFrame, context: Context) -> StatementPart:
    """A table that is to be joined to others."""
    part, rows = read_wide(Columns(table), context)
    part.firms = firm_names(table, rows)
    taken = {*rows.roles, *(line.label for line in part.lines)}
    known = context.names.meanings(table.columns)
    part.others = {
        name: table[name]
        for name in table.columns
        if name not in taken and (name not in known or known[name].figure in ROLES)
    }
    return part


def firm_names(table: pl.DataFrame, rows: WideRows) -> pl.Series | None:
    """Each row's firm. A firm with no ticker may still have a number."""
    if rows.firm is None:
        return None
    names = [rows.firm, *(name for name, role in rows.roles.items() if role == FIRM)]
    return table.select(pl.coalesce(as_texts(table[name]) for name in names)).to_series()


def as_texts(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return pl.Series(cells.name, list(map(as_text, cells)), dtype=pl.String)
    return cells.cast(pl.String).str.strip_chars().replace("", None)

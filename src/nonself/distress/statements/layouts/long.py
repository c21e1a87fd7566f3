"""A row for each amount: firm, period, item, value."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nonself.data.columns import Columns, factorize
from nonself.distress.statements.cells import parse_amounts, read_amounts, read_firms
from nonself.distress.statements.findings import add_reason
from nonself.distress.statements.items import AMOUNTS, ROLES, VOCABULARY
from nonself.distress.statements.layouts.wide import Context, as_texts, firm_names, read_rows
from nonself.distress.statements.parts import Line, StatementPart, in_statement
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.wording.dates import DAYS_IN_A_MONTH, parse_periods
from nonself.distress.statements.wording.headings import (
    ASIDE,
    Measure,
    measure_of_label,
    statement_of_name,
)
from nonself.distress.statements.wording.naming import listed_names, plain

_MOST_OTHERS = 200  # lines that are no item are kept for a model to learn from, if they are few
_MOST_LABELS = 100_000


def _named(names: Sequence[str], role: str) -> list[str]:
    usual = listed_names(VOCABULARY["long"][role])
    return sorted((n for n in names if plain(n) in usual), key=lambda n: usual.index(plain(n)))


def may_be_long(names: Sequence[str]) -> bool:
    return bool(_named(names, "value"))


def read_long(
    table: pl.DataFrame, context: Context, *, loose: bool = False
) -> list[StatementPart] | None:
    """The table as a part for each statement, or None if it has another layout."""
    meanings = context.names.meanings(table.columns)
    if not may_be_long(table.columns) or any(one.figure not in ROLES for one in meanings.values()):
        return None
    value = _named(table.columns, "value")[0]
    texts = [name for name in table.columns if not table[name].dtype.is_numeric() and name != value]
    usual = _named(texts, "item")
    counts = {
        name: _count_items(table[name], context) for name in usual + texts if name not in meanings
    }
    item = max(counts, key=counts.__getitem__, default=None)
    if item is None or (counts[item] < 2 and not (loose and usual)):
        return None
    for name in _named(table.columns, "segment"):  # a segment's sales are not the firm's
        table = table.filter(as_texts(table[name]).is_null())
    for name in _named(table.columns, "filed")[:1]:
        table = table[np.argsort(_dates_in(table[name]), kind="stable")]
    kinds = np.full(table.height, "", dtype=object)
    for name in _named(table.columns, "statement")[:1]:
        codes, titles = factorize(Columns(table[[name]]).cells(0))
        kinds = np.array([statement_of_name(title or "") for title in titles], dtype=object)[codes]
    return [
        _pivot(table.filter(kinds == kind), item, value, kind, context)
        for kind in dict.fromkeys(kinds)
        if kind != ASIDE
    ]


def _count_items(cells: pl.Series, context: Context) -> int:
    labels = as_texts(cells).drop_nulls().unique(maintain_order=True).head(_MOST_LABELS)
    return len({one.figure for one in context.names.meanings(labels).values()} - set(ROLES))


def _dates_in(cells: pl.Series) -> np.ndarray:
    codes, texts = factorize(Columns(cells.to_frame()).cells(0))
    periods = parse_periods([text or "" for text in texts])
    return np.array([period.end for period in periods], dtype="datetime64[D]")[codes]


def _pivot(
    table: pl.DataFrame, item: str, value: str, statement: str, context: Context
) -> StatementPart:
    columns = Columns(table)
    rows = read_rows(columns, context.names.meanings(table.columns), context)
    firms, periods = firm_names(table, rows), rows.periods
    keys = [np.zeros(table.height) if firms is None else read_firms(firms)]
    if periods is not None:
        _read_lengths(table, periods)
        # A balance has no length, and shares a row with the year that ends on its day.
        months = np.where(periods.months == 12, 0, periods.months)
        keys += [np.nan_to_num(periods.order), months]
    frame = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
    numbered = frame.with_row_index().select(pl.col("index").min().over(frame.columns))
    first, places = np.unique(numbered.to_series().to_numpy(), return_inverse=True)
    part = StatementPart(len(first), [], periods and periods[first], place=context.place)
    part.firms = None if firms is None else firms.gather(first)
    labelled = pl.DataFrame({"label": as_texts(table[item])}).with_row_index().drop_nulls()
    groups = labelled.group_by("label", maintain_order=True).agg("index")
    meanings = context.names.meanings(groups["label"])
    is_known = labelled["label"].is_in(list(meanings))
    known = labelled["index"].filter(is_known).to_numpy()
    amounts = np.full(table.height, np.nan)
    cells = Columns(table[known, [value]])
    amounts[known] = read_amounts(cells, [value], context.decimal, [value])[value]
    is_restated = bool(_named(table.columns, "filed"))
    for label, index in zip(groups["label"], groups["index"], strict=True):
        own = index.to_numpy()
        if label not in meanings or meanings[label].figure in ROLES:
            if groups.height - len(meanings) <= _MOST_OTHERS:
                part.others[label] = _other(table[value].gather(own), places[own], part, context)
        elif meaning := in_statement(label, meanings[label], statement):
            own = own[~np.isnan(amounts[own])]
            scale = 1 if rows.scale is None or meaning.figure not in AMOUNTS else rows.scale[own]
            measure = measure_of_label(label).within(Measure(rows.unit))
            blank = np.full(part.n_rows, np.nan)
            line = Line(label, meaning, blank, context.place, statement, measure.unit)
            line.values[places[own]] = amounts[own] * scale  # the last one stays
            line.currency = np.full(part.n_rows, measure.currency)
            if not measure.currency:
                line.currency[places[own]] = np.broadcast_to(rows.currency, table.height)[own]
            if not is_restated:
                differs = line.values[places[own]] != amounts[own] * scale
                twice = np.bincount(places[own], differs, part.n_rows) > 0
                add_reason(line.faults, f"{label!r} is given twice, with different amounts", twice)
                line.values[twice] = np.nan
            part.lines.append(line)
    return part


def _read_lengths(table: pl.DataFrame, periods: Periods) -> None:
    """In a table of XBRL facts, the fiscal year and period are the filing's, not the fact's."""
    for name in _named(table.columns, "start")[:1]:
        days = periods.ends - _dates_in(table[name])
        months = np.round(days.astype(float) / DAYS_IN_A_MONTH)
        _keep_dates(periods, np.where(np.isnat(days), 0, months))
    for name in _named(table.columns, "quarters")[:1]:
        _keep_dates(periods, 3 * table[name].cast(pl.Float64, strict=False).fill_null(0).to_numpy())


def _keep_dates(periods: Periods, months: np.ndarray) -> None:
    periods.months = months.clip(0, 99).astype(np.int8)
    periods.years = np.where(np.isnat(periods.ends), periods.years, np.nan)
    periods.quarters = np.where(np.isnat(periods.ends), periods.quarters, 0)


def _other(
    cells: pl.Series, places: np.ndarray, part: StatementPart, context: Context
) -> pl.Series:
    if not cells.dtype.is_numeric():
        amounts = parse_amounts(cells.to_list(), context.decimal)
        cells = as_texts(cells) if None in amounts else pl.Series(amounts, dtype=pl.Float64)
    return pl.Series([None] * part.n_rows, dtype=cells.dtype).scatter(places, cells)

"""Items down and periods across, as statements are printed."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import as_text, fold
from nonself.distress.statements.cells import parse_amounts
from nonself.distress.statements.items import AMOUNTS, ROLES
from nonself.distress.statements.layouts.blocks import (
    Block,
    Entry,
    Grid,
    Scanner,
    is_amount,
    read_header,
)
from nonself.distress.statements.layouts.sections import meanings_in_place
from nonself.distress.statements.layouts.wide import Context
from nonself.distress.statements.parts import Line, StatementPart, statement_from_lines
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.wording.headings import (
    ASIDE,
    Measure,
    measure_of_label,
    statement_of_name,
)
from nonself.distress.statements.wording.naming import LabelMeaning

_HEAD_ROWS = 30
_SEARCHED_ROWS = 2_000
_LONGEST_LABEL = 250
_MOST_CELLS = 50_000_000


class _Row(NamedTuple):
    entry: Entry
    amounts: np.ndarray
    words: dict[int, str]


def _labels(cells: Any) -> list[str]:
    texts = dict.fromkeys(cell for cell in cells if type(cell) is str)
    return [
        " ".join(text.split())
        for text in texts
        if len(text) <= _LONGEST_LABEL and re.search(r"[^\W\d]", text)
    ]


def _count_figures(cells: Any, context: Context) -> int:
    found = context.names.meanings(_labels(cells)).values()
    return len({meaning.figure for meaning in found} - set(ROLES))


def header_of_items(rows: Grid, context: Context) -> int | None:
    """The row in which items stand side by side, if they do before any stands beside an amount."""
    for number, row in enumerate(rows[:_HEAD_ROWS]):
        n_figures = _count_figures(row, context)
        n_amounts = sum(is_amount(cell) for cell in row if cell is not None)
        if n_figures > 1 and n_figures > n_amounts:
            return number
        if n_figures and n_amounts:
            return None
    return None


def read_across(rows: Grid, context: Context, *, loose: bool = False) -> list[StatementPart]:
    """A part for each block of a sheet. If `loose`, none of its labels need be known."""
    columns = list(zip(*rows[:_SEARCHED_ROWS], strict=True))
    counts = [_count_figures(column, context) for column in columns]
    if loose and columns and not any(counts):
        counts = [len(_labels(column)) for column in columns]
    if not any(counts):
        return []
    # Statements may stand side by side, each with its own labels and amounts.
    starts = [0]
    labelled = [at for at, count in enumerate(counts) if count > 1]
    for one, other in pairwise(labelled):
        between = (cell for column in columns[one + 1 : other] for cell in column)
        if sum(is_amount(cell) for cell in between if cell is not None) > counts[one]:
            starts.append(other)
    parts = []
    for start, stop in pairwise([*starts, len(columns)]):
        own = rows if len(starts) == 1 else [row[start:stop] for row in rows]
        label_at = int(np.argmax(counts[start:stop]))
        labels = _labels(cell for row in own for cell in row[: label_at + 2])
        scanner = Scanner(label_at, context.names.meanings(labels), context.name)
        blocks = scanner.scan(own)
        cells = (cell for one in blocks for entry in one.entries for cell in entry.cells.values())
        amounts = iter(parse_amounts(list(cells), context.decimal))
        for block in blocks:
            if part := _read_block(block, amounts, scanner.meanings, context):
                part.firm = block.firm
                parts.append(part)
    return parts if loose or any(part.lines for part in parts) else []


def _read_block(
    block: Block,
    amounts: Iterator[float | None],
    meanings: dict[str, LabelMeaning],
    context: Context,
) -> StatementPart | None:
    header = read_header(block)
    rows = []
    for entry in block.entries:
        own = {at: next(amounts) for at in entry.cells}
        words = {at: as_text(entry.cells[at]) or "" for at in header if own.get(at, 0) is None}
        values = np.array([own.get(at) for at in header], dtype=float)
        rows.append(_Row(entry, np.where(np.isinf(values), np.nan, values), words))
    if not header:
        return None
    periods = Periods.of([period for period, _ in header.values()])
    if block.months == block.months:
        is_open = (periods.months == 0) & ~np.isnat(periods.ends)
        periods.months = np.where(is_open, np.int8(block.months), periods.months)
        periods.interim |= is_open & (block.months == 12)
    firms: dict[str, str | None] = {}
    for row in rows:
        firms.setdefault(fold(row.entry.firm or ""), row.entry.firm)
    places = {firm: at * len(header) for at, firm in enumerate(firms)}
    part = StatementPart(
        len(places) * len(header),
        [],
        periods[np.tile(np.arange(len(header)), len(places))],
        pl.Series([firms[firm] for firm in places for _ in header]) if any(firms) else None,
        place=context.place,
        names=(block.title,),
    )
    _fill(part, rows, places, header, meanings, context)
    return part if part.lines or part.others else None


def _fill(
    part: StatementPart,
    rows: list[_Row],
    places: dict[str, int],
    header: dict[int, Any],
    meanings: dict[str, LabelMeaning],
    context: Context,
) -> None:
    filled = [row.entry.label for row in rows if row.entry.cells]
    figures = [meanings[label].figure for label in filled if label in meanings]
    named = statement_of_name(context.name)
    whole = named if named == ASIDE else statement_from_lines(filled, figures, named)
    stated = Measure()
    for _, measure in header.values():
        stated = stated.within(measure)
    # Each period's column may state a measure of its own.
    units, currencies = zip(*(measure for _, measure in header.values()), strict=True)
    scales = np.nan_to_num(np.array(units) / stated.unit, nan=1)
    lines: dict[tuple[Any, ...], Line] = {}
    others: dict[str, tuple[str, list[Any]]] = {}
    seen: Counter[tuple[Any, ...]] = Counter()
    for firm, group in groupby(rows, lambda row: fold(row.entry.firm or "")):
        own, span = list(group), slice(places[firm], places[firm] + len(header))
        entries = [row.entry._replace(statement=row.entry.statement or whole) for row in own]
        found = meanings_in_place(entries, [row.amounts for row in own], meanings)
        for row, entry, meaning in zip(own, entries, found, strict=True):
            if not entry.cells or entry.statement == ASIDE:
                continue
            if (len(lines) + len(others)) * part.n_rows > _MOST_CELLS:
                raise InputError(
                    f"Turned, these statements pass the limit of {_MOST_CELLS:,} cells."
                )
            if meaning is None and entry.label and entry.label not in meanings:
                if fold(entry.label) not in others:
                    others[fold(entry.label)] = entry.label, [None] * part.n_rows
                cells = others[fold(entry.label)][1]
                if not any(cells[span]):
                    cells[span] = map(row.words.get, header, row.amounts.tolist(), strict=False)
            if meaning is None:
                continue
            for at, word in row.words.items():
                period = header[at][0]
                raise InputError(
                    f"{entry.label!r} has {word!r} for {period.year or period.end}. "
                    "Correct or empty that cell."
                )
            measure = measure_of_label(entry.label).within(stated).within(entry.measure)
            kind = fold(entry.label), meaning, entry.statement, str(measure)
            seen[firm, *kind] += 1
            if (key := (*kind, seen[firm, *kind])) not in lines:
                label, blank = entry.label or "(no label)", np.full(part.n_rows, np.nan)
                lines[key] = Line(label, meaning, blank, context.place, entry.statement, *measure)
                if len(set(currencies) - {0}) > 1:
                    lines[key].currency = np.tile(currencies, len(places))
            lines[key].values[span] = row.amounts * (scales if meaning.figure in AMOUNTS else 1)
    part.lines = list(lines.values())
    part.others = {label: series_of(label, cells) for label, cells in others.values()}


def series_of(name: str, cells: Any) -> pl.Series:
    """A column of numbers if all of its cells are, and else of text."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return pl.Series(name, cells)
    if all(cell is None or isinstance(cell, int | float | np.number) for cell in cells):
        numbers = pl.Series(name, list(cells), strict=False)
        return numbers.fill_nan(None) if numbers.dtype.is_float() else numbers
    return pl.Series(name, list(map(as_text, cells)), dtype=pl.String)

"""The parts of a source, joined by firm and year."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.distress.statements.cells import read_firms
from nonself.distress.statements.findings import CheckLog
from nonself.distress.statements.formulas import PREVIOUS
from nonself.distress.statements.history import firm_year_keys
from nonself.distress.statements.items import AMOUNTS, FIRM, FLOWS, ITEMS, MARKET, YEAR, words
from nonself.distress.statements.parts import Line, StatementPart
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.results import Worded
from nonself.distress.statements.sources.choosing import ROUNDING, choose, refused
from nonself.distress.statements.sources.quarters import annualise
from nonself.distress.statements.sources.reading import SourceItems

Note = Callable[[str], object]

_MISALIGNED = "the statements end on different dates"


def join(parts: Sequence[StatementPart], note: Note) -> SourceItems:
    """One row for each firm and fiscal year, in the order of the firms' first mention."""
    if any(part.periods is not None for part in parts):
        for part in parts:
            if part.periods is None:
                note(f"{part.place} has no periods, and was left out.")
        parts = [part for part in parts if part.periods is not None]
    # Each firm's own files have their own labels, so the lines are chosen firm by firm.
    groups: dict[str | None, list[StatementPart]] = {}
    has_column = any(part.firms is not None for part in parts)
    for part in parts:
        if has_column and part.firms is None:
            if not part.firm:
                raise InputError(f"{part.place} does not say which firm it is about, as others do.")
            part.firms = pl.Series([part.firm] * part.n_rows, dtype=pl.String)
        groups.setdefault(None if has_column else fold(part.firm), []).append(part)
    return _stack([_join_group(group, note) for group in groups.values()])


def _firms(part: StatementPart) -> np.ndarray:
    return np.ones(part.n_rows, dtype=np.uint64) if part.firms is None else read_firms(part.firms)


def _periods(part: StatementPart) -> Periods:
    return part.periods or Periods.of_years(np.zeros(part.n_rows))


def _join_group(parts: list[StatementPart], note: Note) -> SourceItems:
    for part in parts:
        annualise(part, _firms(part))
    # Years come before quarters, and a later report, which may restate them, before an earlier.
    parts = sorted(
        parts,
        key=lambda part: (
            _periods(part).interim.all(),
            -np.fmax.reduce(_periods(part).years, initial=0),
        ),
    )
    firms, periods = list(map(_firms, parts)), list(map(_periods, parts))
    wanted = _year_rows(parts, firms, periods, note)
    keys = [firm_year_keys(one, own.years) for one, own in zip(firms, periods, strict=True)]
    for main in ("total_assets", "sales", "operating_cash_flow"):
        # Quarters are not needed for a year whose own statement is there.
        holders = [at for at, part in enumerate(parts) if part.has(main)]
        annual = np.concatenate([keys[0][:0], *(keys[at][~periods[at].interim] for at in holders)])
        for one in holders:
            wanted[one] = wanted[one] & ~(periods[one].interim & np.isin(keys[one], annual))
    kept = [_one_for_each(*own, note) for own in zip(parts, keys, wanted, strict=True)]

    def gathered(columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([one[rows] for one, rows in zip(columns, kept, strict=True)])

    _, first, places = np.unique(gathered(keys), return_index=True, return_inverse=True)
    all_firms, years = gathered(firms), gathered([own.years for own in periods])
    _, mention, codes = np.unique(all_firms, return_index=True, return_inverse=True)
    order = np.lexsort((years[first], mention[codes[first]]))
    first, places, n_rows = first[order], np.argsort(order)[places], len(first)
    joined = Periods.of_years(years[first])
    joined.ends = joined.ends.copy()
    findings, lines, others = CheckLog(), list[Line](), dict[str, pl.Series]()
    splits = np.split(places, np.cumsum([len(rows) for rows in kept])[:-1])
    for part, own, rows, at in zip(parts, periods, kept, splits, strict=True):
        apart = np.zeros(n_rows, dtype=bool)
        apart[at] = np.abs(joined.end_months[at] - own.end_months[rows]) > 1
        if any(ITEMS.get(line.item, MARKET) != MARKET for line in part.lines):
            joined.ends[at] = np.where(np.isnat(joined.ends[at]), own.ends[rows], joined.ends[at])
        moved = [line.moved(rows, at, n_rows) for line in part.lines if len(rows)]
        lines += [refused(line, _MISALIGNED, apart) for line in moved] if apart.any() else moved
        findings.absorb(part.findings.of_rows(rows), at, n_rows)
        source = np.full(n_rows, np.nan)
        source[at] = rows
        index = pl.Series(source, nan_to_null=True).cast(pl.UInt32)
        for name, cells in part.others.items():
            cells = cells.gather(index)
            others[name] = _filled(others[name], cells) if name in others else cells
    reading = SourceItems(
        None, None if parts[0].periods is None else joined, all_firms[first], findings
    )
    _remark_rival_totals(lines, findings)
    reading.take(choose(lines, reading.firms, findings))
    if parts[0].firms is not None:
        named = [
            part.firms.gather(rows)
            for part, rows in zip(parts, kept, strict=True)
            if part.firms is not None
        ]
        names = pl.concat(named).gather(mention[codes[first]])
    else:
        names = pl.Series([parts[0].firm or None] * n_rows, dtype=pl.String)
    reading.table = {FIRM: names} | {n: cells for n, cells in others.items() if n != FIRM}
    return reading


def _remark_rival_totals(lines: list[Line], findings: CheckLog) -> None:
    """Two reports, or a group's and its parent's, may both cover a year."""
    for figure in ("total_assets", "sales"):
        own = [line for line in lines if line.figure == figure]
        for line in own[1:]:
            first = next(one for one in own if one.label == line.label)
            if first.place != line.place and not abs(first.unit - line.unit) > 0:
                differs = np.abs(first.values - line.values) > ROUNDING * np.abs(first.values)
                findings.remark(f"the sheets or files disagree on {words(figure)}", differs)


def _filled(cells: pl.Series, more: pl.Series) -> pl.Series:
    both = pl.DataFrame({"first": cells, "more": more})
    return both.select(pl.coalesce("first", "more")).to_series()


def _year_rows(
    parts: list[StatementPart], firms: list[np.ndarray], periods: list[Periods], note: Note
) -> list[np.ndarray]:
    """Which rows are years: the annual ones, and twelve months that end when the firm's years do.

    With no annual row, a firm's years are counted back from its latest twelve months.
    """
    interim = np.concatenate([own.interim for own in periods])
    if not interim.any():
        return [~own.interim for own in periods]
    codes = np.unique(np.concatenate(firms), return_inverse=True)[1]
    order = np.concatenate([own.order for own in periods])
    has_results = np.concatenate(
        [
            np.any([~np.isnan(one.values) for one in part.lines if one.figure in FLOWS], axis=0)
            | np.zeros(part.n_rows, dtype=bool)
            for part in parts
        ]
    )
    best = np.lexsort((np.nan_to_num(order), has_results, ~interim))
    year_end = np.full(codes.max() + 1, np.nan)
    year_end[codes[best]] = order[best] % 12  # the last one stays
    quarters = np.concatenate([own.quarters for own in periods])
    is_undated = np.concatenate([np.isnat(own.ends) for own in periods])
    has_years = (np.bincount(codes, ~interim) > 0)[codes]
    by_label = has_years & (quarters > 0) & (is_undated | (quarters == 4))
    wanted = ~interim | np.where(by_label, quarters == 4, order % 12 == year_end[codes])
    if not wanted.all():
        note("Periods that do not end with the firm's year, such as quarters, are not scored.")
    return np.split(wanted, np.cumsum([part.n_rows for part in parts])[:-1])


def _one_for_each(
    part: StatementPart, keys: np.ndarray, wanted: np.ndarray, note: Note
) -> np.ndarray:
    """The rows to join: for each firm and year the annual one, or else the fullest."""
    n_filled = np.zeros(part.n_rows, dtype=int) + sum(~np.isnan(one.values) for one in part.lines)
    has_any = (n_filled > 0) | any(line.faults for line in part.lines) | (not part.lines)
    if n_unplaced := int((wanted & has_any & (keys == 0)).sum()):
        note(f"{n_unplaced:,} row(s) of {part.place or 'the table'} lack a firm or a year.")
    rows = np.flatnonzero(wanted & has_any & (keys > 0))
    interim = _periods(part).interim
    rows = rows[np.lexsort((-n_filled[rows], interim[rows]))]
    _, first, places = np.unique(keys[rows], return_index=True, return_inverse=True)
    best = rows[first][places]
    days = _periods(part).ends.astype(np.int64)
    is_twin = (rows != best) & ~interim[rows] & (days[rows] == days[best])
    for at, line in enumerate(part.lines if is_twin.any() else ()):
        differs = is_twin & (np.abs(line.values[rows] - line.values[best]) > 0)
        twice = np.bincount(best, differs, part.n_rows) > 0
        if twice.any():
            part.lines[at] = refused(line, "the year is given twice, with different amounts", twice)
    return np.sort(rows[first])


def _stack(groups: list[SourceItems]) -> SourceItems:
    """The firms one below another, in the unit of the first that states one."""
    sizes = [len(group.table[FIRM]) for group in groups]
    n_rows, bounds = sum(sizes), np.cumsum([0, *sizes])

    def stacked(cells: Sequence[Any]) -> np.ndarray:
        pairs = zip(cells, sizes, strict=True)
        return np.concatenate([np.broadcast_to(one, size) for one, size in pairs])

    dated = [group.periods for group in groups if group.periods]
    periods = Periods.of_years(stacked([one.years for one in dated])) if dated else None
    names = pl.concat([group.table[FIRM] for group in groups])
    has_names = names.null_count() < n_rows
    firms = read_firms(names) if has_names else np.ones(n_rows, dtype=np.uint64)
    whole = SourceItems(None, periods, firms, CheckLog(), is_joined=True)
    columns = {FIRM: names} if has_names else {}
    if periods:
        periods.ends = stacked([one.ends for one in dated])
        columns[YEAR] = pl.Series(periods.years).cast(pl.Int64)
    whole.matched = {role: role for role in columns}
    unit = next((group.unit for group in groups if group.unit > 0), np.nan)
    whole.unit = stacked([unit if group.unit > 0 else np.nan for group in groups])
    for name in ("owners", "net_interest", "currency"):
        setattr(whole, name, stacked([getattr(group, name) for group in groups]))
    for group, start, stop in zip(groups, bounds, bounds[1:], strict=False):
        whole.findings.absorb(group.findings, slice(start, stop), n_rows)
        whole.passed_over |= group.passed_over
        whole.notes += group.notes
        if abs(group.unit - unit) > 0:
            whole.notes.append(f"Every firm's amounts were converted to units of {unit:,.0f}.")
    found = dict.fromkeys(figure for group in groups for figure in group.values)
    for figure in sorted(found, key=lambda name: [*ITEMS, name].index(name)):
        is_amount = figure.removeprefix(PREVIOUS) in AMOUNTS
        scales = [group.unit / unit if is_amount and group.unit > 0 else 1 for group in groups]
        values = stacked([group.values.get(figure, np.nan) for group in groups]) * stacked(scales)
        origins = [group.origins.get(figure, Worded(np.zeros(1, int), [""])) for group in groups]
        starts = np.cumsum([0, *(len(origin.texts) for origin in origins)])
        codes = stacked([one.codes + start for one, start in zip(origins, starts, strict=False)])
        label = next(group.matched[figure] for group in groups if figure in group.matched)
        label = f"{label} ({figure})" if label in columns else label
        whole.values[figure], whole.matched[figure] = values, label
        whole.labels[figure] = [one for group in groups for one in group.labels.get(figure, ())]
        whole.origins[figure] = Worded(codes, [text for one in origins for text in one.texts])
        columns[label] = pl.Series(values, nan_to_null=True)
    # The lines that only a few firms have would make a table of little but blanks.
    counts = Counter(name for group in groups for name in group.table)
    shared = [name for name, n in counts.items() if 2 * n >= len(groups) and name not in columns]
    if shared := [name for name in shared if name != FIRM]:
        frames = [
            pl.DataFrame(
                {name: group.table[name] for name in (FIRM, *shared) if name in group.table}
            )
            for group in groups
        ]
        others = pl.concat(frames, how="diagonal_relaxed")
        columns |= {name: others[name] for name in shared}
    whole.table = pl.DataFrame(columns)
    return whole

"""Of several lines that could be an item, the one that is: by its name, its signs and the sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from nonself.distress.statements.findings import CheckLog, add_reason
from nonself.distress.statements.items import (
    AMOUNTS,
    BALANCE,
    CASH_FLOW,
    EXPENSES,
    INCOME,
    ITEMS,
    MARKET,
    NEVER_NEGATIVE,
)
from nonself.distress.statements.parts import Line
from nonself.distress.statements.results import Worded
from nonself.distress.statements.wording.headings import currency_name
from nonself.distress.statements.wording.naming import RANKS, LabelMeaning

ROUNDING = 0.01  # of a total: vendors round to three digits
# Each total with its parts, and with the items that may lie between the parts.
_SUMS = (
    ("total_assets", ("total_liabilities", "equity"), ("minority_interest", "temporary_equity")),
    ("total_assets", ("current_assets", "non_current_assets"), ()),
    ("total_liabilities", ("current_liabilities", "non_current_liabilities"), ()),
    ("sales", ("cost_of_sales", "gross_profit"), ()),
)
_MOST_TRIED = 4  # lines of one item, in one row
_ALIKE = 0.25  # two names for one item differ by less than this share
_FEWEST_FOR_SIGNS = 10
_OTHER_SCALE = 300


@dataclass
class Choice:
    """An item's values, and for each row the position in `lines` of the one that gave it."""

    lines: list[Line]
    values: np.ndarray
    picks: np.ndarray

    def flag(self, name: str) -> np.ndarray:
        """An attribute of `LabelMeaning`, for each row."""
        return np.array([getattr(line.meaning, name) for line in self.lines])[self.picks]

    def origins(self) -> Worded:
        if all(line.details is None for line in self.lines):
            return Worded(self.picks, [line.origin for line in self.lines])
        lines = map(self.lines.__getitem__, self.picks)
        texts = [
            line.origin + ("" if line.details is None else f", from the {line.details[row]}")
            for row, line in enumerate(lines)
        ]
        return Worded(np.arange(len(texts)), texts)


@dataclass
class Chosen:
    """The items of a table, in one `unit` and with each row's `currency`, as in `Measure`."""

    choices: dict[str, Choice] = field(default_factory=dict)
    passed_over: list[Line] = field(default_factory=list)
    unit: float = np.nan
    currency: np.ndarray | int = 0
    notes: list[str] = field(default_factory=list)


def choose(lines: Sequence[Line], firms: np.ndarray | None, findings: CheckLog) -> Chosen:
    chosen = Chosen()
    lines = sorted(
        map(_with_usual_sign, _margins_as_profits(lines)), key=lambda line: line.meaning.rank
    )
    lines = _check_cash_flow_scale(_in_one_measure(lines, chosen))
    candidates: dict[str, list[Line]] = {}
    for line in lines:
        candidates.setdefault(line.figure, []).append(line)
    for figure, own in candidates.items():
        chosen.choices[figure] = _first_filled(_plausible(own), firms)
    for total, parts, between in _SUMS:
        _fit_sum(chosen.choices, (total, *parts), between)
    for figure, choice in chosen.choices.items():
        used = {0} if len(choice.lines) == 1 else {*np.unique(choice.picks).tolist()}
        origins = {choice.lines[at].origin for at in used}
        chosen.passed_over += [line for line in candidates[figure] if line.origin not in origins]
        for line in choice.lines:
            for reason, rows in line.faults.items():
                findings.fail([figure], reason, rows & np.isnan(choice.values))
    return chosen


def _margins_as_profits(lines: Sequence[Line]) -> list[Line]:
    """US firms call their gross profit "Gross margin"."""
    sales, costs = (
        [one.values for one in lines if one.figure == name] for name in ("sales", "cost_of_sales")
    )

    def is_profit(line: Line) -> bool:
        profits = (one - np.abs(other) for one in sales for other in costs)
        is_difference = any(np.allclose(line.values, one, 1e-3, equal_nan=True) for one in profits)
        return is_difference or bool(2 * (line.values > 100).sum() > (line.values > 0).sum())

    return [
        replace(line, meaning=LabelMeaning("gross_profit", RANKS))
        if line.figure == "gross_margin" and is_profit(line)
        else line
        for line in lines
    ]


def _with_usual_sign(line: Line) -> Line:
    """A "Net loss" of 50 is -50, unless the line shows by its other cells that it is signed."""
    if line.meaning.is_loss and (line.values > 0).sum() > (line.values < 0).sum():
        return replace(line, values=-line.values)
    return line


def _in_one_measure(lines: list[Line], chosen: Chosen) -> list[Line]:
    """Bring every amount to the unit of total assets, and refuse those in another currency."""
    amounts = [line for line in lines if line.item in AMOUNTS]
    amounts.sort(key=lambda line: (line.figure != "total_assets", ITEMS[line.item] == MARKET))
    booked = [line for line in amounts if ITEMS[line.item] != MARKET]
    unit = next((line.unit for line in booked if line.unit > 0), np.nan)
    chosen.unit = booked[0].unit if booked else np.nan
    for line in booked:
        if np.any(line.currency) and not np.all(chosen.currency):
            chosen.currency = np.where(chosen.currency, chosen.currency, line.currency)
    converted = []
    for line in lines:
        if line.item in AMOUNTS and abs(line.unit - unit) > 0:
            chosen.notes.append(
                f"Amounts in units of {line.unit:,.0f} were converted to units of {unit:,.0f}."
            )
            line = replace(line, values=line.values * (line.unit / unit))
        if line.item in AMOUNTS and np.any(line.currency) and np.any(chosen.currency):
            line = _refuse_other_currencies(line, chosen.currency)
        converted.append(line)
    return converted


def _refuse_other_currencies(line: Line, currency: np.ndarray | int) -> Line:
    own, usual, _ = np.broadcast_arrays(line.currency, currency, line.values)
    differs = (own != usual) & (own > 0) & (usual > 0) & ~np.isnan(line.values)
    for one, other in set(zip(own[differs].tolist(), usual[differs].tolist(), strict=True)):
        reason = f"some amounts are in {currency_name(one)}, the rest in {currency_name(other)}"
        line = refused(line, reason, differs & (own == one) & (usual == other))
    return line


def refused(line: Line, reason: str, rows: np.ndarray) -> Line:
    """The line without its values in `rows`."""
    faults = dict(line.faults)
    add_reason(faults, reason, rows & ~np.isnan(line.values))
    return replace(line, values=np.where(rows, np.nan, line.values), faults=faults)


def _check_cash_flow_scale(lines: list[Line]) -> list[Line]:
    """Net income is in two statements, and so shows whether they are in one unit."""
    incomes = {line.statement: line for line in reversed(lines) if line.figure == "net_income"}
    if not {INCOME, CASH_FLOW} <= incomes.keys() and not {"", CASH_FLOW} <= incomes.keys():
        return lines
    with np.errstate(all="ignore"):
        ratios = np.abs(incomes[CASH_FLOW].values / (incomes.get(INCOME) or incomes[""]).values)
    odd = (
        np.isfinite(ratios) & (ratios > 0) & ((ratios > _OTHER_SCALE) | (ratios < 1 / _OTHER_SCALE))
    )
    reason = "the cash flows seem to be in another unit than the results"
    return [
        refused(line, reason, odd) if line.statement == CASH_FLOW and odd.any() else line
        for line in lines
    ]


def _plausible(lines: list[Line]) -> list[Line]:
    """Without the lines that are empty, doubtful or movements, as long as another is left."""
    if len(lines) > 1:
        for is_better in (
            lambda line: line.meaning.rank < 0 and not line.meaning.is_weak,
            lambda line: not line.meaning.is_weak,
            lambda line: line.faults or not np.isnan(line.values).all(),
            lambda line: not _is_movement(line, 1),
        ):
            lines = list(filter(is_better, lines)) or lines
        if lines[0].figure in ("receivables", "inventory") and not lines[0].statement:
            # Under one name, in tables that were merged, a balance is larger than its movement.
            lines = sorted(
                lines, key=lambda one: (one.meaning.rank, -np.nansum(np.abs(one.values)))
            )
    if len(lines) == 1 and lines[0].meaning.rank >= 0 and _is_movement(lines[0], _FEWEST_FOR_SIGNS):
        line = lines[0]
        if (line.values > 0).any():  # else it may be the sign that some give all liabilities
            reason = f"{line.label!r} is often negative, so it is a movement and no balance"
            return [refused(line, reason, np.ones(len(line.values), dtype=bool))]
    return lines


def _is_movement(line: Line, fewest: int) -> bool:
    if line.statement or line.figure not in NEVER_NEGATIVE or ITEMS[line.figure] != BALANCE:
        return False
    n_negative = np.count_nonzero(line.values < 0)
    return bool(n_negative >= fewest and 4 * n_negative > np.count_nonzero(line.values > 0))


def _first_filled(lines: list[Line], firms: np.ndarray | None) -> Choice:
    """Vendors and firms change their names for an item, so a later line may fill a blank."""
    values, picks = lines[0].values, np.zeros(len(lines[0].values), dtype=np.int16)
    for at, line in enumerate(lines[1:], 1):
        fills = np.isnan(values) & ~np.isnan(line.values)
        if not fills.any():
            continue
        both = ~np.isnan(values + line.values)
        sizes = np.abs(values), np.abs(line.values)
        unlike = np.abs(sizes[0] - sizes[1]) > _ALIKE * np.maximum(*sizes)
        if 2 * both.sum() >= fills.sum() and unlike.sum() > 0.8 * both.sum():
            continue
        if firms is not None and unlike.any():
            codes = np.unique(firms, return_inverse=True)[1]
            fills &= (2 * np.bincount(codes, unlike) <= np.bincount(codes, both))[codes]
        values, picks = np.where(fills, line.values, values), np.where(fills, at, picks)
    return Choice(lines, values, picks)


def _fit_sum(choices: dict[str, Choice], names: tuple[str, ...], between: tuple[str, ...]) -> None:
    """Where the lines with the best names do not add up, take the first ones that do."""
    if not all(name in choices for name in names):
        return
    own = [choices[name] for name in names]
    if all(len(choice.lines) == 1 for choice in own):
        return
    extras = [np.nan_to_num(choices[name].values) for name in between if name in choices]
    extras = [np.zeros(len(own[0].values)), *extras, *([sum(extras)] if len(extras) > 1 else [])]

    def misfit(values: Sequence[np.ndarray], rows: np.ndarray | slice) -> np.ndarray:
        first = np.abs(values[1]) if names[1] in EXPENSES else values[1]
        gaps = [np.abs(values[0] - first - values[2] - extra[rows]) for extra in extras]
        return np.min(gaps, axis=0) - ROUNDING * np.maximum(np.abs(values[0]), np.abs(first))

    rows = np.flatnonzero(misfit([choice.values for choice in own], slice(None)) > 0)
    if not len(rows):
        return
    tables = [np.array([line.values[rows] for line in choice.lines]) for choice in own]
    filled = [np.argsort(np.isnan(table), axis=0, kind="stable")[:_MOST_TRIED] for table in tables]
    is_open, places = np.ones(len(rows), dtype=bool), np.arange(len(rows))
    for choice in own:
        choice.values = choice.values.copy()
    for tried in sorted(product(*(range(len(order)) for order in filled)), key=sum):
        picks = [order[at] for order, at in zip(filled, tried, strict=True)]
        values = [table[pick, places] for table, pick in zip(tables, picks, strict=True)]
        fits = is_open & (misfit(values, rows) <= 0)
        is_open &= ~fits
        for choice, pick, value in zip(own, picks, values, strict=True):
            choice.values[rows[fits]], choice.picks[rows[fits]] = value[fits], pick[fits]

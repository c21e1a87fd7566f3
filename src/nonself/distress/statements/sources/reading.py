"""A source's items by firm and year, each from the line that was chosen for it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nonself.data.columns import Columns
from nonself.distress.statements.cells import read_firms
from nonself.distress.statements.findings import CheckLog
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.layouts.wide import Context, read_wide
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.results import Worded
from nonself.distress.statements.sources.choosing import Chosen, choose
from nonself.distress.statements.sources.quarters import annualise


@dataclass
class SourceItems:
    """What was read, before anything is derived or checked.

    Attributes
    ----------
    table : a frame or an array, with a row for each firm and period
    matched : the column of `table` that holds each figure, the firm and the year
    spare : the other columns that have a meaning, with that meaning
    dating : those that the periods came from
    values, origins : each figure, and the label and the sheet that each row has it from
    labels : the labels that gave each figure, the most used first
    owners : where equity has a name that usually leaves the minority interest out
    net_interest : where the interest expense is net of interest income
    passed_over : the lines that were not chosen, each with its figure
    unit, currency : as in `Measure`, for each row or for all
    has_plain_years : whether the column of years holds just the fiscal years, as numbers
    is_joined : whether `table` was put together, and is not the user's own
    """

    table: Any
    periods: Periods | None
    firms: np.ndarray | None
    findings: CheckLog
    matched: dict[str, str] = field(default_factory=dict)
    spare: dict[str, str] = field(default_factory=dict)
    dating: list[str] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    origins: dict[str, Worded] = field(default_factory=dict)
    labels: dict[str, list[str]] = field(default_factory=dict)
    owners: Any = False
    net_interest: Any = False
    passed_over: dict[str, str] = field(default_factory=dict)
    unit: Any = np.nan
    currency: Any = 0
    notes: list[str] = field(default_factory=list)
    has_plain_years: bool = True
    is_joined: bool = False

    def take(self, chosen: Chosen) -> None:
        for figure, choice in chosen.choices.items():
            self.values[figure], self.origins[figure] = choice.values, choice.origins()
            counts = np.bincount(choice.picks, minlength=1) if choice.lines[1:] else np.ones(1)
            used = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts))]
            self.labels[figure] = [choice.lines[at].label for at in used]
            self.matched[figure] = self.labels[figure][0]
        if equity := chosen.choices.get("equity"):
            self.owners = equity.flag("is_owners")
            if (minority := self.values.get("minority_interest")) is not None:
                for line in equity.lines:  # the total is known by the subtotal above it
                    self.owners &= ~np.isclose(line.values + minority, equity.values, 1e-9, 0)
        if interest := chosen.choices.get("interest_expense"):
            self.net_interest = interest.flag("is_net")
        self.passed_over = {line.origin: line.figure for line in chosen.passed_over}
        self.unit, self.currency = chosen.unit, chosen.currency
        self.notes += chosen.notes


def read_table(table: Any, context: Context) -> SourceItems:
    """A table with a row for each firm and period keeps its rows, and their order."""
    columns = Columns(table)
    part, rows = read_wide(columns, context)
    names = columns.names or []
    firms = None if rows.firm is None else read_firms(columns.cells(names.index(rows.firm)))
    if firms is None and part.periods is not None:
        order = part.periods.order[~np.isnan(part.periods.order)]
        # With no column of firms, distinct periods are one firm's.
        is_one_firm = 0 < len(order) < 10_000 and len(np.unique(order)) == part.n_rows
        firms = np.ones(part.n_rows, dtype=np.uint64) if is_one_firm else None
    annualise(part, np.zeros(part.n_rows, dtype=np.uint64) if firms is None else firms)
    dated = part.periods is not None and _is_dated(part.periods)
    reading = SourceItems(table, part.periods if dated else None, firms, part.findings)
    reading.take(choose(part.lines, firms, part.findings))
    reading.matched |= {FIRM: rows.firm} if rows.firm else {}
    reading.matched |= {YEAR: rows.dating[0]} if dated else {}
    used = {name: figure for figure, name in reading.matched.items()}
    reading.matched = {used[name]: name for name in names if name in used}
    meant = rows.roles | {line.label: line.figure for line in part.lines}
    reading.spare = {name: meant[name] for name in names if name in meant and name not in used}
    reading.dating = rows.dating
    if reading.periods:
        is_number = columns.storage(names.index(rows.dating[0])) == "number"
        reading.has_plain_years = is_number and np.isnat(reading.periods.ends).all().item()
    return reading


def _is_dated(periods: Periods) -> bool:
    """A column of nothing but "Q1" and "FY" gives lengths, and no years."""
    return not np.isnan(periods.years).all() or not periods.months.any()

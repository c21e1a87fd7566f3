"""One table of a source, whatever its layout was: lines of amounts, by firm and period."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nonself.distress.statements.findings import CheckLog, Reasons
from nonself.distress.statements.formulas import PREVIOUS
from nonself.distress.statements.items import BALANCE, CASH_FLOW, FLOWS, INCOME, ITEMS, MARKET
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.wording.naming import RANKS, LabelMeaning, plain

# Lines that mean the same whichever heading they are under.
_TOTALS = ("total_assets", "current_assets", "total_liabilities", "current_liabilities", "equity")
_RESULTS = ("sales", "gross_profit", "ebit", "ebitda", "pretax_profit", "net_income")
_ADDED_BACK = ("net_income", "pretax_profit", "ebit", "ebitda", "interest_expense")


@dataclass
class Line:
    """A row of a statement, or a column of a table.

    Attributes
    ----------
    place : the file and the sheet, where a source has several
    statement : the statement that it stands in, or "" if that is not known
    unit, currency : as in `Measure`. The currency may also be one for each row.
    faults : why some of the values are blank
    details : more on where each value is from, such as its filing
    """

    label: str
    meaning: LabelMeaning
    values: np.ndarray
    place: str = ""
    statement: str = ""
    unit: float = np.nan
    currency: Any = 0
    faults: Reasons = field(default_factory=dict)
    details: np.ndarray | None = None

    @property
    def figure(self) -> str:
        return self.meaning.figure

    @property
    def item(self) -> str:
        """The figure, whichever year's it is."""
        return self.figure.removeprefix(PREVIOUS)

    @property
    def origin(self) -> str:
        return f"{self.label} [{self.place}]" if self.place else self.label

    def moved(self, rows: np.ndarray, places: np.ndarray, n_rows: int) -> Line:
        """The line in a table of `n_rows`, with its `rows` at `places`."""

        def move(cells: Any, blank: Any) -> Any:
            if not isinstance(cells, np.ndarray):
                return cells
            moved = np.full(n_rows, blank, dtype=cells.dtype)
            moved[places] = cells[rows]
            return moved

        return replace(
            self,
            values=move(self.values, np.nan),
            currency=move(self.currency, 0),
            faults={reason: move(holds, False) for reason, holds in self.faults.items()},
            details=move(self.details, ""),
        )


def split_origin(origin: str) -> tuple[str, str]:
    """The label and the place in a `Line.origin`."""
    label, has_place, place = origin.rpartition(" [")
    return (label, place[:-1]) if has_place and origin.endswith("]") else (origin, "")


@dataclass
class StatementPart:
    """Lines that share their rows.

    Attributes
    ----------
    firms : each row's firm, if a column names it
    others : the columns that stand for no figure
    place : as in `Line`
    firm : whose statements these are, if they say so themselves
    names : the names of the folder, the file, the sheet and the block, which may tell the firm
    """

    n_rows: int
    lines: list[Line]
    periods: Periods | None
    firms: pl.Series | None = None
    others: dict[str, pl.Series] = field(default_factory=dict)
    place: str = ""
    firm: str = ""
    names: tuple[str, ...] = ()
    findings: CheckLog = field(default_factory=CheckLog)

    def has(self, *figures: str) -> bool:
        return any(line.figure in figures for line in self.lines)

    @property
    def has_balance(self) -> bool:
        return self.has("total_assets", "liabilities_and_equity", "assets_less_current_liabilities")


def statement_from_lines(labels: Iterable[str], figures: Sequence[str], named: str) -> str:
    """The statement that a table is, by its lines and by what it is `named`. "" for several."""
    has_assets, has_sales = "total_assets" in figures, "sales" in figures
    if has_assets and has_sales:
        return ""
    has_flows = any(figure in FLOWS for figure in figures)
    if named or has_sales:
        return named
    if has_assets:
        return "" if has_flows else BALANCE
    is_activity = any("investing" in label or "financing" in label for label in map(plain, labels))
    is_cash_flow = is_activity and "operating_cash_flow" in figures
    return CASH_FLOW if is_cash_flow else ""


def in_statement(label: str, meaning: LabelMeaning, statement: str) -> LabelMeaning | None:
    """What a label means in a `statement`. "Receivables" among the cash flows is a movement."""
    figure, own = meaning.figure, ITEMS.get(meaning.figure, MARKET)
    if figure == "depreciation" and statement == CASH_FLOW:
        return meaning  # and complete there, as costs may hide some of it
    if not statement or own in (statement, MARKET):
        # Under "Income statement", "Interest" can only be the expense.
        is_sure = statement == INCOME or not meaning.is_weak
        return meaning._replace(is_weak=not is_sure)
    if meaning.rank < 0:
        return meaning._replace(is_weak=True)
    if own == BALANCE:
        is_itself = figure in _TOTALS and plain(label).startswith("total")
    elif statement == CASH_FLOW:
        is_itself = figure in _ADDED_BACK and not meaning.is_weak
    else:
        is_itself = figure in _RESULTS or own == CASH_FLOW
    return meaning._replace(rank=meaning.rank + RANKS) if is_itself else None

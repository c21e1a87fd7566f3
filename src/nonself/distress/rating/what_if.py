"""Changes to some items, carried through the statements so that they still add up."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.statements.items import words
from nonself.distress.statements.statements import Statements
from nonself.distress.statements.wording.naming import recognise

USUAL_MARGIN = 0.35  # about the median gross margin of the firms that the reference learned from

_MOST_REPAID = 0.5  # of current liabilities: trade credit stays
_CHANGE = re.compile(
    r"[\s,;]*(?:and )?(?P<item>[^\d,;]+?)\s*[:=]?\s*(?P<way>[-+\u2212\u2013]|\bup |\bdown )\s*"
    r"(?P<size>\d+(?:\.\d+|,\d+(?=\s*%))?)\s*(?P<share>%?)(?=\s*$|\s*[,;](?!\d)|\s)[\s,;]*",
    re.IGNORECASE,
)
# Each item, the total that it is a part of, and its sign there. Parts come before their totals.
_EARNINGS = (
    ("sales", "gross_profit", 1),
    ("cost_of_sales", "gross_profit", -1),
    ("gross_profit", "ebitda", 1),
    ("operating_expenses", "ebitda", -1),
    ("ebitda", "ebit", 1),
    ("depreciation", "ebit", -1),
    ("ebit", "pretax_profit", 1),
    ("interest_expense", "pretax_profit", -1),
)
_BALANCES = (
    *((part, "current_assets", 1) for part in ("cash", "receivables", "inventory")),
    *((part, "non_current_assets", 1) for part in ("fixed_assets", "intangible_assets")),
    *((part, "total_assets", 1) for part in ("current_assets", "non_current_assets")),
    ("long_term_debt", "non_current_liabilities", 1),
    *(
        (part, "total_liabilities", 1)
        for part in ("current_liabilities", "non_current_liabilities")
    ),
)
_SHORT = {"interest": "interest_expense", "debt": "long_term_debt"}
_CHANGEABLE = {
    *(name for flow in _EARNINGS + _BALANCES for name in flow[:2]),
    *("net_income", "equity", "retained_earnings", "market_value"),
}


class Shock(NamedTuple):
    """`size` is an amount in the statements' unit, or a share of the item's own size."""

    item: str
    size: float
    is_share: bool

    def __str__(self) -> str:
        size = f"{100 * self.size:+g}%" if self.is_share else f"{self.size:+g}"
        return f"{words(self.item)} {size}"


def read_changes(asked: str | Mapping[str, float]) -> list[Shock]:
    """From "sales -20%, interest +30%, equity +500", or from shares: `{"sales": -0.2}`."""
    if not isinstance(asked, str):
        return [Shock(_item(name), float(share), True) for name, share in asked.items()]
    found = list(_CHANGE.finditer(asked))
    if not found or "".join(one[0] for one in found) != asked:
        raise InputError(
            f"Cannot read the what-if {asked!r}. Write each item with its sign, and amounts "
            "without thousands marks: 'sales -20%, interest +30%, equity +500'."
        )
    changes = []
    for one in found:
        size = float(one["size"].replace(",", ".")) / (100 if one["share"] else 1)
        is_up = one["way"].strip().lower() in ("+", "up")
        changes.append(Shock(_item(one["item"]), size if is_up else -size, bool(one["share"])))
    return changes


def _item(name: str) -> str:
    item = name if name in _CHANGEABLE else _SHORT.get(name.strip().lower())
    if item is None and (meaning := recognise(name)):
        item = meaning.figure
    if item not in _CHANGEABLE:
        known = ", ".join(sorted(map(words, _CHANGEABLE)))
        raise InputError(f"A what-if cannot change {name.strip()!r}. It can change {known}.")
    return item


def apply_changes(statements: Statements, changes: list[Shock]) -> tuple[Statements, np.ndarray]:
    """The statements as they would have been, and the rows that lack an item to be changed.

    Profit that is lost is borrowed short term, and so is a payout, which is a fall in equity or
    retained earnings. A gain first repays such debt. Any other change in a balance falls on equity.
    """
    moved: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(statements.n_rows))
    lacking = np.zeros(statements.n_rows, dtype=bool)
    for change in changes:
        now = statements[change.item]
        if change.is_share and statements.lacking([change.item]):
            raise InputError(
                f"The statements lack {words(change.item)}, which the what-if changes."
            )
        if change.is_share and change.size < -1 and not (now < 0).any():
            raise InputError(f"The what-if {change} would make {words(change.item)} negative.")
        step = change.size * np.abs(now) if change.is_share else np.full(len(now), change.size)
        lacking |= np.isnan(step)
        moved[change.item] += np.nan_to_num(step)
    _move_earnings(statements, moved)
    _move_balances(statements, moved)
    present = [name for name in moved if not statements.lacking([name])]
    return statements.with_items(
        {name: statements[name] + moved[name] for name in present}
    ), lacking


def _move_earnings(statements: Statements, moved: dict[str, np.ndarray]) -> None:
    # The cost of sales follows sales. All other costs stay.
    margin = np.nan_to_num(statements["gross_margin"], nan=USUAL_MARGIN).clip(0, 1)
    moved["cost_of_sales"] += (1 - margin) * moved["sales"]
    for part, total, sign in _EARNINGS:
        moved[total] += sign * moved[part]
    # Tax is at the firm's own rate, where that can be seen, and a loss earns none back.
    before = statements["pretax_profit"]
    before = np.where(np.isnan(before), statements["ebit"] - statements["interest_expense"], before)
    before, income = np.nan_to_num(before).clip(0), np.nan_to_num(statements["net_income"])
    tax_rate = np.where((income > 0) & (income < before), 1 - income / before.clip(1e-300), 0)
    tax = tax_rate * ((before + moved["pretax_profit"]).clip(0) - before)
    moved["net_income"] += moved["pretax_profit"] - tax
    funds = moved["net_income"] + moved["depreciation"]
    moved["funds_from_operations"] = moved["operating_cash_flow"] = funds


def _move_balances(statements: Statements, moved: dict[str, np.ndarray]) -> None:
    paid_in = moved["equity"]
    flow = moved["funds_from_operations"] + paid_in + moved["retained_earnings"]
    repaid = np.minimum(flow, _MOST_REPAID * np.nan_to_num(statements["current_liabilities"]))
    moved["cash"] += flow - repaid
    moved["current_liabilities"] -= repaid
    moved["fixed_assets"] -= moved["depreciation"]
    for part, total, sign in _BALANCES:
        moved[total] += sign * moved[part]
    moved["liabilities_and_equity"] = moved["total_assets"]
    # At an unchanged market value, a firm that lost assets would seem better valued.
    assets = np.where(statements["total_assets"] > 0, statements["total_assets"], np.nan)
    moved["market_value"] += np.nan_to_num(
        statements["market_value"] * moved["total_assets"] / assets
    )
    moved["working_capital"] = moved["current_assets"] - moved["current_liabilities"]
    moved["equity"] = moved["total_assets"] - moved["total_liabilities"]
    moved["retained_earnings"] = moved["equity"] - paid_in

"""Every figure that is computed from the items, each defined once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LOW, HIGH = -1, 1
PREVIOUS = "previous_"
CHANGE = "_change"


class Formula(NamedTuple):
    """`compute` takes the figures that it `needs`. It is undefined unless `positive` is above 0.

    `risky` is the side on which a failing firm lies, or 0. The `optional` figures follow the needed
    ones, and may be blank. `spellings` are other names for a ready-made column.
    """

    needs: tuple[str, ...]
    compute: Callable[..., np.ndarray]
    positive: str = ""
    risky: int = 0
    spellings: str = ""
    optional: tuple[str, ...] = ()


def _over(top: str, bottom: str, risky: int = 0, spellings: str = "") -> Formula:
    return Formula((top, bottom), np.divide, bottom, risky, spellings)


def _days(item: str, spellings: str) -> Formula:
    return Formula(
        (item, "sales"), lambda held, sales: 365 * held / sales, "sales", HIGH, spellings
    )


def _growth(item: str, risky: int = LOW, spellings: str = "") -> Formula:
    before = PREVIOUS + item
    return Formula((item, before), lambda now, then: now / then - 1, before, risky, spellings)


def _average(item: str) -> Formula:
    def average(now: np.ndarray, then: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(then), now, (now + then) / 2)

    return Formula((item,), average, optional=(PREVIOUS + item,))


def _years(name: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(PREVIOUS * back + name for back in range(first, last + 1))


def _flag(holds: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(sum(inputs)), np.nan, holds)


def _largest(needed: np.ndarray, optional: np.ndarray) -> np.ndarray:
    return np.where(optional > needed, optional, needed)


def _relative_change(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    size = np.abs(now) + np.abs(then)
    return (now - then) / np.where(size == 0, 1, size)


def _error_around_trend(*years: np.ndarray) -> np.ndarray:
    """The standard error of a straight line through the years that are known."""
    values = np.array(years)
    time = np.where(np.isnan(values), np.nan, np.arange(len(years))[:, None])
    count = (~np.isnan(values)).sum(axis=0)
    values, time = (part - np.nansum(part, axis=0) / count for part in (values, time))
    slope = np.nansum(values * time, axis=0) / np.nansum(time**2, axis=0)
    error = np.sqrt(np.nansum((values - slope * time) ** 2, axis=0) / (count - 2))
    return np.where(np.isnan(sum(years[:3])), np.nan, error)


def _capitalisation(liabilities: np.ndarray, book: np.ndarray, *market: np.ndarray) -> np.ndarray:
    mean = np.nansum(market, axis=0) / (~np.isnan(market)).sum(axis=0)
    equity = np.where(np.isnan(mean), book, mean)
    return equity / (equity + liabilities)


RATIOS = {
    "current_ratio": _over("current_assets", "current_liabilities", LOW, "working capital ratio"),
    "quick_ratio": _over("quick_assets", "current_liabilities", LOW, "acid test, acid test ratio"),
    "cash_to_assets": _over("cash", "total_assets", LOW),
    "working_capital_to_assets": _over("working_capital", "total_assets", LOW, "wcta"),
    "liabilities_to_assets": _over("total_liabilities", "total_assets", HIGH, "debt ratio, tlta"),
    "liabilities_to_equity": _over(
        "total_liabilities", "equity", HIGH, "debt to equity, debt to equity ratio, d to e"
    ),
    "equity_to_liabilities": _over("equity", "total_liabilities", LOW, "bvetl"),
    "market_value_to_liabilities": _over("market_value", "total_liabilities", LOW, "mvetl"),
    "interest_cover": _over(
        "ebit", "interest_expense", LOW, "interest coverage, interest coverage ratio"
    ),
    "funds_to_liabilities": _over("funds_from_operations", "total_liabilities", LOW),
    "retained_earnings_to_assets": _over("retained_earnings", "total_assets", LOW, "reta"),
    "ebit_to_assets": _over("ebit", "total_assets", LOW),
    "return_on_assets": _over("net_income", "total_assets", LOW, "roa, nita"),
    "return_on_equity": _over("net_income", "equity", LOW, "roe"),
    "net_margin": _over("net_income", "sales", LOW, "net profit margin, profit margin"),
    "gross_margin": _over("gross_profit", "sales", LOW, "gross profit margin"),
    "asset_turnover": _over("sales", "total_assets", LOW, "assets turnover"),
    "inventory_days": _days("inventory", "days inventory"),
    "receivable_days": _days("receivables", "days sales outstanding, dso, debtor days"),
    "log_assets": Formula(("total_assets",), np.log, "total_assets", LOW, "ln assets"),
}
CHANGES = {
    name + CHANGE: Formula((name, PREVIOUS + name), np.subtract, risky=ratio.risky)
    for name, ratio in RATIOS.items()
}

# What the model looks at beside the standard ratios.
FURTHER = {
    "current_liabilities_to_assets": _over("current_liabilities", "total_assets", HIGH),
    "long_term_debt_to_assets": _over("long_term_debt", "total_assets", HIGH),
    "market_value_to_assets": _over("market_value", "total_assets", LOW),
    "net_income_to_market_value": _over("net_income", "market_value", LOW),
    "log_market_value": Formula(("market_value",), np.log, "market_value", LOW),
    "sales_growth": _growth("sales", spellings="revenue growth"),
    "market_value_growth": _growth("market_value"),
    "liabilities_growth": _growth("total_liabilities", 0),
    **{
        f"{item}_to_assets": _over(item, "total_assets")
        for item in ("depreciation", "interest_expense", "pretax_profit", "intangible_assets")
    },
}

# What the failure models look at beside those.
SIGNALS = {
    "ebitda_to_liabilities": _over("ebitda", "total_liabilities", LOW),
    "ebitda_to_current_liabilities": _over("ebitda", "current_liabilities", LOW),
    "receivables_to_current_liabilities": _over("receivables", "current_liabilities", LOW),
    # Long-term debt falls due at once when its terms are broken.
    "current_liabilities_growth": _growth("current_liabilities", HIGH),
    "liquid_assets_to_liabilities": _over("liquid_assets", "total_liabilities", LOW),
    "loss_to_market_value": Formula(
        ("net_income", "market_value"),
        lambda income, value: np.maximum(-income, 0) / value,
        "market_value",
        HIGH,
    ),
    # Equity over assets, were this year's loss to come again.
    "equity_after_another_loss": Formula(
        ("liabilities_to_assets", "return_on_assets"),
        lambda owed, earned: 1 - owed + np.minimum(earned, 0),
        risky=LOW,
    ),
    # Quick assets less current liabilities, over assets, were this year's loss to come again.
    "quick_surplus_after_another_loss": Formula(
        ("quick_assets", "current_liabilities", "net_income", "total_assets"),
        lambda quick, due, income, assets: (quick - due + np.minimum(income, 0)) / assets,
        "total_assets",
        LOW,
    ),
    # Quick assets over what is due within the year, and this year's loss again.
    "quick_ratio_after_another_loss": Formula(
        ("quick_assets", "current_liabilities", "net_income"),
        lambda quick, due, income: quick / (due - np.minimum(income, 0)),
        "current_liabilities",
        LOW,
    ),
    # This year is left out, as a fall in earnings could otherwise make them look steadier.
    "earlier_earnings_instability": Formula(
        _years("ebit_to_assets", 1, 3),
        _error_around_trend,
        risky=HIGH,
        optional=_years("ebit_to_assets", 4, 9),
    ),
    # Against the better of the two years before.
    "ebit_to_assets_against_best": Formula(
        _years("ebit_to_assets", 0, 1),
        lambda now, then, before: now - _largest(then, before),
        risky=LOW,
        optional=_years("ebit_to_assets", 2, 2),
    ),
    # Over the largest assets of three years, so that writing them down does not flatter a firm.
    "market_value_to_peak_assets": Formula(
        ("market_value", *_years("total_assets", 0, 1)),
        lambda value, now, then, before: value / np.maximum(now, _largest(then, before)),
        "total_assets",
        LOW,
        optional=_years("total_assets", 2, 2),
    ),
    "last_years_return_on_assets": Formula((PREVIOUS + "return_on_assets",), np.copy, risky=LOW),
}

# Sums that only stand inside a ratio. When one is blank, its own parts are named.
SUMS = {
    "quick_assets": Formula(("current_assets", "inventory"), np.subtract),
    "liquid_assets": Formula(
        ("quick_assets", "receivables"), lambda quick, due: np.maximum(quick - due, 0)
    ),
    "capital_employed": Formula(("total_assets", "current_liabilities"), np.subtract),
    "operating_capital": Formula(("working_capital", "fixed_assets"), np.add),
    "average_inventory": _average("inventory"),
    "average_receivables": _average("receivables"),
    "tangible_assets": Formula(
        ("total_assets",),
        lambda assets, intangible: np.where(np.isnan(intangible), assets, assets - intangible),
        optional=("intangible_assets",),
    ),
}

# The variables that only Ohlson, Zavgren and ZETA use.
VARIABLES = {
    "inverse_current_ratio": _over("current_liabilities", "current_assets", HIGH),
    "liabilities_exceed_assets": Formula(
        ("liabilities_to_assets",), lambda ratio: _flag(ratio > 1, ratio)
    ),
    "two_years_of_losses": Formula(
        _years("net_income", 0, 1), lambda now, then: _flag((now < 0) & (then < 0), now, then)
    ),
    "relative_income_change": Formula(_years("net_income", 0, 1), _relative_change),
    "average_inventory_to_sales": _over("average_inventory", "sales"),
    "receivables_to_inventory": _over("average_receivables", "average_inventory"),
    "return_on_capital": _over("net_income", "capital_employed"),
    "long_term_debt_to_capital": _over("long_term_debt", "capital_employed"),
    "capital_turnover": _over("sales", "operating_capital"),
    "earnings_instability": Formula(
        _years("ebit_to_assets", 0, 2), _error_around_trend, optional=_years("ebit_to_assets", 3, 9)
    ),
    # Unlike a plain logarithm, this is defined for the firms that make a loss.
    "log_interest_cover": Formula(("interest_cover",), np.arcsinh),
    "capitalisation": Formula(
        ("total_liabilities", "equity"), _capitalisation, optional=_years("market_value", 0, 4)
    ),
    "log_tangible_assets": Formula(("tangible_assets",), np.log, "tangible_assets"),
}

FORMULAS = RATIOS | CHANGES | FURTHER | SIGNALS | SUMS | VARIABLES


def looks_back(name: str) -> set[str]:
    """The figures whose earlier years go into `name`."""
    if name.startswith(PREVIOUS):
        return {name.replace(PREVIOUS, "")}
    formula = FORMULAS.get(name)
    return set().union(*map(looks_back, formula.needs + formula.optional)) if formula else set()


def items_of(name: str) -> set[str]:
    """The items that a figure needs, of whichever year."""
    name = name.replace(PREVIOUS, "")
    return set().union(*map(items_of, FORMULAS[name].needs)) if name in FORMULAS else {name}

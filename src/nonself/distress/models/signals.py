"""The ratios that the failure models look at.

None depends on the unit of the amounts, and none improves when a firm earns less or owes more.
That rules out size, the return on equity, and a loss over debt, which more debt would shrink.
"""

from typing import NamedTuple

import numpy as np

from nonself.distress.statements.formulas import FORMULAS

DEBT, PROFIT, LIQUIDITY, MARKET = "debt", "profit", "liquidity", "market"
ESSENTIAL = (DEBT, PROFIT)  # a firm is not judged without a ratio of each


class Signal(NamedTuple):
    """Ratios of one `theme` say much the same. Values below the `floor` count as the floor."""

    theme: str
    floor: float = -np.inf


# Chosen on American firms up to 2011. The reference models use these and no others.
SIGNALS = {
    "liabilities_to_assets": Signal(DEBT),
    "equity_to_liabilities": Signal(DEBT),
    "equity_after_another_loss": Signal(DEBT),
    "return_on_assets": Signal(PROFIT),
    "ebit_to_assets": Signal(PROFIT),
    "gross_margin": Signal("margin"),
    "retained_earnings_to_assets": Signal("record"),
    "last_years_return_on_assets": Signal("record"),
    "earlier_earnings_instability": Signal("record"),
    "funds_to_liabilities": Signal("cover", 0),
    "ebitda_to_liabilities": Signal("cover", 0),
    "ebitda_to_current_liabilities": Signal("cover", 0),
    "current_ratio": Signal(LIQUIDITY),
    "quick_ratio": Signal(LIQUIDITY),
    "working_capital_to_assets": Signal(LIQUIDITY),
    "current_liabilities_to_assets": Signal(LIQUIDITY),
    "liquid_assets_to_liabilities": Signal(LIQUIDITY),
    "quick_surplus_after_another_loss": Signal(LIQUIDITY),
    "quick_ratio_after_another_loss": Signal(LIQUIDITY),
    "receivables_to_current_liabilities": Signal(LIQUIDITY),
    "inventory_days": Signal("activity"),
    "liabilities_to_assets_change": Signal("trend"),
    "current_liabilities_growth": Signal("trend"),
    "ebit_to_assets_change": Signal("trend"),
    "ebit_to_assets_against_best": Signal("trend"),
    "market_value_to_liabilities": Signal(MARKET),
    "market_value_to_assets": Signal(MARKET),
    "loss_to_market_value": Signal(MARKET),
    "market_value_to_peak_assets": Signal(MARKET),
    "market_value_growth": Signal(MARKET),
}
# Beside a market value these add only noise.
UNLISTED_ONLY = ("liabilities_to_assets_change", "long_term_debt_to_assets")
# These say more of a firm's trade than of its health, and mislead on Taiwanese firms.
LOCAL = ("inventory_days",)
# These equal another ratio in a good year, by their definitions, which is no sign of a leak.
ECHOES = (
    "quick_ratio_after_another_loss",
    "market_value_to_peak_assets",
    "ebit_to_assets_against_best",
)
# These count only as far as the user's own failures show that they should.
CANDIDATES = {
    "cash_to_assets": Signal(LIQUIDITY),
    "interest_cover": Signal("cover", 0),
    "long_term_debt_to_assets": Signal(DEBT),
    "net_margin": Signal("margin"),
    "asset_turnover": Signal("activity"),
    "receivable_days": Signal("activity"),
}


def signal(name: str) -> Signal:
    """Any other column is a theme of its own."""
    return SIGNALS.get(name) or CANDIDATES.get(name) or Signal(name)


def floors(figures: list[str], width: int) -> np.ndarray:
    """For each of `width` columns, of which the leading ones hold the `figures`."""
    return np.array([signal(name).floor for name in figures] + [-np.inf] * (width - len(figures)))


def risky_side(name: str) -> int:
    return FORMULAS[name].risky if name in FORMULAS else 0


def of_theme(names: list[str], theme: str) -> list[int]:
    """The positions among `names` of the ratios of a theme."""
    return [at for at, name in enumerate(names) if name in FORMULAS and signal(name).theme == theme]

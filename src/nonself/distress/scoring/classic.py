"""The published scores, which need no training."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from nonself.distress.scoring.price_index import PriceIndex, log_deflator
from nonself.distress.scoring.ratio_table import audit_columns, frame_for, refuse_percentages
from nonself.distress.statements.formulas import HIGH, LOW
from nonself.distress.statements.results import Results, Worded
from nonself.distress.statements.statements import Statements

UNDEFINED = "undefined"


class Score(NamedTuple):
    """A weighted sum. Past `distress` on the `risky` side is distress, and short of `safe` safe.

    `method` is how its author estimated it, and `chance` turns it into a probability of failure.
    """

    title: str
    method: str
    constant: float
    weights: dict[str, float]
    risky: int
    distress: float
    safe: float
    chance: Callable[[np.ndarray], np.ndarray] | None = None


def _altman(title: str, weights: tuple[float, ...], *zones: float, equity: str = "equity") -> Score:
    names = "working_capital_to_assets", "retained_earnings_to_assets", "ebit_to_assets"
    terms = zip((*names, f"{equity}_to_liabilities", "asset_turnover"), weights, strict=False)
    return Score(title, "discriminant", 0.0, dict(terms), LOW, zones[0], zones[1])


_FOUR_WEIGHTS = (6.56, 3.26, 6.72, 1.05)
_OHLSON = {
    "log_assets": -0.407,
    "liabilities_to_assets": 6.03,
    "working_capital_to_assets": -1.43,
    "inverse_current_ratio": 0.0757,
    "liabilities_exceed_assets": -1.72,
    "return_on_assets": -2.37,
    "funds_to_liabilities": -1.83,
    "two_years_of_losses": 0.285,
    "relative_income_change": -0.521,
}
_OHLSON_CUT = float(logit(0.038))
_ZMIJEWSKI = {"return_on_assets": -4.513, "liabilities_to_assets": 5.679, "current_ratio": 0.004}
ZAVGREN_VARIABLES = (
    *("average_inventory_to_sales", "receivables_to_inventory", "cash_to_assets", "quick_ratio"),
    *("return_on_capital", "long_term_debt_to_capital", "capital_turnover"),
)
SCORES = {
    "altman_z": _altman("Altman Z", (1.2, 1.4, 3.3, 0.6, 1.0), 1.81, 2.99, equity="market_value"),
    "altman_z_prime": _altman("Altman Z'", (0.717, 0.847, 3.107, 0.420, 0.998), 1.23, 2.90),
    "altman_z_double_prime": _altman("Altman Z''", _FOUR_WEIGHTS, 1.10, 2.60),
    "emerging_market": _altman("Emerging market", _FOUR_WEIGHTS, 4.35, 5.85)._replace(
        constant=3.25
    ),
    "ohlson": Score("Ohlson O", "logit", -1.32, _OHLSON, HIGH, _OHLSON_CUT, _OHLSON_CUT, expit),
    "zmijewski": Score("Zmijewski", "probit", -4.336, _ZMIJEWSKI, HIGH, 0, 0, ndtr),
}

# Each rating above D, with the least emerging-market score that earns it.
_RATINGS = {
    **{"CCC-": 1.75, "CCC": 2.50, "CCC+": 3.20, "B-": 3.75, "B": 4.15, "B+": 4.50, "BB-": 4.75},
    **{"BB": 4.95, "BB+": 5.25, "BBB-": 5.65, "BBB": 5.85, "BBB+": 6.25, "A-": 6.40, "A": 6.65},
    **{"A+": 6.85, "AA-": 7.00, "AA": 7.30, "AA+": 7.60, "AAA": 8.15},
}
_ROUNDING = 1e-9  # a score that is on a bound by hand is on it here too
WITHHELD = "withheld: needs the year, and the unit in US dollars"


def scores(
    statements: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    unit: float | None = None,
    price_index: PriceIndex = None,
    decimal: str | None = None,
    verbose: bool = True,
    **options: Any,
) -> Any:
    """Every classic score, with its zone, or with the items that it lacks in the zone's place.

    Parameters
    ----------
    statements, mapping, decimal, verbose, options : as for `ratios`
    unit : the US dollars that 1 in the statements stands for: 1e6 for millions of dollars. Ohlson's
        probability is withheld without it, unless the source states it.
    price_index : in place of the US GNP price index of the year before, 100 in 1968: a number, or
        one for each year. A column named "price index" does too.
    """
    read = Statements(statements, mapping, decimal=decimal, **options)
    results = score_columns(read, unit, price_index)
    if verbose:
        read.print_account()
    return frame_for(statements, read, results)


def score_columns(statements: Statements, unit: float | None, price_index: PriceIndex) -> Results:
    statements.require_figures()
    refuse_percentages(statements)
    results: Results = {}
    for name, score in SCORES.items():
        values, is_scaled = score_values(name, statements, unit, price_index)
        undefined = np.flatnonzero(np.isnan(values))
        why = statements.why_undefined(list(score.weights), undefined, f"{UNDEFINED}: ")
        zones = _zones(score, values)
        zones.codes[~is_scaled] = zones.texts.index(WITHHELD)
        results[name] = values
        if score.chance is not None:
            results[f"{name}_probability"] = np.where(is_scaled, score.chance(values), np.nan)
        results[f"{name}_zone"] = zones.with_rows(undefined, why)
        if name == "emerging_market":
            ratings = _count_floors(values + _ROUNDING)
            ratings[undefined] = len(_RATINGS) + 1
            results[f"{name}_rating"] = Worded(ratings, ["D", *_RATINGS, UNDEFINED])
    return results | audit_columns(statements)


def score_values(
    name: str, statements: Statements, unit: float | None, price_index: PriceIndex
) -> tuple[np.ndarray, np.ndarray]:
    """A score for each row, and whether it is on its published scale there."""
    score, is_scaled = SCORES[name], np.ones(statements.n_rows, dtype=bool)
    if statements.lacking(score.weights):
        return np.full(statements.n_rows, np.nan), is_scaled
    values, term = np.full(statements.n_rows, score.constant), np.empty(statements.n_rows)
    with np.errstate(all="ignore"):
        for figure, weight in score.weights.items():
            values += np.multiply(statements[figure], weight, out=term)
    if name == "ohlson":
        # The paper's size is in dollars of 1968. A ready-made logarithm has no known base.
        shift = log_deflator(statements, unit, price_index)
        is_scaled = ~np.isnan(shift + statements["total_assets"])
        values += score.weights["log_assets"] * np.where(is_scaled, shift, 0)
    values[np.isinf(values)] = np.nan
    return values, is_scaled


def _zones(score: Score, values: np.ndarray) -> Worded:
    risk = score.risky * values
    codes = (risk > score.risky * score.distress + _ROUNDING).astype(np.int8)
    if score.safe == score.distress:
        return Worded(codes, ["safe", "distress", WITHHELD])
    codes += risk >= score.risky * score.safe - _ROUNDING
    return Worded(codes, ["safe", "grey", "distress", WITHHELD])


def _count_floors(values: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(values), dtype=np.int8)
    for floor in _RATINGS.values():
        counts += values >= floor
    return counts

"""A classic score with new weights, estimated on the user's firms by its author's method."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_ndtr, logit

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears, RowSource
from nonself.distress.models.rater import Rater, pushes_by_trial
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.scoring.classic import SCORES, ZAVGREN_VARIABLES
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import Saved, require

_ZETA = (
    *("ebit_to_assets", "earnings_instability", "log_interest_cover"),
    *("retained_earnings_to_assets", "current_ratio", "capitalisation", "log_tangible_assets"),
)
# For each score: its title, its author's method and its variables.
REFITS = {
    **{name: (score.title, score.method, tuple(score.weights)) for name, score in SCORES.items()},
    "zavgren": ("Zavgren", "logit", ZAVGREN_VARIABLES),
    "zeta": ("ZETA", "discriminant", _ZETA),
}

_TAIL = 0.01
_RIDGE = 1e-3  # keeps the weights finite where a variable separates the classes


class LinearRater(Rater):
    """A constant, then a weight for each variable, which is held within its `limits`.

    `rate` is the share of failures among the rows that it learned from.
    """

    _saved = Saved("linear-rater", "method limits weights rate")
    kind = "refitted"

    def __init__(self, rows: FirmYears, method: str) -> None:
        self.method, self.rate = method, float(rows.failed.mean())
        self.limits = np.quantile(rows.values, [_TAIL, 1 - _TAIL], axis=0)
        self.weights = fit_weights(rows.values.clip(*self.limits), rows.failed, method)

    @property
    def title(self) -> str:
        return f"a classic score, refitted ({self.method})"

    def evidence(self, values: np.ndarray) -> np.ndarray:
        index = self.weights[0] + values.clip(*self.limits) @ self.weights[1:]
        log_odds = log_ndtr(index) - log_ndtr(-index) if self.method == "probit" else index
        return log_odds - logit(self.rate)

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        return pushes_by_trial(self.evidence, values, usual, range(values.shape[1]))

    def fits(self, width: int) -> bool:
        return self.limits.shape == (2, width) and self.weights.shape == (width + 1,)

    def _check_state(self) -> None:
        require(0 < self.rate < 1, "rate")


class RefittedScore(RiskModel):
    """The variables of a classic score, weighted anew by discriminant analysis, logit or probit.

    Each variable is held within its 1st and 99th percentiles, or a few firms would set the weights.
    A row that lacks a variable is not learned from, and gets no probability.

    Parameters
    ----------
    name : "altman_z", "altman_z_prime", "altman_z_double_prime", "emerging_market", "ohlson",
        "zmijewski", "zavgren" or "zeta"

    The other parameters are those of `EarlyWarning`.

    Attributes
    ----------
    coefficients_ : the weight of each variable, and the "constant". Higher is riskier.
    threshold_ : the probability above which a firm gets a warning
    """

    _saved = Saved("refitted-score")
    model_: LinearRater

    def __init__(
        self,
        name: str = "altman_z",
        *,
        mapping: Mapping[str, str] | None = None,
        failed: Any = None,
        horizon: int | None = None,
        base_rate: float | None = None,
        cost: float | None = None,
        max_false_alarm_rate: float | None = None,
        max_missed_rate: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.name = name
        self.mapping = mapping
        self.failed = failed
        self.horizon = horizon
        self.base_rate = base_rate
        self.cost = cost
        self.max_false_alarm_rate = max_false_alarm_rate
        self.max_missed_rate = max_missed_rate
        self.random_state = random_state

    def choose_features(self, statements: Statements) -> FirmFeatures:
        check_choice("name", self.name, REFITS)
        return FirmFeatures(self.mapping, REFITS[self.name][2])

    def _learn(self, rows: FirmYears[RowSource], rng: np.random.Generator) -> None:
        title, method, _ = REFITS[self.name]
        whole = rows.take(~np.isnan(rows.values[:]).any(axis=1))
        if min(whole.failed.sum(), (~whole.failed).sum()) < 2:
            raise InputError(
                f"Refitting {title} needs at least 2 failed and 2 sound rows that have all of "
                f"{', '.join(self.features_.labels)}."
            )
        self.model_ = LinearRater(whole, method)

    @property
    def coefficients_(self) -> dict[str, float]:
        names = ["constant", *self.features_.names]
        return dict(zip(names, self.model_.weights.tolist(), strict=True))


def fit_weights(values: np.ndarray, failed: np.ndarray, method: str) -> np.ndarray:
    """The constant, then a weight for each column.

    scikit-learn's linear models would take longer to import than a comparison spends in here.
    """
    centre, scale = values.mean(axis=0), values.std(axis=0)
    scale[scale == 0] = 1
    standard = (values - centre) / scale
    constant, weights = (
        _discriminant(standard, failed)
        if method == "discriminant"
        else _likeliest(standard, failed, _probit if method == "probit" else _logit)
    )
    return np.append(constant - weights @ (centre / scale), weights / scale)


def _discriminant(values: np.ndarray, failed: np.ndarray) -> tuple[float, np.ndarray]:
    """Fisher's: the log odds, were both classes normal with one covariance."""
    sound, fallen = (values[side].mean(axis=0) for side in (~failed, failed))
    within = values - np.where(failed[:, None], fallen, sound)
    weights = np.linalg.lstsq(within.T @ within / len(values), fallen - sound)[0]
    return logit(failed.mean()) - weights @ (fallen + sound) / 2, weights


def _probit(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logs = log_ndtr(index)
    return logs, np.exp(-(index**2) / 2 - logs) / np.sqrt(2 * np.pi)


def _logit(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return -np.logaddexp(0, -index), expit(-index)


def _likeliest(
    values: np.ndarray,
    failed: np.ndarray,
    link: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[float, np.ndarray]:
    """`link` gives the log probability at an index, and its slope."""
    # The rows are signed so that a higher index is always more likely.
    signed = np.column_stack([np.ones(len(values)), values]) * np.where(failed, 1, -1)[:, None]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, slope = link(signed @ weights)
        return _RIDGE * weights @ weights / 2 - logs.sum(), _RIDGE * weights - slope @ signed

    found = minimize(loss, np.zeros(signed.shape[1]), jac=True, method="L-BFGS-B", tol=1e-12).x
    return found[0], found[1:]

"""A classic score with new weights, estimated on the user's firms by its author's method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, log_ndtr, logit

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.risk_model import RiskModel, Sample
from nonself.distress.scoring.classic import SCORES
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import require

_ZETA = (
    *("ebit_to_assets", "earnings_instability", "log_interest_cover"),
    *("retained_earnings_to_assets", "current_ratio", "capitalisation", "log_tangible_assets"),
)
# For each score: its title, its author's method and its variables.
REFITS = {
    **{
        name.removesuffix("_unverified"): (
            score.title.removesuffix(" (unverified)"),
            score.method,
            tuple(score.weights),
        )
        for name, score in SCORES.items()
    },
    "zeta": ("ZETA", "discriminant", _ZETA),
}

_TAIL = 0.01
_RIDGE = 1e-3  # keeps the weights finite where a variable separates the classes
_MOST_STEPS = 100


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

    def _choose_features(self, statements: Statements) -> FirmFeatures:
        check_choice("name", self.name, REFITS)
        return FirmFeatures(statements, self.mapping, REFITS[self.name][2])

    def _learn(self, sample: Sample, rng: np.random.Generator) -> None:
        title, self.method_, _ = REFITS[self.name]
        whole = sample.take(~np.isnan(sample.values).any(axis=1))
        if min(whole.failed.sum(), (~whole.failed).sum()) < 2:
            raise InputError(
                f"Refitting {title} needs at least 2 failed and 2 sound rows that have all of "
                f"{', '.join(self.features_.labels)}."
            )
        self.learned_rate_ = float(whole.failed.mean())
        self.limits_ = np.quantile(whole.values, [_TAIL, 1 - _TAIL], axis=0)
        self.weights_ = fit_weights(whole.values.clip(*self.limits_), whole.failed, self.method_)

    @property
    def coefficients_(self) -> dict[str, float]:
        return dict(zip(["constant", *self.features_.names], self.weights_.tolist(), strict=True))

    def _log_odds(self, values: np.ndarray) -> np.ndarray:
        index = self.weights_[0] + values.clip(*self.limits_) @ self.weights_[1:]
        return log_ndtr(index) - log_ndtr(-index) if self.method_ == "probit" else index

    def _check_state(self) -> None:
        super()._check_state()
        width = len(self.features_.names)
        require(self.limits_.shape == (2, width) and self.weights_.shape == (width + 1,), "weights")


def fit_weights(values: np.ndarray, failed: np.ndarray, method: str) -> np.ndarray:
    """The constant, then a weight for each column."""
    centre, scale = values.mean(axis=0), values.std(axis=0)
    scale[scale == 0] = 1
    standard = (values - centre) / scale
    if method == "discriminant":
        constant, weights = _discriminant(standard, failed)
    else:
        constant, weights = _most_likely(standard, failed, method == "probit")
    return np.append(constant - weights @ (centre / scale), weights / scale)


def _discriminant(values: np.ndarray, failed: np.ndarray) -> tuple[float, np.ndarray]:
    """Fisher's weights, scaled to the log odds under normal classes with one covariance."""
    means = np.array([values[~failed].mean(axis=0), values[failed].mean(axis=0)])
    within = values - means[failed.astype(np.intp)]
    covariance = within.T @ within / (len(values) - 2) + 1e-9 * np.eye(values.shape[1])
    weights = np.linalg.solve(covariance, means[1] - means[0])
    return logit(failed.mean()) - weights @ means.mean(axis=0), weights


def _most_likely(values: np.ndarray, failed: np.ndarray, probit: bool) -> tuple[float, np.ndarray]:
    """Newton's method, on rows signed so that a higher index is always more likely."""
    signed = np.column_stack([np.ones(len(values)), values]) * np.where(failed, 1, -1)[:, None]
    weights = np.zeros(signed.shape[1])

    def loss(weights: np.ndarray) -> float:
        index = signed @ weights
        losses = -log_ndtr(index) if probit else np.logaddexp(0, -index)
        return losses.sum() + _RIDGE * weights @ weights / 2

    least = loss(weights)
    for _ in range(_MOST_STEPS):
        index = signed @ weights
        if probit:
            slope = np.exp(-(index**2) / 2 - log_ndtr(index)) / np.sqrt(2 * np.pi)
            curve = slope * (slope + index)
        else:
            slope = expit(-index)
            curve = slope * (1 - slope)
        hessian = (signed.T * curve) @ signed + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, signed.T @ slope - _RIDGE * weights)
        while (lower := loss(weights + step)) > least and np.abs(step).max() > 1e-9:
            step /= 2
        weights, least = weights + step, lower
        if np.abs(step).max() < 1e-6:
            break
    return weights[0], weights[1:]

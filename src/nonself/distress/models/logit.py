"""Logistic regression with a normal prior and a lower bound for each weight."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, brentq, minimize
from scipy.special import expit, logit

from nonself.distress.models.firm_years import FirmYears

Prior = tuple[ArrayLike, ArrayLike, ArrayLike]  # for each weight: mean, precision, least value

YEAR_PRECISION = 1.0  # a year's log odds are expected within about 1 of the usual
_MOST_PERIODS = 40
_LEVEL_REACH = 200.0


def fit_logit(
    design: np.ndarray,
    failed: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    *,
    offset: float = 0.0,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The most probable weights, given the `prior`."""
    mean, precision, least = (np.broadcast_to(part, design.shape[1]) for part in prior)
    # The search is quickest where the loss is about as steep in every direction.
    steepness = np.einsum("i,ij,ij->j", weights * np.abs(failed - failed.mean()), design, design)
    scale = (steepness / 2 + precision + 1e-9) ** -0.5

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        found = scaled * scale
        index, pull = design @ found + offset, precision * (found - mean)
        odds = np.exp(-np.abs(index))
        losses = np.log1p(odds) + np.maximum(index, 0) - failed * index
        errors = np.where(index > 0, 1, odds) / (1 + odds) - failed
        slope = (weights * errors) @ design + pull
        return weights @ losses + pull @ (found - mean) / 2, slope * scale

    first = (mean if start is None else start) / scale
    bounds = Bounds(least / scale, np.inf)
    # A slope of 0.02 is then a step of a fiftieth of a standard error.
    options = {"gtol": 0.02, "ftol": 1e-12}
    return (
        scale * minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )


def period_codes(rows: FirmYears) -> np.ndarray:
    """Each row's year, numbered from 0. Very many years are merged into runs."""
    years = np.zeros(len(rows.failed)) if rows.years is None else rows.years
    distinct, codes = np.unique(years, return_inverse=True)
    return codes * min(len(distinct), _MOST_PERIODS) // len(distinct)


class YearlyLogit:
    """Gives each year a level of its own, so that no weight gets the credit for a bad year."""

    def __init__(
        self, design: np.ndarray, rows: FirmYears, prior: Prior, weights: np.ndarray | None = None
    ) -> None:
        codes = period_codes(rows)
        n_periods = codes.max() + 1
        periods = codes[:, None] == np.arange(n_periods)
        self._width, self._rows = design.shape[1], rows
        self._weights = rows.recency() if weights is None else weights
        self._design = np.column_stack([design, np.ones(len(design)), periods])
        levels = [(logit(rows.recent_rate()), 0.01, -np.inf)]
        levels += [(0, YEAR_PRECISION, -np.inf)] * n_periods
        own = np.array([np.broadcast_to(part, self._width) for part in prior])
        self._prior = np.hstack([own, np.transpose(levels)])
        self._all = fit_logit(self._design, rows.failed, self._weights, tuple(self._prior))
        self.weights = self._all[: self._width]

    def refit(self, kept: np.ndarray) -> np.ndarray:
        """The weights from the `kept` rows alone, shrunk as much as those of all rows."""
        if not 0 < self._rows.failed[kept].sum() < kept.sum():
            return self._prior[0, : self._width]
        rows = self._design[kept], self._rows.failed[kept], self._weights[kept] / kept.mean()
        return fit_logit(*rows, tuple(self._prior), start=self._all)[: self._width]


def level(index: np.ndarray, rows: FirmYears) -> float:
    """What to add to `index` to make it the log likelihood ratio of failure among `rows`."""
    weights, rate = rows.recency(), rows.recent_rate()

    def excess(constant: float) -> float:
        return weights @ (expit(index + constant + logit(rate)) - rate)

    reach = _LEVEL_REACH + np.abs(index).max()
    return float(brentq(excess, -reach, reach, xtol=1e-4))

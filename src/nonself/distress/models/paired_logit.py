"""Logistic regression on the soft minimum of two weighted sums."""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import logit

from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import YEAR_PRECISION, period_codes

# Both were chosen on American firms up to 2011.
SHARPNESS = 1.5
_GAP_FIRMNESS = 1 / 6  # of the gap between a weight's two values, beside that of their mean

_CONSTANT_PRECISION, _CONSTANT_GAP_PRECISION = 0.01, 0.1
_MOST_STEPS = 500


class PairedLogit:
    """As `YearlyLogit`. The prior is of the mean of the two sums, and also holds them together.

    The loss has many minima, so the search starts from the same split each time: one sum leans on
    the pieces whose `tilt` is above 0, and the other on the rest.

    Attributes
    ----------
    weights : a row for each sum, which ends with its constant
    """

    def __init__(
        self,
        design: np.ndarray,
        rows: FirmYears,
        weights: np.ndarray,
        prior: tuple[np.ndarray, np.ndarray, np.ndarray],
        tilt: np.ndarray,
    ) -> None:
        # The time goes on reading the design, and single precision halves it.
        self._design = np.ones((len(design), design.shape[1] + 1), dtype=np.float32)
        self._design[:, :-1] = design
        self._failed, self._row_weights, self._periods = rows.failed, weights, period_codes(rows)
        mean, precision, least = prior
        self._mean = np.append(mean, logit(np.average(rows.failed, weights=weights)))
        self._precision = np.append(precision, _CONSTANT_PRECISION)
        self._gap_precision = np.append(_GAP_FIRMNESS * precision, _CONSTANT_GAP_PRECISION)
        n_periods, lean = self._periods.max() + 1, np.append(tilt * mean, 0)
        self._least = np.concatenate([least, [-np.inf], least, np.full(1 + n_periods, -np.inf)])
        self._start = np.concatenate([self._mean + lean, self._mean - lean, np.zeros(n_periods)])
        self._all = self._fit(slice(None), 1.0, self._start)
        self.weights = self._sums(self._all)

    def refit(self, kept: np.ndarray) -> np.ndarray:
        """The weights from the `kept` rows alone, shrunk as much as those of all rows."""
        if not 0 < self._failed[kept].sum() < kept.sum():
            return self._sums(self._start)
        return self._sums(self._fit(kept, float(kept.mean()), self._all))

    def _sums(self, found: np.ndarray) -> np.ndarray:
        return found[: 2 * len(self._mean)].reshape(2, -1)

    def _fit(self, kept: np.ndarray | slice, share: float, start: np.ndarray) -> np.ndarray:
        """The weights of both sums, then each year's level."""
        design, failed, periods = self._design[kept], self._failed[kept], self._periods[kept]
        weights, n_weights = self._row_weights[kept] / share, 2 * len(self._mean)
        n_periods = len(start) - n_weights
        # The search is quickest where the loss is about as steep in every direction.
        spread = weights * np.abs(failed - failed.mean()) / 2
        own = spread.astype(np.float32) @ design**2 / 4 + self._precision / 4 + self._gap_precision
        yearly = np.bincount(periods, spread, n_periods) + YEAR_PRECISION
        scale = np.concatenate([own, own, yearly]) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            found = scaled * scale
            sums, levels = self._sums(found), found[n_weights:]
            first, second = (design @ one for one in sums.astype(np.float32))
            excess, second_share = _softplus(SHARPNESS * (first - second))
            index = first - excess / SHARPNESS + levels[periods]
            losses, chances = _softplus(index)
            errors = weights * (chances - failed)
            parts = errors * (1 - second_share), errors * second_share
            slopes = [part.astype(np.float32) @ design for part in parts]
            off, gap = sums.mean(axis=0) - self._mean, sums[0] - sums[1]
            pull, tie = self._precision * off, self._gap_precision * gap
            penalty = pull @ off + tie @ gap + YEAR_PRECISION * levels @ levels
            by_year = np.bincount(periods, errors, n_periods) + YEAR_PRECISION * levels
            slope = [slopes[0] + pull / 2 + tie, slopes[1] + pull / 2 - tie, by_year]
            return weights @ (losses - failed * index) + penalty / 2, np.concatenate(slope) * scale

        bounds = Bounds(self._least / scale, np.inf)
        options = {"gtol": 0.02, "ftol": 1e-9, "maxiter": _MOST_STEPS}
        best = minimize(
            loss, start / scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return scale * best.x


def _softplus(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log(1 + exp(x)), and its slope."""
    odds = np.exp(-np.abs(x))
    return np.log1p(odds) + np.maximum(x, 0), np.where(x > 0, 1, odds) / (1 + odds)

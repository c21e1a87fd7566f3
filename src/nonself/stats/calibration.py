"""Scores to p-values and thresholds. Here a higher score is more abnormal."""

import math
from numbers import Real

import numpy as np

from nonself.checks.errors import InputError
from nonself.persist.archive import Saved, Storable, require

DEFAULT_RATE = 0.01
_MANY_SCORES = 30_000  # from here a kernel, at four times NumPy's speed, repays its loading


class Calibration(Storable):
    """The scores of normal rows that the model did not learn from."""

    _saved = Saved("calibration", "scores")

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = np.sort(np.asarray(scores, dtype=np.float64))
        self._rebuild()

    def allow_for_rounding(self, relative: float, absolute: float) -> None:
        """Let scores that are this little above a normal row's tie with it. This is not saved."""
        self._reach = self.scores + relative * np.abs(self.scores) + absolute

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """Conformal p-values: the share of normal rows at least as abnormal, the row included."""
        count = len(self.scores)
        if np.size(scores) < _MANY_SCORES:
            return (count + 1 - self._reach.searchsorted(scores)) / (count + 1)
        from nonself.kernels.guides import count_as_high  # Numba is slow to import

        return (count_as_high(self._reach, np.array(scores, np.float64)) + 1) / (count + 1)

    def rate(self, wanted: float | str) -> float:
        """The false-alarm rate in force: "auto" is 1%, or the smallest that the rows support."""
        smallest = 1 / (len(self.scores) + 1)
        rate = check_rate(wanted)
        if rate is None:
            return max(DEFAULT_RATE, smallest)
        if rate < smallest:
            raise InputError(
                f"A false-alarm rate of {rate:g} needs at least {rows_needed(rate):,} normal rows "
                f"to calibrate on, and this model has {len(self.scores):,}. "
                "Give more rows or a higher rate."
            )
        return rate

    def threshold(self, wanted: float | str) -> float:
        """Exactly the scores above this have a p-value of at most the rate."""
        rate, total = self.rate(wanted), len(self.scores) + 1
        allowed = round(rate * total)
        return float(self._reach[-(allowed - (allowed / total > rate))])

    def _rebuild(self) -> None:
        self._reach = self.scores

    def _check_state(self) -> None:
        require(self.scores.ndim == 1 and len(self.scores), "calibration")


def check_rate(wanted: float | str) -> float | None:
    """Give a valid false-alarm rate as a number, or None for "auto"."""
    if isinstance(wanted, str) and wanted == "auto":
        return None
    if not isinstance(wanted, Real) or not 0 < float(wanted) < 1:
        raise InputError(
            f'The false-alarm rate must be "auto" or between 0 and 1 (0.01 is 1%), not {wanted!r}.'
        )
    return float(wanted)


def rows_needed(rate: float) -> int:
    """The fewest calibration rows with which a p-value can fall to `rate`."""
    rows = math.ceil(1 / rate) - 1
    return rows - (1 / rows <= rate)


def rows_wanted(wanted: float | str) -> int:
    """How many calibration rows make a rate firm: ten times the fewest that allow it."""
    rate = check_rate(wanted)
    return 0 if rate is None else 10 * rows_needed(rate)


def neyman_pearson_threshold(scores: np.ndarray, rate: float, risk: float = 0.05) -> float:
    """A threshold that new scores exceed more often than `rate` with a chance of at most `risk`.

    This is the order statistic of Tong, Feng and Li (2018).
    """
    from scipy.special import bdtrc

    count = len(scores)
    safe = np.flatnonzero(bdtrc(np.arange(count), count, 1 - rate) <= risk)
    if not len(safe):
        raise InputError(
            f"Holding a rate of {rate:g} with {1 - risk:.0%} confidence needs at least "
            f"{math.ceil(math.log(risk) / math.log(1 - rate)):,} rows, and there are {count:,}."
        )
    return float(np.sort(scores)[safe[0]])

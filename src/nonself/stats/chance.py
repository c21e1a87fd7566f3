"""How many alarms normal rows raise by bad luck alone."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

RISK = 0.001
# No rate holds exactly on real tables, and a long table would prove the smallest slip.
_SLACK = 2


class AlarmCount(NamedTuple):
    """The alarms in a table, at a false-alarm `rate` that rests on `n_calibration` normal rows."""

    n_rows: int
    n_alarms: int
    rate: float
    n_calibration: int

    @property
    def expected(self) -> float:
        """The alarms that as many normal rows raise on average."""
        return self.n_rows * self.rate

    @property
    def most_by_chance(self) -> int:
        """The most that are no cause for concern: twice those expected, or more by bad luck."""
        by_luck = most_by_chance(self.n_rows, self.rate, self.n_calibration)
        return max(by_luck, int(_SLACK * self.expected))

    @property
    def is_excessive(self) -> bool:
        # The first test spares most runs the import of SciPy.
        return self.n_alarms > _SLACK * self.expected and self.n_alarms > self.most_by_chance

    def is_more_than(self, caught: float) -> bool:
        """Whether the alarms outnumber the false ones plus true ones in the share `caught`."""
        false, true = self.expected, self.n_rows * caught
        false_spread = most_by_chance(self.n_rows, self.rate, self.n_calibration) - false
        true_spread = _binomial_quantile(1 - RISK, self.n_rows, caught) - true
        return self.n_alarms > false + true + math.hypot(false_spread, true_spread)

    def is_less_than(self, caught: float) -> bool:
        """Whether true alarms in the share `caught` of rows would by themselves be more."""
        return self.n_alarms < _binomial_quantile(RISK, self.n_rows, caught)


def _binomial_quantile(share: float, n_rows: int, chance: float) -> int:
    from scipy.special import bdtr

    return bisect_left(range(n_rows), share, key=lambda count: bdtr(count, n_rows, chance))


def most_by_chance(n_rows: int, rate: float, n_calibration: int, risk: float = RISK) -> int:
    """The count of alarms that `n_rows` normal rows pass in at most the share `risk` of files.

    The threshold is itself drawn from `n_calibration` rows, so the count is beta-binomial.
    """
    from scipy.special import betaln

    above = max(1, int(rate * (n_calibration + 1) + 1e-9))
    below = n_calibration + 1 - above
    # The true rate lies far below this reach, and a grid of counts will do for a long file.
    reach = min(n_rows, int(n_rows * (2 * above + 16) / (n_calibration + 1)) + 20)
    counts = np.arange(0, reach + 1, 1 + reach // 50_000)
    logs = betaln(counts + above, n_rows - counts + below) - betaln(counts + 1, n_rows - counts + 1)
    chances = np.cumsum(np.exp(logs - logs.max()))
    return int(counts[chances.searchsorted((1 - risk) * chances[-1])])

"""How many alarms normal rows raise by bad luck alone."""

import numpy as np


def most_by_chance(n_rows: int, rate: float, n_calibration: int, risk: float = 0.025) -> int:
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

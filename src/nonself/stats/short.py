"""Statistics of short arrays, for loops over every column of a table.

NumPy's own forms of these spend longer on their options than on the work.
"""

import numpy as np


def mean(amounts: np.ndarray) -> float:
    return amounts.sum() / len(amounts)


def variance(amounts: np.ndarray) -> float:
    return mean(np.square(amounts - mean(amounts)))


def median(amounts: np.ndarray) -> float:
    rising = np.sort(amounts)
    return rising[(len(rising) - 1) // 2] / 2 + rising[len(rising) // 2] / 2

"""Statistics of short arrays, for loops over every column of a table.

NumPy's own forms of these spend longer on their options than on the work.
"""

import numpy as np


def steps(amounts: np.ndarray) -> np.ndarray:
    return amounts[1:] - amounts[:-1]


def mean(amounts: np.ndarray) -> float:
    return amounts.sum() / len(amounts)


def variance(amounts: np.ndarray) -> float:
    return mean(np.square(amounts - mean(amounts)))


def deviation(amounts: np.ndarray) -> float:
    return np.sqrt(variance(amounts))


def quantile(amounts: np.ndarray, share: float) -> float:
    rising, place = np.sort(amounts), share * (len(amounts) - 1)
    part = place % 1
    return rising[int(place)] * (1 - part) + rising[int(place) + (part > 0)] * part


def median(amounts: np.ndarray) -> float:
    return quantile(amounts, 0.5)

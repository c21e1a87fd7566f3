"""Steps on short arrays, mostly sorted ones, for kernels that go through every column of a table.

Numba's own forms of these take seconds each to compile.
"""

import numpy as np

from nonself.kernels.compiling import step_kernel

_HALVINGS = 64


@step_kernel
def mean(amounts: np.ndarray) -> float:
    total = 0.0
    for amount in amounts:
        total += amount - amounts[0]
    return amounts[0] + total / len(amounts)


@step_kernel
def deviation(amounts: np.ndarray) -> float:
    centre, total = mean(amounts), 0.0
    for amount in amounts:
        total += (amount - centre) * (amount - centre)
    return np.sqrt(total / len(amounts))


@step_kernel
def quantile(rising: np.ndarray, share: float) -> float:
    place = share * (len(rising) - 1)
    below = int(place)
    part = place - below
    return rising[below] * (1 - part) + rising[below + (part > 0)] * part


@step_kernel
def distances(rising: np.ndarray, centre: float) -> np.ndarray:
    """How far the amounts lie from `centre`, from the nearest on, less those that equal it."""
    found, low, high = np.empty(len(rising)), 0, len(rising) - 1
    while low <= high and (rising[low] != centre or rising[high] != centre):
        below, above = centre - rising[low], rising[high] - centre
        found[high - low] = max(below, above)
        low, high = (low + 1, high) if below > above else (low, high - 1)
    return found[high - low + 1 :]


@step_kernel
def interpolate(rising: np.ndarray, knots: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """As `np.interp`, for places that lie within two or more `knots`."""
    found, at = np.empty(len(rising)), 0
    for each, place in enumerate(rising):
        while at < len(knots) - 2 and knots[at + 1] <= place:
            at += 1
        part = (place - knots[at]) / (knots[at + 1] - knots[at])
        found[each] = amounts[at] * (1 - part) + amounts[at + 1] * part
    return found


@step_kernel
def bar_for(keys: np.ndarray, low: float, most: int) -> float:
    """About the lowest bar, from `low` on, that no more than `most` of the keys reach."""
    bar, high = low, np.inf
    for _ in range(_HALVINGS):
        count = 0
        for at in range(len(keys)):
            count += keys[at] >= bar
        if count == most or (count < most and bar == low):
            return bar
        low, high = (bar, high) if count > most else (low, bar)
        bar = min(2 * low, (low + high) / 2)
    return high


@step_kernel
def order_of(keys: np.ndarray) -> np.ndarray:
    """As a stable `np.argsort`, by merging."""
    order, merged, width = np.empty(len(keys), np.intp), np.empty(len(keys), np.intp), 1
    for at in range(len(keys)):
        order[at] = at
    while width < len(keys):
        for start in range(0, len(keys), 2 * width):
            middle, end = min(start + width, len(keys)), min(start + 2 * width, len(keys))
            left, right = start, middle
            for at in range(start, end):
                if right == end or (left < middle and keys[order[left]] <= keys[order[right]]):
                    merged[at], left = order[left], left + 1
                else:
                    merged[at], right = order[right], right + 1
        order, merged, width = merged, order, 2 * width
    return order


@step_kernel
def totals_up_to(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each key, the weight of all that are no higher."""
    order, totals, total = order_of(keys), np.empty(len(keys)), 0.0
    for at in order:
        totals[at] = total = total + weights[at]
    for step in range(len(order) - 1, 0, -1):
        if keys[order[step - 1]] == keys[order[step]]:
            totals[order[step - 1]] = totals[order[step]]
    return totals

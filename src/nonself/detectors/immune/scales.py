"""A column's two scales: that of the joint view, and that on which relations are straight.

Each is given at the `knots`, and rests on `bulk`, a sorted even sample of the column.
"""

import numpy as np

from nonself.kernels.compiling import step_kernel
from nonself.kernels.rising import deviation, distances, interpolate, mean, quantile

_LINEAR_WITHIN = 4.0  # deviations
_RANK_SHARE = 0.3
_LOG_GAIN = 0.05  # in likelihood for each row, for a logarithm to be worth taking


@step_kernel
def normal_score(share: float) -> float:
    """Tukey's lambda form of the normal quantile, which spares importing SciPy."""
    return 4.91 * (share**0.14 - (1 - share) ** 0.14)


@step_kernel
def points(knots: np.ndarray, scores: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """Partly ranks, which spread out what is crowded, and partly amounts, which keep gaps."""
    centre, amounts = bulk[len(bulk) // 2], np.empty(len(knots))
    sizes = distances(bulk, centre)
    unit = _LINEAR_WITHIN * min(mean(sizes) * len(sizes) / len(bulk), quantile(sizes, 0.5))
    for at, knot in enumerate(knots):
        amounts[at] = np.copysign(np.expm1(np.log1p(abs(knot - centre) / unit) / 4), knot - centre)
    middle_score, score_unit = _middle_and_unit(interpolate(bulk, knots, scores))
    middle, unit = _middle_and_unit(interpolate(bulk, knots, amounts))
    for at, score in enumerate(scores):
        by_rank, by_amount = (score - middle_score) / score_unit, (amounts[at] - middle) / unit
        amounts[at] = _RANK_SHARE * by_rank + (1 - _RANK_SHARE) * by_amount
    return amounts


@step_kernel
def _middle_and_unit(usual: np.ndarray) -> tuple[float, float]:
    return usual[len(usual) // 2], np.sqrt(deviation(usual) * (usual[-1] - usual[0]) / 6)


@step_kernel
def levels(knots: np.ndarray, bulk: np.ndarray, spread: float) -> np.ndarray:
    """The values, or their logarithms where those look more normal, with a deviation of 1."""
    unit = 0.0 if knots[0] > 0 else quantile(distances(bulk, 0.0), 0.1)
    logs, stretch = np.empty(len(bulk)), 0.0
    for at, value in enumerate(bulk):
        logs[at] = _logarithm(value, unit)
        stretch += np.log(value * value + unit * unit) / (2 * len(bulk))
    centre, scale = mean(logs), deviation(logs)
    is_plain = not scale or np.log(spread / scale) - stretch < _LOG_GAIN
    if is_plain:
        centre, scale = mean(bulk), spread
    found = np.empty(len(knots))
    for at, knot in enumerate(knots):
        found[at] = ((knot if is_plain else _logarithm(knot, unit)) - centre) / scale
    return found


@step_kernel
def _logarithm(value: float, unit: float) -> float:
    """With a `unit`, the inverse hyperbolic sine, which is straight within that of zero."""
    if not unit:
        return np.log(value)
    return np.copysign(np.log((abs(value) + np.sqrt(value * value + unit * unit)) / unit), value)

"""Any measure of oddness as a surprise: minus the log of the share of normal rows as odd.

Surprises of unlike things can be compared and added, and a measure that means nothing can add only
as much as chance does.
"""

from functools import cached_property
from typing import Any

import numpy as np

from nonself.detectors.immune.sparsity import TOP_ROWS
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.lanes import (
    any_less,
    choose,
    load,
    multiply_add,
    repeat,
    repeat_like,
    root,
    store,
)
from nonself.persist.archive import Saved, Storable, require

_STEPS, _LANES = 6, 16
_SLOPES = _STEPS + 1  # where they start in a curve
_LEAST_SHAPE = np.float32(0.01)
_FARTHEST = 1e12
_HIGH = 5.0  # a surprise near that of an alarm
_SOFTNESS = 8  # (1 + s / 8) ** 8 stands in for exp(s), and is far quicker


class Surprises(Storable):
    """A rising curve for each of several measures, learned from their held-out amounts.

    Past the amounts that enough rows have reached, a curve goes on as a generalised Pareto tail.

    Attributes
    ----------
    knots : for each measure, its amounts at surprises that lie `step` apart
    tails : for each measure, the tail's scale and shape
    """

    _saved = Saved("surprises", "knots step tails")

    def __init__(
        self, amounts: np.ndarray, least_rise: float | np.ndarray, suspect_share: float = 0.0
    ) -> None:
        """`amounts` has a row for each measure. One unit of surprise takes at least `least_rise`.

        So amounts that hardly differ among normal rows do not have their noise blown up. The
        highest `suspect_share` of the amounts may be those of anomalies, and shape nothing.
        """
        count = amounts.shape[1]
        self.step = float(np.log(max(count / max(TOP_ROWS, suspect_share * count), 3)) / _STEPS)
        levels = self.step * np.arange(_STEPS + 1)
        places = ((count - 1) * (1 - np.exp(-levels)).clip(0.02)).round().astype(np.intp)
        knots = np.sort(amounts, axis=1)[:, places].astype(np.float64)
        floor = least_rise * levels
        knots = np.maximum.accumulate(knots - floor, axis=1) + floor
        half = _STEPS // 2
        lower, upper = np.diff(knots[:, [1, half, _STEPS]]).T / [[half - 1], [half]] / self.step
        shapes = np.log(upper / lower) / ((_STEPS - 1) / 2 * self.step)
        shapes = shapes.clip(_LEAST_SHAPE, 1)
        self.knots = knots.astype(np.float32)
        self.tails = np.column_stack([upper, shapes]).astype(np.float32)

    @cached_property
    def curves(self) -> np.ndarray:
        """For each measure: its knots, the slope after each, and the tail's shape."""
        slopes = np.float32(self.step) / np.diff(self.knots).clip(1e-6)
        return np.column_stack([self.knots, slopes, 1 / self.tails[:, 0], self.tails[:, 1]])

    def of(self, amounts: np.ndarray) -> np.ndarray:
        """Turn float32 `amounts`, with a row for each measure, into surprises in place."""
        apply_curves(amounts, self.curves)
        return amounts

    def _check_state(self) -> None:
        require(self.knots.shape[1:] == (_STEPS + 1,) and isinstance(self.step, float), "curves")
        require(self.tails.shape == (len(self.knots), 2), "curves")
        require(self.knots.dtype == self.tails.dtype == np.float32, "curves")


@inner_kernel
def extend(excess: Any, shape: np.float32) -> Any:
    """Close to log(1 + shape * excess) / shape in each lane, by square roots, which run in SIMD."""
    farthest = repeat_like(_FARTHEST, excess)
    excess = choose(excess, farthest, excess, farthest)
    base = root(repeat_like(1, excess) + repeat_like(max(shape, _LEAST_SHAPE), excess) * excess)
    return excess / (base * root(base))


@inner_kernel
def _climb(amounts: Any, curve: np.ndarray) -> Any:
    """The surprises of `_LANES` amounts."""
    surprises = zero = repeat(0, _LANES)
    low = repeat(curve[0], _LANES)
    if not any_less(low, amounts):
        return surprises
    reached = choose(amounts, low, amounts, low)
    for step in range(_STEPS):
        high, before = repeat(curve[step + 1], _LANES), reached
        reached = choose(amounts, high, amounts, high)
        surprises = multiply_add(reached - before, repeat(curve[_SLOPES + step], _LANES), surprises)
    if any_less(high, amounts):
        excess = (amounts - high) * repeat(curve[_SLOPES + _STEPS], _LANES)
        surprises = surprises + extend(choose(zero, excess, excess, zero), curve[-1])
    return surprises


@kernel
def apply_curves(amounts: np.ndarray, curves: np.ndarray) -> None:
    rest, n_whole = np.zeros(_LANES, np.float32), amounts.shape[1] // _LANES * _LANES
    for measure in range(len(amounts)):
        cells, curve = amounts[measure], curves[measure]
        for row in range(0, n_whole, _LANES):
            store(cells, row, _climb(load(cells, row, _LANES), curve))
        for row in range(n_whole, len(cells)):
            rest[row - n_whole] = cells[row]
        store(rest, 0, _climb(load(rest, 0, _LANES), curve))
        for row in range(n_whole, len(cells)):
            cells[row] = rest[row - n_whole]


@kernel
def soft_maximum(surprises: np.ndarray) -> np.ndarray:
    """Over the columns: one very surprising cell decides, and several mild ones add up a little."""
    totals = np.zeros(surprises.shape[1], dtype=np.float32)  # `_FARTHEST` keeps them in range
    for column in range(len(surprises)):
        for row in range(len(totals)):
            part = np.float32(1) + surprises[column, row] / np.float32(_SOFTNESS)
            for _ in range(3):  # `**` would widen it to float64
                part *= part
            totals[row] += part
    for row in range(len(totals)):
        totals[row] = np.float32(_SOFTNESS) * np.sqrt(np.sqrt(np.sqrt(totals[row])))
    return totals


def least_rise(pooled: np.ndarray) -> float:
    """How far a usual one of these soft maxima rises with one more unit in a surprising cell."""
    usual, cell = (np.median(pooled) / _SOFTNESS) ** _SOFTNESS, (1 + _HIGH / _SOFTNESS) ** _SOFTNESS
    return float(cell / (cell + usual)) ** (1 - 1 / _SOFTNESS)


def shares_of_maximum(surprises: np.ndarray) -> np.ndarray:
    """Each column's share in what `soft_maximum` has above that of no surprise at all."""
    parts = np.square(np.square(np.square(1 + surprises.astype(np.float64) / _SOFTNESS))) - 1
    return parts / np.maximum(parts.sum(axis=0), 1e-300)

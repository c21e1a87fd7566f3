"""Any measure of oddness as a surprise: minus the log of the share of normal rows as odd.

Surprises of unlike things can be compared and added, and a measure that means nothing can add only
as much as chance does.
"""

import numpy as np

from nonself.detectors.immune.profile import TOP_ROWS
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.persist.archive import Saved, Storable, require

_STEPS = 6
_LEAST_SHAPE = 0.01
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

    def of(self, amounts: np.ndarray) -> np.ndarray:
        """Turn float32 `amounts`, with a row for each measure, into surprises in place."""
        apply_curves(amounts, self.knots, self.step, self.tails)
        return amounts

    def _check_state(self) -> None:
        require(self.knots.shape[1:] == (_STEPS + 1,) and isinstance(self.step, float), "curves")
        require(self.tails.shape == (len(self.knots), 2), "curves")
        require(self.knots.dtype == self.tails.dtype == np.float32, "curves")


@inner_kernel
def extend(excess: np.float32, shape: np.float32) -> np.float32:
    """Close to log(1 + shape * excess) / shape, by square roots, which run in SIMD."""
    root = np.sqrt(np.float32(1) + max(shape, np.float32(_LEAST_SHAPE)) * excess)
    return excess / (root * np.sqrt(root))


@kernel
def apply_curves(amounts: np.ndarray, knots: np.ndarray, step: float, tails: np.ndarray) -> None:
    zero, rise = np.float32(0), np.float32(step)
    slopes = np.empty(_STEPS, dtype=np.float32)
    for measure in range(len(amounts)):
        own, cells = knots[measure], amounts[measure]
        for at in range(_STEPS):
            slopes[at] = rise / max(own[at + 1] - own[at], np.float32(1e-6))
        k0, k1, k2, k3, k4, k5, k6 = own
        s0, s1, s2, s3, s4, s5 = slopes
        pace, shape = np.float32(1) / tails[measure, 0], tails[measure, 1]
        for row in range(len(cells)):
            amount = cells[row]
            surprise = extend(min(max(amount - k6, zero) * pace, np.float32(_FARTHEST)), shape)
            surprise += min(max(amount - k0, zero) * s0, rise) + min(
                max(amount - k1, zero) * s1, rise
            )
            surprise += min(max(amount - k2, zero) * s2, rise) + min(
                max(amount - k3, zero) * s3, rise
            )
            surprise += min(max(amount - k4, zero) * s4, rise) + min(
                max(amount - k5, zero) * s5, rise
            )
            cells[row] = surprise


@kernel
def soft_maximum(surprises: np.ndarray) -> np.ndarray:
    """Over the columns: one very surprising cell decides, and several mild ones add up a little."""
    totals = np.zeros(surprises.shape[1])
    for cells in surprises:
        for row in range(len(cells)):
            totals[row] += (1 + np.float64(cells[row]) / _SOFTNESS) ** _SOFTNESS
    pooled = np.empty(len(totals), dtype=np.float32)
    for row in range(len(totals)):
        pooled[row] = _SOFTNESS * np.sqrt(np.sqrt(np.sqrt(totals[row])))
    return pooled


def least_rise(pooled: np.ndarray) -> float:
    """How far a usual one of these soft maxima rises with one more unit in a surprising cell."""
    usual, cell = (np.median(pooled) / _SOFTNESS) ** _SOFTNESS, (1 + _HIGH / _SOFTNESS) ** _SOFTNESS
    return float(cell / (cell + usual)) ** (1 - 1 / _SOFTNESS)


def shares_of_maximum(surprises: np.ndarray) -> np.ndarray:
    """Each column's share in what `soft_maximum` has above that of no surprise at all."""
    parts = (1 + surprises.astype(np.float64) / _SOFTNESS) ** _SOFTNESS - 1
    return parts / np.maximum(parts.sum(axis=0), 1e-300)

"""Local moves that use slopes: onto the equalities, and down to a constrained minimum.

Both work on the genes of the real variables, and leave whole numbers as they are.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
import scipy.optimize

from nonself.optimize.constraints.forms import EQUALITY_TOLERANCE, Constraints

#: Gives, for each row of genes, the constraints' values and then the objective's.
Measure = Callable[[np.ndarray], np.ndarray]

_NUDGE = 1e-8  # about the root of the rounding error, which is best for a forward difference
_MARGINS = 1e-11, 1e-8  # in genes: SLSQP ends a rounding error outside, so it aims this far inside
_MAX_ITERATIONS = 150
_MAX_REPAIRS = 10


class _Undefined(Exception):
    """A value is NaN or infinite, so there is no slope to follow."""


def slopes(measure: Measure, genes: np.ndarray, row: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The rate at which each entry of `row` changes with each free gene."""
    nudges = np.where(genes[free] > 0.5, -_NUDGE, _NUDGE)
    nudged = np.tile(genes, (len(free), 1))
    nudged[np.arange(len(free)), free] += nudges
    rows = measure(nudged)
    with np.errstate(all="ignore"):
        return (rows - row).T / nudges


def descend(measure: Measure, limits: Constraints, start: np.ndarray, free: np.ndarray) -> None:
    """Run SciPy's SLSQP from `start`. What it finds is known to `measure`."""

    def place(key: bytes) -> np.ndarray:
        genes = start.copy()
        genes[free] = _defined(np.frombuffer(key)).clip(0, 1)
        return genes

    @cache
    def row_at(key: bytes) -> np.ndarray:
        # A line search backs away from a large number, and cannot from NaN.
        return np.nan_to_num(measure(place(key)[None])[0], nan=1e100, posinf=1e100, neginf=-1e100)

    @cache
    def slopes_at(key: bytes) -> np.ndarray:
        if np.abs(row_at(key)).max() == 1e100:
            raise _Undefined
        return _defined(slopes(measure, place(key), row_at(key), free))

    def solve(genes: np.ndarray, margin: float) -> np.ndarray:
        # Every function is scaled to a slope of 1, so that units do not matter.
        scales = np.linalg.norm(slopes_at(genes.tobytes()), axis=1)
        scales[scales == 0] = 1

        def part(kind: str, chosen: np.ndarray, ends: np.ndarray, sign: int) -> dict[str, object]:
            at = np.flatnonzero(chosen)
            factors, inset = sign / scales[at], margin * (kind == "ineq")
            return {
                "type": kind,
                "fun": lambda x: (row_at(x.tobytes())[at] - ends[at]) * factors - inset,
                "jac": lambda x: slopes_at(x.tobytes())[at] * factors[:, None],
            }

        equal = limits.is_equality
        return scipy.optimize.minimize(
            lambda x: row_at(x.tobytes())[-1] / scales[-1],
            genes,
            jac=lambda x: slopes_at(x.tobytes())[-1] / scales[-1],
            method="SLSQP",
            bounds=[(0, 1)] * len(free),
            constraints=[
                part("eq", _independent(slopes_at(genes.tobytes())[:-1], equal), limits.low, 1),
                part("ineq", ~equal & np.isfinite(limits.low), limits.low, 1),
                part("ineq", ~equal & np.isfinite(limits.high), limits.high, -1),
            ],
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-13},
        ).x

    genes = start[free]
    with suppress(_Undefined):
        for margin in _MARGINS:
            genes = solve(genes, margin)
            if not limits.excess(row_at(genes.tobytes())[:-1]).any():
                return


def _defined(numbers: np.ndarray) -> np.ndarray:
    if not np.isfinite(numbers).all():
        raise _Undefined
    return numbers


def _independent(rates: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """SLSQP gives up on equalities that repeat others, as the sums of a transport problem do."""
    kept = np.zeros_like(wanted)
    directions = rates / np.maximum(np.linalg.norm(rates, axis=1, keepdims=True), 1e-300)
    for at in np.flatnonzero(wanted):
        kept[at] = True
        kept[at] = np.linalg.matrix_rank(directions[kept], tol=1e-5) == kept.sum()
    return kept


class Repair:
    """Moves candidates onto the equalities, which no random point meets, by Broyden's method."""

    def __init__(self, limits: Constraints, free: np.ndarray) -> None:
        self._at, self._free = np.flatnonzero(limits.is_equality), free
        self._goals = limits.low[self._at]
        self._rates: np.ndarray | None = None

    def __call__(self, measure: Measure, genes: np.ndarray, rows: np.ndarray) -> None:
        """Change `genes`, and their measured `rows`, in place."""
        at, free = self._at, self._free
        if self._rates is None:
            found = slopes(measure, genes[0], rows[0], free)[at]
            self._rates = np.where(np.isfinite(found), found, 0)
        scales = np.maximum(np.linalg.norm(self._rates, axis=1), 1e-100)
        rates = np.tile(self._rates / scales[:, None], (len(genes), 1, 1))
        for _ in range(_MAX_REPAIRS):
            misses = np.abs(rows[:, at] - self._goals).max(axis=1)
            if not len(open_ := np.flatnonzero((misses > EQUALITY_TOLERANCE) & (misses < 1e100))):
                return
            before, gaps = genes[np.ix_(open_, free)], (self._goals - rows[open_][:, at]) / scales
            after = _step_within_box(before, rates[open_], gaps)
            if not (steps := after - before).any():
                break
            genes[np.ix_(open_, free)] = after
            rows[open_] = measure(genes[open_])
            left = ((self._goals - rows[open_][:, at]) / scales).clip(-1e100, 1e100)
            surprises = np.nan_to_num(gaps - left) - np.einsum("kmn,kn->km", rates[open_], steps)
            steps /= np.maximum((steps**2).sum(axis=1, keepdims=True), 1e-100)
            rates[open_] += surprises[:, :, None] * steps[:, None, :]
        if len(open_) > len(genes) / 2:  # the search has moved on from where the slopes were taken
            self._rates = None


def _step_within_box(genes: np.ndarray, rates: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The least move that closes the gaps. A gene that meets a wall leaves the rest to others."""
    moved, is_loose = genes, np.ones(genes.shape, dtype=bool)
    for _ in range(_MAX_REPAIRS):
        rest = gaps - np.einsum("kmn,kn->km", rates, moved - genes)
        inverses = np.linalg.pinv(rates * is_loose[:, None, :], rtol=1e-6)
        wanted = moved + np.einsum("knm,km->kn", inverses, rest)
        moved = wanted.clip(0, 1)
        if np.allclose(moved, wanted, rtol=0, atol=1e-15):
            break
        is_loose &= moved == wanted
    return moved

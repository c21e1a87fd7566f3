"""Models that add up points: one curve of straight pieces for each column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from nonself.persist.archive import Saved, Storable, require

ABSENT = -1  # the column of a curve whose figure the table does not have

_MOST_PATTERNS = 10_000


class Curves(Storable):
    """The points are log likelihood ratios, and 0 lies halfway between sound and failed firms.

    Where a cell is empty, the other curves are stretched to stand in for it, as far as they go
    with it. That is the model that would be fitted without the column, were the points normal.

    Attributes
    ----------
    columns : the column that each curve reads
    knots, points : each curve's corners. It is level beyond the outer ones.
    covariance : of the curves' points, within sound and within failed firms
    """

    _saved = Saved("curves", "columns knots points covariance constant")
    _factors: dict[bytes, np.ndarray]  # for each pattern of empty cells met so far

    def __init__(
        self,
        columns: Sequence[int],
        knots: list[np.ndarray],
        points: list[np.ndarray],
        covariance: np.ndarray,
        constant: float = 0.0,
    ) -> None:
        self.columns, self.knots, self.points = list(columns), knots, points
        self.covariance, self.constant = covariance, constant
        self._rebuild()

    def evidence(self, values: np.ndarray) -> np.ndarray:
        terms = self._terms(values)
        return self.constant + self._stretched(terms).sum(axis=0)

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Each cell's points, less those of the `usual` value of its column."""
        gaps = self._terms(values) - np.nan_to_num(self._terms(usual[None]))
        pushes = np.zeros((values.shape[1] + 1, len(values)))  # the last is for `ABSENT`
        pushes[self.columns] = self._stretched(gaps)
        return pushes[:-1].T

    def scaled(self, slope: float, constant: float) -> Curves:
        """Curves whose evidence is `slope` times this, plus `constant`."""
        points, covariance = [slope * one for one in self.points], slope**2 * self.covariance
        return Curves(
            self.columns, self.knots, points, covariance, slope * self.constant + constant
        )

    def _terms(self, values: np.ndarray) -> np.ndarray:
        terms = np.full((len(self.columns), len(values)), np.nan)
        for at, column in enumerate(self.columns):
            if column != ABSENT:
                terms[at] = np.interp(values[:, column], self.knots[at], self.points[at])
        return terms

    def _stretched(self, terms: np.ndarray) -> np.ndarray:
        empty = np.isnan(terms)
        rows = np.flatnonzero(empty.any(axis=0))
        if not len(rows):
            return terms
        packed = np.ascontiguousarray(np.packbits(empty[:, rows], axis=0).T)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        keys, firsts, patterns = np.unique(keys, return_index=True, return_inverse=True)
        known = self._factors
        if len(known) > _MOST_PATTERNS:
            known = self._factors = {}  # not emptied, as another thread may be reading it
        for key, row in zip(keys.tolist(), rows[firsts], strict=True):
            if key not in known:
                known[key] = self._find_factors(~empty[:, row])
        factors = np.array([known[key] for key in keys.tolist()]).T
        terms[:, rows] = np.nan_to_num(terms[:, rows]) * factors[:, patterns]
        return terms

    def _find_factors(self, filled: np.ndarray) -> np.ndarray:
        factors = np.zeros(len(filled))
        if filled.any():
            factors[filled] = nnls(self._root[:, filled], self._root.sum(axis=1))[0]
        return factors

    @cached_property
    def _root(self) -> np.ndarray:
        sizes, axes = np.linalg.eigh(self.covariance)
        root = (axes * np.sqrt(sizes.clip(0))).T
        # The small pull toward 1 settles the share between curves that say the same.
        return np.vstack([root, np.diag(0.05 * np.sqrt(self.covariance.diagonal()) + 1e-9)])

    def _rebuild(self) -> None:
        self._factors = {}

    def _check_state(self) -> None:
        count = len(self.columns)
        require(len(self.knots) == len(self.points) == count > 0, "curves")
        pairs = zip(self.knots, self.points, strict=True)
        require(all(x.shape == y.shape == (len(x),) and len(x) > 1 for x, y in pairs), "knots")
        require(self.covariance.shape == (count, count), "covariance")
        require(np.isfinite(self.covariance).all() and np.isfinite(self.constant), "numbers")


class CurvePair(Storable):
    """Two sums of curves over the same columns, of which the lower counts most.

    One sum lets any weakness cancel any strength. But a firm fails only if it has no way out:
    losses matter little while it has cash, and debt little while it earns. Risk still moves one way
    with each column, as it does in both sums.

    Attributes
    ----------
    sharpness : the evidence is `-log(exp(-sharpness * a) + exp(-sharpness * b)) / sharpness`
    """

    _saved = Saved("curve-pair", "sums sharpness")

    def __init__(self, sums: Sequence[Curves], sharpness: float) -> None:
        self.sums, self.sharpness = list(sums), sharpness

    @property
    def columns(self) -> list[int]:
        return self.sums[0].columns

    def evidence(self, values: np.ndarray) -> np.ndarray:
        first, second = (-self.sharpness * one.evidence(values) for one in self.sums)
        return -np.logaddexp(first, second) / self.sharpness

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Each sum counts by its mean share on the way from `usual`, so that the pushes add up."""
        first, second = (one.pushes(values, usual) for one in self.sums)
        lead = self.sharpness * (self.sums[1].evidence(values) - self.sums[0].evidence(values))
        way = self.sharpness * (second - first).sum(axis=1)
        rise = np.logaddexp(0, lead) - np.logaddexp(0, lead - way)
        share = np.divide(rise, way, out=expit(lead), where=np.abs(way) > 1e-6)
        return second + share[:, None] * (first - second)

    def scaled(self, slope: float, constant: float) -> CurvePair:
        return CurvePair([one.scaled(slope, constant) for one in self.sums], self.sharpness / slope)

    def _check_state(self) -> None:
        require([type(one) for one in self.sums] == [Curves, Curves], "sums")
        require(self.sums[0].columns == self.sums[1].columns, "columns")
        require(0 < self.sharpness < np.inf, "sharpness")

"""Memory cells with a smooth reach: kernel ridge regression on a sample of the rows."""

import math

import numpy as np

from nonself.data.scaling import robust_scale
from nonself.kernels.affinity import pairwise
from nonself.kernels.compiling import kernel
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.ridge import CellRidge

_CELLS = 256
_REACH = 0.5
_RIDGE = 0.5
_FARTHEST = np.float32(math.sinh(3.5))
_BLOCK_CELLS, _FEWEST_FEATURES = 1 << 15, 16
_MOST_GAPS = 64
_STATISTICS_ROWS = 2_000
_LINEAR_WITHIN = 0.8  # spreads from the centre, past which a feature is drawn in
_LARGEST = 1e30  # leaves float32 room


class KernelCells(Storable):
    """Cells that each vote on the rows near them. Arrays have a column for each row.

    A feature with an infinite `spread` adds nothing to any distance, and so is never looked at.
    """

    _saved = Saved("kernel-cells", "centre spread cells votes")

    def __init__(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        rarity: np.ndarray,
        used: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """The rows come in random order. `rarity` is the inverse of each one's class's share."""
        self._used, width, features = used, len(features), features[used]
        weights = rarity**0.5 / np.mean(rarity**0.5)
        targets = _less_gaps(targets, np.isnan(features), weights)
        centre, spread = robust_scale(features[:, :_STATISTICS_ROWS].T.clip(-_LARGEST, _LARGEST))
        self.centre = np.zeros((width, 1), np.float32)
        self.spread = np.full((width, 1), np.inf, np.float32)
        self.centre[used, 0] = centre
        self.spread[used, 0] = (_LINEAR_WITHIN * spread).clip(1 / _LARGEST)
        gaps = np.isnan(features)
        for at in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
            # One fixed filler would let the cells learn which rows were empty.
            features[at, gaps[at]] = rng.choice(features[at, ~gaps[at]], gaps[at].sum())
        points = self._points(features)
        chosen = rng.choice(len(rarity), min(_CELLS, len(rarity)), False, rarity / rarity.sum())
        self.cells = np.zeros((len(chosen), width), np.float32)
        self.cells[:, used] = points[chosen]
        self._rebuild()
        near = self._nearness(points).astype(np.float64)
        ridge = CellRidge(_RIDGE * np.clip(len(rarity) / 1_000, 1, 4) * near[chosen], len(targets))
        ridge.add(near, targets.T, weights)
        self.votes = ridge.solve()

    def total(self, features: np.ndarray) -> np.ndarray:
        """The summed votes: a row for each output."""
        return (self._nearness(self._points(features[self._used])) @ self.votes).T

    def _points(self, features: np.ndarray) -> np.ndarray:
        """The inverse sinh of each used feature, scaled, with a row for each row."""
        centre, spread = self.centre[self._used], self.spread[self._used]
        points = np.empty(features.shape[::-1], np.float32)
        step = max(_FEWEST_FEATURES, _BLOCK_CELLS // max(1, len(points)))
        for start in range(0, len(features), step):
            some = slice(start, start + step)
            sizes = _exponentials(features[some], centre[some], spread[some])
            np.log(sizes, out=sizes)  # a kernel would take one at a time
            _turn_signed(sizes, features[some], centre[some], points, start)
        return points

    def _nearness(self, points: np.ndarray) -> np.ndarray:
        exponent = pairwise(points, self._cells)
        exponent *= exponent
        exponent *= -_REACH / len(self.centre)
        return np.exp(exponent, out=exponent)

    def _rebuild(self) -> None:
        self._used = np.flatnonzero(self.spread != np.inf)
        self._cells = self.cells.take(self._used, axis=1)

    def _check_state(self) -> None:
        require(self.centre.shape == self.spread.shape == (self.cells.shape[1], 1), "cells")
        require(self.votes.ndim == 2 and len(self.votes) == len(self.cells), "votes")


@kernel
def _exponentials(features: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Numbers whose logarithms are the sizes of the points. An empty cell's is 0."""
    sizes = np.empty(features.shape, np.float32)
    for at in range(len(features)):
        middle, unit = centre[at, 0], spread[at, 0]
        for row in range(features.shape[1]):
            size = abs((features[at, row] - middle) / unit)
            size = _FARTHEST if size > _FARTHEST else size if size == size else np.float32(0)
            sizes[at, row] = size + np.sqrt(size * size + np.float32(1))
    return sizes


@kernel
def _turn_signed(
    sizes: np.ndarray, features: np.ndarray, centre: np.ndarray, points: np.ndarray, start: int
) -> None:
    """Give `sizes` their signs, and copy them to the columns of `points` from `start`."""
    for at in range(len(sizes)):
        middle = centre[at, 0]
        for row in range(sizes.shape[1]):
            sizes[at, row] = np.copysign(sizes[at, row], features[at, row] - middle)
    for row in range(sizes.shape[1]):
        for at in range(len(sizes)):
            points[row, np.uintp(start + at)] = sizes[at, row]


def _less_gaps(targets: np.ndarray, empty: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The part of `targets` that neither a constant nor the empty cells explain.

    However those are filled, they break the ties between features, which the cells would notice.
    """
    shares = weights / weights.sum()
    targets = targets - (targets @ shares)[:, None]
    gaps = empty[empty.any(axis=1)].astype(np.float32)
    gaps -= (gaps @ shares)[:, None]
    telling = np.abs((targets * shares) @ gaps.T).max(axis=0)
    gaps = gaps[np.argsort(-telling, kind="stable")[:_MOST_GAPS]]
    weighted = gaps * weights
    return (
        targets
        - np.linalg.solve(weighted @ gaps.T + np.eye(len(gaps)), weighted @ targets.T).T @ gaps
    )

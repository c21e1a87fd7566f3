"""Memory cells with a smooth reach: kernel ridge regression on a sample of the rows."""

import numpy as np
from scipy.linalg import solve

from nonself.persist.archive import Storable, require

_CELLS = 256
_REACH = 0.5
_RIDGE = 0.5
_FARTHEST = 3.5
_MOST_GAPS = 64
_STATISTICS_ROWS = 2_000


class KernelCells(Storable):
    """Cells that each vote on the rows near them. Arrays have a column for each row."""

    def __init__(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        rarity: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """`rarity` is, for each row, the inverse of its class's share."""
        weights = rarity**0.5 / np.mean(rarity**0.5)
        targets = _less_gaps(targets, np.isnan(features), weights)
        features = features.copy()
        self.centre, self.spread = np.zeros((2, len(features), 1), dtype=np.float32)
        for at, cells in enumerate(features):
            empty = np.isnan(cells)
            filled = np.zeros(1, dtype=np.float32) if empty.all() else cells[~empty]
            # One fixed filler would let the cells learn which rows were empty.
            cells[empty] = rng.choice(filled, empty.sum())
            self.centre[at], self.spread[at] = _centre_and_spread(filled)
        points = self._points(features)
        chosen = rng.choice(len(rarity), min(_CELLS, len(rarity)), False, rarity / rarity.sum())
        self.cells = points[chosen]
        near = self._nearness(points)
        weighted = near.T * weights
        ridge = _RIDGE * np.clip(len(rarity) / 1_000, 1, 4)
        penalty = ridge * near[chosen] + 1e-4 * np.eye(len(chosen))
        self.votes = solve(weighted @ near + penalty, weighted @ targets.T, assume_a="pos")

    def total(self, features: np.ndarray) -> np.ndarray:
        """The summed votes: a row for each output."""
        return (self._nearness(self._points(features)) @ self.votes).T

    def _points(self, features: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            points = np.arcsinh((features - self.centre) / self.spread)
        points[np.isnan(points)] = 0
        return points.clip(-_FARTHEST, _FARTHEST).T.astype(np.float64)

    def _nearness(self, points: np.ndarray) -> np.ndarray:
        reach = _REACH / points.shape[1]
        exponent = points @ (2 * reach * self.cells.T)
        exponent -= reach * np.einsum("ij,ij->i", points, points)[:, None]
        exponent -= reach * np.einsum("ij,ij->i", self.cells, self.cells)
        return np.exp(exponent, out=exponent)

    def _check_state(self) -> None:
        require(self.centre.shape == self.spread.shape == (self.cells.shape[1], 1), "cells")
        require(self.votes.ndim == 2 and len(self.votes) == len(self.cells), "votes")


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


def _centre_and_spread(filled: np.ndarray) -> tuple[float, float]:
    ordered = np.sort(filled[:: 1 + len(filled) // _STATISTICS_ROWS]).clip(-1e30, 1e30)
    least, low, centre, high, most = ordered[
        (len(ordered) * np.array([0, 0.16, 0.5, 0.84, 0.9999])).astype(int)
    ]
    return centre, (high - low) / 2.5 or (most - least) / 2.5 or 1.0

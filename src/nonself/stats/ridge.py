"""Kernel ridge regression in which only some cells vote (the subset of regressors)."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_JITTER = 1e-6  # for each cell: equal cells would make the equations singular


class CellRidge:
    """Rows are added in blocks, each given by its nearness to every cell.

    `penalty` is the cells' nearness to each other, times the strength of the ridge.
    """

    def __init__(self, penalty: np.ndarray, n_outputs: int) -> None:
        self._normal = penalty + _JITTER * len(penalty) * np.eye(len(penalty))
        self._pull = np.zeros((len(penalty), n_outputs))

    def add(
        self, nearness: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        if weights is not None:
            roots = np.sqrt(weights)[:, None]
            nearness, targets = nearness * roots, targets * roots
        self._normal += nearness.T @ nearness
        self._pull += nearness.T @ targets

    def solve(self) -> np.ndarray:
        """Each cell's vote on each output."""
        self._factor = cho_factor(self._normal)
        self._votes = cho_solve(self._factor, self._pull)
        return self._votes

    def left_out(self, nearness: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """After `solve`: what rows that were added, unweighted, would get if each were left out."""
        leverage = np.einsum("ij,ji->i", nearness, cho_solve(self._factor, nearness.T))[:, None]
        return (nearness @ self._votes - leverage * targets) / (1 - leverage)

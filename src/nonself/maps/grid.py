"""The lattice of a map: where its nodes lie, and which are neighbours."""

from numbers import Integral
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice

MAX_SIDE = 500
_ROW_HEIGHT = 3**0.5 / 2  # of a hexagonal grid whose neighbours lie 1 apart


class Grid:
    """Nodes numbered row by row. On a hexagonal grid the odd rows shift half a step right."""

    def __init__(self, shape: Any, topology: str) -> None:
        sides = tuple(shape) if isinstance(shape, tuple | list | np.ndarray) else ()
        if len(sides) != 2 or not all(
            isinstance(side, Integral) and 1 <= int(side) <= MAX_SIDE for side in sides
        ):
            raise InputError(
                f"shape must be (rows, columns), each from 1 to {MAX_SIDE}, not {shape!r}."
            )
        check_choice("topology", topology, ("rectangular", "hexagonal"))
        self.shape = (int(sides[0]), int(sides[1]))
        self.size = self.shape[0] * self.shape[1]
        self.topology, self.hexagonal = topology, topology == "hexagonal"
        rows, columns = np.divmod(np.arange(self.size), self.shape[1])
        x, y = (columns + rows % 2 / 2, rows * _ROW_HEIGHT) if self.hexagonal else (columns, rows)
        self.positions = np.column_stack([x, y]).astype(np.float64)

    def corners(self) -> np.ndarray:
        """The outline of a node around its position, from the upper end of its right side."""
        sides = 6 if self.hexagonal else 4
        angles = (np.arange(sides) - 0.5) * 2 * np.pi / sides
        return np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))

    def neighbours(self) -> np.ndarray:
        """For each node, the node beyond each of its sides in the order of `corners`, or -1."""
        corners = self.corners()
        beyond = self.positions[:, None] + corners + np.roll(corners, -1, axis=0)
        rows = np.rint(beyond[..., 1] / (_ROW_HEIGHT if self.hexagonal else 1)).astype(np.intp)
        columns = np.rint(beyond[..., 0] - self.hexagonal * (rows % 2) / 2).astype(np.intp)
        inside = (rows >= 0) & (rows < self.shape[0]) & (columns >= 0) & (columns < self.shape[1])
        return np.where(inside, rows * self.shape[1] + columns, -1)

    def touch(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether pairs of nodes share a side or a corner."""
        return ((self.positions[first] - self.positions[second]) ** 2).sum(axis=1) < 2.5

    def smooth(self, amounts: np.ndarray, radius: float) -> np.ndarray:
        """For each node, the sum of all nodes' `amounts` under a Gaussian neighbourhood.

        The Gaussian is applied along the rows and then across them, so no node-by-node matrix is
        ever made.
        """

        def bell(to: np.ndarray, origin: np.ndarray) -> np.ndarray:
            return np.exp(-0.5 * np.minimum(((to[:, None] - origin) / radius) ** 2, 500))

        x, y = self.positions.T.reshape(2, *self.shape)
        sheet = amounts.reshape(*self.shape, -1)
        smoothed = np.zeros(sheet.shape)
        step = min(1 + self.hexagonal, self.shape[0])
        for to in range(step):
            for origin in range(step):
                along = bell(x[to], x[origin]) @ sheet[origin::step]
                across = bell(y[to::step, 0], y[origin::step, 0])
                smoothed[to::step] += np.tensordot(across, along, 1)
        return smoothed.reshape(amounts.shape)

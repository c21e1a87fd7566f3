"""Memory cells with a smooth reach: kernel ridge regression on a sample of the rows."""

import math
from typing import Any

import numpy as np

from nonself.data.scaling import robust_scale
from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.ridge import CellRidge

_CELLS = 256
_REACH = 0.5
_RIDGE = 0.5
_FARTHEST = np.float32(math.sinh(3.5))
_TILE, _GROUP = 16, 6  # rows and cells whose sums take twelve of the sixteen AVX2 registers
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
        width, features = len(features), features[used]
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
        points = _points(features, np.arange(len(used)), self.centre[used], self.spread[used])
        chosen = rng.choice(len(rarity), min(_CELLS, len(rarity)), False, rarity / rarity.sum())
        self.cells = np.zeros((len(chosen), width), np.float32)
        self.cells[:, used] = points[:, chosen].T
        self._rebuild()
        near = self._nearness(points).T.astype(np.float64)
        ridge = CellRidge(_RIDGE * np.clip(len(rarity) / 1_000, 1, 4) * near[chosen], len(targets))
        ridge.add(near, targets.T, weights)
        self.votes = ridge.solve()

    def total(self, features: np.ndarray) -> np.ndarray:
        """The summed votes: a row for each output."""
        used = self._used
        near = self._nearness(_points(features, used, self.centre[used], self.spread[used]))
        return self.votes.T @ near

    def _nearness(self, points: np.ndarray) -> np.ndarray:
        """A row for each cell."""
        exponents = np.empty((len(self._cells), points.shape[1]), np.float32)
        _fill_squares(points, self._cells, self._squares, -_REACH / len(self.centre), exponents)
        return np.exp(exponents, out=exponents)

    def _rebuild(self) -> None:
        self._used = np.flatnonzero(self.spread != np.inf)
        self._cells = self.cells.take(self._used, axis=1).astype(np.float32)
        self._squares = np.square(self._cells).sum(axis=1)

    def _check_state(self) -> None:
        require(self.centre.shape == self.spread.shape == (self.cells.shape[1], 1), "cells")
        require(self.votes.ndim == 2 and len(self.votes) == len(self.cells), "votes")


def _points(
    features: np.ndarray, used: np.ndarray, centre: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """The inverse sinh of each used feature, scaled. An empty cell's is 0."""
    points = _exponentials(features, used, centre, spread)
    return np.log(points, out=points)  # a kernel would take one at a time


@kernel
def _exponentials(
    features: np.ndarray, used: np.ndarray, centre: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    one, powers = np.float32(1), np.empty((len(used), features.shape[1]), np.float32)
    for at in range(len(used)):
        cells, middle, unit = features[used[at]], centre[at, 0], spread[at, 0]
        for row in range(len(cells)):
            size = abs((cells[row] - middle) / unit)
            size = _FARTHEST if size > _FARTHEST else size if size == size else np.float32(0)
            power = size + np.sqrt(size * size + one)
            powers[at, row] = one / power if cells[row] < middle else power
    return powers


@kernel
def _fill_squares(
    points: np.ndarray, cells: np.ndarray, squares: np.ndarray, factor: float, out: np.ndarray
) -> None:
    """The squared distance from each cell to each point, times `factor`.

    Points are never far out, so products are exact enough, at half the cost of differences. Every
    lane does the same sums, so that a row's answer does not depend on its batch.
    """
    tile, sums = np.zeros((len(points), _TILE), np.float32), np.empty(_TILE, np.float32)
    scale, twice = lanes.repeat(factor, _TILE), lanes.repeat(-2, _TILE)
    for start in range(0, points.shape[1], _TILE):
        size, own = min(_TILE, points.shape[1] - start), lanes.repeat(0, _TILE)
        for dim in range(len(points)):
            _copy_lanes(points[dim], start, size, tile[dim], 0)
            some = lanes.load(tile, dim * _TILE, _TILE)
            own = lanes.multiply_add(some, some, own)
        for first in range(0, len(cells), _GROUP):
            group = _products(tile, cells, first)
            for cell in range(first, min(first + _GROUP, len(cells))):
                both = own + lanes.repeat(squares[cell], _TILE)
                lanes.store(sums, 0, scale * lanes.multiply_add(twice, group[cell - first], both))
                _copy_lanes(sums, 0, size, out[cell], start)


@inner_kernel
def _copy_lanes(source: np.ndarray, start: int, size: int, target: np.ndarray, to: int) -> None:
    if size == _TILE:
        lanes.store(target, to, lanes.load(source, start, _TILE))
    else:
        for lane in range(size):
            target[to + lane] = source[start + lane]


@inner_kernel
def _products(tile: np.ndarray, cells: np.ndarray, first: int) -> Any:
    """Those of a tile with each cell of the group from `first`. Past the last, that is repeated."""
    a = b = c = d = e = f = lanes.repeat(0, _TILE)
    for dim in range(len(tile)):
        points = lanes.load(tile, dim * _TILE, _TILE)
        a = lanes.multiply_add(points, _part(cells, first, dim), a)
        b = lanes.multiply_add(points, _part(cells, first + 1, dim), b)
        c = lanes.multiply_add(points, _part(cells, first + 2, dim), c)
        d = lanes.multiply_add(points, _part(cells, first + 3, dim), d)
        e = lanes.multiply_add(points, _part(cells, first + 4, dim), e)
        f = lanes.multiply_add(points, _part(cells, first + 5, dim), f)
    return a, b, c, d, e, f


@inner_kernel
def _part(cells: np.ndarray, cell: int, dim: int) -> Any:
    return lanes.repeat(cells[np.uintp(min(cell, len(cells) - 1)), np.uintp(dim)], _TILE)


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

"""Columns cut into straight pieces, so that a curve is a weight for each piece."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nonself.distress.models.curves import Curves
from nonself.distress.models.firm_years import FirmYears

_N_KNOTS = 5
_SKETCHED = 2_000
_MOST_CATEGORIES = 60
_LARGEST = 1e100


class Shape(NamedTuple):
    """What is known of a column's curve before the data.

    Attributes
    ----------
    side : -1 if it may only fall, 1 if it may only rise, 0 if it is free
    rise, precision : the points expected of each piece, and how firmly
    floor : where the curve starts at the earliest
    tail : the share of the firms at either end among which it is level
    """

    column: int
    side: int
    rise: float
    precision: float
    floor: float = -np.inf
    is_category: bool = False
    tail: float = 0.05


class Pieces:
    """The pieces of those columns that vary among `rows`.

    Attributes
    ----------
    shapes : of the columns that vary
    """

    def __init__(self, rows: FirmYears, shapes: Sequence[Shape]) -> None:
        cuts = {shape: _cut(rows.values[:, shape.column], rows.failed, shape) for shape in shapes}
        found = {shape: cut for shape, cut in cuts.items() if cut is not None}
        self.shapes = list(found)
        self._knots, self._bases = ([cut[at] for cut in found.values()] for at in range(2))
        self._widths = [basis.shape[1] for basis in self._bases]

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each piece: the mean, the precision and the least of its weight."""
        each = [(one.rise, one.precision, 0 if one.side else -np.inf) for one in self.shapes]
        mean, precision, least = np.repeat(each, self._widths, axis=0).T
        return mean, precision, least

    @property
    def riskiness(self) -> np.ndarray:
        """For each piece, from -1 at the safe end of its curve to 1 at the risky end."""
        pairs = zip(self.shapes, self._widths, strict=True)
        return np.concatenate([one.side * np.linspace(-1, 1, width) for one, width in pairs])

    def design(self, values: np.ndarray) -> np.ndarray:
        """Each piece's height in each row: 0 in an empty cell."""
        heights = [
            np.interp(cells, knots, piece)
            for shape, knots, basis in zip(self.shapes, self._knots, self._bases, strict=True)
            for cells in [np.ascontiguousarray(values[:, shape.column])]
            for piece in basis.T
        ]
        design = np.array(heights).T
        design[np.isnan(design)] = 0
        return design

    def curves(self, weights: np.ndarray, spread: np.ndarray, constant: float = 0.0) -> Curves:
        """The curves with these `weights`, given the pieces' `spread_within_classes`."""
        parts = np.split(weights, np.cumsum(self._widths)[:-1])
        points = list(map(np.matmul, self._bases, parts, strict=True))
        sums = np.repeat(np.eye(len(self.shapes)), self._widths, axis=1) * weights
        columns = [shape.column for shape in self.shapes]
        return Curves(columns, self._knots, points, sums @ spread @ sums.T, constant)


def spread_within_classes(design: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """The covariance of the pieces: the mean of those of sound and of failed firms."""
    within = [np.cov(design[side].T, bias=True) for side in (failed, ~failed)]
    return np.atleast_2d(np.mean(within, axis=0))


def _sketch(cells: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced quantiles of the filled cells, and their weights.

    Failures count as much as sound firms, so that the risky tail has detail.
    """
    known, weights = [], []
    for side in (cells[failed], cells[~failed]):
        ordered = np.sort(side)[: np.count_nonzero(~np.isnan(side))]
        count = min(len(ordered), _SKETCHED)
        known.append(ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.intp)])
        weights.append(np.full(count, len(ordered) / max(count * len(side), 1)))
    return np.concatenate(known), np.concatenate(weights)


def _cut(
    cells: np.ndarray, failed: np.ndarray, shape: Shape
) -> tuple[np.ndarray, np.ndarray] | None:
    """The knots, and each piece's height at them, less its mean height."""
    known, weights = _sketch(cells, failed)
    known = known.clip(max(shape.floor, -_LARGEST), _LARGEST)
    if not len(known) or known.min() == known.max():
        return None
    if shape.is_category:
        # Codes go from the commonest. An unseen or a rare category gets no points.
        count = min(int(known.max()) + 1, _MOST_CATEGORIES)
        knots, basis = np.arange(-1.0, count + 1), np.eye(count + 2, count, -1)
    else:
        shares = np.linspace(shape.tail, 1 - shape.tail, _N_KNOTS)
        knots = np.unique(np.quantile(known, shares, weights=weights, method="inverted_cdf"))
        knots = knots if len(knots) > 1 else np.array([known.min(), known.max()])
        basis = (shape.side or 1) * np.tri(len(knots), len(knots) - 1, -1)
    centre = np.array([weights @ np.interp(known, knots, piece) for piece in basis.T])
    return knots, basis - centre / weights.sum()

"""A model that adds up points: one curve of straight pieces for each column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import YearlyLogit, level
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.splits import deal_folds

ABSENT = -1  # the column of a curve whose figure the table does not have

_KNOT_SHARES = np.linspace(0.02, 0.98, 5)
_FOLDS = 4
_SOUND_FOR_EACH_FAILURE = 40
_FEWEST_SOUND, _MOST_OF_A_CLASS = 3_000, 15_000
_MOST_CATEGORIES = 60
_SLOPE_PRIOR = (1.0, 10.0, 0.05)  # mean, precision, least
_SLOPE_HALF_LIFE = 2  # one number needs few failures, so it can follow the latest years
_LARGEST = 1e100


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

    def evidence(self, values: np.ndarray) -> np.ndarray:
        terms = self._terms(values)
        return self.constant + self._stretched(terms).sum(axis=0)

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Each cell's points, less those of the `usual` value of its column."""
        gaps = self._terms(values) - np.nan_to_num(self._terms(usual[None]))
        pushes = np.zeros((values.shape[1] + 1, len(values)))  # the last is for `ABSENT`
        pushes[self.columns] = self._stretched(gaps)
        return pushes[:-1].T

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
        _, firsts, patterns = np.unique(keys, return_index=True, return_inverse=True)
        sizes, axes = np.linalg.eigh(self.covariance)
        root = (axes * np.sqrt(sizes.clip(0))).T
        # The small pull toward 1 settles the share between curves that say the same.
        root = np.vstack([root, np.diag(0.05 * np.sqrt(self.covariance.diagonal()) + 1e-9)])
        factors = np.zeros((len(terms), len(firsts)))
        for at, filled in enumerate(~empty[:, rows[firsts]].T):
            if filled.any():
                factors[filled, at] = nnls(root[:, filled], root.sum(axis=1))[0]
        terms[:, rows] = np.nan_to_num(terms[:, rows]) * factors[:, patterns]
        return terms

    def _check_state(self) -> None:
        count = len(self.columns)
        require(len(self.knots) == len(self.points) == count > 0, "curves")
        pairs = zip(self.knots, self.points, strict=True)
        require(all(x.shape == y.shape == (len(x),) and len(x) > 1 for x, y in pairs), "knots")
        require(self.covariance.shape == (count, count), "covariance")
        require(np.isfinite(self.covariance).all() and np.isfinite(self.constant), "numbers")


class Shape(NamedTuple):
    """What is known of a column's curve before the data.

    Attributes
    ----------
    side : -1 if it may only fall, 1 if it may only rise, 0 if it is free
    rise, precision : the points expected of each piece, and how firmly
    floor : where the curve starts at the earliest
    """

    column: int
    side: int
    rise: float
    precision: float
    floor: float = -np.inf
    is_category: bool = False


def learn_curves(
    rows: FirmYears, shapes: Sequence[Shape], rng: np.random.Generator, *, thorough: bool = False
) -> tuple[Curves, np.ndarray] | None:
    """The curves, and each row's evidence from curves that did not see its firm.

    If `thorough`, every row is fitted on. None means that no column varies.
    """
    chosen = np.arange(len(rows.failed)) if thorough else thin(rows.failed, rng)
    some = rows.take(chosen)
    # Knots and centres count failures as much as sound firms, so that the risky tail has detail.
    balance = np.where(some.failed, 1 / some.failed.sum(), 1 / (~some.failed).sum())
    pieces = {shape: _pieces(some.values[:, shape.column], balance, shape) for shape in shapes}
    found = {shape: one for shape, one in pieces.items() if one is not None}
    if not found:
        return None
    knots, bases, designs = map(list, zip(*found.values(), strict=True))
    widths = [basis.shape[1] for basis in bases]
    rises = np.repeat([shape.rise for shape in found], widths)
    precisions = np.repeat([shape.precision for shape in found], widths)
    least = np.repeat([0 if shape.side else -np.inf for shape in found], widths)
    model = YearlyLogit(np.hstack(designs), some, (rises, precisions, least))

    def curves(weights: np.ndarray, covariance: np.ndarray) -> Curves:
        points = list(map(np.matmul, bases, np.split(weights, np.cumsum(widths[:-1])), strict=True))
        return Curves([shape.column for shape in found], knots, points, covariance)

    terms = np.array(
        list(map(np.matmul, designs, np.split(model.weights, np.cumsum(widths[:-1])), strict=True))
    )
    within = [np.cov(terms[:, side], bias=True) for side in (some.failed, ~some.failed)]
    covariance = np.atleast_2d(np.mean(within, axis=0))
    folds = deal_folds(rows.failed.astype(np.intp), rows.firms, _FOLDS, rng)
    unseen = np.empty(len(folds))
    for fold in np.unique(folds):
        others = curves(model.refit(folds[chosen] != fold), covariance)
        unseen[folds == fold] = others.evidence(rows.values[folds == fold])
    # The prior has shrunk the points, by as much as the held-out firms show.
    [slope] = YearlyLogit(
        unseen[chosen, None], some, _SLOPE_PRIOR, some.recency(_SLOPE_HALF_LIFE)
    ).weights
    fitted = curves(slope * model.weights, slope**2 * covariance)
    fitted.constant = level(slope * unseen, rows)
    return fitted, slope * unseen + fitted.constant


def thin(failed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows to fit on. More sound rows for each failure would cost time and teach nothing."""
    fallen, sound = (rng.permutation(np.flatnonzero(side)) for side in (failed, ~failed))
    n_sound = np.clip(_SOUND_FOR_EACH_FAILURE * len(fallen), _FEWEST_SOUND, _MOST_OF_A_CLASS)
    return np.sort(np.append(fallen[:_MOST_OF_A_CLASS], sound[:n_sound]))


def _pieces(
    cells: np.ndarray, balance: np.ndarray, shape: Shape
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The knots, each piece's height at them, and its height in each row: 0 in an empty cell."""
    filled = ~np.isnan(cells)
    known, weights = cells[filled].clip(max(shape.floor, -_LARGEST), _LARGEST), balance[filled]
    if not len(known) or known.min() == known.max():
        return None
    if shape.is_category:
        # Codes go from the commonest. An unseen or a rare category gets no points.
        count = min(int(known.max()) + 1, _MOST_CATEGORIES)
        knots, basis = np.arange(-1.0, count + 1), np.eye(count + 2, count, -1)
    else:
        knots = np.unique(np.quantile(known, _KNOT_SHARES, weights=weights, method="inverted_cdf"))
        knots = knots if len(knots) > 1 else np.array([known.min(), known.max()])
        basis = (shape.side or 1) * np.tri(len(knots), len(knots) - 1, -1)
    design = np.zeros((len(cells), basis.shape[1]))
    design[filled] = np.transpose([np.interp(known, knots, piece) for piece in basis.T])
    centre = weights @ design[filled] / weights.sum()
    design[filled] -= centre
    return knots, basis - centre, design

"""Named distances. Each is a way to turn values into points, and an order for the engine."""

from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice, check_count
from nonself.data.encoding import FAR, Encoder, encode_in_blocks
from nonself.data.scaling import LARGEST, Summary, quantile_sample, summarise
from nonself.data.schema import Schema
from nonself.kernels.affinity import HAMMING
from nonself.kernels.curves import BrokenLines
from nonself.persist.archive import Saved, Storable, require

ORDERS = {
    "euclidean": 2.0,
    "manhattan": 1.0,
    "chebyshev": np.inf,
    "mahalanobis": 2.0,
    "hamming": HAMMING,
}
MARGIN = 0.2  # how far the known world reaches past each end of a column's training range

_MAX_ORDER = 30  # FAR to this power is still finite
_MAX_WHITENED_DIMS = 2_000
_LEAST_VARIANCE = 1e-6
_RANK_KNOTS = 256
_MOST_FLOAT64_DIMS = 128


class CellSpace(Storable):
    """Where a textbook algorithm's cells live.

    Attributes
    ----------
    order : the order to give `nearest` and `pairwise`
    numbers : the columns that hold numbers
    low, high : for each of them, the ends of the known world, in the user's units
    """

    _saved = Saved(None, "order numbers low high")

    order: float
    _cell_type: type = np.float64  # of the points that a fit makes, which the engine then works in

    def __init__(self, values: np.ndarray, schema: Schema, bounds: Any, summary: Summary) -> None:
        self.numbers = np.flatnonzero(schema.n_categories == 0)
        low, high = (ends[self.numbers] for ends in summary[:2])
        if bounds is None:
            margin = MARGIN * np.where(high > low, high - low, np.where(low, np.abs(low), 1))
            self.low, self.high = low - margin, high + margin
            return
        self.low, self.high = _read_bounds(bounds, len(self.numbers))
        numbers = values[:, self.numbers]
        if len(outside := np.flatnonzero((numbers < self.low) | (numbers > self.high))):
            name = schema.names[self.numbers[outside[0] % len(self.numbers)]]
            raise InputError(f"Column {name!r} has training values outside `bounds`.")

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Give the points for rows of values."""
        raise NotImplementedError

    def inverse(self, points: np.ndarray) -> np.ndarray:
        """Give the values that points stand for."""
        raise NotImplementedError

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw points evenly from the known world."""
        raise NotImplementedError

    def by_column(self, gaps: np.ndarray) -> np.ndarray:
        """Each column's part in the distances whose differences by dimension are `gaps`."""
        raise NotImplementedError

    def rows(self, points: np.ndarray, schema: Schema) -> list[dict[str, Any]]:
        """The values that points stand for, by column and in the user's terms."""
        return [
            {name: schema.decode(at, row[at]) for at, name in enumerate(schema.names)}
            for row in self.inverse(points).tolist()
        ]

    def confine(self, points: np.ndarray) -> np.ndarray:
        """Move points to the nearest that a row of the known world could give."""
        return self.embed(self.inverse(points))

    def embed(self, values: np.ndarray) -> np.ndarray:
        """Like `transform`, for rows to learn from: an infinite cell stops at the world's end."""
        return encode_in_blocks(
            lambda rows: self.transform(rows.clip(*self._ends(rows))), values, self._cell_type
        )

    def points_like(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Like `transform`, in the precision of the `cells` that the points are to meet."""
        return encode_in_blocks(self.transform, values, cells.dtype)

    def farthest_overshoot(self, values: np.ndarray) -> np.ndarray:
        """The greatest `overshoot` in each row."""
        (low, high), farthest = self._ends(values), np.zeros(len(values))
        if len(rows := np.flatnonzero(((values < low) | (values > high)).any(axis=1))):
            farthest[rows] = self.overshoot(values[rows]).max(axis=1)
        return farthest

    def overshoot(self, values: np.ndarray) -> np.ndarray:
        """How far each cell lies outside the known world, in widths of that world."""
        clipped, excess = values.clip(*self._ends(values)), np.zeros(values.shape)
        outside = np.flatnonzero((values != clipped) & (values == values))
        widths = np.ones(values.shape[1])
        widths[self.numbers] = self.high - self.low
        with np.errstate(over="ignore"):
            gaps = np.abs(values.take(outside) - clipped.take(outside))
            excess.put(outside, (gaps / widths[outside % len(widths)]).clip(max=FAR))
        return excess

    def _ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high` for every column of `values`."""
        low, high = np.full((2, values.shape[1]), [[-np.inf], [np.inf]])
        low[self.numbers], high[self.numbers] = self.low, self.high
        return low, high

    def _check_state(self) -> None:
        require(self.low.shape == self.high.shape == self.numbers.shape, "range")


class RealSpace(CellSpace):
    """Scaled numbers and one-hot categories, whitened for the Mahalanobis distance."""

    _saved = Saved("real-space", "knots encoder box whitening colouring")

    def __init__(
        self, values: np.ndarray, schema: Schema, bounds: Any, metric: str | float, scaling: str
    ) -> None:
        summary = summarise(values)
        super().__init__(values, schema, bounds, summary)
        self.order = ORDERS[metric] if isinstance(metric, str) else float(metric)
        self.knots: list[tuple[np.ndarray, np.ndarray]] = []
        if scaling == "rank":
            values = _with_extremes(values, summary)
            self.knots = list(map(_knots, values.T[self.numbers]))
        ends = np.full((2, values.shape[1]), np.nan)
        ends[:, self.numbers] = self.low, self.high
        if bounds is not None and scaling == "unit":
            self.encoder = Encoder(np.vstack([values, ends]), schema, scaling)
        elif scaling == "rank":
            self.encoder = Encoder(self._rank(values), schema, "none")
        else:
            self.encoder = Encoder(values, schema, scaling, summary)
        self.box = self.encoder.transform(self._rank(ends))
        self.box[1, len(self.numbers) :] = 1
        self.whitening = self.colouring = None
        if metric == "mahalanobis":
            self.whitening, self.colouring = _whiten(self.embed(values))
        # Twice as fast, and precise enough for scaled numbers whose powers cannot overflow.
        is_safe = scaling != "none" and self.order in (1, 2, np.inf)
        if is_safe and self.encoder.n_dims > _MOST_FLOAT64_DIMS:
            self._cell_type = np.float32

    def transform(self, values: np.ndarray) -> np.ndarray:
        return self._whitened(self.encoder.transform(self._rank(values)))

    def inverse(self, points: np.ndarray) -> np.ndarray:
        values = self.encoder.inverse(points if self.colouring is None else points @ self.colouring)
        return self._curves[1](values) if self.knots else values

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points = rng.random((count, self.encoder.n_dims))
        points = self.box[0] + points * (self.box[1] - self.box[0])
        if len(self.encoder.categories):
            points = self.encoder.transform(self.encoder.inverse(points))
        return self._whitened(points).astype(self._cell_type, copy=False)

    def by_column(self, gaps: np.ndarray) -> np.ndarray:
        return self.encoder.by_column(np.abs(gaps) ** min(self.order, _MAX_ORDER))

    def _whitened(self, points: np.ndarray) -> np.ndarray:
        # A row at a time, because a matrix product rounds differently in each batch.
        return points if self.whitening is None else np.vecmat(points, self.whitening)

    def _rank(self, values: np.ndarray) -> np.ndarray:
        return self._curves[0](values) if self.knots else values

    @cached_property
    def _curves(self) -> tuple[BrokenLines, BrokenLines]:
        """From values to ranks, and back."""
        back = [(ranks, levels) for levels, ranks in self.knots]
        return BrokenLines(self.numbers, self.knots), BrokenLines(self.numbers, back)

    def _check_state(self) -> None:
        super()._check_state()
        require(not self.knots or self._curves, "ranks")


class SymbolSpace(CellSpace):
    """One symbol a column, for the Hamming distance: a category, or a number's quantile bin."""

    _saved = Saved("symbol-space", "bins n_symbols")

    def __init__(self, values: np.ndarray, schema: Schema, bounds: Any, n_bins: int) -> None:
        summary = summarise(values)
        super().__init__(values, schema, bounds, summary)
        self.order = HAMMING
        columns = _with_extremes(values, summary).T[self.numbers]
        self.bins = [_bins(column, n_bins) for column in columns]
        self.n_symbols = schema.n_categories.copy()
        self.n_symbols[self.numbers] = [len(typical) for _, typical, _ in self.bins]

    def transform(self, values: np.ndarray) -> np.ndarray:
        points = np.where(np.isnan(values), -2.0, values)  # apart from unseen categories too
        for column, (edges, _, median) in zip(self.numbers, self.bins, strict=True):
            cells = values[:, column]
            points[:, column] = edges.searchsorted(np.where(np.isnan(cells), median, cells))
        return points

    def inverse(self, points: np.ndarray) -> np.ndarray:
        values = points.round().clip(0, self.n_symbols - 1)
        for column, (_, typical, _) in zip(self.numbers, self.bins, strict=True):
            values[:, column] = typical[values[:, column].astype(np.intp)]
        return values

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.n_symbols, size=(count, len(self.n_symbols))).astype(np.float64)

    def by_column(self, gaps: np.ndarray) -> np.ndarray:
        return (gaps != 0).astype(np.float64)


def learn_space(
    values: np.ndarray,
    schema: Schema,
    metric: str | float,
    scaling: str,
    n_bins: int,
    bounds: Any = None,
) -> CellSpace:
    """Fit the space of a named `metric`, or of the Minkowski distance of that order."""
    check_choice("scaling", scaling, ("unit", "standard", "rank", "none"))
    check_count("n_bins", n_bins, least=2)
    is_order = isinstance(metric, Real) and (1 <= float(metric) <= _MAX_ORDER or metric == np.inf)
    if not is_order and not (isinstance(metric, str) and metric in ORDERS):
        raise InputError(
            f"metric must be {', '.join(map(repr, ORDERS))} or a Minkowski order from 1 to "
            f"{_MAX_ORDER}, not {metric!r}."
        )
    if metric == "hamming":
        return SymbolSpace(values, schema, bounds, n_bins)
    return RealSpace(values, schema, bounds, metric, scaling)


def _read_bounds(bounds: Any, n_numbers: int) -> tuple[np.ndarray, np.ndarray]:
    message = (
        f"bounds must be (low, high), each one finite number or {n_numbers} of them "
        "(one for each column of numbers), with low below high."
    )
    try:
        low, high = (np.full(n_numbers, end, dtype=np.float64) for end in bounds)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if not (np.isfinite(high - low) & (low < high)).all():
        raise InputError(message)
    return low, high


def _with_extremes(values: np.ndarray, summary: Summary) -> np.ndarray:
    """The rows that settle ranks: a sample of a long table, and the ends of its columns."""
    sample = quantile_sample(values)
    return values if sample is values else np.vstack([sample, summary.low, summary.high])


def _midranks(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column's distinct finite values, and the share of rows below the middle of each."""
    finite = column[np.abs(column) < LARGEST]
    levels, counts = np.unique(finite if len(finite) else [0.0], return_counts=True)
    return levels, (counts.cumsum() - counts / 2) / counts.sum()


def _knots(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels, ranks = _midranks(column)
    above = ranks.searchsorted(np.linspace(0, 1, _RANK_KNOTS))
    kept = np.unique(np.clip([above - 1, above], 0, len(levels) - 1))
    return levels[kept], ranks[kept]


def _bins(column: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The edges between bins, a typical value of each, and the median. Bits stay bits."""
    levels, ranks = _midranks(column)
    bins = np.arange(len(levels)) if len(levels) <= n_bins else (ranks * n_bins).astype(np.intp)
    starts = np.flatnonzero(np.diff(bins)) + 1
    middles = (np.append(0, starts) + np.append(starts, len(levels)) - 1) // 2
    median = float(np.interp(0.5, ranks, levels))
    return (levels[starts - 1] + levels[starts]) / 2, levels[middles], median


def _whiten(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whitening that stays closest to the columns, and its inverse."""
    if points.shape[1] > _MAX_WHITENED_DIMS:
        raise InputError(
            f"The Mahalanobis distance takes at most {_MAX_WHITENED_DIMS:,} dimensions, "
            f"and this table has {points.shape[1]:,}."
        )
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred / max(1, len(points) - 1)
    deviations = np.where(np.ptp(points, axis=0) > 0, np.sqrt(covariance.diagonal()), 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    roots = np.sqrt(variances.clip(_LEAST_VARIANCE))
    return (axes / roots) @ axes.T / deviations[:, None], (axes * roots) @ axes.T * deviations

"""Shape space: where `ImmuneDetector` measures affinity.

Each column is centred on its median, has its tails drawn in, and is scaled, so that neither its
unit nor a few huge values decide who is near whom. Empty cells stay empty.
"""

import numpy as np

from nonself.data.encoding import Encoder
from nonself.data.schema import Schema
from nonself.detectors.immune.binding import STEP, warp
from nonself.persist.archive import Storable, require

_STATISTICS_CELLS = 1 << 20
_LINEAR_WITHIN = 4.0  # deviations
_RANGE_SHARE = 0.5  # how far a column's scale leans from its deviation to its range
_CATEGORY_LENGTH = 2.5
_WILD_SHARE = 0.005
_CONSTANT_SIZE = 0.02


class ShapeSpace(Storable):
    """Values to float32 points and back.

    A point has the encoder's dimensions, then one for each category column that says how rare the
    category is, then padding.

    Attributes
    ----------
    source : for each dimension, the column that it comes from
    """

    def __init__(self, values: np.ndarray, schema: Schema) -> None:
        sample = values[: max(2_000, _STATISTICS_CELLS // values.shape[1])]
        self.encoder = Encoder(sample[:0], schema, "none")
        self.counts = [
            np.bincount(
                codes[codes >= 0].astype(np.intp), minlength=schema.n_categories[column] + 1
            )
            for column in self.encoder.categories
            for codes in [values[:, column]]
        ]
        self.source = np.concatenate([self.encoder.source, self.encoder.categories])
        columns = np.array(self._expand(sample).T, order="C")
        columns[~(np.abs(columns) < 1e300)] = np.nan
        columns.sort(axis=1)
        n_filled = np.maximum((columns == columns).sum(axis=1), 1)

        def at(ranks: np.ndarray) -> np.ndarray:
            return np.nan_to_num(columns[np.arange(len(columns)), ranks])

        self.centre = at((n_filled - 1) // 2)
        # A few wild values would otherwise squeeze the rest of their column into a point.
        n_wild = ((n_filled - 1) * _WILD_SHARE).round().astype(np.intp)
        low, high = (at(n_wild), at(n_filled - 1 - n_wild))
        columns = np.where(
            (low < high)[:, None], columns.clip(low[:, None], high[:, None]), columns
        )
        deviation = np.array([_deviation(offsets) for offsets in columns - self.centre[:, None]])
        unit = np.abs(self.centre) + (self.centre == 0)
        self.spread = _LINEAR_WITHIN * np.where(deviation > 1e-300, deviation, unit)
        self.scale = np.zeros(-(-self.n_dims // STEP) * STEP, dtype=np.float32)
        self.scale[: self.n_dims] = 1
        drawn_in = warp(np.ascontiguousarray(columns.T), self.centre, self.spread, self.scale)
        drawn_in = np.nan_to_num(drawn_in[:, : self.n_dims])
        size = drawn_in.std(axis=0) ** (1 - _RANGE_SHARE)
        size *= (np.ptp(drawn_in, axis=0) / 6) ** _RANGE_SHARE
        # Scaled by its deviation, a rare category would outweigh all other columns.
        one_hot = slice(len(self.encoder.numbers), self.encoder.n_dims)
        size[one_hot] = np.ptp(drawn_in[:, one_hot], axis=0) / _CATEGORY_LENGTH
        self.scale[: self.n_dims] = 1 / np.where(size > 0, size, _CONSTANT_SIZE)

    @property
    def n_dims(self) -> int:
        return len(self.source)

    def points(self, values: np.ndarray) -> np.ndarray:
        return warp(self._expand(values), self.centre, self.spread, self.scale)

    def rounding(self) -> np.ndarray:
        """For each dimension, how far a trip through float32 can move its centre."""
        relative = np.pad(np.abs(self.centre) / self.spread, (0, len(self.scale) - self.n_dims))
        return np.finfo(np.float32).eps * relative * self.scale / 4

    def values(self, points: np.ndarray) -> np.ndarray:
        """The values that `points` stand for."""
        dims = self.encoder.n_dims
        drawn_in = points[:, :dims] / self.scale[:dims].astype(np.float64)
        offsets = np.sign(drawn_in) * np.expm1(4 * np.log1p(np.abs(drawn_in)))
        return self.encoder.inverse(self.centre[:dims] + offsets * self.spread[:dims])

    def by_column(self, amounts: np.ndarray) -> np.ndarray:
        """Sum amounts given for each dimension into amounts for each column."""
        sums = self.encoder.by_column(amounts)
        sums[:, self.encoder.categories] += amounts[:, self.encoder.n_dims : self.n_dims]
        return sums

    def unseen(self, values: np.ndarray) -> np.ndarray:
        """For each category column, how surprising its cell is: 0 unless training never saw it."""
        surprise = np.zeros((len(values), len(self.counts)))
        for at, counts in enumerate(self.counts):
            # Good and Turing: new categories come as often as those seen once did.
            chance = (np.count_nonzero(counts == 1) + 0.5) / (counts.sum() + 1)
            surprise[self._count(values, at) == 0, at] = -np.log(chance)
        return surprise

    def _count(self, values: np.ndarray, at: int) -> np.ndarray:
        codes = values[:, self.encoder.categories[at]]
        last = len(self.counts[at]) - 1  # for unseen categories, and those taught since
        counts = self.counts[at][np.nan_to_num(codes).clip(-1, last).astype(np.intp)]
        return np.where(np.isnan(codes), np.nan, counts)

    def _expand(self, values: np.ndarray) -> np.ndarray:
        if not self.counts:
            return values
        encoder = self.encoder
        expanded = np.empty((len(values), self.n_dims))
        expanded[:, : encoder.n_dims] = encoder.append_categories(
            values[:, encoder.numbers], values
        )
        for at, column in enumerate(encoder.categories):
            # Where every category has its own dimension, that one already tells its rarity.
            has_tail = len(self.counts[at]) > encoder.slots[at]
            rarity = -np.log(np.maximum(self._count(values, at), 1)) if has_tail else 0
            expanded[:, encoder.n_dims + at] = rarity
            expanded[np.ix_(np.isnan(values[:, column]), self.source == column)] = np.nan
        return expanded

    def _check_state(self) -> None:
        require(self.centre.shape == self.spread.shape == (self.n_dims,), "shape space")
        require(self.n_dims == self.encoder.n_dims + len(self.counts), "shape space")
        require(self.scale.shape == (-(-self.n_dims // STEP) * STEP,), "shape space")
        require(self.scale.dtype == np.float32, "shape space")


def _deviation(offsets: np.ndarray) -> float:
    """The mean distance from the centre, or the median of those that are off it if that is less."""
    sizes = np.abs(offsets[offsets == offsets])
    return min((sizes / len(sizes)).sum(), np.median(sizes[sizes > 0])) if sizes.any() else 0.0

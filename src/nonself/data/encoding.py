"""Values to points: scaled numbers and one-hot categories, ready for distances."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nonself.checks.settings import check_choice
from nonself.data.scaling import Summary, quantiles, robust_scale, summarise
from nonself.data.schema import UNSEEN, Schema
from nonself.kernels.compiling import kernel
from nonself.persist.archive import Saved, Storable, require

FAR = 1e9  # no coordinate passes this, so that squares stay finite even in float32
_ONE_HOT = 0.5**0.5  # two different categories lie 1 apart
_MAX_SLOTS = 32
_BLOCK_CELLS = 1 << 16


class Encoder(Storable):
    """Turn a `Schema`'s matrix into finite points, and points back into values.

    `scaling` is "standard" (mean 0, deviation 1), "unit" (the training range becomes 0 to 1),
    "robust" (as `robust_scale` gives) or "none". An empty number becomes the training median. A
    category column takes a dimension for each of its 32 commonest categories, and one for all
    others, unseen ones included. `summary` is that of `values`, where it is already at hand.

    Attributes
    ----------
    source : for each dimension, the column that it comes from
    """

    _saved = Saved("encoder", "numbers categories slots fill centre scale")

    def __init__(
        self,
        values: np.ndarray,
        schema: Schema,
        scaling: str = "standard",
        summary: Summary | None = None,
    ) -> None:
        check_choice("scaling", scaling, ("standard", "unit", "robust", "none"))
        self.numbers = np.flatnonzero(schema.n_categories == 0)
        self.categories = np.flatnonzero(schema.n_categories)
        self.slots = np.minimum(schema.n_categories[self.categories], _MAX_SLOTS) + 1
        statistics = _statistics(values, scaling, summary)
        self.fill, self.centre, self.scale = statistics[:, self.numbers].copy()
        self._rebuild()

    @property
    def n_dims(self) -> int:
        return len(self.source)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Give C-ordered float64 points, numbers first."""
        columns = np.arange(values.shape[1])[self.numbers]  # the kernel checks no bounds
        scaled = np.empty((len(values), len(columns)))
        values = np.require(values, np.float64, ("C", "A", "W"))
        _scale(values, columns, self.fill, self.centre, self.scale, scaled)
        return self.append_categories(scaled, values)

    def append_categories(self, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Give `numbers` followed by the one-hot blocks of `values`; an empty cell's is all 0."""
        if not len(self.categories):
            return np.ascontiguousarray(numbers)
        points = np.zeros((len(values), self.n_dims))
        points[:, : len(self.numbers)] = numbers
        for column, start, slots in self._blocks():
            rows = np.flatnonzero(~np.isnan(values[:, column]))
            codes = values[rows, column].astype(np.intp)
            points[rows, start + np.where(codes < 0, slots - 1, codes.clip(0, slots - 1))] = (
                _ONE_HOT
            )
        return points

    def inverse(self, points: np.ndarray) -> np.ndarray:
        """Give the values that `points` stand for; a category is the strongest of its block."""
        values = np.empty((len(points), len(self.numbers) + len(self.categories)))
        values[:, self.numbers] = points[:, : len(self.numbers)] * self.scale + self.centre
        for column, start, slots in self._blocks():
            codes = points[:, start : start + slots].argmax(axis=1)
            values[:, column] = np.where(codes == slots - 1, UNSEEN, codes)
        return values

    def by_column(self, amounts: np.ndarray) -> np.ndarray:
        """Sum amounts given for each dimension into amounts for each column."""
        sums = np.empty((len(amounts), len(self.numbers) + len(self.categories)))
        sums[:, self.numbers] = amounts[:, : len(self.numbers)]
        for column, start, slots in self._blocks():
            sums[:, column] = amounts[:, start : start + slots].sum(axis=1)
        return sums

    def _blocks(self) -> list[tuple[int, int, int]]:
        starts = len(self.numbers) + np.cumsum(self.slots) - self.slots
        return list(zip(self.categories, starts, self.slots, strict=True))

    def _check_state(self) -> None:
        require(self.fill.shape == self.centre.shape == self.scale.shape, "scales")
        require(self.scale.shape == self.numbers.shape == (self.numbers.size,), "scales")
        require(self.slots.shape == self.categories.shape, "dimensions")
        require(((self.slots > 1) & (self.slots <= _MAX_SLOTS + 1)).all(), "dimensions")

    def _rebuild(self) -> None:
        self.source = np.concatenate([self.numbers, self.categories.repeat(self.slots)])


def encode_in_blocks(
    encode: Callable[[np.ndarray], np.ndarray], values: np.ndarray, dtype: Any
) -> np.ndarray:
    """What `encode` gives, as `dtype`. Its steps stay in cache, and only the answer is whole."""
    size = max(64, _BLOCK_CELLS // values.shape[1])
    first = encode(values[:size])
    if len(values) <= size:
        return first.astype(dtype, copy=False)
    points = np.empty((len(values), first.shape[1]), dtype)
    points[:size] = first
    for start in range(size, len(values), size):
        points[start : start + size] = encode(values[start : start + size])
    return points


def _statistics(values: np.ndarray, scaling: str, summary: Summary | None) -> np.ndarray:
    """Three rows: each column's fill for empty cells, its centre and its scale."""
    if scaling == "robust":
        centre, spread = robust_scale(values)
        return np.array([centre, centre, spread])
    fill = quantiles(values, [0.5])[0]
    if scaling == "none":
        return np.array([fill, np.zeros_like(fill), np.ones_like(fill)])
    low, high, mean, deviation = summary or summarise(values)
    span = np.where(low < high, high - low, np.where(low, np.abs(low), 1))
    if scaling == "unit":
        return np.array([fill, low, span])
    varies = (low < high) & (deviation > 0)
    return np.array([fill, np.where(low < high, mean, low), np.where(varies, deviation, span)])


@kernel
def _scale(
    values: np.ndarray,
    columns: np.ndarray,
    fill: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    scaled: np.ndarray,
) -> None:
    picked = np.empty(len(columns))
    for row in range(len(values)):
        cells = values[row]
        if len(columns) < len(cells):
            cells = picked
            for at in range(len(columns)):
                picked[at] = values[row, np.uintp(columns[at])]
        for at in range(len(columns)):
            cell, usual = cells[at], fill[at]
            cell = ((cell if cell == cell else usual) - centre[at]) / scale[at]
            scaled[row, at] = min(max(cell, -FAR), FAR)

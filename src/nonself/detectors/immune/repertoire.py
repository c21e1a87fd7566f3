"""The repertoire: a bounded set of normal rows, and how odd any row is against them."""

from functools import cached_property

import numpy as np

from nonself.base.lessons import distinct
from nonself.data.schema import Schema
from nonself.detectors.immune import binding
from nonself.detectors.immune.binding import MAX_SHORTLIST, TILE
from nonself.detectors.immune.selection import place_hubs, recruit, shortlists
from nonself.detectors.immune.shape_space import ShapeSpace
from nonself.detectors.immune.whitening import learn_whitening
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Storable, require

_MOST_NUMBERS_SEEN = 1 << 26
_RECRUITED_SHARE = 1 / 8
_POOL = 2_000
_SAMPLE_ROWS = 4_000
_NO_ROWS = np.empty((0, 0), dtype=np.float32)
_NO_CELL = -1

# The parts of a score, each first divided by its usual size: the whitened and the absolute
# residual, the distance to the binding cells, the distance from the centre, and the whitened
# residual in units of the binding cells' own spacing.
TRUSTING = (0.3, 0.2, 0.3, 0.1, 0.1)
WARY = (0.25, 0.15, 0.4, 0.2, 0.0)


class Repertoire(Storable):
    """Cells chosen from `values`, which come in random order, and how to measure against them.

    A `proven` row was a cell before, so it may stay one even with no other row near it.

    Attributes
    ----------
    cells : the cells' points
    lone : whether a cell stands for one training row only
    """

    def __init__(
        self,
        values: np.ndarray,
        schema: Schema,
        n_cells: int,
        mix: tuple[float, ...],
        proven: np.ndarray,
    ) -> None:
        self.space = ShapeSpace(values, schema)
        self.n_dims = self.space.n_dims
        values = values[: max(_SAMPLE_ROWS, _MOST_NUMBERS_SEEN // len(self.space.scale))]
        points = map_blocks(self.space.points, values)
        sample = points[:_SAMPLE_ROWS]
        self.whitening, self.plain_weight = np.empty((0, self.n_dims, TILE), np.float32), 0.0
        self._learn_bounds(points)
        self._select(points, n_cells, proven)
        residuals = np.nan_to_num(sample.clip(*self.bounds[:2]) - self.expect(sample))
        self.whitening, self.plain_weight, gain = learn_whitening(residuals[:, : self.n_dims])
        self.bounds[binding.GAIN, : self.n_dims] = gain
        self.radii = self.measure(self.cells)[:, binding.DISTANCE].copy()
        self._learn_weights(self.measure(sample), np.array(mix))

    def oddness(self, values: np.ndarray) -> np.ndarray:
        """About 1 for an ordinary row, and growing with its distance from normal."""
        scores = binding.combine(self.measure(self.space.points(values)), self.weights)
        if self.space.counts:
            scores += self.weights[-1] * self.space.unseen(values).sum(axis=1)
        return scores

    def measure(self, points: np.ndarray, expected: np.ndarray = _NO_ROWS) -> np.ndarray:
        return binding.bind(
            np.ascontiguousarray(points),
            self.n_dims,
            self.bounds,
            self._tiles,
            self.starts,
            self.members,
            self.cells,
            self.radii,
            self.lone,
            self.whitening,
            self.plain_weight,
            expected,
        )

    def expect(self, points: np.ndarray) -> np.ndarray:
        """For each point, the weighted mean of the cells that bind it."""
        expected = np.empty(points.shape, np.float32)
        self.measure(points, expected)
        return expected

    def fill(self, points: np.ndarray) -> np.ndarray:
        """`points`, with what is expected in the place of each empty cell."""
        empty = np.isnan(points)
        return np.where(empty, self.expect(points), points) if empty.any() else points

    def _learn_bounds(self, points: np.ndarray) -> None:
        low, high = np.fmin.reduce(points), np.fmax.reduce(points)
        constant = low == high
        slack = constant * self.space.rounding()
        # Good and Turing again: a constant column changes as often as others changed just once.
        sample = points[: 5 * _SAMPLE_ROWS]
        changed_once = np.count_nonzero(np.count_nonzero(np.abs(sample) > 0, axis=0) == 1)
        surprise = -np.log(min(1, (changed_once + 0.5) / (len(sample) + 1)))
        # A column that training never filled has NaN bounds: nothing is known, so nothing is odd.
        self.bounds = np.zeros((4, points.shape[1]), dtype=np.float32)
        self.bounds[binding.LOW], self.bounds[binding.HIGH] = low - slack, high + slack
        self.bounds[binding.NOVELTY, constant] = surprise
        self.space.centre[np.isnan(low[: self.n_dims])] = np.nan

    def _select(self, points: np.ndarray, n_cells: int, proven: np.ndarray) -> None:
        """Keep every distinct point if they fit, and otherwise a sample plus rare clusters."""
        rows, counts = distinct(points[: 4 * n_cells])
        if len(rows) <= n_cells and len(points) <= 4 * n_cells:
            self._adopt(points, rows, counts == 1)
        else:
            n_common = n_cells - int(n_cells * _RECRUITED_SHARE)
            rows, lone = rows[:n_common], counts[:n_common] == 1
            self._adopt(points, rows, lone)
            cover = map_blocks(lambda block: self.measure(block)[:, binding.DISTANCE], points)
            cover[rows] = 0
            pool = np.argsort(-cover, kind="stable")[:_POOL]
            first, repeats = distinct(points[pool])
            pool, alone = pool[first], (repeats == 1) & ~proven[pool[first]]
            filled = np.nan_to_num(points[pool, : self.n_dims])
            rare = recruit(filled, alone, cover[pool], n_cells - len(rows))
            self._adopt(points, np.append(rows, pool[rare]), np.append(lone, alone[rare]))
        self.cells = self.fill(points[self._chosen])
        vars(self).pop("_tiles", None)

    def _adopt(self, points: np.ndarray, rows: np.ndarray, lone: np.ndarray) -> None:
        self._chosen, self.cells = rows, np.nan_to_num(points[rows])
        self.lone, self.radii = lone & (len(rows) > 1), np.ones(len(rows), np.float32)
        cells = np.ascontiguousarray(self.cells[:, : self.n_dims])
        self.hubs = place_hubs(cells)
        lists = shortlists(cells, self.hubs)
        lists += lists[-1:] * (TILE - len(lists))
        padded = [np.append(listed, np.full(-len(listed) % TILE, _NO_CELL)) for listed in lists]
        self.starts = 1 + np.cumsum([0] + [len(listed) // TILE for listed in padded])
        self.members = np.concatenate([np.full(TILE, _NO_CELL), *padded])
        vars(self).pop("_tiles", None)

    @cached_property
    def _tiles(self) -> np.ndarray:
        listed = self.cells[self.members, : self.n_dims]
        listed[self.members == _NO_CELL] = np.sqrt(binding.FARTHEST)
        listed[: len(self.hubs)] = self.hubs
        return np.ascontiguousarray(listed.reshape(-1, TILE, self.n_dims).transpose(0, 2, 1))

    def _learn_weights(self, measures: np.ndarray, mix: np.ndarray) -> None:
        measures = measures.astype(np.float64)
        usual = measures.clip(None, np.quantile(measures, 0.98, axis=0, method="lower")).mean(
            axis=0
        )
        usual = usual.clip(0.01)
        parts = usual[[binding.WHITENED, binding.ABSOLUTE, binding.DISTANCE, binding.REMOTENESS]]
        radius = usual[binding.RADIUS]
        local = 1.2 * radius / usual[binding.WHITENED]
        wide = 2 * usual[binding.REMOTENESS]
        self.weights = np.array([*(mix[:4] / parts), mix[4] * local, 0.2 * radius, wide, 0.0])
        # A surprise of one in twenty counts as much as the oddest hundredth of rows scores.
        scores = binding.combine(measures.astype(np.float32), self.weights)
        self.weights[-1] = max(1, np.quantile(scores, 0.99, method="lower")) / np.log(20)

    def _check_state(self) -> None:
        n_cells, width = self.cells.shape
        require(self.n_dims == self.space.n_dims and width == len(self.space.scale), "cells")
        numbers = self.cells, self.bounds, self.radii, self.whitening, self.hubs
        require(
            all(part.dtype == np.float32 and part.flags.c_contiguous for part in numbers), "cells"
        )
        require(self.radii.shape == self.lone.shape == (n_cells,), "cells")
        require(self.lone.dtype == bool and isinstance(self.plain_weight, float), "cells")
        require(np.isfinite(self.cells).all() and np.isfinite(self.hubs).all(), "cells")
        require(self.bounds.shape == (4, width) and self.weights.shape == (8,), "weights")
        require(self.whitening.shape[1:] == (self.n_dims, TILE), "whitening")
        require(self.starts.shape == (TILE + 1,) and self.starts[0] == 1, "shortlists")
        require(self.starts.dtype == self.members.dtype == np.intp, "shortlists")
        lengths = np.diff(self.starts) * TILE
        require(lengths.min() > 0 and lengths.max() <= MAX_SHORTLIST, "shortlists")
        require(self.members.shape == (self.starts[-1] * TILE,), "shortlists")
        require(self.members.min() >= _NO_CELL and self.members.max() < n_cells, "shortlists")
        require(len(self._tiles), "hubs")

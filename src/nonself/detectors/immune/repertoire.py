"""The repertoire: a bounded set of normal rows, and how odd any row is against them."""

from functools import cached_property

import numpy as np

from nonself.detectors.immune import binding, likeness
from nonself.detectors.immune.dealing import MAX_SHORTLIST, NO_CELL, STEP, TILE, lay_out
from nonself.detectors.immune.selection import (
    Neighbours,
    find_neighbours,
    place_hubs,
    recruit,
    shortlists,
)
from nonself.detectors.immune.whitening import learn_whitening, turn_to_triangle
from nonself.kernels.affinity import pairwise
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.repeats import distinct

_RECRUITED_SHARE = 1 / 8
_POOL = 2_000
_SAMPLE_ROWS = 4_000
_NO_ROWS = np.empty((0, 0), dtype=np.float32)

# The parts of a distance from normal, each first divided by its usual size: the whitened and the
# absolute residual, the distance to the binding cells, and the distance from the centre.
_MIX = np.array([0.45, 0.22, 0.28, 0.05])


class Repertoire(Storable):
    """Cells chosen from `points`, which come in random order, and how to measure against them.

    A `proven` row was a cell before, so it may stay one even with no other row near it.

    Attributes
    ----------
    cells : the cells' points
    lone : whether a cell stands for one training row only
    hubs, starts, members : the cells that a row meets, by the hub that it is nearest to
    """

    lone: np.ndarray
    _saved = Saved(
        "repertoire",
        "n_dims cells lone radii bounds hubs starts members whitening plain_weight weights "
        "likeness_weights",
    )

    def __init__(self, points: np.ndarray, n_dims: int, n_cells: int, proven: np.ndarray) -> None:
        self.n_dims, sample = n_dims, points[:_SAMPLE_ROWS]
        self.whitening, self.plain_weight = np.empty((0, self.n_dims, TILE), np.float32), 0.0
        # A column that training never filled has NaN bounds: nothing is known, so nothing is odd.
        self.bounds = np.array([np.fmin.reduce(points), np.fmax.reduce(points), points[0]])
        self.bounds[binding.GAIN] = 0
        self._select(points, n_cells, proven)
        # Usual sizes must not follow the share of rows that repeat, which differs between folds.
        lone, self.lone = self.lone, np.full(len(self.lone), len(self.lone) > 1)
        residuals = np.nan_to_num(sample.clip(*self.bounds[:2]) - self.expect(sample))
        self.whitening, self.plain_weight, gain = learn_whitening(residuals[:, : self.n_dims])
        del self._axes
        self.bounds[binding.GAIN, : self.n_dims] = gain
        self.radii = self.measure(self.cells)[:, binding.DISTANCE].copy()
        self._learn_weights(sample)
        self.lone = lone

    def oddness(self, points: np.ndarray) -> np.ndarray:
        """How far each point lies from the cells: about 1 for an ordinary one."""
        return binding.combine(self.measure(points), self.weights)[0]

    def judge(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `oddness` and `expect` give, for the cost of one."""
        expected = np.empty(points.shape, np.float32)
        return binding.combine(self.measure(points, expected), self.weights)[0], expected

    def testify(self, points: np.ndarray) -> np.ndarray:
        """The rows of `binding.combine` and of `likeness.compare`, each about 1 if ordinary."""
        return self._testify(points, self.measure(points))

    def measure(self, points: np.ndarray, expected: np.ndarray = _NO_ROWS) -> np.ndarray:
        return binding.bind(
            np.ascontiguousarray(points),
            self.n_dims,
            self.bounds,
            *self._tiles,
            self.starts,
            self.members,
            self.cells,
            self.lone,
            self.radii,
            self._axes,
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

    def _select(self, points: np.ndarray, n_cells: int, proven: np.ndarray) -> None:
        """Keep every distinct point if they fit, and otherwise a sample plus rare clusters."""
        rows, counts = distinct(points[: 4 * n_cells])
        if len(rows) <= n_cells and len(points) <= 4 * n_cells:
            self._adopt(points, rows, counts == 1)
        else:
            n_common = n_cells - int(n_cells * _RECRUITED_SHARE)
            rows, lone = rows[:n_common], counts[:n_common] == 1
            neighbours = self._adopt(points, rows, lone)
            cover = map_blocks(lambda block: self.measure(block)[:, binding.DISTANCE], points)
            cover[rows] = 0
            pool = np.argsort(-cover, kind="stable")[:_POOL]
            first, repeats = distinct(points[pool])
            pool, alone = pool[first], (repeats == 1) & ~proven[pool[first]]
            filled = np.nan_to_num(points[pool, : self.n_dims])
            rare = recruit(filled, alone, cover[pool], n_cells - len(rows))
            if len(rare):
                rows, lone = np.append(rows, pool[rare]), np.append(lone, alone[rare])
                self._adopt(points, rows, lone, neighbours)
        self.cells = self.fill(points[self._chosen])
        vars(self).pop("_tiles", None)

    def _adopt(
        self,
        points: np.ndarray,
        rows: np.ndarray,
        lone: np.ndarray,
        known: Neighbours | None = None,
    ) -> Neighbours:
        """Make cells of `rows`, and give their neighbours. Those of the first may be `known`."""
        self._chosen, self.cells = rows, np.nan_to_num(points[rows])
        self.lone, self.radii = lone & (len(rows) > 1), np.ones(len(rows), np.float32)
        cells = np.ascontiguousarray(self.cells[:, : self.n_dims])
        self.hubs = place_hubs(cells)
        to_hub = pairwise(cells, self.hubs).T
        owner = to_hub.argmin(axis=0)
        neighbours = find_neighbours(cells, owner, known)
        lists, n_tiles = shortlists(to_hub, owner, neighbours[1])
        hubs = np.arange(TILE).clip(None, len(lists) - 1)  # the last stands in for any that lack
        in_use = np.arange(lists.shape[1]) < n_tiles[hubs, None] * TILE
        self.starts = 1 + np.append(0, np.cumsum(n_tiles[hubs]))
        self.members = np.append(np.full(TILE, NO_CELL), lists[hubs][in_use])
        vars(self).pop("_tiles", None)
        return neighbours

    @cached_property
    def _tiles(self) -> tuple[np.ndarray, np.ndarray]:
        return lay_out(self.cells, self.hubs, self.starts, self.members)

    @cached_property
    def _axes(self) -> np.ndarray:
        return turn_to_triangle(self.whitening)

    @cached_property
    def _ranking(self) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        ladder = likeness.build_ladder(self.cells)
        return ladder, likeness.rank(self.cells, ladder)

    def _testify(self, points: np.ndarray, measures: np.ndarray) -> np.ndarray:
        weights = self.weights, self.likeness_weights
        return _testimony(points, self.n_dims, measures, self.cells, *self._ranking, *weights)

    def _learn_weights(self, sample: np.ndarray) -> None:
        measures = self.measure(sample)
        usual = _usual_sizes(measures[:, : binding.BOUND])
        parts = usual[[binding.WHITENED, binding.ABSOLUTE, binding.DISTANCE, binding.REMOTENESS]]
        radius = usual[binding.RADIUS]
        local = 1.2 * radius / usual[binding.WHITENED]
        wide = 2 * usual[binding.REMOTENESS]
        self.weights = np.array(
            [*(_MIX / parts), local, 0.2 * radius, wide, 1 / usual[binding.HUBS]]
        )
        self.likeness_weights = np.ones((2, 1), np.float32)
        self.likeness_weights /= _usual_sizes(self._testify(sample, measures)[-2:].T)[:, None]

    def _check_state(self) -> None:
        n_cells, width = self.cells.shape
        require(
            isinstance(self.n_dims, int) and width == -(-self.n_dims // STEP) * STEP > 0, "cells"
        )
        numbers = self.cells, self.bounds, self.radii, self.whitening, self.hubs
        require(
            all(part.dtype == np.float32 and part.flags.c_contiguous for part in numbers), "cells"
        )
        require(self.radii.shape == self.lone.shape == (n_cells,), "cells")
        require(self.lone.dtype == bool and isinstance(self.plain_weight, float), "cells")
        require(np.isfinite(self.cells).all() and np.isfinite(self.hubs).all(), "cells")
        require(self.bounds.shape == (3, width) and self.weights.shape == (8,), "weights")
        require(self.likeness_weights.shape == (2, 1), "weights")
        require(self.whitening.shape[1:] == (self.n_dims, TILE), "whitening")
        require(self.starts.shape == (TILE + 1,) and self.starts[0] == 1, "shortlists")
        require(self.starts.dtype == self.members.dtype == np.intp, "shortlists")
        lengths = np.diff(self.starts) * TILE
        require(lengths.min() > 0 and lengths.max() <= MAX_SHORTLIST, "shortlists")
        require(self.members.shape == (self.starts[-1] * TILE,), "shortlists")
        require(self.members.min() >= NO_CELL and self.members.max() < n_cells, "shortlists")
        require(self.hubs.shape[1:] == (self.n_dims,) and 0 < len(self.hubs) <= TILE, "hubs")


@kernel
def _testimony(
    points: np.ndarray,
    n_dims: int,
    measures: np.ndarray,
    cells: np.ndarray,
    ladder: tuple[np.ndarray, np.ndarray],
    cell_ranks: np.ndarray,
    weights: np.ndarray,
    likeness_weights: np.ndarray,
) -> np.ndarray:
    far = binding.combine(measures, weights)
    unlike = likeness.compare(points, n_dims, measures, cells, ladder, cell_ranks)
    found = np.empty((len(far) + len(unlike), len(points)), dtype=np.float32)
    for row in range(len(points)):
        for at in range(len(far)):
            found[at, row] = far[at, row]
        for at in range(len(unlike)):
            found[len(far) + at, row] = unlike[at, row] * likeness_weights[at, 0]
    return found


def _usual_sizes(amounts: np.ndarray) -> np.ndarray:
    highest = np.quantile(amounts, 0.98, axis=0, method="lower")
    return amounts.clip(None, highest).mean(axis=0, dtype=np.float64).clip(0.01)

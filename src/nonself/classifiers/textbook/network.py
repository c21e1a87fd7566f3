"""aiNet, the immune network for compression and clustering (de Castro and Von Zuben 2001)."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from nonself.base.estimator import Estimator
from nonself.base.partitions import over_partitions
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice, check_count, is_auto
from nonself.classifiers.textbook.network_clusters import group_cells
from nonself.data.spaces import learn_space
from nonself.kernels.affinity import HAMMING, nearest, paired, pairwise, search_block_cells
from nonself.kernels.threads import map_blocks
from nonself.optimize.clonal import ranked_cloning
from nonself.persist.archive import Saved, require

_ANTIGENS_PER_PASS = 10_000
_USUAL_CELLS = 300
_MOST_CELLS = 5_000
_BLOCK = 256


class ImmuneNetwork(ClusterMixin, Estimator):
    """Compress rows into memory cells that suppress their like, and group the cells.

    Parameters
    ----------
    n_clusters : "auto" lets the cells decide
    clustering : "tree" is the paper's cut of the cells' minimum spanning tree, at edges longer
        than the mean by `inconsistency` deviations. "means" groups the cells by k-means. "auto"
        takes the tree's groups if empty space parts them, and otherwise the means.
    max_cells : the size of the memory. "auto" is half of the rows, and at most 300.
    suppression_radius : of two cells nearer than this, one goes. "auto" about fills the memory.
    death_radius : a clone farther than this from its row dies. "auto" sets no limit.
    n_passes : how often the rows, or 10,000 drawn afresh, meet the network
    n_selected, n_clones : the nearest cells that a row clones; rank i makes n_clones / i
    kept_share : the share of a row's clones, the nearest, that enter the memory
    n_newcomers : random cells added before each pass
    metric, scaling, n_bins : as for `NegativeSelection`

    Attributes
    ----------
    labels_, n_clusters_ : each training row's cluster, the largest first, and how many there are
    cells_, cell_clusters_, cell_counts_ : the memory in scaled units, each cell's cluster and the
        rows that it stands for. `cell_table()` gives them in the table's own terms.
    suppression_radius_ : the radius in force
    """

    _saved = Saved(
        "immune-network", "space_ suppression_radius_ cells_ cell_counts_ cell_clusters_ labels_"
    )

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        clustering: str = "auto",
        inconsistency: float = 2.0,
        max_cells: int | str = "auto",
        suppression_radius: float | str = "auto",
        death_radius: float | str = "auto",
        n_passes: int = 10,
        n_selected: int = 4,
        n_clones: int = 10,
        kept_share: float = 0.1,
        n_newcomers: int = 5,
        metric: str | float = "euclidean",
        scaling: str = "unit",
        n_bins: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.clustering = clustering
        self.inconsistency = inconsistency
        self.max_cells = max_cells
        self.suppression_radius = suppression_radius
        self.death_radius = death_radius
        self.n_passes = n_passes
        self.n_selected = n_selected
        self.n_clones = n_clones
        self.kept_share = kept_share
        self.n_newcomers = n_newcomers
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the network on the rows of `X`. `y` is ignored."""
        values, rng = self._learn_columns(self._gather(X)), self._rng()
        room = self._check_settings(len(values))
        self.space_ = learn_space(values, self.schema_, self.metric, self.scaling, self.n_bins)
        points, order = self.space_.embed(values), self.space_.order

        def draw() -> np.ndarray:
            return points[rng.permutation(len(points))[:_ANTIGENS_PER_PASS]]

        self.suppression_radius_ = (
            _radius_that_fills(draw(), room, order)
            if is_auto(self.suppression_radius)
            else check_amount("suppression_radius", self.suppression_radius)
        )
        cells = self.space_.uniform(self.n_selected, rng)
        for _ in range(self.n_passes):
            antigens = draw()
            cells = np.concatenate([cells, self.space_.uniform(self.n_newcomers, rng)])
            cells = np.concatenate([self._clones(antigens, cells, rng), cells])
            cells = suppress(cells, self.suppression_radius_, order, 2 * room)
            counts = np.bincount(nearest(antigens, cells, 1, order)[1][:, 0], minlength=len(cells))
            cells = cells[np.argsort(-counts, kind="stable")[: min(room, np.count_nonzero(counts))]]

        self.cells_ = cells
        owners = self._nearest(values)[:, 1].astype(np.intp)
        used, owners, self.cell_counts_ = np.unique(owners, return_inverse=True, return_counts=True)
        self.cells_ = cells[used]
        wanted = None if is_auto(self.n_clusters) else int(self.n_clusters)
        self.cell_clusters_ = group_cells(
            self.cells_,
            self.cell_counts_,
            draw(),
            order,
            self.clustering,
            wanted,
            self.inconsistency,
            rng,
        )
        self.labels_ = self.cell_clusters_[owners]
        return self

    @property
    def n_clusters_(self) -> int:
        return int(self.cell_clusters_.max()) + 1

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's nearest cell."""
        return self.assess(X)["cluster"]

    @over_partitions
    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """For each row: its `cluster`, the `cell` that stands for it, and their `distance`."""
        distances, owners = self._nearest(self._read(X)).T
        cells = owners.astype(np.intp)
        return {"cluster": self.cell_clusters_[cells], "cell": cells, "distance": distances}

    def cell_table(self) -> list[dict[str, Any]]:
        """Each memory cell's `centre` in the table's own units, its `cluster` and its `rows`."""
        self._require_fitted()
        centres = self.space_.rows(self.cells_, self.schema_)
        lines = zip(centres, self.cell_clusters_.tolist(), self.cell_counts_.tolist(), strict=True)
        return [dict(zip(("centre", "cluster", "rows"), line, strict=True)) for line in lines]

    def _check_settings(self, n_rows: int) -> int:
        """Give the size of the memory."""
        check_choice("clustering", self.clustering, ("auto", "tree", "means"))
        for name in ("n_passes", "n_selected", "n_clones"):
            check_count(name, vars(self)[name])
        check_count("n_newcomers", self.n_newcomers, least=0)
        check_amount("kept_share", self.kept_share, most=1)
        check_amount("inconsistency", self.inconsistency)
        wanted = 1 if is_auto(self.n_clusters) else check_count("n_clusters", self.n_clusters)
        usual = max(min(n_rows // 2, _USUAL_CELLS), 4 * wanted)
        room = usual if is_auto(self.max_cells) else check_count("max_cells", self.max_cells)
        if room > _MOST_CELLS:
            raise InputError(f"A network holds at most {_MOST_CELLS:,} cells, not {room:,}.")
        return room

    def _clones(
        self, antigens: np.ndarray, cells: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Every antigen's best clones, after death and suppression among them; nearest first."""
        order, radius = self.space_.order, self.suppression_radius_
        gaps, selected = nearest(antigens, cells, min(self.n_selected, len(cells)), order)
        ranks = ranked_cloning(gaps.shape[1], self.n_clones)
        gaps, rows = gaps[:, ranks], np.arange(len(antigens))
        # A clone moves towards the antigen, by a larger share the farther its parent is.
        moves = rng.random(gaps.shape) * (
            2 * gaps / np.maximum(gaps + radius, np.finfo(gaps.dtype).tiny)
        )
        best = np.argsort(np.abs(1 - moves) * gaps, axis=1)
        kept, distances, earlier = [], [], list[np.ndarray]()
        for chosen in best.T[: max(1, round(self.kept_share * len(ranks)))]:
            parents, steps = cells[selected[rows, ranks[chosen]]], moves[rows, chosen][:, None]
            steps = rng.random(parents.shape) < steps if order == HAMMING else steps
            clones = antigens - parents
            clones *= steps.astype(clones.dtype)
            clones += parents
            apart = paired(clones, antigens, rows, order)
            lives = apart <= self._death_radius()
            for sibling in earlier:
                lives &= paired(clones, sibling, rows, order) > radius
            earlier.append(clones)
            kept.append(clones[lives])
            distances.append(apart[lives])
        return np.concatenate(kept)[np.argsort(np.concatenate(distances))]

    def _death_radius(self) -> float:
        radius = self.death_radius
        return np.inf if is_auto(radius) else check_amount("death_radius", radius)

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        def find(block: np.ndarray) -> np.ndarray:
            points = self.space_.points_like(block, self.cells_)
            return np.hstack(nearest(points, self.cells_, 1, self.space_.order))

        return map_blocks(find, values, self.n_jobs, search_block_cells(values.shape[1]))

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def _check_state(self) -> None:
        require(self.cells_.ndim == 2 and len(self.cells_), "cells")
        require(
            self.cell_clusters_.shape == self.cell_counts_.shape == self.cells_.shape[:1], "cells"
        )


def suppress(cells: np.ndarray, radius: float, order: float, most: int) -> np.ndarray:
    """Keep, in turn, each cell that is farther than `radius` from those kept; up to `most`."""
    kept, start = cells[:1], 1
    while start < len(cells) and len(kept) < most:
        # Blocks grow, since ever fewer of their cells are new.
        block, start = cells[start : 2 * start + 16], 2 * start + 16
        block = block[nearest(block, kept, 1, order)[0][:, 0] > radius]
        while len(block) and len(kept) < most:
            head, block = block[:_BLOCK], block[_BLOCK:]
            clashes, lives = pairwise(head, head, order) <= radius, np.ones(len(head), dtype=bool)
            for at in np.flatnonzero(clashes.sum(axis=1) > 1):
                if lives[at]:
                    lives[at + 1 :] &= ~clashes[at, at + 1 :]
            kept = np.concatenate([kept, head[lives]])
            block = block[nearest(block, head[lives], 1, order)[0][:, 0] > radius]
    return kept[:most]


def _radius_that_fills(points: np.ndarray, room: int, order: float) -> float:
    """About the least radius at which suppression leaves no more than `room` of the points."""
    low, high = 0.0, float(pairwise(points[:1], points, order).max())
    for _ in range(40):
        middle = (low + high) / 2
        fits = len(suppress(points, middle, order, room + 1)) <= room
        low, high = (low, middle) if fits else (middle, high)
        if high <= 1.02 * low:
            break
    return high

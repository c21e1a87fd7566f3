"""What the real-valued selection detectors share: their space, match, reasons and table."""

import warnings
from typing import Any

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.checks.settings import check_amount, check_count, is_auto
from nonself.data.spaces import CellSpace, learn_space
from nonself.detectors.censoring import Draw, Survivors, censor, count_probes, mutate, self_radius
from nonself.kernels.affinity import HAMMING, depth, nearest, search_block_cells
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require
from nonself.stats.folds import Arrangement

_REFERENCE_ROWS = 1_000
_COVERAGE_DRAWS = 1_000


class SelectionDetector(BaseDetector):
    """A set of balls, `detectors_` with their `radii_`, in the space of a named distance."""

    _saved = Saved(
        None, "space_ detectors_ radii_ self_radius_ reference_ stop_reason_ is_complete_"
    )

    n_detectors: int
    self_radius: float | str
    metric: str | float
    scaling: str
    n_bins: int
    bounds: Any
    detectors_: np.ndarray
    radii_: np.ndarray
    stop_reason_: str
    is_complete_: bool
    _level = 0.0  # while folds are scored, the `_usual_strength` of each

    @property
    def _block_cells(self) -> int:  # type: ignore[override]
        return search_block_cells(len(self.schema_.names))

    def _select(self, own: np.ndarray, rng: np.random.Generator) -> None:
        """Set `detectors_`, `radii_`, `stop_reason_` and `is_complete_` from the self points."""
        raise NotImplementedError

    def _usual_strength(self) -> float:
        """The part of every score that comes from this fit's own scaling and radii."""
        return 0.0

    def _review(self, own: np.ndarray, rng: np.random.Generator) -> None:
        """Measure what is wanted of the final detectors alone, and not of each fold's."""

    def _margin(self, points: np.ndarray) -> np.ndarray:
        """Positive for exactly the points that the textbook rule calls non-self."""
        raise NotImplementedError

    def _strength(self, points: np.ndarray) -> np.ndarray:
        """The continuous score of points inside the known world."""
        return self._margin(points)

    def match(self, X: Any) -> np.ndarray:
        """The textbook verdict, True for non-self. Unlike `predict`, it holds no set rate."""
        return map_blocks(self._match, self._read(X), self.n_jobs, self._block_cells)

    def _match(self, values: np.ndarray) -> np.ndarray:
        outside = self.space_.farthest_overshoot(values) > 0
        return outside | (self._margin(self.space_.points_like(values, self.reference_)) > 0)

    def detector_table(self) -> list[dict[str, Any]]:
        """Each detector's `centre`, by column and in the table's own units, and its `radius`."""
        self._require_fitted()
        balls = zip(self.space_.rows(self.detectors_, self.schema_), self.radii_, strict=True)
        return [{"centre": centre, "radius": float(radius)} for centre, radius in balls]

    def _arrange(self, values: np.ndarray, rng: np.random.Generator) -> Arrangement:
        arrangement = super()._arrange(values, rng)
        self._rows = arrangement.rows
        return arrangement

    def _fit_and_score_unseen(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # Every fold draws the same candidates, so that its scores stand for the final detectors.
        self._seed = int(rng.integers(1 << 62))
        scores = super()._fit_and_score_unseen(values, rng)
        rows = self.__dict__.pop("_rows")
        if len(scores) < len(rows):  # the held-out rows are self too
            self._fit(values if len(rows) == len(values) else values[rows], rng)
        self._review(self.__dict__.pop("_own"), rng)
        if not self.is_complete_:
            warnings.warn(self.stop_reason_, stacklevel=2)
        # In many columns the folds' levels differ by more than their scores vary. So each score
        # was measured from its fold's level, and is now put at the final one.
        level = self.__dict__.pop("_level")
        rounding = 4 * np.spacing(np.abs(scores) + abs(level))  # a tie must not become an alarm
        return scores + level + rounding

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        check_count("n_detectors", self.n_detectors)
        self.space_: CellSpace = learn_space(
            values, self.schema_, self.metric, self.scaling, self.n_bins, self.bounds
        )
        own = self.space_.embed(values)
        self.self_radius_ = (
            self_radius(own, rng, order=self.space_.order)
            if is_auto(self.self_radius)
            else check_amount("self_radius", self.self_radius)
        )
        self._own = own
        self.reference_ = own[rng.permutation(len(own))[:_REFERENCE_ROWS]]
        self._select(own, np.random.default_rng(self._seed))
        self._level = self._usual_strength()

    def _candidate_source(self, kind: str, own: np.ndarray, rng: np.random.Generator) -> Draw:
        if kind == "uniform":
            return lambda size: self.space_.uniform(size, rng)
        return lambda size: self.space_.confine(mutate(own, size, rng))

    def _keep(self, survivors: Survivors, failure: str) -> None:
        self.detectors_, count = survivors.points, len(survivors.points)
        self.is_complete_ = count == self.n_detectors
        self.stop_reason_ = (
            f"All {count:,} detectors were found."
            if self.is_complete_
            else f"Found only {count:,} of {self.n_detectors:,} detectors in "
            f"{survivors.n_drawn:,} draws: the other candidates {failure}"
        )

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        scores = self._strength(self.space_.points_like(values, self.reference_))
        beyond = self.space_.farthest_overshoot(values)
        return np.where(beyond > 0, np.maximum(scores, 0) + beyond, scores) - self._level

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = self.space_.transform(values)
        usual = self.reference_[nearest(points, self.reference_, order=self.space_.order)[1][:, 0]]
        blame = self.space_.by_column(points - usual) + self.space_.overshoot(values)
        return blame, self.space_.inverse(usual)

    def _check_state(self) -> None:
        require(self.detectors_.shape[1:] == self.reference_.shape[1:], "detectors")
        require(self.radii_.shape == (len(self.detectors_),), "radii")


class NegativeDetector(SelectionDetector):
    """Balls that hold no self point. A row is non-self if it falls strictly inside one."""

    _saved = Saved(None, "coverage_")

    def _usual_strength(self) -> float:
        is_graded = self.space_.order != HAMMING
        return float(np.mean(self._strength(self.reference_))) if is_graded else 0.0

    def _margin(self, points: np.ndarray) -> np.ndarray:
        if not len(self.detectors_):
            return np.zeros(len(points))
        if np.ptp(self.radii_):
            return depth(points, self.detectors_, self.radii_, self.space_.order)
        return self.radii_[0] - nearest(points, self.detectors_, order=self.space_.order)[0][:, 0]

    def _review(self, own: np.ndarray, rng: np.random.Generator) -> None:
        draw, count = (
            self._candidate_source("uniform", own, rng),
            count_probes(own, _COVERAGE_DRAWS),
        )
        fresh = censor(draw, own, count, self.self_radius_, self.space_.order).points
        self.coverage_ = float(np.mean(self._margin(fresh) > 0)) if len(fresh) else float("nan")

"""Positive selection: detectors that recognise self."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_choice, check_count
from nonself.detectors.censoring import select
from nonself.detectors.textbook.selection import SelectionDetector
from nonself.kernels.affinity import nearest
from nonself.persist.archive import Saved


class PositiveSelection(SelectionDetector):
    """Keep the candidates that match self, and flag the rows that none of them matches.

    Parameters
    ----------
    n_detectors : the most detectors to keep
    self_radius : how near a detector must be to match. "auto" is the distance within which 95%
        of the self rows have another.
    candidates : "self" takes the self rows themselves (Stibor, Timmis and Eckert 2005), at random
        if there are too many. "mutated" and "uniform" draw candidates, and keep those that match.
    n_neighbors : the score is the distance to this many-th nearest detector, less the radius.
        `match` always asks the nearest alone.
    metric, scaling, n_bins, bounds : as for `NegativeSelection`
    false_alarm_rate : the share of normal rows that `predict` may flag

    Attributes
    ----------
    detectors_, radii_ : the balls, in scaled units; `detector_table()` gives the table's own
    self_radius_ : the radius in force
    stop_reason_ : why generation ended
    """

    _saved = Saved("positive-selection")

    def __init__(
        self,
        n_detectors: int = 10_000,
        *,
        self_radius: float | str = "auto",
        candidates: str = "self",
        n_neighbors: int = 5,
        metric: str | float = "euclidean",
        scaling: str = "standard",
        n_bins: int = 5,
        bounds: Any = None,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_detectors = n_detectors
        self.self_radius = self_radius
        self.candidates = candidates
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.bounds = bounds
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _select(self, own: np.ndarray, rng: np.random.Generator) -> None:
        check_choice("candidates", self.candidates, ("self", "mutated", "uniform"))
        check_count("n_neighbors", self.n_neighbors)
        if self.candidates == "self":
            self.detectors_ = own[rng.permutation(len(own))[: self.n_detectors]]
            self.stop_reason_ = f"Kept {len(self.detectors_):,} of {len(own):,} self rows."
            self.is_complete_ = True
        else:
            draw = self._candidate_source(self.candidates, own, rng)
            self._keep(
                select(
                    draw,
                    own,
                    self.n_detectors,
                    lambda gaps: gaps <= self.self_radius_,
                    self.space_.order,
                ),
                'matched no self row. Raise self_radius, or use candidates="self".',
            )
        self.radii_ = np.full(len(self.detectors_), self.self_radius_)

    def _margin(self, points: np.ndarray) -> np.ndarray:
        return self._beyond_radius(points, 1)

    def _strength(self, points: np.ndarray) -> np.ndarray:
        return self._beyond_radius(points, min(self.n_neighbors, len(self.detectors_)))

    def _beyond_radius(self, points: np.ndarray, k: int) -> np.ndarray:
        if not len(self.detectors_):
            return np.ones(len(points))
        return nearest(points, self.detectors_, k, self.space_.order)[0][:, -1] - self.self_radius_

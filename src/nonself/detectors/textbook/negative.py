"""Negative selection with detectors of one radius."""

from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice, check_count, is_auto
from nonself.detectors.censoring import Draw, censor
from nonself.detectors.textbook.selection import NegativeDetector
from nonself.kernels.affinity import HAMMING, nearest, pairwise
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved

_PILOT_DRAWS = 200


class NegativeSelection(NegativeDetector):
    """Draw random detectors, drop those that match any self row, and flag what the rest match.

    The score is how deep a row lies in its nearest detector. Random detectors cover little of a
    space of more than a few columns: prefer `ImmuneDetector` or `PositiveSelection` there.

    Parameters
    ----------
    n_detectors : how many detectors to keep
    radius : the radius of each. "auto" lets three in four of the non-self candidates survive.
    self_radius : the room kept free around each self row. "auto" is the distance within which
        95% of them have another.
    candidates : "uniform" in the known world, or "mutated" from self rows. The score then adds
        the distance to self.
    n_moves : rounds in which detectors move away from self and from each other (González and
        Dasgupta 2003). They are censored afterwards.
    step, max_age, n_neighbors : for moves: the first step size, the rounds for which a detector
        may match self before it is replaced, and how many self rows push it
    metric : "euclidean", "manhattan", "chebyshev", "mahalanobis", "hamming", or a Minkowski order
    scaling : "unit" (the training range becomes 0 to 1), "standard", "rank" or "none"
    n_bins : for "hamming", the quantile bins into which each column of numbers is cut
    bounds : (low, high) of the known world, in the table's units; outside it all is non-self.
        By default it reaches a fifth of the training range past each end.
    false_alarm_rate : the share of normal rows that `predict` may flag

    Attributes
    ----------
    detectors_, radii_ : the balls, in scaled units; `detector_table()` gives the table's own
    self_radius_ : the self radius in force
    coverage_ : the share of the non-self volume that detectors cover, from a fresh sample
    stop_reason_ : why generation ended. It is also a warning if the set could not be filled.
    """

    _saved = Saved("negative-selection")

    def __init__(
        self,
        n_detectors: int = 1_000,
        *,
        radius: float | str = "auto",
        self_radius: float | str = "auto",
        candidates: str = "uniform",
        n_moves: int = 0,
        step: float = 1.0,
        max_age: int = 5,
        n_neighbors: int = 1,
        metric: str | float = "euclidean",
        scaling: str = "unit",
        n_bins: int = 5,
        bounds: Any = None,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_detectors = n_detectors
        self.radius = radius
        self.self_radius = self_radius
        self.candidates = candidates
        self.n_moves = n_moves
        self.step = step
        self.max_age = max_age
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.bounds = bounds
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _select(self, own: np.ndarray, rng: np.random.Generator) -> None:
        check_choice("candidates", self.candidates, ("uniform", "mutated"))
        check_count("n_moves", self.n_moves, least=0)
        order, draw = self.space_.order, self._candidate_source(self.candidates, own, rng)
        radius = self._choose_radius(draw, own)
        moved = self._move(draw, own, radius) if self.n_moves else own[:0]

        def moved_first(size: int) -> np.ndarray:
            nonlocal moved
            ready, moved = moved[:size], moved[size:]
            return np.concatenate([ready, draw(size - len(ready))])

        self._keep(
            censor(moved_first, own, self.n_detectors, radius + self.self_radius_, order),
            "matched self. Lower radius or self_radius.",
        )
        self.radii_ = np.full(len(self.detectors_), radius)

    def _strength(self, points: np.ndarray) -> np.ndarray:
        if self.candidates == "uniform" or not len(self.detectors_):
            return self._margin(points)
        # Mutants hug self, so by their depth alone a far row would look the most normal.
        return (
            self._margin(points) + nearest(points, self.reference_, 1, self.space_.order)[0][:, 0]
        )

    def _choose_radius(self, draw: Draw, own: np.ndarray) -> float:
        if not is_auto(self.radius):
            return check_amount("radius", self.radius)
        pilot = censor(draw, own, _PILOT_DRAWS, self.self_radius_, self.space_.order)
        room = pilot.clearances - self.self_radius_
        # Just short of the quartile, so that where distances tie those candidates survive.
        return 0.999 * float(np.quantile(room, 0.25, method="lower")) if len(room) else 0.0

    def _move(self, draw: Draw, own: np.ndarray, radius: float) -> np.ndarray:
        if self.space_.order == HAMMING:
            raise InputError('Detectors cannot move under metric="hamming": set n_moves=0.')
        check_count("max_age", self.max_age, least=0)
        check_count("n_neighbors", self.n_neighbors)
        steps = check_amount("step", self.step) * np.exp(
            -4 * np.arange(self.n_moves) / self.n_moves
        )
        centres, ages = draw(self.n_detectors), np.zeros(self.n_detectors, dtype=np.intp)
        for step in steps:
            gaps, near = nearest(centres, own, min(self.n_neighbors, len(own)), self.space_.order)
            in_self = np.median(gaps, axis=1) < radius + self.self_radius_
            away_from = np.where(
                in_self[:, None], own[near].mean(axis=1), self._crowd(centres, radius)
            )
            centres = self.space_.confine(centres + step * (centres - away_from))
            too_old = in_self & (ages > self.max_age)
            centres[too_old] = draw(int(too_old.sum()))
            ages = np.where(in_self & ~too_old, ages + 1, 0)
        return centres

    def _crowd(self, centres: np.ndarray, radius: float) -> np.ndarray:
        """For each detector, the mean of all detectors weighted by their overlap with it."""

        def weighted_mean(block: np.ndarray) -> np.ndarray:
            weights = np.exp(-0.5 * (pairwise(block, centres, self.space_.order) / radius) ** 2)
            return weights @ centres / weights.sum(axis=1, keepdims=True)

        return map_blocks(weighted_mean, centres, block_cells=0) if radius else centres

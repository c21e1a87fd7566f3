"""Ant colonies: ants walk by pheromone and nearness, and short tours lay more pheromone."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_count
from nonself.optimize.loop import Seeker
from nonself.optimize.tours import kernels
from nonself.optimize.tours.candidates import pick_candidates
from nonself.optimize.tours.problem import TourProblem

MAX_ANT_SYSTEM_PLACES = 2_000
#: The most 3-opt moves that the local search chains.
DEPTH = 10
#: The search ends once this many colonies have ended on the shortest length.
ENOUGH_AGREEMENT = 10


class Colony(Seeker):
    """What the colonies share. `trails[a, k]` is the pheromone from a to `near[a, k]`.

    `spots` holds the coordinates or distances that ants walk on, and the row there of each place.
    """

    def __init__(
        self,
        problem: TourProblem,
        rng: np.random.Generator,
        spots: tuple[np.ndarray, np.ndarray],
        n_ants: int,
        alpha: float,
        beta: float,
        evaporation: float,
    ) -> None:
        self.problem, self.rng, self.n_ants = problem, rng, check_count("n_ants", n_ants)
        self.alpha, self.beta = check_amount("alpha", alpha, 10), check_amount("beta", beta, 10)
        self.evaporation = check_amount("evaporation", evaporation, 1)
        self.places, self._spot_of_place = spots
        self.size = len(self.places)
        # TSPLIB's GEO charges even for a leg between two places on one spot.
        self._toll = (problem.size - self.size) * kernels.distance(self.places, problem.rule, 0, 0)
        self.best_tour = np.arange(self.size, dtype=np.int32)
        self._follow(self.best_tour)

    @abstractmethod
    def step(self) -> None:
        """Send out one generation of ants, and renew the pheromone."""

    def findings(self) -> dict[str, Any]:
        """The best tour from place 0. If either way round will do, the lower neighbour is next."""
        tour = self.best_tour.argsort()[self._spot_of_place].argsort(kind="stable")
        tour = np.roll(tour, -tour.argmin())
        if self.problem.symmetric and len(tour) > 2 and tour[1] > tour[-1]:
            tour[1:] = tour[:0:-1].copy()
        return {"tour": tour, "length": self.problem.length(tour)}

    def _consider(self, near: np.ndarray) -> None:
        self.near = near
        self._lengths = kernels.distances_to(self.places, self.problem.rule, near)
        # Relative to each place's nearest other spot, so that no power of it overflows.
        unit = np.where(self._lengths > 0, self._lengths, np.inf).min(axis=1, initial=1e200)
        self._nearness = np.maximum(self._lengths / unit[:, None], 0.1) ** -self.beta

    def _follow(self, tour: np.ndarray) -> None:
        self._guide, self._where = tour, np.empty_like(tour)
        self._where[tour] = np.arange(len(tour))

    def _walk(self, appeal: np.ndarray, max_departures: int) -> np.ndarray:
        problem, draws = self.problem, self.rng.random(self.size)
        ground = self.places, problem.rule, problem.symmetric, self.near
        return kernels.walk(*ground, appeal, self._guide, self._where, max_departures, draws)

    def _measure(self, tour: np.ndarray) -> float:
        length = self._toll + kernels.length_of(self.places, self.problem.rule, tour)
        if length < kernels.SHORTER * self.best_loss:
            self.best_tour, self.best_loss = tour, length
        self.n_evaluations += 1
        return length


class AntSystem(Colony):
    """The plain Ant System (Dorigo, Maniezzo and Colorni), for study.

    Every ant lays 1 / its tour's length on each leg. Its findings add the matrix `pheromone`.

    Parameters
    ----------
    n_ants : ants in each generation. By default one for each place, up to 100.
    alpha, beta : a step is drawn in proportion to pheromone^alpha / distance^beta.
    evaporation : the share of all pheromone that goes in each generation.
    """

    def __init__(
        self,
        problem: TourProblem,
        rng: np.random.Generator,
        *,
        n_ants: int | None = None,
        alpha: float = 1.0,
        beta: float = 5.0,
        evaporation: float = 0.5,
    ) -> None:
        size = problem.size
        if size > MAX_ANT_SYSTEM_PLACES:
            raise InputError(
                f"The plain Ant System is limited to {MAX_ANT_SYSTEM_PLACES:,} places. "
                "Use the default method."
            )
        n_ants = min(size, 100) if n_ants is None else n_ants
        spots = problem.places, np.arange(size)
        super().__init__(problem, rng, spots, n_ants, alpha, beta, evaporation)
        self._consider(np.tile(self.best_tour, (size, 1)))
        self.trails = 1 - np.eye(size)

    def step(self) -> None:
        appeal = (self.trails / (self.trails.max() or 1)) ** self.alpha * self._nearness
        laid = np.zeros_like(self.trails)
        for _ in range(self.n_ants):
            tour = self._walk(appeal, self.size)
            laid[tour, np.roll(tour, -1)] += 1 / (self._measure(tour) or 1)
        if not self.n_generations:  # start level with what one generation lays on a common leg
            self.trails *= self.n_ants / (self.best_loss or 1)
        self.trails *= 1 - self.evaporation
        self.trails += laid + laid.T if self.problem.symmetric else laid
        self.n_generations += 1

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"pheromone": self.trails.copy()}


class MaxMinAnts(Colony):
    """MAX-MIN Ant System (Stützle and Hoos) with candidate lists and local search.

    Only the colony's best tour lays pheromone, which stays between two bounds, and a colony that
    stalls starts afresh. As in Skinderowicz's Focused ACO, an ant leaves that tour only a few
    times, so that the local search has little to mend.

    Parameters
    ----------
    n_ants, alpha, beta, evaporation : as for `AntSystem`.
    n_candidates : the places that an ant or a move considers next.
    local_search : shorten each ant's tour by chains of 3-opt moves.
    max_departures : the new legs after which an ant follows the best tour. None is no limit.
    """

    def __init__(
        self,
        problem: TourProblem,
        rng: np.random.Generator,
        *,
        n_ants: int = 10,
        alpha: float = 1.0,
        beta: float = 2.0,
        evaporation: float = 0.2,
        n_candidates: int = 8,
        local_search: bool = True,
        max_departures: int | None = 8,
    ) -> None:
        super().__init__(problem, rng, _distinct_spots(problem), n_ants, alpha, beta, evaporation)
        self.local_search = local_search
        self.max_departures = check_count("max_departures", max_departures or self.size)
        self._consider(
            pick_candidates(self.places, problem.rule, check_count("n_candidates", n_candidates))
        )
        #: The bounds of the pheromone are this and 1.
        self.least_trail = max(0.5 / self.size, 0.002)
        self._endings: list[float] = []
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.trails = np.ones(self.near.shape)
        self._successors = np.full(self.size, -1, np.int32)
        self._guide_length, self._idle = np.inf, 0

    def step(self) -> None:
        problem, appeal = self.problem, self.trails**self.alpha * self._nearness
        ground = self.places, problem.rule, problem.symmetric, self.near, self._lengths
        self._idle += 1
        for _ in range(self.n_ants):
            is_first = self._guide_length == np.inf
            tour = self._walk(appeal, self.size if is_first else self.max_departures)
            if self.local_search:
                kernels.improve(*ground, self._successors, tour, DEPTH)
            length = self._measure(tour)
            if length < kernels.SHORTER * self._guide_length:
                self._idle = 0
            if length <= self._guide_length:  # a tie lets the colony drift across a plateau
                self._follow(tour)
                self._successors[tour], self._guide_length = np.roll(tour, -1), length
        self._lay_pheromone()
        self.n_generations += 1
        if self._idle > 20 + 0.3 * self.size:
            self._endings.append(self._guide_length)
            agreed = sum(kernels.SHORTER * length <= self.best_loss for length in self._endings)
            if agreed >= ENOUGH_AGREEMENT:
                self.conclusion = f"{agreed} colonies ended on the same length."
            self._start_afresh()

    def _lay_pheromone(self) -> None:
        is_leg = self.near == self._successors[:, None]
        if self.problem.symmetric:
            is_leg |= self.near == self._guide[self._where - 1, None]
        self.trails += self.evaporation * (is_leg - self.trails)
        np.maximum(self.trails, self.least_trail, out=self.trails)


def _distinct_spots(problem: TourProblem) -> tuple[np.ndarray, np.ndarray]:
    """Merge places that share coordinates, which would otherwise fill each other's candidates."""
    if problem.rule == kernels.MATRIX:
        return problem.places, np.arange(problem.size)
    spots, spot_of_place = np.unique(problem.places, axis=0, return_inverse=True)
    # Numbering neighbours alike keeps them together in memory, and makes a fair first guide.
    order = KDTree(spots).indices
    return spots[order], order.argsort()[spot_of_place.ravel()]

"""A genetic algorithm: selection, crossover, mutation and elitism."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_choice, check_count
from nonself.optimize import clonal
from nonself.optimize.populations import PrincipalAxes, Stagnation
from nonself.optimize.search import Search


class Genetic(Search):
    """Each generation is the elite of the last, and children of selected pairs.

    Parameters
    ----------
    population : the number of individuals.
    elite_share : the share of the best that is carried over unchanged.
    selection : "tournament" takes the best of `tournament_size`; "roulette" draws by fitness.
    crossover : "blend" draws each gene around the parents' values, up to their distance beyond
        either (BLX-1); "uniform" takes it from either parent; "one-point" joins a head to a tail.
    mutation_rate : each gene's chance to mutate. By default 0.3 / n if real, else 1 / n.
    learn_axes : blend along the principal axes of the better half, if there are at most 100
        variables and all are real. False blends along the variables.
    restart : start a new population when this one has collapsed.

    The rest are those of `Search`.
    """

    def __init__(
        self,
        bounds: Any,
        *,
        population: int = 100,
        elite_share: float = 0.3,
        selection: str = "tournament",
        tournament_size: int = 5,
        crossover: str = "blend",
        mutation_rate: float | None = None,
        learn_axes: bool = True,
        restart: bool = True,
        **common: Any,
    ) -> None:
        super().__init__(bounds, **common)
        self.population = check_count("population", population, 2)
        n_elite = int(np.ceil(check_amount("elite_share", elite_share, 1) * self.population))
        self.n_elite = min(n_elite, self.population - 1)
        self.selection = check_choice("selection", selection, ("tournament", "roulette"))
        self.tournament_size = check_count("tournament_size", tournament_size)
        self.crossover = check_choice("crossover", crossover, ("blend", "uniform", "one-point"))
        self.mutation_rates = np.where(self.space.discrete, 1, 0.3) / self.space.size
        if mutation_rate is not None:
            self.mutation_rates[:] = check_amount("mutation_rate", mutation_rate, 1)
        self.learn_axes, self.restart = learn_axes and crossover == "blend", restart
        self._start_over()

    def _start_over(self) -> None:
        #: The population, best first.
        self.genes, self.losses = np.empty((0, self.space.size)), np.empty(0)
        self._axes = PrincipalAxes.of(self.space, self.learn_axes)
        self._stagnation = Stagnation(self.space)

    def _propose(self) -> np.ndarray:
        if not len(self.genes):
            return self._newcomers(self.population)
        mothers, fathers = self.genes[self._select((2, self.population - self.n_elite))]
        children = self._cross(mothers, fathers)
        chosen = self.rng.random(children.shape) < self.mutation_rates
        return self.space.shift(children, chosen * clonal.random_steps(children.shape, self.rng))

    def _select(self, shape: tuple[int, int]) -> np.ndarray:
        if self.selection == "tournament":
            entrants = self.rng.integers(self.population, size=(self.tournament_size, *shape))
            return entrants.min(axis=0)
        shares = clonal.fitness(self.losses) + 1e-12
        return self.rng.choice(self.population, shape, p=shares / shares.sum())

    def _cross(self, mothers: np.ndarray, fathers: np.ndarray) -> np.ndarray:
        if self.crossover == "one-point":
            cuts = self.rng.integers(1, max(2, self.space.size), (len(mothers), 1))
            return np.where(np.arange(self.space.size) < cuts, mothers, fathers)
        if self.crossover == "uniform":
            return np.where(self.rng.random(mothers.shape) < 0.5, mothers, fathers)
        shares, gaps = self.rng.uniform(-1, 2, mothers.shape), fathers - mothers
        if self._axes is None:
            return (mothers + shares * gaps).clip(0, 1)
        rotation = self._axes.rotation
        return (mothers + (shares * (gaps @ rotation)) @ rotation.T).clip(0, 1)

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        genes = np.concatenate([genes, self.genes[: self.n_elite]])
        losses = np.concatenate([losses, self.losses[: self.n_elite]])
        order = losses.argsort(kind="stable")
        self.genes, self.losses = genes[order], losses[order]
        if self.restart and self._stagnation.is_over(self.losses, self.best_loss):
            self._start_over()
        elif self._axes and self.n_generations % 2 == 0:
            self._axes.update(self.genes[: self.population // 2])

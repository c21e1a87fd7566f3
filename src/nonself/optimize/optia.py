"""opt-IA (Cutello, Nicosia and Pavone): clonal selection in which cells age and die."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_choice, check_count
from nonself.optimize import clonal
from nonself.optimize.search import Search


class OptIA(Search):
    """Clone, hypermutate, age, keep the best and fill the gaps with random newcomers.

    Parameters
    ----------
    population : the number of cells.
    n_clones : clones for each cell.
    cloning : "static" gives every cell as many, "proportional" shares them out by fitness, and
        "probabilistic" makes each with `clone_probability`.
    mutation : "inverse" changes floor(n exp(-decay fitness)) + 1 of the n genes, and "per-gene"
        changes each with `mutation_rate`, by default 1 / n.
    decay : by default 3.3, or with whole-number variables ln(n) + 1.
    aging : "static" removes every cell older than `max_age`, and "elitist" spares the best.
    n_newcomers : how many of the worst cells give way to random ones in each generation.

    The rest are those of `Search`.
    """

    def __init__(
        self,
        bounds: Any,
        *,
        population: int = 5,
        n_clones: int = 3,
        cloning: str = "static",
        clone_probability: float = 0.5,
        mutation: str = "inverse",
        decay: float | None = None,
        mutation_rate: float | None = None,
        aging: str = "elitist",
        max_age: int = 15,
        n_newcomers: int = 0,
        **common: Any,
    ) -> None:
        super().__init__(bounds, **common)
        self.population = check_count("population", population)
        self.n_clones = check_count("n_clones", n_clones)
        self.cloning = check_choice("cloning", cloning, ("static", "proportional", "probabilistic"))
        self.clone_probability = check_amount("clone_probability", clone_probability, 1)
        self.mutation = check_choice("mutation", mutation, ("inverse", "per-gene"))
        self.decay = clonal.check_decay(decay, self.space, 3.3)
        rate = 1 / self.space.size if mutation_rate is None else mutation_rate
        self.mutation_rate = check_amount("mutation_rate", rate, 1)
        self.aging = check_choice("aging", aging, ("static", "elitist"))
        self.max_age = check_count("max_age", max_age)
        self.n_newcomers = check_count("n_newcomers", n_newcomers, 0)
        check_amount("n_newcomers", n_newcomers, self.population - 1)
        self.cells, self.losses = np.empty((0, self.space.size)), np.empty(0)
        self.ages = self._parents = np.empty(0, int)
        self._mutation = clonal.Hypermutation(self.space, self.rng)

    def _propose(self) -> np.ndarray:
        newcomers = self._newcomers(self.population - len(self.cells))
        if not len(self.cells):
            self._parents = np.empty(0, int)
            return newcomers
        fit = clonal.fitness(self.losses)
        self._parents = self._clone(fit)
        if self.mutation == "inverse":
            chosen = clonal.counted_genes(fit[self._parents], self.space.size, self.decay, self.rng)
        else:
            rates = np.full(len(self._parents), self.mutation_rate)
            chosen = clonal.chance_genes(rates, self.space.size, self.rng)
        clones = self._mutation.apply(self.cells[self._parents], chosen)
        return np.concatenate([clones, newcomers])

    def _clone(self, fit: np.ndarray) -> np.ndarray:
        if self.cloning == "static":
            return clonal.static_cloning(len(fit), self.n_clones)
        if self.cloning == "proportional":
            return clonal.share_out(fit, len(fit) * self.n_clones)
        return clonal.probabilistic_cloning(
            len(fit), self.n_clones, self.clone_probability, self.rng
        )

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        parents, n_clones = self._parents, len(self._parents)
        ages = clonal.inherit_ages(self.ages[parents], self.losses[parents], losses[:n_clones])
        self._mutation.remember(genes[:n_clones][losses[:n_clones] < self.losses[parents]])
        # Clones come first, so that they win ties and can drift across a plateau.
        cells = np.concatenate([genes, self.cells])
        ages = np.concatenate([ages, np.zeros(len(genes) - n_clones, int), self.ages])
        losses = np.concatenate([losses, self.losses])
        ages, alive = clonal.grow_older(ages, losses, self.max_age, self.aging == "elitist")
        order = losses.argsort(kind="stable")
        kept = order[alive[order]][: self.population - self.n_newcomers]
        self.cells, self.losses, self.ages = cells[kept], losses[kept], ages[kept]

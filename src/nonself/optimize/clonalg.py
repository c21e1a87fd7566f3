"""CLONALG (de Castro and Von Zuben): better cells are cloned more and mutated less."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_count, check_positive
from nonself.optimize import clonal
from nonself.optimize.search import Search


class Clonalg(Search):
    """Clone the best cells by rank, mutate by fitness, keep the best and replace the worst.

    Parameters
    ----------
    population : the number of cells, N.
    n_selected : how many of the best are cloned. By default all.
    clone_factor : the cell of rank i gets round(clone_factor N / i) clones.
    decay : each gene mutates with probability exp(-decay fitness). By default 1, or with
        whole-number variables ln(n) + 1.
    n_newcomers : how many of the worst cells give way to random ones in each generation.

    The rest are those of `Search`.
    """

    def __init__(
        self,
        bounds: Any,
        *,
        population: int = 20,
        n_selected: int | None = None,
        clone_factor: float = 0.5,
        decay: float | None = None,
        n_newcomers: int = 1,
        **common: Any,
    ) -> None:
        super().__init__(bounds, **common)
        self.population = check_count("population", population)
        selected = check_count("n_selected", population if n_selected is None else n_selected)
        check_amount("n_selected", selected, self.population, least=1)
        clones = check_positive("clone_factor", clone_factor) * self.population
        self.decay = clonal.check_decay(decay, self.space, 1.0)
        self.n_newcomers = check_count("n_newcomers", n_newcomers, 0)
        check_amount("n_newcomers", n_newcomers, self.population - 1)
        #: The cells, best first.
        self.cells, self.losses = np.empty((0, self.space.size)), np.empty(0)
        self._parents = clonal.ranked_cloning(min(selected, self.population - n_newcomers), clones)
        self._mutation = clonal.Hypermutation(self.space, self.rng)

    def _propose(self) -> np.ndarray:
        if not len(self.cells):
            return self._newcomers(self.population)
        rates = np.exp(-self.decay * clonal.fitness(self.losses)[self._parents])
        chosen = clonal.chance_genes(rates, self.space.size, self.rng)
        clones = self._mutation.apply(self.cells[self._parents], chosen)
        return np.concatenate([clones, self._newcomers(self.n_newcomers)])

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        if len(self.cells):
            improved = losses[: len(self._parents)] < self.losses[self._parents]
            self._mutation.remember(genes[: len(improved)][improved])
        cells, losses = np.concatenate([genes, self.cells]), np.concatenate([losses, self.losses])
        kept = losses.argsort(kind="stable")[: self.population - self.n_newcomers]
        self.cells, self.losses = cells[kept], losses[kept]

"""The default search: lineages that adapt, age and die, and a memory that outlives them."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_count
from nonself.optimize.adaptive import AdaptiveLineage, usual_clones
from nonself.optimize.pointwise import PointLineage
from nonself.optimize.search import Search

MAX_CLONES = 2000


class ImmuneSearch(Search):
    """Clonal search whose hypermutation learns its step size and shape, as CMA-ES does.

    One lineage lives at a time. When it ages out, its best cell is remembered and another starts.

    Parameters
    ----------
    population : clones in each generation of the first lineage. By default 4 + 3 ln(variables).
    step : the first mutation size, as a share of each variable's range. Lower it to refine `x0`.

    The rest are those of `Search`.
    """

    def __init__(
        self, bounds: Any, *, population: int | None = None, step: float = 0.2, **common: Any
    ) -> None:
        super().__init__(bounds, **common)
        usual = usual_clones(self.space.size)
        self.population = check_count("population", usual if population is None else population, 4)
        self.step = check_amount("step", step, 1, least=1e-12)
        start = self._birthplace() if self.x0 is None else self.space.encode(self.x0)
        self._memory, self._memory_loss = start, np.inf
        self._broad_clones = self.population
        self._spent = dict.fromkeys(("broad", "local", "point", "polish"), 0)
        self._kind = "local"
        self._lineage: AdaptiveLineage | PointLineage = self._adaptive(start, step, self.population)

    def _propose(self) -> np.ndarray:
        return self._lineage.propose(self.rng)

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        self._spent[self._kind] += len(genes)
        if not self._lineage.learn(genes, losses, self.best_loss):
            self._succeed()

    def _succeed(self) -> None:
        """Follow up a new record, or else restart: broad and local lineages share the rest."""
        improved = self._lineage.best_loss < self._memory_loss
        if improved:
            self._memory, self._memory_loss = self._lineage.best_genes, self._lineage.best_loss
        spent = self._spent
        if improved and self._kind == "point":
            self._kind = "polish"
            self._lineage = self._adaptive(self._memory, 0.002, self.population)
        elif improved and spent["point"] <= 0.1 * self.n_evaluations:
            self._kind = "point"
            self._lineage = PointLineage(self._memory, self._memory_loss, self.space, self.rng)
        elif spent["broad"] <= spent["local"]:
            self._kind = "broad"
            self._broad_clones = min(3 * self._broad_clones, max(MAX_CLONES, self.population))
            self._lineage = self._adaptive(self._birthplace(), 0.2, self._broad_clones)
        else:
            self._kind = "local"
            step = 0.2 * 10 ** (-2 * self.rng.random())
            self._lineage = self._adaptive(self._birthplace(), step, self.population)

    def _birthplace(self) -> np.ndarray:
        return self.rng.uniform(0.1, 0.9, self.space.size)

    def _adaptive(self, genes: np.ndarray, step: float, n_clones: int) -> AdaptiveLineage:
        return AdaptiveLineage(genes, float(step), n_clones, self.space.grain)

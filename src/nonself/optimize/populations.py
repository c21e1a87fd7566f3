"""What the swarm and the genetic search read from a population: its directions and its end."""

import numpy as np

from nonself.optimize.space import Box

#: With more genes than this, a population is too small to show its directions.
MAX_GENES = 100


class PrincipalAxes:
    """The directions in which good candidates have lain lately, as the columns of `rotation`.

    Random factors drawn along them, and not along the variables, can follow a slanted valley.
    """

    def __init__(self, n_genes: int) -> None:
        self.rotation = np.eye(n_genes)
        self._scatter = np.zeros((n_genes, n_genes))
        self._memory = max(0.7, 1 - 3 / n_genes)
        self._n_updates = 0

    @classmethod
    def of(cls, space: Box, wanted: bool) -> PrincipalAxes | None:
        """None where directions mean nothing or cannot be learned."""
        useful = wanted and space.size <= MAX_GENES and not space.discrete.any()
        return cls(space.size) if useful else None

    def update(self, genes: np.ndarray) -> None:
        centred = genes - genes.sum(axis=0) / len(genes)
        scatter = centred.T @ centred
        self._scatter = self._memory * self._scatter + scatter / max(scatter.trace(), 1e-300)
        self._n_updates += 1
        if self._n_updates % (1 + len(scatter) // 8) == 0:  # with more genes it changes more slowly
            self.rotation = np.ascontiguousarray(np.linalg.eigh(self._scatter)[1])


class Stagnation:
    """Tells when a population's better half has stayed level for so long that it should restart."""

    def __init__(self, space: Box) -> None:
        # Whole numbers tie often, and need time to try each neighbour.
        self._patience = 3 + 2 * int(space.discrete.sum())
        self._level_for = 0

    def is_over(self, ranked_losses: np.ndarray, record: float) -> bool:
        best, middle = float(ranked_losses[0]), float(ranked_losses[len(ranked_losses) // 2])
        is_level = middle - best <= max(1e-13 * abs(best), 0.003 * (best - record))
        self._level_for = self._level_for + 1 if is_level else 0
        return self._level_for >= self._patience

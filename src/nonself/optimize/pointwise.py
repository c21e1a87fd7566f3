"""A lineage that changes one gene at a time, and joins the changes that helped."""

import numpy as np
from scipy.special import ndtri

from nonself.optimize.space import Box

MAX_CLONES = 64
#: Failed tries for each gene before the lineage dies, and how far success may stretch that.
PATIENCE, MAX_STRETCH = 40, 8
#: The spread of the far steps, and the least step that counts as a jump to another valley.
REACH, JUMP = 0.1, 0.02
GOLDEN = (5**0.5 - 1) / 2


class PointLineage:
    """Point mutations of one cell.

    It finds what a cloud of clones cannot: a better valley along a single variable, or the next
    level of a whole number.
    """

    def __init__(
        self, genes: np.ndarray, loss: float, space: Box, rng: np.random.Generator
    ) -> None:
        self.best_genes, self.best_loss = genes, loss
        self._space = space
        self._n_clones = min(MAX_CLONES, 4 * space.size)
        self._phases = rng.random(space.size)
        self._age = self._n_tried = self._n_jumps = 0
        self._columns = np.empty(0, int)
        self._joined: np.ndarray | None = None

    def propose(self, rng: np.random.Generator) -> np.ndarray:
        if self._joined is not None:
            return self._joined
        rows = np.arange(self._n_clones)
        turns, columns = np.divmod(self._n_tried + rows, self._space.size)
        self._columns, self._n_tried = columns, self._n_tried + len(rows)
        # Unlike random draws, the golden sequence leaves no gap for a narrow valley to hide in.
        steps = REACH * ndtri((self._phases[columns] + GOLDEN * turns) % 1)
        if self._n_jumps or self._space.discrete.any():  # some steps settle into the new valleys
            is_fine, depth = rng.random((2, len(rows)))
            steps *= np.where(is_fine < 0.25, 10 ** (-1 - 2 * depth), 1)
        clones = np.tile(self.best_genes, (len(rows), 1))
        clones[rows, columns] = self._space.shift(self.best_genes[columns], steps, columns)
        return clones

    def learn(self, genes: np.ndarray, losses: np.ndarray, record: float) -> bool:
        """Take in the clones' losses, and say whether the lineage lives on."""
        helped = np.flatnonzero(losses < self.best_loss)
        helped = helped[losses[helped].argsort(kind="stable")]
        self._age += len(genes)
        was_joined, self._joined = self._joined is not None, None
        if len(helped):
            best = genes[helped[0]]
            if n_jumps := int((np.abs(best - self.best_genes) > JUMP).sum()):
                self._age, self._n_jumps = 0, self._n_jumps + n_jumps
            if not was_joined and len(set((columns := self._columns[helped]).tolist())) > 1:
                joined = best.copy()
                joined[columns[::-1]] = genes[helped, columns][::-1]
                self._joined = joined[None]
            self.best_genes, self.best_loss = best, float(losses[helped[0]])
        size = self._space.size
        return self._age < PATIENCE * min(size + 10 * self._n_jumps, MAX_STRETCH * size)

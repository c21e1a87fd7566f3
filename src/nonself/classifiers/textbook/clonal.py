"""Classification by memory cells that CLONALG matures."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_count
from nonself.classifiers.textbook.memory import MOST_ANTIGENS, MemoryClassifier
from nonself.kernels.affinity import HAMMING, nearest, paired
from nonself.optimize.clonal import chance_genes, fitness, share_out
from nonself.persist.archive import Saved


class ClonalClassifier(MemoryClassifier):
    """Mature a population of memory cells for each class, by clonal selection.

    This is CLONALG in its multimodal form (de Castro and Von Zuben 2002). A cell's affinity is its
    nearness to the rows of its class that it binds, that is, to which it is the nearest cell.

    Parameters
    ----------
    max_cells : the size of the memory. "auto" is half of the rows, and at most 1,000.
    n_generations, n_clones : how long cells mature, and how many clones each makes at a time
    decay : a gene mutates with chance exp(-decay * affinity), for affinity scaled from 0 to 1
    newcomer_share : the share of cells, those that bind fewest rows, replaced in a generation
    vote : "learned" gives each cell a fitted strength for each class, fading with distance.
        "nearest" is the textbook vote of the `n_neighbors` nearest cells.
    metric, scaling, n_bins : as for `NegativeSelection`

    Attributes
    ----------
    cells_, cell_classes_ : the memory in scaled units, and each cell's position in `classes_`.
        `cell_table()` gives both in the table's own terms.
    """

    _saved = Saved("clonal-classifier")

    def __init__(
        self,
        max_cells: int | str = "auto",
        *,
        n_generations: int = 10,
        n_clones: int = 5,
        decay: float = 2.5,
        newcomer_share: float = 0.02,
        vote: str = "learned",
        n_neighbors: int = 3,
        metric: str | float = "manhattan",
        scaling: str = "rank",
        n_bins: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_cells = max_cells
        self.n_generations = n_generations
        self.n_clones = n_clones
        self.decay = decay
        self.newcomer_share = newcomer_share
        self.vote = vote
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _remember(
        self, antigens: np.ndarray, codes: np.ndarray, room: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        check_count("n_generations", self.n_generations, least=0)
        check_count("n_clones", self.n_clones)
        check_amount("decay", self.decay)
        check_amount("newcomer_share", self.newcomer_share, most=1)
        sizes = np.bincount(codes)
        shared = share_out(sizes - 1.0, room - len(sizes))
        quotas = 1 + np.bincount(shared, minlength=len(sizes))
        cells = []
        for code, quota in enumerate(quotas.tolist()):
            rows = np.flatnonzero(codes == code)[: quota * max(1, MOST_ANTIGENS // room)]
            cells.append(self._mature(antigens[rows], quota, rng))
        return np.concatenate(cells), np.arange(len(sizes)).repeat([len(one) for one in cells])

    def _mature(self, antigens: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        cells, order = antigens[:count].copy(), self.space_.order
        for generation in range(self.n_generations):
            distances, owners = (found[:, 0] for found in nearest(antigens, cells, 1, order))
            bound = np.bincount(owners, minlength=len(cells))
            losses = np.bincount(owners, distances, len(cells))
            rates = np.exp(-self.decay * fitness(losses / np.maximum(bound, 1)))
            by_owner, firsts, parents = np.argsort(owners), bound.cumsum() - bound, cells.copy()
            for _ in range(self.n_clones):
                # A gene moves part of the way to its value in one of the rows that the cell binds.
                guides = antigens[by_owner.take(firsts + rng.integers(bound.clip(1)), mode="clip")]
                steps = 1 if order == HAMMING else rng.random((len(cells), 1))
                steps = steps * chance_genes(rates, cells.shape[1], rng)
                clones = (parents + steps * (guides - parents)).astype(cells.dtype, copy=False)
                tried = np.bincount(owners, paired(antigens, clones, owners, order), len(cells))
                better = tried < losses
                cells[better], losses[better] = clones[better], tried[better]
            if generation < self.n_generations - 1:
                idle = np.argsort(bound, kind="stable")[: int(self.newcomer_share * len(cells))]
                cells[idle] = antigens[rng.integers(len(antigens), size=len(idle))]
        return cells

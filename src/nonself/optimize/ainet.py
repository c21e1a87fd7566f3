"""opt-aiNet (de Castro and Timmis): a network of cells, each of which holds one optimum."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_count, check_positive
from nonself.optimize import clonal
from nonself.optimize.search import Search

#: Shares of `step`: a cell with smaller steps has stalled, or has come to rest on an optimum.
STALLED, AT_REST = 0.005, 1e-5
MAX_ROUND = 100


class OptAiNet(Search):
    """Cells climb alone. When they stall, close ones suppress each other and newcomers join.

    Its findings add `optima` and `optimum_values`: the distinct cells at rest, best first.

    Parameters
    ----------
    population : the first number of cells.
    n_clones : clones for each cell.
    step : a clone moves by at most step exp(-fitness) N(0, 1), as a share of each variable's
        range. Unlike the paper's, a cell's steps shrink as it closes in.
    radius : of cells closer than this, with each range scaled to 1, only the best stays.
    newcomer_share : random cells added after suppression, as a share of those left.
    max_cells : the most cells that suppression leaves, and so the most optima.

    The rest are those of `Search`.
    """

    evaluations_per_variable = 10_000

    def __init__(
        self,
        bounds: Any,
        *,
        population: int = 20,
        n_clones: int = 10,
        step: float = 0.05,
        radius: float = 0.05,
        newcomer_share: float = 0.4,
        max_cells: int = 200,
        **common: Any,
    ) -> None:
        super().__init__(bounds, **common)
        self.n_clones, self.max_cells = (
            check_count("n_clones", n_clones),
            check_count("max_cells", max_cells),
        )
        self.step, self.radius = check_positive("step", step), check_positive("radius", radius)
        self.newcomer_share = check_amount("newcomer_share", newcomer_share, 10)
        self.points, self.losses = np.empty((0, self.space.size)), np.empty(0)
        self._sizes, self._active = np.empty(0), np.empty(0, int)
        self._ladder = np.geomspace(1, 0.2, self.n_clones)
        # Whole numbers fail often, and need time to try each neighbour.
        self._shrink = 0.25 ** (10 / (10 + self.space.discrete.sum()))
        self._n_wanted = check_count("population", population)
        self._round = 0

    def _propose(self) -> np.ndarray:
        if self._n_wanted:
            return self._newcomers(self._n_wanted)
        active = self._active = np.flatnonzero(self._sizes > AT_REST * self.step)
        parents = active.repeat(self.n_clones)
        sizes = np.minimum(self._sizes, self.step * np.exp(-clonal.fitness(self.losses)))
        sizes = np.outer(sizes[active], self._ladder).reshape(-1, 1)
        steps = sizes * self.rng.standard_normal((len(parents), self.space.size))
        # A whole number moves by a level or not at all, so only some of them move.
        still = self.rng.random(steps.shape) * (1 + self.space.discrete.sum()) > 1
        steps[still & self.space.discrete] = 0
        return self.space.shift(self.space.encode(self.points)[parents], steps)

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        points = self.space.decode(genes)
        if self._n_wanted:
            self.points = np.concatenate([self.points, points])
            self.losses = np.concatenate([self.losses, losses])
            self._sizes = np.concatenate([self._sizes, np.full(len(genes), self.step)])
            self._n_wanted = self._round = 0
            return
        families = losses.reshape(-1, self.n_clones)
        heirs = families.argmin(axis=1) + self.n_clones * np.arange(len(families))
        improved = losses[heirs] < self.losses[self._active]
        cells, heirs = self._active[improved], heirs[improved]
        moves = self.space.encode(points[heirs]) - self.space.encode(self.points[cells])
        self.points[cells], self.losses[cells] = points[heirs], losses[heirs]
        self._sizes[self._active] *= self._shrink
        self._sizes[cells] = 2 * np.sqrt((moves**2).mean(axis=1))
        self._round += 1
        if self._sizes.max() <= STALLED * self.step or self._round >= MAX_ROUND:
            kept = self._suppress(np.arange(len(self.points)))
            self.points, self.losses = self.points[kept], self.losses[kept]
            self._sizes = self._sizes[kept]
            self._n_wanted = max(1, int(np.ceil(self.newcomer_share * len(kept))))

    def _suppress(self, cells: np.ndarray) -> np.ndarray:
        """Those of the cells that are not close to a better one that stays, best first."""
        genes = self.space.encode(self.points)
        waiting = cells[self.losses[cells].argsort(kind="stable")]
        kept: list[int] = []
        while len(waiting) and len(kept) < self.max_cells:
            kept.append(waiting[0])
            waiting = waiting[
                np.linalg.norm(genes[waiting] - genes[kept[-1]], axis=1) >= self.radius
            ]
        return np.array(kept, int)

    def findings(self) -> dict[str, Any]:
        at_rest = (self._sizes <= AT_REST * self.step) & (self.losses < np.inf)
        kept = self._suppress(np.flatnonzero(at_rest))
        optima = {"optima": self.points[kept], "optimum_values": self.losses[kept]}
        return super().findings() | optima

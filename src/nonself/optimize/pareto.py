"""The best trade-offs between several objectives, by non-dominated clonal selection.

Selection and cloning follow NNIA (Gong, Jiao, Du and Bo): the loneliest cells of the front breed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.kernels.compiling import kernel
from nonself.optimize import clonal
from nonself.optimize.methods import minimize
from nonself.optimize.search import Search, as_losses


@kernel
def non_dominated(losses: np.ndarray) -> np.ndarray:
    """Which rows no other row beats or equals in every column. Of equal rows the first stays."""
    kept = np.ones(len(losses), np.bool_)
    for i in range(len(losses)):
        for other in range(len(losses)):
            no_worse, better = True, other < i
            for j in range(losses.shape[1]):
                no_worse &= losses[other, j] <= losses[i, j]
                better |= losses[other, j] < losses[i, j]
            if no_worse and better:
                kept[i] = False
                break
    return kept


def crowding(losses: np.ndarray) -> np.ndarray:
    """The room between each row's neighbours, summed over objectives; infinite at the ends."""
    room = np.zeros(len(losses))
    for column in losses.T:
        order = column.argsort(kind="stable")
        scaled = clonal.fitness(column[order])
        room[order[1:-1]] += scaled[:-2] - scaled[2:]
        room[order[[0, -1]]] = np.inf
    return room


class ParetoSearch(Search):
    """Keeps a front of cells that nothing beats. `tell` takes a row of losses for each candidate.

    A candidate with a NaN or infinite loss never joins the front.

    Parameters
    ----------
    n_points : the most cells on the front.
    population : clones in each generation.

    The rest are those of `Search`. `best_x` and `best_loss` go by the first objective.
    """

    has_objectives = True

    def __init__(
        self, bounds: Any, *, n_points: int = 100, population: int = 50, **common: Any
    ) -> None:
        super().__init__(bounds, **common)
        self.n_points, self.population = (
            check_count("n_points", n_points, 2),
            check_count("population", population),
        )
        self.points, self.losses = np.empty((0, self.space.size)), np.empty((0, 0))

    def _propose(self) -> np.ndarray:
        if not len(self.points):
            return self._newcomers(self.population)
        cells, room = self.space.encode(self.points), crowding(self.losses)
        active = np.argsort(-room, kind="stable")[: max(2, self.population // 2)]
        room = np.minimum(room[active], 2 * room[room < np.inf].max(initial=1e-9))
        clones = cells[active[clonal.share_out(room, self.population)]]
        mates = cells[self.rng.integers(len(cells), size=self.population)]
        # Half of the clones borrow genes from a mate, and half move along the line to it.
        draws, along = self.rng.random(clones.shape), self.rng.normal(0, 0.3, (len(clones), 1))
        shares = np.where(self.rng.random(along.shape) < 0.5, draws < 0.3, along)
        clones = (clones + shares * (mates - clones)).clip(0, 1)
        rates = np.full(len(clones), 1 / self.space.size)
        chosen = clonal.chance_genes(rates, self.space.size, self.rng)
        return self.space.shift(clones, chosen * clonal.random_steps(clones.shape, self.rng))

    def _read_losses(self, losses: ArrayLike) -> np.ndarray:
        told = as_losses(losses)
        width = self.losses.shape[1]
        if told.ndim != 2 or told.shape[1] < 2 or width not in (0, told.shape[1]):
            raise InputError(
                f"Each candidate needs {width or 'two or more'} losses, one for each objective, "
                f"but the losses have shape {told.shape}."
            )
        return told

    def _keep_best(self, points: np.ndarray, losses: np.ndarray) -> None:
        usable = np.flatnonzero(np.isfinite(losses).all(axis=1))
        points = np.concatenate([points[usable], self.points])
        losses = np.concatenate([losses[usable], self.losses.reshape(-1, losses.shape[1])])
        kept = np.flatnonzero(non_dominated(np.ascontiguousarray(losses)))
        while len(kept) > self.n_points:  # one at a time, or close pairs would leave holes
            kept = np.delete(kept, crowding(losses[kept]).argmin())
        kept = kept[losses[kept, 0].argsort(kind="stable")]
        self.points, self.losses = points[kept], losses[kept]
        if len(kept):
            self.best_x, self.best_loss = self.points[0], float(self.losses[0, 0])

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        """The front is all that this search remembers."""

    def findings(self) -> dict[str, Any]:
        return {"x": self.points.copy(), "fun": self.losses.copy()}


def pareto_front(
    f: Callable[[np.ndarray], Any], bounds: Any, *, n_points: int = 100, **settings: Any
) -> OptimizeResult:
    """Search a box for the candidates that no other beats in every objective. All are minimised.

    Parameters
    ----------
    f : takes an array of floats and returns one number for each objective.
    bounds : a (low, high) pair for each variable.
    n_points : the most points returned.
    settings : those of `minimize`, such as `constraints`, but
        for `method`, `target` and `max_stall`.

    Returns
    -------
    An `OptimizeResult` whose `x` and `fun` have a row for each point, by the first objective.
    If no point met the constraints, they have no rows.
    """
    for name in settings.keys() & {"method", "target", "max_stall"}:
        raise InputError(f"pareto_front takes no {name}, which is for a single objective.")
    options = {"n_points": n_points, **(settings.pop("options", None) or {})}
    result = minimize(f, bounds, ParetoSearch, options=options, **settings)
    del result["history"]
    return result

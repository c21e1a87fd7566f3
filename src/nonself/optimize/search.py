"""What every search shares: asking for candidates, being told their losses, keeping the best."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nonself.checks.errors import InputError
from nonself.optimize.loop import Seeker, generator
from nonself.optimize.space import Box


class Search(Seeker):
    """A search that never sees the objective: `ask` for candidates, then `tell` their losses.

    Parameters
    ----------
    bounds : a (low, high) pair for each variable. Both ends are allowed.
    variables : "real", "integer" or "binary", for all variables or in a list with one for each.
    x0 : a starting point. It is the first candidate.
    random_state : a seed or a NumPy generator.

    Attributes
    ----------
    best_x, best_loss : the best candidate so far, and its loss. NaN counts as infinite.
    n_evaluations, n_generations : how many losses were told, and in how many calls.
    """

    #: What `minimize` spends when it is given no limit.
    evaluations_per_variable = 2000
    #: Whether `tell` takes a row of losses for each candidate.
    has_objectives = False

    def __init__(
        self,
        bounds: Any,
        *,
        variables: str | Sequence[str] = "real",
        x0: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        self.space = Box(bounds, variables)
        self.rng = generator(random_state)
        self.x0 = None if x0 is None else self.space.check_start(x0)
        self.best_x = np.full(self.space.size, np.nan)
        self._asked: tuple[np.ndarray, np.ndarray] | None = None

    @abstractmethod
    def _propose(self) -> np.ndarray:
        """The genes of the next candidates, one a row, from 0 to 1."""

    @abstractmethod
    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        """Take in the losses of what was proposed. They hold no NaN, but may be infinite."""

    def ask(self) -> np.ndarray:
        """The next candidates, one a row. They stay the same until their losses are told."""
        if self._asked is None:
            genes = self._propose()
            points = self.space.decode(genes)
            if self.x0 is not None and not self.n_generations:
                genes[0], points[0] = self.space.encode(self.x0), self.x0
            self._asked = genes, points
        return self._asked[1].copy()

    def move_candidates(self, points: np.ndarray) -> None:
        """Between `ask` and `tell`: put other points, such as repaired ones, in their place."""
        self._asked = self.space.encode(points).clip(0, 1), points

    def tell(self, losses: ArrayLike) -> None:
        """Give the candidates' losses, in order. Candidates left off the end count as worst."""
        if self._asked is None:
            raise InputError("Call ask() before each tell().")
        genes, points = self._asked
        told = self._read_losses(losses)
        if not 0 < len(told) <= len(genes):
            raise InputError(f"There are {len(genes)} candidates, but {len(told)} losses.")
        self._keep_best(points, told)
        self.n_evaluations += len(told)
        self.n_generations += 1
        if len(told) < len(genes):
            told = np.concatenate(
                [told, np.full((len(genes) - len(told), *told.shape[1:]), np.inf)]
            )
        self._asked = None
        self._learn(genes, told)

    def findings(self) -> dict[str, Any]:
        return {"x": self.best_x.copy(), "fun": self.best_loss}

    def _read_losses(self, losses: ArrayLike) -> np.ndarray:
        told = as_losses(losses)
        if told.ndim != 1:
            if told.shape[1:] not in ((), (1,)):
                raise InputError(
                    f"Each candidate needs one loss, but the losses have shape {told.shape}. "
                    "For several objectives use pareto_front."
                )
            told = told.ravel()
        return told

    def _keep_best(self, points: np.ndarray, losses: np.ndarray) -> None:
        best = losses.argmin()
        if losses[best] < self.best_loss or not self.n_generations:
            self.best_x, self.best_loss = points[best], float(losses[best])

    def _newcomers(self, count: int) -> np.ndarray:
        return self.rng.random((count, self.space.size))


def as_losses(values: ArrayLike) -> np.ndarray:
    """A new array of floats in which NaN has become infinite, and so worst."""
    try:
        return np.fmin(values, np.inf, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Losses must be real numbers, not {str(values)[:60]!r}.") from error

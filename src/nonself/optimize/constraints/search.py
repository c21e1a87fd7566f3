"""Any search, under constraints.

The search is told Deb's ranking: a feasible point beats any other, and of two others the one
nearer to feasible wins. Its candidates are first moved onto any equalities. For one objective,
descents by SLSQP from its best candidates and from random points take turns with it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.optimize.constraints.forms import Constraints
from nonself.optimize.constraints.local import Repair, descend
from nonself.optimize.evaluation import Evaluate
from nonself.optimize.loop import Seeker
from nonself.optimize.search import Search, as_losses

EQUALITY_COST = 5  # about the evaluations that it takes to move a candidate onto equalities
#: The losses of infeasible points start here, and grow so steeply that no violation is rounded off.
_INFEASIBLE, _STEEPNESS = 1e150, 1e180
#: The evaluations that descents get for each of the search's own: while the best point is theirs,
#: and once the search has beaten it, as it will if the problem is not smooth.
_LEADING_SHARE, _TRAILING_SHARE = 2.0, 0.2
_LEAST_GAIN = 1e-6  # a smaller relative gain is only polish, and does not win the lead


class ConstrainedSearch(Seeker):
    """Wraps a `Search`. Each batch of points that is evaluated counts as a generation."""

    def __init__(self, search: Search, limits: Constraints) -> None:
        self._search, self._limits, self._space = search, limits, search.space
        space = search.space
        self._free = np.flatnonzero(~space.discrete & (space.high > space.low))
        is_repaired = limits.is_equality.any() and len(self._free)
        self._repair = Repair(limits, self._free) if is_repaired else None
        self._units: np.ndarray | None = None
        self._points = self._rows = np.empty((0, 0))
        self._best_rank, self._best_point, self._best_row = np.inf, search.best_x, np.empty(0)
        self._recent: tuple[float, np.ndarray] | None = None
        self._n_descents = self._spent_descending = 0
        self._is_descending, self._descents_lead = False, True
        self._is_open = False

    def step(self, evaluate: Evaluate, left: float, close_generation: Callable[[], float]) -> None:
        """One generation of the search, or one descent."""
        self._is_open = False

        def measure_points(points: np.ndarray) -> np.ndarray:
            self._points = points
            evaluate(self, close_generation() if self._is_open else left)
            self._is_open = True
            return self._rows

        def measure(genes: np.ndarray) -> np.ndarray:
            rows = measure_points(self._space.decode(genes))
            if len(rows) < len(genes):
                close_generation()  # the evaluations have run out, so this does not return
            return rows

        share = _LEADING_SHARE if self._descents_lead else _TRAILING_SHARE
        is_due = self._spent_descending <= share * (self.n_evaluations - self._spent_descending)
        self._is_descending = bool(self._recent and is_due and len(self._free))
        if self._recent and self._is_descending:
            start, self._recent = self._recent[1], None
            if self._n_descents % 2:
                start[self._free] = self._search.rng.random(len(self._free))
            self._n_descents += 1
            descend(measure, self._limits, start, self._free)
            return
        points = self._search.ask()
        rows, genes = measure_points(points), self._space.encode(points)
        if self._repair and len(rows) == len(points):
            before = genes.copy()
            self._repair(measure, genes, rows)
            moved = (genes != before).any(axis=1)
            points[moved] = self._space.decode(genes[moved])
            self._search.move_candidates(points)
        ranks = self._ranks(rows)
        self._search.tell(ranks)
        if not self._search.has_objectives:
            best = int(ranks.argmin())
            if not self._recent or ranks[best, 0] < self._recent[0]:
                self._recent = ranks[best, 0], genes[best]

    def ask(self) -> np.ndarray:
        return self._points

    def tell(self, losses: Any) -> None:
        self._rows = rows = np.array(losses)
        n_objectives = rows.shape[1] - len(self._limits.low)
        if n_objectives != 1 and not self._search.has_objectives:
            raise InputError(
                f"Each candidate needs one loss, not {n_objectives}. "
                "For several objectives use pareto_front."
            )
        self.n_evaluations += len(rows)
        self.n_generations += 1
        self._spent_descending += len(rows) * self._is_descending
        ranks = self._ranks(rows)[:, 0]
        best = ranks.argmin()
        rank = float(ranks[best])
        if rank < self._best_rank or not len(self._best_row):
            if rank < _INFEASIBLE:
                if self.best_loss - rank > _LEAST_GAIN * abs(rank):
                    self._descents_lead = self._is_descending
                self.best_loss = rank
            self._best_rank, self._best_row = rank, rows[best].copy()
            self._best_point = self._points[best].copy()

    def _ranks(self, rows: np.ndarray) -> np.ndarray:
        """The objectives of feasible rows, and for the others, a loss above any of those."""
        values, objectives = np.split(rows, [len(self._limits.low)], axis=1)
        if self._units is None:  # each constraint is weighed by how much it varies
            known = np.where(np.abs(values) < 1e100, values, 0)
            spreads = np.median(np.abs(known - np.median(known, axis=0)), axis=0)
            self._units = np.where(spreads > 1e-100, spreads, 1)
        excess = self._limits.excess(values).clip(0, 1e100)
        violations = (excess / self._units).sum(axis=1, keepdims=True).clip(0, 1e100)
        is_feasible = ~excess.any(axis=1, keepdims=True)
        return np.where(is_feasible, as_losses(objectives), _INFEASIBLE + _STEEPNESS * violations)

    def standing(self) -> float:
        return self._best_rank

    def failure(self) -> str:
        if violation := self._violation():
            return f"No feasible point was found: the nearest misses by {violation:.3g}."
        return "Every feasible value was NaN or infinite."

    def _violation(self) -> float:
        return float(self._limits.excess(self._best_row[: len(self._limits.low)]).max(initial=0))

    def findings(self) -> dict[str, Any]:
        found, violation = self._search.findings(), self._violation()
        if self._search.has_objectives:
            kept = (found["fun"] < _INFEASIBLE).all(axis=1)
            found = {"x": found["x"][kept], "fun": found["fun"][kept]}
            if not kept.any() and self.best_loss < np.inf:  # the end came inside a generation
                objectives = self._best_row[None, len(self._limits.low) :]
                found = {"x": self._best_point[None], "fun": objectives}
        else:
            found |= {"x": self._best_point.copy(), "fun": float(self._best_row[-1])}
        if "optima" in found:
            kept = found["optimum_values"] < _INFEASIBLE
            found |= {key: found[key][kept] for key in ("optima", "optimum_values")}
        return found | {"feasible": not violation, "maxcv": violation}

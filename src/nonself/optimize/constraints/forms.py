"""SciPy's forms of constraints, as one function that is evaluated beside the objective."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from nonself.checks.errors import InputError
from nonself.optimize.evaluation import Objective, check_objective
from nonself.optimize.search import Search

EQUALITY_TOLERANCE = 1e-6


def list_constraints(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


class Constraints:
    """Called as the objective is, it gives the constraints' values and then the objective's.

    Attributes
    ----------
    low, high : the limits of each value
    is_equality : where they are the same
    """

    def __init__(self, f: Objective, given: list[Any], search: Search, vectorized: bool) -> None:
        self._f, self._vectorized = check_objective(f), vectorized
        self._functions: list[Callable[[np.ndarray], Any]] = []
        space = search.space
        start = space.decode(np.full((1, space.size), 0.5))[0] if search.x0 is None else search.x0
        limits = []
        for number, constraint in enumerate(given, start=1):
            function, *ends = _read_constraint(constraint, space.size, number)
            self._functions.append(function)
            count = self._measure(function, start[None] if vectorized else start).shape[-1]
            try:
                limits.append([np.broadcast_to(np.asarray(end, float), count) for end in ends])
            except TypeError, ValueError:
                raise InputError(
                    f"Constraint {number} gives {count} value(s), which its limits do not fit."
                ) from None
            if not (limits[-1][0] <= limits[-1][1]).all():
                raise InputError(f"Constraint {number} has a lower limit above its upper one.")
        self.low, self.high, guards = np.concatenate(limits, axis=1)
        self.is_equality = self.low == self.high
        self._guards = guards.astype(bool) & ~self.is_equality
        if self._guards.any() and search.has_objectives:
            raise InputError("pareto_front has no keep_feasible: return NaN outside instead.")

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = np.concatenate([self._measure(each, points) for each in self._functions], axis=-1)
        if values.shape[-1] != len(self.low):
            raise InputError("A constraint must give as many values for one point as for another.")
        if not self._guards.any():
            return np.concatenate([values, self._measure(self._f, points)], axis=-1)
        allowed = ~self.excess(values)[..., self._guards].any(axis=-1)
        losses = np.full((*allowed.shape, 1), np.inf)
        if allowed.any():
            losses[allowed] = self._measure(
                self._f, points[allowed] if self._vectorized else points
            )
        return np.concatenate([values, losses], axis=-1)

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far each value is past its limits. It is 0 within them, and infinite for NaN."""
        with np.errstate(invalid="ignore"):
            past = np.fmin(np.maximum(self.low - values, values - self.high), np.inf)
        is_met = (self.low <= values) & (values <= self.high)
        return np.where(is_met | (self.is_equality & (past <= EQUALITY_TOLERANCE)), 0.0, past)

    def _measure(self, function: Callable[[np.ndarray], Any], points: np.ndarray) -> np.ndarray:
        answer = function(points.copy())
        try:
            values = np.add(answer, 0.0, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected real numbers, not {str(answer)[:60]!r}.") from error
        if not self._vectorized:
            return values.ravel()
        if values.shape[:1] != points.shape[:1]:
            raise InputError(
                "With vectorized=True, the objective and the constraints get one candidate a row "
                f"and answer for each: {len(points)} rows gave shape {values.shape}."
            )
        return values.reshape(len(points), -1)


def _read_constraint(constraint: Any, size: int, number: int) -> tuple[Any, Any, Any, Any]:
    """Its function, its two limits, and where the objective must not be called outside them."""
    if isinstance(constraint, Mapping):
        kind, function = str(constraint.get("type")).lower(), constraint.get("fun")
        if kind not in ("eq", "ineq") or not callable(function):
            raise InputError(f'Constraint {number} needs a "fun", and a "type" of "eq" or "ineq".')
        function = partial(_with_arguments, function, constraint.get("args", ()))
        return function, 0, 0 if kind == "eq" else np.inf, False
    if isinstance(constraint, NonlinearConstraint):
        function = constraint.fun
    elif isinstance(constraint, Bounds):
        function = np.asarray
    elif isinstance(constraint, LinearConstraint):
        if constraint.A.shape[1] != size:
            raise InputError(f"The matrix of constraint {number} needs {size} columns.")
        function = partial(_multiply, constraint.A)
    else:
        raise InputError(
            "A constraint is one of SciPy's LinearConstraint, NonlinearConstraint and Bounds, or "
            f"a dict, not a {type(constraint).__name__}."
        )
    return function, constraint.lb, constraint.ub, constraint.keep_feasible


def _with_arguments(function: Callable[..., Any], arguments: Any, points: np.ndarray) -> Any:
    return function(points, *arguments)


def _multiply(matrix: Any, points: np.ndarray) -> np.ndarray:
    return (matrix @ points.T).T

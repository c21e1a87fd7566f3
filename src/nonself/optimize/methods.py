"""`minimize`, and the methods that it knows by name."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from nonself.checks.settings import check_choice
from nonself.optimize.ainet import OptAiNet
from nonself.optimize.clonalg import Clonalg
from nonself.optimize.constraints.forms import Constraints, list_constraints
from nonself.optimize.constraints.search import EQUALITY_COST, ConstrainedSearch
from nonself.optimize.evaluation import evaluator
from nonself.optimize.genetic import Genetic
from nonself.optimize.immune import ImmuneSearch
from nonself.optimize.loop import check_options, run
from nonself.optimize.optia import OptIA
from nonself.optimize.search import Search
from nonself.optimize.swarm import Swarm

METHODS: dict[str, type[Search]] = {
    "immune": ImmuneSearch,
    "opt-ia": OptIA,
    "clonalg": Clonalg,
    "opt-ainet": OptAiNet,
    "swarm": Swarm,
    "genetic": Genetic,
}


def minimize(
    f: Callable[[np.ndarray], Any],
    bounds: Any,
    method: str | type[Search] = "immune",
    *,
    constraints: Any = (),
    max_evaluations: int | None = None,
    vectorized: bool = False,
    random_state: Any = None,
    x0: ArrayLike | None = None,
    variables: str | Sequence[str] = "real",
    options: dict[str, Any] | None = None,
    max_generations: int | None = None,
    max_stall: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    progress: bool = False,
    n_jobs: int | None = None,
    executor: Executor | None = None,
) -> OptimizeResult:
    """Search a box for the lowest value of `f`. NaN counts as worst.

    Parameters
    ----------
    f : takes an array of floats and returns a number.
    bounds : a (low, high) pair for each variable. `f` is never called outside them.
    method : "immune", "opt-ia", "clonalg", "opt-ainet", "swarm", "genetic" or a `Search` class.
    constraints : one or a list of SciPy's `LinearConstraint`, `NonlinearConstraint`, `Bounds` and
        dicts. Inequalities hold exactly, and equalities within 1e-6.
    max_evaluations : a hard limit. With no limit of any kind, 2,000 for each variable
        (10,000 for "opt-ainet"), and five times that with an equality.
    vectorized : `f` and any constraint function take one candidate a row, and answer for each.
    random_state : a seed or a NumPy generator.
    x0 : a starting point. It is evaluated first, so the result is never worse.
    variables : "real", "integer" or "binary", for all variables or in a list with one for each.
    options : the settings of the method's class.
    max_generations, max_seconds : further limits, checked after each generation.
    max_stall : stop after this many generations in a row without a better value.
    target : stop at this value or below.
    callback : given the result so far after each generation. Returning True stops the search.
    progress : show a progress bar on standard error.
    n_jobs : threads that evaluate a generation; -1 is one for each core.
    executor : any `concurrent.futures` executor to use instead. It is left open.

    Returns
    -------
    SciPy's `OptimizeResult`: `x`, `fun`, `nfev`, `nit`, `success`, `message`, and `history`, with a
    row of (evaluations, best value) for each generation. Ctrl-C returns the best so far, with
    `success` False and `interrupted` True. With constraints there are `feasible` and `maxcv` too:
    if no point met them, `success` is False, `x` is the nearest miss and `maxcv` its violation.
    """
    if not (isinstance(method, type) and issubclass(method, Search)):
        method = METHODS[check_choice("method", method, METHODS)]
    options = check_options(method, options)
    search = method(bounds, variables=variables, x0=x0, random_state=random_state, **options)
    usual_budget = method.evaluations_per_variable * search.space.size
    constrained = None
    if listed := list_constraints(constraints):
        f = limits = Constraints(f, listed, search, vectorized)
        constrained = ConstrainedSearch(search, limits)
        usual_budget *= EQUALITY_COST if limits.is_equality.any() else 1
    if max_evaluations is None and max_generations is None and max_seconds is None:
        max_evaluations = usual_budget
    with evaluator(f, vectorized, n_jobs, executor) as evaluate:
        return run(
            constrained or search,
            partial(constrained.step, evaluate)
            if constrained
            else lambda left, _: evaluate(search, left),
            max_evaluations=max_evaluations,
            max_generations=max_generations,
            max_stall=max_stall,
            max_seconds=max_seconds,
            target=target,
            callback=callback,
            progress=progress,
        )

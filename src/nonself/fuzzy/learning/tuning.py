"""Hand an antibody to the optimiser that the user chose."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nonself.checks.settings import check_choice
from nonself.fuzzy.learning.training import Settings
from nonself.optimize import minimize
from nonself.optimize.methods import METHODS


class Tuning(NamedTuple):
    """How a scheme searches, unless the user says otherwise."""

    method: str
    options: dict[str, Any]
    budget: int
    variables: str = "real"


def search(
    losses: Callable[[np.ndarray], np.ndarray],
    bounds: np.ndarray,
    start: np.ndarray,
    settings: Settings,
    usual: Tuning,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best antibody found."""
    usual_method, options, budget, variables = usual
    method = usual_method if settings.optimizer == "auto" else settings.optimizer
    if method is None:
        return start
    if not isinstance(method, type):
        check_choice("optimizer", method, METHODS)
    result = minimize(
        losses,
        bounds,
        method,
        x0=start,
        variables=variables,
        vectorized=True,
        max_evaluations=settings.max_evaluations or budget,
        options=(options if method == usual_method else {}) | (settings.optimizer_options or {}),
        random_state=rng,
    )
    if result.interrupted:
        raise KeyboardInterrupt
    return result.x

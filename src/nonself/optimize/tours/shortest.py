"""`shortest_tour`: take places in any form, and run a colony over them."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from nonself.checks.settings import check_choice
from nonself.optimize.loop import check_options, generator, run
from nonself.optimize.tours.colonies import AntSystem, MaxMinAnts
from nonself.optimize.tours.problem import TourProblem
from nonself.optimize.tours.tables import read_places

METHODS = {"max-min": MaxMinAnts, "ant-system": AntSystem}


def shortest_tour(
    problem: Any,
    method: str = "max-min",
    *,
    max_seconds: float | None = None,
    random_state: Any = None,
    options: dict[str, Any] | None = None,
    max_generations: int | None = None,
    max_stall: int | None = None,
    target: float | None = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    progress: bool = False,
) -> OptimizeResult:
    """Search for the shortest round trip that visits every place once.

    Parameters
    ----------
    problem : a `TourProblem`, an array of coordinates, a square matrix of distances, or a data
        frame or file that `read_places` takes.
    method : "max-min" or "ant-system".
    max_seconds : stop after the generation in which this time runs out. Compiling and setting up
        do not count. With no limit of time or generations, the work is fixed by the number of
        places, so that a seed always gives the same tour.
    options : the settings of `MaxMinAnts` or `AntSystem`.

    The rest are those of `minimize`.

    Returns
    -------
    An `OptimizeResult` as from `minimize`, with `tour` (the places in order, numbered from 0 and
    starting there), its `length` with the way back, and the `problem`. `nfev` counts ants.
    """
    kind = METHODS[check_choice("method", method, METHODS)]
    problem = as_problem(problem)
    colony = kind(problem, generator(random_state), **check_options(kind, options))
    if max_seconds is None and max_generations is None:
        size = problem.size
        max_generations = 100 if kind is AntSystem else min(50 + 2 * size, 4000, 2 * 10**7 // size)
    # A throwaway colony gets the kernels compiled before the clock starts.
    MaxMinAnts(TourProblem(np.eye(3)), generator(0), n_ants=1).step()
    result = run(
        colony,
        lambda *_: colony.step(),
        max_generations=max_generations,
        max_stall=max_stall,
        max_seconds=max_seconds,
        target=target,
        callback=callback,
        progress=progress,
    )
    if result.length == np.inf:
        result.update(success=False, message="Found no tour that keeps to the ways that exist.")
    result.problem = problem
    return result


def as_problem(places: Any) -> TourProblem:
    if isinstance(places, TourProblem):
        return places
    if isinstance(places, str | os.PathLike) or hasattr(places, "columns"):
        return read_places(places)
    return TourProblem.of(places)

"""Evaluate a generation: in one call, row by row, or spread over workers."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from nonself.checks.errors import InputError
from nonself.kernels.threads import count_workers

Objective = Callable[[np.ndarray], Any]


class Asking(Protocol):
    def ask(self) -> np.ndarray: ...

    def tell(self, losses: Any) -> None: ...


#: Evaluates what is asked for, within the evaluations left, and tells the answers.
Evaluate = Callable[[Asking, float], None]


def check_objective(f: Objective) -> Objective:
    if not callable(f):
        raise InputError(f"The objective must be a function, not {type(f).__name__}.")
    return f


@contextmanager
def evaluator(
    f: Objective, vectorized: bool, n_jobs: int | None, executor: Executor | None
) -> Iterator[Evaluate]:
    """Yield a function that runs one generation of a search, within the evaluations left."""
    check_objective(f)
    # An executor does not tell its size, so n_jobs may say into how many parts to split a batch.
    workers = (os.cpu_count() or 1) if executor and n_jobs is None else count_workers(n_jobs)
    with ExitStack() as stack:
        if executor is None and workers > 1:
            executor = stack.enter_context(ThreadPoolExecutor(workers))
        batch = partial(_batch_losses, f)

        def losses_of(points: np.ndarray) -> Iterator[Any]:
            if not vectorized:
                yield from executor.map(f, points) if executor else (f(point) for point in points)
            elif executor:
                for losses in executor.map(
                    batch, np.array_split(points, min(workers, len(points)))
                ):
                    yield from losses

        def evaluate(search: Asking, left: float) -> None:
            points = search.ask()
            if left < len(points):
                points = points[: int(left)]
            if vectorized and not executor:
                search.tell(batch(points))
                return
            losses = []
            try:
                for loss in losses_of(points):
                    losses.append(loss)
            except KeyboardInterrupt:
                if losses:  # costly evaluations are worth keeping
                    search.tell(losses)
                raise
            search.tell(losses)

        yield evaluate


def _batch_losses(f: Objective, points: np.ndarray) -> np.ndarray:
    losses = np.asarray(f(points))
    if losses.shape[:1] != points.shape[:1]:
        raise InputError(
            f"A vectorized objective gets one candidate a row and answers for each: it was given "
            f"{len(points)} rows and returned shape {losses.shape}."
        )
    return losses

"""The one loop that runs a search: budget, stopping rules, history and progress."""

import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice, check_count, check_positive


class Seeker(ABC):
    """What the loop reads from a search or an ant colony."""

    best_loss = np.inf
    n_evaluations = n_generations = 0
    #: Once it sees no use in going on, the reason.
    conclusion = ""

    @abstractmethod
    def findings(self) -> dict[str, Any]:
        """What has been found so far, under the names that a result gives it."""

    def standing(self) -> float:
        """A number that falls whenever the search makes progress."""
        return self.best_loss

    def failure(self) -> str:
        """Why nothing was found, if so."""
        return "Every value was NaN or infinite."


class _Stop(Exception):
    """A rule has ended the search. Its argument says which."""


#: Runs one or more generations. It is given the evaluations left, and a function to call between
#: generations, which gives the evaluations left then or else does not return.
Step = Callable[[float, Callable[[], float]], None]


def run(
    search: Seeker,
    step: Step,
    *,
    max_evaluations: int | None = None,
    max_generations: int | None,
    max_stall: int | None,
    max_seconds: float | None,
    target: float | None,
    callback: Callable[[OptimizeResult], Any] | None,
    progress: bool,
) -> OptimizeResult:
    """Call `step` again and again, until a rule says to stop."""
    budget = _limit("max_evaluations", max_evaluations)
    generations = _limit("max_generations", max_generations)
    patience = _limit("max_stall", max_stall)
    seconds = np.inf if max_seconds is None else check_positive("max_seconds", max_seconds)
    goal = -np.inf if target is None else check_amount("target", target, least=-np.inf)

    history: list[tuple[int, float]] = []
    started, stall, standing, interrupted = time.monotonic(), 0, search.standing(), False

    def close_generation() -> float:
        nonlocal stall, standing
        history.append((search.n_evaluations, search.best_loss))
        before, standing = standing, search.standing()
        stall = 0 if standing < before else stall + 1
        elapsed = time.monotonic() - started
        if show:
            shares = search.n_evaluations / budget, len(history) / generations
            show(max(*shares, elapsed / seconds), search.best_loss)
        if callback is not None and _wants_to_stop(callback, search):
            raise _Stop("The callback asked to stop.")
        if search.best_loss <= goal:
            raise _Stop("Reached the target.")
        if search.n_evaluations >= budget:
            raise _Stop("Used every evaluation.")
        if len(history) >= generations:
            raise _Stop("Ran every generation.")
        if stall >= patience:
            raise _Stop(f"Found nothing better in {stall} generations.")
        if elapsed >= seconds:
            raise _Stop("Used all the time.")
        if search.conclusion:
            raise _Stop(search.conclusion)
        return budget - search.n_evaluations

    with _bar(progress) as show:
        try:
            left = budget - search.n_evaluations
            while True:
                step(left, close_generation)
                left = close_generation()
        except _Stop as stop:
            message = str(stop)
        except KeyboardInterrupt:
            if not search.n_evaluations:
                raise
            message, interrupted = "Interrupted.", True
            if search.n_generations > len(history):
                history.append((search.n_evaluations, search.best_loss))
    found = search.best_loss < np.inf
    return _result(
        search,
        success=found and not interrupted,
        interrupted=interrupted,
        message=message if found else f"{message} {search.failure()}",
        history=np.array(history),
    )


def check_options(method: type, options: Mapping[str, Any] | None) -> dict[str, Any]:
    """The options, if each is a keyword-only parameter of the method's class."""
    parameters = inspect.signature(method).parameters.values()
    known = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    for name in options or {}:
        check_choice(f"An option of {method.__name__}", name, known)
    return dict(options or {})


def generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            "random_state must be None, a whole number from 0 or a NumPy generator, "
            f"not {random_state!r}."
        ) from error


def _limit(name: str, value: float | None) -> float:
    if isinstance(value, float) and value.is_integer():  # budgets are often typed as 1e5
        value = int(value)
    return np.inf if value is None else check_count(name, value)


def _result(search: Seeker, **more: Any) -> OptimizeResult:
    return OptimizeResult(
        **search.findings(), nfev=search.n_evaluations, nit=search.n_generations, **more
    )


def _wants_to_stop(callback: Callable[[OptimizeResult], Any], search: Seeker) -> bool:
    try:
        return bool(callback(_result(search)))
    except StopIteration:  # SciPy's way of stopping
        return True


@contextmanager
def _bar(shown: bool) -> Iterator[Callable[[float, float], None] | None]:
    """Yield a function that shows the share done and the best value, if a bar is wanted."""
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Searching", total=1)
        yield lambda done, best: bar.update(task, completed=done, description=f"Best {best:.6g}")

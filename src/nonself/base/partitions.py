"""Work on tables that Dask holds in partitions.

Every task is a pure function of its partition, so Dask can run it again when a worker is lost.
"""

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from nonself.base.kinds import Ordered
from nonself.checks.errors import InputError, import_extra
from nonself.stats.sampling import Reservoir, sample_size, share_out, take_census

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def is_partitioned(table: Any) -> bool:
    """Whether `table` is a Dask data frame. Asking does not import Dask."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(table, frames.DataFrame)


def sample_partitions(table: Any, seed: Any) -> Any:
    """A pandas frame of as many rows as a fit can use, the same for any partitioning."""
    import dask
    import pandas as pd

    pieces = table.to_delayed()
    censuses = dask.compute(*map(dask.delayed(take_census), pieces))
    sample = Reservoir(sample_size(len(table.columns)), seed)
    for census in censuses:
        sample.offer(census)
    shares = share_out(sample.wanted(), [census.n_rows for census in censuses])
    taken = dask.compute(*(piece.take(rows) for piece, rows in zip(pieces, shares, strict=True)))
    filled = [piece for piece in taken if len(piece)] or taken[:1]
    # Partitions may each know other categories, which pandas would join as plain objects.
    marked = {name: "category" for name, kind in table.dtypes.items() if kind == "category"}
    return sample.finish(pd.concat(filled, ignore_index=True).astype(marked))[0]


def over_partitions[Method: Callable[..., Any]](method: Method) -> Method:
    """Let a method that answers row by row take a Dask data frame, and run on its workers."""

    @functools.wraps(method)
    def spread(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if type(X) is np.ndarray or not is_partitioned(X):
            return method(model, X, *arguments, **options)
        import dask

        model._require_fitted()
        if isinstance(model, Ordered) and model.is_ordered:
            return method(model, X.compute(), *arguments, **options)
        shared = dask.delayed(functools.partial(spread, model), traverse=False)
        answer = dask.delayed(_answer_if_filled)
        tasks = [answer(shared, piece, *arguments, **options) for piece in X.to_delayed()]
        answers = [part for part in dask.compute(*tasks) if part is not None]
        return _join(answers) if answers else method(model, X.compute(), *arguments, **options)

    return cast(Method, spread)


def _answer_if_filled(answer: Callable[..., Any], piece: Any, *rest: Any, **options: Any) -> Any:
    return answer(piece, *rest, **options) if len(piece) else None


def _join(answers: list[Any]) -> Any:
    if isinstance(answers[0], dict):
        return {name: np.concatenate([part[name] for part in answers]) for name in answers[0]}
    if isinstance(answers[0], list):
        return [row for part in answers for row in part]
    return np.concatenate(answers)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            yield client
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        except distributed.KilledWorker as error:
            raise InputError(
                "Dask workers keep dying on one file. Give them more memory, or split the file."
            ) from error
        except distributed.client.FutureCancelledError as error:
            raise InputError(f"The Dask scheduler at {address} was lost.") from error


def map_in_order(
    client: Any, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    """Apply `function` on the workers, and yield each answer once, in the order of `items`.

    Only a few answers wait at a time, so memory does not grow with the number of items.
    """
    # Unlike scattered data, the result of a task is made again if its worker is lost.
    shared = client.submit(functools.partial(_same, function), pure=False)
    ahead = 2 * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    for item in items:
        pending.append(client.submit(_apply, shared, item, pure=False))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _same(value: Any) -> Any:
    return value


def _apply(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)

"""Work on a stream of batches in threads, in order and with few of them held at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial


def ahead[Item](items: Iterator[Item]) -> Generator[Item]:
    """Make each item in a thread, while the one before is worked on."""
    make = partial(copy_context().run, next, items, None)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item


def in_order[Item, Answer](
    function: Callable[[Item], Answer], items: Iterable[Item], at_once: int
) -> Iterator[Answer]:
    """Like `map`, with the next answers made in threads while the caller works on this one."""
    coming: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(at_once) as pool:
        for item in items:
            coming.append(pool.submit(copy_context().run, function, item))
            if len(coming) > at_once:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


@contextmanager
def meanwhile[Item](take: Callable[[Item], None]) -> Iterator[Callable[[Item], None]]:
    """Have `take` work on each item in a thread, while the next is made."""
    pending: list[Future[None]] = []

    def wait() -> None:
        if pending:
            pending.pop().result()

    def later(item: Item) -> None:
        wait()
        pending.append(pool.submit(take, item))

    with ThreadPoolExecutor(1) as pool:
        yield later
        wait()

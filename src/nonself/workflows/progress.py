"""How a long job tells of its progress, and of what it noticed on the way."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar


class Bar:
    """A progress bar. Call it with the size of each step, or tell it where the work stands."""

    def __init__(self, update: Callable[..., None] = lambda **_: None) -> None:
        self._update = update

    def __call__(self, amount: float) -> None:
        self._update(advance=amount)

    def reach(self, done: float, total: float | None) -> None:
        self._update(completed=done, total=total)


class Listener:
    """Hears from the workflows. This one logs notes as warnings, and shows no progress."""

    def note(self, sentence: str) -> None:
        """Something that the user should know, such as a totals row that was left out."""
        logging.getLogger("nonself").warning(sentence)

    def progress(self, task: str, total: float | None) -> AbstractContextManager[Bar]:
        """A block in which `task` runs."""
        return nullcontext(Bar())


_listener: ContextVar[Listener] = ContextVar("listener")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the notes and the progress of the workflows in this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Recorder(Listener):
    def __init__(self, listener: Listener) -> None:
        self._listener, self.notes = listener, list[str]()

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
            self._listener.note(sentence)

    def progress(self, task: str, total: float | None) -> AbstractContextManager[Bar]:
        return self._listener.progress(task, total)


@contextmanager
def recording() -> Iterator[list[str]]:
    """Keep the notes of this block, for a page. Each is told once, though a file is read twice."""
    recorder = _Recorder(_listener.get(Listener()))
    with listening(recorder):
        yield recorder.notes


def note(sentence: str) -> None:
    _listener.get(Listener()).note(sentence)


def progress(
    task: str, total: float | None = None, *, show: bool = True
) -> AbstractContextManager[Bar]:
    return (_listener.get(Listener()) if show else Listener()).progress(task, total)

"""The kinds of model that workflows and pages tell apart, as interfaces for `isinstance`.

A model is of a kind by having its members, so asking imports no family of models. A detector is
whatever derives from `BaseDetector`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

if TYPE_CHECKING:
    import numpy as np


@runtime_checkable
class Scorer(Protocol):
    """Gives the columns that a scored table gains."""

    def assess(self, X: Any) -> dict[str, np.ndarray]: ...


@runtime_checkable
class Teachable(Protocol):
    """Remembers the rows that a user has confirmed."""

    @property
    def taught_(self) -> dict[str, int]: ...
    def teach(self, X: Any, labels: Any) -> Self: ...
    def forget(self, label: Any) -> Self: ...


@runtime_checkable
class Updatable(Protocol):
    """Tells which columns moved since it learned, and absorbs new normal rows."""

    def drift(self, X: Any) -> Sequence[Any]: ...
    def partial_fit(self, X: Any, y: Any = None) -> Self: ...


@runtime_checkable
class KnowsEnough(Protocol):
    """Says how many rows of some width it can make use of in a fit."""

    def rows_enough(self, width: int) -> int: ...


@runtime_checkable
class Ordered(Protocol):
    """Says whether a row's answers depend on the rows around it."""

    @property
    def is_ordered(self) -> bool: ...


@runtime_checkable
class KeepsHistory(Ordered, Protocol):
    """Can be given a `time` and an `entity`, and then judges a row against its own past."""

    time: Any
    entity: str | None
    false_incidents: str | None

    def stream(self, take_late: bool = False) -> Any: ...
    def incidents(self, X: Any) -> dict[str, np.ndarray]: ...


@runtime_checkable
class HasLandmarks(Protocol):
    """Has rows of its own to put on a map, each with a label."""

    def landmarks(self) -> tuple[np.ndarray, np.ndarray]: ...


@runtime_checkable
class Threaded(Protocol):
    """Can spread its work over threads."""

    n_jobs: int | None


@runtime_checkable
class SequenceModel(Protocol):
    """Reads one column, which holds a sequence in each row."""

    column: str | None

    def symbol_scores(self, X: Any) -> list[np.ndarray]: ...


@runtime_checkable
class NamedInputs(Protocol):
    """Has inputs that were named by its author, and not learned from a table."""

    @property
    def number_columns_(self) -> list[str]: ...


@runtime_checkable
class FirmModel(Protocol):
    """Warns of company failure. A firm's row needs that of the year before."""

    def describe_threshold(self) -> str: ...

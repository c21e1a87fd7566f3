"""The order in which a log's rows happened, and whose each row is."""

from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, factorize, fold, locate_columns
from nonself.detectors.ordered.clock import Times, all_names
from nonself.detectors.ordered.timestamps import DAY, HOUR, WEEK
from nonself.kernels.compiling import inner_kernel, kernel

NO_NAME = "(empty)"
_NIGHT = 4 * HOUR  # clocks change before this hour
_FIRST_SUNDAY = 3 * DAY  # of 1970


class OutOfOrder(InputError):
    """A batch has rows from before those of an earlier batch."""


class Roster:
    """The entities met so far, each with a number. A log with no entity column has one."""

    def __init__(self, column: str | None, names: list[str] | None = None) -> None:
        self.column = column
        self.names = list(names or ([] if column else [""]))
        self._numbers = {_key(name): at for at, name in enumerate(self.names)}
        self._spelled: dict[str | None, int] = {}

    def number(self, name: str | None) -> int:
        if name not in self._spelled:
            at = self._spelled[name] = self._numbers.setdefault(_key(name), len(self.names))
            if at == len(self.names):
                self.names.append(name or NO_NAME)
        return self._spelled[name]

    def read(self, table: Any, n_rows: int) -> np.ndarray:
        """Each row's entity. New ones join the roster."""
        if self.column is None:
            return np.zeros(n_rows, dtype=np.int64)
        columns = Columns(table)
        (position,) = locate_columns([self.column], all_names(columns))
        codes, names = factorize(columns.cells(position))
        return np.array([self.number(name) for name in names], dtype=np.int64)[codes]


def _key(name: str | None) -> str:
    """A spreadsheet may save machine 7 as 7.0."""
    key = fold(name or NO_NAME)
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


@inner_kernel
def elapsed(before: float, local_before: float, now: float, local: float, step: float) -> float:
    """The time from one row to the next, less the hour that a wall clock skips or repeats."""
    gap = now - before
    if local - local_before == gap and (local - _FIRST_SUNDAY) % WEEK < _NIGHT:
        if 0 < gap + HOUR <= min(HOUR / 2, 3 * step):
            return gap + HOUR
        if 0 < gap - HOUR <= 1.5 * step < gap:
            return gap - HOUR
    return gap


@kernel
def count_steps_back(
    seconds: np.ndarray, local: np.ndarray, who: np.ndarray, last: np.ndarray
) -> int:
    """How many rows are earlier than their entity's row before. `last` has each one's times."""
    count = 0
    for row in range(len(who)):
        at = who[row]
        if seconds[row] < last[at, 0]:
            count += elapsed(last[at, 0], last[at, 1], seconds[row], local[row], HOUR) < 0
        last[at, 0], last[at, 1] = seconds[row], local[row]
    return count


def time_order(times: Times, who: np.ndarray) -> np.ndarray | None:
    """The rows in the order in which they happened, or None if each entity's are so already."""

    def steps_back(rows: Any) -> int:
        never = np.full((int(who.max(initial=0)) + 1, 2), np.nan)
        seconds, local, own = (np.ascontiguousarray(part[rows]) for part in (*times, who))
        return count_steps_back(seconds, local, own, never)

    forwards = len(who) > 1 and steps_back(slice(None))
    if not forwards:
        return None
    rows = np.arange(len(who))
    backwards = steps_back(rows[::-1])
    if not backwards:
        return rows[::-1]
    rows = rows[::-1] if backwards < forwards else rows
    return rows[np.argsort(times.seconds[rows], kind="stable")]


def grown(table: np.ndarray, n_entities: int, fill: float) -> np.ndarray:
    """`table` with a row for each entity, and its own last row still last."""
    missing = n_entities + 1 - len(table)
    return np.insert(table, [-1] * missing, fill, axis=0) if missing > 0 else table

"""What is usual for each column and entity, and the pass that holds rows against it."""

import copy
from typing import Any, NamedTuple

import numpy as np

from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.clock import Times
from nonself.persist.archive import Saved, Storable, require

_BLOCK_CELLS = 1 << 15


class Past(Storable):
    """All that is kept of each entity's rows so far. The last entry is that of a newcomer."""

    _saved = Saved("past", "states means slots paces")

    def __init__(self, states: np.ndarray, slots: np.ndarray, paces: np.ndarray) -> None:
        self.states, self.slots, self.paces = states, slots, paces
        self.means = np.zeros((len(states), f.N_SIGNS * states.shape[2]), dtype=np.float32)

    def __len__(self) -> int:
        return len(self.states)

    def with_room(self, n_entities: int) -> Past:
        """A copy for this many entities."""
        entries = np.append(np.minimum(np.arange(n_entities), len(self) - 1), len(self) - 1)
        past = copy.copy(self)
        vars(past).update({name: array[entries] for name, array in vars(self).items()})
        return past

    def _check_state(self) -> None:
        size, n_states, width = self.states.shape
        require(
            size and n_states == f.N_STATES and self.paces.shape == (size, f.N_PACES), "history"
        )
        require(self.means.shape == (size, f.N_SIGNS * width), "history")
        require(self.slots.ndim == 3 and self.slots.shape[::2] == (size, 2), "history")


class Followed(NamedTuple):
    """What the pass found in some rows.

    Attributes
    ----------
    signs : by row, sign and number column, as shares of their limits
    expected : by row: each number column's baseline, its forecast, its unit at this point
        of its cycle, and its plain unit
    adjusted : the rows with each entity's baseline and wandering levels taken out
    totals : by row: the signs to the 8th power, summed; the wait since the entity's last row, in
        steps; its usual step; and the wait in seconds
    """

    signs: np.ndarray
    expected: np.ndarray
    adjusted: np.ndarray
    totals: np.ndarray

    def pick(self, rows: np.ndarray | slice) -> Followed:
        return Followed(*(part[rows] for part in self))


class Habits(Storable):
    """The tables that `follow` reads. Until `limit` is called, every limit is 1.

    Attributes
    ----------
    columns : where the number columns are in a row of values
    related, relation : those that the others foretell, and the weights that give their misses
    """

    _saved = Saved("habits", "columns traits related relation seasons limits knees gap_limit")

    def __init__(self, columns: np.ndarray, traits: np.ndarray, seasons: np.ndarray) -> None:
        self.columns, self.traits, self.seasons = columns, traits, seasons
        self.related, self.relation = np.empty(0, dtype=np.int64), np.empty((0, 0))
        shape = f.N_SIGNS, len(columns)
        self.limit(np.ones(shape), np.full(shape, np.inf), np.inf)

    def limit(self, limits: np.ndarray, knees: np.ndarray, gap_limit: float) -> None:
        """Set each sign's limit, and the knee past which its running mean fades quickly."""
        self.limits, self.knees, self.gap_limit = limits, knees, float(gap_limit)
        self._rebuild()

    def blocks(self, n_rows: int) -> list[slice]:
        """Rows in blocks whose signs stay in the processor's cache."""
        size = max(64, _BLOCK_CELLS // max(4, len(self.columns)))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def room(self, n_rows: int, n_values: int) -> Followed:
        width = len(self.columns)
        return Followed(
            np.empty((n_rows, f.N_SIGNS * width), dtype=np.float32),
            np.empty((n_rows, 4, width)),
            np.empty((n_rows, n_values)),
            np.empty((n_rows, 4)),
        )

    def follow(
        self,
        past: Past,
        values: np.ndarray,
        times: Times,
        who: np.ndarray,
        is_counted: bool = False,
        room: Followed | None = None,
    ) -> Followed:
        """Take rows in time order, and move `past` on. `is_counted` ignores the times."""
        found = self.room(*values.shape) if room is None else room
        learned: Any = self.columns, self.traits, self.related, self.relation, self.seasons
        carried: Any = past.states, past.means, past.slots, past.paces
        arguments: Any = values, *times, who, is_counted, *learned, *self._limits, *carried, *found
        f.follow(*arguments)
        return found

    def check_fits(self, past: Past, n_values: int) -> None:
        """For `_check_state`: the kernel does not check its bounds."""
        require(past.states.shape[2] == len(self.columns), "history")
        require(((self.columns >= 0) & (self.columns < n_values)).all(), "history")
        ends = self.seasons[:, f.FIRST_SLOT] + self.seasons[:, f.N_SLOTS]
        require((ends <= past.slots.shape[1]).all(), "seasons")

    def _check_state(self) -> None:
        width, seasons = len(self.columns), self.seasons
        require(self.columns.dtype == self.related.dtype == np.int64, "habits")
        require(self.traits.shape == (f.N_TRAITS, width), "habits")
        require(self.limits.shape == self.knees.shape == (f.N_SIGNS, width), "limits")
        require(self.relation.shape == (len(self.related),) * 2, "relation")
        require(
            len(self.related) <= width and np.isin(self.related, range(width)).all(), "relation"
        )
        require(
            seasons.shape[1:] == (8,) and np.isin(seasons[:, f.COLUMN], range(width)).all(),
            "seasons",
        )
        require(
            (seasons[:, f.FIRST_SLOT] >= 0).all() and (seasons[:, f.N_SLOTS] >= 1).all(), "seasons"
        )

    def _rebuild(self) -> None:
        lowest = np.full(self.knees.shape, -np.inf)
        lowest[[f.NOISY, f.QUIET, f.APART]] = 0  # only too much of these is a sign
        rates = np.broadcast_to(f.RATES[:, None], self.knees.shape)
        parts = rates, self.knees, lowest, 1 / self.limits
        self._limits: Any = np.array([part.ravel() for part in parts], np.float32), self.gap_limit

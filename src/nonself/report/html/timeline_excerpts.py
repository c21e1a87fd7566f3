"""For the timeline: the rows around each incident, beside what was expected of them."""

from typing import Any, NamedTuple

import numpy as np

from nonself.base.reasons import Reasons
from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.habits import Followed
from nonself.detectors.ordered.in_time import InTime
from nonself.detectors.ordered.incidents import Incident
from nonself.detectors.ordered.wording import GIVEN_OTHERS

_AROUND = 40  # rows before and after an incident
_POINTS = 200
_MOST_COLUMNS = 3
_HELD_CELLS = 400_000
_BAND = 2.0  # standard deviations


class Traced(NamedTuple):
    """Some rows. The last four have a column for each number column."""

    seconds: np.ndarray
    who: np.ndarray
    scores: np.ndarray
    values: np.ndarray
    baselines: np.ndarray
    joint_misses: np.ndarray
    units: np.ndarray

    def pick(self, rows: Any) -> Traced:
        return Traced(*(part[rows] for part in self))


class Excerpts:
    """Holds the latest rows, and from them takes a bounded excerpt for each incident shown."""

    def __init__(self, model: InTime) -> None:
        assert model.history_ is not None
        self.habits = model.history_.habits
        self.names = [model.schema_.names[at] for at in self.habits.columns]
        self._held: list[Traced] = []
        self._n_new = 0
        self._found: dict[int, tuple[list[tuple[int, bool]], np.ndarray]] = {}
        self._after: dict[int, tuple[float, int]] = {}

    def expected(self, found: Followed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        width = len(self.names)
        misses = found.signs[:, f.BREAK * width : (f.BREAK + 1) * width]
        return (
            found.expected[:, 0].copy(),
            misses * found.expected[:, 3],
            found.expected[:, 2].copy(),
        )

    def add(self, rows: Traced, shown: dict[int, Incident]) -> None:
        self._held.append(rows._replace(values=rows.values[:, self.habits.columns]))
        self._n_new += len(rows.who)
        if self._n_new * (len(self.names) + 2) > _HELD_CELLS:
            self.flush(shown)

    def flush(self, shown: dict[int, Incident]) -> None:
        """Take what the incidents need from the rows held, and keep only the new ones."""
        if not self._held:
            return
        held = Traced(*map(np.concatenate, zip(*self._held, strict=True)))
        n_old = len(held.who) - self._n_new
        for table in (self._found, self._after):
            for number in table.keys() - shown.keys():
                del table[number]
        for number, incident in shown.items():
            own = np.flatnonzero(held.who == incident.entity)
            seconds = held.seconds[own]
            first = int(np.sum(seconds < incident.start[0]))
            end = int(np.sum(seconds <= incident.end[0]))
            if number in self._found:
                last_end, n_after = self._after[number]
                n_after *= last_end == incident.end[0]
                start = int(np.sum(own < n_old))
                stop = max(start, end) + _AROUND - n_after
            elif end > first:
                start, stop, n_after = max(0, first - _AROUND), end + _AROUND, 0
            else:
                continue
            rows = held.pick(own[start:stop])
            self._after[number] = (
                incident.end[0],
                n_after + int(np.sum(rows.seconds > incident.end[0])),
            )
            self._take(number, incident, rows)
        self._held, self._n_new = [held.pick(slice(n_old, None))], 0

    def shown(self, number: int) -> list[dict[str, Any]]:
        """For each column of an incident: its times, values, expected values and their band."""
        if number not in self._found:
            return []
        columns, table = self._found[number]
        start = table[0, 0]
        return [
            {
                "name": self.names[j],
                "start": start,
                "times": _plain(table[:, 0] - start),
                **dict(
                    zip(
                        ("seen", "expected", "band"),
                        map(_plain, table[:, 2 + 3 * at : 5 + 3 * at].T),
                        strict=True,
                    )
                ),
            }
            for at, (j, _) in enumerate(columns)
        ]

    def _take(self, number: int, incident: Incident, rows: Traced) -> None:
        columns, table = self._found.get(number) or (self._columns_of(incident), None)
        traits, parts = self.habits.traits, [rows.seconds, rows.scores]
        for j, is_joint in columns:
            seen, expected, spread = rows.values[:, j], rows.baselines[:, j], traits[f.SPREAD, j]
            if is_joint and np.isfinite(limit := self.habits.limits[f.BREAK, j]):
                spread = traits[f.JOINT_UNIT, j]
                expected = seen - rows.joint_misses[:, j] * limit * spread
            parts += [seen, expected, _BAND * spread * rows.units[:, j]]
        fresh = np.column_stack(parts)
        self._found[number] = columns, _thin(fresh if table is None else np.vstack([table, fresh]))

    def _columns_of(self, incident: Incident) -> list[tuple[int, bool]]:
        reasons = incident.reasons
        named = [
            (self.names.index(reason.column), reason.context == GIVEN_OTHERS)
            for reason in (reasons.parts if isinstance(reasons, Reasons) else ())
            if reason.column in self.names
        ]
        return (named or [(j, False) for j in range(len(self.names))])[:_MOST_COLUMNS]


def _thin(table: np.ndarray) -> np.ndarray:
    """At most `_POINTS` rows: in each stretch of time, the one that scored highest."""
    seconds, scores = table[:, 0], table[:, 1]
    if len(table) <= _POINTS:
        return table
    stretches = (seconds - seconds.min()) * (_POINTS - 1) // max(np.ptp(seconds), 1e-9)
    order = np.lexsort((-scores, stretches))
    return table[order[np.unique(stretches[order], return_index=True)[1]]]


def _plain(numbers: np.ndarray) -> list[float | None]:
    """With the digits that a chart of their range can show, and None for what is no number."""
    is_number = np.isfinite(numbers)
    filled = numbers[is_number] if is_number.any() else np.zeros(1)
    digits = 4 - int(np.floor(np.log10(np.ptp(filled) or abs(filled[0]) or 1)))
    return [
        round(x, digits) if ok else None for x, ok in zip(numbers.tolist(), is_number, strict=True)
    ]

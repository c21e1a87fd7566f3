"""Scored rows gathered into incidents, and entities ranked."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.reasons import Reasons
from nonself.detectors.ordered.clock import Times
from nonself.detectors.ordered.follow import STEP, STEP_WEIGHT
from nonself.detectors.ordered.grouping import QUIET_ROWS, carry_numbers
from nonself.detectors.ordered.order import Roster, grown

if TYPE_CHECKING:
    from nonself.detectors.ordered.in_time import InTime

_KNOWN_PACE = 20  # rows
_NAMED_SHARE = 1 / 3  # of an incident's alarms: the first rows of a fault seldom show its kind


@dataclass(slots=True)
class Incident:
    """`start`, `end` and `peak` each pair a number to order by with the table's own cell."""

    entity: int
    start: tuple[float, Any]
    end: tuple[float, Any]
    peak: tuple[float, Any]
    p_value: float = 1.0
    verdicts: Counter[str] = field(default_factory=Counter)
    # For each leading reason: its rows, and the score and the reasons of the worst.
    causes: dict[Any, tuple[int, float, str]] = field(default_factory=dict)

    def add(self, when: tuple[float, Any], score: float, p_value: float, reasons: str) -> None:
        if when[0] < self.start[0]:
            self.start = when
        if when[0] >= self.end[0]:
            self.end = when
        if score > self.peak[0]:
            self.peak, self.p_value = (score, when[1]), p_value
        parts = reasons.parts if isinstance(reasons, Reasons) else ()
        cause = (parts[0].column, parts[0].context) if parts else None
        count, worst, told = self.causes.get(cause, (0, score, reasons))
        self.causes[cause] = count + 1, max(score, worst), reasons if score > worst else told

    @property
    def weight(self) -> float:
        """For ranking: its peak score, and more for lasting."""
        return self.peak[0] + 2 * math.log1p(self.verdicts.total())

    @property
    def verdict(self) -> str:
        named = [pair for pair in self.verdicts.most_common() if pair[0] != UNKNOWN]
        is_named = named and named[0][1] >= _NAMED_SHARE * self.verdicts.total()
        return named[0][0] if is_named else UNKNOWN

    @property
    def reasons(self) -> str:
        """Those of the worst row among the rows that share the commonest cause."""
        return max(self.causes.values(), key=lambda cause: cause[:2])[2]


class IncidentLog:
    """Takes scored batches. It holds one small record for each incident and each entity.

    Attributes
    ----------
    incidents : each by its number
    """

    def __init__(self, detector: InTime) -> None:
        self.detector, self.history = detector, detector.history_
        self.clock = self.history.fresh_clock() if self.history else None
        self.roster = self.history.roster() if self.history else Roster(detector.entity)
        self.incidents: dict[int, Incident] = {}
        self.n_rows = 0
        self._last: Times | None = None
        self._counts = np.zeros((1, 2), dtype=np.int64)  # rows and alarms
        self._spans = np.full((1, 3), -np.inf)  # minus the first time, the last, the peak score
        self._open = np.zeros((1, 2), dtype=np.int64)
        self._last_cells: dict[int, Any] = {}

    def add(self, table: Any, assessed: dict[str, np.ndarray]) -> tuple[Times, np.ndarray]:
        """Take in one batch and what `assess` said of it. Gives each row's time and entity."""
        scores = assessed["score"]
        who, rows = self.roster.read(table, len(scores)), np.arange(len(scores))
        times = Times(rows + self.n_rows + 1.0, rows + self.n_rows + 1.0)
        if not len(rows):
            return times, who
        if self.clock and self.clock.columns:
            times = self._last = self.clock.read(table, self._last)
        size, is_alarm = len(self.roster.names), assessed["verdict"] != NORMAL
        self._counts, self._spans = grown(self._counts, size, 0), grown(self._spans, size, -np.inf)
        self._open = grown(self._open, size, 0)
        numbers = assessed["incident"] if self.history else carry_numbers(is_alarm, who, self._open)
        alarms = np.flatnonzero(is_alarm)
        for at, some in enumerate((who, who[alarms])):
            self._counts[:, at] += np.bincount(some, minlength=len(self._counts))
        for at, amounts in enumerate((-times.seconds, times.seconds, scores)):
            np.maximum.at(self._spans[:, at], who, amounts)
        latest = np.flatnonzero(times.seconds == self._spans[who, 1])
        self._last_cells.update(zip(who[latest].tolist(), self._cells(table, latest), strict=True))
        parts = (
            numbers,
            who,
            times.seconds,
            scores,
            *(assessed[n] for n in ("p_value", "verdict", "reasons")),
        )
        lines = zip(
            self._cells(table, alarms), *(part[alarms].tolist() for part in parts), strict=True
        )
        for cell, number, entity, second, score, p_value, verdict, reasons in lines:
            when = second, cell
            if number not in self.incidents:
                self.incidents[number] = Incident(entity, when, when, (-np.inf, cell))
            self.incidents[number].add(when, score, p_value, reasons)
            self.incidents[number].verdicts[verdict] += 1
        self.n_rows += len(rows)
        return times, who

    @property
    def expected(self) -> float:
        """The incidents that as many normal rows would raise by chance."""
        rate = self.detector.false_alarm_rate_
        if self.history:
            return self.n_rows * self.history.incident_rates.per_row(rate)
        return self.n_rows * rate * (1 - rate) ** QUIET_ROWS

    @property
    def n_clear(self) -> int:
        """How many incidents are worse than any held-out normal row."""
        worst = self.detector.calibration_.scores[-1]
        return sum(one.peak[0] > worst for one in self.numbered().values())

    def numbered(self) -> dict[int, Incident]:
        """The incidents in the order of their numbers, then the entities that fell silent."""
        found = dict(sorted(self.incidents.items()))
        return found | dict(enumerate(self._silences(), max(found, default=0) + 1))

    def table(self) -> dict[str, np.ndarray]:
        """One row for each incident. `rows` counts its alarms, and `peak` is when it was worst."""
        numbered = self.numbered()
        found = numbered.values()
        entities = _objects([self.roster.names[one.entity] for one in found])
        return {
            "incident": np.array(list(numbered), dtype=np.int64),
            **({"entity": entities} if self.roster.column else {}),
            "start": _cells_of([one.start for one in found]),
            "end": _cells_of([one.end for one in found]),
            "peak": _cells_of([one.peak for one in found]),
            "rows": np.array([one.verdicts.total() for one in found], dtype=np.int64),
            "p_value": np.array([one.p_value for one in found]),
            "score": np.array([one.peak[0] for one in found]),
            "verdict": _objects([one.verdict for one in found]),
            "reasons": _objects([one.reasons for one in found]),
        }

    def entities(self) -> dict[str, np.ndarray]:
        """One row for each entity that was scored: first those with most alarms beyond chance."""
        counts, peaks = self._counts[:-1], self._spans[:-1, 2].copy()
        incidents = np.zeros(len(counts), dtype=np.int64)
        by_chance = counts[:, 0] * self.detector.false_alarm_rate_
        excess = (counts[:, 1] - by_chance) / np.sqrt(by_chance + 1)
        for one in self.numbered().values():
            incidents[one.entity] += 1
            peaks[one.entity] = max(peaks[one.entity], one.peak[0])
        # One far row counts as much as many mild ones: both are about standard deviations.
        order = np.argsort(-(excess.clip(0) + peaks), kind="stable")
        order = order[counts[order, 0] > 0]
        return {
            "entity": _objects([self.roster.names[at] for at in order]),
            "rows": counts[order, 0],
            "alarms": counts[order, 1],
            "incidents": incidents[order],
            "score": peaks[order],
        }

    def _cells(self, table: Any, rows: np.ndarray) -> list[Any]:
        if self.clock and self.clock.columns:
            return self.clock.cells(table, rows)
        return (rows + self.n_rows + 1).tolist()

    def _silences(self) -> list[Incident]:
        """Entities whose rows stopped while those of others went on."""
        if not (self.history and self.history.clock.columns and self._last_cells):
            return []
        newest = int(self._spans[:, 1].argmax())
        end, found = (self._spans[newest, 1], self._last_cells[newest]), []
        for entity, cell in sorted(self._last_cells.items()):
            last = self._spans[entity, 1]
            n_steps, paces = self._counts[entity, 0] - 1, self.history.past.paces
            step = paces[min(entity, len(paces) - 1), STEP]
            if entity >= len(paces) - 1 or paces[entity, STEP_WEIGHT] < _KNOWN_PACE:
                if n_steps < _KNOWN_PACE:
                    continue
                step = max(step, (last + self._spans[entity, 0]) / n_steps)
            score, reason = self.history.judge_wait(end[0] - last, step)
            if score > -self.detector.offset_:
                found.append(Incident(entity, (last, cell), end, (-np.inf, None)))
                p_value = float(self.detector.calibration_.p_values(np.array([score]))[0])
                found[-1].add(end, score, p_value, Reasons([reason]))
        return found


def _objects(cells: list[Any]) -> np.ndarray:
    return np.fromiter(cells, dtype=object, count=len(cells))


def _cells_of(pairs: list[tuple[float, Any]]) -> np.ndarray:
    cells = [cell for _, cell in pairs]
    is_numbers = all(isinstance(cell, int | float) for cell in cells)
    return np.array(cells) if cells and is_numbers else _objects(cells)

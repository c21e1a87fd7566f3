"""The timeline of a scored log: the score, the incidents, and the columns behind each."""

import heapq
from typing import Any

import numpy as np
from markupsafe import Markup

from nonself.base.reasons import Reasons
from nonself.detectors.ordered.in_time import InTime
from nonself.detectors.ordered.incidents import Incident, IncidentLog
from nonself.report.html.page import render
from nonself.report.html.timeline_excerpts import Excerpts, Traced

_BUCKETS = 512
_MOST_TRACKED, _MOST_LANES = 4_000, 40  # entities
_MOST_INCIDENTS = 100


class Timeline:
    """Takes scored batches of a detector with `time=`, and keeps only what the page shows."""

    def __init__(self, model: InTime) -> None:
        self.model, self.log = model, IncidentLog(model)
        self._stream = model.stream(take_late=True)
        self._excerpts = Excerpts(model)
        self._peaks = _Peaks()

    def add(self, frame: Any, assessed: dict[str, np.ndarray]) -> None:
        times, who = self.log.add(frame, assessed)
        if not len(who):
            return
        scores = assessed["score"]
        self._peaks.add(times.seconds, who, scores, assessed["incident"] > 0)
        self._offset = float(times.local[-1] - times.seconds[-1])
        shown = self._worst(self.log.incidents)
        for places, rows, found in self._stream.follow(self._stream.read(frame)):
            own = times.seconds[places], who[places], scores[places], rows.values
            traced = Traced(*own, *self._excerpts.expected(found))
            self._excerpts.add(traced, shown)

    def html(self) -> Markup:
        """One section of a page, or nothing if no row was added."""
        if not self.log.n_rows:
            return Markup()
        every, names = self.log.numbered(), self.log.roster.names
        shown = self._worst(every)
        self._excerpts.flush(shown)
        ranked = (
            map(self.log.roster.number, self.log.entities()["entity"])
            if self.log.roster.column
            else ()
        )
        lanes = [at for at in ranked if at in self._peaks.lanes][:_MOST_LANES]
        data = {
            "isDated": self._stream.clock.is_dated,
            "offset": self._offset,
            "threshold": -self.model.offset_,
            "start": self._peaks.first * self._peaks.width,
            "width": self._peaks.width,
            "lanes": [self._peaks.shown(at) for at in (None, *lanes)],
            "incidents": [
                {
                    "number": number,
                    "lane": lanes.index(one.entity) + 1 if one.entity in lanes else 0,
                    "start": one.start[0],
                    "end": one.end[0],
                    "columns": self._excerpts.shown(number),
                    "rows": one.verdicts.total(),
                }
                for number, one in shown.items()
            ],
        }
        return render(
            "timeline.html",
            data=data,
            entity=self.log.roster.column,
            names=names,
            lanes=[names[at] for at in lanes],
            incidents=[(number, one, _lines(one)) for number, one in shown.items()],
            n_incidents=len(every),
            expected=self.log.expected,
            n_clear=self.log.n_clear,
        )

    @staticmethod
    def _worst(incidents: dict[int, Incident]) -> dict[int, Incident]:
        return dict(heapq.nlargest(_MOST_INCIDENTS, incidents.items(), lambda pair: pair[1].weight))


def _lines(incident: Incident) -> list[str]:
    reasons = incident.reasons
    return list(map(str, reasons.parts)) if isinstance(reasons, Reasons) else [reasons]


class _Peaks:
    """The highest score in each bucket of time, for all rows and for each entity."""

    def __init__(self) -> None:
        self.lanes: dict[int, int] = {}
        self.table = np.full((1, _BUCKETS), -1, dtype=np.float32)
        self.first, self.width = 0, 2.0**-10
        self._span = np.inf, -np.inf

    def add(
        self, seconds: np.ndarray, who: np.ndarray, scores: np.ndarray, is_alarm: np.ndarray
    ) -> None:
        self._cover(min(self._span[0], seconds.min()), max(self._span[1], seconds.max()))
        # Where there are too many entities, half of the room is left for those that alarm.
        for some, most in ((who[is_alarm], _MOST_TRACKED), (who, _MOST_TRACKED // 2)):
            for entity in np.unique(some)[: 2 * most].tolist():
                if len(self.lanes) < most:
                    self.lanes.setdefault(entity, len(self.lanes) + 1)
        missing = len(self.lanes) + 1 - len(self.table)
        self.table = np.pad(self.table, ((0, missing), (0, 0)), constant_values=-1)
        lanes = np.zeros(max(who.max(), *self.lanes) + 1, dtype=np.intp)
        lanes[list(self.lanes)] = list(self.lanes.values())
        buckets = (seconds // self.width).astype(np.int64) - self.first
        for places in (buckets, lanes[who] * _BUCKETS + buckets):
            np.maximum.at(self.table.ravel(), places, scores.astype(np.float32))

    def shown(self, entity: int | None) -> list[float | None]:
        used = int(self._span[1] // self.width) - self.first + 1
        peaks = self.table[0 if entity is None else self.lanes[entity], :used].tolist()
        return [None if peak < 0 else round(peak, 1) for peak in peaks]

    def _cover(self, low: float, high: float) -> None:
        width, self._span = self.width, (low, high)
        while high // width - low // width >= _BUCKETS:
            width *= 2
        first = int(low // width)
        if (first, width) != (self.first, self.width):
            moved = (self.first + np.arange(_BUCKETS)) * self.width // width - first
            table = np.full_like(self.table, -1)
            np.maximum.at(table.T, moved.clip(0, _BUCKETS - 1).astype(np.intp), self.table.T)
            self.table, self.first, self.width = table, first, width

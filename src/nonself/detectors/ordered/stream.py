"""Scoring a log batch after batch, with the answers that one table would get."""

import copy
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN, filled
from nonself.base.reasons import Reason, Reasons
from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.clock import Times
from nonself.detectors.ordered.grouping import carry_numbers
from nonself.detectors.ordered.habits import Followed, Past
from nonself.detectors.ordered.history import History, Rows
from nonself.detectors.ordered.joining import as_score, be_wary, join
from nonself.detectors.ordered.live import RowReader
from nonself.detectors.ordered.order import OutOfOrder, count_steps_back, grown, time_order
from nonself.detectors.ordered.signatures import recognise, signatures
from nonself.detectors.ordered.wording import TELLING, baseline_words, column_reasons, silence

if TYPE_CHECKING:
    from nonself.detectors.ordered.in_time import InTime

_EXPLAINED_CELLS = 1 << 17
_QUIET = {
    "verdict": np.array([NORMAL], object),
    "reasons": np.array([""], object),
    "confidence": np.full(1, np.nan),
    "incident": np.zeros(1, np.int64),
}
_CLEARED = 0.5  # the size of a row that is like a taught false alarm


class Judged(NamedTuple):
    """Some rows, with where they stand in their table.

    `sizes` joins what was `found` in their history with their `alone` power.
    """

    places: np.ndarray
    values: np.ndarray
    who: np.ndarray
    alone: np.ndarray
    sizes: np.ndarray
    found: Followed

    def pick(self, rows: np.ndarray) -> Judged:
        places, values, who, alone, sizes = (part[rows] for part in self[:5])
        return Judged(places, values, who, alone, sizes, self.found.pick(rows))

    @staticmethod
    def joined(parts: list[Judged]) -> Judged:
        *own, found = zip(*parts, strict=True)
        places, values, who, alone, sizes = map(np.concatenate, own)
        followed = Followed(*map(np.concatenate, zip(*found, strict=True)))
        return Judged(places, values, who, alone, sizes, followed)

    @property
    def is_led_alone(self) -> np.ndarray:
        return self.alone > np.maximum(self.found.totals[:, 0], TELLING**8)


class Stream:
    """Carries each entity's past from one batch to the next. The detector changes only on `keep`.

    It scores as the detector did when the stream began.

    Attributes
    ----------
    n_late : the rows that came after later ones of their entity, with `take_late`
    """

    def __init__(self, detector: InTime, take_late: bool = False, past: Past | None = None) -> None:
        self.detector, self.take_late, self.n_late = detector, take_late, 0
        self.history: History = detector.history_  # type: ignore[assignment]
        self.clock, self.roster = self.history.fresh_clock(), self.history.roster()
        self.past = (past or self.history.past).with_room(len(self.roster.names))
        self._last = np.full((len(self.past), 2), np.nan)
        self._open = np.zeros((len(self.past), 2), dtype=np.int64)
        self._clears = NORMAL in self.history.lessons.counts()
        self._is_taught = bool(self.history.counts())
        self._threshold = -detector.offset_
        self._times: Times | None = None
        self._room = self.history.habits.room(0, width := len(detector.schema_.names))
        self._live = RowReader(detector.schema_, self.clock, self.roster)
        self._one = Rows(np.empty((1, width)), np.zeros(1), np.zeros(1), np.zeros(1, np.int64))
        self._one_times, self._no_power = self._one.times, np.zeros(1)
        self._one_room = self.history.habits.room(1, width)

    def assess(self, X: Any, alone: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """As the detector's `assess`, for the next rows. One row may be a dict."""
        if type(X) is dict and (answer := self._assess_one(X)):
            return answer
        rows = self.read(X)
        return self._answer(X, len(rows.who), self.judge(rows, alone))

    def _assess_one(self, row: dict[Any, Any]) -> dict[str, np.ndarray] | None:
        """A plain row of a live feed, with no array made on the way. None for any other."""
        history, one, last = self.history, self._one, self._last
        if not self._live.read(row, one) or (who := one.who[0]) >= len(last) - 1:
            return None
        if self.clock.columns:
            if one.seconds[0] < last[who, 0]:
                return None
            last[who, 0], last[who, 1], self._times = one.seconds[0], one.local[0], self._one_times
        values = history.alone.blanked(one.values)
        found = history.habits.follow(
            self.past, values, self._one_times, one.who, not self.clock.columns, self._one_room
        )
        powers = self._no_power if history.alone.is_idle else history.alone.powers(found.adjusted)
        score = as_score(join(found.totals.item(0), powers.item(0)))
        if history.is_wary or self._is_taught or score > self._threshold:
            return self._answer(row, 1, [self._judged(np.zeros(1, np.intp), one, found, powers)])
        self._open[who, 1] -= 1
        scores = np.array([score])
        return {
            "verdict": _QUIET["verdict"].copy(),
            "p_value": np.array([history.calibration.p_values(score)]),
            "score": scores,
            "reasons": _QUIET["reasons"].copy(),
            "confidence": _QUIET["confidence"].copy(),
            "incident": _QUIET["incident"].copy(),
        }

    def _answer(self, X: Any, n_rows: int, judged: Iterable[Judged]) -> dict[str, np.ndarray]:
        scores, incidents = np.empty(n_rows), np.empty(n_rows, dtype=np.int64)
        verdicts, reasons = filled(n_rows, NORMAL), filled(n_rows, "")
        confidence = np.full(n_rows, np.nan)
        waiting: list[Judged] = []

        def explain() -> None:
            alarms = Judged.joined(waiting)
            waiting.clear()
            told = self.reasons(X, alarms, 3)
            reasons[alarms.places] = np.fromiter(map(Reasons, told), object, len(told))
            verdicts[alarms.places] = UNKNOWN
            if self._is_taught:
                verdicts[alarms.places], confidence[alarms.places] = self._names(alarms)

        for some in judged:
            scores[some.places] = block = as_score(some.sizes)
            is_alarm = block > self._threshold
            incidents[some.places] = numbers = carry_numbers(is_alarm, some.who, self._open)
            if np.count_nonzero(numbers):
                waiting.append(some.pick(np.flatnonzero(is_alarm)))
                if sum(part.values.size for part in waiting) > _EXPLAINED_CELLS:
                    explain()
        if waiting:
            explain()
        return {
            "verdict": verdicts,
            "p_value": self.history.calibration.p_values(scores),
            "score": scores,
            "reasons": reasons,
            "confidence": confidence,
            "incident": incidents,
        }

    def scores(self, X: Any) -> np.ndarray:
        """Only the `score` of the next rows."""
        rows = self.read(X)
        sizes = np.empty(len(rows.who))
        for some in self.judge(rows):
            sizes[some.places] = some.sizes
        return as_score(sizes)

    def keep(self) -> None:
        """Let the detector carry on from the last row of this stream."""
        history = copy.copy(self.detector.history_) or self.history
        history.clock, history.names = copy.copy(self.clock), list(self.roster.names)
        history.past = self.past.with_room(len(history.names))
        standing = history.past.paces[:, f.STANDING]
        standing[standing == f.LIVE] = f.KEPT
        self.detector.history_ = history

    def read(self, X: Any) -> Rows:
        values = self.detector._read(X)
        times = (
            self.clock.read(X, self._times)
            if self.clock.columns
            else Times(*np.zeros((2, len(values))))
        )
        who = self.roster.read(X, len(values))
        if len(self.roster.names) >= len(self.past):
            size = len(self.roster.names) * 5 // 4  # room to spare, so that growing is rare
            self.past = self.past.with_room(size)
            self._last, self._open = grown(self._last, size, np.nan), grown(self._open, size, 0)
        self._times = times if len(values) else self._times
        return Rows(values, *times, who)

    def follow(self, rows: Rows) -> Iterator[tuple[np.ndarray, Rows, Followed]]:
        """Blocks in time order: their places, their rows, and what holds until the next block."""
        habits, order = self.history.habits, self._order(rows)
        places = np.arange(len(rows.who)) if order is None else order
        for block in habits.blocks(len(places)):
            is_whole = order is None and block.stop >= len(places) and not block.start
            some = rows if is_whole else rows.pick(block if order is None else order[block])
            if len(self._room.totals) != len(some.who):
                self._room = habits.room(*some.values.shape)
            values, is_counted = self.history.alone.blanked(some.values), not self.clock.columns
            yield (
                places[block],
                some,
                habits.follow(self.past, values, some.times, some.who, is_counted, self._room),
            )

    def judge(self, rows: Rows, alone: np.ndarray | None = None) -> Iterator[Judged]:
        """`alone` may give the scores that rows have by themselves, with NaN where it cannot."""
        history = self.history
        for places, some, found in self.follow(rows):
            powers = history.alone.powers(found.adjusted, None if alone is None else alone[places])
            yield self._judged(places, some, found, powers)

    def _judged(
        self, places: np.ndarray, rows: Rows, found: Followed, powers: np.ndarray
    ) -> Judged:
        history, sizes = self.history, join(found.totals[:, 0], powers)
        if history.is_wary:
            be_wary(sizes, rows.who, self.past.paces)
        if self._clears and len(history.lessons) and len(far := np.flatnonzero(sizes > _CLEARED)):
            marks = signatures(found.pick(far), history.habits.gap_limit, sizes[far])
            sizes[far[recognise(history.lessons, marks)[0] == NORMAL]] = _CLEARED
        return Judged(places, rows.values, rows.who, powers, sizes, found)

    def reasons(self, X: Any, rows: Judged, top: int) -> list[list[Reason]]:
        """For each row, up to `top` reasons, strongest first."""
        history, habits, schema = self.history, self.history.habits, self.detector.schema_
        names = [schema.names[at] for at in habits.columns]
        words = baseline_words(habits, history.entity, self.clock.is_dated)
        told = column_reasons(habits, names, words, rows.values[:, habits.columns], rows.found, top)
        totals = rows.found.totals
        for row in np.flatnonzero(totals[:, 1] > TELLING * habits.gap_limit).tolist():
            _, wait, step, gap = totals[row].tolist()
            weight = (wait / habits.gap_limit) ** 2
            told[row].append(silence(history.time_name, gap, step, self.clock.is_dated, weight))
        odd = np.flatnonzero(rows.alone > np.minimum(TELLING**8, totals[:, 0]))
        for row, more in zip(
            odd.tolist(), history.alone.reasons(X, schema, rows.pick(odd), habits, top), strict=True
        ):
            told[row] += more
        return [_strongest(reasons, top) for reasons in told]

    def _names(self, alarms: Judged) -> tuple[np.ndarray, np.ndarray]:
        history = self.history
        names, confidence = history.alone.names(alarms.found.adjusted, alarms.is_led_alone)
        if len(history.lessons):
            marks = signatures(alarms.found, history.habits.gap_limit, alarms.sizes)
            labels, likeness = recognise(history.lessons, marks)
            is_named = (names == UNKNOWN) & (labels != UNKNOWN) & (labels != NORMAL)
            names[is_named], confidence[is_named] = labels[is_named], likeness[is_named]
        return names, confidence

    def _order(self, rows: Rows) -> np.ndarray | None:
        if not self.clock.columns:
            return None
        order = time_order(rows.times, rows.who)
        seconds, local, who = rows[1:] if order is None else (part[order] for part in rows[1:])
        last = self._last if self.take_late else self._last.copy()
        n_late = count_steps_back(seconds, local, who, last)
        if n_late and not self.take_late:
            raise OutOfOrder(
                "These rows start before rows that were scored already. "
                "Give batches oldest first, or score the table whole."
            )
        self._last, self.n_late = last, self.n_late + n_late
        return order


def _strongest(reasons: list[Reason], top: int) -> list[Reason]:
    """One reason for each column that tells, with their weights as shares."""
    best: dict[str, Reason] = {}
    for reason in reasons:  # what a column's history says comes first, if it says enough
        known = best.setdefault(reason.column, reason)
        if reason.share > known.share:
            is_told = known.share >= TELLING**2
            best[reason.column] = known._replace(share=reason.share) if is_told else reason
    ranked = sorted(best.values(), key=lambda reason: -reason.share)
    ranked = [r for r in ranked if r.share >= min(TELLING**2, 0.8 * ranked[0].share)]
    total = sum(reason.share for reason in ranked)
    return [reason._replace(share=reason.share / total) for reason in ranked[:top]]

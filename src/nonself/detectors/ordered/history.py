"""All that a detector learns from a log."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nonself.base.detector import UNKNOWN
from nonself.base.lessons import Lessons
from nonself.base.reasons import Reason
from nonself.checks.errors import InputError
from nonself.data.placeholders import blank_placeholders, find_placeholders
from nonself.data.schema import Schema
from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.alone import Alone
from nonself.detectors.ordered.clock import Clock, Times
from nonself.detectors.ordered.grouping import IncidentRates
from nonself.detectors.ordered.habits import Past
from nonself.detectors.ordered.joining import as_score, join
from nonself.detectors.ordered.learning import learn
from nonself.detectors.ordered.limits import find_suspects, hold_out, is_bursty, set_limits
from nonself.detectors.ordered.log import Log, latest
from nonself.detectors.ordered.nature import Nature
from nonself.detectors.ordered.order import Roster, time_order
from nonself.detectors.ordered.timestamps import DAY, WEEK
from nonself.detectors.ordered.wording import silence, spell_duration
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.calibration import Calibration

if TYPE_CHECKING:
    from nonself.detectors.immune import ImmuneDetector

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 4_000_000, 500_000, 2_000
_KEPT_CELLS = 1_000_000  # for the next update
_ROUNDS = 2  # of setting suspects aside: the first is misled by the faults themselves
_LASTING, _MOST_SET_ASIDE = 3, 0.45  # faults last, so fill more rows than lone anomalies do
_NAMED = 5


class Rows(NamedTuple):
    """A table as numbers: its values, and each row's time and entity."""

    values: np.ndarray
    seconds: np.ndarray
    local: np.ndarray
    who: np.ndarray

    @property
    def times(self) -> Times:
        return Times(self.seconds, self.local)

    def pick(self, rows: Any) -> Rows:
        return Rows(*(np.ascontiguousarray(part[rows]) for part in self))


class History(Storable):
    """The habits of a log, the past of each entity, and the witness that judges each row alone.

    Attributes
    ----------
    entity, names : the entity column, and the entities that are known
    is_wary : whether far rows raise the bar for a while, as they do for one bursty column
    lessons : the signatures of taught rows
    kept : the latest training rows, from which an update learns again
    """

    _saved = Saved(
        "history",
        "clock entity names habits past alone is_wary calibration incident_rates lessons kept",
    )

    def __init__(self, clock: Clock, roster: Roster) -> None:
        self.clock, self.entity, self.names = clock, roster.column, list(roster.names)

    def learn(
        self, rows: Rows, detector: ImmuneDetector, suspect_share: float, is_scan: bool = False
    ) -> tuple[Past, np.ndarray]:
        """Learn from `rows`. `detector` has no time and has a schema, and becomes a witness.

        Gives the entities' pasts before their first rows, and for a scan each row's score by
        itself under a model that did not see it.
        """
        is_category, width = detector.schema_.n_categories > 0, rows.values.shape[1]
        order = time_order(rows.times, rows.who)
        ordered = rows if order is None else rows.pick(order)
        placeholders = find_placeholders(rows.values, is_category)
        values, size = blank_placeholders(ordered.values, placeholders), len(self.names)
        log = Log(values, ordered.times, ordered.who, size, _count_rows(_MOST_CELLS, width))
        start, totals, is_used = self._learn_habits(
            log, np.flatnonzero(~is_category), suspect_share
        )
        adjusted = self._follow_training(log, start)[is_used]
        learned = detector._learn(adjusted, 0.0, judge_all=is_scan)
        self.alone = Alone(detector, placeholders, adjusted)
        places = (log.rows if order is None else order[log.rows])[is_used]
        unseen = np.full(len(rows.who), np.nan)
        for some, judge in learned.judges:
            unseen[places[some]] = judge.score(adjusted[some])

        scores = as_score(join(totals[is_used], self.alone.held_out_powers(len(places))))
        self.calibration = Calibration(scores)
        seconds = (np.ptp(log.seconds) + log.step) * is_used.mean()
        self.incident_rates = IncidentRates(scores, log.who[is_used], seconds)
        self.lessons = Lessons(np.empty((0, self.past.means.shape[1] + 2), dtype=np.float32))
        kept = log.rows[is_used]
        self.kept = ordered.pick(kept[latest(ordered.who[kept], _count_rows(_KEPT_CELLS, width))])
        return start, unseen

    def with_kept(self, rows: Rows) -> Rows:
        """The rows learned before, then `rows`. Where an entity's overlap, the new ones count."""
        kept, size = self.kept, max(len(self.names), rows.who.max() + 1)
        if not self.clock.columns:
            seconds = counted(np.append(kept.who, rows.who))
            kept = kept._replace(seconds=seconds[: len(kept.who)], local=seconds[: len(kept.who)])
            rows = rows._replace(seconds=seconds[len(kept.who) :], local=seconds[len(kept.who) :])
        first, last = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(first, rows.who, rows.seconds)
        np.maximum.at(last, rows.who, rows.seconds)
        kept = kept.pick((kept.seconds < first[kept.who]) | (kept.seconds > last[kept.who]))
        return Rows(*map(np.concatenate, zip(kept, rows, strict=True)))

    def counts(self) -> dict[str, int]:
        """How many rows are remembered for each taught label."""
        one, other = self.lessons.counts(), self.alone.counts()
        return {name: max(one.get(name, 0), other.get(name, 0)) for name in sorted(one | other)}

    def spell(self, labels: Any) -> np.ndarray:
        """Labels as text, each in the spelling under which it was first taught."""
        known = np.array(list(self.counts()), dtype=object)
        return Lessons(np.zeros((len(known), 1)), known)._spell(labels, len(labels))

    def without(self, label: Any) -> History:
        """This history with all that was taught under `label` forgotten."""
        (name,), history = self.spell([label]), copy.copy(self)
        if name not in self.counts():
            raise InputError(f"{label!r} was never taught. Taught: {sorted(self.counts())}.")
        if name in self.lessons.counts():
            history.lessons = self.lessons.without(name)
        if name in self.alone.counts():
            history.alone = self.alone.without(name)
        return history

    def without_lessons(self) -> History:
        history = copy.copy(self)
        history.lessons = Lessons(self.lessons.rows[:0])
        return history

    def fresh_clock(self) -> Clock:
        """A clock of one's own: reading a table may settle whether the day comes first."""
        return copy.copy(self.clock)

    def roster(self) -> Roster:
        return Roster(self.entity, self.names)

    @property
    def time_name(self) -> str:
        return self.clock.columns[-1] if self.clock.columns else "time"

    def judge_wait(self, seconds: float, step: float) -> tuple[float, Reason]:
        """The score and the reason of a row that would come after so long."""
        size = min(seconds / step / self.habits.gap_limit, f.FARTHEST)
        return float(as_score(np.float64(size))), silence(
            self.time_name, seconds, step, self.clock.is_dated, 1.0
        )

    def wandering(self, schema: Schema) -> list[str]:
        """The columns that have no level to come back to."""
        columns = self.habits.columns[self.habits.traits[f.MOST_WEIGHT] < f.SETTLED]
        return [schema.names[at] for at in columns]

    def notes(self, schema: Schema) -> list[str]:
        """What was found, for the summary of a fit."""
        names = [schema.names[at] for at in self.habits.columns]
        groups: dict[str, list[str]] = {}
        for about in self.habits.seasons:
            period = about[f.N_SLOTS] * about[f.SLOT_WIDTH]
            length = spell_duration(period) if self.clock.is_dated else f"{period:.4g}"
            known = {DAY: "daily cycle", WEEK: "weekly cycle"} if self.clock.is_dated else {}
            cycle = known.get(round(period), f"cycle of {length}")
            groups.setdefault(f"A {cycle} is expected of", []).append(names[int(about[f.COLUMN])])
        if wandering := self.wandering(schema):
            groups["These wander, so are judged by their changes:"] = wandering
        codes = self.alone.placeholders
        for at, side in np.argwhere(codes == codes):
            groups.setdefault(f"{codes[at, side]:.10g} is taken as an empty cell in", []).append(
                schema.names[at]
            )
        return [
            f"{what} {', '.join(some[:_NAMED])}"
            + (f" and {len(some) - _NAMED} more." if len(some) > _NAMED else ".")
            for what, some in groups.items()
        ]

    def _learn_habits(
        self, log: Log, columns: np.ndarray, suspect_share: float
    ) -> tuple[Past, np.ndarray, np.ndarray]:
        """Gives the first pasts, the sum of each row's held-out signs, and the normal rows."""
        is_used = np.ones(len(log), dtype=bool)
        for rounds_left in range(_ROUNDS * bool(suspect_share), -1, -1):
            nature = Nature(log, columns, is_used, self.clock.is_dated)
            (self.habits, start), held = learn(nature), hold_out(nature)
            if not rounds_left:
                break
            most = min(_MOST_SET_ASIDE, _LASTING * suspect_share)
            was_used, is_used = is_used, ~find_suspects(nature, self.habits, held, most)
            if (is_used == was_used).all():
                break
        self.is_wary = is_bursty(held)
        return start, set_limits(nature, self.habits, held, is_used), is_used

    def _follow_training(self, log: Log, start: Past) -> np.ndarray:
        """Bring each entity's past to the end of training, and give the adjusted rows."""
        past = self.past = start.with_room(log.n_entities)
        rows, adjusted = Rows(log.values, log.seconds, log.local, log.who), []
        for block in self.habits.blocks(len(log)):
            some = rows.pick(block)
            adjusted.append(self.habits.follow(past, some.values, some.times, some.who).adjusted)
        # These rows had been counted already.
        weights = [f.BASE_WEIGHT, f.SCALE_WEIGHT]
        past.states[:, weights], past.slots[..., 1] = start.states[:, weights], start.slots[..., 1]
        past.paces[:, f.STEP_WEIGHT], past.paces[:, f.STANDING] = (
            start.paces[:, f.STEP_WEIGHT],
            f.TRAINED,
        )
        return np.concatenate(adjusted)

    def _check_state(self) -> None:
        values, *others = self.kept
        require(values.ndim == 2 and all(part.shape == values.shape[:1] for part in others), "log")
        require(np.isin(others[-1], range(len(self.names))).all(), "entities")
        require(all(isinstance(name, str) for name in self.names), "entities")
        require(len(self.past) == len(self.names) + 1, "entities")
        require(self.lessons.rows.shape[1] == self.past.means.shape[1] + 2, "lessons")
        require(UNKNOWN not in self.lessons.labels and isinstance(self.alone, Alone), "lessons")
        self.habits.check_fits(self.past, values.shape[1])

    def _rebuild(self) -> None:
        self.kept = Rows(*self.kept)


def _count_rows(n_cells: int, width: int) -> int:
    return max(_FEWEST_ROWS, min(_MOST_ROWS, n_cells // width))


def counted(who: np.ndarray) -> np.ndarray:
    """For rows with no time: each one's place among its entity's rows."""
    counts, places = np.bincount(who), np.empty(len(who))
    places[np.argsort(who, kind="stable")] = np.arange(len(who)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    return places

"""The part of `ImmuneDetector` that `time=` and `entity=` bring."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nonself.base.detector import NORMAL, BaseDetector
from nonself.base.partitions import is_partitioned
from nonself.base.reasons import Reason
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount
from nonself.data.columns import Columns, as_text, locate_columns
from nonself.data.schema import Schema
from nonself.detectors.ordered.clock import Clock, Time, all_names, time_columns
from nonself.detectors.ordered.grouping import read_budget
from nonself.detectors.ordered.history import History, Rows, counted
from nonself.detectors.ordered.incidents import IncidentLog
from nonself.detectors.ordered.order import Roster
from nonself.detectors.ordered.signatures import signatures
from nonself.detectors.ordered.stream import Judged, Stream
from nonself.persist.archive import Saved, require

if TYPE_CHECKING:
    from nonself.detectors.immune import ImmuneDetector

_NEEDS_DATES = "A number of false incidents needs a time column that holds dates."
MOST_SUSPECT_SHARE = 0.3
_FEWEST_ROWS = 20
_CLEAR_SIGN = 0.7  # the size of a taught row whose history shows anything to remember


class InTime(BaseDetector):
    """Answers through a `Stream` once it has a `history_`, and as any detector until then."""

    time: Time | None
    entity: str | None
    day_first: bool | None
    suspect_share: float
    false_incidents: str | None
    history_: History | None = None
    _saved = Saved(None, optional="history_")

    @property
    def is_ordered(self) -> bool:
        """Whether a row's answers depend on the rows before it."""
        return self.history_ is not None if self.__sklearn_is_fitted__() else self._has_time

    @property
    def false_alarm_rate_(self) -> float:
        """The rate in force. It follows `false_alarm_rate` and `false_incidents`."""
        return self.calibration_.rate(self._wanted_rate())

    @property
    def offset_(self) -> float:
        """Rows whose `score_samples` falls below this are flagged."""
        return -self.calibration_.threshold(self._wanted_rate())

    def stream(self, take_late: bool = False) -> Stream:
        """Score a log in batches. With `take_late`, rows may come after later ones."""
        self._require_fitted()
        if self.history_ is None:
            raise InputError("This detector was fitted with no time, so needs no stream.")
        return Stream(self, take_late)

    def incidents(self, X: Any) -> dict[str, np.ndarray]:
        """The alarms of `X` that belong together, with a row for each incident."""
        log, X = IncidentLog(self), _whole(X)
        log.add(X, self.assess(X))
        return log.table()

    def teach_incident(self, X: Any, incident: int, label: Any) -> Self:
        """Teach the rows that `assess(X)` gives this `incident` number."""
        numbers = self.stream().assess(X := _whole(X))["incident"]
        if not incident or incident not in numbers:
            held = f"1 to {numbers.max()}" if numbers.any() else "none"
            raise InputError(f"No rows belong to an incident {incident!r}. This log has {held}.")
        return self._teach_log(X, np.where(numbers == incident, np.array(label, object), ""))

    def score_samples(self, X: Any) -> np.ndarray:
        """How normal each row is: higher is more normal, as in scikit-learn."""
        return -self.stream().scores(_whole(X)) if self.history_ else super().score_samples(X)

    def p_values(self, X: Any) -> np.ndarray:
        """For each row, the share of normal rows that look at least as abnormal."""
        if self.history_:
            return self.calibration_.p_values(-self.score_samples(X))
        return super().p_values(X)

    def diagnose(self, X: Any) -> np.ndarray:
        """For each row: "normal", a label that was taught, or "unknown"."""
        return self.assess(X)["verdict"] if self.history_ else super().diagnose(X)

    def explain(self, X: Any, top: int = 3) -> list[list[Reason]]:
        """For each row, up to `top` columns that drove its score, strongest first."""
        if not self.history_:
            return super().explain(X, top)
        stream, X = self.stream(), _whole(X)
        told: dict[int, list[Reason]] = {}
        for some in stream.judge(stream.read(X)):
            told.update(zip(some.places.tolist(), stream.reasons(X, some, top), strict=True))
        return [told[row] for row in range(len(told))]

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file. `score` is higher for more abnormal rows."""
        return self.stream().assess(_whole(X)) if self.history_ else super().assess(X)

    @property
    def _has_time(self) -> bool:
        return self.time is not None and self.time is not False

    def _wanted_rate(self) -> float | str:
        if self.false_incidents is None:
            return self.false_alarm_rate
        read_budget(self.false_incidents)
        if not (self.history_ and self.history_.clock.is_dated):
            raise InputError(_NEEDS_DATES)
        return self.history_.incident_rates.rate_for(self.false_incidents)

    def _entity_column(self, X: Any) -> str | None:
        if self.entity is None:
            return None
        if not isinstance(self.entity, str):
            raise InputError(f"entity must be a column's name, not {self.entity!r}.")
        names = all_names(Columns(X))
        return names[locate_columns([self.entity], names)[0]]

    def _learn_columns(self, X: Any) -> np.ndarray:
        """The time and the entity get their roles from the settings that name them."""
        if self.false_incidents is not None and not self._has_time:
            raise InputError(_NEEDS_DATES)
        roles = dict.fromkeys(time_columns(X, self.time), "date") if self._has_time else {}
        if entity := self._entity_column(X):
            roles[entity] = "identifier" if self._has_time else "category"
        given = self.roles
        self.roles = {**(given or {}), **roles} or None
        try:
            return super()._learn_columns(X)
        finally:
            self.roles = given

    def _witness(self, schema: Schema) -> ImmuneDetector:
        """A detector like this one but without time, for the columns of `schema`."""
        plain = {"time": None, "entity": None, "false_incidents": None, "n_jobs": None}
        detector: Any = type(self)(**self.get_params() | plain)
        detector.schema_ = schema
        return detector

    def _fit_log(self, X: Any, suspect_share: float, is_scan: bool = False) -> Any:
        X = _whole(X)
        check_amount("suspect_share", suspect_share, MOST_SUSPECT_SHARE)
        clock, roster = Clock(X, self.time, self.day_first), Roster(self._entity_column(X))  # type: ignore[arg-type]
        if roster.column in clock.columns:
            raise InputError(f"{roster.column!r} cannot be both the time and the entity.")
        values = self._start_fit(X)
        if len(values) < _FEWEST_ROWS:
            raise InputError(f"A history needs at least {_FEWEST_ROWS} rows, not {len(values)}.")
        who = roster.read(X, len(values))
        times = clock.read(X) if clock.columns else (counted(who),) * 2
        history = History(clock, roster)
        start, alone = history.learn(
            Rows(values, times[0], times[1], who),
            self._witness(self.schema_),
            suspect_share,
            is_scan,
        )
        self._adopt_history(self.schema_, history)
        return Stream(self, past=start).assess(X, alone) if is_scan else self

    def _update_log(self, X: Any) -> Self:
        stream, X = self.stream(), _whole(X)
        if not len((rows := stream.read(X)).who):
            raise InputError("There are no rows to learn from.")
        schema = self.schema_.extended(X)
        old, history = stream.history, History(stream.clock, stream.roster)
        rows = old.with_kept(rows._replace(values=schema.read(X)))
        history.names = list(stream.roster.names)
        history.learn(rows, self._witness(schema), self.suspect_share)
        history.lessons, history.alone = (
            old.lessons,
            history.alone.with_lessons_of(old.alone, schema),
        )
        return self._adopt_history(schema, history)

    def _teach_log(self, X: Any, labels: Any) -> Self:
        """Rows with no label are only there to give the others their past."""
        stream, X = self.stream(), _whole(X)
        schema = self.schema_.extended(X)
        rows, cells = stream.read(X), np.asarray(labels, dtype=object)
        cells = np.full(len(rows.who), cells) if cells.ndim == 0 else cells.ravel()
        if len(cells) != len(rows.who):
            raise InputError(f"There are {len(rows.who)} rows, but {len(cells)} labels.")
        is_labelled = np.array([as_text(cell) is not None for cell in cells], dtype=bool)
        if not is_labelled.any():
            raise InputError("No row has a label.")
        history = copy.copy(stream.history)
        stream.history = stream.history.without_lessons()
        taught = Judged.joined([some.pick(is_labelled[some.places]) for some in stream.judge(rows)])
        names = history.spell(cells[taught.places])
        in_time = taught.found.totals[:, 0] > _CLEAR_SIGN**8
        # A kind that shows nothing in time is remembered by its values, as it is without time.
        by_values = taught.is_led_alone | ~np.isin(names, [NORMAL, *names[in_time]])
        if in_time.any():
            marks = signatures(
                taught.found.pick(in_time), history.habits.gap_limit, taught.sizes[in_time]
            )
            history.lessons = history.lessons.adding(marks, names[in_time])
        if by_values.any():
            adjusted, is_category = taught.found.adjusted[by_values], schema.n_categories > 0
            adjusted[:, is_category] = schema.read(X)[taught.places[by_values]][:, is_category]
            history.alone = history.alone.teaching(adjusted, schema, names[by_values])
            return self._adopt_history(schema, history)
        return self._adopt_history(self.schema_, history)

    def _adopt_history(self, schema: Schema, history: History) -> Self:
        """The model changes only once all of it has worked."""
        trial = copy.copy(self)
        trial.history_ = history
        history.calibration.rate(trial._wanted_rate())
        self.schema_, self.history_, self.calibration_ = schema, history, history.calibration
        self.notes_ = history.notes(schema)
        self.detection_rate_ = None  # it was measured on the model as it was
        return self

    def _check_history(self) -> None:
        history = self.history_
        require(
            isinstance(history, History)
            and history.alone.detector.schema_.names == self.schema_.names,
            "history",
        )
        require(history and history.kept.values.shape[1] == len(self.schema_.names), "history")


def _whole(X: Any) -> Any:
    """Each row needs those before it, so a Dask frame is not worked on in parts."""
    return X.compute() if is_partitioned(X) else X

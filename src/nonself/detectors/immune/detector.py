"""The main detector."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from nonself.base.detector import NORMAL, filled
from nonself.base.lessons import Lessons
from nonself.base.reasons import Reason, as_cells, rank_reasons
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_count, is_auto
from nonself.data.schema import Schema
from nonself.detectors.immune.blame import blame
from nonself.detectors.immune.dealing import MAX_SHORTLIST
from nonself.detectors.immune.drift import Shift, find_shifts
from nonself.detectors.immune.learning import Learning, LearningSettings, learn
from nonself.detectors.immune.memory import Memory
from nonself.detectors.immune.portrait import block_cells, most_rows
from nonself.detectors.immune.reference import Reference
from nonself.detectors.immune.renewal import renew
from nonself.detectors.ordered.clock import Time
from nonself.detectors.ordered.in_time import MOST_SUSPECT_SHARE, InTime
from nonself.kernels.threads import BLOCK_CELLS, count_workers, map_blocks
from nonself.persist.archive import Saved, require
from nonself.stats.calibration import Calibration, check_rate

SCAN_SUSPECT_SHARE = 0.05
_SHORTEST_LIFESPAN = 2_000
_SPARE_ROWS = 2.3  # times those of a portrait: for two folds, and for the rows set aside
_TRICKLE_ROWS = 5  # a batch this short waits for company, as a renewal costs as much as a fit
_WAITING_SHARE, _FEWEST_WAITING = 1 / 8, 50
# Sums in float32 differ between processors, which must not set all rows of one kind alarming.
_ROUNDING = 1e-4, 1e-5


class ImmuneDetector(InTime):
    """Learn what normal looks like from a table, flag what is not, and say why.

    Parameters
    ----------
    false_alarm_rate : the share of new normal rows to flag. "auto" is 1%, or the smallest rate
        that the row count supports. It can be changed after fitting.
    suspect_share : the share of the training rows that may be anomalies, up to 0.3
    n_jobs : threads for scoring, and for parts of learning from a large table
    random_state : the seed
    n_cells : the most cells in the repertoire, up to 4,096
    lifespan : `partial_fit` drops a cell that matched none of this many new rows. "auto" is twice
        the rows of the first fit, and at least 2,000.
    roles : for any column by name, "number", "category", "identifier", "date" or "ignored"
    time : the timestamp's column, a date and a time column, or True for rows that are in order.
        Each row is then also judged against those before it.
    entity : the column of the machines or accounts, which each have their own baseline
    day_first : whether 03/04/2024 is in April, where the time column cannot tell
    false_incidents : such as "2/week", in place of `false_alarm_rate`. It can be changed too.

    Attributes
    ----------
    false_alarm_rate_ : the rate in force
    taught_ : how many rows are remembered for each taught label
    notes_ : sentences on what the fit found in the table and acted on
    roles_ : how each column was taken
    """

    _saved = Saved("immune-detector", optional="reference_ lessons_ memory_ n_first_rows_")
    _waiting: tuple[Schema, list[np.ndarray]] | None = None

    reference_: Reference
    lessons_: Lessons
    memory_: Memory | None

    def __init__(
        self,
        false_alarm_rate: float | str = "auto",
        suspect_share: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        n_cells: int = 2048,
        lifespan: int | str = "auto",
        roles: Mapping[str, str] | None = None,
        time: Time | None = None,
        entity: str | None = None,
        day_first: bool | None = None,
        false_incidents: str | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.suspect_share = suspect_share
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_cells = n_cells
        self.lifespan = lifespan
        self.roles = roles
        self.time = time
        self.entity = entity
        self.day_first = day_first
        self.false_incidents = false_incidents

    def scan(self, X: Any) -> dict[str, np.ndarray]:
        """Fit on a table that may hide anomalies, and `assess` it with no row against itself.

        A `suspect_share` of 0 counts as 5% here. The false-alarm rate is an estimate.
        """
        if self._has_time:
            return self._fit_log(X, self.suspect_share or SCAN_SUSPECT_SHARE, is_scan=True)
        values = self._start_fit(X)
        learned = self._learn(values, self.suspect_share or SCAN_SUSPECT_SHARE, judge_all=True)
        scores, reasons = np.empty(len(values)), filled(len(values), "")
        for rows, judge in learned.judges:
            scores[rows] = map_blocks(judge.score, values[rows], self.n_jobs, self._block_cells)
            alarms = rows[scores[rows] > -self.offset_]
            reasons[alarms] = as_cells(self._reasons_by(judge, X, values[alarms], alarms, 3))
        return self._columns(values, scores, reasons)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what normal looks like from the rows of `X`, and forget all else."""
        if self._has_time:
            return self._fit_log(X, self.suspect_share)
        self._learn(self._start_fit(self._gather(X)), self.suspect_share)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Absorb new normal rows, age out cells that nothing matches, and recalibrate.

        Rows that come fewer than 5 at a time wait until they make up an eighth of the rows that
        the model keeps, or until a larger batch comes, or the model is taught or saved.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        if self.history_:
            return self._update_log(X)
        schema, values = self._read_with_new_categories(self._gather(X))
        batches = [*(self._waiting[1] if self._waiting else ()), values.copy()]
        enough = max(_FEWEST_WAITING, _WAITING_SHARE * len(self.reference_.rows))
        if len(values) < _TRICKLE_ROWS and sum(map(len, batches)) < enough:
            self._waiting = schema, batches
            return self
        return self._absorb(schema, batches)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `nonself.load` reads."""
        self._absorb_waiting()
        super().save(path)

    def teach(self, X: Any, labels: Any) -> Self:
        """Remember confirmed rows: one label for all, or one each. "normal" marks a false alarm."""
        if self.history_:
            return self._teach_log(X, labels)
        self._absorb_waiting()
        schema, values = self._read_with_new_categories(X)
        return self._adopt(schema, self.reference_, self.lessons_.adding(values, labels))

    def forget(self, label: Any) -> Self:
        """Drop all that was taught under `label`."""
        self._require_fitted()
        if self.history_:
            return self._adopt_history(self.schema_, self.history_.without(label))
        self._absorb_waiting()
        return self._adopt(self.schema_, self.reference_, self.lessons_.without(label))

    def drift(self, X: Any) -> list[Shift]:
        """The columns whose values in `X` are spread otherwise than in normal rows, worst first."""
        values = self._read(self._gather(X))
        if self.history_:
            wandering = self.history_.wandering(self.schema_)
            shifts = find_shifts(self.history_.kept.values, values, self.schema_)
            return [shift for shift in shifts if shift.column not in wandering]
        return find_shifts(self.reference_.held_out_values, values, self.schema_)

    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells and the taught rows as rows of values, and their labels."""
        self._require_fitted()
        if self.history_:
            rows = self.history_.kept.values
            rows = rows[:: 1 + len(rows) // self.n_cells]
            return rows, np.full(len(rows), NORMAL, dtype=object)
        cells = self.reference_.cell_values
        labels = np.concatenate([np.full(len(cells), NORMAL, dtype=object), self.lessons_.labels])
        return np.concatenate([cells, self.lessons_.rows]), labels

    @staticmethod
    def rows_enough(width: int) -> int:
        """Past this many rows, `fit` and `scan` learn no more."""
        return int(_SPARE_ROWS * most_rows(width))

    @property
    def taught_(self) -> dict[str, int]:
        return (self.history_ or self.lessons_).counts()

    def _settings(self, schema: Schema, suspect_share: float) -> LearningSettings:
        check_rate(self.false_alarm_rate)
        count_workers(self.n_jobs)
        check_count("n_cells", self.n_cells, 2)
        if self.n_cells > MAX_SHORTLIST:
            raise InputError(f"n_cells must be at most {MAX_SHORTLIST:,}, not {self.n_cells:,}.")
        if not is_auto(self.lifespan):
            check_count("lifespan", self.lifespan)
        share = check_amount("suspect_share", suspect_share, MOST_SUSPECT_SHARE)
        return LearningSettings(
            schema, int(self.n_cells), share, self.false_alarm_rate, self.n_jobs
        )

    def _learn(self, values: np.ndarray, suspect_share: float, judge_all: bool = False) -> Learning:
        settings = self._settings(self.schema_, suspect_share)
        learned = learn(values, settings, self._rng(), judge_all=judge_all)
        self._adopt(self.schema_, learned.reference, Lessons(values[:0].copy()))
        self.n_first_rows_, self.notes_ = len(values), learned.notes
        return learned

    def _absorb(self, schema: Schema, batches: list[np.ndarray]) -> Self:
        settings = self._settings(schema, self.suspect_share)
        usual = max(_SHORTEST_LIFESPAN, 2 * self.n_first_rows_)
        lifespan = usual if is_auto(self.lifespan) else int(self.lifespan)
        learned = renew(self.reference_, np.concatenate(batches), settings, lifespan, self._rng())
        self._adopt(schema, learned.reference, self.lessons_)
        self.notes_ = learned.notes
        return self

    def _absorb_waiting(self) -> None:
        if self._waiting:
            self._absorb(*self._waiting)

    def _read(self, X: Any) -> np.ndarray:
        self._require_fitted()
        # A portrait looks at one column at a time, and a history at one row.
        return self.schema_.read(X, type(self).__name__, "C" if self.history_ else "K")

    def _read_with_new_categories(self, X: Any) -> tuple[Schema, np.ndarray]:
        if not len(self._read(X)):
            raise InputError("There are no rows to learn from.")
        schema = (self._waiting[0] if self._waiting else self.schema_).extended(X)
        return schema, schema.read(X)

    def _adopt(
        self,
        schema: Schema,
        reference: Reference,
        lessons: Lessons,
        rng: np.random.Generator | None = None,
    ) -> Self:
        """Mature the memory and recalibrate. The model changes only once all of it has worked."""
        is_category = schema.n_categories > 0
        memory = (
            Memory(lessons, reference, is_category, rng or self._rng()) if len(lessons) else None
        )
        calibration = Calibration(memory.held_out_scores if memory else reference.scores)
        calibration.rate(self.false_alarm_rate)
        self.__dict__.pop("detection_rate_", None)  # it was measured on the model as it was
        self.__dict__.pop("_waiting", None)
        self.schema_, self.reference_, self.lessons_ = schema, reference, lessons
        self.memory_, self.calibration_ = memory, calibration
        self._rebuild()
        return self

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        if self.memory_ is None:
            return self.reference_.score(values)
        return self.memory_.score(values, self.reference_)

    def _verdicts(self, values: np.ndarray, alarms: np.ndarray) -> np.ndarray:
        return self._names(values, alarms)[0]

    def _columns(
        self, values: np.ndarray, scores: np.ndarray, reasons: np.ndarray
    ) -> dict[str, np.ndarray]:
        if self.memory_ is None or not self.memory_.kinds:
            return super()._columns(values, scores, reasons)
        verdicts, confidences = self._names(values, scores > -self.offset_)
        p_values = self.calibration_.p_values(scores)
        return {
            "verdict": verdicts,
            "p_value": p_values,
            "score": scores,
            "reasons": reasons,
            "confidence": confidences,
        }

    def _names(self, values: np.ndarray, alarms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's verdict, and how well it fits the kind that it is named for."""
        verdicts, confidences = super()._verdicts(values, alarms), np.full(len(values), np.nan)
        if (memory := self.memory_) is not None and memory.kinds:
            step = max(64, BLOCK_CELLS // values.shape[1])
            rows = np.flatnonzero(alarms)
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                verdicts[some], confidences[some] = memory.name(values[some], self.reference_)
        return verdicts, confidences

    def _reasons(
        self, X: Any, values: np.ndarray, rows: np.ndarray, top: int
    ) -> list[list[Reason]]:
        return self._reasons_by(self.reference_, X, values[rows], rows, top)

    def _reasons_by(
        self, judge: Reference, X: Any, chosen: np.ndarray, rows: np.ndarray, top: int
    ) -> list[list[Reason]]:
        if not len(rows):
            return []
        lines = map_blocks(lambda some: blame(judge, some), chosen, self.n_jobs)
        amounts, expected, groups = lines.transpose(1, 0, 2)
        return rank_reasons(self.schema_, X, rows, chosen, amounts, expected, top, groups)

    def _rebuild(self) -> None:
        if not self.history_:
            self.calibration_.allow_for_rounding(*_ROUNDING)
            self._block_cells = max(BLOCK_CELLS, block_cells(self.reference_.rows))

    def _check_state(self) -> None:
        if self.history_:
            return self._check_history()
        require(type(self.reference_) is Reference and self.n_first_rows_ > 0, "detector")
        width = len(self.schema_.names)
        require(self.reference_.rows.shape[1] == self.lessons_.rows.shape[1] == width, "columns")
        require(isinstance(self.calibration_, Calibration), "detector")
        if self.memory_ is not None:
            self.memory_.check_against(self.reference_)

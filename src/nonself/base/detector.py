"""What every detector shares: calibration, verdicts and reasons."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nonself.base.bases import OutlierMixin
from nonself.base.estimator import Estimator
from nonself.base.partitions import over_partitions
from nonself.base.reasons import Reason, as_cells, rank_reasons
from nonself.checks.errors import InputError
from nonself.kernels.threads import BLOCK_CELLS, map_blocks
from nonself.persist.archive import Saved
from nonself.stats.calibration import Calibration
from nonself.stats.folds import (
    Arrangement,
    allow_for_memory,
    arrange,
    count_unseen,
    fit_and_measure_unseen,
)

NORMAL = "normal"
UNKNOWN = "unknown"

_CROSS_FIT_BELOW = 2_000
_MOST_HELD_OUT = 10_000


def filled(n_rows: int, text: str) -> np.ndarray:
    """A column of one text, for a quarter of what `np.full` takes."""
    cells = np.empty(n_rows, dtype=object)
    cells.fill(text)
    return cells


class BaseDetector(OutlierMixin, Estimator):
    """A detector holds only its own idea, in `_fit`, `_oddness` and `_blame`."""

    false_alarm_rate: float | str
    n_jobs: int | None = None
    detection_rate_: float | None = None
    notes_: Sequence[str] = ()
    _block_cells = BLOCK_CELLS
    _saved = Saved(None, "calibration_", optional="detection_rate_ notes_")

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        """Learn from normal rows. Assign new attributes: folds work on shallow copies."""
        raise NotImplementedError

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        """Score a block of rows in float64, higher for more abnormal."""
        raise NotImplementedError

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell of `values`: its part in the row's score, and the value expected."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what normal looks like from the rows of `X`. `y` is ignored."""
        values = self._start_fit(self._gather(X))
        calibration = Calibration(self._fit_and_score_unseen(values, self._rng()))
        calibration.rate(self.false_alarm_rate)
        self.calibration_ = calibration
        return self

    def _start_fit(self, X: Any) -> np.ndarray:
        values = self._learn_columns(X)
        if len(values) < 2:
            raise InputError("A detector needs at least 2 normal rows, and got 1 sample.")
        return values

    def _fit_and_score_unseen(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fit, and give the scores of normal rows under a model that did not learn from them."""

        def fit(rows: np.ndarray) -> BaseDetector:
            model = copy.copy(self)
            model._fit(values[rows], rng)
            return model

        arrangement = self._arrange(values, rng)
        n_rows = len(arrangement.rows)
        # Dependent rows say less, so more of them must be witnesses.
        is_scarce = n_rows < (2 * _MOST_HELD_OUT if arrangement.is_dependent else _CROSS_FIT_BELOW)
        usual = n_rows if is_scarce else min(n_rows // 4, _MOST_HELD_OUT)
        model, _, scores = fit_and_measure_unseen(
            fit,
            lambda model, rows: model._score(values[rows]),
            arrangement,
            count_unseen(n_rows, usual, self.false_alarm_rate),
            rng,
        )
        self.__dict__.update(vars(model))
        return allow_for_memory(scores, arrangement)

    def _arrange(self, values: np.ndarray, rng: np.random.Generator) -> Arrangement:
        """How the training rows hang together, and so how to hold some out."""
        return arrange(values, self.schema_.n_categories > 0, rng)

    def record_detection_rate(self, share: float | None) -> None:
        """Keep the share of anomalies that was caught at the rate in force, or drop it."""
        self.detection_rate_ = share

    @property
    def false_alarm_rate_(self) -> float:
        """The rate in force. It follows `false_alarm_rate`, with no need to fit again."""
        return self.calibration_.rate(self.false_alarm_rate)

    @property
    def offset_(self) -> float:
        """Rows whose `score_samples` falls below this are flagged."""
        return -self.calibration_.threshold(self.false_alarm_rate)

    @over_partitions
    def score_samples(self, X: Any) -> np.ndarray:
        """How normal each row is: higher is more normal, as in scikit-learn."""
        return -self._score(self._read(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for the rows that are flagged."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for a normal row, -1 for an alarm."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @over_partitions
    def p_values(self, X: Any) -> np.ndarray:
        """For each row, the share of normal rows that look at least as abnormal."""
        scores = self._score(self._read(X))
        return self.calibration_.p_values(scores)

    @over_partitions
    def diagnose(self, X: Any) -> np.ndarray:
        """For each row: "normal", a label that was taught, or "unknown"."""
        values = self._read(X)
        return self._verdicts(values, self._score(values) > -self.offset_)

    @over_partitions
    def explain(self, X: Any, top: int = 3) -> list[list[Reason]]:
        """For each row, up to `top` columns that drove its score, strongest first."""
        values = self._read(X)
        return self._reasons(X, values, np.arange(len(values)), top)

    @over_partitions
    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file. `score` is higher for more abnormal rows."""
        values = self._read(X)
        return self._assess(X, values, self._score(values))

    def _assess(self, X: Any, values: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
        alarms = scores > -self.offset_
        reasons = filled(len(values), "")
        reasons[alarms] = as_cells(self._reasons(X, values, np.flatnonzero(alarms), 3))
        return self._columns(values, scores, reasons)

    def _columns(
        self, values: np.ndarray, scores: np.ndarray, reasons: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {
            "verdict": self._verdicts(values, scores > -self.offset_),
            "p_value": self.calibration_.p_values(scores),
            "score": scores,
            "reasons": reasons,
        }

    def _score(self, values: np.ndarray) -> np.ndarray:
        return map_blocks(self._oddness, values, self.n_jobs, self._block_cells)

    def _verdicts(self, values: np.ndarray, alarms: np.ndarray) -> np.ndarray:
        verdicts = filled(len(alarms), NORMAL)
        verdicts[alarms] = UNKNOWN
        return verdicts

    def _reasons(
        self, X: Any, values: np.ndarray, rows: np.ndarray, top: int
    ) -> list[list[Reason]]:
        if not len(rows):
            return []
        chosen = values[rows]
        return rank_reasons(self.schema_, X, rows, chosen, *self._blame(chosen), top)

    def __sklearn_is_fitted__(self) -> bool:
        return "calibration_" in vars(self)

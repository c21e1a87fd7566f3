"""The witness that judges each row by itself: categories, empty cells and unusual combinations.

It is the detector without time, on rows from which baselines and wandering levels are taken out.
"""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.reasons import Reason
from nonself.data.placeholders import blank_placeholders
from nonself.data.schema import Schema
from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.habits import Habits
from nonself.persist.archive import Saved, Storable, require

if TYPE_CHECKING:
    from nonself.detectors.immune import ImmuneDetector
    from nonself.detectors.ordered.stream import Judged

# Times its reach in one row of 1,000. It counts a small drift again in every row, and raises
# false alarms one by one, so it convicts only where it is sure.
_STRICTNESS = 4.0
_REACH = 4.0, 17.0  # a category that was never seen scores above 20
_SAMPLE, _MOST_PLAIN = 10_000, 300  # rows and columns
_LEAST_KURTOSIS = 2.3  # a Gaussian has 3, and columns with several usual values have less
_BENT = 0.2  # a correlation


class Alone(Storable):
    """A change gives a new witness and leaves this one as it is."""

    _saved = Saved("alone", "detector placeholders is_plain usual reach")

    def __init__(
        self, detector: ImmuneDetector, placeholders: np.ndarray, adjusted: np.ndarray
    ) -> None:
        self.detector, self.placeholders = detector, placeholders
        self.is_plain = not detector.schema_.n_categories.any() and _is_plain(adjusted)
        scores = detector.calibration_.scores
        self.usual, high, higher, top = np.quantile(scores, [0.5, 0.9, 0.99, 0.998]).tolist()
        reach = _STRICTNESS * (2 * higher - high - self.usual)
        self.reach = max(float(np.clip(reach, *_REACH)), top - self.usual)
        self._rebuild()

    @property
    def is_idle(self) -> bool:
        """Whether the other signs say all that this witness could, so that it is not asked."""
        return self.is_plain and not len(self.detector.lessons_)

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """With an empty cell for each number, such as -9999, that stands for one."""
        return blank_placeholders(values, self.placeholders) if self._has_placeholders else values

    def powers(self, adjusted: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Each row's sign to the 8th power. `known` has scores to use, or NaN."""
        if self.is_idle:
            return np.zeros(len(adjusted))
        scores = self.detector._score(adjusted)
        return self._power(scores if known is None else np.where(known == known, known, scores))

    def held_out_powers(self, n_rows: int) -> np.ndarray:
        """As many powers of normal rows, in an order that follows no other sign."""
        scores = self.detector.calibration_.scores * (not self.is_plain)
        places = np.arange(n_rows) * (np.sqrt(5) - 1) / 2 % 1  # the golden ratio spreads evenly
        return self._power(scores[(places * len(scores)).astype(np.intp)])

    def reasons(
        self, X: Any, schema: Schema, rows: Judged, habits: Habits, top: int
    ) -> list[list[Reason]]:
        """In the units of the table `X`. A reason's `share` is its part of the sign squared."""
        if not len(rows.places):
            return []
        detector = self.detector
        told = detector._reasons_by(detector.reference_, X, rows.found.adjusted, rows.places, top)
        moved = {
            schema.names[at]: (j, at)
            for j, at in enumerate(habits.columns)
            if habits.traits[f.UNIT, j]
        }
        for row, reasons in enumerate(told):
            for place, reason in enumerate(reasons):
                reason = reason._replace(
                    share=reason.share / reasons[0].share * float(rows.alone[row]) ** 0.25
                )
                if reason.column in moved:
                    j, at = moved[reason.column]
                    seen, expected = rows.values[row, at], reason.expected
                    if isinstance(expected, float):
                        miss = (rows.found.adjusted[row, at] - expected) / habits.traits[f.UNIT, j]
                        baseline, *_, unit = rows.found.expected[row, :, j]
                        expected = float(seen - miss * unit if seen == seen else baseline)
                    reason = reason._replace(seen=schema.decode(at, seen), expected=expected)
                reasons[place] = reason
        return told

    def names(self, adjusted: np.ndarray, is_led: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The taught name of each alarm that this witness leads, and how sure that is."""
        names, confidence = np.full(len(is_led), UNKNOWN, object), np.full(len(is_led), np.nan)
        if is_led.any() and self.counts():
            names, confidence = self.detector._names(adjusted, is_led)
        return np.where(names == NORMAL, UNKNOWN, names), confidence

    def counts(self) -> dict[str, int]:
        return self.detector.taught_

    def teaching(self, adjusted: np.ndarray, schema: Schema, labels: np.ndarray) -> Alone:
        witness = self._copy()
        lessons = self.detector.lessons_.adding(adjusted, labels)
        witness.detector._adopt(schema, self.detector.reference_, lessons)
        return witness

    def without(self, label: str) -> Alone:
        witness = self._copy()
        witness.detector.forget(label)
        return witness

    def with_lessons_of(self, other: Alone, schema: Schema) -> Alone:
        lessons = other.detector.lessons_
        return (
            self.teaching(lessons.rows[::-1], schema, lessons.labels[::-1])
            if len(lessons)
            else self
        )

    def _copy(self) -> Alone:
        witness = copy.copy(self)
        witness.detector = copy.copy(self.detector)
        return witness

    def _power(self, scores: np.ndarray) -> np.ndarray:
        return np.square(np.square(np.square(np.maximum(scores - self.usual, 0) / self.reach)))

    def _check_state(self) -> None:
        require(self.reach > 0 and not self.detector.is_ordered, "witness")
        require(self.placeholders.shape == (len(self.detector.schema_.names), 2), "placeholders")

    def _rebuild(self) -> None:
        self._has_placeholders = not np.isnan(self.placeholders).all()


def _is_plain(adjusted: np.ndarray) -> bool:
    """Whether there is one column, or all are bell-shaped and related by straight lines at most."""
    if not 1 < adjusted.shape[1] <= _MOST_PLAIN:
        return adjusted.shape[1] == 1
    cells = adjusted[:: 1 + len(adjusted) // _SAMPLE]
    cells = cells[(np.abs(cells) < f.HUGE).all(axis=1)]
    if len(cells) < 1 / _BENT**2 or not cells.std(axis=0).all():
        return False
    levels = (cells - cells.mean(axis=0)) / cells.std(axis=0)
    squares = (levels**2 - 1) / np.sqrt(2)
    straight, bent, paired = (
        a.T @ b / len(cells) for a, b in ((levels, levels), (levels, squares), (squares, squares))
    )
    kurtosis = 2 * np.diag(paired) + 1
    is_bent = max(np.abs(bent).max(), np.abs(paired - straight**2).max()) > _BENT
    return bool(kurtosis.min() > _LEAST_KURTOSIS and not is_bent)

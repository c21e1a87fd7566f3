"""False alarms as excuses for other rows that stand out on the same evidence.

Rows in a long tail lie far from each other, so nearness would excuse them only one at a time.
"""

import numpy as np

from nonself.detectors.immune.evidence import DISTANT, RARE, RELATED, SPARSE
from nonself.detectors.immune.profile import LEVEL
from nonself.detectors.immune.reference import Reference
from nonself.kernels.affinity import pairwise
from nonself.persist.archive import Saved, Storable, require

_USUAL, _PLENTY = 1.0, 12.0  # surprises: a normal row's, and the most that shapes a case
_SHARPNESS = 16  # the power of the cosine between two cases
_FALSE_ALARM_WEIGHT, _ANOMALY_WEIGHT = 3.0, 3.0
_WORSE = 1.5  # an excuse fades fast for a row that scores this many times as high as it did


class Excuses(Storable):
    """The cases against the taught rows.

    Attributes
    ----------
    benign, anomalies : the cases against the false alarms, and against the confirmed anomalies
    scores : the false alarms' plain scores
    """

    _saved = Saved("excuses", "benign anomalies scores")

    def __init__(
        self, reference: Reference, rows: np.ndarray, is_benign: np.ndarray, marks: np.ndarray
    ) -> None:
        cases, scores = _cases(reference, rows, marks)
        self.benign, self.anomalies = _shared(cases[is_benign]), cases[~is_benign]
        self.scores = scores[is_benign]

    def left(self, reference: Reference, values: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """The share of the evidence against each row that is not excused."""
        cases, scores = _cases(reference, values, marks)
        as_mild = np.minimum(_WORSE * self.scores / scores[:, None].clip(1e-9), 1) ** 4
        excuse = _FALSE_ALARM_WEIGHT * (_likeness(cases, self.benign) * as_mild).sum(axis=1)
        if len(self.anomalies):
            excuse /= 1 + _ANOMALY_WEIGHT * _likeness(cases, self.anomalies).sum(axis=1)
        return 1 / (1 + excuse)

    def _check_state(self) -> None:
        require(self.benign.shape == (len(self.scores), self.anomalies.shape[1]), "excuses")
        require(self.benign.dtype == self.anomalies.dtype == np.float32, "excuses")


def _cases(
    reference: Reference, values: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's surprises by witness and by cell, as a vector of length 1, and its plain score.

    Too high does not excuse too low, nor one new category another, nor a gap a value.
    """
    portrait, values = reference.portrait, reference.read(values)
    measures = portrait.measure(values)
    surprises = reference.evidence.surprises(measures)
    by_witness, *by_cell = (
        (part.clip(_USUAL, _PLENTY) - _USUAL).T for part in (surprises, *measures[:DISTANT])
    )
    levels = portrait.marginals.read(values)[LEVEL]
    sides = np.where(levels < 0, -1, 1).T
    misses = np.where(levels < portrait.relations.compare(levels, values)[1], -1, 1).T
    rare, columns = by_cell[RARE], marks[:, 0]
    signed = by_cell[SPARSE] * sides, rare * sides, by_cell[RELATED] * misses
    which = rare * np.isnan(values), rare[:, columns] * (values[:, columns] == marks[:, 1])
    cases = np.ascontiguousarray(np.hstack([by_witness, *signed, *which]), dtype=np.float32)
    cases[:, 0] += 1e-3  # so that a row with nothing against it has a length too
    cases /= np.linalg.norm(cases, axis=1, keepdims=True)
    return cases, reference.evidence.weigh(surprises)[-1]


def _shared(cases: np.ndarray) -> np.ndarray:
    """Each case blended with those like it, so that the evidence it has by chance fades."""
    blends = _likeness(cases, cases).astype(np.float32) @ cases
    return blends / np.linalg.norm(blends, axis=1, keepdims=True)


def _likeness(cases: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (1 - pairwise(cases, others).astype(np.float64) ** 2 / 2).clip(0) ** _SHARPNESS

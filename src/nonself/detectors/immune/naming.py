"""Which taught kind an alarm belongs to, if any, and how well it fits.

A row's *signature* is how it departs from normal: in each column's level, and in each relation. A
kind names a row only if its lessons account for most of that signature, and lie about as near to
it as they do to each other.
"""

import numpy as np

from nonself.base.detector import UNKNOWN
from nonself.detectors.immune.profile import LEVEL
from nonself.detectors.immune.reference import Reference
from nonself.kernels.affinity import nearest
from nonself.persist.archive import Saved, Storable, require

# These were chosen together on plant faults, network attacks, digits and invented clusters.
_NOISE = 0.45  # the part of the largest chance departure among the columns that is ignored
_LINEAR_LEVEL, _LINEAR_MISS = 10.0, 3.0  # deviations, past which a departure grows by its log
_CATEGORY_DEPARTURE = 3.0
_VARIED = 0.3  # how much a column counts for less where the kind's lessons vary in it
_FELLOWS = 3
_SEVERITIES = 0.6, 1.6  # a row may be this much milder or worse than a lesson
_FIT_BOUNDS = 0.55, 0.93  # the least fit that any kind may ask for, and the most
_FIT_SLACK = 2.0  # a row may leave twice as much unexplained as the lessons leave of each other
_FEW = 4  # with n lessons, every allowance is wider by 4/n


def signatures(reference: Reference, values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """`marks` has a row for each taught category: its column and its code."""
    portrait, read = reference.portrait, reference.read(values)
    levels = portrait.marginals.read(read)[LEVEL]
    misses, expected = portrait.relations.compare(levels, read)
    noise = _NOISE * np.sqrt(2 * np.log(len(levels) + 1))
    by_level = _LINEAR_LEVEL * np.arcsinh((np.abs(levels) - noise).clip(0) / _LINEAR_LEVEL)
    by_miss = _LINEAR_MISS * np.arcsinh((misses - 1).clip(0) / _LINEAR_MISS)
    usual = reference.held_out_values[:1_000]
    parts = [np.copysign(by_level, levels).T, np.copysign(by_miss, levels - expected).T]
    for own, others in (
        (read[:, marks[:, 0]] == marks[:, 1], usual[:, marks[:, 0]] == marks[:, 1]),
        (np.isnan(values), np.isnan(usual)),
    ):
        parts.append(_CATEGORY_DEPARTURE * own * (1 - others.mean(axis=0)))
    return np.nan_to_num(np.hstack(parts, dtype=np.float32))


class Kind(Storable):
    """The lessons of one label.

    Attributes
    ----------
    weights : a factor for each part of a signature
    lessons : their weighted signatures
    least_fit, reach : the least share of a row that they must account for, and the farthest
        that it may lie from them
    """

    _saved = Saved("taught-kind", "weights lessons least_fit reach")

    def __init__(self, lessons: np.ndarray) -> None:
        self.weights = 1 / np.sqrt(1 + np.float32(_VARIED) * lessons.var(axis=0))
        self.lessons = lessons * self.weights
        self.least_fit, self.reach = _FIT_BOUNDS[0], np.inf
        if (count := len(lessons)) > 1:
            fits, gaps = self._compare(self.lessons, skip=1)
            allowance = 1 + _FEW / count
            unexplained = _FIT_SLACK * allowance * (1 - np.quantile(fits, 0.15))
            self.least_fit = float(np.clip(1 - unexplained, *_FIT_BOUNDS))
            # With few lessons, their distance from normal must stand in for the kind's width.
            by_size = np.linalg.norm(self.lessons, axis=1).mean() / (2 * count)
            self.reach = float(allowance * np.quantile(gaps, 0.95) + by_size)

    def fit(self, signatures: np.ndarray) -> np.ndarray:
        """The share of each signature that the kind accounts for, or 0 if that earns no name."""
        fits, distances = self._compare(signatures * self.weights)
        return np.where(
            distances == 0, 1, fits * (fits >= self.least_fit) * (distances <= self.reach)
        )

    def _compare(self, own: np.ndarray, skip: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The better fit, by the nearest lesson or by the mean of a few, and the distance."""
        count = min(_FELLOWS + skip, len(self.lessons))
        distances, places = (part[:, skip:] for part in nearest(own, self.lessons, count))
        size, fits = np.square(own).sum(axis=1).clip(1e-9), np.zeros(len(own))
        for model in (self.lessons[places[:, 0]], self.lessons[places].mean(axis=1)):
            severity = (own * model).sum(axis=1) / np.square(model).sum(axis=1).clip(1e-9)
            left = own - severity.clip(*_SEVERITIES)[:, None] * model
            fits = np.maximum(fits, 1 - np.square(left).sum(axis=1) / size)
        return fits, distances[:, 0]

    def _check_state(self) -> None:
        require(self.lessons.shape[1:] == self.weights.shape and len(self.lessons), "a taught kind")
        require(
            isinstance(self.least_fit, float) and isinstance(self.reach, float), "a taught kind"
        )


def name(kinds: dict[str, Kind], signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each signature, the label that fits best and how well, or "unknown" and NaN."""
    names, best = np.full(len(signatures), UNKNOWN, dtype=object), np.zeros(len(signatures))
    for label, kind in kinds.items():
        fits = kind.fit(signatures)
        names[fits > best], best = label, np.maximum(best, fits)
    return names, np.where(best > 0, best, np.nan)

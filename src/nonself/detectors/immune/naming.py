"""Which taught kind an alarm belongs to, if any."""

import numpy as np

from nonself.base.detector import UNKNOWN
from nonself.kernels.affinity import nearest
from nonself.persist.archive import Storable, require

_SAME_WAY = 0.3  # the least cosine between an alarm's departure from self and a lesson's


class Kind(Storable):
    """The lessons of one label, under a metric that discounts the columns in which they vary.

    Attributes
    ----------
    weights : the metric: a factor for each dimension
    cells, departures : the lessons' points, and how they miss what self expects, both weighted
    reaches : how far each lesson lends its label
    """

    def __init__(
        self, points: np.ndarray, departures: np.ndarray, source: np.ndarray, spacing: float
    ) -> None:
        n_lessons = len(points)
        variances = np.bincount(source, points.var(axis=0, dtype=np.float64))[source]
        self.weights = (1 / np.sqrt(1 + variances)).astype(np.float32)
        self.cells, self.departures = points * self.weights, departures * self.weights
        # With few lessons, the distance from self must stand in for the width of the kind.
        self.reaches = 0.5 * (np.linalg.norm(self.departures, axis=1) + spacing / n_lessons**0.5)
        if n_lessons > 1:
            gaps = to_fellows(self.cells)
            self.reaches += 0.55 * gaps.mean()
        if n_lessons > 2:
            # A new row of the kind seldom leaves a wider gap than its lessons do.
            usual = np.quantile(gaps, 0.95) * min(1.3, n_lessons / 30)
            widest = np.maximum(gaps.max() * (1 + 15 / n_lessons**2), 0.3 * self.reaches)
            self.reaches = np.minimum(np.maximum(self.reaches, usual), widest)

    def claim(self, points: np.ndarray, departures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance to the nearest lesson, and whether that lesson names it."""
        distances, winners = (part[:, 0] for part in nearest(points * self.weights, self.cells))
        own, taught = departures * self.weights, self.departures[winners]
        lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(taught, axis=1)
        same_way = np.einsum("ij,ij->i", own, taught) >= _SAME_WAY * lengths
        return distances, same_way & (distances <= self.reaches[winners])

    def _check_state(self) -> None:
        shape = (len(self.reaches), len(self.weights))
        require(self.cells.shape == self.departures.shape == shape and min(shape), "a taught kind")


def name(kinds: dict[str, Kind], points: np.ndarray, departures: np.ndarray) -> np.ndarray:
    """The label of the nearest kind that claims each point, or "unknown"."""
    names, least = np.full(len(points), UNKNOWN, dtype=object), np.full(len(points), np.inf)
    for label, kind in kinds.items():
        distances, claimed = kind.claim(points, departures)
        wins = claimed & (distances < least)
        names[wins], least[wins] = label, distances[wins]
    return names


def to_fellows(points: np.ndarray) -> np.ndarray:
    """Each point's distance to the nearest other one."""
    return nearest(points, points, 2)[0][:, 1]

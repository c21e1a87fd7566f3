"""The usual detectors, calibrated as ours are, for `nonself evaluate` to compare with."""

import numpy as np
from sklearn.ensemble import IsolationForest

from nonself.base.detector import BaseDetector
from nonself.data.encoding import Encoder
from nonself.kernels.affinity import nearest

MOST_NEIGHBOURS = 20_000


class Peer(BaseDetector):
    """A detector on standardised numbers and one-hot categories."""

    def __init__(self, false_alarm_rate: float | str = "auto", random_state: int = 0) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state

    def _points(self, values: np.ndarray) -> np.ndarray:
        self.encoder_ = Encoder(values, self.schema_)
        return self.encoder_.transform(values)


class ForestPeer(Peer):
    """Isolation Forest, with scikit-learn's defaults."""

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        self.forest_ = IsolationForest(random_state=self.random_state).fit(self._points(values))

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        return -self.forest_.score_samples(self.encoder_.transform(values))


class NeighbourPeer(Peer):
    """The distance to the fifth nearest normal row."""

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        # Past this many, the cost would grow with the square of the table.
        self.points_ = self._points(values[rng.permutation(len(values))[:MOST_NEIGHBOURS]])

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        distances = nearest(
            self.encoder_.transform(values), self.points_, min(5, len(self.points_))
        )
        return distances[0][:, -1].astype(np.float64)


class HotellingPeer(Peer):
    """Hotelling's T², the control chart of process monitoring."""

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        points = self._points(values)
        self.centre_ = points.mean(axis=0)
        covariance = np.atleast_2d(np.cov(points, rowvar=False, bias=True))
        self.precision_ = np.linalg.pinv(covariance, rtol=1e-10, hermitian=True)

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        offsets = self.encoder_.transform(values) - self.centre_
        return np.einsum("ij,ij->i", offsets @ self.precision_, offsets)

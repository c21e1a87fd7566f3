"""Self tolerisation: one map of normal rows and artificial anomalies."""

import numpy as np

from nonself.data.encoding import Encoder
from nonself.detectors.censoring import artificial_anomalies
from nonself.kernels.affinity import nearest
from nonself.maps.grid import Grid
from nonself.maps.training import SAMPLE_ROWS, train
from nonself.persist.archive import Saved, Storable, require

_MOST_ROWS = 5_000
_MOST_CELLS = 1_000_000
_FEWEST_POINTS = 400
_RADIUS = 0.5
_NEIGHBOURS = (3, 12)
_ROWS_BEHIND_NEIGHBOURS = 40


class PrimaryMap(Storable):
    """The map before any teaching.

    Attributes
    ----------
    cells : the weights of each node, in the units of `encoder`
    is_normal : for each node, whether it is normal rather than unknown
    n_neighbours : how many nodes a distance is averaged over: more where each stands for few rows
    """

    _saved = Saved("primary-map", "encoder shape topology cells is_normal n_neighbours")

    def __init__(
        self,
        values: np.ndarray,
        encoder: Encoder,
        grid: Grid,
        n_epochs: int,
        rng: np.random.Generator,
    ) -> None:
        self.encoder, self.shape, self.topology = encoder, grid.shape, grid.topology
        most = int(np.clip(_MOST_CELLS // encoder.n_dims, _FEWEST_POINTS, _MOST_ROWS))
        own = self.points(values[rng.permutation(len(values))[:most]])
        count = max(len(own), _FEWEST_POINTS)
        foreign = artificial_anomalies(own, count, rng).astype(np.float32)
        points = np.concatenate([np.resize(own, foreign.shape), foreign])
        sample = points[:: 1 + len(points) // SAMPLE_ROWS]
        self.cells = train(grid, sample, lambda: [points], n_epochs, _RADIUS).astype(np.float32)
        self.is_normal = _vote(self.cells, points, np.arange(len(points)) < count)
        enough = _ROWS_BEHIND_NEIGHBOURS * self.is_normal.sum() / len(own)
        self.n_neighbours = int(np.clip(round(enough), *_NEIGHBOURS))

    def points(self, values: np.ndarray) -> np.ndarray:
        return self.encoder.transform(values).astype(np.float32)

    def respond(self, points: np.ndarray) -> np.ndarray:
        """For each point: how far the normal and the unknown nodes are, then its residual.

        The residual is the way to the point from the mean of its nearest normal nodes.
        """
        normal, unknown = self.cells[self.is_normal], self.cells[~self.is_normal]
        own, winners = nearest(points, normal, min(self.n_neighbours, len(normal)))
        expected = sum(normal[column] for column in winners.T) / np.float32(winners.shape[1])
        foreign = nearest(points, unknown, min(self.n_neighbours, len(unknown)))[0]
        return np.column_stack([own.mean(axis=1), foreign.mean(axis=1), points - expected])

    def _check_state(self) -> None:
        size = Grid(self.shape, self.topology).size
        require(self.cells.shape == (size, self.encoder.n_dims), "weights")
        require(self.is_normal.shape == (size,) and self.is_normal.dtype == bool, "nodes")
        require(0 < self.is_normal.sum() < size, "nodes")
        require(type(self.n_neighbours) is int and self.n_neighbours > 0, "neighbours")


def _vote(cells: np.ndarray, points: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """Whether each node is normal: by the points that it wins, or else by the nearest point."""
    winners = nearest(points, cells)[1][:, 0]
    lead = np.bincount(winners, np.where(is_own, 1.0, -1.0), len(cells))
    lead += np.where(is_own[nearest(cells, points)[1][:, 0]], 0.5, -0.5)
    is_normal = lead > 0
    order = lead.argsort()
    is_normal[order[[0, -1]]] = False, True  # both kinds exist, whatever the data
    return is_normal

"""The self-organizing map."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nonself.base.estimator import Estimator
from nonself.base.partitions import over_partitions
from nonself.checks.settings import check_amount, check_count
from nonself.data.encoding import Encoder, encode_in_blocks
from nonself.kernels.affinity import nearest, search_block_cells
from nonself.kernels.threads import map_blocks
from nonself.maps.grid import MAX_SIDE, Grid
from nonself.maps.training import SAMPLE_ROWS, train
from nonself.persist.archive import Saved, require

_BLOCK_CELLS = 1 << 16
_KEPT_CELLS = 1 << 23  # points up to 32 MB are encoded once, and more in every epoch


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Kohonen's map: a grid of nodes on which like rows lie together.

    Parameters
    ----------
    shape : the rows and columns of the grid
    n_epochs : passes over all rows
    topology : "rectangular" or "hexagonal"
    radius : the last deviation of the Gaussian neighbourhood, in grid steps. A smaller one fits
        the rows more closely, a larger one keeps better order. None is 0.9, or less on a small map.
    scaling : "none" keeps the distances of the data; "standard", "unit" and "robust" put columns
        in different units on one footing. Weights and errors are in the data's units either way.
    n_jobs : threads for placing rows on the fitted map
    random_state : the seed of the sample that the map starts from

    Attributes
    ----------
    weights_ : an array of (rows, columns, dimensions). Number columns come first, then one
        dimension for each category.
    """

    _saved = Saved("self-organizing-map", "encoder_ topology_ weights_")

    _n_features_out = 2

    def __init__(
        self,
        shape: tuple[int, int] = (20, 20),
        n_epochs: int = 10,
        *,
        topology: str = "rectangular",
        radius: float | None = None,
        scaling: str = "none",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.topology = topology
        self.radius = radius
        self.scaling = scaling
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the map on the rows of `X`. `y` is ignored."""
        grid = Grid(self.shape, self.topology)
        check_count("n_epochs", self.n_epochs)
        radius = None if self.radius is None else check_amount("radius", self.radius, MAX_SIDE)
        values = self._learn_columns(self._gather(X))
        chosen = self._rng().choice(len(values), min(len(values), SAMPLE_ROWS), replace=False)
        sample = values[np.sort(chosen)]
        self.encoder_ = self._make_encoder(values, sample)
        cells = train(grid, self._points(sample), self._blocks(values), self.n_epochs, radius)
        self.topology_ = self.topology
        count = len(self.encoder_.numbers)
        cells[:, :count] = cells[:, :count] * self.encoder_.scale + self.encoder_.centre
        self.weights_ = cells.reshape(*grid.shape, -1)
        return self

    @over_partitions
    def predict(self, X: Any) -> np.ndarray:
        """The node that each row falls on. Nodes are numbered row by row."""
        return self._winners(self._read(X))[:, 0]

    @over_partitions
    def transform(self, X: Any) -> np.ndarray:
        """The position (x, y) of each row's node, on a plane where neighbours lie 1 apart."""
        winners = self._winners(self._read(X))[:, 0]
        return self.grid_.positions[winners]

    @over_partitions
    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file: each row's node, its position, and the distance to it."""
        nodes, distances = self._place(self._read(X))
        x, y = self.grid_.positions[nodes].T
        return {"node": nodes, "map_x": x, "map_y": y, "distance": distances}

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a row to its node. Empty cells add nothing to it."""
        return float(self._place(self._read(X))[1].mean())

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest nodes touch at neither a side nor a corner."""
        values, grid = self._read(X), self.grid_
        winners = self._winners(values, min(2, grid.size))
        apart = map_blocks(lambda pairs: ~grid.touch(pairs[:, 0], pairs[:, -1]), winners)
        return float(apart.mean())

    def hits(self, X: Any) -> np.ndarray:
        """How many rows fall on each node, in the shape of the grid."""
        return np.bincount(self.predict(X), minlength=self.grid_.size).reshape(self.grid_.shape)

    def u_matrix(self) -> np.ndarray:
        """Each node's mean distance to those that share a side with it. Ridges part clusters."""
        grid, weights = self.grid_, self._cells().astype(np.float64)
        if self.scaling == "none":
            weights = self.weights_.reshape(grid.size, -1)
        neighbours = grid.neighbours()
        gaps = sum(
            np.linalg.norm(weights[beyond] - weights, axis=1) * (beyond >= 0)
            for beyond in neighbours.T
        )
        return (gaps / np.maximum((neighbours >= 0).sum(axis=1), 1)).reshape(grid.shape)

    def component_planes(self) -> dict[str, np.ndarray]:
        """For each column, its value at each node: a number, or the commonest category."""
        shape = self.grid_.shape
        values = self.encoder_.inverse(self._scaled_weights())
        planes = {}
        for at, name in enumerate(self.schema_.names):
            plane = values[:, at]
            if known := self.schema_.categories[at]:
                plane = np.array([*known, "(other)"], dtype=object)[plane.astype(np.intp)]
            planes[name] = plane.reshape(shape)
        return planes

    @property
    def grid_(self) -> Grid:
        """The lattice, with the `positions` of its nodes."""
        self._require_fitted()
        return Grid(self.weights_.shape[:2], self.topology_)

    def _make_encoder(self, values: np.ndarray, sample: np.ndarray) -> Encoder:
        if self.scaling != "none":
            return Encoder(values, self.schema_, self.scaling)
        # One shift and one unit for all numbers keep their geometry, and bring them into the
        # range where float32 is precise. A change of category then counts as one such unit.
        encoder = Encoder(sample, self.schema_, "none")
        spreads = np.abs(sample[:, encoder.numbers] - encoder.fill)
        spreads = spreads[(spreads > 0) & (spreads < 1e150)]
        encoder.centre = encoder.fill
        encoder.scale = np.full_like(encoder.fill, spreads.mean() if len(spreads) else 1)
        return encoder

    def _points(self, values: np.ndarray) -> np.ndarray:
        return encode_in_blocks(self.encoder_.transform, values, np.float32)

    def _blocks(self, values: np.ndarray) -> Callable[[], Iterable[np.ndarray]]:
        size = max(
            256, search_block_cells(self.encoder_.n_dims, _BLOCK_CELLS) // self.encoder_.n_dims
        )

        def encode() -> Iterable[np.ndarray]:
            return (self._points(values[at : at + size]) for at in range(0, len(values), size))

        return encode if len(values) * self.encoder_.n_dims > _KEPT_CELLS else list(encode()).copy

    def _scaled_weights(self) -> np.ndarray:
        weights = self.weights_.reshape(-1, self.encoder_.n_dims).copy()
        numbers = weights[:, : len(self.encoder_.numbers)]
        numbers[:] = (numbers - self.encoder_.centre) / self.encoder_.scale
        return weights

    def _cells(self) -> np.ndarray:
        return self._scaled_weights().astype(np.float32)

    def _winners(self, values: np.ndarray, k: int = 1) -> np.ndarray:
        cells, size = self._cells(), search_block_cells(values.shape[1])
        return map_blocks(
            lambda rows: nearest(self._points(rows), cells, k)[1], values, self.n_jobs, size
        )

    def _place(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's node, and the distance to it in the units of the data."""
        cells, weights = self._cells(), self.weights_.reshape(self.grid_.size, -1)
        numbers = self.encoder_.numbers

        def place(block: np.ndarray) -> np.ndarray:
            points = self.encoder_.transform(block)
            nodes = nearest(points, cells)[1][:, 0]
            points[:, : len(numbers)] = block[:, numbers]
            with np.errstate(over="ignore"):
                squares = np.nansum((points - weights[nodes]) ** 2, axis=1)
            return np.column_stack([nodes, np.sqrt(squares)])

        size = search_block_cells(values.shape[1])
        nodes, distances = map_blocks(place, values, self.n_jobs, size).T
        return nodes.astype(np.intp), distances

    def _check_state(self) -> None:
        require(self.weights_.shape == (*self.grid_.shape, self.encoder_.n_dims), "weights")

    def __sklearn_is_fitted__(self) -> bool:
        return "weights_" in vars(self)

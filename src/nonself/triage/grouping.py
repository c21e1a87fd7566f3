"""Gather alarms that depart from normal in the same way.

A small self-organizing map parts them finely. Its nodes are then merged two at a time, losing as
little as possible of what a group tells about its rows' cells: the agglomerative information
bottleneck of Slonim and Tishby, with the cells taken one column at a time.
"""

import numpy as np

from nonself.kernels.affinity import nearest
from nonself.maps.grid import Grid
from nonself.maps.training import train
from nonself.triage.departures import Departures

_MAP_SIDE, _MAP_EPOCHS, _MAP_RADIUS = 7, 10, 0.3
# Two groups are one if their squared gap is under this share of their squared departure,
_ALIKE = 0.05
# or if the gap is under this many deviations of the normal rows. A bell's halves lie 1.6 apart.
_APART = 2.5
# Groups flagged for the same causes, by the cosine of their blame, must lie farther apart.
_SAME_CAUSES, _APART_IF_SAME_CAUSES = 0.9, 3.5
_LUCK = 2.0  # the squared gap that luck gives small groups is taken off this many times


def gather(departures: Departures, most: int) -> np.ndarray:
    """A group for each alarm, numbered from 0. There are at most `most`."""
    points, grid = departures.points, Grid((_MAP_SIDE, _MAP_SIDE), "hexagonal")
    nodes = train(grid, points[::2], lambda: [points], _MAP_EPOCHS, _MAP_RADIUS)
    groups = nearest(points, nodes.astype(np.float32))[1][:, 0]
    members = np.eye(grid.size, dtype=np.float32)[groups].T
    sizes, sums, counts = members.sum(axis=1), members @ points, members @ departures.bins
    blames = members @ departures.blame
    scatter = departures.normal.T @ departures.normal / max(len(departures.normal), 1)
    losses, changed = np.zeros((grid.size, grid.size)), np.flatnonzero(sizes)
    while len(alive := np.flatnonzero(sizes)) > 1:
        fresh = _losses(
            counts[alive], sizes[alive], departures.weights, alive.searchsorted(changed)
        )
        losses[np.ix_(changed, alive)], losses[np.ix_(alive, changed)] = fresh, fresh.T
        costs = losses[np.ix_(alive, alive)]
        centres = sums[alive] / sizes[alive, None]
        is_alike = (costs < 0) | _are_alike(centres, sizes[alive], blames[alive], scatter)
        np.fill_diagonal(costs, np.inf)
        np.fill_diagonal(is_alike, False)
        if is_alike.any():
            costs[~is_alike] = np.inf
        elif len(alive) <= most:
            break
        kept, gone = alive[list(np.unravel_index(costs.argmin(), costs.shape))]
        groups[groups == gone], changed = kept, np.array([kept])
        for totals in sizes, sums, counts, blames:
            totals[kept], totals[gone] = totals[kept] + totals[gone], 0
    return np.unique(groups, return_inverse=True)[1]


def _losses(
    counts: np.ndarray, sizes: np.ndarray, weights: np.ndarray, some: np.ndarray
) -> np.ndarray:
    """The information lost by merging each of `some` groups with each, less that saved on names."""
    n_traits = counts[0] @ weights / sizes[0]

    def length(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The nats that describe a group's rows, with Miller and Madow's correction."""
        correction = ((counts > 0) @ weights - n_traits) / 2
        return (n_traits - 1) * _x_log_x(sizes) - _x_log_x(counts) @ weights + correction

    alone = length(counts, sizes)
    return (
        length(counts[some, None] + counts, sizes[some, None] + sizes) - alone[some, None] - alone
    )


def _are_alike(
    centres: np.ndarray, sizes: np.ndarray, blames: np.ndarray, scatter: np.ndarray
) -> np.ndarray:
    """For each two groups, whether they differ too little to be told apart."""
    gaps, reach = _gaps(centres @ centres.T), (centres**2).sum(axis=1)
    true_gaps = gaps - _LUCK * np.add.outer(1 / sizes, 1 / sizes) * scatter.trace()
    is_slight = true_gaps <= _ALIKE * np.maximum.outer(reach, reach)
    units = blames / np.maximum(np.linalg.norm(blames, axis=1, keepdims=True), 1e-9)
    apart = np.where(units @ units.T > _SAME_CAUSES, _APART_IF_SAME_CAUSES, _APART)
    return is_slight | (true_gaps * gaps <= apart**2 * _gaps(centres @ scatter @ centres.T))


def _gaps(products: np.ndarray) -> np.ndarray:
    """Squared distances, from the products of each point with each."""
    return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(np.maximum(counts, 1))

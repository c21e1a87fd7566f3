"""Affinity maturation on a map: confirmed rows turn unknown nodes into known ones."""

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.lessons import Lessons
from nonself.checks.errors import InputError
from nonself.kernels.affinity import nearest, pairwise
from nonself.maps.tolerisation import PrimaryMap
from nonself.persist.archive import Saved, Storable, require

_RESERVE = 0.25  # of the unknown nodes, which stay unknown whatever is taught
_FOCUS = 0.8  # of the weight of the dimensions, which goes to those that tell the kinds from self


class TaughtNodes(Storable):
    """The nodes that lessons took from the unknown part of a primary map.

    `residuals` are those of normal rows, and say how far a kind reaches at least.

    Attributes
    ----------
    nodes : their positions on the map
    cells : where they moved to
    labels : what each now stands for: a kind, or "normal" for false alarms
    reaches : how far from each a row may lie and still be of its kind, weighted by `relevance`
    relevance : a factor for each dimension, larger where the known kinds differ from self
    """

    _saved = Saved("taught-nodes", "nodes cells labels relevance reaches")

    def __init__(self, primary: PrimaryMap, lessons: Lessons, residuals: np.ndarray) -> None:
        points, normal = primary.points(lessons.rows), primary.cells[primary.is_normal]
        names, kinds = np.unique(lessons.labels, return_inverse=True)
        free = np.flatnonzero(~primary.is_normal)
        room = max(1, int(len(free) * (1 - _RESERVE)))
        if len(names) > room:
            raise InputError(
                f"This map has room for {room} labels, not {len(names)}. "
                "Fit one with a larger shape."
            )
        self.cells, owners = _cluster(points, kinds, room)
        self.nodes, self.labels = free[_recruit(self.cells, primary.cells[free])], names[owners]
        groups = {kind: points[kinds == kind] for kind in np.flatnonzero(names != NORMAL)}
        self.relevance = weigh = _relevance(list(groups.values()), normal)
        radius = float(np.quantile(np.linalg.norm(residuals * weigh, axis=1), 0.9))
        self.reaches = np.zeros(len(self.nodes))
        for kind, group in groups.items():
            cells = self.cells[owners == kind] * weigh
            self.reaches[owners == kind] = _reach(group * weigh, cells, normal * weigh, radius)

    def oddness(self, points: np.ndarray, responses: np.ndarray) -> np.ndarray:
        """Score points, given what the primary map responds to them."""
        own, foreign = responses[:, :2].T.astype(np.float64)
        residuals, known = responses[:, 2:], self.labels != NORMAL
        if not known.all():
            distances, winners = (found[:, 0] for found in nearest(points, self.cells[~known]))
            nearer = (distances < own)[:, None]
            residuals = np.where(nearer, points - self.cells[~known][winners], residuals)
            own = np.minimum(own, distances)
        # The share alone, which decides the nearest node, would tend to a half for far-out rows.
        scores = own * _share(own, foreign)
        if not known.any():
            return scores
        away = np.linalg.norm((residuals * self.relevance).astype(np.float64), axis=1)
        return np.sqrt(scores * away) * _share(away, self._nearest_known(points)[0])

    def name(self, points: np.ndarray) -> np.ndarray:
        """For each alarm, the kind that reaches it, or "unknown"."""
        if (self.labels == NORMAL).all():
            return np.full(len(points), UNKNOWN, dtype=object)
        distances, winners = self._nearest_known(points)
        return np.where(distances <= self.reaches[winners], self.labels[winners], UNKNOWN)

    def _nearest_known(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known = np.flatnonzero(self.labels != NORMAL)
        distances, winners = nearest(points * self.relevance, self.cells[known] * self.relevance)
        return distances[:, 0], known[winners[:, 0]]

    def _check_state(self) -> None:
        require(self.nodes.ndim == 1 and self.nodes.dtype.kind == "i", "nodes")
        require(self.nodes.shape == self.labels.shape == self.reaches.shape, "nodes")
        require(self.cells.shape == (len(self.nodes), *self.relevance.shape), "weights")
        require(all(isinstance(label, str) for label in self.labels), "labels")


def _cluster(points: np.ndarray, kinds: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `room` cells for the lessons, and the kind of each.

    Each kind starts with one. While there is room, the lesson that lies farthest from the cells of
    its kind gets one more. A cell then moves to the mean of the lessons that it wins.
    """
    seeds = np.unique(kinds, return_index=True)[1].tolist()
    gaps = np.linalg.norm(points - points[seeds][kinds], axis=1)
    winners = kinds.copy()
    while len(seeds) < room and gaps.max(initial=0) > 0:
        seed = int(gaps.argmax())
        kin = np.flatnonzero(kinds == kinds[seed])
        distances = np.linalg.norm(points[kin] - points[seed], axis=1)
        won = distances < gaps[kin]
        gaps[kin[won]], winners[kin[won]] = distances[won], len(seeds)
        seeds.append(seed)
    cells = np.empty((len(seeds), points.shape[1]), dtype=np.float32)
    for at in range(len(seeds)):
        cells[at] = points[winners == at].mean(axis=0, dtype=np.float64)
    return cells, kinds[seeds]


def _recruit(cells: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """For each cell in turn, the nearest of the `unknown` nodes that is still free."""
    nodes = np.empty(len(cells), dtype=np.intp)
    distances = pairwise(cells, unknown)
    for at in range(len(cells)):
        nodes[at] = distances[at].argmin()
        distances[:, nodes[at]] = np.inf
    return nodes


def _relevance(groups: list[np.ndarray], normal: np.ndarray) -> np.ndarray:
    """Factors whose squares follow Fisher's ratio of each kind to the `normal` nodes."""
    noise = normal.var(axis=0, dtype=np.float64)
    noise += 0.05 * noise.mean() + 1e-12
    weights = np.zeros(normal.shape[1])
    for group in groups:
        gap = group.mean(axis=0, dtype=np.float64) - normal.mean(axis=0)
        ratios = gap**2 / (noise + group.var(axis=0, dtype=np.float64)) + 1e-12
        weights += ratios / ratios.mean() / len(groups)
    return np.sqrt(1 - _FOCUS + _FOCUS * weights).astype(np.float32)


def _reach(lessons: np.ndarray, cells: np.ndarray, normal: np.ndarray, radius: float) -> float:
    """How far from the `cells` of a kind a row may lie and still be of that kind.

    It is the widest gap between its lessons, so a scattered kind reaches far and a tight one does
    not. Few lessons say little about that, so it is at least the `radius` of normal rows, and at
    most twice the usual way from a lesson to the `normal` nodes.
    """
    count = len(lessons)
    gap = nearest(lessons, lessons, min(2, count))[0][:, -1].max() * (1 + 1 / count)
    away = np.median(nearest(lessons, normal)[0])
    taught = nearest(lessons, cells)[0].max()
    return float(max(radius, taught, min(gap, 2 * away), away / (1 + count)))


def _share(part: np.ndarray, other: np.ndarray) -> np.ndarray:
    return part / np.maximum(part + other, 1e-300)

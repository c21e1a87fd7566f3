"""Immune memory: the secondary response to rows like those that a user has confirmed.

Confirmed anomalies raise scores in two ways: by being near, and through receptors, which are
small boosted trees that tell their clones from self. Confirmed false alarms cap the scores near
them.
"""

import numpy as np

from nonself.base.detector import NORMAL
from nonself.base.lessons import Lessons, distinct
from nonself.detectors.immune import binding
from nonself.detectors.immune.naming import Kind, name, to_fellows
from nonself.detectors.immune.repertoire import Repertoire
from nonself.detectors.immune.tolerance import Tolerance
from nonself.kernels.affinity import nearest, pairwise
from nonself.kernels.threads import map_blocks
from nonself.kernels.trees import Growth, Trees
from nonself.persist.archive import Storable, require

_TREES = 30
_MANY_LESSONS = 20  # fewer gain nothing from more lineages or deeper trees
_CLONES, _MOST_ANOMALIES, _MOST_SELF = 256, 2_000, 1_500
_MUTATION = 0.2
_RECEPTOR_WEIGHT = 0.4
_MOST_MARKS = 64
_SMALL = 1e-3


class Memory(Storable):
    """What `lessons` add to the primary response of `tolerance`.

    Attributes
    ----------
    marks : the column and code of taught categories that have no dimension of their own
    cells, kinds : the points of the anomalies, and the same by label
    benign, benign_reaches : the points of the false alarms, and how far each silences
    lineages : the receptors, each set grown against half of the witnesses
    knots : logs of secondary scores in the witnesses' tail, and of primary scores as common
    quiet : the score at the edge of a false alarm's reach
    witness_scores : the witnesses' scores under this memory, by receptors that never met them
    """

    def __init__(self, lessons: Lessons, tolerance: Tolerance, rng: np.random.Generator) -> None:
        repertoire, is_benign = tolerance.repertoire, lessons.labels == NORMAL
        self.marks = _find_marks(lessons.rows, repertoire)
        sample = repertoire.measure(repertoire.space.points(tolerance.witnesses[:1_000]))
        self.spacing = float(np.quantile(sample[:, binding.DISTANCE], 0.9)) + _SMALL
        points = self._points(lessons.rows, repertoire)
        departures = points - self._expect(lessons.rows, repertoire)
        self.cells, self.benign = points[~is_benign], points[is_benign]
        source = np.append(repertoire.space.source, self.marks[:, 0])
        self.kinds = {
            label: Kind(points[rows], departures[rows], source, self.spacing)
            for label in lessons.counts()
            if label != NORMAL
            for rows in [lessons.labels == label]
        }
        self.benign_reaches = self._silencing_reaches(np.linalg.norm(departures[is_benign], axis=1))
        self.bounds = np.pad(
            repertoire.bounds[:2, : repertoire.n_dims],
            ((0, 0), (0, len(self.marks))),
            constant_values=np.nan,
        )

        witnesses = map_blocks(lambda rows: self._points(rows, repertoire), tolerance.witnesses)
        # A training row that turns out to be an anomaly is no witness of self.
        confirmed = _are_among(tolerance.witnesses, lessons.rows[~is_benign])
        scores = np.where(confirmed, 0, tolerance.scores)
        self.lineages: list[Trees] = []
        self.knots = np.zeros((2, 1))
        if len(self.cells):
            inside = self._clip(witnesses)
            secondary = self._secondary(scores, inside, self._mature(inside, ~confirmed, rng))
            tail = np.geomspace(0.01, min(0.01, 3 / len(scores)), 6)
            levels = np.quantile(secondary, 1 - tail), np.quantile(scores, 1 - tail) + _SMALL
            knots = np.log(levels)
            last = knots[:, -1] + np.log(secondary.max()) - knots[0, -1]
            # No two may be equal.
            self.knots = np.column_stack([knots, last]) + _SMALL * np.arange(len(tail) + 1)
            scores = np.where(confirmed, 0, self._either(scores, secondary))
        self.quiet = float(np.quantile(scores, 0.95))
        self.witness_scores = self._silence(scores, witnesses)

    def respond(self, scores: np.ndarray, values: np.ndarray, repertoire: Repertoire) -> np.ndarray:
        """The scores of `values`, given their primary `scores`."""
        points = self._points(values, repertoire)
        if len(self.cells):
            inside = self._clip(points)
            margins = self._margins(inside).mean(axis=0)
            scores = self._either(scores, self._secondary(scores, inside, margins))
        return self._silence(scores, points)

    def name(self, values: np.ndarray, repertoire: Repertoire) -> np.ndarray:
        """For each alarm, a taught label or "unknown"."""
        points = self._points(values, repertoire)
        return name(self.kinds, points, points - self._expect(values, repertoire))

    def _expect(self, values: np.ndarray, repertoire: Repertoire) -> np.ndarray:
        expected = repertoire.expect(repertoire.space.points(values))[:, : repertoire.n_dims]
        return np.pad(expected, ((0, 0), (0, len(self.marks))))

    def _points(self, values: np.ndarray, repertoire: Repertoire) -> np.ndarray:
        points = repertoire.fill(repertoire.space.points(values))[:, : repertoire.n_dims]
        marked = values[:, self.marks[:, 0]] == self.marks[:, 1]
        return np.hstack([points, marked * np.float32(1 + 2 * self.spacing)])

    def _clip(self, points: np.ndarray) -> np.ndarray:
        """Only the training range counts, so that a value pushed further out gains nothing."""
        return np.fmin(np.fmax(points, self.bounds[0]), self.bounds[1])

    def _mature(self, own: np.ndarray, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Grow the lineages, and give each witness's margin under those that never met it."""
        anomalies, benign = self._clip(self.cells), self._clip(self.benign)
        n_lineages, depth = (8, 6) if len(anomalies) >= _MANY_LESSONS else (4, 4)
        growth = Growth(depth, tries=10, rate=0.3, shrinkage=1.0, least_weight=0.1)
        unmet = np.ones((n_lineages, len(own)), dtype=bool)
        for lineage in range(n_lineages):
            if lineage % 2 == 0:
                halves = np.array_split(rng.permutation(np.flatnonzero(usable)), 2)
            met = halves[lineage % 2][:_MOST_SELF]
            unmet[lineage, met] = False
            normal = np.concatenate([own[met], benign])
            clones = _clone(rng.permutation(anomalies)[:_MOST_ANOMALIES], own, rng)
            features = np.ascontiguousarray(np.concatenate([normal, clones]).T)
            targets = np.arange(features.shape[1])[None] >= len(normal)
            trees = Trees(len(features), 1)
            start = np.full(targets.shape, -2.0)
            trees.grow(features, targets.astype(np.float32), start, _TREES, growth, rng)
            self.lineages.append(trees)
        return (self._margins(own) * unmet).sum(axis=0) / unmet.sum(axis=0)

    def _margins(self, inside: np.ndarray) -> np.ndarray:
        features = np.ascontiguousarray(inside.T)
        return np.concatenate([trees.total(features) for trees in self.lineages])

    def _secondary(self, scores: np.ndarray, inside: np.ndarray, margins: np.ndarray) -> np.ndarray:
        distances = nearest(inside, self._clip(self.cells))[0][:, 0]
        return (scores + _SMALL) * np.exp(_RECEPTOR_WEIGHT * margins) / np.sqrt(distances + _SMALL)

    def _either(self, primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
        """Memory ranks the rows, but at any small rate a share of the alarms is for new kinds."""
        logs, (given, matched) = np.log(secondary), self.knots
        # Past the last witness, where all rows alarm, what memory recalls should rank first.
        beyond = np.minimum(logs - given[0], 0) + 2 * np.maximum(logs - given[-1], 0)
        recalled = np.exp(np.interp(logs, given, matched) + beyond)
        return np.maximum(recalled, primary * np.minimum(primary / np.exp(matched[0]), 1) ** 15)

    def _silence(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        if not len(self.benign):
            return scores
        reached = (pairwise(points, self.benign) / self.benign_reaches).min(axis=1)
        # Beyond the reach the cap climbs steeply, even where nearly all normal rows score 0.
        return np.minimum(scores, self.quiet * reached**4 + (reached - 1).clip(0) ** 4)

    def _silencing_reaches(self, from_self: np.ndarray) -> np.ndarray:
        """Short, unless false alarms form a cluster; and never halfway to a confirmed anomaly."""
        reaches = np.maximum(0.25 * from_self.astype(np.float64), self.spacing)
        if len(self.benign) > 1:
            apart = to_fellows(self.benign)
            clustered = np.minimum(2 * apart, 0.7 * from_self) * (apart < 0.7 * from_self)
            reaches = np.maximum(reaches, clustered)
        if len(self.benign) and len(self.cells):
            reaches = np.minimum(reaches, nearest(self.benign, self.cells)[0][:, 0] / 2)
        return reaches.clip(1e-9)

    def _check_state(self) -> None:
        width = self.bounds.shape[1]
        require(self.cells.shape[1:] == (width,), "memory cells")
        require(self.benign.shape == (len(self.benign_reaches), width), "memory cells")
        require(self.cells.dtype == self.benign.dtype == self.bounds.dtype == np.float32, "memory")
        require(all(len(kind.weights) == width for kind in self.kinds.values()), "kinds")
        require(len(self.knots) == 2 and self.knots[0].size and self.quiet >= 0, "levels")
        require(self.marks.shape[1:] == (2,) and self.marks.dtype == np.intp, "marks")
        require(bool(self.lineages) == bool(len(self.cells)), "receptors")
        require(all(trees.n_features == width for trees in self.lineages), "receptors")


def _clone(parents: np.ndarray, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The parents, and clones mutated part of the way to self.

    A clone is censored, and its parent takes its place, if it is nearer to self than to the parent.
    """
    copies = parents[np.arange(max(0, _CLONES - len(parents))) % len(parents)]
    partners = own[rng.integers(len(own), size=len(copies))]
    steps = (partners - copies) * _MUTATION * rng.random(copies.shape, dtype=np.float32) ** 2
    to_self = nearest(copies + steps, own[:_MOST_SELF])[0]
    foreign = np.linalg.norm(steps, axis=1, keepdims=True) < to_self
    return np.concatenate([parents, copies + steps * foreign])


def _find_marks(rows: np.ndarray, repertoire: Repertoire) -> np.ndarray:
    encoder = repertoire.space.encoder
    codes = rows[:, encoder.categories]
    row, at = np.nonzero(codes >= encoder.slots - 1)
    pairs = np.column_stack([encoder.categories[at], codes[row, at].astype(np.intp)])
    marks, counts = np.unique(pairs, axis=0, return_counts=True)
    return marks[np.argsort(-counts, kind="stable")[:_MOST_MARKS]]


def _are_among(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each of `rows` equals one of `others`, which are distinct, and no other of `rows`."""
    keys = np.nan_to_num(rows[:, 0]), np.nan_to_num(others[:, 0])
    candidates = np.flatnonzero(np.isin(*keys))
    among = np.zeros(len(rows), dtype=bool)
    first, counts = distinct(rows[candidates])
    single = candidates[first[counts == 1]]
    first, counts = distinct(np.concatenate([rows[single], others]))
    among[single[first[counts == 2]]] = True
    return among

"""Immune memory: the secondary response to rows like those that a user has confirmed.

Confirmed anomalies raise scores in three ways: by being near, by drawing attention to the evidence
on which they stand out, and through receptors, which are small boosted trees that tell their clones
from self. Confirmed false alarms cap the scores near them, and lower those farther off
and those that rest on the same evidence.
"""

from functools import partial

import numpy as np

from nonself.base.detector import NORMAL
from nonself.base.lessons import Lessons
from nonself.detectors.immune import binding
from nonself.detectors.immune.attention import attend, learn_attention
from nonself.detectors.immune.dealing import HANDS
from nonself.detectors.immune.evidence import DISTANT, N_WITNESSES
from nonself.detectors.immune.excuses import Excuses
from nonself.detectors.immune.naming import Kind, name, signatures
from nonself.detectors.immune.portrait import block_cells
from nonself.detectors.immune.reference import Reference
from nonself.detectors.immune.surprise import Surprises
from nonself.kernels.affinity import nearest, pairwise
from nonself.kernels.threads import map_blocks
from nonself.kernels.trees import Growth, Trees
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.repeats import distinct

_TREES = 30
_MANY_LESSONS = 20  # fewer gain nothing from more lineages or deeper trees
_CLONES, _MOST_ANOMALIES, _MOST_SELF = 128, 2_000, 1_500
_MUTATION = 0.15
# Likeness to the lessons adds the receptors' margin, the log of nearness, and the logs of the plain
# score and of the two surprises under the lessons' attention.
_RECEPTOR_WEIGHT, _NEARNESS_WEIGHT = 0.55, 0.5
_SCORE_WEIGHTS, _SCORE_OFFSET = np.array([1.2, 0.5, 0.8]), 0.5
_LEAST_RISE = 0.02
_PRIORITY = 3.0  # among alarms, what memory recalls comes first
_DOUBT_REACH = 6.0  # at this many reaches from a false alarm, a high score counts half
# A row unlike the lessons competes only from the surprise of a 1% alarm, and fades fast below it.
_NEW_KIND, _FADING = np.log(100), 8.0
_OWN_REACH, _CLUSTER_REACH = 0.25, 0.75  # of a false alarm, as shares of its distance from normal
_QUIET = 0.85  # the share of normal rows that score less than a silenced one may
_MOST_MARKS = 64
_SMALL = 1e-3


class Memory(Storable):
    """What `lessons` add to the scores of `reference`.

    Attributes
    ----------
    marks : the column and code of each category that the lessons hold
    spacing : how far a normal row seldom lies from the cells
    cells : the points of the anomalies
    kinds : what names an alarm, for each label
    benign, benign_reaches : the points of the false alarms, and how far each silences
    excuses : the evidence against the lessons, if some are false alarms
    attention : see `learn_attention`
    lineages : the receptors, each set grown against half of the held-out rows
    curves : turn likeness to the lessons, and the plain score, into surprises
    quiet : the score at the edge of a false alarm's reach
    held_out_scores : those rows' scores under this memory, by receptors that never met them
    """

    _saved = Saved(
        "memory",
        "marks spacing bounds cells kinds benign benign_reaches excuses attention lineages curves "
        "quiet held_out_scores",
    )

    def __init__(
        self,
        lessons: Lessons,
        reference: Reference,
        is_category: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        repertoire, is_benign = reference.portrait.repertoire, lessons.labels == NORMAL
        held_out = reference.held_out_values
        self.marks = _find_marks(lessons.rows, is_category)
        sample = repertoire.measure(reference.points(held_out[:1_000]))
        self.spacing = float(np.quantile(sample[:, binding.DISTANCE], 0.9)) + _SMALL
        points = self._points(lessons.rows, reference)
        self.cells, self.benign = points[~is_benign], points[is_benign]
        signed = signatures(reference, lessons.rows, self.marks)
        labels = [label for label in lessons.counts() if label != NORMAL]
        self.kinds = {label: Kind(signed[lessons.labels == label]) for label in labels}
        normal = map_blocks(lambda rows: self._points(rows, reference), held_out)
        self.bounds = np.full((2, points.shape[1]), np.nan, dtype=np.float32)
        self.bounds[:, : repertoire.n_dims] = repertoire.bounds[:2, : repertoire.n_dims]
        self.benign_reaches = self._silencing_reaches(normal)
        self.excuses = (
            Excuses(reference, lessons.rows, is_benign, self.marks) if is_benign.any() else None
        )

        # A training row that turns out to be an anomaly says nothing of normal.
        confirmed = _are_among(held_out, lessons.rows[~is_benign])
        scores = np.where(confirmed, 0, reference.scores)
        self.attention = learn_attention(reference, lessons.rows, is_benign)
        self.lineages: list[Trees] = []
        self.curves: Surprises | None = None
        if len(self.cells):
            inside = self._clip(normal)
            # The model has met these rows, so they are given the size that they had unseen.
            attended = attend(reference, self.attention, held_out) + _SCORE_OFFSET
            attended *= ((scores + _SCORE_OFFSET) / attended[:, 0])[:, None]
            both = self._measures(
                attended - _SCORE_OFFSET, inside, self._mature(inside, ~confirmed, rng)
            )
            both[0, confirmed] = both[0].min()
            self.curves = Surprises(both, _LEAST_RISE)
            scores = _either(*self.curves.of(both))
        self.quiet = float(np.quantile(scores, _QUIET))
        self.held_out_scores = self._silence(scores, normal, held_out, reference)

    def score(self, values: np.ndarray, reference: Reference) -> np.ndarray:
        points, attended = (
            self._points(values, reference),
            attend(reference, self.attention, values),
        )
        scores = attended[:, 0]
        if self.curves is not None:
            inside = self._clip(points)
            both = self._measures(attended, inside, self._margins(inside).mean(axis=0))
            scores = _either(*self.curves.of(both))
        return self._silence(scores, points, values, reference)

    def name(self, values: np.ndarray, reference: Reference) -> tuple[np.ndarray, np.ndarray]:
        """For each alarm, a taught label and how well it fits, or "unknown" and NaN."""
        return name(self.kinds, signatures(reference, values, self.marks))

    def check_against(self, reference: Reference) -> None:
        """For a loaded model: refuse a memory that was made for another reference."""
        width, n_marks = reference.rows.shape[1], len(self.marks)
        n_dims = reference.portrait.repertoire.n_dims
        require(self.bounds.shape == (2, n_dims + n_marks), "memory")
        require(
            self.attention.shape == ((N_WITNESSES + DISTANT * width) * bool(len(self.cells)),),
            "attention",
        )
        if self.excuses is not None:
            n_parts = N_WITNESSES + 4 * width + n_marks
            require(type(self.excuses) is Excuses and len(self.excuses.scores), "excuses")
            require(self.excuses.benign.shape[1] == n_parts, "excuses")
        require(((self.marks[:, 0] >= 0) & (self.marks[:, 0] < width)).all(), "marks")
        require(
            all(len(kind.weights) == 3 * width + n_marks for kind in self.kinds.values()), "kinds"
        )

    def _points(self, values: np.ndarray, reference: Reference) -> np.ndarray:
        """The joint view, and then what it cannot see: the taught categories."""
        portrait, values = reference.portrait, reference.read(values)
        points = portrait.repertoire.fill(portrait.points(values))[:, : portrait.repertoire.n_dims]
        marked = values[:, self.marks[:, 0]] == self.marks[:, 1]
        return np.hstack([points, marked * np.float32(1 + 2 * self.spacing)])

    def _clip(self, points: np.ndarray) -> np.ndarray:
        """Only the training range counts, so that a value pushed further out gains nothing."""
        return np.fmin(np.fmax(points, self.bounds[0]), self.bounds[1])

    def _mature(self, own: np.ndarray, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Grow the lineages, and give each normal row's margin under those that never met it."""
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

    def _measures(
        self, attended: np.ndarray, inside: np.ndarray, margins: np.ndarray
    ) -> np.ndarray:
        """Two rows: likeness to the lessons, and the plain score."""
        distances = nearest(inside, self._clip(self.cells))[0][:, 0]
        likeness = _RECEPTOR_WEIGHT * margins - _NEARNESS_WEIGHT * np.log(distances + _SMALL)
        likeness += (_SCORE_WEIGHTS * np.log(attended + _SCORE_OFFSET)).sum(axis=1)
        return np.array([likeness, attended[:, 0]], dtype=np.float32)

    def _silence(
        self, scores: np.ndarray, points: np.ndarray, values: np.ndarray, reference: Reference
    ) -> np.ndarray:
        if not len(self.benign):
            return scores
        distances = pairwise(points, self.benign)
        reached = (distances / self.benign_reaches).min(axis=1)
        doubt = reached**2 / (reached**2 + _DOUBT_REACH**2)
        loud = np.flatnonzero(scores > self.quiet)
        if self.excuses is not None and len(loud):
            left = partial(self.excuses.left, reference, marks=self.marks)
            doubt[loud] *= map_blocks(left, values[loud], block_cells=block_cells(values))
        if len(self.cells):  # a row that is nearer to a confirmed anomaly is not in doubt
            nearer = nearest(points, self.cells)[0][:, 0] / (distances.min(axis=1) + _SMALL)
            doubt = np.maximum(doubt, 1 - nearer**2)
        scores = np.minimum(scores, self.quiet + doubt * (scores - self.quiet))
        # Beyond the reach the cap climbs steeply, even where nearly all normal rows score 0.
        return np.minimum(scores, self.quiet * reached**4 + (reached - 1).clip(0) ** 4)

    def _silencing_reaches(self, normal: np.ndarray) -> np.ndarray:
        """Short, unless false alarms form a cluster; and never halfway to a confirmed anomaly."""
        from_self = nearest(self.benign, normal, min(HANDS, len(normal)))[0].mean(axis=1)
        reaches = np.maximum(_OWN_REACH * from_self.astype(np.float64), self.spacing)
        if len(self.benign) > 1:
            apart = nearest(self.benign, self.benign, 2)[0][:, 1]
            clustered = np.minimum(2 * apart, _CLUSTER_REACH * from_self) * (
                apart < _CLUSTER_REACH * from_self
            )
            reaches = np.maximum(reaches, clustered)
        if len(self.benign) and len(self.cells):
            reaches = np.minimum(reaches, nearest(self.benign, self.cells)[0][:, 0] / 2)
        return reaches.clip(1e-9)

    def _check_state(self) -> None:
        width = self.bounds.shape[1]
        require(self.cells.shape[1:] == (width,), "memory cells")
        require(self.benign.shape == (len(self.benign_reaches), width), "memory cells")
        require(self.cells.dtype == self.benign.dtype == self.bounds.dtype == np.float32, "memory")
        require(self.curves is None or len(self.curves.knots) == 2, "curves")
        require((self.curves is not None) == bool(len(self.cells)) and self.quiet >= 0, "curves")
        require(self.marks.shape[1:] == (2,) and self.marks.dtype == np.intp, "marks")
        require(bool(self.lineages) == bool(len(self.cells)), "receptors")
        require(all(trees.n_features == width for trees in self.lineages), "receptors")


def _either(recalled: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Memory ranks the rows, but at any small rate a share of the alarms is for new kinds."""
    recalled = recalled + (recalled - _NEW_KIND).clip(0) * _PRIORITY
    return np.maximum(recalled, plain - _FADING * (_NEW_KIND - plain).clip(0), dtype=np.float64)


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


def _find_marks(rows: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    row, column = np.nonzero((rows >= 0) & is_category)
    pairs = np.column_stack([column, rows[row, column].astype(np.intp)])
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

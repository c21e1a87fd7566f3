"""Negative and positive selection in a row, for two labelled classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from nonself.base.classifier import BaseClassifier
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice, check_count
from nonself.classifiers.textbook.memory import best_sharpness
from nonself.data.spaces import learn_space
from nonself.detectors.censoring import mutate
from nonself.kernels.affinity import nearest, pairwise, search_block_cells
from nonself.persist.archive import Saved, require
from nonself.stats.splits import deal_folds

_FOLDS = 5
_MOST_PER_CLASS = 10_000
_MOST_HELD_OUT = 2_000  # of each class
_CENSORED_SHARES = (0, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
_MATCHED_SHARES = (1, 0.75, 0.5, 0.25)
_REACH = 0.3
_CLONES = 3
_BOUND_ROWS = 10


class _Candidates(NamedTuple):
    """Points, and their distances to the class that they must avoid and the one they must match."""

    points: np.ndarray
    clearances: np.ndarray
    gaps: np.ndarray

    def survivors(self, negative_radius: float, positive_radius: float) -> np.ndarray:
        return (self.clearances > negative_radius) & (self.gaps <= positive_radius)


class SelectionCascade(BaseClassifier):
    """Keep the candidates that pass both selections, with radii chosen on held-out rows.

    The scheme follows Singh and Sengupta (2007), whose details are not public.

    Parameters
    ----------
    order : "negative-positive" keeps candidates far from every self row, then those near some
        non-self row; a row that they match is non-self. "positive-negative" keeps candidates near
        some self row, then those far from every non-self row; a row that they miss is non-self.
    self_label : the class that is self. By default it is the commoner.
    false_alarm_rate, miss_rate : give one to hold it on the held-out rows, and minimise the other.
        By default their sum is minimised.
    n_candidates : how many to draw
    candidates : "mutated" are the rows to be matched and their mutants; or "uniform"
    n_generations : rounds of clonal refinement, in which a candidate gives way to a mutant that is
        nearer to the rows to be matched, relative to the others
    n_neighbors : a row's distance to the detectors is the mean over this many of the nearest
    metric, scaling, n_bins : as for `NegativeSelection`

    Attributes
    ----------
    detectors_ : the survivors, in scaled units; `detector_table()` gives the table's own
    negative_radius_, positive_radius_, match_radius_ : the radii of the two selections, and the
        distance within which the detectors match a row
    held_out_errors_ : the "false_alarm" and "miss" rates of those radii on the held-out rows
    """

    _saved = Saved(
        "selection-cascade",
        "space_ detectors_ matched_class_ match_radius_ negative_radius_ positive_radius_ "
        "sharpness_ held_out_errors_",
    )

    def __init__(
        self,
        order: str = "negative-positive",
        *,
        self_label: Any = None,
        false_alarm_rate: float | None = None,
        miss_rate: float | None = None,
        n_candidates: int = 2_000,
        candidates: str = "mutated",
        n_generations: int = 0,
        n_neighbors: int = 5,
        metric: str | float = "euclidean",
        scaling: str = "rank",
        n_bins: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.self_label = self_label
        self.false_alarm_rate = false_alarm_rate
        self.miss_rate = miss_rate
        self.n_candidates = n_candidates
        self.candidates = candidates
        self.n_generations = n_generations
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def detector_table(self) -> list[dict[str, Any]]:
        """Each detector's `centre`, by column and in the table's own units, and its `radius`."""
        self._require_fitted()
        centres = self.space_.rows(self.detectors_, self.schema_)
        return [{"centre": centre, "radius": self.match_radius_} for centre in centres]

    def _fit(self, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        self._check_settings()
        own = self._self_code(codes)
        self.matched_class_ = 1 - own if self.order == "negative-positive" else own
        self.space_ = learn_space(values, self.schema_, self.metric, self.scaling, self.n_bins)
        avoided, matched = (
            self.space_.embed(
                values[rng.permutation(np.flatnonzero(codes == code))[:_MOST_PER_CLASS]]
            )
            for code in (1 - self.matched_class_, self.matched_class_)
        )
        final = self._draw(avoided, matched, rng)
        grid = _radii(final)
        distances, is_matched = self._held_out(avoided, matched, grid, rng)
        choices = [self._match_radius(column, is_matched) for column in distances.T]
        best = min(range(len(grid)), key=lambda at: choices[at][0])
        _, self.match_radius_, errors = choices[best]
        self.held_out_errors_ = dict(zip(("false_alarm", "miss"), errors, strict=True))
        self.negative_radius_, self.positive_radius_ = max(grid[best][0], 0.0), grid[best][1]

        margins = self.match_radius_ - distances[:, best]
        known = np.isfinite(margins)
        spread = float(np.abs(margins[known]).mean()) or 1.0
        votes = np.outer(margins[known] / spread, [0, 1])
        labels = is_matched[known].astype(np.intp)
        self.sharpness_ = best_sharpness(votes, labels, 1 / np.bincount(labels)[labels]) / spread
        self.detectors_ = final.points[final.survivors(*grid[best])]

    def _check_settings(self) -> None:
        check_choice("order", self.order, ("negative-positive", "positive-negative"))
        check_choice("candidates", self.candidates, ("mutated", "uniform"))
        check_count("n_candidates", self.n_candidates)
        check_count("n_generations", self.n_generations, least=0)
        check_count("n_neighbors", self.n_neighbors)
        held = [name for name in ("false_alarm_rate", "miss_rate") if vars(self)[name] is not None]
        if len(held) > 1:
            raise InputError("Only one of false_alarm_rate and miss_rate can be held.")
        for name in held:
            check_amount(name, vars(self)[name], most=1)

    def _self_code(self, codes: np.ndarray) -> int:
        labels = self.classes_.tolist()
        if len(labels) != 2:
            raise InputError(
                "Only binary classification is supported. "
                f"y has {len(labels)} class{'es' * (len(labels) > 1)}."
            )
        if self.self_label is None:
            return int(np.bincount(codes).argmax())
        if self.self_label not in labels:
            raise InputError(f"self_label is {self.self_label!r}, but the classes are {labels}.")
        return labels.index(self.self_label)

    def _draw(
        self, avoided: np.ndarray, matched: np.ndarray, rng: np.random.Generator
    ) -> _Candidates:
        space, count = self.space_, self.n_candidates
        if self.candidates == "uniform":
            points = space.uniform(count, rng)
        else:
            rows = matched[: (count + 1) // 2]
            mutants = mutate(matched, min(count - len(rows), 20 * len(rows)), rng, _REACH)
            points = np.concatenate([rows, space.confine(mutants)])
        if self.n_generations:
            points = self._refine(points, avoided[:_MOST_HELD_OUT], matched[:_MOST_HELD_OUT], rng)
        distances = (nearest(points, rows, 1, space.order)[0][:, 0] for rows in (avoided, matched))
        return _Candidates(points, *distances)

    def _refine(
        self, points: np.ndarray, avoided: np.ndarray, matched: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        def affinity(cells: np.ndarray) -> np.ndarray:
            far, near = (self._distance(cells, rows, _BOUND_ROWS) for rows in (avoided, matched))
            return far / np.maximum(far + near, np.finfo(far.dtype).tiny)

        affinities = affinity(points)
        for _ in range(self.n_generations * _CLONES):
            # Better cells take fewer genes from a fresh mutant.
            changed = rng.random(points.shape) < np.exp(-2.5 * affinities)[:, None]
            mutants = mutate(matched, len(points), rng, _REACH)
            clones = self.space_.confine(np.where(changed, mutants, points))
            tried = affinity(clones)
            points = np.where((tried > affinities)[:, None], clones, points)
            affinities = np.maximum(tried, affinities)
        return points

    def _held_out(
        self,
        avoided: np.ndarray,
        matched: np.ndarray,
        grid: list[tuple[float, float]],
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For rows left out in turn: their distance to the survivors of each pair of radii."""
        distances, is_matched = [], []
        counts = [min(len(rows), _MOST_HELD_OUT) for rows in (avoided, matched)]
        folds = deal_folds(np.repeat([0, 1], counts), None, _FOLDS, rng)
        for fold in range(_FOLDS):
            out = [np.flatnonzero(part == fold) for part in np.split(folds, counts[:1])]
            held = np.concatenate([avoided[out[0]], matched[out[1]]])
            # A class of one row must serve on both sides.
            rest = [
                np.delete(rows, gone, axis=0) if len(rows) > 1 else rows
                for rows, gone in zip((avoided, matched), out, strict=True)
            ]
            drawn = self._draw(rest[0], rest[1], rng)
            apart = pairwise(drawn.points, held, self.space_.order)
            survivors = np.array([drawn.survivors(*radii) for radii in grid])
            distances.append(_means_of_least(apart, survivors, self.n_neighbors))
            is_matched.append(np.arange(len(held)) >= len(out[0]))
        return np.concatenate(distances, axis=1).T, np.concatenate(is_matched)

    def _match_radius(
        self, distances: np.ndarray, is_matched: np.ndarray
    ) -> tuple[tuple[float, ...], float, list[float]]:
        """The best radius for one set of survivors: its loss, itself, and both error rates."""
        levels = np.unique(distances[np.isfinite(distances)])
        if not len(levels):
            return (np.inf,), 0.0, [1.0, 1.0]
        radii = np.concatenate([[levels[0] - 1], (levels[:-1] + levels[1:]) / 2, [levels[-1] + 1]])
        caught, found = (
            np.sort(distances[rows]).searchsorted(radii) / rows.sum()
            for rows in (~is_matched, is_matched)
        )
        errors = np.array([caught, 1 - found])[:: 1 if self.order == "negative-positive" else -1]
        keys = [np.zeros(len(radii)), errors.sum(axis=0)]
        for held, limit in enumerate((self.false_alarm_rate, self.miss_rate)):
            if limit is not None:
                keys = [np.maximum(errors[held] - limit - 1e-12, 0), errors[1 - held], errors[held]]
        best = np.lexsort(keys[::-1])[0]
        return tuple(key[best] for key in keys), float(radii[best]), errors[:, best].tolist()

    def _distance(self, points: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray:
        return nearest(points, cells, min(k, len(cells)), self.space_.order)[0].mean(axis=1)

    def _block_cells(self) -> int:
        return search_block_cells(len(self.schema_.names))

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        points = self.space_.points_like(values, self.detectors_)
        distances = self._distance(points, self.detectors_, self.n_neighbors)
        odds = self.sharpness_ * (self.match_radius_ - distances)
        return expit(np.outer(odds, [-1, 1] if self.matched_class_ else [1, -1]))

    def __sklearn_is_fitted__(self) -> bool:
        return "detectors_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_state(self) -> None:
        require(self.detectors_.ndim == 2 and len(self.detectors_), "detectors")
        require(len(self.classes_) == 2, "classes")


def _radii(drawn: _Candidates) -> list[tuple[float, float]]:
    """Pairs of radii that each keep a different, non-empty set of the candidates."""
    negative = [0.0, *np.quantile(drawn.clearances, _CENSORED_SHARES[1:], method="lower").tolist()]
    positive = np.quantile(drawn.gaps, _MATCHED_SHARES, method="higher").tolist()
    kept = {drawn.survivors(r1, r2).tobytes(): (r1, r2) for r1 in negative for r2 in positive}
    # Where every candidate equals a row of the other class, none is censored.
    return [radii for flags, radii in kept.items() if any(flags)] or [(-1.0, positive[0])]


def _means_of_least(distances: np.ndarray, sets: np.ndarray, k: int) -> list[np.ndarray]:
    """For each of the `sets` of rows, the mean of each column's `k` least distances."""

    def least(rows: np.ndarray) -> np.ndarray:
        return np.partition(rows, k - 1, axis=0)[:k] if len(rows) > k else rows

    # The sets overlap, so rows that belong to the same ones are narrowed down together, once.
    _, firsts, kinds = np.unique(
        2 ** np.arange(len(sets)) @ sets, return_index=True, return_inverse=True
    )
    parts = [least(distances[kinds == kind]) for kind in range(len(firsts))]
    nearest_rows, members = np.concatenate(parts), sets[:, firsts.repeat(list(map(len, parts)))]
    none = np.full(distances.shape[1], np.inf, distances.dtype)
    return [least(nearest_rows[one]).mean(axis=0) if one.any() else none for one in members]

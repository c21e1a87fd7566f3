"""The rows and columns that rules are learned from, and what a learner hands back."""

from typing import Any, NamedTuple

import numpy as np

from nonself.data.schema import UNSEEN, Schema
from nonself.fuzzy.inference.rules import FuzzyClause
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

MAX_ROWS = 20_000
MAX_FEATURES = 100
FAR = 1e90  # beyond this a number counts as infinite
TERM_NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
}
_MAX_CELLS = 10_000_000
_MAX_CATEGORIES = 32


class Settings(NamedTuple):
    max_rules: int
    max_conditions: int
    n_terms: int
    regularization: float
    order: int
    optimizer: Any
    optimizer_options: dict[str, Any] | None
    max_evaluations: int | None
    polish: bool


class Draft(NamedTuple):
    """Learned rules. In `points` and `slopes`, a row is a rule."""

    columns: list[int]
    variables: list[FuzzyVariable]
    conditions: list[tuple[FuzzyClause, ...]]  # a rule with none always holds
    weights: np.ndarray
    points: np.ndarray  # a column for each class, or one for a number
    slopes: np.ndarray | None  # a column for each variable


def choose_rows(
    groups: np.ndarray, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A bounded sample that keeps small groups whole, and how many rows each one stands for."""
    counts = np.bincount(groups)
    room = min(MAX_ROWS, max(2000, _MAX_CELLS // width))
    if len(groups) <= room:
        return np.arange(len(groups)), np.ones(len(groups))
    taken = np.zeros_like(counts)
    for left, group in zip(range(len(counts), 0, -1), np.argsort(counts), strict=True):
        taken[group] = min(counts[group], (room - taken.sum()) // left)
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(groups == g), n, replace=False) for g, n in enumerate(taken)]
    )
    rows.sort()
    return rows, counts[groups[rows]] / taken[groups[rows]]


class Training:
    """Features to build conditions from: columns of numbers, then 0/1 for single categories.

    Attributes
    ----------
    values : the sampled rows, with empty numbers filled and infinite ones drawn in
    is_bounded : for each column, whether it had no infinite number
    features : a row for each feature
    sources : for each feature, its column and its category (None for numbers)
    relevance : for each feature, how much of the targets' variance it explains alone
    n_offered : how many features there were before the most relevant were kept
    targets : a row for each class holding 0 or 1, or one row of standardised numbers
    weights : for each row, scaled so that the loss varies as much as that of unweighted rows
    evidence : how many rows of evenly matched classes would tell as much
    """

    def __init__(
        self,
        schema: Schema,
        values: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        is_classes: bool,
    ) -> None:
        self.schema, self.is_classes = schema, is_classes
        self.targets = np.ascontiguousarray(targets, dtype=np.float64)
        weights = weights / weights.max()
        self.weights, self.evidence = weights, weights.sum()
        shares = self.targets @ weights / weights.sum()
        if is_classes and (impurity := 1 - shares @ shares) > 1e-12:
            misses = ((self.targets - shares[:, None]) ** 2).sum(axis=0)
            self.weights = weights * impurity * weights.sum() / (weights**2 @ misses)
            self.evidence = self.weights.sum() * min(1, 2 * impurity)
        self.values = np.array(values, order="F")
        self.is_bounded = np.array([_draw_in(cells) for cells in self.values.T])
        self.fills = np.full(values.shape[1], UNSEEN)
        sources: list[tuple[int, int | None]] = []
        for column, cells in enumerate(self.values.T):
            empty, n_categories = np.isnan(cells), schema.n_categories[column]
            if not n_categories and not empty.all():
                known = cells[~empty]
                low, middle, high = np.quantile(known, [0.25, 0.5, 0.75], method="higher")
                self.fills[column] = round_to(middle, high - low, 4) if high > low else middle
            cells[empty] = self.fills[column]
            if cells.min() < cells.max():
                codes = range(min(n_categories, _MAX_CATEGORIES)) if n_categories else [None]
                sources += [(column, code) for code in codes]
        self.n_offered = len(sources)
        relevance = np.array([self._relevance(source) for source in sources])
        best = np.argsort(-relevance, kind="stable")[:MAX_FEATURES]
        kept = sorted(best, key=lambda at: (sources[at][1] is not None, at))
        self.sources, self.relevance = [sources[at] for at in kept], relevance[kept]
        self.features = np.array([self._feature(source) for source in self.sources], dtype=float)
        self.features = self.features.reshape(len(kept), len(values))
        self.n_numeric = sum(code is None for _, code in self.sources)

    def _feature(self, source: tuple[int, int | None]) -> np.ndarray:
        column, code = source
        return self.values[:, column] if code is None else self.values[:, column] == code

    def _relevance(self, source: tuple[int, int | None]) -> float:
        feature = self._feature(source)
        if source[1] is None:
            edges = np.sort(feature)[np.arange(1, 6) * len(feature) // 6]
            bins = edges.searchsorted(feature) + (feature > edges[0]) + (feature >= edges[-1])
        else:
            bins = feature.astype(np.intp)
        sizes = np.bincount(bins, self.weights) + 1e-9
        sums = np.array([np.bincount(bins, self.weights * target) for target in self.targets])
        return float((sums**2 / sizes).sum())

    def variable(self, column: int, terms: dict[str, FuzzyTerm]) -> FuzzyVariable:
        cells = self.values[:, column]
        low, high = cells.min(), cells.max()
        return FuzzyVariable(
            self.schema.names[column],
            (low, high) if high > low else (min(low, 0.0), max(low, 0.0) + (low == 0)),
            terms,
            self.fills[column],
            self.schema.categories[column],
        )


def _draw_in(cells: np.ndarray) -> bool:
    """Put infinite cells just past the others, where they cannot stretch a term. True if none."""
    if not (is_far := np.abs(cells) > FAR).any():
        return True
    near = cells[np.abs(cells) <= FAR]
    low, high = (near.min(), near.max()) if len(near) else (0.0, 0.0)
    step = (high - low) / 10 or abs(low) or 1
    cells[is_far] = np.where(cells[is_far] > 0, high + step, low - step)
    return False


def round_to(number: float, scale: float, digits: int) -> float:
    """Round to `digits` significant digits of `scale`, so that the printed number is exact."""
    return round(float(number), digits - 1 - int(np.floor(np.log10(max(scale, 1e-300))))) + 0.0


def least_squares(
    data: Training, strengths: np.ndarray, inputs: list[list[int]], ridge: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sugeno consequents for fixed strengths, each linear in the features that `inputs` lists.

    Gives the intercepts, the slope of each rule in each feature, and the errors.
    """
    inputs = [[f for f in used if data.is_bounded[data.sources[f][0]]] for used in inputs]
    rules = [rule for rule, features in enumerate(inputs) for _ in features]
    features = [feature for features in inputs for feature in features]
    used = data.features[features]
    centres, scales = used.mean(axis=1), np.maximum(used.std(axis=1), 1e-90)
    design = np.vstack([strengths, strengths[rules] * ((used.T - centres) / scales).T])
    target = data.targets[0]
    solution = np.linalg.solve(design @ design.T + ridge * np.eye(len(design)), design @ target)
    slopes = np.zeros((len(inputs), len(data.features)))
    slopes[rules, features] = solution[len(inputs) :] / scales
    shifts = np.bincount(np.array(rules, dtype=int), slopes[rules, features] * centres, len(inputs))
    return solution[: len(inputs)] - shifts, slopes, solution @ design - target

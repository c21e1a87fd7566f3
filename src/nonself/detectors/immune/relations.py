"""What the other columns expect of each number: a straight line, and its categories' baselines."""

import numpy as np

from nonself.detectors.immune.baselines import (
    DOUBT,
    SHIFT,
    WIDTH,
    explained_shares,
    learn_baselines,
)
from nonself.detectors.immune.marginals import by_column
from nonself.detectors.immune.predictors import MOST_PREDICTORS, choose_predictors
from nonself.kernels.compiling import kernel
from nonself.persist.archive import Saved, Storable, require
from nonself.stats import short

_MOST_GROUPINGS = 3
_SCREENED_CELLS, _FEWEST_SCREENED = 1 << 25, 2_000
_LINE_CELLS, _FEWEST_LINE_ROWS = 1 << 20, 2_000
_LEAST_EXPLAINED = 0.05
_LEAST_DEVIATION = 1e-3
_USUAL_REACH = 6.0


class Relations(Storable):
    """Predictions of each column's level. A column that nothing predicts has no deviation.

    Attributes
    ----------
    predictors, weights, intercepts : each column's line
    groupings : for each column, up to three category columns, each with where its baselines
        start and end in `baselines`. The rest of the places hold zeros.
    deviations : how far a level usually lies from its prediction
    """

    _saved = Saved("relations", "predictors weights intercepts groupings baselines deviations")

    def __init__(
        self, levels: np.ndarray, codes: dict[int, np.ndarray], is_tame: np.ndarray | None = None
    ) -> None:
        """`levels` has a row for each column, and `codes` has those of the category columns.

        Only the rows that `is_tame` marks shape the lines. Baselines rest on medians of all rows.
        """
        width = len(levels)
        numbers = np.setdiff1d(np.arange(width), list(codes))
        n_screened = max(_FEWEST_SCREENED, _SCREENED_CELLS // max(1, len(numbers) * len(codes)))
        n_line = max(_FEWEST_LINE_ROWS, _LINE_CELLS // width)

        # Lines are fitted within groups, as a slope between them may mean something else.
        within = levels[numbers, :n_line].copy()
        few = {column: cells[:n_line] for column, cells in codes.items()}
        for at, columns in enumerate(_telling(within, few, n_screened)):
            within[at] = _take_out(within[at], [few[column] for column in columns])[0]
        chosen, weights = choose_predictors(
            within if is_tame is None else within[:, is_tame[:n_line]]
        )
        self.predictors = np.zeros((width, MOST_PREDICTORS), dtype=np.intp)
        self.weights = np.zeros(self.predictors.shape, dtype=np.float32)
        self.predictors[numbers], self.weights[numbers] = numbers[chosen], weights

        self.intercepts, self.deviations = np.zeros((2, width), dtype=np.float32)
        self.groupings = np.zeros((width, _MOST_GROUPINGS, 3), dtype=np.intp)
        misses = _off_line(levels if codes else levels[:, :n_line], self.predictors, self.weights)
        tables, size = [np.zeros((0, 3))], 0
        for column, columns in zip(
            numbers, _telling(misses[numbers], codes, n_screened), strict=True
        ):
            left, learned = _take_out(misses[column], [codes[each] for each in columns])
            for at, table in enumerate(learned):
                self.groupings[column, at] = columns[at], size, (size := size + len(table))
            tables += learned
            if len(left := left[left == left]) < 2:
                continue
            self.intercepts[column] = short.median(left)
            sizes = np.abs(left - self.intercepts[column])
            deviation = short.mean(np.minimum(sizes, _USUAL_REACH * short.mean(sizes)) ** 2) ** 0.5
            own = levels[column, :n_line].clip(-_USUAL_REACH, _USUAL_REACH)
            if learned or (
                self.weights[column].any()
                and deviation**2 < (1 - _LEAST_EXPLAINED) * short.variance(own[own == own])
            ):
                self.deviations[column] = max(deviation, _LEAST_DEVIATION)
        self.baselines = np.concatenate(tables).astype(np.float32)

    def compare(self, levels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """By how many deviations each level misses its prediction, and then that prediction."""
        lines = self.predictors, self.weights, self.intercepts, self.deviations
        columns = by_column(values if len(self.baselines) else values[:0])  # for their codes
        return _compare(levels, columns, *lines, self.groupings, self.baselines)

    def drop(self, columns: np.ndarray) -> None:
        """Stop predicting these columns."""
        self.deviations[columns] = self.groupings[columns] = 0

    def grouped_by(self) -> np.ndarray:
        """For each column, the category column that tells most about it, or -1."""
        return np.where(self.groupings[:, 0, 2] > 0, self.groupings[:, 0, 0], -1)

    def _check_state(self) -> None:
        width = len(self.deviations)
        require(self.predictors.shape == self.weights.shape == (width, MOST_PREDICTORS), "lines")
        require(self.intercepts.shape == self.deviations.shape == (width,), "lines")
        require(self.groupings.shape == (width, _MOST_GROUPINGS, 3), "groupings")
        amounts = self.weights, self.intercepts, self.deviations, self.baselines
        require(all(part.dtype == np.float32 for part in amounts), "lines")
        require(self.predictors.dtype == self.groupings.dtype == np.intp, "lines")
        for columns in (self.predictors, self.groupings[..., 0]):
            require(columns.min() >= 0 and columns.max() < width, "lines")
        spans = self.groupings[..., 1:]
        require(self.baselines.shape[1:] == (3,), "baselines")
        require(spans.min() >= 0 and spans.max() <= len(self.baselines), "baselines")


def _telling(amounts: np.ndarray, codes: dict[int, np.ndarray], n_rows: int) -> list[list[int]]:
    """For each row of `amounts`, the category columns that tell most of its level or spread."""
    if not codes:
        return [[] for _ in amounts]
    some = amounts[:, :n_rows].clip(-_USUAL_REACH, _USUAL_REACH)
    filled = np.nan_to_num(some)
    sizes = np.abs(some - np.median(filled, axis=1, keepdims=True))
    shares = np.array(
        [
            explained_shares(cells[:n_rows], some) + explained_shares(cells[:n_rows], sizes) / 2
            for cells in codes.values()
        ]
    )
    columns, best = list(codes), np.argsort(-shares, axis=0, kind="stable")[:_MOST_GROUPINGS]
    return [
        [columns[at] for at in top if own[at]] for top, own in zip(best.T, shares.T, strict=True)
    ]


def _take_out(amounts: np.ndarray, groups: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """What is left of `amounts` after each grouping's baselines, and those baselines."""
    tables: list[np.ndarray] = [np.zeros((1, 3))] * len(groups)
    # The first grouping's levels are blurred by the others', until those are taken out too.
    for turn in range(2 * len(groups) - 1):
        at = turn % len(groups)
        codes = groups[at]
        amounts = amounts + tables[at][codes.clip(-1, len(tables[at]) - 1), SHIFT]
        if np.isnan(amounts[codes >= 0]).all():
            tables[at] = np.array([[0.0, 1.0, 0.0]])
            continue
        tables[at] = learn_baselines(codes, amounts, codes.max() + 1)
        amounts = amounts - tables[at][codes, SHIFT]
    return amounts, tables


def _off_line(levels: np.ndarray, predictors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    misses = levels.copy()
    for column, at in np.argwhere(weights):
        misses[column] -= weights[column, at] * levels[predictors[column, at]]
    return misses


@kernel
def _compare(
    levels: np.ndarray,
    columns: np.ndarray,
    predictors: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    deviations: np.ndarray,
    groupings: np.ndarray,
    baselines: np.ndarray,
) -> np.ndarray:
    width, n_rows = levels.shape
    found, zero = np.empty((2, width, n_rows), dtype=np.float32), np.float32(0)
    variances, doubts = np.empty(n_rows, dtype=np.float32), np.empty(n_rows, dtype=np.float32)
    n_gaps = np.empty(width, dtype=np.int32)
    for column in range(width):
        count = np.int32(0)
        for row in range(n_rows):
            count = np.int32(count + (levels[column, row] != levels[column, row]))
        n_gaps[column] = count
    for column in range(width):
        misses, expected, own = found[0, column], found[1, column], levels[column]
        if not deviations[column] > 0:
            for row in range(n_rows):
                misses[row] = expected[row] = 0
            continue
        intercept, variance = intercepts[column], deviations[column] ** 2
        for row in range(n_rows):
            expected[row], variances[row], doubts[row] = intercept, variance, 0
        for at in range(MOST_PREDICTORS):
            weight, other = weights[column, at], levels[predictors[column, at]]
            if weight and not n_gaps[predictors[column, at]]:
                for row in range(n_rows):
                    expected[row] += weight * other[row]
            elif weight:  # an empty predictor could be anything, so the prediction is less sure
                for row in range(n_rows):
                    expected[row] += weight * other[row] if other[row] == other[row] else zero
                    doubts[row] += zero if other[row] == other[row] else weight * weight
        for at in range(_MOST_GROUPINGS):
            source, start, end = groupings[column, at]
            for row in range(n_rows if start < end else 0):
                code = columns[source, row]
                place = start + int(code) if 0 <= code < end - start else end - 1
                expected[row] += baselines[place, SHIFT]
                variances[row] *= baselines[place, WIDTH]
                doubts[row] += baselines[place, DOUBT]
        for row in range(n_rows):
            miss = abs(own[row] - expected[row]) / np.sqrt(variances[row] + doubts[row])
            misses[row] = miss if miss == miss else zero
    return found

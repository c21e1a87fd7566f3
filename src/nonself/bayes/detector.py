"""Flag the rows that a Bayesian network of normal rows finds improbable."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.base.reasons import Reason, spell
from nonself.bayes.node import spell_case
from nonself.bayes.states import count_cases, learn_states
from nonself.bayes.structure import learn_parents
from nonself.bayes.surprise import flatten, inspect, learn_scale, measure
from nonself.persist.archive import Saved, require
from nonself.stats.folds import Arrangement, count_unseen

_MAX_STATES = 32
_CANDIDATES_IN_ALL, _FEWEST_CANDIDATES = 15_000, 15  # to 150 columns, no arc is ruled out
_MAX_TABLE_CELLS = 1 << 18
_MAX_CELLS, _LEAST_ROWS = 30_000_000, 20_000
_ROUNDING = 1e-12, 1e-12  # as a share of a score, and in all


class NetworkDetector(BaseDetector):
    """Learn a Bayesian network from normal rows, and flag values that are unlikely in context.

    It suits tables that are mostly categories. Fitting needs the `bayes` extra; scoring does not.

    Parameters
    ----------
    max_parents : the most columns on which one column may depend directly
    n_bins : the ranges into which a column of many distinct numbers is cut
    false_alarm_rate : the share of normal rows that may be flagged, or "auto"
    n_jobs : threads for scoring
    random_state : the seed that picks the calibration rows

    Attributes
    ----------
    arcs_ : the dependencies found, each as (parent column, child column)
    """

    _saved = Saved("network-detector", "scales_ parents_ tables_")
    _block_cells = 1 << 17  # its work arrays then stay in cache

    def __init__(
        self,
        *,
        max_parents: int = 4,
        n_bins: int = 6,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_parents = max_parents
        self.n_bins = n_bins
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what normal looks like from the rows of `X`. `y` is ignored."""
        super().fit(X, y).calibration_.allow_for_rounding(*_ROUNDING)
        return self

    @property
    def arcs_(self) -> list[tuple[str, str]]:
        names = self.schema_.names
        return [(names[up], names[at]) for at, above in enumerate(self.parents_) for up in above]

    def _arrange(self, values: np.ndarray, rng: np.random.Generator) -> Arrangement:
        """Of a long table, enough rows to learn from and to hold out: the rest are not copied."""
        arrangement = super()._arrange(values, rng)
        enough = 2 * count_unseen(len(values), _most_rows(values), self.false_alarm_rate)
        if len(arrangement.rows) <= enough:
            return arrangement
        return arrangement._replace(rows=np.sort(rng.choice(arrangement.rows, enough, False)))

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        values = values[: _most_rows(values)]  # they come shuffled
        self.scales_, sizes = [], []
        codes = np.empty(values.shape[::-1], dtype=np.int8)
        for at, column in enumerate(_columns(values)):
            categories = self.schema_.categories[at]
            states = learn_states(column, categories, self.n_bins, _MAX_STATES)
            codes[at] = states.encode(column)
            self.scales_.append(learn_scale(column, states))
            sizes.append(len(states.names))
        n_candidates = max(_FEWEST_CANDIDATES, _CANDIDATES_IN_ALL // len(sizes))
        self.parents_ = learn_parents(
            codes, sizes, self.max_parents, _MAX_TABLE_CELLS, n_candidates=n_candidates
        )
        self.tables_ = []
        for at, above in enumerate(self.parents_):
            family = [*above, at]
            counts = count_cases(codes[family], tuple(sizes[member] for member in family))
            overall = counts.reshape(-1, sizes[at]).sum(axis=0) + 1
            # One imagined row for each case, half of it spread evenly, half as the column is.
            smoothed = counts + (1 / sizes[at] + overall / overall.sum()) / 2
            self.tables_.append(smoothed / smoothed.sum(axis=-1, keepdims=True))
        self._flat = flatten(self.scales_, self.parents_, self.tables_)

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        return measure(values, self._flat)

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        surprises, states, _ = inspect(values, self._flat)
        typical = [scale.typical[row] for scale, row in zip(self.scales_, states.T, strict=True)]
        expected = np.column_stack(typical)
        return np.where(expected == values, 0, surprises**2), expected

    def _reasons(
        self, X: Any, values: np.ndarray, rows: np.ndarray, top: int
    ) -> list[list[Reason]]:
        names, chosen = self.schema_.names, values[rows]
        columns = {name: at for at, name in enumerate(names)}

        def in_context(reason: Reason, row: np.ndarray, objectors: np.ndarray) -> Reason:
            column = columns[reason.column]
            table = objectors[column]
            family = [*self.parents_[table], table] if table >= 0 else []
            others = [at for at in family if at != column and row[at] == row[at]]
            cells = [spell(self.schema_.decode(at, row[at])) for at in others]
            case = spell_case([names[at] for at in others], cells)
            return reason._replace(context=case and f"given {case}")

        explained = super()._reasons(X, values, rows, top)
        objections = inspect(chosen, self._flat)[2]
        return [
            [in_context(reason, row, objectors) for reason in reasons if reason.share]
            for reasons, row, objectors in zip(explained, chosen, objections, strict=True)
        ]

    def _check_state(self) -> None:
        require(len(self.scales_) == len(self.schema_.names), "columns")

    def _rebuild(self) -> None:
        # Rows of categories tie, and a saved model may have been calibrated with other rounding.
        self.calibration_.allow_for_rounding(*_ROUNDING)
        self._flat = flatten(self.scales_, self.parents_, self.tables_)


def _most_rows(values: np.ndarray) -> int:
    return max(_LEAST_ROWS, _MAX_CELLS // values.shape[1])


def _columns(values: np.ndarray) -> Iterator[np.ndarray]:
    """Each column, contiguous. Those that share a cache line are copied together."""
    for start in range(0, values.shape[1], 8):
        yield from values[:, start : start + 8].copy().T.copy()

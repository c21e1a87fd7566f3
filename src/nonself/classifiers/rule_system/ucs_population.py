"""The rules of a classifier system, and the grid of levels on which their conditions lie."""

from collections.abc import Iterator

import numpy as np

from nonself.classifiers.rule_system import ucs_kernels
from nonself.classifiers.rule_system.ucs_kernels import CLOCK, HIGH, LOW, ROWS, RULE, SIZE
from nonself.data.cuts import cut_points
from nonself.persist.archive import Saved, Storable, require

_N_RANGES = 48
_MAX_LEVEL = 255
BATCH = 512  # rows of a wide table that are matched together
_WIDE, _FEWEST_IN_BATCH = 100, 64


class Population(Storable):
    """Rules in slots, laid out as `ucs_kernels` describes.

    Attributes
    ----------
    cuts : for each column of numbers, where one level ends and the next begins; else None
    tops : the highest level of each column
    """

    _saved = Saved("population", "cuts tops rules bounds counters")

    def __init__(
        self, values: np.ndarray, n_categories: np.ndarray, size: int, rng: np.random.Generator
    ) -> None:
        self.cuts: list[np.ndarray | None] = [None if n else np.empty(0) for n in n_categories]
        self.tops = n_categories.clip(1, _MAX_LEVEL)
        self.rules = np.zeros(size, dtype=RULE)
        self.bounds = np.zeros((size, 2, len(self.tops)), dtype=np.uint8)
        self.bounds[:, HIGH] = self.tops
        self.counters = np.array([rng.integers(1 << 62), 0, 0, 0])
        self.regrid(values)

    @property
    def n_rows_seen(self) -> int:
        return int(self.counters[ROWS])

    def regrid(self, values: np.ndarray) -> None:
        """Cut the columns of numbers to suit `values`, and move each bound to the nearest cut."""
        for column, old in enumerate(self.cuts):
            if old is None:
                continue
            new = cut_points(values[:, column], _N_RANGES)
            if 2 * len(new) <= len(old):  # a column that has gone quiet keeps its cuts
                continue
            nearest = (new[:-1] / 2 + new[1:] / 2).searchsorted(old)
            low, high = self.bounds[:, :, column].T
            new_high = np.array([0, *(nearest + 1), len(new) + 1])[high]
            new_low = np.array([0, 1, *(nearest + 2)])[low]
            low[:], high[:] = np.minimum(new_low, new_high), new_high
            self.cuts[column], self.tops[column] = new, len(new) + 1
        self._rebuild()

    def levels(self, values: np.ndarray) -> np.ndarray:
        """The level of each cell: 0 if it is empty, unseen or a very rare category."""
        levels = np.empty(values.shape, dtype=np.uint8)
        require(values.shape[1] == len(self._cut_table), "columns")
        ucs_kernels.find_levels(np.ascontiguousarray(values), self._cut_table, levels)
        for column in self._categories:
            cells = values[:, column]
            levels[:, column] = np.where(cells < self.tops[column], cells + 1, 0)
        return levels

    def learn(self, levels: np.ndarray, codes: np.ndarray, order: np.ndarray, n_new: int) -> None:
        """Run a trial for each row at `order`. `n_new` of the rows were never shown before."""
        copies = np.arange(len(self.rules)).repeat(self.rules["numerosity"])
        self.counters[SIZE] = len(copies)
        self.counters[ROWS] += n_new
        members = np.resize(copies, len(self.rules))
        ordered = np.array([cuts is not None for cuts in self.cuts])
        state = self.rules, self.bounds, self._index, members, self.counters, self._starts
        for batch, columns, by_row in self._batches(levels, order):
            ucs_kernels.run_trials(levels, codes, order[batch], *state, ordered, columns, by_row)
        self._weigh()

    def votes(self, values: np.ndarray, n_classes: int) -> np.ndarray:
        """For each row and class, the weight of the rules that speak for it."""
        votes, labels = np.zeros((len(values), n_classes)), self.rules["label"].astype(np.intp)
        levels = self.levels(values)
        for batch, _, by_row in self._batches(levels, np.arange(len(levels))):
            index = self._index, self._starts, by_row
            ucs_kernels.vote(levels[batch], *index, labels, self._weights, votes[batch])
        return votes

    def strongest(self, count: int) -> np.ndarray:
        """The slots of up to `count` rules, by their weight in the vote."""
        return np.argsort(-self._weights, kind="stable")[: min(count, (self._weights > 0).sum())]

    def _batches(
        self, levels: np.ndarray, order: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Parts of `order`, each with what `index_rows` takes and gives, where that pays."""
        if levels.shape[1] < _WIDE or len(order) < _FEWEST_IN_BATCH:
            yield slice(None), levels[:0], self._index[:0]
            return
        for start in range(0, len(order), BATCH):
            batch = slice(start, start + BATCH)
            columns = levels[order[batch]].T.copy()
            by_row = np.zeros_like(self._index, shape=(columns.shape[1], self._index.shape[1]))
            ucs_kernels.index_rows(columns, self.bounds, by_row)
            yield batch, columns, by_row

    def _weigh(self) -> None:
        rules, experience = self.rules, self.rules["experience"].astype(np.float64)
        accuracy = (rules["accuracy"] * experience + 1) / (experience + 2)
        strength = np.sqrt(rules["fitness"] * rules["numerosity"])
        self._weights = strength * accuracy**2 * (experience > 2)

    def _rebuild(self) -> None:
        """Index the rules by the levels that they accept."""
        self._categories = [column for column, cuts in enumerate(self.cuts) if cuts is None]
        self._cut_table = np.full((len(self.cuts), 1 + _N_RANGES), np.nan)
        self._cut_table[:, 0] = -np.inf
        for row, cuts in zip(self._cut_table, self.cuts, strict=True):
            if cuts is not None:
                row[1 : 1 + len(cuts)] = cuts
        self._starts = np.cumsum([0, *(self.tops + 1)])
        index = np.zeros((self._starts[-1] + 1, 8 * -(-len(self.rules) // 64)), dtype=np.uint8)
        used = -(-len(self.rules) // 8)
        for column, (start, top) in enumerate(zip(self._starts, self.tops, strict=False)):
            low, high = self.bounds[:, :, column].T.copy()
            levels = np.arange(top + 1, dtype=np.uint8)[:, None]
            accepts = (low <= levels) & (levels <= high)
            index[start : start + top + 1, :used] = np.packbits(accepts, 1, bitorder="little")
        index[-1, :used] = np.packbits(self.rules["numerosity"] > 0, bitorder="little")
        self._index = index.view("<u8")
        self._weigh()

    def _check_state(self) -> None:
        rules, bounds, tops = self.rules, self.bounds, self.tops
        require(rules.dtype == RULE and rules.ndim == 1 and len(rules), "rules")
        require(self.counters.dtype == np.int64 and self.counters.shape == (4,), "counters")
        require(bounds.dtype == np.uint8 and bounds.shape == (len(rules), 2, len(tops)), "bounds")
        require(tops.dtype == np.int64 and ((tops >= 1) & (tops <= _MAX_LEVEL)).all(), "levels")
        for cuts, top in zip(self.cuts, tops, strict=True):
            require(cuts is None or cuts.shape == (top - 1,), "cuts")
        require(((bounds[:, LOW] <= bounds[:, HIGH]) & (bounds[:, HIGH] <= tops)).all(), "bounds")
        for field in RULE.names or ():
            require(((rules[field] >= 0) & np.isfinite(rules[field])).all(), field)
        require(rules["numerosity"].sum() <= len(rules) and rules["accuracy"].max() <= 1, "rules")
        require(rules["born"].max() <= self.counters[CLOCK] and self.n_rows_seen >= 0, "clock")

"""What a system met in a table: counts, and a bounded share of the rows to show."""

from typing import Any

import numpy as np

from nonself.fuzzy.inference.system import FuzzySystem

#: Why a row's answer deserves a second look.
DOUBTS = {
    "empty": "With an empty input",
    "out_of_range": "Outside an input's range",
    "no_rule_fired": "No rule fired",
}
MOST_ROWS = 1000
MOST_DOUBTFUL = 200


class Readings:
    """Evaluates batches of rows in order.

    Attributes
    ----------
    counts : "rows", and the rows under each of `DOUBTS`
    spaced : every `stride`th row. It has the row's number from 1, inputs, outputs and doubts.
    doubtful : the same for the first rows that have a doubt
    label, names : the column that names the rows, if any, and the names of those kept, by number
    """

    def __init__(self, system: FuzzySystem) -> None:
        self.system, self.stride = system, 1
        self.counts = dict.fromkeys(("rows", *DOUBTS), 0)
        self.label, self.names = "", dict[int, object]()
        width = 1 + len(system.inputs) + len(system.outputs) + len(DOUBTS)
        self.spaced = self.doubtful = np.empty((0, width))
        ranges = [v.range if v.categories is None else (-np.inf, np.inf) for v in system.inputs]
        self._low, self._high = np.array(ranges).T

    def add(self, values: np.ndarray, names: Any = None) -> dict[str, np.ndarray]:
        """Take in the next rows of inputs, and give a column for each output."""
        outputs = self.system.assess(values)
        outside = (values < self._low) | (values > self._high)
        doubts = [m.any(axis=1) for m in (np.isnan(values), outside, self.system.unfired(values))]
        numbers = self.counts["rows"] + np.arange(len(values))
        self.counts["rows"] += len(values)
        for key, marks in zip(DOUBTS, doubts, strict=True):
            self.counts[key] += int(marks.sum())

        def rows(at: np.ndarray) -> np.ndarray:
            if names is not None:
                self.names |= {int(numbers[row]) + 1: names[row] for row in at.tolist()}
            columns: Any = (numbers + 1, values, *outputs.values(), *doubts)
            return np.column_stack([column[at] for column in columns])

        while self.counts["rows"] > MOST_ROWS * self.stride:
            self.spaced, self.stride = self.spaced[::2], 2 * self.stride
        self.spaced = np.vstack([self.spaced, rows(np.flatnonzero(numbers % self.stride == 0))])
        first = np.flatnonzero(np.any(doubts, axis=0))[: MOST_DOUBTFUL - len(self.doubtful)]
        self.doubtful = np.vstack([self.doubtful, rows(first)])
        return outputs

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """Kept rows as their numbers, inputs, outputs and doubts."""
        cuts = np.cumsum([1, len(self.system.inputs), len(self.system.outputs)])
        numbers, *rest = np.split(rows, cuts, axis=1)
        return [numbers[:, 0].astype(np.int64), *rest]

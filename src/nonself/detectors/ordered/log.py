"""Training rows, laid out entity by entity and each entity's in time order."""

import numpy as np

from nonself.detectors.ordered.clock import Times
from nonself.detectors.ordered.follow import LONG_GAP


class Log:
    """Rows in time, with what learning asks of them again and again.

    Attributes
    ----------
    rows : where each row stood in the arrays given, which must be in time order
    position : its place among its entity's rows
    steps, step : the mean time between rows, long gaps aside: for each entity, and the commonest
    span : the time that the longest history covers
    """

    def __init__(
        self, values: np.ndarray, times: Times, who: np.ndarray, n_entities: int, most_rows: int
    ) -> None:
        """Rows logged twice count once. Past `most_rows`, each entity keeps its latest."""
        rows = np.argsort(who, kind="stable")
        twins = np.flatnonzero((np.diff(times.seconds[rows]) == 0) & (np.diff(who[rows]) == 0))
        one, other = values[rows[twins]], values[rows[twins + 1]]
        is_same = ((one == other) | (np.isnan(one) & np.isnan(other))).all(axis=1)
        rows = np.delete(rows, twins[is_same] + 1)
        rows = rows[latest(who[rows], most_rows)]
        self.rows, self.values, self.who = rows, values[rows], who[rows]
        self.seconds, self.local = times.seconds[rows], times.local[rows]
        self.n_entities = n_entities
        self.counts = np.bincount(self.who, minlength=n_entities)
        self.starts = self.counts.cumsum() - self.counts
        self.position = np.arange(len(rows)) - self.starts[self.who]
        self._measure_steps()

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, n_parts: int) -> np.ndarray:
        """For each row, which of `n_parts` equal stretches of its entity's history it is in."""
        return self.position * n_parts // self.counts[self.who]

    def means(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's mean of each column, or 0, and how many cells it is a mean of."""
        is_filled, has_rows = cells == cells, self.counts > 0
        sums, counts = np.zeros((2, self.n_entities, cells.shape[1]))
        sums[has_rows] = np.add.reduceat(np.where(is_filled, cells, 0), self.starts[has_rows])
        counts[has_rows] = np.add.reduceat(is_filled, self.starts[has_rows], dtype=np.int64)
        return sums / np.maximum(counts, 1), counts

    def before(self, cells: np.ndarray, lag: int = 1) -> np.ndarray:
        """The cells of each entity's row `lag` rows earlier, or NaN."""
        earlier = np.roll(cells, lag, axis=0)
        earlier[self.position < lag] = np.nan
        return earlier

    def _measure_steps(self) -> None:
        gaps = self.seconds - self.before(self.seconds)
        gaps[~(gaps > 0)] = np.nan
        filled = gaps[gaps > 0]
        self.step = float(f"{np.median(filled):.5g}") if len(filled) else 1.0
        if (
            self.step >= 1
            and len(filled)
            and abs(np.median(filled) / round(np.median(filled)) - 1) < 1e-3
        ):
            self.step = float(round(np.median(filled)))
        logs, counts = self.means(np.log(gaps)[:, None])
        usual = np.where(counts > 0, np.exp(logs), self.step)[:, 0]
        gaps[gaps > LONG_GAP * usual[self.who]] = np.nan
        means, counts = (part[:, 0] for part in self.means(gaps[:, None]))
        self.steps, self.n_steps = np.where(counts > 0, means, self.step), counts
        self.span = float((self.seconds - self.seconds[self.starts[self.who]]).max()) + self.step


def latest(who: np.ndarray, most_rows: int) -> np.ndarray | slice:
    """Of rows that stand entity by entity, up to about `most_rows`: each entity's last ones."""
    if len(who) <= most_rows:
        return slice(None)
    from_end = np.bincount(who).cumsum()[who] - np.arange(len(who))
    return from_end <= max(1, np.partition(from_end, most_rows)[most_rows] - 1)

"""A sample of the batches that a command reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from nonself.stats.sampling import Census, Reservoir, take_census


@dataclass(frozen=True)
class Sample:
    """Rows drawn from a table of `n_rows`, and their places in it. A small table is here whole."""

    frame: pl.DataFrame
    n_rows: int
    rows: np.ndarray
    is_latest: bool = False  # the last rows of a log, and not a random draw

    @property
    def is_whole(self) -> bool:
        return self.frame.height == self.n_rows

    def __str__(self) -> str:
        if self.is_whole:
            return f"{self.n_rows:,}"
        part = "the latest {:,} were" if self.is_latest else "a random sample of {:,} was"
        return f"{self.n_rows:,} ({part.format(self.frame.height)} used)"


class Pool:
    """The rows that may end in a sample of the batches added so far.

    With `rare`, the sample also gets a row of each category that it would have missed.
    """

    def __init__(self, seed: int, size_for_width: Callable[[int], int], rare: bool = True) -> None:
        self._seed, self._size_for_width, self._rare = seed, size_for_width, rare
        self._frames: list[pl.DataFrame] = []
        # Each held row's number among the rows offered, and in the table.
        self._rows = np.empty((2, 0), dtype=np.int64)

    def add(self, frame: pl.DataFrame, only: np.ndarray | None = None, first: int = 0) -> None:
        """Offer the next batch, or `only` some rows of a batch that starts at the row `first`."""
        if not self._frames:
            self._sample = Reservoir(self._size_for_width(frame.width), self._seed)
        start, n_offered = self._sample.n_rows, len(frame if only is None else only)
        census = Census(n_offered, {})
        if self._rare:
            census = take_census(frame if only is None else frame[only], self._sample.crowded)
        hopeful = self._sample.offer(census)
        if len(hopeful) or not self._frames:
            here, first = (hopeful, start) if only is None else (only[hopeful], first)
            self._frames.append(take(frame, here))
            self._rows = np.concatenate([self._rows, [hopeful + start, here + first]], axis=1)
        if self._rows.shape[1] > 2 * self._sample.size:
            self._compact()

    def draw(self) -> Sample:
        self._compact()
        frame, rows = self._sample.finish(self._frames[0])
        return Sample(frame, self._sample.n_rows, self._rows[1, self._rows[0].searchsorted(rows)])

    def _compact(self) -> None:
        staying = self._rows[0].searchsorted(self._sample.wanted())
        held = pl.concat(self._frames, how="vertical_relaxed")
        self._frames, self._rows = [take(held, staying)], self._rows[:, staying]


def take(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Some rows, in order, holding on to none of the others."""
    if len(rows) == frame.height:
        return frame
    chosen = frame[rows]
    # Gathered text still points into the whole batch's buffers, so a few rows would keep them all.
    texts = (column for column in chosen.iter_columns() if column.dtype == pl.String)
    return chosen.with_columns(column + "" for column in texts)

"""A sample of the batches that a command reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from nonself.stats.sampling import Census, Reservoir, share_out, take_census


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


class Deferred(Protocol):
    """A batch of which only the `others`, beside its plain numbers, are in a frame yet."""

    @property
    def columns(self) -> list[str]: ...
    @property
    def others(self) -> pl.DataFrame: ...
    @property
    def form(self) -> object: ...
    def __len__(self) -> int: ...
    def take(self, rows: np.ndarray) -> Self: ...
    def parse(self, later: Sequence[Self]) -> pl.DataFrame: ...


class Pool:
    """The rows that may end in a sample of the batches added so far.

    With `rare`, the sample also gets a row of each category that it would have missed.
    """

    def __init__(self, seed: int, size_for_width: Callable[[int], int], rare: bool = True) -> None:
        self._seed, self._size_for_width, self._rare = seed, size_for_width, rare
        self._pieces: list[Any] = []
        # Each held row's number among the rows offered, and in the table.
        self._rows = np.empty((2, 0), dtype=np.int64)

    def add(
        self, batch: pl.DataFrame | Deferred, only: np.ndarray | None = None, first: int = 0
    ) -> None:
        """Offer the next batch, or `only` some rows of a batch that starts at the row `first`."""
        if not self._pieces:
            self._sample = Reservoir(self._size_for_width(len(batch.columns)), self._seed)
        start, census = self._sample.n_rows, Census(len(batch if only is None else only), {})
        if self._rare:
            census = self._census(batch if only is None else _take(batch, only))
        hopeful = self._sample.offer(census)
        if len(hopeful) or not self._pieces:
            here, first = (hopeful, start) if only is None else (only[hopeful], first)
            self._pieces.append(_take(batch, here))
            self._rows = np.concatenate([self._rows, [hopeful + start, here + first]], axis=1)
        if self._rows.shape[1] > 2 * self._sample.size:
            self._compact()

    def draw(self) -> Sample:
        self._compact()
        frames = []
        for form, run in self._runs():
            frames += run if form is None else [run[0].parse(run[1:])]
        frame, rows = self._sample.finish(pl.concat(frames, how="vertical_relaxed"))
        return Sample(frame, self._sample.n_rows, self._rows[1, self._rows[0].searchsorted(rows)])

    def _census(self, batch: pl.DataFrame | Deferred) -> Census:
        if isinstance(batch, pl.DataFrame):
            return take_census(batch, self._sample.crowded)
        known = set(batch.others.columns)
        places = [at for at, name in enumerate(batch.columns) if name in known]
        return take_census(batch.others, self._sample.crowded, places)._replace(n_rows=len(batch))

    def _runs(self) -> Iterator[tuple[object, list[Any]]]:
        """Pieces in a row that have one form, which a frame has not."""
        runs = groupby(
            self._pieces, lambda one: None if isinstance(one, pl.DataFrame) else one.form
        )
        return ((form, list(run)) for form, run in runs)

    def _compact(self) -> None:
        staying, held = self._rows[0].searchsorted(self._sample.wanted()), []
        for form, run in self._runs():
            held += [pl.concat(run, how="vertical_relaxed")] if form is None else run
        shares = zip(held, share_out(staying, [len(piece) for piece in held]), strict=True)
        left = [_take(piece, rows) for piece, rows in shares if len(rows)]
        self._pieces, self._rows = left or [_take(held[0], staying)], self._rows[:, staying]


def _take(batch: pl.DataFrame | Deferred, rows: np.ndarray) -> pl.DataFrame | Deferred:
    return take(batch, rows) if isinstance(batch, pl.DataFrame) else batch.take(rows)


def take(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Some rows, in order, holding on to none of the others."""
    if len(rows) == frame.height:
        return frame
    chosen = frame[rows]
    # Gathered text still points into the whole batch's buffers, so a few rows would keep them all.
    texts = (column for column in chosen.iter_columns() if column.dtype == pl.String)
    return chosen.with_columns(column + "" for column in texts)

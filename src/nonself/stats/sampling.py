"""A uniform sample of a table that arrives in pieces, the same wherever the pieces are cut."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from nonself.data.columns import Columns, factorize
from nonself.data.seeds import private_generator

MOST_ROWS = 200_000
_FEWEST_ROWS = 10_000
_MOST_CELLS = 20_000_000
# A column with more categories than this names things, and is not followed.
_MOST_CATEGORIES = 20_000
# Few enough beside the sample to leave the false-alarm rate nearly where it was.
_RARE_SHARE = 0.0025


class Census(NamedTuple):
    """The size of one piece, and for each text column the first row of each category in it."""

    n_rows: int
    first_rows: dict[int, dict[str | None, int] | None]


def take_census(piece: Any, skip: Collection[int] = (), places: Sequence[int] = ()) -> Census:
    """Count a piece. A column with too many categories gets None.

    If the piece has only some of the table's columns, `places` are their positions there.
    """
    columns = Columns(piece)
    first_rows: dict[int, dict[str | None, int] | None] = {}
    for at, position in enumerate(places or range(columns.width)):
        if position in skip or columns.storage(at) in ("number", "date"):
            continue
        codes, texts = factorize(columns.cells(at))
        present, rows = np.unique(codes, return_index=True)
        # In reverse, so that of two spellings of one category the earlier wins.
        pairs = sorted(zip(rows.tolist(), present.tolist(), strict=True), reverse=True)
        firsts = {texts[code]: row for row, code in pairs}
        first_rows[position] = firsts if len(firsts) <= _MOST_CATEGORIES else None
    return Census(columns.n_rows, first_rows)


def share_out(rows: np.ndarray, lengths: list[int]) -> list[np.ndarray]:
    """Turn sorted row numbers of a whole table into positions within each of its pieces."""
    starts = np.cumsum([0, *lengths[:-1]])
    shares = np.split(rows, rows.searchsorted(starts[1:]))
    return [share - start for share, start in zip(shares, starts, strict=True)]


def sample_size(width: int, enough: Callable[[int], int] | None = None) -> int:
    """How many rows of a table with this many columns are worth holding in memory.

    `enough` gives for a width how many the model can use, if it knows.
    """
    most = _MOST_CELLS // (width := max(1, width))
    return min(MOST_ROWS, max(_FEWEST_ROWS, min(most, enough(width)) if enough else most))


class Lottery:
    """Each row draws a random key, and the `size` smallest keys make the sample.

    `size` may be lowered on the way. `rows` holds the numbers of the sampled rows, in order.
    """

    def __init__(self, size: int, seed: Any) -> None:
        self.size, self.n_rows = size, 0
        self.rows = np.empty(0, dtype=np.int64)
        self._rng = private_generator(seed)
        self._keys, self._bar = np.empty(0), 1.0

    def offer(self, n_rows: int) -> np.ndarray:
        """Take in more rows. Give the positions that stay, among the kept rows and then these."""
        keys, n_kept = self._rng.random(n_rows), len(self.rows)
        hopeful = np.flatnonzero(keys < self._bar)
        staying = np.concatenate([np.arange(n_kept), hopeful + n_kept])
        self._keys = np.concatenate([self._keys, keys[hopeful]])
        self.rows = np.concatenate([self.rows, hopeful + self.n_rows])
        self.n_rows += n_rows
        if len(staying) > self.size:
            self._bar = np.partition(self._keys, self.size)[self.size]
            kept = self._keys < self._bar
            staying, self._keys, self.rows = staying[kept], self._keys[kept], self.rows[kept]
        return staying


class Reservoir:
    """The rows of a `Lottery`, and the first row of each category that it missed.

    So a category seen anywhere counts as seen. Offer the pieces in order, gather the rows of
    `wanted`, then `finish`.
    """

    def __init__(self, size: int, seed: Any) -> None:
        self.size = size
        self.n_rows = 0
        self.crowded: set[int] = set()
        self._lottery = Lottery(size, seed)
        self._first_rows: dict[int, dict[str | None, int]] = {}

    def offer(self, census: Census) -> np.ndarray:
        """Take in the next piece, and give the positions in it that may end in the sample."""
        self._lottery.offer(census.n_rows)
        drawn, hopeful = self._lottery.rows, np.zeros(census.n_rows, dtype=bool)
        hopeful[drawn[drawn.searchsorted(self.n_rows) :] - self.n_rows] = True
        for column, firsts in census.first_rows.items():
            known = self._first_rows.setdefault(column, {})
            new = {text: row for text, row in (firsts or {}).items() if text not in known}
            if firsts is None or column in self.crowded or len(known | new) > _MOST_CATEGORIES:
                self.crowded.add(column)
                del self._first_rows[column]
            else:
                known.update({text: row + self.n_rows for text, row in new.items()})
                hopeful[list(new.values())] = True
        self.n_rows += census.n_rows
        return np.flatnonzero(hopeful)

    def wanted(self) -> np.ndarray:
        """The numbers of the rows that `finish` needs, in order."""
        firsts = [row for known in self._first_rows.values() for row in known.values()]
        return np.union1d(self._lottery.rows, np.array(firsts, dtype=np.int64))

    def finish(self, gathered: Any) -> tuple[Any, np.ndarray]:
        """The sample and its rows' numbers, from a data frame that holds the rows of `wanted`."""
        frame, wanted = nw.from_native(gathered, eager_only=True), self.wanted()
        if self.n_rows <= self.size:
            return gathered, wanted
        texts = sorted(self._first_rows)
        drawn = frame[wanted.searchsorted(self._lottery.rows), texts] if texts else None
        seen = {} if drawn is None else take_census(drawn, places=texts).first_rows
        missed = {
            row
            for column, known in self._first_rows.items()
            for text, row in known.items()
            if text not in (seen.get(column) or ())
        }
        rare = np.array(sorted(missed)[: int(_RARE_SHARE * self.size)], dtype=np.int64)
        rows = np.union1d(self._lottery.rows, rare)
        if len(rows) == len(wanted):
            return gathered, rows
        return frame.filter(np.isin(wanted, rows).tolist()).to_native(), rows

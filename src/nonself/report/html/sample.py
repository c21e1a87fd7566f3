"""The rows that a report keeps, out of any number that pass by."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.schema import Schema, locate_columns

MAX_ROWS = 20_000
_MAX_CELLS = 3_000_000


class RowSample:
    """For each verdict, its highest-scoring rows and a uniform sample. Counts are exact.

    Attributes
    ----------
    verdicts : every verdict seen, the normal one first
    counts : how many rows had each
    kept : arrays with an entry for each kept row, in file order: `row` (from 0), `verdict` (its
        position in `verdicts`), `score`, `reasons`, `figures` (the other numbers assessed),
        `values` (the schema's matrix), `texts` (the ids, then the category columns, as written),
        `lot` (which decides the uniform sample) and `strongest` (whether it is kept for its score)
    """

    def __init__(self, schema: Schema | None, ids: Sequence[str], normal: str) -> None:
        self.schema, self.ids = schema, list(ids)
        self.verdicts = [normal]
        self.counts = np.zeros(1, dtype=np.intp)
        self.figure_names: list[str] = []
        self.kept: dict[str, np.ndarray] = {}
        self._room = int(np.clip(_MAX_CELLS // (schema.width if schema else 1), 200, MAX_ROWS))
        self._rng = np.random.default_rng(0)

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def n_alarms(self) -> int:
        return int(self.counts[1:].sum())

    @property
    def is_whole(self) -> bool:
        return len(self.kept.get("row", ())) == self.n_rows

    def add(self, frame: pl.DataFrame, assessed: Mapping[str, np.ndarray]) -> None:
        assessed = {name: np.asarray(column) for name, column in assessed.items()}
        if any(len(column) != len(frame) for column in assessed.values()):
            raise InputError("A report needs one verdict and one score for each row.")
        if not len(frame):
            return
        first = self.n_rows
        batch = {
            "row": np.arange(first, first + len(frame)),
            "verdict": self._count(assessed["verdict"]),
            "score": np.nan_to_num(assessed["score"].astype(float), posinf=1e300, neginf=-1e300),
            "lot": self._rng.random(len(frame)),
        }
        if not (old := self.kept):
            numeric = [name for name, column in assessed.items() if column.dtype.kind in "fiu"]
            self.figure_names = [name for name in numeric if name not in ("score", "verdict")]
        pool = {name: np.concatenate([old[name], batch[name]]) for name in batch} if old else batch
        chosen, strongest = self._choose(pool)
        n_old = len(pool["row"]) - len(frame)
        staying, entering = chosen[chosen < n_old], chosen[chosen >= n_old] - n_old
        self.kept = {name: column[chosen] for name, column in pool.items()}
        self.kept["strongest"] = strongest[chosen]
        for name, column in self._details(frame, assessed, entering).items():
            self.kept[name] = np.concatenate([old[name][staying], column]) if old else column

    def weights(self) -> np.ndarray:
        """How many rows each kept row stands for."""
        verdict, strongest = self.kept["verdict"], self.kept["strongest"]
        sure, drawn = (
            np.bincount(verdict[part], minlength=len(self.counts))
            for part in (strongest, ~strongest)
        )
        return np.where(strongest, 1, ((self.counts - sure) / np.maximum(drawn, 1))[verdict])

    def _count(self, verdicts: np.ndarray) -> np.ndarray:
        codes = np.zeros(len(verdicts), dtype=np.intp)
        alarms = np.flatnonzero(verdicts != self.verdicts[0])
        texts = pl.Series(verdicts[alarms].tolist(), dtype=pl.String, strict=False)
        self.verdicts += sorted(set(texts.unique()) - set(self.verdicts))
        codes[alarms] = texts.cast(pl.Enum(self.verdicts)).to_physical().to_numpy()
        counts = np.bincount(codes, minlength=len(self.verdicts))
        counts[: len(self.counts)] += self.counts
        self.counts = counts
        return codes

    def _choose(self, pool: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `pool` to keep, and a mask of those kept for their score."""
        keep, strongest = np.zeros((2, len(pool["row"])), dtype=bool)
        share = self._share_of_room()
        for verdict in range(len(self.verdicts)):
            rows = np.flatnonzero(pool["verdict"] == verdict)
            room = share if verdict else self._room
            keep[rows[_smallest(pool["lot"][rows], room)]] = True
            strongest[rows[_smallest(-pool["score"][rows], room // 2)]] = True
        return np.flatnonzero(keep | strongest), strongest

    def _share_of_room(self) -> int:
        """The most rows for each kind of alarm: rare kinds leave their room to common ones."""
        counts = np.sort(self.counts[1:])
        shares = (self._room - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
        return max(2, int(next(iter(shares[shares < counts]), self._room)))

    def _details(
        self, frame: pl.DataFrame, assessed: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        frame = frame[rows]
        ids = [frame.columns[at] for at in locate_columns(self.ids, frame.columns)]
        texts = [frame[name].cast(pl.String).to_numpy() for name in ids]
        values = np.empty((len(rows), len(self.schema.names) if self.schema else 0))
        if self.schema:
            categories = np.flatnonzero(self.schema.n_categories).tolist()
            by_position = self.schema.input_names is None and frame.width != self.schema.width
            table = frame.drop(ids) if by_position else frame
            values = self.schema.read(table) if len(rows) else values
            texts += [self.schema.texts(table, at) if len(rows) else rows for at in categories]
        figures = [assessed[name][rows] for name in self.figure_names]
        reasons = assessed["reasons"][rows] if "reasons" in assessed else [""] * len(rows)
        return {
            "values": values,
            "texts": np.array(texts, dtype=object).reshape(len(texts), len(rows)).T,
            "figures": np.array(figures, dtype=float).reshape(len(figures), len(rows)).T,
            "reasons": np.array(reasons, dtype=object),
        }


def _smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` smallest keys. Of equal keys the earliest win."""
    if len(keys) <= count:
        return np.arange(len(keys))
    limit = np.partition(keys, count - 1)[count - 1]
    return np.concatenate([np.flatnonzero(keys < limit), np.flatnonzero(keys == limit)])[:count]

"""The rows that a report keeps, out of any number that pass by."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import locate_columns
from nonself.data.schema import Schema
from nonself.stats.holding import Holding
from nonself.stats.sampling import Lottery
from nonself.triage.traits import frame_of, reasons_at

MAX_ROWS = 20_000
_MAX_CELLS = 3_000_000
_NO_FIGURES = ("score", "verdict", "pattern")


class KeptRows:
    """For each verdict, its highest-scoring rows and a uniform sample. Counts are exact.

    `shown` names columns of text to keep that are neither ids nor learned, such as a sequence.

    Attributes
    ----------
    verdicts : every verdict seen, the normal one first
    counts : how many rows had each
    kept : arrays with an entry for each kept row, in the order added: `row` (its place in the
        table, from 0), `verdict` (its position in `verdicts`), `score`, `reasons`, `figures` (the
        other numbers assessed), `values` (the schema's matrix), `ids`, `texts` (the category
        columns as written, then those `shown`), `truth` (its true label, if any), `turn` (how many
        rows of its verdict came before it) and `strongest` (whether it is kept for its score)
    """

    def __init__(
        self, schema: Schema | None, ids: Sequence[str], normal: str, shown: Sequence[str] = ()
    ) -> None:
        self.schema, self.ids, self.shown = schema, list(ids), list(shown)
        self.categories = np.flatnonzero(schema.n_categories).tolist() if schema else []
        self.verdicts = [normal]
        self.counts = np.zeros(1, dtype=np.intp)
        self.figure_names: list[str] = []
        self._chosen: dict[str, np.ndarray] = {}
        self._held = Holding()
        self._room = int(np.clip(_MAX_CELLS // (schema.width if schema else 1), 200, MAX_ROWS))
        self._lotteries: list[Lottery] = []

    @property
    def kept(self) -> dict[str, np.ndarray]:
        return self._chosen and self._chosen | self._held.only(self._chosen["ticket"])

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def n_alarms(self) -> int:
        return int(self.counts[1:].sum())

    @property
    def is_whole(self) -> bool:
        return len(self._chosen.get("row", ())) == self.n_rows

    def add(
        self,
        frame: pl.DataFrame,
        assessed: Mapping[str, np.ndarray],
        rows: np.ndarray | None = None,
        truth: Sequence[str | None] | None = None,
    ) -> None:
        assessed = {name: np.asarray(column) for name, column in assessed.items()}
        given = [*assessed.values(), *(one for one in (rows, truth) if one is not None)]
        if any(len(column) != len(frame) for column in given):
            raise InputError("A report needs one verdict and one score for each row.")
        if not len(frame):
            return
        batch = {
            "ticket": (tickets := np.arange(len(frame)) + self.n_rows),
            "row": tickets if rows is None else np.asarray(rows),
            "verdict": self._count(assessed["verdict"]),
            "score": np.nan_to_num(assessed["score"].astype(float), posinf=1e300, neginf=-1e300),
            "turn": np.zeros(len(frame), dtype=np.intp),
        }
        if not (old := self._chosen):
            numeric = [name for name, column in assessed.items() if column.dtype.kind in "fiu"]
            self.figure_names = [name for name in numeric if name not in _NO_FIGURES]
        self._draw_lots(batch)
        pool = {name: np.concatenate([old[name], batch[name]]) for name in batch} if old else batch
        chosen, strongest = self._choose(pool)
        n_old = len(pool["row"]) - len(frame)
        entering = chosen[chosen >= n_old] - n_old
        self._chosen = {name: column[chosen] for name, column in pool.items()}
        self._chosen["strongest"] = strongest[chosen]
        labels = np.full(len(frame), None) if truth is None else np.asarray(truth, dtype=object)
        details = self._details(frame, assessed, entering) | {"truth": labels[entering]}
        self._held.add(tickets[entering], details, self._chosen["ticket"])

    def weights(self) -> np.ndarray:
        """How many rows each kept row stands for."""
        verdict, strongest = self.kept["verdict"], self.kept["strongest"]
        sure, drawn = (
            np.bincount(verdict[part], minlength=len(self.counts))
            for part in (strongest, ~strongest)
        )
        return np.where(strongest, 1, ((self.counts - sure) / np.maximum(drawn, 1))[verdict])

    def as_scored(self) -> tuple[pl.DataFrame, dict[str, np.ndarray]]:
        """The kept rows as a table of their learned cells, and what was said of them."""
        kept = self.kept
        assessed = {name: kept[name] for name in ("score", "reasons")}
        assessed["verdict"] = np.array(self.verdicts, dtype=object)[kept["verdict"]]
        assessed |= dict(zip(self.figure_names, kept["figures"].T, strict=True))
        if self.schema is None:
            return pl.DataFrame({"row": kept["row"]}), assessed
        texts = dict(zip(self.categories, kept["texts"].T, strict=False))
        return frame_of(self.schema, kept["values"], texts.__getitem__), assessed

    def learned_part(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A model that learned without column names goes by position, and must not see the ids."""
        if not self.schema or self.schema.input_names or frame.width == self.schema.width:
            return frame
        return frame.drop(frame.columns[at] for at in locate_columns(self.ids, frame.columns))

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

    def _draw_lots(self, batch: dict[str, np.ndarray]) -> None:
        """Offer each verdict's new rows to its own lottery, and note their turns."""
        seeds = range(len(self._lotteries), len(self.verdicts))
        self._lotteries += [Lottery(self._room, seed) for seed in seeds]
        share = self._share_of_room()
        for verdict, lottery in enumerate(self._lotteries):
            rows = np.flatnonzero(batch["verdict"] == verdict)
            batch["turn"][rows] = lottery.n_rows + np.arange(len(rows))
            lottery.size = share if verdict else self._room
            lottery.offer(len(rows))

    def _choose(self, pool: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `pool` to keep, and a mask of those kept for their score."""
        drawn, strongest = np.zeros((2, len(pool["row"])), dtype=bool)
        for verdict, lottery in enumerate(self._lotteries):
            rows = np.flatnonzero(pool["verdict"] == verdict)
            drawn[rows[pool["turn"][rows].searchsorted(lottery.rows)]] = True
            strongest[rows[_smallest(-pool["score"][rows], lottery.size // 2)]] = True
        return np.flatnonzero(drawn | strongest), strongest

    def _share_of_room(self) -> int:
        """The most rows for each kind of alarm: rare kinds leave their room to common ones."""
        counts = np.sort(self.counts[1:])
        shares = (self._room - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
        return max(2, int(next(iter(shares[shares < counts]), self._room)))

    def _details(
        self, frame: pl.DataFrame, assessed: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        frame = frame[rows]

        def written(names: Sequence[str]) -> list[np.ndarray]:
            columns = (frame.to_series(at) for at in locate_columns(names, frame.columns))
            return [_as_text(column).to_numpy() for column in columns]

        def side_by_side(columns: Sequence[np.ndarray], dtype: type) -> np.ndarray:
            return np.array(columns, dtype=dtype).reshape(len(columns), len(rows)).T

        values = np.empty((len(rows), len(self.schema.names) if self.schema else 0))
        texts = [rows] * len(self.categories)
        if self.schema and len(rows):
            table = self.learned_part(frame)
            values = self.schema.read(table)
            texts = [self.schema.texts(table, at) for at in self.categories]
        return {
            "values": values,
            "ids": side_by_side(written(self.ids), object),
            "texts": side_by_side(texts + written(self.shown), object),
            "figures": side_by_side([assessed[name][rows] for name in self.figure_names], float),
            "reasons": reasons_at(assessed, rows),
        }


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return column.cast(pl.List(pl.String)).list.join(" ")
    return column.cast(pl.String)


def _smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` smallest keys. Of equal keys the earliest win."""
    if len(keys) <= count:
        return np.arange(len(keys))
    limit = np.partition(keys, count - 1)[count - 1]
    return np.concatenate([np.flatnonzero(keys < limit), np.flatnonzero(keys == limit)])[:count]

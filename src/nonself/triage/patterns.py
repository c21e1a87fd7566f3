"""Patterns: a few short rules that between them hold most of the alarms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.kinds import HasLandmarks
from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.data.labels import find_others
from nonself.data.schema import Schema
from nonself.stats.holding import Holding
from nonself.stats.sampling import Lottery
from nonself.triage.conditions import spell_rule
from nonself.triage.departures import measure
from nonself.triage.grouping import gather
from nonself.triage.rules import Rule, apply_rules, learn_rules
from nonself.triage.traits import (
    as_frame,
    blame_of,
    category_texts,
    pack,
    read_cells,
    read_traits,
    reasons_at,
    schema_of,
    unpack,
)

MOST_PATTERNS = 12
_FEWEST_ALARMS = 8  # fewer are quicker read than summed up
_SPARE_GROUPS = 1  # it is better to leave out the smallest group than to merge unlike ones
_KEPT_ALARMS, _KEPT_CELLS = 50_000, 4_000_000
_LEARNED_ALARMS, _NORMAL_ROWS, _FEWEST_ROWS = 3_000, 2_000, 300
_TYPICAL_SHARE, _MOST_CAUSES = 0.2, 3


class Pattern(NamedTuple):
    """The alarms that meet one rule.

    `causes` are its typical reasons, each with the share of its alarms that give it. `example` is
    the row, counted from 1, of its most typical alarm, whose own reasons are `example_reasons`.
    """

    number: int
    rule: str
    size: int
    causes: dict[str, float]
    example: int
    example_reasons: str

    @property
    def reasons(self) -> str:
        """The typical reasons, as one line."""
        return "; ".join(f"{cause} ({share:.0%})" for cause, share in self.causes.items())

    def as_json(self) -> dict[str, Any]:
        return self._asdict()

    def __str__(self) -> str:
        return f"{self.number}. {self.rule}: {self.size:,} alarms"


class Patterns(Sequence[Pattern]):
    """The patterns of one table's alarms, the largest first.

    Attributes
    ----------
    n_other : how many alarms are in none
    is_exact : False if the alarms were too many to hold, so that the sizes are estimates
    """

    def __init__(
        self,
        found: Sequence[tuple[Pattern, Rule]],
        schema: Schema | None,
        n_alarms: int,
        is_exact: bool,
    ) -> None:
        """`found` is in the order in which the rules are tried."""
        self._patterns = sorted(pattern for pattern, _ in found)
        self._rules, self._schema = [rule for _, rule in found], schema
        self._numbers = np.array([*(pattern.number for pattern, _ in found), 0])
        self.n_other = max(0, n_alarms - sum(pattern.size for pattern in self._patterns))
        self.is_exact = is_exact

    def __len__(self) -> int:
        return len(self._patterns)

    def __getitem__(self, at: Any) -> Any:
        return self._patterns[at]

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "No patterns."

    def assign(self, X: Any, assessed: Any) -> np.ndarray:
        """Each row's pattern by number, or 0 for a normal row and for an alarm in none."""
        frame = as_frame(self._schema, X)
        assessed = _as_assessed(assessed, len(frame))
        numbers = np.zeros(len(frame), dtype=np.intp)
        if self._rules:
            alarms = find_others(assessed["verdict"], NORMAL)
            numbers[alarms] = self.match(read_traits(self._schema, frame, assessed, alarms))
        return numbers

    def match(self, traits: pl.DataFrame) -> np.ndarray:
        """The pattern of each alarm, or 0, from what `read_traits` gave for them."""
        wanted = {condition.trait for rule in self._rules for condition in rule}
        return self._numbers[apply_rules(self._rules, unpack(self._schema, traits, wanted))]


class PatternFinder:
    """Take scored rows batch by batch, in bounded memory, and find the patterns of their alarms.

    `model` is the detector that scored them, or else the `Schema` of the columns to go by. The
    patterns of sequences rest on their reasons alone.
    """

    def __init__(self, model: Any) -> None:
        schema = model if isinstance(model, Schema | None) else schema_of(model)
        self._model, self._schema, self._n_rows = model, schema, 0
        room = max(_KEPT_CELLS // (len(schema.names) if schema else 1), _FEWEST_ROWS)
        self._alarms = _Drawn(schema, min(room, _KEPT_ALARMS))
        self._normal = _Drawn(schema, min(room, _NORMAL_ROWS))

    def add(self, X: Any, assessed: Any, rows: np.ndarray | None = None) -> None:
        """Take the next rows. `rows` are their places in the table, from 0, if not all come."""
        frame = as_frame(self._schema, X)
        assessed = _as_assessed(assessed, len(frame))
        rows = np.arange(len(frame)) + self._n_rows if rows is None else np.asarray(rows)
        self._n_rows += len(frame)
        alarms = find_others(assessed["verdict"], NORMAL)
        normal = np.delete(np.arange(len(frame)), alarms)
        odd, odd_tickets = self._alarms.draw(alarms)
        usual, usual_tickets = self._normal.draw(normal)
        # In one go, as a wide frame gives a few rows no sooner than many.
        new = np.concatenate([odd, usual])
        values, texts = read_cells(self._schema, frame[new])
        entering = {name: assessed[name][new] for name in ("score", "verdict")}
        entering |= {"row": rows[new], "values": values, "texts": texts}
        entering["reasons"] = reasons_at(assessed, new)
        self._alarms.add(odd_tickets, {name: one[: len(odd)] for name, one in entering.items()})
        self._normal.add(usual_tickets, {name: one[len(odd) :] for name, one in entering.items()})

    def patterns(self, most: int = MOST_PATTERNS) -> Patterns:
        """At most `most` patterns of the alarms so far."""
        check_count("most", most)
        alarms, lottery = self._alarms.kept, self._alarms.lottery
        n_alarms, n_kept = lottery.n_rows, len(lottery.rows)
        is_exact = n_kept == n_alarms
        if n_alarms < _FEWEST_ALARMS:
            return Patterns([], self._schema, n_alarms, is_exact)
        # Evenly by score, so that the order of the rows makes no difference.
        steps = np.linspace(0, n_kept - 1, min(n_kept, _LEARNED_ALARMS))
        some = np.argsort(alarms["score"], kind="stable")[steps.round().astype(np.intp)]
        every = self._alarms.traits()
        traits, normal = every[some], self._normal_traits()
        departures = measure(traits, normal, alarms["reasons"][some])
        used = departures.traits
        rules = learn_rules(
            traits[used], normal[used], gather(departures, most + _SPARE_GROUPS), most
        )

        firsts = apply_rules(rules, every)
        sizes = np.bincount(firsts, minlength=len(rules) + 1)[:-1] * (n_alarms / len(firsts))
        numbers = 1 + np.argsort(np.argsort(-sizes, kind="stable"))
        found = []
        for at, rule in enumerate(rules):
            points, members = departures.points[firsts[some] == at], some[firsts[some] == at]
            example = members[((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()]
            pattern = Pattern(
                int(numbers[at]),
                spell_rule(rule, self._schema.names if self._schema else []),
                round(sizes[at] if is_exact else float(f"{sizes[at]:.3g}")),
                _typical_causes(alarms["reasons"][members]),
                int(alarms["row"][example]) + 1,
                alarms["reasons"][example],
            )
            found.append((pattern, rule))
        return Patterns(found, self._schema, n_alarms, is_exact)

    def _normal_traits(self) -> pl.DataFrame:
        """The table's normal rows. Where they are few, the model's own cells join them."""
        traits, schema = self._normal.traits(), self._schema
        if len(traits) >= _FEWEST_ROWS or not schema or not isinstance(self._model, HasLandmarks):
            return traits
        values, labels = self._model.landmarks()
        values = values[labels == NORMAL]
        verdicts, reasons = np.full(len(values), NORMAL), np.full(len(values), "")
        cells = pack(schema, values, category_texts(schema, values), verdicts, reasons)
        return pl.concat([traits, unpack(schema, cells)])


def find_patterns(
    X: Any, assessed: Any, most: int = MOST_PATTERNS, *, model: Any = None
) -> Patterns:
    """Gather the alarms among the rows of `X` into at most `most` patterns.

    `assessed` is what a detector's `assess` or `scan` gave. For another library's detector it is
    True, or -1, for each alarm. Rules speak of the columns that `model` learned from, or without
    it of every column that is no identifier or date.
    """
    finder = PatternFinder(Schema(X) if model is None else model)
    finder.add(X, assessed)
    return finder.patterns(most)


class _Drawn:
    """A uniform sample of scored rows, as arrays in `kept`."""

    def __init__(self, schema: Schema | None, size: int) -> None:
        self.schema, self.lottery = schema, Lottery(size, seed=0)
        self._held = Holding()

    def draw(self, offered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the next rows that enter the sample, and their tickets for `add`."""
        first = self.lottery.n_rows
        self.lottery.offer(len(offered))
        tickets = self.lottery.rows[self.lottery.rows.searchsorted(first) :].copy()
        return offered[tickets - first], tickets

    def add(self, tickets: np.ndarray, cells: dict[str, np.ndarray]) -> None:
        self._held.add(tickets, cells, self.lottery.rows)

    @property
    def kept(self) -> dict[str, np.ndarray]:
        return self._held.only(self.lottery.rows)

    def traits(self) -> pl.DataFrame:
        parts = (self.kept[name] for name in ("values", "texts", "verdict", "reasons"))
        return unpack(self.schema, pack(self.schema, *parts))


def _as_assessed(assessed: Any, n_rows: int) -> dict[str, np.ndarray]:
    if not isinstance(assessed, Mapping):
        flags = np.asarray(assessed)
        if flags.dtype.kind not in "bif" or flags.ndim != 1 or not np.isin(flags, (-1, 0, 1)).all():
            raise InputError("Give what assess or scan returned, or True or -1 for each alarm.")
        if flags.dtype != bool and (flags == 0).any():
            raise InputError("Libraries differ in whether 1 is an alarm: give True and False.")
        is_alarm = flags if flags.dtype == bool else flags < 0
        assessed = {"verdict": np.where(is_alarm, UNKNOWN, NORMAL)}
    columns = {"score": np.zeros(n_rows)} | {
        name: np.asarray(one) for name, one in assessed.items()
    }
    if "verdict" not in columns or any(len(column) != n_rows for column in columns.values()):
        raise InputError(f"The table has {n_rows:,} rows, and each needs one verdict.")
    return columns


def _typical_causes(reasons: np.ndarray) -> dict[str, float]:
    counts = Counter(cause for cell in reasons for cause in blame_of(cell))
    shares = {cause: count / len(reasons) for cause, count in counts.most_common(_MOST_CAUSES)}
    return {cause: share for cause, share in shares.items() if share >= _TYPICAL_SHARE}

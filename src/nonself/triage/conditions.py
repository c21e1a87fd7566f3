"""The clauses that a pattern's rule is made of."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nonself.base.reasons import spell
from nonself.triage.traits import CAUSE, VERDICT, commonest, shorten

_STEPS = 12  # thresholds tried across a column's alarms
_MOST_EXCLUDED = 3
_MOST_DIGITS = 15


class Condition(NamedTuple):
    """A test of one trait. `test` is "is", "is not", "above" or "at most", and None is empty."""

    trait: str
    test: str
    value: float | str | None

    def holds(self, cells: pl.Series) -> np.ndarray:
        """A mask of the cells of its trait that meet it."""
        if self.test == "above":
            return cells.to_numpy() > self.value
        if self.test == "at most":
            return cells.to_numpy() <= self.value
        return cells.eq_missing(self.value).to_numpy() == (self.test == "is")


def spell_rule(rule: Sequence[Condition], names: Sequence[str]) -> str:
    """A rule in words, where `names` are those of the learned columns."""
    clauses: dict[str, list[str]] = {}
    for trait, test, value in rule:
        words = shorten(spell(value, _MOST_DIGITS))
        if isinstance(value, str) and trait != CAUSE and (" " in value or value == "empty"):
            words = f'"{words}"'
        clauses.setdefault(trait, []).append(f"{test} {words}")
    subjects = {VERDICT: "the verdict", CAUSE: "the first reason"}
    return " and ".join(
        f"{subjects.get(trait) or names[int(trait)]} {' and '.join(sorted(tests))}"
        for trait, tests in clauses.items()
    )


def candidates(alarms: pl.Series, normal: pl.Series, groups: np.ndarray) -> Iterator[Condition]:
    """The conditions worth trying on one trait, the plainest first."""
    name = alarms.name
    if alarms.has_nulls() and name != CAUSE:
        yield Condition(name, "is", None)
    if alarms.dtype == pl.String:
        yield from (Condition(name, "is", text) for text in commonest(alarms))
        if name not in (CAUSE, VERDICT):
            yield from (Condition(name, "is not", t) for t in commonest(normal)[:_MOST_EXCLUDED])
        return
    cells = alarms.to_numpy()
    values, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    is_notable = (counts * _STEPS >= len(cells)) | (values == 0)
    for value in values[(counts > 1) & is_notable].tolist():
        yield Condition(name, "is", value)
    for threshold in _thresholds(cells, normal.to_numpy(), groups):
        yield Condition(name, "above", threshold)
        yield Condition(name, "at most", threshold)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not, `high`: the most central one."""
    if low <= 0 < high:
        return 0.0
    top, middle = math.ceil(math.log10(max(abs(low), abs(high)))), low / 2 + high / 2
    for digits in range(1 - top, 1 - top + _MOST_DIGITS):
        for value in (round(middle, digits), round(low, digits)):
            if low <= value < high:
                return value
    return low


def _thresholds(alarms: np.ndarray, normal: np.ndarray, groups: np.ndarray) -> list[float]:
    """A round number between each two landmarks: the ends of groups, and steps among the alarms."""
    parts = [(alarms, np.linspace(0, 1, _STEPS)), (normal, np.array([0, 0.01, 0.99, 1]))]
    parts += [(alarms[groups == at], np.array([0.02, 0.98])) for at in np.unique(groups)]
    marks = set()
    for cells, shares in parts:
        if len(cells := np.sort(cells[~np.isnan(cells)]).clip(-1e300, 1e300)):
            marks.update(cells[(shares * (len(cells) - 1)).round().astype(int)].tolist())
    ordered = sorted(marks)
    return sorted(
        map(roundest, ordered[:-1], ordered[1:], strict=True),
        key=lambda value: len(f"{value:g}".strip("-0.")),
    )

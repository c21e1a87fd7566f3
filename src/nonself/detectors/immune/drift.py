"""Which columns of new rows are spread otherwise than those of the normal rows."""

from typing import NamedTuple

import numpy as np

from nonself.base.reasons import spell
from nonself.data.schema import Schema

_MOST_ROWS = 5_000
_LEAST_SIZE = 0.1
_RISK = 0.01


class Shift(NamedTuple):
    """A column that moved. `size` is the largest share of rows that crossed any one value."""

    column: str
    before: str
    now: str
    size: float

    def __str__(self) -> str:
        return f"{self.column}: was {self.before}, now {self.now}"


def find_shifts(normal: np.ndarray, values: np.ndarray, schema: Schema) -> list[Shift]:
    """The shifts, largest first, that chance would give in at most one table of a hundred."""
    sides = [rows[:: 1 + len(rows) // _MOST_ROWS].T for rows in (normal, values)]
    shifts = []
    for column, (before, now) in enumerate(zip(*sides, strict=True)):
        filled = np.sort(before[before == before]), np.sort(now[now == now])
        compare = _compare_categories if schema.n_categories[column] else _compare_numbers
        tests = [(_compare_emptiness, (before, now)), (compare, filled)]
        found = [
            shift
            for test, pair in tests
            if min(map(len, pair))
            and (shift := test(*pair, schema, column)).size > _by_chance(*pair, len(schema.names))
        ]
        shifts += sorted(found, key=lambda shift: shift.size)[-1:]
    return sorted(shifts, key=lambda shift: -shift.size)


def _by_chance(before: np.ndarray, now: np.ndarray, n_columns: int) -> float:
    """The two-sample Kolmogorov-Smirnov bound, with the risk shared among all the tests."""
    spread = (1 / len(before) + 1 / len(now)) / 2
    return max(_LEAST_SIZE, np.sqrt(spread * np.log(4 * n_columns / _RISK)))


def _compare_emptiness(before: np.ndarray, now: np.ndarray, schema: Schema, column: int) -> Shift:
    old, new = np.isnan(before).mean(), np.isnan(now).mean()
    return Shift(schema.names[column], f"{old:.0%} empty", f"{new:.0%} empty", abs(new - old))


def _compare_numbers(before: np.ndarray, now: np.ndarray, schema: Schema, column: int) -> Shift:
    cuts = np.concatenate([before, now])
    old, new = (side.searchsorted(cuts, "right") / len(side) for side in (before, now))
    ranges = [
        "mostly "
        + " to ".join(dict.fromkeys(spell(side[int(at * len(side))]) for at in (0.05, 0.95)))
        for side in (before, now)
    ]
    return Shift(schema.names[column], ranges[0], ranges[1], float(np.abs(new - old).max()))


def _compare_categories(before: np.ndarray, now: np.ndarray, schema: Schema, column: int) -> Shift:
    size = schema.n_categories[column] + 1
    old, new = (np.bincount(s.astype(np.intp) + 1, minlength=size) / len(s) for s in (before, now))
    code = np.argmax(np.abs(new - old) + 1e-9 * new)  # of two that swap, name the one that grew
    name = schema.decode(column, float(code - 1))
    was, is_now = (f"{shares[code]:.0%} {name}" for shares in (old, new))
    return Shift(schema.names[column], was, is_now, float(abs(new - old)[code]))

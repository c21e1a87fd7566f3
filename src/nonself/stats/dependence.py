"""Whether the order of a table's rows matters.

Readings in time resemble the reading before them more than one some way back. Independent rows
that were sorted resemble both alike, once the columns that they were sorted by are set aside.
"""

from typing import NamedTuple

import numpy as np

_FEWEST_ROWS = 40
_MOST_CELLS, _STRETCHES = 200_000, 4
_LIKENESS = 0.25  # the least share of a column's variance that the row before must explain
_NEAR = 8  # rows: in a sorted table, so short a way back that the sort key has hardly moved
_MOST_INTERLEAVED = 3
_HELD_ROWS = 20
_SHORT_RUN, _MANY_RUNS = 20, 30


class Order(NamedTuple):
    """What the order of the rows shows.

    Attributes
    ----------
    is_dependent : whether rows resemble their neighbours, and not through sorting
    series : for each row, a number for its series, such as its machine in a table sorted by machine
    has_batches : whether the series are many and short, so that new rows may well start new ones
    counters : the columns of dependent rows that only ever grow, or only fall
    memory : over how many rows the slowest columns stay alike, as a share of all rows
    """

    is_dependent: bool
    series: np.ndarray
    has_batches: bool
    counters: np.ndarray
    memory: float = 0.0


def study_order(values: np.ndarray, is_category: np.ndarray) -> Order:
    """Study a matrix of values whose rows stand in the order of the user's table."""
    n_rows, width = values.shape
    one, none = np.zeros(n_rows, dtype=np.intp), np.empty(0, dtype=np.intp)
    if n_rows < _FEWEST_ROWS:
        return Order(False, one, False, none)
    length = max(100, _MOST_CELLS // width // _STRETCHES)
    rows = np.arange(n_rows)
    if n_rows > length * _STRETCHES:
        starts = np.linspace(0, n_rows - length, _STRETCHES).astype(np.intp)
        rows = (starts[:, None] + np.arange(length)).ravel()
    ranks = _ranks(values[rows])
    steps = np.diff(ranks, axis=0)
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(ranks, axis=0), axis=0), axis=0)
    n_changes = np.count_nonzero(steps, axis=0)

    # A column in runs names groups; one that rises within those groups is a sort key or a clock.
    in_runs = (n_changes < 0.5 * len(steps)) & (
        (n_changes < 1.2 * n_distinct)
        | is_category & (n_changes < 0.5 * np.count_nonzero(ranks != ranks[::-1], axis=0))
    )
    one_way = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) <= 1
    # A reading that is held for a few rows comes in runs too.
    in_runs &= (n_distinct > 1) & (is_category | one_way | (n_distinct * _HELD_ROWS < len(rows)))
    within = steps[~steps[:, in_runs].any(axis=1)]
    turns = np.minimum((within > 0).sum(axis=0), (within < 0).sum(axis=0))
    is_key = ~is_category & ~in_runs & (turns <= 0.02 * np.count_nonzero(within, axis=0))
    is_key &= n_distinct > 2
    groups = np.append(0, np.cumsum(steps[:, in_runs].any(axis=1)))
    free = ranks[:, ~in_runs & ~is_key & ~is_category & (n_distinct > 1)]
    keys = ranks[:, is_key]
    is_clock = [_is_even(values[rows, column]) for column in np.flatnonzero(is_key)]
    far = max(_NEAR, min(len(rows), length) // 20) if all(is_clock) else _NEAR

    is_dependent = _is_dependent(free, keys[:, np.logical_not(is_clock)], groups, far)
    walk = free
    for column in np.flatnonzero(is_category & ~in_runs)[:_MOST_INTERLEAVED]:
        order = np.argsort(ranks[:, column], kind="stable")
        apart = np.append(0, np.cumsum(np.diff(ranks[order, column]) != 0))
        if not is_dependent and all(is_clock) and not in_runs.any():
            walk = free[order]
            is_dependent = _is_dependent(walk, keys[:, :0], apart, _NEAR)

    named = np.flatnonzero(in_runs & is_category & (n_changes < 1.2 * n_distinct))
    series = one
    if len(named):
        column = named[n_distinct[named].argmax()]
        series = np.append(0, np.cumsum(np.diff(np.nan_to_num(values[:, column], nan=-1)) != 0))
    has_batches = bool(series[-1] >= _MANY_RUNS and np.median(np.bincount(series)) <= _SHORT_RUN)
    is_counter = ~is_category & (is_key | one_way) & (n_distinct > _MANY_RUNS)
    if not is_dependent:
        return Order(False, series, has_batches, none)
    return Order(True, series, has_batches, np.flatnonzero(is_counter), _memory(walk) / n_rows)


def _memory(ranks: np.ndarray) -> float:
    """The sum of a column's autocorrelations, for the slowest columns, which decide the tail."""
    centred = ranks - ranks.mean(axis=0)
    power = np.abs(np.fft.rfft(centred, 2 * len(ranks), axis=0)) ** 2
    likeness = np.fft.irfft(power, axis=0)[: len(ranks)]
    likeness /= likeness[0].clip(1e-30)
    times = 2 * (likeness * np.cumprod(likeness > 0, axis=0)).sum(axis=0) - 1
    return float(np.quantile(times, 0.95))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each cell's place in its column from 0 to 1, with empty cells last."""
    columns = np.ascontiguousarray(values.T)
    ranks = np.empty(columns.shape, dtype=np.float32)
    for at, cells in enumerate(columns):
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        ranks[at] = ((np.cumsum(counts) - counts / 2) / len(cells))[places]
    return ranks.T


def _is_even(cells: np.ndarray) -> bool:
    """Whether a column moves in steps of one size, as a clock does and sorted amounts do not."""
    steps = np.abs(np.diff(cells[np.isfinite(cells)]))
    return len(steps) > 0 and np.mean(np.abs(steps - np.median(steps)) < 0.5 * steps) > 0.8


def _is_dependent(free: np.ndarray, keys: np.ndarray, groups: np.ndarray, far: int) -> bool:
    """Whether, within groups, some column changes far less from row to row than over `far` rows."""
    far = min(far, int(np.median(np.bincount(groups)[groups])) // 3)
    if far < 3 or not free.shape[1]:
        return False
    starts = np.flatnonzero(groups[:-far] == groups[far:])

    def changes(columns: np.ndarray, lag: int) -> np.ndarray:
        return np.square(columns[starts + lag] - columns[starts])

    near, distant = changes(free, 1), changes(free, far)
    gains = distant - near
    gain = gains.mean(axis=0)
    # What follows from a sort key moves with it.
    by_sorting = 3 * changes(keys, far).mean(axis=0).max(initial=0)
    error = gains.std(axis=0) / np.sqrt(len(starts))
    is_clear = gain > (4 + np.sqrt(np.log(len(gain)))) * error + by_sorting
    return bool((is_clear & (gain > _LIKENESS * distant.mean(axis=0))).any())

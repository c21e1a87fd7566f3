"""What kind of column each of a log's is: steady, wandering, switching, cyclic."""

import numpy as np

from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.log import Log
from nonself.detectors.ordered.periods import MOST_SLOTS, Cycle, find_cycle, profile
from nonself.detectors.ordered.summaries import SAMPLE, quantiles, standardise

_WANDERING = 0.35  # the share of a column's variance that lies between fifths of its history
_TWO_STATES = 0.9  # the share of the variance that "high or low" explains; a sine wave has 0.81
_FEW_VALUES = 5


class Nature:
    """What kind of column each is. It is decided once, so that every fold judges alike.

    Attributes
    ----------
    cells : the number columns, with NaN for cells that must not be learned from
    holds : which columns mostly repeat their last value
    switches : which go between a few states, as a valve does
    wanders : which have no level to come back to
    cycles : the cycle of each column that has one
    """

    def __init__(self, log: Log, columns: np.ndarray, is_used: np.ndarray, is_dated: bool) -> None:
        self.log, self.columns, self.is_dated = log, columns, is_dated
        cells = log.values[:, columns]
        cells[~(np.abs(cells) < f.HUGE) | ~is_used[:, None]] = np.nan
        changes = cells - log.before(cells)
        self.holds = 2 * (changes == 0).sum(axis=0) >= (changes == changes).sum(axis=0)
        self.cells = cells
        self.is_lone = len(columns) == 1
        _, self.spreads, plain = standardise(log, cells)
        self.switches = np.array(
            [_switches(*pair) for pair in zip(cells.T, plain.T, strict=True)], dtype=bool
        )
        most_slots = MOST_SLOTS // (log.n_entities + 1) // max(1, len(columns))
        self.cycles: dict[int, Cycle] = {}
        for j, column in enumerate(np.ascontiguousarray(plain.T)):
            if cycle := find_cycle(log, column, is_dated, most_slots):
                self.cycles[j] = cycle
                plain[:, j] -= profile(log, column, cycle)[0][
                    log.who, cycle.turns(log) % cycle.n_slots
                ]
        self.wanders = (_share_between_fifths(log, plain) > _WANDERING) & ~self.switches
        self.related: np.ndarray | None = None  # settled by the first `learn`


def _switches(cells: np.ndarray, plain: np.ndarray) -> bool:
    is_filled = cells == cells
    if len(np.unique(cells[is_filled][:: 1 + len(cells) // SAMPLE])) <= _FEW_VALUES:
        return True
    ordered = np.sort(plain[is_filled][:: 1 + len(cells) // SAMPLE])
    ordered -= ordered.mean()
    n_low = np.arange(1, len(ordered))
    explained = ordered.cumsum()[:-1] ** 2 * len(ordered) / (n_low * (len(ordered) - n_low))
    return bool(explained.max() >= _TWO_STATES * (ordered @ ordered))


def _share_between_fifths(log: Log, plain: np.ndarray) -> np.ndarray:
    """Less what chance gives. The far cells are drawn in, so that one fault is no wandering."""
    cells = plain.clip(*quantiles(plain, [0.1, 0.9]))
    means, counts = log.means(cells)
    cells -= means[log.who]
    starts = np.flatnonzero(np.diff(log.who * 5 + log.part(5), prepend=-1))
    sums = np.add.reduceat(np.nan_to_num(cells), starts)
    sizes = np.add.reduceat(cells == cells, starts, dtype=np.int64)
    total, between = np.nansum(cells**2, axis=0), (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
    free = np.maximum(counts.sum(axis=0) - (counts > 0).sum(axis=0), 1)
    by_chance = np.minimum(((sizes > 0).sum(axis=0) - (counts > 0).sum(axis=0)) / free, 0.9)
    return (between / (total + 1e-300) - by_chance) / (1 - by_chance)

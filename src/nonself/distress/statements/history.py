"""Which row holds a firm's year before."""

from collections.abc import Callable

import numpy as np

_YEARS_APART = 2_200  # keys closer than this belong to one firm


def firm_year_keys(firms: np.ndarray, years: np.ndarray) -> np.ndarray:
    """A number for each row that is 1 more in the firm's next year, or 0 if either is blank."""
    known = (firms != 0) & ~np.isnan(years)
    return (firms + np.where(known, years, 0).astype(np.uint64)) * known


class YearLinks:
    """The links between the rows of a table, which may come in any order.

    `prints` gives a number for each of some rows, which those with the same figures share. A year
    whose rows disagree is nobody's year before.

    Attributes
    ----------
    previous : for each row, the row of the same firm exactly one year before, or -1
    latest : whether the row is its firm's last year
    n_repeated : rows whose firm and year another row has too.
    """

    def __init__(self, keys: np.ndarray, prints: Callable[[np.ndarray], np.ndarray]) -> None:
        order: np.ndarray = keys.argsort().astype(np.int32 if len(keys) < 2**31 else np.int64)
        steps = np.diff(keys[order])
        blank = len(keys) - np.count_nonzero(keys)
        steps[:blank] = _YEARS_APART
        follows, same, ends = steps == 1, steps == 0, steps >= _YEARS_APART
        del steps
        self.n_repeated = int(same.sum())
        before = np.append(-1, np.where(follows, order[:-1], -1)).astype(order.dtype)
        if self.n_repeated:
            firsts = np.maximum.accumulate(np.arange(len(keys)) * np.append(True, ~same))
            pairs, is_disputed = np.flatnonzero(same), np.zeros(len(keys), dtype=bool)
            is_disputed[firsts[pairs[prints(order[pairs]) != prints(order[pairs + 1])]]] = True
            before[1:][is_disputed[firsts[:-1]]] = -1
            before = before[firsts]
        self.previous, self.latest = np.empty_like(order), np.empty(len(keys), dtype=bool)
        self.previous[order], self.latest[order] = before, np.append(ends, True)

    def rows_before(self, rows: slice, n_years: int) -> np.ndarray:
        """For `rows`, the row that lies `n_years` back with no gap between, or -1."""
        found = self.previous[rows]
        for _ in range(n_years - 1):
            found = np.where(found < 0, -1, self.previous[found])
        return found

"""Rows that are copies of each other, and so must not vouch for each other.

In a table of a few yes/no columns rows repeat by coincidence, and new rows will repeat them too.
A file that was pasted in twice promises no such thing.
"""

import numpy as np

from nonself.kernels.compiling import kernel

_MOST_COPIES = 12  # a row that comes more often than this is never taken for a copy
_COMMON = 5
_SIGNIFICANT = 4.0  # standard errors
_MOST_CELLS_COMPARED = 1 << 23


@kernel
def _fingerprints(values: np.ndarray, first: int, end: int) -> np.ndarray:
    prints = np.zeros(len(values), dtype=np.uint64)
    for row in range(len(values)):
        for column in range(first, end):
            cell = values[row, column]
            bits = np.float64(cell + 0.0 if cell == cell else np.nan).view(np.uint64)
            bits += np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
            prints[row] += bits ^ (bits >> np.uint64(32))
    return prints


def fingerprints(values: np.ndarray) -> np.ndarray:
    """A 64-bit number for each row, which equal rows share."""
    return _fingerprints(np.require(values, np.float64, ("C", "W")), 0, values.shape[1])


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of the first of each set of equal rows, in order, and the sets' sizes."""
    _, first, counts = np.unique(fingerprints(rows), return_index=True, return_counts=True)
    order = np.argsort(first)
    return first[order], counts[order]


def find_copies(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows worth keeping, each row's first copy, and the rows that are simply common."""
    prints, everyone = fingerprints(values), np.arange(len(values))
    if np.diff(np.sort(prints)).all():
        return everyone, everyone, everyone[:0]
    _, first, sets, counts = np.unique(prints, True, True, True)
    times, kept = _times_pasted(counts), everyone
    if times > 1:
        order = np.argsort(sets, kind="stable")
        turns = everyone - (np.cumsum(counts) - counts)[sets[order]]
        kept = np.sort(order[turns < -(-counts // times)[sets[order]]])
    copied = (counts > times) & (counts <= _MOST_COPIES * times)
    if copied.any() and len(first) * values.shape[1] <= _MOST_CELLS_COMPARED:
        copied &= ~_has_near_miss(values[first], prints[first])
    is_common = ~copied & (counts >= _COMMON * times)
    return kept, np.where(copied[sets], first[sets], everyone), np.flatnonzero(is_common[sets])


def _times_pasted(counts: np.ndarray) -> int:
    """The number of copies that is too common for chance, or 1.

    If rows are drawn one by one, and f[k] distinct rows come k times, then k! f[k] is log-convex.
    """
    common = int(np.gcd.reduce(counts))
    if common > 1 and len(counts) >= 20:
        return common
    f = np.bincount(counts.clip(None, _MOST_COPIES + 2), minlength=_MOST_COPIES + 3) + 0.5
    k = np.arange(2, _MOST_COPIES + 1)
    excess = np.log(f[k] ** 2 * k / (f[k - 1] * f[k + 1] * (k + 1)))
    errors = np.sqrt(4 / f[k] + 1 / f[k - 1] + 1 / f[k + 1])
    pasted = (excess > _SIGNIFICANT * errors) & (k * f[k] > 0.1 * counts.sum())
    return int(k[np.argmax(pasted * f[k])]) if pasted.any() else 1


def _has_near_miss(rows: np.ndarray, prints: np.ndarray) -> np.ndarray:
    """Whether another of these distinct rows differs in one cell only, as coincidences do."""
    found = np.zeros(len(rows), dtype=bool)
    for column in range(rows.shape[1]):
        rest = prints - _fingerprints(rows, column, column + 1)
        order = rest.argsort()
        same = np.flatnonzero(np.diff(rest[order]) == 0)
        found[order[same]] = found[order[same + 1]] = True
    return found

"""Rows that are copies or near copies of each other, and so must not vouch for each other.

In a table of a few yes/no columns rows repeat by coincidence, and new rows will repeat them too.
A file that was pasted in twice, or ten readings of each specimen, promise no such thing.
"""

import numpy as np

from nonself.data.scaling import robust_scale
from nonself.kernels.affinity import nearest
from nonself.kernels.compiling import kernel

_MOST_COPIES = 12  # a row that comes more often than this is never taken for a copy
_COMMON = 5
_SIGNIFICANT = 4.0  # standard errors
_MOST_CELLS_COMPARED = 1 << 23
_LARGEST_CLUMP = 64
_CLUMP_GAP = 1.8  # how much farther than its last fellow a clump's first stranger lies
_CLUMPED_SHARE = 0.7
_CLUMP_TRIALS, _MOST_CLUMP_WORK = 100, 2e10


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


def find_clumps(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Each row's clump, if most rows lie in small tight clumps that are far from each other."""
    n_rows, width = numbers.shape
    if width < 2 or n_rows < 2 * _LARGEST_CLUMP or n_rows**2 * width > _MOST_CLUMP_WORK:
        return None
    centre, spread = robust_scale(numbers)
    points = np.nan_to_num((numbers - centre) / spread).clip(-1e9, 1e9).astype(np.float32)

    def fellows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, neighbours = nearest(points[rows], points, _LARGEST_CLUMP + 1)
        inner, outer = distances[:, 1:-1], distances[:, 2:]
        jumps = np.where(inner > 0, outer / inner.clip(1e-30), 0)
        # In few dimensions the first gaps are wide by chance.
        jumps /= np.maximum(_CLUMP_GAP, 200 ** (1 / (min(width, 4) * np.arange(1, _LARGEST_CLUMP))))
        return neighbours, np.where(jumps.max(axis=1) > 1, jumps.argmax(axis=1) + 2, 1)

    if np.mean(fellows(rng.integers(n_rows, size=_CLUMP_TRIALS))[1] > 1) < _CLUMPED_SHARE:
        return None
    neighbours, sizes = fellows(np.arange(n_rows))
    clumps = np.where(np.arange(_LARGEST_CLUMP + 1) < sizes[:, None], neighbours, n_rows).min(1)
    return clumps[clumps]

"""Training rows that lie far beyond where the other rows end, and so cannot be normal.

A heavy tail thins out by degrees and is left alone. So is a rare tight cluster, which is a kind
of its own.
"""

from typing import NamedTuple

import numpy as np

from nonself.data.scaling import quantiles
from nonself.kernels.affinity import nearest
from nonself.kernels.compiling import vector_kernel

_FEWEST_ROWS, _FEWEST_FAR = 30, 3
_COMMONEST_SHARE = 0.2  # a column with a more common value has no bulk to measure from
_SKEWED = 1.5
_TAIL_SHARE, _TAIL_REACH = 0.2, 4.0  # the cut lies 4 e-foldings beyond the outer fifth's start
_HEAVY = 0.4  # the e-folding of the log of the distance in a tail that explains any distance
_NEAREST_CUT, _CLEAR_BEYOND = 4.0, 1.5
_SAMPLE_ROWS = 2_000
_CLUSTER_SHARE, _CLUSTER_WIDTH = 0.15, 1.1


class FarRows(NamedTuple):
    """The positions of the far rows that are scattered, and of those that lie in tight groups."""

    scattered: np.ndarray
    grouped: np.ndarray


def find_far_rows(values: np.ndarray, is_usable: np.ndarray, most_share: float) -> FarRows:
    """Look among the `is_usable` columns of numbers, for up to `most_share` of the rows."""
    none = FarRows(*np.empty((2, 0), dtype=np.intp))
    edges, fine = np.split(quantiles(values, [0.16, 0.5, 0.84, *np.linspace(0.02, 0.98, 25)]), [3])
    lag = round(_COMMONEST_SHARE / 0.04)
    columns = np.flatnonzero(is_usable & (fine[lag:] > fine[:-lag]).all(axis=0))
    if len(values) < _FEWEST_ROWS or not len(columns):
        return none
    low, middle, high = edges = edges[:, columns]
    in_logs = (fine[0, columns] > 0) & (high - middle > _SKEWED * (middle - low))
    low, middle, high = np.log(edges, where=in_logs, out=edges)
    scales = columns, in_logs, middle, (high - low) / 2
    logs = np.log(_standardise(values, *scales, np.empty((0, 0))).clip(1e-9))

    ordered = np.sort(logs)
    n_inside = len(logs) // 2
    for _ in range(50):  # the bulk grows until its own tail explains no more rows
        start = int(n_inside * (1 - _TAIL_SHARE))
        slope = (ordered[(start + n_inside) // 2] - ordered[start]) / np.log(2)
        cut = max(ordered[start] + _TAIL_REACH * slope, np.log(_NEAREST_CUT))
        n_inside, before = max(n_inside, int(ordered.searchsorted(cut, "right"))), n_inside
        if n_inside == before and n_inside >= (1 - most_share) * len(logs):
            break
        n_inside = max(n_inside, min(before + len(logs) // 20, len(logs)) * (n_inside == before))
    far, n_clear = np.flatnonzero(logs > cut), np.count_nonzero(logs > cut + np.log(_CLEAR_BEYOND))
    by_tail = np.exp(-_TAIL_REACH - np.log(_CLEAR_BEYOND) / max(slope, 1e-9))
    expected = _TAIL_SHARE * n_inside * by_tail
    if slope > _HEAVY or len(far) > most_share * len(values):
        return none
    if n_clear < max(_FEWEST_FAR, 10 * expected, len(far) / 2):
        return none

    points = np.empty((len(far), len(columns)))
    _standardise(values[far], *scales, points)
    some = points[:: 1 + len(far) // _SAMPLE_ROWS]
    fellows = min(len(some) - 1, max(4, int(_CLUSTER_SHARE * len(some))))
    reaches = nearest(points, some, fellows + 1)[0][:, -1]
    width = _CLUSTER_WIDTH * np.sqrt(2 * len(columns))
    is_grouped = reaches < width
    if 2 * np.count_nonzero(is_grouped) > len(far):  # a group takes its own fringe along
        is_grouped = nearest(points, points[is_grouped][:_SAMPLE_ROWS])[0][:, 0] < width
    # A crowd that begins right at the cut is the bulk's own shoulder, and the rest is its tail.
    is_near = logs[far[is_grouped]] < cut + np.log(_CLEAR_BEYOND)
    if 5 * len(is_near) > len(far) and is_near.mean() > _CLUSTER_SHARE:
        return none
    return FarRows(far[~is_grouped], far[is_grouped])


@vector_kernel
def _standardise(
    values: np.ndarray,
    columns: np.ndarray,
    in_logs: np.ndarray,
    centres: np.ndarray,
    spreads: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    """Each row's distance from the centre, by cubes so that one bad cell among many shows.

    `points` is filled too, if it has rows.
    """
    lengths = np.zeros(len(values))
    for row in range(len(values)):
        for at, column in enumerate(columns):
            cell = values[row, column]
            if in_logs[at]:
                cell = np.log(cell) if cell > 0 else np.nan
            offset = min(max((cell - centres[at]) / spreads[at], -1e9), 1e9) if cell == cell else 0
            lengths[row] += abs(offset) ** 3
            if len(points):
                points[row, at] = offset
    return np.cbrt(lengths)

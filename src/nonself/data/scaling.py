"""The centre and spread of each column. Empty, infinite and absurdly large cells are left out."""

from typing import NamedTuple

import numpy as np

from nonself.data.seeds import private_generator
from nonself.kernels.compiling import kernel

LARGEST = 1e150  # beyond that, a variance overflows

_SAMPLE_CELLS = 5_000_000
_FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS = 5_000, 50_000
_ONE_DEVIATION = 0.16  # the share of a normal distribution that lies farther below its mean


class Summary(NamedTuple):
    """Of each column, over all its rows. All four are 0 for a column with no usable cell."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def summarise(values: np.ndarray) -> Summary:
    return Summary(*_summarise(np.require(values, np.float64, ("C", "A", "W"))))


def quantile_sample(values: np.ndarray) -> np.ndarray:
    """Enough of the rows for quantiles: always the same ones, and all of a short table."""
    rows = _SAMPLE_CELLS // max(1, values.shape[1])
    rows = min(max(rows, _FEWEST_SAMPLE_ROWS), _MOST_SAMPLE_ROWS)
    if len(values) <= rows:
        return values
    # Not every n-th row, which could fall in step with a cycle.
    return values[np.sort(private_generator().choice(len(values), rows, replace=False))]


def quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """A row for each share, as `np.quantile` gives it on the `quantile_sample`; 0 if none."""
    if not len(values):
        return np.zeros((len(shares), values.shape[1]))
    columns = np.array(quantile_sample(values).T, dtype=np.float64, order="C")
    usable = np.abs(columns) < LARGEST
    columns[~usable] = np.inf  # sorts last, and faster than NaN
    columns.sort(axis=1)
    counts, each = usable.sum(axis=1), np.arange(len(columns))
    columns[counts == 0, 0] = 0
    places = np.outer(shares, np.maximum(counts - 1, 0))
    below, above = (columns[each, rounded(places).astype(int)] for rounded in (np.floor, np.ceil))
    return below + (above - below) * (places % 1)


def robust_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and a spread that wild cells do not move. It is never 0.

    The spread is half the width of the middle 68%, which for a normal column is its deviation.
    Where those cells are all equal it is half the range, and for a constant its size.
    """
    shares = [0, _ONE_DEVIATION, 0.5, 1 - _ONE_DEVIATION, 1]
    least, low, centre, high, most = quantiles(values, shares)
    spreads = np.array([(high - low) / 2, (most - least) / 2, np.abs(centre), np.ones(len(low))])
    return centre, spreads[(spreads > 0).argmax(axis=0), np.arange(len(low))]


@kernel
def _summarise(values: np.ndarray) -> np.ndarray:
    """Two passes along the rows: a column at a time would miss the cache at every cell."""
    n_rows, width = values.shape
    found = np.zeros((6, width))
    low, high, mean, deviation = found[0], found[1], found[2], found[3]
    count, drift = found[4], found[5]
    for at in range(width):
        low[at], high[at] = np.inf, -np.inf
    for row in range(n_rows):
        for at in range(width):
            cell = values[row, at]
            usable = abs(cell) < LARGEST
            low[at] = min(low[at], cell if usable else np.inf)
            high[at] = max(high[at], cell if usable else -np.inf)
            mean[at] += cell if usable else 0.0
            count[at] += usable
    for at in range(width):
        if not count[at]:
            low[at], high[at], count[at] = 0, 0, 1
        mean[at] /= count[at]
    for row in range(n_rows):
        for at in range(width):
            gap = values[row, at] - mean[at]
            gap = gap if abs(values[row, at]) < LARGEST else 0.0
            drift[at] += gap  # what rounding cost the first sum
            deviation[at] += gap * gap
    for at in range(width):
        shift = drift[at] / count[at]
        mean[at] += shift
        deviation[at] = np.sqrt(max(deviation[at] / count[at] - shift * shift, 0.0))
    return found[:4]

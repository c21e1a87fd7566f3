"""Means, quantiles and spreads of columns that have empty and far cells."""

import numpy as np

from nonself.detectors.ordered.log import Log

SAMPLE = 20_000  # rows for a quantile


def filled_mean(cells: np.ndarray) -> np.ndarray:
    is_filled = cells == cells
    return np.where(is_filled, cells, 0).sum(axis=0) / np.maximum(is_filled.sum(axis=0), 1)


def quantiles(cells: np.ndarray, shares: list[float]) -> np.ndarray:
    """Of each column's filled cells, in an even sample of the rows. 0 for an empty column."""
    ordered = np.sort(cells[:: 1 + len(cells) // SAMPLE], axis=0)
    last = np.maximum((ordered == ordered).sum(axis=0) - 1, 0)
    ranks = (np.array(shares)[:, None] * last).round().astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))


def tamed(cells: np.ndarray) -> np.ndarray:
    """Draw in the few cells that lie so far out that they would decide a mean."""
    low, high = quantiles(cells, [0.005, 0.995])
    reach = np.where(high > low, (high - low) / 2, np.inf)
    return cells.clip(low - reach, high + reach)


def standardise(log: Log, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each entity's means and spreads, and the cells in those terms."""
    means = log.means(cells := tamed(cells))[0]
    centred = cells - means[log.who]
    spreads = np.sqrt(log.means(centred**2)[0])
    spreads[spreads <= 1e-12 * np.abs(means)] = 0
    return means, spreads, centred / np.where(spreads > 0, spreads, np.inf)[log.who]

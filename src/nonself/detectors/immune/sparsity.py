"""How thinly a column's values lie: around each knot, and beyond the ends."""

import numpy as np

from nonself.kernels.compiling import step_kernel
from nonself.kernels.guides import count_as_high
from nonself.kernels.rising import order_of, quantile, totals_up_to

TOP_ROWS = 6  # the rows at the very top, whose ranks say too little to go by
TAIL_START = 0.7  # the surprise from which a tail is measured

_NEIGHBOURS = 200  # values lie as thinly as the nearest 1/200 of the rows reach
_ISLAND_ROWS, _ISLAND_SURPRISE = 5, 3.0
_MOST_STEPS = 64


@step_kernel
def tail(inner: float, outer: float, top: float, spread: float) -> tuple[float, float]:
    """The scale and shape of a generalised Pareto tail, from its rises in two steps to `top`."""
    step = (top - TAIL_START) / 2
    lower, upper = max(inner / step, 0.1 * spread), max(outer / step, 0.1 * spread)
    shape = min(max(np.log(upper / lower) / step, 0.0), 1.0)
    return upper * np.exp(shape * step / 2), shape


@step_kernel
def sparsities(knots: np.ndarray, cells: np.ndarray, scale: float, shape: float) -> np.ndarray:
    """Minus the log of the share of rows around which values lie as thinly as around each knot."""
    n_rows, least = len(cells), min(TOP_ROWS, len(cells))
    count = min(n_rows, max(4, n_rows // _NEIGHBOURS))
    reaches, weights = _reaches(knots, cells, count), _rows_nearest(knots, cells)
    found = np.empty(len(knots))
    for at, reach in enumerate(reaches):
        found[at] = -reach
    as_thin, shortest, longest = totals_up_to(found, weights), np.inf, 0.0
    for at, reach in enumerate(reaches):
        shortest = min(shortest, reach if weights[at] else np.inf)
        longest = max(longest, reach if as_thin[at] >= least else 0.0)
    # Where values lie evenly, ranks would make much of small differences.
    step = _usual_step(knots, count) + shortest
    for at, reach in enumerate(reaches):
        ranked = min(np.log(n_rows / max(as_thin[at], least)), 2 * np.log1p(reach / step))
        beyond = max(reach - longest, 0.0) / scale
        found[at] = ranked + beyond / (1 + shape * beyond) ** 0.75
    return found


@step_kernel
def _reaches(knots: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    """How far from each knot `count` cells in a row reach: above it, around it or below it."""
    found = np.empty(len(knots))
    for at, n_above in enumerate(count_as_high(cells, knots)):
        found[at], knot = np.inf, knots[at]
        for n_below in (0, count // 2, count):
            start = min(max(len(cells) - int(n_above) - n_below, 0), len(cells) - count)
            found[at] = min(found[at], max(knot - cells[start], cells[start + count - 1] - knot))
    return found


@step_kernel
def _rows_nearest(knots: np.ndarray, cells: np.ndarray) -> np.ndarray:
    counts = np.empty(len(knots))
    for at in range(len(knots)):
        counts[at] = knots[at] / 2 + knots[at + 1] / 2 if at + 1 < len(knots) else np.inf
    n_left = len(cells)
    for at, n_above in enumerate(count_as_high(cells, counts)):
        counts[at], n_left = n_left - int(n_above), int(n_above)
    return counts


@step_kernel
def _usual_step(knots: np.ndarray, count: int) -> float:
    """The median step between knots, but no more than `count` of the least."""
    every, least = 1 + len(knots) // _MOST_STEPS, np.inf
    for at in range(1, len(knots)):
        least = min(least, knots[at] - knots[at - 1])
    steps, rising = np.empty((len(knots) - 1) // every), np.empty((len(knots) - 1) // every)
    for at in range(len(steps)):
        steps[at] = knots[(at + 1) * every] - knots[at * every]
    for at, place in enumerate(order_of(steps)):
        rising[at] = steps[place]
    return min(quantile(rising, 0.5) / every, least * count)


@step_kernel
def spare_islands(knots: np.ndarray, found: np.ndarray, cells: np.ndarray, gap: int) -> None:
    """A rare tight cluster, cut off by the `gap` before that cell, is normal however far out."""
    most, width = len(cells) * np.exp(-_ISLAND_SURPRISE), cells[gap] - cells[gap - 1]
    for side in (cells[:gap], cells[gap:]):
        if _ISLAND_ROWS <= len(side) < most and 0 < side[-1] - side[0] < width / 2:
            for at, knot in enumerate(knots):
                found[at] = _ISLAND_SURPRISE if side[0] <= knot <= side[-1] else found[at]

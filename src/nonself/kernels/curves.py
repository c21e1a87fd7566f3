"""A broken line for each column, applied to a whole table at once."""

from collections.abc import Sequence

import numpy as np

from nonself.kernels.compiling import kernel
from nonself.kernels.guides import narrow
from nonself.persist.archive import require
from nonself.persist.writable import KeepsWritable

_BLOCK = 64  # rows searched together, so that their memory reads overlap
_STRIP = 32  # columns bent together, whose lines then stay in the cache


class BrokenLines(KeepsWritable):
    """What `np.interp` gives, for each of `columns` and its pair of rising knots and heights."""

    def __init__(self, columns: np.ndarray, lines: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.columns = columns
        sizes = [len(knots) for knots, _ in lines]
        require(len(lines) == len(columns) and 0 not in sizes, "curves")
        self.starts = np.cumsum([0, *sizes])
        self.knots, self.heights = np.hstack([np.array(line, dtype=np.float64) for line in lines])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        bent = np.array(values, dtype=np.float64, order="C")
        columns = np.arange(bent.shape[1])[self.columns]  # the kernel checks no bounds
        for at in range(0, len(columns), _STRIP):
            _bend(bent, columns[at : at + _STRIP], self.starts[at:], self.knots, self.heights)
        return bent


@kernel
def _bend(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
) -> None:
    cells, places = np.empty(_BLOCK), np.empty(_BLOCK, np.uint64)
    for top in range(0, len(values), _BLOCK):
        size = min(_BLOCK, len(values) - top)
        for line, column in enumerate(columns):
            first, last = starts[line], starts[line + 1] - 1
            for at in range(size):
                cells[at], places[at] = values[top + at, column], first
            narrow(cells, knots, last + 1 - first, places[:size])
            for at in range(size):
                cell, low = cells[at], places[at]
                height = heights[low]
                if low < last and cell > knots[low]:
                    high = low + np.uint64(1)
                    share = (cell - knots[low]) / (knots[high] - knots[low])
                    height += share * (heights[high] - height)
                values[top + at, column] = height if cell == cell else cell

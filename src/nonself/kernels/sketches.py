"""Rule out most cells cheaply, for the Euclidean distance between wide points.

A point's sketch is its place on the cells' few main axes, and the length of what is left. No two
points are nearer than their sketches. Every bound here allows for the worst rounding, so a cell is
ruled out only if measuring it would have done the same.
"""

import numpy as np

from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.tiles import distance

_AXES = 14  # with two more numbers, a sketch fills a vector
_SAMPLE_CELLS, _ROUNDS = 128, 2
_BLOCK_BOUNDS, _FEWEST_ROWS, _MOST_ROWS = 1 << 19, 16, 64
_SPARE = 4  # places for cells that rounding cannot tell from the last one wanted
# Past these shares of the cells and of the points, the tiles are quicker.
_MOST_MEASURED, _MOST_FAILED = 0.2, 0.7


def is_worth_sketching(points: np.ndarray, cells: np.ndarray, k: int) -> bool:
    """Whether sketches would cost little beside measuring every pair."""
    return min(points.shape) >= 9 * _AXES and len(cells) >= 4 * _AXES + 16 * k


def short_lists(points: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray:
    """For each point, the positions of a few cells among which are its `k` nearest, then -1.

    A row is all -1 where the sketches rule out too little.
    """
    listed = np.full((len(points), k + _SPARE), -1, dtype=np.intp)
    # Twice the most by which a sum over the dimensions is off: as a share, and by underflow.
    limits = np.finfo(cells.dtype)
    error = (cells.shape[1] + 4) * float(limits.eps), cells.shape[1] * float(limits.tiny)
    with np.errstate(all="ignore"):
        sample = cells[:: 1 + len(cells) // _SAMPLE_CELLS]
        centre = sample.mean(axis=0)
        axes = _main_axes(sample - centre)
        theirs, floors = _sketch(cells, centre, axes, error)
        if np.isnan(floors).any():
            return listed
        theirs *= -2
        theirs[:, -1] = floors
        step = min(max(_BLOCK_BOUNDS // len(cells), _FEWEST_ROWS), _MOST_ROWS)
        room, n_failed = np.empty((step, len(cells)), cells.dtype), 0
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            ours, floors = _sketch(points[block], centre, axes, error)
            bounds = np.matmul(ours, theirs.T, out=room[: len(ours)])
            n_failed += _shorten(points[block], cells, bounds, floors, *error, listed[block])
            if n_failed > _MOST_FAILED * (start + step):
                break
    return listed


def _main_axes(centred: np.ndarray) -> np.ndarray:
    """Orthonormal columns along which the rows vary much. Poor ones only cost time."""
    rows = np.nan_to_num(centred / np.abs(centred).max())
    axes = rows[:: len(rows) // _AXES][:_AXES].T
    for _ in range(_ROUNDS):
        axes = np.linalg.qr((rows.T @ (rows @ axes)).astype(np.float64))[0].astype(rows.dtype)
    return axes


def _sketch(
    points: np.ndarray, centre: np.ndarray, axes: np.ndarray, error: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's sketch followed by 1, and a floor under its squared length. NaN if too far out.

    Two floors less twice the product of two sketches is a floor under the squared distance.
    """
    sketches = np.ones((len(points), _AXES + 2), points.dtype)
    placed, squares = sketches[:, :_AXES], np.empty(len(points), points.dtype)
    for start in range(0, len(points), _MOST_ROWS):
        block = slice(start, start + _MOST_ROWS)
        centred = points[block] - centre
        placed[block], squares[block] = centred @ axes, np.vecdot(centred, centred)
    squares[np.isinf(16 * squares)] = np.nan
    # Each place is off by the error's share of the point's length.
    doubt = 2 * (_AXES**0.5 + 1) * (error[0] * squares + error[1])
    sketches[:, _AXES] = np.sqrt(squares + doubt - np.vecdot(placed, placed))
    return sketches, squares - doubt


@kernel
def _shorten(
    points: np.ndarray,
    cells: np.ndarray,
    bounds: np.ndarray,
    floors: np.ndarray,
    share: float,
    underflow: float,
    listed: np.ndarray,
) -> int:
    """Fill `listed`, and count the rows that could not be. `bounds` lack the points' `floors`."""
    k, n_failed = listed.shape[1] - _SPARE, 0
    lowest, likeliest = np.empty(k), np.empty(k, np.intp)
    squares, found = np.empty(k + _SPARE), np.empty(k + _SPARE, np.intp)
    for row in range(len(points)):
        own, cell = bounds[row], -1
        lowest[:], squares[:] = np.inf, np.inf
        while True:
            cell = _next_below(own, cell + 1, lowest[-1])
            if cell == len(cells):
                break
            _insert(own[cell], cell, lowest, likeliest)
        # The likeliest go first, since they bring the reach down the most.
        reach, cell = np.inf, -1
        for turn in range(int(_MOST_MEASURED * len(cells)) if lowest[-1] < np.inf else 0):
            if turn < k:
                chosen = likeliest[turn]
            else:
                chosen = cell = _next_below(own, cell + 1, reach - floors[row])
            if cell == len(cells):
                break
            own[chosen] = np.inf
            _insert(distance(points[row], cells[chosen], 2.0) ** 2, chosen, squares, found)
            reach = squares[k - 1] * (1 + 3 * share) + underflow
        if cell < len(cells) or squares[-1] <= reach:
            n_failed += 1
            continue
        for slot in range(len(found)):
            listed[row, slot] = found[slot] if squares[slot] <= reach else -1
    return n_failed


@inner_kernel
def _next_below(numbers: np.ndarray, at: int, limit: float) -> int:
    """The first position from `at` whose number is below `limit`, or the end."""
    width = lanes.line_width(numbers)
    while at + width <= len(numbers):
        some = lanes.load(numbers, at, width)
        if lanes.any_less(some, lanes.repeat_like(limit, some)):
            break
        at += width
    while at < len(numbers) and not numbers[np.uintp(at)] < limit:
        at += 1
    return at


@inner_kernel
def _insert(number: float, position: int, numbers: np.ndarray, positions: np.ndarray) -> None:
    """Put `number` among the sorted `numbers`, if it is less than the last."""
    for slot in range(len(numbers) - 1, -1, -1):
        if not number < numbers[slot]:
            return
        if slot + 1 < len(numbers):
            numbers[slot + 1], positions[slot + 1] = numbers[slot], positions[slot]
        numbers[slot], positions[slot] = number, position

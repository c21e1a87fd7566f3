"""Work on blocks of rows, in threads if asked."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nonself.checks.errors import InputError

BLOCK_CELLS = 1 << 18
FEWEST_ROWS = 64


def count_workers(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if n_jobs == 0 or not isinstance(n_jobs, int | np.integer):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + n_jobs))


def map_blocks(
    function: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    n_jobs: int | None = None,
    block_cells: int = BLOCK_CELLS,
) -> np.ndarray:
    """Apply `function` to blocks of about `block_cells` cells, and join the answers in order."""
    workers = 1 if n_jobs is None else count_workers(n_jobs)
    if len(rows) <= FEWEST_ROWS:
        return function(rows)
    size = max(FEWEST_ROWS, block_cells // max(1, rows[:1].size))
    if len(rows) <= size:
        return function(rows)
    blocks = (rows[start : start + size] for start in range(0, len(rows), size))
    return np.concatenate(map_each(function, blocks, workers))


def map_each[Item, Answer](
    function: Callable[[Item], Answer], items: Iterable[Item], n_jobs: int | None
) -> list[Answer]:
    if (workers := count_workers(n_jobs)) == 1:
        return list(map(function, items))
    # A pool for each call leaves no thread behind for a fork to copy.
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))

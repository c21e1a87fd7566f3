import numba
import numpy as np
import pytest

from nonself.kernels.guides import build_guides, find


@numba.njit
def places(wanted, values, run, guides):
    found = np.empty(len(wanted), np.uint64)
    find(wanted, values, run, guides[0], guides[1], guides[2], found)
    return found


@pytest.mark.parametrize("seed", range(5))
def test_a_guided_search_finds_what_numpy_finds(seed):
    rng = np.random.default_rng(seed)
    runs = [
        rng.normal(size=300),
        rng.lognormal(sigma=8, size=900),
        -rng.pareto(0.3, size=200),
        1e15 + rng.integers(50, size=40),
        rng.normal(size=30) * 1e-200,
        [-1e150, 0, 1e-150, 1e150],
        [0.0, 1],
        [7.0],
    ]
    runs = [np.unique(run) for run in runs]
    values, starts = np.concatenate(runs), np.cumsum([0, *map(len, runs)])
    guides = tuple(build_guides(values, starts))
    wanted = np.concatenate([values, np.nextafter(values, -np.inf), [np.inf, -np.inf, -0.0]])
    for at, run in enumerate(runs):
        expected = starts[at] + (run.searchsorted(wanted, "right") - 1).clip(0)
        assert (places(wanted, values, at, guides) == expected).all()
        assert places(np.array([np.nan]), values, at, guides) == starts[at]

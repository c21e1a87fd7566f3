import numpy as np
from numpy.testing import assert_allclose, assert_equal

from nonself.data.scaling import quantile_sample, quantiles, robust_scale, summarise


def test_statistics_match_numpy_on_the_usable_cells():
    rng = np.random.default_rng(0)
    clean = rng.lognormal(size=(501, 11)) + 1e9 * (np.arange(11) == 3)
    clean[rng.random(clean.shape) < 0.2] = np.nan
    values = np.where(np.isnan(clean), rng.choice([np.nan, -np.inf, 1e200], clean.shape), clean)
    expected = [find(clean, axis=0) for find in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    assert_allclose(summarise(values), expected, rtol=1e-9)
    assert_allclose(quantiles(values, [0, 0.3, 1]), np.nanquantile(clean, [0, 0.3, 1], axis=0))


def test_a_column_with_no_usable_cell_is_all_zeros():
    for values in (np.full((3, 2), np.nan), np.empty((0, 2))):
        assert_equal(np.array(summarise(values)), 0)
        assert_equal(quantiles(values, [0.5]), 0)


def test_the_robust_spread_ignores_wild_cells_and_is_never_zero():
    normal = np.random.default_rng(0).normal(5, 2, 10_000)
    normal[:50] = 1e12
    flag, rows = np.arange(10_000) < 30, np.ones(10_000)
    centre, spread = robust_scale(np.column_stack([normal, flag, -7 * rows, 0 * rows]))
    assert_allclose(centre, [5, 0, -7, 0], rtol=0.02)
    assert_allclose(spread, [2, 0.5, 7, 1], rtol=0.02)


def test_the_sample_of_a_long_table_does_not_fall_in_step_with_a_cycle():
    hours = (np.arange(600_000) % 12)[:, None]
    assert np.bincount(quantile_sample(hours)[:, 0]).min() > 3_900

"""A column's table, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from nonself.detectors.immune.profile import LEVEL, POINT, RARITY, SPARSITY, profile_numbers

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_cauchy(n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
    "counts": lambda rng, n: rng.poisson(5, n) * 1.0,
    "any size": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-160, 160, n),
    "last bits": lambda rng, n: 1 + 2.0**-52 * rng.integers(4, size=n),
}


@pytest.mark.parametrize("n_rows", [2, 9, 300, 5_000])
@pytest.mark.parametrize("name", COLUMNS)
def test_knots_and_both_scales_rise(name, n_rows):
    cells = COLUMNS[name](np.random.default_rng(n_rows), n_rows)
    knots, table, *_ = profile_numbers(cells, 0.001, 0.2)
    assert (np.diff(knots) > 0).all()
    assert np.isfinite(table).all()
    assert (np.diff(table[:, [POINT, LEVEL]], axis=0) >= 0).all()


def test_rarity_is_the_share_of_rows_whose_value_is_no_more_common():
    cells = np.random.default_rng(0).zipf(1.6, 1_000) * 1.0
    values, counts = np.unique(cells, return_counts=True)
    knots, table, _, new_rarity = profile_numbers(cells, 0.001, 0.2)
    new = np.sum(counts == 1) + np.sum(counts == 2) / 2 + 0.001
    as_rare = ((counts <= counts[:, None]) & (counts > 1)) @ counts
    expected = -np.log(np.minimum((new + as_rare) / 1_000.001, 1))
    assert_allclose(table[knots.searchsorted(values), RARITY], expected, atol=1e-12)
    assert new_rarity == pytest.approx(-np.log(new / 1_000.001))


def test_of_too_many_equally_common_values_some_are_counted_all_over_the_range():
    cells = np.repeat(np.arange(3_000.0), 3)
    knots = profile_numbers(cells, 0.001, 0.2).knots
    assert 760 < len(knots) <= 1_000
    assert np.histogram(knots, 10, (0, 3_000))[0].min() > 70


@pytest.mark.parametrize("straightened", [np.log, np.positive])
def test_levels_are_the_values_or_their_logarithms_whichever_is_normal(straightened):
    normal = np.random.default_rng(0).normal(size=1_500)
    knots, table, *_ = profile_numbers(
        np.exp(normal) if straightened is np.log else normal, 0.001, 0.2
    )
    line = stats.linregress(straightened(knots), table[:, LEVEL])
    assert (line.rvalue, line.slope) == pytest.approx((1, 1 / normal.std()), rel=0.02)
    assert line.stderr < 1e-6


def test_sparsity_of_a_normal_column_is_near_the_surprise_of_its_tails():
    knots, table, *_ = profile_numbers(np.random.default_rng(0).normal(size=50_000), 0.001, 0.2)
    outer = (np.abs(knots) > 1.5) & (np.abs(knots) < 3)
    assert_allclose(
        table[outer, SPARSITY], -np.log(2 * stats.norm.sf(np.abs(knots[outer]))), atol=1
    )

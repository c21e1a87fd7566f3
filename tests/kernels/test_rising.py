import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nonself.kernels import rising


@numba.njit
def every_step(amounts, keys, centre):
    """Only kernels can call these."""
    return (
        (rising.mean(amounts), rising.deviation(amounts), rising.quantile(amounts, 0.3)),
        rising.distances(amounts, centre),
        rising.order_of(keys),
        rising.totals_up_to(keys, amounts),
    )


@numba.njit
def interpolate_and_bar(places, knots, amounts):
    return rising.interpolate(places, knots, amounts), rising.bar_for(amounts, 2.0, 5)


@pytest.mark.parametrize("count", [2, 7, 300])
def test_interpolation_and_the_bar_that_five_reach(count):
    rng = np.random.default_rng(count)
    knots, amounts = np.sort(rng.normal(size=count)), rng.lognormal(1, 3, count)
    places = np.sort(np.append(knots, rng.uniform(knots[0], knots[-1], 50)))
    found, bar = interpolate_and_bar(places, knots, amounts)
    assert_allclose(found, np.interp(places, knots, amounts))
    assert_array_equal(np.sort(amounts[amounts >= bar]), np.sort(amounts[amounts >= 2])[-5:])


@pytest.mark.parametrize("count", [1, 2, 3, 11, 100, 257])
@pytest.mark.parametrize("digits", [0, 9])
def test_each_gives_what_numpy_does(count, digits):
    rng = np.random.default_rng(count)
    amounts, keys = np.sort(rng.normal(size=count).round(digits)), rng.integers(9, size=count) * 1.0
    for centre in (amounts[count // 2], amounts[0], -5.0, 5.0):
        summary, distances, order, totals = every_step(amounts, keys, centre)
        sizes = np.abs(amounts - centre)
        assert_array_equal(distances, np.sort(sizes[sizes > 0]))
    assert_allclose(summary, [amounts.mean(), amounts.std(), np.quantile(amounts, 0.3)], atol=1e-12)
    assert_array_equal(order, np.argsort(keys, kind="stable"))
    assert_allclose(totals, (keys <= keys[:, None]) @ amounts, atol=1e-9)

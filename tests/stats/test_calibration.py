import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nonself import InputError
from nonself.stats.calibration import Calibration, neyman_pearson_threshold


@pytest.mark.parametrize("seed", range(5))
def test_p_values_and_thresholds_equal_counting_with_ties(seed):
    rng = np.random.default_rng(seed)
    normal, new = rng.normal(size=(2, 150)).round(seed)
    calibration = Calibration(normal)
    counted = (1 + (normal >= new[:, None]).sum(axis=1)) / 151
    assert_allclose(calibration.p_values(new), counted)
    for rate in (0.01, 0.05, 0.3):
        assert_array_equal(new > calibration.threshold(rate), counted <= rate)


def test_a_rate_that_the_rows_cannot_support_names_how_many_are_needed():
    calibration = Calibration(np.arange(19.0))
    assert calibration.rate("auto") == pytest.approx(0.05)
    with pytest.raises(InputError, match="99"):
        calibration.rate(0.01)


@pytest.mark.parametrize(("n_rows", "rank"), [(59, 59), (100, 99), (200, 196), (1000, 962)])
def test_the_neyman_pearson_threshold_has_its_computed_rank(n_rows, rank):
    assert neyman_pearson_threshold(np.arange(1.0, n_rows + 1), 0.05, 0.05) == rank


def test_the_neyman_pearson_threshold_refuses_too_few_rows():
    with pytest.raises(InputError, match="59"):
        neyman_pearson_threshold(np.arange(58.0), 0.05, 0.05)


@pytest.mark.parametrize("n_normal", [1, 2, 50, 1_000])
def test_many_scores_get_the_p_values_that_counting_gives(n_normal):
    rng = np.random.default_rng(n_normal)
    normal = rng.normal(size=n_normal).round(1)
    scores = np.r_[rng.normal(size=40_000).round(1), np.inf, -np.inf, np.nan, 0.0, -0.0]
    counted = (1 + (normal >= scores[:, None]).sum(axis=1)) / (n_normal + 1)
    assert Calibration(normal).p_values(scores).tolist() == counted.tolist()

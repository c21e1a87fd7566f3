import pytest
from scipy.stats import betabinom

from nonself.stats.chance import most_by_chance


@pytest.mark.parametrize("risk", [0.025, 0.001])
@pytest.mark.parametrize(("n_rows", "above", "calibrated"), [(50, 1, 99), (5_000, 50, 999)])
def test_it_is_the_beta_binomial_quantile(n_rows, above, calibrated, risk):
    expected = betabinom.ppf(1 - risk, n_rows, above, calibrated + 1 - above)
    assert most_by_chance(n_rows, above / (calibrated + 1), calibrated, risk) == expected

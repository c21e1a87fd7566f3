import numpy as np
import pytest
from scipy.stats import betabinom

from nonself.stats.chance import AlarmCount, most_by_chance


@pytest.mark.parametrize("risk", [0.025, 0.001])
@pytest.mark.parametrize(("n_rows", "above", "calibrated"), [(50, 1, 99), (5_000, 50, 999)])
def test_it_is_the_beta_binomial_quantile(n_rows, above, calibrated, risk):
    expected = betabinom.ppf(1 - risk, n_rows, above, calibrated + 1 - above)
    assert most_by_chance(n_rows, above / (calibrated + 1), calibrated, risk) == expected


def test_alarms_are_excessive_past_both_twice_the_rate_and_bad_luck():
    by_luck = betabinom.ppf(0.999, 200, 4, 396)
    assert [AlarmCount(200, n, 0.01, 399).is_excessive for n in (by_luck, by_luck + 1)] == [0, 1]
    long = [AlarmCount(10**6, n, 0.01, 9_999).is_excessive for n in (20_000, 20_001)]
    assert long == [False, True]


@pytest.mark.parametrize(("n_rows", "caught"), [(200, 0.02), (5_000, 0.001), (100_000, 0.1)])
def test_a_true_base_rate_is_seldom_contradicted_and_a_false_one_is(n_rows, caught):
    rng = np.random.default_rng(0)
    counts = rng.binomial(n_rows, caught + (1 - caught) * rng.beta(10, 990, 20_000))
    low, high = (AlarmCount(n_rows, int(n), 0.01, 999) for n in np.quantile(counts, [0.005, 0.995]))
    assert not low.is_less_than(caught) and not high.is_more_than(caught)
    assert high._replace(n_alarms=2 * high.n_alarms).is_more_than(caught)
    assert high.is_less_than(0.5)

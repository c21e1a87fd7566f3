import numpy as np
import pytest

from nonself.stats import short


@pytest.mark.parametrize("count", [1, 2, 11, 100])
def test_each_gives_what_numpy_does(count):
    amounts = np.random.default_rng(count).lognormal(size=count)
    for share in (0, 0.1, 0.5, 1):
        assert short.quantile(amounts, share) == pytest.approx(np.quantile(amounts, share))
    assert short.median(amounts) == pytest.approx(np.median(amounts))
    assert short.deviation(amounts) == pytest.approx(amounts.std())

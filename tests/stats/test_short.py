import numpy as np
import pytest

from nonself.stats import short


@pytest.mark.parametrize("count", [1, 2, 11, 100])
def test_each_gives_what_numpy_does(count):
    amounts = np.random.default_rng(count).lognormal(size=count)
    assert short.median(amounts) == pytest.approx(np.median(amounts))
    assert short.variance(amounts) == pytest.approx(amounts.var())

import numpy as np
import pytest

from nonself.base.reasons import highest


@pytest.mark.parametrize("top", [0, 1, 3, 20])
@pytest.mark.parametrize("width", [1, 2, 30])
def test_the_highest_are_those_of_a_stable_sort(top, width):
    amounts = np.random.default_rng(width).choice([0, 0.5, 2, np.inf, np.nan], (50, width))
    expected = np.argsort(-amounts, axis=1, kind="stable")[:, :top]
    assert np.array_equal(highest(amounts, top), expected)

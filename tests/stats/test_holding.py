import numpy as np
import pytest

from nonself.stats.holding import Holding
from nonself.stats.sampling import Lottery


@pytest.mark.parametrize("seed", range(5))
def test_the_wanted_rows_are_given_and_few_others_are_held(seed):
    rng, lottery, holding = np.random.default_rng(seed), Lottery(50, seed), Holding()
    for size in rng.integers(0, 80, 40):
        first = lottery.n_rows
        lottery.offer(size)
        new = lottery.rows[lottery.rows >= first]
        holding.add(new, {"square": new**2}, lottery.rows)
        assert sum(len(part["square"]) for part in holding._parts) <= 75
        if rng.random() < 0.2:
            assert np.array_equal(holding.only(lottery.rows)["square"], lottery.rows**2)
    assert np.array_equal(holding.only(lottery.rows)["square"], lottery.rows**2)

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from nonself.stats import sampling
from nonself.stats.sampling import Lottery, Reservoir, take_census


def draw(table, cuts, size=1_000, seed=0):
    sample = Reservoir(size, seed)
    hopeful = []
    for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
        hopeful.extend(sample.offer(take_census(table[start:stop])) + start)
    assert set(sample.wanted()) <= set(hopeful)
    drawn, rows = sample.finish(table.take(sample.wanted()))
    assert rows.tolist() == drawn.index.tolist()
    return drawn


@pytest.fixture(scope="module")
def table():
    kinds = np.random.default_rng(0).choice(["a", "b", "c"], 20_000).astype(object)
    kinds[[7_001, 19_999]] = "rare", "rarer"
    return pd.DataFrame({"number": np.arange(20_000), "kind": kinds})


def test_the_sample_does_not_depend_on_where_the_table_is_cut(table):
    whole = draw(table, [])
    for seed in range(4):
        cuts = sorted(np.random.default_rng(seed).integers(0, len(table), 3**seed))
        pd.testing.assert_frame_equal(draw(table, [0, *cuts]), whole)
    assert not draw(table, [], seed=1).equals(whole)


def test_the_sample_is_uniform_and_in_order(table):
    numbers = draw(table[["number"]], list(range(500, 20_000, 500)))["number"]
    assert len(numbers) == numbers.nunique() == 1_000
    assert numbers.is_monotonic_increasing
    assert kstest(numbers / len(table), "uniform").pvalue > 0.01


def test_a_category_seen_anywhere_is_in_the_sample(table):
    sample = draw(table, [5_000, 10_000])
    assert set(sample["kind"]) == {"a", "b", "c", "rare", "rarer"}
    assert len(sample) <= 1_002


def test_identifiers_add_no_rows(table, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_CATEGORIES", 3_000)
    named = pd.DataFrame({"name": table["number"].astype(str)})
    assert len(draw(named, list(range(1_000, 20_000, 1_000)))) == 1_000


def test_a_small_table_is_kept_whole(table):
    pd.testing.assert_frame_equal(draw(table[:900], [100]), table[:900])


@pytest.mark.parametrize("seed", [0, 42])
def test_a_column_made_with_the_same_seed_is_sampled_evenly(seed):
    column, lottery = np.random.default_rng(seed).random(10_000), Lottery(1_000, seed)
    lottery.offer(len(column))
    assert column[lottery.rows].mean() == pytest.approx(0.5, abs=0.04)

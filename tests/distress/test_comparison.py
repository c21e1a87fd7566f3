"""What `compare` does to be quick on long tables and fair to the detectors."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from nonself.distress import compare
from nonself.distress.models.splits import make_splits
from nonself.distress.validation.headline import best_method


def test_folds_stop_once_enough_failures_are_tested():
    failed = np.arange(1_000) % 10 == 0
    splits = make_splits(failed, np.arange(1_000), None, 5, None, np.random.default_rng(0))
    assert [len(splits.until(n, failed).pairs) for n in (20, 21, 100, 500)] == [1, 2, 5, 5]
    assert splits.until(100, failed) is splits
    assert "2 of them" in splits.until(21, failed).description


def test_a_long_table_is_hurried_and_says_so():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10_500, 3))
    failed = values[:, 0] + rng.normal(size=10_500) > 1.7
    found = compare(pl.DataFrame(values, schema=list("abc")), failed, random_state=0)
    assert "1 of them" in found.splits
    assert any("lineages" in note for note in found.notes)
    assert found.table.filter(method="Early warning")["auroc"].item() > 0.8


def test_ailing_firms_do_not_blind_the_detectors(firms):
    table = compare(firms, "Failed", folds=1, random_state=0).table
    for method in ("Negative selection", "Positive selection"):
        assert table.filter(method=method)["auroc"].item() > 0.7


def test_a_sample_of_a_long_table_gets_the_folds_of_a_long_one():
    failed, rng = np.arange(1_000) % 10 == 0, np.random.default_rng(0)
    counts = [
        len(make_splits(failed, np.arange(1_000), None, None, None, rng, n_rows).pairs)
        for n_rows in (1_000, 200_000)
    ]
    assert counts == [5, 3]


def test_the_logistic_regression_matches_its_peer():
    rng = np.random.default_rng(0)
    values = rng.random((3_000, 3))
    failed = 8 * values[:, 0] - 4 * values[:, 1] + rng.logistic(size=3_000) > 4
    years = 2020 + (np.arange(3_000) >= 2_000)
    table = pl.DataFrame(values, schema=list("abc")).with_columns(year=years)
    found = compare(table, failed, folds=1, test_from=2021, random_state=0)
    peer = LogisticRegression().fit(values[:2_000], failed[:2_000])
    chances = found.judged["Logistic regression"].probability
    assert_allclose(chances, peer.predict_proba(values[2_000:])[:, 1], atol=0.04)


def test_of_equally_good_methods_the_first_is_the_best():
    table = pl.DataFrame({"method": list("abcde"), "auroc": [None, 0.7, 0.8, 0.8, 0.8]})
    assert best_method(table) == ["c"]
    assert best_method(table[:1]) == best_method(table[:0]) == []

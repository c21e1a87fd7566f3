from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nonself
from nonself.classifiers import ClassifierSystem
from nonself.classifiers.rule_system import ucs_population


def loans(seed, n_rows=1_000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt": rng.uniform(0, 1_000, n_rows),
            "region": rng.choice(["north", "south", "west"], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    return table, np.where((table["debt"] > 600) & (table["region"] != "west"), "bad", "good")


def test_the_11_bit_multiplexer_is_solved():
    bits = np.array(list(product([0, 1], repeat=11)))
    answers = bits[np.arange(len(bits)), 3 + bits[:, :3] @ [4, 2, 1]]
    learned = np.random.default_rng(0).permutation(len(bits))[:1_500]
    model = ClassifierSystem(random_state=0).fit(bits[learned], answers[learned])
    assert_array_equal(model.predict(bits), answers)


def test_a_short_list_names_the_columns_that_matter_and_decides():
    model = ClassifierSystem(max_rules=4, random_state=0).fit(*loans(0))
    table, truth = loans(1)
    assert len(model.rules_) <= 4
    assert model.score(table, truth) > 0.95
    assert "debt" in model.describe()
    assert "region" in model.describe()
    assert sum(rule.support for rule in model.rules_) == pytest.approx(1)
    scored = model.assess(table)
    assert all(map(str.endswith, scored["reasons"], scored["verdict"], strict=True))


def test_the_population_stays_within_its_size():
    model = ClassifierSystem(population_size=50, random_state=0).fit(*loans(0))
    assert 0 < model.population_.rules["numerosity"].sum() <= 50


def test_a_stream_is_followed_through_a_change_and_a_saved_file(tmp_path):
    model = ClassifierSystem(random_state=0)
    for seed in range(3):
        model.partial_fit(*loans(seed))
    assert model.score(*loans(9)) > 0.95
    model.save(tmp_path / "stream.nonself")
    model = nonself.load(tmp_path / "stream.nonself")

    def changed(seed):
        table, _ = loans(seed)
        return table, np.where(table["debt"] < 300, "frozen", "good")

    for seed in range(3, 8):
        model.partial_fit(*changed(seed))
    assert model.score(*changed(9)) > 0.93


def test_a_wide_table_gives_the_same_rules_and_votes_by_either_index(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 110)).round(1)
    y = X[:, 0] > X[:, 1]
    X[rng.random(X.shape) < 0.05] = np.nan
    model = ClassifierSystem(population_size=300, n_trials=1_500, random_state=0)
    bounds, chances = model.fit(X, y).population_.bounds, model.predict_proba(X)
    monkeypatch.setattr(ucs_population, "_WIDE", np.inf)
    assert_array_equal(model.fit(X, y).population_.bounds, bounds)
    assert_array_equal(model.predict_proba(X), chances)


def test_levels_count_the_cuts_at_or_below_each_cell():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200), rng.integers(3, size=200), np.ones(200)])
    population = ucs_population.Population(X, np.zeros(3, dtype=np.int64), 10, rng)
    X[:4] = np.array([np.nan, np.inf, -np.inf, population.cuts[0][5]])[:, None]
    for cuts, cells, levels in zip(population.cuts, X.T, population.levels(X).T, strict=True):
        assert_array_equal(
            levels, np.where(np.isnan(cells), 0, 1 + cuts.searchsorted(cells, "right"))
        )

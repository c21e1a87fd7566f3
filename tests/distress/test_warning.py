import copy
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import nonself
from nonself.distress import EarlyWarning, LeakWarning, RefittedScore
from nonself.distress.models.labels import read_labels
from nonself.distress.models.leaks import find_leaks
from nonself.distress.models.measures import auroc, mean_and_error, placements
from nonself.distress.models.splits import firm_codes, make_splits
from nonself.distress.statements.statements import Statements

ZMIJEWSKI = ["ROA", "Debt ratio", "Current ratio"]


def two_classes(n_sound, n_failed, seed=0):
    """Ratios of which the first is normal, and 1.5 deviations lower in failed firms."""
    failed = np.arange(n_sound + n_failed) >= n_sound
    values = np.random.default_rng(seed).normal([0, 5, 5], size=(len(failed), 3))
    values[failed, 0] -= 1.5
    return pl.DataFrame(values, schema=ZMIJEWSKI), failed


def test_it_ranks_the_failures_of_later_years_and_is_calibrated(model, firms):
    later = (firms["Year"] == 2024).to_numpy()
    chances = model.predict_proba(firms)[:, 1]
    assert roc_auc_score(firms["Failed"].filter(later) == "yes", chances[later]) > 0.8
    assert chances[(firms["Year"] < 2024).to_numpy()].mean() == pytest.approx(0.06, abs=0.015)
    assert_array_equal(model.predict(firms) == "yes", chances > model.threshold_)
    assert model.leaks_ == []
    assert not {"Company", "Year", "Failed"} & set(model.features_.names)


def test_the_order_of_rows_and_the_names_of_items_do_not_matter(model, firms):
    other = firms.reverse().rename({"Revenue": "net_sales"}).drop("Failed")
    assert_allclose(model.predict_proba(other.to_pandas())[::-1], model.predict_proba(firms))
    with pytest.raises(nonself.InputError, match="lack net income"):
        model.predict(firms.drop("Net Income", "EBIT"))


def test_the_base_rate_follows_bayes_rule_and_the_cost_sets_the_threshold(model, firms):
    rare, rate = copy.copy(model).set_params(base_rate=0.01), model.failure_rate_
    sound, failed = (model.predict_proba(firms[:50]) * [0.99 / (1 - rate), 0.01 / rate]).T
    assert_allclose(rare.predict_proba(firms[:50])[:, 1], failed / (sound + failed))
    assert_array_equal(rare.predict(firms[:50]), model.predict(firms[:50]))
    assert rare.set_params(cost=4).threshold_ == pytest.approx(0.2)


def test_reasons_give_the_ratio_its_value_and_the_sound_range(model, firms):
    failures = firms.filter(Failed="yes")[:10]
    assessed, read = model.assess(failures), Statements(failures)
    sound = Statements(firms.filter(pl.col("Year") < 2024, Failed="no"))
    explained = model.explain(failures)
    assert (assessed["verdict"] == "warning").sum() > 5
    for row in np.flatnonzero(assessed["verdict"] == "warning"):
        reasons = explained[row]
        name = reasons[0].figure.replace(" ", "_").lower()
        assert reasons[0].value == read[name][row]
        assert reasons[0][2:] == pytest.approx(np.nanquantile(sound[name], [0.25, 0.75]), 0.05)
        assert str(reasons[0]) in assessed["reasons"][row]


def test_a_blank_row_is_not_judged(model, firms):
    assert model.assess(firms.clear(1))["verdict"].tolist() == ["undefined"]


def test_the_default_threshold_minimises_the_sum_of_the_error_rates():
    refit = RefittedScore("zmijewski").fit(*two_classes(9_000, 1_000))
    table, failed = two_classes(20_000, 20_000, seed=1)
    assert 2 * np.mean(refit.predict(table) != failed) == pytest.approx(2 * norm.cdf(-0.75), 0.03)


@pytest.mark.parametrize("goal", ["max_false_alarm_rate", "max_missed_rate"])
def test_a_held_rate_is_seldom_exceeded(goal):
    table, failed = two_classes(5_000, 5_000, seed=99)
    rates = []
    for seed in range(40):
        refit = RefittedScore("zmijewski", random_state=seed, **{goal: 0.1})
        wrong = refit.fit(*two_classes(400, 400, seed)).predict(table) != failed
        rates.append(wrong[failed == (goal == "max_missed_rate")].mean())
    assert np.mean(np.array(rates) > 0.1) <= 0.1
    assert np.mean(rates) > 0.03


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_missed_rate": 0.01}, "needs at least 598 failed firms"),
        ({"cost": 5, "max_missed_rate": 0.2}, "only one of"),
        ({"base_rate": 1}, "below 1"),
        ({"failed": "bust"}, "No row has the label 'bust'"),
    ],
)
def test_bad_settings(settings, message, firms):
    with pytest.raises(nonself.InputError, match=message):
        EarlyWarning(**settings).fit(firms, "Failed")


@pytest.mark.parametrize(
    ("labels", "failure"),
    [
        ([1, 1, 0], 1),
        (["Bankrupt", "Bankrupt", "Solvent"], "Bankrupt"),
        (["gone", "gone", "alive"], "gone"),
        (["a", "b", "b"], "a"),
        ([1, 1, 2], 2),
    ],
)
def test_which_label_is_failure(labels, failure):
    found = read_labels(Statements({"x": [1, 2, 3]}), labels, None, None)
    assert found.classes[found.failed_class] == failure


def test_labels_of_whole_firms_are_noticed_and_a_horizon_mends_them(firms):
    whole = firms.with_columns(Failed=(pl.col("Failed") == "yes").any().over("Company"))
    assert (
        "Every year of each failed firm" in EarlyWarning(rules=True).fit(whole, "Failed").notes_[-1]
    )
    found = read_labels(Statements(whole), "Failed", None, 1)
    assert_array_equal(found.failed, firms["Failed"].eq_missing("yes"))


def test_the_scorecard(firms, tmp_path):
    EarlyWarning(rules=True, random_state=0).fit(firms, "Failed").save(tmp_path / "card.nonself")
    card = nonself.load(tmp_path / "card.nonself")
    assessed, failed = card.assess(firms), firms["Failed"].eq_missing("yes").to_numpy()
    assert 1 <= len(card.rules_) <= 12
    assert roc_auc_score(failed, assessed["probability"]) > 0.85
    assert all(
        "sound firms" in why for why in assessed["reasons"][assessed["verdict"] == "warning"]
    )


def test_with_no_failures_and_too_few_items_only_the_risky_side_counts(firms, tmp_path):
    sound = firms.filter(Failed="no").drop("Failed", "Total Liabilities", "Long-Term Debt")
    with pytest.warns(UserWarning, match="no failed firms .* on the risky side"):
        EarlyWarning(random_state=0).fit(sound).save(tmp_path / "one.nonself")
    detector = nonself.load(tmp_path / "one.nonself")
    assessed, failed = detector.assess(firms), firms["Failed"].eq_missing("yes").to_numpy()
    assert roc_auc_score(failed, assessed["score"]) > 0.75
    assert "probability" not in assessed
    names, sides = list("abc"), {"a": "low", "b": "high", "c": "low"}
    table, later = (
        two_classes(n, 0, seed)[0].rename(dict(zip(ZMIJEWSKI, names, strict=True)))
        for seed, n in enumerate([1_000, 4_000])
    )
    with pytest.warns(UserWarning, match="risky side of 3 ratios"):
        detector = EarlyWarning(risky=sides, random_state=0).fit(table, np.zeros(1_000))
    extremes = pl.DataFrame([[90.0, 0, 90], [-9, 5, 5], [0, 14, 5]], names, orient="row")
    assert detector.predict(extremes).tolist() == [0, 1, 1]
    assert detector.predict(later).mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.filterwarnings("ignore:There are no failed firms")
def test_with_no_failures_many_mild_weaknesses_outrank_one_clear_one():
    names = list("abcdefgh")
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(1_000, 8)), schema=names)
    detector = EarlyWarning(risky=dict.fromkeys(names, "high"), random_state=0).fit(table)
    asked = pl.DataFrame([[1.0] * 8, [3.0] + [0.0] * 7], names, orient="row")
    broad, narrow = detector.assess(asked)["score"]
    assert broad > narrow


@pytest.mark.filterwarnings("ignore:.*again")
def test_a_released_one_class_model_keeps_its_verdicts_and_its_rate(firms):
    path = Path(__file__).parents[1] / "formats/1/EarlyWarning-sound.nonself"
    saved, model = json.loads(path.with_suffix(".json").read_text()), nonself.load(path)
    assert model.assess(saved["rows"])["verdict"].tolist() == saved["answers"]["verdict"]
    warned = model.assess(firms)["verdict"] == "warning"
    sound, failed = (firms["Failed"].eq_missing(label).to_numpy() for label in ("no", "yes"))
    assert 0 < warned[sound].mean() <= 0.05 < warned[failed].mean()


def test_leaks_are_reported_and_clean_columns_are_not():
    rng = np.random.default_rng(0)
    failed = rng.random(1_000) < 0.1
    values = rng.normal(size=(1_000, 6)) + failed[:, None]
    values[:, 5] = rng.integers(200, size=1_000)
    values[rng.random(1_000) < 0.3, 4] = np.nan
    arguments = failed, list("abcdef"), [False] * 5 + [True]
    assert (
        find_leaks(values, *arguments, dict(zip("abcdef", np.isnan(values).T, strict=True))) == []
    )
    values[:, 0] += 9 * failed
    values[failed & (rng.random(1_000) < 0.5), 1] = np.nan
    values[:, 3] = values[:, 2] * np.where(failed, 1.1, 1)
    found = find_leaks(values, *arguments, dict(zip("abcdef", np.isnan(values).T, strict=True)))
    assert [leak[:14] for leak in found] == ["'a' alone tell", "'b' is empty i", "'c' and 'd' ar"]


def test_columns_that_are_equal_only_in_failures_are_a_leak():
    rng = np.random.default_rng(0)
    failed, values = rng.random(1_000) < 0.1, rng.normal(size=(1_000, 4))
    copied = failed & (rng.random(1_000) < 0.4)
    values[copied, 3] = values[copied, 0]
    values[::2, 2] = values[::2, 1]  # as often in both classes
    [leak] = find_leaks(values, failed, list("abcd"), [False] * 4, {"a": np.isnan(values[:, 0])})
    assert leak.startswith(f"'a' equals 'd' in {copied[failed].mean():.0%} of failures and 0% of")
    assert find_leaks(values, failed, list("abcd"), [False] * 4, {"a": failed & False}, [3]) == []


def test_a_label_among_the_columns_is_a_leak_and_a_row_number_is_left_out():
    table, failed = two_classes(90, 30)
    with pytest.warns(LeakWarning, match="'fate' alone"):
        fitted = EarlyWarning(rules=True).fit(
            table.with_columns(fate=np.where(failed, "x", "y"), line=np.arange(120)), failed
        )
    assert "line" not in fitted.features_.names


def test_splits_are_apart_in_time_and_in_firm(firms):
    read, failed = Statements(firms), firms["Failed"].eq_missing("yes").to_numpy()
    codes = firm_codes(read.firms, read.n_rows)
    splits = make_splits(failed, codes, read.years, None, 2023, np.random.default_rng(0))
    for train, test in splits.pairs:
        assert read.years[train].max() < read.years[test].min()
        assert not set(firms["Company"][train]) & set(firms["Company"][test])
    tested = np.sort(np.concatenate([test for _, test in splits.pairs]))
    assert_array_equal(tested, np.flatnonzero(read.years >= 2023))


def test_auroc_and_its_error_match_scikit_learn_and_repeated_sampling():
    rng, failed = np.random.default_rng(0), np.arange(300) < 40
    draws = (rng.normal(size=(400, 300)) + failed).round(1)
    assert auroc(draws[0], failed) == pytest.approx(roc_auc_score(failed, draws[0]))
    areas, errors = np.transpose(
        [mean_and_error(placements(draw, failed), failed, np.arange(300)) for draw in draws]
    )
    assert errors.mean() == pytest.approx(areas.std(), rel=0.1)
    twice = np.tile(draws[0], 2), np.tile(failed, 2)
    same_firms = mean_and_error(placements(*twice), twice[1], np.tile(np.arange(300), 2))
    assert same_firms == pytest.approx((areas[0], errors[0]))


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_a_large_table_is_read_only_in_samples_to_the_same_end(monkeypatch, form):
    table, failed = two_classes(900, 100)
    own = pl.Series(np.random.default_rng(1).normal(size=1_000))
    table = form(table.with_columns(own=own.set(pl.Series(failed), None)))
    monkeypatch.setattr("nonself.distress.models.firm_years.MOST_CELLS", 2_000)
    with pytest.warns(LeakWarning, match="'own' is empty"):
        whole = EarlyWarning(random_state=0).fit(table, failed)
    monkeypatch.setattr(EarlyWarning, "_most_cells", 2_000)
    with pytest.warns(LeakWarning, match="'own' is empty"):
        sampled = EarlyWarning(random_state=0).fit(table, failed)
    assert sampled.n_rows_ == 1_000
    assert_allclose(sampled.predict_proba(table), whole.predict_proba(table))

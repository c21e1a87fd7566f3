"""`rate` and `validate`."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

import nonself
from nonself.distress import ReferenceModel, rate, validate
from nonself.distress.models.reference import load_reference
from nonself.distress.rating.what_if import apply_changes, read_changes
from nonself.distress.statements.statements import Statements
from nonself.distress.validation import backtests

SOUND = {
    **{"total assets": 1000, "current assets": 400, "current liabilities": 200, "sales": 1000},
    **{"total liabilities": 400, "retained earnings": 300, "EBIT": 120, "net income": 80},
}
INSOLVENT = SOUND | {
    "current liabilities": 900,
    "total liabilities": 1450,
    "retained earnings": -860,
}
INSOLVENT |= {"EBIT": -240, "net income": -280}


def rated(*firms, **settings):
    return rate(pl.DataFrame(firms), verbose=False, **settings)


def test_a_firm_is_rated_alone_and_not_against_the_others():
    both = rated(SOUND, *[INSOLVENT] * 9)
    assert both["verdict"].to_list() == ["sound"] + ["warning"] * 9
    assert both[1].equals(rated(INSOLVENT))
    assert both["grade"][0] < 5 < both["grade"][1]
    assert set(both["model"]) == {"no market value"}
    assert both["reasons"][0].startswith("in its favour") and "sound firms" in both["reasons"][1]


def test_the_columns_agree_with_each_other(firms):
    found = rate(firms.sample(fraction=1, shuffle=True, seed=0), verbose=False).sort("firm", "year")
    one, two, three = found["probability", "probability_2y", "probability_3y"]
    assert ((one > 0) & (one < two) & (two < three) & (three < 1)).all()
    assert found.sort("probability")["grade"].is_sorted()
    assert (
        found.select(pl.col("probability").diff().over("firm")).to_series().equals(found["change"])
    )
    assert (found["reasons"] != "").all()
    odds = logit(rate(firms, base_rate=0.05, verbose=False).sort("firm", "year")["probability"])
    assert_allclose(odds - logit(one), logit(0.05) - logit(load_reference().rate))


def test_firms_outside_the_scope_are_named():
    bank = SOUND | {"total liabilities": 920, "sales": 50, "net income": 9, "retained earnings": 40}
    odd = SOUND | {"net income": -1e6}
    scopes = rated(SOUND | {"Sector": "Retail"}, bank, SOUND | {"Sector": "Life Insurance"}, odd)[
        "scope"
    ]
    assert scopes[0] == "" and "bank" in scopes[1] and "bank" in scopes[2] and "unlike" in scopes[3]
    assert (
        "tiny"
        in rated({f"{name} (USD thousands)": x / 10 for name, x in SOUND.items()})["scope"][0]
    )


def test_a_firm_without_results_is_not_called_sound():
    found = rated(SOUND, SOUND | {"EBIT": None, "net income": None}).row(1, named=True)
    assert (found["verdict"], found["probability"], found["grade"]) == ("undefined", None, None)
    assert "net income" in found["reasons"]


def test_a_what_if_flows_through_the_statements():
    items = SOUND | {"cost of sales": 600, "interest expense": 20, "cash": 30}
    changed, _ = apply_changes(Statements([items]), read_changes("Revenue -20%, interest up 30 %"))
    # EBIT loses 40% of 200. Pretax profit goes from 100 to 14, taxed at 20%. 68.8 is borrowed.
    expected = {"ebit": 40, "net_income": 11.2, "cash": 30, "current_liabilities": 268.8}
    expected |= {
        "total_assets": 1000,
        "equity": 531.2,
        "retained_earnings": 231.2,
        "interest_cover": 40 / 26,
    }
    assert {name: changed[name][0] for name in expected} == pytest.approx(expected)
    better = rated(INSOLVENT, what_if="equity +900")
    assert better["what_if_grade"][0] < better["grade"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"what_if": "sales 20%"}, "with its sign"),
        ({"what_if": "sales -1,000"}, "thousands marks"),
        ({"what_if": "morale -5%"}, "cannot change 'morale'"),
        ({"what_if": "interest +5%"}, "lack interest expense"),
        ({"what_if": "sales -150%"}, "negative"),
        ({"lgd": 0.4}, "needs exposures"),
        ({"exposure": "sales", "lgd": "EBIT"}, "must hold shares"),
        ({"exposure": "loan"}, "no column 'loan'"),
    ],
)
def test_bad_questions(settings, message):
    with pytest.raises(nonself.InputError, match=message):
        rated(SOUND, **settings)


def test_expected_loss():
    found = rated(SOUND | {"Exposure": 200, "LGD": 0.3}, INSOLVENT | {"Exposure": 50, "LGD": None})
    assert_allclose(found["expected_loss"], found["probability"].to_numpy() * [60, 22.5])


@pytest.mark.thorough
def test_the_script_gives_the_shipped_reference_and_it_holds_out_of_time(data_folder):
    data = data_folder
    train = runpy.run_path(str(Path(__file__).parents[2] / "scripts/train_reference.py"))["train"]
    again, shipped = (
        [points for one in (*curves.listed.sums, *curves.unlisted.sums) for points in one.points]
        for curves in (train(data).curves, load_reference().curves)
    )
    assert_allclose(np.concatenate(again), np.concatenate(shipped), atol=0.03)
    mapping = dict(pl.read_csv(data / "distress/american_columns.csv").rows())
    table, model = (
        data / "distress/american_1999_2018.csv.gz",
        ReferenceModel(reference=train(data, 2011)),
    )
    found = validate(table, "bankrupt", mapping, model=model, test_from=2012)
    assert found.ranking["auroc"][0] > 0.915 and 0.85 < found.calibration["slope"] < 1.15


def test_validate_tests_on_the_later_years(model, firms):
    found = validate(firms, "Failed", model=model)
    later = (firms["Year"] == 2024).to_numpy()
    failed, chances = (firms["Failed"] == "yes").filter(later), model.predict_proba(firms)[later, 1]
    assert found.ranking["auroc"][0] == pytest.approx(roc_auc_score(failed, chances))
    assert found.grades["expected"].sum() == pytest.approx(chances.sum())
    assert found.exclusions == {"have no known outcome yet": 140}
    assert_allclose(found.migration.drop("grade", "rows").sum_horizontal(), 1)
    assert (found.migration["failed"] * found.migration["rows"]).sum() == pytest.approx(
        failed.sum()
    )
    row = found.grades.row(-1, named=True)
    survived = row["rows"] - row["failures"]
    assert row["p_value"] == pytest.approx(
        beta.cdf(row["probability"], row["failures"] + 0.5, survived + 0.5)
    )


def test_validate_finds_fault_with_a_bad_model_and_says_when_it_is_not_out_of_time(firms):
    found = validate(firms, "Failed", model=ReferenceModel(base_rate=0.001))
    assert not dict(one[:2] for one in found.findings())["Grades"]
    assert "no test out of time" in validate(firms.drop("Year"), "Failed", random_state=0).splits


def test_the_slope_and_the_stability_index_have_their_known_values():
    rng = np.random.default_rng(0)
    odds = rng.normal(-2, 1, 30_000)
    found = backtests.calibration(expit(odds / 2), rng.random(30_000) < expit(odds))
    assert found["slope_low"] < 2 < found["slope_high"] < 2.2
    # Between normals half a deviation apart it is 0.25, less a little for the bins.
    assert backtests.stability_index(odds, odds + 0.5) == pytest.approx(0.24, abs=0.01)

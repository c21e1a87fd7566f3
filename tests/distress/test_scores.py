import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import linregress, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import nonself
from nonself.distress import RefittedScore, scores
from nonself.distress.models.refitted import REFITS, fit_weights
from nonself.distress.statements.statements import Statements


def one(statements, **options):
    return scores(statements, **options).row(0, named=True)


def test_the_scores_of_a_firm_worked_by_hand(firm):
    found = one(firm, unit=1e6, price_index=500)
    expected = {
        "altman_z": 2.554,
        "altman_z_zone": "grey",
        "altman_z_prime": 1.96076,
        "altman_z_double_prime": 2.7106,
        "altman_z_double_prime_zone": "safe",
        "emerging_market": 5.9606,
        "emerging_market_rating": "BBB",
        "ohlson": -4.2443,
        "ohlson_probability": 0.0141,
        "zmijewski": -1.125285,
        "zmijewski_probability": 0.1302,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)
    assert one(firm, unit=1e3, price_index=500)["ohlson_probability"] == pytest.approx(0.193, 3e-3)


def test_no_score_puts_a_sound_firm_in_distress(firm):
    sound = {"TotalLiabilities": 300, "Cash": 200, "Receivables": 90, "Long-term debt": 40}
    found = one(firm | sound | {"Inventories": 10, "Net income (loss)": 200})
    assert "distress" not in found.values()
    assert not any("zavgren" in name for name in found)


def test_ohlson_takes_the_price_index_of_the_year_before(firm):
    def score(table, **options):
        return one(table | {"Year": 2024}, **options)["ohlson"]

    # The published annual deflator is 122.361 for 2023 and 18.246 for 1968.
    expected = score(firm, unit=1e6, price_index=100 * 122.361 / 18.246)
    assert score(firm, unit=1e6) == pytest.approx(expected, abs=1e-3)
    assert score(firm, unit=1e6, price_index={2023: 500, 2024: 9}) == pytest.approx(-4.2443, 1e-4)
    stated = {f"{name} ($m)" if name == "Total Assets" else name: firm[name] for name in firm}
    assert score(stated) == score(firm, unit=1e6)


def test_ohlsons_probability_is_withheld_without_the_unit_and_index(firm):
    for options in ({}, {"unit": 1e6}, {"price_index": 500}):
        found = one(firm, **options)
        assert found["ohlson_probability"] is None
        assert found["ohlson_zone"].startswith("withheld")
    assert one(firm | {"Price index": 500}, unit=1e6)["ohlson"] == pytest.approx(-4.2443, 1e-4)
    by_year = one(firm | {"Year": 2020}, unit=1e6, price_index={2020: 500})
    assert by_year["ohlson"] == pytest.approx(-4.2443, 1e-4)
    with pytest.raises(nonself.InputError, match="unit must be"):
        one(firm, unit=-1)


@pytest.mark.parametrize(
    ("turnover", "zone"), [(0.84, "distress"), (0.85, "grey"), (2.03, "grey"), (2.04, "safe")]
)
def test_ready_made_ratios_and_the_bounds_of_the_zones(turnover, zone):
    found = one({"WC/TA": 0.2, "RE/TA": 0, "EBIT/TA": 0.2, "MVE/TL": 0.1, "Sales/TA": turnover})
    assert (found["altman_z"], found["altman_z_zone"]) == (pytest.approx(0.96 + turnover), zone)


def test_ratios_in_per_cent_are_refused():
    with pytest.raises(nonself.InputError, match="'Debt ratio' seems to be in per cent"):
        scores({"ROA": [0.1, 0.2], "Debt ratio": [60, 45], "Current ratio": [1, 2]})


def test_each_row_names_what_it_lacks(firm):
    rows = [firm, firm | {"EBIT": None, "Net sales": None}, firm | {"TotalLiabilities": 0}]
    assert scores(pd.DataFrame(rows))["altman_z_zone"].tolist() == [
        "grey",
        "undefined: lacks EBIT, sales",
        "undefined: total liabilities is zero",
    ]


def test_the_three_methods_match_their_peers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)) * [1, 10, 0.1] + 5
    y = X[:, 0] - X[:, 1] / 10 + rng.normal(size=400) > 5.5
    for method, peer in [
        ("discriminant", LinearDiscriminantAnalysis()),
        ("logit", LogisticRegression(alpha=1e-9, tol=1e-9, solver="newton-cholesky")),
    ]:
        peer.fit(X, y)
        assert_allclose(fit_weights(X, y, method), [*peer.intercept_, *peer.coef_[0]], 0.02)
    probit = minimize(lambda w: -norm.logcdf((2 * y - 1) * (w[0] + X @ w[1:])).sum(), np.zeros(4))
    assert_allclose(fit_weights(X, y, "probit"), probit.x, 0.01)


def test_earnings_instability_is_the_error_around_the_trend():
    ebit = np.random.default_rng(0).normal(size=12)
    table = {"Year": np.arange(2000, 2012), "EBIT": ebit, "Total assets": np.ones(12)}
    found = Statements(table)["earnings_instability"]
    assert np.isnan(found[:2]).all()
    for last in (4, 11):
        years = np.arange(max(0, last - 9), last + 1)
        line = linregress(years, ebit[years])
        assert found[last] == pytest.approx(line.stderr * np.sqrt(len(years) * years.var()))


@pytest.mark.parametrize("name", REFITS)
def test_a_refit_warns_of_failures_and_survives_its_file(name, firms, tmp_path):
    RefittedScore(name).fit(firms, "Failed").save(tmp_path / "refit.nonself")
    found = firms.with_columns(
        pl.DataFrame(nonself.load(tmp_path / "refit.nonself").assess(firms), strict=False).select(
            "probability"
        )
    )
    means = dict(found.group_by("Failed").agg(pl.col("probability").drop_nans().mean()).rows())
    assert means["yes"] > 3 * means["no"]


def test_a_refit_names_what_a_row_lacks(firms):
    refit = RefittedScore("ohlson").fit(firms, "Failed")
    assessed = refit.assess(firms[:1])
    assert (*assessed["verdict"], *assessed["reasons"]) == (
        "undefined",
        "lacks the years before",
    )
    with pytest.raises(nonself.InputError, match="Row 1 lacks"):
        refit.predict(firms[:1])
    with pytest.raises(nonself.InputError, match="interest"):
        RefittedScore("zeta").fit(firms.drop("Interest Expense"), "Failed")

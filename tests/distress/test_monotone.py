"""The model of statements: its curves, its start from the reference, and its term structure."""

import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from nonself.distress import EarlyWarning, rate
from nonself.distress.models.curves import Curves
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.labels import read_labels
from nonself.distress.models.logit import fit_logit
from nonself.distress.models.signals import risky_side
from nonself.distress.models.term_structure import cumulative, learn_hazards
from nonself.distress.statements.statements import Statements


def test_the_solver_matches_scikit_learn_and_keeps_its_bounds():
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(500, 3)), rng.random(500)
    failed = rng.random(500) < expit(design @ [1, -1, 0.3])
    peer = LogisticRegression(alpha=2, fit_intercept=False, tol=1e-9).fit(design, failed, weights)
    assert_allclose(fit_logit(design, failed, weights, (0, 2, -np.inf)), peer.coef_[0], atol=0.01)
    assert fit_logit(design, failed, weights, (0, 2, 0))[1] == 0


def test_without_a_column_the_curves_are_those_fitted_without_it():
    """Normal classes have an exact likelihood ratio for any subset of the columns."""
    covariance, gap = (
        np.array([[1, 0.6, 0.3], [0.6, 1, 0.2], [0.3, 0.2, 1]]),
        np.array([1, 1.2, 0.8]),
    )
    weights, ends = np.linalg.solve(covariance, gap), np.array([-9.0, 9])
    points = [weight * ends for weight in weights]
    curves = Curves(range(3), [ends] * 3, points, covariance * np.outer(weights, weights))
    values = np.random.default_rng(0).normal(size=(20, 3))
    values[:, 1] = np.nan
    kept = np.linalg.solve(covariance[::2, ::2], gap[::2])
    assert_allclose(curves.evidence(values), values[:, ::2] @ kept, atol=0.02)


@pytest.fixture(scope="module")
def card(firms):
    return EarlyWarning(rules=True, random_state=0).fit(firms, "Failed")


@pytest.mark.parametrize("kind", ["model", "card"])
def test_risk_moves_one_way_with_each_ratio(kind, firms, request):
    model = request.getfixturevalue(kind)
    values = model.features_.values(Statements(firms))
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.1, np.nan, values)
    values = np.vstack([values, holed])
    before = model.evidence(values)
    for at, name in enumerate(model.features_.figures):
        worse = values.copy()
        worse[:, at] += risky_side(name) * np.nanstd(values[:, at])
        assert risky_side(name) and (model.evidence(worse) >= before - 1e-12).all()


@pytest.mark.parametrize(
    "what_if", ["retained earnings -200", "interest +50%", "net income -30%", "market value -40%"]
)
def test_bad_news_never_lowers_the_risk(model, card, firms, what_if):
    carded = rate(firms, model=card, what_if=what_if, verbose=False)
    assert (carded["what_if_probability"] >= carded["probability"] - 1e-12).all()
    for one in (model, None):
        rated = rate(firms, model=one, what_if=what_if, verbose=False)
        assert (rated["what_if_probability"] >= rated["probability"] - 1e-12).all()
        assert rated["what_if_probability"].mean() > 1.03 * rated["probability"].mean()


def test_the_signals_by_hand():
    read = Statements(
        {
            "firm": ["a"] * 4,
            "year": [2020, 2021, 2022, 2023],
            "total assets": [100, 200, 100, 50],
            "EBIT": [10, 40, 12, -5],
            "net income": [5, 5, 5, -10],
            "current assets": [40, 40, 40, 30],
            "inventory": [10, 10, 10, 10],
            "current liabilities": [20, 20, 20, 30],
            "market value": [80, 80, 80, 20],
        }
    )
    expected = {
        "quick_ratio_after_another_loss": 20 / 40,
        "current_liabilities_growth": 0.5,
        "ebit_to_assets_against_best": -0.1 - 0.2,
        "market_value_to_peak_assets": 20 / 200,
        "earlier_earnings_instability": (0.03**2 + 0.06**2 + 0.03**2) ** 0.5,
    }
    assert {name: read[name][-1] for name in expected} == pytest.approx(expected)


def test_the_unit_of_the_amounts_does_not_matter(firms):
    table = firms.with_columns(Orders=pl.col("Revenue") * pl.col("EBIT").rank().sqrt())
    fitted = EarlyWarning(random_state=0).fit(table, "Failed")
    assert fitted.features_.labels[-1] == "Orders to assets"
    scaled = table.with_columns(pl.col(pl.Float64) * 1_000)
    assert_allclose(fitted.predict_proba(scaled), fitted.predict_proba(table))


def test_a_missing_figure_is_done_without_and_said(model, firms):
    whole, failed = model.assess(firms), firms["Failed"].eq_missing("yes").to_numpy()
    for table in (firms.drop("Market Cap"), firms.with_columns(pl.lit(None).alias("Market Cap"))):
        found = model.assess(table)
        assert all("lacks market value" in note for note in found["notes"])
        assert found["probability"][failed].mean() > 0.7 * whole["probability"][failed].mean()
    found = model.assess(
        firms.with_columns(
            pl.lit(None).alias("Total Liabilities"), pl.lit(None).alias("Long-Term Debt")
        )
    )
    assert set(found["verdict"]) == {"undefined"}
    assert "total liabilities" in found["reasons"][0]


def test_it_starts_from_the_reference_and_leaves_it(firms):
    with pytest.warns(UserWarning, match="reference model is used"):
        fitted = EarlyWarning().fit(firms.drop("Failed"))
    assert_allclose(fitted.predict_proba(firms)[:, 1], rate(firms, verbose=False)["probability"])
    copies = [firms.with_columns(pl.col("Company") + str(at)) for at in range(4)]
    tables = firms.head(150), pl.concat(copies[:2]), pl.concat(copies)
    shares = [EarlyWarning(random_state=0).fit(x, "Failed").model_.reference_share for x in tables]
    assert shares[0] > 0.8 and shares[0] > shares[1] > shares[2] == 0


@pytest.mark.parametrize("n_noise", [0, 3])
def test_a_telling_column_of_the_users_own_counts(firms, n_noise):
    rng, known = np.random.default_rng(0), firms.drop_nulls("Failed")
    failed = (known["Failed"] == "yes").to_numpy()
    own = {f"x{at}": rng.normal(size=len(failed)) for at in range(n_noise)}
    table = known.with_columns(overdue=rng.normal(size=len(failed)) + 2 * failed, **own)
    early = (table["Year"] < 2022).to_numpy()
    areas = [
        roc_auc_score(failed[~early], fitted.predict_proba(table)[~early, 1])
        for given in (known, table)
        for fitted in [EarlyWarning(random_state=0).fit(given.filter(early), "Failed")]
    ]
    assert areas[1] > areas[0] + 0.05


def test_the_term_structure_allows_for_censoring():
    rng, true = np.random.default_rng(0), np.array([[0, 1], [0.5, 0.6], [-0.4, 0.3]])
    evidence = rng.normal(-0.5, 1, 40_000)
    fails = rng.random((3, 40_000)) < expit(logit(0.05) + true[:, :1] + true[:, 1:] * evidence)
    ahead, watched = (
        np.where(fails.any(axis=0), fails.argmax(axis=0) + 1, np.inf),
        rng.integers(1, 4, 40_000),
    )
    seen = np.where(ahead <= watched, ahead, np.inf)
    rows = FirmYears(evidence, seen == 1, np.arange(40_000), None, seen, watched)
    chances = cumulative(learn_hazards(evidence, rows, 0.05), evidence, 0.05)
    assert_allclose(chances.mean(axis=1), [np.mean(ahead <= n) for n in (1, 2, 3)], rtol=0.06)


def test_failure_dates_give_what_flags_give(firms):
    year = pl.col("Year").filter(pl.col("Failed") == "yes").first().over("Company") + 1
    dated = firms.with_columns(pl.date(year, 3, 15).alias("Failure date")).drop("Failed")
    by_flag, by_date = (EarlyWarning(random_state=0) for _ in range(2))
    found = by_date.fit(dated, "Failure date").assess(dated)
    for name, cells in by_flag.fit(firms, "Failed").assess(firms).items():
        assert_array_equal(found[name], cells, name)


def test_a_statement_from_after_the_failure_is_left_out():
    ends = [datetime.date(year, 6, 30) for year in (2019, 2020, 2021)] * 2
    table = {
        "firm": list("aaabbb"),
        "period end": ends,
        "failed on": [None, None, "30 June 2021"] + [None] * 3,
    }
    labels = read_labels(Statements(table | {"sales": [1] * 6}), "failed on", None, None)
    assert labels.ahead.tolist() == [2, 1, 0, np.inf, np.inf, np.inf]
    assert labels.known.tolist() == [True, True, False, True, True, False]

"""Two sums of curves, of which the lower counts most."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

from nonself.distress.models.curve_fitting import draw_telling, learn_curves, learn_pair
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.pieces import Shape
from nonself.distress.models.reference import FILE, load_reference
from nonself.distress.models.refitted import fit_weights
from nonself.distress.models.signals import SIGNALS, risky_side

SHAPES = [Shape(at, 1, 0.1, 2.0) for at in range(2)]


def weak_in_both(n_rows, seed):
    """Firms that fail only if both columns are high."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 2))
    failed = rng.random(n_rows) < expit(3 * values.min(axis=1) - 2)
    return FirmYears(values, failed, np.arange(n_rows))


@pytest.fixture(scope="module")
def pair():
    return learn_pair(weak_in_both(4_000, 0), SHAPES, np.random.default_rng(0))[0]


def test_a_pair_learns_that_one_strength_is_a_way_out(pair):
    single = learn_curves(weak_in_both(4_000, 0), SHAPES, np.random.default_rng(0))[0]
    later = weak_in_both(20_000, 1)
    odds = np.log(later.failed.mean() / (1 - later.failed.mean()))
    losses = [
        log_loss(later.failed, expit(one.evidence(later.values) + odds)) for one in (pair, single)
    ]
    assert losses[0] < losses[1]


def test_the_pushes_add_up_to_the_rise_from_the_usual_firm(pair):
    usual = np.array([0.1, -0.2])
    values = np.vstack([weak_in_both(50, 2).values, usual])
    pushes = pair.pushes(values, usual)
    assert_allclose(
        pushes.sum(axis=1), pair.evidence(values) - pair.evidence(usual[None]), atol=1e-9
    )
    assert (pushes * (values - usual) >= 0).all()


def test_scaling_a_pair_scales_its_evidence(pair):
    values = weak_in_both(50, 2).values
    assert_allclose(pair.scaled(0.7, 2).evidence(values), 0.7 * pair.evidence(values) + 2)


def test_a_telling_sample_stands_for_all_rows():
    rows = weak_in_both(100_000, 3)
    guess = rows.values.sum(axis=1)
    drawn, counts = draw_telling(rows, guess, np.random.default_rng(0))
    is_sound = ~rows.failed[drawn]
    assert len(drawn) < 30_000 and counts.sum() == pytest.approx(100_000, rel=0.01)
    assert np.average(guess[drawn], weights=counts) == pytest.approx(guess.mean(), abs=0.02)
    assert guess[drawn[is_sound]].mean() > guess[~rows.failed].mean() + 0.5


def test_the_steepness_follows_the_latest_years():
    rng = np.random.default_rng(0)
    values, years = rng.normal(size=(30_000, 2)), 2000.0 + np.arange(30_000) % 10
    steepness = np.where(years >= 2008, 1.2, 0.6)
    failed = rng.random(30_000) < expit(steepness * values.sum(axis=1) - 3.5)
    rows = FirmYears(values, failed, np.arange(30_000), years)
    evidence = learn_pair(rows, SHAPES, rng)[0].evidence(values)
    slope = fit_weights(evidence[years >= 2008, None], failed[years >= 2008], "logit")[1]
    assert slope == pytest.approx(1, abs=0.1)


def test_the_reference_for_private_firms_leaves_out_what_differs_by_trade():
    curves, local = load_reference().curves, list(SIGNALS).index("inventory_days")
    assert local in curves.listed.columns and local not in curves.unlisted.columns


def test_the_shipped_reference_is_small_and_monotone_and_reads_back():
    reference, names = load_reference(), list(SIGNALS)
    assert reference.to_json() == FILE.read_text(encoding="utf-8")
    assert len(reference.to_json()) < 40_000
    for one in (*reference.curves.listed.sums, *reference.curves.unlisted.sums):
        assert_allclose(one.covariance, one.covariance.T)
        for at, points in zip(one.columns, one.points, strict=True):
            assert (risky_side(names[at]) * np.diff(points) >= 0).all()

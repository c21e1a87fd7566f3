"""Negative selection, V-detector and positive selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from nonself import InputError
from nonself.detectors import NegativeSelection, PositiveSelection, VDetector
from nonself.detectors.censoring import artificial_anomalies
from nonself.detectors.textbook.vdetector import coverage_test
from nonself.report import plot_detectors

pytestmark = pytest.mark.filterwarnings("ignore:Stopped at", "ignore:Found only")
CUBE = {"scaling": "none", "bounds": (0, 1), "random_state": 0}
NEGATIVE = {
    "fixed": lambda **settings: NegativeSelection(60, **settings),
    "mutated": lambda **settings: NegativeSelection(60, candidates="mutated", **settings),
    "moving": lambda **settings: NegativeSelection(60, n_moves=4, **settings),
    "variable": lambda **settings: VDetector(60, **settings),
}


def ring(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, n_rows)
    points = 0.5 + 0.3 * np.column_stack([np.cos(angles), np.sin(angles)])
    return points + rng.normal(0, 0.01, points.shape)


@pytest.mark.parametrize("kind", NEGATIVE)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "mahalanobis", 3])
def test_no_negative_detector_matches_a_self_row(kind, metric):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        own = rng.lognormal(size=(rng.integers(20, 120), rng.integers(1, 6))).round(seed + 1)
        own[rng.random(own.shape) < 0.03] = np.nan
        model = NEGATIVE[kind](metric=metric, random_state=seed).fit(own)
        assert len(model.detectors_)
        assert not model.match(own).any()


@pytest.mark.parametrize("kind", ["fixed", "mutated", "variable"])
def test_hamming_detectors_on_bits_spare_self_and_match_others(kind):
    rng = np.random.default_rng(0)
    own = rng.random((80, 12)) < 0.1
    model = NEGATIVE[kind](metric="hamming", random_state=0).fit(own)
    assert not model.match(own).any()
    assert model.match(model.detectors_ > 0).all()


@pytest.mark.parametrize("kind", NEGATIVE)
def test_match_is_being_inside_a_ball(kind):
    model = NEGATIVE[kind](self_radius=0.03, **CUBE).fit(ring(200))
    points = np.random.default_rng(1).random((500, 2))
    inside = (cdist(points, model.detectors_) < model.radii_).any(axis=1)
    assert_array_equal(model.match(points), inside)
    assert (cdist(points[inside], ring(200)).min(axis=1) > 0.03).all()


def test_positive_selection_matches_what_no_self_row_is_near():
    model = PositiveSelection(self_radius=0.05, **CUBE).fit(ring(200))
    points = np.random.default_rng(1).random((500, 2))
    distances = np.sort(cdist(points, ring(200)), axis=1)
    assert_array_equal(model.match(points), distances[:, 0] > 0.05)
    assert_allclose(model.score_samples(points), 0.05 - distances[:, 4], atol=1e-9)


@pytest.mark.parametrize("kind", [NegativeSelection, VDetector, PositiveSelection])
def test_far_rows_are_non_self_and_the_rate_holds(kind):
    model = kind(false_alarm_rate=0.05, random_state=0).fit(ring(400))
    far = [[0.5, 40], [-1e9, 0.5]]
    assert model.match(far).all()
    assert (model.predict(far) == -1).all()
    assert np.mean(model.predict(ring(3_000, seed=1)) == -1) < 0.085


def test_mutated_detectors_rank_rows_beyond_them_as_abnormal():
    rng = np.random.default_rng(0)
    own, new = rng.standard_t(3, size=(2, 500, 30))
    model = NegativeSelection(candidates="mutated", random_state=0).fit(own)
    between = rng.uniform(own.min(axis=0), own.max(axis=0), (100, 30))
    assert np.median(model.score_samples(between)) < np.median(model.score_samples(new))


def test_generation_ends_and_says_why_when_self_fills_the_space():
    own = np.random.default_rng(0).random((300, 2))
    with pytest.warns(UserWarning, match="Found only 0 of 20 detectors.*Lower radius"):
        NegativeSelection(20, radius=0.5, **CUBE).fit(own)
    with pytest.warns(UserWarning, match="nearly every candidate matched self"):
        VDetector(self_radius=0.5, **CUBE).fit(own)


def test_the_coverage_test_has_its_computed_size():
    assert coverage_test(0.99, 0.05) == (501, 500)


def test_v_detector_on_iris_gives_its_computed_table():
    X, y = load_iris(return_X_y=True)
    X, settings = minmax_scale(X).clip(0, 1), CUBE | {"self_radius": 0.1, "stop": "run"}
    models = [VDetector(**settings | {"random_state": s}).fit(X[y == 1]) for s in range(10)]
    assert np.mean([m.match(X[y != 1]).mean() for m in models]) == pytest.approx(0.868, abs=0.04)
    assert np.mean([len(m.detectors_) for m in models]) == pytest.approx(127, rel=0.3)


def test_detectors_are_shown_in_the_users_units():
    table = pd.DataFrame(ring(100) * [1_000, 1], columns=["mass", "share"])
    model = PositiveSelection(random_state=0).fit(table)
    masses = sorted(line["centre"]["mass"] for line in model.detector_table())
    assert_allclose(masses, np.sort(table["mass"]))


def test_the_plot_shows_detectors_and_rows_in_the_users_units():
    table = pd.DataFrame(ring(100) * [1_000, 1], columns=["cost in $", "$_{"])
    model = VDetector(30, random_state=0).fit(table)
    figure = plot_detectors(model, table)
    figure.draw_without_rendering()
    _, centres, rows = figure.axes[0].collections
    assert_allclose(rows.get_offsets(), table)
    assert_allclose(centres.get_offsets()[0], list(model.detector_table()[0]["centre"].values()))
    with pytest.raises(InputError, match="two columns"):
        plot_detectors(VDetector(5).fit(table.assign(third=table["$_{"] ** 2)))


def test_artificial_anomalies_keep_their_distance():
    made = artificial_anomalies(ring(200), 300, np.random.default_rng(0), radius=0.1)
    assert len(made) == 300
    assert cdist(made, ring(200)).min() > 0.1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NegativeSelection(metric="cosine"), "metric must be"),
        (NegativeSelection(metric="hamming", n_moves=2), "cannot move"),
        (NegativeSelection(bounds=(0, 0.1)), "outside `bounds`"),
        (VDetector(coverage=1), "coverage"),
        (PositiveSelection(n_neighbors=0), "n_neighbors"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(ring(50))


@pytest.mark.filterwarnings("ignore:.*detectors")
@pytest.mark.parametrize("kind", [NegativeSelection, VDetector])
def test_the_rate_holds_in_many_columns_whatever_the_seed(kind):
    for seed in range(2, 8):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(1_350, 6)) @ rng.normal(size=(6, 300))
        rows += rng.normal(size=rows.shape)
        model = kind(100, false_alarm_rate=0.05, random_state=seed).fit(rows[:350])
        assert np.mean(model.predict(rows[350:]) == -1) < 0.08

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from nonself import ImmuneDetector, InputError, load
from nonself.detectors.immune import binding


def correlated(n_rows, seed, width=6):
    mixing = np.random.default_rng(99).normal(size=(width, width))
    return np.random.default_rng(seed).normal(size=(n_rows, width)) @ mixing


def fitted(rows, **settings):
    return ImmuneDetector(random_state=0, **settings).fit(rows)


@pytest.fixture(scope="module")
def model():
    return fitted(correlated(3000, 0))


def test_it_beats_isolation_forest_on_breast_cancer():
    X, benign = load_breast_cancer(return_X_y=True)
    train = np.flatnonzero(benign)[::2]
    test = np.setdiff1d(np.arange(len(X)), train)
    ours, forest = (
        roc_auc_score(benign[test], peer.fit(X[train]).score_samples(X[test]))
        for peer in (ImmuneDetector(random_state=0), IsolationForest(random_state=0))
    )
    assert ours > forest > 0.9


@pytest.mark.parametrize(("n_rows", "n_fits"), [(120, 25), (1500, 12), (25_000, 1)])
@pytest.mark.parametrize("shape", [np.asarray, np.exp])
@pytest.mark.thorough(every=2)
def test_new_normal_rows_get_the_chosen_rate(n_rows, n_fits, shape):
    fresh = shape(correlated(10_000, 1000))
    p_values = [fitted(shape(correlated(n_rows, seed))).p_values(fresh) for seed in range(n_fits)]
    for rate in (0.01, 0.05):
        error = np.sqrt(rate / (n_fits * min(n_rows, 5000)))
        assert rate / 2 < np.mean(np.array(p_values) <= rate) < rate + 3 * error


def test_the_rate_changes_without_refitting():
    model, fresh = fitted(correlated(400, 0)), correlated(2000, 1)
    for rate in (0.004, 0.01, 0.2):
        model.set_params(false_alarm_rate=rate)
        assert_array_equal(model.predict(fresh) == -1, model.p_values(fresh) <= rate)


def test_few_rows_raise_the_automatic_rate_and_refuse_an_explicit_one():
    assert fitted(correlated(39, 0)).false_alarm_rate_ == 1 / 40
    with pytest.raises(InputError, match="at least 99 normal rows"):
        fitted(correlated(39, 0), false_alarm_rate=0.01)


@pytest.mark.parametrize(
    "setting",
    [{"suspect_share": 5}, {"n_cells": 1}, {"n_cells": 5000}, {"lifespan": 0}, {"n_jobs": 0}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        fitted(correlated(50, 0), **setting)


def test_the_model_stops_growing_and_keeps_a_rare_cluster(tmp_path):
    rng = np.random.default_rng(0)
    sizes = []
    for n_rows in (30_000, 150_000):
        model = fitted(np.vstack([rng.normal(size=(n_rows, 4)), rng.normal(9, 0.1, (20, 4))]))
        assert (model.predict(rng.normal(9, 0.1, (100, 4))) == 1).mean() > 0.9
        assert (model.predict(rng.normal(-9, 0.1, (100, 4))) == -1).all()
        model.save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_the_kernel_finds_the_nearest_cell_that_brute_force_finds(model):
    repertoire = model.reference_.portrait.repertoire
    points = model.reference_.points(correlated(500, 1)).clip(*repertoire.bounds[:2])
    exact = cdist(points, repertoire.cells).min(axis=1)
    cells = repertoire.measure(points)[:, binding.CELL].astype(int)
    found = np.linalg.norm(points - repertoire.cells[cells], axis=1)
    assert np.isclose(found, exact, rtol=1e-3).mean() > 0.9
    assert (found > exact * 0.999).all()


def test_units_do_not_matter(model):
    units, rows = np.logspace(-9, 9, 6), correlated(300, 1)
    scaled = fitted((correlated(3000, 0) + 50) * units).score_samples((rows + 50) * units)
    assert np.corrcoef(scaled, model.score_samples(rows))[0, 1] > 0.99


def test_scores_ignore_batches_threads_and_concurrent_calls(model):
    rows = correlated(100_000, 1)
    rows[::7, 2] = np.nan
    whole = model.score_samples(rows)
    assert_array_equal(model.score_samples(rows[::-1])[::-1], whole)
    assert_array_equal(model.score_samples(rows[7:8]), whole[7:8])
    threaded = fitted(correlated(3000, 0), n_jobs=3)
    with ThreadPoolExecutor(3) as pool:
        for scores in pool.map(threaded.score_samples, [rows] * 3):
            assert_array_equal(scores, whole)


@pytest.mark.parametrize("n_rows", [20, 9_000])
@pytest.mark.parametrize("has_kinds", [False, True])
def test_a_table_held_by_column_is_assessed_as_its_rows_are(has_kinds, n_rows):
    rows, rng = correlated(9_000, 0), np.random.default_rng(0)
    rows[:, 5] = rng.integers(3, size=len(rows))
    rows[:, 0] += 4 * rows[:, 5]
    model = ImmuneDetector(random_state=0, roles={"x5": "category"} if has_kinds else None)
    model.fit(rows[:600]).teach(rows[:5] + 9 * np.eye(6)[1], "leak")
    rows = rows[-n_rows:].copy()
    rows[::7, 2], rows[::5, 1] = np.nan, 20
    by_row = model.schema_.read(rows)
    assert by_row.flags.c_contiguous
    wanted = model._assess(rows, by_row, model._score(by_row))
    for table in (np.asfortranarray(rows), pd.DataFrame(rows), np.repeat(rows, 2, 1)[:, ::2]):
        for name, cells in model.assess(table).items():
            assert_array_equal(cells, wanted[name])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_score_with_threads():
    model, rows = fitted(correlated(300, 0), n_jobs=2), correlated(100_000, 1)
    whole = model.score_samples(rows)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.score_samples, [rows]).get(60), whole)


@pytest.mark.parametrize("taught", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_value_pushed_further_out_never_looks_more_normal(seed, taught):
    rng = np.random.default_rng(seed)
    train = np.column_stack([np.exp(correlated(500, seed)), rng.random(500) < 0.1, np.ones(500)])
    model = fitted(train)
    if taught:
        model.teach(train[:8] * 50, "fault")
    steps = np.append(np.logspace(-6, 300, 80), np.inf)
    for column in range(train.shape[1]):
        for edge, sign in ((train[:, column].max(), 1), (train[:, column].min(), -1)):
            rows = np.tile(train[rng.integers(500)] * rng.uniform(0.5, 2, 8), (len(steps), 1))
            rows[:, column] = edge + sign * steps
            scores = model.score_samples(rows)
            assert np.isfinite(scores).all()
            assert (np.diff(scores) <= 1e-6 * np.abs(scores[1:])).all()
            assert model.predict(rows[-1:]) == -1


def plant(n_rows, seed):
    rng = np.random.default_rng(seed)
    load = rng.uniform(10, 90, n_rows)
    return pd.DataFrame(
        {
            "load": load,
            "heat": 300 + 2 * load + rng.normal(0, 2, n_rows),
            "flow": 1000 * load + rng.normal(0, 900, n_rows),
            "noise": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "shift": rng.choice(["day", "night"], n_rows),
            "volts": 230,
        }
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"heat": 450.0}, 340), ({"shift": "holiday"}, "day"), ({"volts": 231}, 230)],
)
def test_an_alarm_names_its_column_with_the_value_seen_and_expected(change, expected):
    model = fitted(plant(2000, 0))
    usual = {"load": 20, "heat": 340, "flow": 20_000, "noise": 0, "shift": "day", "volts": 230}
    rows = pd.DataFrame([usual, usual | change])
    assert model.diagnose(rows).tolist() == ["normal", "unknown"]
    first = model.explain(rows)[1][0]
    assert (first.column, first.seen) == next(iter(change.items()))
    if isinstance(expected, str):
        assert first.expected in ("day", "night")
    else:
        assert_allclose(first.expected, expected, rtol=0.03)


def test_reasons_do_not_depend_on_the_batch():
    model, rows = fitted(plant(500, 0)), plant(30, 1).assign(heat=470.0)
    assert model.explain(rows) == [model.explain(rows[at : at + 1])[0] for at in range(30)]


def test_a_usual_gap_is_no_alarm():
    rows = plant(1000, 1).assign(noise=np.nan)
    assert (fitted(plant(2000, 0)).predict(rows) == -1).mean() < 0.02


def test_tied_rows_raise_no_alarm_and_a_new_combination_does():
    rows = np.tile([[0, 0, 1], [1, 1, 0], [1, 0, 0]], (100, 1))
    model = fitted(rows)
    assert (model.predict(rows) == 1).all()
    assert model.predict([[0, 1, 1]]) == -1


def test_a_wide_table_shows_its_one_wrong_column():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 300)) + rng.normal(0, 0.1, (400, 300))
    model, odd = fitted(rows[1:]), rows[:1].copy()
    odd[0, 77] += 40
    assert model.predict(odd) == -1
    assert model.explain(odd)[0][0].column == "x77"


def test_rounding_does_not_move_rows_past_their_equals_in_a_saved_model(tmp_path):
    rows = np.random.default_rng(0).binomial(1, [0.5, 0.3, 0.2], (3000, 3)).astype(float)
    fitted(rows).save(tmp_path / "model")
    calibration = load(tmp_path / "model").calibration_
    scores = np.unique(calibration.scores)
    rounded = scores * (1 + 3e-6) + 1e-7
    assert (calibration.p_values(rounded) == calibration.p_values(scores)).all()
    assert (rounded > calibration.threshold(0.01)).sum() == (
        scores > calibration.threshold(0.01)
    ).sum()


@pytest.mark.parametrize("learn", ["fit", "scan"])
def test_folds_learned_side_by_side_give_the_same_model(learn):
    rows = np.random.default_rng(0).lognormal(size=(1_300, 40))
    models = [ImmuneDetector(n_jobs=n_jobs, random_state=0) for n_jobs in (None, 3)]
    for model in models:
        getattr(model, learn)(rows)
    assert np.array_equal(*(model.score_samples(rows) for model in models))
    assert np.array_equal(*(model.calibration_.scores for model in models))

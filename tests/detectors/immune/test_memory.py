import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

import nonself
from nonself import ImmuneDetector, InputError
from nonself.base.lessons import ROWS_PER_LABEL


def cluster(n_rows, seed, axis=0, shift=0.0):
    rows = np.random.default_rng(seed).normal(size=(n_rows, 6))
    rows[:, axis] += shift
    return rows


@pytest.fixture
def model():
    return ImmuneDetector(random_state=0).fit(cluster(1000, 0))


def share(model, rows, verdict):
    return (model.diagnose(rows) == verdict).mean()


def test_taught_kinds_are_named_and_a_new_kind_is_unknown(model):
    model.teach(cluster(8, 1, 0, 10), "leak").teach(cluster(8, 2, 1, 10), ["jam"] * 8)
    assert model.taught_ == {"jam": 8, "leak": 8}
    assert share(model, cluster(300, 3, 0, 10), "leak") > 0.9
    assert share(model, cluster(300, 4, 1, 10), "jam") > 0.9
    assert share(model, cluster(300, 5, 2, -10), "unknown") > 0.98


def test_a_mild_kind_does_not_lend_its_name_to_another_way_of_being_odd(model):
    model.teach(cluster(4, 1, 0, 4), "leak")
    assert share(model, cluster(300, 2, 1, 4), "leak") < 0.1


def test_teaching_sharpens_the_scores(model):
    rows, normal = np.vstack([cluster(500, 1), cluster(500, 2, 0, 2.5)]), np.arange(1000) < 500
    before = roc_auc_score(normal, model.score_samples(rows))
    model.teach(cluster(10, 3, 0, 2.5), "wear")
    assert roc_auc_score(normal, model.score_samples(rows)) > before + 0.05


@pytest.mark.parametrize("n_taught", [1, 10, 200])
def test_the_rate_holds_after_teaching(n_taught):
    rates = []
    for seed in range(10):
        model = ImmuneDetector(0.05, random_state=seed).fit(cluster(400, seed))
        model.teach(cluster(n_taught, 50 + seed, 0, 2), "wear")
        rates.append((model.predict(cluster(3000, 100)) == -1).mean())
    assert 0.025 < np.mean(rates) < 0.06


def test_teaching_normal_silences_its_like_and_nothing_else(model):
    model.teach(cluster(10, 1, 0, 10), "normal")
    assert share(model, cluster(10, 1, 0, 10), "normal") == 1
    assert share(model, cluster(300, 2, 0, 10), "normal") > 0.9
    assert share(model, cluster(300, 3, 1, 10), "unknown") > 0.98
    assert share(model, cluster(300, 4, 0, 10) + np.eye(6)[1] * 12, "unknown") > 0.98


def test_a_new_category_taught_as_normal_does_not_silence_another():
    table = pd.DataFrame(cluster(500, 0)[:, :2], columns=["a", "b"])
    model = ImmuneDetector(random_state=0).fit(table.assign(site=["north", "south"] * 250))
    rows = pd.DataFrame({"a": 0.0, "b": 0.0, "site": ["east", "west"]})
    assert model.teach(rows[:1], "normal").diagnose(rows).tolist() == ["normal", "unknown"]


def test_a_row_taught_again_takes_its_newest_label(model):
    rows = cluster(3, 1, 0, 10)
    rows[0, 3] = np.nan
    model.teach(rows, "leak")
    for label, verdict in [("jam", "jam"), (" Normal", "normal"), ("LEAK", "leak")]:
        assert model.teach(rows[:1], label).diagnose(rows).tolist() == [verdict, "leak", "leak"]
    assert model.taught_ == {"leak": 3}


def test_memory_is_bounded_and_old_lessons_survive(model):
    model.teach(cluster(5, 1, 0, 10), "leak")
    for seed in range(3):
        model.teach(cluster(2000, seed, 1, 10), "jam")
    assert model.taught_ == {"jam": ROWS_PER_LABEL, "leak": 5}
    assert share(model, cluster(200, 2, 0, 10), "leak") > 0.85


def test_forgetting_restores_the_model(model):
    rows = cluster(100, 2, 0, 3)
    before = model.p_values(rows)
    assert_array_equal(model.teach(rows[:5], "leak").forget("leak").p_values(rows), before)
    with pytest.raises(InputError, match="never taught"):
        model.forget("leak")


@pytest.mark.parametrize("labels", [["a"], ["a", None], ["a", "unknown"]])
def test_bad_labels_are_refused_and_change_nothing(model, labels):
    with pytest.raises(InputError):
        model.teach(cluster(2, 1, 0, 10), labels)
    assert model.taught_ == {}


def test_a_loaded_model_is_taught_as_the_original_is(model, tmp_path):
    model.teach(cluster(4, 1, 0, 10), ["leak", "leak", "jam", "normal"]).save(tmp_path / "model")
    loaded, rows = nonself.load(tmp_path / "model"), cluster(200, 2, 0, 5)
    assert_array_equal(loaded.score_samples(rows), model.score_samples(rows))
    for each in (loaded, model):
        each.teach(rows[:3], "wear")
    assert_array_equal(loaded.p_values(rows), model.p_values(rows))


def test_a_training_row_can_be_taught_as_an_anomaly():
    rows = cluster(60, 0)
    assert ImmuneDetector(random_state=0).fit(rows).teach(rows[:1], "x").diagnose(rows[:1]) == "x"


def spikes(n_rows, seed, size):
    """Rows that are far out in one column, and far from each other in the rest."""
    rows = np.random.default_rng(seed).normal(size=(n_rows, 30))
    rows[:, 0] = size
    return rows


def test_false_alarms_excuse_the_same_evidence_and_no_other():
    model = ImmuneDetector(random_state=0).fit(np.random.default_rng(0).normal(size=(1500, 30)))
    assert share(model, spikes(200, 2, 8), "unknown") > 0.98
    model.teach(spikes(10, 1, 8), "normal")
    assert share(model, spikes(200, 2, 8), "normal") > 0.9
    for other in (spikes(200, 3, -8), spikes(200, 4, 8)[:, ::-1], spikes(200, 5, 80)):
        assert share(model, other, "unknown") > 0.98


def test_the_rate_holds_after_false_alarms_are_taught():
    rates = []
    for seed in range(10):
        model, seen = (
            ImmuneDetector(0.05, random_state=seed).fit(cluster(400, seed)),
            cluster(600, 50),
        )
        model.teach(seen[model.predict(seen) == -1], "normal")
        rates.append((model.predict(cluster(3000, 100)) == -1).mean())
    assert 0.025 < np.mean(rates) < 0.06

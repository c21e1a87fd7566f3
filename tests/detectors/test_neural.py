import numpy as np
import pandas as pd
import pytest

from nonself.detectors import NeuralDetector


def machines(seed, n_rows):
    rng = np.random.default_rng(seed)
    load = rng.uniform(0, 100, n_rows)
    heat = 2 * load + rng.normal(0, 3, n_rows)
    return pd.DataFrame({"load": load, "heat": heat, "hum": rng.normal(size=n_rows)})


@pytest.fixture(scope="module")
def model():
    return NeuralDetector(false_alarm_rate=0.05, random_state=0).fit(machines(0, 2_000))


def test_the_false_alarm_rate_holds():
    models = (NeuralDetector(false_alarm_rate=0.05, n_steps=100, random_state=s) for s in range(4))
    answers = [model.fit(machines(0, 2_000)).predict(machines(1, 4_000)) for model in models]
    assert 0.03 < np.mean(np.array(answers) == -1) < 0.07


def test_a_broken_tie_between_columns_is_flagged_and_blamed(model):
    odd = machines(2, 400).query("load < 25").assign(heat=150.0)
    assert np.mean(model.predict(odd) == -1) > 0.95
    assert {reasons[0].column for reasons in model.explain(odd)} <= {"load", "heat"}


def test_a_value_pushed_further_out_never_looks_more_normal(model):
    rows = pd.DataFrame({"load": 50.0, "heat": 100.0, "hum": np.geomspace(5, 1e9, 30)})
    assert (np.diff(model.score_samples(rows)) <= 0).all()

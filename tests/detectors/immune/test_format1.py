"""A detector of format 1 is learned again when it is opened, and loses nothing.

`format1_large.nonself` and its verdicts were written by running this file under release 0.1.0.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nonself

LARGE = Path(__file__).with_name("format1_large.nonself")
TESTS = Path(__file__).parents[2]


def machines(n_rows, seed, heat=0, hum=0):
    rng = np.random.default_rng(seed)
    line, load = rng.integers(4, size=n_rows), rng.uniform(10, 90, n_rows)
    return pd.DataFrame(
        {
            "line": np.array(list("ABCD"))[line],
            "load": load.round(1),
            "heat": (2 * load + 10 * line + rng.normal(heat, 2, n_rows)).round(1),
            "hum": np.where(rng.random(n_rows) < 0.03, np.nan, rng.normal(hum, 1, n_rows).round(2)),
        }
    )


def lessons():
    rows = pd.concat([machines(30, 2, heat=60), machines(30, 3, hum=12).dropna()])
    labels = ["overheating"] * 30 + ["rattle"] * (len(rows) - 30)
    return pd.concat([rows, machines(3, 4).assign(line="E")]), labels + ["normal"] * 3


def later():
    return pd.concat(
        [machines(3000, 5), machines(200, 6, heat=60), machines(200, 7, hum=12).dropna()]
    )


def opened(path):
    with pytest.warns(UserWarning, match="learned again") as said:
        model = nonself.load(path)
    assert len(said) == 1
    return model


def test_a_large_taught_model_keeps_its_verdicts_rate_lessons_and_ages(tmp_path):
    model, before = opened(LARGE), LARGE.with_suffix(".txt").read_text().split()
    verdicts = model.diagnose(later())
    initials = np.array([verdict[0] for verdict in verdicts])
    stays = initials == np.array(list("".join(before)))
    assert min(stays[:3000].mean(), stays[3000:].mean()) >= 0.95
    assert 0.01 < np.mean(verdicts[:3000] != "normal") < 0.03
    rows, labels = lessons()
    assert model.diagnose(rows).tolist() == labels
    assert (model.false_alarm_rate, model.lifespan, model.n_first_rows_) == (0.02, 50_000, 25_000)
    assert set(model.reference_.ages) == {0, 4000}
    model.save(tmp_path / "model")
    assert_array_equal(nonself.load(tmp_path / "model").diagnose(later()), verdicts)


def test_a_small_model_knows_its_lessons_and_its_normal_rows():
    model = opened(TESTS / "formats" / "1" / "ImmuneDetector.nonself")
    confirmed, normal = (
        pd.read_csv(TESTS.parent / "examples" / f"pumps-{name}.csv")
        for name in ("confirmed", "normal")
    )
    assert model.diagnose(confirmed).tolist() == [*confirmed["label"][:-1], "normal"]
    assert np.mean(model.predict(normal[100:]) == -1) < 0.05


if __name__ == "__main__":
    model = nonself.ImmuneDetector(0.02, random_state=0, lifespan=50_000).fit(machines(25_000, 0))
    model.partial_fit(machines(4000, 1)).teach(*lessons()).save(LARGE)
    initials = "".join(verdict[0] for verdict in model.diagnose(later()))
    lines = (initials[start : start + 100] for start in range(0, len(initials), 100))
    LARGE.with_suffix(".txt").write_text("\n".join(lines) + "\n")

"""`nonself score` applies whatever a model file holds."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nonself import classifiers, detectors, fuzzy
from nonself.persist import archive

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.usefixtures("examples")


@pytest.mark.parametrize(
    ("package", "kind", "target"),
    [
        (classifiers, "ClonalClassifier", "label"),
        (fuzzy, "FuzzyRuleClassifier", "label"),
        (fuzzy, "FuzzyRuleRegressor", "power"),
    ],
)
def test_a_model_with_a_target(run, refuse, package, kind, target):
    table, new = pl.read_csv("pumps-labelled.csv"), pl.read_csv("pumps-new.csv")
    model = getattr(package, kind)(random_state=0).fit(table.drop("label", "power"), table[target])
    model.save("m.nonself")
    summary = run("score", "m.nonself", "pumps-new.csv", "-o", "s.csv", "--json").json
    expected = model.predict(new)
    np.testing.assert_array_equal(pl.read_csv("s.csv")["verdict"], expected)
    if target == "label":
        assert summary["verdicts"] == dict(
            zip(*np.unique(expected, return_counts=True), strict=True)
        )
    assert kind in refuse("score", "m.nonself", "pumps-new.csv", "--false-alarm-rate", "5%")


def test_a_fuzzy_system(run):
    system = fuzzy.read_system(EXAMPLES / "climate.fcl")
    archive.save(system, "m.nonself")
    run("score", "m.nonself", "climate-readings.csv", "-o", "s.csv")
    for name, cells in system.assess(pl.read_csv("climate-readings.csv")).items():
        np.testing.assert_array_equal(pl.read_csv("s.csv")[name], cells)


def test_ordered_rows_are_scored_together(run):
    model = detectors.DendriticCells().fit(pl.read_csv("pumps-normal.csv"))
    model.save("m.nonself")
    new = pl.read_csv("pumps-new.csv")
    Path("parts").mkdir()
    new[:70].write_csv("parts/1.csv")
    new[70:].write_csv("parts/2.csv")
    run("score", "m.nonself", "parts", "-o", "s.csv")
    np.testing.assert_array_equal(pl.read_csv("s.csv")["score"], -model.score_samples(new))


def test_a_model_of_firms_is_applied_as_by_distress_predict(run):
    statements = EXAMPLES / "statements.xlsx"
    run("distress", "fit", statements, "-o", "m.nonself", "--refit", "zmijewski")
    arguments = "m.nonself", statements, "-o", "-", "--base-rate", "2%"
    assert run("score", *arguments).out == run("distress", "predict", *arguments).out != ""

"""A model file that a release saved opens in every later one, and answers as it did.

Run this file to save a model of each kind that the current format still lacks.
"""

import json
from functools import cached_property
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nonself
from nonself.persist import archive
from nonself.persist.storable import MODELS, Storable

FOLDER = Path(__file__).parent / "formats"
EXAMPLES = Path(__file__).parents[1] / "examples"
PACKAGES = dict(reversed(place.split(".")) for place in MODELS.values())
SAVED = sorted(FOLDER.glob("*/*.nonself"))

# Their score has changed, and tests/detectors/immune/test_format1.py says what must stay.
RELEARNED = [FOLDER / "1" / f"{name}.nonself" for name in ("ImmuneDetector", "EarlyWarning-sound")]

# Settings keep the files small, or reach parts that the defaults do not store.
CASES = {kind: {} for kind in PACKAGES} | {
    "NegativeSelection": {"n_detectors": 20, "metric": "mahalanobis"},
    "VDetector": {"n_detectors": 20, "metric": "hamming"},
    "NeuralDetector": {"n_steps": 20},
    "SelfOrganizingMap": {"shape": (4, 4)},
    "NSSOM": {"shape": (6, 6)},
    "SelectionCascade": {"n_candidates": 50},
    "ClassifierSystem": {"population_size": 50, "max_rules": 4},
    "ImmuneClassifier": {"n_lineages": 2, "n_receptors": 2},
    "FuzzyRuleClassifier-paper": {"scheme": "paper", "max_evaluations": 100},
    "FuzzyRuleRegressor": {"order": 1},
    "SequenceDetector-chunks": {"matching": "r-chunk"},
    "SequenceDetector-contiguous": {"matching": "r-contiguous"},
    "SequenceDetector-hamming": {"matching": "hamming", "n_detectors": 50},
    "EarlyWarning-rules": {"rules": True},
    "EarlyWarning-sound": {},
}
SINCE_FORMAT_2 = {
    "EarlyWarning-risky": {"risky": {"current ratio": "low"}},
    "ImmuneDetector-log": {"time": "time", "entity": "pump"},
}
CASES |= SINCE_FORMAT_2


def answer(model, rows):
    if isinstance(model, nonself.bayes.Network):
        return {node: list(states.values()) for node, states in model.posteriors(rows).items()}
    return {name: list(cells) for name, cells in model.assess(pd.DataFrame(rows)).items()}


def assert_same(answers, expected, **tolerance):
    for name, cells in expected.items():
        if isinstance(cells[0], float):
            cells = pytest.approx(cells, nan_ok=True, **tolerance)
        assert answers[name] == cells, name


@pytest.mark.parametrize("folder", sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)
def test_every_kind_is_saved_in_each_format(folder):
    too_new = SINCE_FORMAT_2.keys() if folder.name == "1" else set()
    assert {path.stem for path in folder.glob("*.nonself")} >= CASES.keys() - too_new


def attributes(value, trail=""):
    """The way to every public attribute of `value` and of its parts."""
    if isinstance(value, Storable):
        for name, item in vars(value).items():
            if name[0] != "_" and not isinstance(getattr(type(value), name, 0), cached_property):
                yield f"{trail}.{name}"
                yield from attributes(item, f"{trail}.{name}")
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from attributes(item, trail)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back_whole(case, tmp_path):
    model, rows = build(case)
    rows = rows if isinstance(rows, dict) else rows.to_dict("list")
    model.save(tmp_path / "model")
    loaded = nonself.load(tmp_path / "model")
    assert set(attributes(loaded)) == set(attributes(model))
    assert_same(answer(loaded, rows), answer(model, rows), rel=1e-12)


@pytest.mark.parametrize(
    "path",
    [path for path in SAVED if path not in RELEARNED],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_saved_model_answers_as_it_did(path):
    saved = json.loads(path.with_suffix(".json").read_text("utf-8"))
    assert_same(answer(nonself.load(path), saved["rows"]), saved["answers"], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("kind", ["ImmuneDetector", "NSSOM"])
def test_a_saved_detector_keeps_its_lessons_and_learns_more(kind):
    model = nonself.load(FOLDER / "1" / f"{kind}.nonself")
    confirmed = pd.read_csv(EXAMPLES / "pumps-confirmed.csv")
    racing = confirmed[:1].assign(speed=9_000)
    model.teach(racing, ["racing"])
    assert {"bearing", "racing"} <= set(model.diagnose(pd.concat([confirmed, racing])))


def build(case):
    """A fitted model, and some rows to ask it about."""
    name = case.partition("-")[0]
    kind = getattr(import_module(f"nonself.{PACKAGES[name]}"), name)
    if name == "Network":
        return kind.read(EXAMPLES / "burglary.bif"), {"Neighbour": "yes"}
    if name == "FuzzySystem":
        system = nonself.fuzzy.read_system(EXAMPLES / "climate.fcl")
        return system, pd.read_csv(EXAMPLES / "climate-readings.csv")
    model = kind(**CASES[case], random_state=0)
    if case == "ImmuneDetector-log":
        normal, new = (pd.read_csv(EXAMPLES / f"plant-{x}.csv") for x in ("normal", "new"))
        return model.fit(normal[-600:]), new[:12]
    if name == "SequenceDetector":
        normal, new = (pd.read_csv(EXAMPLES / f"visits-{x}.csv") for x in ("normal", "new"))
        return model.fit(normal[["events"]][:40]), new[["events"]][:8]
    if PACKAGES[name] == "distress":
        firms = nonself.io.read_table(EXAMPLES / "statements.xlsx").to_pandas()[:100]
        failed = firms.pop("Failed").eq("yes") & (not case.endswith(("sound", "risky")))
        return model.fit(firms, failed), firms[:8]
    table = pd.read_csv(EXAMPLES / "pumps-normal.csv")[:100]
    confirmed = pd.read_csv(EXAMPLES / "pumps-confirmed.csv")
    model.fit(table, table["flow"] if name.endswith("Regressor") else table["flow"] > 50)
    if hasattr(model, "teach"):
        model.teach(confirmed, [*confirmed["label"][:-1], "normal"])
    return model, pd.concat([table[:3].assign(power=np.nan), confirmed.drop(columns="label")])


if __name__ == "__main__":
    for case in CASES:
        path = FOLDER / str(archive.FORMAT) / f"{case}.nonself"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            model, rows = build(case)
            rows = rows if isinstance(rows, dict) else rows.to_dict("list")
            answers = answer(model, rows)
            answers.pop("reasons", None)  # their wording is free to change
            model.save(path)
            saved = json.dumps({"rows": rows, "answers": answers}, default=np.generic.item)
            path.with_suffix(".json").write_text(saved + "\n", "utf-8")

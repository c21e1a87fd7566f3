"""Batches, incidents, teaching, updating and the model file, on the example plant."""

import copy

import numpy as np
import polars as pl
import pytest

import nonself
from nonself.checks.errors import InputError
from nonself.detectors.ordered import IncidentLog, OutOfOrder, number_incidents, suggest_time
from nonself.detectors.ordered.wording import manner_of

FAULTS = [
    ("P2", "2026-06-15 09", "vibration"),
    ("P1", "2026-06-16 14", "frozen"),
    ("P3", "2026-06-17 01", "time of day"),
    ("P2", "2026-06-18 19", "silent for 5.25 h"),
    ("P1", "2026-06-19 06", "vibration"),
]


def same(one, other):
    assert one["score"] == pytest.approx(other["score"], rel=1e-4)
    for name in one.keys() - {"score", "p_value", "confidence"}:
        assert one[name].tolist() == other[name].tolist()


def test_the_planted_faults_are_the_incidents(fitted, plant):
    found = fitted.incidents(plant[1])
    lines = list(zip(found["entity"], found["start"], found["reasons"], strict=True))
    for pump, hour, words in FAULTS:
        assert any(a == pump and b.startswith(hour) and words in c for a, b, c in lines)
    assert len(lines) <= len(FAULTS) + 3
    assessed = fitted.assess(plant[1])
    first = assessed["reasons"][assessed["incident"] == 1]
    below = [text.parts[0] for text in first if text.parts[0].seen < text.parts[0].expected]
    manners = {manner_of(reason) for reason in below}  # as the shift dies away
    assert "too high" in manners and "too low" not in manners
    assert np.bincount(assessed["incident"])[1:].tolist() == found["rows"].tolist()
    assert ((assessed["incident"] > 0) == (fitted.predict(plant[1]) < 0)).all()


@pytest.mark.parametrize("size", [7, 500])
def test_batches_give_the_answers_of_one_table(fitted, plant, size):
    stream, log, parts = fitted.stream(), IncidentLog(fitted), []
    for batch in [plant[1][:0], *plant[1].iter_slices(size)]:
        parts.append(stream.assess(batch))
        log.add(batch, parts[-1])
    same(
        {name: np.concatenate([p[name] for p in parts]) for name in parts[0]},
        fitted.assess(plant[1]),
    )
    same(log.table(), fitted.incidents(plant[1]))
    assert log.entities()["alarms"].sum() == log.table()["rows"].sum()


def test_a_row_at_a_time_and_no_look_ahead(fitted, plant):
    stream = fitted.stream()
    scores = [stream.assess(row)["score"][0] for row in plant[1][:200].iter_rows(named=True)]
    assert scores == pytest.approx(fitted.assess(plant[1])["score"][:200], rel=1e-4)


def test_the_order_of_a_table_and_rows_logged_twice_change_nothing(fitted, plant):
    scores, size = fitted.score_samples(plant[1]), plant[1].height
    shuffled = np.random.default_rng(0).permutation(size)
    by_pump = plant[1]["pump"].to_numpy().argsort(kind="stable")
    for rows in (np.arange(size)[::-1], shuffled, by_pump, np.arange(size).repeat(2)):
        again = fitted.score_samples(plant[1][rows])
        is_first = np.append(True, np.diff(rows) != 0)
        assert again[is_first] == pytest.approx(scores[rows][is_first], rel=1e-4)


def test_batches_that_go_back_are_refused_or_counted(fitted, plant):
    strict, lenient = fitted.stream(), fitted.stream(take_late=True)
    for stream in (strict, lenient):
        stream.assess(plant[1][30:60])
    with pytest.raises(OutOfOrder):
        strict.assess(plant[1][:3])
    lenient.assess(plant[1][:3])
    assert lenient.n_late == 3


def test_a_saved_model_carries_on(fitted, plant, tmp_path):
    detector, whole = copy.copy(fitted), fitted.score_samples(plant[1])
    stream = detector.stream()
    stream.assess(plant[1][:150])
    stream.keep()
    detector.save(tmp_path / "model")
    loaded = nonself.load(tmp_path / "model")
    assert loaded.score_samples(plant[1][150:]) == pytest.approx(whole[150:], rel=1e-4)
    assert "silent" in loaded.assess(plant[1][900:])["reasons"][0]
    assert "silent" not in fitted.assess(plant[1][900:])["reasons"][0]


def test_an_entity_that_never_comes_back(fitted, plant):
    found = fitted.incidents(
        plant[1].filter((pl.col("pump") != "P3") | (pl.col("time") < "2026-06-19"))
    )
    last = {name: cells[-1] for name, cells in found.items()}
    assert (last["entity"], last["start"], last["rows"]) == ("P3", "2026-06-18 23:45", 0)
    assert "silent for 24 h" in last["reasons"]


def test_teaching_an_incident_names_or_silences_its_like(fitted, plant, tmp_path):
    def lasting(detector):
        found = detector.incidents(plant[1])
        return found["verdict"][found["rows"] > 10].tolist()

    detector = copy.copy(fitted)
    found = detector.incidents(plant[1])
    first = found["incident"][found["rows"] > 10][0]
    detector.teach_incident(plant[1], first, "Bearing").partial_fit(plant[0][-300:])
    detector.save(tmp_path / "model")
    assert lasting(nonself.load(tmp_path / "model")) == ["Bearing", "unknown", "unknown", "Bearing"]
    assert lasting(detector.forget("bearing")) == ["unknown"] * 4
    assert lasting(copy.copy(fitted).teach_incident(plant[1], first, "normal")) == ["unknown"] * 2
    assert not fitted.taught_
    with pytest.raises(InputError, match="incident 99"):
        detector.teach_incident(plant[1], 99, "leak")


def test_update_takes_a_new_level_and_a_new_entity_as_normal(fitted, plant):
    later = pl.col("time").str.replace("2026-06", "2026-07")
    moved = plant[0].with_columns(
        later, pl.col("vibration") + 0.3, pl.col("pump").replace("P3", "P4")
    )
    assert (fitted.predict(moved[3_000:]) < 0).mean() > 0.5
    detector = copy.copy(fitted).partial_fit(moved[:3_000])
    assert (detector.predict(moved[3_000:]) < 0).mean() < 0.03


def test_a_budget_of_false_incidents(timed):
    table = timed(np.random.default_rng(0).normal(size=(288 * 60, 3)))
    detector = nonself.ImmuneDetector(time="time", false_incidents="1/day").fit(table[: 288 * 20])
    assert 10 <= len(detector.incidents(table[288 * 20 :])["rows"]) <= 40
    detector.false_incidents = "1 a week"
    assert len(detector.incidents(table[288 * 20 :])["rows"]) <= 8
    for budget, words in (("1/month", "at least 30.4 days"), ("often", "2/week")):
        detector.false_incidents = budget
        with pytest.raises(InputError, match=words):
            detector.predict(table)


def test_incident_numbers_match_a_plain_loop():
    rng = np.random.default_rng(0)
    alarms, who = rng.random(3_000) < 0.03, rng.choice(list("abc"), 3_000)
    numbers = number_incidents(alarms, who)
    assert ((numbers > 0) == alarms).all()
    for name in "abc":
        rows = np.flatnonzero(alarms[who == name])
        assert ((np.diff(numbers[who == name][rows]) > 0) == (np.diff(rows) > 30)).all()


def test_time_is_suggested_only_for_dated_dependent_rows(plant, timed):
    assert suggest_time(plant[0]) == "time"
    assert suggest_time(plant[0].drop("time")) is None
    assert suggest_time(timed(np.random.default_rng(0).normal(size=(500, 3)))) is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"time": "when"}, "no column 'when'"),
        ({"time": 3}, "time must be"),
        ({"time": "pump"}, "row 1 has 'P1'"),
        ({"time": "time", "entity": "time"}, "both"),
        ({"time": True, "false_incidents": "1/day"}, "holds dates"),
        ({"false_incidents": "1/day"}, "holds dates"),
    ],
)
def test_bad_settings(plant, settings, words):
    with pytest.raises(InputError, match=words):
        nonself.ImmuneDetector(**settings).fit(plant[0][:200])

"""The commands on rows in time."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import nonself
from nonself import workflows
from nonself.stats import sampling

EXAMPLES = Path(__file__).parents[2] / "examples"
TIMING = "--time", "time", "--entity", "pump"
RESULTS = ["verdict", "score", "reasons", "incident"]


@pytest.fixture(scope="module")
def plant_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("plant") / "plant.nonself"
    detector = nonself.ImmuneDetector(time="time", entity="pump", random_state=0)
    workflows.fit(EXAMPLES / "plant-normal.csv", detector, output=path)
    return path.read_bytes()


@pytest.fixture
def plant(examples, plant_bytes):
    Path("plant.nonself").write_bytes(plant_bytes)
    return Path("plant.nonself")


def write_parts(table, size):
    Path("parts").mkdir()
    for number, part in enumerate(table.iter_slices(size)):
        part.write_csv(f"parts/{number}.csv")
    return "parts"


def test_the_summary_leads_with_the_incidents_that_the_library_finds(run, plant):
    run("fit", "plant-normal.csv", *TIMING, "-o", "m.nonself")
    printed = run("score", "m.nonself", "plant-new.csv", "--incidents", "i.csv", "-o", "s.csv").out
    expected = nonself.load(plant).incidents(pl.read_csv("plant-new.csv"))
    found = pl.read_csv("i.csv")
    for name in ("entity", "start", "end", "rows", "reasons"):
        assert found[name].to_list() == expected[name].tolist()
    sizes = pl.read_csv("s.csv")["incident"].drop_nulls().value_counts().sort("incident")
    assert sizes["count"].to_list() == found.filter(pl.col("rows") > 0)["rows"].to_list()
    assert printed.index("incidents") < printed.index("entities")
    assert found.sort("rows")["reasons"][-1] in printed


@pytest.mark.parametrize("form", ["folder", "newest first", "pipe", "carried on"])
def test_a_log_in_pieces_scores_as_one_table(run, plant, form):
    log = pl.read_csv("plant-new.csv")
    run("score", plant, "plant-new.csv", "-o", "whole.csv")
    expected, names = pl.read_csv("whole.csv"), RESULTS
    if form == "pipe":
        command = [sys.executable, "-m", "nonself", "score", plant, "-", "-o", "s.csv"]
        subprocess.run(command, input=log.write_csv(), text=True, check=True, capture_output=True)
    elif form == "carried on":
        write_parts(log, 900)
        run("score", plant, "parts/0.csv", "--carry-on", "--false-alarm-rate", "5%")
        run("score", plant, "parts/1.csv", "-o", "s.csv")
        expected, names = expected[900:], RESULTS[:-1]
    else:
        parts = write_parts(log if form == "folder" else log.reverse(), 333)
        run("score", plant, parts, "-o", "s.csv")
        names = RESULTS if form == "folder" else RESULTS[:-1]
    scored = pl.read_csv("s.csv").sort("time", "pump")
    assert scored[names].equals(expected.sort("time", "pump")[names])


def test_a_long_log_is_learned_from_the_latest_rows_of_each_entity(examples, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1_000)
    log = pl.read_csv("plant-normal.csv")
    log = log.filter((pl.col("pump") != "P1") | (pl.col("time") < "2026-06-08")).reverse()
    detector = nonself.ImmuneDetector(time="time", entity="pump", random_state=0)
    used = workflows.fit(write_parts(log, 700), detector).sample.frame
    assert 800 < used.height < 1_200
    for (pump,), rows in log.group_by("pump"):
        mine = used.filter(pump=pump)["time"]
        assert len(mine) > 50 and mine.equals(rows["time"][: len(mine)])


def test_an_incident_is_taught_as_a_whole(run, refuse, plant):
    worst = run("score", plant, "plant-new.csv", "-o", "s.csv", "--json").json["top_incidents"][0]
    lesson = "--incident", worst["incident"], "--as", "seal"
    for log in ("plant-new.csv", "s.csv"):
        summary = run("teach", plant, log, *lesson, "-o", "t.nonself", "--json").json
        assert summary["taught"] == {"seal": worst["rows"]}
    after = run("score", "t.nonself", "plant-new.csv", "--json").json["top_incidents"]
    assert [one["verdict"] for one in after if one["peak"] == worst["peak"]] == ["seal"]
    assert "This log has 1 to" in refuse("teach", plant, "s.csv", "--incident", 999, "--as", "x")


def test_a_budget_of_false_incidents_sets_the_rate(run, plant):
    few, many = (
        run("score", plant, "plant-new.csv", "--false-incidents", budget, "--json").json
        for budget in ("1/week", "5/day")
    )
    assert few["false_alarm_rate"] < many["false_alarm_rate"]
    assert few["incidents_by_chance"] < many["incidents_by_chance"]


def test_time_is_suggested_only_for_dated_rows_that_depend_on_each_other(run, examples):
    pl.read_csv("plant-normal.csv").filter(pump="P1").write_csv("one.csv")
    assert "With --time time," in run("fit", "one.csv", "-o", "m.nonself").out
    assert "--time" not in run("fit", "pumps-normal.csv", "-o", "m.nonself").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("score pumps.nonself pumps-new.csv --incidents i.csv", "--incidents needs"),
        ("score pumps.nonself pumps-new.csv --carry-on", "fitted with --time"),
        ("teach pumps.nonself pumps-new.csv --incident 1 --as x", "fitted with --time"),
        ("teach pumps.nonself pumps-new.csv --incident 1", "--as LABEL"),
        ("scan plant-new.csv --time time --in-order", "not both"),
        ("scan plant-new.csv --time when", "no column 'when'"),
        ("fit plant-new.csv -o m --time time --method positive", "only with --method immune"),
        ("evaluate pumps-labelled.csv --time date --split random", "cannot be split at random"),
    ],
)
def test_refusals(refuse, model, arguments, words):
    assert words in refuse(*arguments.split())

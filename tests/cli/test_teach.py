import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nonself
from nonself import workflows
from nonself.workflows import models


def verdicts(run, model, table="pumps-new.csv"):
    run("score", model, table, "-o", "scored.csv")
    return dict(pl.read_csv("scored.csv").select("reading", "verdict").iter_rows())


def test_taught_kinds_are_named_and_a_new_kind_stays_unknown(run, model):
    assert run("teach", model, "pumps-confirmed.csv", "--json").json["taught"] == {
        "bearing": 3,
        "leak": 3,
    }
    found = verdicts(run, model)
    named = [found[reading] for reading in ("R0747", "R0772", "R0876", "R0816")]
    assert named == ["bearing", "bearing", "leak", "unknown"]
    assert run("teach", model, "--forget", "LEAK", "--json").json["memory"] == {"bearing": 3}
    assert "leak" not in verdicts(run, model).values()


def test_a_scored_table_with_corrected_verdicts_can_be_taught(run, model):
    verdicts(run, model)
    changes = {"R0816": "Normal ", "R0747": "bearing", "R0772": "Bearing"}
    alarms = pl.read_csv("scored.csv").filter(verdict="unknown")
    judged = pl.col("reading").replace_strict(changes, default=pl.col("verdict"))
    alarms.with_columns(verdict=judged).write_csv("judged.csv")
    before = model.read_bytes()
    summary = run("teach", model, "judged.csv", "--label", "verdict", "-o", "t.nonself", "--json")
    assert summary.json["memory"] == {"bearing": 2, "normal": 1}
    assert summary.json["unlabelled"] == alarms.height - 3
    assert model.read_bytes() == before
    assert verdicts(run, "t.nonself")["R0816"] == "normal"


def test_update_absorbs_drift_and_keeps_what_was_taught(run, model):
    summer = pl.read_csv("pumps-summer.csv")
    summer[:200].write_csv("july.csv")
    run("teach", model, "pumps-confirmed.csv")
    summary = run("update", model, "july.csv", "--json").json
    assert summary["flagged_before"] > 0.5 and summary["moved"][0].startswith("temperature")
    updated = nonself.load(model)
    assert (updated.predict(summer[200:]) < 0).mean() < 0.08
    assert updated.taught_ == {"bearing": 3, "leak": 3}


@pytest.mark.parametrize("command", ["teach", "update"])
def test_an_interrupted_change_leaves_the_old_model(run, model, monkeypatch, command):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(np, "save", interrupt)
    run(command, model, "pumps-confirmed.csv", status=130)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_what_cannot_be_taught(run, refuse, model):
    assert "--forget" in refuse("teach", model)
    assert "never taught" in refuse("teach", model, "--forget", "leak")
    assert "no column 'label'" in refuse("teach", model, "pumps-new.csv")
    assert "learned from the column" in refuse("teach", model, "pumps-new.csv", "--label", "mode")
    pl.read_csv("pumps-new.csv").with_columns(label=None).write_csv("blank.csv")
    assert "No row of blank.csv has a label" in refuse("teach", model, "blank.csv")
    run("fit", "pumps-normal.csv", "-o", model, "--method", "positive")
    for command in ("teach", "update"):
        assert "PositiveSelection, which cannot" in refuse(command, model, "pumps-confirmed.csv")


def test_na_is_a_label_on_alarms_and_none_on_the_rest_of_a_log(run, model):
    confirmed = pl.read_csv("pumps-confirmed.csv")
    confirmed.with_columns(pl.col("label").replace("leak", "NA")).write_csv("named.csv")
    rest = pl.read_csv("pumps-new.csv").with_columns(label=pl.lit("NA"))
    pl.concat([rest, confirmed], how="diagonal_relaxed").write_csv("from-r.csv")
    taught = [
        run("teach", model, table, "-o", "t.nonself", "--json").json["taught"]
        for table in ("named.csv", "from-r.csv")
    ]
    assert taught == [{"NA": 3, "bearing": 3}, {"bearing": 3, "leak": 3}]


def test_changes_made_at_once_all_count(model, monkeypatch):
    confirmed, before = pl.read_csv("pumps-confirmed.csv"), set(Path().iterdir())
    save = models.save
    monkeypatch.setattr(models, "save", lambda *given: (time.sleep(0.1), save(*given)))
    with ThreadPoolExecutor(7) as pool:
        jobs = [pool.submit(workflows.update, model, "pumps-summer.csv")] + [
            pool.submit(workflows.teach, model, confirmed[at].with_columns(label=pl.lit(name)))
            for at, name in enumerate("abcdef")
        ]
    changed = nonself.load(model)
    assert all(job.result() for job in jobs) and changed.taught_ == dict.fromkeys("abcdef", 1)
    assert (changed.predict(pl.read_csv("pumps-summer.csv")) < 0).mean() < 0.1
    assert set(Path().iterdir()) == before

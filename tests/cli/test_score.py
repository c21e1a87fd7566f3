from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nonself
from nonself.io import read_table, waiting

RESULTS = ["verdict", "p_value", "score", "reasons", "pattern"]
FAULTS = {"R0747", "R0772", "R0789", "R0816", "R0876"}


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "xlsx", "parquet"])
def test_the_scored_table_is_the_input_and_the_models_answers(run, model, ending):
    run("score", model, "pumps-new.csv", "-o", f"scored.{ending}")
    new, scored = pl.read_csv("pumps-new.csv"), read_table(f"scored.{ending}")
    assert scored.columns == new.columns + RESULTS
    assert_frame_equal(scored[new.columns], new, check_dtypes=False)
    expected = nonself.load(model).assess(new)
    np.testing.assert_allclose(scored["score"], expected["score"], rtol=1e-12)
    assert scored["reasons"].fill_null("").to_list() == expected["reasons"].tolist()
    assert set(scored.filter(pl.col("verdict") != "normal")["reading"]) >= FAULTS
    assert set(scored.filter(pl.col("p_value") <= 0.01)["verdict"]) == {"unknown"}


def test_the_summary_lists_the_oddest_rows(run, model):
    summary = run("score", model, "pumps-new.csv", "-o", "s.csv", "--top", 3, "--json").json
    scored = pl.read_csv("s.csv").with_row_index(offset=1).sort("score", descending=True)
    assert [row["row"] for row in summary["top"]] == scored["index"][:3].to_list()
    assert summary["alarms"] == (scored["verdict"] != "normal").sum()
    assert (summary["expected_by_chance"], summary["too_many_alarms"]) == (2, False)
    assert scored["reasons"][0] in run("score", model, "pumps-new.csv").out


def test_a_file_as_people_save_it_scores_as_the_clean_one(run, model):
    new = pl.read_csv("pumps-new.csv")
    messy = new.select(*reversed(new.columns), note=pl.lit("geprüft")).rename(str.upper)
    text = "Pumpen;;;\n\n" + messy.write_csv(separator=";", decimal_comma=True)
    Path("messy.csv").write_text(text, encoding="cp1252", newline="\r\n")
    run("score", model, "messy.csv", "-o", "a.csv")
    run("score", model, "pumps-new.csv", "-o", "b.csv")
    assert_frame_equal(pl.read_csv("a.csv")[RESULTS], pl.read_csv("b.csv")[RESULTS])


def test_scoring_a_scored_table_keeps_both_results(run, model):
    run("score", model, "pumps-new.csv", "-o", "once.csv")
    run("score", model, "once.csv", "-o", "twice.csv")
    twice = pl.read_csv("twice.csv")
    assert twice["input_score"].equals(twice["score"])


def test_brief_keeps_identifiers_as_they_are_written(run, model):
    new = pl.read_csv("pumps-new.csv")
    new.with_columns(reading=pl.lit("007"), unit=pl.lit("=1+1")).write_csv("new.csv")
    printed = run("score", model, "new.csv", "--brief", "--id", "unit", "-o", "-")
    assert printed.out.startswith(f"reading,date,unit,{','.join(RESULTS)}\n007,2025-03-24,'=1+1,")
    assert "Rows read" in printed.err


def test_a_table_with_no_rows(run, model):
    pl.read_csv("pumps-new.csv").clear().write_csv("none.csv")
    assert run("score", model, "none.csv", "-o", "s.csv", "--json").json["rows"] == 0
    assert pl.read_csv("s.csv").shape == (0, 14)


def test_the_rate_can_change_without_a_new_fit(run, model):
    before = model.read_bytes()
    run("score", model, "pumps-new.csv", "--false-alarm-rate", "20%", "-o", "s.csv")
    scored = pl.read_csv("s.csv")
    assert ((scored["verdict"] != "normal") == (scored["p_value"] <= 0.2)).all()
    assert model.read_bytes() == before


def test_drift_is_told_with_the_column_that_moved(run, model):
    summary = run("score", model, "pumps-summer.csv", "--json").json
    assert summary["too_many_alarms"]
    assert [line.partition(":")[0] for line in summary["moved"]] == ["temperature"]
    printed = run("score", model, "pumps-summer.csv", "--report", "r.html").out
    assert "nonself update" in printed
    assert summary["moved"][0] in printed and summary["moved"][0] in Path("r.html").read_text()


def test_the_chance_that_an_alarm_is_real(run, model):
    def chance(file, *options):
        summary = run("score", file, "pumps-new.csv", "--base-rate", "0.1%", *options, "--json")
        real = summary.json["alarm_is_real"]
        return pytest.approx(real["chance"], abs=5e-5), real["is_upper_bound"]

    assert chance(model) == (0.001 / (0.001 + 0.999 * 0.01), True)
    assert chance(model, "--detection-rate", "99%") == (0.0902, False)
    measured = run("evaluate", "pumps-labelled.csv", "--save-model", "e.nonself", "--json").json
    caught = 0.001 * measured["results"]["ImmuneDetector"]["detection_rate"]
    assert chance("e.nonself") == (caught / (caught + 0.999 * 0.01), False)
    assert chance("e.nonself", "--false-alarm-rate", "5%") == (0.001 / 0.05095, True)


def test_a_model_of_an_array_goes_by_position(run, examples):
    names = ["speed", "flow", "pressure"]
    model = nonself.ImmuneDetector().fit(pl.read_csv("pumps-normal.csv")[names].to_numpy())
    model.save("m.nonself")
    new = pl.read_csv("pumps-new.csv")
    new.select("reading", *names).write_csv("new.csv")
    run("score", "m.nonself", "new.csv", "--id", "reading", "-o", "s.csv")
    expected = -model.score_samples(new[names].to_numpy())
    np.testing.assert_array_equal(pl.read_csv("s.csv")["score"], expected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("pumps.nonself absent.csv", "absent.csv: No such file"),
        ("absent.nonself pumps-new.csv", "absent.nonself: No such file"),
        ("pumps-new.csv pumps.nonself", "pumps-new.csv is not a nonself model file"),
        ("pumps.nonself visits-new.csv", "no column 'mode'"),
        ("pumps.nonself pumps-new.csv -o ./pumps-new.csv", "it is an input"),
        ("pumps.nonself pumps-new.csv -o s.json", "must end in .csv"),
        ("pumps.nonself pumps-new.csv -o s.csv --id serial", "no column 'serial'"),
        ("pumps.nonself pumps-new.csv --false-alarm-rate 0.01%", "9,999 normal rows"),
        ("pumps.nonself pumps-new.csv --detection-rate 0.9", "without --base-rate"),
        ("pumps.nonself pumps-new.csv --sequence mode", "--sequence does not apply"),
    ],
)
def test_errors_name_the_cause_and_leave_nothing(refuse, model, arguments, words):
    before = set(Path().iterdir())
    assert words in refuse("score", *arguments.split())
    assert set(Path().iterdir()) == before


def test_no_chance_is_quoted_that_the_alarms_contradict(run, model):
    for table, options in [
        ("pumps-summer.csv", ["--base-rate", "2%"]),
        ("pumps-new.csv", ["--base-rate", "50%", "--detection-rate", "90%"]),
    ]:
        real = run("score", model, table, *options, "--json").json["alarm_is_real"]
        assert (real["chance"], real["contradicted"]) == (None, True)
        assert "No chance that an alarm is real" in run("score", model, table, *options).out


def test_categories_that_were_never_seen_are_named_as_the_cause(run, model):
    pl.read_csv("pumps-new.csv").with_columns(pl.col("mode") + "_speed").write_csv("other.csv")
    printed = run("score", model, "other.csv").out
    assert "100% of the values of 'mode' were never seen" in printed and "'low_speed'" in printed
    assert "nonself update" not in printed
    assert run("score", model, "pumps-summer.csv", "--json").json["unseen"] == []


def test_brief_on_a_table_with_no_identifier(run, examples):
    pl.read_csv("pumps-new.csv").drop("reading", "date").write_csv("bare.csv")
    run("scan", "bare.csv", "--brief", "-o", "a.csv", "--save-model", "m.nonself")
    run("score", "m.nonself", "bare.csv", "--brief", "-o", "b.csv")
    for scored in map(pl.read_csv, ("a.csv", "b.csv")):
        assert (scored.height, scored.columns) == (200, RESULTS)


@pytest.mark.parametrize("held_bytes", [1 << 20, 100], ids=["in memory", "on disk"])
def test_patterns_lead_the_summary_and_are_in_the_scored_table(run, model, monkeypatch, held_bytes):
    monkeypatch.setattr(waiting, "_HELD_BYTES", held_bytes)
    normal = pl.read_csv("pumps-normal.csv")
    Path("parts").mkdir()
    normal.write_csv("parts/1.csv")
    normal[:40].with_columns(pl.col("vibration") + 9).write_csv("parts/2.csv")
    normal[:25].with_columns(pl.col("temperature") - 90).write_csv("parts/3.csv")
    patterns = run("score", model, "parts", "--brief", "-o", "s.parquet", "--json").json["patterns"]
    numbers = pl.read_parquet("s.parquet")["pattern"]
    assert numbers[400:].to_list() == [1] * 40 + [2] * 25
    assert [(numbers == pattern["number"]).sum() for pattern in patterns] == [
        pattern["size"] for pattern in patterns
    ]
    printed = run("score", model, "parts").out
    assert printed.index(patterns[1]["rule"]) < printed.index("The oddest")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_many_batches_keep_their_order_and_patterns_in_any_number_of_threads(run, model, ending):
    normal = pl.read_csv("pumps-normal.csv")
    Path("parts").mkdir()
    parts = [
        normal[: 10 + 30 * at].with_columns(pl.col("vibration") + at % 2 * 9) for at in range(9)
    ]
    for at, part in enumerate(parts):
        part.with_columns(pattern=at).write_csv(f"parts/{at}.csv")
    for jobs in (1, 4):
        run("score", model, "parts", "--jobs", jobs, "-o", f"{jobs}.{ending}")
    alone, together = (getattr(pl, f"read_{ending}")(f"{jobs}.{ending}") for jobs in (1, 4))
    assert alone.equals(together)
    assert together["vibration"].to_list() == pytest.approx(pl.concat(parts)["vibration"].to_list())
    is_shaken = together["input_pattern"].cast(pl.Int64) % 2 == 1
    assert (together["pattern"].fill_null(0) == 1).eq(is_shaken).mean() > 0.98

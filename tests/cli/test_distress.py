import itertools
import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nonself
from nonself import io
from nonself.distress import EarlyWarning

EXAMPLES = Path(__file__).parents[2] / "examples"
LATER = "grade,probability_2y,probability_3y,notes,checks"
WORKBOOK = EXAMPLES / "statements.xlsx"


@pytest.fixture(scope="module")
def firms():
    return io.read_table(WORKBOOK)


@pytest.fixture(scope="module")
def model_file(firms, tmp_path_factory):
    path = tmp_path_factory.mktemp("distress") / "model.nonself"
    EarlyWarning(random_state=0).fit(firms.filter(pl.col("Year") < 2023), "Failed").save(path)
    return path


def test_a_refit_goes_through_fit_and_predict(run):
    fitted = run("distress", "fit", WORKBOOK, "--refit", "zeta", "--cost", 9, "-o", "z.nonself")
    assert "earnings_instability" in fitted.out
    assert "above 10%" in fitted.out
    assert run("distress", "predict", "z.nonself", WORKBOOK, "--json").json["firms"] == 140


def test_fit_says_when_it_has_no_failures(run, firms):
    firms.drop("Failed").head(200).write_csv("sound.csv")
    assert "reference model is used" in run("distress", "fit", "sound.csv", "-o", "m.nonself").out
    firms.select("Total Assets", "Revenue", "Cash").head(200).write_csv("thin.csv")
    assert "one-class" in run("distress", "fit", "thin.csv", "-o", "one.nonself").out
    predicted = run("distress", "predict", "one.nonself", WORKBOOK, "--report", "r.html")
    assert "p-value" in predicted.out


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_with_a_file_for_each_year_scores_as_one_table(ending, run, firms, model_file):
    Path("years").mkdir()
    for (year,), part in firms.partition_by("Year", as_dict=True).items():
        io.write_table(part, f"years/{3000 - year}.{ending}")
    summary = run("distress", "predict", model_file, "years", "-o", "out.csv", "--json").json
    expected = firms.with_columns(expected=nonself.load(model_file).predict_proba(firms)[:, 1])
    found = pl.read_csv("out.csv").join(expected, on=["Company", "Year"])
    assert found.height == firms.height
    assert_allclose(found["probability"], found["expected"], rtol=1e-6)
    current = found.filter(Year=2025, verdict="warning").sort("expected", descending=True)
    assert (summary["firms"], summary["warned"]) == (140, current.height)
    assert [row["firm"] for row in summary["watch_list"]] == current["Company"][:10].to_list()


def test_the_report_keeps_names_as_text_and_tests_on_later_years(run, firms, model_file):
    firms.with_columns(Company="=<b>" + pl.col("Company")).write_csv("t.csv")
    run("distress", "predict", model_file, "t.csv", "--report", "r.html", "-o", "o.csv", "--brief")
    html = Path("r.html").read_text()
    for part in ("Watch list", "sparkline", "on the map", "ROC curve", "Calibration", "after 2022"):
        assert part in html
    assert "<b>Imaginary" not in html
    header, first = Path("o.csv").read_text().splitlines()[:2]
    assert header == "Company,Year,verdict,probability,score,reasons," + LATER
    assert not first.startswith("=")


def test_no_rows(run, firms, model_file):
    firms.clear().write_csv("none.csv")
    summary = run("distress", "predict", model_file, "none.csv", "--report", "r.html", "--json")
    assert summary.json["rows"] == 0


def test_compare_runs_every_method_on_the_same_rows(run, firms):
    firms.drop("Interest Expense").write_csv("t.csv")
    summary = run("distress", "compare", "t.csv", "--folds", 1, "--json", "--report", "c.html").json
    results = {row["method"]: row for row in summary["results"]}
    assert len(results) == 21
    assert results.pop("ZETA, refitted")["note"] == "lacks interest expense"
    for row in results.values():
        assert row["scored"] == summary["tested"]
        assert row["auroc_low"] < row["auroc"] < row["auroc_high"]
        assert row["error_sum"] == pytest.approx(row["missed_failures"] + row["false_alarms"])
        assert 0 < row["brier"] < 1
    first_year = int(summary["splits"].split()[2].strip(","))
    tested = firms.drop_nulls("Failed").filter(pl.col("Year") >= first_year)
    warned = (nonself.distress.scores(tested)["altman_z"] < 1.81).to_numpy()
    failed = (tested["Failed"] == "yes").to_numpy()
    assert results["Altman Z"]["false_alarms"] == pytest.approx(np.mean(warned[~failed]))
    assert results["Early warning"]["auroc"] > 0.8
    assert summary["headline"].startswith("Of every 100 firms that failed")
    for part in ("Altman Z (0.", "best classic score", 'class="marked"', "coin toss"):
        assert part in Path("c.html").read_text()


def test_refusals(refuse, model_file):
    assert "neither" in refuse("distress", "scores", WORKBOOK, "--map", "X1")
    assert "no column 'fate'" in refuse("distress", "compare", WORKBOOK, "--label", "fate")
    assert "too few failures" in refuse("distress", "compare", WORKBOOK, "--test-from", 2030)
    assert "lack" in refuse("distress", "predict", model_file, EXAMPLES / "pumps-new.csv")
    assert "is an input" in refuse("distress", "scores", WORKBOOK, "-o", WORKBOOK)


def test_rate_writes_what_the_library_gives(run, firms):
    firms.with_columns(EAD=100).write_csv("t.csv")
    asked = "--what-if", "sales -20%", "--lgd", "40%", "--id", "Sector", "--base-rate", "3%"
    summary = run("distress", "rate", "t.csv", *asked, "-o", "out.csv", "--json").json
    expected = nonself.distress.rate("t.csv", what_if="sales -20%", base_rate=0.03, verbose=False)
    found = pl.read_csv("out.csv")
    assert found.columns[:4] == ["firm", "year", "Sector", "probability"]
    assert_allclose(found["what_if_probability"], expected["what_if_probability"])
    current = found.filter(year=2025)
    assert summary["expected_loss"] == pytest.approx(40 * current["probability"].sum())
    assert summary["warned"] == current.filter(verdict="warning").height


@pytest.mark.parametrize("slip", [2052, 2027])
def test_one_mistyped_year_leaves_the_watch_list(run, firms, model_file, slip):
    before = run("distress", "predict", model_file, WORKBOOK, "--json").json
    years = firms["Year"].clone().scatter(0, slip)
    firms.with_columns(years).write_csv("t.csv")
    after = run("distress", "predict", model_file, "t.csv", "--json").json
    assert after["firms"] == before["firms"]
    assert after["watch_list"] == before["watch_list"]


def test_a_firm_that_cannot_be_judged_is_listed_as_that(run, firms):
    blank = pl.when(pl.col("Company") != "Imaginary Anvils").then(pl.col("EBIT", "Net Income"))
    firms.with_columns(blank).write_csv("t.csv")
    assert "Imaginary Anvils  2025  lacks net income" in run("distress", "rate", "t.csv").out


def test_a_released_model_calls_no_firm_sound_for_want_of_its_market_value(run, firms):
    firms.with_columns(pl.lit(None).alias("Market Cap")).write_csv("t.csv")
    released = Path(__file__).parents[1] / "formats/1/EarlyWarning.nonself"
    summary = run("distress", "predict", released, "t.csv", "--json", "--report", "r.html").json
    assert summary["warned"] + summary["undefined"] == summary["firms"]


def test_validate_writes_the_document(run, model_file):
    summary = run("distress", "validate", WORKBOOK, "--model", model_file, "-o", "d.html", "--json")
    assert summary.json["splits"] == "tested from 2023 on"
    for part in ("exclusions", "Leaks", "Ranking", "each grade", "Stability", "Grade migration"):
        assert part in Path("d.html").read_text()
    assert "flatters" in run("distress", "validate", WORKBOOK, "--reference").out


OPTIONS = {
    "fit": [
        ("--horizon", 2),
        ("--base-rate", "2%"),
        ("--max-false-alarm-rate", 0.2),
        ("--ignore", "Market Cap"),
        ("--refit", "ohlson"),
        ("--id", "Sector"),
    ],
    "rate": [
        ("--report", "r.html"),
        ("--what-if", "debt +50%"),
        ("--exposure", "Cash"),
        ("-o", "out.xlsx"),
        ("--top", 0),
        ("--cost", 20),
        ("--ignore", "Year"),
        ("--ignore", "Market Cap"),
    ],
}


@pytest.mark.parametrize("seed", range(3))
def test_options_work_in_pairs(run, firms, seed):
    rng = random.Random(seed)
    firms.head(400 + seed).write_csv("t.csv")
    fit, rate = (sum(rng.choice([*itertools.combinations(x, 2)]), ()) for x in OPTIONS.values())
    run("distress", "fit", "t.csv", "-o", "m.nonself", *fit)
    rated = run("distress", "rate", "t.csv", *rate, "--json").json
    predicted = run("distress", "predict", "m.nonself", "t.csv", "--report", "p.html", "--json")
    assert rated["rows"] == predicted.json["rows"] == 400 + seed
    assert "ROC curve" in Path("p.html").read_text()


def test_a_model_with_a_horizon_gets_a_report(run):
    run("distress", "fit", WORKBOOK, "--horizon", 2, "--rules", "-o", "m.nonself")
    run("distress", "predict", "m.nonself", WORKBOOK, "--report", "r.html")
    for part in ("ROC curve", "Its terms", "Its points", '"Points"'):
        assert part in Path("r.html").read_text()


@pytest.mark.parametrize("command", ["ratios", "scores", "rate", "predict"])
@pytest.mark.parametrize("late", ["7", "7.5"])
@pytest.mark.parametrize("dropped", [[], ["Company", "Year"]])
@pytest.mark.thorough(every=3)
def test_a_long_table_gives_what_a_short_one_does(
    run, firms, model_file, monkeypatch, command, late, dropped
):
    """Its rows come on a guess at the types, which a `late` cell may prove wrong."""
    extra = pl.Series(["1"] * (firms.height - 1) + [late])
    firms.drop(dropped).with_columns(extra=extra, SIC=6020, EAD=100).write_csv("t.csv")
    words = "distress", command, *[model_file] * (command == "predict"), "t.csv", "--json", "-o"

    def outcome():
        summary = json.loads(run(*words, "out.csv").out, parse_float=lambda x: f"{float(x):.9g}")
        return summary, pl.read_csv("out.csv", infer_schema_length=None).rows()

    short = outcome()
    monkeypatch.setattr("nonself.io.sources.FIRST_CHUNK_BYTES", 20_000)
    monkeypatch.setattr("nonself.io.sources.CHUNK_BYTES", 10_000)
    monkeypatch.setattr("nonself.io.reading._KEPT_BYTES", 0)
    assert outcome() == short


def test_rate_looks_at_the_columns_that_are_no_items(run, firms):
    table = firms.with_columns(unused=1.5, SIC=6020.0, owed=10.5, LGD=0.25)
    table.write_csv("t.csv")
    summary = run("distress", "rate", "t.csv", "--exposure", "OWED", "-o", "out.csv", "--json").json
    found, expected = pl.read_csv("out.csv"), nonself.distress.rate(table, exposure="owed")
    assert found["scope"].str.contains("bank").all()
    assert_allclose(found["expected_loss"], expected["expected_loss"])
    assert "unused" in summary["not_matched"]


def test_predict_copies_the_lines_of_a_long_table(run, firms, model_file, monkeypatch):
    firms.drop("Company", "Year").with_columns(rate=1.5).write_csv("t.csv", float_precision=6)
    monkeypatch.setattr("nonself.io.sources.FIRST_CHUNK_BYTES", 200_000)
    monkeypatch.setattr("nonself.io.sources.CHUNK_BYTES", 50_000)
    monkeypatch.setattr("nonself.io.reading._KEPT_BYTES", 0)
    run("distress", "predict", model_file, "t.csv", "-o", "out.csv")
    given, written = (pl.read_csv(name, infer_schema=False) for name in ("t.csv", "out.csv"))
    assert written[given.columns].equals(given)

from pathlib import Path

import polars as pl
import pytest

CLIMATE = Path(__file__).parents[2] / "examples" / "climate.fcl"


def test_each_row_gets_its_outputs(run, tmp_path):
    (tmp_path / "in.csv").write_text("Room;Trend;Temperature\n007;0,0;-3,5\n008;6;30\n009;;1\n")
    result = run("control", CLIMATE, "in.csv")
    scored = pl.read_csv(result.out.encode(), schema_overrides={"Room": pl.String})
    assert scored["Room"].to_list() == ["007", "008", "009"]
    assert scored["power"].to_list() == [pytest.approx(1), pytest.approx(-1), None]
    summary = run("control", CLIMATE, "in.csv", "--json").json
    counts = [summary[key] for key in ("rows", "empty", "out_of_range", "no_rule_fired")]
    assert counts == [3, 1, 1, 0]


def test_a_system_is_described_drawn_and_converted(run, tmp_path):
    printed = run("control", CLIMATE, "--export", "c.fis", "--report", "c.html").out
    assert "9. IF temperature IS hot AND trend IS rising THEN power IS cool" in printed
    assert (tmp_path / "c.html").read_text().count("<figure") == 5
    assert run("control", "c.fis", "--json").json["rules"][0] in printed


def test_refusals(refuse, tmp_path):
    (tmp_path / "in.csv").write_text("temperature,wind\n1,2\n")
    (tmp_path / "bad.fcl").write_text(CLIMATE.read_text().replace("COG", "MEDIAN"))
    assert "no column 'trend'" in refuse("control", CLIMATE, "in.csv", "-o", "out.csv")
    assert not (tmp_path / "out.csv").exists()
    assert "Line 33: METHOD 'MEDIAN' is not supported" in refuse("control", "bad.fcl", "in.csv")
    assert "needs a table" in refuse("control", CLIMATE, "-o", "out.csv")
    assert "No such file" in refuse("control", "absent.fis")


def test_the_page_shows_the_readings_and_the_notes(run, tmp_path):
    rows = "".join(f"<r{at}>,{30 if at == 2501 else -3.5},0\n" for at in range(3000))
    (tmp_path / "in.csv").write_text("room,temperature,trend\n" + rows)
    (tmp_path / "c.fcl").write_text(CLIMATE.read_text().replace("IS hot", "IS very hot"))
    result = run("control", "c.fcl", "in.csv", "--report", "c.html", "--export", "d.fcl")
    page = (tmp_path / "c.html").read_text()
    assert "<title>Fuzzy controller: climate" in page and "One row in 4 is shown" in page
    assert "&lt;r4&gt;" in page and "&lt;r2501&gt;" in page and "&lt;r5&gt;" not in page
    assert page.count("out of range") == 1
    assert "jFuzzyLogic lacks: hedges" in result.err and "jFuzzyLogic lacks: hedges" in page

import itertools
import random
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

from nonself import io

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKBOOK = EXAMPLES / "statements.xlsx"


@pytest.mark.parametrize("command", ["ratios", "scores"])
@pytest.mark.parametrize("dropped", [["Company"], ["Year"], ["Company", "Year"]])
def test_a_table_without_firms_or_years_keeps_its_rows(run, command, dropped):
    firms = io.read_table(WORKBOOK).head(40)
    firms.write_csv("whole.csv")
    firms.drop(dropped).write_csv("nameless.csv")
    run("distress", command, "nameless.csv", "-o", "nameless-out.csv")
    run("distress", command, "whole.csv", "-o", "out.csv")
    column = {"ratios": "current_ratio", "scores": "altman_z"}[command]
    assert_allclose(pl.read_csv("nameless-out.csv")[column], pl.read_csv("out.csv")[column])


def test_scores_and_ratios_of_one_firm(run):
    out = run("distress", "scores", EXAMPLES / "one-firm.xlsx", "-o", "scores.xlsx").out
    assert "Net sales as sales" in out
    assert "millions of USD" in out
    found = io.read_table("scores.xlsx")
    assert found["altman_z"][0] == pytest.approx(2.554)
    assert found["altman_z_zone"].to_list() == ["grey", "grey", "distress", "distress"]
    assert found["ohlson_probability"].count() == 3
    assert "sales: Net sales [Statements]" in found["sources"][0]
    assert "1.474" in run("distress", "ratios", EXAMPLES / "one-firm.xlsx").out


def test_brackets_and_a_mapping_in_a_csv(run):
    Path("t.csv").write_text('Code,When,X1,X2\n007,2020,"(1,234)","2,000"\n')
    Path("map.csv").write_text("column,meaning\nX1,net income\n")
    mapping = "--map", "map.csv", "--map", "X2=total assets", "--firm", "code", "--year", "When"
    row = run("distress", "ratios", "t.csv", *mapping, "--json").json["first_rows"][0]
    assert (row["Code"], row["return_on_assets"]) == ("007", -0.617)


@pytest.mark.parametrize(
    "text", ["Posten,2023\nBilanzsumme,10\nUmsatz,20\n", "Jahr,Bilanzsumme,Umsatz\n2023,10,20\n"]
)
def test_a_draft_map_is_edited_and_given_back(run, refuse, text):
    Path("t.csv").write_text(text)
    assert "--draft-map" in refuse("distress", "ratios", "t.csv")
    run("distress", "ratios", "t.csv", "--draft-map", "map.csv")
    items = {"Bilanzsumme": "total assets", "Umsatz": "sales"}
    draft = pl.read_csv("map.csv")
    draft.with_columns(item=draft["label"].replace_strict(items, default=None)).write_csv("map.csv")
    found = run("distress", "ratios", "t.csv", "--map", "map.csv", "--json").json
    assert found["first_rows"][0]["asset_turnover"] == 2
    assert "may hold your edits" in refuse("distress", "ratios", "t.csv", "--draft-map", "map.csv")


def test_an_unedited_draft_changes_nothing(run):
    table = EXAMPLES / "one-firm.xlsx"
    run("distress", "scores", table, "--draft-map", "map.xlsx")
    mapped = run("distress", "scores", table, "--map", "map.xlsx", "--json").json
    assert mapped == run("distress", "scores", table, "--json").json


@pytest.mark.parametrize("command", ["ratios", "scores"])
@pytest.mark.parametrize("layout", ["wide", "folder"])
@pytest.mark.thorough(every=4)
def test_the_options_in_pairs(run, command, layout):
    table = pl.DataFrame(
        {"Co": ["Å", "Å", "B"], "When": [2022, 2023, 2023], "Desk": ["01", "01", "02"]}
        | {"Total assets": [10.5, 11, 9], "Total liabilities": [6, 7, 8], "Equity": [4.5, 4, 5]}
        | {"Current assets": [4, 4, 4], "Current liabilities": [2, 2, 2], "X": [1.05, 1, 1]}
    )
    parts = {"all": table}
    if layout == "folder":
        parts = {"balance": table.drop("X"), "income": table.select("Co", "When", "X")}
    Path("in").mkdir()
    for name, part in parts.items():
        text = part.write_csv(separator=";", decimal_comma=True)
        Path(f"in/{name}.csv").write_text(text, encoding="cp1252")
    options = [
        *(["-o", "out.xlsx"], ["--trace", "trace.csv"], ["--id", "desk"], ["--json"]),
        *(["--decimal", ","], ["--separator", ";"], ["--encoding", "cp1252"]),
    ]
    if command == "scores":
        options += [["--unit", 1e3], ["--price-index", 500], ["--top", 0], ["--report", "r.html"]]
    always = "in", "--firm", "co", "--year", "when", "--map", "X=net income"
    for one, other in random.Random(0).sample(list(itertools.combinations(options, 2)), 10):
        output = [] if "-o" in one else ["-o", "out.csv"]
        assert "do not equal" in run("distress", command, *always, *one, *other, *output).out
        found = io.read_table(output[1] if output else "out.xlsx", text=["Desk"])
        column, value = ("current_ratio", 2) if command == "ratios" else ("zmijewski", -1.5342)
        assert found[column][0] == pytest.approx(value, abs=1e-4)
        assert [bool(text) for text in found["checks"]] == [False, False, True]
        assert "--report" not in one + other or "Zmijewski" in Path("r.html").read_text("utf-8")
        assert "--id" not in one + other or found["Desk"][0] == "01"
        assert "--trace" not in one + other or "Total assets" in Path("trace.csv").read_text(
            "utf-8"
        )

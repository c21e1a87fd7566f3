"""The report in real Chromium."""

import re

import numpy as np
import polars as pl
import pytest

import nonself
from nonself.cli import main
from nonself.report import ScoreReport, write_report
from nonself.report.html import page

SELECTED = ".node[aria-selected=true]"
ALARMS = ".alarms tbody tr"


@pytest.fixture(scope="module")
def report(detector, new_rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(detector, new_rows, path)
    return path


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def download(page, path):
    with page.expect_download() as event:
        page.press(".download", "Enter")
    event.value.save_as(path)
    return path


def column(page, number):
    return page.locator(f"{ALARMS} td:nth-child({number})").all_inner_texts()


def test_label_download_teach_and_score_again(
    visit, detector, new_rows, make_readings, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    detector.save("my model.nonself")
    new_rows.write_csv("new.csv")
    run("score", "my model.nonself", "new.csv", "--report", "report.html")
    page = visit(tmp_path / "report.html")
    assert page.is_disabled(".download")
    page.fill(".search", "R4-")
    page.fill(".matches input", "leak")
    page.click("text=Label all 25 rows")
    page.fill(".search", "R3-7")
    page.fill(f"{ALARMS} input", "normal")
    assert page.inner_text(".tally") == "26 rows labelled."

    labels = pl.read_csv(download(page, tmp_path / "labels.csv"))
    wanted = new_rows.filter(pl.col("id").str.contains("R4-|R3-7"))
    assert labels.drop("label").equals(wanted)
    command = page.inner_text(".teach code")
    assert command == "nonself teach 'my model.nonself' labels.csv --label label"
    run("teach", "my model.nonself", "labels.csv", "--label", "label")
    taught = nonself.load("my model.nonself")
    assert taught.taught_ == {"leak": 25, "normal": 1, "overheating": 8}
    assert taught.diagnose(wanted[:1]).tolist() == ["normal"]
    assert (taught.diagnose(make_readings(50, 9, flow=-14)) == "leak").mean() > 0.9
    run("score", "my model.nonself", "new.csv", "--report", "report.html")
    assert "leak 25" in visit(tmp_path / "report.html").inner_text(".regions")


def test_every_node_lists_rows_of_its_own_verdict(visit, report, detector, new_rows):
    listed = visit(report).evaluate(
        """() => [...document.querySelectorAll(".node")].flatMap((node) => {
          node.dispatchEvent(new Event("click"));
          document.querySelector(".panel .more button")?.click();
          const verdict = document.querySelector(".panel h3 .verdict").textContent;
          const names = [...document.querySelectorAll(".panel summary")];
          return names.map((name) => [name.firstChild.textContent, verdict]);
        })"""
    )
    verdicts = zip(new_rows["id"], detector.diagnose(new_rows), strict=True)
    assert sorted(map(tuple, listed)) == sorted(verdicts)


def test_a_node_says_what_is_typical_and_is_labelled_whole(visit, report, tmp_path):
    page = visit(report)
    page.fill(".search", "R4-")
    page.click(".place")
    name, here, usual = page.locator(".typical td").all_inner_texts()[:3]
    assert (name, round(float(usual))) == ("flow", 50) and float(here) < 40
    page.locator(".node:has(rect[transform])", has_text=re.compile(r": [2-9] rows")).first.click()
    count = int(re.match(r"unknown\s*: (\d+)", page.inner_text(".panel h3"))[1])
    page.fill(".panel form input", "Unknown")
    page.press(".panel form input", "Enter")
    assert page.is_disabled(".download")
    page.fill(".panel form input", "leak")
    page.press(".panel form input", "Enter")
    labels = pl.read_csv(download(page, tmp_path / "labels.csv"))
    assert labels["label"].to_list() == ["leak"] * count
    assert page.locator(".node.labelled").count() == 1
    page.click(".panel >> text=Clear")
    assert page.is_disabled(".download")


def test_the_keyboard_alone_moves_colours_sorts_and_labels(visit, report, tmp_path):
    page = visit(report)
    press = page.keyboard.press

    def tab_to(selector):
        for _ in range(80):
            press("Tab")
            if page.evaluate("wanted => document.activeElement.matches(wanted)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    def selected():
        return page.evaluate(
            "[...document.querySelectorAll('.node')].indexOf(document.activeElement)"
        )

    tab_to(".colour-by")
    press("ArrowDown")
    assert "(usual)" in page.inner_text(".scale")
    tab_to(".node")
    for key in ["Home", *["ArrowUp"] * 12, "ArrowLeft"]:
        press(key)
    assert selected() == 0
    for key in ["ArrowRight", "ArrowDown"]:
        press(key)
    assert selected() == 17
    assert page.locator(f"{SELECTED}:focus").count() == 1
    tab_to("th[data-key=score] button")
    press("Enter")
    scores = [float(text) for text in column(page, 3)]
    assert scores == sorted(scores)
    tab_to(f"{ALARMS} input")
    page.keyboard.type("first\nsecond")
    tab_to(".alarms .more button")
    press("Enter")
    assert page.locator(f"{ALARMS}:nth-child(11) summary:focus").count() == 1
    page.fill(".search", "second")
    tab_to(".download")
    labels = pl.read_csv(download(page, tmp_path / "labels.csv"))
    assert sorted(labels["label"]) == ["first", "second"]


def test_colouring_by_a_column_follows_its_values(visit, report):
    page = visit(report)
    page.select_option(".colour-by", label="flow")
    page.fill(".search", "R4-")
    page.click(".place")
    fill = page.locator(f"{SELECTED} polygon").evaluate("shape => shape.style.fill")
    red, _, blue = map(int, re.findall(r"\d+", fill))
    assert blue > red + 20  # purple is below the usual value
    page.select_option(".colour-by", label="shift")
    assert sorted(page.locator(".scale li").all_inner_texts()) == ["day", "night"]


@pytest.mark.parametrize("width", [360, 820])
def test_nothing_sticks_out_of_a_narrow_window(visit, report, width):
    page = visit(report, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    box = page.locator(".alarms .reasons").first.bounding_box()
    assert box["x"] + box["width"] <= width


def test_markup_and_formulas_stay_text_all_the_way_round(visit, make_readings, tmp_path):
    markup = "</script><img src=x class=planted><!--{{ 7 * 7 }}"
    heat, kind, label = f"heat {markup}", f"kind {markup}", '=SUM(1,2) "é"; <b>'

    def dressed(rows):
        return rows.with_columns(
            id=markup + pl.col("id"), shift="@" + pl.col("shift") + markup
        ).rename({"heat": heat, "noise": "=noise", "flow": "Label"})

    model = nonself.ImmuneDetector(random_state=0).fit(dressed(make_readings(300, 0)))
    model.teach(dressed(make_readings(5, 1, heat=12)), kind).save(tmp_path / "model.nonself")
    rows = dressed(pl.concat([make_readings(1, 2, heat=12), make_readings(40, 3)]))
    write_report(model, rows, tmp_path / "report.html", title=markup, model_file=markup)
    page = visit(tmp_path / "report.html")
    page.select_option(".colour-by", label="shift")
    page.click(f"{ALARMS} summary")
    page.fill(f"{ALARMS} input", label)
    assert page.locator(".planted").count() == 0
    assert page.inner_text("h1") == markup
    assert (page.inner_text(f"{ALARMS} summary"), column(page, 2)[0]) == (rows["id"][0], kind)
    assert page.inner_text(f"{ALARMS} .reasons span") == heat

    cells = pl.read_csv(download(page, tmp_path / "labels.csv"))
    assert cells.columns[3:] == ["'=noise", "shift", "my_label"]
    assert cells.row(0)[4:] == ("'" + rows["shift"][0], "'" + label)
    run("teach", tmp_path / "model.nonself", tmp_path / "labels.csv", "--label", "my_label")
    assert nonself.load(tmp_path / "model.nonself").diagnose(rows[:1]).tolist() == [label]


@pytest.mark.parametrize("names", [None, ["2020", "2021", "a;b;c"]])
def test_awkward_cells_come_back_exactly(visit, tmp_path, names):
    def table(values):
        return values if names is None else pl.DataFrame(values, schema=names, orient="row")

    normal = np.random.default_rng(0).normal(size=(200, 3))
    odd = np.array([[1.234, np.nan, 1e21], [-np.inf, 1e-7, 12.345], [90.125, 0.1 + 0.2, np.inf]])
    model = nonself.ImmuneDetector(random_state=0).fit(table(normal))
    model.save(tmp_path / "model.nonself")
    write_report(model, table(odd), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.fill(".search", "Row")
    page.fill(".matches input", "007")
    page.press(".matches input", "Enter")
    run("teach", tmp_path / "model.nonself", download(page, tmp_path / "labels.csv"))
    taught = nonself.load(tmp_path / "model.nonself")
    assert taught.taught_ == {"007": 3}
    assert taught.teach(table(odd), "again").taught_ == {"again": 3}


def test_a_million_rows_stay_small_and_say_what_is_left_out(
    visit, detector, make_readings, tmp_path
):
    batch = pl.concat([make_readings(48_000, 5), make_readings(2_000, 6, flow=-14)])
    report, assessed = ScoreReport(detector, ["id"]), detector.assess(batch)
    for _ in range(20):
        report.add(batch, assessed)
    report.write(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    page, n_alarms = visit(tmp_path / "report.html"), 20 * (assessed["verdict"] != "normal").sum()
    assert page.locator(".figure").all_inner_texts()[:2] == ["1,000,000", f"{n_alarms:,}"]
    assert "of the 1,000,000 rows" in page.inner_text(".left-out")
    assert f"of {n_alarms:,}." in page.inner_text(".alarms .note")
    assert float(column(page, 3)[0].replace(",", "")) == pytest.approx(
        assessed["score"].max(), 0.01
    )
    assert page.locator("*").count() < 3_000


def test_a_plain_table_sorts_by_number_with_empty_cells_last(visit, tmp_path):
    rows = [["b", 10], ["c", None], ["a", 9.5], ["d", float("inf")]]
    page.write_page(tmp_path / "page.html", "Title", "", page.table(["Name", "Amount"], rows))
    shown = visit(tmp_path / "page.html")
    for order in ("dbac", "abdc"):
        shown.click("text=Amount")
        assert "".join(shown.locator("td:first-child").all_inner_texts()) == order

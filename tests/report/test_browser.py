"""The report in real Chromium."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import nonself
from nonself.cli import main
from nonself.detectors import SequenceDetector
from nonself.report import ScoreReport, write_report
from nonself.report.html import page
from nonself.triage import find_patterns

SELECTED = ".node[aria-selected=true]"
ALARMS = ".alarms tbody tr"


@pytest.fixture(scope="module")
def report(detector, new_rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(detector, new_rows, path)
    return path


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def download(page, folder):
    with page.expect_download() as event:
        page.press(".download", "Enter")
    event.value.save_as(path := folder / event.value.suggested_filename)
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

    labels = pl.read_csv(download(page, tmp_path))
    wanted = new_rows.filter(pl.col("id").str.contains("R4-|R3-7"))
    assert labels.drop("label").equals(wanted)
    run(*shlex.split(page.inner_text(".teach code"))[1:])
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
    assert (name, round(float(usual))) == ("flow a reason in 100%", 50) and float(here) < 40
    page.locator(".node:has(.unknown)", has_text=re.compile(r": [2-9] rows")).first.click()
    count = int(re.match(r"unknown\s*: (\d+)", page.inner_text(".panel h3"))[1])
    page.fill(".panel form input", "Unknown")
    page.press(".panel form input", "Enter")
    assert page.is_disabled(".download")
    page.fill(".panel form input", "leak")
    page.press(".panel form input", "Enter")
    labels = pl.read_csv(download(page, tmp_path))
    assert labels["label"].to_list() == ["leak"] * count
    assert page.locator(".node.labelled").count() == 1
    page.click(".panel >> text=Clear")
    assert page.is_disabled(".download")


def test_the_keyboard_alone_moves_colours_sorts_and_labels(visit, report, tmp_path):
    page = visit(report)
    press = page.keyboard.press

    def tab_to(selector):
        for _ in range(150):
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
    tab_to(".alarms th[aria-sort] button")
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
    labels = pl.read_csv(download(page, tmp_path))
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
    assert sorted(page.locator(".scale li").all_inner_texts()) == ["day", "night", "no rows"]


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
    assert page.inner_text(f"{ALARMS} .reasons b") == heat

    cells = pl.read_csv(download(page, tmp_path))
    assert cells.columns[3:] == ["'=noise", "shift", "my_label"]
    assert cells.row(0)[4:] == ("'" + rows["shift"][0], "'" + label)
    run("teach", tmp_path / "model.nonself", *tmp_path.glob("labels-*"), "--label", "my_label")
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
    page.fill(".search", "row > 0")
    page.fill(".matches input", "007")
    page.press(".matches input", "Enter")
    run("teach", tmp_path / "model.nonself", download(page, tmp_path))
    taught = nonself.load(tmp_path / "model.nonself")
    assert taught.taught_ == {"007": 3}
    assert taught.teach(table(odd), "again").taught_ == {"again": 3}


@pytest.mark.thorough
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


def matching(page, words):
    """The filter's status line, once it has been typed."""
    page.fill(".search", words)
    return page.inner_text(".count")


def test_filters_mean_what_they_say(visit, make_readings, tmp_path):
    def dressed(rows):
        names = {"day": "rain and shine", "night": "night"}
        year = 2023 + pl.int_range(len(rows)) % 3
        rows = rows.with_columns(pl.col("shift").replace(names), year=year)
        return rows.rename({"noise": "wear and tear", "flow": "Score"})

    model = nonself.ImmuneDetector(random_state=0).fit(dressed(make_readings(300, 0)))
    rows = pl.concat([make_readings(60, 1), make_readings(30, 2, heat=12)])
    rows = dressed(pl.concat([rows, make_readings(20, 3, flow=-14)]))
    rows[[60, 61, 62], "shift"], rows[95, "heat"] = "night owl", None
    write_report(model, rows, tmp_path / "report.html")
    page, assessed = visit(tmp_path / "report.html"), model.assess(rows)
    patterns = find_patterns(rows, assessed, model=model)
    numbers, alarms = patterns.assign(rows, assessed), assessed["verdict"] != "normal"
    heat, shift = pl.col("heat"), pl.col("shift")
    cases = {
        "NIGHT": shift == "night",
        "rain and shine": shift == "rain and shine",
        "shift = rain and shine and heat>60": (shift == "rain and shine") & (heat > 60),
        'shift is not "rain and shine"': shift != "rain and shine",
        "shift contains owl": shift == "night owl",
        "heat = 61..62.5": heat.is_between(61, 62.5),
        "heat above 61 and at most 62": heat.is_between(61, 62),
        "heat is empty": heat.is_null(),
        "wear and tear <= 50": pl.col("wear and tear") <= 50,
        "score < 40": pl.col("Score") < 40,
        "the score > 0 and year = 2024": pl.col("year") == 2024,
        "R3-": pl.col("id").str.starts_with("R3-"),
        "r3-1": pl.col("id") == "R3-1",
        "row >= 101 and verdict = unknown": np.arange(110) >= 100,
        "pattern = 2": numbers == 2,
        "expected": pl.lit(False),
    }
    for words, wanted in cases.items():
        count = len(rows.filter(wanted, alarms))
        assert matching(page, words).startswith(f"{count} of {alarms.sum()} alarms where "), words
        assert count or words == "expected"
    assert int(matching(page, patterns[0].rule).split()[0]) >= patterns[0].size
    assert matching(page, "haet > 3") == "No column is named “haet”."
    assert "is not one" in matching(page, "heat > 3,5")
    assert page.locator(".matches form").count() == 0
    page.check(".all")
    assert matching(page, "row = 1..50").startswith("50 of 110 rows")
    page.select_option(".colour-by", label="year")
    assert "2024 (usual)" in page.inner_text(".scale")
    assert not re.search("[.,]", page.inner_text(".scale"))


def test_no_label_is_lost(visit, report, tmp_path):
    page = visit(report)

    def counts():
        return page.locator(".label-counts a").all_inner_texts()

    def label_all(words, label):
        page.fill(".search", words)
        page.fill(".matches input", label)
        page.press(".matches input", "Enter")

    label_all("row = 316..320", "NA")
    first = download(page, tmp_path)
    label_all("R4-", "leak")
    assert counts() == ["leak 20", "NA 5"]
    assert "Kept 5 earlier labels" in page.inner_text(".said")
    assert first.name not in page.inner_text(".teach")
    page.click("text=Replace them too")
    assert counts() == ["leak 25"]
    page.click(".undo")
    label_all("R4-", " ")
    assert counts() == ["leak 20", "NA 5"]
    page.click(".matches >> text=Clear")
    assert (counts(), page.inner_text(".said")) == ([], "Removed 25 labels.")
    page.click(".undo")
    page.locator(f"{ALARMS} input").first.press_sequentially("ing")
    page.click(".undo")
    page.reload()
    assert counts() == ["leak 20", "NA 5"]
    other = visit(report)
    other.fill("[data-pattern='2'] input", "hot")
    other.press("[data-pattern='2'] input", "Enter")
    page.wait_for_selector(".label-counts >> text=hot")
    second = download(page, tmp_path)
    assert second.name != first.name and second.name in page.inner_text(".teach code")
    labels = pl.read_csv(second)
    assert str(len(labels.filter(label="hot"))) == other.inner_text("[data-pattern='2'] .number")


def test_the_first_screen_back_and_print(visit, report, detector, new_rows):
    page, assessed = visit(report, 390), detector.assess(new_rows)
    worst, n_alarms = int(assessed["score"].argmax()), (assessed["verdict"] != "normal").sum()
    assert new_rows["id"][worst] in page.inner_text(".worst")
    assert assessed["reasons"][worst] in page.inner_text(".worst")
    assert page.locator(".worst").bounding_box()["y"] < 600
    assert page.inner_text(".panel summary").startswith(new_rows["id"][worst])
    assert page.locator(".name.narrow text").first.bounding_box()["height"] >= 12

    page.select_option(".colour-by", label="flow")
    page.click(".rule a")
    assert page.input_value(".search") == "the pattern = 1"
    name = column(page, 1)[6]
    page.locator(".place").nth(6).click()
    assert page.inner_text(".pressed summary").startswith(name)
    assert 0 <= page.locator(".pressed").bounding_box()["y"] < 850
    page.go_back()
    page.wait_for_selector(".pressed", state="detached")
    page.go_back()
    page.wait_for_selector(f".count >> text=/^{n_alarms} alarms/")
    assert page.input_value(".search") == ""
    page.go_forward()
    page.reload()
    assert page.input_value(".search") == "the pattern = 1"
    assert page.inner_text(".colouring").startswith("Coloured by flow.")

    assert page.inner_text(".count").endswith("where pattern is 1. The first 10 are shown.")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.inner_text(".count").startswith(f"{len(column(page, 1))} of {n_alarms} alarms")
    assert page.is_visible(".count") and page.is_visible(".colouring")


def test_enter_always_leads_on_and_the_bar_hides_no_field(visit, report):
    page = visit(report, 700)
    page.fill(".search", "row = 316..327")
    page.focus(f"{ALARMS} input")
    for _ in range(12):
        page.keyboard.type("x")
        field, bar = (page.locator(one).bounding_box() for one in (":focus", ".teach"))
        assert field["y"] + field["height"] <= bar["y"]
        page.keyboard.press("Enter")
    assert page.locator(".download:focus").count() == 1
    assert page.inner_text(".tally") == "12 rows labelled."


def test_long_categories_leave_room_for_column_names(visit, make_readings, tmp_path):
    wordy = pl.col("shift") + " shift, with no checking account or savings that anyone knows of"
    model = nonself.ImmuneDetector(random_state=0).fit(make_readings(200, 0).with_columns(wordy))
    write_report(model, make_readings(30, 1).with_columns(wordy), tmp_path / "report.html")
    assert visit(tmp_path / "report.html").locator(".typical td").first.bounding_box()["width"] > 99


def test_a_sequence_is_shown_with_its_foreign_stretch(visit, tmp_path):
    model = SequenceDetector(random_state=0).fit(["open read close " * 9, "open close " * 9] * 60)
    new = ["open close " * 9, "open read close " * 9 + "open erase close"]
    write_report(model, new, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.inner_text(".sequence mark") == "erase"
    assert re.fullmatch("….* close open erase close", page.inner_text(".sequence"))
    assert matching(page, "erase").startswith("1 of 1 alarm")

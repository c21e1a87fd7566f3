import html
import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nonself
from nonself.base.reasons import Reason, Reasons
from nonself.maps import NSSOM, SelfOrganizingMap
from nonself.report import ScoreReport, plot_map, row_map, write_report
from nonself.report.html import kept
from nonself.report.html.charts import ticks
from nonself.report.html.layout import MARK_RADIUS, Layout
from nonself.report.html.page import percent
from nonself.report.html.regions import MAX_REGIONS
from nonself.report.html.scores import report_on


@pytest.fixture
def write(tmp_path):
    """Write a report, and give its visible words and its data."""

    def write(model, X, **details):
        write_report(model, X, tmp_path / "report.html", **details)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert len(text.encode()) < 5_000_000
        data = re.search(r'application/json">(.*?)</script>', text)
        words = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", text, flags=re.DOTALL)
        return " ".join(html.unescape(words).split()), data and json.loads(data[1])

    return write


def test_the_headline_counts_are_the_detectors_own(write, detector, new_rows):
    words, verdicts = write(detector, new_rows)[0], Counter(detector.diagnose(new_rows))
    assert f"Rows scored 340 {verdicts['normal']} judged normal" in words
    assert f"Alarms {340 - verdicts['normal']} " in words
    assert "Expected by chance 3.4 " in words
    assert f"kind {verdicts['overheating']} and {verdicts['unknown']} of an unknown" in words
    assert "More alarms than chance explains" in words
    alarms = new_rows.filter(detector.predict(new_rows) == -1)
    first = Counter(reasons[0].column for reasons in detector.explain(alarms))
    assert f"as their first reason. flow {first['flow']} heat {first['heat']} " in words
    assert first["flow"] >= 25 and first["heat"] >= 15  # as planted


def test_normal_rows_are_put_down_to_chance(write, detector, make_readings):
    assert "say little of the table" in write(detector, make_readings(2_000, 7))[0]


@pytest.mark.parametrize(
    ("detection_rate", "chance"),
    [(None, "at most 67.1%"), (0.5, "50.5%")],  # 0.02 d / (0.02 d + 0.98 * 0.01)
)
def test_the_chance_that_an_alarm_is_real(write, detector, new_rows, detection_rate, chance):
    words = write(detector, new_rows, base_rate=0.02, detection_rate=detection_rate)[0]
    assert "No chance that an alarm is real can be given" in words  # 12% of these rows alarm
    assert "If 2% are abnormal" not in words
    words = write(detector, new_rows[:304], base_rate=0.02, detection_rate=detection_rate)[0]
    assert f"Chance that an alarm is real {chance} if 2% are abnormal" in words
    assert f"If 2% are abnormal {chance}" in words


def test_every_kind_of_table_gives_the_same_rows(write, detector, new_rows):
    frame = pd.DataFrame(new_rows.to_dict(as_series=False)).rename(columns=str.upper)
    rows = write(detector, new_rows)[1]["rows"]
    assert write(detector, frame[frame.columns[::-1]])[1]["rows"] == rows
    bare = write(detector, new_rows.to_numpy())[1]["rows"]
    assert [row[:8] + row[9:] for row in bare] == [row[:8] + row[9:] for row in rows]


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("shift", [0, 1e200])
def test_the_fewest_rows_make_a_page(write, detector, make_readings, count, shift):
    words, data = write(detector, make_readings(5, 8, heat=shift)[:count])
    assert f"Rows scored {count} " in words
    assert not re.search(r"\bnan\b", words)
    assert sum(data["map"]["counts"]) == count if count else data is None


def test_a_constant_column_alone_makes_a_page(write):
    model = NSSOM(random_state=0).fit(np.ones((150, 1)))
    assert "Alarms 1 " in write(model, np.array([[1.0], [1.0], [5.0]]))[0]


@pytest.mark.thorough
def test_a_wide_table_can_be_coloured_by_every_column(write):
    X = np.random.default_rng(0).normal(size=(900, 1_000))
    words, data = write(NSSOM((4, 4), 2, random_state=0).fit(X[:60]), X[60:])
    assert len(data["map"]["planes"]) == 1_000
    assert f"lists {len(data['rows'])} of the 840 rows" in words


def test_one_huge_cell_does_not_crowd_out_the_other_rows(write, detector, new_rows):
    rows = new_rows.clone()
    rows[339, "shift"] = "x" * 6_000_000
    assert len(write(detector, rows)[1]["rows"]) == 339


def test_other_models_are_refused(new_rows):
    for model in (nonself.ImmuneDetector(), SelfOrganizingMap((2, 2)).fit(new_rows)):
        with pytest.raises(nonself.InputError, match="fitted detector"):
            ScoreReport(model)


def test_a_sample_keeps_exact_totals_and_each_verdicts_highest_scores(monkeypatch):
    monkeypatch.setattr(kept, "MAX_ROWS", 400)
    rng, rows = np.random.default_rng(0), kept.KeptRows(None, ["id"], "normal")
    verdicts = rng.choice(["normal", "unknown", "rare"], 20_000, p=[0.8, 0.199, 0.001])
    scores, frame = rng.normal(size=20_000), pl.DataFrame({"id": np.arange(20_000)})
    for part in np.array_split(np.arange(20_000), 13):
        rows.add(frame[part], {"verdict": verdicts[part], "score": scores[part]})
    assert len(rows.kept["row"]) < 1_300
    assert_array_equal(rows.kept["ids"][:, 0].astype(int), rows.kept["row"])
    for code, name in enumerate(rows.verdicts):
        mine, all_scores = rows.kept["verdict"] == code, scores[verdicts == name]
        assert rows.counts[code] == len(all_scores) == round(rows.weights()[mine].sum())
        assert_array_equal(np.sort(rows.kept["score"][mine])[-50:], np.sort(all_scores)[-50:])
        mean = np.average(rows.kept["score"][mine], weights=rows.weights()[mine])
        assert mean == pytest.approx(all_scores.mean(), abs=0.15)


def test_a_taught_kind_has_a_region_before_any_row_shows_it(detector, make_readings):
    layout = report_on(detector, make_readings(30, 7)).layout()
    assert ("overheating", "known", 0) in [(r.name, r.kind, r.n_rows) for r in layout.regions]


def test_no_name_hides_a_mark(detector, new_rows):
    layout = report_on(detector, new_rows).layout()
    gaps = layout.name_places()[:, None] - layout.grid.positions[layout.counts > 0]
    assert np.linalg.norm(gaps, axis=2).min() > MARK_RADIUS


def test_the_rarest_of_many_verdicts_share_a_region(detector, make_readings):
    verdicts = np.array(["normal", *(f"kind {at}" for at in range(59))] * 5)
    rows = kept.KeptRows(detector.schema_, [], "normal")
    rows.add(make_readings(300, 7), {"verdict": verdicts, "score": np.arange(300.0)})
    layout = Layout(rows, detector.schema_)
    assert (len(set(layout.owners)), layout.regions[-1].name) == (MAX_REGIONS, "37 rarer kinds")
    on_map = np.bincount(layout.owners, layout.counts)
    assert on_map.tolist() == [region.n_rows for region in layout.regions]
    assert len({(region.colour, region.shape) for region in layout.regions}) == MAX_REGIONS


def test_typical_values_are_those_of_the_nodes_own_rows(write, detector, new_rows):
    data = write(detector, new_rows)[1]
    nodes = np.array([row[3] for row in sorted(data["rows"])])
    heat, counts = data["map"]["planes"][0], data["map"]["counts"]
    assert 0 in counts and 2 in counts
    for node, value in enumerate(heat["values"]):
        median = new_rows["heat"].filter(nodes == node).median()
        assert value == pytest.approx(median, abs=0.006)
        assert bool(data["map"]["standouts"][node]) == bool(counts[node])
    normal = new_rows["heat"].filter(detector.diagnose(new_rows) == "normal")
    assert heat["usual"] == pytest.approx(normal.median(), abs=0.006)


def test_a_node_leads_with_the_column_that_its_rows_alarm_for(detector, make_readings):
    frame, rows = make_readings(60, 7), kept.KeptRows(detector.schema_, [], "normal")
    reasons = np.array([Reasons([Reason("noise", 50.0, 55.0, 1.0)])] * 60, dtype=object)
    rows.add(frame, {"verdict": ["unknown"] * 60, "score": np.ones(60), "reasons": reasons})
    assert {line[0] for line in Layout(rows, detector.schema_).standouts(1) if line} == {(2, 1)}


def test_a_part_of_a_table_keeps_its_row_numbers_and_true_labels(detector, new_rows, tmp_path):
    rows, report = np.arange(1, 340, 2), ScoreReport(detector)
    assessed = detector.assess(new_rows[rows])
    report.add(new_rows[rows], assessed, rows, [f"truth {row + 1}" for row in rows])
    report.write(tmp_path / "report.html", notes=["A note."])
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    listed = json.loads(re.search(r'application/json">(.*?)</script>', text)[1])["rows"]
    assert all(row[10] == f"truth {row[0]}" for row in listed)
    assert all(row[9][0] == new_rows["heat"][row[0] - 1] for row in listed)
    assert re.search(rf"oddest alarm.*\s.*>Row {rows[assessed['score'].argmax()] + 1}<", text)
    assert "<li>A note.</li>" in text


def test_any_verdicts_can_be_mapped(new_rows):
    verdicts = np.where(new_rows["flow"] < 40, "at risk", "sound")
    assessed = {"verdict": verdicts, "score": -new_rows["flow"].to_numpy()}
    assert "at risk <b>25</b>" in row_map(new_rows, assessed, ids=["id"], normal="sound")


def test_the_figure_shows_the_reports_map(detector, new_rows, tmp_path):
    figure, verdicts = plot_map(detector, new_rows), Counter(detector.diagnose(new_rows))
    figure.savefig(tmp_path / "map.png", dpi=40)
    legend = {text.get_text() for text in figure.axes[0].get_legend().get_texts()}
    assert legend == {f"{name} ({count})" for name, count in verdicts.items()}
    legend = plot_map(detector, new_rows, colour_by="SHIFT").axes[0].get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {"day", "night"}


def test_the_figure_of_a_plain_map_shows_its_u_matrix_or_a_plane(new_rows):
    som = SelfOrganizingMap((4, 6), random_state=0).fit(new_rows)
    for name, plane in [(None, som.u_matrix()), ("heat", som.component_planes()["heat"])]:
        drawn = plot_map(som, new_rows, colour_by=name).axes[0].collections[0].get_array()
        assert_array_equal(drawn, plane.ravel())


def test_shares_and_ticks_are_written_for_people():
    shares = [0, 1e-7, 0.0099, 0.0996, 0.354, 0.9999, 1]
    assert [*map(percent, shares)] == [
        "0%",
        "0.00001%",
        "0.99%",
        "10%",
        "35.4%",
        "over 99.9%",
        "100%",
    ]
    assert ticks(-0.05, 0.32, 4) == [0, 0.1, 0.2, 0.3]

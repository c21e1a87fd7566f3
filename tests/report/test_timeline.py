import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nonself import ImmuneDetector
from nonself.report import write_report
from nonself.report.html import timeline_excerpts
from nonself.report.html.timeline import Timeline

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def scored():
    normal, new = (
        pl.read_csv(EXAMPLES / f"plant-{name}.csv").with_columns(
            pl.col("pump").replace("P2", HOSTILE)
        )
        for name in ("normal", "new")
    )
    return ImmuneDetector(time="time", entity="pump", random_state=0).fit(normal), new


def data_of(detector, batches):
    timeline, stream = Timeline(detector), detector.stream()
    for batch in batches:
        timeline.add(batch, stream.assess(batch))
    return json.loads(re.search(r'application/json">(.*)</script>', timeline.html())[1])


def test_an_excerpt_holds_the_readings_and_what_was_expected(scored):
    detector, new = scored
    data = data_of(detector, [new])
    assert max(filter(None, data["lanes"][0])) == round(detector.assess(new)["score"].max(), 1)
    (night,) = (
        one for one in data["incidents"] if one["columns"][0]["name"] == "flow" and one["rows"] > 5
    )
    flow = night["columns"][0]
    at = flow["times"].index(night["start"] - flow["start"])
    assert at == 40
    assert flow["seen"][at] == new.filter(pump="P3", time="2026-06-17 01:00")["flow"].item()
    assert flow["expected"][at] == pytest.approx(80, abs=4)


def test_batches_draw_the_same_timeline(scored, monkeypatch):
    detector, new = scored
    whole = data_of(detector, [new])
    monkeypatch.setattr(timeline_excerpts, "_HELD_CELLS", 2_000)
    parts = data_of(detector, new.iter_slices(100))
    assert parts["lanes"] == whole["lanes"]
    for one, other in zip(parts["incidents"], whole["incidents"], strict=True):
        assert one["columns"][0] == other["columns"][0]


def test_the_timeline_does_not_grow_with_the_rows():
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    rows[30_000:, 0] += 5
    detector = ImmuneDetector(time=True).fit(rows[:2_000])
    data = data_of(detector, np.array_split(rows, 3))
    assert len(data["lanes"][0]) <= 512 and len(data["incidents"]) <= 100
    assert data["incidents"][0]["rows"] == pytest.approx(30_000, abs=40)
    assert len(data["incidents"][0]["columns"][0]["seen"]) <= 200


def test_choosing_an_entity_and_an_incident(scored, tmp_path, visit):
    write_report(*scored, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.select_option("#timeline select", label=HOSTILE)
    lines = page.locator("#timeline tbody tr:visible")
    assert 2 <= lines.count() < page.locator("#timeline tbody tr").count()
    lines.filter(has_text="running high").first.click()
    assert page.inner_text("#timeline figcaption") == "vibration"
    assert page.locator("#timeline img").count() == 0

from pathlib import Path

import polars as pl
import pytest

from nonself import io
from nonself.distress import ReferenceModel
from nonself.distress.rating.questions import Questions
from nonself.workflows import Source, firms

HOSTILE = "</script><b>Société"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Imaginary Anvils gets a hostile name, and loses the year 2022."""
    table = io.read_table(Path(__file__).parents[2] / "examples" / "statements.xlsx")
    table = table.with_columns(pl.col("Company").replace("Imaginary Anvils", HOSTILE))
    path = tmp_path_factory.mktemp("firms") / "firms.csv"
    table.remove(Company=HOSTILE, Year=2022).write_csv(path)
    return Source(path)


def test_any_firm_can_be_found_and_opened_on_a_phone(source, visit, tmp_path):
    found = firms.rate(source, {}, Questions(ReferenceModel()), report=tmp_path / "r.html")
    page = visit(tmp_path / "r.html", width=390)
    rows = page.locator(".firm-list tbody tr")
    assert rows.count() == found.counts()["warned"]
    assert found.riskiest["firm"][0] in rows.first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_label("Search every firm").fill("SOCIETE")
    assert rows.count() == 1
    assert rows.locator("path.line").get_attribute("d").count("M") == 2
    rows.click()
    view = page.locator("dialog[open]").inner_text()
    for part in (HOSTILE, "row 6 of the table", "% in 2024", "Altman Z", "Current ratio"):
        assert part in view


def test_the_page_of_scores_keeps_failed_firms_apart(source, visit, tmp_path):
    firms.report_scores(source, {}, tmp_path / "s.html")
    options = visit(tmp_path / "s.html").locator(".firms option").all_inner_texts()
    assert options == ["All current firms (140)", "Failed earlier (60)", "Every firm (200)"]

"""The model document."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
from markupsafe import Markup

from nonself.distress.rating.register import how_read
from nonself.distress.statements.statements import Statements
from nonself.distress.validation.backtests import LEVEL
from nonself.distress.validation.document import MODEL
from nonself.distress.validation.findings import SHIFTED, Validation
from nonself.report.html import page
from nonself.report.html.distress_comparison import headline
from nonself.report.html.distress_curves import calibration_chart, roc_chart
from nonself.report.html.distress_model import cautions, fact_table, responses, scorecard

Column = tuple[str, Callable[[Any], Any]]

_MOST_INPUTS = 50
_TONES = {"passes": "good", "too low": "alarm", "too high": "warning"}


def write_document(
    path: str | os.PathLike[str], found: Validation, statements: Statements, source: str
) -> None:
    """Write the page of `nonself distress validate`, atomically."""
    findings = [
        [name, page.badge(*(("passes", "good") if passes else ("needs care", "alarm"))), words]
        for name, passes, words in found.findings()
    ]
    account = how_read(statements, "Other columns")
    facts = [("Source", f"{source}, {statements.n_rows:,} rows"), *found.facts()]
    if not found.exclusions:
        facts.append(("Left out", "no row"))
    leaks = list(map(page.notice, found.leaks)) or [page.paragraph("None was found.")]
    page.write_page(
        path,
        f"Model document: failure of the firms in {source}",
        f"It tests {found.model.describe_origin()}.",
        headline(found.headline),
        cautions(found.notes),
        page.section("Findings", page.table(["Test", "Result", "Why"], findings, sortable=False)),
        page.section("Data and exclusions", fact_table(facts + account)),
        page.section(
            "Leaks",
            *leaks,
            note="Columns that predict failure suspiciously well, and empty or equal cells that "
            "give it away. No check finds every leak.",
        ),
        *_ranking(found),
        *_calibration(found),
        *_stability(found),
        *scorecard(found.model),
    )


def _ranking(found: Validation) -> list[Markup]:
    columns: dict[str, Column] = {
        "method": ("Method", str),
        "auroc": ("AUROC", _fixed(3)),
        "auroc_low": ("from", _fixed(3)),
        "auroc_high": ("to", _fixed(3)),
        "accuracy_ratio": ("Accuracy ratio", _fixed(3)),
    }
    note = (
        "The AUROC, with its 95% interval, is the chance that a failure is ranked as riskier than "
        "a sound firm. The accuracy ratio, or Gini, is twice that less 1."
    )
    table = page.section("Ranking on the test rows", _table(found.ranking, columns, 0), note=note)
    return [page.side_by_side(table, roc_chart({MODEL: found.judged}, found.failed))]


def _calibration(found: Validation) -> list[Markup]:
    columns: dict[str, Column] = {
        "grade": ("Grade", int),
        "range": ("Range", str),
        "rows": ("Rows", _fixed(0)),
        "probability": ("Mean probability", page.share),
        "share_failed": ("Share that failed", page.share),
        "expected": ("Expected", _fixed(1)),
        "failures": ("Failed", _fixed(0)),
        "p_value": ("p-value", _fixed(3)),
        "finding": ("The probability", lambda text: page.badge(text, _TONES[text])),
    }
    note = (
        f"Jeffreys' test of the failures within a year. A p-value under {LEVEL} says that the "
        f"grade's probability is too low, and one over {1 - LEVEL} that it is too high. It takes "
        "failures to be independent, so a bad year fails many grades at once."
    )
    blocks = [calibration_chart(found.judged.probability, found.failed)]
    if found.horizons.height:
        terms: dict[str, Column] = {
            "years": ("Within years", int),
            "rows": ("Rows at risk", _fixed(0)),
            "probability": ("Probability", page.share),
            "share_failed": ("Share that failed", page.share),
        }
        censoring = "A firm counts in a year only if its fate in it is known (Kaplan-Meier)."
        blocks.append(page.section("Term structure", _table(found.horizons, terms), note=censoring))
    grades = page.section("Calibration of each grade", _table(found.grades, columns), note=note)
    return [grades, page.side_by_side(*blocks)]


def _stability(found: Validation) -> list[Markup]:
    years: dict[str, Column] = {
        "year": ("Year", int),
        "rows": ("Rows", _fixed(0)),
        "failures": ("Failed", _fixed(0)),
        "expected": ("Expected", _fixed(1)),
        "auroc": ("AUROC", _fixed(3)),
        "stability": ("Stability index", _fixed(3)),
    }
    inputs: dict[str, Column] = {
        "input": ("Input", str),
        "risky_side": ("Risk only rises toward", str),
        "share": ("Share of the failures' evidence", page.share),
        "empty": ("Empty", page.share),
        "stability": ("Stability index", _fixed(3)),
    }
    index = (
        "The population stability index measures how far the test rows lie from the earlier ones: "
        f"under 0.1 is steady, and over {SHIFTED} is a shift."
    )
    blocks = [page.section("Stability by year", _table(found.years, years), note=index)]
    if found.migration.height:
        ends = found.migration.columns[2:]
        moves: dict[str, Column] = {"grade": ("From grade", int), "rows": ("Rows", _fixed(0))}
        moves |= {end: (end, lambda share: page.share(share or None)) for end in ends}
        note = "Where each grade's firms stood a year later. Those gone had no rating then."
        blocks.append(page.section("Grade migration", _table(found.migration, moves), note=note))
    table = _table(found.inputs.head(_MOST_INPUTS), inputs)
    curves = responses(found.model, found.inputs["input"])
    note = "The charts move one input of the middle sound firm, and hold the others still."
    return [*blocks, page.section("Inputs", table, curves, note=note)]


def _fixed(digits: int) -> Callable[[float], page.Cell]:
    return lambda value: page.Cell(f"{value:,.{digits}f}", value)


def _table(frame: pl.DataFrame, columns: Mapping[str, Column], marked: int | None = None) -> Markup:
    rows = [
        [None if row[name] is None else spell(row[name]) for name, (_, spell) in columns.items()]
        for row in frame.iter_rows(named=True)
    ]
    return page.table([title for title, _ in columns.values()], rows, sortable=False, marked=marked)

"""The page that sets the early warning beside the other methods."""

import os
from collections.abc import Sequence

from markupsafe import Markup

from nonself.distress.validation.comparison import Comparison
from nonself.distress.validation.rivals import MODEL
from nonself.report.html import page
from nonself.report.html.distress_curves import calibration_chart, roc_chart
from nonself.report.html.distress_model import cautions, fact_table

_RIVALS_DRAWN = 2
_MEANINGS = {
    "AUROC": "Draw one firm that failed and one that did not: the chance that the method ranks the "
    "first as riskier. 0.5 is a coin toss, and 1 is perfect.",
    "95% interval": "Where the AUROC would probably lie on other firms of this kind.",
    "Missed": "The share of failures that got no warning, at the method's own threshold.",
    "False alarms": "The share of the firms that did not fail but got a warning.",
    "Sum": "Missed plus false alarms. Lower is better.",
    "Brier": "The mean squared error of the probabilities. Lower is better.",
    "Rows scored": "The share of the test rows that had the figures which the method needs.",
}


def headline(sentence: str) -> Markup:
    return page.section("In short", Markup('<p class="headline">{}</p>').format(sentence))


def write_comparison(
    path: str | os.PathLike[str], comparison: Comparison, source: str, notes: Sequence[str] = ()
) -> None:
    """Write the page of `nonself distress compare`, atomically."""
    failed, judged = comparison.failed, comparison.judged
    blocks: list[str] = [headline(comparison.headline())]
    blocks += [page.notice(f"Possible leak: {leak}") for leak in comparison.leaks]
    blocks.append(cautions(notes))
    ranked = comparison.table.drop_nulls("auroc").sort(
        "auroc", descending=True, maintain_order=True
    )
    titles = ranked["method"].to_list()
    if MODEL in judged:
        rivals = [title for title in titles if title != MODEL][:_RIVALS_DRAWN]
        roc = roc_chart(
            {name: judged[name] for name in [MODEL, *comparison.yardsticks(), *rivals]}, failed
        )
        blocks.append(page.side_by_side(roc, calibration_chart(judged[MODEL].probability, failed)))
    _, rows = comparison._replace(table=ranked).spelled()
    cells = [
        [
            title,
            *(text if " " in text else page.Cell(text, float(text.rstrip("%"))) for text in rest),
        ]
        for title, *rest in rows
    ]
    table = page.table(
        ["Method", *_MEANINGS], cells, marked=titles.index(MODEL) if MODEL in titles else None
    )
    findings = map(page.paragraph, comparison.findings())
    blocks.append(page.section("Methods", table, *findings, note="The early warning is the model."))
    blocks.append(page.section("What the measures mean", fact_table(_MEANINGS.items())))
    tested = f"{len(failed):,} test rows, of which {failed.sum():,} failed; {comparison.splits}."
    page.write_page(path, f"Warnings of failure compared on {source}", tested, *blocks)

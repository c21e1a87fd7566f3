"""The list of firms with its search and a view of each firm, and the page of classic scores."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl
from markupsafe import Markup

from nonself.distress.rating.register import (
    CURRENT,
    MOST_ROWS,
    SHOWN_RATIOS,
    ZONES,
    Register,
    present_year,
    standing,
)
from nonself.distress.scoring.classic import SCORES
from nonself.distress.statements.items import words
from nonself.report.html import page
from nonself.report.html.distress_model import cautions

# Each result's title, and how the script writes it.
_RESULTS = {
    "probability": ("Probability", "chance"),
    "p_value": ("p-value", "chance"),
    "grade": ("Grade", "whole"),
    "points": ("Points", "whole"),
    "probability_1y": ("Within 1 year", "chance"),
    "probability_2y": ("Within 2 years", "chance"),
    "probability_3y": ("Within 3 years", "chance"),
    "what_if_probability": ("What if", "chance"),
    "what_if_grade": ("What-if grade", "whole"),
    "exposure": ("Exposure", "number"),
    "expected_loss": ("Expected loss", "number"),
    "what_if_expected_loss": ("What-if loss", "number"),
}
_LISTED = (
    "probability",
    "p_value",
    "grade",
    "points",
    "what_if_probability",
    "what_if_grade",
    "expected_loss",
)
_OF_THE_FIRM = (
    "row",
    "firm",
    "standing",
    "verdict",
    "reasons",
    "notes",
    "scope",
    "checks",
    "model",
)
_DIGITS = 4


def firm_list(
    register: Register, present: int | None, heading: str, note: str, threshold: float | None = None
) -> Markup:
    """Every firm, riskiest first. With a `threshold`, each has the path of its probability."""
    rows = register.rows.with_columns(standing=standing(present))
    rows = rows.with_columns(lead=pl.col("risk").filter("latest").first().over("group"))
    rows = rows.sort(
        "lead", "group", "latest", "year", descending=[True, False, False, False], nulls_last=True
    )
    titles = _RESULTS | {name: (score.title, "number") for name, score in SCORES.items()}
    for name in SHOWN_RATIOS:
        is_share = name.endswith(("_assets", "_margin", "funds_to_liabilities"))
        titles[name] = words(name)[0].upper() + words(name)[1:], "share" if is_share else "number"
    names = [name for name in titles if name in rows.columns and rows[name].count()]
    listed = [name for name in names if name in _LISTED] or [
        name for name in names if name in SCORES
    ]
    ends = rows.with_row_index("end", 1).unique("group", keep="last", maintain_order=True)
    firms = ends.select(
        "end",
        *(name for name in _OF_THE_FIRM if name in ends.columns),
        pl.col("failed").fill_null(False).cast(pl.Int8).replace(0, None),
    )
    data = {
        "firms": firms.to_dict(as_series=False),
        "years": rows["year"].to_list(),
        "measures": [
            _measure(rows, name, titles[name], name in _RESULTS or name in listed) for name in names
        ],
        "listed": list(map(names.index, listed)),
        "threshold": threshold,
    }
    if not register.is_whole:
        note += (
            f" The table has over {MOST_ROWS:,} rows, so the page holds each firm's last year "
            f"alone, for the riskiest {firms.height:,} firms."
        )
    return page.render("firms.html", heading=heading, note=note, data=data)


def _measure(
    rows: pl.DataFrame, name: str, shown: tuple[str, str], is_tile: bool
) -> dict[str, Any]:
    values, (title, form) = rows[name], shown
    if values.dtype.is_float():
        values = values.set(~values.is_finite().fill_null(True), None)
        # Money keeps its cents, and a probability its first digits however small.
        is_money = name in _RESULTS and form == "number"
        values = (
            values.round_sig_figs(_DIGITS)
            if form == "chance"
            else values.round(2 if is_money else 3)
        )
    measure = {"title": title, "form": form, "values": values.to_list(), "tile": is_tile}
    if name in SCORES:
        initials = rows[f"{name}_zone"].cast(pl.String).str.head(1).fill_null("-")
        measure["zones"] = initials.str.join("").item()
    return measure


def write_scores(
    path: str | os.PathLike[str], register: Register, source: str, notes: Sequence[str]
) -> None:
    """Write the page of `nonself distress scores`, atomically."""
    rows, blocks = register.rows, [cautions(notes)]
    if rows.height:
        present = present_year(dict(rows["year"].drop_nulls().value_counts().rows()))
        current = rows.filter("latest", standing(present) == CURRENT)
        counts = [
            [score.title, *((zones == zone).sum() for zone in ZONES[::-1]), zones.null_count()]
            for name, score in SCORES.items()
            for zones in [current[f"{name}_zone"]]
        ]
        zones_table = page.table(["Score", "Distress", "Grey", "Safe", "Without a zone"], counts)
        blocks += [
            page.section(f"The current firms ({current.height:,}) by zone", zones_table),
            firm_list(register, present, "Firms", "Lowest Altman Z'' first."),
        ]
    subtitle = "The published scores of each firm and year. None of them suits banks or insurers."
    page.write_page(path, f"Classic scores of the firms in {source}", subtitle, *blocks)

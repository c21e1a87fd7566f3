"""The report on a portfolio: the watch list, each firm's path, the map and the curves."""

import os
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from nonself.distress.models.measures import auroc
from nonself.distress.models.portfolio import Portfolio
from nonself.distress.models.risk_model import SOUND, WARNING
from nonself.distress.statements.formulas import FORMULAS
from nonself.distress.validation.rivals import Judged
from nonself.report import row_map
from nonself.report.html import page
from nonself.report.html.charts import COLOURS, sparkline
from nonself.report.html.distress_curves import calibration_chart, roc_chart
from nonself.report.html.page import Cell, Fact, percent


def write_portfolio(path: str | os.PathLike[str], portfolio: Portfolio, title: str) -> None:
    """Write the page of `nonself distress predict`, atomically."""
    model = portfolio.model
    blocks: list[str] = [page.tiles(_facts(portfolio))]
    blocks += [page.notice(f"Possible leak: {leak}") for leak in getattr(model, "leaks_", ())]
    blocks += map(page.notice, getattr(model, "notes_", []) + portfolio.notes)
    if portfolio.n_rows:
        watch_list, *other_firms = _firm_lists(portfolio)
        blocks += [watch_list, *_map(portfolio), *_curves(portfolio), *other_firms]
    if getattr(model, "kind_", "") == "scorecard":
        rules = page.table(["Rule"], [[str(rule)] for rule in model.rules_], sortable=False)
        reading = " ".join(model.model_.rules.reading())
        blocks.append(page.section("The scorecard, in points of risk", rules, note=reading))
    page.write_page(path, title, f"A firm gets a warning at {model.describe_threshold()}.", *blocks)


def _facts(portfolio: Portfolio) -> list[Fact]:
    n_firms, n_warned = portfolio.n_firms, portfolio.n_warned
    dropped = f"{portfolio.n_dropped:,} more failed or stopped reporting earlier"
    source = dropped if portfolio.n_dropped else f"from {portfolio.n_rows:,} rows"
    share = f"{percent(n_warned / max(n_firms, 1))} of the firms"
    facts = [
        Fact("Current firms", f"{n_firms:,}", source),
        Fact("On the watch list", f"{n_warned:,}", share, "alarm" if n_warned else "good"),
    ]
    if "probability" in portfolio.riskiest.columns:
        rate = percent(portfolio.model.base_rate or portfolio.model.failure_rate_)
        expected = f"{portfolio.expected_failures:,.1f}"
        facts.append(Fact("Failures expected", expected, f"at a base rate of {rate}"))
    if portfolio.n_undefined:
        facts.append(Fact("Not judged", f"{portfolio.n_undefined:,}", "for lack of figures"))
    return facts


def _firm_lists(portfolio: Portfolio) -> list[Markup]:
    firms, paths = portfolio.riskiest, portfolio.paths()
    figure = "probability" if "probability" in firms.columns else "p_value"
    frame: dict[str, Any] = {"level": portfolio.model.cut_}
    if paths:
        every = pl.concat(paths.values())
        scores = np.append(every["score"].drop_nulls(), frame["level"])
        frame["x_range"] = every["year"].min() - 0.01, every["year"].max()  # type: ignore[operator]
        frame["y_range"] = scores.min(), scores.max() + 1e-9
    columns = {
        "Firm": lambda firm: firm["firm"],
        "Year": lambda firm: firm["year"],
        "Probability" if figure == "probability" else "p-value": lambda firm: (
            None if firm[figure] is None else Cell(percent(firm[figure]), firm[figure])
        ),
        "Path": lambda firm: _path(portfolio, paths.get(firm["key"]), firm["verdict"], frame),
        "Outcome": lambda firm: page.badge("failed", "alarm") if firm["outcome"] else None,
        "Reasons": lambda firm: Markup("<br>").join(firm["reasons"].split("; ")),
    }
    shown = {"Year": firms["year"].count(), "Path": paths, "Outcome": firms["outcome"].any()}

    def section(heading: str, rows: pl.DataFrame, total: int, note: str) -> Markup:
        if not rows.height:
            return page.section(heading, page.paragraph("No firm has a warning."))
        wanted = shown | {"Reasons": (rows["reasons"] != "").any()}
        names = [name for name in columns if wanted.get(name, True)]
        cells = [[columns[name](firm) for name in names] for firm in rows.iter_rows(named=True)]
        if total > rows.height:
            note += f" These are the riskiest {rows.height:,} of {total:,}."
        return page.section(f"{heading} ({total:,})", page.table(names, cells), note=note)

    note = "Beside each reason is the range in which half of the sound firms lie."
    if paths:
        note += " A path is the firm's risk over the years, and its dashed line the threshold."
    lists = [section("Watch list", firms.filter(verdict=WARNING), portfolio.n_warned, note)]
    if (rest := firms.filter(pl.col("verdict") != WARNING)).height:
        total = portfolio.n_firms - portfolio.n_warned
        lists.append(section("Other firms", rest, total, "They have no warning."))
    return lists


def _path(portfolio: Portfolio, path: Any, verdict: str, frame: dict[str, Any]) -> Cell | None:
    if path is None or (path := path.drop_nulls("score")).is_empty():
        return None
    years, scores = path["year"].to_numpy(), path["score"].to_numpy()
    figures = next(iter(portfolio.model.figures(scores).values()))
    label = ", ".join(f"{year}: {percent(one)}" for year, one in zip(years, figures, strict=True))
    line = sparkline(years, scores, label=label, colour=COLOURS[verdict == WARNING], **frame)
    return Cell(line, f"{50 + np.clip(scores[-1] - scores[-2:][0], -49, 49):09.6f}")


def _map(portfolio: Portfolio) -> list[Markup]:
    firms = portfolio.mapped.drop_nulls("score")
    if not firms.height:
        return []
    figures = firms["figures"].struct.unnest()
    figures.columns = [
        name.replace("_", " ") if name in FORMULAS else name for name in figures.columns
    ]
    ids = [name for name in ("firm", "year") if firms[name].count() and name not in figures.columns]
    results = [name for name in ("probability", "p_value") if name in firms.columns]
    assessed = {name: firms[name].to_numpy() for name in ("verdict", "score", "reasons", *results)}
    is_whole = portfolio.mapped.height == portfolio.n_firms
    heading = "The portfolio" if is_whole else f"A random {firms.height:,} of the firms"
    table = figures.with_columns(firms[ids].get_columns())
    return [row_map(table, assessed, ids=ids, normal=SOUND, heading=f"{heading} on the map")]


def _curves(portfolio: Portfolio) -> list[Markup]:
    model, (rows, are_new) = portfolio.model, portfolio.labelled()
    if rows["outcome"].n_unique() < 2:
        return []
    scores, failed = rows["score"].to_numpy(), rows["outcome"].to_numpy()
    judged = Judged(scores, model.chance(scores), scores > model.cut_)
    curves = [roc_chart({"AUROC": judged}, failed)]
    if "probability" in portfolio.riskiest.columns:
        curves.append(calibration_chart(judged.probability, failed))
    if are_new:
        remark = page.paragraph(
            f"On the {rows.height:,} rows with an outcome after {model.last_year_}, the last year "
            f"that the model learned from, the AUROC is {auroc(scores, failed):.3f}."
        )
    else:
        remark = page.notice(
            "If the model learned from these rows, the curves below flatter it. "
            "The command nonself distress compare gives a fair test."
        )
    return [remark, page.side_by_side(*curves)]

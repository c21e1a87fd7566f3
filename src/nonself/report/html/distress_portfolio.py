"""The report on a portfolio: the watch list, the grades, the map and the curves."""

import os

import numpy as np
import polars as pl
from markupsafe import Markup

from nonself.distress.models.grades import GRADES, describe_grade
from nonself.distress.models.measures import auroc
from nonself.distress.models.risk_model import SOUND
from nonself.distress.rating.portfolio import Portfolio
from nonself.distress.rating.register import how_read
from nonself.distress.validation.rivals import RivalScores
from nonself.report import row_map
from nonself.report.html import page
from nonself.report.html.distress_curves import calibration_chart, roc_chart
from nonself.report.html.distress_firms import firm_list
from nonself.report.html.distress_model import cautions, fact_table, scorecard
from nonself.report.html.page import Fact, percent


def write_portfolio(path: str | os.PathLike[str], portfolio: Portfolio, source: str) -> None:
    """Write the page of `nonself distress rate` or `predict`, atomically."""
    model, register = portfolio.model, portfolio.register
    blocks: list[str] = [page.tiles(_tiles(portfolio))]
    blocks += [page.notice(f"Possible leak: {leak}") for leak in model.leaks_]
    blocks.append(cautions(portfolio.cautions()))
    if register is not None and portfolio.n_rows:
        note = "Beside each reason is the range in which half of the sound firms lie."
        threshold = model.threshold_ if model.model_.gives_probability else None
        if threshold and portfolio.present_year:
            note += " A path is the probability over the years, and its dashed line the threshold."
        blocks.append(firm_list(register, portfolio.present_year, "Watch list", note, threshold))
    account = how_read(portfolio.statements)
    summary = page.section("How the firms were rated", fact_table(portfolio.facts() + account))
    blocks += [page.side_by_side(*_grades(portfolio), summary), *scorecard(model)]
    if portfolio.n_rows:
        blocks += [*_map(portfolio), *_curves(portfolio)]
    subtitle = f"A firm gets a warning at {model.describe_threshold()}."
    page.write_page(path, f"Failure risk of the firms in {source}", subtitle, *blocks)


def _tiles(portfolio: Portfolio) -> list[Fact]:
    counts = portfolio.counts()
    dropped = f"{counts['dropped']:,} more failed or stopped reporting earlier"
    source = dropped if counts["dropped"] else f"from {counts['rows']:,} rows"
    share = f"{percent(counts['warned'] / max(counts['firms'], 1))} of the firms"
    facts = [
        Fact("Current firms", f"{counts['firms']:,}", source),
        Fact(
            "On the watch list",
            f"{counts['warned']:,}",
            share,
            "alarm" if counts["warned"] else "good",
        ),
    ]
    if (expected := portfolio.total("probability")) is not None:
        rate = percent(portfolio.model.rate_in_force)
        facts.append(Fact("Failures expected", f"{expected:,.2f}", f"at a base rate of {rate}"))
    if (stressed := portfolio.total("what_if_probability")) is not None:
        changes = portfolio.questions.describe_what_if()
        facts.append(Fact("What if", f"{stressed:,.2f}", f"failures with {changes}"))
    if (loss := portfolio.total("expected_loss")) is not None:
        exposure = f"of an exposure of {portfolio.total('exposure'):,.0f}"
        facts.append(Fact("Expected loss", f"{loss:,.{0 if loss >= 1_000 else 2}f}", exposure))
    if counts["undefined"]:
        facts.append(Fact("Not judged", f"{counts['undefined']:,}", "for lack of figures", "alarm"))
    return facts


def _grades(portfolio: Portfolio) -> list[Markup]:
    columns = portfolio.groups.columns
    if "grade" not in columns:
        return []
    counted = {
        name: title
        for name, title in (("grade", "Firms"), ("what_if_grade", "What if"))
        if name in columns
    }
    rows = [
        [number, describe_grade(number), *(portfolio.count(**{name: number}) for name in counted)]
        for number in GRADES
    ]
    table = page.table(
        ["Grade", "Probability within a year", *counted.values()], rows, sortable=False
    )
    return [page.section("Grades", table, note="The current firms. Grade 1 is the safest.")]


def _map(portfolio: Portfolio) -> list[Markup]:
    firms, features = portfolio.mapped, portfolio.model.features_
    if firms.height < 2 or not (firms := firms.drop_nulls("score")).height:
        return []
    columns = zip(features.labels, features.categories, firms["values"].to_numpy().T, strict=True)
    figures = pl.DataFrame(
        pl.Series(label, cells, nan_to_null=True)
        if known is None
        else pl.Series(label, [features.decode(at, cell) for cell in cells], pl.String)
        for at, (label, known, cells) in enumerate(columns)
    )
    figures = figures.select(one for one in figures if one.count())
    ids = [name for name in ("firm", "year") if firms[name].count() and name not in figures.columns]
    results = [name for name in ("probability", "p_value") if name in firms.columns]
    assessed = {name: firms[name].to_numpy() for name in ("verdict", "score", *results)}
    assessed["reasons"] = np.fromiter(firms["reasons"].to_list(), dtype=object)
    is_whole = portfolio.mapped.height == portfolio.count()
    heading = "The portfolio" if is_whole else f"A random {firms.height:,} of the firms"
    table = figures.with_columns(firms[ids].get_columns())
    return [
        row_map(
            table,
            assessed,
            ids=ids,
            normal=SOUND,
            heading=f"{heading} on the map",
            rows=firms["row"].to_numpy() - 1,
        )
    ]


def _curves(portfolio: Portfolio) -> list[Markup]:
    model, (rows, are_new) = portfolio.model, portfolio.labelled()
    if rows["outcome"].n_unique() < 2:
        return []
    scores, failed = rows["score"].to_numpy(), rows["outcome"].to_numpy()
    judged = RivalScores(scores, model.chance(scores), rows["warned"].to_numpy())
    curves = [roc_chart({"AUROC": judged}, failed)]
    if model.model_.gives_probability:
        curves.append(calibration_chart(judged.probability, failed))
    if are_new:
        remark = page.paragraph(
            f"On the {rows.height:,} rows with an outcome after {model.last_year_}, the last year "
            f"that the model learned from, the AUROC is {auroc(scores, failed):.3f}."
        )
    else:
        remark = page.notice(
            "If the model learned from these rows, the curves below flatter it. "
            "The command nonself distress validate gives a fair test."
        )
    return [remark, page.side_by_side(*curves)]

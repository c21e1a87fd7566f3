"""Rate firms, or fit and test a model of them, from a source of statements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.distress.models.labels import usual_label_column
from nonself.distress.models.risk_model import SOUND, RiskModel
from nonself.distress.rating.outcomes import Outcomes
from nonself.distress.rating.portfolio import Portfolio
from nonself.distress.rating.questions import Questions
from nonself.distress.rating.register import Register, identify
from nonself.distress.rating.table import rate_rows, rated_frame, result_series
from nonself.distress.scoring.classic import PriceIndex
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.ledger import Batch
from nonself.distress.statements.statements import Statements
from nonself.workflows import tables
from nonself.workflows.progress import progress
from nonself.workflows.source import Source
from nonself.workflows.statements import read_linked, read_whole
from nonself.workflows.streaming import Layout, write_batches


def rate(
    source: Source,
    mapping: Mapping[str, str],
    questions: Questions,
    *,
    output: Path | None = None,
    report: Path | None = None,
    top: int = 10,
    label: str | None = None,
    ids: Sequence[str] = (),
) -> Portfolio:
    """Rate every row, with reasons and the change over the year. The table is held whole."""
    statements = read_whole(source, mapping, (), ())
    with progress("Rating"):
        results = rate_rows(statements, questions)
    portfolio = _portfolio(statements, questions, top, report, label, ids)
    latest = (
        np.ones(statements.n_rows, bool)
        if statements.history is None
        else statements.history.latest
    )
    portfolio.add(Batch(statements, statements.keys, latest), results)
    if output:
        rated = rated_frame(statements, results).with_columns(pl.col(pl.String).replace("", None))
        own = statements.matched.get(FIRM), *rated.columns
        carried = [statements.table[name] for name in portfolio.ids if name not in own]
        rated = rated.select(FIRM, YEAR, *carried, pl.exclude(FIRM, YEAR))
        io.write_table(rated, output)
    _write_page(report, portfolio, source)
    return portfolio


def predict(
    source: Source,
    mapping: Mapping[str, str],
    questions: Questions,
    *,
    output: Path | None = None,
    report: Path | None = None,
    brief: bool = False,
    top: int = 10,
    label: str | None = None,
    ids: Sequence[str] = (),
) -> Portfolio:
    """Apply a fitted model to a table of any length. `output` carries the table's own columns."""
    features = questions.model.features_
    pairs = zip(features.names, features.categories, strict=True)
    source = replace(source, text=[*source.text, *(name for name, known in pairs if known)])
    remembered = sorted({*features.remembered, *(Register.remembered() if report else ())})
    batches = read_linked(source, mapping, remembered, features.mapping)
    first = next(batches)
    statements = first.statements
    if first.keys is None and not features.of_one_year.all():
        statements.notes.append("With no firm and year, the changes over a year are not known.")
    portfolio = _portfolio(statements, questions, top, report, label, ids)
    named = [*filter(None, map(statements.matched.get, (FIRM, YEAR))), *portfolio.ids]

    def answers() -> Iterator[Any]:
        for batch in chain([first], batches):
            results = questions.answer(batch.statements, batch.latest & (report is not None))
            results["checks"] = batch.statements.checks.array()
            portfolio.add(batch, results)
            # The page alone gives reasons for sound firms, so the file is the same without it.
            reasons = np.where(results["verdict"] == SOUND, "", results["reasons"])
            yield batch.statements.table, results | {"reasons": reasons}
            if batch.n_rows and batch is not first:
                bar.reach(portfolio.n_rows, batch.n_rows)

    with progress("Scoring", show=first.keys is not None) as bar:
        text = [*named[:1], *source.text]
        layout = Layout(output, named if brief else None, text, source.path) if output else None
        for _ in write_batches(answers(), layout):
            pass
    _write_page(report, portfolio, source)
    return portfolio


def report_scores(
    source: Source,
    mapping: Mapping[str, str],
    report: Path,
    unit: float | None = None,
    price_index: PriceIndex = None,
) -> None:
    """Write the page of classic scores, on which any firm can be looked up."""
    from nonself.report.html.distress_firms import write_scores

    register, notes, before = Register(unit, price_index), dict[str, None](), 0
    for batch in read_linked(source, mapping, sorted(Register.remembered())):
        statements = batch.statements
        ids = tables.find_columns(statements.table, source.text)
        failed = Outcomes(usual_label_column(statements)).read(statements)[0]
        rows = identify(batch, before, ids, failed)
        register.add(batch, rows.with_columns(result_series("checks", statements.checks.array())))
        notes |= dict.fromkeys(statements.all_notes())
        before += statements.n_rows
    write_scores(report, register, source.name, list(notes))


def read_labelled(
    source: Source,
    mapping: Mapping[str, str],
    label: str | None,
    *,
    without: Sequence[str] = (),
    categories: Sequence[str] = (),
    is_needed: bool = True,
) -> tuple[Statements, str | None]:
    """The whole table, and its column of outcomes: `label`, or else one that is named like it."""
    statements = read_whole(source, mapping, without, categories)
    label = label or usual_label_column(statements)
    if label is None and is_needed:
        raise InputError("No column is named like 'failed': give the outcomes with --label.")
    return statements, label


def _portfolio(
    statements: Statements,
    questions: Questions,
    top: int,
    report: Path | None,
    label: str | None,
    ids: Iterable[str],
) -> Portfolio:
    return Portfolio(
        questions,
        top,
        register=Register() if report else None,
        label=_label_column(statements, label, questions.model),
        ids=tables.find_columns(statements.table, list(ids)),
    )


def _label_column(statements: Statements, label: str | None, model: RiskModel) -> str | None:
    if label is not None:
        return tables.find_columns(statements.table, [label])[0]
    learned = tables.present(statements.table, [*filter(None, [model.label_column_])])
    return learned[0] if learned else usual_label_column(statements)


def _write_page(report: Path | None, portfolio: Portfolio, source: Source) -> None:
    if report:
        from nonself.report.html.distress_portfolio import write_portfolio

        with progress("Drawing the report"):
            write_portfolio(report, portfolio, source.name)

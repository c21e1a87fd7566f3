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
from nonself.io.endings import separator_of
from nonself.workflows import tables
from nonself.workflows.progress import Bar, progress
from nonself.workflows.source import Source
from nonself.workflows.statements import read_whole, with_linked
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

    def wanted(header: Statements) -> list[str | None]:
        outcomes = _label_column(header, label, questions.model)
        return [outcomes, *ids, *questions.other_columns(header)]

    statements = read_whole(source, mapping, wanted=wanted)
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

    def score(batches: Iterator[Batch]) -> Portfolio:
        is_copied = output and separator_of(output) and not brief
        layout = Layout.repeating(source, output, None) if output and is_copied else None
        first = next(batches)
        statements = first.statements
        if first.keys is None and not features.of_one_year.all():
            statements.notes.append("With no firm and year, the changes over a year are not known.")
        portfolio = _portfolio(statements, questions, top, report, label, ids)
        if output and (layout is None or statements.reading.is_joined):
            named = [*filter(None, map(statements.matched.get, (FIRM, YEAR))), *portfolio.ids]
            layout = Layout(
                output, named if brief else None, [*named[:1], *source.text], source.path
            )
        with progress("Scoring", show=first.keys is not None) as bar:
            for _ in write_batches(_answers(chain([first], batches), portfolio, bar), layout):
                pass
        return portfolio

    portfolio = with_linked(
        score, source, mapping, remembered, learned=features.mapping, output=output
    )
    _write_page(report, portfolio, source)
    return portfolio


def _answers(batches: Iterable[Batch], portfolio: Portfolio, bar: Bar) -> Iterator[Any]:
    has_page = portfolio.register is not None
    for number, batch in enumerate(batches):
        results = portfolio.questions.answer(batch.statements, batch.latest & has_page)
        results["checks"] = batch.statements.checks.array()
        portfolio.add(batch, results)
        # The page alone gives reasons for sound firms, so the file is the same without it.
        reasons = np.where(results["verdict"] == SOUND, "", results["reasons"])
        yield batch.statements.table, results | {"reasons": reasons}
        if batch.n_rows and number:
            bar.reach(portfolio.n_rows, batch.n_rows)


def report_scores(
    source: Source,
    mapping: Mapping[str, str],
    report: Path,
    unit: float | None = None,
    price_index: PriceIndex = None,
) -> None:
    """Write the page of classic scores, on which any firm can be looked up."""
    from nonself.report.html.distress_firms import write_scores

    def enter(batches: Iterator[Batch]) -> tuple[Register, list[str]]:
        register, notes, before = Register(unit, price_index), dict[str, None](), 0
        for batch in batches:
            statements = batch.statements
            ids = tables.find_columns(statements.table, source.text)
            failed = Outcomes(usual_label_column(statements)).read(statements)[0]
            checks = result_series("checks", statements.checks.array())
            register.add(batch, identify(batch, before, ids, failed).with_columns(checks))
            notes |= dict.fromkeys(statements.all_notes())
            before += statements.n_rows
        return register, list(notes)

    remembered = sorted(Register.remembered())
    register, notes = with_linked(
        enter, source, mapping, remembered, wanted=lambda header: [usual_label_column(header)]
    )
    write_scores(report, register, source.name, notes)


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

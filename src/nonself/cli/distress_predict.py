"""`nonself distress predict`"""

from collections.abc import Iterator
from typing import Any

from nonself.checks.errors import InputError
from nonself.cli import distress_options as own
from nonself.cli import options, terminal


def predict(
    model_file: options.Model,
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    brief: options.Brief = False,
    top: own.Top = options.TOP,
    base_rate: own.BaseRate = None,
    cost: own.Cost = None,
    label: own.Label = None,
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from itertools import chain

    from nonself.base.kinds import FirmModel
    from nonself.cli.distress_source import account_json, mapping_files, read_linked, read_mapping
    from nonself.cli.findings import written
    from nonself.distress.models.portfolio import MOST_LISTED, Portfolio
    from nonself.distress.statements.items import FIRM, YEAR
    from nonself.workflows import models, tables
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import STREAM, Source
    from nonself.workflows.streaming import write_batches

    check_outputs([model_file, table, *mapping_files(mapping)], report, table=output)
    output = STREAM if output is None and table == STREAM else output
    model = models.load_kind(model_file, FirmModel, "warn of company failure")
    _set_goal(model, options.read_share(base_rate, "--base-rate"), cost)
    models.use_threads(model, jobs)
    features = model.features_
    pairs = zip(features.names, features.categories, strict=True)
    text = [*ids, *ignore, *(name for name, known in pairs if known)]
    source = Source(table, text, decimal, sheet, scheduler)
    meanings = read_mapping(mapping, firm, year, ignore)
    batches = read_linked(source, meanings, features.remembered, features.mapping)
    first = next(batches)
    statements = first.statements
    if first.keys is None and statements.lacking(features.figures):
        statements.notes.append("With no firm and year, the changes over a year are not known.")
    ids = tuple(tables.find_columns(statements.table, ids))
    named = [*filter(None, map(statements.matched.get, (FIRM, YEAR))), *ids]
    portfolio = Portfolio(
        model,
        max(top, MOST_LISTED if report else 0),
        detailed=report is not None,
        label=_label_column(statements, label, model),
        ids=ids,
    )

    def assess() -> Iterator[Any]:
        for batch in chain([first], batches):
            assessed = model.assess(batch.statements)
            portfolio.add(batch, assessed)
            yield batch.statements.table, assessed
            if batch.n_rows and batch is not first:
                bar.reach(portfolio.n_rows, batch.n_rows)

    with terminal.progress("Scoring", show=first.keys is not None) as bar:
        for _ in write_batches(assess(), output, named if brief else None, [*named[:1], *text]):
            pass
    if report:
        from nonself.report.html.distress_portfolio import write_portfolio

        write_portfolio(report, portfolio, source.name)
    watched = portfolio.riskiest.filter(verdict="warning").head(top).drop("key", "outcome")
    with terminal.aside(output == STREAM):
        if json:
            counts = "n_rows", "n_firms", "n_warned", "n_undefined", "n_dropped"
            terminal.print_json(
                {name[2:]: getattr(portfolio, name) for name in counts}
                | {"threshold": model.threshold_, "watch_list": watched.to_dicts()}
                | {**account_json(statements), "output": output, "report": report}
            )
            return
        notes = [("Note", note) for note in statements.all_notes() + portfolio.notes]
        terminal.facts([*_facts(portfolio), *notes, *written(scored_table=output, report=report)])
        _print_watch_list(watched, portfolio.n_warned)


def _set_goal(model: Any, base_rate: float | None, cost: float | None) -> None:
    if cost is not None and (model.max_false_alarm_rate or model.max_missed_rate):
        raise InputError("This model was fitted to hold an error rate, so --cost does not apply.")
    model.base_rate = model.base_rate if base_rate is None else base_rate
    model.cost = model.cost if cost is None else cost
    model.describe_threshold()  # refuses what cannot be used, before any long work


def _label_column(statements: Any, label: str | None, model: Any) -> str | None:
    from nonself.distress.models.labels import usual_label_column
    from nonself.workflows import tables

    if label is not None:
        return tables.find_columns(statements.table, [label])[0]
    learned = tables.present(statements.table, [*filter(None, [model.label_column_])])
    return learned[0] if learned else usual_label_column(statements)


def _facts(portfolio: Any) -> list[tuple[str, object]]:
    dropped = f" ({portfolio.n_dropped:,} more failed or stopped reporting earlier)"
    lines: list[tuple[str, object]] = [
        ("Rows read", portfolio.n_rows),
        ("Current firms", f"{portfolio.n_firms:,}{dropped if portfolio.n_dropped else ''}"),
        ("Warnings", portfolio.n_warned),
        ("Warns at", portfolio.model.describe_threshold()),
    ]
    if portfolio.n_undefined:
        lines.append(("Not judged", f"{portfolio.n_undefined:,}, for lack of figures"))
    if "probability" in portfolio.riskiest.columns:
        lines.append(("Failures expected", f"{portfolio.expected_failures:,.1f}"))
    return lines


def _print_watch_list(watched: Any, n_warned: int) -> None:
    if not watched.height:
        return
    figure = "probability" if "probability" in watched.columns else "p_value"
    terminal.say()
    terminal.table(
        ["firm", "year", figure.replace("_", "-"), "reasons"],
        [
            line
            for firm, year, share, reasons in watched["firm", "year", figure, "reasons"].rows()
            for at, reason in enumerate(reasons.split("; "))
            for line in [
                [None, None, None, reason]
                if at
                else [firm, str(year or ""), terminal.percent(share), reason]
            ]
        ],
    )
    if n_warned > watched.height:
        terminal.say(f"and {n_warned - watched.height:,} more: see --top, -o or --report.")

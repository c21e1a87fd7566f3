"""`nonself distress compare`"""

import warnings
from typing import Annotated

from cyclopts import Parameter

from nonself.cli import distress_options as own
from nonself.cli import distress_rating_options as asked
from nonself.cli import options, terminal

Folds = Annotated[
    int | None,
    Parameter(help="Groups of firms, each tested by models of the rest. 1 splits by time alone."),
]


def compare(
    table: options.Table,
    /,
    *,
    label: own.Label = None,
    failed: own.Failed = None,
    horizon: own.Horizon = None,
    folds: Folds = None,
    test_from: asked.TestFrom = None,
    unit: own.Unit = None,
    price_index: own.PriceIndex = None,
    output: options.Output = None,
    report: options.Report = None,
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    json: options.Json = False,
) -> None:
    from nonself import distress, io
    from nonself.cli.findings import written
    from nonself.workflows import firms
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import STREAM, Source
    from nonself.workflows.statements import account_json, mapping_files, read_mapping

    check_outputs([table, *mapping_files(mapping)], report, table=output)
    meanings = read_mapping(mapping, firm, year, ignore)
    without = [*ids, *ignore]
    source = Source(table, [*without, *categories], decimal, sheet, None, separator, encoding)
    statements, label = firms.read_labelled(
        source, meanings, label, without=without, categories=categories
    )
    with terminal.progress("Comparing") as bar, warnings.catch_warnings(action="ignore"):
        comparison = distress.compare(
            statements,
            label,
            meanings,
            failed=failed,
            horizon=horizon,
            folds=folds,
            test_from=test_from,
            unit=unit,
            price_index=price_index,
            n_jobs=jobs,
            random_state=seed,
            on_progress=bar.reach,
        )
    if output:
        io.write_table(comparison.table, output)
    if report:
        from nonself.report.html.distress_comparison import write_comparison

        write_comparison(report, comparison, source.name, statements.all_notes())
    n_tested, n_failed = len(comparison.failed), int(comparison.failed.sum())
    with terminal.aside(output == STREAM):
        if json:
            terminal.print_json(
                {"rows": statements.n_rows, "tested": n_tested, "failures": n_failed}
                | {"headline": comparison.headline()}
                | {"splits": comparison.splits, "results": comparison.table.to_dicts()}
                | {"leaks": comparison.leaks, "notes": comparison.notes, **account_json(statements)}
            )
            return
        terminal.say(comparison.headline(), "")
        terminal.facts(
            [
                ("Rows read", statements.n_rows),
                *statements.account("Other columns"),
                ("Splits", comparison.splits),
                ("Tested on", f"{n_tested:,} rows, of which {n_failed:,} failed"),
                *written(table=output, report=report),
            ]
        )
        terminal.say()
        terminal.table(*comparison.spelled())
        terminal.say("", *comparison.findings())
        for leak in comparison.leaks:
            terminal.say(f"Possible leak: {leak}")

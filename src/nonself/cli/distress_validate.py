"""`nonself distress validate`"""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import distress_options as own
from nonself.cli import distress_rating_options as asked
from nonself.cli import options, terminal

ModelFile = Annotated[
    Path | None,
    Parameter(name="--model", metavar="FILE", help="Test this model, and do not fit one."),
]
Reference = Annotated[
    bool, Parameter(help="Test the reference model that `rate` uses.", show_default=False)
]
Output = Annotated[
    Path | None,
    Parameter(name=("--output", "-o"), help="Write the document (.html), or the table of grades."),
]


def validate(
    table: options.Table,
    /,
    *,
    report: options.Report = None,
    output: Output = None,
    model_file: ModelFile = None,
    reference: Reference = False,
    label: own.Label = None,
    failed: own.Failed = None,
    horizon: own.Horizon = None,
    test_from: asked.TestFrom = None,
    base_rate: own.BaseRate = None,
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
    from nonself.base.kinds import FirmModel
    from nonself.cli.findings import written
    from nonself.distress.rating.table import with_goal
    from nonself.workflows import Source, firms, models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.statements import account_json, mapping_files, read_mapping

    if output and not report and output.suffix.lower() in (".html", ".htm"):
        output, report = None, output
    check_outputs([table, model_file, *mapping_files(mapping)], report, table=output)
    if model_file and reference:
        raise InputError("Give --model or --reference, not both.")
    share = options.read_share(base_rate, "--base-rate")
    meanings = read_mapping(mapping, firm, year, ignore)
    model: distress.EarlyWarning | distress.ReferenceModel
    if model_file:
        model = models.load_kind(model_file, FirmModel, "warn of company failure")
        meanings = model.features_.mapping | meanings
    elif reference:
        model = distress.ReferenceModel()
    else:
        model = distress.EarlyWarning(base_rate=share, n_jobs=jobs, random_state=seed)
    without = [*ids, *ignore]
    source = Source(table, [*without, *categories], decimal, sheet, None, separator, encoding)
    statements, label = firms.read_labelled(
        source, meanings, label, without=without, categories=categories
    )
    with terminal.progress("Testing"), warnings.catch_warnings(action="ignore"):
        found = distress.validate(
            statements,
            label,
            model=with_goal(model, share, None) if model_file or reference else model,
            failed=failed,
            horizon=horizon,
            test_from=test_from,
            random_state=seed,
        )
    if output:
        io.write_table(found.grades, output)
    if report:
        from nonself.report.html.distress_document import write_document

        write_document(report, found, statements, source.name)
    with terminal.aside(output == Path("-")):
        if json:
            summary = found.as_json() | account_json(statements)
            terminal.print_json({"rows": statements.n_rows, **summary, "report": report})
            return
        terminal.say(found.headline, "")
        terminal.facts(
            [
                ("Rows read", statements.n_rows),
                *found.facts(),
                *(
                    (name, f"{'passes' if ok else 'NEEDS CARE'}: {words}")
                    for name, ok, words in found.findings()
                ),
                *(("Possible leak", leak) for leak in found.leaks),
                *(("Note", note) for note in found.notes),
                *written(table=output, report=report),
            ]
        )
        terminal.say()
        terminal.table(
            ["grade", "range", "rows", "expected", "failed", "probability"],
            found.grades.with_columns(found.grades["expected"].round(1))[
                "grade", "range", "rows", "expected", "failures", "finding"
            ].rows(),
        )
        if report is None:
            terminal.say("", "Write the whole model document with --report FILE.html.")

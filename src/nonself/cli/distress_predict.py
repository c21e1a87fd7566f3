"""`nonself distress predict`"""

from pathlib import Path

from nonself.cli import distress_options as own
from nonself.cli import distress_rating_options as asked
from nonself.cli import options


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
    what_if: asked.WhatIf = (),
    exposure: asked.Exposure = None,
    lgd: asked.LossShare = None,
    label: own.Label = None,
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself.base.kinds import FirmModel
    from nonself.cli.distress_watch import print_portfolio
    from nonself.distress.rating.questions import Questions
    from nonself.distress.rating.table import with_goal
    from nonself.workflows import Source, firms, models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.statements import mapping_files, read_mapping

    check_outputs([model_file, table, *mapping_files(mapping)], report, table=output)
    output = table if output is None and table == Path("-") else output
    model = models.load_kind(model_file, FirmModel, "warn of company failure")
    model = with_goal(model, options.read_share(base_rate, "--base-rate"), cost)
    models.use_threads(model, jobs)
    portfolio = firms.predict(
        Source(table, [*ids, *ignore], decimal, sheet, scheduler, separator, encoding),
        read_mapping(mapping, firm, year, ignore),
        Questions(model, ", ".join(what_if), exposure, asked.read_loss_share(lgd)),
        output=output,
        report=report,
        brief=brief,
        top=top,
        label=label,
        ids=ids,
    )
    print_portfolio(portfolio, output, report, json=json, every=False)

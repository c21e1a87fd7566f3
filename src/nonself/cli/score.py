"""`nonself score`"""

from typing import Annotated, Any

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import options, terminal

BaseRate = Annotated[
    str | None,
    Parameter(
        metavar="SHARE",
        help="The share of rows that are truly abnormal: gives the chance that an alarm is real.",
    ),
]
CarryOn = Annotated[
    bool,
    Parameter(
        help="For a model with --time: keep the end of this log in it, as the past of the next.",
        show_default=False,
    ),
]
DetectionRate = Annotated[
    str | None,
    Parameter(
        metavar="SHARE",
        help="For --base-rate: the share of abnormal rows caught, as evaluate measures it.",
    ),
]


def score(
    model_file: options.Model,
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    incidents: options.Incidents = None,
    brief: options.Brief = False,
    top: options.Top = options.TOP,
    false_alarm_rate: options.FalseAlarmRate = None,
    false_incidents: options.FalseIncidents = None,
    carry_on: CarryOn = False,
    base_rate: BaseRate = None,
    detection_rate: DetectionRate = None,
    sequence: options.Sequence = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    decimal: options.Decimal = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself import workflows
    from nonself.base.kinds import FirmModel, Scorer
    from nonself.cli import findings
    from nonself.workflows import models
    from nonself.workflows.source import STREAM

    output = STREAM if output is None and table == STREAM != incidents else output
    model = models.load_kind(model_file, Scorer, "score a table")
    is_of_firms = isinstance(model, FirmModel)
    refused: dict[str, object] = {} if models.reads_sequences(model) else {"--sequence": sequence}
    if not models.is_detector(model):
        refused |= {"--false-alarm-rate": false_alarm_rate, "--detection-rate": detection_rate}
        refused |= {"--incidents": incidents, "--false-incidents": false_incidents}
        refused["--carry-on"] = carry_on
        refused |= {} if is_of_firms else {"--base-rate": base_rate, "--report": report}
    for option in filter(refused.get, refused):
        kind = type(model).__name__
        raise InputError(f"{option} does not apply to {model_file}, a model of kind {kind}.")
    shared: dict[str, Any] = {"output": output, "report": report, "brief": brief, "top": top}
    shared |= {"ids": ids, "ignore": ignore, "jobs": jobs}
    if is_of_firms:
        from nonself.cli.distress_predict import predict

        reading: dict[str, Any] = {"decimal": decimal, "sheet": sheet, "scheduler": scheduler}
        reading |= {"separator": separator, "encoding": encoding}
        predict(model_file, table, base_rate=base_rate, json=json, **shared, **reading)
        return
    if detection_rate is not None and base_rate is None:
        raise InputError("--detection-rate has no use without --base-rate.")
    found = workflows.score(
        model,
        workflows.Source(table, (), decimal, sheet, scheduler, separator, encoding),
        model_file=model_file,
        false_alarm_rate=false_alarm_rate and options.read_rate(false_alarm_rate),
        base_rate=options.read_share(base_rate, "--base-rate"),
        detection_rate=options.read_share(detection_rate, "--detection-rate"),
        sequence=sequence,
        incidents=incidents,
        false_incidents=false_incidents,
        carry_on=carry_on,
        **shared,
    )
    with terminal.aside(STREAM in (output, incidents)):
        if json:
            terminal.print_json(found.as_json() | {"output": output, "report": report})
            return
        files = findings.written(scored_table=output, incident_table=incidents, report=report)
        terminal.facts([("Rows read", found.n_rows), *findings.counts(found), *files])
        if found.chance is not None:
            terminal.say("", found.chance)
        if found.warnings:
            terminal.say("", *found.warnings)
        findings.print_alarms(found)

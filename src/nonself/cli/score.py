"""`nonself score`"""

from collections.abc import Sequence
from functools import partial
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
    brief: options.Brief = False,
    top: options.Top = options.TOP,
    false_alarm_rate: options.FalseAlarmRate = None,
    base_rate: BaseRate = None,
    detection_rate: DetectionRate = None,
    sequence: options.Sequence = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself.base.kinds import Scorer
    from nonself.cli.findings import Findings, written
    from nonself.workflows import models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import STREAM, Source
    from nonself.workflows.streaming import write_batches

    check_outputs([model_file, table], report, table=output)
    output = STREAM if output is None and table == STREAM else output
    model = models.load_kind(model_file, Scorer, "score a table")
    is_of_firms = hasattr(model, "features_")
    refused: dict[str, object] = {} if models.reads_sequences(model) else {"--sequence": sequence}
    if not models.is_detector(model):
        refused |= {"--false-alarm-rate": false_alarm_rate, "--detection-rate": detection_rate}
        refused |= {} if is_of_firms else {"--base-rate": base_rate, "--report": report}
    for option in filter(refused.get, refused):
        kind = type(model).__name__
        raise InputError(f"{option} does not apply to {model_file}, a model of kind {kind}.")
    if is_of_firms:
        from nonself.cli.distress_predict import predict

        # A firm's row needs that of the year before, wherever it stands in the table.
        predict(
            model_file,
            table,
            output=output,
            report=report,
            brief=brief,
            top=top,
            base_rate=base_rate,
            ids=ids,
            ignore=ignore,
            decimal=decimal,
            sheet=sheet,
            jobs=jobs,
            scheduler=scheduler,
            json=json,
        )
        return
    if models.reads_sequences(model) and not (sequence := sequence or model.column_):
        raise InputError("Name the column that holds the sequences, with --sequence.")
    chance = _set_rates(model, false_alarm_rate, base_rate, detection_rate)
    # A Dask worker runs a task on each of its threads already.
    models.use_threads(model, None if scheduler else jobs)
    text = [*ids, *ignore, *filter(None, [sequence])]
    source = Source(table, text, decimal, sheet, scheduler).read_for(model)
    keep = [*ids, *models.label_columns(model)] if brief else None
    # A model that learned from an array goes by position, so it must not see the other columns.
    assess = partial(
        _assess, model, sequence, [*ids, *ignore] if source.numbers is None else ignore
    )
    is_ordered = getattr(model, "is_ordered", False)
    batches = source.answer_whole(assess) if is_ordered else source.answers(assess, "Scoring")
    findings = Findings(model, ids, top, report)
    findings.gather(write_batches(batches, output, keep, text))

    warnings = findings.warnings()
    findings.write_report(
        source.name,
        model_file=str(model_file),
        warnings=warnings,
        base_rate=chance and chance.base_rate,
        detection_rate=chance and chance.detection_rate,
    )
    with terminal.aside(output == STREAM):
        if json:
            terminal.print_json(_as_json(findings, chance) | {"output": output, "report": report})
            return
        files = written(scored_table=output, report=report)
        terminal.facts([("Rows read", findings.n_rows), *findings.facts(), *files])
        if chance is not None:
            terminal.say("", chance)
        if warnings:
            terminal.say("", *warnings)
            if hasattr(model, "partial_fit"):
                terminal.say("If normal has changed, `nonself update` absorbs new normal rows.")
        findings.print_oddest()


def _as_json(findings: Any, chance: Any) -> dict[str, Any]:
    summary = findings.as_json()
    if findings.is_detector:
        summary |= {"too_many_alarms": findings.is_excessive, "moved": findings.shifts}
    if chance is not None:
        summary["alarm_is_real"] = chance._asdict() | {"is_upper_bound": chance.is_upper_bound}
    return summary


def _set_rates(model: Any, rate: str | None, base_rate: str | None, caught: str | None) -> Any:
    """Put the false-alarm rate in force, and give the chance that an alarm is real, if asked."""
    from nonself.bayes import alarm_chance

    if rate is not None:
        before, model.false_alarm_rate = model.false_alarm_rate_, options.read_rate(rate)
        if model.false_alarm_rate_ != before:
            vars(model).pop("detection_rate_", None)  # it was measured at the other threshold
    base = options.read_share(base_rate, "--base-rate")
    detection = options.read_share(caught, "--detection-rate")
    if base is None:
        if detection is not None:
            raise InputError("--detection-rate has no use without --base-rate.")
        return None
    if detection is None:
        detection = getattr(model, "detection_rate_", None)
    return alarm_chance(base, model.false_alarm_rate_, detection)


def _assess(model: Any, sequence: str | None, without: Sequence[str], frame: Any) -> Any:
    from nonself.workflows import tables

    if sequence is not None:
        return model.assess(frame[tables.find_columns(frame, [sequence])[0]].to_list())
    return model.assess(tables.features(frame, without=without))

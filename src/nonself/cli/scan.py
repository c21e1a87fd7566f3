"""`nonself scan`"""

from typing import Any

from nonself.cli import options, terminal


def scan(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    save_model: options.SaveModel = None,
    incidents: options.Incidents = None,
    brief: options.Brief = False,
    top: options.Top = options.TOP,
    false_alarm_rate: options.FalseAlarmRate = None,
    suspect_share: options.SuspectShare = None,
    time: options.Time = (),
    in_order: options.InOrder = False,
    entity: options.Entity = None,
    day_first: options.DayFirst = None,
    false_incidents: options.FalseIncidents = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    numbers: options.Numbers = (),
    decimal: options.Decimal = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself import workflows
    from nonself.cli import facts, findings, methods
    from nonself.workflows.source import STREAM

    model = methods.build(
        "immune",
        None,
        jobs,
        false_alarm_rate=options.read_rate(false_alarm_rate),
        suspect_share=options.read_share(suspect_share, "--suspect-share"),
        random_state=seed,
        **methods.timing(time, in_order, entity, day_first, false_incidents),
    )
    found = workflows.scan(
        workflows.Source(table, (), decimal, sheet, scheduler, separator, encoding),
        model,
        output=output,
        report=report,
        save_model=save_model,
        roles=options.read_roles(ids, ignore, categories, numbers),
        incidents=incidents,
        brief=brief,
        top=top,
        seed=seed,
    )
    learned: Any = found.learned
    with terminal.aside(STREAM in (output, incidents)):
        if json:
            files = {"output": output, "report": report, "model": save_model}
            terminal.print_json(found.as_json() | files)
            return
        terminal.facts(
            [
                ("Rows read", found.n_rows),
                *facts.learned_facts(learned),
                *findings.counts(found),
                *findings.written(
                    scored_table=output, incident_table=incidents, report=report, model=save_model
                ),
            ]
        )
        facts.print_notes(learned.notes)
        findings.print_alarms(found)

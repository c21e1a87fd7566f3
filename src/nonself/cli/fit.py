"""`nonself fit`"""

from nonself.cli import options, terminal


def fit(
    table: options.Table,
    /,
    *,
    output: options.RequiredModelOutput,
    method: options.Method = "immune",
    sequence: options.Sequence = None,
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
    from nonself.cli import facts, methods

    model = methods.build(
        method,
        sequence,
        jobs,
        false_alarm_rate=options.read_rate(false_alarm_rate),
        suspect_share=options.read_share(suspect_share, "--suspect-share"),
        random_state=seed,
        **methods.timing(time, in_order, entity, day_first, false_incidents),
    )
    learned = workflows.fit(
        workflows.Source(table, (), decimal, sheet, scheduler, separator, encoding),
        model,
        output=output,
        roles=options.read_roles(ids, ignore, categories, numbers),
        seed=seed,
    )
    if json:
        terminal.print_json(learned.as_json() | {"model": output})
        return
    terminal.facts(
        [
            ("Rows read", learned.sample),
            *facts.learned_facts(learned),
            ("Detector", type(model).__name__),
            facts.rate_fact(model),
            ("Model", output),
        ]
    )
    facts.print_notes(learned.notes)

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
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself.cli import facts, methods
    from nonself.workflows import models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source

    check_outputs([table], output)
    rate = options.read_rate(false_alarm_rate)
    model = methods.build(
        method,
        sequence,
        false_alarm_rate=rate,
        suspect_share=options.read_share(suspect_share, "--suspect-share"),
        random_state=seed,
    )
    models.use_threads(model, jobs)
    text = [*ids, *ignore, *categories, *filter(None, [sequence])]
    sample = Source(table, text, decimal, sheet, scheduler).sample(
        seed, models.rows_to_sample(rate)
    )
    with terminal.progress("Learning"):
        model.fit(models.learned_part(sample.frame, sequence, [*ids, *ignore], categories))
    models.remember_ids(model, sample.frame, ids)
    models.save(model, output)

    roles = models.column_roles(model, sample.frame.columns)
    if json:
        terminal.print_json(
            {
                "rows": sample.n_rows,
                "rows_used": sample.frame.height,
                "columns": roles,
                "detector": type(model).__name__,
                "false_alarm_rate": model.false_alarm_rate_,
                "model": output,
            }
        )
        return
    terminal.facts(
        [
            ("Rows read", sample),
            *facts.role_facts(roles),
            ("Detector", type(model).__name__),
            facts.rate_fact(model),
            ("Model", output),
        ]
    )

"""`nonself update`"""

from nonself.cli import options, terminal


def update(
    model_file: options.Model,
    table: options.Table,
    /,
    *,
    output: options.ChangedModel = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    from nonself.base.kinds import Updatable
    from nonself.cli import facts
    from nonself.workflows import models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source

    output = output or model_file
    check_outputs([table], output)
    model = models.load_kind(model_file, Updatable, "absorb new normal rows")
    models.use_threads(model, jobs)
    sample = Source(table, (), decimal, sheet, scheduler).read_for(model).sample(seed)
    with terminal.progress("Learning"):
        flagged = (model.predict(sample.frame) < 0).mean()
        shifts = models.shifts(model, sample.frame)
        model.partial_fit(sample.frame)
    models.save(model, output)

    if json:
        terminal.print_json(
            {
                "rows": sample.n_rows,
                "rows_used": sample.frame.height,
                "flagged_before": flagged,
                "moved": shifts,
                "false_alarm_rate": model.false_alarm_rate_,
                "model": output,
            }
        )
        return
    terminal.facts(
        [
            ("Rows read", sample),
            ("Flagged before", f"{terminal.percent(flagged)} of these rows"),
            facts.rate_fact(model),
            ("Model", output),
        ]
    )
    if shifts:
        terminal.say("", *facts.shift_lines(shifts))

"""`nonself update`"""

from nonself.cli import options, terminal


def update(
    model_file: options.Model,
    table: options.Table,
    /,
    *,
    output: options.ChangedModel = None,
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
    from nonself.cli import facts

    source = workflows.Source(table, (), decimal, sheet, scheduler, separator, encoding)
    updated = workflows.update(model_file, source, output=output, seed=seed, jobs=jobs)
    output = output or model_file
    if json:
        terminal.print_json(updated.as_json() | {"model": output})
        return
    terminal.facts(
        [
            ("Rows read", updated.sample),
            ("Flagged before", f"{terminal.percent(updated.flagged_before)} of these rows"),
            facts.rate_fact(updated.model),
            ("Model", output),
        ]
    )
    if updated.change.lines():
        terminal.say("", *updated.change.lines())

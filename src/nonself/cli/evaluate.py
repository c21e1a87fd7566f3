"""`nonself evaluate`"""

from typing import Annotated, Literal

from cyclopts import Parameter

from nonself.cli import options, terminal

Normal = Annotated[
    tuple[str, ...],
    Parameter(
        metavar="VALUE",
        allow_leading_hyphen=True,
        help="The label of normal rows. Repeat it for more.",
    ),
]
Split = Annotated[
    Literal["auto", "time", "random"],
    Parameter(
        help="time learns from earlier rows and tests on later ones. "
        "auto does so where rows are dated, or depend on their neighbours."
    ),
]


def evaluate(
    table: options.Table,
    /,
    *,
    label: options.Label = "label",
    normal: Normal = ("normal",),
    split: Split = "auto",
    method: options.Method = "immune",
    sequence: options.Sequence = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    output: options.Output = None,
    report: options.Report = None,
    save_model: options.SaveModel = None,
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
    json: options.Json = False,
) -> None:
    from nonself import workflows
    from nonself.cli import facts, methods
    from nonself.cli.findings import written
    from nonself.workflows.source import STREAM

    rate = options.read_rate(false_alarm_rate)
    done = workflows.evaluate(
        workflows.Source(table, (), decimal, sheet, None, separator, encoding),
        methods.build(
            method,
            sequence,
            jobs,
            false_alarm_rate=rate,
            random_state=seed,
            **methods.timing(time, in_order, entity, day_first, false_incidents),
        ),
        label=label,
        normal=normal,
        split=split,
        day_first=day_first,
        output=output,
        report=report,
        save_model=save_model,
        roles=options.read_roles(ids, ignore, categories, numbers),
        seed=seed,
    )
    with terminal.aside(output == STREAM):
        if json:
            files = {"output": output, "report": report, "model": save_model}
            terminal.print_json(done.as_json() | files)
            return
        tested = f"{done.n_normal:,} normal and {done.abnormal.total():,} abnormal rows"
        unlabelled = f"{done.n_unlabelled:,}, left out"
        terminal.facts(
            [
                ("Rows read", done.sample),
                *([("Without a label", unlabelled)] if done.n_unlabelled else []),
                *facts.role_facts(done.roles),
                ("Split", done.split.summary),
                ("Learned from", f"{len(done.split.train):,} normal rows"),
                ("Held out", tested),
                ("Taken as abnormal", terminal.tally(done.abnormal)),
                facts.rate_fact(done.model),
                *written(scored_table=output, report=report, model=save_model),
            ]
        )
        terminal.say()
        header, rows = done.table()
        terminal.table(header, [[name, *(text for text, _ in cells)] for name, cells in rows])
        facts.print_notes(done.notes)

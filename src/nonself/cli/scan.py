"""`nonself scan`"""

from collections.abc import Iterable, Iterator
from typing import Any

from nonself.checks.errors import InputError
from nonself.cli import options, terminal


def scan(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    save_model: options.SaveModel = None,
    brief: options.Brief = False,
    top: options.Top = options.TOP,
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
    from nonself.cli.findings import Findings, written
    from nonself.io.sources import is_stream
    from nonself.workflows import models, tables
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import STREAM, Source
    from nonself.workflows.streaming import write_batches

    check_outputs([table], report, save_model, table=output)
    rate = options.read_rate(false_alarm_rate)
    model = methods.build(
        "immune",
        false_alarm_rate=rate,
        suspect_share=options.read_share(suspect_share, "--suspect-share"),
        random_state=seed,
        n_jobs=jobs,
    )
    source = Source(table, [*ids, *ignore, *categories], decimal, sheet, scheduler)
    sample = source.sample(seed, models.rows_to_sample(rate))
    if is_stream(table) and not sample.is_whole:
        raise InputError("scan reads a table this long twice: give it a file, not a pipe.")
    with terminal.progress("Learning"):
        assessed = model.scan(
            tables.features(sample.frame, without=[*ids, *ignore], categories=categories)
        )
    models.remember_ids(model, sample.frame, ids)
    models.use_threads(model, None if scheduler else jobs)
    batches = (
        [(sample.frame, assessed)]
        if sample.is_whole
        else _spliced(
            source.read_for(model).answers(model.assess, "Scoring"), sample.rows, assessed
        )
    )
    findings = Findings(model, ids, top, report)
    keep = models.label_columns(model) if brief else None
    findings.gather(write_batches(batches, output, keep, source.text))
    if save_model is not None:
        models.save(model, save_model)
    findings.write_report(source.name, model_file=save_model and str(save_model), estimated=True)

    roles = models.column_roles(model, sample.frame.columns)
    with terminal.aside(output == STREAM):
        if json:
            files = {"output": output, "report": report, "model": save_model}
            terminal.print_json(
                findings.as_json() | {"rate_is_estimate": True, "columns": roles} | files
            )
            return
        terminal.facts(
            [
                ("Rows read", sample.n_rows),
                *facts.role_facts(roles),
                *findings.facts(estimated=True),
                *written(scored_table=output, report=report, model=save_model),
            ]
        )
        findings.print_oddest()


def _spliced(batches: Iterable[Any], rows: Any, scanned: dict[str, Any]) -> Iterator[Any]:
    """Give the `rows` that the model learned from their results in `scanned`.

    Scored like new rows, those that became cells would be compared with themselves.
    """
    start = 0
    for frame, assessed in batches:
        here = slice(*rows.searchsorted([start, start + frame.height]))
        spliced = {name: cells.copy() for name, cells in assessed.items()}
        for name, cells in spliced.items():
            cells[rows[here] - start] = scanned[name][here]
        start += frame.height
        yield frame, spliced

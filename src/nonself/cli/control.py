"""`nonself control`"""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import options, terminal

System = Annotated[
    Path, Parameter(name="SYSTEM", help="A .fis or .fcl file, or a model file of fuzzy rules.")
]
Inputs = Annotated[
    Path | None,
    Parameter(
        name="TABLE",
        allow_leading_hyphen=True,
        help="A table with a column for each input, or - for standard input. "
        "Without it, the system is described.",
    ),
]
Export = Annotated[
    Path | None, Parameter(name="--export", help="Write the fuzzy system as .fis or .fcl.")
]


def control(
    system_file: System,
    table: Inputs = None,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    export: Export = None,
    brief: options.Brief = False,
    ids: options.Ids = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    from nonself.cli.findings import written
    from nonself.fuzzy import read_system, write_system
    from nonself.fuzzy.inference.readings import DOUBTS
    from nonself.workflows.control import run_system
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.progress import note, recording
    from nonself.workflows.source import STREAM, Source

    check_outputs([system_file, table], report, export, table=output)
    if table is None and output is not None:
        raise InputError("--output needs a table of inputs. To convert a system, use --export.")
    system, readings, origin = read_system(system_file), None, system_file.name
    with recording() as notes:
        if export:
            write_system(system, export, on_note=note)
        if table is not None:
            output = output or (None if json else STREAM)
            source = Source(table, ids, decimal, sheet, separator=separator, encoding=encoding)
            readings = run_system(system, source, output, ids if brief else None)
            origin += f", on the readings in {source.name}"
    if report:
        from nonself.report.html.fuzzy_pages import write_system_report

        write_system_report(report, system, origin, readings, notes)
    counts = readings.counts if readings else {}
    files = written(output_table=output, report=report, exported=export)
    with terminal.aside(output == STREAM):
        if json:
            names = {side: [v.name for v in vars(system)[side]] for side in ("inputs", "outputs")}
            rules = {"rules": list(map(str, system.rules))}
            paths = {"output": output, "report": report, "export": export}
            terminal.print_json({"name": system.name} | names | rules | counts | paths)
        elif table is None:
            _describe(system, files)
        else:
            doubts = [(label, counts[key]) for key, label in DOUBTS.items() if counts[key]]
            terminal.facts([("Rows read", counts["rows"]), *doubts, *files])


def _describe(system: Any, files: list[tuple[str, object]]) -> None:
    variables = [
        (role, f"{v.name}, {' to '.join(map(terminal.spell, v.range))}: {', '.join(v.terms)}")
        for role, side in (("Input", system.inputs), ("Output", system.outputs))
        for v in side
    ]
    terminal.facts([("System", system.name), *variables, *files])
    terminal.say("", *(f"{at:>2}. {rule}" for at, rule in enumerate(system.rules, start=1)))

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
    json: options.Json = False,
) -> None:
    from nonself.cli.findings import written
    from nonself.fuzzy import read_system, write_system
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import STREAM, Source

    check_outputs([system_file, table], report, export, table=output)
    if table is None and output is not None:
        raise InputError("--output needs a table of inputs. To convert a system, use --export.")
    system = read_system(system_file)
    if export:
        write_system(system, export)
    if report:
        from nonself.report.html.fuzzy_pages import write_system_report

        write_system_report(report, system, system_file.name)
    counts: dict[str, int] = {}
    if table is not None:
        output = output or (None if json else STREAM)
        source = Source(table, ids, decimal, sheet).read_for(system)
        counts = _evaluate(system, source, output, ids if brief else None)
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
            labels = ("Rows read", "With an empty input", "Outside an input's range")
            shown = zip((*labels, "No rule fired"), counts.values(), strict=True)
            terminal.facts([*((label, n) for label, n in shown if n or label == labels[0]), *files])


def _evaluate(system: Any, source: Any, output: Path | None, keep: Any) -> dict[str, int]:
    """Write the outputs, and count the rows whose answers deserve a second look."""
    import numpy as np

    from nonself.fuzzy.inference.inputs import read_inputs
    from nonself.workflows.streaming import assess_batches

    counts = dict.fromkeys(("rows", "empty", "out_of_range", "no_rule_fired"), 0)
    low, high = np.array(
        [v.range if v.categories is None else (-np.inf, np.inf) for v in system.inputs]
    ).T

    def assess(frame: Any) -> dict[str, np.ndarray]:
        values = read_inputs(frame, system.inputs)
        marks = np.isnan(values), (values < low) | (values > high), system.unfired(values)
        counts["rows"] += len(values)
        for key, cells in zip(list(counts)[1:], marks, strict=True):
            counts[key] += int(cells.any(axis=1).sum())
        return system.assess(values)

    for _ in assess_batches(assess, source, output, keep):
        pass
    return counts


def _describe(system: Any, files: list[tuple[str, object]]) -> None:
    variables = [
        (role, f"{v.name}, {' to '.join(map(terminal.spell, v.range))}: {', '.join(v.terms)}")
        for role, side in (("Input", system.inputs), ("Output", system.outputs))
        for v in side
    ]
    terminal.facts([("System", system.name), *variables, *files])
    terminal.say("", *(f"{at:>2}. {rule}" for at, rule in enumerate(system.rules, start=1)))

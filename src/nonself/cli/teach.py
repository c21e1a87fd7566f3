"""`nonself teach`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nonself.cli import options, terminal

Confirmed = Annotated[
    Path | None,
    Parameter(
        allow_leading_hyphen=True,
        help='Rows with a label each. "normal" marks a false alarm; an empty label is skipped.',
    ),
]
Incidents = Annotated[
    tuple[int, ...],
    Parameter(
        name="--incident",
        metavar="NUMBER",
        help="Teach this incident of a log as a whole. Repeat it for more.",
        show_default=False,
    ),
]
Name = Annotated[
    str | None,
    Parameter(name="--as", metavar="LABEL", help='The kind of --incident, or "normal".'),
]
Forget = Annotated[
    tuple[str, ...],
    Parameter(
        metavar="LABEL", help="Forget a taught label. Repeat it for more.", show_default=False
    ),
]


def teach(
    model_file: options.Model,
    table: Confirmed = None,
    /,
    *,
    label: options.Label = "label",
    incidents: Incidents = (),
    name: Name = None,
    forget: Forget = (),
    output: options.ChangedModel = None,
    decimal: options.Decimal = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    json: options.Json = False,
) -> None:
    from nonself import workflows
    from nonself.cli import facts

    source = table and workflows.Source(table, (), decimal, sheet, None, separator, encoding)
    done = workflows.teach(
        model_file,
        source,
        label=label,
        incidents=incidents,
        name=name,
        forget=forget,
        output=output,
    )
    output = output or model_file
    if json:
        terminal.print_json(done.as_json() | {"model": output})
        return
    lines = [
        ("Rows read", done.n_rows),
        ("Without a label", done.n_unlabelled and f"{done.n_unlabelled:,}, left out"),
        ("Forgotten", ", ".join(forget)),
        ("Taught", terminal.tally(done.taught)),
        ("Rows in memory", terminal.tally(done.model.taught_) or "none"),
        facts.rate_fact(done.model),
        ("Model", output),
    ]
    terminal.facts((heading, value) for heading, value in lines if value)

"""`nonself teach`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import options, terminal

Confirmed = Annotated[
    Path | None,
    Parameter(
        allow_leading_hyphen=True,
        help='Rows with a label each. "normal" marks a false alarm; an empty label is skipped.',
    ),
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
    forget: Forget = (),
    output: options.ChangedModel = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    json: options.Json = False,
) -> None:
    from nonself.base.kinds import Teachable
    from nonself.cli import facts
    from nonself.workflows import models, tables
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source
    from nonself.workflows.tables import label_key

    if table is None and not forget:
        raise InputError("Give a table of confirmed rows to teach, or --forget LABEL.")
    output = output or model_file
    check_outputs([table], output)
    model = models.load_kind(model_file, Teachable, "be taught")
    for name in forget:
        model.forget(_as_taught(model, name))
    taught: dict[str, int] = {}
    n_rows = 0
    if table is not None:
        if label_key(label) in map(label_key, model.schema_.names):
            raise InputError(
                f"{model_file} learned from the column {label!r}, so it cannot hold the labels. "
                "Fit again with --ignore, or put the labels in another column."
            )
        source = Source(table, [label], decimal, sheet).read_for(model)
        labelled = source.gather(partial(_is_labelled, label))
        rows, n_rows = labelled.frame, labelled.n_rows
        if not rows.height:
            raise InputError(f"No row of {source.name} has a label in the column {label!r}.")
        labels = tables.read_labels(rows, label)
        labels = labels.replace({name: _as_taught(model, name) for name in labels.unique()})
        with terminal.progress("Teaching"):
            model.teach(tables.features(rows, without=[label]), labels.to_list())
        taught = dict(labels.rename("label").value_counts().sort("label").iter_rows())
    models.save(model, output)

    skipped = n_rows - sum(taught.values())
    memory = dict(model.taught_)
    if json:
        counts = {"rows": n_rows, "unlabelled": skipped, "taught": taught}
        terminal.print_json(counts | {"forgotten": forget, "memory": memory, "model": output})
        return
    lines = [
        ("Rows read", n_rows),
        ("Without a label", skipped and f"{skipped:,}, left out"),
        ("Forgotten", ", ".join(forget)),
        ("Taught", terminal.tally(taught)),
        ("Rows in memory", terminal.tally(memory) or "none"),
        facts.rate_fact(model),
        ("Model", output),
    ]
    terminal.facts((heading, value) for heading, value in lines if value)


def _is_labelled(label: str, frame: Any) -> Any:
    """In a scored table whose verdicts were corrected, "unknown" is a row that nobody judged."""
    from nonself.base.detector import UNKNOWN
    from nonself.workflows.tables import read_labels

    return (read_labels(frame, label).str.to_lowercase() != UNKNOWN).fill_null(False)


def _as_taught(model: Any, label: str) -> str:
    """The spelling under which the model knows `label`, if it does."""
    from nonself.base.detector import NORMAL
    from nonself.workflows.tables import label_key

    known = {label_key(name): name for name in (*model.taught_, NORMAL)}
    return known.get(label_key(label), label)

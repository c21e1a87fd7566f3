"""Where each figure came from, and a mapping to start from where a label was not understood."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from nonself.distress.scoring.ratio_table import identity_columns
from nonself.distress.statements.items import ROLES, words
from nonself.distress.statements.parts import split_origin
from nonself.distress.statements.results import Worded, as_frame, polars_columns
from nonself.distress.statements.statements import Statements
from nonself.distress.statements.summary import origins, traced
from nonself.distress.statements.wording.naming import closest, recognise

_LIKENESS = 0.6  # of a label to an item's name, for the item to be suggested
_MOST_SUGGESTED = 2_000


def trace(
    statements: Any, mapping: Mapping[str, str] | None = None, **options: Any
) -> pl.DataFrame:
    """A row for each item of each firm and year: its `value`, its `source` and any failed `check`.

    A withheld item has no value, and `as_read` has what the source gave. The parameters are those
    of `ratios`.
    """
    return trace_table(Statements(statements, mapping, **options))


def trace_table(statements: Statements) -> pl.DataFrame:
    statements.require_figures()
    named, years = identity_columns(statements)
    whose = as_frame(None, None, named, years)
    frames, n_rows = [], statements.n_rows
    for figure in traced(statements):
        reasons = statements.findings.failed.get(figure, {})
        columns = {
            "item": Worded(np.zeros(n_rows, dtype=np.int8), [words(figure)]),
            "value": statements[figure],
            "as_read": statements.raw.get(figure, np.full(n_rows, np.nan)),
            "source": origins(statements, figure),
            "check": Worded.from_flags(reasons, n_rows, "; ".join),
        }
        frame = pl.DataFrame([*whose.get_columns(), *polars_columns(columns).values()])
        said = (pl.col("source") != "") | (pl.col("check") != "")
        frames.append(frame.with_row_index("_row").filter(said))
    return pl.concat(frames).sort("_row", maintain_order=True).drop("_row")


def draft_map(
    statements: Any, mapping: Mapping[str, str] | None = None, **options: Any
) -> pl.DataFrame:
    """Each `label` of a source with its `item`, or with a `remark` on why it has none.

    Fill in the blanks, and give the first two columns back as the mapping.
    """
    return map_table(Statements(statements, mapping, loose=True, **options), mapping)


def map_table(statements: Statements, mapping: Mapping[str, str] | None) -> pl.DataFrame:
    rows: dict[str, tuple[str | None, str | None]] = {}
    for figure, label in statements.matched.items():
        if figure in ROLES and statements.reading.is_joined:
            continue
        label = statements.reading.labels.get(figure, [label])[0]
        # Naming one of several lines would shut out the others, and "Total" is many lines.
        is_only = figure in ROLES or len(set(statements.reading.labels[figure])) == 1
        is_named = label in (mapping or {}) or recognise(label) or not statements.reading.is_joined
        rows[label] = (
            (words(figure), None) if is_only and is_named else (None, f"read as {words(figure)}")
        )
    for figure, labels in statements.reading.labels.items():
        for label in labels:
            rows.setdefault(label, (None, f"read as {words(figure)} in some rows"))
    for origin, figure in statements.reading.passed_over.items():
        rows.setdefault(split_origin(origin)[0], (None, f"another line is {words(figure)}"))
    for at, label in enumerate(statements.others):
        close = closest(label, 1, _LIKENESS) if at < _MOST_SUGGESTED else []
        rows.setdefault(label, (None, f"perhaps {close[0]}" if close else None))
    schema = dict.fromkeys(["label", "item", "remark"], pl.String)
    return pl.DataFrame([(label, *rest) for label, rest in rows.items()], schema, orient="row")

"""The interactive part of a report: patterns, the map, the table of alarms and the labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from nonself.base.detector import NORMAL
from nonself.data.columns import fold
from nonself.data.schema import Schema
from nonself.io import FORMULA_START
from nonself.report.html.kept import KeptRows
from nonself.report.html.layout import Layout
from nonself.report.html.listing import as_json, list_rows
from nonself.report.html.map_view import drawing, map_data
from nonself.report.html.page import paragraph, percent, render, section
from nonself.report.html.regions import SHAPES, style_verdicts
from nonself.triage.patterns import Patterns
from nonself.triage.suggestions import suggest_rows
from nonself.triage.traits import parts_of

_DATA_BYTES = 4_400_000


def row_map(
    frame: pl.DataFrame,
    assessed: Mapping[str, np.ndarray],
    *,
    ids: Sequence[str] = (),
    normal: str = NORMAL,
    heading: str = "The map",
    rows: np.ndarray | None = None,
) -> Markup:
    """A section that maps the rows of `frame` by every column but the `ids`.

    `assessed` holds a `verdict` and a `score` for each row, and perhaps `reasons`. `normal` is the
    verdict that the others are compared with. `rows` are the rows' places in the user's table, from
    0, if `frame` is only a part of it.
    """
    if frame.is_empty():
        return section(heading, paragraph("There are no rows to show."))
    schema = Schema(frame.drop(ids), skip_labels=False)
    kept = KeptRows(schema, ids, normal)
    kept.add(frame, assessed, rows)
    return Explorer(kept, Layout(kept, schema)).render(heading=heading)


class Explorer:
    """What the page's script needs, within a budget of bytes.

    With `patterns`, even none, it is a desk for the alarms. Without, it is the map alone.
    """

    def __init__(
        self, rows: KeptRows, layout: Layout | None, patterns: Patterns | None = None
    ) -> None:
        self.rows, self.layout, self.patterns = rows, layout, patterns
        kept, (frame, assessed) = rows.kept, rows.as_scored()
        nothing = np.zeros(len(frame), dtype=np.intp)
        self.numbers = patterns.assign(frame, assessed) if patterns else nothing
        self.worst = int(np.lexsort((-kept["score"], kept["verdict"] == 0))[0])
        self.examples = [self._example(one.number, one.example) for one in patterns or ()]
        examples = [at for at in self.examples if at is not None]
        suggested = suggest_rows(assessed, self.numbers, examples)
        styles = layout.styles if layout else style_verdicts(rows.verdicts, rows.counts)
        self.data: dict[str, Any] = {
            "nRows": rows.n_rows,
            "nAlarms": rows.n_alarms,
            "verdicts": [style._asdict() for style in styles],
            "shapes": SHAPES,
            "ids": rows.ids,
            "columns": [*(rows.schema.names if rows.schema else ()), *rows.shown],
            "figures": [_title(name) for name in rows.figure_names],
            "worst": self._number(self.worst),
            "suggested": [[self._number(at), why] for at, why in suggested],
            "map": layout and map_data(layout, rows),
        }
        first = [self.worst, *examples, *(at for at, _ in suggested)]
        nodes, room = layout.nodes if layout else nothing, _DATA_BYTES - len(as_json(self.data))
        self.listed = list_rows(rows, nodes, self.numbers, first, room)

    def worst_row(self) -> Markup:
        """A line that names the row with the highest score, and its reasons."""
        kept, at = self.rows.kept, self.worst
        return render(
            "worst.html",
            row=self._link(at),
            verdict=self.rows.verdicts[kept["verdict"][at]] if kept["verdict"][at] else None,
            reasons=list(map(str, parts_of(kept["reasons"][at]))),
        )

    def render(
        self,
        *,
        heading: str = "The map",
        after: Sequence[str] = (),
        teach: str | None = None,
        by_chance: str = "",
    ) -> Markup:
        """The patterns, the map, the alarms and the blocks `after`.

        Rows can be labelled if `teach` names a model file. `by_chance` is how many alarms chance
        would raise, where that is a large part of them.
        """
        kept, listed = self.rows.kept, list(self.listed)
        data = self.data | {
            "download": self._download() if teach else None,
            "hasPatterns": bool(self.patterns),
            "hasTruth": any(label is not None for label in kept["truth"]),
            "figuresShown": np.flatnonzero(~np.isnan(kept["figures"]).all(axis=0)).tolist(),
        }
        return render(
            "explorer.html",
            heading=heading,
            after=after,
            teach=teach,
            by_chance=by_chance,
            data=data,
            drawing=self.layout and drawing(self.layout),
            rows=self.rows,
            patterns=self.patterns,
            examples=[None if at is None else self._link(at) for at in self.examples],
            listed=self.listed.values(),
            n_alarms_listed=np.count_nonzero(kept["verdict"][listed]),
            percent=percent,
        )

    def _example(self, number: int, row: int) -> int | None:
        """Where a pattern's example is among the kept rows, or else a row of its middle score."""
        kept, members = self.rows.kept, np.flatnonzero(self.numbers == number)
        members = members[np.argsort(kept["score"][members])]
        found = [*members[kept["row"][members] == row - 1], *members[len(members) // 2 :][:1]]
        return int(found[0]) if found else None

    def _number(self, at: int) -> int:
        return int(self.rows.kept["row"][at]) + 1

    def _link(self, at: int) -> dict[str, Any]:
        name = " · ".join(filter(None, self.rows.kept["ids"][at]))
        return {"number": self._number(at), "name": name or f"Row {self._number(at)}"}

    def _download(self) -> dict[str, Any]:
        """The layout of the file for `nonself teach`."""
        schema = self.rows.schema
        assert schema is not None
        taken = {fold(name) for name in schema.names}
        label = "label"
        while label in taken:
            label = f"my_{label}"
        # A model that learned without column names takes exactly its own columns.
        ids = self.rows.ids if schema.input_names else []
        return {
            "label": label,
            "ids": [at for at, name in enumerate(ids) if fold(name) not in {*taken, label}],
            "formula": FORMULA_START,
        }


def _title(name: str) -> str:
    return "p-value" if name == "p_value" else re.sub("_+", " ", name).capitalize()

"""The interactive part of a report: the map, its rows, the table of alarms and the labels."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from nonself.base.detector import NORMAL
from nonself.data.columns import fold
from nonself.data.schema import Schema
from nonself.io import FORMULA_START
from nonself.report.html.charts import COLOURS
from nonself.report.html.layout import MARK_RADIUS, Layout, name_half_width, style_verdicts
from nonself.report.html.page import paragraph, render, section
from nonself.report.html.sample import RowSample

_MAX_LISTED = 12_000
_DATA_BYTES = 4_200_000
_PLANE_BYTES = 2_400_000
_STANDOUTS = 6
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)
_STEP = 40  # pixels between nodes


def row_map(
    frame: pl.DataFrame,
    assessed: Mapping[str, np.ndarray],
    *,
    ids: Sequence[str] = (),
    normal: str = NORMAL,
    heading: str = "The map",
) -> Markup:
    """A section that maps the rows of `frame` by every column but the `ids`.

    `assessed` holds a `verdict` and a `score` for each row, and perhaps `reasons`. `normal` is the
    verdict that the others are compared with.
    """
    if frame.is_empty():
        return section(heading, paragraph("There are no rows to show."))
    schema = Schema(frame.drop(ids), skip_labels=False)
    rows = RowSample(schema, ids, normal)
    rows.add(frame, assessed)
    return Explorer(rows, Layout(rows, schema)).render(heading=heading)


class Explorer:
    """What the page's script needs, within a budget of bytes."""

    def __init__(self, rows: RowSample, layout: Layout | None) -> None:
        self.rows, self.layout = rows, layout
        styles = layout.styles if layout else style_verdicts(rows.verdicts, rows.counts)
        schema = rows.schema
        self.data: dict[str, Any] = {
            "verdicts": [style._asdict() for style in styles],
            "ids": rows.ids,
            "columns": schema.names if schema else [],
            "figures": [_title(name) for name in rows.figure_names],
            "map": layout and self._map_data(layout),
        }
        self.listed = self._list_rows(_DATA_BYTES - len(_json(self.data)))

    def render(
        self,
        *,
        heading: str = "The map",
        between: Sequence[str] = (),
        alarms: bool = False,
        after: Sequence[str] = (),
        teach: str | None = None,
    ) -> Markup:
        """The map, the blocks `between`, the alarms if asked, and the blocks `after`.

        Rows can be labelled if `teach` names a model file.
        """
        download = self._download() if teach else None
        verdicts = self.rows.kept["verdict"]
        return render(
            "explorer.html",
            heading=heading,
            between=between,
            alarms=alarms,
            after=after,
            teach=teach,
            data=self.data | {"download": download},
            drawing=self.layout and _drawing(self.layout),
            rows=self.rows,
            listed=self.listed.values(),
            n_alarms_listed=np.count_nonzero(verdicts[list(self.listed)]),
        )

    def _map_data(self, layout: Layout) -> dict[str, Any]:
        schema, scores = layout.schema, self.rows.kept["score"]

        def shown(column: int, value: float) -> float | str | None:
            decoded = schema.decode(column, value)
            return decoded[:80] if isinstance(decoded, str) else _rounded(value)

        planes, room = [], _PLANE_BYTES
        for at in range(len(schema.names)):
            plane = {
                "usual": shown(at, layout.usual[at]),
                "spread": _rounded(layout.spread[at]),
                "values": [shown(at, value) for value in layout.typical[:, at].tolist()],
            }
            if (room := room - len(_json(plane))) < 0:
                break
            planes.append(plane)
        usual_scores = scores[self.rows.kept["verdict"] == 0]
        low, usual, high = np.quantile(
            usual_scores if len(usual_scores) else scores, [0.16, 0.5, 0.84]
        )
        medians = [
            _rounded(np.median(scores[layout.nodes == node])) if count else None
            for node, count in enumerate(layout.counts)
        ]
        return {
            "width": layout.grid.shape[1],
            "palette": COLOURS[:-1],
            "regions": [region._asdict() for region in layout.regions],
            "owners": layout.owners.tolist(),
            "counts": layout.counts.tolist(),
            "exact": self.rows.is_whole,
            "planes": planes,
            "score": {"usual": _rounded(usual), "spread": (high - low) / 2 or 1, "values": medians},
            "standouts": [
                [[at, shown(at, typical[at]), shown(at, layout.usual[at])] for at in columns]
                for typical, columns in zip(
                    layout.typical, layout.standouts(_STANDOUTS).tolist(), strict=True
                )
            ],
        }

    def _list_rows(self, room: int) -> dict[int, Markup]:
        """Kept rows as JSON: number, verdict, node, score, figures, reasons, ids and cells."""
        kept, schema, n_ids = self.rows.kept, self.rows.schema, len(self.rows.ids)
        nodes = self.layout.nodes if self.layout else np.zeros(len(kept["row"]), dtype=np.intp)
        categories = np.flatnonzero(schema.n_categories).tolist() if schema else []
        # The strongest alarms of each kind come first, yet every node gets some rows.
        turn = 1_000 * (1 + _ranks(kept["score"], nodes))
        turn = np.where(
            kept["verdict"], turn.clip(max=_ranks(kept["score"], kept["verdict"])), turn
        )
        listed = {}
        for at in np.argsort(turn, kind="stable")[:_MAX_LISTED]:
            texts = kept["texts"][at].tolist()
            cells = [_exact(value) for value in kept["values"][at].tolist()]
            for column, text in zip(categories, texts[n_ids:], strict=True):
                cells[column] = text
            row = [
                int(kept["row"][at]) + 1,
                int(kept["verdict"][at]),
                int(nodes[at]),
                _rounded(kept["score"][at]),
                [_rounded(figure) for figure in kept["figures"][at]],
                str(kept["reasons"][at] or "")[:600],
                [name and name[:200] for name in texts[:n_ids]],
                cells,
            ]
            if len(text := _json(row)) < room:
                listed[at] = text
                room -= len(text) + 1
            elif room < _DATA_BYTES // 8:  # otherwise this one row is too long to list
                break
        return listed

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


def _drawing(layout: Layout) -> dict[str, Any]:
    grid = layout.grid
    centres = (_STEP * grid.positions).round(1)
    names = layout.short_names()
    width, height = centres.max(axis=0)
    places = _STEP * layout.name_places()
    halves = [round(_STEP * name_half_width(len(name)), 1) for name in names]
    return {
        "box": f"{-0.55 * _STEP} {-0.62 * _STEP} {width + 1.1 * _STEP} {height + 1.24 * _STEP}",
        "outline": " ".join(f"{x},{y}" for x, y in (_STEP * grid.corners()).round(1)),
        "nodes": zip(
            centres.tolist(),
            [layout.regions[owner] for owner in layout.owners],
            layout.counts.tolist(),
            (MARK_RADIUS * _STEP * layout.mark_sizes()).round(1).tolist(),
            strict=True,
        ),
        "borders": "".join(
            f"M{a},{b}L{c},{d}" for (a, b), (c, d) in (_STEP * layout.borders()).round(1)
        ),
        "names": zip(names, places.round(1).tolist(), halves, strict=True),
        "regions": layout.regions,
        "numbered": layout.is_numbered,
    }


def _ranks(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many rows of its group score higher than each row."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), dtype=np.intp)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def _title(name: str) -> str:
    return "p-value" if name == "p_value" else re.sub("_+", " ", name).capitalize()


def _rounded(value: float) -> float | None:
    return None if value != value else float(f"{min(max(value, -1e300), 1e300):.6g}")


def _exact(value: float) -> float | str | None:
    """A number that JSON carries without loss."""
    if value != value:
        return None
    if abs(value) == np.inf:
        return str(value)
    return int(value) if abs(value) < 1e15 and value.is_integer() else value


def _json(data: object) -> Markup:
    return htmlsafe_json_dumps(data, _ENCODER.encode)

"""A layout as the page needs it: shapes for the template, and figures for the script."""

import math
from typing import Any

import numpy as np

from nonself.report.html.charts import COLOURS
from nonself.report.html.kept import KeptRows
from nonself.report.html.layout import MARK_RADIUS, Layout, name_half_width
from nonself.report.html.listing import as_json, exact, rounded

_STEP = 40  # pixels between nodes
_PLANE_BYTES = 2_400_000
_STANDOUTS = 6
_LONGEST_CATEGORY = 80
_PHONE_WIDTH = 360  # on a phone, names keep the size that they have on a map of this many pixels


def drawing(layout: Layout) -> dict[str, Any]:
    grid = layout.grid
    centres = (_STEP * grid.positions).round(1)
    width, height = centres.max(axis=0)

    def names(scale: float) -> list[tuple[str, list[float], float, float]]:
        texts, places = layout.short_names(scale), (_STEP * layout.name_places(scale)).round(1)
        halves = [round(_STEP * name_half_width(len(text)), 1) for text in texts]
        return [(*one, scale) for one in zip(texts, places.tolist(), halves, strict=True)]

    phone = round(width / _PHONE_WIDTH + 0.1, 2)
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
        "names": {"wide": names(1), "narrow": names(phone)},
        "numbered": {"wide": layout.is_numbered(), "narrow": layout.is_numbered(phone)},
        "regions": layout.regions,
    }


def map_data(layout: Layout, rows: KeptRows) -> dict[str, Any]:
    """Each node's counts and typical values. A node with no rows has no values."""
    schema, kept = layout.schema, rows.kept

    def shown(column: int, value: float) -> float | str | None:
        decoded = schema.decode(column, value)
        if isinstance(decoded, str):
            return decoded[:_LONGEST_CATEGORY]
        return _figure(value, layout.spread[column])

    planes, room = [], _PLANE_BYTES
    for at, cells in enumerate(kept["values"].T):
        plane = {
            "usual": shown(at, layout.usual[at]),
            "spread": rounded(layout.spread[at]),
            "whole": bool((np.isnan(cells) | (cells == np.floor(cells))).all()),
            "values": [shown(at, value) for value in layout.typical[:, at].tolist()],
        }
        if (room := room - len(as_json(plane))) < 0:
            break
        planes.append(plane)
    usual = layout.fair(np.flatnonzero(kept["verdict"] == kept["verdict"].min()))
    low, middle, high = np.quantile(kept["score"][usual], [0.16, 0.5, 0.84])
    medians = [
        rounded(np.median(kept["score"][members]), 3) if len(members) else None
        for members in layout.members
    ]
    spread = (high - low) / 2 or 1
    return {
        "width": layout.grid.shape[1],
        "palette": COLOURS[:-1],
        "regions": [region._asdict() for region in layout.regions],
        "owners": layout.owners.tolist(),
        "counts": layout.counts.tolist(),
        "exact": rows.is_whole,
        "planes": planes,
        "score": {"usual": rounded(middle, 3), "spread": spread, "values": medians},
        "standouts": [
            [
                [at, shown(at, typical[at]), shown(at, layout.usual[at]), rounded(blamed, 2)]
                for at, blamed in line
            ]
            for typical, line in zip(layout.typical, layout.standouts(_STANDOUTS), strict=True)
        ],
    }


def _figure(value: float, spread: float) -> float | str | None:
    """A median with the digits that tell it from its neighbours. That of whole numbers is exact."""
    if not math.isfinite(value) or 2 * value % 1 == 0:
        return exact(float(value))
    size = math.log10(abs(value))
    return rounded(value, min(15, math.ceil(max(4, size, 2 + size - math.log10(spread or 1)))))

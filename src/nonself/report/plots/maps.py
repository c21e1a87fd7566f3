"""Maps as matplotlib figures. Needs the `plot` extra."""

from collections import Counter
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.schema import locate_columns
from nonself.maps.grid import Grid
from nonself.maps.som import SelfOrganizingMap
from nonself.report.html.charts import COLOURS, GREY
from nonself.report.html.layout import Layout
from nonself.report.html.regions import SHAPES
from nonself.report.html.scores import report_on
from nonself.report.plots.figures import new_figure

_MARKERS = dict(zip(SHAPES, "oDs^Pv", strict=True))


def plot_map(model: Any, X: Any = None, *, colour_by: str | None = None, ax: Any = None) -> Any:
    """Draw a map on `ax`, or on a new figure, and give the figure.

    For a detector this is the report's map of the rows of `X`. For a `SelfOrganizingMap` it is the
    U-matrix, with a mark for the rows of `X` if given. `colour_by` names a column to show instead.
    """
    ax = ax or new_figure(9, 5.6).subplots()
    if isinstance(model, SelfOrganizingMap):
        _draw_som(ax, model, X, colour_by)
    else:
        _draw_layout(ax, _lay_out(model, X), colour_by)
    ax.set_aspect("equal")
    ax.margins(0.01)
    ax.yaxis.set_inverted(True)
    ax.set_axis_off()
    return ax.figure


def _lay_out(model: Any, X: Any) -> Layout:
    if X is None or (layout := report_on(model, X).layout()) is None:
        raise InputError("A detector's map needs rows to show.")
    return layout


def _draw_som(ax: Any, som: SelfOrganizingMap, X: Any, colour_by: str | None) -> None:
    grid = som.grid_
    if colour_by is None:
        _fill_by(ax, grid, som.u_matrix().ravel(), "distance to neighbouring nodes")
    else:
        name = som.schema_.names[locate_columns([colour_by], som.schema_.names)[0]]
        _fill_by(ax, grid, som.component_planes()[name].ravel(), name)
    if X is not None:
        hits = som.hits(X).ravel()
        _mark(ax, grid, hits > 0, (hits / max(hits.max(), 1)) ** 0.5, "o", "white")


def _draw_layout(ax: Any, layout: Layout, colour_by: str | None) -> None:
    from matplotlib.collections import LineCollection

    grid, schema = layout.grid, layout.schema
    if colour_by is None:
        _fill(ax, grid, facecolors=[layout.regions[at].colour + "33" for at in layout.owners])
    else:
        at = locate_columns([colour_by], schema.names)[0]
        plane = layout.typical[:, at]
        if schema.categories[at]:
            plane = np.array([schema.decode(at, code) or "empty" for code in plane], dtype=object)
            plane[layout.counts == 0] = None
        _fill_by(ax, grid, plane, schema.names[at])
    ax.add_collection(LineCollection(list(layout.borders()), colors="#17222e", linewidths=1.3))
    keys = []
    named = zip(layout.regions, layout.short_names(), layout.name_places(), strict=True)
    for at, (region, name, (x, y)) in enumerate(named):
        colour = "white" if colour_by else region.colour
        filled = (layout.owners == at) & (layout.counts > 0)
        key = _mark(ax, grid, filled, layout.mark_sizes(), _MARKERS[region.shape], colour)
        keys.append(
            (key, f"{name + '. ' if layout.is_numbered() else ''}{region.name} ({region.n_rows:,})")
        )
        box = {"boxstyle": "round", "facecolor": "white", "alpha": 0.9, "linewidth": 0.6}
        ax.text(x, y, name, size=9, ha="center", va="center", bbox=box, parse_math=False)
    if colour_by is None:
        _legend(ax, keys)


def _fill(ax: Any, grid: Grid, **style: Any) -> Any:
    from matplotlib.collections import PolyCollection

    outlines = list(grid.positions[:, None] + grid.corners())
    return ax.add_collection(PolyCollection(outlines, edgecolors="white", **style))


def _fill_by(ax: Any, grid: Grid, plane: np.ndarray, name: str) -> None:
    from matplotlib.patches import Patch

    if plane.dtype != object:
        bar = ax.figure.colorbar(_fill(ax, grid, array=plane, cmap="YlGnBu"), ax=ax, shrink=0.8)
        bar.set_label(name, parse_math=False)
        return
    commonest = [category for category, _ in Counter(filter(None, plane)).most_common()]
    colours = dict(zip(commonest, COLOURS, strict=False))
    _fill(ax, grid, facecolors=[colours.get(one, GREY) if one else "white" for one in plane])
    keys = [(Patch(color=colour), category) for category, colour in colours.items()]
    _legend(ax, keys + [(Patch(color=GREY), "others")] * (len(commonest) > len(colours)))


def _mark(
    ax: Any, grid: Grid, shown: np.ndarray, sizes: np.ndarray, marker: str, colour: str
) -> Any:
    """Mark the nodes that are `shown`, and give a key for the legend."""
    from matplotlib.lines import Line2D

    style = {"marker": marker, "color": colour}
    areas = (260 * sizes[shown] / max(grid.shape)) ** 2
    ax.scatter(*grid.positions[shown].T, s=areas, edgecolors="#17222e99", linewidths=0.5, **style)
    return Line2D([], [], linestyle="", marker=marker, color=colour)


def _legend(ax: Any, keys: list[tuple[Any, str]]) -> None:
    handles, names = zip(*keys, strict=True)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 5, "frameon": False}
    for text in ax.legend(handles, names, **place).get_texts():
        text.set_parse_math(False)

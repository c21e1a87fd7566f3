"""Small SVG charts for the reports."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from nonself.base.reasons import spell
from nonself.report.html.page import render

# Okabe and Ito's colours, which stay apart under colour blindness, then two of Paul Tol's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#999933")
GREY = "#66727f"
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 18, 20, 42

Range = tuple[float, float]


class Series(NamedTuple):
    """One thing to draw. Points that are not finite are left out.

    `style` is "line", "dashed", "area", "dots", "joined" (dots on a line) or "bars", whose `x`
    holds the edges and so is one longer than `y`.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    style: str = "line"
    colour: str = ""


def chart(
    series: Sequence[Series],
    *,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    x_range: Range | None = None,
    y_range: Range | None = None,
    marks: Sequence[tuple[float, str]] = (),
    x_format: Callable[[float], str] = spell,
    y_format: Callable[[float], str] = spell,
    x_ticks: Sequence[float] | None = None,
    y_ticks: Sequence[float] | None = None,
    size: tuple[int, int] = (520, 280),
) -> Markup:
    """Series on shared axes, with a legend. Each of `marks` is a named vertical line."""
    width, height = size
    x_range = x_range or _span([one.x for one in series] + [[at for at, _ in marks]])
    grounded = any(one.style in ("area", "bars") for one in series)
    y_range = y_range or _span([one.y for one in series] + [[0] * grounded])
    across, up = _scale(x_range, _LEFT, width - _RIGHT), _scale(y_range, height - _BOTTOM, _TOP)
    shapes = [
        {
            "name": one.name,
            "style": one.style,
            "colour": one.colour or COLOURS[at % len(COLOURS)],
            **_trace(one.style, across(one.x), up(one.y), float(up(0))),
        }
        for at, one in enumerate(series)
    ]
    return render(
        "chart.html",
        title=title,
        x_label=x_label,
        y_label=y_label,
        size=size,
        frame=(_LEFT, width - _RIGHT, _TOP, height - _BOTTOM),
        x_ticks=[(across(at), x_format(at)) for at in x_ticks or ticks(*x_range, width // 85)],
        y_ticks=[(up(at), y_format(at)) for at in y_ticks or ticks(*y_range, height // 55)],
        marks=[(across(at), name) for at, name in marks],
        shapes=shapes,
    )


def bar_chart(
    names: Sequence[str],
    amounts: ArrayLike,
    texts: Sequence[str] = (),
    colours: Sequence[str] = (),
    *,
    full: float = 0,
) -> Markup:
    """Named horizontal bars from zero, each with its amount or the text given for it.

    The whole width stands for the largest amount, or for `full` if that is larger.
    """
    sizes = np.nan_to_num(np.asarray(amounts, dtype=float))
    lengths = (100 * np.abs(sizes) / (np.abs(sizes).max(initial=full) or 1)).round(1)
    texts, colours = texts or [spell(size) for size in sizes], colours or COLOURS[:1] * len(names)
    return render("bars.html", bars=zip(names, lengths, texts, colours, strict=True))


def sparkline(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_range: Range | None = None,
    y_range: Range | None = None,
    level: float | None = None,
    label: str = "",
    colour: str = COLOURS[0],
) -> Markup:
    """A path small enough for a table cell, with a dashed line at `level`."""
    across, up = _scale(x_range or _span([x]), 4, 116), _scale(y_range or _span([y]), 28, 4)
    line = None if level is None else up(level)
    trace = _trace("joined", across(x), up(y), 28)
    return render("sparkline.html", level=line, label=label, colour=colour, **trace)


def ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers from `low` to `high`, about `most` of them at most."""
    rough = high / max(most, 2) - low / max(most, 2)
    if not 1e-300 < rough < 1e307:
        return [low]
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [float(f"{count * step:.12g}") for count in range(first, last + 1)]


def _span(parts: Sequence[ArrayLike]) -> Range:
    numbers = np.concatenate([np.asarray(part, dtype=float).ravel() for part in parts])
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return 0.0, 1.0
    low, high = float(numbers.min()), float(numbers.max())
    margin = 0 if low < high else abs(low) / 10 or 1
    return low - margin, high + margin


def _scale(span: Range, start: float, stop: float) -> Callable[[ArrayLike], np.ndarray]:
    """From data to pixels. What lies outside `span` is drawn at its edge."""
    return lambda at: np.interp(np.asarray(at, dtype=float), span, (start, stop)).round(1)


def _trace(style: str, x: np.ndarray, y: np.ndarray, ground: float) -> dict[str, object]:
    if style == "bars":
        bars = zip(x[:-1], x[1:], y, strict=True)
        path = "".join(f"M{a},{ground}V{top}H{b}V{ground}" for a, b, top in bars if top < ground)
        return {"path": "", "fill": path, "dots": []}
    points = np.column_stack([x, y])[np.isfinite(x + y)]
    points = points[np.diff(points, axis=0, prepend=-1).any(axis=1)].tolist()
    path = "M" + "L".join(f"{a},{b}" for a, b in points) if points and style != "dots" else ""
    fill = f"{path}V{ground}H{points[0][0]}Z" if path and style == "area" else ""
    return {"path": path, "fill": fill, "dots": points if style in ("dots", "joined") else []}

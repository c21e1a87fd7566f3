"""Terms and control surfaces as matplotlib figures. Needs the `plot` extra."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.fuzzy.inference.system import FuzzySystem, system_of
from nonself.fuzzy.learning.learned import shown_terms
from nonself.report.fuzzy_curves import find, resting_inputs, steps, sweep, term_curves
from nonself.report.html.charts import COLOURS
from nonself.report.plots.figures import new_figure, plain

_MOST_PANELS = 48
_STEPS = 61


def plot_terms(system: Any, *names: str) -> Any:
    """A figure of the terms of the named variables, or of all. Takes learned rules too."""
    system = _system_of(system)
    variables = [*system.inputs, *system.outputs]
    chosen = [variables[find(variables, name, "variable")] for name in names] or variables
    chosen = [v for v in chosen if shown_terms(v) and not v.is_sugeno]
    if not 0 < len(chosen) <= _MOST_PANELS:
        raise InputError(f"Name 1 to {_MOST_PANELS} variables with fuzzy terms, not {len(chosen)}.")
    across = min(len(chosen), 3)
    down = -(-len(chosen) // across)
    figure = new_figure(4.2 * across, 2.7 * down)
    for at, variable in enumerate(chosen, start=1):
        ax = figure.add_subplot(down, across, at)
        x, curves = term_curves(variable)
        lines = [
            ax.plot(x, y, color=COLOURS[number % len(COLOURS)])[0]
            for number, y in enumerate(curves.values())
        ]
        ax.set(xlabel=plain(variable.name), ylabel="membership", ylim=(-0.03, 1.03))
        ax.spines[["top", "right"]].set_visible(False)
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        ax.legend(lines, map(plain, curves), frameon=False, fontsize="small", **place)
    return figure


def plot_surface(
    system: Any, *inputs: str, output: str | None = None, fixed: Mapping[str, float] | None = None
) -> Any:
    """A figure of one output over one or two inputs, by default the first ones.

    Other inputs stay at their value in `fixed`, their default or the middle of their range.
    """
    system = _system_of(system)
    swept = [find(system.inputs, name, "input") for name in inputs]
    swept = swept or list(range(len(system.inputs)))[:2]
    if len(set(swept)) != len(swept) or len(swept) > 2:
        raise InputError("A surface takes one input, or two different ones.")
    target = 0 if output is None else find(system.outputs, output, "output")
    resting = resting_inputs(system)
    for name, value in (fixed or {}).items():
        resting[find(system.inputs, name, "input")] = value
    axes = {at: steps(system.inputs[at], _STEPS) for at in swept}
    heights = sweep(system, resting, axes)[..., target]
    labels = [plain(v.name) for v in (*(system.inputs[at] for at in swept), system.outputs[target])]
    figure = new_figure(7, 5.4)
    if len(swept) == 1:
        ax = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
        ax.plot(*axes.values(), heights, color=COLOURS[0])
    else:
        ax = figure.add_subplot(projection="3d", xlabel=labels[0], ylabel=labels[1])
        grids = np.meshgrid(*axes.values(), indexing="ij")
        ax.plot_surface(*grids, heights, cmap="viridis", rcount=_STEPS, ccount=_STEPS)
        # Look from the lowest corner, so that the high ground hides nothing.
        corners = {
            -130: heights[0, 0],
            -50: heights[-1, 0],
            50: heights[-1, -1],
            130: heights[0, -1],
        }
        ax.view_init(azim=min(corners, key=corners.__getitem__))
        ax.set_zlabel(labels[2])
        ax.set_box_aspect(None, zoom=0.9)
    held = [
        f"{v.name} = {resting[at]:.4g}" for at, v in enumerate(system.inputs) if at not in swept
    ]
    ax.set_title(plain(textwrap.fill(", ".join(held), 80, max_lines=3)), fontsize="small")
    return figure


def _system_of(model: Any) -> FuzzySystem:
    if (system := system_of(model)) is None:
        raise InputError(f"Expected a FuzzySystem or fitted fuzzy rules, not {model!r}.")
    return system

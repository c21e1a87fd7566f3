"""The detectors of a selection algorithm, as a matplotlib figure. Needs the `plot` extra."""

from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.detectors.textbook.selection import SelectionDetector
from nonself.report.html.charts import COLOURS
from nonself.report.plots.figures import new_figure, plain

_STEPS = 300


def plot_detectors(model: SelectionDetector, X: Any = None, *, ax: Any = None) -> Any:
    """Draw what a model of two columns of numbers calls non-self, its detectors, and the rows `X`.

    The region comes from the textbook match itself, so it is right under every distance.
    """
    if not isinstance(model, SelectionDetector):
        raise InputError("Only NegativeSelection, VDetector and PositiveSelection can be drawn so.")
    model._require_fitted()
    names, space = model.schema_.names, model.space_
    if not len(names) == len(space.numbers) == 2:
        raise InputError(f"The model must have learned two columns of numbers, not {names[:9]}.")
    ax = ax or new_figure(7, 6).subplots()
    across, up = np.meshgrid(*np.linspace(space.low, space.high, _STEPS).T)
    matched = model._match(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    ax.contourf(across, up, matched, [0.5, 1.5], colors=COLOURS[1], alpha=0.25)
    ax.fill([], [], color=COLOURS[1], alpha=0.25, label="non-self")
    centres = space.inverse(model.detectors_).T
    ax.scatter(*centres, s=14, marker="+", linewidths=0.7, color=COLOURS[1], label="detectors")
    if X is not None:
        ax.scatter(*model._read(X).T, s=7, color=COLOURS[0], label="rows")
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax.figure

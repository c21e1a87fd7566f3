"""The part of a controller's page that shows the readings, and its answers to them."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from markupsafe import Markup

from nonself.fuzzy.inference.readings import DOUBTS, Readings
from nonself.fuzzy.terms import FuzzyVariable
from nonself.report.html import page
from nonself.report.html.charts import COLOURS, GREY, Series, chart, ticks

_MOST_VARIABLES = 12  # of the inputs, and of the outputs
_MOST_DOTS = 100
_SIZE = (430, 190)
_SHORT = ("empty input", "out of range", "no rule fired")


def reading_facts(readings: Readings) -> list[page.Fact]:
    counts = readings.counts
    doubts = [
        page.Fact(label, f"{counts[key]:,}", tone="alarm" if counts[key] else "")
        for key, label in DOUBTS.items()
    ]
    return [page.Fact("Rows read", f"{counts['rows']:,}"), *doubts]


def reading_sections(readings: Readings) -> Iterator[Markup]:
    if not readings.counts["rows"]:
        return
    system, stride = readings.system, readings.stride
    numbers, inputs, outputs, _ = readings.split(readings.spaced)
    shown = f" One row in {stride:,} is shown." if stride > 1 else ""
    if max(len(system.inputs), len(system.outputs)) > _MOST_VARIABLES:
        shown += f" At most {_MOST_VARIABLES} inputs and {_MOST_VARIABLES} outputs are shown."
    sides = (system.outputs, outputs, COLOURS[0]), (system.inputs, inputs, GREY)
    charts = [
        _along_rows(variable.name, numbers, column, colour)
        for variables, values, colour in sides
        for variable, column in zip(variables[:_MOST_VARIABLES], values.T, strict=False)
        if variable.categories is None
    ]
    note = "The outputs in blue and the inputs in grey, row by row." + shown
    yield page.section("Readings", page.side_by_side(*charts), note=note)
    rows = np.vstack([readings.spaced, readings.doubtful])
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    if stride > 1 and len(readings.doubtful):
        shown += f" So are the first {len(readings.doubtful):,} that deserve a second look."
    note = "Inputs, outputs and the rule that fired most strongly." + shown
    yield page.section("Rows", _table(readings, rows), note=note)


def _along_rows(name: str, numbers: np.ndarray, values: np.ndarray, colour: str) -> Markup:
    style = "joined" if len(numbers) <= _MOST_DOTS else "line"
    whole = [at for at in ticks(1, numbers[-1], 5) if at == int(at)] or [1]
    series = [Series("", numbers, values, style, colour)]
    return chart(series, title=name, x_label="row", x_ticks=whole, size=_SIZE)


def _table(readings: Readings, rows: np.ndarray) -> Markup:
    system = readings.system
    numbers, inputs, outputs, doubts = readings.split(rows)
    variables = (*system.inputs[:_MOST_VARIABLES], *system.outputs[:_MOST_VARIABLES])
    values = np.hstack([inputs[:, :_MOST_VARIABLES], outputs[:, :_MOST_VARIABLES]]).tolist()
    lines = []
    for number, given, cells, marks in zip(numbers.tolist(), inputs, values, doubts, strict=True):
        strengths = system.strengths(given)
        leader = int(strengths.argmax()) + 1 if strengths.max() > 0 else None
        remarks = ", ".join(compress(_SHORT, marks))
        name = [readings.names[number]] if readings.label else []
        lines.append((number, *name, *map(_cell, variables, cells, strict=True), leader, remarks))
    names = filter(None, (readings.label, *(variable.name for variable in variables)))
    return page.table(("Row", *names, "Strongest rule", "Note"), lines)


def _cell(variable: FuzzyVariable, value: float) -> float | str:
    if variable.categories is None or value != value:
        return value
    return variable.categories[int(value)] if value >= 0 else "(another)"

"""Run a fuzzy system over a table of any size."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.fuzzy.inference.inputs import locate_inputs, read_inputs
from nonself.fuzzy.inference.readings import Readings
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.workflows import tables
from nonself.workflows.source import as_source
from nonself.workflows.streaming import Layout, write_batches


def run_system(
    system: FuzzySystem, table: Any, output: Path | None = None, keep: Sequence[str] | None = None
) -> Readings:
    """Write the table with a column for each output, and sum up what the system met.

    `keep` names the columns to carry through, where not all are wanted.
    """
    source, readings = as_source(table).read_for(system), Readings(system)

    def assess(frame: pl.DataFrame) -> dict[str, np.ndarray]:
        values, inputs = (
            read_inputs(frame, system.inputs),
            locate_inputs(system.inputs, frame.columns),
        )
        others = (name for at, name in enumerate(frame.columns) if at not in inputs)
        readings.label = next(chain(tables.present(frame, source.text), others), "")
        return readings.add(values, frame[readings.label] if readings.label else None)

    batches = ((frame, assess(frame)) for frame in source.batches("Evaluating"))
    for _ in write_batches(batches, Layout.repeating(source, output, keep) if output else None):
        pass
    return readings

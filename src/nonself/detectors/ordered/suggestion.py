"""Whether a table that was given with no time would gain from one."""

import contextlib
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.schema import Schema
from nonself.detectors.ordered.clock import Clock, find_time
from nonself.stats.dependence import study_order


def suggest_time(table: Any) -> str | list[str] | None:
    """The table's timestamp, if it has one and its rows resemble their neighbours in time."""
    time = find_time(table)
    if time is None:
        return None
    try:
        schema = Schema(
            table, dict.fromkeys([time] if isinstance(time, str) else time, "date"), unlabelled=True
        )
    except InputError:
        return None
    values = schema.read(table)
    orders: list[Any] = [slice(None)]
    with contextlib.suppress(InputError):  # fit will say what is wrong with the dates, if asked
        orders.append(np.argsort(Clock(table, time).read(table).seconds, kind="stable"))
    is_dependent = any(
        study_order(values[rows], schema.n_categories > 0).is_dependent for rows in orders
    )
    return time if is_dependent else None

"""The detector that a command line asks for."""

import importlib
from typing import Any

from nonself.checks.errors import InputError
from nonself.cli.options import METHODS
from nonself.stats.calibration import check_rate


def build(method: str, sequence: str | None, jobs: int, **settings: Any) -> Any:
    """The detector that `--method` or `--sequence` asks for. Settings of None are left out."""
    if sequence is not None and method != "immune":
        raise InputError("--sequence has a method of its own: leave out --method.")
    package, kind = ("detectors", "SequenceDetector") if sequence else METHODS[method]
    detector = getattr(importlib.import_module(f"nonself.{package}"), kind)
    given = {name: value for name, value in settings.items() if value is not None}
    known = detector().get_params()
    for name in sorted(given.keys() - known.keys()):
        raise InputError(f"--{name.replace('_', '-')} works only with --method immune.")
    if "false_incidents" in given and given["false_alarm_rate"] != "auto":
        raise InputError("Give --false-alarm-rate or --false-incidents, not both.")
    check_rate(given.get("false_alarm_rate", "auto"))
    if "n_jobs" in known:
        given["n_jobs"] = jobs
    return detector(**given, **({"column": sequence} if sequence else {}))


def timing(
    time: tuple[str, ...],
    in_order: bool,
    entity: str | None,
    day_first: bool | None,
    false_incidents: str | None,
) -> dict[str, Any]:
    """The settings that the options for rows in time stand for."""
    if time and in_order:
        raise InputError("Give --time or --in-order, not both.")
    if len(time) > 2:
        raise InputError("--time takes one column, or a date column and a time column.")
    if false_incidents is not None and not time:
        raise InputError("--false-incidents needs --time.")
    return {
        "time": time[0] if len(time) == 1 else list(time) or in_order or None,
        "entity": entity,
        "day_first": day_first if time else None,
        "false_incidents": false_incidents,
    }

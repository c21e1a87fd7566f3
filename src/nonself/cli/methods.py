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
    if "suspect_share" in given and "suspect_share" not in detector().get_params():
        raise InputError("--suspect-share works only with --method immune.")
    check_rate(given.get("false_alarm_rate", "auto"))
    if "n_jobs" in detector().get_params():
        given["n_jobs"] = jobs
    return detector(**given, **({"column": sequence} if sequence else {}))

"""Checks of an estimator's settings, made when it is fitted."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from nonself.checks.errors import InputError


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_amount(name: str, value: Any, most: float = math.inf, *, least: float = 0) -> float:
    """Give `value` if it is a finite number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= float(value) <= most or value == math.inf:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"

"""Lines of a summary that several commands print."""

from collections.abc import Sequence
from typing import Any

from nonself.base.kinds import KeepsHistory
from nonself.cli import terminal
from nonself.stats.calibration import DEFAULT_RATE, rows_needed

_NAMES_SHOWN = 8


def role_facts(roles: dict[str, str]) -> list[tuple[str, str]]:
    """`column_roles` as lines of a summary."""
    carried = " (carried through, not learned from)"
    headings = {
        "number": ("Numbers", ""),
        "category": ("Categories", ""),
        "sequence": ("Sequences", ""),
        "time": ("Time", ""),
        "entity": ("Entity", ""),
        "identifier": ("Identifiers", carried),
        "date": ("Dates", carried),
        "label": ("Label", " (not learned from)"),
        "ignored": ("Ignored", ""),
    }
    lines = []
    for role, (heading, remark) in headings.items():
        if names := [name for name, taken in roles.items() if taken == role]:
            rest = len(names) - _NAMES_SHOWN
            listed = ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
            lines.append((heading, listed + remark))
    return lines


def learned_facts(learned: Any) -> list[tuple[str, str]]:
    """How a fit took the columns, and the rows that repeat."""
    among = "" if learned.sample.is_whole else " of the sample"
    repeats = f"{learned.n_repeats:,}{among}, equal to an earlier row in every column"
    return [
        *([("Repeated rows", repeats)] if learned.n_repeats else []),
        *role_facts(learned.roles),
    ]


def print_notes(notes: Sequence[str]) -> None:
    """What a fit noticed in its rows."""
    if notes:
        terminal.say("", *(f"Note: {sentence}" for sentence in notes))


def rate_fact(model: Any, estimated: bool = False) -> tuple[str, str]:
    """The false-alarm rate in force, and where it comes from."""
    rate = model.false_alarm_rate_
    origins = ["an estimate, as no rows are known to be normal"] if estimated else []
    if isinstance(model, KeepsHistory) and model.false_incidents is not None:
        origins.append(f"for false incidents at {model.false_incidents}")
    elif model.false_alarm_rate == "auto":
        too_few = f"auto: the smallest that these rows support; 1% needs {rows_needed(0.01)} rows"
        origins.append(too_few if rate > DEFAULT_RATE else "auto")
    return "False-alarm rate", terminal.percent(rate) + (
        f" ({'; '.join(origins)})" if origins else ""
    )

"""The summary of a run of `score` or `scan`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonself.cli import facts, terminal

if TYPE_CHECKING:
    from nonself.workflows import Findings

_INCIDENT_COLUMNS = ("incident", "entity", "start", "end", "rows", "verdict", "reasons")


def counts(found: Findings) -> list[tuple[str, object]]:
    """The counts as lines of a summary."""
    tally = terminal.tally(found.verdicts)
    verdicts: list[tuple[str, object]] = [("Verdicts", tally)] if tally else []
    if not found.is_of_detector:
        return verdicts
    share = terminal.percent(found.n_alarms / max(1, found.n_rows))
    alarms = f"{found.n_alarms:,} ({share}), {_against(found.count.expected)}"
    lines: list[tuple[str, object]] = [facts.rate_fact(found.model, found.is_estimate)]
    if found.incidents is not None:
        clear = f"{found.n_clear_incidents:,} worse than any normal row"
        mild = f"chance alone may raise up to {math.ceil(found.expected_incidents):,} mild ones"
        lines.append(("Incidents", f"{len(found.incidents):,}: {clear}; {mild}"))
    return [*lines, ("Alarms", alarms), *verdicts]


def print_alarms(found: Findings) -> None:
    """From the few things to decide down to single rows."""
    _print_incidents(found)
    _print_entities(found)
    _print_patterns(found)
    if not found.is_of_log:
        _print_oddest(found)


def _print_incidents(found: Findings) -> None:
    if found.incidents is not None and (worst := found.worst_incidents()):
        total = len(found.incidents)
        some = f"The worst {len(worst):,} of {total:,} incidents:"
        terminal.say("", some if len(worst) < total else "The incidents, worst first:")
        header = [name for name in _INCIDENT_COLUMNS if name in found.incidents.columns]
        terminal.table(header, [[_cell(row, name) for name in header] for row in worst])


def _print_entities(found: Findings) -> None:
    if found.entities is not None and found.top and len(found.entities):
        shown, total = found.entities.head(found.top), len(found.entities)
        some = f"The worst {len(shown):,} of {total:,} entities:"
        terminal.say("", some if len(shown) < total else "The entities, worst first:")
        terminal.table([found.model.entity, *shown.columns[1:-1], "peak score"], shown.rows())


def _cell(incident: dict[str, Any], name: str) -> object:
    """A time that is a number, such as a year or Unix time, keeps all its digits."""
    cell = incident[name]
    return str(cell).removesuffix(".0") if name in ("start", "end") else cell


def _print_patterns(found: Findings) -> None:
    if not (patterns := found.patterns):
        return
    luck = "" if found.count.is_excessive else ", though chance may explain that many alarms"
    held = sum(pattern.size for pattern in patterns)
    terminal.say(
        "",
        f"{'' if patterns.is_exact else 'About '}{held:,} of the {found.n_alarms:,} alarms fall "
        f"into {terminal.count(len(patterns), 'pattern')}{luck}:",
    )
    terminal.table(
        ["pattern", "alarms", "example row", "rule, and typical reasons"],
        [
            line
            for pattern in patterns
            for line in (
                [pattern.number, pattern.size, pattern.example, pattern.rule],
                [None, None, None, f"  {pattern.reasons}"],
            )
            if line[0] or pattern.reasons
        ],
    )


def _print_oddest(found: Findings) -> None:
    if not found.oddest:
        return
    some = f"The oddest {len(found.oddest):,} of {found.n_alarms:,} alarms:"
    terminal.say("", some if len(found.oddest) < found.n_alarms else "The alarms, oddest first:")
    terminal.table(
        ["row", *found.oddest[0]["ids"], "verdict", "p_value", "reasons"],
        [
            [row["row"], *row["ids"].values(), row["verdict"], row["p_value"], row["reasons"]]
            for row in found.oddest
        ],
    )


def written(**paths: Path | None) -> list[tuple[str, object]]:
    """Summary lines for the files that were written."""
    return [
        (name.replace("_", " ").capitalize(), path)
        for name, path in paths.items()
        if path not in (None, Path("-"))
    ]


def _against(expected: float) -> str:
    return f"against {expected:,.{0 if expected >= 10 else 1}f} expected by chance"

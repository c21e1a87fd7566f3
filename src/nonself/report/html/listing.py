"""The rows that a page lists, as JSON within a budget of bytes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from nonself.base.reasons import Reason
from nonself.detectors.sequences.detector import Stretch
from nonself.report.html.kept import KeptRows
from nonself.triage.traits import first_cause, parts_of

_MAX_LISTED = 12_000
_LONGEST_ROW = 500_000  # bytes: a longer row is passed over, and ends no list
_LONGEST_REASON, _LONGEST_NAME, _AROUND_STRETCH = 300, 200, 60
_ALARMS_FOR_A_NODE_ROW = 1_000
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def list_rows(
    rows: KeptRows, nodes: np.ndarray, patterns: np.ndarray, first: Sequence[int], room: int
) -> dict[int, Markup]:
    """The kept rows that fit in `room` bytes, by position. `readRows` in rows.js reads them.

    Those at the positions `first` lead. Then the kinds and patterns of alarm take turns, each with
    its highest score, and yet every node gets some rows.
    """
    kept, listed = rows.kept, {}
    kinds = kept["verdict"] * (patterns.max() + 1) + patterns
    turn = _ALARMS_FOR_A_NODE_ROW * _ranks(kept["score"], nodes)
    turn = np.where(kept["verdict"], turn.clip(max=_ranks(kept["score"], kinds)), turn)
    turn[list(first)] = -1
    places = {name: at for at, name in enumerate(rows.schema.names if rows.schema else ())}
    for at in np.argsort(turn, kind="stable")[:_MAX_LISTED].tolist():
        texts, reasons = kept["texts"][at].tolist(), kept["reasons"][at]
        cells = [exact(value) for value in kept["values"][at].tolist()]
        for column, text in zip(rows.categories, texts, strict=False):
            cells[column] = text
        row = [
            int(kept["row"][at]) + 1,
            int(kept["verdict"][at]),
            int(patterns[at]),
            int(nodes[at]),
            rounded(kept["score"][at]),
            [
                exact(figure) if figure % 1 == 0 else rounded(figure)
                for figure in kept["figures"][at].tolist()
            ],
            [_reason(part, places) for part in parts_of(reasons)],
            first_cause(reasons),
            [name and name[:_LONGEST_NAME] for name in kept["ids"][at].tolist()],
            cells + texts[len(rows.categories) :],
            kept["truth"][at],
            _excerpt(texts[-1] or "", parts_of(reasons)) if rows.shown else 0,
        ]
        if len(text := as_json(row)) < min(room, _LONGEST_ROW):
            listed[at] = text
            room -= len(text) + 1
        elif len(text) < _LONGEST_ROW:
            break
    return listed


def rounded(value: float, digits: int = 6) -> float | None:
    return None if value != value else float(f"{min(max(value, -1e300), 1e300):.{digits}g}")


def exact(value: float) -> float | str | None:
    """A number that JSON carries without loss."""
    if value != value:
        return None
    if abs(value) == np.inf:
        return str(value)
    return int(value) if abs(value) < 1e15 and value.is_integer() else value


def as_json(data: object) -> Markup:
    return htmlsafe_json_dumps(data, _ENCODER.encode)


def _reason(part: Any, places: dict[str, int]) -> list[Any]:
    """The position of the column that a reason starts with, or None, and its other words."""
    if isinstance(part, Reason) and part.column in places:
        return [places[part.column], str(part).removeprefix(part.column)[:_LONGEST_REASON]]
    return [None, str(part)[:_LONGEST_REASON]]


def _excerpt(sequence: str, parts: Sequence[Any]) -> list[str]:
    """A sequence around its most foreign stretch: what comes before, the stretch, what follows."""
    start = stop = 0
    if parts and isinstance(stretch := parts[0], Stretch):
        # A stretch is placed by symbols, and a word is one symbol of several letters.
        found = sequence.find(stretch.text, stretch.start)
        start, stop = (found, found + len(stretch.text)) if found >= 0 else (0, 0)
    stop = min(stop, start + _LONGEST_REASON)
    first, last = max(0, start - _AROUND_STRETCH), stop + _AROUND_STRETCH
    before, after = "…" * (first > 0), "…" * (last < len(sequence))
    return [before + sequence[first:start], sequence[start:stop], sequence[stop:last] + after]


def _ranks(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many rows of its group score higher than each row."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), dtype=np.intp)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks

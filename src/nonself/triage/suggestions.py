"""The few rows whose labels would teach a detector most."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN

MOST_SUGGESTIONS = 8


class Suggestion(NamedTuple):
    """A row to label, by its `position` from 0, and why."""

    position: int
    why: str


def suggest_rows(
    assessed: Mapping[str, np.ndarray],
    numbers: np.ndarray,
    examples: Sequence[int] = (),
    most: int = MOST_SUGGESTIONS,
) -> list[Suggestion]:
    """At most `most` alarms, each of which stands for others that the detector cannot name.

    `numbers` holds each row's pattern, and `examples` the positions of the patterns' typical rows.
    The oddest unknown alarm comes first, then a row of each pattern with unknown alarms, the
    largest first. The least sure of the names given follows, and unknown alarms in no pattern.
    """
    verdicts, scores = np.asarray(assessed["verdict"]), np.asarray(assessed["score"])
    unknown = np.flatnonzero(verdicts == UNKNOWN)
    unknown = unknown[np.argsort(-scores[unknown], kind="stable")]
    found = dict.fromkeys(unknown[:1].tolist(), "the oddest of the unknown alarms")
    counts = np.bincount(numbers[unknown], minlength=1)[1:]
    for number in 1 + np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        members = unknown[numbers[unknown] == number]
        typical = [*np.intersect1d(members, examples), members[len(members) // 2]]
        found.setdefault(int(typical[0]), f"typical of pattern {number}")
    named = np.flatnonzero((verdicts != NORMAL) & (verdicts != UNKNOWN))
    if len(named) and "confidence" in assessed:
        doubtful = named[np.argsort(assessed["confidence"][named], kind="stable")[0]]
        found[int(doubtful)] = "the name that the model is least sure of"
    for position in unknown[numbers[unknown] == 0][:most].tolist():
        found.setdefault(position, "in no pattern" if numbers.any() else "an unknown alarm")
    return [Suggestion(*pair) for pair in found.items()][:most]

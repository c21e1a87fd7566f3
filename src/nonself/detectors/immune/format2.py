"""A detector of format 2 had five witnesses and no excuses. What it lacks gets no weight."""

from typing import Any

import numpy as np

_OLD, _ADDED = 5, 3


def _repertoire(old: dict[str, Any]) -> dict[str, Any]:
    return {"weights": np.append(old["weights"], 0), "likeness_weights": np.zeros((2, 1), "f4")}


def _evidence(old: dict[str, Any]) -> dict[str, Any]:
    pooled, width = old["pooled"], len(old["columns"][0].knots)
    pooled.knots, pooled.tails = (
        np.pad(part, ((0, _ADDED), (0, 0)), mode="edge") for part in (pooled.knots, pooled.tails)
    )
    added = np.clip((width - 12) / 2, 0, 12) * old["trust"] ** 2
    return {
        "weights": np.array([0.8, 1.0, 0.7, 1.6 + added, 0.7 + 0.4 * added, 0, 0, 0]),
        "onsets": np.repeat([6, np.inf], 4),
    }


def _memory(old: dict[str, Any]) -> dict[str, Any]:
    attention = old["attention"]
    widened = np.insert(attention, [_OLD] * _ADDED, 0) if len(attention) else attention
    return {"attention": widened, "excuses": None}


AMENDMENTS = {"repertoire": _repertoire, "evidence": _evidence, "memory": _memory}

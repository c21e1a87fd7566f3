"""Training rows that may hide anomalies: how remote each is, and how many were hidden."""

import numpy as np

from nonself.data.schema import Schema
from nonself.detectors.immune.shape_space import ShapeSpace
from nonself.kernels.affinity import pairwise
from nonself.kernels.threads import map_blocks

_JURY = 256
_SPACE_ROWS = 50_000
_BULK = 0.08, 0.3  # the ranks, as shares from the top, from which a tail is extrapolated
_FEWEST_ROWS = 10


def remoteness(values: np.ndarray, order: np.ndarray, schema: Schema, share: float) -> np.ndarray:
    """How far each row lies from more rows than a `share` of anomalies could supply.

    So hidden anomalies cannot vouch for each other. `order` lists rows at random.
    """
    space = ShapeSpace(values[order[:_SPACE_ROWS]], schema)
    jury = np.nan_to_num(space.points(values[order[:_JURY]]))
    rank = min(len(jury) - 1, int(1.5 * share * len(jury)) + 1)

    def measure(rows: np.ndarray) -> np.ndarray:
        return np.partition(pairwise(np.nan_to_num(space.points(rows)), jury), rank)[:, rank].copy()

    return map_blocks(measure, values, block_cells=2_000 * values.shape[1])


def count_hidden(scores: np.ndarray, remote: np.ndarray, share: float) -> int:
    """How many more rows lie far out than the bulk accounts for, up to twice `share`.

    Both measures must agree. Censoring alone lifts the scores of the rows that it removes, and
    remoteness alone takes a rare normal cluster for anomalies.
    """
    if len(scores) < _FEWEST_ROWS:
        return 0
    most = int(2 * share * len(scores)) + 1
    return min(_excess(np.log(scores + 0.1), most), _excess(remote, most))


def _excess(amounts: np.ndarray, most: int) -> int:
    """How many of the highest `amounts` are more than an exponential tail of the rest explains."""
    amounts, excess = np.sort(amounts.astype(np.float64))[::-1], 0
    seen = np.arange(1, most + 1)
    for _ in range(3):  # each round fits the tail without the excess of the round before
        n_normal = len(amounts) - excess
        ranks = np.arange(int(_BULK[0] * n_normal), int(_BULK[1] * n_normal) + 2)
        slope, start = np.polyfit(-np.log((ranks + 1) / n_normal), amounts[excess + ranks], 1)
        expected = n_normal * np.exp((start - amounts[:most]).clip(None, 0) / max(slope, 1e-3))
        # Real tails are often twice as heavy as the fit, and counts vary by their square root.
        surplus = seen - 2 * expected - 2 * np.sqrt(2 * expected)
        best = surplus.argmax()
        excess = round(seen[best] - expected[best]) if surplus[best] > 0 else 0
    return excess

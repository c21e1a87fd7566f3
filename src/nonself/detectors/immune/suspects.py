"""Training rows that may hide anomalies: how remote each is, and how many were hidden."""

import numpy as np

from nonself.detectors.immune.marginals import Marginals
from nonself.detectors.immune.portrait import ColumnFacts, Measures, block_cells
from nonself.detectors.immune.profile import POINT, RARITY
from nonself.kernels.affinity import pairwise
from nonself.kernels.threads import map_blocks

_JURY = 256
_SPACE_ROWS = 4_000
_RARITY_WEIGHT = 0.3
_BULK = 0.08, 0.3  # the ranks, as shares from the top, from which a tail is extrapolated
_FEWEST_ROWS, _FEWEST_COLUMNS = 10, 3
_CLEAR_GAP, _ALARMING = 1.8, 3.0  # about 1% of normal rows score above 3
_FEWEST_LEVELS = 0.5  # the share of distinct amounts, below which a tail is steps and not a slope


def remoteness(
    values: np.ndarray, rows: np.ndarray, columns: ColumnFacts, share: float, n_jobs: int | None
) -> np.ndarray:
    """How far each row lies from more rows than a `share` of anomalies could supply.

    So hidden anomalies cannot vouch for each other. `rows` lists those to go by, at random.
    """
    marginals = Marginals(values, np.sort(rows[:_SPACE_ROWS]), *columns)

    def place(some: np.ndarray) -> np.ndarray:
        read = marginals.read(some)
        # A category has no place of its own, so it lies as far out as it is rare.
        rare = read[RARITY, columns.is_category] * _RARITY_WEIGHT
        return np.nan_to_num(np.vstack([read[POINT, ~columns.is_category], rare]).T)

    jury = np.ascontiguousarray(place(values[rows[:_JURY]]))
    rank = min(len(jury) - 1, int(1.5 * share * len(jury)) + 1)

    def measure(some: np.ndarray) -> np.ndarray:
        return np.partition(pairwise(place(some), jury), rank)[:, rank].copy()

    return map_blocks(measure, values, n_jobs, block_cells(values))


def count_hidden(measures: Measures, remote: np.ndarray, share: float) -> int:
    """How many more held-out rows stand out than the bulk accounts for, up to twice `share`.

    Censoring alone lifts the cells' measures of the rows that it removes, so the relations or
    `remote` must agree. In few columns, though, a remote row is just a long tail.
    """
    width, n_rows = measures.relation.shape
    if n_rows < _FEWEST_ROWS:
        return 0
    most = int(2 * share * n_rows) + 1
    by_cells = max(_excess(np.log(amounts + 0.1), most) for amounts in measures.joint[:2])
    by_relations = _excess(np.log(measures.relation.max(axis=0) + 0.5), most)
    by_remoteness = _excess(np.log(remote + 0.1), most) if width >= _FEWEST_COLUMNS else 0
    return min(by_cells, max(by_relations, by_remoteness))


def count_apart(scores: np.ndarray, share: float) -> int:
    """How many of the highest scores stand clear above all others, up to twice `share`."""
    highest = np.sort(scores)[::-1][: int(2 * share * len(scores)) + 2]
    gaps = np.flatnonzero(highest[:-1] > _CLEAR_GAP * np.maximum(highest[1:], _ALARMING))
    return int(gaps[-1]) + 1 if len(gaps) and len(scores) >= _FEWEST_ROWS else 0


def _excess(amounts: np.ndarray, most: int) -> int:
    """How many of the highest `amounts` are more than an exponential tail of the rest explains."""
    amounts, excess = np.sort(amounts.astype(np.float64))[::-1], 0
    outer = amounts[: int(_BULK[1] * len(amounts))].round(3)
    if len(np.unique(outer)) < min(_FEWEST_LEVELS * len(outer), 200):
        return 0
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

"""Which columns make a row odd, and what they were expected to hold."""

import numpy as np

from nonself.data.schema import UNSEEN
from nonself.detectors.immune import binding
from nonself.detectors.immune.tolerance import Tolerance

_MOST_CULPRITS = 3
_SUSPECTS = 5
_ORDINARY = 1.2


def blame(tolerance: Tolerance, values: np.ndarray) -> np.ndarray:
    """For each row, two lines: each column's part in its oddness, and the value expected.

    A wrong value draws the wrong cells, whose other columns then look wrong too. So the columns
    whose absence calms the score most are blanked, one at a time, and the row is compared with
    what the remaining columns predict.
    """
    repertoire = tolerance.repertoire
    space = repertoire.space
    points = space.points(values)
    blanked = points.copy()
    unseen = np.zeros(values.shape)
    unseen[:, space.encoder.categories] = space.unseen(values)
    source = np.pad(space.source, (0, points.shape[1] - space.n_dims), constant_values=-1)

    def oddness(some: np.ndarray) -> np.ndarray:
        return binding.combine(repertoire.measure(some), repertoire.weights)

    def misses(some: np.ndarray, expected: np.ndarray) -> np.ndarray:
        low, high, gain, novelty = repertoire.bounds
        amounts = np.square(some - expected, dtype=np.float64) * gain
        amounts += ((some < low) | (some > high)) * novelty**2
        return space.by_column(np.nan_to_num(amounts))

    rows = np.flatnonzero(oddness(points) > _ORDINARY)
    for _ in range(min(_MOST_CULPRITS, values.shape[1] - 1)):
        amounts = misses(blanked[rows], repertoire.expect(blanked[rows]))
        suspects = np.argsort(-amounts, axis=1, kind="stable")[:, :_SUSPECTS]
        trials = np.where(source == suspects.T[..., None], np.float32(np.nan), blanked[rows])
        scores = np.array([oddness(trial) for trial in trials])
        blanked[rows] = trials[scores.argmin(axis=0), np.arange(len(rows))]
        rows = rows[scores.min(axis=0) > _ORDINARY]

    expected = np.empty_like(points)
    cells = repertoire.measure(blanked, expected)[:, binding.CELL].astype(np.intp)
    usual = space.values(expected)
    # Rare categories share a dimension, so the nearest cell must say which of them it expects.
    for column in space.encoder.categories:
        rare = usual[:, column] == UNSEEN
        usual[rare, column] = tolerance.rows[tolerance.cell_rows[cells[rare]], column]
    amounts = misses(points, expected) + unseen**2
    amounts[(values == usual) & (unseen == 0)] = 0
    return np.stack([amounts, usual], axis=1)

"""Each column's part in a row's score, and what it was expected to hold."""

import numpy as np

from nonself.base.reasons import highest
from nonself.detectors.immune import binding
from nonself.detectors.immune.evidence import DISTANT, RARE, RELATED, SPARSE
from nonself.detectors.immune.marginals import by_column
from nonself.detectors.immune.portrait import Portrait
from nonself.detectors.immune.profile import LEVEL, POINT
from nonself.detectors.immune.reference import Reference
from nonself.detectors.immune.surprise import shares_of_maximum

_MOST_CULPRITS = 3
_SUSPECTS = 4
_ORDINARY = 1.2
_DOUBT = 0.1  # the say in a broken relation of a column that the cells find no fault with
_NEAR = 0.25  # in the joint view: a cell so near to what is expected is odd for another reason
_CLEAR_MISS = 2.5  # deviations


def blame(reference: Reference, values: np.ndarray) -> np.ndarray:
    """For each row, three lines with a place for each column.

    They hold its part of the score, the value expected, and the category column on which that
    expectation rests, or -1.
    """
    portrait, values = reference.portrait, by_column(reference.read(values)).T
    read = portrait.marginals.read(values)
    measures = portrait.measure(values, read)
    squares = np.square(measures.relation, dtype=np.float64)
    parts = reference.evidence.parts(measures)
    sparse, rare, related = (shares_of_maximum(surprises) for surprises in measures[:DISTANT])
    alone = sparse * parts[SPARSE] + rare * parts[RARE]
    # A broken relation is missed from both ends, and by most at the cell that broke it.
    related = _as_shares(related * np.exp(np.maximum((squares - squares.max(axis=0)) / 2, -1)))
    hints = (alone + related * parts[RELATED]).T
    misses, expected = _against_cells(portrait, portrait.points(values, read), hints)
    joint = _as_shares(misses.T)
    related = _as_shares(related * (joint + _DOUBT))
    amounts = (alone + related * parts[RELATED] + joint * parts[DISTANT:-1].sum(axis=0)).T
    usual, groups = _expected_values(portrait, values, read, expected)
    # A cell that is as expected, or empty as it often is, is no reason.
    amounts[(values == usual) | np.isnan(usual) & np.isnan(values)] = 0
    return np.stack([amounts, usual, groups], axis=1)


def _as_shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / np.maximum(amounts.sum(axis=0), 1e-300)


def _against_cells(
    portrait: Portrait, points: np.ndarray, hints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each column misses the point that the cells expect, and that point.

    A wrong value draws the wrong cells, whose other columns then look wrong too. So the columns
    whose absence calms the row most are blanked, one at a time, and the row is compared with what
    the remaining columns predict. `hints` say which columns are suspect on other grounds.
    """
    repertoire, columns, blanked = portrait.repertoire, portrait.dims[:, 0], points.copy()
    source = np.pad(columns, (0, points.shape[1] - len(columns)), constant_values=-1)
    firsts = np.flatnonzero(np.diff(columns, prepend=-1))

    def misses(some: np.ndarray, expected: np.ndarray) -> np.ndarray:
        squares = np.square(some - expected, dtype=np.float64) * repertoire.bounds[binding.GAIN]
        squares = np.fmax(squares[:, : len(columns)], 0)  # nothing for an empty cell
        if len(firsts) < len(columns):
            squares = np.add.reduceat(squares, firsts, axis=1)
        summed = np.zeros((len(some), hints.shape[1]))
        summed[:, columns[firsts]] = squares
        return summed

    hints = np.divide(hints, hints.sum(axis=1, keepdims=True).clip(1e-300), order="C")
    oddness, expected = repertoire.judge(points)
    rows = np.flatnonzero(oddness > _ORDINARY)
    for _ in range(min(_MOST_CULPRITS, len(firsts) - 1)):
        if not len(rows):
            break
        amounts = misses(blanked[rows], expected[rows])
        amounts = amounts / amounts.sum(axis=1, keepdims=True).clip(1e-300)
        amounts += (amounts > 0) * hints[rows]
        suspects = highest(amounts, _SUSPECTS)
        trials = np.where(source == suspects.T[..., None], np.float32(np.nan), blanked[rows])
        scores, expectations = repertoire.judge(trials := np.concatenate(trials))
        scores = scores.reshape(-1, len(rows))
        # Of two columns that only contradict each other, blank the more suspect one.
        choice = (scores <= np.maximum(scores.min(axis=0), _ORDINARY)).argmax(axis=0)
        chosen = choice * len(rows) + np.arange(len(rows))
        blanked[rows], expected[rows] = trials[chosen], expectations[chosen]
        rows = rows[scores.min(axis=0) > _ORDINARY]
    return misses(points, expected), expected


def _expected_values(
    portrait: Portrait, values: np.ndarray, read: np.ndarray, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By the cells, by a relation that is clearly missed, or else by the column's middle."""
    marginals, relations = portrait.marginals, portrait.relations
    misses, levels = relations.compare(read[LEVEL], values)
    grouped_by, is_hidden = relations.grouped_by(), portrait.has_hidden_groups()
    usual, groups = np.tile(marginals.commonest, (len(values), 1)), np.full(values.shape, -1)
    dims = np.flatnonzero(portrait.dims[:, 1] < 0)
    numbers, places = portrait.dims[dims, 0], np.zeros_like(levels)
    places[numbers] = point.T[dims]
    by_cells = ~(np.abs(read[POINT] - places) < _NEAR)
    by_relation = (misses > _CLEAR_MISS) & (~by_cells | is_hidden[:, None])
    expected = np.where(
        by_relation,
        marginals.values_at(LEVEL, levels),
        marginals.values_at(POINT, np.where(by_cells, places, 0)),
    )
    usual[:, numbers] = expected[numbers].T
    groups[:, numbers] = np.where(by_relation, grouped_by[:, None], -1)[numbers].T
    for column in np.unique(portrait.dims[portrait.dims[:, 1] >= 0, 0]):
        slots = np.flatnonzero(portrait.dims[:, 0] == column)
        usual[:, column] = portrait.dims[slots[point[:, slots].argmax(axis=1)], 1]
    for pairing in portrait.pairings:
        rows = np.flatnonzero(pairing.surprise(values) > 0)
        usual[rows, pairing.column] = pairing.likeliest[values[rows, pairing.given].astype(np.intp)]
        groups[rows, pairing.column] = pairing.given
    return usual, groups

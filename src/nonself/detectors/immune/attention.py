"""The evidence on which confirmed anomalies stand out, and so on which to look for more."""

import numpy as np

from nonself.detectors.immune.evidence import DISTANT
from nonself.detectors.immune.portrait import block_cells
from nonself.detectors.immune.reference import Reference
from nonself.kernels.threads import map_blocks

_USUAL = 1.0  # the mean surprise of a normal row
_PLENTY = 6.0  # more surprise than this in one lesson does not speak for the others
_LEAST_WEIGHT = 0.05
_MISLEADING, _FEW = 0.5, 3  # evidence counts for less if more than a few false alarms share it


def learn_attention(reference: Reference, lessons: np.ndarray, is_benign: np.ndarray) -> np.ndarray:
    """A weight for each witness, and then one for each column under each cell-by-cell witness."""
    if is_benign.all():
        return np.zeros(0, dtype=np.float32)
    measures = reference.portrait.measure(reference.read(lessons))

    def standing_out(surprises: np.ndarray) -> np.ndarray:
        above = np.minimum(surprises, _PLENTY) - _USUAL
        misleading = above[:, is_benign].sum(axis=1).clip(0) / (is_benign.sum() + _FEW)
        return above[:, ~is_benign].mean(axis=1) - _MISLEADING * misleading

    by_witness = standing_out(reference.evidence.surprises(measures))
    by_cell = standing_out(np.concatenate(measures[:DISTANT]))
    by_witness, by_cell = by_witness.clip(_LEAST_WEIGHT), by_cell.clip(0) ** 2
    return np.append(by_witness / by_witness.sum(), by_cell / (by_cell.sum() + 1))


def attend(reference: Reference, attention: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row: its plain score, and its weighted surprise by witness and by cell."""

    def of_block(block: np.ndarray) -> np.ndarray:
        measures = reference.portrait.measure(block)
        surprises = reference.evidence.surprises(measures)
        found = np.zeros((len(block), 3))
        found[:, 0] = reference.evidence.weigh(surprises)[-1]
        lines = [*surprises, *(line for part in measures[:DISTANT] for line in part)]
        # One line at a time, as a matrix product would make a score depend on its batch.
        for at in np.flatnonzero(attention):
            found[:, 1 + (at >= len(surprises))] += attention[at] * lines[at]
        return found

    return map_blocks(of_block, reference.read(values), block_cells=block_cells(values))

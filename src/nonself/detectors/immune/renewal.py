"""Absorbing new normal rows: which of the old ones are learned from again, and which are let go."""

import numpy as np

from nonself.detectors.immune import binding
from nonself.detectors.immune.dealing import HANDS
from nonself.detectors.immune.learning import Inheritance, Learning, LearningSettings, learn
from nonself.detectors.immune.portrait import block_cells
from nonself.detectors.immune.reference import Reference
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.stats.calibration import rows_wanted

_MOST_MATCHED = 1_000_000
_MATCHING_QUANTILE = 0.99


def renew(
    old: Reference,
    values: np.ndarray,
    settings: LearningSettings,
    lifespan: int,
    rng: np.random.Generator,
) -> Learning:
    """Learn from `values`, from the newest held-out rows, and from the cells that still match."""
    ages, idle = old.ages + len(values), old.idle + len(values)
    matched = _matched(old, values[:: 1 + len(values) // _MOST_MATCHED], settings.n_jobs)
    idle[old.cell_rows[matched]] = 0
    newest = old.held_out[np.lexsort((rng.random(len(old.held_out)), ages[old.held_out]))]
    n_young = max(
        np.count_nonzero(ages[newest] < lifespan),
        rows_wanted(settings.false_alarm_rate) - len(values),
    )
    window = newest[: min(n_young, max(0, settings.count_held_out() - len(values)))]
    kept = np.union1d(window, old.cell_rows[idle[old.cell_rows] < lifespan])
    clocks = np.hstack([[ages[kept], idle[kept]], np.zeros((2, len(values)), int)])
    inheritance = Inheritance(clocks, np.flatnonzero(~np.isin(kept, window)))
    return learn(np.concatenate([old.rows[kept], values]), settings, rng, inheritance)


def _matched(old: Reference, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The cells around those that are nearest to some row that does not stand out."""
    repertoire = old.portrait.repertoire
    measures = map_blocks(
        lambda rows: repertoire.measure(old.points(rows)), values, n_jobs, block_cells(values)
    )
    usual = repertoire.oddness(old.points(old.held_out_values))
    close = binding.combine(measures, repertoire.weights)[0] <= np.quantile(
        usual, _MATCHING_QUANTILE
    )
    cells = repertoire.cells
    bound = np.unique(measures[close, binding.CELL].astype(np.intp))
    # One row must keep a whole rare cluster alive, as it takes a cell for each hand.
    distances, fellows = nearest(cells[bound], cells, min(HANDS, len(cells)))
    return fellows[distances <= 2 * repertoire.radii[fellows]]

"""Self tolerance: the repertoire, and the normal rows kept to recalibrate and to renew it."""

from typing import NamedTuple

import numpy as np

from nonself.data.schema import Schema
from nonself.detectors.immune import binding
from nonself.detectors.immune.repertoire import TRUSTING, WARY, Repertoire
from nonself.detectors.immune.suspects import count_hidden, remoteness
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Storable, require
from nonself.stats.calibration import rows_wanted
from nonself.stats.folds import FOLDS, fit_and_measure_unseen

_MOST_ROWS = 1_000_000
_WITNESS_NUMBERS = 1_000_000
_FEWEST_WITNESSES, _MOST_WITNESSES = 2_000, 10_000
_MATCHING_QUANTILE = 0.99


class Regime(NamedTuple):
    """The settings under which tolerance is learned."""

    schema: Schema
    n_cells: int
    suspect_share: float
    false_alarm_rate: float | str

    def count_witnesses(self) -> int:
        usual = np.clip(_WITNESS_NUMBERS // len(self.schema.names), _FEWEST_WITNESSES, None)
        return max(min(int(usual), _MOST_WITNESSES), rows_wanted(self.false_alarm_rate))


class Tolerance(Storable):
    """Witnesses, which are rows scored by a repertoire that had not seen them, and cells.

    Attributes
    ----------
    rows : the values of the witnesses, then of the cells that are no witnesses
    scores : the witnesses' scores
    cell_rows : each cell's position in `rows`
    ages : for each of `rows`, how many rows have been absorbed since it came
    idle : the same since it last matched one, which only a cell can do
    """

    def __init__(
        self,
        repertoire: Repertoire,
        values: np.ndarray,
        witnesses: np.ndarray,
        scores: np.ndarray,
        cells: np.ndarray,
        clocks: np.ndarray | None,
    ) -> None:
        kept = np.concatenate([witnesses, np.setdiff1d(cells, witnesses)])
        order = kept.argsort()
        self.repertoire, self.rows, self.scores = repertoire, values[kept], scores
        self.cell_rows = order[kept.searchsorted(cells, sorter=order)]
        self.ages, self.idle = np.zeros((2, len(kept)), int) if clocks is None else clocks[:, kept]

    @property
    def witnesses(self) -> np.ndarray:
        return self.rows[: len(self.scores)]

    @property
    def cell_values(self) -> np.ndarray:
        return self.rows[self.cell_rows]

    def absorbing(
        self, values: np.ndarray, regime: Regime, lifespan: int, rng: np.random.Generator
    ) -> "Tolerance":
        """Tolerance of `values`, of the newest witnesses, and of the cells that still match."""
        ages, idle = self.ages + len(values), self.idle + len(values)
        values = values[rng.permutation(len(values))[:_MOST_ROWS]]
        idle[self.cell_rows[self._matched(values)]] = 0
        n_witnesses = regime.count_witnesses()
        newest = np.argsort(ages[: len(self.scores)], kind="stable")
        n_young = max(
            np.count_nonzero(ages[newest] < lifespan),
            rows_wanted(regime.false_alarm_rate) - len(values),
        )
        window = newest[: min(n_young, max(0, n_witnesses - len(values)))]
        veterans = np.setdiff1d(self.cell_rows[idle[self.cell_rows] < lifespan], window)
        old = np.concatenate([window, veterans])
        clocks = np.hstack([np.zeros((2, len(values)), int), [ages[old], idle[old]]])
        n_fresh = len(values) + len(window)
        order = np.append(rng.permutation(n_fresh), n_fresh + np.arange(len(veterans)))
        pool = np.concatenate([values, self.rows[old]])
        return _learn(pool, order, min(n_fresh, n_witnesses), regime, rng, n_fresh, clocks)[0]

    def _matched(self, values: np.ndarray) -> np.ndarray:
        """The cells around those that are nearest to some row that does not stand out."""
        repertoire = self.repertoire
        measures = map_blocks(
            lambda rows: repertoire.measure(repertoire.space.points(rows)), values
        )
        usual = np.quantile(self.scores, _MATCHING_QUANTILE)
        close = binding.combine(measures, repertoire.weights) <= usual
        cells = repertoire.cells
        bound = np.unique(measures[close, binding.CELL].astype(np.intp))
        # One row must keep a whole rare cluster alive, as it takes a cell for each hand.
        distances, fellows = nearest(cells[bound], cells, min(binding.HANDS, len(cells)))
        return fellows[distances <= 2 * repertoire.radii[fellows]]

    def _check_state(self) -> None:
        n_rows, width = self.rows.shape
        encoder = self.repertoire.space.encoder
        require(width == len(encoder.numbers) + len(encoder.categories), "remembered rows")
        require(self.rows.dtype == np.float64 and self.rows.flags.c_contiguous, "remembered rows")
        require(self.scores.ndim == 1 and 0 < len(self.scores) <= n_rows, "witnesses")
        require(self.ages.shape == self.idle.shape == (n_rows,), "ages")
        require(self.cell_values.shape == (len(self.repertoire.cells), width), "cells")


def tolerate(
    values: np.ndarray, regime: Regime, rng: np.random.Generator
) -> tuple[Tolerance, np.ndarray, np.ndarray]:
    """Learn tolerance of `values`. Also give some rows' positions, and their scores when unseen."""
    n_witnesses = min(len(values), regime.count_witnesses())
    order = rng.permutation(len(values))[: _MOST_ROWS + n_witnesses]
    return _learn(values, order, n_witnesses, regime, rng, len(values), None)


def _learn(
    values: np.ndarray,
    order: np.ndarray,
    n_witnesses: int,
    regime: Regime,
    rng: np.random.Generator,
    first_veteran: int,
    clocks: np.ndarray | None,
) -> tuple[Tolerance, np.ndarray, np.ndarray]:
    schema, n_cells, suspect_share, _ = regime
    trusted = np.ones(len(values), dtype=bool)
    if suspect_share:
        remote = remoteness(values, order, schema, suspect_share)
        trusted = remote <= np.quantile(remote, 1 - suspect_share, method="higher")

    def fit(rows: np.ndarray) -> tuple[Repertoire, np.ndarray]:
        rows = rng.permutation(rows[trusted[rows]] if trusted[rows].any() else rows)
        mix = WARY if suspect_share else TRUSTING
        repertoire = Repertoire(values[rows], schema, n_cells, mix, rows >= first_veteran)
        return repertoire, rows[repertoire._chosen]

    def measure(fitted: tuple[Repertoire, np.ndarray], rows: np.ndarray) -> np.ndarray:
        return map_blocks(fitted[0].oddness, values[rows])

    # Folds of a short table would otherwise know too much less than the model does.
    n_folds = int(np.clip(1_000 // len(order), FOLDS, 20))
    (repertoire, cells), scores = fit_and_measure_unseen(fit, measure, order, n_witnesses, n_folds)
    unseen = order[:n_witnesses]
    n_hidden = count_hidden(scores, remote[unseen], suspect_share) if suspect_share else 0
    normal = np.sort(np.argsort(scores, kind="stable")[: n_witnesses - n_hidden])
    tolerance = Tolerance(repertoire, values, unseen[normal], scores[normal], cells, clocks)
    return tolerance, unseen, scores

"""Hold normal rows out the way that new rows will arrive, to calibrate a detector on them.

New rows are no copies of old ones, come in new groups, and follow the old ones in time. So copies
and groups are held out together, and dependent rows in long stretches.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nonself.kernels.threads import map_each
from nonself.stats.calibration import rows_wanted
from nonself.stats.clumps import find_clumps
from nonself.stats.dependence import study_order
from nonself.stats.repeats import find_copies

FOLDS = 5
_WIDENING, _MOST_WIDENING = 8.0, 0.6  # chosen on simulated sensors and a simulated plant
_LARGEST_BATCH = 60
_WHOLE_BATCHES = 0.8  # the other batches are split, in case new rows belong to known ones


class Arrangement(NamedTuple):
    """How the rows of a table hang together.

    Attributes
    ----------
    rows : the rows to learn from: all but the surplus of a table that was pasted in again
    places : for each of all rows, a number from 0 to 1. Rows that belong together have near ones.
    is_dependent : whether rows resemble their neighbours in the table
    counters, has_batches : see `Order`
    memory : the share of all rows that tells no more than one independent row does
    common : the independent rows that come so often that every fold has them
    """

    rows: np.ndarray
    places: np.ndarray
    is_dependent: bool = False
    counters: np.ndarray = np.empty(0, dtype=np.intp)
    memory: float = 0.0
    common: np.ndarray = np.empty(0, dtype=np.intp)
    has_batches: bool = False

    @property
    def is_random(self) -> bool:
        """Whether a fold is a random sample of the rows, and not a stretch or some groups."""
        return not (self.is_dependent or self.memory)


def at_random(n_rows: int, rng: np.random.Generator) -> Arrangement:
    return Arrangement(np.arange(n_rows), rng.permutation(n_rows) / n_rows)


def arrange(
    values: np.ndarray,
    is_category: np.ndarray,
    rng: np.random.Generator,
    without: np.ndarray | None = None,
    for_later_rows: bool = True,
) -> Arrangement:
    """Find the copies, groups and dependence in a matrix of values that is in the table's order.

    The rows in `without` are not learned from. If the table's own rows are to be judged, and not
    later ones, each batch is split, so that its rows are judged against their fellows.
    """
    rows, originals, common = find_copies(values)
    if without is not None and len(without):
        rows = rows[~np.isin(rows, without)]
    # Copies follow their originals. Side by side in a sorted table, they would look dependent.
    learned, rows = rows, np.unique(originals[rows]) if (originals[rows] != rows).any() else rows
    kept = values if len(rows) == len(values) else values[rows]
    order, places = study_order(kept, is_category), rng.random(len(values))
    sizes = np.bincount(order.series)
    starts = rng.random(len(sizes))[order.series] * (len(sizes) > 1)
    if order.is_dependent:
        steps = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[order.series]
        places[rows] = (starts + steps / sizes[order.series]) % 1
    if order.has_batches and for_later_rows:
        is_whole = (rng.random(len(sizes)) < _WHOLE_BATCHES) & (sizes <= _LARGEST_BATCH)
        places[rows] = np.where(is_whole[order.series], starts, places[rows])
    memory = order.memory
    if not order.is_dependent and (regions := find_clumps(kept, is_category, rng)) is not None:
        places[rows], memory = places[rows[regions]], 1 / (regions.max() + 1)
    common = common[:0] if order.is_dependent else common
    return Arrangement(
        learned,
        places[originals],
        order.is_dependent,
        order.counters,
        memory,
        common,
        order.has_batches,
    )


def deal(arrangement: Arrangement, n_folds: int) -> np.ndarray:
    """A fold for each of all rows. Those to learn from are shared out about equally."""
    places = np.sort(arrangement.places[arrangement.rows])
    cuts = np.unique(places[np.arange(1, n_folds) * len(places) // n_folds])
    return cuts[cuts > places[0]].searchsorted(arrangement.places, "right")


def fit_and_measure_unseen[Model](
    fit: Callable[[np.ndarray], Model],
    measure: Callable[[Model, np.ndarray], np.ndarray],
    arrangement: Arrangement,
    n_unseen: int,
    rng: np.random.Generator,
    n_folds: int = FOLDS,
    n_jobs: int | None = None,
) -> tuple[Model, np.ndarray, np.ndarray]:
    """Give a model, about `n_unseen` rows, and what `measure` says of those when unseen.

    They are held out where there are rows to spare. Otherwise they are cross-fitted, and the
    model learns from every row. `fit` gets its rows in random order.
    """
    rows = rng.permutation(arrangement.rows)
    if len(rows) >= 2 * n_unseen:
        # Stretches from all over the table, each long enough to be new to the rest.
        every = min(len(rows) // n_unseen, FOLDS if arrangement.is_dependent else len(rows))
        is_held = (deal(arrangement, every * FOLDS)[rows] + 1) % every == 0
        if 0 < np.count_nonzero(is_held) < len(rows):
            model, unseen = fit(rows[~is_held]), rows[is_held][:n_unseen]
            # A model must not be left ignorant of whole batches.
            return fit(rows) if arrangement.has_batches else model, unseen, measure(model, unseen)
    folds, models = cross_fit(fit, arrangement, rng, n_folds, n_jobs)
    # Every fold has met a common row, and only the final model's own answer ties with a new one.
    folds[arrangement.common] = len(models)
    models.append(fit(rows))
    return models[-1], *measure_by_fold(measure, folds, models, rows[:n_unseen])


def cross_fit[Model](
    fit: Callable[[np.ndarray], Model],
    arrangement: Arrangement,
    rng: np.random.Generator,
    n_folds: int = FOLDS,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, list[Model]]:
    """A fold for each of all rows, and for each fold a model that did not learn from it.

    With `n_jobs`, `fit` must draw no random numbers.
    """
    rows = rng.permutation(arrangement.rows)
    folds = deal(arrangement, min(n_folds, FOLDS) if arrangement.is_dependent else n_folds)
    if not folds[rows].any():  # all rows are copies of one
        folds[:] = 0
        folds[rows] = np.arange(len(rows)) % n_folds
    shares = (rows[folds[rows] != fold] for fold in range(folds.max() + 1))
    return folds, map_each(fit, shares, n_jobs)


def is_ample(folds: np.ndarray, arrangement: Arrangement, n_rows: int) -> bool:
    """Whether the first fold's model knows as much as one of all rows, if each takes `n_rows`."""
    return arrangement.is_random and int(np.count_nonzero(folds[arrangement.rows])) >= n_rows


def measure_by_fold[Model](
    measure: Callable[[Model, np.ndarray], np.ndarray],
    folds: np.ndarray,
    models: list[Model],
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`rows` in another order, and what `measure` says of each under its fold's model."""
    parts = [(model, rows[folds[rows] == fold]) for fold, model in enumerate(models)]
    measures = [measure(model, own) for model, own in parts if len(own)]
    return np.concatenate([own for _, own in parts]), np.concatenate(measures)


def allow_for_memory(scores: np.ndarray, arrangement: Arrangement) -> np.ndarray:
    """Held-out scores, spread upwards where dependent rows are few independent ones in truth.

    The highest of a few excursions falls short of what later ones will reach.
    """
    middle = np.median(scores)
    widening = min(_WIDENING * arrangement.memory, _MOST_WIDENING)
    return scores + widening * (scores - middle).clip(0)


def count_unseen(n_rows: int, usual: int, false_alarm_rate: float | str) -> int:
    """How many rows to calibrate on: `usual`, or more if the rate is small, or all there are."""
    return min(n_rows, max(usual, rows_wanted(false_alarm_rate)))

"""Scores of training rows under a model that did not learn from them."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nonself.stats.calibration import rows_wanted

Model = TypeVar("Model")

FOLDS = 5


def fit_and_measure_unseen(
    fit: Callable[[np.ndarray], Model],
    measure: Callable[[Model, np.ndarray], np.ndarray],
    rows: np.ndarray,
    n_unseen: int,
    n_folds: int = FOLDS,
) -> tuple[Model, np.ndarray]:
    """Give a model of `rows`, and what `measure` says of the first `n_unseen` when unseen.

    Those are held out where there are rows to spare. Otherwise they are cross-fitted, and the
    model learns from every row.
    """
    if len(rows) >= 2 * n_unseen:
        model = fit(rows[n_unseen:])
        return model, measure(model, rows[:n_unseen])
    measures = [
        measure(fit(np.delete(rows, fold, axis=0)), rows[fold])
        for fold in np.array_split(np.arange(n_unseen), min(n_folds, n_unseen))
    ]
    return fit(rows), np.concatenate(measures)


def count_unseen(n_rows: int, usual: int, false_alarm_rate: float | str) -> int:
    """How many rows to calibrate on: `usual`, or more if the rate is small, or all there are."""
    return min(n_rows, max(usual, rows_wanted(false_alarm_rate)))

"""What every classifier shares: labels, verdicts and the scored columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from nonself.base.estimator import Estimator
from nonself.base.partitions import over_partitions
from nonself.checks.errors import InputError
from nonself.kernels.threads import BLOCK_CELLS, map_blocks
from nonself.persist.archive import Saved


def read_target(y: Any, n_rows: int) -> np.ndarray:
    """Give `y` as one array with a value for every row."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    target = column_or_1d(np.asarray(y), warn=True)
    if len(target) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(target)}.")
    if target.dtype == object:
        empty = np.array([str(cell) in ("None", "nan", "<NA>") for cell in target])
    else:
        empty = ~np.isfinite(target) if target.dtype.kind == "f" else np.zeros(0, dtype=bool)
    if empty.any():
        raise InputError(f"The target y is empty, NaN or infinite in row {empty.argmax() + 1}.")
    return target


class BaseClassifier(ClassifierMixin, Estimator):
    """A classifier holds only its own idea, in `_fit` and `_probabilities`."""

    _saved = Saved(None, "classes_")

    n_jobs: int | None = None

    def _fit(self, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        """Learn from rows whose classes are given as positions in `classes_`."""
        raise NotImplementedError

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        """For a block of rows, a column for each class."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Learn to tell the classes `y` from the rows of `X`."""
        values = self._learn_columns(X)
        self._fit(values, self._learn_classes(y, len(values)), self._rng())
        return self

    def _learn_classes(self, y: Any, n_rows: int) -> np.ndarray:
        target = read_target(y, n_rows)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        return codes

    @over_partitions
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        values = self._read(X)
        return map_blocks(self._probabilities, values, self.n_jobs, self._block_cells())

    def _block_cells(self) -> int:
        return BLOCK_CELLS

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        codes = self._decide(self.predict_proba(X))
        return self.classes_[codes]

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file: the class, and its probability."""
        probabilities = self.predict_proba(X)
        codes = self._decide(probabilities)
        return {
            "verdict": self.classes_[codes],
            "probability": probabilities[np.arange(len(codes)), codes],
        }

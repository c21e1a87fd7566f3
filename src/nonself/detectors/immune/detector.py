"""The main detector."""

from typing import Any, Self

import numpy as np

from nonself.base.detector import NORMAL, BaseDetector
from nonself.base.lessons import Lessons
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_count, is_auto
from nonself.data.schema import Schema
from nonself.detectors.immune.binding import MAX_SHORTLIST
from nonself.detectors.immune.blame import blame
from nonself.detectors.immune.drift import Shift, find_shifts
from nonself.detectors.immune.memory import Memory
from nonself.detectors.immune.tolerance import Regime, Tolerance, tolerate
from nonself.kernels.threads import count_workers, map_blocks
from nonself.persist.archive import require
from nonself.stats.calibration import Calibration, check_rate

SCAN_SUSPECT_SHARE = 0.05
_MOST_SUSPECT_SHARE = 0.3
_SHORTEST_LIFESPAN = 2_000
_BLAME_BLOCK_CELLS = 1 << 16


class ImmuneDetector(BaseDetector):
    """Learn what normal looks like from a table, flag what is not, and say why.

    Parameters
    ----------
    false_alarm_rate : the share of new normal rows to flag. "auto" is 1%, or the smallest rate
        that the row count supports. It can be changed after fitting.
    suspect_share : the share of the training rows that may be anomalies, up to 0.3
    n_jobs : threads for scoring
    random_state : the seed
    n_cells : the most cells in the repertoire, up to 4,096
    lifespan : `partial_fit` drops a cell that matched none of this many new rows. "auto" is twice
        the rows of the first fit, and at least 2,000.

    Attributes
    ----------
    false_alarm_rate_ : the rate in force
    taught_ : how many rows are remembered for each taught label
    """

    tolerance_: Tolerance
    lessons_: Lessons
    memory_: Memory | None

    def __init__(
        self,
        false_alarm_rate: float | str = "auto",
        suspect_share: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        n_cells: int = 2048,
        lifespan: int | str = "auto",
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.suspect_share = suspect_share
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_cells = n_cells
        self.lifespan = lifespan

    def scan(self, X: Any) -> dict[str, np.ndarray]:
        """Fit on a table that may hide anomalies, and `assess` it with no row against itself.

        A `suspect_share` of 0 counts as 5% here. The false-alarm rate is an estimate.
        """
        values = self._start_fit(X)
        unseen, unseen_scores = self._tolerate(values, self.suspect_share or SCAN_SUSPECT_SHARE)
        scores = self._score(values)
        scores[unseen] = unseen_scores
        return self._assess(X, values, scores)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what normal looks like from the rows of `X`, and forget all else."""
        self._tolerate(self._start_fit(self._gather(X)), self.suspect_share)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Absorb new normal rows, age out cells that nothing matches, and recalibrate."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        X = self._gather(X)
        schema, values = self._read_with_new_categories(X)
        regime = self._regime(schema, self.suspect_share)
        usual = max(_SHORTEST_LIFESPAN, 2 * self.n_first_rows_)
        lifespan = usual if is_auto(self.lifespan) else int(self.lifespan)
        tolerance = self.tolerance_.absorbing(values, regime, lifespan, self._rng())
        return self._adopt(schema, tolerance, self.lessons_)

    def teach(self, X: Any, labels: Any) -> Self:
        """Remember confirmed rows: one label for all, or one each. "normal" marks a false alarm."""
        schema, values = self._read_with_new_categories(X)
        return self._adopt(schema, self.tolerance_, self.lessons_.adding(values, labels))

    def forget(self, label: Any) -> Self:
        """Drop all that was taught under `label`."""
        self._require_fitted()
        return self._adopt(self.schema_, self.tolerance_, self.lessons_.without(label))

    def drift(self, X: Any) -> list[Shift]:
        """The columns whose values in `X` are spread otherwise than in normal rows, worst first."""
        values = self._read(self._gather(X))
        return find_shifts(self.tolerance_.witnesses, values, self.schema_)

    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells and the taught rows as rows of values, and their labels."""
        self._require_fitted()
        cells = self.tolerance_.cell_values
        labels = np.concatenate([np.full(len(cells), NORMAL, dtype=object), self.lessons_.labels])
        return np.concatenate([cells, self.lessons_.rows]), labels

    @property
    def taught_(self) -> dict[str, int]:
        return self.lessons_.counts()

    def _regime(self, schema: Schema, suspect_share: float) -> Regime:
        check_rate(self.false_alarm_rate)
        count_workers(self.n_jobs)
        check_count("n_cells", self.n_cells, 2)
        if self.n_cells > MAX_SHORTLIST:
            raise InputError(f"n_cells must be at most {MAX_SHORTLIST:,}, not {self.n_cells:,}.")
        if not is_auto(self.lifespan):
            check_count("lifespan", self.lifespan)
        share = check_amount("suspect_share", suspect_share, _MOST_SUSPECT_SHARE)
        return Regime(schema, int(self.n_cells), share, self.false_alarm_rate)

    def _tolerate(self, values: np.ndarray, suspect_share: float) -> tuple[np.ndarray, np.ndarray]:
        regime = self._regime(self.schema_, suspect_share)
        tolerance, unseen, scores = tolerate(values, regime, self._rng())
        self.n_first_rows_ = len(values)
        self._adopt(self.schema_, tolerance, Lessons(values[:0].copy()))
        return unseen, scores

    def _read_with_new_categories(self, X: Any) -> tuple[Schema, np.ndarray]:
        if not len(self._read(X)):
            raise InputError("There are no rows to learn from.")
        schema = self.schema_.extended(X)
        return schema, schema.read(X)

    def _adopt(self, schema: Schema, tolerance: Tolerance, lessons: Lessons) -> Self:
        """Mature the memory and recalibrate. The model changes only once all of it has worked."""
        memory = Memory(lessons, tolerance, self._rng()) if len(lessons) else None
        calibration = Calibration(memory.witness_scores if memory else tolerance.scores)
        calibration.rate(self.false_alarm_rate)
        self.__dict__.pop("detection_rate_", None)  # it was measured on the model as it was
        self.__dict__.update(
            schema_=schema,
            tolerance_=tolerance,
            lessons_=lessons,
            memory_=memory,
            calibration_=calibration,
        )
        return self

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        repertoire = self.tolerance_.repertoire
        scores = repertoire.oddness(values)
        return self.memory_.respond(scores, values, repertoire) if self.memory_ else scores

    def _verdicts(self, values: np.ndarray, alarms: np.ndarray) -> np.ndarray:
        verdicts, memory = super()._verdicts(values, alarms), self.memory_
        if memory and alarms.any():
            repertoire = self.tolerance_.repertoire
            verdicts[alarms] = map_blocks(
                lambda rows: memory.name(rows, repertoire), values[alarms], self.n_jobs
            )
        return verdicts

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = map_blocks(
            lambda rows: blame(self.tolerance_, rows), values, self.n_jobs, _BLAME_BLOCK_CELLS
        )
        return both[:, 0], both[:, 1]

    def _check_state(self) -> None:
        space, width = self.tolerance_.repertoire.space, len(self.schema_.names)
        categories = np.flatnonzero(self.schema_.n_categories)
        require(np.array_equal(space.encoder.categories, categories), "columns")
        require(self.tolerance_.rows.shape[1] == self.lessons_.rows.shape[1] == width, "columns")
        require(isinstance(self.calibration_, Calibration) and self.n_first_rows_ > 0, "detector")
        if self.memory_ is not None:
            marks = self.memory_.marks[:, 0]
            require(self.memory_.bounds.shape == (2, space.n_dims + len(marks)), "memory")
            require(np.isin(marks, categories).all(), "marks")

"""NS-SOM: negative selection, and a self-organizing map of self and non-self."""

from typing import Any, Self

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN, BaseDetector
from nonself.base.lessons import Lessons
from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.data.encoding import Encoder
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.maps.grid import Grid
from nonself.maps.maturation import TaughtNodes
from nonself.maps.tolerisation import PrimaryMap
from nonself.persist.archive import Saved, require
from nonself.stats.calibration import Calibration
from nonself.stats.folds import Arrangement, allow_for_memory, count_unseen, fit_and_measure_unseen

_HELD_OUT_ROWS = (1_000, 10_000)
_HELD_OUT_CELLS = 500_000


class NSSOM(BaseDetector):
    """A map whose nodes are normal, known anomalies or unknown anomalies.

    After González, Galeano et al. (GECCO 2005). Negative selection makes artificial anomalies from
    the normal rows, and one map is trained on both. `teach` then turns unknown nodes into known
    ones. docs/maps.md lists the choices that are ours.

    Parameters
    ----------
    shape : the rows and columns of the map
    n_epochs : passes over the normal and artificial rows
    topology : "hexagonal" or "rectangular"
    scaling : "unit" (the range of the normal rows becomes 0 to 1), "standard", "robust" or "none"
    false_alarm_rate : the share of normal rows to flag; "auto" is 1% where the rows support it
    n_jobs : threads for scoring
    random_state : the seed

    Attributes
    ----------
    weights_ : an array of (rows, columns, dimensions), in scaled units
    node_labels_ : for each node "normal", "unknown" or a taught label, in the shape of the map
    taught_ : how many rows are remembered for each taught label
    """

    _saved = Saved(
        "nssom",
        "primary_ lessons_ taught_nodes_ held_out_points_ held_out_responses_",
        optional="dependence_",
    )

    dependence_ = 0.0  # the `memory` of the training rows' arrangement

    def __init__(
        self,
        shape: tuple[int, int] = (12, 12),
        n_epochs: int = 10,
        *,
        topology: str = "hexagonal",
        scaling: str = "unit",
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.topology = topology
        self.scaling = scaling
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def teach(self, X: Any, labels: Any) -> Self:
        """Learn confirmed rows: one label for all, or one each. "normal" marks a false alarm."""
        values = self._read(X)
        return self._recalibrate(self.lessons_.adding(values, labels))

    def forget(self, label: Any) -> Self:
        """Drop all that was taught under `label`."""
        self._require_fitted()
        return self._recalibrate(self.lessons_.without(label))

    def nodes(self, X: Any) -> np.ndarray:
        """The node nearest to each row, numbered row by row. Its label is the paper's verdict."""
        values, cells = self._read(X), self._cells()
        return map_blocks(
            lambda rows: nearest(self.primary_.points(rows), cells)[1][:, 0], values, self.n_jobs
        )

    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The normal and known nodes as rows of values, and their labels."""
        labels = self.node_labels_.ravel()
        named = labels != UNKNOWN
        return self.primary_.encoder.inverse(self._cells()[named]), labels[named]

    @property
    def taught_(self) -> dict[str, int]:
        return self.lessons_.counts()

    @property
    def grid_(self) -> Grid:
        """The lattice, with the `positions` of its nodes."""
        self._require_fitted()
        return Grid(self.primary_.shape, self.primary_.topology)

    @property
    def weights_(self) -> np.ndarray:
        return self._cells().reshape(*self.primary_.shape, -1)

    @property
    def node_labels_(self) -> np.ndarray:
        self._require_fitted()
        labels = np.where(self.primary_.is_normal, NORMAL, UNKNOWN).astype(object)
        labels[self.taught_nodes_.nodes] = self.taught_nodes_.labels
        return labels.reshape(self.primary_.shape)

    def _fit_and_score_unseen(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        grid = Grid(self.shape, self.topology)
        check_count("n_epochs", self.n_epochs)
        if grid.size < 2:
            raise InputError("The map needs at least 2 nodes: a normal and an unknown one.")

        def fit(rows: np.ndarray) -> PrimaryMap:
            encoder = Encoder(values[rows], self.schema_, self.scaling)
            return PrimaryMap(values[rows], encoder, grid, self.n_epochs, rng)

        arrangement = self._arrange(values, rng)
        rows = arrangement.rows
        usual = int(
            np.clip(min(len(rows) // 4, _HELD_OUT_CELLS // values.shape[1]), *_HELD_OUT_ROWS)
        )
        count = count_unseen(len(rows), usual, self.false_alarm_rate)
        # Some normal rows are kept, with the response of a map that did not learn from them.
        # Teaching scores them again, which is how the false-alarm rate holds afterwards.
        self.primary_, rows, self.held_out_responses_ = fit_and_measure_unseen(
            fit,
            lambda primary, rows: primary.respond(primary.points(values[rows])),
            arrangement,
            count,
            rng,
        )
        self.held_out_points_ = self.primary_.points(values[rows])
        self.dependence_ = float(arrangement.memory)
        return self._mature(Lessons(np.empty((0, values.shape[1]))))

    def _mature(self, lessons: Lessons) -> np.ndarray:
        """Rebuild the taught nodes from all lessons, and give the scores of the held-out rows."""
        self.taught_nodes_ = TaughtNodes(self.primary_, lessons, self.held_out_responses_[:, 2:])
        self.lessons_ = lessons
        scores = self.taught_nodes_.oddness(self.held_out_points_, self.held_out_responses_)
        no_rows = np.empty(0, dtype=np.intp)
        return allow_for_memory(scores, Arrangement(no_rows, no_rows, memory=self.dependence_))

    def _recalibrate(self, lessons: Lessons) -> Self:
        self.calibration_ = Calibration(self._mature(lessons))
        return self

    def _cells(self) -> np.ndarray:
        self._require_fitted()
        cells = self.primary_.cells.copy()
        cells[self.taught_nodes_.nodes] = self.taught_nodes_.cells
        return cells

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        points = self.primary_.points(values)
        return self.taught_nodes_.oddness(points, self.primary_.respond(points))

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        encoder, normal = self.primary_.encoder, self.weights_[self.node_labels_ == NORMAL]
        points = encoder.transform(values)
        expected = normal[nearest(points, normal)[1][:, 0]]
        gaps = (points - expected) * self.taught_nodes_.relevance
        return encoder.by_column(gaps**2), encoder.inverse(expected)

    def _verdicts(self, values: np.ndarray, alarms: np.ndarray) -> np.ndarray:
        verdicts = super()._verdicts(values, alarms)
        verdicts[alarms] = self.taught_nodes_.name(self.primary_.points(values[alarms]))
        return verdicts

    def _check_state(self) -> None:
        (n_nodes, n_dims), taught = self.primary_.cells.shape, self.taught_nodes_
        require(taught.relevance.shape == (n_dims,), "weights")
        require(((taught.nodes >= 0) & (taught.nodes < n_nodes)).all(), "nodes")
        require(self.lessons_.rows.shape[1] == len(self.schema_.names), "lessons")
        require(self.held_out_points_.shape[1:] == (n_dims,), "calibration")
        require(
            self.held_out_responses_.shape == (len(self.held_out_points_), 2 + n_dims),
            "calibration",
        )

"""What the memory-cell classifiers share: their space, and how the cells vote."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from nonself.base.classifier import BaseClassifier
from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice, check_count, is_auto
from nonself.data.spaces import learn_space
from nonself.kernels.affinity import nearest, pairwise
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require
from nonself.stats.ridge import CellRidge

MOST_ANTIGENS = 20_000

_MOST_VALUES = 10_000_000  # in the rows that a fit learns from
_FEWEST_ROWS = 5_000
_USUAL_CELLS = 1_000
_MOST_WEIGHED_CELLS = 5_000
_RIDGE = 0.5
_BLOCK = 1_000
_VOTING_ROWS = 128


class MemoryClassifier(BaseClassifier):
    """Memory cells, each of one class, that vote on the rows near them."""

    _saved = Saved(
        None, "space_ cells_ cell_classes_ strengths_", optional="reach_ shares_ sharpness_"
    )

    max_cells: int | str
    vote: str
    n_neighbors: int
    metric: str | float
    scaling: str
    n_bins: int

    def _remember(
        self, antigens: np.ndarray, codes: np.ndarray, room: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give up to `room` cells and their classes. The first antigens are one of each class."""
        raise NotImplementedError

    def cell_table(self) -> list[dict[str, Any]]:
        """Each memory cell's `centre`, by column and in the table's own units, and its `class`."""
        self._require_fitted()
        centres = self.space_.rows(self.cells_, self.schema_)
        labels = self.classes_[self.cell_classes_].tolist()
        return [{"centre": one, "class": label} for one, label in zip(centres, labels, strict=True)]

    def _fit(self, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        check_choice("vote", self.vote, ("learned", "nearest"))
        check_count("n_neighbors", self.n_neighbors)
        room = self._room(len(values))
        self.space_ = learn_space(values, self.schema_, self.metric, self.scaling, self.n_bins)
        order = rng.permutation(len(values))
        leaders = np.unique(codes[order], return_index=True)[1]
        order = np.append(order[leaders], np.delete(order, leaders))
        order = order[: max(_FEWEST_ROWS, 2 * room, _MOST_VALUES // values.shape[1])]
        antigens, codes = self.space_.embed(values[order]), codes[order]
        self.cells_, self.cell_classes_ = self._remember(antigens, codes, room, rng)
        self.strengths_: np.ndarray | None = None
        if self.vote == "learned":
            self._weigh(antigens[:MOST_ANTIGENS], codes[:MOST_ANTIGENS])

    def _room(self, n_rows: int) -> int:
        if is_auto(self.max_cells):
            room = min(n_rows // 2, _USUAL_CELLS)
        else:
            check_count("max_cells", self.max_cells)
            room = min(n_rows, int(self.max_cells))
        room = max(room, len(self.classes_))
        if self.vote == "learned" and room > _MOST_WEIGHED_CELLS:
            raise InputError(
                f'vote="learned" takes at most {_MOST_WEIGHED_CELLS:,} cells or classes, '
                f'not {room:,}. Lower max_cells, or use vote="nearest".'
            )
        return room

    def _weigh(self, antigens: np.ndarray, codes: np.ndarray) -> None:
        """Find each cell's strength for and against each class, by kernel ridge regression."""
        order, n_cells = self.space_.order, len(self.cells_)
        # The median, so that a few far rows do not flatten every cell.
        self.reach_ = float(np.median(pairwise(antigens[-200:], self.cells_, order))) or 1.0
        self.shares_ = np.bincount(codes) / len(codes)

        def targets(block: slice) -> np.ndarray:
            return (codes[block, None] == np.arange(len(self.shares_))) - self.shares_

        # Past order 2 the binding is no longer a positive definite kernel.
        penalty = self._binding(self.cells_) if order <= 2 else np.eye(n_cells)
        ridge = CellRidge(_RIDGE * penalty, len(self.shares_))
        for start in reversed(range(0, len(antigens), _BLOCK)):
            block = slice(start, start + _BLOCK)
            binding = self._binding(antigens[block]).astype(np.float64, copy=False)
            ridge.add(binding, targets(block))
        self.strengths_ = ridge.solve()
        # What the first block's rows would get if each were left out sets the confidence.
        unseen = ridge.left_out(binding, targets(block))
        self.sharpness_ = best_sharpness(unseen + self.shares_, codes[block])

    def _binding(self, points: np.ndarray) -> np.ndarray:
        binding = pairwise(points, self.cells_, self.space_.order)
        binding *= -1 / self.reach_
        return np.exp(binding, out=binding)

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        points, strengths = self.space_.transform(values), self.strengths_
        if strengths is not None:
            cells = _VOTING_ROWS * points.shape[1]
            votes = map_blocks(lambda block: self._binding(block) @ strengths, points, None, cells)
            return softmax(self.sharpness_ * (votes + self.shares_), axis=1)
        k = min(self.n_neighbors, len(self.cells_))
        voters = self.cell_classes_[nearest(points, self.cells_, k, self.space_.order)[1]]
        votes = np.zeros((len(points), len(self.classes_)))
        for rank in range(k):
            votes[np.arange(len(points)), voters[:, rank]] += 1 + 1e-9 / 2**rank  # breaks ties
        return votes / votes.sum(axis=1, keepdims=True)

    def __sklearn_is_fitted__(self) -> bool:
        return "strengths_" in vars(self)

    def _check_state(self) -> None:
        shape = len(self.cells_), len(self.classes_)
        require(self.cells_.ndim == 2 and self.cell_classes_.shape == shape[:1], "cells")
        require(np.isin(self.cell_classes_, np.arange(shape[1])).all(), "classes")
        require(self.strengths_ is None or self.strengths_.shape == shape, "strengths")


def best_sharpness(votes: np.ndarray, codes: np.ndarray, weights: Any = None) -> float:
    """The factor on `votes` whose softmax best predicts `codes`, short of certainty."""
    doubt = 1 / (len(codes) + 2)

    def loss(sharpness: float) -> float:
        logs = log_softmax(sharpness * votes, axis=1)
        own = logs[np.arange(len(codes)), codes]
        return -np.average((1 - doubt) * own + doubt * logs.mean(axis=1), weights=weights)

    return float(min(np.geomspace(0.1, 100, 37), key=loss))

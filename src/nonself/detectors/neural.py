"""Perceptrons that learn to tell normal rows from anomalies made by negative selection."""

from typing import Any

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.checks.settings import check_count
from nonself.data.encoding import Encoder
from nonself.detectors.censoring import artificial_anomalies, self_radius
from nonself.detectors.perceptron import BATCH, answer, train
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.axes import principal_axes

# The hidden layers of each network, on standardised and on whitened columns.
_STANDARD, _WHITENED = ((64, 64), (256,)), ((64, 64),)
_ANOMALIES_A_STEP = 20
_MOST_ROWS, _MOST_CELLS = 6_000, 4_000_000
_AXES, _SHRINKAGE = 64, 0.3
_MOST_INPUTS, _WIDE_AXES, _ROWS_AN_AXIS = 200, 16, 8
_LEAST_VARIANCE = 1e-4
_REST_WEIGHT = 0.3  # for each deviation of the distance from the axes
_EXEMPLARS, _SUSPECTS = 512, 8


class NeuralDetector(BaseDetector):
    """Train multilayer perceptrons on normal rows against artificial anomalies.

    After González and Dasgupta. The answer taught for a normal row is 0, and for an anomaly it
    grows with its distance from the normal rows.

    Parameters
    ----------
    n_steps : the batches of 200 points on which each of the three networks trains
    false_alarm_rate : the share of normal rows that may be flagged, or "auto"
    n_jobs : threads for scoring
    random_state : the seed

    Attributes
    ----------
    networks_ : for each network, the weights and biases of its layers
    """

    _saved = Saved(
        "neural-detector", "encoder_ box_ exemplars_ networks_ level_", optional="leading_"
    )

    leading_: LeadingAxes | None = None

    def __init__(
        self,
        *,
        n_steps: int = 400,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_steps = n_steps
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, values: np.ndarray, rng: np.random.Generator) -> None:
        check_count("n_steps", self.n_steps)
        self.encoder_ = Encoder(values, self.schema_)
        room = max(BATCH, _MOST_CELLS // self.encoder_.n_dims)
        own = self.encoder_.transform(values[rng.permutation(len(values))[: min(room, _MOST_ROWS)]])
        self.box_ = np.array([own.min(axis=0), own.max(axis=0)])
        self.exemplars_ = own[:_EXEMPLARS].astype(np.float32)
        self.leading_ = LeadingAxes(own, rng) if self.encoder_.n_dims > _MOST_INPUTS else None
        inputs = self.leading_.split(own)[0] if self.leading_ else own
        n_steps = int(self.n_steps)
        n_numbers = inputs.shape[1] if self.leading_ else len(self.encoder_.numbers)
        count = max(BATCH, _ANOMALIES_A_STEP * n_steps)
        count = min(count, 2 * _MOST_CELLS // inputs.shape[1])
        lesson = self._make_lesson(inputs, count, rng)
        self.networks_ = [train(*lesson, hidden, n_steps, rng) for hidden in _STANDARD]
        whitening = _Whitening(inputs[:, :n_numbers], rng)
        lesson = self._make_lesson(whitening(inputs), count, rng)
        for hidden in _WHITENED:
            (weights, biases), *others = train(*lesson, hidden, n_steps, rng)
            self.networks_.append([(whitening(weights.T).T.copy(), biases), *others])
        # Training leaves each fit at a level of its own, and folds must agree to calibrate.
        self.level_ = 0.0
        self.level_ = float(np.quantile(self._judge(own), 0.95, method="lower"))

    def _make_lesson(
        self, own: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points, and the answer to learn for each. A third of them are normal."""
        own = own.astype(np.float32)
        radius = self_radius(own, rng, share=0.5)
        anomalies = artificial_anomalies(own, count, rng, radius=radius, uniform_share=0.1)
        anomalies = self._redraw_categories(anomalies, rng).astype(np.float32)
        distances = nearest(anomalies, own, min(5, len(own)))[0]
        answers = np.sqrt(distances.mean(axis=1)) * (distances[:, 0] > radius)
        normal = own[rng.integers(len(own), size=count // 2)]
        answers = np.concatenate([answers, np.zeros(len(normal), dtype=np.float32)])
        return np.concatenate([anomalies, normal]), answers / (answers.std() or 1)

    def _redraw_categories(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Give a mutated category a real one, or the networks would learn only to spot blends."""
        encoder, n_numbers = self.encoder_, len(self.encoder_.numbers)
        if self.leading_ or not len(encoder.categories):
            return points
        values = encoder.inverse(points)
        blends = encoder.by_column(abs(points - encoder.transform(values)))[:, encoder.categories]
        drawn = rng.integers(np.maximum(encoder.slots - 1, 2), size=blends.shape)
        values[:, encoder.categories] = np.where(
            blends > 1e-5, drawn, values[:, encoder.categories]
        )
        return encoder.append_categories(points[:, :n_numbers], values)

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        # Rounded, so that equal rows tie whatever batch they come in.
        return self._judge(self.encoder_.transform(values)).round(10)

    def _judge(self, points: np.ndarray) -> np.ndarray:
        """A network may say anything far from its lesson, so out there distance speaks instead."""

        def judge(block: np.ndarray) -> np.ndarray:
            inside = block.clip(*self.box_)
            beyond = block - inside
            inputs, rest = self.leading_.split(inside) if self.leading_ else (inside, 0.0)
            answers = sum(answer(layers, inputs) for layers in self.networks_) / len(self.networks_)
            return answers + rest + np.sqrt(np.einsum("ij,ij->i", beyond, beyond))

        return map_blocks(judge, points, block_cells=256 * points.shape[1]) - self.level_

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the columns farthest from like normal rows, blame those that raise the score."""
        points = self.encoder_.transform(values)
        like = nearest(points, self.exemplars_, min(3, len(self.exemplars_)))[1]
        usual = sum(self.exemplars_[column].astype(np.float64) for column in like.T) / like.shape[1]
        expected = self.encoder_.inverse(usual)
        usual = self.encoder_.transform(expected)
        gaps = self.encoder_.by_column((points - usual) ** 2)
        before, blame = self._judge(points), 1e-6 * np.sqrt(gaps)
        for columns in np.argsort(-gaps, axis=1, kind="stable")[:, :_SUSPECTS].T:
            mended = np.where(self.encoder_.source == columns[:, None], usual, points)
            blame[np.arange(len(points)), columns] += (before - self._judge(mended)).clip(0)
        return blame, expected

    def _check_state(self) -> None:
        n_dims = self.encoder_.n_dims
        require(self.box_.shape == (2, n_dims) and self.networks_, "box")
        require(self.exemplars_.shape[1:] == (n_dims,) and len(self.exemplars_), "exemplars")
        answers = self._judge(self.exemplars_[:1])
        require(answers.shape == (1,) and np.isfinite(answers), "networks")


class LeadingAxes(Storable):
    """The few directions in which a wide table varies most. Its networks see only these."""

    _saved = Saved("leading-axes", "axes deviations box rest_weight")

    def __init__(self, points: np.ndarray, rng: np.random.Generator) -> None:
        count = int(np.clip(len(points) // _ROWS_AN_AXIS, 1, _WIDE_AXES))
        variances, self.axes = principal_axes(points, count, rng)
        self.deviations = np.sqrt(variances + _LEAST_VARIANCE)
        along = points @ self.axes.T
        self.box, self.rest_weight = np.array([along.min(axis=0), along.max(axis=0)]), 1.0
        self.rest_weight = _REST_WEIGHT / max(self.split(points)[1].std(), _LEAST_VARIANCE**0.5)

    def split(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standardised place of each point on the axes, and what the rest adds to its score."""
        along = (points @ self.axes.T).clip(*self.box)
        rest = along @ self.axes - points
        return along / self.deviations, self.rest_weight * np.sqrt(
            np.einsum("ij,ij->i", rest, rest)
        )


class _Whitening:
    """Shrink the leading axes of the numbers. It is symmetric, so it also folds into weights."""

    def __init__(self, numbers: np.ndarray, rng: np.random.Generator) -> None:
        variances, self.axes = principal_axes(numbers, _AXES, rng)
        self.changes = (variances + _SHRINKAGE) ** -0.5 - 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        numbers, others = np.hsplit(points, [self.axes.shape[1]])
        return np.hstack([numbers + (numbers @ self.axes.T * self.changes) @ self.axes, others])

"""Perceptrons that learn to tell normal rows from anomalies made by negative selection."""

from typing import Any

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.checks.settings import check_count
from nonself.data.encoding import Encoder
from nonself.detectors.censoring import artificial_anomalies, self_radius
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require

Layers = list[tuple[np.ndarray, np.ndarray]]

# The hidden layers of each network, on standardised and on whitened columns.
_STANDARD, _WHITENED = ((64, 64), (256,)), ((64, 64),)
_BATCH, _STEPS_A_ROUND = 200, 20
_ANOMALIES_A_STEP = 20
_MOST_ROWS, _MOST_CELLS = 6_000, 4_000_000
_AXES, _SHRINKAGE = 64, 0.3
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

    _saved = Saved("neural-detector", "encoder_ box_ exemplars_ networks_ level_")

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
        room = max(_BATCH, _MOST_CELLS // self.encoder_.n_dims)
        own = self.encoder_.transform(values[rng.permutation(len(values))[: min(room, _MOST_ROWS)]])
        self.box_ = np.array([own.min(axis=0), own.max(axis=0)])
        self.exemplars_ = own[:_EXEMPLARS].astype(np.float32)
        n_steps, n_numbers = int(self.n_steps), len(self.encoder_.numbers)
        count = min(2 * room, max(_BATCH, _ANOMALIES_A_STEP * n_steps))
        lesson = self._make_lesson(own, count, rng)
        self.networks_ = [_train(*lesson, hidden, n_steps, rng) for hidden in _STANDARD]
        whitening = _Whitening(own[:, :n_numbers], rng)
        lesson = self._make_lesson(whitening(own), count, rng)
        for hidden in _WHITENED:
            (weights, biases), *others = _train(*lesson, hidden, n_steps, rng)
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
        if not len(encoder.categories):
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
            answers = sum(_answer(layers, inside) for layers in self.networks_)
            return answers / len(self.networks_) + np.sqrt(np.einsum("ij,ij->i", beyond, beyond))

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


class _Whitening:
    """Shrink the leading axes of the numbers. It is symmetric, so it also folds into weights."""

    def __init__(self, numbers: np.ndarray, rng: np.random.Generator) -> None:
        from sklearn.utils.extmath import randomized_svd

        self.axes, variances = np.empty((0, 0)), np.empty(0)
        if numbers.size:
            rank, seed = min(_AXES, *numbers.shape), rng.integers(1 << 31)
            _, lengths, self.axes = randomized_svd(numbers, rank, n_iter=2, random_state=seed)
            variances = lengths**2 / len(numbers)
        self.changes = (variances + _SHRINKAGE) ** -0.5 - 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        numbers, others = np.hsplit(points, [self.axes.shape[1]])
        return np.hstack([numbers + (numbers @ self.axes.T * self.changes) @ self.axes, others])


def _train(
    points: np.ndarray,
    answers: np.ndarray,
    hidden: tuple[int, ...],
    n_steps: int,
    rng: np.random.Generator,
) -> Layers:
    """The mean weights of the last third of training, which are steadier than the final ones."""
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        alpha=0.05,
        batch_size=_BATCH,
        learning_rate_init=1e-2,
        shuffle=False,
        random_state=rng.integers(1 << 31),
    )
    n_rounds, history = -(-n_steps // _STEPS_A_ROUND), []
    for done, steps in enumerate(np.array_split(range(n_steps), n_rounds)):
        chosen = rng.integers(len(points), size=len(steps) * _BATCH)
        network.partial_fit(points[chosen], answers[chosen])
        if len(network.loss_curve_) == done:  # scikit-learn swallows Ctrl-C
            raise KeyboardInterrupt
        if 3 * (done + 1) > 2 * n_rounds:
            history.append([part.copy() for part in network.coefs_ + network.intercepts_])
    means = [np.array(parts, np.float64).mean(axis=0) for parts in zip(*history, strict=True)]
    return list(zip(means[: len(hidden) + 1], means[len(hidden) + 1 :], strict=True))


def _answer(layers: Layers, points: np.ndarray) -> np.ndarray:
    for depth, (weights, biases) in enumerate(layers):
        points = (np.maximum(points, 0, out=points) if depth else points) @ weights
        points += biases
    return points[:, 0]

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPRegressor

from nonself.detectors import perceptron


def test_the_slopes_match_finite_differences():
    rng, sizes = np.random.default_rng(0), [3, 5, 4, 1]
    points, answers = rng.normal(size=(20, 3)), rng.normal(size=20)
    flat, slopes = rng.normal(size=(2, 49)).astype(np.float32)

    def loss(flat):
        found = perceptron.answer(perceptron._as_layers(flat, sizes), points)
        return np.mean((found - answers) ** 2) / 2

    layers, layer_slopes = (perceptron._as_layers(array, sizes) for array in (flat, slopes))
    perceptron._find_slopes(layers, np.float32(points), np.float32(answers), layer_slopes)
    expected = [(loss(flat + step) - loss(flat - step)) / 2e-6 for step in 1e-6 * np.eye(49)]
    assert_allclose(slopes, expected, rtol=1e-3, atol=1e-4)


def test_it_takes_the_steps_that_scikit_learn_takes():
    points = np.random.default_rng(0).normal(size=(perceptron.BATCH, 4)).astype(np.float32)
    answers = np.linalg.norm(points, axis=1)
    peer = MLPRegressor(hidden_layer_sizes=(8, 8), alpha=0.05, learning_rate_init=0.01)
    peer.set_params(random_state=np.random.RandomState(0))
    history = [peer.partial_fit(points, answers).coefs_[0].copy() for _ in range(30)]
    same_draws = SimpleNamespace(
        uniform=np.random.RandomState(0).uniform, integers=lambda count, size: np.arange(size)
    )
    layers = perceptron.train(points, answers, (8, 8), 30, same_draws)
    assert_allclose(layers[0][0], np.mean(history[20:], axis=0), atol=1e-4)

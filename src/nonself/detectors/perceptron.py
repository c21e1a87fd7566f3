"""A multilayer perceptron with one output: rectified units, squared error and Adam.

Its steps are so small that scikit-learn's own spends most of each outside the matrix products.
"""

from itertools import pairwise

import numpy as np

from nonself.kernels.compiling import vector_kernel

Layers = list[tuple[np.ndarray, np.ndarray]]

BATCH = 200

_RATE = 0.01
_DECAY = 0.05 / BATCH  # of the weights, but not of the biases
_FIRST_MEMORY, _SECOND_MEMORY = 0.9, 0.999  # Adam's (Kingma and Ba 2015)
_NEGLIGIBLE = 1e-15  # smaller amounts would fade into subnormal numbers, which are slow


def answer(layers: Layers, points: np.ndarray) -> np.ndarray:
    return _activities(layers, points)[-1][:, 0]


def train(
    points: np.ndarray,
    answers: np.ndarray,
    hidden: tuple[int, ...],
    n_steps: int,
    rng: np.random.Generator,
) -> Layers:
    """The mean weights of the last third of training, which are steadier than the final ones."""
    sizes = [points.shape[1], *hidden, 1]
    count = sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
    flat, slopes, decay, total, *moments = np.zeros((6, count), dtype=np.float32)
    layers, layer_slopes = _as_layers(flat, sizes), _as_layers(slopes, sizes)
    for (weights, biases), (decays, _) in zip(layers, _as_layers(decay, sizes), strict=True):
        bound = (6 / sum(weights.shape)) ** 0.5  # Glorot and Bengio (2010)
        weights[:] = rng.uniform(-bound, bound, weights.shape)
        biases[:], decays[:] = rng.uniform(-bound, bound, biases.shape), _DECAY
    n_averaged = -(-n_steps // 3)
    for step in range(1, n_steps + 1):
        chosen = rng.integers(len(points), size=BATCH)
        _find_slopes(layers, points.take(chosen, axis=0), answers.take(chosen), layer_slopes)
        rate = _RATE * (1 - _SECOND_MEMORY**step) ** 0.5 / (1 - _FIRST_MEMORY**step)
        _step(flat, slopes, decay, moments[0], moments[1], np.float32(rate))
        if step > n_steps - n_averaged:
            total += flat
    return _as_layers(total.astype(np.float64) / n_averaged, sizes)


def _as_layers(flat: np.ndarray, sizes: list[int]) -> Layers:
    """Views of one array, so that a step is one pass over it."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        block, flat = flat[: (n_in + 1) * n_out].reshape(-1, n_out), flat[(n_in + 1) * n_out :]
        layers.append((block[:-1], block[-1]))
    return layers


def _activities(layers: Layers, points: np.ndarray) -> list[np.ndarray]:
    """The input, then the output of each layer."""
    found = [points]
    for depth, (weights, biases) in enumerate(layers, 1):
        found.append(found[-1] @ weights)
        _fire(found[-1], biases, depth < len(layers))
    return found


def _find_slopes(layers: Layers, points: np.ndarray, answers: np.ndarray, slopes: Layers) -> None:
    """Put in `slopes` the gradient of half the mean squared error."""
    *inputs, outputs = _activities(layers, points)
    errors = (outputs - answers[:, None]) / len(points)
    slopes[-1][1][:] = errors.sum()
    for depth in reversed(range(len(layers))):
        np.dot(inputs[depth].T, errors, out=slopes[depth][0])
        if depth:
            errors = np.dot(errors, layers[depth][0].T)
            _pass_back(errors, inputs[depth], slopes[depth - 1][1])


@vector_kernel
def _fire(sums: np.ndarray, biases: np.ndarray, is_hidden: bool) -> None:
    for row in range(len(sums)):
        for unit in range(min(sums.shape[1], len(biases))):
            total = sums[row, unit] + biases[unit]
            sums[row, unit] = total if total > 0 or not is_hidden else np.float32(0)


@vector_kernel
def _pass_back(errors: np.ndarray, activities: np.ndarray, bias_slopes: np.ndarray) -> None:
    """A silent unit takes no part in the error."""
    for unit in range(len(bias_slopes)):
        bias_slopes[unit] = 0
    for row in range(len(errors)):
        for unit in range(len(bias_slopes)):
            error = errors[row, unit] if activities[row, unit] > 0 else np.float32(0)
            errors[row, unit] = error
            bias_slopes[unit] += error


@vector_kernel
def _step(
    weights: np.ndarray,
    slopes: np.ndarray,
    decay: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    rate: np.float32,
) -> None:
    tiny, zero = np.float32(_NEGLIGIBLE), np.float32(0)
    for at in range(len(weights)):
        slope = slopes[at] + decay[at] * weights[at]
        mean = first[at] + np.float32(1 - _FIRST_MEMORY) * (slope - first[at])
        second[at] += np.float32(1 - _SECOND_MEMORY) * (slope * slope + tiny * tiny - second[at])
        weight = weights[at] - rate * mean / (np.sqrt(second[at]) + np.float32(1e-8))
        first[at] = mean if abs(mean) > tiny else zero
        weights[at] = weight if abs(weight) > np.float32(1e-10) else zero

"""The principal axes of points, at a cost that is linear in their width."""

import numpy as np

_SPARE_AXES, _ROUNDS = 6, 3


def principal_axes(
    centred: np.ndarray, count: int, rng: np.random.Generator, dtype: type = np.float64
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` variances and axes, largest first, by subspace iteration (Halko et al. 2011).

    scikit-learn has this too, but importing it takes longer than a small command.
    """
    basis = rng.standard_normal((len(centred), min(count + _SPARE_AXES, centred.shape[1])))
    basis, centred = basis.astype(dtype), centred.astype(dtype, copy=False)
    for _ in range(_ROUNDS):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    _, lengths, axes = np.linalg.svd(basis.T @ centred, full_matrices=False)
    return lengths[:count] ** 2 / len(centred), axes[:count]

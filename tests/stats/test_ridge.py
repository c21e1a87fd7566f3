import numpy as np
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel

from nonself.stats.ridge import CellRidge

rng = np.random.default_rng(0)
NEAR, TARGETS = laplacian_kernel(rng.normal(size=(30, 4))), rng.normal(size=(30, 2))


def test_with_every_row_a_cell_it_is_kernel_ridge_regression():
    weights, ridge = np.linspace(0.5, 2, 30), CellRidge(0.5 * NEAR, 2)
    for block in (slice(10), slice(10, None)):
        ridge.add(NEAR[block], TARGETS[block], weights[block])
    peer = KernelRidge(0.5, kernel="precomputed").fit(NEAR, TARGETS, weights)
    assert_allclose(NEAR @ ridge.solve(), peer.predict(NEAR), atol=1e-3)


def test_leaving_a_row_out_equals_fitting_without_it():
    whole, rest = (CellRidge(0.5 * NEAR[:8, :8], 2) for _ in range(2))
    whole.add(NEAR[:, :8], TARGETS)
    rest.add(NEAR[:-1, :8], TARGETS[:-1])
    whole.solve()
    assert_allclose(whole.left_out(NEAR[-1:, :8], TARGETS[-1:]), NEAR[-1:, :8] @ rest.solve())

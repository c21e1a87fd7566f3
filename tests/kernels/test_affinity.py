import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nonself import InputError
from nonself.kernels.affinity import HAMMING, depth, distance, nearest, pairwise

ORDERS = [1, 2, 3, 1.5, np.inf, HAMMING]


def scipy_distances(points, cells, order):
    if order == HAMMING:
        return cdist(points, cells, "hamming") * points.shape[1]
    return cdist(points, cells, "minkowski", p=order)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ORDERS)
def test_distances_match_scipy_at_every_ragged_size(order, dtype):
    rng = np.random.default_rng(0)
    for n_points, n_cells, n_dims in [(0, 3, 2), (1, 1, 1), *rng.integers(1, 70, (12, 3))]:
        points, cells = (
            rng.normal(size=(count, n_dims)).round(1).astype(dtype) for count in (n_points, n_cells)
        )
        expected = scipy_distances(points, cells, order)
        assert_allclose(pairwise(points, cells, order), expected, rtol=1e-5)
        k = rng.integers(1, n_cells + 1)
        distances, positions = nearest(points, cells, k, order)
        assert_allclose(distances, np.sort(expected)[:, :k], rtol=1e-5)
        assert_allclose(np.take_along_axis(expected, positions, 1), distances, rtol=1e-5)


@pytest.mark.parametrize("order", ORDERS)
def test_one_distance_and_depth_match_scipy(order):
    rng = np.random.default_rng(1)
    points, cells = rng.normal(size=(9, 7)).round(), rng.normal(size=(5, 7)).round()
    expected = scipy_distances(points, cells, order)
    assert_allclose([distance(point, cells[0], float(order)) for point in points], expected[:, 0])
    radii = rng.random(5) * 4
    assert_allclose(depth(points, cells, radii, order), (radii - expected).max(axis=1))


def test_ties_go_to_the_earlier_cell():
    points, cells = np.random.default_rng(2).integers(0, 2, (2, 50, 3)).astype(float)
    expected = np.argsort(cdist(points, cells), kind="stable")[:, :20]
    assert_array_equal(nearest(points, cells, 20)[1], expected)


def test_a_distance_is_the_same_bits_in_any_batch_and_either_function():
    points, cells = np.random.default_rng(3).normal(1e4, 1, (2, 40, 13)).astype(np.float32)
    together = nearest(points, cells)[0]
    assert_array_equal([nearest(point[None], cells)[0][0] for point in points], together)
    assert_array_equal(pairwise(cells, points).min(axis=0), together[:, 0])


def test_positions_stay_valid_for_points_that_are_not_finite():
    distances, positions = nearest(np.array([[np.nan], [np.inf]]), np.zeros((3, 1)), 2)
    assert np.isinf(distances).all()
    assert_array_equal(positions, [[0, 1], [0, 1]])


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="3 nearest of 2"):
        nearest(np.zeros((1, 2)), np.zeros((2, 2)), 3)
    with pytest.raises(InputError, match="shape"):
        pairwise(np.zeros((1, 2)), np.zeros((2, 3)))

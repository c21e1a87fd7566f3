import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nonself import InputError
from nonself.kernels.affinity import HAMMING, among, depth, distance, nearest, pairwise
from nonself.kernels.sketches import short_lists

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


def wide_rows(kind, rng):
    rows = rng.normal(size=(600, 3)) @ rng.normal(size=(3, 131))
    noise = rng.normal(size=rows.shape)
    return {
        "flat": rows,
        "noisy": rows + 0.2 * noise,
        "far from zero": rows + 0.01 * noise + 1e4,
        "two tight clumps": 0.02 * rows + 100 * (noise[:, :1] > 0),
        "copies": rows[rng.integers(100, size=600)],
        "whole numbers": (rows / 3).round(),
        "tiny": 1e-22 * rows,
        "huge": 1e17 * rows,
        "shapeless": noise,
        "all alike": np.ones_like(rows),
    }[kind]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "kind",
    [
        "flat",
        "noisy",
        "far from zero",
        "two tight clumps",
        "copies",
        "whole numbers",
        "tiny",
        "huge",
        "shapeless",
        "all alike",
    ],
)
def test_ruling_out_wide_cells_changes_no_bit(kind, dtype):
    points, cells = np.split(wide_rows(kind, np.random.default_rng(4)).astype(dtype), [170])
    points[:4, 0] = np.nan, np.inf, 1e30, 1e9
    for k in (1, 3):
        # So few points at a time meet every cell.
        expected = [nearest(few, cells, k) for few in np.split(points, 10)]
        for found, parts in zip(
            nearest(points, cells, k), zip(*expected, strict=True), strict=True
        ):
            assert_array_equal(found, np.concatenate(parts))


def test_short_lists_are_short_and_hold_the_nearest():
    points, cells = np.split(wide_rows("noisy", np.random.default_rng(5)), [170])
    listed = short_lists(points, cells, 2)
    assert_array_equal(listed[:, :2], np.argsort(cdist(points, cells))[:, :2])
    assert (listed[:, 2:] == -1).all()


def test_positions_stay_valid_for_points_that_are_not_finite():
    distances, positions = nearest(np.array([[np.nan], [np.inf]]), np.zeros((3, 1)), 2)
    assert np.isinf(distances).all()
    assert_array_equal(positions, [[0, 1], [0, 1]])


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="3 nearest of 2"):
        nearest(np.zeros((1, 2)), np.zeros((2, 2)), 3)
    with pytest.raises(InputError, match="shape"):
        pairwise(np.zeros((1, 2)), np.zeros((2, 3)))


@pytest.mark.parametrize("count", [1, 5, 400])
def test_distances_among_points_are_those_of_each_to_each(count):
    points = np.random.default_rng(count).normal(size=(count, 7)).astype(np.float32)
    assert np.array_equal(among(points), pairwise(points, points))

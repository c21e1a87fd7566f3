import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nonself.data.schema import Schema
from nonself.data.spaces import learn_space
from nonself.kernels.affinity import pairwise
from nonself.kernels.curves import BrokenLines


def distances(values, metric, scaling="unit", n_bins=4):
    space = learn_space(values, Schema(values), metric, scaling, n_bins)
    points = space.transform(values)
    return pairwise(points, points, space.order)


def correlated():
    rng = np.random.default_rng(0)
    return rng.normal(size=(80, 4)) @ rng.normal(size=(4, 4)) * [1, 10, 100, 0.1]


def test_mahalanobis_matches_scipy():
    values = correlated()
    expected = cdist(values, values, "mahalanobis", VI=np.linalg.inv(np.cov(values.T)))
    assert_allclose(distances(values, "mahalanobis"), expected, atol=1e-6)


def test_minkowski_in_the_unit_cube_matches_scipy():
    values = correlated()
    unit = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    assert_allclose(distances(values, 3), cdist(unit, unit, "minkowski", p=3), atol=1e-9)


def test_hamming_counts_bits_or_quantile_bins_that_differ():
    values = correlated()
    bits, quarters = (values > 0) * 1.0, values.argsort(axis=0).argsort(axis=0) // 20
    assert_array_equal(distances(bits, "hamming"), 4 * cdist(bits, bits, "hamming"))
    assert_array_equal(distances(values, "hamming"), 4 * cdist(quarters, quarters, "hamming"))


def test_curves_match_numpy_at_every_length():
    rng = np.random.default_rng(0)
    lines = [tuple(np.sort(rng.normal(size=(2, size)))) for size in range(1, 40)]
    values = rng.normal(size=(150, 40))
    values[:3] = [[np.nan], [np.inf], [-np.inf]]
    values[3, 1:] = [knots[len(knots) // 2] for knots, _ in lines]
    bent = BrokenLines(np.arange(1, 40), lines)(values)
    assert_array_equal(bent[:, 0], values[:, 0])
    assert np.isnan(bent[0]).all()
    for column, line in enumerate(lines, 1):
        assert_allclose(bent[1:, column], np.interp(values[1:, column], *line))

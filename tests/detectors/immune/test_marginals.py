import numpy as np
import pytest
from numpy.testing import assert_allclose

from nonself.detectors.immune.marginals import Marginals, by_column
from nonself.detectors.immune.profile import LEVEL, POINT


@pytest.mark.parametrize("measure", [POINT, LEVEL])
def test_expected_values_are_those_that_numpy_interpolates(measure):
    rng = np.random.default_rng(0)
    columns = rng.lognormal(size=500), rng.integers(3, size=500), np.ones(500), np.full(500, np.nan)
    values = np.column_stack(columns)
    marginals = Marginals(values, np.arange(500), np.zeros(4, bool), np.empty(0, int))
    amounts = rng.normal(0, 4, (4, 300)).astype(np.float32)
    amounts[:, :100] = marginals.read(values[:100])[measure]
    found = marginals.values_at(measure, amounts)
    for column in range(3):
        own = slice(*marginals.starts[column : column + 2])
        expected = np.interp(amounts[column], marginals.table[own, measure], marginals.knots[own])
        assert_allclose(found[column], expected, rtol=1e-12)
    assert np.isnan(found[3]).all()


@pytest.mark.parametrize("shape", [(0, 3), (1, 5), (8, 2), (9, 2), (37, 1), (37, 11)])
def test_by_column_is_the_transpose_however_the_rows_are_held(shape):
    values = np.random.default_rng(0).normal(size=shape)
    for held in (values, np.asfortranarray(values), values.repeat(2, axis=0)[::2]):
        columns = by_column(held)
        assert columns.flags.c_contiguous
        assert np.array_equal(columns, values.T)

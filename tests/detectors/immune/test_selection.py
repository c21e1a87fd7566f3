import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nonself.detectors.immune.selection import find_neighbours


@pytest.mark.parametrize(("n_old", "n_new"), [(200, 1), (200, 40), (3, 2), (5, 20)])
def test_neighbours_of_added_cells_are_those_that_brute_force_finds(n_old, n_new):
    rng = np.random.default_rng(n_old + n_new)
    cells = rng.integers(4, size=(n_old + n_new, 5)).astype(np.float32)  # with many ties
    owner = rng.integers(6, size=len(cells))
    gaps = cdist(cells, cells)
    known = find_neighbours(cells[:n_old], owner[:n_old])
    for distances, positions in (find_neighbours(cells, owner, so) for so in (known, None)):
        assert_array_equal(positions, np.argsort(gaps, kind="stable")[:, :8])
        assert_allclose(distances, np.sort(gaps)[:, :8], rtol=1e-6)

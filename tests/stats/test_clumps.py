import numpy as np
import pytest

from nonself.stats.clumps import find_clumps


def regions(values, categories=0):
    is_category = np.arange(values.shape[1]) < categories
    return find_clumps(values, is_category, np.random.default_rng(0))


@pytest.mark.parametrize("draw", ["normal", "lognormal", "random"])
@pytest.mark.parametrize("shape", [(200, 2), (2000, 2), (300, 30), (2000, 6)])
def test_independent_rows_have_no_groups(draw, shape):
    assert regions(getattr(np.random.default_rng(1), draw)(size=shape)) is None


def test_rows_along_a_winding_curve_have_no_groups():
    turns = np.random.default_rng(1).random((2000, 1))
    assert regions(np.sin(turns * [97, 131, 173, 211])) is None


def test_a_region_holds_whole_groups_unless_a_category_names_them():
    rng = np.random.default_rng(1)
    groups = np.arange(150).repeat(rng.integers(5, 15, 150))
    rows = rng.normal(rng.normal(size=(150, 6))[groups], 0.05)
    found = regions(rows)
    assert len(set(zip(groups, found, strict=True))) < 165
    assert len(set(found)) > 30
    assert regions(np.column_stack([groups, rows]), categories=1) is None

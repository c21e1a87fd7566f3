import numpy as np
import pytest
from numpy.testing import assert_allclose

from nonself import ImmuneDetector
from nonself.detectors.immune import binding


def fitted(width, levels=None):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(700, width)) @ rng.normal(size=(width, width))
    rows = rows if levels is None else rng.integers(levels, size=rows.shape).astype(float)
    reference = ImmuneDetector(random_state=0).fit(rows[:600]).reference_
    new = np.where(rng.random((100, width)) < 0.1, np.nan, 1.5 * rows[600:])
    return reference.portrait.repertoire, reference.points(new)


@pytest.mark.parametrize("width", [2, 9, 33, 150])
def test_the_measures_are_those_of_brute_force(width):
    repertoire, points = fitted(width)
    points = points[~np.isnan(points[:, :width]).all(axis=1)]
    measures, (low, high, gain) = repertoire.measure(points), repertoire.bounds
    inside = points.clip(low, high).astype(float)
    cells = repertoire.cells[measures[:, binding.BOUND :].astype(int)]
    squares = np.nansum((inside[:, None] - cells) ** 2, axis=2)
    weights = (squares + 1e-12) ** -2
    expected = np.einsum("rh,rhd->rd", weights / weights.sum(axis=1, keepdims=True), cells)
    gaps, excess = np.nan_to_num(inside - expected), np.nan_to_num(np.abs(points - inside))
    added = excess * (excess + 2 * np.abs(gaps))
    whitened = np.square(gaps[:, :width] @ np.hstack(repertoire.whitening)).sum(axis=1)
    if repertoire.plain_weight:
        whitened = repertoire.plain_weight * np.square(gaps).sum(axis=1) - whitened
    wanted = {
        binding.WHITENED: np.sqrt(whitened + added @ gain),
        binding.ABSOLUTE: (np.abs(gaps) + excess).sum(axis=1),
        binding.DISTANCE: np.sqrt(squares + added.sum(axis=1, keepdims=True)).mean(axis=1),
        binding.REMOTENESS: np.sqrt(np.nansum(points**2, axis=1)),
    }
    for measure, amounts in wanted.items():
        assert_allclose(measures[:, measure], amounts, rtol=5e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("width", "levels"), [(1, None), (3, None), (40, 2), (300, 3), (300, None)]
)
def test_a_lone_cell_never_vouches_for_its_own_row_and_any_other_does(width, levels):
    repertoire, _ = fitted(width, levels)
    own = np.arange(len(repertoire.cells))
    for is_lone in (True, False):
        repertoire.lone = np.full(len(own), is_lone)
        nearest = repertoire.measure(repertoire.cells)[:, binding.CELL]
        assert (nearest == own).mean() == pytest.approx(1 - is_lone, abs=0.01 * (width == 1))

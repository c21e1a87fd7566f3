import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from nonself import ImmuneDetector
from nonself.detectors.immune import binding, likeness


def test_ranks_are_near_the_true_ones_and_ties_take_the_middle():
    cells = np.random.default_rng(0).normal(size=(2000, 16)).astype(np.float32)
    cells[:, 0] = cells[:, 0].round()
    ranks = likeness.rank(cells, likeness.build_ladder(cells)) - 0.02 * cells
    assert_allclose(ranks, rankdata(cells, axis=0) / len(cells) - 0.5, atol=0.07)


@pytest.mark.parametrize("spread", [0, 1e-3, 1e-2, 1])
def test_a_rank_is_the_sum_of_the_rungs_climbed_even_where_they_overlap(spread):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(401, 16)).astype(np.float32) * np.float32(spread)
    cells[:, :8] += rng.random((401, 8)) < np.linspace(0.05, 0.95, 8)
    points = np.vstack([cells, 3 * cells])
    edges = np.sort(cells, axis=0)[::25, None].astype(float)
    widths = np.diff(edges, axis=0).clip(1e-3)
    climbed = ((points - (edges[1:] + edges[:-1]) / 2) / widths).clip(-0.5, 0.5).mean(axis=0)
    ranks = likeness.rank(points, likeness.build_ladder(cells))
    assert_allclose(ranks, climbed + 0.02 * points, atol=5e-5)


@pytest.mark.parametrize("width", [1, 9, 40])
def test_the_comparison_is_that_of_brute_force(width):
    rng = np.random.default_rng(width)
    reference = ImmuneDetector(random_state=0).fit(rng.normal(size=(400, width))).reference_
    rows = np.where(rng.random((50, width)) < 0.1, np.nan, rng.normal(size=(50, width)))
    points, repertoire = reference.points(rows), reference.portrait.repertoire
    cells, measures = repertoire.cells, repertoire.measure(points)
    ladder, bound = likeness.build_ladder(cells), measures[:, binding.BOUND :].astype(int)
    cell_ranks = likeness.rank(cells, ladder)
    apart = np.abs(likeness.rank(points, ladder)[:, None] - cell_ranks[bound])
    costs = np.nansum(np.minimum(8 * apart, apart + 0.15), axis=2)
    gaps = np.nansum(np.abs(points[:, None] - cells[bound]).min(axis=1), axis=1)
    found = repertoire.testify(points)[-2:] / repertoire.likeness_weights
    assert_allclose(found[1], gaps, rtol=1e-4, atol=1e-5)
    wanted = (costs.min(axis=1) + costs.mean(axis=1)) / 2
    assert_allclose(found[0], wanted, rtol=1e-4, atol=1e-5)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score

from nonself import InputError
from nonself.classifiers import ImmuneClassifier
from nonself.classifiers.boosted import receptors
from nonself.classifiers.boosted.classifier import _thin
from nonself.kernels.trees import Growth, Trees
from nonself.stats.splits import deal_folds


def quick(**settings):
    return ImmuneClassifier(**{"n_lineages": 3, "random_state": 0} | settings)


def test_the_search_finds_a_quotient_that_no_column_shows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 2, (1_500, 6)), columns=list("abcdef"))
    X["b"] = X["a"] * rng.lognormal(0, 0.2, 1_500)
    y = X["b"] > 1.1 * X["a"]
    model, plain = (quick(n_receptors=count).fit(X[:700], y[:700]) for count in (48, 0))
    assert model.score(X[700:], y[700:]) > 0.95 > 0.85 > plain.score(X[700:], y[700:])
    assert {"a / b", "b / a"} & set(model.receptors_)
    assert set(np.abs(model.contributions(X, True)).mean(axis=0).argsort()[-2:]) == {0, 1}


def test_probabilities_are_calibrated_after_the_common_class_is_thinned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    truth = 1 / (1 + np.exp(5.5 - 1.5 * X[:, 0]))
    chances = quick().fit(X, rng.random(30_000) < truth).predict_proba(X[:5_000])[:, 1]
    for part in (X[:5_000, 0] < 1, X[:5_000, 0] > 1):
        assert chances[part].mean() == pytest.approx(truth[:5_000][part].mean(), rel=0.25)


def test_an_empty_cell_is_evidence_only_if_asked():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2_000, 3)), rng.random(2_000) < 0.3
    X[rng.random(2_000) < np.where(y, 0.7, 0.05), 0] = np.nan
    blind, told = (
        roc_auc_score(y[1_000:], model.fit(X[:1_000], y[:1_000]).predict_proba(X[1_000:])[:, 1])
        for model in (quick(), quick(missing_as_evidence=True))
    )
    assert abs(blind - 0.5) < 0.08
    assert told > 0.75


def test_many_classes_and_threads():
    X, y = load_wine(return_X_y=True)
    model = quick().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.93
    assert_array_equal(quick(n_jobs=2).fit(X[::2], y[::2]).predict_proba(X), model.predict_proba(X))


def test_held_out_rows_do_not_see_their_own_group():
    rng = np.random.default_rng(0)
    groups = np.arange(150).repeat(4)
    X, y = rng.normal(size=(150, 4))[groups], (rng.random(150) < 0.5)[groups]
    assert roc_auc_score(y, quick().fit_held_out(X, y, groups)[:, 1]) < 0.65
    assert roc_auc_score(y, quick().fit_held_out(X, y)[:, 1]) > 0.9
    with pytest.raises(InputError, match="groups has 3"):
        quick().fit(X, y, groups[:3])


def test_folds_spread_the_rare_class():
    codes = (np.arange(100) < 8).astype(int)
    assert (
        np.bincount(deal_folds(codes, None, 4, np.random.default_rng(0)), codes).tolist() == [2] * 4
    )


def test_thinning_evens_out_the_periods():
    rng, times = np.random.default_rng(0), np.arange(100_000) % 2
    codes = (rng.random(100_000) < 0.001 + 0.004 * times).astype(int)
    kept = _thin(codes, times.astype(float), 100_000, rng)
    calm, stormy = np.bincount(times[kept], codes[kept]) / np.bincount(times[kept])
    assert codes[kept].sum() == codes.sum()
    assert stormy == pytest.approx(calm, rel=0.2)


def test_a_receptor_computes_what_it_spells():
    rng = np.random.default_rng(0)
    columns = rng.uniform(1, 2, (3, 20)).astype(np.float32)
    genes = receptors._random_genes(np.arange(3), 60, rng)
    table = pd.DataFrame(columns.T, columns=list("abc"))
    for one, values in zip(genes, receptors.express(columns, genes), strict=True):
        assert_allclose(values, table.eval(receptors.spell_receptor(one, "abc")), 1e-4)


def test_trees_score_as_they_were_grown_and_credit_adds_up():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4, 300)).astype(np.float32)
    targets, margins = (features[:1] > features[1]).astype(float), np.zeros((1, 300))
    features[rng.random(features.shape) < 0.1] = np.nan
    trees = Trees(4, 1)
    trees.grow(features, targets, margins, 30, Growth(5, 8, 0.1, 1.0, 0.1), rng)
    assert_allclose(trees.total(features), margins, atol=1e-5)
    start = trees.value[0, trees.roots].sum()
    assert_allclose(trees.credit(features, 0).sum(axis=0) + start, margins[0], atol=1e-4)


@pytest.mark.parametrize("n_outputs", [1, 3, 4])
def test_affinity_is_the_loss_that_the_other_folds_save(n_outputs):
    rng = np.random.default_rng(n_outputs)
    columns = rng.normal(size=(3, 301)).astype(np.float32)
    columns[0, ::9] = np.nan
    pull, weight = rng.normal(size=(n_outputs, 301)), rng.random(301)
    folds, edge_rows = rng.integers(4, size=301).astype(np.uint32), np.arange(128)
    genes = receptors._random_genes(np.arange(3), 20, rng)
    wanted = []
    for values in receptors.express(columns, genes):
        sample, filled = np.sort(values[edge_rows][~np.isnan(values[edge_rows])]), values == values
        starts = np.unique(sample.searchsorted(sample) * 16 // len(sample), return_index=True)[1]
        cells = sample[starts[1:]].searchsorted(values[filled], "right"), folds[filled]
        weights, *pulls = (
            np.histogram2d(*cells, [range(17), range(5)], weights=amounts[filled])[0]
            for amounts in (weight, *pull)
        )
        pulls = pulls - weights * np.sum(pulls, axis=1, keepdims=True) / weights.sum(axis=0)
        others = weights.sum(axis=1, keepdims=True) - weights + receptors._SHRINKAGE
        steps = (pulls.sum(axis=2, keepdims=True) - pulls) / others
        wanted.append(np.sum(steps * (pulls - weights * steps / 2)))
    amounts = receptors._in_pairs(pull, weight)
    found = receptors._affinities(columns, genes, edge_rows, amounts, n_outputs, folds)
    assert_allclose(found, wanted, 1e-6, 1e-12)


def test_the_cells_of_a_wide_table_skip_only_what_adds_to_no_distance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 300))
    model = quick(n_lineages=2, n_receptors=0).fit(X, X[:, 217] > 0)
    cells = model.lineages_[0].cells
    assert np.isinf(cells.spread).sum() == 300 - 256
    assert np.isfinite(cells.spread[217])
    points = np.arcsinh((X.T - cells.centre) / cells.spread).clip(-3.5, 3.5).T
    nearness = np.exp(-0.5 * cdist(points, cells.cells, "sqeuclidean") / 300)
    found = cells.total(np.ascontiguousarray(X.T, np.float32))
    assert_allclose(found, (nearness @ cells.votes).T, atol=1e-3)


def test_ranks_break_ties_in_order_and_put_empty_cells_last():
    values = np.random.default_rng(0).choice([-np.inf, 0, 1, 2, np.inf, np.nan], (5, 41))
    wanted = values.argsort(axis=1, kind="stable").argsort(axis=1) - 20
    assert_array_equal(receptors._centred_ranks(values.astype(np.float32)), wanted)


@pytest.mark.parametrize("width", [1, 8, 11])
def test_each_branch_steps_to_the_mean_of_its_rows(width):
    rng = np.random.default_rng(width)
    features = rng.integers(4, size=(width, 200)).astype(np.float32)  # cuts fall on cells too
    features[rng.random(features.shape) < 0.2] = np.nan
    targets = rng.random((2, 200))
    tree = Trees(width, 2)
    tree.grow(features, targets, np.zeros((2, 200)), 1, Growth(1, 16, 0.0, 0.0, 1.0), rng)
    cells, cut = features[tree.feature[0]], tree.threshold[0]
    filled, *sides = (
        targets[:, rows].mean(axis=1) for rows in (cells == cells, cells <= cut, cells > cut)
    )
    assert_allclose(tree.value[:, 1:].T, targets.mean(axis=1) + sides - filled, atol=1e-5)

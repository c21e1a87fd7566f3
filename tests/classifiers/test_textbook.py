"""The selection cascade, the memory-cell classifiers and the immune network."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, load_wine, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from nonself import InputError
from nonself.classifiers import AIRS, ClonalClassifier, ImmuneNetwork, SelectionCascade
from nonself.classifiers.textbook.network import suppress

ORDERS = ["negative-positive", "positive-negative"]


def moons(seed, n_rows=1_000):
    return make_moons(n_rows, noise=0.3, random_state=seed)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("n_generations", [0, 2])
def test_survivors_pass_both_selections_and_part_the_classes(order, n_generations):
    X, y = moons(0, 400)
    model = SelectionCascade(order, self_label=0, n_generations=n_generations, random_state=0)
    points = model.fit(X, y).space_.transform(X)
    avoided = y == (0 if order == "negative-positive" else 1)
    assert (cdist(model.detectors_, points[avoided]).min(axis=1) > model.negative_radius_).all()
    gaps = cdist(model.detectors_, points[~avoided]).min(axis=1)
    assert (gaps <= model.positive_radius_ + 1e-12).all()
    assert model.score(*moons(1)) > 0.84


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("held", "label"), [("false_alarm_rate", 0), ("miss_rate", 1)])
def test_a_held_rate_is_about_kept_on_new_rows(order, held, label):
    model = SelectionCascade(order, self_label=0, random_state=0, **{held: 0.02}).fit(*moons(0))
    X, y = moons(1, 4_000)
    wrong = model.predict(X) != y
    assert wrong[y == label].mean() < 0.05 < wrong[y != label].mean() < 0.5


def test_only_one_rate_can_be_held():
    with pytest.raises(InputError, match="Only one"):
        SelectionCascade(false_alarm_rate=0.1, miss_rate=0.1).fit(*moons(0))


@pytest.mark.parametrize("kind", [AIRS, ClonalClassifier])
class TestMemoryCells:
    def test_unscaled_wine_is_learned_with_half_of_the_rows(self, kind):
        X, y = load_wine(return_X_y=True)
        assert cross_val_score(kind(random_state=0), X, y).mean() > 0.94
        assert len(kind(random_state=0).fit(X, y).cell_table()) <= len(X) / 2

    def test_the_textbook_vote_is_nearest_neighbours_on_the_cells(self, kind):
        model = kind(vote="nearest", random_state=0).fit(*moons(0, 300))
        peer = KNeighborsClassifier(3, p=1).fit(model.cells_, model.cell_classes_)
        X, _ = moons(1, 300)
        assert_array_equal(model.predict(X), peer.predict(model.space_.transform(X)))

    @pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "mahalanobis", "hamming", 3])
    def test_every_distance_learns_iris(self, kind, metric):
        model = kind(metric=metric, random_state=0)
        assert cross_val_score(model, *load_iris(return_X_y=True), cv=3).mean() > 0.75

    def test_a_class_of_one_row_among_thirty_columns_keeps_a_cell(self, kind):
        X = np.random.default_rng(0).normal(size=(41, 30))
        model = kind(random_state=0).fit(X, ["a"] * 20 + ["b"] * 20 + ["lone"])
        assert {line["class"] for line in model.cell_table()} == {"a", "b", "lone"}


@pytest.mark.parametrize("seed", range(3))
def test_suppression_equals_a_plain_loop(seed):
    cells, kept = np.random.default_rng(seed).random((700, 2)), []
    for cell in cells:
        if all(np.linalg.norm(cell - other) > 0.06 for other in kept):
            kept.append(cell)
    assert_array_equal(suppress(cells, 0.06, 2.0, 1_000), kept)


@pytest.mark.parametrize(
    "table",
    [
        make_blobs(600, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0),
        make_circles(600, noise=0.03, factor=0.4, random_state=0),
        make_moons(600, noise=0.04, random_state=0),
    ],
)
def test_the_network_compresses_rows_and_finds_plain_clusters(table):
    X, y = table
    model = ImmuneNetwork(max_cells=100, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.98
    assert_array_equal(model.predict(X), model.labels_)
    assert len(model.cells_) <= 100
    assert pdist(model.cells_).min() > model.suppression_radius_
    assert sum(line["rows"] for line in model.cell_table()) == len(X)

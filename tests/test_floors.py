"""Seeded floors on the quality of the textbook, neural, map and boosted models.

Each is a little below what the model reaches on scikit-learn's breast cancer table, and on its
digits enlarged to 400 columns, which takes the paths for wide tables.
"""

from functools import cache

import numpy as np
import pytest
from scipy.ndimage import zoom
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import nonself
from nonself import classifiers, detectors, maps

pytestmark = pytest.mark.filterwarnings("ignore:.*detectors")


@cache
def halves(name):
    """Training rows and whether each is the odd class, then the same for testing."""
    rng = np.random.default_rng(0)
    if name == "narrow":
        X, is_benign = load_breast_cancer(return_X_y=True)
        y = is_benign == 0
    else:
        digits = load_digits(n_class=5)
        X = zoom(digits.images, (1, 2.5, 2.5), order=1).reshape(-1, 400)
        X, y = X + rng.normal(size=X.shape), digits.target == 3
    train, test = np.array_split(rng.permutation(len(y)), 2)
    return X[train], y[train], X[test], y[test]


def both(floors):
    return [
        pytest.param(kind, table, floor, id=f"{kind.__name__}-{table}")
        for kind, pair in floors.items()
        for table, floor in zip(("narrow", "wide"), pair, strict=False)
    ]


def reloaded(model, folder):
    model.save(folder / "model")
    return nonself.load(folder / "model")


DETECTORS = {
    detectors.PositiveSelection: (0.93, 0.96),
    detectors.NegativeSelection: (
        0.85,
    ),  # in 400 columns, random detectors are little better than chance
    detectors.VDetector: (0.89, 0.6),
    detectors.NeuralDetector: (0.91, 0.93),
    maps.NSSOM: (0.93, 0.93),
}
CLASSIFIERS = {
    classifiers.ImmuneClassifier: (0.96, 0.98),
    classifiers.AIRS: (0.95, 0.95),
    classifiers.ClonalClassifier: (0.95, 0.97),
    classifiers.SelectionCascade: (0.93, 0.97),
    classifiers.ClassifierSystem: (0.94, 0.94),
}


@pytest.mark.parametrize(("kind", "table", "floor"), both(DETECTORS))
def test_a_detector_ranks_the_odd_class_last(kind, table, floor, tmp_path):
    X, y, new, truth = halves(table)
    model = reloaded(kind(false_alarm_rate=0.05, random_state=0).fit(X[~y]), tmp_path)
    assert roc_auc_score(truth, -model.score_samples(new)) > floor
    assert np.mean(model.predict(new[~truth]) == -1) < 0.1


@pytest.mark.parametrize(("kind", "table", "floor"), both(CLASSIFIERS))
def test_a_classifier_is_accurate(kind, table, floor, tmp_path):
    X, y, new, truth = halves(table)
    assert reloaded(kind(random_state=0).fit(X, y), tmp_path).score(new, truth) > floor


def test_dendritic_cells_rank_a_spell_of_odd_rows_last():
    X, y, new, truth = halves("narrow")
    model, order = detectors.DendriticCells().fit(X[~y]), np.argsort(truth, kind="stable")
    assert roc_auc_score(truth[order], -model.score_samples(new[order])) > 0.98


def test_the_network_and_the_map_find_the_digits():
    X, digits = load_digits(n_class=5, return_X_y=True)
    network = classifiers.ImmuneNetwork(5, random_state=0).fit(np.tile(X, 3))
    assert adjusted_rand_score(digits, network.labels_) > 0.7
    nodes = maps.SelfOrganizingMap((6, 6), random_state=0).fit(X).predict(X)
    purity = sum(np.bincount(digits[nodes == node]).max() for node in set(nodes)) / len(X)
    assert purity > 0.95


def test_the_sequence_detector_ranks_two_swapped_steps_last():
    rng = np.random.default_rng(0)
    walks = rng.choice([1, 2, 5], (600, 30), p=[0.6, 0.3, 0.1]).cumsum(axis=1) % 12
    walks[500:, [14, 15]] = walks[500:, [15, 14]]
    model = detectors.SequenceDetector(random_state=0).fit(walks[:400].tolist())
    assert roc_auc_score(np.arange(200) < 100, model.score_samples(walks[400:].tolist())) > 0.97

"""Seeded floors on ranking. Each table holds a fault that only one witness can see well."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import roc_auc_score

from nonself import ImmuneDetector


def thin_spot(rng, n_rows, is_odd):
    """One column has a gap in its middle."""
    rows = rng.normal(size=(n_rows, 4))
    rows[:, 0] = (
        rng.uniform(-0.2, 0.2, n_rows)
        if is_odd
        else rng.choice([-1, 1], n_rows) * rng.uniform(0.4, 3, n_rows)
    )
    return rows


def new_value(rng, n_rows, is_odd):
    """Prices come from a list."""
    rows = rng.normal(size=(n_rows, 6))
    rows[:, 0] = rng.integers(100, size=n_rows) + 0.5 * is_odd
    return rows


def broken_line(rng, n_rows, is_odd):
    rows = rng.normal(size=(n_rows, 40))
    rows[:, 0] = rows[:, 1] + 0.02 * rows[:, 0] + 0.25 * is_odd
    return rows


def off_the_beaten_track(rng, n_rows, is_odd):
    """Most rows follow a zigzag, which no column and no straight line shows."""
    rows = rng.random((n_rows, 2))
    on_track = rng.random(n_rows) < (0 if is_odd else 0.9)
    rows[on_track, 1] = np.abs(4 * rows[on_track, 0] % 2 - 1)
    return rows


def beside_a_tight_cluster(rng, n_rows, is_odd):
    """Half of the normal rows are spread wide, and half are packed into four spots."""
    spots = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])[
        rng.integers(4, size=n_rows)
    ]
    noise = rng.normal(size=(n_rows, 3))
    is_wide = rng.random((n_rows, 1)) < (0 if is_odd else 0.5)
    return np.where(is_wide, 2 * noise, spots + noise * (0.25 if is_odd else 0.01))


def hidden_in_training(rng, n_rows, is_odd):
    """A few rows of the odd kind are among the normal ones, and become cells."""
    rows = rng.normal(size=(n_rows, 32))
    is_shifted = rng.random((n_rows, 1)) < (1 if is_odd else 0.015)
    return np.where(is_shifted, 0.8 * rows + 1.3, rows)


# Without any one of the first seven witnesses, some table falls below its floor.
FLOORS = {
    thin_spot: 0.7,
    new_value: 0.99,
    broken_line: 0.99,
    off_the_beaten_track: 0.925,
    beside_a_tight_cluster: 0.765,
    hidden_in_training: 0.6,
}


def ranking(train, normal, odd, seed=0):
    scores = ImmuneDetector(random_state=seed).fit(train).score_samples(np.vstack([normal, odd]))
    return roc_auc_score(np.arange(len(scores)) < len(normal), scores)


@pytest.mark.parametrize("draw", FLOORS, ids=lambda draw: draw.__name__)
def test_each_witness_has_its_say(draw):
    rng = np.random.default_rng(0)
    tables = draw(rng, 1200, False), draw(rng, 500, False), draw(rng, 300, True)
    assert np.mean([ranking(*tables, seed) for seed in range(5)]) > FLOORS[draw]


@pytest.mark.parametrize(("load", "floor"), [(load_digits, 0.97), (load_wine, 0.95)])
def test_other_classes_rank_as_odd(load, floor):
    X, y = load(return_X_y=True)
    assert np.mean([ranking(X[y == c][::2], X[y == c][1::2], X[y != c]) for c in range(3)]) > floor

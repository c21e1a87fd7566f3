"""Each clonal operator on its own, and the two published algorithms that are built from them."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nonself.optimize import Clonalg, OptIA, clonal, minimize
from nonself.optimize.space import Box

BOX = [(0, 1)] * 4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_fitness_runs_from_worst_to_best():
    assert clonal.fitness(np.array([3, 1, 2, np.inf])).tolist() == [0, 1, 0.5, 0]
    assert clonal.fitness(np.array([2.0, 2.0])).tolist() == [1, 1]


def test_static_proportional_and_ranked_cloning():
    assert np.bincount(clonal.static_cloning(3, 2)).tolist() == [2, 2, 2]
    assert np.bincount(clonal.share_out(np.array([0.6, 0, 0.3, 0.1]), 20)).tolist() == [12, 0, 6, 2]
    assert np.bincount(clonal.ranked_cloning(5, 10)).tolist() == [10, 5, 3, 3, 2]


def test_probabilistic_cloning(rng):
    counts = np.bincount(clonal.probabilistic_cloning(3, 10_000, 0.3, rng))
    assert counts == pytest.approx([3000] * 3, abs=200)
    assert len(clonal.probabilistic_cloning(3, 2, 0, rng)) == 1


def test_fitter_clones_change_fewer_genes(rng):
    chosen = clonal.counted_genes(np.array([1, 0.5, 0]), 20, 2.0, rng)
    assert chosen.sum(axis=1).tolist() == [3, 8, 20]  # 20 / e^2 = 2.7 and 20 / e = 7.4


def test_per_gene_mutation_keeps_its_rate(rng):
    shares = clonal.chance_genes(np.array([0.1, 0.7, 0]), 10_000, rng).mean(axis=1)
    assert shares[:2] == pytest.approx([0.1, 0.7], abs=0.02) and shares[2] == 1e-4


@pytest.mark.parametrize("kind", ["real", "integer", "binary"])
def test_hypermutation_changes_exactly_the_chosen_genes(kind, rng):
    space = Box([(0, 1 if kind == "binary" else 9)] * 6, kind)
    clones, chosen = rng.random((200, 6)), rng.random((200, 6)) < 0.4
    mutants = clonal.Hypermutation(space, rng).apply(clones, chosen)
    assert_array_equal(space.decode(mutants) != space.decode(clones), chosen)


def test_only_an_improved_clone_restarts_its_age():
    ages = clonal.inherit_ages(np.array([4, 5, 6]), np.ones(3), np.array([0.5, 1, 2]))
    assert ages.tolist() == [0, 5, 6]


@pytest.mark.parametrize(("elitist", "expected"), [(False, [6, 6, 5]), (True, [6, 0, 5])])
def test_aging(elitist, expected):
    ages, alive = clonal.grow_older(np.array([5, 5, 4]), np.array([2.0, 1, 3]), 5, elitist)
    assert ages.tolist() == expected and alive.tolist() == [False, elitist, True]


@pytest.mark.parametrize(("aging", "lifetime"), [("static", 3), ("elitist", 10)])
def test_only_static_aging_kills_the_best_cell(aging, lifetime):
    search, held = OptIA(BOX, aging=aging, max_age=3, random_state=0), 0
    for generation in range(10):
        search.tell(generation + np.arange(len(search.ask())))
        held += 0 in search.losses
    assert held == lifetime and search.best_loss == 0


@pytest.mark.parametrize("kind", [OptIA, Clonalg])
def test_newcomers_take_the_place_of_the_worst(kind):
    search = kind(BOX, population=8, n_newcomers=3, random_state=0)
    first = search.ask()
    search.tell(np.arange(8))
    assert_array_equal(search.cells, first[:5])
    second = search.ask()
    assert not np.isin(second[-3:], first).any()
    search.tell(np.append(np.full(len(second) - 1, 9), -1))
    assert_array_equal(search.cells, [second[-1], *first[:4]])


@pytest.mark.parametrize(
    ("cloning", "mutation", "aging"),
    list(
        itertools.product(
            ("static", "proportional", "probabilistic"),
            ("inverse", "per-gene"),
            ("static", "elitist"),
        )
    ),
)
def test_every_mix_of_operators_converges(cloning, mutation, aging):
    options = {"cloning": cloning, "mutation": mutation, "aging": aging}
    settings = {"options": options, "vectorized": True, "target": 1e-8, "random_state": 0}
    assert minimize(lambda x: ((x - 0.3) ** 2).sum(axis=1), BOX, "opt-ia", **settings).fun <= 1e-8

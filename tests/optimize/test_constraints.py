import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog

from nonself import InputError
from nonself.optimize import minimize, pareto_front
from nonself.optimize.methods import METHODS

SQUARE = [(-2, 2)] * 2


def total(x):
    return x.sum(axis=-1)


def squares(x):
    return (x**2).sum(axis=-1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("least", [0, 1])
def test_every_method_finds_the_edge_of_a_disc_and_a_circle(method, least):
    ring = NonlinearConstraint(squares, least, 1)
    found = minimize(
        total,
        SQUARE,
        method,
        constraints=ring,
        vectorized=True,
        max_evaluations=2000,
        random_state=0,
    )
    assert found.success and found.feasible and found.maxcv == 0
    assert squares(found.x) <= 1 + 1e-6 * least
    assert found.fun == total(found.x) == pytest.approx(-(2**0.5), abs=1e-6)


def test_hock_and_schittkowski_71_in_each_form_and_however_it_is_evaluated():
    def f(x):
        return x[..., 0] * x[..., 3] * total(x[..., :3]) + x[..., 2]

    objects = [
        NonlinearConstraint(lambda x: x.prod(axis=-1), 25, np.inf),
        NonlinearConstraint(squares, 40, 40),
    ]
    dicts = (
        {"type": "ineq", "fun": lambda x, least: x.prod() - least, "args": (25,)},
        {"type": "eq", "fun": lambda x: squares(x) - 40},
    )
    common = {"max_evaluations": 300, "random_state": 0}
    with ThreadPoolExecutor(2) as pool:
        results = [
            minimize(f, [(1, 5)] * 4, constraints=objects, **common, **way)
            for way in ({}, {"vectorized": True}, {"vectorized": True, "executor": pool})
        ]
    assert_array_equal(results[0].x, results[2].x)
    for found in (*results, minimize(f, [(1, 5)] * 4, constraints=dicts, **common)):
        assert found.fun == pytest.approx(17.0140173, abs=1e-5)


def test_a_transport_problem_with_a_redundant_equality_equals_linprog():
    costs = np.random.default_rng(0).uniform(1, 9, 12)
    sums = np.vstack([np.kron(np.eye(3), np.ones(4)), np.kron(np.ones(3), np.eye(4))])
    amounts = [30, 50, 20, 10, 40, 25, 25]
    rule = LinearConstraint(sums, amounts, amounts)
    found = minimize(
        costs.dot, [(0, 50)] * 12, constraints=rule, max_evaluations=900, random_state=0
    )
    assert found.fun == pytest.approx(linprog(costs, A_eq=sums, b_eq=amounts).fun, abs=1e-4)


def test_an_equality_with_an_objective_that_has_no_slope():
    goal = np.array([0.4, 0.3, 0.2, 0.1, 0])
    found = minimize(
        lambda x: total(np.floor(200 * abs(x - goal))),
        [(0, 1)] * 5,
        constraints=LinearConstraint(np.ones(5), 1, 1),
        vectorized=True,
        target=0,
        random_state=0,
    )
    assert found.fun == 0 and abs(total(found.x) - 1) <= 1e-6


def test_whole_numbers_alone_and_beside_real_ones():
    values, weights = np.random.default_rng(0).integers(1, 30, (2, 10))
    choices = np.array(list(itertools.product([0, 1], repeat=10)))
    for least in (0, 60):
        fits = (choices @ weights >= least) & (choices @ weights <= 60)
        rule, best = LinearConstraint(weights, least, 60), (choices @ values)[fits].max()
        settings = {"variables": "binary", "vectorized": True, "target": -best, "random_state": 0}
        assert (
            minimize(lambda x: -x @ values, [(0, 1)] * 10, constraints=rule, **settings).fun
            == -best
        )
    mixed = minimize(
        squares,
        [(-9, 9)] * 2,
        constraints=LinearConstraint([1, 2], 7.2, 7.2),
        variables=["integer", "real"],
        max_evaluations=600,
        random_state=0,
    )
    assert_allclose(mixed.x, [1, 3.1], atol=1e-5)


@pytest.mark.parametrize("budget", [1, 7, 8, 23, 100])
def test_the_budget_is_hard_and_a_feasible_start_is_never_lost(budget):
    calls = []
    found = minimize(
        lambda x: calls.append(x) or total(x),
        SQUARE,
        constraints=NonlinearConstraint(squares, 1, 1),
        x0=[0, -1],
        max_evaluations=budget,
        random_state=0,
    )
    assert len(calls) == found.nfev == found.history[-1, 0] == budget
    assert found.feasible and found.fun <= -1 and np.abs(calls).max() <= 2


def test_it_says_when_nothing_is_feasible():
    settings = {
        "constraints": LinearConstraint([1, 1], 5),
        "max_evaluations": 500,
        "random_state": 0,
    }
    found = minimize(squares, SQUARE, **settings)
    assert not found.success and not found.feasible
    assert "No feasible point was found" in found.message
    assert found.maxcv == pytest.approx(1, abs=1e-3) and found.fun == squares(found.x)
    front = pareto_front(lambda x: x, SQUARE, **settings)
    assert not front.success and front.x.shape == (0, 2) and "No feasible" in front.message


@pytest.mark.filterwarnings("error")
def test_undefined_values_and_keep_feasible():
    def root(x):
        assert x[0] >= 0
        return x[0] ** 0.5 + (x[1] - 1) ** 2

    rules = [
        Bounds([0, -np.inf], np.inf, keep_feasible=True),
        NonlinearConstraint(lambda x: x[1] if x[1] > -1 else np.nan, -np.inf, 0.5),
    ]
    found = minimize(root, SQUARE, constraints=rules, max_evaluations=2000, random_state=0)
    assert_allclose(found.x, [0, 0.5], atol=1e-4)


@pytest.mark.parametrize("most", [1, 9])
def test_a_front_lies_along_the_constraint(most):
    ring = NonlinearConstraint(squares, 1, most)
    front = pareto_front(
        lambda x: x, [(0, 2)] * 2, constraints=ring, n_points=20, vectorized=True, random_state=0
    )
    assert front.success and len(front.x) == 20
    assert_array_equal(front.x, front.fun)
    assert 1 - 1e-6 <= squares(front.x).min() <= squares(front.x).max() < 1.05
    assert np.diff([0, *np.arctan2(*front.x.T), np.pi / 2]).max() < 0.25


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (squares, "not a function"),
        ({"type": "less", "fun": total}, '"eq" or "ineq"'),
        (LinearConstraint([1, 1, 1], 0, 1), "needs 2 columns"),
        (NonlinearConstraint(total, [0, 0], 1), "gives 1 value"),
        (NonlinearConstraint(total, 2, 1), "lower limit above"),
        (NonlinearConstraint(lambda x: None, 0, 1), "real numbers"),
    ],
)
def test_a_wrong_constraint_is_named(constraint, message):
    with pytest.raises(InputError, match=message):
        minimize(total, SQUARE, constraints=constraint)

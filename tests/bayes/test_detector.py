import numpy as np
import pandas as pd
import pytest

from nonself.bayes import NetworkDetector
from nonself.bayes.structure import _strengths, learn_parents
from nonself.bayes.surprise import ColumnScale, flatten, inspect, measure

CURRENCIES = {"Norway": "krone", "Japan": "yen", "Peru": "sol", "India": "rupee"}


def orders(seed, n_rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"country": rng.choice(list(CURRENCIES), n_rows)})
    return table.assign(
        currency=table["country"].map(CURRENCIES),
        channel=rng.choice(["web", "shop", "phone"], n_rows),
        amount=rng.lognormal(3, 1, n_rows),
    )


@pytest.fixture(scope="module")
def model():
    return NetworkDetector(false_alarm_rate=0.05, random_state=0).fit(orders(0, 3_000))


def test_only_the_true_dependency_is_found(model):
    assert [set(arc) for arc in model.arcs_] == [{"country", "currency"}]


def test_the_false_alarm_rate_holds(model):
    assert np.mean(model.predict(orders(1, 4_000)) == -1) < 0.075


def test_a_usual_value_in_the_wrong_context_is_flagged_with_that_context(model):
    row = pd.DataFrame([{"country": "Peru", "currency": "yen", "channel": "web", "amount": 20}])
    scored = model.assess(row)
    assert scored["verdict"][0] == "unknown"
    assert all(word in scored["reasons"][0] for word in ("Peru", "yen", "given"))


def test_a_far_number_is_flagged(model):
    rows = orders(2, 20).assign(amount=1e7)
    assert (model.predict(rows) == -1).all()
    assert {reasons[0].column for reasons in model.explain(rows)} == {"amount"}


def test_changed_cells_in_rows_of_a_known_network_are_found():
    from sklearn.metrics import roc_auc_score

    from nonself.bayes import Network

    chain = Network().add("n0", 0.5)
    for at in range(1, 8):
        chain.add(f"n{at}", {"yes": 0.95, "no": 0.05}, parents=f"n{at - 1}")
    rows, changed = chain.sample(1000, random_state=1), np.arange(1000) < 300
    rows["n4"] = np.where((rows["n4"] == "yes") ^ changed, "yes", "no")
    detector = NetworkDetector(random_state=0).fit(chain.sample(1000, random_state=0))
    assert roc_auc_score(changed, -detector.score_samples(rows)) > 0.93


def test_few_candidates_find_the_pairs_of_a_table():
    rng = np.random.default_rng(0)
    codes = np.tile(rng.integers(3, size=(6, 400)), (2, 1))
    codes = np.where(rng.random(codes.shape) < 0.1, rng.integers(3, size=codes.shape), codes)
    parents = learn_parents(codes, [3] * 12, 2, 1_000, n_candidates=1)
    arcs = sorted(sorted((tail, head)) for head, tails in enumerate(parents) for tail in tails)
    assert arcs == [[at, at + 6] for at in range(6)]


def test_a_column_with_very_many_children_is_judged_by_them_all():
    """The product of their chances is below the smallest float."""
    scale = ColumnScale(np.arange(2.0), np.arange(2), np.zeros(2), np.arange(2.0), 0.0, 0.0)
    child = np.array([[1e-6, 1 - 1e-6], [1.01e-6, 1 - 1.01e-6]])
    net = flatten([scale] * 81, [[]] + [[0]] * 80, [np.full(2, 0.5)] + [child] * 80)
    rows = np.zeros((2, 81))
    rows[1, 0] = np.nan
    surprises, expected, _ = inspect(rows, net)
    assert surprises[0, 0] == pytest.approx(np.log1p(1.01**80))
    assert expected[1, 0] == 1


@pytest.mark.parametrize("sizes", [(2, 3, 4), (8, 9, 6)])
def test_surprises_are_those_of_the_joint_table(sizes):
    rng = np.random.default_rng(0)
    parents = [[], [0], [0, 1]]
    tables = [rng.dirichlet(np.full(size, 0.3), sizes[:at]) for at, size in enumerate(sizes)]
    each = tables[0][:, None, None], tables[1][..., None], tables[2]
    joint = each[0] * each[1] * each[2]
    chances = [np.minimum(joint / joint.sum(at, keepdims=True), each[at]) for at in range(3)]
    wanted = -np.log(chances).reshape(3, -1).T
    levels = [np.arange(size) for size in sizes]
    scales = [ColumnScale(1.0 * one, one, 0.0 * one, 1.0 * one, 0.0, 0.0) for one in levels]
    net, rows = flatten(scales, parents, tables), np.array(list(np.ndindex(sizes)), float)
    np.testing.assert_allclose(inspect(rows, net)[0], wanted, rtol=1e-13, atol=1e-14)
    np.testing.assert_allclose(measure(rows, net), np.linalg.norm(wanted, axis=1), rtol=1e-13)


def test_candidates_follow_the_order_of_ranges():
    """No one range of a column says much of one range of its partner."""
    rng = np.random.default_rng(0)
    numbers = np.tile(rng.normal(size=(40, 500)), (2, 1)) + rng.normal(size=(80, 500))
    codes = numbers.argsort().argsort() * 10 // 500
    strength = _strengths(codes, np.full(80, 10)) - np.eye(80)
    assert (strength.argmax(axis=1) == (np.arange(80) + 40) % 80).all()

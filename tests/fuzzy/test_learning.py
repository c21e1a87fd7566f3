import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import load_diabetes, load_wine, make_friedman1
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import nonself
from nonself import InputError
from nonself.data.schema import Schema
from nonself.fuzzy import FuzzyRuleClassifier, FuzzyRuleRegressor, read_system, write_system
from nonself.fuzzy.learning.antibody import Antibody
from nonself.fuzzy.learning.growth import RuleSet
from nonself.fuzzy.learning.partition import Partition
from nonself.fuzzy.learning.training import Training
from nonself.optimize import Swarm

NUMBER = r"[-+]?[\d.]+(?:e[-+]\d+)?"


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt": rng.lognormal(9, 1, n_rows),
            "age": rng.uniform(20, 70, n_rows),
            "region": rng.choice(["north", "south", "east"], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    risk = np.log(table.debt) - 9 + 1.5 * (table.region == "east") * (table.age < 40)
    risk += rng.normal(0, 0.2, n_rows)
    table.loc[::17, "age"] = np.nan
    return table, risk.to_numpy(), np.array(["good", "fair", "bad"])[np.digitize(risk, [-0.3, 0.9])]


TABLE, RISK, GRADE = loans(600, 0)
NEW, NEW_RISK, NEW_GRADE = loans(400, 1)


@pytest.fixture(scope="module")
def model():
    return FuzzyRuleClassifier(random_state=0).fit(TABLE, GRADE)


def follow(text, table):
    """What a reader gets from the printed text alone: each rule's strength and its conclusion."""
    degrees, values = {}, {}
    for name, fill, block in re.findall(r"(\w+) \(empty counts as (.*)\)\n((?:  .*\n?)+)", text):
        x = values[name] = table[name].fillna(float(fill)).to_numpy()
        for term, words in re.findall(r"  (\S.*?)  +(.*)", block):
            p = list(map(float, re.findall(NUMBER, words)))
            heights = {"fully": [1, 0], "not": [0, 1], "rises": [0, 1, 1, 0]}.get(words.split()[0])
            bell = 1 / (1 + ((x - p[0]) / (p[1] or 1)) ** 2)
            degrees[name, term] = np.interp(x, p, heights) if heights else bell
    for premise, conclusion in re.findall(r"IF (.*) THEN (.*) \(support", text):
        parts = []
        for clause in premise.split(" AND "):
            name, negated, term = re.fullmatch(r"(\w+) IS (NOT )?(.*)", clause).groups()
            degree = degrees[name, term] if name in values else 1.0 * (table[name] == term)
            parts.append(1 - degree if negated else degree)
        yield np.array(parts), conclusion, values


def test_the_printed_rules_are_the_whole_classifier(model):
    def points(text):
        given = dict(part.split() for part in text.split(", "))
        return np.array([float(given.get(label, 0)) for label in model.classes_])

    text = model.describe()
    total = points(re.search(r"Base points: (.*)\.", text)[1])
    for parts, conclusion, _ in follow(text, NEW):
        total = total + parts.prod(axis=0)[:, None] * points(conclusion)
    assert_allclose(model.predict_proba(NEW), softmax(total, axis=1), atol=1e-12)
    assert model.score(NEW, NEW_GRADE) > 0.85


@pytest.mark.parametrize("options", [{}, {"order": 1}, {"n_terms": 5}, {"n_terms": 2}])
def test_the_printed_rules_are_the_whole_regressor(options):
    model = FuzzyRuleRegressor(random_state=0, **options).fit(TABLE, RISK)
    text, total = model.describe(), 0
    for parts, conclusion, values in follow(text, NEW):
        total += parts.prod(axis=0) * eval(conclusion.removeprefix("add "), {}, values)
    total += eval(re.search(r"Base: (.*)\.", text)[1], {}, values)
    assert_allclose(model.predict(NEW), total, atol=1e-9)
    assert model.score(NEW, NEW_RISK) > 0.75


def test_the_papers_scheme_is_its_printed_bells_and_strongest_rule():
    model = FuzzyRuleClassifier(scheme="paper", max_evaluations=600, random_state=0)
    model.fit(TABLE, GRADE)
    scores = {label: np.zeros(len(NEW)) for label in model.classes_}
    for parts, conclusion, _ in follow(model.describe(), NEW):
        label, weight = conclusion.split(" WITH ")
        scores[label] = np.maximum(scores[label], float(weight) * parts.min(axis=0))
    scores = np.array(list(scores.values())).T + 1e-300
    assert_allclose(model.predict_proba(NEW), scores / scores.sum(axis=1)[:, None], atol=1e-12)
    untuned = FuzzyRuleClassifier(scheme="paper", optimizer=None).fit(TABLE, GRADE)
    assert model.score(TABLE, GRADE) > untuned.score(TABLE, GRADE)


def test_support_confidence_and_explanations(model):
    strengths = [parts.prod(axis=0) for parts, *_ in follow(model.describe(), TABLE)]
    for rule, strength in zip(model.rules_, strengths, strict=True):
        label, points = next(iter(rule.points.items()))
        assert rule.support == pytest.approx(strength.mean())
        right = (label == GRADE) == (points > 0)
        assert rule.confidence == pytest.approx(np.average(right, weights=strength))
    for row, firings in enumerate(model.explain(TABLE[:20])):
        fired = {at: s[row] for at, s in enumerate(strengths, start=1) if s[row] > 1e-12}
        assert {f.number: f.strength for f in firings} == pytest.approx(fired)
        assert all(f.rule is model.rules_[f.number - 1] for f in firings)
    assessed = model.assess(NEW)
    assert_array_equal(assessed["verdict"], model.predict(NEW))
    assert all("debt" in reason for reason in assessed["reasons"][NEW.debt > 50_000])


def test_limits_hold_and_terms_are_ordered():
    X, y = load_wine(return_X_y=True)
    model = FuzzyRuleClassifier(max_rules=3, max_conditions=2, random_state=0).fit(X, y)
    assert len(model.rules_) == 3
    assert max(len(rule.conditions) for rule in model.rules_) <= 2
    for variable in model.system_.inputs:
        low, medium, high = (variable.terms[name].parameters for name in ("low", "medium", "high"))
        assert low[2:] + high[:2] == medium == tuple(sorted(medium))
    assert cross_val_score(FuzzyRuleClassifier(random_state=0), X, y).mean() > 0.94


def test_units_do_not_matter(model):
    def rescale(table):
        return table.assign(debt=table.debt * 1e-9, age=table.age * 1e12)

    again = FuzzyRuleClassifier(random_state=0).fit(rescale(TABLE), GRADE)
    assert (again.predict(rescale(NEW)) == model.predict(NEW)).mean() > 0.98


def test_columns_that_matter_only_together():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 8))
    y = X[:, 2] * X[:, 5] > 0
    assert FuzzyRuleClassifier(random_state=0).fit(X[:1000], y[:1000]).score(X, y) > 0.93


def test_a_rare_class_survives_sampling_and_follows_its_weight():
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((30_000, 3))
    y = rng.random(len(X)) < np.where((X[:, 0] < -1) & (X[:, 1] > 1), 0.1, 0.001)
    plain, balanced = (
        FuzzyRuleClassifier(class_weight=weight, optimizer=None, random_state=0).fit(X, y)
        for weight in (None, "balanced")
    )
    chances = plain.predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.1)
    assert roc_auc_score(y, chances) > 0.88
    assert recall_score(y, balanced.predict(X)) > 0.8 > recall_score(y, plain.predict(X))


@pytest.mark.parametrize(
    "table", [load_diabetes(return_X_y=True), make_friedman1(500, noise=1, random_state=1)]
)
def test_regression_is_ahead_of_a_tree(table):
    folds = KFold(3, shuffle=True, random_state=1)
    ours, tree = (
        cross_val_score(model, *table, cv=folds).mean()
        for model in (FuzzyRuleRegressor(random_state=0), DecisionTreeRegressor(max_leaf_nodes=16))
    )
    assert ours > tree + 0.03


@pytest.mark.parametrize("is_classes", [True, False])
def test_the_gradient_matches_finite_differences(is_classes):
    schema = Schema(TABLE)
    targets = np.unique(GRADE)[:, None] == GRADE if is_classes else RISK[None]
    data = Training(schema, schema.read(TABLE), targets, np.ones(len(TABLE)), is_classes)
    card = RuleSet(Partition(data, 3), FuzzyRuleRegressor()._settings())
    card.use_terms(card.partition.current_knots())
    card.grow()
    antibody = Antibody(card)
    point = antibody.start + np.random.default_rng(0).normal(0, 0.05, len(antibody.start))
    expected = approx_fprime(point, lambda x: antibody.losses(x[None])[0], 1e-7)
    assert_allclose(antibody.loss_and_gradient(point)[1], expected, atol=1e-2, rtol=1e-3)


def test_another_search_can_be_swapped_in_and_the_model_saved(tmp_path):
    class Counting(Swarm):
        told = 0

        def tell(self, losses):
            Counting.told += len(losses)
            super().tell(losses)

    model = FuzzyRuleClassifier(optimizer=Counting, max_evaluations=90).fit(TABLE, GRADE)
    assert Counting.told == 90
    model.save(tmp_path / "model.nonself")
    assert nonself.load(tmp_path / "model.nonself").describe() == model.describe()


def test_learned_rules_can_be_written_as_files(model, tmp_path):
    numbers = TABLE.drop(columns="region")
    paper = FuzzyRuleRegressor(scheme="paper", optimizer=None).fit(numbers, RISK)
    linear = FuzzyRuleRegressor(order=1, optimizer=None).fit(TABLE, RISK)
    for learned, name in ((model, "a.fis"), (linear, "b.fis"), (paper, "c.fcl")):
        write_system(learned.system_, tmp_path / name)
        outputs = read_system(tmp_path / name).evaluate(NEW)
        if learned is model:
            assert_allclose(softmax(outputs, axis=1), model.predict_proba(NEW), atol=1e-12)
        else:
            assert_allclose(outputs[:, 0], learned.predict(NEW), atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scheme", ["additive", "paper"])
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.thorough(every=3)
def test_awkward_tables_give_finite_answers(scheme, seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([3, 8, 60])
    columns = {
        "flag": rng.random(n_rows) < 0.2,
        "huge": rng.choice([-np.inf, 1e300, 0, 1], n_rows),
        "tiny": rng.normal(size=n_rows) * 1e-200,
        "offset": 1e15 + rng.integers(0, 3, n_rows),
        "sparse": np.where(rng.random(n_rows) < 0.9, np.nan, 1.0),
        "word": rng.choice(np.array(["NOT", "a b", None]), n_rows),
    }
    table = pd.DataFrame(columns).sample(3, axis=1, random_state=seed).assign(step=range(n_rows))
    y, options = np.arange(n_rows) % 3, {"scheme": scheme, "max_evaluations": 40, "random_state": 0}
    classifier = FuzzyRuleClassifier(regularization=0.01, **options).fit(table, y)
    assert_allclose(classifier.predict_proba(table).sum(axis=1), 1)
    regressor = FuzzyRuleRegressor(order=seed % 2, regularization=0.01, **options).fit(table, y)
    assert np.abs(regressor.assess(table)["verdict"]).max() < 100


@pytest.mark.parametrize(
    "options",
    [
        {"max_rules": 0},
        {"n_terms": 6},
        {"regularization": 0},
        {"scheme": "other"},
        {"optimizer": "other"},
        {"class_weight": {"god": 2}},
        {"class_weight": {"bad": -1}},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        FuzzyRuleClassifier(**options).fit(TABLE, GRADE)


def test_tuning_keeps_the_accuracy_with_a_third_fewer_conditions():
    from sklearn.datasets import make_classification

    X, y = make_classification(4600, 12, n_informative=5, flip_y=0.1, random_state=0)
    tuned, greedy = (
        FuzzyRuleClassifier(optimizer=optimizer, random_state=0).fit(X[:600], y[:600])
        for optimizer in ("auto", None)
    )
    counts = [sum(len(rule.conditions) for rule in model.rules_) for model in (tuned, greedy)]
    assert counts[0] <= counts[1] * 2 / 3
    assert tuned.score(X[600:], y[600:]) > max(0.8, greedy.score(X[600:], y[600:]) - 0.01)

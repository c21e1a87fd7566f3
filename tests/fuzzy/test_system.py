"""The engine against the textbook formulas, written out plainly."""

import pickle
import runpy
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import nonself
from nonself import InputError
from nonself.fuzzy import FuzzySystem, FuzzyVariable, rule_table, terms
from nonself.fuzzy.inference.program import membership

X = np.linspace(-1, 11, 241)


def smooth(x, a, b):
    t = np.clip((x - a) / (b - a), 0, 1)
    return np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2)


def ratio(top, bottom, otherwise):
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


SHAPES = [
    (terms.triangle(1, 3, 8), np.interp(X, [1, 3, 8], [0, 1, 0])),
    (terms.trapezoid(2, 2, 5, 7), (X >= 2) * np.interp(X, [5, 7], [1, 0])),
    (terms.ramp(6, 2), np.interp(X, [2, 6], [1, 0])),
    (terms.points((1, 0.2), (4, 0.9), (6, 0.4)), np.interp(X, [1, 4, 6], [0.2, 0.9, 0.4])),
    (terms.singleton(X[40]), X[40] == X),
    (terms.gaussian(4, 2), np.exp(-((X - 4) ** 2) / 8)),
    (
        terms.two_gaussians(3, 1, 6, 2),
        np.exp(-(np.minimum(X - 3, 0) ** 2) / 2 - np.maximum(X - 6, 0) ** 2 / 8),
    ),
    (terms.bell(4, 2), 1 / (1 + ((X - 4) / 2) ** 2)),
    (terms.bell(4, 2, 3), 1 / (1 + ((X - 4) / 2) ** 6)),
    (terms.sigmoid(4, -2), expit(-2 * (X - 4))),
    (terms.sigmoid_product(3, 2, 7, -5), expit(2 * (X - 3)) * expit(-5 * (X - 7))),
    (terms.sigmoid_difference(3, 5, 7, 5), expit(5 * (X - 3)) - expit(5 * (X - 7))),
    (terms.s_curve(2, 6), smooth(X, 2, 6)),
    (terms.z_curve(2, 6), 1 - smooth(X, 2, 6)),
    (terms.pi_curve(1, 4, 5, 9), smooth(X, 1, 4) * (1 - smooth(X, 5, 9))),
]
AND = {
    "min": np.minimum,
    "product": np.multiply,
    "bounded_product": lambda a, b: np.maximum(0, a + b - 1),
    "einstein_product": lambda a, b: a * b / (1 + (1 - a) * (1 - b)),
    "hamacher_product": lambda a, b: ratio(a * b, a + b - a * b, 0),
    "drastic_product": lambda a, b: np.where(a == 1, b, np.where(b == 1, a, 0)),
}
DUALS = ["max", "probor", "bounded_sum", "einstein_sum", "hamacher_sum", "drastic_sum"]
OR = {
    name: lambda a, b, both=both: 1 - both(1 - a, 1 - b)
    for name, both in zip(DUALS, AND.values(), strict=True)
}
A = FuzzyVariable("a", (0, 1), {"on": terms.ramp(0, 1)})
B = FuzzyVariable("b", (0, 1), {"on": terms.ramp(0, 1)})
ONE = FuzzyVariable("out", (0, 1), {"one": terms.constant(1)})
GRID = np.array([(a, b) for a in np.arange(9) / 8 for b in np.arange(9) / 8])


@pytest.mark.parametrize(("term", "expected"), SHAPES, ids=[term.shape for term, _ in SHAPES])
def test_term_shapes(term, expected):
    assert_allclose(membership(term, X), expected, atol=1e-12)


@pytest.mark.parametrize(("both", "either"), list(zip(AND, OR, strict=True)))
def test_operators_hedges_and_weights(both, either):
    a, b = GRID.T
    rules = {
        "a IS on AND b IS on": AND[both](a, b),
        "a IS on OR b IS NOT on": OR[either](a, 1 - b),
        "a IS on OR b IS on AND a IS very on": OR[either](a, AND[both](b, a**2)),
        "NOT (a IS on OR b IS on) AND b IS on": AND[both](1 - OR[either](a, b), b),
        "a IS NOT somewhat on": 1 - a**0.5,
        "a IS very NOT on": (1 - a) ** 2,
        "a IS extremely on": smooth(a, 0, 1),
        "a IS NOT on^3": 1 - a**3,
    }
    text = [f"IF {condition} THEN out IS one WITH 0.5" for condition in rules]
    system = FuzzySystem([A, B], [ONE], text, conjunction=both, disjunction=either)
    assert_allclose(system.strengths(GRID).T, 0.5 * np.array(list(rules.values())), atol=1e-12)


def two_rules(first, second, **options):
    out = FuzzyVariable("out", (0, 10), {"first": first, "second": second}, default=-1)
    rules = "IF a IS on THEN out IS first \n IF b IS on THEN out IS second"
    return FuzzySystem([A, B], [out], rules, **options)


@pytest.mark.parametrize("implication", ["min", "product", "einstein_product"])
@pytest.mark.parametrize("aggregation", ["max", "sum", "probor", "bounded_sum"])
def test_defuzzifiers(implication, aggregation):
    y = (np.arange(20_000) + 0.5) / 2000
    sets = np.interp(y, [1, 3, 6], [0, 1, 0]), np.interp(y, [4, 7, 8, 9], [0, 1, 1, 0])
    shapes = terms.triangle(1, 3, 6), terms.trapezoid(4, 7, 8, 9)
    for row in [(0.9, 0.3), (0.2, 0.7), (0.5, 0)]:
        implied = map(AND[implication], row, sets, strict=True)
        total = reduce((OR | {"sum": np.add})[aggregation], implied)
        top = y[total >= total.max() - 1e-9]
        expected = {
            "centroid": y @ total / total.sum(),
            "bisector": y[np.searchsorted(total.cumsum(), total.sum() / 2)],
            "mean_of_maxima": top.mean(),
            "smallest_of_maxima": top[0],
            "largest_of_maxima": top[-1],
        }
        for name, value in expected.items():
            options = {"implication": implication, "aggregation": aggregation, "defuzzifier": name}
            assert two_rules(*shapes, **options).evaluate(row) == pytest.approx([value], abs=0.011)


@pytest.mark.parametrize("seed", range(12))
def test_the_exact_centroid_of_tangled_lines(seed):
    rng = np.random.default_rng(seed)
    outlines = [(np.sort(rng.uniform(-2, 12, 5)), rng.random(5).round(1)) for _ in range(2)]
    system = two_rules(*(terms.points(*zip(*outline, strict=True)) for outline in outlines))
    y = (np.arange(50_000) + 0.5) / 5000
    for row in rng.uniform(0.05, 1, (4, 2)):
        total = np.maximum(
            *map(np.minimum, row, (np.interp(y, *line) for line in outlines), strict=True)
        )
        assert system.evaluate(row) == pytest.approx([y @ total / total.sum()], abs=1e-6)


def test_sugeno_formulas():
    a, b = GRID[1:].T
    formulas = terms.linear([2, -1], 3), terms.constant(7)
    total = a * (2 * a - b + 3) + 7 * b
    assert_allclose(two_rules(*formulas).evaluate(GRID[1:])[:, 0], total / (a + b))
    assert_allclose(
        two_rules(*formulas, defuzzifier="weighted_sum").evaluate(GRID[1:])[:, 0], total
    )


@pytest.mark.parametrize("shape", [terms.constant(3), terms.triangle(1, 2, 3), terms.bell(3, 1)])
def test_the_default_holds_only_where_no_rule_fires(shape):
    system = two_rules(shape, shape)
    rows = [[0, 0], [0.5, 0], [np.nan, 0]]
    assert_array_equal(system.evaluate(rows)[[0, 2], 0], [-1, np.nan])
    assert system.unfired(rows)[:, 0].tolist() == [True, False, False]


def test_every_kind_of_input_gives_the_same_outputs(climate):
    rows = np.random.default_rng(0).uniform(-9, 9, (700, 2))
    expected = np.array([climate.evaluate(row) for row in rows])
    columns = {"other": np.zeros(700), " Trend": rows[:, 1], "TEMPERATURE": rows[:, 0]}
    for table in (rows, rows.tolist(), columns, pd.DataFrame(columns), pl.DataFrame(columns)):
        assert_allclose(climate.evaluate(table), expected, atol=1e-15)
    assert climate(trend=rows[0, 1], temperature=rows[0, 0]) == {"power": expected[0, 0]}
    assert climate.evaluate(rows[:0]).shape == (0, 1)
    assert climate.evaluate([np.inf, np.inf]) == pytest.approx([-1])


def test_copies_answer_alike(climate, tmp_path):
    climate.save(tmp_path / "system.nonself")
    for copy in (nonself.load(tmp_path / "system.nonself"), pickle.loads(pickle.dumps(climate))):
        assert_array_equal(copy.evaluate(GRID), climate.evaluate(GRID))
    wider = climate.with_terms({"temperature": {"hot": terms.ramp(0, 9)}})
    assert climate(temperature=1, trend=0)["power"] < wider(temperature=1, trend=0)["power"] < 0


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda s: s.evaluate([1, 2, 3]), "needs 2 value"),
        (lambda s: s(temperature=1), "no column 'trend'"),
        (lambda s: s.evaluate({"temperature": ["1", "warm"], "trend": 0}), "row 2 has 'warm'"),
        (lambda s: s.replace(defuzzifier="middle"), "must be one of.*centroid"),
        (lambda s: s.replace(rules=[]), "1 to 50,000 rules"),
        (lambda s: s.replace(inputs=[A, A]), "More than one input"),
        (lambda s: terms.triangle(3, 2, 1), "must not decrease"),
        (lambda s: terms.gaussian(0, 0), "above 0"),
        (lambda s: FuzzyVariable("x", (1, 1), {}), "range"),
        (lambda s: two_rules(terms.constant(1), terms.bell(0, 1)), "among Sugeno terms"),
        (lambda s: rule_table("o", rows="a", columns="b", header=["x"], cells={"y": []}), "1 cell"),
    ],
)
def test_refusals(climate, action, message):
    with pytest.raises(InputError, match=message):
        action(climate)


def test_the_climate_example(climate, examples):
    example = runpy.run_path(examples / "climate.py")
    by_hand = example["controller"](*example["BY_HAND"])
    peaks = [(temperature, trend) for trend in (-6, 0, 6) for temperature in (-3, 0, 3)]
    assert_allclose(by_hand.evaluate(peaks)[:, 0], [1, 1, 0, 1, 0, -1, 0, -1, -1], atol=1e-12)
    assert_allclose(by_hand.evaluate(9 * GRID - 4), climate.evaluate(9 * GRID - 4), atol=1e-12)
    tuned = example["controller"](*example["tune"](example["invent_days"](4, 0), 40))
    days = example["invent_days"](10, 1)
    assert example["measure"](tuned, days)[0] < 0.8 * example["measure"](by_hand, days)[0]


def test_a_column_may_join_the_words_of_a_name_differently():
    inputs = [FuzzyVariable(name, (0, 1), A.terms) for name in ("LDL-Level", "a_b", "a b")]
    system = FuzzySystem(inputs, [ONE], "IF LDL-Level IS on THEN out IS one")
    assert system.strengths({"ldl level": 0.25, "a_b": 0, "a b": 0}) == [0.25]
    with pytest.raises(InputError, match="no column 'a b'"):
        system.evaluate({"LDLLevel": 0.25, "a_b": 0})

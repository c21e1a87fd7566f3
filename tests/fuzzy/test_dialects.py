"""What fuzzylite, jFuzzyLogic and MATLAB write, and what jFuzzyLogic must be able to read."""

import math

import lark
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nonself
from nonself.fuzzy import FuzzySystem, FuzzyVariable, read_system, terms, write_system

X = np.linspace(-1, 11, 49)
FCL = """FUNCTION_BLOCK
VAR_INPUT x: REAL; END_VAR
VAR_OUTPUT y: REAL; END_VAR
FUZZIFY x ENABLED : TRUE; TERM a := {term}; TERM b := Ramp 0 10; END_FUZZIFY
DEFUZZIFY y RANGE := (0.000 .. 0.000);
  TERM one := {one}; TERM nine := 9; METHOD : COGS; DEFAULT := {default};
END_DEFUZZIFY
RULEBLOCK ENABLED : TRUE; OR : NONE;
  {rules}
END_RULEBLOCK
END_FUNCTION_BLOCK
"""
FIS = """[System]
Name=''
Type='{kind}'
NumInputs=1
NumOutputs=1
NumRules=1
AndMethod=''
OrMethod=''
ImpMethod='min'
AggMethod='max'
DefuzzMethod='{method}'
[Input1]
Enabled=1
Name='x'
Range=[-pi/4 2*pi]
NumMFs=2
MF1='a':{term}
MF1='b':'rampmf',[0 10]
[Output1]
Name='y'
Range=[0 0]
Default=-1
LockPrevious={lock}
LockRange=0
NumMFs=1
MF1='one':'function',[2 * (x - 1)]
[Rules]
1.000 , 1.000 (1.000) : 1
"""


@pytest.fixture
def read(tmp_path):
    def read(ending, **parts):
        usual = {"one": 1, "default": "nan", "rules": "RULE 1 : if x is a then y is one"}
        usual |= {"kind": "sugeno", "method": "wtaver", "lock": 0}
        path = tmp_path / f"system.{ending}"
        path.write_text({"fcl": FCL, "fis": FIS}[ending].format_map(usual | parts))
        return read_system(path)

    return read


def logistic(centre, slope):
    return 1 / (1 + np.exp(-slope * (X - centre)))


WAVE = np.where(abs(X - 4) < 3, (1 + np.cos(np.pi * (X - 4) / 3)) / 2, 0)
FALL = np.where(X < 4, 1 - 2 * (np.maximum(X - 2, 0) / 4) ** 2, 2 * (np.minimum(X - 6, 0) / 4) ** 2)


@pytest.mark.parametrize(
    ("fcl", "fis", "expected"),
    [
        ("ZShape 2 6", "'zmf',[2 6]", FALL),
        ("SShape 2 6", "'smf',[2 6 0 0]", 1 - FALL),
        ("PiShape -9 -8 2 6", "'pimf',[-9 -8 2 6]", FALL),
        ("Ramp 8 2", "'rampmf',[8 2]", np.clip((8 - X) / 6, 0, 1)),
        ("Rectangle 2 6", "'rectmf',[2 6]", (X >= 2) & (X <= 6)),
        ("Binary 3 -inf", "'binarymf',[3 -inf]", X <= 3),
        ("Discrete 0 0.2 5 1", "'discretemf',[0 0.2 5 1]", np.interp(X, [0, 5], [0.2, 1])),
        ("Cosine 4 6", "'cosinemf',[4 6]", WAVE),
        ("Spike 4 5", "'spikemf',[4 5]", np.exp(-2 * abs(X - 4))),
        ("Concave 4 6", "'concavemf',[4 6]", 2 / (8 - np.minimum(X, 6))),
        ("Concave 6 4", "'concavemf',[6 4]", 2 / (np.maximum(X, 4) - 2)),
        ("SigmoidProduct 2 3 -4 7", "'psigmf',[3 2 -4 7]", logistic(2, 3) * logistic(7, -4)),
        ("SigmoidDifference 2 3 1 7", "'dsigmf',[3 2 1 7]", abs(logistic(2, 3) - logistic(7, 1))),
    ],
)
def test_the_shapes_of_fuzzylite(read, fcl, fis, expected):
    for system in (read("fcl", term=fcl), read("fis", term=fis)):
        assert_allclose(system.strengths(X[:, None])[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("term", "expected"),
    [("COSINE 3 4", WAVE), ("DSIGM 3 2 1 7", np.maximum(logistic(2, 3) - logistic(7, 1), 0))],
)
def test_the_shapes_of_jfuzzylogic(read, term, expected):
    system = read("fcl", term=term, rules="RULE 1 : IF x IS a THEN y IS one;")
    assert_allclose(system.strengths(X[:, None])[:, 0], expected, atol=1e-12)


def test_with_no_accumulation_stated_rules_add_up(read):
    rules = "if x is a then y is one  if x is b then y is one  if x is b then y is nine"
    assert read("fcl", term="Ramp 10 0", rules=rules)(x=2)["y"] == pytest.approx(2.8 / 1.2)


def test_formulas_and_arithmetic(read):
    for one in ("Linear 2 -2", "FUNCTION (x * 3) -2 - x", "Function (4*x-4)/2"):
        assert read("fcl", term="Ramp 0 1", one=one)(x=4) == {"y": 6}
    for kind, method in (("sugeno", "wtaver"), ("hybrid", "centroid")):
        system = read("fis", term="'rampmf',[0 1]", kind=kind, method=method)
        assert system(x=4) == {"y": 6}
    assert system.inputs[0].range == (-math.pi / 4, 2 * math.pi)


def test_an_output_holds_its_last_value_across_calls_and_files(read, tmp_path):
    rows, expected = np.array([[9, 3, 9, np.nan, 9, 5, 0]]).T, [-1, 4, 4, np.nan, 4, 8, 8]
    systems = [
        read("fcl", term="Rectangle 2 6", one="Linear 2 -2", default="-1 | NC"),
        read("fis", term="'rectmf',[2 6]", lock=1),
    ]
    for name in ("copy.fcl", "copy.fis"):
        write_system(systems[0], tmp_path / name)
        systems.append(read_system(tmp_path / name))
    systems[0].save(tmp_path / "copy.nonself")
    for system in (*systems, nonself.load(tmp_path / "copy.nonself")):
        assert_array_equal(system.evaluate(rows)[:, 0], expected)
        system.restart()
        assert_array_equal([system(x=x)["y"] for x in rows[:, 0]], expected)
        assert system.evaluate([9], hold=False) == -1
    assert np.isnan(read("fcl", term="Rectangle 2 6", default="NC")(x=9)["y"])


# The part of FCL that jFuzzyLogic parses. Its keywords are no names, and its names are ASCII.
STRICT = r"""
    start: "FUNCTION_BLOCK" ID declare+ fuzzify+ defuzzify+ block+ "END_FUNCTION_BLOCK"
    declare: ("VAR_INPUT" | "VAR_OUTPUT") (ID ":" "REAL" ";")+ "END_VAR"
    fuzzify: "FUZZIFY" ID term* "END_FUZZIFY"
    defuzzify: "DEFUZZIFY" ID (term | (range | method | default) ";")* "END_DEFUZZIFY"
    range: "RANGE" ":=" "(" N ".." N ")"
    method: "METHOD" ":" ("COG" | "COGS" | "COGF" | "COA" | "LM" | "RM" | "MM")
    default: "DEFAULT" ":=" (N | "NC")
    term: "TERM" ID ":=" (N | ("(" N "," N ")")+ | curve | "FUNCTION" ("(" N "*" ID ")" "+")* N) ";"
    curve: ("GAUSS" | "SIGM" | "COSINE") N N | "GBELL" N N N | ("TRAPE" | "GAUSS2") N N N N
    block: "RULEBLOCK" ID (operator ";")* rule+ "END_RULEBLOCK"
    operator: "AND" ":" ("MIN" | "PROD" | "BDIF" | "DMIN") | "OR" ":" ("MAX" | "ASUM" | "DMAX")
        | "ACT" ":" ("MIN" | "PROD") | "ACCU" ":" ("MAX" | "BSUM" | "PROBOR" | "SUM")
    rule: "RULE" N ":" "IF" condition "THEN" ID "IS" ID ("," ID "IS" ID)* ["WITH" N] ";"
    condition: part (("AND" | "OR") part)*
    part: "NOT"? (ID "IS" "NOT"? ID | "(" condition ")")
    ID: /(?!(?i:max|min|log|sum|gauss)\b)[A-Za-z][A-Za-z0-9_]*/
    N: /[+-]?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?/
    %ignore /\s+|\/\/.*/
"""


def test_exports_keep_to_the_grammar_of_jfuzzylogic_and_lose_nothing(tmp_path, climate):
    shapes = {"max": terms.ramp(3, 3), "2nd": terms.bell(1, 2), "groß": terms.gaussian(1e-7, 2)}
    inputs = [FuzzyVariable(name, (-1, 7), shapes, 2) for name in ("Größe (cm)", "log")]
    outputs = [
        FuzzyVariable("sum", (0, 9), {"up": terms.triangle(1, 1, 8)}, math.nan),
        FuzzyVariable("gain", (0, 9), {"up": terms.linear([-2, 0.5], -1), "no": terms.constant(2)}),
    ]
    rules = """IF "Größe (cm)" IS max AND log IS NOT 2nd THEN sum IS up, gain IS up WITH 0.5
        IF NOT (log IS groß AND log IS max) THEN gain IS no"""
    rows = np.random.default_rng(0).uniform(-1, 7, (50, 2))
    rows[0] = np.nan
    parser, notes, path = lark.Lark(STRICT, parser="lalr"), [], tmp_path / "system.fcl"
    for system in (climate, FuzzySystem(inputs, outputs, rules, conjunction="drastic_product")):
        write_system(system, path, on_note=notes.append)
        parser.parse(path.read_text(encoding="ascii"))
        copy = read_system(path)
        assert_allclose(copy.evaluate(rows), system.evaluate(rows))
        assert [(v.name, v.range) for v in copy.inputs] == [
            (v.name, v.range) for v in system.inputs
        ]
    assert not notes
    with pytest.warns(UserWarning, match="jFuzzyLogic lacks: AND einstein_product, hedges"):
        hedged = "IF log IS very max THEN gain IS no"
        write_system(system.replace(rules=hedged, conjunction="einstein_product"), path)

import random
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nonself import InputError
from nonself.fuzzy import FuzzySystem, FuzzyVariable, read_system, terms, write_system

FIS = """\
[System]
Name='fan'
Type='sugeno'
NumInputs=2
NumOutputs=1
NumRules=3
AndMethod='prod'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='wtaver'

[Input1]
Name='heat'
Range=[0 10]
NumMFs=2
MF1='low':'gaussmf',[2 1 0 0]
MF2='high':'gbellmf',[3 1 9]

[Input2]
Name='damp'
Range=[0 1]
NumMFs=1
MF1='wet':'linsmf',[0 1]

[Output1]
Name='speed'
Range=[0 30]
NumMFs=2
MF1='slow':'constant',[5]
MF2='fast':'linear',[2 4 1]

[Rules]
1 -1, 1 (1) : 1
2 1.2, 2 (0.5) : 2
1 0, 1 (1) : 1
"""
FCL = """\
function_block fan (* a comment *)
VAR_INPUT heat, damp : REAL; END_VAR
VAR_OUTPUT speed : REAL; END_VAR
FUZZIFY heat
  TERM low := GAUSS 1 2;
  TERM high := GBELL 3 1 9; /* another */
END_FUZZIFY
FUZZIFY damp TERM wet := (0, 0), (1, 1); RANGE := (0..1); END_FUZZIFY
DEFUZZIFY speed
  TERM slow := 5; TERM fast := 20;
  METHOD : CoGS;
  DEFAULT := 0;
END_DEFUZZIFY
RULEBLOCK first
  AND : PROD;
  ACCU : MAX;
  RULE 1 : IF heat IS low AND NOT damp IS wet THEN speed IS slow;
  RULE 2 : IF heat IS high OR damp IS wet THEN speed IS fast WITH 0.5;
  RULE 3 : IF heat IS low THEN speed IS slow;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""
TEXTS = {"fis": FIS, "fcl": FCL}
ROWS = np.random.default_rng(0).uniform(0, (10, 1), (50, 2))
HEAT, WET = ROWS.T
LOW, HIGH = np.exp(-((HEAT - 1) ** 2) / 8), 1 / (1 + ((HEAT - 9) / 3) ** 2)


@pytest.fixture
def read(tmp_path):
    def read(text, ending, encoding="utf-8"):
        (tmp_path / f"system.{ending}").write_bytes(text.encode(encoding))
        return read_system(tmp_path / f"system.{ending}")

    return read


def test_fis_sums_sugeno_rules_as_matlab_does(read):
    slow, fast = LOW * (1 - WET) + LOW, 0.5 * np.maximum(HIGH, WET**2)
    expected = (5 * slow + fast * (2 * HEAT + 4 * WET + 1)) / (slow + fast)
    assert_allclose(read(FIS, "fis").evaluate(ROWS)[:, 0], expected)


def test_fcl_pairs_its_operators_and_accumulates_singletons(read):
    fast = 0.5 * (HIGH + WET - HIGH * WET)
    assert_allclose(read(FCL, "fcl").evaluate(ROWS)[:, 0], (5 * LOW + 20 * fast) / (LOW + fast))


@pytest.mark.parametrize("ending", TEXTS)
def test_files_as_editors_save_them(read, ending):
    text = TEXTS[ending]
    expected = read(text, ending).evaluate(ROWS)
    for system in (
        read(text.replace("\n", " \r\n\r\n\t"), ending, "utf-16"),
        read(text.upper().rstrip(), f"{ending}.txt", "utf-8-sig"),
    ):
        assert_allclose(system.evaluate(ROWS), expected)


@pytest.mark.parametrize(
    ("name", "strips", "tolerance"),
    [
        ("tipper.fis", 200, 1e-3),
        ("mam22.fis", 200, 1e-7),
        ("tank.fis", 200, 1e-5),
        ("investment_portfolio.fis", 200, 1e-4),
        ("linear_tip_calculator.fis", None, 1e-7),
        ("heart_disease_risk.fis", None, 1e-7),
        ("tipper.fcl", None, 2e-3),
        ("tipper_points.fcl", None, 0.0051),
    ],
)
def test_public_systems_agree_with_other_libraries(data_folder, name, strips, tolerance):
    folder = data_folder / "fuzzy"
    table = np.loadtxt(folder / f"{name.replace('.', '_')}_expected.csv", delimiter=",", skiprows=1)
    table /= 100 if "points" in name else 1
    system = read_system(folder / name)
    assert_allclose(system.evaluate(table[:, :2]), table[:, 2:], atol=0.0051, rtol=0)
    sampled = system.replace(resolution=strips)
    assert_allclose(sampled.evaluate(table[:, :2]), table[:, 2:], atol=tolerance, rtol=0)


@pytest.mark.parametrize(("name", "n_rules"), [("robot.fcl", 41), ("qualify.fcl", 14)])
def test_larger_public_controllers_load(data_folder, name, n_rules):
    system = read_system(data_folder / "fuzzy" / name)
    assert (len(system.rules), len(system.outputs)) == (n_rules, 2)


def one_input(shape, rules='IF "IS it?" IS very "it\'s" THEN out IS NOT up WITH 0.25', **options):
    variable = FuzzyVariable("IS it?", (0, 10), {"it's": shape, "term": terms.ramp(9, 0)}, 4)
    sets = {"up": terms.ramp(2, 8), "down": terms.trapezoid(0, 0, 1, 4)}
    rules = [rules, 'IF NOT "IS it?" IS term THEN out IS down']
    return FuzzySystem([variable], [FuzzyVariable("out", (0, 10), sets, 1)], rules, **options)


@pytest.mark.parametrize(
    ("shape", "endings"),
    [
        (terms.triangle(2, 2, 7), "fis fcl"),
        (terms.trapezoid(1, 2, 6, 6), "fis fcl"),
        (terms.ramp(3, 3), "fis fcl"),
        (terms.singleton(2), "fis fcl"),
        (terms.gaussian(4, 2), "fis fcl"),
        (terms.two_gaussians(3, 1, 6, 2), "fis fcl"),
        (terms.bell(4, 2, 3), "fis fcl"),
        (terms.sigmoid(4, -2), "fis fcl"),
        (terms.points((1, 0.2), (4, 0.9)), "fcl"),
        (terms.cosine(4, 5), "fcl"),
        (terms.sigmoid_excess(3, 5, 7, 1), "fcl"),
        (terms.sigmoid_product(3, 2, 7, -5), "fis"),
        (terms.sigmoid_difference(3, 5, 7, 4), "fis"),
        (terms.z_curve(2, 6), "fis"),
        (terms.pi_curve(1, 4, 5, 9), "fis"),
    ],
)
@pytest.mark.parametrize("ending", TEXTS)
def test_a_written_system_answers_alike_or_is_refused(tmp_path, shape, endings, ending):
    system, path = one_input(shape, implication="product"), tmp_path / f"system.{ending}"
    if ending not in endings:
        with pytest.raises(InputError, match=f"{ending.upper()} has no"):
            write_system(system, path)
        assert not path.exists()
        return
    write_system(system, path, on_note=print)
    rows = np.array([*np.arange(-2, 12, 0.5), np.nan, np.inf, -np.inf])[:, None]
    assert_allclose(read_system(path).evaluate(rows), system.evaluate(rows), atol=1e-12)


@pytest.mark.parametrize(
    ("condition", "ending", "message"),
    [
        ("X IS term AND X IS it's", "fis", "names a variable once"),
        ("X IS very NOT term", "fis", "hedges"),
        ("X IS term^3", "fis", "hedges"),
        ("X IS term^3", "fcl", "no powers"),
        ("X IS term", "xml", "name it .fis or .fcl"),
    ],
)
def test_rules_that_a_format_cannot_express(tmp_path, condition, ending, message):
    condition = condition.replace("X", '"IS it?"').replace("it's", '"it\'s"')
    system = one_input(terms.bell(0, 1), f"IF {condition} THEN out IS up")
    with pytest.raises(InputError, match=message):
        write_system(system, tmp_path / f"system.{ending}")


@pytest.mark.parametrize(
    ("ending", "old", "new", "message"),
    [
        ("fis", "'gbellmf'", "'mymf'", "Line 18: .*'mymf' is not supported"),
        ("fis", "[3 1 9]", "[3 1]", "Line 18: gbellmf takes 3 numbers"),
        ("fis", "[2 4 1]", "[2 4]", "Line 31: .*2 coefficients"),
        ("fis", "'wtaver'", "'median'", "Line 11: .*'median' is not supported"),
        ("fis", "NumRules=3", "NumRules=4", "Line 6: NumRules is 4, but the file has 3"),
        ("fis", "NumRules=3", "NumRules=3\nTypeReductionMethod='ekm'", "Line 7: .*'TypeReduction"),
        ("fis", "Range=[0 1]", "Range=[1 0]", "Line 22: The range of 'damp'"),
        ("fis", "2 1.2,", "3 1,", "Line 35: 'heat' has no term number 3"),
        ("fis", "2 1.2,", "2,", "Line 35: .*1 numbers for 2 inputs"),
        ("fis", "(0.5) : 2", "(0.5)", "Line 35: Expected ':'"),
        ("fis", "[Input2]", "[Input3]", r"Line 20: .*\[Input3\]"),
        ("fcl", "GAUSS 1 2", "WAVE 1 2", "Line 5: .*'WAVE' is not supported"),
        ("fcl", "fast := 20", "fast := FUNCTION heat * damp", "Line 10: .*sum of multiples"),
        ("fcl", "(1, 1)", "(heat, 1)", "Line 8: .*variables are not supported"),
        ("fcl", "DEFAULT := 0", "DEFAULT := x", "Line 12: 'DEFAULT := x' is not supported"),
        ("fcl", "CoGS", "LM", "Line 11: .*for singletons is not supported"),
        ("fcl", "AND : PROD", "AND : MEAN", "Line 15: AND 'MEAN' is not supported"),
        ("fcl", "3 : IF heat IS low", "3 : IF speed IS fast", "Line 19: .*chained rules"),
        ("fcl", "speed : REAL", "speed : STRING", "Line 3: The type 'STRING'"),
        ("fcl", "IS fast", "IS quick", "Line 18: 'speed' has no term 'quick'"),
        ("fcl", "END_RULEBLOCK", "END_RULEBLOCK OPTION x; END_OPTION", "Line 20: The OPTION"),
        ("fcl", "RULE 3 : IF", "END_RULEBLOCK RULEBLOCK IF damp IS wet AND", "Line 19: .*r AND"),
        ("fcl", "END_FUNCTION_BLOCK", "", "Line 20: .*END_FUNCTION_BLOCK"),
        ("fcl", "END_FUNCTION_BLOCK\n", f"END_FUNCTION_BLOCK\n{FCL}", "Line 22: A second FUNCTION"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_line_and_the_feature(read, ending, old, new, message):
    with pytest.raises(InputError, match=f"system.{ending}: {message}"):
        read(TEXTS[ending].replace(old, new), ending)


def test_a_file_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="limit of 4 MB"):
        read(FIS + " " * (4 << 20), "fis")


def mutate(text, rng):
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    odd = ["1e999", "-1", "0", "nan", "inf", "-inf", "1e-320", "9" * 400, "\n", '"', "'", "(*", "é"]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        numbers = [at for at, piece in enumerate(pieces) if piece[:1].isdigit()]
        match rng.randrange(4):
            case 0:
                del pieces[at : at + rng.choice([1, 1, 2, 15])]
            case 1:
                pieces[at:at] = pieces[rng.randrange(len(pieces)) :][: rng.choice([1, 2, 15])]
            case 2:
                pieces[at] = rng.choice(odd + pieces)
            case 3:
                pieces[rng.choice(numbers or [at])] = rng.choice(odd)
        pieces = pieces or [""]
    return "".join(pieces)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["fis", "fcl", "mamdani fis", "mamdani fcl", "rules"])
def test_damaged_text_loads_or_gets_our_own_error(read, climate, tmp_path, kind):
    text, ending = TEXTS.get(kind, f"{climate} WITH 0.5"), kind[-3:]
    if "mamdani" in kind:
        write_system(climate, tmp_path / f"climate.{ending}")
        text = (tmp_path / f"climate.{ending}").read_text()
    rng, n_loaded = random.Random(0), 0
    for _ in range(150):
        damaged = mutate(text, rng)
        try:
            system = climate.replace(rules=damaged) if kind == "rules" else read(damaged, ending)
        except InputError as error:
            assert re.search(r"Line \d+: ", str(error)), damaged
        else:
            assert system.evaluate(np.ones((3, len(system.inputs)))).shape[0] == 3
            n_loaded += 1
    assert 0 < n_loaded < 150

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nonself
from nonself.detectors import SequenceDetector
from nonself.triage import PatternFinder, find_patterns, suggest_rows
from nonself.triage import patterns as patterns_module
from nonself.triage.conditions import roundest

FAULTS = {"hot": 300, "dry": 120, "abroad": 60, "blank": 25}


def machines(count, seed, fault=""):
    rng = np.random.default_rng(seed)
    cells = {f"noise {at}": rng.normal(size=count) for at in range(8)}
    cells["heat"] = rng.normal(50 + 14 * (fault == "hot"), 1, count)
    cells["flow"] = rng.normal(50 - 14 * (fault == "dry"), 1, count)
    cells["load"] = rng.normal(np.nan if fault == "blank" else 9, 1, count)
    cells["site"] = rng.choice(["Oslo"] if fault == "abroad" else ["north", "south"], count)
    return pl.DataFrame(cells, nan_to_null=True)


@pytest.fixture(scope="module")
def table():
    parts = [machines(count, at, fault) for at, (fault, count) in enumerate(FAULTS.items())]
    faults = np.repeat([*FAULTS, ""], [*FAULTS.values(), 2_000])
    return pl.concat([*parts, machines(2_000, 9)]), faults


@pytest.fixture(scope="module")
def scored(table):
    model = nonself.ImmuneDetector(random_state=0).fit(machines(800, 10))
    return model, model.assess(table[0])


def meets(rule, frame):
    """Read a rule's words as a person would."""
    met = np.ones(len(frame), dtype=bool)
    for clause in rule.split(" and "):
        name, test, value = re.fullmatch(r"(.*?) ?(is not|is|above|at most) (.*)", clause).groups()
        cells = frame[name] if name else cells  # noqa: F821
        value = None if value == "empty" else value if cells.dtype == pl.String else float(value)
        if test.startswith("is"):
            met &= cells.eq_missing(value).to_numpy() == (test == "is")
        else:
            met &= cells.to_numpy() > value if test == "above" else cells.to_numpy() <= value
    return met


def test_each_planted_fault_is_one_pattern_whose_rule_names_it(table):
    frame, faults = table
    patterns = find_patterns(frame, faults != "")
    assert [pattern.size for pattern in patterns] == list(FAULTS.values())
    assert re.fullmatch(r"heat above [56]\d", patterns[0].rule)
    assert re.fullmatch(r"flow at most [34]\d", patterns[1].rule)
    assert [pattern.rule for pattern in patterns[2:]] == ["site is Oslo", "load is empty"]
    assert [faults[pattern.example - 1] for pattern in patterns] == list(FAULTS)
    assert (patterns.n_other, patterns.is_exact) == (0, True)


def test_sizes_rules_and_reasons_are_true_of_the_rows_assigned(table, scored):
    (frame, _), (model, assessed) = table, scored
    patterns = find_patterns(frame, assessed, model=model)
    numbers, is_alarm = patterns.assign(frame, assessed), assessed["verdict"] != "normal"
    assert not numbers[~is_alarm].any()
    assert np.bincount(numbers[is_alarm]).tolist() == [
        patterns.n_other,
        *(p.size for p in patterns),
    ]
    for pattern in patterns:
        assert (
            "reason" in pattern.rule or meets(pattern.rule, frame)[numbers == pattern.number].all()
        )
        assert numbers[pattern.example - 1] == pattern.number
        assert pattern.example_reasons == assessed["reasons"][pattern.example - 1]
    assert patterns[0].reasons.startswith("heat too high (100%)")
    assert "site is Oslo" in [pattern.rule for pattern in patterns]  # which training never saw


def test_order_batches_and_kind_of_table_change_nothing(table, scored):
    (frame, _), (model, assessed) = table, scored
    frame, assessed = frame[:1_500], {name: cells[:1_500] for name, cells in assessed.items()}
    whole, finder = find_patterns(frame, assessed, model=model), PatternFinder(model)
    for rows in np.array_split(np.random.default_rng(0).permutation(len(frame)), 7):
        part = pd.DataFrame(frame[rows].to_dict(as_series=False))
        finder.add(part, {name: cells[rows] for name, cells in assessed.items()}, rows)
    assert list(finder.patterns()) == list(whole)


def test_one_cause_is_one_pattern_even_where_every_row_alarms():
    def pumps(count, seed, warmer=0):
        rng = np.random.default_rng(seed)
        speed = rng.choice([900, 1400, 1800], count) + rng.normal(0, 30, count)
        cells = {
            name: speed / 100 + rng.normal(0, 0.2, count) for name in ("flow", "power", "heat")
        }
        return pl.DataFrame(cells | {"speed": speed}).with_columns(pl.col("heat") + warmer)

    model, summer = nonself.ImmuneDetector(random_state=0).fit(pumps(500, 0)), pumps(300, 1, 3)
    first = find_patterns(summer, model.assess(summer), model=model)[0]
    assert "heat" in first.rule and first.size > 270


def test_the_rows_suggested_stand_for_the_most_unknown_alarms():
    verdicts = np.array(["unknown"] * 7 + ["leak"] * 3 + ["normal"])
    confidence = np.array([np.nan] * 7 + [0.9, 0.6, 0.8, np.nan])
    assessed = {"verdict": verdicts, "score": np.arange(11.0), "confidence": confidence}
    numbers = np.array([2, 2, 2, 2, 0, 1, 1, 1, 1, 1, 0])
    assert [one.position for one in suggest_rows(assessed, numbers, [1, 9])] == [6, 1, 5, 8, 4]


def test_too_many_alarms_to_hold_are_estimated(table, monkeypatch):
    monkeypatch.setattr(patterns_module, "_KEPT_ALARMS", 400)
    frame, faults = table
    finder = PatternFinder(nonself.data.schema.Schema(frame))
    for _ in range(10):
        finder.add(frame, faults != "")
    patterns = finder.patterns(most=4)
    assert not patterns.is_exact
    assert [p.size for p in patterns[:2]] == pytest.approx([3_000, 1_200], rel=0.2)


@pytest.mark.parametrize("count", [0, 7, 8, 40])
@pytest.mark.parametrize("cell", [1.0, np.nan, np.inf, -1e308])
@pytest.mark.parametrize("n_normal", [0, 30])
def test_any_alarms_can_be_summed_up(count, cell, n_normal):
    X = np.vstack([np.full((count, 2), cell), np.zeros((n_normal + 1, 2))])
    is_alarm = np.arange(len(X)) < count + (not n_normal)
    patterns = find_patterns(X, np.where(is_alarm, -1, 1))
    assert patterns.n_other + sum(pattern.size for pattern in patterns) == is_alarm.sum()
    if n_normal:
        assert_array_equal(patterns.assign(X, is_alarm), is_alarm * (count >= 8))


def test_sequences_are_gathered_by_their_foreign_stretch():
    model = SequenceDetector(random_state=0).fit(["abcabcabc", "bcabcabca", "cabcabcab"] * 60)
    new = ["abcabcabc"] * 50 + ["abcaXcabc"] * 20 + ["abcabcabZ"] * 10
    patterns = find_patterns(new, model.assess(new), model=model)
    assert [(p.size, "X" in p.rule, "Z" in p.rule) for p in patterns] == [(20, 1, 0), (10, 0, 1)]


@pytest.mark.parametrize("flags", [[0, 1, 1], [0.3, 0.2, 0.9], [True], ["a", "b", "c"]])
def test_doubtful_flags_are_refused(flags):
    with pytest.raises(nonself.InputError):
        find_patterns(np.eye(3), flags)


def test_thresholds_are_round():
    ends = [(-2, 3), (0, 1), (87, 140), (0.123, 0.1241), (-19.5, -12), (5, 6), (2019, 2020)]
    assert [roundest(*pair) for pair in ends] == [0, 0, 100, 0.124, -16, 5, 2019]

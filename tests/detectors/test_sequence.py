import itertools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import nonself
from nonself import InputError
from nonself.detectors import SequenceDetector

RULES = ["window", "r-chunk", "r-contiguous", "hamming"]


def every(symbols, length):
    return ["".join(string) for string in itertools.product(symbols, repeat=length)]


def brute_force(matching, own, symbols, length, r):
    """Every detector, by listing all candidates, and the rule by which one matches."""
    places = range(length - r + 1)
    candidates, matches = {
        "r-chunk": (
            list(itertools.product(places, every(symbols, r))),
            lambda detector, text: text[detector[0] : detector[0] + r] == detector[1],
        ),
        "r-contiguous": (
            every(symbols, length),
            lambda detector, text: any(detector[at : at + r] == text[at : at + r] for at in places),
        ),
        "hamming": (
            every(symbols, length),
            lambda detector, text: sum(map(str.__eq__, detector, text, strict=True)) >= r,
        ),
        "window": (
            every(symbols, r),
            lambda detector, text: sum(text[at : at + r] == detector for at in places),
        ),
    }[matching]
    return [one for one in candidates if not any(matches(one, text) for text in own)], matches


def sessions(count, seed=0):
    rng = np.random.default_rng(seed)
    jobs = [["open", "read", "close"], ["open", "read", "write", "close"], ["stat"]]
    picks = [rng.integers(3, size=rng.integers(5, 30)) for _ in range(count)]
    return [[call for job in chosen for call in jobs[job]] for chosen in picks]


@pytest.mark.filterwarnings("ignore:Every detector")
@pytest.mark.parametrize("matching", RULES)
def test_counts_and_verdicts_equal_brute_force(matching):
    rng = np.random.default_rng(0)
    for _ in range(40):
        symbols = "abc"[: rng.integers(2, 4)]
        length = int(rng.integers(1, 8 if len(symbols) == 2 else 5))
        r, strings = int(rng.integers(1, length + 1)), every(symbols, length)
        own = rng.choice(strings, rng.integers(2, 6)).tolist()
        model = SequenceDetector(matching, r, alphabet=symbols).fit(own)
        detectors, matches = brute_force(matching, own, symbols, length, r)
        expected = np.array([sum(matches(one, text) for one in detectors) for text in strings])
        assert model.n_detectors_ == len(detectors)
        assert_array_equal(model.detector_counts(strings), expected)
        assert_array_equal(model.match(strings), expected > 0)


def test_short_strings_and_unseen_symbols_match_only_where_they_can():
    own = ["aabab", "bba", "ababb"]
    model = SequenceDetector("r-contiguous", 3, length=5).fit(own)
    detectors, matches = brute_force("r-contiguous", own, "ab", 5, 3)
    tried = ["", "ab", "aaa", "bbbb", "aaa?b", "?baaa", "bb?bb"]
    expected = [sum(matches(one, text) for one in detectors) for text in tried]
    assert_array_equal(model.detector_counts(tried), expected)


def test_worked_examples():
    own = ["00000", "01101", "11011"]
    for matching, n_detectors, count in [("contiguous", 10, 4), ("chunk", 15, 3)]:
        model = SequenceDetector(matching, 3).fit(own)
        assert (model.n_detectors_, model.detector_counts(["11111"])[0]) == (n_detectors, count)
        assert_allclose(model.score_samples(["11111"]), -math.log(1 + count))
    own, strings = ["0110", "1010", "1100"], np.array(every("01", 4))
    unmatched = strings[~SequenceDetector("r-chunk", 2).fit(own).match(strings)]
    assert set(unmatched) - set(own) == {"1110", "0100"}


def test_counts_stay_exact_past_64_bits():
    # Strings with no two zeros in a row are counted by the Fibonacci numbers.
    model = SequenceDetector("r-contiguous", 2, length=100, alphabet="1").fit(["0" * 100] * 2)
    assert model.n_detectors_ == 927_372_692_193_078_999_176
    assert model.detector_counts(["1" * 100])[0] == model.n_detectors_ - 2
    assert np.isfinite(model.score_samples(["1" * 100])).all()


def test_chances_of_the_next_symbol_sum_to_one(monkeypatch):
    monkeypatch.setattr("nonself.detectors.sequences.matching._RARITY_FORGIVEN", 0)
    model = SequenceDetector(r=3).fit(["abracadabra", "barbara", "card"])
    for context in ["", "a", "ab", "rr", "dab", "?"]:
        costs = model.symbol_scores([context + symbol for symbol in "abcdr?"])
        assert sum(np.exp(-cost[-1]) for cost in costs) == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("matching", RULES)
def test_a_foreign_stretch_in_a_long_trace_is_found_and_shown(matching, tmp_path):
    own, trace = sessions(150), ["open", "read", "close"] * 200
    attacked = [*trace[:300], "exec", "socket", *trace[300:]]
    model = SequenceDetector(matching, random_state=0).fit(own)
    assert not model.match(own).any()
    assert model.score_samples([attacked]) < model.score_samples([trace])
    assert model.predict([attacked])[0] == -1
    stretch = model.explain([attacked])[0][0]
    assert stretch.start <= 300 < 302 <= stretch.stop < stretch.start + 25
    assert "exec socket" in model.assess([attacked])["reasons"][0]

    rows = [attacked, [], ["stat"], *sessions(5, seed=1)]
    scores = model.score_samples(rows)
    assert_array_equal([model.score_samples([row])[0] for row in rows], scores)
    model.save(tmp_path / "model.nonself")
    copies = nonself.load(tmp_path / "model.nonself"), pickle.loads(pickle.dumps(model))
    for copy in (*copies, clone(model).fit(own)):
        assert_array_equal(copy.score_samples(rows), scores)
    assert len(model.assess([])["score"]) == 0


def test_every_way_to_hold_sequences_gives_the_same_scores():
    lists = sessions(40)
    texts = [" ".join(row) for row in lists]
    numbers = {"close": 1, "open": 2, "read": 3, "stat": 4, "write": 5}
    letters = ["".join(call[0] for call in row) for row in lists]
    expected = SequenceDetector().fit(lists).score_samples(lists)
    for rows in [
        texts,
        letters,
        [", ".join(row) for row in lists],
        [np.array([numbers[call] for call in row]) for row in lists],
        np.array(letters)[:, None],
        pd.Series(texts),
        pd.DataFrame({"calls": lists}),
        pl.DataFrame({"calls": lists}),
        pl.Series(letters),
    ]:
        assert_allclose(SequenceDetector().fit(rows).score_samples(rows), expected, rtol=1e-6)
    model = SequenceDetector(column="calls").fit(pd.DataFrame({"id": 1, "calls": texts}))
    assert_allclose(model.score_samples(pl.DataFrame({"CALLS": texts, "x": texts})), expected)
    assert_allclose(model.score_samples(lists), expected)
    assert model.score_samples([None, np.nan]).tolist() == [0, 0]


def test_the_false_alarm_rate_holds():
    model = SequenceDetector(false_alarm_rate=0.05).fit(sessions(1000))
    assert 0.01 < np.mean(model.predict(sessions(2000, seed=1)) < 0) < 0.075


def test_the_table_lists_the_shortest_strings_that_self_lacks():
    model = SequenceDetector(r=3).fit(["aabab", "bab"])
    assert [row["pattern"] for row in model.detector_table()] == ["bb", "aaa", "baa"]
    table = SequenceDetector("r-chunk", 2).fit(["ab", "aa"]).detector_table()
    assert table == [{"position": 0, "pattern": "b"}]


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({}, "abc", "list of sequences"),
        ({}, ["", None], "empty"),
        ({}, [110, 101], "as text"),
        ({}, [[["a"]], [["b"]]], "token"),
        ({}, pd.DataFrame({"a": ["x", "y"], "b": ["x", "y"]}), "column="),
        ({"matching": "fuzzy"}, ["ab", "ba"], "matching"),
        ({"r": 0}, ["ab", "ba"], "r must"),
        ({"r": 65}, ["ab", "ba"], "at most 64"),
        ({"matching": "r-chunk", "r": 3}, ["ab", "ba"], "longest"),
    ],
)
def test_bad_input_is_named(settings, rows, message):
    with pytest.raises(InputError, match=message):
        SequenceDetector(**settings).fit(rows)


def test_a_damaged_automaton_is_refused(tmp_path):
    model = SequenceDetector("r-contiguous", 2).fit(["abba", "baab"])
    model.rule_.automaton.keys[-1] += 1000
    model.save(tmp_path / "model.nonself")
    with pytest.raises(nonself.ModelFileError):
        nonself.load(tmp_path / "model.nonself")


def test_english_is_told_from_tagalog(data_folder):
    table = pd.read_csv(data_folder / "sequences" / "languages.csv", keep_default_na=False)
    test = table[(table.split == "test") & table.language.isin(["english", "tagalog"])]
    model = SequenceDetector().fit(table.sequence[table.split == "train"])
    assert roc_auc_score(test.language == "english", model.score_samples(test.sequence)) > 0.92


def test_varied_sequences_get_shorter_windows_and_too_many_are_refused(monkeypatch):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefghij"), 200)) for _ in range(100)]
    assert SequenceDetector().fit(texts).r_ == 5
    monkeypatch.setattr("nonself.detectors.sequences.detector._ENOUGH_WINDOWS", 500)
    bounded, told = (SequenceDetector(r=r, random_state=0).fit(texts) for r in ("auto", 3))
    assert bounded.r_ == 3
    assert (bounded.p_values(texts) == told.p_values(texts)).all()
    monkeypatch.setattr("nonself.detectors.sequences.detector.MAX_SYMBOLS", 19_999)
    with pytest.raises(InputError, match="20,000 symbols"):
        SequenceDetector().fit(texts)


@pytest.mark.parametrize("r", [1, 2, 5, 40])
def test_a_table_of_steps_gives_the_scores_of_the_walk(monkeypatch, r):
    rng = np.random.default_rng(r)
    texts = ["".join(rng.choice(list("aaabbcd"), rng.integers(30))) for _ in range(301)]
    model = SequenceDetector(r=r, random_state=0).fit(texts[:200])
    rows = [*texts, "abxab", "x", ""]
    walked = model.score_samples(rows)
    monkeypatch.setattr("nonself.detectors.sequences.matching._MANY_SYMBOLS", 0)
    assert model.score_samples(rows).tolist() == walked.tolist()

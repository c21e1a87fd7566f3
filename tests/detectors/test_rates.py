"""Table detectors hold a rate of 1% on rows that tie, repeat, cluster or follow each other."""

import numpy as np
import pytest
from scipy.signal import lfilter

from nonself import ImmuneDetector
from nonself.bayes import NetworkDetector
from nonself.detectors import NegativeSelection, NeuralDetector, PositiveSelection, VDetector
from nonself.maps import NSSOM

pytestmark = pytest.mark.filterwarnings("ignore:.*detectors")

N_NEW = 3_000


def yes_or_no(rng):
    return np.split(1.0 * (rng.random((400 + N_NEW, 8)) < rng.uniform(0.1, 0.5, 8)), [400])


def ratings(rng):
    moods = rng.normal(size=(1_000 + N_NEW, 1)) + rng.normal(size=(1_000 + N_NEW, 4))
    return np.split((3 + moods).round().clip(1, 5), [1_000])


def every_row_twice(rng):
    rows, new = np.split(rng.normal(size=(500 + N_NEW, 6)), [500])
    return rng.permutation(rows.repeat(2, axis=0)), new


def groups_of_ten(rng):
    rows = rng.normal(size=(100 + N_NEW // 10, 6)).repeat(10, axis=0)
    return np.split(rows + rng.normal(0, 0.1, rows.shape), [1_000])


def sensors(rng):
    return np.split(lfilter([1], [1, -0.95], rng.normal(size=(6_200, 6)), axis=0)[200:], [1_500])


DETECTORS = {
    NegativeSelection: {"n_detectors": 200},
    VDetector: {"n_detectors": 100},
    PositiveSelection: {},
    NeuralDetector: {"n_steps": 50},
    NSSOM: {},
    NetworkDetector: {},
}
LIMITS = {yes_or_no: 1.5, ratings: 1.5, every_row_twice: 2, groups_of_ten: 2, sensors: 2}


@pytest.mark.parametrize("make", LIMITS, ids=lambda make: make.__name__)
@pytest.mark.parametrize("kind", DETECTORS, ids=lambda kind: kind.__name__)
def test_the_rate_holds(kind, make):
    rates = []
    for seed in range(4):
        rows, new = make(np.random.default_rng(seed))
        model = kind(**DETECTORS[kind], false_alarm_rate=0.01, random_state=seed).fit(rows)
        rates.append(100 * np.mean(model.predict(new) == -1))
    assert np.mean(rates) <= LIMITS[make]


@pytest.mark.parametrize("kind", [ImmuneDetector, PositiveSelection, NetworkDetector])
def test_a_column_made_with_the_same_seed_leaves_the_rate_as_chosen(kind):
    numbers, rates = np.random.default_rng(7).normal(size=(10_000, 4)), []
    for seed in range(4):
        table = np.column_stack([numbers, np.random.default_rng(seed).random(len(numbers))])
        model = kind(false_alarm_rate=0.05, random_state=seed).fit(table[:5_000])
        rates.append(np.mean(model.predict(table[5_000:]) == -1))
    assert np.mean(rates) == pytest.approx(0.05, abs=0.01)


def test_a_map_of_dependent_rows_keeps_its_threshold_through_a_lesson():
    rows, _ = sensors(np.random.default_rng(0))
    model = NSSOM(random_state=0).fit(rows)
    before = model.offset_
    assert model.teach(rows[:2] + 50, "leak").forget("leak").offset_ == before

"""What history finds in invented plants, and what it leaves alone."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from nonself import ImmuneDetector

N_ROWS, TRAINED = 6_000, 3_000
FAULT = slice(4_000, 4_200)


def works(seed=0):
    """Steady, slow, wandering, daily, related, on/off, nearly constant and counting columns."""
    rng = np.random.default_rng(seed)
    noise, rows = rng.normal(size=(8, N_ROWS)), np.arange(N_ROWS)
    slow = lfilter([1], [1, -0.95], noise[1])
    is_on = np.cumsum(rng.random(N_ROWS) < 0.01) % 2
    return {
        "steady": noise[0],
        "slow": slow,
        "twin": 2 * slow + 0.2 * noise[2],
        "wandering": noise[3].cumsum() + 0.05 * rows,
        "daily": 6 * np.sin(rows / 288 * 2 * np.pi) + noise[4],
        "pump": is_on,
        "flow": is_on * (50 + noise[5]),
        "valve": (np.convolve(rng.random(N_ROWS) < 0.003, np.ones(5), "same") > 0) * 1,
        "nearly": (0.2 * noise[6]).round(),
        "constant": np.ones(N_ROWS),
        "meter": 1e9 + (3 + 0.1 * noise[7]).cumsum(),
        "shift": rng.choice(["early", "late"], N_ROWS),
    }


def fit(table, n_rows=TRAINED, **settings):
    return ImmuneDetector(time="time", random_state=0, **settings).fit(table[:n_rows])


@pytest.fixture(scope="module")
def detector(timed):
    return fit(timed(works()))


@pytest.mark.parametrize("seed", range(3))
def test_a_normal_plant_keeps_to_the_rate(timed, seed):
    table = timed(works(seed))
    detector = fit(table)
    p_values = detector.p_values(table[TRAINED:])
    assert (p_values <= 0.01).mean() < 0.02
    assert 0.02 < (p_values <= 0.1).mean() < 0.15
    assert "daily cycle is expected of daily." in detector.notes_[0]
    assert detector.notes_[1].endswith("wandering, meter.")


def smoothed(cells):
    return lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], cells)


@pytest.mark.parametrize(
    ("column", "change", "words", "least"),
    [
        ("steady", lambda x: x + 1.2, "running high", 0.75),
        ("steady", lambda x: x * 2.5, "noisier", 0.6),
        ("steady", lambda x: x * 0.25, "quieter", 0.7),
        ("steady", smoothed, "quieter|pattern|running", 0.7),
        ("steady", lambda x: x * 0 + x[0], "frozen", 0.95),
        ("wandering", lambda x: x * 0 + x[0], "frozen", 0.95),
        ("daily", lambda x: -x, "time of day", 0.8),
        ("twin", lambda x: x + 1, "given the other columns", 0.9),
        ("flow", lambda x: 50 - x, "", 0.95),
        ("constant", lambda x: x + 0.01, "", 1),
        ("steady", lambda x: x * np.nan, "empty", 1),
    ],
)
def test_a_lasting_fault_is_found_and_explained(detector, timed, column, change, words, least):
    columns = works()
    columns[column][FAULT] = change(columns[column][FAULT])
    found = pl.DataFrame(
        {name: list(cells) for name, cells in detector.assess(timed(columns)[TRAINED:]).items()}
    )
    during = found[FAULT.start - TRAINED : FAULT.stop - TRAINED]
    assert (during["verdict"] != "normal").mean() >= least
    alarms = during.filter(pl.col("verdict") != "normal")
    assert alarms["reasons"].str.contains(f"{column} = [^;]*({words})").mean() > 0.7
    assert alarms["incident"].n_unique() <= 2
    assert (found[FAULT.stop - TRAINED + 60 :]["verdict"] != "normal").mean() < 0.02


def test_jumps_within_the_usual_range(detector, timed):
    columns, rows = works(), np.arange(3_100, N_ROWS, 300)
    columns["wandering"][rows] += 8
    assessed = detector.assess(timed(columns)[TRAINED:])
    for row in rows:
        reason = assessed["reasons"][row - TRAINED].parts[0]
        assert reason.column == "wandering"
        assert reason.expected == pytest.approx(columns["wandering"][row - 1], abs=4)
    assert (assessed["verdict"][rows - TRAINED + 3] == "normal").mean() > 0.7


def test_a_value_that_is_wrong_for_the_weekday(timed):
    rng, hours = np.random.default_rng(0), np.arange(24 * 7 * 6)
    is_busy = (hours // 24 % 7 < 5) & (abs(hours % 24 - 13) < 5)
    orders = 20 + 60 * is_busy + 3 * rng.normal(size=len(hours))
    sunday_noon = 24 * (7 * 5 + 6) + 12
    orders[sunday_noon] = 80
    table = timed({"orders": orders}, minutes=60)
    assessed = fit(table, 24 * 7 * 4).assess(table[24 * 7 * 4 :])
    (reason,) = assessed["reasons"][sunday_noon - 24 * 7 * 4].parts
    assert reason.expected == pytest.approx(20, abs=6)
    assert "time of the week" in reason.context
    assert (assessed["verdict"] != "normal").mean() < 0.03


def test_quiet_hours_are_held_to_their_own_noise(timed):
    hours = np.arange(24 * 40)
    orders = np.random.default_rng(0).poisson(5 + 100 * (abs(hours % 24 - 13) < 5))
    orders[nights := np.arange(24 * 30 + 2, len(hours), 48)] = 27  # two deviations by day
    table = timed({"orders": orders}, minutes=60)
    assert (fit(table, 24 * 30).predict(table[24 * 30 :])[nights - 24 * 30] < 0).all()


@pytest.mark.parametrize("period", [50, 37.3])
def test_a_period_of_its_own_in_rows_with_no_time(period):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4_000, 2))
    rows[:, 0] += 8 * np.sin(np.arange(4_000) / period * 2 * np.pi)
    detector = ImmuneDetector(time=True).fit(rows[:2_000])
    assert f"cycle of {period}" in detector.notes_[0]
    later = rows[2_013:].copy()  # where the cycle stands is not known
    later[1_500:1_520, 0] *= -1
    alarms = detector.predict(later) < 0
    assert alarms[:1_500].mean() < 0.02 and alarms[1_500:1_520].mean() > 0.7


def test_a_tank_that_fills_at_its_own_pace_has_no_cycle_to_keep(timed):
    rng, level, is_on, rows = np.random.default_rng(0), 3.0, 0, []
    for demand in rng.normal(0.1, 0.005, N_ROWS):
        is_on = int(level < 1.5 or (is_on and level < 4.5))
        level += 0.25 * is_on - demand
        rows.append((level, is_on, is_on * rng.normal(40, 0.5)))
    table = timed(np.array(rows))
    detector = fit(table)
    assert not detector.notes_
    assert (detector.predict(table[TRAINED:]) < 0).mean() < 0.02


def test_silence_but_not_nights_or_a_clock_change(timed):
    steps = np.arange(24 * 6 * 40)
    steps = steps[steps // 6 % 24 < 10]
    values = np.random.default_rng(0).normal(size=(len(steps), 2))
    by_day = timed(values, minutes=10, rows=steps)
    assert (fit(by_day, 1_200).predict(by_day[1_200:])[::60] == 1).mean() > 0.9

    steps = np.arange(len(values))
    sunday, tuesday = 6 * (24 * 13 + 2), 6 * (24 * 15 + 2)
    table = timed(values, minutes=10, rows=steps + 6 * (steps >= sunday) + 6 * (steps >= tuesday))
    reasons = fit(table, 1_200).assess(table[1_200:])["reasons"]
    assert [row + 1_200 for row, text in enumerate(reasons) if "silent" in text] == [tuesday]
    assert "silent for 70 min (expected a row every 10 min)" in reasons[tuesday - 1_200]


def test_scan_finds_the_faults_that_it_learns_from(timed):
    columns = works()
    columns["steady"][1_000:1_400] += 4
    columns["slow"][3_000:3_100] = columns["slow"][3_000]
    columns["wandering"][spikes := np.arange(3_500, N_ROWS, 250)] += 10
    alarms = ImmuneDetector(time="time").scan(timed(columns))["verdict"] != "normal"
    assert alarms[1_000:1_400].mean() > 0.95 and alarms[3_000:3_100].mean() > 0.9
    assert alarms[spikes].all()
    assert alarms[np.r_[:1_000, 1_450:3_000]].mean() < 0.02
    clean = ImmuneDetector(time="time").scan(timed(works(1)))["verdict"] != "normal"
    assert clean.mean() < 0.02


def fleet(timed, n_machines=30, n_steps=300):
    """Machines whose levels lie a hundred of their deviations apart, and whose noise differs."""
    rng = np.random.default_rng(0)
    levels, scales = rng.normal(500, 100, (n_machines, 3)), rng.lognormal(0, 0.7, (n_machines, 3))
    values = levels + scales * rng.normal(size=(n_steps, n_machines, 3))
    who, steps = np.tile(np.arange(n_machines), n_steps), np.arange(n_steps).repeat(n_machines)
    table = timed(values.reshape(-1, 3), rows=steps)
    return table.with_columns(machine=pl.Series(who), step=pl.Series(steps)), scales


def test_each_entity_has_its_own_baseline_and_newcomers_borrow(timed):
    table, scales = fleet(timed)
    machine, step = pl.col("machine"), pl.col("step")
    is_rare = (machine == 1) & (step < 145)
    train = table.filter(step < 150, machine < 25, ~is_rare).drop("step")
    detector = fit(train, train.height, entity="machine")
    later = table.filter(step >= 150)
    alarms = later.with_columns(alarm=detector.predict(later) < 0)
    for some in (machine < 25, machine >= 25, machine == 1):
        assert alarms.filter(some)["alarm"].mean() < 0.025
    for faulty in (3, 27):
        is_fault = (machine == faulty) & step.is_between(250, 280)
        moved = later.with_columns(pl.col("column_0") + is_fault * 3 * scales[faulty, 0])
        found = detector.incidents(moved)
        worst = found["rows"].argmax()
        assert (found["entity"][worst], found["rows"][worst] > 25) == (str(faulty), True)


def test_an_entity_without_time_has_its_baseline_and_no_history(timed):
    table = fleet(timed)[0].drop("time", "step")
    detector = ImmuneDetector(entity="machine", random_state=0).fit(table[:6_000])
    swapped = table[6_000:6_030].with_columns(pl.col("machine").reverse())
    assert (detector.predict(swapped) < 0).all()
    assert not detector.is_ordered
    assert len(detector.incidents(swapped)["entity"]) == 30

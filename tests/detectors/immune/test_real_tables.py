"""Kinds of table on which a detector is apt to go blind, or to alarm on everything."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from nonself import ImmuneDetector

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(rows, seed=0):
    return ImmuneDetector(random_state=seed).fit(rows)


def flagged(model, rows):
    return np.mean(model.predict(rows) == -1)


def named_first(model, rows, column):
    return np.mean([reasons[0].column == column for reasons in model.explain(rows)])


def numbers(rng, n_rows, width=3):
    return pd.DataFrame(rng.normal(size=(n_rows, width))).add_prefix("x")


def labels(rng, n_values, n_rows):
    return np.char.add("s", rng.integers(n_values, size=n_rows).astype(str))


def test_a_random_category_does_not_hide_the_faults_of_the_pumps(rng):
    table = pd.read_csv(EXAMPLES / "pumps-labelled.csv").assign(site=labels(rng, 50, 300))
    is_fault = table.pop("label") != "normal"
    assert flagged(fitted(table[~is_fault][::2]), table[is_fault]) >= 0.85


def test_categories_of_a_few_rows_each_keep_the_rate(rng):
    def table(n_rows):
        return numbers(rng, n_rows).assign(site=labels(rng, 500, n_rows))

    assert np.mean([flagged(fitted(table(3000)), table(10_000)) for _ in range(5)]) < 0.0125


@pytest.mark.parametrize("n_values", [20, 200, 500])
def test_an_unrelated_category_does_not_hide_a_bad_cell(rng, n_values):
    model = fitted(numbers(rng, 3000).assign(site=labels(rng, n_values, 3000)))
    new = numbers(rng, 2000).assign(site=labels(rng, n_values, 2000))
    assert flagged(model, new) < 0.02
    assert flagged(model, new.assign(x1=8)) >= 0.95
    assert named_first(model, new[:100].assign(x1=8), "x1") >= 0.95


def shops(rng, n_rows, levels):
    shop = rng.integers(len(levels), size=n_rows)
    orders = (levels[shop] * rng.normal(1, 0.05, n_rows)).round()
    return numbers(rng, n_rows, 2).assign(shop=np.char.add("s", shop.astype(str)), orders=orders)


@pytest.mark.parametrize("order", [[], ["shop"], ["orders"], ["shop", "orders"], ["shop", "x0"]])
@pytest.mark.parametrize("levels", [np.linspace(50, 1000, 90), np.geomspace(30, 9000, 90)])
@pytest.mark.thorough(every=3)
def test_each_shop_has_its_own_level_however_the_rows_are_sorted(rng, levels, order):
    model, new = fitted(shops(rng, 3000, levels).sort_values(order)), shops(rng, 2000, levels)
    fallen = new[:300].assign(orders=(0.2 * new.orders).round())
    assert not model.notes_
    assert 0.003 < flagged(model, new) < 0.02
    assert flagged(model, fallen) >= 0.95
    assert named_first(model, fallen, "orders") >= 0.95
    reason = model.explain(fallen[:1])[0][0]
    assert reason.expected == pytest.approx(levels[int(fallen.shop[0][1:])], rel=0.1)
    assert reason.context == f"where shop is {fallen.shop[0]}"


def test_many_small_shops_keep_their_levels_and_gaps_still_alarm(rng):
    levels = rng.lognormal(7, 1, 1500)
    table, new = (shops(rng, n_rows, levels)[["shop", "orders"]] for n_rows in (24_000, 500))
    model = fitted(table.sort_values("shop", kind="stable"))
    assert flagged(model, new) < 0.02
    assert flagged(model, new.assign(orders=0.2 * new.orders)) >= 0.95
    assert flagged(fitted(table), new.assign(orders=np.nan)) == 1


@pytest.mark.parametrize("width", [200, 500])
def test_one_bad_cell_or_one_broken_pair_shows_among_hundreds(rng, width):
    table = numbers(rng, 2000, width)
    table["x9"] = table.x150 + 0.1 * table.x9
    model, new = fitted(table[:1000]), table[1000:]
    assert flagged(model, new) < 0.025
    assert flagged(model, new.assign(x77=10)) >= 0.95
    assert named_first(model, new[:50].assign(x77=10), "x77") >= 0.95
    assert flagged(model, new.assign(x9=-new.x9)) >= 0.7
    assert flagged(model, new.assign(x9=new.x9 + 1)) >= 0.95


def test_a_city_in_the_wrong_country_shows(rng):
    city = rng.integers(120, size=4000)
    table = numbers(rng, 4000, 2).assign(
        city=[f"c{at}" for at in city], land=[f"l{at % 30}" for at in city]
    )
    model, new = fitted(table[:3000]), table[3000:]
    assert flagged(model, new) < 0.02
    assert flagged(model, new.assign(land=[f"l{(at + 1) % 30}" for at in city[3000:]])) >= 0.95


@pytest.mark.parametrize("spell", [np.asarray, lambda rows: np.char.add("v", rows.astype(str))])
@pytest.mark.parametrize(("shape", "n_values"), [((400, 8), 2), ((1000, 4), 5)])
def test_the_rate_holds_on_a_few_discrete_columns(rng, shape, n_values, spell):
    new = spell(rng.integers(n_values, size=(3000, shape[1])))
    rates = [flagged(fitted(spell(rng.integers(n_values, size=shape)), s), new) for s in range(8)]
    assert np.mean(rates) <= 0.015


def repeated(rng, kind):
    rows = rng.normal(size=(1500, 5))
    clumps = rows[:200].repeat(10, axis=0) + rng.normal(0, 0.05, (2000, 5))
    return {
        "twice": np.tile(rows, (2, 1)),
        "thrice, rounded and shuffled": rng.permutation(np.tile(rows.round(2), (3, 1))),
        "resampled": rows[rng.integers(1500, size=3000)],
        "groups": clumps,
        "shuffled groups": rng.permutation(clumps),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["twice", "thrice, rounded and shuffled", "resampled", "groups", "shuffled groups"]
)
def test_copies_and_groups_do_not_vouch_for_each_other(rng, kind):
    models = [fitted(repeated(rng, kind), seed) for seed in range(3)]
    new = rng.normal(size=(3000, 5)).round(2 if "rounded" in kind else 15)
    assert np.mean([flagged(model, new) for model in models]) <= 0.02
    assert flagged(models[0], new + 9 * np.eye(5)[2]) > 0.9


def test_new_batches_with_new_names_are_no_alarm(rng):
    def batches(first):
        rows = rng.normal(size=(300, 4)).repeat(10, axis=0) + rng.normal(0, 0.1, (3000, 4))
        names = np.char.add("b", np.arange(first, first + 300).astype(str)).repeat(10)
        return pd.DataFrame(rows).add_prefix("x").assign(batch=names)

    model = fitted(batches(0))
    assert np.mean([flagged(model, batches(1000)) for _ in range(4)]) <= 0.025


@pytest.mark.parametrize("update", [slice(0, 2000), slice(1000, 3000), slice(1800, 3000)])
def test_an_update_may_overlap_the_fit(rng, update):
    rows = rng.normal(size=(8000, 6))
    assert flagged(fitted(rows[:2000]).partial_fit(rows[update]), rows[3000:]) <= 0.02


def sensors(rng, likeness, n_rows=9000):
    noise = rng.normal(size=(n_rows + 500, 8)) * np.sqrt(1 - likeness**2)
    return lfilter([1], [1, -likeness], noise, axis=0)[500:]


@pytest.mark.parametrize(("likeness", "most"), [(0.9, 0.02), (0.95, 0.02), (0.99, 0.04)])
@pytest.mark.thorough(every=3)
def test_the_rate_holds_on_later_readings_of_steady_sensors(rng, likeness, most):
    runs = [sensors(rng, likeness) for _ in range(4)]
    models = [fitted(run[:3000]) for run in runs]
    assert np.mean([flagged(m, run[3000:]) for m, run in zip(models, runs, strict=True)]) <= most
    assert flagged(models[0], runs[0][3000:] + 10 * np.eye(8)[0]) > 0.9
    assert "resemble their neighbours" in models[0].notes_[0]


def test_interleaved_machines_and_a_running_total_are_seen_through(rng):
    rows = np.stack([sensors(rng, 0.95, 3000) for _ in range(3)], axis=1).reshape(-1, 8)
    table = pd.DataFrame(rows).add_prefix("x").assign(machine=["a", "b", "c"] * 3000)
    assert flagged(fitted(table[:4500]), table[4500:]) <= 0.03
    table = pd.DataFrame(sensors(rng, 0.9)).add_prefix("x").assign(used=rng.random(9000).cumsum())
    assert flagged(fitted(table[:3000]), table[3000:]) <= 0.03


def test_sorting_independent_rows_loses_nothing(rng):
    table = numbers(rng, 3000, 4).assign(kind=labels(rng, 5, 3000))
    table["x1"] = table.x0 + 0.02 * table.x1
    table["x2"] += 3 * table.kind.str[1].astype(int)
    for order in (["x0"], ["x2"], ["kind"], ["kind", "x0"]):
        model = fitted(table[:2000].sort_values(order))
        assert not model.notes_
        assert flagged(model, table[2000:].assign(x3=5)) > 0.9
    overlapping = pd.concat([table[:500], table[:150]]).sort_values("x0")
    assert not any("neighbours" in note for note in fitted(overlapping).notes_)


@pytest.mark.parametrize("width", [3, 60])
def test_an_empty_cell_alarms_only_where_none_was_empty(rng, width):
    table = numbers(rng, 3000, width).assign(site=labels(rng, 3, 3000))
    table.loc[rng.random(3000) < 0.05, "x0"] = np.nan
    model, new = fitted(table[:1000]), table[1000:]
    assert flagged(model, new.assign(x0=np.nan)) < 0.02
    for column in ("x1", "site"):
        emptied = new[:100].assign(**{column: np.nan})
        assert flagged(model, emptied) == 1
        assert str(model.explain(emptied)[0][0]).startswith(f"{column} = empty")
    assert flagged(model, new[:1].map(lambda _: np.nan)) == 1


@pytest.mark.parametrize("code", [-9999, 999.9, 65535])
def test_a_placeholder_is_reported_and_hides_nothing(rng, code):
    table = numbers(rng, 4000)
    table.loc[rng.random(4000) < 0.02, "x0"] = code
    model, new = fitted(table[:3000]), table[3000:]
    assert model.notes_[0].startswith(f"{code} in x0")
    assert flagged(model, new.assign(x0=code)) < 0.02
    assert min(flagged(model, new.assign(x0=cell)) for cell in (8, -8)) >= 0.95


def gross(rng, n_rows, width, kind):
    if kind == "one cell":
        sizes = rng.uniform(12, 60, (n_rows, 1)) * rng.choice([-1, 1], (n_rows, 1))
        return (
            rng.normal(size=(n_rows, width))
            + sizes * np.eye(width)[rng.integers(width, size=n_rows)]
        )
    return (
        rng.normal(0, 10, (n_rows, width))
        if kind == "wide"
        else rng.uniform(-50, 50, (n_rows, width))
    )


@pytest.mark.parametrize("kind", ["wide", "even", "one cell"])
@pytest.mark.parametrize(("n_rows", "width"), [(1000, 2), (500, 4), (3000, 3), (2000, 12)])
def test_gross_training_rows_are_set_aside(rng, n_rows, width, kind):
    rows = np.vstack([rng.normal(size=(n_rows, width)), gross(rng, n_rows // 50, width, kind)])
    model, new = fitted(rng.permutation(rows)), rng.normal(size=(2000, width))
    assert model.notes_[0].startswith("Set aside")
    assert flagged(model, new) < 0.025
    new[:, 1] = 10
    assert flagged(model, new) >= 0.9


HEAVY = {
    "pareto": lambda rng, shape: rng.pareto(1.5, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "sparse": lambda rng, shape: rng.random((shape[0], 20)) < 0.05,
}


@pytest.mark.parametrize("kind", HEAVY)
def test_heavy_tails_and_sparse_columns_are_normal(rng, kind):
    rows, new = HEAVY[kind](rng, (3000, 4)), HEAVY[kind](rng, (5000, 4))
    model = fitted(rows)
    assert not model.notes_
    assert flagged(model, new) < 0.02
    assert np.mean(model.scan(rows)["verdict"] != "normal") <= 0.02


@pytest.mark.parametrize("kind", ["wide", "even", "one cell"])
@pytest.mark.parametrize("n_gross", [300, 600])
def test_a_scan_finds_gross_rows_that_are_many(rng, n_gross, kind):
    rows = np.vstack([gross(rng, n_gross, 4, kind), rng.normal(size=(3000 - n_gross, 4))])
    order = rng.permutation(3000)
    alarms = ImmuneDetector(random_state=0).scan(rows[order])["verdict"] != "normal"
    assert alarms[order < n_gross].mean() >= 0.9
    assert alarms[order >= n_gross].mean() < 0.025


def test_a_far_cluster_is_named_and_is_flagged_only_by_a_scan(rng):
    rows = rng.normal(size=(3000, 4))
    rows[::12, 2] += 12
    model = ImmuneDetector(random_state=0)
    assert np.mean(model.scan(rows)["verdict"][::12] != "normal") > 0.9
    assert "distinct group of 250 rows" in model.notes_[0]
    assert flagged(model.fit(rows), rng.normal(size=(500, 4)) + 12 * np.eye(4)[2]) < 0.1


@pytest.mark.parametrize(
    ("width", "size", "noise", "useless"),
    [
        (3, 10, 0.05, None),
        (8, 10, 0.3, None),
        (20, 3, 0.5, None),
        (8, 10, 0.1, "text"),
        (8, 10, 0.1, "number"),
    ],
)
def test_unnamed_groups_in_any_order_keep_the_rate(rng, width, size, noise, useless):
    def specimens(count, size):
        rows = rng.normal(size=(count, width)).repeat(size, axis=0)
        table = pd.DataFrame(rng.permutation(rng.normal(rows, noise))).add_prefix("x")
        extras = {
            "text": rng.choice(list("abcde"), len(rows)),
            "number": rng.normal(size=len(rows)),
        }
        return table.assign(extra=extras[useless]) if useless else table

    models, new = [fitted(specimens(250, size), seed) for seed in range(3)], specimens(2000, 1)
    assert np.mean([flagged(model, new) for model in models]) <= 0.02
    assert flagged(models[0], new.assign(x0=12)) > 0.9


def test_a_relation_that_only_the_whole_table_shows_keeps_the_rate(data_folder):
    with np.load(data_folder / "wild" / "ovr_batch-4143_part-2_i1617.npz") as arrays:
        train, normal = arrays["train"], arrays["test"][arrays["y"] == 0]
    assert max(flagged(fitted(train, seed), normal) for seed in range(4)) < 0.03


def test_a_scan_whose_folds_are_ample_keeps_the_rate_on_its_own_rows_and_on_new_ones(monkeypatch):
    monkeypatch.setattr("nonself.detectors.immune.portrait._MOST_CELLS", 0)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 8)) + rng.normal(0, 0.1, (20_000, 8))
    rows[:10, 0] += 3
    model = ImmuneDetector(0.05, random_state=0)
    alarms = model.scan(rows[:10_000])["verdict"] != "normal"
    assert alarms[:10].all()
    assert alarms.mean() == pytest.approx(0.05, abs=0.01)
    assert np.mean(model.predict(rows[10_000:]) == -1) == pytest.approx(0.05, abs=0.01)

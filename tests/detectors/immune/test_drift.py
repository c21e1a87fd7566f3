import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from nonself import ImmuneDetector


def around(centre, n_rows, seed):
    return np.random.default_rng(seed).normal(centre, size=(n_rows, 4))


def flagged(model, centre):
    return (model.predict(around(centre, 4000, 999)) == -1).mean()


def test_new_normal_is_absorbed_old_normal_ages_out_and_lessons_stay():
    model = ImmuneDetector(random_state=0).fit(around(0, 1500, 0)).teach(around(-20, 8, 1), "leak")
    assert flagged(model, 10) == 1
    model.partial_fit(around(10, 1000, 2))
    assert max(flagged(model, 0), flagged(model, 10)) < 0.03
    for seed in (3, 4):
        model.partial_fit(around(10, 1000, seed))
    assert flagged(model, 0) == 1
    assert 0.004 < flagged(model, 10) < 0.018
    assert (model.diagnose(around(-20, 100, 5)) == "leak").mean() > 0.9


def test_memory_stays_bounded_and_a_cluster_that_recurs_keeps_its_cells():
    model = ImmuneDetector(random_state=0, lifespan=30_000)
    model.partial_fit(np.vstack([around(0, 5000, 0), around(12, 10, 1) / 10 + 10]))
    for seed in range(2, 8):
        model.partial_fit(
            np.vstack([around(0, 12_000, seed), around(12, seed % 2, seed) / 10 + 10])
        )
        assert len(model.reference_.rows) <= 10_000 + model.n_cells
    assert (model.predict(around(12, 100, 9) / 10 + 10) == 1).mean() > 0.8
    assert 0.005 < flagged(model, 0) < 0.016


def test_an_update_learns_new_categories():
    table = pd.DataFrame(around(0, 600, 0), columns=list("abcd"))
    model = ImmuneDetector(random_state=0).fit(table[:300].assign(site=["north", "south"] * 150))
    model.partial_fit(table[300:500].assign(site="east"))
    assert (model.predict(table[500:].assign(site="east")) == -1).mean() < 0.06
    assert (model.predict(table[500:].assign(site="west")) == -1).all()


def test_drift_names_the_columns_that_moved_and_no_others():
    def table(seed):
        sites = np.random.default_rng(seed).choice(["north", "south"], 2000)
        return pd.DataFrame(around(0, 2000, seed), columns=list("abcd")).assign(site=sites)

    model, new = ImmuneDetector(random_state=0).fit(table(0)), table(1)
    assert model.drift(new) == model.drift(new[:3]) == []
    shifts = model.drift(new.assign(b=new.b + 2, c=new.c.where(new.c > -0.5), site="north"))
    assert_array_equal([shift.column for shift in shifts], ["b", "site", "c"])
    assert shifts[1].now == "100% north"

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu

from nonself import workflows
from nonself.workflows.measures import measure_incidents
from nonself.workflows.peers import HotellingPeer

pytestmark = pytest.mark.usefixtures("examples", "small_forest")


def test_the_figures_are_those_of_the_held_out_rows(run):
    options = "--split", "random", "-o", "s.csv", "--report", "r.html", "--json"
    summary = run("evaluate", "pumps-labelled.csv", *options)
    summary, scored = summary.json, pl.read_csv("s.csv")
    assert list(summary["results"]) == ["ImmuneDetector", "Isolation Forest", "Nearest neighbours"]
    assert (summary["learned_from"], scored.height) == (142, 158)
    assert summary["abnormal_labels"] == {"leak": 6, "bearing": 6, "blockage": 4}
    assert summary["columns"]["label"] == "label"
    normal, abnormal = scored.filter(label="normal"), scored.filter(pl.col("label") != "normal")
    wins = mannwhitneyu(abnormal["score"], normal["score"]).statistic
    ranked = scored.sort("score", descending=True)["label"] != "normal"
    precisions = ranked.cum_sum() / pl.int_range(1, 159, eager=True)
    assert summary["results"]["ImmuneDetector"] == pytest.approx(
        {
            "auroc": wins / (142 * 16),
            "average_precision": precisions.filter(ranked).mean(),
            "false_alarm_rate": (normal["verdict"] != "normal").mean(),
            "detection_rate": (abnormal["verdict"] != "normal").mean(),
        }
    )


def test_labels_match_whatever_their_spelling(run):
    table = pl.read_csv("pumps-labelled.csv").drop("date")
    spellings = pl.Series(["0", "0.0", " 0"] * 100)
    codes = pl.when(label="normal").then(spellings).when(label="leak").then(pl.lit("1"))
    table.with_columns(label=codes).rename({"label": "Fault "}).write_csv("coded.csv")
    summary = run("evaluate", "coded.csv", "--label", "fault", "--normal", 0, "--json").json
    counts = [summary[name] for name in ("learned_from", "held_out_abnormal", "unlabelled")]
    assert counts == [142, 6, 10]


def test_another_method_and_several_normal_labels(run):
    options = "--method", "positive", "--normal", "normal", "--normal", "LEAK", "--split", "random"
    printed = run("evaluate", "pumps-labelled.csv", *options).out
    assert "145 normal and 10 abnormal rows" in printed and "PositiveSelection" in printed


def test_sequences(run):
    visits = pl.concat([pl.read_csv(f"visits-{name}.csv") for name in ("normal", "new")])
    visits.with_columns(odd=pl.col("visit").is_in(["V127", "V135"])).write_csv("visits.csv")
    options = "--sequence", "events", "--label", "odd", "--normal", "FALSE", "--json"
    assert run("evaluate", "visits.csv", *options).json["results"]["SequenceDetector"]["auroc"] == 1


def test_labels_that_cannot_be_used(refuse):
    assert "'normal', 'blockage'" in refuse("evaluate", "pumps-labelled.csv", "--normal", "fine")
    assert "no column 'label'" in refuse("evaluate", "pumps-new.csv")
    both = "--label", "mode", "--normal", "low", "--normal", "high"
    assert "needs abnormal rows" in refuse("evaluate", "pumps-new.csv", *both)


def wandering_log():
    rng = np.random.default_rng(0)
    log = pl.DataFrame(rng.normal(size=(600, 3)).cumsum(axis=0), schema=list("abc"))
    is_fault = np.isin(np.arange(600) // 20, [5, 20, 25])
    days = np.datetime64("2024-01-01") + np.arange(600)
    return log.with_columns(
        pl.col("a") + pl.Series(500 * is_fault), day=days, label=np.where(is_fault, "bad", "normal")
    )


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_dated_rows_are_learned_from_earlier_and_tested_on_later(run, order):
    log = wandering_log()
    saved = {"newest first": log.reverse(), "shuffled": log.sample(600, shuffle=True, seed=0)}
    saved.get(order, log).write_csv("log.csv", date_format="%d/%m/%Y")
    summary = run("evaluate", "log.csv", "-o", "s.csv", "--json").json
    tested = pl.read_csv("s.csv")["day"].str.to_date("%d/%m/%Y").sort()
    assert (summary["split"], summary["learned_from"]) == ("time", 270)
    assert tested.equals(log["day"][290:])
    ours = summary["results"]["ImmuneDetector"]
    assert (ours["incidents"], ours["incidents_found"], ours["delay"]) == (2, 2, 0)
    assert "Hotelling's T²" in summary["results"]


def test_faults_that_all_come_early_are_still_tested():
    done = workflows.evaluate(wandering_log()[:390])
    assert done.abnormal == {"bad": 20} and "comes earlier" in done.split.summary


def test_incidents_are_counted_for_each_entity_with_no_point_adjustment():
    entities = np.array([0, 1] * 6)
    kinds = np.array([0, 0, 1, 0, 1, 1, 1, 1, 2, 0, 0, 0])
    raised = np.array([0, 1, 0, 0, 0, 0, 2, 0, 0, 0, 2, 3])
    assert measure_incidents(raised, kinds, entities) == {
        "incidents": 3,
        "incidents_found": 1,
        "false_incidents": 2,
        "delay": 2,
    }


def test_hotellings_peer_is_the_squared_mahalanobis_distance():
    from sklearn.covariance import EmpiricalCovariance

    rng = np.random.default_rng(0)
    normal, new = np.split(rng.normal(size=(320, 4)) @ rng.normal(size=(4, 4)), [300])
    expected = EmpiricalCovariance().fit(normal).mahalanobis(new)
    np.testing.assert_allclose(-HotellingPeer().fit(normal).score_samples(new), expected)


def test_undated_rows_are_split_in_time_only_if_they_resemble_their_neighbours():
    log = wandering_log().drop("day")
    shuffled = log.sample(600, shuffle=True, seed=0)
    splits = [
        workflows.evaluate(table).split.is_in_time
        for table in (log, shuffled, shuffled.sort("b"), shuffled.sort("label"))
    ]
    assert splits == [True, False, False, False]

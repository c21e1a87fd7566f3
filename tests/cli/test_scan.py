import numpy as np
import polars as pl
import pytest

import nonself
from nonself.stats import sampling


def write_rows(n_rows, n_abnormal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, 5))
    is_abnormal = rng.permutation(n_rows) < n_abnormal
    far = rng.normal(size=(n_abnormal, 5))
    values[is_abnormal] = 9 * far / np.linalg.norm(far, axis=1, keepdims=True)
    table = pl.DataFrame(values, schema=list("abcde"))
    table.write_csv("rows.csv")
    return table, is_abnormal


@pytest.mark.parametrize("most_rows", [200_000, 2_500], ids=["whole", "sampled"])
@pytest.mark.parametrize("n_abnormal", [0, 200])
def test_it_flags_no_fixed_share(run, monkeypatch, n_abnormal, most_rows):
    monkeypatch.setattr(sampling, "MOST_ROWS", most_rows)
    _, is_abnormal = write_rows(5_000, n_abnormal)
    assert "an estimate" in run("scan", "rows.csv", "-o", "s.csv").out
    flagged = (pl.read_csv("s.csv")["verdict"] != "normal").to_numpy()
    assert flagged[is_abnormal].sum() >= 0.95 * n_abnormal
    assert 0.003 < flagged[~is_abnormal].mean() < 0.025


def test_rows_that_a_long_table_lent_to_the_model_are_not_scored_against_themselves(
    run, monkeypatch, tmp_path
):
    monkeypatch.setattr(sampling, "MOST_ROWS", 500)
    table, _ = write_rows(1_500, 0)
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(table.iter_slices(400)):
        part.write_parquet(f"parts/{number}.parquet")
    run("scan", "parts", "-o", "s.csv", "--save-model", "m.nonself")

    draw = sampling.Reservoir(500, seed=0)
    draw.offer(sampling.take_census(table))
    rows = draw.wanted()
    expected = -nonself.load("m.nonself").score_samples(table)
    expected[rows] = nonself.ImmuneDetector(random_state=0).scan(table[rows])["score"]
    np.testing.assert_array_equal(pl.read_csv("s.csv")["score"], expected)


def test_the_example_and_its_report(run, examples, tmp_path):
    summary = run("scan", "pumps-labelled.csv", "--ignore", "label", "--report", "r.html", "--json")
    labels = pl.read_csv("pumps-labelled.csv")["label"]
    assert summary.json["rate_is_estimate"]
    assert [labels[row["row"] - 1] != "normal" for row in summary.json["top"]] == [True] * 10
    assert summary.json["top"][0]["ids"]["reading"] in (tmp_path / "r.html").read_text()


def test_a_wide_sample_holds_just_the_rows_that_the_detector_can_use(run, monkeypatch):
    monkeypatch.setattr("nonself.stats.sampling._FEWEST_ROWS", 10)
    monkeypatch.setattr("nonself.detectors.immune.portrait._FEWEST_ROWS", 200)
    monkeypatch.setattr("nonself.detectors.immune.portrait._MOST_CELLS", 1)
    values = np.random.default_rng(0).normal(size=(900, 3))
    values[::300, 0] = 40
    pl.DataFrame(values).write_csv("rows.csv")
    fit = "fit", "rows.csv", "-o", "model.nonself", "--json"
    assert 400 < run(*fit).json["rows_used"] < 500
    assert run(*fit, "--method", "positive").json["rows_used"] == 900
    found = run("scan", "rows.csv", "--top", 3, "--json").json
    assert (found["rows"], sorted(top["row"] for top in found["top"])) == (900, [1, 301, 601])

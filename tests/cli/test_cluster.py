"""Dask data frames and --scheduler, on worker processes that these tests start on loopback."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nonself
from nonself.base import partitions
from nonself.stats import sampling

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def parts(examples):
    """700 rows in 14 files, of which every other has its columns the other way round."""
    table = pl.concat([pl.read_csv(f"pumps-{name}.csv") for name in ("normal", "summer")])
    Path("parts").mkdir()
    for number, part in enumerate(table.iter_slices(50)):
        part.select(part.columns[:: (-1) ** number]).write_csv(f"parts/{number}.csv")
    return "parts"


@pytest.mark.parametrize(
    "command",
    [
        "fit parts -o out.nonself",
        "scan parts -o out.csv",
        "update pumps.nonself parts -o out.nonself",
    ],
)
@pytest.mark.thorough(every=3)
def test_commands_give_what_one_process_gives(run, model, parts, client, monkeypatch, command):
    monkeypatch.setattr(sampling, "MOST_ROWS", 300)
    output = Path(command.split()[-1])
    expected = run(*command.split()).out, output.read_bytes()
    output.unlink()
    shared = run(*command.split(), "--scheduler", client.scheduler.address)
    assert (shared.out, output.read_bytes()) == expected


def test_an_error_on_a_worker_names_the_file(refuse, model, parts, client):
    part = Path("parts/4.csv")
    part.write_text(part.read_text().rstrip().rpartition(",")[0] + ",broken\n")
    message = refuse("score", model, parts, "-o", "s.csv", "--scheduler", client.scheduler.address)
    assert "4.csv" in message and "row 51 has 'broken'" in message
    assert not list(Path().glob("*s.csv*.part")) and not Path("s.csv").exists()


def test_a_data_frame_fits_and_scores_as_in_one_process(examples, client, monkeypatch):
    table = pd.read_csv("pumps-normal.csv")
    spread = dd.from_pandas(table, npartitions=5)
    model = nonself.ImmuneDetector(random_state=0).fit(spread)
    expected = nonself.ImmuneDetector(random_state=0).fit(table).assess(table)
    for name, cells in model.assess(spread).items():
        np.testing.assert_array_equal(cells, expected[name])
    assert len(model.predict(spread[spread["speed"] < 0])) == 0

    monkeypatch.setattr(sampling, "MOST_ROWS", 150)
    cuts = (spread, dd.from_pandas(table, npartitions=2))
    first, second = (model.fit(cut).score_samples(table) for cut in cuts)
    np.testing.assert_array_equal(first, second)


def test_ordered_rows_are_not_scored_apart(examples, client):
    table = pd.read_csv("pumps-normal.csv")
    model = nonself.detectors.DendriticCells().fit(table)
    scores = model.score_samples(dd.from_pandas(table, npartitions=3))
    np.testing.assert_array_equal(scores, model.score_samples(table))


@pytest.mark.thorough
def test_a_worker_lost_under_a_data_frame(model, client, tmp_path):
    def die_once(piece):
        if piece.index[0] == 120 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return piece

    table, detector = pd.read_csv("pumps-summer.csv"), nonself.load(model)
    spread = dd.from_pandas(table, npartitions=10)
    scores = detector.score_samples(spread.map_partitions(die_once, meta=spread._meta))
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(scores, detector.score_samples(table))


def test_a_worker_lost_under_score_drops_and_doubles_no_row(run, model, parts, client, monkeypatch):
    run("score", model, parts, "-o", "expected.csv")
    client.wait_for_workers(2)
    map_in_order, killed = partitions.map_in_order, []

    def losing_a_worker(*arguments):
        for number, answer in enumerate(map_in_order(*arguments)):
            if number == 3:
                held = client.has_what()
                busiest = max(held, key=lambda worker: len(held[worker]))
                killed.append(client.run(os.getpid, workers=[busiest])[busiest])
                os.kill(killed[0], signal.SIGKILL)
            yield answer

    monkeypatch.setattr(partitions, "map_in_order", losing_a_worker)
    run("score", model, parts, "-o", "s.csv", "--scheduler", client.scheduler.address)
    assert killed
    assert Path("s.csv").read_text() == Path("expected.csv").read_text()


def test_a_scheduler_that_does_not_answer(refuse, model, monkeypatch):
    monkeypatch.setattr(partitions, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot reach" in refuse("score", model, "pumps-new.csv", "--scheduler", address)
        assert "a pipe" in refuse("score", model, "-", "--scheduler", address)

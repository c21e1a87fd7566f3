"""Tables in parts and through pipes, and runs that end badly."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from nonself.stats import sampling
from nonself.workflows import Findings

resource = pytest.importorskip("resource")


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir()}


def cut_into_parts(table, ending):
    Path("parts").mkdir()
    for number, part in enumerate(pl.read_csv(table).iter_slices(17)):
        part = part.select(reversed(part.columns)) if number % 2 else part
        getattr(part, f"write_{ending}")(f"parts/part{number}.{ending}")
    return "parts"


@contextmanager
def scoring_a_pipe(model, *options):
    command = [sys.executable, "-m", "nonself", "score", model, "-", *options]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    heed = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
    with subprocess.Popen(command, text=True, bufsize=1, preexec_fn=heed, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_of_parts_scores_as_the_whole_table(run, model, ending):
    whole = run("score", model, "pumps-summer.csv", "-o", "s.csv", "--json").json
    expected = pl.read_csv("s.csv")
    parts = cut_into_parts("pumps-summer.csv", ending)
    assert run("score", model, parts, "-o", "s.csv", "--json").json == whole
    assert pl.read_csv("s.csv").equals(expected)


def test_a_long_table_is_sampled_the_same_however_it_is_cut(run, examples, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 120)
    printed = run("fit", "pumps-normal.csv", "-o", "a.nonself").out
    assert "400 (a random sample of 120 was used)" in printed
    run("fit", cut_into_parts("pumps-normal.csv", "csv"), "-o", "b.nonself")
    assert Path("a.nonself").read_bytes() == Path("b.nonself").read_bytes()


def test_standard_input_is_answered_as_each_row_arrives(run, model):
    run("score", model, "pumps-new.csv", "-o", "s.csv")
    header, *rows = Path("pumps-new.csv").read_text().splitlines(keepends=True)
    with scoring_a_pipe(model) as process:
        process.stdin.write(header + rows[0])
        answers = [process.stdout.readline() for _ in range(2)]
        for row in rows[1:45]:
            process.stdin.write(row)
            answers.append(process.stdout.readline())
        rest, summary = process.communicate()
    assert (process.returncode, rest) == (0, "")
    assert pl.read_csv("".join(answers).encode()).equals(pl.read_csv("s.csv")[:45])
    assert "R0747" in summary


@pytest.mark.parametrize("killer", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.thorough(every=3)
def test_a_killed_run_leaves_the_old_output(model, killer):
    Path("s.csv").write_text("old")
    before = snapshot()
    header, rows = Path("pumps-new.csv").read_text().split("\n", 1)
    with scoring_a_pipe(model, "-o", "s.csv") as process:
        process.stdin.write(header + "\n")
        while not any(draft.stat().st_size for draft in Path().glob(".s.csv.*")):
            process.stdin.write(rows)
        process.send_signal(killer)
        assert process.wait(60) != 0
    assert Path("s.csv").read_text() == "old"
    assert snapshot() == before or killer == signal.SIGKILL


def test_an_interrupt_between_batches_removes_the_draft(run, model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = snapshot()
    monkeypatch.setattr(Findings, "_add_alarms", interrupt)
    run("score", model, "pumps-new.csv", "-o", "s.parquet", status=130)
    assert snapshot() == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"score pumps.nonself pumps-new.csv -o s.{end}" for end in ("csv", "xlsx", "parquet")),
        "score pumps.nonself pumps-new.csv --report r.html",
        "teach pumps.nonself pumps-confirmed.csv -o pumps.nonself",
    ],
)
def test_a_full_disk_leaves_every_file_as_it_was(run, refuse, model, command):
    run(*command.split())
    before, limits = snapshot(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000, limits[1]))
    try:
        message = refuse(*command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert command.split()[-1] in message and os.strerror(errno.EFBIG) in message
    assert snapshot() == before

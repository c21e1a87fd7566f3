"""Rows that come early must be those that two passes give, or else be taken back."""

import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nonself
from nonself import io
from nonself.io import reading
from nonself.workflows import Source

SURPRISES = ["", "n/a", "2.5", "007", "oops", '"1,234"', '"1,5"', "$5", "12 kg", "1e400", "#DIV/0!"]

pytestmark = pytest.mark.usefixtures("small_chunks")


def write(path, seed, n_surprises):
    rng = random.Random(seed)
    rows = [[f"r{n}", f"{rng.gauss(0, 9):.3f}", str(n), "", rng.choice("ab")] for n in range(900)]
    for row in rng.sample(rows, n_surprises):
        row[rng.randrange(1, 5)] = rng.choice(SURPRISES)
    path.write_text("id,x,n,void,kind\n" + "".join(",".join(row) + "\n" for row in rows))
    return path


def outcome(path, **options):
    notes, units, frames = [], {}, []
    try:
        for frame in io.read_batches(path, on_note=notes.append, units=units, **options):
            frames = [*frames, frame] if frame.width else []
    except nonself.InputError as error:
        return pl.DataFrame(), str(error)
    return pl.concat(frames), (sorted(notes), units)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.thorough(every=3)
def test_early_rows_end_as_those_of_two_passes(tmp_path, seed):
    path = write(tmp_path / "a.csv", seed, seed % 4)
    early, late = outcome(path, early=True), outcome(path)
    assert_frame_equal(early[0], late[0], check_exact=True)
    assert early[1] == late[1]


@pytest.mark.parametrize(("last", "n_passes"), [("5", 1), ("5.5", 2), ("005", 2)])
def test_a_sample_takes_a_second_pass_only_if_a_type_changes(tmp_path, monkeypatch, last, n_passes):
    path = write(tmp_path / "a.csv", 0, 0)
    path.write_text(path.read_text() + f"z,1.5,{last},,a\n")
    whole, passes, blocks = io.read_table(path), [], reading.text_blocks
    monkeypatch.setattr(reading, "text_blocks", lambda *given: passes.append(1) or blocks(*given))
    monkeypatch.setattr("nonself.stats.sampling.MOST_ROWS", 100)
    monkeypatch.setattr("nonself.io.guessing._DOUBTFUL_CELLS", 1_500)  # a third of the table
    sample = Source(path).sample(seed=0)
    assert (sample.n_rows, sample.frame.height, len(passes)) == (901, 100, n_passes)
    assert_frame_equal(sample.frame, whole[sample.rows])

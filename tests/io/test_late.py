"""A table that waits for its last column reads its input again, and notices a change there."""

import os
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nonself
from nonself import io
from nonself.io import waiting
from nonself.io.late import late_writer
from nonself.io.lines import side_by_side
from nonself.io.original import Original
from nonself.io.places import Bookmark, Place

TABLE = pl.DataFrame({"id": [f"é{n}" for n in range(600)], "n": range(600)})


@pytest.fixture(autouse=True)
def stored(monkeypatch, small_chunks):
    """All that waits on disk."""
    stored, store = [], waiting.Waiting._store
    monkeypatch.setattr(waiting, "_HELD_BYTES", 0)
    monkeypatch.setattr(waiting.Waiting, "_store", lambda *a: stored.append(a[1]) or store(*a))
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 700)
    return stored


def double(source, output, meanwhile=lambda: None):
    original, heights = Original(), []
    original.start(output)

    def last():
        meanwhile()
        return ([pl.Series("last", [at] * height)] for at, height in enumerate(heights))

    hooks = {"on_block": original.on_block, "on_again": original.on_again}
    with late_writer(output, None, ["last"], last) as write:
        for frame in io.read_batches(source, numbers=["n"], **hooks):
            heights.append(frame.height)
            write(original.rows(frame, frame.with_columns(twice=2 * pl.col("n"), last=0)))
    numbers = np.repeat(np.arange(len(heights)), heights)
    expected = TABLE.with_columns(twice=2 * pl.col("n"), last=numbers)
    assert_frame_equal(io.read_table(output), expected, check_dtypes=False)


@pytest.mark.parametrize("to", ["csv", "tsv", "parquet"])
@pytest.mark.parametrize("of", ["csv", "csv.gz", "parquet"])
def test_the_input_waits_on_disk_only_where_it_cannot_be_read_again(tmp_path, stored, of, to):
    io.write_table(TABLE, source := tmp_path / f"in.{of}")
    double(source, tmp_path / f"out.{to}")
    is_read_again = of in ("parquet", to)
    frames = [pl.read_ipc_stream(content) for content in stored if content.startswith(b"\xff" * 4)]
    assert frames
    cells = [cell for frame in frames for row in frame.rows() for cell in row]
    assert ("é300" in cells or "é300".encode() in b"".join(stored)) != is_read_again


@pytest.mark.parametrize("seed", range(3))
def test_what_waits_comes_back_in_order_from_wherever_it_was(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(waiting, "_HELD_BYTES", 200)
    rng = np.random.default_rng(seed)
    texts = [rng.bytes(size) for size in rng.integers(40, size=80)]
    (path := tmp_path / "in").write_bytes(b"".join(texts))
    starts = np.cumsum([0, *map(len, texts)]).tolist()
    with waiting.Waiting(tmp_path / "out") as queue:
        for text, start in zip(texts, starts, strict=False):
            queue.put(text, Place(path, start) if rng.random() < 0.5 else None)
        assert [queue.take() for _ in texts] == texts


def test_one_slow_read_of_the_input_does_not_hold_up_the_next(tmp_path, monkeypatch):
    (path := tmp_path / "in").write_bytes(b"ab")
    both, read = threading.Barrier(2, timeout=30), Bookmark.read
    monkeypatch.setattr(Bookmark, "read", lambda self: (both.wait(), read(self))[1])
    with waiting.Waiting(tmp_path / "out") as queue:
        queue.put(b"a", Place(path, 0))
        queue.put(b"b", Place(path, 1))
        assert queue.take() + queue.take() == b"ab"


def test_a_file_that_has_only_grown_is_still_good(tmp_path):
    io.write_table(TABLE, source := tmp_path / "in.csv")
    grown = source.read_bytes() + b"z,1\n"
    double(source, tmp_path / "out.csv", lambda: source.write_bytes(grown))


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_changed_input_is_refused_and_the_old_output_stays(tmp_path, ending, is_gone):
    io.write_table(TABLE, source := tmp_path / f"in.{ending}")
    (output := tmp_path / f"out.{ending}").write_text("old")

    def change():
        io.write_table(TABLE.with_columns(pl.col("n").replace(300, 301)), source)

    with pytest.raises(nonself.InputError, match="changed or moved"):
        double(source, output, source.unlink if is_gone else change)
    assert output.read_text() == "old"
    assert set(os.listdir(tmp_path)) <= {source.name, output.name}  # noqa: PTH208


@pytest.mark.parametrize("seed", range(5))
def test_lines_of_any_length_are_joined(seed):
    rng = np.random.default_rng(seed)
    pieces = ["a", "\x0b", "\x8a", '"\n"', "\t", "x" * 31]
    left, right = (
        ["".join(rng.choice(pieces, n)) for n in rng.integers(90, size=50)] for _ in "lr"
    )
    sides = ("".join(line + "\n" for line in side).encode() for side in (left, right))
    expected = "".join(f"{a},{b}\n" for a, b in zip(left, right, strict=True))
    assert bytes(side_by_side(*sides, 50, ",")).decode() == expected


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_no_batch_is_taken_once_a_parquet_file_has_failed(run_python):
    done = run_python("""
import pathlib, resource, time, numpy as np, polars as pl
from nonself.io.writing_parquet import write_parquet

def frames():
    while True:
        yield frame
        time.sleep(0.2)

frame = pl.DataFrame({"x": np.random.default_rng(0).random(400_000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, 1_000))
try:
    write_parquet(pathlib.Path("out.parquet"), coming := frames(), frame.schema)
except OSError as error:
    print(error.strerror, coming.gi_running)
""")
    assert done.stdout.strip() == "File too large False", done.stderr


@pytest.mark.parametrize("place", [0, 8_167, 20_000, 39_999])
def test_a_bookmark_notices_one_changed_byte_anywhere(tmp_path, place):
    text = bytearray(np.random.default_rng(0).bytes(40_000))
    (path := tmp_path / "in.csv").write_bytes(text)
    bookmark = Bookmark(Place(path, 0), bytes(text))
    assert bookmark.read() == text
    text[place] ^= 1
    path.write_bytes(text)
    with pytest.raises(nonself.InputError, match="changed or moved"):
        bookmark.read()

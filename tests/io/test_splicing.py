"""From Parquet to Parquet, the input's columns keep their types, and their pages are copied."""

import datetime as dt
import os
from decimal import Decimal
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import nonself
from nonself import io, workflows
from nonself.io import chunks, splicing
from nonself.io.footers import read_footer, write_footer
from nonself.io.late import background_writer, late_writer
from nonself.io.original import Original

N_ROWS = 900
PLAIN = {"x", "single", "large", "small", "unsigned", "flag", "text", "day", "sure"}


@pytest.fixture(autouse=True)
def small_files_count(monkeypatch):
    monkeypatch.setattr(chunks, "_LEAST_BYTES_TO_FOOTER", 0)
    monkeypatch.setattr(chunks, "_PIECE_BYTES", 1_000)
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 4_000)


@pytest.fixture
def copied(monkeypatch):
    """The input's names of the columns that were copied."""
    names, start = set(), splicing.Splice.__init__

    def watched(self, target, copies, late):
        names.update(copies.names.values())
        start(self, target, copies, late)

    monkeypatch.setattr(splicing.Splice, "__init__", watched)
    return names


def make(seed=0):
    rng, count = np.random.default_rng(seed), np.arange(N_ROWS)
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    times = [start + dt.timedelta(seconds=int(n)) for n in count]

    def holed(cells, dtype=None):
        return pa.array(cells, dtype, mask=rng.random(N_ROWS) < 0.1)

    table = pa.table(
        {
            "x": holed(rng.normal(size=N_ROWS)),
            "nested": [{"a": n, "b": [n] * (n % 3)} for n in range(N_ROWS)],
            "single": rng.normal(size=N_ROWS).astype("f4"),
            "large": holed(count + 10**17),
            "small": (count % 100 - 50).astype("i1"),
            "unsigned": (2**32 - 1 - count).astype("u4"),
            "flag": holed(count % 3 == 0),
            "text": holed([f"é{n % 40}" for n in count]),
            "kind": pa.array([f"k{n % 3}" for n in count]).dictionary_encode(),
            "money": pa.array([Decimal(int(n)) / 100 for n in count], pa.decimal128(20, 2)),
            "day": holed(count.astype("i4"), pa.date32()),
            "long day": pa.array(count * 86_400_000, pa.date64()),
            "when": pa.array(times, pa.timestamp("ns", "Europe/Paris")),
            "second": pa.array(times, pa.timestamp("s")),
            "clock": pa.array(count.astype("i4"), pa.time32("s")),
            "span": pa.array(count, pa.duration("s")),
        }
    )
    return table.append_column(pa.field("sure", pa.float64(), nullable=False), [count * 0.5])


def number(source, output, late=lambda rows: rows % 5, meanwhile=lambda: None):
    """Write `source` with a column that is known at once, and one that is known only after."""
    original, heights = Original(), [0]
    original.start(output)

    def fill():
        ends = np.cumsum(heights)
        for start, end in pairwise(ends):
            yield [pl.Series("late", late(np.arange(start, end)))]

    with late_writer(output, None, ["late"], fill) as write:
        numbers = ["x", "single", "large", "money"]
        for frame in io.read_batches(source, numbers=numbers, on_again=original.on_again):
            rows = pl.Series("row", np.arange(frame.height) + sum(heights))
            heights.append(frame.height)
            write(original.rows(frame, frame.with_columns(rows, late=pl.lit(0, pl.Int64))))
        meanwhile()
    rows = np.arange(sum(heights))
    expected = io.read_table(source).with_columns(row=rows, late=late(rows))
    assert_frame_equal(pl.read_parquet(output), expected, check_exact=True)
    assert_frame_equal(pl.from_arrow(pq.read_table(output)), expected, check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 130, "compression": "zstd", "write_page_index": True},
        {"use_dictionary": False, "compression": None, "data_page_version": "2.0"},
        {"dictionary_pagesize_limit": 100, "write_batch_size": 50, "data_page_size": 200},
        {"store_schema": False, "write_statistics": False, "write_page_checksum": True},
        {"use_deprecated_int96_timestamps": True},
        {"coerce_timestamps": "ms"},
        {"use_dictionary": False, "column_encoding": {"x": "BYTE_STREAM_SPLIT"}},
    ],
    ids=str,
)
def test_polars_and_arrow_read_every_cell_back(tmp_path, copied, options):
    pq.write_table(make(), tmp_path / "in.parquet", **options)
    number(tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert copied >= PLAIN


def test_a_file_that_is_not_worth_copying_keeps_its_types_too(tmp_path, copied, monkeypatch):
    monkeypatch.setattr(chunks, "_LEAST_BYTES_TO_FOOTER", 200)
    pq.write_table(make(), tmp_path / "in.parquet", row_group_size=10)
    number(tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert not copied


def test_parts_share_only_the_columns_that_they_store_alike(tmp_path, copied):
    (folder := tmp_path / "parts").mkdir()
    other = make(1).select([*reversed(make().column_names)])
    other = other.rename_columns({"text": "TEXT"})
    other = other.set_column(other.column_names.index("small"), "small", [[300] * N_ROWS])
    for at, table in enumerate([make(), make()[:0], other]):
        pq.write_table(table, folder / f"{at}.parquet", row_group_size=400)
    number(folder, tmp_path / "out.parquet")
    assert PLAIN - copied == {"text", "small"}


def test_statistics_still_find_the_rows(tmp_path):
    pq.write_table(make(), tmp_path / "in.parquet", row_group_size=100)
    number(tmp_path / "in.parquet", output := tmp_path / "out.parquet")
    wanted = 2**32 - 1 - 450
    assert pl.scan_parquet(output).filter(unsigned=wanted).collect()["row"].to_list() == [450]
    assert pq.read_table(output, filters=[("unsigned", "=", wanted)])["row"].to_pylist() == [450]


@pytest.mark.parametrize("is_large", [False, True])
def test_a_late_column_lies_in_its_group_unless_it_is_too_large(tmp_path, is_large):
    pq.write_table(make(), tmp_path / "in.parquet", row_group_size=450)
    step = 0x9E3779B97F4A7C1 if is_large else 0
    number(tmp_path / "in.parquet", tmp_path / "out.parquet", lambda rows: rows * step + rows % 12)
    footer = pq.read_metadata(tmp_path / "out.parquet")
    late, following = footer.row_group(0).column(footer.num_columns - 1), footer.row_group(1)
    assert (late.data_page_offset > following.column(0).data_page_offset) == is_large


def test_a_changed_input_is_refused_and_the_old_output_stays(tmp_path):
    pq.write_table(make(), source := tmp_path / "in.parquet", row_group_size=300)
    (output := tmp_path / "out.parquet").write_text("old")
    with pytest.raises(nonself.InputError, match="changed or moved"):
        number(source, output, meanwhile=lambda: pq.write_table(make(1), source))
    assert output.read_text() == "old"
    assert len(os.listdir(tmp_path)) == 2  # noqa: PTH208


@pytest.mark.parametrize("first", [None, 1.5])
def test_results_need_no_late_column_nor_a_type_at_first(tmp_path, first):
    pq.write_table(make(), source := tmp_path / "in.parquet")
    original, answers = Original(), []
    with background_writer(output := tmp_path / "out.parquet", None) as write:
        for frame in io.read_batches(source, on_again=original.on_again):
            answer = 2.5 if answers else first
            answers += [answer] * frame.height
            write(original.rows(frame, frame.with_columns(answer=pl.lit(answer))))
    expected = io.read_table(source).with_columns(answer=pl.Series(answers))
    assert_frame_equal(pl.read_parquet(output), expected)


def test_score_keeps_the_stored_types_and_gives_the_results_of_csv(tmp_path, copied):
    table = pl.from_arrow(make())["x", "single", "large", "small", "money", "text"]
    table.rename({"x": "score"}).write_parquet(
        source := tmp_path / "in.parquet", row_group_size=250
    )
    model = nonself.ImmuneDetector(0.05, random_state=0).fit(pl.read_parquet(source)[:300])
    for ending in ("parquet", "csv"):
        workflows.score(model, source, output=tmp_path / f"out.{ending}")
    scored = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(scored[:, :6], table.rename({"x": "input_score"}), check_exact=True)
    assert_frame_equal(scored, pl.read_csv(tmp_path / "out.csv", schema=scored.schema))
    assert scored["pattern"].count() and "score" in copied


def test_a_footer_is_written_as_it_was_read(tmp_path):
    pq.write_table(make(), path := tmp_path / "in.parquet", row_group_size=300)
    with path.open("rb") as file, (again := tmp_path / "footer").open("wb") as target:
        write_footer(target, read_footer(file))
    assert len(again.read_bytes()) > 1_000 and path.read_bytes().endswith(again.read_bytes())


@pytest.mark.parametrize("most_rows", [300, N_ROWS])
def test_a_scan_keeps_the_type_of_an_identifier_at_any_length(tmp_path, monkeypatch, most_rows):
    monkeypatch.setattr("nonself.stats.sampling.MOST_ROWS", most_rows)
    table = pl.from_arrow(make())["x", "single", "large"]
    table.write_parquet(source := tmp_path / "in.parquet")
    workflows.scan(source, output=tmp_path / "out.parquet", roles={"large": "identifier"})
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, :3], table, check_exact=True)

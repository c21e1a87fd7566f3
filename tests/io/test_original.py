"""An output that copies its input must hold what one that spells every cell again would."""

import csv
import datetime
import decimal
import gzip
import random

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import nonself
from nonself import io
from nonself.io import thrift
from nonself.io.formulas import may_need_shield, shield
from nonself.io.original import Original


def repeat(source, output, copies=True, between=lambda: None, **options):
    """Write `source` with two more columns. Give how many cells were copied."""
    original, n_rows, n_copied = Original(), 0, 0
    if copies:
        original.start(source, output)
    with io.table_writer(output) as write:
        for frame in io.read_batches(source, on_block=original.on_block, **options):
            row = pl.int_range(n_rows, n_rows + frame.height)
            remark = pl.when(row % 3 == 0).then(pl.lit('=a,"b"\nc'))
            rows = original.rows(frame, frame.with_columns(row=row, remark=remark))
            n_rows += frame.height
            n_copied += frame.height * (len(rows.names) - rows.frame.width)
            between()
            write(rows)
    return n_copied


def cells_of(path, numbers):
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ",", strict=True)
        return [row | {name: row[name] and float(row[name]) for name in numbers} for row in rows]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("nonself.io.sources.FIRST_CHUNK_BYTES", 900)
    monkeypatch.setattr("nonself.io.sources.CHUNK_BYTES", 100)


ODD_NUMBERS = ["", "n/a", "NaN", " 5", '"7.5"', '"1,200.5"', "(3)", "+inf", "1e3", "-", "\t2", "+4"]
ODD_TEXTS = [
    *("", "=1+1", '"=1+1"', "@x", "-a", "'=b", "-1.5", " a", "a ", '" a"', '""', "é", "\uff1dx"),
    *('"a,b"', '"a\nb"', '"a\n\nb"', '"a""b"', 'a"b', '="007"', '"\tx"', "\xa0=c", '"\n=d"'),
]


@pytest.mark.parametrize("seed", range(40))
def test_copied_lines_hold_the_same_cells(tmp_path, small_blocks, seed):
    rng = random.Random(seed)
    separator, ending = rng.choice([(",", ".csv")] * 4 + [("\t", ".tsv"), (";", ".csv")])
    rows = [[f"r{n}", f"{rng.gauss(0, 9):.2f}", str(n), rng.choice("ab")] for n in range(400)]
    for row in rng.sample(rows[60:], 12):
        at = rng.randrange(4)
        odd = rng.choice(ODD_NUMBERS if at in (1, 2) else ODD_TEXTS)
        row[at] = odd.replace(separator, "") if odd[:1] != '"' else odd
    lines = [separator.join(row) for row in [["id", "x", "n", "kind"], *rows]]
    lines[rng.randrange(60, 400)] += rng.choice(["", "\n", separator, "\n" + lines[0]])
    end = rng.choice(["\n", "\r\n"])
    content = (end.join(lines) + rng.choice(["", end])).encode()
    (source := tmp_path / "in.csv").write_bytes(
        gzip.compress(content) if seed % 7 == 0 else content
    )
    fast, slow = tmp_path / f"fast{ending}", tmp_path / f"slow{ending}"
    n_copied = repeat(source, fast, numbers=["x", "n"], decimal=".")
    assert repeat(source, slow, copies=False, numbers=["x", "n"], decimal=".") == 0
    assert cells_of(fast, "xn") == cells_of(slow, "xn")
    assert (n_copied > 100) == (separator != ";")


def test_no_formula_escapes_the_quick_look():
    rng, n_safe = random.Random(0), 0
    for _ in range(1_500):
        cells = ["".join(rng.choices("-+=@.1e%a\x0c", k=rng.randrange(4))) for _ in range(2)]
        if not may_need_shield(f"{cells[0]},{cells[1]}\n".encode(), ","):
            assert pl.select(shield(pl.lit(pl.Series(cells)))).to_series().to_list() == cells
            n_safe += 1
    assert n_safe > 300


def test_numbers_stay_as_they_were_typed(tmp_path):
    (source := tmp_path / "in.csv").write_text('title\n\nid,x\na,1.50\n"b,c",2.0\n')
    repeat(source, output := tmp_path / "out.csv", numbers=["x"])
    assert output.read_text() == 'id,x,row,remark\na,1.50,0,"\'=a,""b""\nc"\n"b,c",2.0,1,\n'


@pytest.mark.parametrize("cell", ["1,5", "1.234"])
def test_a_decimal_comma_is_not_copied(tmp_path, small_blocks, cell):
    (source := tmp_path / "in.tsv").write_text("id\tx\n" + f"a\t{cell}\n" * 300)
    assert repeat(source, tmp_path / "out.tsv", numbers=["x"], decimal=",") == 0


def every_type(n_rows, seed):
    rng = np.random.default_rng(seed)
    counts, holes = rng.integers(99, size=n_rows), rng.random(n_rows) < 0.1
    start = datetime.date(2020, 1, 1)
    columns = {
        "x": pa.array(np.where(counts < 5, np.nan, rng.normal(size=n_rows)), mask=holes),
        "list": pa.array([[n, n] for n in counts.tolist()]),
        "struct": pa.array([{"x": n, "b": {"c": "d"}} for n in counts.tolist()]),
        "single": pa.array(counts / 7, pa.float32()),
        "learned": pa.array(counts),
        "count": pa.array(counts, mask=holes),
        "small": pa.array(counts, pa.uint8()),
        "text": pa.array([f"é{n}" for n in counts], mask=holes),
        "kind": pa.array([f"k{n % 3}" for n in counts]).dictionary_encode(),
        "truth": pa.array(counts > 50),
        "day": pa.array([start + datetime.timedelta(n) for n in counts.tolist()]),
        "second": pa.array(counts, pa.timestamp("s")),
        "zoned": pa.array(counts, pa.timestamp("us", "Europe/Paris")),
        "offset": pa.array(counts, pa.timestamp("ms", "+05:30")),
        "span": pa.array(counts, pa.duration("s")),
        "money": pa.array([decimal.Decimal(n) / 4 for n in counts.tolist()], pa.decimal128(9, 2)),
        "nothing": pa.nulls(n_rows),
        "required": pa.array(counts / 3),
    }
    table = pa.table(columns)
    return table.cast(table.schema.set(17, pa.field("required", pa.float64(), nullable=False)))


WRITERS = {
    "default": parquet.write_table,
    "polars": lambda table, path: pl.DataFrame(table.drop("offset")).write_parquet(path),
    **{
        str(options): lambda table, path, options=options: parquet.write_table(
            table, path, row_group_size=3_100, **options
        )
        for options in (
            {"compression": "zstd", "data_page_version": "2.0", "data_page_size": 999},
            {"compression": "none", "use_dictionary": False, "write_statistics": False},
            {"write_page_index": True, "write_page_checksum": True, "store_schema": False},
            {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True},
            {"compression": "gzip", "bloom_filter_options": {"text": {"ndv": 99}}},
            {
                "compression": "lz4",
                "use_dictionary": False,
                "column_encoding": {"x": "BYTE_STREAM_SPLIT", "text": "DELTA_BYTE_ARRAY"},
            },
        )
    },
}


@pytest.mark.parametrize("n_parts", [1, 2])
@pytest.mark.parametrize("writer", WRITERS)
def test_copied_columns_hold_the_same_cells(tmp_path, monkeypatch, writer, n_parts):
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 18_000)
    (source := tmp_path / "parts").mkdir()
    for at in range(n_parts):
        WRITERS[writer](every_type(9_000, at), source / f"{at}.parquet")
    fast, slow = tmp_path / "fast.parquet", tmp_path / "slow.parquet"
    assert repeat(source, fast, numbers=["x", "learned"]) >= 5 * 9_000 * n_parts
    repeat(source, slow, copies=False, numbers=["x", "learned"])
    assert pl.read_parquet(fast).equals(pl.read_parquet(slow))
    ours, theirs = (
        parquet.read_table(path, page_checksum_verification=True) for path in (fast, slow)
    )
    assert ours.schema == theirs.schema and pl.DataFrame(ours).equals(pl.DataFrame(theirs))
    large = pl.scan_parquet(fast).filter(pl.col("x") > 2.5).collect()  # goes by the statistics
    assert large.equals(pl.read_parquet(slow).filter(pl.col("x") > 2.5))


def test_a_column_that_the_parts_store_differently_is_not_copied(tmp_path):
    (source := tmp_path / "parts").mkdir()
    rows = pl.DataFrame({"a": np.arange(3_000), "b": np.arange(3_000) / 2})
    rows.write_parquet(source / "1.parquet")
    rows.select("b", pl.col("a").cast(pl.Int32)).write_parquet(source / "2.parquet")
    rows.clear().write_parquet(source / "3.parquet")
    assert repeat(source, output := tmp_path / "out.parquet") == 6_000
    assert pl.read_parquet(output)["a", "b"].equals(pl.concat([rows, rows]))


def test_a_file_that_changes_meanwhile_is_refused(tmp_path):
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pl.DataFrame({"a": [1.5, 2.5]}).write_parquet(source)
    with pytest.raises(nonself.InputError, match="changed while"):
        repeat(source, output, between=lambda: pl.DataFrame({"a": [9.0]}).write_parquet(source))
    assert not output.exists()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_footer_is_written_back_as_it_was_read(tmp_path, writer):
    WRITERS[writer](every_type(50, 0), path := tmp_path / "a.parquet")
    content = path.read_bytes()
    footer = content[-8 - int.from_bytes(content[-8:-4], "little") : -8]
    assert thrift.encode(thrift.decode(footer)) == footer
    with pytest.raises(ValueError, match="cut short"):
        thrift.decode(footer[:-9])


@pytest.mark.parametrize("group_rows", [7, 40, 100, 250, 1_000])
def test_batches_cover_any_groups_of_rows(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 500)
    path = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"n": np.arange(999)}), path, row_group_size=group_rows)
    batches = list(io.read_batches(path))
    assert pl.concat(batches)["n"].to_list() == list(range(999))
    assert max(map(len, batches)) <= 75

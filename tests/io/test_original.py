"""An output that copies its input must hold what one that spells every cell again would."""

import csv
import gzip
import random

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from nonself import io
from nonself.io.formulas import may_need_shield, shield
from nonself.io.original import Original


def repeat(source, output, copies=True, **options):
    """Write `source` with two more columns. Give how many cells were copied."""
    original, n_rows, n_copied = Original(), 0, 0
    if copies:
        original.start(output)
    with io.table_writer(output) as write:
        for frame in io.read_batches(source, on_block=original.on_block, **options):
            row = pl.int_range(n_rows, n_rows + frame.height)
            remark = pl.when(row % 3 == 0).then(pl.lit('=a,"b"\nc'))
            rows = original.rows(frame, frame.with_columns(row=row, remark=remark))
            n_rows += frame.height
            n_copied += frame.height * (len(rows.names) - rows.frame.width)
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
@pytest.mark.thorough(every=3)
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


@pytest.mark.parametrize("group_rows", [7, 40, 100, 250, 1_000])
def test_batches_cover_any_groups_of_rows(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 500)
    path = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"n": np.arange(999)}), path, row_group_size=group_rows)
    batches = list(io.read_batches(path))
    assert pl.concat(batches)["n"].to_list() == list(range(999))
    assert max(map(len, batches)) <= 75

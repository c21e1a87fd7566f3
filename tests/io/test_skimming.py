"""A sample that leaves most numbers unparsed must be the one that parsing them all gives."""

import itertools
import random
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nonself
from nonself import io
from nonself.io import reading
from nonself.io.skimming import skim
from nonself.io.unparsed import Form, Unparsed
from nonself.stats.pool import Pool
from nonself.workflows import Source

PLAIN = {
    pl.Int64: r"-?(0|[1-9][0-9]{0,14})",
    pl.Float64: r"-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?",
}
SURPRISES = [
    *["", "NA", "n/a", "2.5", "007", "oops", '"1,234"', "$5", "1e400", "1.2.3", "-", "1-2", " 3"],
    *['"two\nlines"', 'a"b', "1,2", "\n", "rare", "9" * 17, "Total", "nan"],
]


@pytest.mark.parametrize("dtype", PLAIN)
def test_a_cell_passes_if_a_regular_expression_calls_it_plain(dtype):
    short = ("".join(some) for n in range(1, 6) for some in itertools.product("01.-+e", repeat=n))
    passed = []
    for cell in [
        *short,
        "1" * 15,
        "-" + "1" * 15,
        "1" * 16,
        "1.5E+10",
        "1e5e5",
        "1e5.5",
        "1 ",
        "é",
    ]:
        found = skim(f"1,{cell},2\n".encode(), ",", ".", [dtype] * 3, [""] * 3)
        assert bool(found) == bool(re.fullmatch(PLAIN[dtype], cell)), cell
        passed += [cell] * bool(found)
    assert pl.read_csv("\n".join(["x", *passed]).encode(), schema={"x": dtype})["x"].count() > 30


@pytest.mark.parametrize("seed", range(20))
def test_rows_gaps_and_other_columns_are_those_of_a_split(seed):
    rng = random.Random(seed)
    types = [pl.Float64, *rng.choices([None, *PLAIN], [1, 3, 6], k=rng.randrange(30))]
    cells = {None: ["", "a", "b c"], pl.Int64: ["", "NA", "-3", "1234567"]}
    cells[pl.Float64] = [*cells[pl.Int64], "0,5", "-1,25e-07", "0,12345678901234567"]
    rows = [["1", *(rng.choice(cells[of]) for of in types[1:])] for _ in range(40)]
    lines = [";".join(row) + "\n" for row in rows]
    found = skim("".join(lines).encode(), ";", ",", types, ["NA"] * len(types))
    assert found.starts.tolist() == [0, *itertools.accumulate(map(len, lines))]
    for at, column in enumerate(zip(*rows, strict=True)):
        if types[at]:
            assert found.n_filled[at] == sum(cell not in ("", "NA") for cell in column)
    others = [["x", *(c for c, of in zip(row, types, strict=True) if not of)] for row in rows]
    assert found.others.decode().splitlines() == [";".join(row) for row in others]


@pytest.mark.parametrize("text", ["1,2\n", "1,2,3,4\n", "1,2\n3\n", ",,a\n", '1,2,"a\n', "1,2,a"])
def test_a_row_that_is_not_whole_or_has_no_number_does_not_pass(text):
    assert skim(f"1,2,a\n{text}".encode(), ",", ".", [pl.Int64, pl.Int64, None], [""] * 3) is None


def write(path, seed, n_surprises, names="id,x,n,void,kind,y"):
    rng, rows = random.Random(seed), []
    for n in range(900):
        y = rng.choice(["NA", "", f"{rng.random():.2e}", "0.5"])
        rows.append([f"r{n}", f"{rng.gauss(0, 9):.4f}", str(n), "", rng.choice("ab"), y])
    for row in rng.sample(rows, n_surprises):
        row[rng.randrange(6)] = rng.choice(SURPRISES)
    path.write_text(names + "\n" + "".join(",".join(row) + "\n" for row in rows))
    return path


def outcome(batches):
    pool = Pool(0, lambda _: 400)
    try:
        for batch in batches:
            if batch.columns:
                pool.add(batch)
            else:
                pool = Pool(0, lambda _: 400)
    except nonself.InputError as error:
        return pl.DataFrame(), str(error)
    sample = pool.draw()
    return sample.frame, (sample.n_rows, sample.rows.tolist())


def assert_same_sample(path, **options):
    notes = [], []
    skimmed = outcome(reading.read_to_sample(path, on_note=notes[0].append, **options))
    parsed = outcome(io.read_batches(path, on_note=notes[1].append, **options))
    assert_frame_equal(skimmed[0], parsed[0], check_exact=True)
    assert (skimmed[1], sorted(notes[0])) == (parsed[1], sorted(notes[1]))


@pytest.mark.usefixtures("small_chunks")
class TestSamples:
    @pytest.mark.parametrize("seed", range(30))
    @pytest.mark.thorough(every=3)
    def test_whatever_the_file_holds(self, tmp_path, seed):
        numbers = [None, ["x", "n", "y"]][seed % 5 == 0]
        assert_same_sample(write(tmp_path / "a.csv", seed, seed % 4), numbers=numbers)

    @pytest.mark.parametrize("names", ["id,x,n,,kind,y", ",x,n,void,kind,y"])
    def test_with_a_column_that_has_no_name(self, tmp_path, names):
        assert_same_sample(write(tmp_path / "a.csv", 0, 0, names))

    def test_with_rows_that_start_like_packed_data(self, tmp_path):
        path = write(tmp_path / "a.csv", 0, 0)
        path.write_text(path.read_text().replace("\nr", "\nx^").replace("\nx^", "\nr", 60))
        assert_same_sample(path)

    def test_of_parts_with_other_orders_and_footers(self, tmp_path):
        write(tmp_path / "1.csv", 0, 0)
        write(tmp_path / "2.csv", 1, 0, "ID,Y,N,Void,Kind,X")
        path = write(tmp_path / "3.csv", 2, 0)
        path.write_text(path.read_text() + "Total,1.5,404550,,,\n")
        assert_same_sample(tmp_path)
        assert Source(tmp_path).sample(0).n_rows == 2_700

    def test_a_category_that_only_a_skimmed_row_has_joins(self, tmp_path):
        path = write(tmp_path / "a.csv", 0, 0)
        drawn = outcome(reading.read_to_sample(path))[1][1]
        row = next(row for row in range(450, 900) if row not in drawn)
        path.write_text(re.sub(rf",{row},,[ab]", f",{row},,rare", path.read_text()))
        path.write_text(re.sub(r"(?m)^r[0-9]+", "r", path.read_text()))
        batches = list(reading.read_to_sample(path))
        assert any("rare" in one.others["kind"] for one in batches if isinstance(one, Unparsed))
        assert outcome(batches)[0].filter(kind="rare")["n"].to_list() == [row]


def test_parsed_rows_on_both_sides_of_a_batch_that_loses_all_its_rows_stay():
    form = Form(["n"], ",", ".", {"n": pl.Int64}, {})
    n_dropped = 0
    for seed in range(20):
        pool = Pool(seed, lambda _: 20)
        pool.add(pl.DataFrame({"n": range(19)}))
        pool.add(Unparsed(b"19\n", np.array([0, 3]), form, False, pl.DataFrame()))
        pool.add(pl.DataFrame({"n": range(20, 40)}))
        sample = pool.draw()
        assert sample.frame["n"].to_list() == sample.rows.tolist()
        n_dropped += 19 not in sample.rows
    assert n_dropped

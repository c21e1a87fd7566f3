"""Tables come back as they were written, text stays text, and no half file bears a name."""

import csv
import datetime
import decimal
import json
import signal
import sys

import openpyxl
import polars as pl
import pytest

import nonself
from nonself import io

ENDINGS = ["csv", "tsv", "csv.gz", "xlsx", "parquet"]
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "'=quoted", '="007"', "\uff1d1", "{=A1}"]
TEXTS = [*FORMULAS, "'t Hooft", "007", 'a,"b"\nc', "<r><t>é</t></r>", "http://example.org", None]
FRAME = pl.DataFrame(
    {
        "=text": TEXTS,
        "size": [-1 / 3, 1e-300, 2.0, None, *(n / 4 for n in range(10))],
        "count": range(-7, 7),
    }
)


@pytest.mark.parametrize("ending", ENDINGS)
def test_batches_come_back_as_they_were(tmp_path, ending):
    with io.table_writer(tmp_path / f"out.{ending}") as write:
        for batch in (FRAME[:0], FRAME[:5], FRAME[5:]):
            write(batch)
    assert io.read_table(tmp_path / f"out.{ending}").equals(FRAME)
    assert len(list(tmp_path.iterdir())) == 1


def test_no_csv_cell_starts_a_formula_and_numbers_are_left_alone(tmp_path):
    texts = ["=1+1", " =1", "\t=1", "-x", "@x", "-1.5", "+4", "-"]
    io.write_table(pl.DataFrame({"=a": texts, "year": 2024.0}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells, years = zip(*csv.reader(file), strict=True)
    assert cells == ("'=a", *(f"'{text}" for text in texts[:5]), *texts[5:])
    assert set(years) == {"year", "2024"}


def test_xlsx_cells_have_the_right_types(tmp_path):
    extra = {"day": datetime.date(2024, 1, 31), "open": True, "long": 10**17 + 1}
    io.write_table(FRAME.with_columns(**extra), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"][:-1]} == {"s"}
    assert [cell.data_type for cell in sheet[2]] == ["s", "n", "n", "d", "b", "s"]
    assert sheet["F2"].value == "100000000000000001"


def test_xlsx_keeps_what_its_number_cells_cannot(tmp_path):
    ids = [decimal.Decimal(10**19 + n) for n in (1, 2)]
    days = [datetime.date(1850, 1, 31), datetime.date(1950, 1, 31)]
    io.write_table(pl.DataFrame({"id": ids, "day": days}), tmp_path / "out.xlsx")
    found = io.read_table(tmp_path / "out.xlsx")
    assert found.rows() == list(zip(map(str, ids), map(str, days), strict=True))


@pytest.mark.parametrize(("like", "is_marked"), [("a.csv", 0), ("b.csv", 1), ("c.xlsx", 1)])
def test_csv_for_a_spreadsheet_starts_with_a_byte_order_mark(tmp_path, like, is_marked):
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "b.csv").write_text("a\n1\n", encoding="utf-8-sig")
    io.write_table(FRAME, tmp_path / "c.xlsx")
    io.write_table(FRAME, tmp_path / "out.csv", like=tmp_path / like)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf") == is_marked
    assert io.read_table(tmp_path / "out.csv").equals(FRAME)


def test_a_table_too_large_for_a_sheet_is_refused(tmp_path):
    for cells in (range(2**20), ["x" * 40_000]):
        with pytest.raises(nonself.InputError, match=r"Write \.csv"):
            io.write_table(pl.DataFrame({"a": cells}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_standard_output(capfd):
    io.write_table(pl.DataFrame({"a": [1.5]}), "-")
    assert capfd.readouterr().out == "a\n1.5\n"


@pytest.mark.parametrize(("name", "cause"), [("out.doc", "must end"), ("no/out.csv", "not exist")])
def test_a_bad_name_is_refused(tmp_path, name, cause):
    with pytest.raises(nonself.InputError, match=cause):
        io.check_output(tmp_path / name)


def test_an_input_is_never_an_output(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to(table)
    io.refuse_overwrite(tmp_path / "out.csv", [table, None])
    for output, source in [("in.csv", table), ("link.csv", table), ("new.csv", tmp_path)]:
        with pytest.raises(nonself.InputError, match="Cannot write"):
            io.refuse_overwrite(tmp_path / output, [source])


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_interruption_keeps_the_old_file(tmp_path, ending):
    path = tmp_path / f"out.{ending}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), io.table_writer(path) as write:
        write(FRAME)
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
def test_a_full_disk_or_a_kill_keeps_the_old_file(tmp_path, run_python):
    names = [f"out.{ending}" for ending in [*ENDINGS, "nonself"]]
    for name in names:
        (tmp_path / name).write_text("old")
    done = run_python(f"""
import decimal
import json, os, resource, numpy as np, polars as pl
from nonself import io
from nonself.persist import archive
from nonself.data import schema
frame = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 5)))
model = schema.Schema({{"code": [os.urandom(20).hex() for _ in range(2000)]}}, skip_labels=False)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
failed = []
for name in {names}:
    try:
        archive.save(model, name) if "nonself" in name else io.write_table(frame, name)
    except OSError as error:
        failed.append(error.filename)
print(json.dumps([failed, os.listdir()]), flush=True)
with io.table_writer("out.csv") as write:
    write(frame[:150])
    os.kill(os.getpid(), 9)
""")
    assert done.returncode == -signal.SIGKILL, done.stderr
    failed, left = json.loads(done.stdout)
    assert failed == names and sorted(left) == sorted(names)
    assert {(tmp_path / name).read_text() for name in names} == {"old"}


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    io.write_table(FRAME, link)
    assert link.is_symlink() and path.stat().st_size and path.stat().st_mode & 0o777 == 0o600

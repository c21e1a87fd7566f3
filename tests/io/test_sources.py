"""Workbooks, Parquet files, folders and standard input."""

import datetime
import decimal
import gzip
import os
import threading
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import nonself
from nonself import io

TABLE = [["id", "size"], ["007", 1.5], ["008", 2]]
CLEAN = {"id": ["007", "008"], "size": [1.5, 2]}


@pytest.fixture
def workbook(tmp_path):
    def workbook(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return (tmp_path / "book.xlsx").read_bytes()

    return workbook


def test_a_sheet_with_a_cover_title_margin_and_totals(read, workbook, notes):
    rows = [["Report"], [], *([None, *row] for row in [*TABLE, ["Total", 3.5]])]
    assert read(workbook(Cover=[["Prepared for the board"]], Data=rows)) == CLEAN
    assert len(notes) == 3


def test_a_sheet_is_chosen_by_name_or_number(read, refusal, workbook, tmp_path):
    book = workbook(Old=[["a", "b"], [1, 2]], New=TABLE)
    assert "'Old', 'New' each hold a table" in refusal(book)
    assert read(book, sheet=" new") == read(book, sheet=2) == CLEAN
    assert "no sheet 'Next'" in refusal(book, sheet="Next")
    assert io.list_sheets(tmp_path / "book.xlsx") == ["Old", "New"]


def test_typed_cells(read, workbook):
    day = datetime.datetime(2024, 1, 31)
    rows = [["day", "open", "size"], [day, True, 1.234], [day, False, "2,5"], [day, True, "n/a"]]
    assert read(workbook(Data=rows)) == {
        "day": ["2024-01-31"] * 3,
        "open": ["true", "false", "true"],
        "size": [1.234, 2.5, None],
    }


def test_cells_merged_down_a_column_belong_to_each_row(read, workbook):
    rows = [["firm", "Figures"], [None, "sales", "staff"], ["A", 1, 2], [None, 3, 4], ["B", 5, 6]]
    book = workbook(["B2:B3", "C2:D2", "B4:B5"], Data=[[], *([None, *row] for row in rows)])
    assert read(book) == {"firm": ["A", "A", "B"], "sales": [1, 3, 5], "staff": [2, 4, 6]}


def test_a_stray_word_has_the_row_that_excel_shows(refusal, workbook):
    assert "row 6 has 'tbc'" in refusal(workbook(Data=[[], [], *TABLE, ["009", "tbc"]]))


def test_formulas_without_results_are_told(read, workbook, notes):
    assert read(workbook(Data=[*TABLE, ["009", "=B2*2"]]))["size"] == [1.5, 2, None]
    assert "no saved result" in notes[0]


def formatted(tmp_path, cells, number_format, hidden=False):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 0, cells, book.add_format({"num_format": number_format}))
        sheet.write_column(1, 1, cells)
        sheet.set_row(1, options={"hidden": hidden})
        book.add_worksheet().set_column(0, 0, options={"hidden": True})
    return (tmp_path / "book.xlsx").read_bytes()


@pytest.mark.parametrize("hidden", [False, True])
def test_durations_are_seconds_and_hidden_rows_are_told(read, notes, tmp_path, hidden):
    assert read(formatted(tmp_path, [1 / 24, 111 / 24], "[h]:mm:ss", hidden))["x"] == [3600, 399600]
    assert ["hidden" in note for note in notes] == [True] * hidden


@pytest.mark.parametrize(("cell", "number_format"), [(-1e13, "yyyy-mm-dd"), (1e10, "[h]:mm:ss")])
def test_an_impossible_date_is_named(refusal, tmp_path, cell, number_format):
    assert "row 3 has a number too large" in refusal(formatted(tmp_path, [1, cell], number_format))


def test_an_open_document_sheet(read, refusal, tmp_path):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        given = "string-value" if isinstance(value, str) else "value"
        return f'<table:table-cell office:value-type="{kind}" office:{given}="{value}"/>'

    def book(rows):
        with zipfile.ZipFile(tmp_path / "book.ods", "w") as file:
            file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            file.writestr("META-INF/manifest.xml", "<manifest/>")
            file.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
        return (tmp_path / "book.ods").read_bytes()

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in TABLE)
    assert read(book(rows)) == CLEAN
    far = '<table:table-row table:number-rows-repeated="99999999">' + cell(1) + "</table:table-row>"
    assert "past the workbook's limit" in refusal(book(rows + far))


def test_a_cut_workbook_is_refused(refusal, workbook):
    assert "damaged" in refusal(workbook(Data=TABLE)[:-200])


def test_read_cells_keeps_positions(workbook, tmp_path):
    workbook(Data=[[], [None, "Sales", 5]])
    (tmp_path / "cells.csv").write_text("\n;Sales;5\n")
    assert io.read_cells(tmp_path / "book.xlsx") == [[None] * 3, [None, "Sales", 5.0]]
    assert io.read_cells(tmp_path / "cells.csv") == [[None] * 3, [None, "Sales", "5"]]
    assert io.read_sheets(tmp_path / "book.xlsx") == {"Data": io.read_cells(tmp_path / "book.xlsx")}


def test_parquet_keeps_types_and_marks_the_pandas_index(read, refusal):
    content = pd.DataFrame(CLEAN | {"share": ["5%", "n/a"]}, index=[4, 9]).to_parquet(index=True)
    assert read(content) == CLEAN | {"share": ["5%", "n/a"], "Unnamed: 0": [4, 9]}
    assert read(content, numbers=["share"])["share"] == [0.05, None]
    assert "damaged" in refusal(content[:-30])


def test_parquet_of_unusual_types_is_read_and_written(tmp_path):
    india = datetime.timezone(datetime.timedelta(hours=5.5))
    frame = pd.DataFrame(
        {
            **{unit: pd.period_range("1968-07-01", periods=1, freq=unit) for unit in "QMWD"},
            "band": pd.interval_range(0, 1),
            "at": [datetime.datetime(2024, 1, 1, 6, tzinfo=india)],
            "parts": [{"a": 1}],
        }
    )
    table = pa.Table.from_pandas(frame).append_column("json", pa.array(["{}"], pa.json_()))
    wide = pa.array([decimal.Decimal("1.5")], pa.decimal256(76, 38))
    pq.write_table(table.add_column(0, "wide", wide), tmp_path / "in.parquet")
    found = io.read_table(tmp_path / "in.parquet")
    days = [datetime.date(1968, 7, 1)] * 4
    assert found.row(0) == (1.5, *days, "0 to 1", frame["at"][0], {"a": 1}, "{}")
    for ending in ("csv", "xlsx", "parquet"):
        io.write_table(found, tmp_path / f"out.{ending}")
        assert io.read_table(tmp_path / f"out.{ending}").shape == found.shape


def test_a_folder_is_its_parts_in_natural_order(tmp_path, workbook):
    (tmp_path / "part-10.csv.gz").write_bytes(gzip.compress(b"SIZE ;ID\n4;010\n"))
    (tmp_path / "part-9.csv").write_text("id,size\n009,3\n")
    (tmp_path / "_ignored.csv").write_text("other\n1\n")
    workbook(Data=TABLE)
    assert io.read_table(tmp_path).rows() == [("007", 1.5), ("008", 2), ("009", 3), ("010", 4)]
    (tmp_path / "part-11.csv").write_text("id,weight\n011,3\n")
    with pytest.raises(nonself.InputError, match=r"part-11\.csv: its columns differ"):
        io.read_table(tmp_path)


def test_parquet_parts_share_one_type(tmp_path, notes, monkeypatch):
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 20)
    for year, sizes in {2020: [1, 2, 3], 2021: [4.5]}.items():
        pl.DataFrame({"size": sizes}).write_parquet(tmp_path / f"year={year}/0.pq", mkdir=True)
    batches = list(io.read_batches(tmp_path, on_note=notes.append))
    assert [batch["size"].to_list() for batch in batches] == [[1, 2], [3], [4.5]]
    assert {batch["size"].dtype for batch in batches} == {pl.Float64()}
    assert "year=2020" in notes[0]


def test_progress_rises_to_the_total(read, small_chunks):
    steps = []
    read("a,b\n" + "1,2\n" * 999, on_progress=lambda *step: steps.append(step))
    assert steps == sorted(steps) and len(steps) > 5 and steps[-1] == (4000, 4000)


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input. It closes by itself, rather than let a test hang."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        (timer := threading.Timer(30, pipe.close)).start()
        yield pipe
        timer.cancel()


def test_standard_input_is_answered_as_rows_arrive(pipe):
    batches = io.read_batches("-", numbers=["size"])
    pipe.write(b"id;size\r\n007;1,5\r\n008;")
    assert next(batches).rows() == [("007", 1.5)]
    pipe.write("2\r\nZürich;3\r\n".encode())
    assert next(batches).rows() == [("008", 2), ("Zürich", 3)]
    pipe.write(b"010;oops\r\n")
    with pytest.raises(nonself.InputError, match=r"Standard input: .* row 5 has 'oops'"):
        next(batches)


def test_standard_input_can_be_read_whole_in_any_format(pipe, workbook):
    pipe.write(workbook(Data=TABLE))
    pipe.close()
    assert io.read_table("-").to_dict(as_series=False) == CLEAN


@pytest.mark.parametrize("group", [1, 7, 39, 40, 41, 500])
def test_parquet_groups_of_any_size_give_every_row_once(tmp_path, monkeypatch, group):
    monkeypatch.setattr("nonself.io.parquet._BATCH_CELLS", 100)
    pl.DataFrame({"n": range(333)}).write_parquet(tmp_path / "t.parquet", row_group_size=group)
    assert io.read_table(tmp_path / "t.parquet")["n"].to_list() == list(range(333))

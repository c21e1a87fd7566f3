"""Which columns are numbers, and which numbers they are."""

import math
import random

import polars as pl
import pytest

import nonself
from nonself import io
from nonself.data.numerals import read_numeral
from nonself.data.readings import readings
from nonself.data.schema import Schema


def column(*cells, separator=","):
    return "".join(f'{n or "n"}{separator}"{cell}"\n' for n, cell in enumerate(["x", *cells]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["7%", "12.5 %", "-3%"], [0.07, 0.125, -0.03]),
        (["(1,234)", "5,678"], [-1234, 5678]),
        (["$1,234", "$(5)", "$ -"], [1234, -5, None]),
        (["1,230", "45"], [1230, 45]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["12,34,567.5", "1'234.5"], [1234567.5, 1234.5]),
        (["5-", "\u22126", "+7", "\uff18"], [-5, -6, 7, 8]),
        (["1.5E+3", "inf", ".5"], [1500, math.inf, 0.5]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["1", "n/a", "NA", "#N/A", "?", "-", "NaN", "#DIV/0!", ""], [1] + [None] * 8),
    ],
)
def test_numbers_as_people_write_them(read, cells, expected):
    assert read(column(*cells))["x"] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["12345678901234567891", "5"],
        ["+48123456789", "+49123456789"],
        ["192.168.100.200", "10.100.100.100"],
        ["2024-01-31", "2024-02-01"],
        ["31.01.2024", "01.02.2024"],
        ["1/31/2024", "2/1/2024"],
        ["31 Jan 2024", "1 Feb 2024"],
        ["1", "2", "3", "4+", "5+"],
    ],
)
def test_codes_and_dates_stay_as_written(read, cells):
    assert read(column(*cells))["x"] == cells


@pytest.mark.parametrize("dress", ["{:,.2f}", "£{:,.0f}", "({:,.4f})", "{:.5f}%", "{:,.20f}%"])
def test_dressed_numbers_are_exactly_those_that_python_reads(dress):
    rng = random.Random(0)
    cells = [dress.format(rng.lognormvariate(3, 8)) for _ in range(2000)]
    bare = str.maketrans({"(": "-", "%": "e-2", ")": "", ",": "", "£": ""})
    assert io.parse_numbers(cells, decimal=".") == [float(cell.translate(bare)) for cell in cells]


def test_a_code_wrapped_for_excel_is_unwrapped(read):
    assert read('id,x\n="007",1\n="008",2\n')["id"] == ["007", "008"]


@pytest.mark.parametrize("last", ["007", "1.5"])
def test_a_late_cell_decides_the_type_of_the_whole_column(read, small_chunks, last):
    found = read("n,x\n" + "1,10\n" * 900 + f"1,{last}\n")["x"]
    assert found == (["10"] * 900 + ["007"] if last == "007" else [10] * 900 + [1.5])


def test_columns_named_as_text_are_untouched(read):
    assert read(column("1.50", "n/a"), text=["X", "absent"])["x"] == ["1.50", "n/a"]


@pytest.mark.parametrize("numbers", [None, ["size"]])
@pytest.mark.parametrize("row", [5, 400, 903])
def test_a_stray_word_is_reported_with_its_row(refusal, small_chunks, row, numbers):
    lines = ["Title", "", "n,size", *(f"{n},{n / 4}" if n % 7 else "" for n in range(1, 901))]
    lines[row - 1] = "1,twelve"
    message = refusal("\n".join(lines), numbers=numbers)
    assert f"column 'size' holds numbers, but row {row} has 'twelve'" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (column("1.5", "2.5", "3.5", "low", "high"), "row 5 has 'low'"),
        (column("1,234", "5,678"), "--decimal"),
        (column("1.234", "5.678", separator=";"), "--decimal"),
        (column("1.5", "2.5", "3,5"), "row 4 has '3,5'"),
        (column("$5", "€7"), "mixes amounts in $ and €"),
        (column(*["1 kg"] * 20, "5 lb"), "row 22 has '5 lb'"),
    ],
)
def test_doubt_is_never_settled_by_a_guess(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(("decimal", "expected"), [(".", [1234, 5678]), (",", [1.234, 5.678])])
def test_the_decimal_option_settles_it(read, decimal, expected):
    assert read(column("1,234", "5,678"), decimal=decimal)["x"] == expected


def test_thousands_points_are_not_fractions_beside_dotted_dates(read, small_chunks):
    text = "day;x\n" + "31.01.2024;2,5\n" * 300 + "31.01.2024;1.234\n"
    assert read(text, numbers=["x"])["x"] == [2.5] * 300 + [1234]


def test_parse_numbers():
    *values, empty = io.parse_numbers(["(1,234)", 2, "Revenue", "5%", None])
    assert values == [-1234, 2, None, 0.05] and math.isnan(empty)
    with pytest.raises(nonself.InputError, match="ambiguous"):
        io.parse_numbers(["1,234"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.230", "45"], None),
        (["1.234", "45"], None),
        (["1,234", "5,678"], None),
        (["1,234", "45"], [1234, 45]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.234", "45", "0.5"], [1.234, 45, 0.5]),
        (["1.234", "4,5"], [1234, 4.5]),
    ],
)
def test_files_frames_and_cells_follow_one_rule(read, cells, expected):
    for reader in (
        lambda: read(column(*cells))["x"],
        lambda: io.parse_numbers(cells),
        lambda: Schema({"x": cells}).read({"x": cells})[:, 0].tolist(),
    ):
        if expected is None:
            with pytest.raises(nonself.InputError, match="ambiguous"):
                reader()
        else:
            assert reader() == expected


def test_whole_columns_read_as_their_cells_do():
    rng = random.Random(0)
    pieces = [*"0123456789" * 2, *".,.,-() $%:'e", " kg", "kg", "EUR ", "000"]
    cells = ["".join(rng.choices(pieces, k=rng.randint(1, 7))).strip() for _ in range(20_000)]
    found = readings(pl.Series(cells))[".", ",", "filled", "unit", "currency"].rows()
    assert found == [read_numeral(cell) for cell in cells]


def test_units_are_recorded_and_checked(read, refusal):
    units = {}
    assert read(column("12 kg", "3 kg"), units=units)["x"] == [12, 3] and units == {"x": "kg"}
    assert "is in 'g' here, but was learned in 'kg'" in refusal(column("12 g"), units=units)


def test_durations_are_seconds_where_numbers_are_asked_for(read):
    assert read(column("0:12:33", "111:00:00"))["x"] == ["0:12:33", "111:00:00"]
    assert read(column("0:12:33", "111:00:00"), numbers=["x"])["x"] == [753, 399_600]


def test_round_points_beside_whole_numbers_are_ambiguous_unless_a_column_settles_it(read):
    text = "x\ty\n985\t1\n1.010\t2\n"
    with pytest.raises(nonself.InputError, match=r"'1\.010' is ambiguous"):
        read(text)
    assert read(text, decimal=",")["x"] == [985, 1010]
    assert read(text + "7\t2.5\n")["x"] == [985, 1.01, 7]

"""Each column gets its role, and keeps its meaning when the table is saved another way."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nonself
from nonself.data.labels import label_key, spell_labels
from nonself.data.schema import UNSEEN, Coded, Schema
from nonself.maps import SelfOrganizingMap

RNG = np.random.default_rng(0)
N = 600
ROWS = np.arange(N)
FORMS = [pd.DataFrame, pl.DataFrame, dict, lambda columns: pl.DataFrame(columns).to_dicts()]


def clock(seconds):
    return [str(datetime.timedelta(seconds=int(second))) for second in seconds]


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("reading", [f"R{n // 2:04}" for n in ROWS], "identifier"),
        ("reading", [f"R{n % 200:04}" for n in ROWS], "identifier"),
        ("site", [f"s{n}" for n in RNG.integers(100, size=N)], "category"),
        ("RECORD", ROWS + 5000, "identifier"),
        ("RECORD", ROWS % 250, "identifier"),
        ("tick", ROWS * 10, "identifier"),
        ("tick", RNG.permutation(ROWS // 2), "identifier"),
        ("tick", np.sort(RNG.choice(10**6, N, replace=False)), "identifier"),
        ("index", RNG.choice(10**5, N, replace=False), "identifier"),
        ("Invoice No.", RNG.permutation(np.r_[ROWS[:300], ROWS[:300] * 3 + 9000]), "identifier"),
        ("id", [*map(str, ROWS[1:]), "C7"], "identifier"),
        ("order_id", ROWS // 6, "identifier"),
        ("shop_id", RNG.integers(90, size=N), "category"),
        ("VendorNum", ROWS % 90 + 2000, "category"),
        ("NO", RNG.poisson(400, N), "number"),
        ("NO", np.sort(RNG.normal(4000, 900, N).round()), "number"),
        ("index", RNG.normal(1e6, 1e5, N).round(), "number"),
        ("index", RNG.integers(500, size=N), "number"),
        ("sales", np.sort(RNG.normal(1e6, 1e5, N).round()), "number"),
        ("label", RNG.choice(["normal", "leak"], N), "ignored"),
        ("isFraud", ROWS % 2, "ignored"),
        ("class", RNG.choice(["first", "second"], N), "category"),
        ("target", RNG.normal(size=N), "number"),
        ("price", [f"${n:,.2f}" for n in RNG.lognormal(6, 2, N)], "number"),
        ("lap", clock(RNG.integers(600, 900, N)), "number"),
        ("time", clock(ROWS * 300 % 86_400), "date"),
        ("open", RNG.choice(["TRUE", "FALSE"], N), "category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_roles_are_found(name, cells, role):
    table = {name: cells, "level": ROWS / 7}
    for form in FORMS[:3]:
        assert Schema(form(table), unlabelled=True).roles == {name: role, "level": "number"}


def test_a_count_is_kept_where_it_may_be_what_matters():
    assert Schema(np.c_[ROWS, ROWS / 7], unlabelled=True).all_numbers
    assert Schema(pd.DataFrame(np.c_[ROWS, ROWS / 7]), unlabelled=True).all_numbers
    assert Schema({"x": ROWS}, unlabelled=True).all_numbers
    assert Schema({"x": ROWS, "label": ROWS % 2}).all_numbers


def test_roles_can_be_set_and_are_saved(tmp_path):
    table = {"id": ROWS, "zip": ROWS % 3, "size": ROWS / 7, "code": [f"0{n}" for n in ROWS]}
    roles = {"id": "number", "zip": "category", "size": "ignored", "code": "number"}
    model = SelfOrganizingMap().set_roles(roles).fit(table)
    model.save(tmp_path / "model")
    assert nonself.load(tmp_path / "model").roles_ == roles
    assert_array_equal(model.schema_.read({"ID": 4, "zip": 2.0, "code": "012"}), [[4, 2, 12]])
    assert Schema(np.c_[ROWS, ROWS % 2], {1: "category"}).roles["x1"] == "category"
    for wrong, cause in [({"sise": "date"}, "no column 'sise'"), ({"id": "key"}, "must be one of")]:
        with pytest.raises(nonself.InputError, match=cause):
            Schema(table, wrong)


@pytest.mark.parametrize("n_copies", [1, 2000])  # read cell by cell, and column by column
@pytest.mark.parametrize(
    ("learned", "later", "expected"),
    [
        (["10", "10", "big", "big"], [10.0, 11.0], [0, UNSEEN]),
        (["10", "10", "big", "big"], ["10.0", "10,0", "Big.", "10,000"], [0, 0, 1, UNSEEN]),
        ([True, True, False], [1, 0], [0, 1]),
        (["yes", "yes", "no"], [True, False], [0, 1]),
        ([1, 1, 0], [True, False], [1, 0]),
        ([1, 1, 0], ["TRUE", "FALSE"], [1, 0]),
        (["007", "007", "012"], [7, 12], [0, 1]),
        (["007", "007", "07"], [7], [UNSEEN]),
        (["EU"] * 9 + ["NA"], ["NA", None, "n/a"], [1, np.nan, np.nan]),
        (["low"] * 9 + ["NA"], ["NA", "low"], [np.nan, 0]),
        (["$12.50", "$1,300.00"], ["$2,000", "(3)", "n/a"], [2000, -3, np.nan]),
        (["1,5", "2,25"], ["1.234", "3,5"], [1234, 3.5]),
        (["1,5", "2,25"], ["1.234", "3.5"], [1.234, 3.5]),
        ([1.234, 45.0], ["1.234", "45"], [1.234, 45]),
        (["0:12:33", "111:00:00"], ["1:30", "0:45"], [5400, 2700]),
        (["0:12:33", "111:00:00"], [datetime.timedelta(days=2)], [172_800]),
        (["12 kg", "3.5 kg"], ["4 KG"], [4]),
        (["12 kg", "3.5 kg"], [4], [4]),
    ],
)
def test_a_cell_means_the_same_however_it_is_saved(learned, later, expected, n_copies):
    schema = Schema({"x": learned})
    for form in FORMS:
        assert_array_equal(schema.read(form({"x": later * n_copies}))[:, 0], expected * n_copies)


@pytest.mark.parametrize(
    ("learned", "later", "cause"),
    [
        (["12 kg", "3 kg"], ["12 g"], "is in 'g' here, but was learned in 'kg'"),
        (["12kg", "3kg"], ["1kg", "12g"], "row 2 has '12g'"),
        (["12 MW", "3 MW"], ["12 mW"], "'mW'"),
        (["$12", "USD 3"], ["€5"], "'€'"),
        ([1, 2], ["1", "tbc"], "row 2 has 'tbc'"),
        ([1, 2], ["1,234"], "ambiguous"),
    ],
)
def test_another_unit_or_a_word_gets_a_message(learned, later, cause):
    with pytest.raises(nonself.InputError, match=cause):
        Schema({"x": learned}).read({"x": later})


@pytest.mark.parametrize("n_rows", [1, N * 2])
def test_columns_named_by_numbers_are_matched_by_name(n_rows):
    frame = pd.DataFrame(RNG.normal(size=(n_rows, 3)))
    assert_array_equal(Schema(frame).read(frame[[2, 0, 1]]), frame)
    assert_array_equal(Schema(frame).read(frame.rename(columns=str)[["1", "2", "0"]]), frame)
    with pytest.raises(nonself.InputError, match="More than one column is named '0'"):
        Schema(frame).read(frame[[0, 0, 1]])


def test_new_categories_leave_the_known_codes_alone():
    wider = Schema({"x": ["EU", "EU", "10"]}).extended({"x": ["10.0", "NA", "eu.", "ME", "ME"]})
    assert wider.categories == [["EU", "10", "ME", "NA"]]


@pytest.mark.parametrize("cell", ["EU", "eu ", "ME", "NA", "", None, np.nan, 10, 11, 1.5])
def test_one_row_extends_a_schema_as_a_long_table_does(cell):
    schema = Schema({"x": ["EU", "EU", "10"], "y": [1.0, 2.0, 3.0]})
    long = schema.extended({"x": [cell] * 3_000, "y": [1.0] * 3_000})
    assert schema.extended({"y": 1.0, "x": cell}).categories == long.categories


def test_a_coded_matrix_is_taken_as_it_is_and_recoded_by_text():
    schema = Schema(Coded(np.array([[0.0, 1], [1, 2]]), ["kind", "id"], [["a", "b"], None]))
    later = Coded(np.array([[5, 0], [6, 1], [7, np.nan]]), ["id", "kind"], [None, ["b", "c"]])
    assert_array_equal(schema.read(later), [[1, 5], [UNSEEN, 6], [np.nan, 7]])


def test_labels_have_one_spelling():
    labels, codes = spell_labels(["leak", "Leak.", "leak", "n/a", 1.0, True, "NORMAL"], ["normal"])
    assert labels == ["leak", "1", "normal"] and codes.tolist() == [0, 0, 0, -1, 1, 1, 2]
    assert label_key("1,000") != label_key(1)

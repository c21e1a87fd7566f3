import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nonself.data.schema import UNSEEN, Schema

DAYS = np.arange(20)


@pytest.mark.parametrize(
    ("name", "cells", "is_date"),
    [
        ("date", 45_000 + DAYS, True),
        ("Order Date", 20_250_101 + DAYS, True),
        ("timestamp", 1.7e9 + 86_400 * DAYS, True),
        ("createdDate", 1.7e12 + DAYS, True),
        ("date offset", DAYS, False),
        ("sales to date", 45_000 + DAYS, False),
        ("salary", 45_000 + DAYS, False),
    ],
)
def test_dates_saved_as_numbers_are_not_learned_from(name, cells, is_date):
    schema = Schema(pl.DataFrame({name: cells, "level": DAYS / 7}))
    assert schema.skipped == ({name: "date"} if is_date else {})


def test_categories_match_in_any_case_width_or_spacing():
    schema = Schema(pd.DataFrame({"mode": ["low gear", "low gear", "high"]}))
    fullwidth = "".join(chr(ord(letter) + 0xFEE0) for letter in "high")
    values = schema.read(pd.DataFrame({" Mode": ["LOW  gear ", fullwidth, "off", None]}))
    assert_array_equal(values[:, 0], [0, 1, UNSEEN, np.nan])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_copied_in_pieces_keeps_every_cell_in_place(frame, monkeypatch):
    monkeypatch.setattr("nonself.data.schema._CELLS_AT_ONCE", 1)
    expected = np.random.default_rng(0).normal(size=(3_000, 50))
    expected[:, 20] = 0
    columns = {f"x{at}": cells for at, cells in enumerate(expected.T)} | {"x20": ["a"] * 3_000}
    assert_array_equal(Schema(frame(columns)).read(frame(columns)), expected)

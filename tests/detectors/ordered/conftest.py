import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nonself import ImmuneDetector

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(scope="session")
def timed():
    """Makes a log of some columns, with a row every `minutes` from a Monday on."""

    def make(columns, minutes=5, rows=None):
        table = pl.DataFrame(columns)
        steps = np.arange(table.height) if rows is None else rows
        start = np.datetime64(dt.datetime(2024, 1, 1), "us")
        return table.with_columns(time=pl.Series(start + steps * np.timedelta64(minutes, "m")))

    return make


@pytest.fixture(scope="session")
def plant():
    return [pl.read_csv(EXAMPLES / f"plant-{name}.csv") for name in ("normal", "new")]


@pytest.fixture(scope="session")
def fitted(plant):
    return ImmuneDetector(time="time", entity="pump", random_state=0).fit(plant[0])

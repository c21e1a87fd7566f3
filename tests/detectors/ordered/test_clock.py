import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nonself.checks.errors import InputError
from nonself.detectors.ordered import Clock, find_time
from nonself.detectors.ordered.order import time_order

STAMPS = [dt.datetime(2024, 3, 11, 9, 5) + dt.timedelta(hours=7 * n, minutes=n) for n in range(12)]
SECONDS = np.array([stamp.replace(tzinfo=dt.UTC).timestamp() for stamp in STAMPS])


def seconds(table, time="t", **options):
    return Clock(table, time, **options).read(table).seconds


def spelled(layout, stamps=STAMPS):
    return [stamp.strftime(layout) for stamp in stamps]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M",
        " %Y/%m/%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S,000",
        "%d/%m/%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%d-%m-%y %H:%M:%S",
        "%d.%m.%Y, %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%Y %I:%M:%S%p",
        "%d-%b-%Y %H:%M:%S",
        "%d%b%y:%H:%M:%S",
        "%B %d, %Y at %I:%M %p",
        "%a %b %d %H:%M:%S %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y%m%d %H:%M",
    ],
)
def test_usual_spellings(layout):
    table = pl.DataFrame({"x": 1.5, "t": spelled(layout)})
    assert seconds(table) == pytest.approx(SECONDS, abs=1e-3, rel=0)
    assert find_time(table) == "t"


@pytest.mark.parametrize(
    "cells",
    [
        *(STAMPS, SECONDS, SECONDS * 1e3, (SECONDS * 1e9).astype(int), SECONDS / 86_400 + 25_569),
        [stamp.replace(tzinfo=dt.UTC).astimezone(ZoneInfo("Asia/Kolkata")) for stamp in STAMPS],
    ],
)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_dates_and_numbers(frame, cells):
    assert seconds(frame({"t": cells})) == pytest.approx(SECONDS, abs=1e-3, rel=0)


def test_a_zone_gives_the_order_and_the_wall_clock_the_hour():
    table = {"t": ["2024-10-27T02:30:00+02:00", "2024-10-27 02:10 +0100", "2024-10-26 21:00-05"]}
    times = Clock(table, "t").read(table)
    assert (times.seconds % 86_400 / 60).tolist() == [30, 70, 120]
    assert (times.local % 86_400 / 60).tolist() == [150, 130, 1260]


@pytest.mark.parametrize(
    ("date", "time"),
    [
        (spelled("%d/%m/%Y"), spelled("%H:%M")),
        (spelled("%Y-%m-%d 00:00:00"), spelled("%I:%M %p")),
        ([stamp.date() for stamp in STAMPS], [stamp.time() for stamp in STAMPS]),
        (list(map(int, spelled("%Y%m%d"))), SECONDS % 86_400 / 86_400),
    ],
)
def test_date_and_time_columns(date, time):
    table = pl.DataFrame({"Date": date, "Time": time})
    assert seconds(table, ["date", "time"]) == pytest.approx(SECONDS, abs=1e-3, rel=0)
    assert seconds(table, ["time", "date"]) == pytest.approx(SECONDS, abs=1e-3, rel=0)


def test_a_column_that_cannot_tell_day_from_month_is_refused():
    table = {"t": ["03/04/2024 10:00", "04/04/2024 10:00"]}
    with pytest.raises(InputError, match="--day-first"):
        Clock(table, "t")
    assert np.diff(seconds(table, day_first=True)) == 86_400
    assert np.diff(seconds(table, day_first=False)) == 31 * 86_400
    assert np.diff(Clock({"t": ["13/03/2024"]}, "t").read(table).seconds) == 86_400
    one_day = Clock({"t": ["03/04/2024 10:00", "03/04/2024 11:00"]}, "t")
    with pytest.raises(InputError, match="--day-first"):
        one_day.read({"t": ["05/04/2024 10:00"]})


@pytest.mark.parametrize("cell", ["soon", "2024-13-45 10:00", "2024-03-01 25:61", "10:00"])
def test_a_cell_that_is_no_time_is_named(cell):
    with pytest.raises(InputError, match=f"row 2 has '{cell}'"):
        Clock({"t": ["2024-03-01 09:00:00", cell]}, "t")


def test_an_empty_cell_takes_the_time_above():
    table = {"t": ["2024-03-01 09:00", "n/a", None, "2024-03-01 09:01"]}
    assert np.diff(seconds(table)).tolist() == [0, 0, 60]


def test_codes_and_amounts_are_no_timestamps():
    assert find_time({"code": ["20240101", "20240102"], "price": [1.7e9, 1.8e9], "a": "xy"}) is None
    assert find_time({"Date": spelled("%d/%m/%Y"), "Time": spelled("%H:%M")}) == ["Date", "Time"]


def test_order_survives_a_clock_change_and_newest_first():
    start = dt.datetime(2024, 10, 26, 22, tzinfo=dt.UTC)
    steps = [start + dt.timedelta(minutes=10 * n) for n in range(40)]
    cells = spelled("%Y-%m-%d %H:%M", [step.astimezone(ZoneInfo("Europe/Paris")) for step in steps])

    def order(cells):
        return time_order(Clock({"t": cells}, "t").read({"t": cells}), np.zeros(len(cells), int))

    assert len(set(cells)) < 40
    assert order(cells) is None
    assert order(cells[::-1]).tolist() == list(range(40))[::-1]
    assert order([cells[1], cells[2], cells[0]]).tolist() == [2, 0, 1]

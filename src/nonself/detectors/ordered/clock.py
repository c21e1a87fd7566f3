"""Which columns of a table give the time, and each row's time."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, locate_columns
from nonself.detectors.ordered.timestamps import DAY, HOUR, DayOrder, Parsed, parse
from nonself.persist.archive import Saved, Storable, require

Time = str | Sequence[str] | bool

_TIME_NAME = re.compile(r"date|time|stamp|epoch|^(ts|t|day|when)$|_at$", re.IGNORECASE)
_TRIED_ROWS = 200


class Times(NamedTuple):
    """Each row's time: in UTC seconds, which order the rows, and on the wall clock."""

    seconds: np.ndarray
    local: np.ndarray


class Clock(Storable):
    """Reads the time from a column, from a date column and a time column, or from the order.

    Attributes
    ----------
    columns : their names. There are none for `time=True`.
    is_dated : False for a counter, whose numbers stand in for seconds
    """

    _saved = Saved("clock", "columns is_dated day_first only_date")

    def __init__(self, table: Any, time: Time, day_first: bool | None = None) -> None:
        self.columns, columns = time_columns(table, time), Columns(table)
        self.day_first: bool | None = day_first
        self.only_date: str | None = None
        self.is_dated = bool(self.columns)
        if self.columns:
            parsed = self._parse(columns)
            if np.isnan(parsed.local).all():
                raise InputError(f"Column {self.columns[0]!r} should give the time, but is empty.")
            self.is_dated = parsed.is_dated

    def read(self, table: Any, before: Times | None = None) -> Times:
        """A row with no time takes that of the row above it, which may be the last `before`."""
        columns = Columns(table)
        if not self.columns or not columns.n_rows:
            rows = np.arange(float(columns.n_rows))
            return Times(rows, rows)
        local, offset, is_dated = self._parse(columns)
        times, is_empty = Times(local - offset, local), np.isnan(local)
        if is_dated != self.is_dated and not is_empty.all():
            held = "dates" if self.is_dated else "plain numbers"
            raise InputError(
                f"Column {self.columns[0]!r} held {held} in training, and does not here."
            )
        if not is_empty.any():
            return times
        if before is None and is_empty.all():
            raise InputError(f"Column {self.columns[0]!r} should give the time, but is empty.")
        seed = [part[-1:] for part in before] if before else [part[~is_empty][:1] for part in times]
        above = np.maximum.accumulate(np.where(is_empty, 0, np.arange(1, len(local) + 1)))
        return Times(*(np.concatenate(pair)[above] for pair in zip(seed, times, strict=True)))

    def cells(self, table: Any, rows: np.ndarray, first_row: int = 0) -> list[Any]:
        """The time of some rows as the table gives it. With no time column, their number from 1."""
        if not self.columns:
            return (rows + first_row + 1).tolist()
        picked = [
            cells[rows].to_list() if isinstance(cells, nw.Series) else cells[rows].tolist()
            for cells in self._cells(Columns(table))
        ]
        return picked[0] if len(picked) == 1 else [f"{a} {b}" for a, b in zip(*picked, strict=True)]

    def _cells(self, columns: Columns) -> list[Any]:
        return [columns.cells(at) for at in locate_columns(self.columns, all_names(columns))]

    def _parse(self, columns: Columns) -> Parsed:
        order = DayOrder(self.day_first, self.only_date)
        parts = [
            parse(cells, name, order, self.is_dated)
            for cells, name in zip(self._cells(columns), self.columns, strict=True)
        ]
        self.day_first, self.only_date = order.day_first, order.only_date
        if len(parts) == 1:
            return parts[0]
        at = int(parts[1].is_dated and not parts[0].is_dated)
        date, time = parts[at], parts[1 - at]
        seconds = time.local % DAY if time.is_dated else time.local
        position = locate_columns(self.columns, all_names(columns))[1 - at]
        if columns.storage(position) == "number" and np.nanmax(seconds, initial=0) <= 24:
            # Whole numbers are hours, and a spreadsheet keeps a time as a fraction of a day.
            seconds = np.where(seconds % 1 > 0, (seconds * DAY).round(3), seconds * HOUR)
        if not date.is_dated and not np.isnan(date.local).all():
            raise InputError(f"Neither {self.columns[0]!r} nor {self.columns[1]!r} holds dates.")
        return Parsed(date.local + seconds, time.offset)

    def _check_state(self) -> None:
        require(len(self.columns) <= 2 and all(isinstance(n, str) for n in self.columns), "clock")


def all_names(columns: Columns) -> list[str]:
    """The columns of an array are x0, x1 and so on."""
    return columns.names or [f"x{at}" for at in range(columns.width)]


def time_columns(table: Any, time: Any) -> list[str]:
    """The columns that `time` names, as the table spells them."""
    wanted = [] if time is True else [time] if isinstance(time, str) else time
    is_list = isinstance(wanted, list | tuple) and len(wanted) <= 2
    if not (is_list and all(isinstance(name, str) for name in wanted)):
        raise InputError(
            "time must be a column's name, the names of a date and a time column, "
            f"or True for rows that are in order, not {time!r}."
        )
    names = all_names(Columns(table))
    return [names[at] for at in locate_columns(wanted, names)]


def find_time(table: Any) -> str | list[str] | None:
    """The column that holds a table's timestamps, or its date and time columns, if it has any."""
    columns = Columns(table)
    dates, times = [], []
    for at, name in enumerate(columns.names or ()):
        is_named, storage = bool(_TIME_NAME.search(name)), columns.storage(at)
        if storage == "number" and not is_named:
            continue
        cells = columns.cells(at)[:: 1 + columns.n_rows // _TRIED_ROWS]
        for day_first in (True, False):
            with contextlib.suppress(InputError):
                local, _, is_dated = parse(cells, name, DayOrder(day_first))
                if is_dated and (is_named or storage == "date" or not _are_digits(cells)):
                    dates.append((not is_named, at, name, not np.nansum(local % DAY)))
                elif storage != "number" and not _are_digits(cells) and np.nansum(local):
                    times.append(name)
                break
    if not dates:
        return None
    *_, name, is_whole_days = min(dates)
    return [name, times[0]] if is_whole_days and times else name


def _are_digits(cells: Any) -> bool:
    """Whether text is a bare number, such as a code."""
    return all(re.fullmatch(r"[\d+-]?\d*\.?\d*|None|nan", str(cell)) for cell in cells[:20])

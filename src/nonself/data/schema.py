"""What each column of a table means, and the table as one matrix of values.

In that matrix a number stands as itself, a category as its position in `Schema.categories`
(`UNSEEN` if training never saw it), and an empty cell as NaN.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, as_text, factorize, names_of, refuse_repeated_names
from nonself.data.columns import locate_columns as locate_columns
from nonself.data.labels import LabelFinder, is_missing
from nonself.data.records import few_rows
from nonself.data.roles import Meaning, find_meanings, new_categories
from nonself.data.text_numbers import Notation, read_number, read_numbers
from nonself.persist.archive import Saved, Storable, require

UNSEEN = -1.0
MAX_COLUMNS = 20_000

Order = Literal["C", "K"]

# A frame is copied a few columns at a time, so that it is never held twice over.
_CELLS_AT_ONCE, _FEWEST_AT_ONCE = 1 << 22, 16
_HELD_AS_NUMBERS = ("number", "boolean", "date")


class NothingToLearnError(InputError):
    """No column of the table is a number or a category."""


@dataclass(frozen=True)
class Coded:
    """A table that is already a matrix of values. A schema guesses nothing about it."""

    values: np.ndarray
    names: list[str]
    categories: list[list[str] | None]


class Schema(Storable):
    """The columns that a model learned from.

    Parameters
    ----------
    roles : for any column, "number", "category", "identifier", "date" or "ignored"
    skip_labels : whether identifiers and dates are recognised and left out
    unlabelled : whether the model has no target. A column of labels is then left out too, and so
        is a count of the rows under any name.

    Attributes
    ----------
    names : the learned columns, in the order of the matrix
    categories : for each of them, its categories (commonest first), or None for numbers
    skipped : the other columns, each with why: "identifier", "date", "label" or "ignored"
    input_names : every column of the training table, or None if it had no names
    keys : the same for a frame whose columns are named by numbers
    marks, units : the decimal mark, and the unit or currency, of numbers that were given as text
    """

    _last_located: tuple[list[Any] | None, Sequence[int]]
    _saved = Saved(
        "schema", "input_names keys width names positions categories skipped marks units"
    )

    def __init__(
        self,
        table: Any,
        roles: Mapping[Any, str] | None = None,
        *,
        skip_labels: bool = True,
        unlabelled: bool = False,
    ) -> None:
        is_coded = isinstance(table, Coded)
        columns = Columns(table.values if is_coded else table)
        _check_size(columns)
        self.input_names = list(table.names) if is_coded else columns.names
        self.width = columns.width
        is_numbered = columns.keys is not None and columns.names is None
        self.keys = list(map(str, columns.keys or ())) if is_numbered else None
        self.names: list[str] = []
        self.positions: list[int] = []
        self.categories: list[list[str] | None] = []
        self.skipped: dict[str, str] = {}
        self.marks: dict[str, str] = {}
        self.units: dict[str, str] = {}
        names = self._all_names()
        if is_coded:
            meanings = [Meaning("category" if of else "number", of) for of in table.categories]
        else:
            meanings = find_meanings(columns, names, roles, skip_labels, unlabelled)
        for at, meaning in enumerate(meanings):
            if meaning.role not in ("number", "category"):
                self.skipped[names[at]] = meaning.role
                continue
            self.names.append(names[at])
            self.positions.append(at)
            self.categories.append(meaning.categories)
            for known, found in zip((self.marks, self.units), meaning.notation or (), strict=False):
                known.update({names[at]: found} if found else {})
        if not self.names:
            raise NothingToLearnError(
                "Every column is an identifier, a date or ignored: there is nothing to learn."
            )
        self._rebuild()

    @property
    def roles(self) -> dict[str, str]:
        """Every column's role, in the words that the constructor takes."""
        roles = dict.fromkeys(self._all_names(), "number")
        roles |= {self.names[at]: "category" for at in np.flatnonzero(self.n_categories)}
        return roles | {name: why.replace("label", "ignored") for name, why in self.skipped.items()}

    def expect_units(self, units: Mapping[str, str]) -> None:
        """Remember the units that a file's reader took off the training table's numbers."""
        self.units |= {name: units[name] for name in self.names if name in units}
        self._rebuild()

    def read(self, table: Any, reader: str = "the model", order: Order = "C") -> np.ndarray:
        """Give `table` as a float64 matrix, which may share its memory: never write.

        With an `order` of "K", a table that is held column by column is left so, which is quicker.
        """
        if type(table) is np.ndarray:
            if self.all_numbers and table.shape[1:] == (self.width,) and table.dtype.kind in "fiub":
                return _as_values(table, order)
        elif type(table) is Coded:
            return self._read_coded(table, reader)
        elif (few := few_rows(table)) and (read := self._read_rows(*few, reader)) is not None:
            return read
        columns = Columns(table)
        if columns.frame is None and type(table) is not np.ndarray:
            return self.read(columns.array, reader, order)
        positions = self._locate(columns.keys, columns.width, reader)
        plain = [
            at
            for at, position in enumerate(positions)
            if self.categories[at] is None and columns.storage(position) in _HELD_AS_NUMBERS
        ]
        if len(plain) == len(positions) and columns.n_rows * len(plain) <= _CELLS_AT_ONCE:
            return _as_values(columns.numbers(positions), order)
        values = np.empty((columns.n_rows, len(positions)), order="C" if order == "C" else "F")
        step = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // max(1, columns.n_rows))
        for start in range(0, len(plain), step):
            some = plain[start : start + step]
            _fill_columns(values, some, columns.numbers([positions[at] for at in some]))
        for at in sorted(set(range(len(positions))) - set(plain)):
            codes, texts = factorize(columns.cells(positions[at]))
            if self.categories[at] is None:
                values[:, at] = read_numbers((codes, texts), self.names[at], self._notations[at])
            else:
                values[:, at] = self._codes(at, texts)[codes]
        return values

    def _read_coded(self, table: Coded, reader: str) -> np.ndarray:
        positions = list(self._locate(list(table.names), len(table.names), reader))
        values = np.take(np.asarray(table.values, dtype=np.float64), positions, axis=1)
        for at, position in enumerate(positions):
            if (theirs := table.categories[position]) != self.categories[at]:
                if not (theirs and self.categories[at]):
                    raise InputError(f"Column {self.names[at]!r} has another role than in the fit.")
                known = values[:, at] >= 0
                values[known, at] = self._codes(at, list(theirs))[values[known, at].astype(np.intp)]
        return np.ascontiguousarray(values)

    def _read_rows(
        self, keys: list[Any], rows: Sequence[Sequence[Any]], reader: str
    ) -> np.ndarray | None:
        """A few rows, cell by cell. None if some cell needs its whole column to be understood."""
        last_keys, positions = self._last_located
        if keys != last_keys:
            refuse_repeated_names(keys)
            positions = self._locate(keys, len(keys), reader)
            self._last_located = keys, positions
        values: list[Any] = []
        for row in rows:
            for at, (position, finder) in enumerate(zip(positions, self._finders, strict=True)):
                cell = row[position]
                if finder is None and isinstance(cell, (float, int)):
                    values.append(cell)
                elif (value := self._read_cell(at, cell)) is not None:
                    values.append(value)
                else:
                    return None
        return np.array(values, dtype=np.float64).reshape(len(rows), len(positions))

    def _read_cell(self, column: int, cell: Any) -> float | None:
        is_number = self.categories[column] is None
        if isinstance(cell, str):
            if is_number:
                return read_number(cell, self._notations[column])
        elif cell is None or type(cell).__name__ == "NAType":
            return np.nan
        elif is_number:
            return float(cell) if isinstance(cell, np.floating | np.integer) else None
        elif not isinstance(cell, int | np.integer | float) or cell % 1 > 0:
            return None  # a fraction's spelling depends on the type of its column
        return self._code(column, as_text(cell))

    def extended(self, table: Any) -> Schema:
        """A schema that also knows the categories of `table`. Known ones keep their codes."""
        if not self.n_categories.any() or self._knows_categories(table):
            return self
        columns, wider = Columns(table), copy.copy(self)
        positions = self._locate(columns.keys, columns.width, "the model")
        wider.categories = list(self.categories)
        for at in np.flatnonzero(self.n_categories).tolist():
            codes, texts = factorize(columns.cells(positions[at]))
            known, is_new = self.categories[at] or [], ~(self._codes(at, texts) >= 0)
            new = new_categories(self.names[at], (codes[is_new[codes]], texts), known)
            wider.categories[at] = known + new
        wider._rebuild()
        return wider

    def _knows_categories(self, table: Any) -> bool:
        """Whether `table` is a few rows with plainly nothing new, which spares making a frame."""
        if type(table) is np.ndarray or not (few := few_rows(table)):
            return False
        positions = self._locate(few[0], len(few[0]), "the model")
        for at in self.n_categories.nonzero()[0].tolist():
            for cell in (row[positions[at]] for row in few[1]):
                code = self._read_cell(at, cell)
                # A word such as "NA" reads as an empty cell, and may yet become a category.
                if code is None or code == UNSEEN or (code != code and isinstance(cell, str)):
                    return False
        return True

    def texts(self, table: Any, column: int) -> np.ndarray:
        """The cells of one learned column as the user wrote them, unseen categories included."""
        columns = Columns(table)
        positions = self._locate(columns.keys, columns.width, "the model")
        codes, texts = factorize(columns.cells(positions[column]))
        return np.array(texts, dtype=object)[codes]

    def decode(self, column: int, value: float) -> float | str | None:
        """One value of the matrix in the user's terms. None is an empty cell."""
        known = self.categories[column]
        if value != value:
            return None
        if known is None:
            return float(value)
        return known[int(value)] if value >= 0 else "(unseen)"

    def _codes(self, column: int, texts: list[str | None]) -> np.ndarray:
        return np.array([self._code(column, text) for text in texts], dtype=np.float64)

    def _code(self, column: int, text: str | None) -> float:
        finder = self._finders[column]
        if text is not None and finder and (code := finder.find(text)) is not None:
            return code
        return np.nan if is_missing(text) else UNSEEN

    def _all_names(self) -> list[str]:
        if self.keys and self.keys != list(map(str, range(self.width))):
            return self.keys
        return self.input_names or [f"x{at}" for at in range(self.width)]

    def _locate(self, keys: list[Any] | None, width: int, reader: str) -> Sequence[int]:
        """Where the learned columns are: by name if both tables have names, or else by position."""
        if keys is not None and (known := self.input_names or self.keys):
            names, wanted = list(map(str, keys)), [known[at] for at in self.positions]
            if names == known:
                return self.positions
            if (self.input_names and names_of(keys)) or set(wanted) <= set(names):
                return locate_columns(wanted, names)
        if width != self.width:
            raise InputError(
                f"X has {width} features, but {reader} is expecting {self.width} features as input."
            )
        return self.positions

    def _rebuild(self) -> None:
        self.n_categories = np.array([len(known or ()) for known in self.categories])
        self.all_numbers = len(self.names) == self.width and not self.n_categories.any()
        self._finders = [None if known is None else LabelFinder(known) for known in self.categories]
        self._notations = [Notation(self.marks.get(n), self.units.get(n)) for n in self.names]
        self._last_located = None, ()

    def _check_state(self) -> None:
        require(len(self.names) == len(self.positions) == len(self.categories) > 0, "columns")
        require(0 < self.width <= MAX_COLUMNS, "width")
        require(all(0 <= position < self.width for position in self.positions), "positions")
        require(len(self.input_names or self.keys or range(self.width)) == self.width, "names")
        texts = [text for known in self.categories for text in known or ()]
        require(all(isinstance(text, str) for text in [*texts, *self.units.values()]), "categories")


def _as_values(numbers: np.ndarray, order: Order) -> np.ndarray:
    values = np.asarray(numbers, dtype=np.float64, order=order)
    # Numba would compile every kernel again for a read-only array.
    return values if values.flags.writeable else values.copy(order)


def _fill_columns(values: np.ndarray, places: list[int], numbers: np.ndarray) -> None:
    """Turn columns into rows a block at a time, which stays in the processor's cache."""
    is_run = places[-1] - places[0] < len(places)
    target = slice(places[0], places[-1] + 1) if is_run else np.array(places)
    step = 1 + (1 << 15) // len(places)
    for start in range(0, len(values), step):
        values[start : start + step, target] = numbers[start : start + step]


def _check_size(columns: Columns) -> None:
    shape = (columns.n_rows, columns.width)
    for count, unit in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(
                f"Found a table with 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if columns.width > MAX_COLUMNS:
        raise InputError(f"The table has {columns.width:,} columns; the limit is {MAX_COLUMNS:,}.")

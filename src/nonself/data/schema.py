"""What each column of a table means, and the table as one matrix of values.

In that matrix a number stands as itself, a category as its position in `Schema.categories`
(`UNSEEN` if training never saw it), and an empty cell as NaN.
"""

import copy
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize, fold
from nonself.persist.archive import Storable, require

UNSEEN = -1.0
MAX_COLUMNS = 20_000

# A frame is copied a few columns at a time, so that it is never held twice over.
_CELLS_AT_ONCE, _FEWEST_AT_ONCE = 1 << 21, 16
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|^(row|index|key|no\.?|nr\.?|#|unnamed: \d+|)$)"
    r"|[a-z](Id|ID)$"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}-\d\d"
    r"|(\d\d?\.?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -]"
    r"(\d\d?,? )?(\d\d){1,2})([T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(
    r"(?i:(^|[\s_.-])(?<!to[\s_-])(date|datetime|timestamp)$|^date[\s_.-])|[a-z](?<!To)Date$"
)
# A spreadsheet's day numbers, YYYYMMDD, and Unix seconds and milliseconds.
_DATE_NUMBERS = ((2e4, 8e4), (1.9e7, 2.2e7), (1e8, 5e9), (1e11, 5e12))
_ZERO_PADDED = re.compile(r"0\d+")


class Schema(Storable):
    """The columns that a model learned from.

    Attributes
    ----------
    names : the learned columns, in the order of the matrix
    categories : for each of them, its categories (commonest first), or None for numbers
    skipped : the other columns, each with why: "identifier" or "date"
    input_names : every column of the training table, or None if it had no names
    """

    def __init__(self, table: Any, *, skip_labels: bool = True) -> None:
        columns = Columns(table)
        _check_size(columns)
        self.input_names, self.width = columns.names, columns.width
        self.names: list[str] = []
        self.positions: list[int] = []
        self.categories: list[list[str] | None] = []
        self.skipped: dict[str, str] = {}
        for position, name in enumerate(columns.names or (f"x{at}" for at in range(self.width))):
            meaning = _meaning(columns, position, name, skip_labels)
            if isinstance(meaning, str):
                self.skipped[name] = meaning
            else:
                self.names.append(name)
                self.positions.append(position)
                self.categories.append(meaning)
        if not self.names:
            raise InputError("Every column is an identifier or a date: there is nothing to learn.")
        self.n_categories = np.array([len(known or ()) for known in self.categories])
        self.all_numbers = not self.skipped and not self.n_categories.any()

    def read(self, table: Any, reader: str = "the model") -> np.ndarray:
        """Give `table` as a C-ordered float64 matrix, which may share its memory: never write."""
        columns = Columns(table)
        positions = self._locate(columns, reader)
        if self.all_numbers and columns.frame is None and columns.array.dtype.kind in "fiub":
            values = np.ascontiguousarray(columns.array, dtype=np.float64)
            # Numba would compile every kernel again for a read-only array.
            return values if values.flags.writeable else values.copy()
        plain = [
            at
            for at, position in enumerate(positions)
            if self.categories[at] is None and columns.storage(position) == "number"
        ]
        values = np.empty((columns.n_rows, len(positions)))
        step = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // max(1, columns.n_rows))
        for start in range(0, len(plain), step):
            some = plain[start : start + step]
            _fill_columns(values, some, columns.numbers([positions[at] for at in some]))
        for at in sorted(set(range(len(positions))) - set(plain)):
            codes, texts = factorize(columns.cells(positions[at]))
            values[:, at] = self._convert(at, codes, texts)[codes]
        return values

    def extended(self, table: Any) -> "Schema":
        """A schema that also knows the categories of `table`. Known ones keep their codes."""
        columns, wider = Columns(table), copy.copy(self)
        positions = self._locate(columns, "the model")
        wider.categories = list(self.categories)
        for column in np.flatnonzero(self.n_categories).tolist():
            codes, texts = factorize(columns.cells(positions[column]))
            counts = np.bincount(codes, minlength=len(texts))
            counts[self._convert(column, codes, texts) != UNSEEN] = 0
            wider.categories[column] = (self.categories[column] or []) + _categories(texts, counts)
        wider.n_categories = np.array([len(known or ()) for known in wider.categories])
        return wider

    def texts(self, table: Any, column: int) -> np.ndarray:
        """The cells of one learned column as the user wrote them, unseen categories included."""
        columns = Columns(table)
        codes, texts = factorize(columns.cells(self._locate(columns, "the model")[column]))
        return np.array(texts, dtype=object)[codes]

    def decode(self, column: int, value: float) -> float | str | None:
        """One value of the matrix in the user's terms. None is an empty cell."""
        known = self.categories[column]
        if value != value:
            return None
        if known is None:
            return float(value)
        return known[int(value)] if value >= 0 else "(unseen)"

    def _convert(self, column: int, codes: np.ndarray, texts: list[str | None]) -> np.ndarray:
        known = self.categories[column]
        if known is None:
            numbers, stray = _parse_numbers(texts)
            if stray.any():
                raise _stray_word(self.names[column], codes, texts, stray)
            return numbers
        index = {fold(category): code for code, category in enumerate(known)}
        return np.array(
            [np.nan if _is_missing(text) else index.get(fold(text or ""), UNSEEN) for text in texts]
        )

    def _locate(self, columns: Columns, reader: str) -> Sequence[int]:
        if self.input_names is None or columns.names is None:
            if columns.width == self.width:
                return self.positions
            raise InputError(
                f"X has {columns.width} features, but {reader} is expecting "
                f"{self.width} features as input."
            )
        if columns.names == self.input_names:
            return self.positions
        return locate_columns(self.names, columns.names)

    def _check_state(self) -> None:
        sizes = [len(known or ()) for known in self.categories]
        require(len(self.names) == len(self.positions) == len(sizes) > 0, "columns")
        require(self.n_categories.tolist() == sizes, "categories")
        require(all(0 <= position < self.width for position in self.positions), "positions")
        require(not self.all_numbers or len(sizes) == self.width, "width")


def locate_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Find each wanted column among `names`: exactly, or else whatever its case and spacing."""
    exact = {name: at for at, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        loose.setdefault(fold(name), []).append(at)
    found = [[exact[name]] if name in exact else loose.get(fold(name), []) for name in wanted]
    if absent := [name for name, places in zip(wanted, found, strict=True) if not places]:
        raise InputError(f"The table has no column {_some(absent)}. It has {_some(names, 12)}.")
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            raise InputError(f"{name!r} could be any of {_some([names[at] for at in places])}.")
    return [places[0] for places in found]


def _fill_columns(values: np.ndarray, places: list[int], numbers: np.ndarray) -> None:
    """Turn columns into rows a block at a time, which stays in the processor's cache."""
    is_run = places[-1] - places[0] < len(places)
    target = slice(places[0], places[-1] + 1) if is_run else np.array(places)
    step = 1 + (1 << 15) // len(places)
    for start in range(0, len(values), step):
        values[start : start + step, target] = numbers[start : start + step]


def _some(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def _check_size(columns: Columns) -> None:
    shape = (columns.n_rows, columns.width)
    for count, unit in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(
                f"Found a table with 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if columns.width > MAX_COLUMNS:
        raise InputError(f"The table has {columns.width:,} columns; the limit is {MAX_COLUMNS:,}.")


def _meaning(columns: Columns, position: int, name: str, skip: bool) -> str | list[str] | None:
    """None for numbers, the categories for categories, or the reason to skip the column."""
    storage = columns.storage(position)
    if storage == "date":
        return "date"
    if skip and storage == "number" and _DATE_NAME.search(name.strip()):
        cells = columns.numbers([position])
        low, high = np.fmin.reduce(cells, None), np.fmax.reduce(cells, None)
        if any(first <= low and high <= last for first, last in _DATE_NUMBERS):
            return "date"
    named_as_identifier = skip and bool(_IDENTIFIER_NAME.search(name.strip()))
    if storage == "number" and not named_as_identifier:
        return None
    codes, texts = factorize(columns.cells(position))
    counts = np.bincount(codes, minlength=len(texts))
    counts[[_is_missing(text) for text in texts]] = 0
    present = [text or "" for text, count in zip(texts, counts, strict=True) if count]
    if not present:
        return None
    nearly_unique = len(present) > 0.9 * counts.sum()
    if skip and all(map(_DATE.fullmatch, present)):
        return "date"
    # "protocol_id" with a few values is a category; with many it names things.
    many = nearly_unique or len(present) > max(50, counts.sum() ** 0.5)
    if named_as_identifier and many and not any(re.fullmatch(r"-?\d*\.\d+", t) for t in present):
        return "identifier"
    if storage == "number":
        return None
    if storage == "text" and not any(map(_ZERO_PADDED.fullmatch, present)):
        stray = _parse_numbers(texts)[1]
        if not stray.any():
            return None
        if is_stray(int(counts[stray].sum()), int(counts.sum())):
            raise _stray_word(name, codes, texts, stray)
    if skip and nearly_unique and counts.sum() >= 10:
        return "identifier"
    return _categories(texts, counts)


def is_stray(n_words: int, n_filled: int) -> bool:
    """Whether words among a column's numbers are so few that they must be slips."""
    return 2 * n_words < n_filled and n_words <= max(1, n_filled // 10)


def _categories(texts: list[str | None], counts: np.ndarray) -> list[str]:
    totals: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        text = texts[at] or ""
        totals[fold(text)] = totals.get(fold(text), 0) + counts[at]
        spellings.setdefault(fold(text), text)
    return [spellings[key] for key in sorted(totals, key=lambda key: (-totals[key], key))]


def _is_missing(text: str | None) -> bool:
    return text is None or text.casefold() in MISSING_WORDS


def _parse_numbers(texts: list[str | None]) -> tuple[np.ndarray, np.ndarray]:
    numbers, stray = np.full(len(texts), np.nan), np.zeros(len(texts), dtype=bool)
    for at, text in enumerate(texts):
        if text and not _is_missing(text):
            try:
                numbers[at] = float(text)
            except ValueError:
                stray[at] = True
    return numbers, stray


def _stray_word(
    name: str, codes: np.ndarray, texts: list[str | None], stray: np.ndarray
) -> InputError:
    row = int(np.argmax(stray[codes]))
    return InputError(
        f"Column {name!r} holds numbers, but row {row + 1} has {texts[codes[row]]!r}. "
        "Correct or empty that cell."
    )

"""One view of arrays and data frames: named columns of numbers or of text."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from numbers import Number, Real
from typing import Any
from uuid import UUID

import narwhals.stable.v2 as nw
import numpy as np

from nonself.checks.errors import InputError, InputTypeError
from nonself.data.records import record_columns

MISSING_WORDS = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "<na>", "nat"}
)
_CELL_TYPES = (str, Number, np.generic, datetime.date, datetime.time, datetime.timedelta, UUID)


def fold(text: str) -> str:
    """The form in which names and labels are compared: no letter case, width or stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def as_text(cell: Any) -> str | None:
    """Spell one cell as a category or label, or give None if it is empty. 1.0 is "1"."""
    if type(cell) is str:
        return cell.strip() or None
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, float | np.floating):
        return None if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if not isinstance(cell, _CELL_TYPES):
        raise InputTypeError(
            f"Each cell of the argument must be a string or a number, not {type(cell).__name__}."
        )
    return str(cell).strip() or None


def factorize(cells: Any) -> tuple[np.ndarray, list[str | None]]:
    """Give each cell's position in a list of the distinct cells, and that list as text."""
    if not isinstance(cells, np.ndarray | list):
        cells = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(cells, nw.Series):
        is_text = cells.dtype in (nw.String, nw.Categorical, nw.Enum)
        native = cells.to_native()
        if cells.implementation.is_pandas() and (is_text or cells.dtype.is_integer()):
            codes, distinct = native.factorize(use_na_sentinel=False)
            return codes, [as_text(cell) for cell in distinct.tolist()]
        if is_text or cells.dtype.is_integer():
            return _factorize_text(cells.cast(nw.String).to_polars())
        cells = cells.to_list() if cells.null_count() else cells.to_numpy()
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        distinct, codes = np.unique(cells, return_inverse=True)
        return codes, [as_text(cell) for cell in distinct]
    positions: dict[str | None, int] = {}
    codes = [positions.setdefault(as_text(cell), len(positions)) for cell in cells]
    return np.array(codes, dtype=np.intp), list(positions)


def _factorize_text(cells: Any) -> tuple[np.ndarray, list[str | None]]:
    import polars as pl

    cells = cells.fill_null("") if cells.null_count() else cells
    distinct = cells.unique(maintain_order=True)
    if len(distinct) == len(cells):
        codes = np.arange(len(cells))
    else:
        codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
    return codes, [cell.strip() or None for cell in distinct.to_list()]


def locate_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Find each wanted column among `names`: exactly, or else whatever its case and spacing."""
    exact = {name: at for at, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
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


def _some(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


class Columns:
    """The columns of whatever table the user gave.

    `names` is None unless a column is named by text. `keys` has a frame's names of any type.
    """

    def __init__(self, table: Any) -> None:
        self.frame: nw.DataFrame[Any] | None = None
        self.keys: list[Any] | None = None
        if not isinstance(table, np.ndarray):
            if (records := record_columns(table)) is not None:
                table, self.keys = _as_frame(records), list(records)
            refuse_repeated_names(list(getattr(table, "columns", ())))
            frame = nw.from_native(table, pass_through=True)
            frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
            self.frame = frame if isinstance(frame, nw.DataFrame) else None
        if self.frame is None:
            self.array = _as_array(table)
            self.n_rows, self.width = self.array.shape
            self.names = None
        else:
            self.n_rows, self.width = self.frame.shape
            self._keys = self.frame.columns
            self.dtypes = _types_of(self.frame)
            self.keys = self.keys or list(self._keys)
            self.names = names_of(self.keys)

    def cells(self, position: int) -> Any:
        if self.frame is None:
            return self.array[:, position]
        return self.frame.get_column(self._keys[position])

    def storage(self, position: int) -> str:
        """How a column is held: "number", "boolean", "category", "date", "nested" or "text"."""
        if self.frame is None:
            kind = self.array.dtype.kind
            is_number = kind in "fiub" or (kind == "O" and _are_numbers(self.array[:, position]))
            return "number" if is_number else "text"
        dtype = self.dtypes[position]
        if dtype.is_numeric() or dtype == nw.Duration:
            return "number"
        if dtype.is_temporal():
            return "date"
        if dtype in (nw.Categorical, nw.Enum):
            return "category"
        is_foreign = dtype == nw.Unknown and self.frame.implementation.is_polars()
        if dtype.is_nested() or (is_foreign and self.cells(position).null_count() < self.n_rows):
            return "nested"
        if self.frame.implementation.is_pandas() and dtype in (nw.Object, nw.Unknown):
            cells = self.cells(position).to_native()
            if str(cells.dtype).startswith("period"):
                return "date"
            if str(cells.dtype).startswith("interval") or _are_nested(cells):
                return "nested"
            return "number" if _are_numbers(cells) else "text"
        return "boolean" if dtype == nw.Boolean else "text"

    def numbers(self, positions: Sequence[int], n_rows: int | None = None) -> np.ndarray:
        """The columns at `positions` as numbers, with NaN for empty cells. Times are in seconds."""
        if self.frame is None:
            numbers = self.array[:n_rows, positions]
            return numbers.astype(float) if numbers.dtype == object else numbers
        part = self.frame if n_rows is None else self.frame.head(n_rows)
        if list(positions) != list(range(self.width)):
            part = part[:, list(positions)]
        others = [at for at in positions if type(self.dtypes[at]) is not nw.Float64]
        if times := [at for at in others if self.dtypes[at].is_temporal()]:
            part = part.with_columns(_seconds(self._keys[at], self.dtypes[at]) for at in times)
        if part.implementation.is_pandas():
            return part.to_native().to_numpy(dtype=np.float64, na_value=np.nan)
        if others:
            part = part.with_columns(nw.col([self._keys[at] for at in others]).cast(nw.Float64))
        return part.to_numpy()


def _types_of(frame: nw.DataFrame[Any]) -> list[Any]:
    if not frame.implementation.is_polars():
        return list(frame.schema.values())
    # A wide frame has few types, and each takes Narwhals microseconds to name.
    own = frame.to_native().dtypes
    places = {dtype: at for at, dtype in enumerate(own)}
    named = dict(zip(places, frame[:0, list(places.values())].schema.values(), strict=True))
    return [named[dtype] for dtype in own]


def _seconds(key: Any, dtype: Any) -> nw.Expr:
    if dtype == nw.Duration:
        return nw.col(key).dt.total_microseconds() / 1e6
    if dtype == nw.Time:
        return nw.col(key).cast(nw.Int64) / 1e9
    return nw.col(key).dt.timestamp("us") / 1e6


def names_of(keys: Sequence[Any]) -> list[str] | None:
    return [str(key) for key in keys] if any(isinstance(key, str) for key in keys) else None


def refuse_repeated_names(names: list[Any]) -> None:
    if len(set(map(str, names))) == len(names):
        return
    counts = Counter(str(name) for name in names if isinstance(name, str | Number | tuple))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}.")


def _are_numbers(cells: Any) -> bool:
    kinds = set(map(type, cells)) - {type(None)}
    return all(issubclass(kind, Real | Decimal) and kind is not bool for kind in kinds)


def _are_nested(cells: Any) -> bool:
    kinds = set(map(type, cells)) - {type(None), float}
    return bool(kinds) and all(issubclass(kind, list | dict | np.ndarray) for kind in kinds)


def _as_frame(columns: dict[Any, Any]) -> Any:
    import polars as pl

    refuse_repeated_names(list(columns))
    return pl.DataFrame([_as_series(str(key), cells) for key, cells in columns.items()])


def _as_series(name: str, cells: Any) -> Any:
    import polars as pl

    if isinstance(cells, pl.Series):
        return cells.alias(name)
    if getattr(cells, "dtype", None) is not None and getattr(cells.dtype, "kind", "O") in "fiub":
        return pl.Series(name, np.asarray(cells))
    cells = list(cells)
    if _are_numbers(cells):
        return pl.Series(name, np.array(cells, dtype=float))
    if _are_nested(cells):
        return pl.Series(name, [[]] * len(cells))  # never learned from
    return pl.Series(name, [as_text(cell) for cell in cells], dtype=pl.String)


def _as_array(table: Any) -> np.ndarray:
    if hasattr(table, "toarray"):
        raise InputTypeError("Sparse input is not supported: pass X.toarray().")
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(np.ma.getmaskarray(table), np.array(None), table.data)
    try:
        array = np.asarray(table)
        if array.dtype.kind == "U" and not isinstance(table, np.ndarray):
            array = np.asarray(table, dtype=object)  # numbers stay numbers beside text
    except ValueError as error:
        raise InputError("The rows do not all have the same length.") from error
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D table of rows and columns, got a {array.ndim}D array. "
            "Reshape your data: X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column."
        )
    return array

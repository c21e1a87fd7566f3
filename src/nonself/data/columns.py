"""One view of arrays and data frames: named columns of numbers or of text."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nonself.checks.errors import InputError, InputTypeError

MISSING_WORDS = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "<na>", "nat"}
)


def fold(text: str) -> str:
    """The form in which names and labels are compared: no letter case, width or stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def as_text(cell: Any) -> str | None:
    """Spell one cell as a category or label, or give None if it is empty. 1.0 is "1"."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, float | np.floating):
        return None if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if not isinstance(cell, str | Number | np.generic | datetime.date | datetime.time):
        raise InputTypeError(
            f"Each cell of the argument must be a string or a number, not {type(cell).__name__}."
        )
    return str(cell).strip() or None


def factorize(cells: Any) -> tuple[np.ndarray, list[str | None]]:
    """Give each cell's position in a list of the distinct cells, and that list as text."""
    if isinstance(cells, nw.Series) and cells.dtype in (nw.String, nw.Categorical, nw.Enum):
        native = cells.to_native()
        if hasattr(native, "factorize"):  # pandas does in one pass what takes narwhals three
            codes, distinct = native.factorize(use_na_sentinel=False)
            return codes, [as_text(cell) for cell in distinct.tolist()]
        text = cells.cast(nw.String).fill_null("")
        distinct = text.unique(maintain_order=True).to_list()
        codes = text.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
        return codes.to_numpy().astype(np.intp, copy=False), [as_text(cell) for cell in distinct]
    if isinstance(cells, nw.Series):
        cells = cells.to_list() if cells.null_count() else cells.to_numpy()
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        distinct, codes = np.unique(cells, return_inverse=True)
        return codes, [as_text(cell) for cell in distinct]
    positions: dict[str | None, int] = {}
    codes = [positions.setdefault(as_text(cell), len(positions)) for cell in cells]
    return np.array(codes, dtype=np.intp), list(positions)


class Columns:
    """The columns of whatever table the user gave."""

    def __init__(self, table: Any) -> None:
        self.frame: nw.DataFrame[Any] | None = None
        if not isinstance(table, np.ndarray):
            _refuse_repeated_names(list(getattr(table, "columns", ())))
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
            self.dtypes = list(self.frame.schema.values())
            named = any(isinstance(key, str) for key in self._keys)
            self.names = [str(key) for key in self._keys] if named else None

    def cells(self, position: int) -> Any:
        if self.frame is None:
            return self.array[:, position]
        return self.frame.get_column(self._keys[position])

    def storage(self, position: int) -> str:
        """How a column is held: as "number", "boolean", "category", "date" or "text"."""
        if self.frame is None:
            return "number" if self.array.dtype.kind in "fiub" else "text"
        dtype = self.dtypes[position]
        if dtype.is_numeric() or dtype == nw.Duration:
            return "number"
        if dtype.is_temporal():
            return "date"
        if dtype in (nw.Categorical, nw.Enum):
            return "category"
        return "boolean" if dtype == nw.Boolean else "text"

    def numbers(self, positions: Sequence[int]) -> np.ndarray:
        """The columns at `positions`, all held as numbers, with NaN for empty cells."""
        if self.frame is None:
            return self.array[:, positions]
        part = self.frame[:, list(positions)]
        keys = [self._keys[at] for at in positions if self.dtypes[at] == nw.Duration]
        if keys:
            part = part.with_columns(nw.col(keys).dt.total_microseconds() / 1e6)
        if part.implementation.is_pandas():
            return part.to_native().to_numpy(dtype=np.float64, na_value=np.nan)
        return part.select(nw.all().cast(nw.Float64)).to_numpy()


def _refuse_repeated_names(names: list[Any]) -> None:
    counts = Counter(name for name in names if isinstance(name, str))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}.")


def _as_array(table: Any) -> np.ndarray:
    if hasattr(table, "toarray"):
        raise InputTypeError("Sparse input is not supported: pass X.toarray().")
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(np.ma.getmaskarray(table), np.array(None), table.data)
    try:
        array = np.asarray(table)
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

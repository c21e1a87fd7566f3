"""Tables given as a dict, a dict of lists or a list of dicts, and a few rows of any frame."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from nonself.checks.errors import InputError

_FEW_CELLS = 2_000  # up to here, a loop over the cells beats the fixed cost of each column


def few_rows(table: Any) -> tuple[list[Any], Sequence[Sequence[Any]]] | None:
    """The column names and the rows of a small table, as Python objects. None for any other."""
    if type(table) is dict:
        cells = list(table.values())
        if not any(map(_is_column, cells)):
            return list(table), [cells]
    if _is_frame(table, "polars"):
        return (table.columns, table.rows()) if _is_small(*table.shape) else None
    if _is_frame(table, "pandas"):
        if not _is_small(*table.shape):
            return None
        return table.columns.tolist(), table.to_numpy(object).tolist()
    if (columns := record_columns(table)) and _is_small(len([*columns.values()][-1]), len(columns)):
        return list(columns), list(zip(*columns.values(), strict=True))
    return None


def record_columns(table: Any) -> dict[Any, Any] | None:
    """The cells of each column, if `table` is made of dicts. An absent key is an empty cell."""
    if isinstance(table, Mapping) and not hasattr(table, "toarray"):  # a sparse matrix may be one
        lengths = {len(cells) for cells in table.values() if _is_column(cells)}
        if len(lengths) > 1:
            raise InputError("The columns do not all have the same length.")
        n_rows = lengths.pop() if lengths else 1
        return {key: _as_column(cells, n_rows) for key, cells in table.items()}
    if not (isinstance(table, list | tuple) and table and isinstance(table[0], Mapping)):
        return None
    if not all(isinstance(row, Mapping) for row in table):
        raise InputError("Some rows are dicts and some are not.")
    keys = dict.fromkeys(key for row in table for key in row)
    return {key: [row.get(key) for row in table] for key in keys}


def _as_column(cells: Any, n_rows: int) -> Any:
    if isinstance(cells, Mapping):  # as pandas' `to_dict` gives them
        return list(cells.values())
    return cells if _is_column(cells) else [cells] * n_rows


def _is_column(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes)


def _is_frame(table: Any, library: str) -> bool:
    return library in sys.modules and isinstance(table, sys.modules[library].DataFrame)


def _is_small(n_rows: int, width: int) -> bool:
    return n_rows == 1 or 0 < n_rows * width <= _FEW_CELLS

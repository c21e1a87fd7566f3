"""Find the places in a table: columns of coordinates, or a matrix of distances."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize, fold
from nonself.data.schema import locate_columns
from nonself.optimize.tours.problem import TourProblem, check_size, has_level_diagonal
from nonself.optimize.tours.tsplib import read_tsplib

TSPLIB_ENDINGS = (".tsp", ".atsp")
_AXES = {
    "latitude": "lat|latitude",
    "longitude": "lon|lng|long|longitude",
    "x": "x|easting",
    "y": "y|northing",
    "z": "z",
}
_LABELS = ("name", "place", "city", "town", "stop", "site", "id", "node")
_CHOOSE = "Choose columns with --coordinate (coordinates= in Python)."


def read_places(
    source: Any, *, coordinates: Sequence[str] = (), names: str | None = None, **reading: Any
) -> TourProblem:
    """Read a data frame, a TSPLIB file (.tsp or .atsp) or any table that `nonself.io` reads.

    A table holds columns named latitude and longitude, or x, y and perhaps z; or a square matrix
    of distances from each row to each column; or just two columns of numbers.

    Parameters
    ----------
    coordinates : the columns of coordinates, if they have other names.
    names : the column that names the places. By default it is found.
    reading : options of `nonself.io.read_table`, such as `decimal` and `sheet`.
    """
    if not isinstance(source, str | os.PathLike):
        return _Table(source).problem(coordinates, names)
    if Path(os.fspath(source).lower().removesuffix(".gz")).suffix in TSPLIB_ENDINGS:
        if coordinates or names:
            raise InputError(f"{source} is a TSPLIB file, which has no columns to choose from.")
        return read_tsplib(source)
    from nonself.io import read_table

    frame = read_table(source, text=[names] if names else (), **reading)
    try:
        problem = _Table(frame).problem(coordinates, names)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    problem.title = Path(source).stem
    return problem


class _Table:
    def __init__(self, frame: Any) -> None:
        self._columns = columns = Columns(frame)
        check_size(columns.n_rows, as_matrix=False)
        self._headers = columns.names or [str(at) for at in range(columns.width)]
        self._numeric = [at for at in range(columns.width) if columns.storage(at) == "number"]
        index = getattr(frame, "index", None)  # pandas may keep the names here
        self._index = None if index is None or hasattr(index, "step") else list(map(str, index))

    def problem(self, coordinates: Sequence[str], names: str | None) -> TourProblem:
        label = None if names is None else locate_columns([names], self._headers)[0]
        chosen = locate_columns(coordinates, self._headers)
        if not chosen and (matrix := self._matrix(label)):
            return matrix
        on_earth = self._named(("latitude", "longitude"), chosen)
        axes = on_earth or chosen or self._named("xyz") or self._named("xy") or self._pair(label)
        label = self._label(axes) if label is None else label
        labels = self._index if label is None else self._texts(label)
        metric = "great-circle" if on_earth else "euclidean"
        return TourProblem(self._numbers(axes), metric=metric, names=labels)

    def _named(self, axes: Sequence[str], among: Sequence[int] = ()) -> list[int]:
        """The column of each axis, as in "lat", "Lat (deg)" or "stop_lat", if all have one."""
        found = []
        for axis in axes:
            pattern = re.compile(rf"(?<![^\W_])({_AXES[axis]})(?![^\W_])")
            headers = {at: fold(self._headers[at]) for at in among or range(len(self._headers))}
            exact = [at for at, header in headers.items() if pattern.fullmatch(header)]
            found.append(exact or [at for at, header in headers.items() if pattern.search(header)])
        if not all(found) or len({options[0] for options in found}) < len(axes):
            return []
        for axis, options in zip(axes, found, strict=True):
            if len(options) > 1:
                one, other = (self._headers[at] for at in options[:2])
                raise InputError(f"Both {one!r} and {other!r} could be the {axis}. {_CHOOSE}")
        return [options[0] for options in found]

    def _pair(self, label: int | None) -> list[int]:
        axes = [at for at in self._numeric if at != label]
        if len(axes) == 3 and (np.diff(self._numbers(axes[:1]), axis=0) == 1).all():
            del axes[0]  # it only counts the rows
        if len(axes) != 2:
            raise InputError(
                f"Found no coordinates, and {self._columns.n_rows:,} rows with {len(axes):,} "
                "columns of numbers are no square matrix of distances with 0 on its diagonal. "
                f"Name the columns x and y, or latitude and longitude. {_CHOOSE}"
            )
        return axes

    def _label(self, axes: list[int]) -> int | None:
        others = [at for at in range(len(self._headers)) if at not in axes]
        usual = [at for name in _LABELS for at in others if fold(self._headers[at]) == name]
        texts = [at for at in others if at not in self._numeric]
        return next(iter([at for at in usual if at in texts] + texts + usual), None)

    def _matrix(self, label: int | None) -> TourProblem | None:
        """The table as distances, if it is square but for a column of names."""
        size, width = self._columns.n_rows, len(self._headers)
        label = 0 if label is None and width == size + 1 else label
        kept = [at for at in range(width) if at != label]
        if len(kept) != size:
            return None
        names = self._index if label is None else self._texts(label)
        positions = {fold(self._headers[at]): at for at in kept}
        keys = [fold(name) for name in names or ()]
        if sorted(keys) == sorted(positions) and len(positions) == size:
            kept = [positions[key] for key in keys]
        elif len(set(keys) & set(positions)) > size / 2 and label not in self._numeric:
            odd = next((key for key in keys if key not in positions), None)
            cause = f"{odd!r} names a row but no column" if odd else "two places share a name"
            raise InputError(f"In this matrix of distances, {cause}.")
        elif not self._looks_like_distances(kept):
            return None
        if names is None and fold(self._headers[0]) not in ("0", "column_0", "column_1"):
            names = self._headers
        distances = self._numbers(kept)
        above = ~np.tri(size, dtype=bool)
        for half in (above, above.T):  # a mileage chart fills only one triangle
            if np.isnan(distances[half]).all() or (size > 3 and not distances[half].any()):
                distances = np.where(half, distances.T, distances)
        return TourProblem(distances=distances, names=names)

    def _looks_like_distances(self, kept: list[int]) -> bool:
        size, is_numeric = len(kept), set(kept) <= set(self._numeric)
        if self._named("xy") or self._named(("latitude", "longitude")):  # places named X and Y?
            is_zero = is_numeric and np.array_equal(self._numbers(kept) == 0, np.eye(size))
            return size > 3 and is_zero
        return (is_numeric or size > 3) and has_level_diagonal(self._numbers(kept))

    def _texts(self, at: int) -> list[str]:
        codes, distinct = factorize(self._columns.cells(at))
        return [distinct[code] or f"row {row}" for row, code in enumerate(codes.tolist(), 1)]

    def _numbers(self, positions: list[int]) -> np.ndarray:
        table = np.full((self._columns.n_rows, len(positions)), np.nan)
        is_numeric = np.isin(positions, self._numeric)
        for at in np.compress(~is_numeric, positions):
            cells = [cell for cell in factorize(self._columns.cells(at))[1] if cell]
            if words := [cell for cell in cells if fold(cell) not in MISSING_WORDS]:
                word = min(words, key=lambda cell: bool(re.fullmatch(r"[-+\d.,]+", cell)))
                raise InputError(f"Column {self._headers[at]!r} holds text, such as {word!r}.")
        if is_numeric.any():
            table[:, is_numeric] = self._columns.numbers(
                np.compress(is_numeric, positions).tolist()
            )
        return table

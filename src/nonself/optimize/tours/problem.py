"""The places to visit, and how far apart they are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.optimize.tours import kernels

MAX_PLACES = 200_000
MAX_MATRIX_PLACES = 5_000
#: Squares and sums of numbers up to this size cannot overflow.
MAX_MAGNITUDE = 1e100
METRICS = {
    "euclidean": kernels.EUCLIDEAN,
    "great-circle": kernels.GREAT_CIRCLE,
    "EUC_2D": kernels.ROUNDED,
    "EUC_3D": kernels.ROUNDED,
    "CEIL_2D": kernels.CEILING,
    "ATT": kernels.ATT,
    "GEO": kernels.GEO,
}


class TourProblem:
    """Places given by coordinates or by a matrix of distances.

    Parameters
    ----------
    coordinates : a row of two or three numbers for each place. Beside `distances` they only say
        where to draw.
    distances : `distances[a, b]` is the way from a to b, and may differ from the way back.
        Infinity means that there is no way. The diagonal is ignored.
    metric : "euclidean"; "great-circle" for kilometres between (latitude, longitude) in degrees;
        or TSPLIB's "EUC_2D", "EUC_3D", "CEIL_2D", "ATT" or "GEO", which give whole numbers.
    names : a name for each place. By default they are numbered from 1.
    title : a name for the whole.
    """

    def __init__(
        self,
        coordinates: ArrayLike | None = None,
        *,
        distances: ArrayLike | None = None,
        metric: str = "euclidean",
        names: Sequence[object] | None = None,
        title: str = "",
    ) -> None:
        self.title, self.metric = title, check_choice("metric", metric, METRICS)
        self.coordinates = None if coordinates is None else _as_table(coordinates, "coordinates")
        self.distances = None if distances is None else _as_table(distances, "distances")
        given = [table for table in (self.distances, self.coordinates) if table is not None]
        if not given:
            raise InputError("A tour needs coordinates or distances.")
        self.size = len(given[0])
        check_size(self.size, as_matrix=distances is not None)
        self.names = [str(name) for name in (range(1, self.size + 1) if names is None else names)]
        if not self.size == len(given[-1]) == len(self.names):
            raise InputError(f"Names and coordinates must be given for all {self.size} places.")
        self.symmetric = True
        if self.coordinates is not None:
            self.places, self.rule = self._in_space(self.coordinates), METRICS[metric]
        if self.distances is not None:
            self.places, self.rule = self._as_costs(self.distances), kernels.MATRIX
            self.symmetric = np.array_equal(self.places, self.places.T)

    @classmethod
    def of(cls, places: ArrayLike) -> TourProblem:
        """Coordinates, or distances if square. Up to three rows, the diagonal must be level."""
        table = _as_table(places, "places")
        n_rows, n_columns = table.shape
        if n_rows == n_columns and (n_rows > 3 or has_level_diagonal(table)):
            return cls(distances=table)
        return cls(table)

    def __repr__(self) -> str:
        kind = self.metric if self.distances is None else "matrix"
        return f"<TourProblem {self.title or 'of'} {self.size} places, {kind}>"

    @property
    def is_on_earth(self) -> bool:
        """Whether the coordinates are latitude and longitude."""
        return self.metric in ("great-circle", "GEO")

    def legs(self, tour: ArrayLike) -> np.ndarray:
        """The length of the way on from each stop. The last leg leads back to the first stop."""
        stops = np.asarray(tour)
        if stops.dtype.kind not in "iu" or not np.array_equal(np.sort(stops), range(self.size)):
            raise InputError(f"A tour must hold each number from 0 to {self.size - 1} once.")
        if self.size == 1:
            return np.zeros(1)
        if self.distances is not None:
            return self.distances[stops, np.roll(stops, -1)]
        successors = np.empty((self.size, 1), np.int32)
        successors[stops, 0] = np.roll(stops, -1)
        return kernels.distances_to(self.places, self.rule, successors)[stops, 0]

    def length(self, tour: ArrayLike) -> float:
        return float(self.legs(tour).sum())

    def _in_space(self, coordinates: np.ndarray) -> np.ndarray:
        width = coordinates.shape[1]
        if width != 2 and (width != 3 or self.is_on_earth):
            raise InputError(
                "Give 2 or 3 coordinates for each place (2 on the Earth) or a square matrix of "
                f"distances, not a table of shape {coordinates.shape}."
            )
        self._refuse(np.isnan(coordinates), "lacks a coordinate")
        self._refuse(np.abs(coordinates) > MAX_MAGNITUDE, f"lies beyond {MAX_MAGNITUDE:g}")
        if not self.is_on_earth:
            return np.ascontiguousarray(np.pad(coordinates, ((0, 0), (0, 3 - width))))
        if self.metric == "GEO":  # degrees and minutes as DDD.MM, and TSPLIB's short pi
            degrees = np.trunc(coordinates)
            north, east = (3.141592 * (degrees + 5 * (coordinates - degrees) / 3) / 180).T
        else:
            self._refuse(np.abs(coordinates[:, :1]) > 90, "has a latitude beyond 90 degrees")
            self._refuse(np.abs(coordinates[:, 1:]) > 360, "has a longitude beyond 360 degrees")
            north, east = np.radians(coordinates).T
        across = np.cos(north)
        return np.column_stack([across * np.cos(east), across * np.sin(east), np.sin(north)])

    def _as_costs(self, distances: np.ndarray) -> np.ndarray:
        """The matrix to search, in which a missing way costs more than any tour without one."""
        if distances.shape[1] != self.size:
            raise InputError(f"A distance matrix must be square, not of shape {distances.shape}.")
        np.fill_diagonal(distances, 0)
        self._refuse(np.isnan(distances), "has no distance to {} (where there is no way, give inf)")
        self._refuse(distances < 0, "has a negative distance to {}")
        is_way = distances < np.inf
        self._refuse(is_way & (distances > MAX_MAGNITUDE), "is absurdly far from {}")
        if is_way.all():
            return distances
        return np.where(is_way, distances, 2 * self.size * (distances[is_way].max() or 1))

    def _refuse(self, is_wrong: np.ndarray, complaint: str) -> None:
        if is_wrong.any():
            row, column = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
            other = repr(self.names[column]) if "{}" in complaint else ""
            raise InputError(f"Place {self.names[row]!r} {complaint.format(other)}.")


def has_level_diagonal(table: np.ndarray) -> bool:
    """What tells a square table of distances from one that happens to be square."""
    return len(np.unique(table.diagonal())) == 1


def check_size(n_places: int, *, as_matrix: bool) -> None:
    most, form = (MAX_MATRIX_PLACES, "a matrix") if as_matrix else (MAX_PLACES, "coordinates")
    if n_places > most:
        raise InputError(f"{n_places:,} places are past the limit of {most:,} for {form}.")
    if n_places < 1:
        raise InputError("There are no places to visit.")


def _as_table(values: ArrayLike, what: str) -> np.ndarray:
    """A new two-dimensional array of floats."""
    try:
        table = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers, in rows of one length.") from error
    if table.ndim != 2:
        raise InputError(f"The {what} need a row for each place, but have shape {table.shape}.")
    return table

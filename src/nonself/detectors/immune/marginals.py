"""What each column says by itself: every column's profile, and the compiled look-up in them."""

from functools import cached_property, partial

import numpy as np

from nonself.detectors.immune.profile import (
    LEVEL,
    LEVEL_SLOPE,
    POINT,
    POINT_SPAN,
    RARITY,
    SPARSITY,
    TAIL_SCALE,
    TAIL_SHAPE,
    profile_categories,
    profile_numbers,
)
from nonself.detectors.immune.surprise import extend
from nonself.kernels.compiling import kernel
from nonself.kernels.guides import build_guides, find, narrow
from nonself.kernels.lanes import repeat, total
from nonself.persist.archive import Saved, Storable, require

_NEVER = 0.002  # rows: what a whole table allows for kinds of cell that it never had
FIRST_GAP = 40.0  # the surprise of a gap where none ever was: an alarm in a table of any shape
_USUAL_GAPS = 0.01  # a column this often empty is no surprise when it is empty
_ROUNDING = 2.0**-23  # a value that went through float32 is still the same value
_FARTHEST = 1e12
_POINT_GAIN = 4.0  # so that just past the range a point moves as fast as its value does
_COLUMNS_AT_ONCE = _ROWS_AT_ONCE = 8  # they fill a line of the cache
WIDE = 256
# Fewer repeats make no value a surprise: at least none that stands out among many columns.
_LEAST_REPEATS, _LEAST_REPEATS_IF_WIDE = 0.2, 0.6


class Marginals(Storable):
    """The profiles of all columns, end to end.

    Attributes
    ----------
    starts : where each column's knots begin
    rarities : for each column, the surprise of a value never seen, and of an empty cell
    """

    _saved = Saved("marginals", "starts knots table ends rarities")

    def __init__(
        self, values: np.ndarray, rows: np.ndarray, is_category: np.ndarray, silent: np.ndarray
    ) -> None:
        """Learn from `rows` of `values`. The `silent` columns give no evidence."""
        never, profiles, n_empty = _NEVER / len(is_category), [], np.zeros(len(is_category))
        least_repeats = _LEAST_REPEATS if len(is_category) <= WIDE else _LEAST_REPEATS_IF_WIDE
        of_numbers = partial(profile_numbers, least_repeats=least_repeats)
        for first in range(0, len(is_category), _COLUMNS_AT_ONCE):
            block = np.ascontiguousarray(values[rows, first : first + _COLUMNS_AT_ONCE].T)
            for column, cells in enumerate(block, first):
                n_empty[column] = np.count_nonzero(cells != cells)
                learn = profile_categories if is_category[column] else of_numbers
                profiles.append(learn(cells[:0] if column in silent else cells, never))
        self.starts = np.cumsum([0] + [len(profile.knots) for profile in profiles])
        self.knots = np.concatenate([profile.knots for profile in profiles])
        table = np.concatenate([profile.table for profile in profiles])
        self.table = table.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        self.ends = np.array([profile.ends for profile in profiles])
        gaps = np.log(_USUAL_GAPS * len(rows) / (n_empty + never)).clip(0)
        gaps[n_empty == 0] = FIRST_GAP
        self.rarities = np.column_stack([[profile.new_rarity for profile in profiles], gaps])
        self._rebuild()

    def read(self, values: np.ndarray) -> np.ndarray:
        """`POINT`, `LEVEL`, `SPARSITY` and `RARITY`, each with a row for each column."""
        profiles = self.knots, self.table, self.ends, self.rarities
        return _look_up(by_column(values), self.starts, self._edges, *profiles, *self._guides)

    def values_at(self, measure: int, amounts: np.ndarray) -> np.ndarray:
        """The values that have these amounts of `POINT` or `LEVEL`, with a row for each column."""
        return _invert(self.starts, self.knots, self.table, measure, amounts)

    @cached_property
    def commonest(self) -> np.ndarray:
        """Each column's least rare value, or NaN if training never filled it."""
        parts = np.split(self.table[:, RARITY], self.starts[1:-1])
        places = self.starts[:-1] + np.array([part.argmin() for part in parts])
        return np.where(np.isnan(self.table[places, POINT]), np.nan, self.knots[places])

    def _rebuild(self) -> None:
        gaps = np.abs(np.diff(self.knots, prepend=-np.inf, append=np.inf))
        gaps[self.starts] = np.inf
        slack = np.minimum(np.abs(self.knots) * _ROUNDING, np.minimum(gaps[1:], gaps[:-1]) / 4)
        self._edges = self.knots - slack
        self._guides = build_guides(self._edges, self.starts)

    def _check_state(self) -> None:
        width = len(self.starts) - 1
        require(self.starts.dtype == np.intp and self.starts.shape == (width + 1,), "profiles")
        require(self.starts[0] == 0 and (np.diff(self.starts) > 0).all(), "profiles")
        require(self.knots.shape == (self.starts[-1],) and np.isfinite(self.knots).all(), "knots")
        require(self.table.shape == (len(self.knots), 4) and self.table.dtype == "f4", "knots")
        require(self.ends.shape == (width, 2, 4) and self.rarities.shape == (width, 2), "tails")
        require(self.knots.dtype == self.ends.dtype == self.rarities.dtype == "f8", "tails")


def by_column(values: np.ndarray) -> np.ndarray:
    """A row for each column, as the kernels take them. It is no copy if they are held so."""
    if values.flags.c_contiguous and len(values) > _ROWS_AT_ONCE and values.shape[1] > 1:
        return _turn(values)
    return np.ascontiguousarray(values.T)


@kernel
def _turn(values: np.ndarray) -> np.ndarray:
    """NumPy goes down whole columns, and is several times slower on 512 or 1,024 of them."""
    columns = np.empty((values.shape[1], len(values)))
    for start in range(0, len(values), _ROWS_AT_ONCE):
        for column in range(np.uintp(len(columns))):
            for row in range(np.uintp(start), np.uintp(min(start + _ROWS_AT_ONCE, len(values)))):
                columns[column, row] = values[row, column]
    return columns


@kernel
def _invert(
    starts: np.ndarray, knots: np.ndarray, table: np.ndarray, measure: int, amounts: np.ndarray
) -> np.ndarray:
    found, places = np.empty(amounts.shape), np.empty(amounts.shape[1], dtype=np.uint64)
    tabled = table[:, measure]
    for column in range(len(amounts)):
        own, first, last = amounts[column], starts[column], np.uint64(starts[column + 1] - 1)
        places.fill(first)
        narrow(own, tabled, starts[column + 1] - first, places)
        for row, at in enumerate(places):
            rise = np.float64(own[row]) - np.float64(tabled[at])
            found[column, row] = knots[at] if rise == rise else np.nan
            if rise > 0 and at < last:
                ahead = at + np.uint64(1)
                step = np.float64(tabled[ahead]) - np.float64(tabled[at])
                found[column, row] += (knots[ahead] - knots[at]) / step * rise
    return found


@kernel
def _look_up(
    columns: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    knots: np.ndarray,
    table: np.ndarray,
    ends: np.ndarray,
    rarities: np.ndarray,
    ranges: np.ndarray,
    scales: np.ndarray,
    buckets: np.ndarray,
) -> np.ndarray:
    width, n_rows = columns.shape
    found = np.empty((4, width, n_rows), dtype=np.float32)
    places = np.empty(n_rows, dtype=np.uint64)
    for column in range(width):
        cells = columns[column]
        find(cells, edges, column, ranges, scales, buckets, places)
        first, last = np.uint64(starts[column]), np.uint64(starts[column + 1] - 1)
        new, empty = np.float32(rarities[column, 0]), np.float32(rarities[column, 1])
        lowest, highest = edges[first], 2 * knots[last] - edges[last]
        for row in range(n_rows):
            cell, at = cells[row], places[row]
            if lowest <= cell <= highest:
                ahead, offset = min(at + np.uint64(1), last), cell - knots[at]
                is_knot = offset <= knots[at] - edges[at]
                part = np.float32(0 if is_knot else offset / (knots[ahead] - knots[at]))
                for measure in range(RARITY):
                    here = table[at, measure]
                    found[measure, column, row] = here + part * (table[ahead, measure] - here)
                found[RARITY, column, row] = table[at, RARITY] if is_knot else new
            elif cell == cell:
                side = int(cell > highest)
                sign, beyond = 2 * side - 1, abs(cell - knots[at])
                spans = min(beyond / ends[column, side, POINT_SPAN], _FARTHEST)
                rise = min(min(beyond, 1e300) * ends[column, side, LEVEL_SLOPE], _FARTHEST)
                tails = min(min(beyond, 1e300) / ends[column, side, TAIL_SCALE], _FARTHEST)
                outward = _POINT_GAIN * (np.sqrt(np.sqrt(1 + spans)) - 1)
                found[POINT, column, row] = table[at, POINT] + sign * outward
                found[LEVEL, column, row] = table[at, LEVEL] + sign * rise
                shape = np.float32(ends[column, side, TAIL_SHAPE])
                thinner = total(extend(repeat(tails, 1), shape))
                found[SPARSITY, column, row] = table[at, SPARSITY] + thinner
                found[RARITY, column, row] = max(new, table[at, RARITY])
            else:
                found[POINT, column, row] = found[LEVEL, column, row] = np.nan
                found[SPARSITY, column, row], found[RARITY, column, row] = 0, empty
    return found

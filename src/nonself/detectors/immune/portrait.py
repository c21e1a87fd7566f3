"""All that is learned of normal from one set of rows, and how any row measures against it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nonself.detectors.immune.dealing import STEP
from nonself.detectors.immune.marginals import WIDE, Marginals, by_column
from nonself.detectors.immune.pairings import find_pairings
from nonself.detectors.immune.profile import LEVEL, POINT, RARITY, SPARSITY
from nonself.detectors.immune.relations import Relations
from nonself.detectors.immune.repertoire import Repertoire
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, Storable, require

_BLOCK_ROWS, _BLOCK_CELLS = 2_000, 1_000_000
_MOST_CELLS = 1 << 24  # in a wide table, more rows cost much and tell little
_FEWEST_ROWS = 4_000
_NO_ROWS = np.empty(0, dtype=np.intp)
_SLOTS, _MOST_SLOTTED = 8, 32
_WILD_MISS, _MOST_WILD = 2.5, 0.3
_SLOT_LENGTH = 1.5
_PAIRING_SCALE = 0.5  # makes a surprise comparable to a miss in deviations


def block_cells(values: np.ndarray) -> int:
    """Enough rows for each hub to have several, which then share its cells in the cache."""
    return min(_BLOCK_CELLS, _BLOCK_ROWS * values.shape[1])


def most_rows(width: int) -> int:
    """How many rows a portrait learns from at most."""
    return max(_FEWEST_ROWS, int(_MOST_CELLS * min(1, WIDE / width) / width))


class ColumnFacts(NamedTuple):
    """What is known of a table's columns before any rows are chosen to learn from."""

    is_category: np.ndarray
    silent: np.ndarray


class Measures(NamedTuple):
    """Each has a column for each row. The first three have a row for each column of the table."""

    sparsity: np.ndarray
    rarity: np.ndarray
    relation: np.ndarray
    joint: np.ndarray


class Portrait(Storable):
    """Each column by itself, each given the others, and all together.

    Attributes
    ----------
    dims : for each dimension of the joint view, its column, and its category's code or else -1
    """

    _saved = Saved("portrait", "marginals relations pairings dims repertoire")

    def __init__(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        columns: ColumnFacts,
        n_cells: int,
        suspect: np.ndarray = _NO_ROWS,
        proven: np.ndarray = _NO_ROWS,
    ) -> None:
        """Learn from `rows`, which come in random order.

        `suspect` rows do not shape the joint view. A `proven` row was a cell before.
        """
        rows = rows[: most_rows(values.shape[1])]
        is_trusted = ~np.isin(rows, suspect)
        self.marginals = Marginals(values, np.sort(rows), columns.is_category, columns.silent)
        places = np.empty((2, values.shape[1], len(rows)), dtype=np.float32)
        step = max(64, block_cells(values) // values.shape[1])
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            places[..., some] = self.marginals.read(values[rows[some]])[: LEVEL + 1]
        codes = {
            column: np.nan_to_num(values[rows, column], nan=-1).astype(np.intp)
            for column in np.flatnonzero(columns.is_category).tolist()
        }
        self.relations = Relations(places[LEVEL], codes)
        if len(suspect):
            # Hidden anomalies bend the lines, so those are drawn again without the worst misses.
            misses = self.relations.compare(places[LEVEL], values[rows])[0]
            usual = np.quantile(misses[:, :_FEWEST_ROWS], 0.9, axis=1, keepdims=True)
            is_wild = (misses > _WILD_MISS * usual.clip(0.1)).any(axis=0)
            if 0 < is_wild.mean() < _MOST_WILD:
                self.relations = Relations(places[LEVEL], codes, ~is_wild)
                is_trusted &= ~is_wild
        is_trusted |= not is_trusted.any()
        self.pairings = find_pairings(codes)
        self.dims = self._choose_dims(codes, columns.silent)
        points = map_blocks(
            lambda some: self._assemble(places[POINT].take(some, axis=1), values[rows[some]]),
            np.flatnonzero(is_trusted),
            block_cells=step,
        )
        rows = rows[is_trusted]
        self.repertoire = Repertoire(points, len(self.dims), n_cells, np.isin(rows, proven))
        self._cell_rows = rows[self.repertoire._chosen]

    def measure(self, values: np.ndarray, read: np.ndarray | None = None) -> Measures:
        """`read` is what the marginals give for `values`, if the caller has that already."""
        values = by_column(values).T  # once for all the steps
        read = self.marginals.read(values) if read is None else read
        relation = self.relations.compare(read[LEVEL], values)[0]
        for pairing in self.pairings:
            relation[pairing.column] = _PAIRING_SCALE * pairing.surprise(values)
        joint = self.repertoire.testify(self._assemble(read[POINT], values))
        return Measures(read[SPARSITY], read[RARITY], relation, joint)

    def points(self, values: np.ndarray, read: np.ndarray | None = None) -> np.ndarray:
        """Rows in the joint view, padded as the repertoire takes them. Empty cells stay empty."""
        read = self.marginals.read(values) if read is None else read
        return self._assemble(read[POINT], values)

    def has_hidden_groups(self) -> np.ndarray:
        """For each column, whether it has baselines by a category that the joint view lacks."""
        groups = self.relations.grouped_by()
        return (groups >= 0) & ~np.isin(groups, self.dims[:, 0])

    def unexplained_share(self) -> float:
        """The share of the numbers' variance that such categories leave."""
        left = np.where(self.has_hidden_groups(), self.relations.deviations**2, 1)
        left = left[self.dims[self.dims[:, 1] < 0, 0]]
        return float(left.mean()) if len(left) else 1.0

    def _assemble(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _assemble(places, by_column(values if self._has_slots else values[:0]), self.dims)

    @cached_property
    def _has_slots(self) -> bool:
        return bool((self.dims[:, 1] >= 0).any())

    def _choose_dims(self, codes: dict[int, np.ndarray], silent: np.ndarray) -> np.ndarray:
        """All numbers, and the common categories of the columns that bear on other columns."""
        width = len(self.relations.deviations)
        numbers = [(at, -1) for at in range(width) if at not in codes and at not in silent]
        spans = self.relations.groupings.reshape(-1, 3)
        telling = {*spans[spans[:, 2] > 0, 0].tolist()}
        telling |= {column for each in self.pairings for column in (each.column, each.given)}
        slots = []
        for column, cells in codes.items():
            counts = np.bincount(cells[cells >= 0], minlength=1)
            common = np.argsort(-counts, kind="stable")[:_SLOTS]
            # Slots for a few of many equal categories would set just those apart.
            if (column in telling or not numbers) and 2 * counts[common].sum() > counts.sum():
                slots.append([(column, code) for code in common.tolist()])
        dims = numbers + [dim for own in slots[:_MOST_SLOTTED] for dim in own]
        return np.array(dims or [(0, -1)], dtype=np.intp)

    def _check_state(self) -> None:
        width = len(self.marginals.ends)
        require(len(self.relations.deviations) == width, "columns")
        require(self.dims.shape == (self.repertoire.n_dims, 2), "dimensions")
        require(self.dims.dtype == np.intp, "dimensions")
        used = [
            *self.dims[:, 0],
            *(at for each in self.pairings for at in (each.column, each.given)),
        ]
        require(min(used) >= 0 and max(used) < width, "columns")


@kernel
def _assemble(places: np.ndarray, columns: np.ndarray, dims: np.ndarray) -> np.ndarray:
    points = np.zeros((places.shape[1], -(-len(dims) // STEP) * STEP), dtype=np.float32)
    for dim in range(len(dims)):
        column, code = dims[dim]
        if code < 0:
            for row in range(len(points)):
                points[row, dim] = places[column, row]
        else:
            for row in range(len(points)):
                cell = columns[column, row]
                points[row, dim] = _SLOT_LENGTH * (cell == code) if cell == cell else np.nan
    return points

"""Columns as discrete states: categories, a few distinct numbers, or ranges of numbers."""

import itertools
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import as_text
from nonself.data.cuts import cut_points

EMPTY = -1
OTHER = "(other)"
_MAX_LEVELS = 12
_FEW_EDGES = 16  # comparing with each of so few is quicker than a search


@dataclass(frozen=True, eq=False)
class ColumnStates:
    """The states of one column.

    Attributes
    ----------
    edges : for numbers, the cuts between states; a number on a cut goes above it
    ranged : whether a state stands for a range of numbers, and not for one number
    """

    names: list[str]
    edges: np.ndarray | None = None
    ranged: bool = False

    def encode(self, column: np.ndarray) -> np.ndarray:
        """The state of each value of a `Schema`'s column. An unseen category counts as `EMPTY`."""
        if self.edges is None:
            return np.where(column >= 0, column.clip(0, len(self.names) - 1), EMPTY).astype(np.intp)
        return find_ranges(self.edges, column)


def find_ranges(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    if len(edges) > _FEW_EDGES:
        places = edges.searchsorted(numbers, side="right")
    else:
        places = np.add.reduce(numbers >= edges[:, None], dtype=np.int8).astype(np.intp)
    places[np.isnan(numbers)] = EMPTY
    return places


def learn_states(
    column: np.ndarray, categories: list[str] | None, n_bins: int, max_states: int
) -> ColumnStates:
    """Rare categories share a state, and many distinct numbers fall in ranges of like counts."""
    if not isinstance(n_bins, Integral) or not 2 <= n_bins <= max_states:
        raise InputError(f"n_bins must be a whole number from 2 to {max_states}, not {n_bins!r}.")
    if categories is not None:
        lumped = len(categories) > max_states
        return ColumnStates([*categories[: max_states - 1], OTHER] if lumped else list(categories))
    finite, most = column[np.isfinite(column)], max(_MAX_LEVELS, n_bins)
    # The first rows mostly settle it, which spares a sort.
    if len(np.unique(finite[: 4 * most])) <= most and len(levels := np.unique(finite)) <= most:
        names = [as_text(level + 0.0) or "" for level in levels] or ["empty"]
        return ColumnStates(names, cut_points(levels, len(levels)))
    edges = cut_points(column, n_bins)
    texts = [as_text(edge) for edge in edges]
    between = [f"{low}..{high}" for low, high in itertools.pairwise(texts)]
    return ColumnStates([f"<{texts[0]}", *between, f">={texts[-1]}"], edges, True)


def count_cases(codes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Count each combination of states. `codes` has a row for each axis; `EMPTY` is left out."""
    cells = np.zeros(codes.shape[1], dtype=np.intp)
    for states, size in zip(codes, shape, strict=True):
        cells *= size
        cells += states
    complete = cells[(codes != EMPTY).all(axis=0)]
    return np.bincount(complete, minlength=np.prod(shape)).reshape(shape)

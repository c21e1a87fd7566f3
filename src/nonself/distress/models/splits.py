"""Rows to learn from and rows to test on, apart in time and in firm."""

from typing import NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears, RowSource
from nonself.distress.models.labels import Labels
from nonself.distress.statements.statements import Statements
from nonself.stats.splits import deal_folds

_TESTED_SHARE = 1 / 3
_MANY_ROWS = 10_000


class Splits(NamedTuple):
    """Pairs of training and test rows, and a sentence that says how they were made."""

    pairs: list[tuple[np.ndarray, np.ndarray]]
    description: str

    def until(self, n_failures: int, failed: np.ndarray) -> Splits:
        """The first pairs, as many as it takes to test `n_failures`."""
        tested = np.cumsum([failed[test].sum() for _, test in self.pairs])
        if (count := int(tested.searchsorted(n_failures)) + 1) >= len(self.pairs):
            return self
        return Splits(
            self.pairs[:count],
            f"{self.description}; {count} of them held enough failures to test on",
        )


class UnreadRows:
    """A `RowSource` on some `rows` of statements, which reads only those that are taken."""

    def __init__(self, statements: Statements, features: FirmFeatures, rows: np.ndarray) -> None:
        self._statements, self._features, self._rows = statements, features, rows
        self.shape = len(rows), len(features.names)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._features.values(self._statements, rows=self._rows[rows])


def learnable(statements: Statements, features: FirmFeatures, labels: Labels) -> FirmYears:
    """The rows whose outcome is known. The others still serve as someone's year before."""
    return with_outcomes(features.values(statements, rows=_known(labels)), statements, labels)


def with_outcomes[Values: RowSource](
    values: Values, statements: Statements, labels: Labels
) -> FirmYears[Values]:
    """The `values` of the rows whose outcome is known, with all else that is known of them."""
    firms, known = firm_codes(statements.firms, statements.n_rows), _known(labels)
    timing = statements.years, labels.ahead, labels.watched
    parts = (None if part is None else part[known] for part in timing)
    return FirmYears(values, labels.failed[known], firms[known], *parts)


def _known(labels: Labels) -> np.ndarray | slice:
    return slice(None) if labels.known.all() else labels.known


def firm_codes(firms: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Firms numbered in the order of their first rows. A row with no firm is one of its own."""
    if firms is None or not n_rows or firms.min() == firms.max():
        return np.arange(n_rows)
    _, first, codes = np.unique(firms, return_index=True, return_inverse=True)
    return np.unique(np.where(firms == 0, np.arange(n_rows), first[codes]), return_inverse=True)[1]


def make_splits(
    failed: np.ndarray,
    firms: np.ndarray,
    years: np.ndarray | None,
    n_folds: int | None,
    test_from: int | None,
    rng: np.random.Generator,
    n_rows: int = 0,
) -> Splits:
    """Each fold of firms is tested in the late years, by a model of the other firms' early years.

    One fold splits by time alone. If the rows are a sample, `n_rows` is the size of their table.
    """
    has_firms = np.bincount(firms).max() > 1
    if years is not None and test_from is None:
        test_from = _first_tested_year(years[failed])
    if n_folds is None:
        is_long = max(len(failed), n_rows) > _MANY_ROWS
        n_folds = 1 if test_from and not has_firms else 3 if is_long else 5
    check_count("folds", n_folds, least=2 if test_from is None else 0)
    early = late = np.ones(len(failed), dtype=bool)
    parts = []
    if test_from is not None:
        if years is None:
            raise InputError("Testing from a year needs a column of years.")
        early, late = years < test_from, years >= test_from
        parts.append(f"trained before {test_from}, tested from {test_from} on")
    if n_folds <= 1:
        pairs = [(np.flatnonzero(early), np.flatnonzero(late))]
    else:
        # Early and late failures are each spread evenly.
        kinds = np.unique(failed * (1 + late), return_inverse=True)[1]
        folds = deal_folds(kinds, firms, n_folds, rng)
        masks = [(early & (folds != fold), late & (folds == fold)) for fold in range(n_folds)]
        pairs = [
            (np.flatnonzero(one), np.flatnonzero(other)) for one, other in masks if other.any()
        ]
        parts.append(f"{n_folds} folds" + (", no firm on both sides" if has_firms else " of rows"))
    if not (0 < failed[late].sum() < late.sum()) or any(
        min(failed[train].sum(), (~failed[train]).sum()) < 2 for train, _ in pairs
    ):
        raise InputError(
            f"There are too few failures or sound firms to test on ({'; '.join(parts)}). "
            "Give more rows, or another first year to test."
        )
    return Splits(pairs, "; ".join(parts))


def _first_tested_year(years: np.ndarray) -> int | None:
    """The year from which about a third of the failures fall, if they span more than one."""
    distinct, counts = np.unique(years[~np.isnan(years)], return_counts=True)
    if len(distinct) < 2:
        return None
    from_each = np.cumsum(counts[::-1])[::-1][1:] / counts.sum()
    return int(distinct[1:][np.abs(from_each - _TESTED_SHARE).argmin()])


def one_row_of_each(firms: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of `rows` for each firm among them, in random order."""
    rows = rng.permutation(rows)
    return rng.permutation(rows[np.unique(firms[rows], return_index=True)[1]])

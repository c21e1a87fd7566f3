"""Signs that a table gives its labels away through how it was collected."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import bdtrc

from nonself.classifiers.boosted.receptors import find_twins, nearly_equal
from nonself.data.seeds import private_generator
from nonself.distress.models.firm_years import RowSource
from nonself.distress.models.measures import auroc

_MOST_CELLS, _ROWS_OF_A_CLASS = 1_000_000, (1_000, 5_000)
_FEWEST_FAILURES = 5
_TOO_GOOD = 0.98
_LEAST_GAP = 0.15  # between the shares of failed and of sound rows that show a pattern
_CHANCE = 1e-4
_MOST_NAMED = 5
_LEAST_TIE_RATIO = 4  # losses alone make some ratios equal about twice as often


class LeakWarning(UserWarning):
    """Something predicts failure suspiciously well."""


def find_leaks(
    values: RowSource,
    failed: np.ndarray,
    names: Sequence[str],
    is_category: Sequence[bool],
    gaps: Mapping[str, np.ndarray | int],
    echoes: Sequence[int] = (),
) -> list[str]:
    """A sentence for each suspicious column, pattern of empty cells and pair of columns.

    `gaps` says, for each column of the table as it was given, which of its cells are empty, or
    where it is in `values`. The columns at `echoes` are known to equal others in some rows, and are
    paired with none.
    """
    if min(failed.sum(), (~failed).sum()) < _FEWEST_FAILURES:
        return []
    rng = private_generator()
    most = np.clip(_MOST_CELLS // values.shape[1], *_ROWS_OF_A_CLASS)
    parts = [rng.permutation(np.flatnonzero(rows))[:most] for rows in (failed, ~failed)]
    rows = np.concatenate(parts)
    columns, failed = np.ascontiguousarray(values[rows].T), failed[rows]
    numbers = np.setdiff1d(np.flatnonzero(~np.array(is_category, dtype=bool)), echoes)
    amounts, number_names = columns[numbers], [names[at] for at in numbers.tolist()]
    twins = find_twins(amounts[:, ~failed]) if len(numbers) else []
    empty = [np.isnan(columns[one]) if isinstance(one, int) else one[rows] for one in gaps.values()]
    kinds = (
        _strong_columns(columns, failed, names, is_category),
        _telling_gaps(np.array(empty), failed, list(gaps)),
        _telling_twins(amounts, failed, number_names, twins),
        _telling_ties(amounts, failed, number_names, twins),
    )
    leaks = []
    for found in map(list, kinds):
        rest = len(found) - _MOST_NAMED
        leaks += found[:_MOST_NAMED] + [f"{rest:,} more are like these."] * (rest > 0)
    return leaks


def _strong_columns(
    columns: np.ndarray, failed: np.ndarray, names: Sequence[str], is_category: Sequence[bool]
) -> Iterator[str]:
    for name, cells, is_coded in zip(names, columns, is_category, strict=True):
        if failed[~np.isnan(cells)].sum() < _FEWEST_FAILURES:
            continue
        area = auroc(_rate_in_other_half(cells, failed) if is_coded else cells, failed)
        if (area := max(area, 1 - area)) >= _TOO_GOOD:
            yield (
                f"{name!r} alone tells the failures apart (AUROC {area:.3f}). "
                "Leave it out if it was not known before the failure."
            )


def _rate_in_other_half(cells: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """Each row's category as its failure rate, measured without that row."""
    codes = 2 * np.unique(cells, return_inverse=True)[1] + np.arange(len(cells)) % 2
    size = codes.max() + 2
    rates = (np.bincount(codes, failed, size) + failed.mean()) / (
        np.bincount(codes, None, size) + 1
    )
    return rates[codes ^ 1]


def _telling_gaps(empty: np.ndarray, failed: np.ndarray, names: Sequence[str]) -> Iterator[str]:
    patterns: dict[bytes, list[int]] = {}
    for at in np.flatnonzero(empty.any(axis=1)).tolist():
        patterns.setdefault(empty[at].tobytes(), []).append(at)
    remark = "That may show how the data was collected."
    found = False
    for first, *rest in patterns.values():
        if shares := _uneven(empty[first], failed):
            others = f" and {len(rest)} more are" if rest else " is"
            found = True
            yield f"{names[first]!r}{others} empty in {shares}. {remark}"
    if not found and (shares := _uneven(empty.sum(axis=0) > 0, failed)):
        yield f"Some cell is empty in {shares}. {remark}"


def _telling_twins(
    columns: np.ndarray, failed: np.ndarray, names: Sequence[str], twins: list[tuple[int, int]]
) -> Iterator[str]:
    for first, second in twins:
        one, other = columns[first], columns[second]
        known = ~np.isnan(one) & ~np.isnan(other)
        # Twins may part by a rounding, or by a real amount.
        for same in (nearly_equal(one, other), one == other):
            if shares := _uneven(~same[known], failed[known], _LEAST_GAP / 3):
                yield (
                    f"{names[first]!r} and {names[second]!r} are nearly the same column, but "
                    f"differ in {shares}. That may show how the data was collected."
                )
                break


def _telling_ties(
    columns: np.ndarray, failed: np.ndarray, names: Sequence[str], twins: list[tuple[int, int]]
) -> Iterator[str]:
    """Pairs, `twins` aside, that hold the very same fraction in one class far more often."""
    fractions = np.where(columns % 1 == 0, np.nan, columns)
    # Sorting each row finds its equal cells without comparing every pair of columns.
    order = np.argsort(fractions, axis=0, kind="stable")
    ordered = np.take_along_axis(fractions, order, axis=0)
    tied = ordered[1:] == ordered[:-1]
    pairs, counts = np.unique(order[:-1][tied] * len(names) + order[1:][tied], return_counts=True)
    found = []
    for pair in pairs[counts >= _LEAST_GAP / 2 * min(failed.sum(), (~failed).sum())].tolist():
        first, second = divmod(pair, len(names))
        if (first, second) in twins:
            continue
        same = fractions[first] == fractions[second]
        low, high = sorted((same[failed].mean(), same[~failed].mean()))
        if high >= _LEAST_TIE_RATIO * low and (shares := _uneven(same, failed)):
            found.append((low - high, f"{names[first]!r} equals {names[second]!r} in {shares}"))
    for _, words in sorted(found):
        yield f"{words}. That may show how the data was collected."


def _uneven(flags: np.ndarray, failed: np.ndarray, least_gap: float = _LEAST_GAP) -> str:
    """The two classes' shares of `flags` as words, if chance cannot explain their gap."""
    if not 0 < failed.sum() < len(failed):
        return ""
    among_failed, among_sound = flags[failed].mean(), flags[~failed].mean()
    marked = flags if among_failed > among_sound else ~flags
    chance = bdtrc(marked[failed].sum() - 1, failed.sum(), marked.mean())
    if abs(among_failed - among_sound) < least_gap or chance > _CHANCE:
        return ""
    return f"{among_failed:.0%} of failures and {among_sound:.0%} of sound rows"

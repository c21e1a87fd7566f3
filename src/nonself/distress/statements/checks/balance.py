"""Assets equal liabilities plus equity, once minority interests are in their place."""

from itertools import combinations
from typing import Any

import numpy as np

from nonself.distress.statements.checks.accounts import Accounts
from nonself.distress.statements.items import ASSET_IDENTITIES, LIABILITIES, words
from nonself.distress.statements.sources.choosing import ROUNDING

_IN_EQUITY = ("minority_interest", "preferred_stock")
# US accounts show these between the liabilities and equity.
_BETWEEN = ("temporary_equity", "redeemable_minority_interest")
_UNBALANCED = "assets do not equal liabilities plus equity"
_UNLISTED_MINORITY = 0.05  # of assets: what may be missing from an equity that is the owners' own
_UNLISTED_LIABILITIES = 0.25  # of assets: deferred tax and the like may be in neither subtotal
_HABITUAL = 0.25  # of the rows


def agree(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other) <= ROUNDING * np.maximum(np.abs(one), np.abs(other))


def differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other) > ROUNDING * np.maximum(np.abs(one), np.abs(other))


def read_conventions(books: Accounts) -> None:
    """Undo the ways of showing liabilities that the sums prove to be only that."""
    if books.has("share_capital", "reserves") and not books.has("retained_earnings"):
        parts = ["share_capital", "reserves", *filter(books.has, ["share_premium"])]
        equity = books[parts[0]] + books[parts[1]] + np.nan_to_num(books["share_premium"])
        books.put("equity", equity, np.isnan(books["equity"]), " + ".join(map(words, parts)))
    assets, equity = books["total_assets"], books["equity"]
    if any((books[name] < 0).any() for name in LIABILITIES if books.has(name)):
        owed = books["total_liabilities"], books["current_liabilities"]
        subtotals = owed[1] + books["non_current_liabilities"]
        is_deducted = (
            ((owed[0] < 0) & agree(assets, equity - owed[0]))
            | ((subtotals < 0) & agree(assets, equity - subtotals))
            | ((owed[1] < 0) & agree(books["current_assets"], books["working_capital"] - owed[1]))
            | ((owed[1] < 0) & (books["assets_less_current_liabilities"] >= equity))
        )
        for name in filter(books.has, LIABILITIES):
            books.values[name] = np.where(is_deducted, np.abs(books[name]), books[name])
    if books.has("total_assets", "total_liabilities", "equity"):
        # Indian and continental accounts call the whole of that side "Total liabilities".
        is_side = (books["total_liabilities"] == assets) & (np.abs(equity) > ROUNDING * assets)
        if is_side.any():
            books.values["total_liabilities"] = np.where(
                is_side, np.nan, books["total_liabilities"]
            )
            books.findings.remark("total liabilities is the whole side, with equity", is_side)


def check_balance(books: Accounts, owners: Any) -> np.ndarray:
    """Complete equity, withhold what does not balance, and give the rows that do."""
    given = ~np.isnan(books["total_assets"])
    books.derive(ASSET_IDENTITIES)
    assets, side = books["total_assets"], books["liabilities_and_equity"]
    halves = books["current_assets"] + books["non_current_assets"]
    is_sum = agree(assets, halves) if books.has("non_current_assets") else np.False_
    is_lopsided = differ(assets, side) if books.has("liabilities_and_equity") else np.False_
    balanced = np.zeros(books.n_rows, dtype=bool)
    if books.has("total_assets", "equity"):
        holds = agree(assets, side) if books.has("liabilities_and_equity") else np.False_
        # A total that was worked out from a witness is not confirmed by it.
        balanced = _compare_sides(books, owners, np.where(given, holds | is_sum, holds & is_sum))
    reason = "the two sides of the balance sheet differ"
    books.fail(["total_assets"], reason, is_lopsided & ~is_sum & ~balanced)
    return balanced


def _compare_sides(books: Accounts, owners: Any, assets_hold: np.ndarray) -> np.ndarray:
    assets, owed = books["total_assets"], books["total_liabilities"]
    subtotals = books["current_liabilities"] + books["non_current_liabilities"]
    has_total = ~np.isnan(owed)
    gap = assets - np.where(has_total, owed, subtotals) - books["equity"]
    gap, between = _close_gap(books, gap, owners)
    margin = ROUNDING * np.fmax(assets, owed)
    # With no total, the liabilities are what equity leaves of the assets.
    is_unlisted = ~has_total & (gap > margin) & (gap <= _UNLISTED_LIABILITIES * assets)
    books.findings.remark("some liabilities are in neither subtotal", is_unlisted)
    if between.any():
        how = "total assets - equity - temporary equity"
        owed_then = assets - books["equity"] - between
        rows = ~has_total & (between != 0) & (owed_then >= 0) & ~books.failed("total_liabilities")
        books.put("total_liabilities", owed_then, rows, how)
    is_minor = has_total & owners & (gap > margin) & (gap <= _UNLISTED_MINORITY * assets)
    books.findings.remark("equity seems to leave out a minority interest", is_minor)
    fails = (np.abs(gap) > margin) & ~is_unlisted & ~is_minor
    if not fails.any():
        return np.abs(gap) <= margin
    # Two figures that their own parts confirm convict the third.
    owed_holds = agree(owed, subtotals)
    is_mended = fails & assets_hold & owed_holds
    books.put("equity", assets - owed, is_mended, "total assets - total liabilities")
    books.findings.remark(f"{_UNBALANCED}, so equity is taken as their difference", is_mended)
    fails &= ~is_mended
    # Of the three, only equity has rival definitions that a vendor could keep to.
    is_habit = fails.sum() > max(2, _HABITUAL * np.count_nonzero(~np.isnan(gap)))
    owed_holds |= is_habit & assets_hold & has_total & ~differ(owed, subtotals)
    books.findings.fail(["total_liabilities"], _UNBALANCED, fails & ~has_total)
    books.fail(["total_assets"], _UNBALANCED, fails & ~assets_hold)
    books.fail(["total_liabilities"], _UNBALANCED, fails & ~owed_holds)
    books.fail(["equity"], _UNBALANCED, fails)
    return np.abs(gap) <= margin


def _close_gap(books: Accounts, gap: np.ndarray, owners: Any) -> tuple[np.ndarray, np.ndarray]:
    """Add to equity what it leaves out. Give the gap that is left, and what lies between."""
    names = [name for name in _IN_EQUITY + _BETWEEN if books.has(name)]
    if not names:
        return gap, np.zeros(1)
    extras = {name: np.nan_to_num(books[name]) for name in names}
    is_open = np.isnan(gap)  # with nothing to compare, the names must tell
    counted = {name: is_open & (name in _BETWEEN) for name in names}
    if "minority_interest" in names:
        counted["minority_interest"] = is_open & owners
    left = gap
    for size in range(1, len(names) + 1):
        for tried in combinations(names, size):
            rest = gap - sum(extras[name] for name in tried)
            is_better = np.abs(rest) < np.abs(left) / 4  # by more than rounding could explain
            left = np.where(is_better, rest, left)
            counted = {name: np.where(is_better, name in tried, counted[name]) for name in names}
    for name in filter(books.has, _IN_EQUITY):
        rows = counted[name] & (extras[name] != 0) & ~np.isnan(books["equity"])
        books.add("equity", extras[name], rows, name)
    between = [extras[name] * counted[name] for name in names if name in _BETWEEN]
    return left, np.sum(between, axis=0) if between else np.zeros(1)

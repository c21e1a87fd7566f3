"""Complete the items of each row, and withhold those that do not add up."""

from collections.abc import Sequence

import numpy as np

from nonself.distress.statements.checks.accounts import Accounts
from nonself.distress.statements.checks.balance import (
    agree,
    check_balance,
    differ,
    read_conventions,
)
from nonself.distress.statements.items import (
    ASSET_IDENTITIES,
    EXPENSES,
    FLOWS,
    IDENTITIES,
    NEVER_NEGATIVE,
    words,
)
from nonself.distress.statements.sources.choosing import ROUNDING
from nonself.distress.statements.sources.reading import SourceItems

# Each part, with a total that it cannot exceed.
_PARTS = (
    *(("current_assets", "total_assets"), ("current_liabilities", "total_liabilities")),
    *(("cash", "current_assets"), ("inventory", "current_assets")),
    *((part, "total_assets") for part in ("cash", "inventory", "receivables", "fixed_assets")),
    *(("intangible_assets", "total_assets"), ("long_term_debt", "total_liabilities")),
    ("gross_profit", "sales"),
)
# Units differ by 1,000 or more. Real firms come within a tenth of that only very rarely.
_OTHER_SCALE = 100
_LARGEST_RESULTS = {"sales": _OTHER_SCALE, "ebit": 20, "net_income": 20}  # times the assets
_LEAST_RESULT = 0.005  # of the assets
_OFTEN, _FEWEST_OFTEN = 0.05, 10  # as a share of the rows, and as a count
_RATIO_ROUNDING = 0.03  # of a supplied ratio, which may also be off by half of its second decimal


def complete(reading: SourceItems, n_rows: int) -> Accounts:
    books = Accounts(reading, n_rows)
    with np.errstate(invalid="ignore", over="ignore"):
        read_conventions(books)
        _tidy_signs(books, reading)
        _add_up_sales(books)
        _drop_misnamed(books)
        balanced = check_balance(books, reading.owners)
        _check_parts(books, balanced, _PARTS)
        _check_scales(books)
        before = dict(books.values), dict(books.origins), list(books.derived)
        books.derive(IDENTITIES)
        # A total that was worked out must hold its parts too, or nothing may follow from it.
        new = {name for name in books.values if books[name] is not before[0].get(name)}
        if _check_parts(books, balanced, [pair for pair in _PARTS if new & {*pair}]):
            books.values, books.origins, books.derived = before
            for name in books.findings.failed.keys() & books.values.keys():
                books.values[name] = np.where(books.failed(name), np.nan, books[name])
            books.derive(IDENTITIES)
        books.pass_on_failures(ASSET_IDENTITIES + IDENTITIES)
        _check_market_value(books)
    return books


def _tidy_signs(books: Accounts, reading: SourceItems) -> None:
    if books.has("interest_expense") and np.any(reading.net_interest):
        # Where costs are negative, the sign tells. Elsewhere only the profits do.
        by_profits = books["pretax_profit"] > books["ebit"]
        is_income = np.where(books["cost_of_sales"] < 0, books["interest_expense"] > 0, by_profits)
        rows = is_income & reading.net_interest
        books.values["interest_expense"] = np.where(rows, 0, books["interest_expense"])
    for name in list(books.values):
        if name in EXPENSES:
            books.values[name] = np.abs(books[name])
        elif name in NEVER_NEGATIVE:
            books.fail([name], f"{words(name)} is negative", books[name] < 0)


def _add_up_sales(books: Accounts) -> None:
    if kinds := list(filter(books.has, ("sales_of_goods", "sales_of_services"))):
        amounts = np.array([books[kind] for kind in kinds])
        rows = np.isnan(books["sales"]) & ~np.isnan(amounts).all(axis=0) & ~books.failed("sales")
        books.put("sales", np.nansum(amounts, axis=0), rows, " + ".join(map(words, kinds)))


def _drop_misnamed(books: Accounts) -> None:
    """Lines that the sums show to be something else than their names say."""
    current = "current_assets", "current_liabilities"
    if books.has(*current):
        unreported = (books[current[0]] == 0) & (books[current[1]] == 0)
        books.fail(
            current, "current assets and liabilities are both 0, so not reported", unreported
        )
    if books.has(*current, "working_capital"):
        own = books[current[0]] - books[current[1]]
        differs = np.abs(books["working_capital"] - own) > ROUNDING * _size(books, *current)
        books.findings.remark("working capital disagrees with the items, which are used", differs)
        books.put("working_capital", own, differs, "current assets - current liabilities")
    if books.has("ebit", "depreciation", "interest_expense", "pretax_profit"):
        charges = books["depreciation"] + books["interest_expense"]
        left = books["ebit"] + np.nan_to_num(books["other_income"]) - charges
        # Screener's "Operating Profit" is before depreciation.
        is_before = np.abs(left - books["pretax_profit"]) < ROUNDING * books["depreciation"]
        if 2 * is_before.sum() > np.count_nonzero(~np.isnan(left + books["pretax_profit"])):
            profit = books["pretax_profit"] + books["interest_expense"]
            books.put("ebit", profit, ~np.isnan(books["ebit"]), "pretax profit + interest expense")
    for total, known, rest in (
        ("total_assets", "current_assets", "non_current_assets"),
        ("total_liabilities", "current_liabilities", "non_current_liabilities"),
    ):
        if books.has(total, known, rest):
            halves = books[known] + books[rest]
            # Such as the long-lived assets of a segment note: nothing may be derived from them.
            if differ(books[total], halves).sum() > max(2, agree(books[total], halves).sum() / 4):
                lacks_known = np.isnan(books[known] + books[total])
                books.values[rest] = np.where(lacks_known, np.nan, books[rest])


def _check_parts(books: Accounts, balanced: np.ndarray, pairs: Sequence[tuple[str, str]]) -> bool:
    """Either the part or the total is wrong, unless other sums confirm the total."""
    found = False
    for part, total in pairs:
        if (
            books.has(part, total)
            and (exceeds := books[part] > books[total] * (1 + ROUNDING)).any()
        ):
            is_zero = exceeds & (books[total] == 0)  # as vendors write a blank
            books.fail([total], f"{words(total)} is zero", is_zero)
            exceeds &= ~is_zero
            reason = f"{words(part)} is above {words(total)}"
            holds = balanced if total.startswith("total") else np.False_
            if total in ("total_assets", "current_assets"):
                halves = books["current_assets"] + books["non_current_assets"]
                holds = holds | agree(books["total_assets"], halves)
            if part not in ("current_assets", "current_liabilities"):
                # A lesser line that is often too large holds more than its name says.
                holds = holds | (exceeds.sum() >= max(_FEWEST_OFTEN, _OFTEN * books.n_rows))
            books.fail([part], reason, exceeds)
            books.fail([total], reason, exceeds & ~holds)
            found = True
    return found


def _size(books: Accounts, *names: str) -> np.ndarray:
    sizes = [np.abs(books[name]) for name in names if books.has(name)]
    return np.fmax.reduce(sizes) if sizes else books[names[0]]


def _check_scales(books: Accounts) -> None:
    if not books.has("total_assets"):
        return
    assets, sales, odd = books["total_assets"], books["sales"], np.zeros(books.n_rows, dtype=bool)
    for name in filter(books.has, _LARGEST_RESULTS):
        if (is_large := books[name] > _LARGEST_RESULTS[name] * assets).any():
            size = _size(books, "total_assets", "total_liabilities")  # a shell still has debts
            odd |= is_large & (books[name] > _LARGEST_RESULTS[name] * size)
    if books.has("sales") and (is_small := (sales > 0) & (sales < _LEAST_RESULT * assets)).any():
        # A firm that has hardly begun to sell still has costs.
        results = _size(books, "sales", "net_income", "ebit", "operating_expenses")
        odd |= is_small & (results < _LEAST_RESULT * assets)
    books.fail(FLOWS, "the results seem to be in another unit than the balance sheet", odd)


def _check_market_value(books: Accounts) -> None:
    if books.has("share_price", "shares"):
        value = books["share_price"] * books["shares"]
        rows = np.isnan(books["market_value"]) & (value > 0) & ~books.failed("market_value")
        books.put("market_value", value, rows, "share price x shares")
    if books.has("market_value"):
        value = books["market_value"]
        odd = value > _OTHER_SCALE * _size(books, "total_assets", "total_liabilities", "sales")
        # A failing firm's shares are worth next to nothing, but so is its book equity by then.
        odd |= (value > 0) & (_OTHER_SCALE * value < books["equity"])
        books.fail(["market_value"], "the market value seems to be in another unit", odd)


def check_supplied(
    books: Accounts, name: str, label: str, own: np.ndarray, undefined: np.ndarray
) -> None:
    """Prefer the items to a ready-made ratio, and let them show whether it is in per cent.

    `own` is the ratio from the items, and `undefined` where they rule it out.
    """
    given = books[name]
    both = ~np.isnan(given + own)
    margin = _RATIO_ROUNDING * np.abs(own) + 0.005
    fits = np.abs(given - own) <= margin
    # Some vendors give the size of a loss without its sign.
    fits_percent = np.abs(np.abs(given) / 100 - np.abs(own)) <= margin
    is_percent = (fits_percent & ~fits).sum() > (fits & ~fits_percent).sum()
    if is_percent:
        books.notes.append(f"The items show that {label!r} is in per cent.")
        given = given / 100
        fits = np.abs(given - own) <= margin
    books.findings.remark(f"{label!r} disagrees with the items, which are used", both & ~fits)
    # Where the items are blank, 0 is a vendor's blank. And a ratio that is seldom ours is another.
    is_other = 2 * (both & ~fits).sum() > both.sum()
    unusable = (given == 0) | is_other | undefined
    books.values[name] = np.where(np.isnan(own), np.where(unusable, np.nan, given), own)

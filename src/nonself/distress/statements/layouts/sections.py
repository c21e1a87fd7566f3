"""What a line of a printed statement means where it stands."""

import re
from collections.abc import Sequence

import numpy as np

from nonself.distress.statements.items import BALANCE, ITEMS, NEVER_NEGATIVE, ROLES
from nonself.distress.statements.layouts.blocks import Entry
from nonself.distress.statements.parts import in_statement
from nonself.distress.statements.wording.naming import RANKS, LabelMeaning, plain

_SUBTOTALS = ("", "total", "totals", "subtotal", "sub total")
# The headings whose lines add up to the item of the same name.
_SECTIONS = (
    *("total_assets", "current_assets", "non_current_assets", "equity", "liabilities_and_equity"),
    *("total_liabilities", "current_liabilities", "non_current_liabilities"),
    *("sales", "cost_of_sales", "inventory", "receivables"),
)
_CURRENT_ONLY = ("receivables", "inventory", "cash")
_IN_CASH_FLOWS = (
    *("", "net_income", "pretax_profit", "depreciation", "interest_expense", "minority_interest"),
    *("receivables", "inventory", "working_capital", "operating_cash_flow"),
)
_DEBT = re.compile(r"(?:interest bearing |bank )?(?:loans and )?(?:borrowings|loans|debt)")
_PER_SHARE = re.compile(r"per (?:\w+ ){0,3}(?:share|unit)|\beps\b")
_ROUNDING = 0.005


def meanings_in_place(
    entries: Sequence[Entry], amounts: Sequence[np.ndarray], meanings: dict[str, LabelMeaning]
) -> list[LabelMeaning | None]:
    """The meaning of each of one firm's entries. A heading has none."""
    found: list[LabelMeaning | None] = []
    sections: list[tuple[str, int]] = []  # those still open, each with the entry that opened it
    is_per_share, sums = False, set[int]()
    for at, entry in enumerate(entries):
        meaning, text = meanings.get(entry.label), plain(entry.label)
        meaning = None if meaning is None or meaning.figure in ROLES else meaning
        meaning = meaning and in_statement(entry.label, meaning, entry.statement)
        if not entry.cells:
            figure = "non_current_assets" if text == "fixed assets" else meaning and meaning.figure
            sections += [(figure, at)] if figure and figure in _SECTIONS else []
            is_per_share = bool(_PER_SHARE.search(text)) and "except" not in text
            found.append(None)
            continue
        section = sections[-1][0] if sections else ""
        if meaning is None and text in _SUBTOTALS and not (entry.label and not text):
            meaning = _subtotal(at, sections, amounts, sums)
        elif meaning is None and section == "non_current_liabilities" and _DEBT.fullmatch(text):
            meaning = LabelMeaning("long_term_debt", RANKS - 1)
        elif meaning and meaning.rank >= 0:
            is_elsewhere = section == "non_current_assets" and meaning.figure in _CURRENT_ONLY
            if is_elsewhere or (is_per_share and meaning.figure == "net_income"):
                meaning = None
            elif meaning.is_owners and at and _figure(found[-1]) == "minority_interest":
                meaning = meaning._replace(is_owners=False)
        opened = [figure for figure, _ in sections]
        if meaning and meaning.figure in opened:
            sums.add(at)
            del sections[opened.index(meaning.figure) :]
        elif text.startswith("total"):
            sums.add(at)
        found.append(meaning)
    found = _without_movements(_with_grand_totals(found, entries, amounts), entries)
    return _without_repeats(found, entries)


def _without_movements(
    found: list[LabelMeaning | None], entries: Sequence[Entry]
) -> list[LabelMeaning | None]:
    """With no headings, the lines from a profit down to the operating cash flow are movements."""
    figures = list(map(_figure, found))
    if "operating_cash_flow" not in figures:
        return found
    end = figures.index("operating_cash_flow")
    is_whole = any(re.search("investing|financing", plain(entry.label)) for entry in entries[end:])
    for start in reversed(range(end)):
        if entries[start].statement or figures[start] not in _IN_CASH_FLOWS:
            break
        if figures[start] in ("net_income", "pretax_profit", "depreciation"):
            for at, meaning in enumerate(found[start:end], start):
                if meaning and ITEMS.get(meaning.figure) == BALANCE:
                    found[at] = None if is_whole else meaning._replace(is_weak=True)
    return found


def _without_repeats(
    found: list[LabelMeaning | None], entries: Sequence[Entry]
) -> list[LabelMeaning | None]:
    """Below the end of a balance sheet, a filing gives some lines again for a subsidiary."""
    figures = list(map(_figure, found))
    if "total_assets" in figures and "liabilities_and_equity" in figures:
        end = max(figures.index("total_assets"), figures.index("liabilities_and_equity"))
        start = next((at for at in range(end, len(found)) if not entries[at].cells), len(found))
        for at in range(start, len(found)):
            is_repeat = figures[at] in NEVER_NEGATIVE or figures[at] == "cash"
            found[at] = None if is_repeat and entries[at].statement == BALANCE else found[at]
    return found


def _figure(meaning: LabelMeaning | None) -> str:
    return meaning.figure if meaning else ""


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    known = ~np.isnan(one + other) & (one != 0)
    return bool(known.any() and (np.abs(one - other) <= _ROUNDING * np.abs(one))[known].all())


def _subtotal(
    at: int, sections: list[tuple[str, int]], amounts: Sequence[np.ndarray], sums: set[int]
) -> LabelMeaning | None:
    """A bare "Total" is the total of the heading whose lines add up to it."""
    for figure, start in reversed(sections):
        lines = [amounts[row] for row in range(start + 1, at) if row not in sums]
        if lines and _agree(amounts[at], np.nansum(lines, axis=0)):
            return LabelMeaning(figure, RANKS // 4)
    sums.add(at)
    return None


def _with_grand_totals(
    found: list[LabelMeaning | None], entries: Sequence[Entry], amounts: Sequence[np.ndarray]
) -> list[LabelMeaning | None]:
    """Two equal totals of a balance sheet are its two sides. So is one above all other lines."""
    sheet = [at for at, one in enumerate(entries) if one.cells and one.statement in (BALANCE, "")]
    bare = [at for at in sheet if found[at] is None and plain(entries[at].label) == "total"]
    parts = [amounts[at] for at in sheet if ITEMS.get(_figure(found[at])) == BALANCE]
    if not bare or not parts:
        return found
    sides = [at for at in sheet if _figure(found[at]) in ("total_assets", "liabilities_and_equity")]
    last = bare[-1] if "liabilities_and_equity" not in map(_figure, found) else None
    for at in bare:
        twins = [other for other in sides + bare if other != at]
        has_twin = any(_agree(amounts[at], amounts[other]) for other in twins)
        has_assets = any(_figure(meaning) == "total_assets" for meaning in found)
        is_largest = not any((amounts[other] > amounts[at]).any() for other in twins)
        is_top = is_largest and not any((part > amounts[at]).any() for part in parts)
        if has_twin and (is_largest or has_assets):
            found[at] = LabelMeaning(
                "liabilities_and_equity" if has_assets else "total_assets", RANKS
            )
        elif has_assets and at == last and _figure(found[at - 1]) == "equity":
            # Even if it differs from the assets, which the checks will then say.
            found[at] = LabelMeaning("liabilities_and_equity", RANKS)
        elif is_top and not sides and entries[at].statement == BALANCE and at == sheet[-1]:
            found[at] = LabelMeaning("total_assets", RANKS)
    return found

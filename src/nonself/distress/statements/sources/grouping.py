"""Which of a source's parts count, and whose they are."""

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.distress.statements.items import BALANCE, INCOME, ITEMS, MARKET
from nonself.distress.statements.parts import StatementPart
from nonself.distress.statements.wording.dates import parse_period
from nonself.distress.statements.wording.headings import firm_in, statement_of_name


def main_statements(parts: list[StatementPart], *, by_file: bool) -> list[StatementPart]:
    """Beside a balance sheet and an income statement, a page of ratios gives only the market's."""

    def is_main(part: StatementPart) -> bool:
        name = part.names[1 if by_file else 2]
        return any(line.statement for line in part.lines) or bool(statement_of_name(name))

    # A history of prices has days, not years.
    quotes = {"share_price", "shares"}
    parts = [
        part for part in parts if not part.lines or {one.figure for one in part.lines} - quotes
    ]
    kinds = {line.statement for part in parts for line in part.lines}
    if not {BALANCE, INCOME} <= kinds:
        return parts
    # In one firm's workbook, the other sheets are workings, whatever totals they repeat.
    sheets = [statement_of_name(part.names[2]) for part in parts]
    is_one_firm = not by_file and sheets.count(BALANCE) == 1 and INCOME in sheets
    for part in parts:
        is_whole = part.has_balance or part.has("sales")
        if not is_main(part) and (is_one_firm or not is_whole):
            part.lines = [line for line in part.lines if ITEMS.get(line.item) == MARKET]
            part.others = {}
    return [part for part in parts if part.lines]


def name_firms(parts: list[StatementPart]) -> None:
    """Tell the firms apart by the names of their folders, files, sheets or blocks."""
    unnamed = [part for part in parts if part.firms is None and not part.firm]
    for level in range(4):
        groups: dict[str, list[StatementPart]] = {}
        for part in unnamed:
            groups.setdefault(fold(part.firm), []).append(part)
        for group in groups.values():
            _split(group, level)
    stated = {fold(part.firm): part.firm for part in parts if part.firm}
    for part in parts:
        if part.firms is None and not part.firm and stated:
            if len(stated) > 1:
                raise InputError(
                    f"{part.place} does not say which firm it is about. Put the firm in its name."
                )
            (part.firm,) = stated.values()


def _last_year(part: StatementPart) -> float:
    return float(np.fmax.reduce(part.periods.order, initial=0)) if part.periods else 0


def _split(parts: list[StatementPart], level: int) -> None:
    names = [part.names[level] if level < len(part.names) else "" for part in parts]
    firms = [firm_in(name) for name in names]
    if not any(firms) and not any(statement_of_name(n) or parse_period(n).is_dated for n in names):
        # Sheet1 and Sheet2 are two firms if both have a balance sheet of the same last year.
        lasts = {
            name: _last_year(part)
            for name, part in zip(names, parts, strict=True)
            if part.has_balance
        }
        firms = names if len(set(lasts.values())) < len(lasts) else firms
    owners = {fold(firm) for firm, part in zip(firms, parts, strict=True) if part.has_balance}
    # TSLA_income.csv is Tesla's, though the folder may hold no other file of that firm.
    is_labelled = level == 1 and all(map(statement_of_name, names)) and not parts[0].firm
    if len(owners - {""}) < 2 and not (is_labelled and all(firms)):
        return
    spelled: dict[str, str] = {}
    for name, firm in zip(names, firms, strict=True):
        is_bare = not statement_of_name(name) and not parse_period(name).is_dated
        spelled.setdefault(fold(firm), name if is_bare and firm else firm)
    last = ""
    for part, firm in zip(parts, map(fold, firms), strict=True):
        # A block's title is over the blocks below it too.
        last = firm if level < 3 or firm in owners else last
        part.firm = f"{part.firm} {spelled.get(last, '')}".strip()

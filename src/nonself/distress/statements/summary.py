"""How a source was understood, in words."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from nonself.data.columns import fold
from nonself.distress.statements.history import YearLinks
from nonself.distress.statements.items import FIRM, ITEMS, ROLES, YEAR, words
from nonself.distress.statements.parts import split_origin
from nonself.distress.statements.results import Worded

if TYPE_CHECKING:
    from nonself.distress.statements.statements import Statements

_NAMES_SHOWN = 12
_ORIGINS_SHOWN = 3
_LINE = 80
# These only help to complete or to check the others.
_HELPERS = (
    *("share_capital", "share_premium", "reserves", "preferred_stock", "other_income"),
    *("deposits_or_policies", "share_price", "shares", "sales_of_goods", "sales_of_services"),
)


def listed(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def repeats_note(history: YearLinks) -> str:
    return (
        f"{history.n_repeated:,} row(s) repeat the firm and year of another. Statements must be "
        "annual: a year whose rows disagree is not used as anyone's year before."
    )


def notes(statements: Statements) -> list[str]:
    """What was left out or assumed, and how many rows each check has found."""
    found = _remarks(statements)
    return found + [f"Checks: {line}." for line in _checks(statements)]


def _remarks(statements: Statements) -> list[str]:
    found = list(dict.fromkeys(statements.notes))
    is_one_firm = FIRM not in statements.matched and statements.keys is not None
    if is_one_firm and statements.n_rows > 1 and not statements.reading.is_joined:
        found.append("No column names the firm, so the rows are taken as one firm's years.")
    if statements.past is None and statements.history and statements.history.n_repeated:
        found.append(repeats_note(statements.history))
    return found


def _checks(statements: Statements, counts: Mapping[str, int] | None = None) -> list[str]:
    if counts is None:
        counts = {reason: int(rows.sum()) for reason, rows in statements.findings.all.items()}
    ranked = sorted(counts, key=lambda reason: -counts[reason])
    return [f"in {counts[one]:,} row{'s' * (counts[one] > 1)}, {one}" for one in ranked]


def describe(
    statements: Statements, others: str, checks: Mapping[str, int] | None = None
) -> list[tuple[str, str]]:
    """Headings with their lines. `checks` counts the findings, if there are other batches."""
    reading, places = statements.reading, dict[str, list[str]]()
    plain, renamed = list[str](), list[str]()
    for figure, column in statements.matched.items():
        if figure in ROLES and reading.is_joined:
            continue
        origins = [column] if figure in ROLES else _origins(statements, figure) or [column]
        origins += reading.dating[1:] if figure == YEAR else []
        label, place = split_origin(origins[0])
        own = places.setdefault(place, []) if place and len(origins) == 1 else None
        if own is not None:
            own.append(label if _is_plain(label, figure) else f"{label} as {words(figure)}")
        elif len(origins) == 1 and _is_plain(label, figure):
            plain.append(label)
        else:
            renamed.append(f"{listed(origins, _ORIGINS_SHOWN)} as {words(figure)}")
    for place, lines in places.items():
        renamed += [f"In {place}:", *(f"  {line}" for line in lines)]
    spare = [f"{name} (another is {words(figure)})" for name, figure in reading.passed_over.items()]
    parts = {
        "Matched": [*textwrap.wrap(", ".join(plain), _LINE), *renamed],
        "Amounts in": _measures(statements),
        "Derived": list(dict.fromkeys(statements.derived)),
        "Passed over": spare
        if len(spare) <= _NAMES_SHOWN // 2
        else [listed([*reading.passed_over], 6)],
        others: [listed(statements.others)] if statements.others else [],
        "Note": _remarks(statements),
        "Checks": _checks(statements, checks),
    }
    return [
        ("" if at else heading, line)
        for heading, lines in parts.items()
        for at, line in enumerate(lines)
    ]


def _is_plain(label: str, figure: str) -> bool:
    return fold(words(label)) == fold(words(figure))


def _origins(statements: Statements, figure: str) -> list[str]:
    """The lines that gave a figure, the most used first, and without their filings."""
    codes, texts = statements.reading.origins[figure]
    counts = Worded(codes[~np.isnan(statements.raw[figure])], texts).counts()
    ranked = sorted(counts, key=lambda text: -counts[text])
    return list(dict.fromkeys(text.partition(", from the ")[0] for text in ranked))


def _measures(statements: Statements) -> list[str]:
    scales = {1: "units", 1e3: "thousands", 1e5: "lakhs", 1e6: "millions", 1e7: "crores"}
    unit = np.fmax.reduce(statements.unit, initial=np.nan)
    currencies = listed([name for name in statements.currency.texts if name])
    scale = [] if np.isnan(unit) else [scales.get(unit, "billions")]
    return [" of ".join(filter(None, [*scale, currencies]))] if scale or currencies else []


def origins(statements: Statements, figure: str) -> Worded:
    """Where each row has a figure from, or "" if it has none."""
    codes, texts = statements.origins[figure]
    given = statements.raw.get(figure, np.nan)
    is_blank = np.isnan(statements[figure]) & np.isnan(given)
    return Worded(np.where(is_blank, np.int32(len(texts)), codes), [*texts, ""])


def traced(statements: Statements) -> list[str]:
    """The figures that have an origin, in the order of the statements."""
    return sorted(statements.origins, key=lambda name: [*ITEMS, name].index(name))


def sources(statements: Statements) -> Worded:
    is_joined = statements.reading.is_joined  # a table's column is the source of its blanks too
    columns = {
        words(figure): origins(statements, figure) if is_joined else statements.origins[figure]
        for figure in traced(statements)
        if figure in ITEMS and figure not in _HELPERS
    }

    def spell(texts: list[str]) -> str:
        pairs = zip(columns, texts, strict=True)
        return "; ".join(f"{name}: {text}" for name, text in pairs if text)

    return Worded.combined(list(columns.values()), statements.n_rows, spell)

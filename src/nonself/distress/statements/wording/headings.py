"""What a title or a name says: which statement, whose, in which unit and currency."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nonself.data.columns import fold
from nonself.distress.statements.items import BALANCE, CASH_FLOW, INCOME, VOCABULARY

ASIDE = "aside"  # notes, forecasts and other tables that repeat the statements' labels

_CODES = (
    "usd|eur|gbp|chf|pln|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|czk|huf|hkd|sgd|krw|twd|brl|mxn|"
    "zar|rub|ils|idr|myr|thb|aed|sar|ngn|ars|clp"
)
_SIGNS = {
    **{r"\bc\$|\bca\$|canadian dollars": "CAD", r"\bau?\$|australian dollars": "AUD"},
    **{r"\bhk\$|hong kong dollars": "HKD", r"\bs\$|singapore dollars": "SGD", r"\bnz\$": "NZD"},
    **{r"\br\$": "BRL", r"\bnt\$": "TWD", r"\$|\bdollars\b": "USD", r"€|\beuros?\b": "EUR"},
    **{r"£|\bpounds\b|\bsterling\b": "GBP", r"₹|\brs\b|\brupees\b": "INR", r"\byen\b": "JPY"},
}
_SCALES = {
    r"thousands?|['\u2019]?000['\u2019]?s?": 1e3,
    r"lakhs?|lacs?": 1e5,
    r"millions?|mil|mio|mln|mm|mn": 1e6,
    r"crores?|cr": 1e7,
    r"billions?|bn": 1e9,
}
_LETTERS = {"k": 1e3, "t": 1e3, "th": 1e3, "m": 1e6, "b": 1e9}  # only beside a currency: £m, kEUR
_MONEY = rf"(?:us ?)?[$€£¥₹]|{_CODES}|rs\b\.?"
_SCALE = "|".join(_SCALES)
_MEASURE = rf"(?:[kmt]|th )?(?:{_MONEY})(?:{_SCALE}|[kmb])?|{_SCALE}"
_TRAILING = re.compile(
    rf"[(\[](?:(?:{_MEASURE}|in|of|us|[kmb])[ ,.]*){{1,6}}[)\]]"
    rf"|(?:[ _,]+(?:in[ _])?(?:{_MEASURE})(?:[ _][kmb])?){{1,3}}(?: last avail\. yr)?$"
)
# In "$ in Millions, shares in Thousands" and "in millions, except shares in thousands".
_NOT_MONEY = re.compile(r"(?:\S+ / )?shares? (?:data )?in \w+|\bexcept\b[^$€£]*|\S+ / shares")
_FILLER = re.compile(
    r"\b(?:consolidated|condensed|combined|standalone|statements?|stmts?|of|and|the|for|annual|"
    r"yearly|quarterly|quarters?|ttm|financials?|data|sheets?|reports?|reported|as|originally|"
    r"restated|balance(?:sheet)?|income(?:statement)?|cash(?:flows?)?|flows?|operations|profit|"
    r"loss|position|bs|is|cfs?|pl|pnl|p|l|ratios|export|copy|final|(?:fy|sheet|part) ?\d\d?|"
    r"10 ?k|(?:fy)?(?:19|20)\d\d)\b",
    re.IGNORECASE,
)


class Measure(NamedTuple):
    """What 1 stands for: so many units (NaN if unknown) of a currency (see `currency_code`)."""

    unit: float = np.nan
    currency: int = 0

    def within(self, outer: Measure) -> Measure:
        """This measure, with what it leaves open taken from a wider heading."""
        unit = outer.unit if np.isnan(self.unit) else self.unit
        return Measure(unit, self.currency or outer.currency)


def currency_code(name: str) -> int:
    """A currency as a number, so that columns of them compare quickly. 0 is unknown."""
    return int(name.upper().replace("RMB", "CNY"), 36) if re.fullmatch("[A-Za-z]{3}", name) else 0


def currency_name(code: int) -> str:
    return np.base_repr(code, 36) if code else ""


@lru_cache(maxsize=1 << 12)
def measure_of(heading: str) -> Measure:
    """The unit and the currency that a heading states."""
    text = _NOT_MONEY.sub(" ", fold(heading).replace("_", " "))
    code = re.search(rf"(?<![a-z])[kmt]?({_CODES})(?:[kmb]|mn|bn)?(?![a-z])", text)
    signs = (name for sign, name in _SIGNS.items() if re.search(sign, text))
    currency = currency_code(code[1] if code else next(signs, ""))
    for scale, unit in _SCALES.items():
        found = re.search(rf"(\bin |\()?(?<![a-z\d,.])(?:{_CODES})?({scale})(?![a-z\d])", text)
        # On their own, CR and MM are as likely to be a firm's ticker.
        if found and (currency or found[1] or len(found[2]) > 3 or not found[2].isalpha()):
            return Measure(unit, currency)
    beside = rf"(?:{_MONEY}) ?([kmb])\b|\b([kmt]|th) ?(?:{_MONEY})(?![a-z])|\(([kmb])\)"
    if letter := re.search(beside, text):
        return Measure(_LETTERS["".join(letter.groups(""))], currency)
    # EDGAR writes "USD ($)" and names a scale only if there is one.
    is_whole = re.search(rf"\b(?:{_CODES}) \(.{{1,3}}\)|\(usd \$\)|\bin (?:whole|units)", text)
    return Measure(1.0 if is_whole else np.nan, currency)


def without_measure(label: str) -> str:
    """A folded label without the unit that follows it: "sales ($m)" is "sales"."""
    return label if label.endswith("shares in cr") else _TRAILING.sub(" ", label)


def measure_of_label(label: str) -> Measure:
    found = _TRAILING.findall(fold(label))
    return measure_of("in " + " ".join(found).strip(" _,")) if found else Measure()


def _spaced(name: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("&", " and ")
    return " ".join(re.sub(r"[_\-.:]", " ", text).split())


@lru_cache(maxsize=1 << 12)
def statement_of(heading: str) -> str:
    """The statement that a heading names, `ASIDE`, or "" for none or several."""
    text = fold(_spaced(heading))
    found = [kind for kind, name in VOCABULARY["statements"].items() if re.search(name, text)]
    # "Statements of operations and accumulated deficit" is still the income statement.
    if ASIDE in found and not (INCOME in found and text.endswith(("equity", "deficit"))):
        return ASIDE
    found = [kind for kind in found if kind != ASIDE]
    return found[0] if len(found) == 1 else ""


def statement_of_name(name: str) -> str:
    """The same for a file or a sheet, where one word is enough: TSLA_cash."""
    found = set(fold(_spaced(name)).split())
    kinds = {"balance": BALANCE, "income": INCOME, "cash": CASH_FLOW}
    named = [kind for word, kind in kinds.items() if word in found]
    return statement_of(name) or (named[0] if len(named) == 1 else "")


def months_of(heading: str) -> float:
    """The length of the periods under a heading such as "Quarters", or NaN."""
    text = fold(_spaced(heading))
    if re.search(r"\b(?:ttm|ltm|trailing)\b", text):
        return 12
    if re.search(r"\b(?:quarterly|quarters$|quarters? end|(?:three|3) months)", text):
        return 3
    return 6 if re.search(r"\bhalf year|\b(?:six|6) months\b", text) else np.nan


def firm_in(name: str) -> str:
    """What is left of a file's or a sheet's name without the words for statements."""
    return " ".join(_FILLER.sub(" ", re.sub(r"[_\-&]|\(\d+\)", " ", name)).split())

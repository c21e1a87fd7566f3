"""What one cell could mean as a number: 1.234,5 and (1,200) and $3 and 12% and 0:12:33.

Which decimal mark holds is a matter for the whole table: see `nonself.data.notation`.
"""

import re
import unicodedata
from typing import NamedTuple

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS

FORMULA_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
# The units of durations, which are read as seconds. As in a spreadsheet, 1:30 is 90 minutes.
DURATIONS = ("h:mm", "h:mm:ss")
TRUTH = "true or false"  # the unit of a column of 1 and 0 that was saved again in words

_CURRENCY = (
    r"(?:[A-Z]{1,2}\$|[$¢-¥\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|PLN|SEK|NOK|DKK|CZK|zł|Kč|kr\.?"
    r"|[^\W\d\x00-\x7f](?=[0-9]+[.,][0-9]{2}))"  # any other sign, or a garbled £, before 12.50
)
_SIGNS_OF = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹"}
_SIGNS_OF |= {"PLN": "zł", "CZK": "Kč"}
# Any word may follow a space, but only a well-known unit may touch the digits: 12B is a code.
_UNIT_AHEAD = r"(?: |(?=°|(?:[km]?g|[kcm]m|m[lsL]|lbs?|oz|min|k?Wh|kW|k?Hz|[kKMGT]B)$))"
_DRESSED = re.compile(
    rf"(?P<open>\()? ?(?P<before>[-+])? ?(?P<prefix>{_CURRENCY})? ?(?P<inner>[-+(])? ?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?|-)(?:[eE](?P<power>[-+]?[0-9]{1,9}))? ?"
    rf"(?P<after>[-)])?(?: ?(?P<suffix>%|{_CURRENCY})"
    rf"|{_UNIT_AHEAD}(?P<unit>(?:[^\W\d_]|°)(?:[^\W\d_]|/){{0,9}}(?:(?<=[mst])[23])?))?"
    r" ?(?P<close>[-)])?"
)
_DURATION = re.compile(
    r"(?:(-?[0-9]{1,9}) days?,? )?([-+]?)([0-9]{1,9}):([0-5][0-9])"
    r"(?::([0-5][0-9]))?([.,][0-9]+)?"
)
_PLAIN_SIGNS = str.maketrans("\u2212\u2012\u2013\u2014\u2019", "----'")
_SIGN = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_LONGEST = 400  # the largest float, written out with separators


class Reading(NamedTuple):
    """A cell's value if the decimal mark is a `point` or a `comma`, or None if it has none."""

    point: float | None = None
    comma: float | None = None
    filled: bool = True
    unit: str | None = None
    currency: str | None = None


_WORD, _EMPTY = Reading(), Reading(filled=False)
_TRUTHS = {"true": Reading(1.0, 1.0, unit=TRUTH), "false": Reading(0.0, 0.0, unit=TRUTH)}


def grouped(mark: str) -> str:
    """The pattern of digits, with or without thousands separators, under a decimal mark."""
    other = "," if mark == "." else "."
    groups = [rf"(?:[{gap}][0-9]{{3}})+" for gap in (other, " ", "'")]
    if mark == ".":
        groups.append(r"(?:,[0-9]{2})+,[0-9]{3}")  # lakh and crore
    return rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{'|'.join(groups)}))(?:[{mark}][0-9]*)?"


_MARKS = [
    (re.compile(grouped(mark)), str.maketrans(mark, ".", f"{other} '"))
    for mark, other in (".,", ",.")
]


def read_numeral(cell: str) -> Reading:
    """Every way to read one cell."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS)
    text = cell.strip()
    if text.lower() in MISSING_WORDS or text in FORMULA_ERRORS:
        return _EMPTY
    if len(text) > _LONGEST:
        return _WORD
    if ":" in text:
        return _duration(text)
    if not (parts := _DRESSED.fullmatch(text)):
        if _INFINITY.fullmatch(text):
            return Reading(float(text), float(text))
        return _TRUTHS.get(text.lower(), _WORD)
    opening, before, prefix, inner, digits, power, after, suffix, unit, close = parts.groups("")
    if digits == "-":  # accounting formats show nothing as "$ -"
        return _WORD if unit else _EMPTY
    sign = _SIGN.get(opening + before + inner + after + close)
    if sign is None or not digits.strip(".,' "):
        return _WORD
    # Moving the exponent, unlike dividing, gives the very number that 0.07 would.
    exponent = f"e{int(power or 0) - 2 * (suffix == '%')}"
    point, comma = (
        sign * float(digits.translate(bare) + exponent) if shape.fullmatch(digits) else None
        for shape, bare in _MARKS
    )
    if point is None and comma is None:
        return _WORD
    currency = prefix or suffix.strip("%")
    return Reading(point, comma, True, unit or None, _SIGNS_OF.get(currency, currency) or None)


def _duration(text: str) -> Reading:
    if not (parts := _DURATION.fullmatch(text)):
        return _WORD
    days, sign, hours, minutes, seconds, fraction = parts.groups("")
    if fraction and not seconds:  # 1:30.5 is a lap time
        hours, minutes, seconds = "0", hours, minutes
    whole = 3600 * int(hours) + 60 * int(minutes) + int(seconds or 0)
    value = 86_400 * int(days or 0) + float(f"{sign}{whole}.{fraction[1:]}")
    return Reading(value, value, True, DURATIONS[bool(seconds)])


def check_unit(name: str, unit: str | None, expected: str | None) -> None:
    """Refuse a column whose unit or currency is another than before. A bare number has either."""
    if not (unit and expected) or {unit, expected} <= set(DURATIONS):
        return
    is_milli_and_mega = {unit[0], expected[0]} == {"m", "M"} and len(unit) > 1
    if unit.casefold() != expected.casefold() or is_milli_and_mega:
        raise InputError(
            f"Column {name!r} is in {unit!r} here, but was learned in {expected!r}. "
            f"Convert it to {expected!r}."
        )


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f'The decimal mark must be "." or ",", not {decimal!r}.')


def is_stray(n_words: int, n_filled: int) -> bool:
    """Whether words among a column's numbers are so few that they must be slips."""
    return 2 * n_words < n_filled and n_words <= max(1, n_filled // 10)

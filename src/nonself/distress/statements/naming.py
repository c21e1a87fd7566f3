"""Which item or ratio a column's name stands for."""

import difflib
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.distress.statements.formulas import FORMULAS, PREVIOUS, SUMS
from nonself.distress.statements.items import SPELLINGS, words

OTHER = "other"  # in a mapping: take this column for no item

_UNIT = (
    r"usd|eur|gbp|chf|pln|jpy|cny|inr|cad|aud|[$€£¥]|in|of|us|k|m|mn|mm|bn|'?000s?|thousands?|"
    r"millions?|billions?"
)
_REMARK = re.compile(
    rf"[(\[](?:(?:{_UNIT}|net|loss|deficit|accumulated|expense|x|times|note \d+)[ ,]*){{1,6}}[)\]]"
    r"|(?:[ _,]+(?:usd|eur|gbp|musd|meur|keur|[$€£]m?|000s?|in|thousands|millions)){1,4}$"
)
_LAST_YEAR = r"(?:prev|previous|prior|last|lag|lagged)(?: year)?|t 1|py"
_EARLIER = re.compile(rf"(?:{_LAST_YEAR}) (.+)|(.+?) (?:{_LAST_YEAR})")
_LONGEST_NAME = 120


def _plain(name: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip()
    text = _REMARK.sub(" ", text).replace("&", " and ").replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"/ *$", "", text).replace("/", " to ")))


def _key(text: str) -> str:
    return text.replace(" ", "").replace("total", "")


@cache
def _known() -> dict[str, tuple[str, int]]:
    """For each spelling, what it stands for and its place among that figure's spellings."""
    others = SPELLINGS | {name: FORMULAS[name].spellings for name in FORMULAS if name not in SUMS}
    return {
        _key(_plain(spelling)): (name, rank)
        for name, spellings in others.items()
        for rank, spelling in enumerate([name, *spellings.split(", ")])
        if spelling
    }


@cache
def _quotients() -> dict[tuple[str, ...], str]:
    return {one.needs: name for name, one in FORMULAS.items() if one.compute is np.divide}


@lru_cache(maxsize=1 << 15)
def recognise(name: str) -> tuple[str, int] | None:
    """The figure that `name` stands for, and a rank that is lower for its better names."""
    if len(name) > _LONGEST_NAME:
        return None
    text, known = _plain(name), _known()
    if found := known.get(_key(text)):
        return found
    if (earlier := _EARLIER.fullmatch(text)) and (
        found := known.get(_key(earlier[1] or earlier[2]))
    ):
        return PREVIOUS + found[0], found[1]
    halves = text.removesuffix(" ratio").split(" to " if " to " in text else " ")
    quotient = _quotients().get(tuple(known.get(_key(half), ("",))[0] for half in halves))
    return (quotient, len(known)) if quotient else None


def match_columns(
    names: Sequence[str], mapping: Mapping[str, str] | None, *, strict: bool = True
) -> tuple[dict[str, str], dict[str, str]]:
    """The column for each figure, and for each spare column the figure that another one gave.

    `mapping` pairs columns with figures, either way round. Unless `strict`, it may name columns
    that are absent.
    """
    columns = {fold(name): name for name in names}
    claims = {name: found for name in names if (found := recognise(name))}
    for rank, (column, figure) in enumerate((mapping or {}).items(), -len(mapping or ())):
        column, figure = str(column), str(figure)
        if fold(column) not in columns and fold(figure) in columns and recognise(column):
            column, figure = figure, column
        if fold(column) not in columns:
            if strict:
                raise InputError(f"The mapping names {column!r}, which the table does not have.")
            continue
        column = columns[fold(column)]
        claims.pop(column, None)
        if fold(figure) != OTHER:
            claims[column] = _meant(figure), rank
    matched: dict[str, str] = {}
    for column in sorted(claims, key=lambda column: claims[column][1]):
        matched.setdefault(claims[column][0], column)
    used = {column: figure for figure, column in matched.items()}
    spare = {column: figure for column, (figure, _) in claims.items() if column not in used}
    return {used[name]: name for name in names if name in used}, spare


def _meant(figure: str) -> str:
    if found := recognise(figure):
        return found[0]
    close = difflib.get_close_matches(fold(figure), list(map(words, SPELLINGS | FORMULAS)), 3, 0.5)
    hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
    raise InputError(f"{figure!r} is not an item or a ratio that nonself knows.{hint}")

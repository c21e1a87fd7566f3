"""The role of each column of a table: the one that the user gave, or else the one it shows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data import identifiers as ids
from nonself.data.columns import Columns, factorize, locate_columns
from nonself.data.labels import commonest_spellings, is_missing
from nonself.data.numerals import DURATIONS
from nonself.data.text_numbers import Coded, Notation, learn_notations, read_numbers

ROLES = ("number", "category", "identifier", "date", "ignored")
_HEAD_ROWS = 64
_PLACE_NAME = re.compile(r"region|country|continent|market|territory|element|iso\b")


@dataclass
class Meaning:
    """One column. Its `role` is one of `ROLES`, or "label" for a column that is ignored as such."""

    role: str
    categories: list[str] | None = None
    notation: Notation | None = None
    is_guess: bool = False  # left out for its values alone, so kept if nothing else is left


def find_meanings(
    columns: Columns,
    names: list[str],
    roles: Mapping[Any, str] | None,
    skip: bool,
    unlabelled: bool,
) -> list[Meaning]:
    """`skip` leaves out identifiers and dates. `unlabelled` is for a model with no target."""
    given = _given_roles(roles, names)
    storages = [columns.storage(at) for at in range(columns.width)]
    coded = {
        names[at]: factorize(columns.cells(at))
        for at, storage in enumerate(storages)
        if storage in ("text", "category") and given.get(at, "number") == "number"
    }
    forced = {names[at] for at, role in given.items() if role == "number"}
    texts = {name for name, storage in zip(names, storages, strict=True) if storage == "text"}
    notations = learn_notations(
        {
            name: column
            for name, column in coded.items()
            if name in forced or (name in texts and not (skip and _is_text_id(name, column)))
        },
        forced,
    )
    is_named = skip and columns.names is not None
    may_count = _whole_columns(columns, storages) if is_named and unlabelled else set()
    meanings = []
    for at, (name, storage) in enumerate(zip(names, storages, strict=True)):
        role, plain, written = given.get(at), ids.words(name), notations.get(name)
        if storage == "nested" and role in ("number", "category"):
            raise InputError(f"Column {name!r} holds lists or records, so it cannot be a {role}.")
        if role not in (None, "category"):
            meaning = Meaning(role or "", notation=written)
        elif role is None and storage in ("date", "nested"):
            meaning = Meaning("date" if storage == "date" else "ignored")
        elif role is None and is_named and unlabelled and _is_label(columns, at, plain):
            meaning = Meaning("label", is_guess=True)
        elif role is None and written:
            meaning = Meaning("number", notation=written)
            if is_named:
                numbers = read_numbers(coded[name], name, written)
                meaning = _of_numbers(numbers, plain, unlabelled, written)
        elif role is None and storage == "number":
            meaning = Meaning("number")
            if is_named and (at in may_count or _has_telling_name(plain)):
                meaning = _of_numbers(columns.numbers([at])[:, 0], plain, unlabelled, None)
        else:
            column = coded.get(name) or factorize(columns.cells(at))
            meaning = _of_words(column, plain, skip and role is None)
        meanings.append(meaning)
    is_bare = not any(meaning.role in ("number", "category") for meaning in meanings)
    if is_bare and any(meaning.is_guess for meaning in meanings):
        return find_meanings(columns, names, roles, skip, unlabelled=False)
    return meanings


def new_categories(name: str, column: Coded, known: Sequence[str] = ()) -> list[str]:
    """A column's categories, commonest first. Each is spelled as most rows spell it."""
    codes, texts = column
    counts = _filled_counts(ids.words(name), np.bincount(codes, minlength=len(texts)), texts, known)
    return list(commonest_spellings(texts, counts).values())


def _given_roles(roles: Mapping[Any, str] | None, names: list[str]) -> dict[int, str]:
    """By position. A column with no name is "x0", "x1" and so on, or its number."""
    if roles is None:
        return {}
    if not isinstance(roles, Mapping):
        raise InputError(f"roles must be a dict from column names to roles, not {roles!r}.")
    for name, role in roles.items():
        if role not in ROLES:
            raise InputError(f"The role of {name!r} must be one of {ROLES}, not {role!r}.")
    keys = [
        names[key] if str(key) not in names and key in range(len(names)) else str(key)
        for key in roles
    ]
    return dict(zip(locate_columns(keys, names), roles.values(), strict=True))


def _has_telling_name(name: str) -> bool:
    patterns = (ids.DATE_NAME, ids.ID_NAME, ids.NUMBERING_NAME)
    return any(pattern.search(name) for pattern in patterns) or ids.is_code_name(name)


def _whole_columns(columns: Columns, storages: list[str]) -> set[int]:
    """The columns that start as a count might: one look, however wide the table is."""
    places = np.flatnonzero([storage == "number" for storage in storages])
    if not len(places):
        return set()
    head = np.sort(columns.numbers(places.tolist(), _HEAD_ROWS).astype(float), axis=0)
    n_distinct = 1 + (head[1:] > head[:-1]).sum(axis=0)
    is_whole = ((head == head.round()) | np.isnan(head)).all(axis=0)
    return set(places[is_whole & (5 * n_distinct > len(head))].tolist())


def _is_label(columns: Columns, at: int, name: str) -> bool:
    if not ids.may_be_label(name):
        return False
    return ids.is_label(name, [text for text in factorize(columns.cells(at))[1] if text])


def _is_text_id(name: str, column: Coded) -> bool:
    """Identifiers may mix numerals with words, as 1042 and C1043 do, and that is no slip."""
    codes, texts = column
    if not ids.ID_NAME.search(plain := ids.words(name)):
        return False
    has_fractions = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", text or "") for text in texts)
    return not has_fractions and ids.names_rows(plain, np.bincount(codes))


def _of_numbers(
    numbers: np.ndarray, name: str, unlabelled: bool, written: Notation | None
) -> Meaning:
    number = Meaning("number", notation=written)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return number
    if written and written.unit:
        is_clock = written.unit in DURATIONS and ids.is_clock(name, numbers)
        return Meaning("date") if is_clock else number
    if ids.DATE_NAME.search(name) and ids.are_date_numbers(numbers):
        return Meaning("date")
    if (numbers != numbers.round()).any():
        return number
    if ids.ID_NAME.search(name) or ids.is_code_name(name):
        values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        if ids.names_rows(name, counts):
            return Meaning("identifier")
        if ids.is_code_name(name):
            texts: list[str | None] = [str(int(value)) for value in values]
            return Meaning("category", new_categories(name, (codes, texts)))
    is_named = _has_telling_name(name) and not ids.DATE_NAME.search(name)
    if (is_named or unlabelled) and ids.is_counter(numbers, is_named=is_named):
        return Meaning("identifier", is_guess=not is_named)
    return number


def _of_words(column: Coded, name: str, skip: bool) -> Meaning:
    codes, texts = column
    counts = _filled_counts(name, np.bincount(codes, minlength=len(texts)), texts)
    present = [text or "" for text, count in zip(texts, counts.tolist(), strict=True) if count]
    if not present:
        return Meaning("number")
    if skip and ids.are_dates(present):
        return Meaning("date")
    if skip and ids.names_rows(name, counts[counts > 0]):
        return Meaning("identifier")
    return Meaning("category", list(commonest_spellings(texts, counts).values()))


def _filled_counts(
    name: str, counts: np.ndarray, texts: list[str | None], known: Sequence[str] = ()
) -> np.ndarray:
    """`counts`, less the empty cells. NA beside EU, and - beside +, are not empty."""
    missing = [at for at, text in enumerate(texts) if is_missing(text)]
    filled = counts.copy()
    filled[missing] = 0
    others = [*known, *(texts[at] or "" for at in np.flatnonzero(filled)[:200])]
    for at in missing if others else ():
        text = (texts[at] or "").casefold()
        if text == "na":
            are_codes = 2 * sum(bool(re.fullmatch(r"[A-Z]{2,5}", o)) for o in others) >= len(others)
            is_common = not known and 5 * counts[at] >= counts.sum()
            filled[at] = counts[at] * bool(are_codes or is_common or _PLACE_NAME.search(name))
        elif text in ("-", "--") and "+" in others:
            filled[at] = counts[at]
    return filled

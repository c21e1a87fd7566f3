"""A table of firms and years, and any figure that follows from it."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns, fold
from nonself.distress.statements.cells import read_amounts, read_firms, read_years
from nonself.distress.statements.formulas import FORMULAS, PREVIOUS
from nonself.distress.statements.history import History, firm_year_keys
from nonself.distress.statements.items import (
    EXPENSES,
    FIRM,
    IDENTITIES,
    NEVER_NEGATIVE,
    YEAR,
    words,
)
from nonself.distress.statements.layouts import as_table
from nonself.distress.statements.naming import match_columns
from nonself.distress.statements.results import Worded

_NAMES_SHOWN = 12
_LINE = 80


class Statements:
    """Give an item or a ratio by its name: `statements["current_ratio"]`. NaN is undefined.

    Attributes
    ----------
    table : the statements with a row for each firm and year
    matched : the column that holds each figure
    raw : the amounts in those columns
    spare : columns that were passed over, each with the figure that a better-named one gave
    others : the columns that stand for no figure
    past : gives a figure some years back. A table read in batches sets it to look beyond its own.
    """

    def __init__(
        self,
        given: Any,
        mapping: Mapping[str, str] | None = None,
        *,
        decimal: str | None = None,
        strict: bool = True,
    ) -> None:
        self.notes: list[str] = []
        self.table = as_table(given, mapping, decimal, self.notes.append)
        self.columns = Columns(self.table)
        self.n_rows, names = self.columns.n_rows, self.columns.names or []
        self._places = {name: at for at, name in enumerate(names)}
        self.matched, self.spare = match_columns(names, mapping, strict=strict)
        taken = {*self.matched.values(), *self.spare}
        self.others = [name for name in names if name not in taken]
        self.past: Callable[[str, int], np.ndarray] | None = None
        figures = [name for name in self.matched if name not in (FIRM, YEAR)]
        amounts = read_amounts(self.columns, [self.matched[name] for name in figures], decimal)
        self.raw = dict(zip(figures, amounts, strict=True))
        self._given = dict(self.raw)
        self._rows_before: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._negative: dict[str, np.ndarray] = {}
        self._known: dict[str, np.ndarray] = {}
        self.derived: list[str] = []
        self._tidy_signs()
        self._derive()
        self._drop_ratios_on_negative_equity()

    def cells(self, name: str) -> Any:
        """A column of the table as it was given."""
        return self.columns.cells(self._places[name])

    @cached_property
    def years(self) -> np.ndarray | None:
        if (name := self.matched.get(YEAR)) is None:
            return None
        return read_years(self.columns, self._places[name], name)

    @cached_property
    def firms(self) -> np.ndarray | None:
        """A number for each row's firm. With no such column, distinct years are one firm's."""
        if FIRM in self.matched:
            return read_firms(self.cells(self.matched[FIRM]))
        if self.years is not None and len(np.unique(self.years)) == self.n_rows:
            return np.ones(self.n_rows, dtype=np.uint64)
        return None

    @cached_property
    def keys(self) -> np.ndarray | None:
        if self.firms is None or self.years is None or not self.n_rows:
            return None
        return firm_year_keys(self.firms, self.years)

    @cached_property
    def history(self) -> History | None:
        return None if self.keys is None else History(self.keys)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._known:
            values = self._given.get(name)
            if values is None:
                values = self._compute(name)
            elif np.isnan(values).any():
                values = np.where(np.isnan(values), self._compute(name), values)
            self._known[name] = values
        return self._known[name]

    def _compute(self, name: str) -> np.ndarray:
        if name.startswith(PREVIOUS):
            return self._earlier(name.replace(PREVIOUS, ""), name.count(PREVIOUS))
        if (formula := FORMULAS.get(name)) is None or self._lacks_parts(name, needs_past=False):
            return np.broadcast_to(np.nan, self.n_rows)
        with np.errstate(all="ignore"):
            values = formula.compute(*(self[part] for part in formula.needs + formula.optional))
        undefined = np.isinf(values)
        if formula.positive:
            undefined |= self[formula.positive] <= 0
        np.copyto(values, np.nan, where=undefined)
        return values

    def _earlier(self, name: str, n_years: int) -> np.ndarray:
        if self.past is not None:
            return self.past(name, n_years)
        if self.history is None or self.lacking([name]):
            return np.broadcast_to(np.nan, self.n_rows)
        if n_years not in self._rows_before:
            rows = self.history.rows_before(slice(None), n_years).astype(np.intp)
            self._rows_before[n_years] = rows, np.flatnonzero(rows < 0)
        rows, absent = self._rows_before[n_years]
        values = self[name].take(rows)
        values[absent] = np.nan
        return values

    def lacking(self, names: Iterable[str], *, needs_past: bool = True) -> list[str]:
        """The items without which `names` cannot be had in any row."""
        found: list[str] = []
        for name in names:
            if name in self._given:
                continue
            if name.startswith(PREVIOUS):
                now = self.lacking([name.replace(PREVIOUS, "")], needs_past=needs_past)
                has_past = not needs_past or self.keys is not None
                found += now or ([] if has_past else [name])
            else:
                found += self._lacks_parts(name, needs_past) if _parts(name) else [name]
        return list(dict.fromkeys(found))

    def _lacks_parts(self, name: str, needs_past: bool) -> list[str]:
        return self.lacking(_parts(name), needs_past=needs_past)

    def why_undefined(self, names: Sequence[str], rows: np.ndarray, prefix: str = "") -> Worded:
        """For each of `rows`, what keeps any of `names` from being defined."""
        if lacks := self.lacking(names):
            text = f"{prefix}lacks {', '.join(map(words, lacks))}"
            return Worded(np.zeros(len(rows), dtype=np.int8), [text])
        faults: dict[tuple[str, str], np.ndarray] = {}
        for name in names:
            for fault, holds in self._faults(name, rows):
                faults[fault] = faults.get(fault, False) | holds
        faults = {fault: holds for fault, holds in faults.items() if holds.any()}

        def spell(found: list[tuple[str, str]]) -> str:
            blank = ", ".join(words(name) for name, state in found if state == "blank")
            rest = [f"{words(name)} is {state}" for name, state in found if state != "blank"]
            return prefix + ("; ".join([f"lacks {blank}"] * bool(blank) + rest) or "out of range")

        return Worded.from_flags(faults, len(rows), spell)

    def _faults(self, name: str, rows: np.ndarray) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        undefined = np.isnan(self[name])[rows]
        if not undefined.any():
            return
        if name in self._negative:
            yield ("equity" if name in FORMULAS else name, "negative"), self._negative[name][rows]
            undefined &= ~self._negative[name][rows]
        if not _parts(name) or (name in self._given and self._lacks_parts(name, True)):
            yield (name, "blank"), undefined
            return
        for part in _parts(name):
            yield from ((fault, holds & undefined) for fault, holds in self._faults(part, rows))
        if name in FORMULAS and (bottom := FORMULAS[name].positive):
            yield (bottom, "zero"), undefined & (self[bottom][rows] == 0)
            yield (bottom, "negative"), undefined & (self[bottom][rows] < 0)

    def _tidy_signs(self) -> None:
        for name, values in self._given.items():
            if name in EXPENSES:
                self._given[name] = np.abs(values)
            elif name in NEVER_NEGATIVE:
                self._blank_negative(name, values < 0)

    def _blank_negative(self, name: str, negative: np.ndarray) -> None:
        if negative.any():
            self._negative[name] = self._negative.get(name, False) | negative
            self._given[name] = np.where(negative, np.nan, self._given[name])

    def _derive(self) -> None:
        given = self._given
        for identity in IDENTITIES:
            old = given.get(identity.item)
            if not set(identity.parts) <= given.keys() or not (old is None or np.isnan(old).any()):
                continue
            new = given[identity.first]
            if identity.sign:
                new = (np.add if identity.sign > 0 else np.subtract)(new, given[identity.second])
            if old is not None:
                fills = np.isnan(old) & ~np.isnan(new)
                if not fills.any():
                    continue
                new = np.where(fills, new, old)
            given[identity.item] = new
            self.derived.append(f"{identity}{'' if old is None else ', where blank'}")
            if identity.item in NEVER_NEGATIVE:
                self._blank_negative(identity.item, new < 0)

    def _drop_ratios_on_negative_equity(self) -> None:
        """A loss over negative equity is a fine return, and debt over it a low gearing."""
        if ready := self._given.keys() & {"liabilities_to_equity", "return_on_equity"}:
            signs = self["equity"], self["equity_to_liabilities"], 1 - self["liabilities_to_assets"]
            negative = np.fmin.reduce([*signs, self["liabilities_to_equity"]]) < 0
            self._known.clear()
            for name in ready:
                self._blank_negative(name, negative)

    def require_figures(self) -> None:
        if not self._given:
            raise InputError(
                "No column is a statement item or a ratio that nonself knows. Give a mapping, such "
                f"as --map 'X1=current assets'. The table has {listed(self.others) or 'no names'}."
            )

    def all_notes(self) -> list[str]:
        notes = list(dict.fromkeys(self.notes))
        if FIRM not in self.matched and self.keys is not None and self.n_rows > 1:
            notes.append("No column names the firm, so the rows are taken as one firm's years.")
        if self.past is None and self.history is not None and self.history.n_repeated:
            notes.append(repeats_note(self.history))
        return notes

    def account(self, others: str = "Not matched") -> list[tuple[str, str]]:
        """How the table was understood, as headings with their lines."""
        pairs = [(words(figure), column) for figure, column in self.matched.items()]
        plain = [column for figure, column in pairs if fold(figure) == fold(words(column))]
        renamed = [f"{column} as {figure}" for figure, column in pairs if column not in plain]
        spare = [f"{name} (another column is {words(self.spare[name])})" for name in self.spare]
        parts = {
            "Matched": [*textwrap.wrap(", ".join(plain), _LINE), *renamed],
            "Derived": self.derived,
            "Passed over": spare,
            others: [listed(self.others)] if self.others else [],
            "Note": self.all_notes(),
        }
        return [
            ("" if at else heading, line)
            for heading, lines in parts.items()
            for at, line in enumerate(lines)
        ]

    def print_account(self) -> None:
        print("\n".join(f"{heading:<13}{line}" for heading, line in self.account()))


def repeats_note(history: History) -> str:
    return (
        f"{history.n_repeated:,} row(s) repeat the firm and year of another. Statements must be "
        "annual: a repeated year is not used as anyone's year before."
    )


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _parts(name: str) -> tuple[str, ...]:
    """What a user would look for in the statements if `name` were blank."""
    if name == "working_capital":
        return "current_assets", "current_liabilities"
    return FORMULAS[name].needs if name in FORMULAS else ()

"""A table of firms and years, and any figure that follows from it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import Columns
from nonself.distress.statements import summary
from nonself.distress.statements.checks.completing import check_supplied, complete
from nonself.distress.statements.checks.years import check_years
from nonself.distress.statements.findings import any_reason
from nonself.distress.statements.formulas import FORMULAS, PREVIOUS
from nonself.distress.statements.history import YearLinks
from nonself.distress.statements.items import AMOUNTS, FLOWS, words
from nonself.distress.statements.layouts.wide import Context
from nonself.distress.statements.periods import not_latest, period_keys, plausible_years
from nonself.distress.statements.results import Worded
from nonself.distress.statements.sources.opening import read_statements
from nonself.distress.statements.sources.reading import SourceItems
from nonself.distress.statements.summary import listed as listed
from nonself.distress.statements.wording.headings import currency_code, currency_name
from nonself.distress.statements.wording.naming import Glossary
from nonself.stats.repeats import fingerprints

_FINANCIAL = 0.3  # of assets, in deposits, loans or policies


class Statements:
    """Give an item or a ratio by its name: `statements["current_ratio"]`.

    A figure is NaN where it is undefined, or has failed a check. `options` are the `sheet`,
    `separator` and `encoding` of a file. Unless `strict`, `mapping` may name absent labels, as a
    model's `learned` one always may. `heading` is the text that stood above a frame.

    Attributes
    ----------
    table : the statements with a row for each firm and period
    matched : the column that holds each figure
    raw : the amounts that were read for each
    spare : the other columns that have a meaning, each with that meaning
    others : the columns that stand for nothing
    years : each row's fiscal year, NaN if it is blank or not plausible. None without periods.
    firms : a number for each row's firm. With no such column, distinct years are one firm's.
    past : gives a figure some years back. A table read in batches sets it to look beyond its own.
    """

    def __init__(
        self,
        given: Any,
        mapping: Mapping[str, str] | None = None,
        *,
        decimal: str | None = None,
        strict: bool = True,
        learned: Mapping[str, str] | None = None,
        heading: str = "",
        **options: Any,
    ) -> None:
        self.notes: list[str] = []
        if not isinstance(given, SourceItems):
            context = Context(
                Glossary(mapping, learned), decimal, self.notes.append, heading=heading
            )
            given = read_statements(given, context, options)
            if strict:
                context.names.require_all_seen()
        self.reading: SourceItems = given
        self.notes += given.notes
        self.table, self.matched, self.spare = given.table, given.matched, given.spare
        self.columns, self.raw, self.firms = Columns(self.table), given.values, given.firms
        self.n_rows, names = self.columns.n_rows, self.columns.names or []
        self._places = {name: at for at, name in enumerate(names)}
        taken = {*self.matched.values(), *self.spare}
        self.others = [name for name in names if name not in taken]
        self.past: Callable[[str, int], np.ndarray] | None = None
        self.findings = given.findings
        self.periods = given.periods
        self.years = given.periods and plausible_years(given.periods.years, self.findings)
        books = complete(given, self.n_rows)
        self._given, self.origins, self.derived = books.values, books.origins, books.derived
        self._rows_before: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._negative: dict[str, np.ndarray] = {}
        self._known: dict[str, np.ndarray] = {}
        if "total_assets" in self._given and self.history:
            check_years(books, self.history.previous, given.currency)
        for name in [name for name in self._given if name in FORMULAS]:
            if not self._lacks_parts(name, needs_past=True):
                bottom = self[FORMULAS[name].positive] if FORMULAS[name].positive else np.inf
                undefined = self.failed(FORMULAS[name].needs) | (bottom <= 0)
                check_supplied(books, name, self.matched[name], self._compute(name), undefined)
                self._known.clear()
        self._drop_ratios_on_negative_equity()
        self.notes += books.notes

    def cells(self, name: str) -> Any:
        """A column of the table as it was given."""
        return self.columns.cells(self._places[name])

    def with_items(self, items: Mapping[str, np.ndarray]) -> Statements:
        """A copy with other amounts for these items, unchecked. Earlier years stay as they are."""
        changed = copy.copy(self)
        kept = {
            name: values
            for name, values in self._given.items()
            if name not in FORMULAS or self._lacks_parts(name, needs_past=False)
        }
        changed._given, changed._known, changed.past = kept | dict(items), {}, self._earlier
        return changed

    @property
    def ends(self) -> np.ndarray:
        """The last day of each row's period, or NaT."""
        periods = self.reading.periods
        return periods.ends if periods else np.full(self.n_rows, "NaT", dtype="datetime64[D]")

    @property
    def unit(self) -> np.ndarray:
        """How much of its currency 1 stands for in each row, or NaN if the source does not say."""
        return np.broadcast_to(np.float64(self.reading.unit), self.n_rows)

    @property
    def currency(self) -> Worded:
        """Each row's currency, such as "USD", or ""."""
        known, codes = np.unique(self.reading.currency, return_inverse=True)
        return Worded(np.broadcast_to(codes, self.n_rows), [*map(currency_name, known.tolist())])

    @property
    def dollars(self) -> np.ndarray:
        """`unit`, in the rows whose currency is the US dollar."""
        return np.where(self.reading.currency == currency_code("USD"), self.unit, np.nan)

    @property
    def is_financial(self) -> np.ndarray:
        """Whether a row's lines are those of a bank or an insurer."""
        return self["deposits_or_policies"] > _FINANCIAL * self["total_assets"]

    @property
    def checks(self) -> Worded:
        """What the checks found in each row, or ""."""
        return Worded.from_flags(self.findings.all, self.n_rows, "; ".join)

    @property
    def sources(self) -> Worded:
        """The label and the sheet of each item in each row."""
        return summary.sources(self)

    def failed(self, names: Iterable[str]) -> np.ndarray:
        """The rows in which any of these figures is blank because it failed a check."""
        rows = np.zeros(self.n_rows, dtype=bool)
        for name in names if self.findings.failed else ():
            own = any_reason(self._reasons(name), self.n_rows) | self.failed(_parts(name))
            rows |= own & np.isnan(self[name])
        return rows

    def _reasons(self, name: str) -> dict[str, np.ndarray]:
        failed = self.findings.failed
        is_earlier_amount = name.startswith(PREVIOUS) and name.replace(PREVIOUS, "") in AMOUNTS
        return failed.get(name, {}) | (failed.get(PREVIOUS, {}) if is_earlier_amount else {})

    @cached_property
    def keys(self) -> np.ndarray | None:
        if self.firms is None or self.years is None or self.periods is None or not self.n_rows:
            return None
        return period_keys(self.firms, self.years, self.periods)

    @cached_property
    def history(self) -> YearLinks | None:
        if self.keys is None:
            return None
        history = YearLinks(self.keys, self.prints)
        history.latest &= ~self.superseded()
        return history

    def prints(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A number for each of `rows`, which those with the same figures share."""
        figures = [np.zeros(self.n_rows), *(self.raw[name] for name in sorted(self.raw))]
        return fingerprints(np.column_stack([amounts[rows] for amounts in figures]))

    def superseded(self) -> np.ndarray:
        """The rows that are not their firm's last, though no later year follows them."""
        assert self.periods and self.years is not None
        if self.firms is None or not (self.periods.interim.any() or np.isnan(self.years).any()):
            return np.zeros(self.n_rows, dtype=bool)
        return not_latest(self.firms, self.years, self.periods, self.failed(FLOWS))

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._known:
            values = self._given.get(name)
            if values is None:
                values = self._compute(name)
            elif (name in FORMULAS or name.startswith(PREVIOUS)) and np.isnan(values).any():
                values = np.where(np.isnan(values), self._compute(name), values)
            if name not in self._given and (reasons := self._reasons(name)):
                values = np.where(any_reason(reasons, self.n_rows), np.nan, values)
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
            rest = [
                f"{words(name)} is {state}" if name else state
                for name, state in found
                if state != "blank"
            ]
            return prefix + ("; ".join([f"lacks {blank}"] * bool(blank) + rest) or "out of range")

        return Worded.from_flags(faults, len(rows), spell)

    def _faults(self, name: str, rows: np.ndarray) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        undefined = np.isnan(self[name])[rows]
        if not undefined.any():
            return
        for reason, holds in self._reasons(name).items():
            yield ("", reason), holds[rows] & undefined
            undefined = undefined & ~holds[rows]
        if name in self._negative:
            yield ("equity", "negative"), self._negative[name][rows]
            undefined &= ~self._negative[name][rows]
        if not _parts(name) or (name in self._given and self._lacks_parts(name, True)):
            yield (name, "blank"), undefined
            return
        for part in _parts(name):
            yield from ((fault, holds & undefined) for fault, holds in self._faults(part, rows))
        if name in FORMULAS and (bottom := FORMULAS[name].positive):
            yield (bottom, "zero"), undefined & (self[bottom][rows] == 0)
            yield (bottom, "negative"), undefined & (self[bottom][rows] < 0)

    def _drop_ratios_on_negative_equity(self) -> None:
        """A loss over negative equity is a fine return, and debt over it a low gearing."""
        if ready := self._given.keys() & {"liabilities_to_equity", "return_on_equity"}:
            signs = self["equity"], self["equity_to_liabilities"], 1 - self["liabilities_to_assets"]
            negative = np.fmin.reduce([*signs, self["liabilities_to_equity"]]) < 0
            self._known.clear()
            for name in ready:
                self._negative[name] = negative
                self._given[name] = np.where(negative, np.nan, self._given[name])

    def require_figures(self) -> None:
        if not self._given:
            raise InputError(
                "No column is a statement item or a ratio that nonself knows. Give a mapping, such "
                "as --map 'X1=current assets', or write one to edit with --draft-map. "
                f"The table has {listed(self.others) or 'no names'}."
            )

    def all_notes(self) -> list[str]:
        return summary.notes(self)

    def account(self, others: str = "Not matched") -> list[tuple[str, str]]:
        """How the source was understood, as headings with their lines."""
        return summary.describe(self, others)

    def print_account(self) -> None:
        print("\n".join(f"{heading:<13}{line}" for heading, line in self.account()))


def _parts(name: str) -> tuple[str, ...]:
    """What a user would look for in the statements if `name` were blank."""
    if name == "working_capital":
        return "current_assets", "current_liabilities"
    return FORMULAS[name].needs if name in FORMULAS else ()

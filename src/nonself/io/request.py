"""What the caller knows about a table, and what it wants to hear while it is read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.data.numerals import check_decimal, check_unit
from nonself.io.cells import Cells
from nonself.io.stored import Stored
from nonself.io.text import check_encoding

OnBlock = Callable[[int, Cells, pl.DataFrame], object]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Request:
    """The options of `read_batches`."""

    text: Collection[str] = ()
    numbers: Collection[str] | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    units: dict[str, str] | None = None
    early: bool = False
    on_progress: Callable[[int, int | None], object] | None = None
    on_note: Callable[[str], object] | None = None
    on_block: OnBlock | None = None
    on_again: Callable[[Stored], object] | None = None
    skims: bool = False
    _told: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        check_decimal(self.decimal)
        check_encoding(self.encoding)
        if (given := self.separator) is not None:
            self.separator = mark = _SEPARATORS.get(given.lower(), given)
            if len(mark) != 1 or not mark.isascii() or mark in '"\n\r':
                raise InputError(
                    f'The separator must be one character, "tab" or "space", not {given!r}.'
                )
        self.text = [self.text] if isinstance(self.text, str) else list(self.text)

    def meet_unit(self, name: str, unit: str | None) -> None:
        """Check a column's unit against the one that the caller expects, or else record it."""
        if unit and self.units is not None:
            known = next((known for known in self.units if fold(known) == fold(name)), name)
            check_unit(name, unit, self.units.setdefault(known, unit))

    def note_cut(self, row: int) -> None:
        self.note(f"The last line, row {row}, is cut short and was skipped.")

    def note(self, sentence: str) -> None:
        """Tell the caller once, though a file may be read twice."""
        if self.on_note and sentence not in self._told:
            self._told.add(sentence)
            self.on_note(sentence)

"""What a model of firms looks at: figures from the statements, then the table's other columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.schema import Schema
from nonself.distress.statements.formulas import CHANGES, FORMULAS, FURTHER, RATIOS, looks_back
from nonself.distress.statements.items import FIRM, YEAR, words
from nonself.distress.statements.statements import Statements, listed
from nonself.persist.archive import Storable, require

_FEWEST_TO_SEE_A_COUNTER = 20
_UNSEEN = "(unseen)"


class FirmFeatures(Storable):
    """The columns of a model, and how to get them from any statements.

    Attributes
    ----------
    mapping : the user's mapping, which later tables are read with too
    figures : the ratios, by their names in `FORMULAS`
    others : the meaning of the columns that are taken as they are, or None if there are none
    """

    def __init__(
        self, statements: Statements, mapping: Mapping[str, str] | None, only: Sequence[str] = ()
    ) -> None:
        """Take `only` these figures, or else all that the statements allow."""
        self.mapping = {str(column): str(figure) for column, figure in (mapping or {}).items()}
        self.others: Schema | None = None
        self.figures = list(only)
        if only:
            return
        offered = dict.fromkeys([*RATIOS, *FURTHER, *CHANGES, *statements.matched])
        self.figures = [
            name
            for name in offered
            if name in FORMULAS
            and not statements.lacking([name])
            and not np.isnan(statements[name]).all()
        ]
        self.others = _learn_others(statements, self.figures)
        if not self.names:
            raise InputError("The table has no ratio and no other column to learn from.")

    @property
    def names(self) -> list[str]:
        return self.figures + (self.others.names if self.others else [])

    @property
    def labels(self) -> list[str]:
        """The names as they are written in a sentence."""
        return [*map(words, self.figures), *self.names[len(self.figures) :]]

    @property
    def categories(self) -> list[list[str] | None]:
        return [None] * len(self.figures) + (self.others.categories if self.others else [])

    @property
    def remembered(self) -> list[str]:
        """The figures whose earlier years are needed."""
        return sorted(set().union(*map(looks_back, self.figures)))

    @property
    def of_one_year(self) -> np.ndarray:
        """Whether each column can be had for a firm's first year."""
        flags = [not looks_back(name) for name in self.figures]
        return np.array(flags + [True] * (len(self.names) - len(flags)), dtype=bool)

    def values(self, statements: Statements, reader: str = "the model") -> np.ndarray:
        """A row for each firm-year. A category stands as its position, as in a `Schema`."""
        if lacks := statements.lacking(self.figures, needs_past=False):
            raise InputError(
                f"The statements lack {listed(list(map(words, lacks)))}, which {reader} needs. "
                "Map a column to each, or add an empty column if it is not known."
            )
        rest = self.others.read(statements.table, reader) if self.others else None
        if not self.figures and rest is not None:
            return rest
        values = np.empty((statements.n_rows, len(self.names)))
        values[:, : len(self.figures)] = np.array([statements[name] for name in self.figures]).T
        if rest is not None:
            values[:, len(self.figures) :] = rest
        return values

    def table(self, values: np.ndarray) -> pl.DataFrame:
        """`values` with their names, and with categories as text."""
        columns = []
        for name, known, cells in zip(self.names, self.categories, values.T, strict=True):
            column = pl.Series(name, cells, nan_to_null=True)
            if known is not None:
                texts = pl.Series(name, [*known, _UNSEEN], dtype=pl.Categorical)
                column = texts.gather(column.cast(pl.Int64))  # the unseen code is -1
            columns.append(column)
        return pl.DataFrame(columns)

    def decode(self, column: int, value: float) -> float | str | None:
        """One of `values` in the user's terms. None is an empty cell."""
        if self.others and column >= len(self.figures):
            return self.others.decode(column - len(self.figures), value)
        return None if value != value else float(value)

    def given(self, values: np.ndarray) -> Any:
        """The quickest form of `values` that a model fitted on `table` reads."""
        return self.table(values) if any(self.categories) else values

    def _check_state(self) -> None:
        require(self.names and all(name in FORMULAS for name in self.figures), "figures")
        require(self.others is None or type(self.others) is Schema, "columns")


def _learn_others(statements: Statements, figures: list[str]) -> Schema | None:
    frame = statements.columns.frame
    if frame is None or statements.columns.names is None:
        return Schema(statements.table)
    # Without total assets to scale them, amounts can only be taken as they are.
    is_scaled = not statements.lacking(["total_assets"]) and len(figures) > 1
    roles = {name: figure for figure, name in statements.matched.items()} | statements.spare

    others = set(statements.others)

    def is_wanted(name: str) -> bool:
        if name in figures or roles.get(name) in (FIRM, YEAR):
            return False
        if name in roles:
            return name in statements.spare if roles[name] in FORMULAS else not is_scaled
        return name in others and not _is_counter(statements.cells(name))

    places = [at for at, name in enumerate(statements.columns.names) if is_wanted(name)]
    if not places:
        return None
    try:
        schema = Schema(frame[:, places].to_native())
    except InputError as error:
        if figures and "nothing to learn" in str(error):
            return None
        raise
    return schema


def _is_counter(cells: Any) -> bool:
    """A row number would tell the label of a table that is sorted by it."""
    if not cells.dtype.is_integer() or len(cells) < _FEWEST_TO_SEE_A_COUNTER or cells.null_count():
        return False
    return bool((np.diff(cells.to_numpy()) > 0).all())


def fill_at_random(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill each empty cell from another row. One fixed filler would show which rows were empty."""
    values = values.copy()
    for cells in values.T:
        empty = np.isnan(cells)
        if empty.any() and not empty.all():
            cells[empty] = rng.choice(cells[~empty], empty.sum())
    return values

"""What a model of firms looks at: figures from the statements, then the table's other columns."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.data.schema import Coded, NothingToLearnError, Schema
from nonself.distress.models.firm_years import RowSource
from nonself.distress.models.signals import CANDIDATES, ESSENTIAL, SIGNALS, of_theme
from nonself.distress.statements.formulas import FORMULAS, looks_back
from nonself.distress.statements.items import FIRM, YEAR, words
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import Saved, Storable, require

# These belong to the lender and not to the firm.
EXPOSURE = re.compile(r"(total |credit )?exposure( at default)?( amount)?( ?\(.*\))?|ead")
LOSS_SHARE = re.compile(r"(lgd|loss given default)( ?\(.*\)| ?%)?")

_FEWEST_TO_TELL = 20  # rows from which a row number or an amount of money can be recognised
_SPARSEST_COUNTER = 3
_MONEY_CORRELATION = 0.6
_QUARTILE_CELLS = 500_000


class FirmFeatures(Storable):
    """The columns of a model, and how to get them from any statements.

    Attributes
    ----------
    mapping : the user's mapping, which later tables are read with too
    figures : the ratios, by their names in `FORMULAS`
    others : the meaning of the table's other columns, or None if there are none
    roles : the role of each column of the training table that is not among `others`
    amounts : the positions among `others` of sums of money, which are divided by total assets
    """

    _saved = Saved("firm-features", "mapping figures others", optional="amounts roles")
    amounts: Sequence[int] = ()
    roles: Mapping[str, str] = MappingProxyType({})

    def __init__(self, mapping: Mapping[str, str] | None, figures: Sequence[str]) -> None:
        self.mapping = {str(column): str(figure) for column, figure in (mapping or {}).items()}
        self.figures = list(figures)
        self.others: Schema | None = None

    @classmethod
    def choose(cls, statements: Statements, mapping: Mapping[str, str] | None) -> FirmFeatures:
        """The signals that the statements allow, ready-made ratios, and the other columns."""
        figures = [
            name
            for name in dict.fromkeys([*SIGNALS, *CANDIDATES, *statements.matched])
            if name in FORMULAS
            and not statements.lacking([name])
            and not np.isnan(statements[name]).all()
        ]
        features = cls(mapping, figures)
        features.others = _learn_others(statements, figures)
        kinds = {FIRM: "identifier", YEAR: "date"}
        items = {column: kinds.get(item, "number") for item, column in statements.matched.items()}
        features.roles = dict.fromkeys(statements.columns.names or (), "ignored") | items
        if not features.names:
            raise InputError("The table has no ratio and no other column to learn from.")
        if features.others and _is_scaled(statements, figures):
            cells, assets = features.others.read(statements.table).T, statements["total_assets"]
            numbers = [at for at, known in enumerate(features.others.categories) if known is None]
            features.amounts = [at for at in numbers if _is_money(cells[at], assets)]
        return features

    @property
    def names(self) -> list[str]:
        return self.figures + (self.others.names if self.others else [])

    @property
    def labels(self) -> list[str]:
        """The names as they are written in a sentence."""
        others = enumerate(self.names[len(self.figures) :])
        named = [f"{name} to assets" if at in self.amounts else name for at, name in others]
        return [*map(words, self.figures), *named]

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

    @property
    def essential(self) -> list[list[int]]:
        """For each theme that a firm cannot be judged without, its columns here, if any."""
        return [columns for theme in ESSENTIAL if (columns := of_theme(self.figures, theme))]

    def values(
        self, statements: Statements, reader: str = "the model", rows: Any = slice(None)
    ) -> np.ndarray:
        """A row for each firm-year. A category stands as its position, as in a `Schema`."""
        rest = self.others.read(_some_rows(statements, rows), reader) if self.others else None
        if not self.figures and rest is not None:
            return rest
        shape = len(np.arange(statements.n_rows)[rows]), len(self.names)
        # Figures come and are used a column at a time, and the other columns a row at a time.
        values = np.empty(shape, order="F" if 2 * len(self.figures) >= shape[1] else "C")
        for at, name in enumerate(self.figures):
            values[:, at] = statements[name][rows]
        if rest is not None:
            values[:, len(self.figures) :] = rest
        for at in self.amounts:
            assets = statements["total_assets"][rows]
            values[:, len(self.figures) + at] /= np.where(assets > 0, assets, np.nan)
        return values

    def table(self, values: np.ndarray) -> Coded:
        """`values` with their names and categories, as any estimator takes them."""
        return Coded(values, self.names, self.categories)

    def quartiles(
        self, values: RowSource, rows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The three of each column among the marked `rows`. All are a category's commonest."""
        most = max(1_000, _QUARTILE_CELLS // values.shape[1])
        ordered = np.sort(values[rng.permutation(np.flatnonzero(rows))[:most]], axis=0)
        last = (~np.isnan(ordered)).sum(axis=0) - 1
        places = (np.array([[0.25], [0.5], [0.75]]) * last).round().astype(np.intp)
        quartiles = np.take_along_axis(ordered, places, axis=0)
        quartiles[:, [known is not None for known in self.categories]] = 0
        return quartiles

    def decode(self, column: int, value: float) -> float | str | None:
        """One of `values` in the user's terms. None is an empty cell."""
        if self.others and column >= len(self.figures):
            return self.others.decode(column - len(self.figures), value)
        return None if value != value else float(value)

    def _check_state(self) -> None:
        require(self.names and all(name in FORMULAS for name in self.figures), "figures")
        require(self.others is None or type(self.others) is Schema, "columns")
        require(
            all(0 <= at < len(self.names) - len(self.figures) for at in self.amounts), "amounts"
        )


def column_named(statements: Statements, pattern: re.Pattern[str]) -> str | None:
    """The first of the other columns whose whole name fits, in any case."""
    spelled = {name: fold(name.replace("_", " ")) for name in statements.others}
    return next((name for name, plain in spelled.items() if pattern.fullmatch(plain)), None)


def _some_rows(statements: Statements, rows: Any) -> Any:
    if isinstance(rows, slice) and rows == slice(None):
        return statements.table
    columns, places = statements.columns, np.arange(statements.n_rows)[rows]
    return columns.array[places] if columns.frame is None else columns.frame[places].to_native()


def _is_scaled(statements: Statements, figures: list[str]) -> bool:
    """Without total assets to scale them, amounts can only be taken as they are."""
    return not statements.lacking(["total_assets"]) and len(figures) > 1


def _learn_others(statements: Statements, figures: list[str]) -> Schema | None:
    frame = statements.columns.frame
    if frame is None or statements.columns.names is None:
        return Schema(statements.table)
    is_scaled = _is_scaled(statements, figures)
    roles = {name: figure for figure, name in statements.matched.items()} | statements.spare
    others = set(statements.others) - {column_named(statements, x) for x in (EXPOSURE, LOSS_SHARE)}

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
        return Schema(frame[:, places].to_native())
    except NothingToLearnError:
        return None


def _is_counter(cells: Any) -> bool:
    """A row number would tell the label of a table that was once sorted by it."""
    if not cells.dtype.is_integer() or len(cells) < _FEWEST_TO_TELL or cells.null_count():
        return False
    numbers = cells.to_numpy()
    is_dense = np.ptp(numbers) < _SPARSEST_COUNTER * len(numbers)
    return bool((np.diff(np.sort(numbers) if is_dense else numbers) > 0).all())


def _is_money(cells: np.ndarray, assets: np.ndarray) -> bool:
    """Whether a column's size grows with the firm's, as no ratio's does."""
    both = (np.abs(cells) > 0) & np.isfinite(cells) & (assets > 0)
    logs = np.log([np.abs(cells[both]), assets[both]])
    if both.sum() < _FEWEST_TO_TELL or not np.ptp(logs, axis=1).all():
        return False
    return bool(np.corrcoef(logs)[0, 1] > _MONEY_CORRELATION)


def fill_at_random(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill each empty cell from another row. One fixed filler would show which rows were empty."""
    values = values.copy()
    for cells in values.T:
        empty = np.isnan(cells)
        if empty.any() and not empty.all():
            cells[empty] = rng.choice(cells[~empty], empty.sum())
    return values

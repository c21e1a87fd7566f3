"""The deterministic dendritic cell algorithm (Greensmith and Aickelin 2008)."""

from typing import Any, NamedTuple

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.base.reasons import spell
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_count, check_positive, is_auto
from nonself.data.columns import Columns, factorize
from nonself.data.encoding import FAR, Encoder
from nonself.data.schema import locate_columns
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require

_USUAL_LIFE_ROWS = 20
_MOST_CELLS = 100_000


class SignalStream(NamedTuple):
    """Ordered rows: their two signals, and each one's antigen as a position in `names`."""

    danger: np.ndarray
    safe: np.ndarray
    antigens: np.ndarray
    names: list[Any] | None


class CellLife(NamedTuple):
    """The mean signals that a cell met while it held an antigen, in rows `[start:stop]`."""

    start: int
    stop: int
    danger: float
    safe: float

    def __str__(self) -> str:
        signals = f"danger {spell(self.danger, 3)} against safe {spell(self.safe, 3)}"
        return f"{signals} in rows {self.start + 1} to {self.stop}"


class DendriticCells(BaseDetector):
    """Flag the antigens that keep turning up while danger outweighs safety.

    Rows are events in time order, so a row's score depends on its neighbours. The score is K, the
    mean of danger - 2 * safe summed over the lives of the cells that presented the row's antigen.
    `fit` learns only the scale of the signals and the threshold of `predict`.

    Parameters
    ----------
    danger, safe : the columns, by name or position, whose sums are the two signals. By default
        they are the columns called "danger" and "safe". A table without them gets signals from
        its rows: safe is 1, and danger the squared distance to the training mean, 1 on average.
    antigen : the column that says whose event each row is. By default it is the one called
        "antigen"; without one, each row is an antigen of its own.
    n_cells : the cells, to which rows are dealt in turn
    max_lifespan : lifespans are evenly spaced up to this much signal. "auto" is 20 mean rows'.
    mcav_threshold : `match` flags an antigen if more than this share of its cells were mature
    false_alarm_rate : the share of normal rows that `predict` may flag

    Attributes
    ----------
    lifespans_ : the lifespan of each cell
    """

    _saved = Saved(
        "dendritic-cells", "antigen_position_ signal_columns_ encoder_ usual_ lifespans_"
    )

    is_ordered = True

    def __init__(
        self,
        danger: Any = None,
        safe: Any = None,
        antigen: str | int | None = None,
        *,
        n_cells: int = 100,
        max_lifespan: float | str = "auto",
        mcav_threshold: float = 0.5,
        false_alarm_rate: float | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.danger = danger
        self.safe = safe
        self.antigen = antigen
        self.n_cells = n_cells
        self.max_lifespan = max_lifespan
        self.mcav_threshold = mcav_threshold
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state

    def match(self, X: Any) -> np.ndarray:
        """The textbook verdict on each row's antigen: True if its MCAV passes the threshold."""
        stream = self._stream(self._read(X))
        threshold = check_amount("mcav_threshold", self.mcav_threshold, most=1)
        return _by_antigen(stream, self._present(stream)[0] > 0)[stream.antigens] > threshold

    def antigen_table(self, X: Any) -> list[dict[str, Any]]:
        """Each `antigen` with its `presentations`, their mature share `mcav`, and its `k`."""
        stream = self.signals(X)
        contexts, counts = self._present(stream)[0], np.bincount(stream.antigens)
        figures = counts, _by_antigen(stream, contexts > 0), _by_antigen(stream, contexts)
        lines = zip(
            stream.names or range(len(counts)), *(f.tolist() for f in figures), strict=False
        )
        keys = "antigen", "presentations", "mcav", "k"
        return [dict(zip(keys, line, strict=True)) for line in lines if line[1]]

    def signals(self, X: Any) -> SignalStream:
        """The signals and antigens that the cells meet in `X`."""
        values = super()._read(X)
        antigens, names = self._antigens(X)
        return self._stream(np.column_stack([values, antigens]))._replace(names=names)

    def _learn_columns(self, X: Any) -> np.ndarray:
        values = super()._learn_columns(X)
        roles = {role: self._locate(role) for role in ("danger", "safe", "antigen")}
        if len(roles["antigen"]) > 1:
            raise InputError("antigen must be one column.")
        if bool(roles["danger"]) != bool(roles["safe"]):
            raise InputError("The table needs both a danger and a safe column, or neither.")
        schema = self.schema_
        self.antigen_position_ = next(iter(roles["antigen"]), None)
        self.signal_columns_ = [
            np.flatnonzero(np.isin(schema.positions, roles[role]) & (schema.n_categories == 0))
            for role in ("danger", "safe")
        ]
        for role, columns in zip(("danger", "safe"), self.signal_columns_, strict=True):
            if len(columns) != len(set(roles[role])):
                raise InputError(f"Every {role} column must hold numbers.")
        return np.column_stack([values, self._antigens(X)[0]])

    def _locate(self, role: str) -> list[int]:
        given, names = getattr(self, role), self.schema_.input_names or []
        width = self.schema_.width
        if given is None:
            return [at for at, name in enumerate(names) if name.strip().casefold() == role]
        found = []
        for column in np.array(given, dtype=object, ndmin=1):
            at = locate_columns([column], names)[0] if isinstance(column, str) else column
            if check_count(role, at, least=0) >= width:
                raise InputError(f"{role} is column {at}, but the table has only {width}.")
            found.append(int(at))
        return found

    def _read(self, X: Any) -> np.ndarray:
        """The schema's values, and then a column for the antigens."""
        return np.column_stack([super()._read(X), self._antigens(X)[0]])

    def _antigens(self, X: Any) -> tuple[np.ndarray, list[Any] | None]:
        table, position, learned = Columns(X), self.antigen_position_, self.schema_.input_names
        if position is None:
            return np.arange(table.n_rows), None
        if learned and table.names:
            position = locate_columns([learned[position]], table.names)[0]
        return factorize(table.cells(position))

    def _fit_and_score_unseen(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if check_count("n_cells", self.n_cells) > _MOST_CELLS:
            raise InputError(f"n_cells can be at most {_MOST_CELLS:,}.")
        self.encoder_, self.usual_ = None, 1.0
        if not len(self.signal_columns_[0]):
            self.encoder_ = Encoder(values[:, :-1], self.schema_)
            self.usual_ = float(self._stream(values).danger.mean()) or 1.0
        stream = self._stream(values)
        longest = (
            _USUAL_LIFE_ROWS * float(np.mean(stream.danger + stream.safe)) or 1.0
            if is_auto(self.max_lifespan)
            else check_positive("max_lifespan", self.max_lifespan)
        )
        self.lifespans_ = longest * np.arange(1, self.n_cells + 1) / self.n_cells
        return self._score(values)

    def _stream(self, values: np.ndarray) -> SignalStream:
        antigens, encoder = values[:, -1].astype(np.intp), self.encoder_
        if encoder is not None:
            counted = np.array(self.schema_.positions)[encoder.source] != self.antigen_position_

            def squared_distance(block: np.ndarray) -> np.ndarray:
                points = encoder.transform(block[:, :-1])
                return (points * points * counted).sum(axis=1)

            danger = map_blocks(squared_distance, values) / self.usual_
            return SignalStream(danger, np.ones(len(values)), antigens, None)
        for column in np.concatenate(self.signal_columns_):
            if (negative := values[:, column] < 0).any():
                raise InputError(
                    f"Signals cannot be negative, but {self.schema_.names[column]!r} is in row "
                    f"{negative.argmax() + 1}."
                )
        danger, safe = (
            np.nansum(values[:, columns].clip(max=FAR**4), axis=1)
            for columns in self.signal_columns_
        )
        return SignalStream(danger, safe, antigens, None)

    def _present(self, stream: SignalStream) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _present(stream.danger, stream.safe, self.lifespans_)

    def _score(self, values: np.ndarray) -> np.ndarray:
        stream = self._stream(values)
        return _by_antigen(stream, self._present(stream)[0])[stream.antigens]

    def _reasons(self, X: Any, values: np.ndarray, rows: np.ndarray, top: int) -> list[list[Any]]:
        """The life of the most alarmed cell that presented each row's antigen."""
        stream = self._stream(values)
        contexts, lives, sums = self._present(stream)
        order = np.lexsort((-contexts, stream.antigens))
        worst = order[stream.antigens[order].searchsorted(stream.antigens[rows])]
        means = sums[worst] / np.diff(lives[worst])
        lines = zip(lives[worst].tolist(), means.tolist(), strict=True)
        return [[CellLife(*life, *signals)] for life, signals in lines]

    def _check_state(self) -> None:
        require(self.lifespans_.ndim == 1 and self.lifespans_.dtype == float, "lifespans")
        require(0 < len(self.lifespans_) <= _MOST_CELLS and len(self.signal_columns_) == 2, "cells")


def _by_antigen(stream: SignalStream, amounts: np.ndarray) -> np.ndarray:
    return np.bincount(stream.antigens, amounts) / np.bincount(stream.antigens).clip(1)


@kernel
def _present(
    danger: np.ndarray, safe: np.ndarray, lifespans: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row, about the life in which a cell held it: its k, its rows, and both sums."""
    n_rows, n_cells = len(danger), len(lifespans)
    lives, sums = np.empty((n_rows, 2), dtype=np.intp), np.empty((n_rows, 2))
    for cell in range(min(n_cells, n_rows)):
        born, held, dangers, safes = 0, cell, 0.0, 0.0
        for row in range(n_rows):
            dangers, safes = dangers + danger[row], safes + safe[row]
            if dangers + safes >= lifespans[cell] or row == n_rows - 1:
                while held <= row:
                    lives[held, 0], lives[held, 1] = born, row + 1
                    sums[held, 0], sums[held, 1] = dangers, safes
                    held += n_cells
                born, dangers, safes = row + 1, 0.0, 0.0
    return sums[:, 0] - 2 * sums[:, 1], lives, sums

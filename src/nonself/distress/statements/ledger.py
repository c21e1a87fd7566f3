"""Statements that are too long for memory, with each row still linked to its year before."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.distress.statements.history import YearLinks
from nonself.distress.statements.items import FIRM
from nonself.distress.statements.periods import period_keys
from nonself.distress.statements.statements import Statements
from nonself.distress.statements.summary import repeats_note

_WINDOW = 1 << 22  # values that are read from disk at a time


class Batch(NamedTuple):
    """Some rows of a table.

    Attributes
    ----------
    keys : each row's `firm_year_keys`, if the table has firms and years
    latest : whether the row is its firm's last
    last_year, n_rows : those of the whole table, if it has firms and years
    """

    statements: Statements
    keys: np.ndarray | None
    latest: np.ndarray
    last_year: float = np.nan
    n_rows: int = 0


def link_batches(
    frames: Iterable[Any],
    read: Callable[[Any], Statements],
    remembered: Sequence[str],
) -> Iterator[Batch]:
    """Give the batches in order, each able to look up the `remembered` figures of other batches.

    A firm's years may lie anywhere, so the table waits on disk until all of it has been seen.
    Memory grows by about 25 bytes a row.
    """
    statements = map(read, frames)
    first = next(statements)
    if first.keys is None:
        for one in chain([first], statements):
            one.past = partial(_unknown, one.n_rows)
            yield Batch(one, None, np.ones(one.n_rows, dtype=bool))
    elif (second := next(statements, None)) is None:
        assert first.history is not None
        yield Batch(first, first.keys, first.history.latest, _last_year(first), first.n_rows)
    else:
        with tempfile.TemporaryDirectory(prefix="nonself-") as folder:
            yield from _through_disk(
                chain([first, second], statements), read, remembered, Path(folder)
            )


def _through_disk(
    batches: Iterable[Statements],
    read: Callable[[pl.DataFrame], Statements],
    remembered: Sequence[str],
    folder: Path,
) -> Iterator[Batch]:
    bounds, last_year = [0], np.nan
    for number, statements in enumerate(batches):
        statements.table.write_ipc(folder / str(number), compression="lz4")
        kept = {"keys": _keys(statements), "prints": statements.prints()}
        for name, numbers in (kept | {name: statements[name] for name in remembered}).items():
            with (folder / name).open("ab") as file:
                file.write(numbers.tobytes())
        bounds.append(bounds[-1] + statements.n_rows)
        last_year = np.fmax(last_year, _last_year(statements))
    history = YearLinks(
        np.fromfile(folder / "keys", dtype=np.uint64),
        lambda rows: np.fromfile(folder / "prints", dtype=np.uint64)[rows],
    )
    for number, rows in enumerate(map(slice, bounds[:-1], bounds[1:], strict=True)):
        with (folder / str(number)).open("rb") as file:
            statements = read(pl.read_ipc(file))
        (folder / str(number)).unlink()
        statements.past = partial(_look_up, folder, history, rows)
        statements.notes += [repeats_note(history)] if history.n_repeated else []
        latest = history.latest[rows] & ~statements.superseded()
        yield Batch(statements, _keys(statements), latest, float(last_year), bounds[-1])


def _keys(statements: Statements) -> np.ndarray:
    assert statements.periods and statements.years is not None
    firms = statements.firms if FIRM in statements.matched else None
    one_firm = np.ones(statements.n_rows, dtype=np.uint64)
    return period_keys(one_firm if firms is None else firms, statements.years, statements.periods)


def _last_year(statements: Statements) -> float:
    assert statements.years is not None
    return float(np.fmax.reduce(statements.years))


def _unknown(n_rows: int, name: str, n_years: int) -> np.ndarray:
    return np.full(n_rows, np.nan)


def _look_up(folder: Path, history: YearLinks, rows: slice, name: str, n_years: int) -> np.ndarray:
    wanted = history.rows_before(rows, n_years)
    found, windows = np.full(len(wanted), np.nan), wanted // _WINDOW
    for window in np.flatnonzero(np.bincount(windows + 1)[1:]):
        # A mapping that ends with each window keeps the pages read from adding up in memory.
        inside = windows == window
        found[inside] = np.memmap(folder / name, np.float64, "r")[wanted[inside]]
    return found

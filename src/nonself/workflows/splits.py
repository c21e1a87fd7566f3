"""Which labelled rows a detector learns from, and which it is tested on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.labels import label_key
from nonself.data.seeds import private_generator
from nonself.detectors.ordered import Clock

_FEWEST_NORMAL = 4


class Split(NamedTuple):
    """Positions of rows. Those of a split in time are in the order of time."""

    train: np.ndarray
    test: np.ndarray
    is_in_time: bool
    summary: str


def sort_labels(labels: pl.Series, normal: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are normal, and which abnormal. A row with no label is neither."""
    known = {label_key(text): text for text in labels.drop_nulls().unique(maintain_order=True)}
    for value in normal:
        if label_key(value) not in known:
            shown = ", ".join(map(repr, list(known.values())[:12])) or "none"
            raise InputError(
                f"No row has the label {value!r}. Give --normal one of the labels: {shown}."
            )
    wanted = [known[label_key(value)] for value in normal]
    is_normal = labels.is_in(wanted).fill_null(False).to_numpy()
    is_abnormal = labels.is_not_null().to_numpy() & ~is_normal
    if not is_abnormal.any():
        raise InputError("Every labelled row is normal: evaluate needs abnormal rows too.")
    if is_normal.sum() < _FEWEST_NORMAL:
        raise InputError(f"evaluate needs at least {_FEWEST_NORMAL} normal rows.")
    return is_normal, is_abnormal


def find_order(frame: pl.DataFrame, time: Any, day_first: bool | None) -> np.ndarray | None:
    """The rows from the earliest on, or None if all have the same `time`."""
    readings, refusal = [], None
    for is_day_first in (True, False) if day_first is None else (day_first,):
        try:
            readings.append(Clock(frame, time, is_day_first).read(frame).seconds)
        except InputError as error:
            refusal = error
    if not readings:
        raise InputError(f"{refusal} Or give --split random.")
    orders = [in_order(seconds) for seconds in readings]
    if len(orders) > 1 and not np.array_equal(orders[0], orders[1]):
        # A file is seldom in order by a wrong reading of its dates.
        orders = [order for order in orders if (abs(np.diff(order)) == 1).all()] or [
            in_order(Clock(frame, time).read(frame).seconds)
        ]
    return orders[0] if np.ptp(readings[0]) else None


def in_order(seconds: np.ndarray) -> np.ndarray:
    """Rows of one time keep their order, or reverse it in a table that has the newest first."""
    is_newest_first = seconds[0] > seconds[-1] and (np.diff(seconds) <= 0).all()
    return np.arange(len(seconds))[::-1] if is_newest_first else seconds.argsort(kind="stable")


def split_at_random(is_normal: np.ndarray, is_abnormal: np.ndarray, seed: int) -> Split:
    """Half of the normal rows to learn from, and all other labelled rows to test on."""
    shuffled = private_generator(seed).permutation(np.flatnonzero(is_normal))
    train, held_out = np.array_split(shuffled, 2)
    test = np.union1d(held_out, np.flatnonzero(is_abnormal))
    return Split(np.sort(train), test, False, "at random")


def split_in_time(
    is_normal: np.ndarray, is_abnormal: np.ndarray, order: np.ndarray, why: str
) -> Split:
    """The earlier half of the normal rows to learn from, and the labelled rows after them."""
    labelled = order[(is_normal | is_abnormal)[order]]
    cut = np.array_split(np.flatnonzero(is_normal[labelled]), 2)[0][-1] + 1
    earlier, test = labelled[:cut], labelled[cut:]
    summary, too_early = f"learned from earlier rows, tested on later ones, {why}", ""
    if not is_abnormal[test].any():
        test = np.concatenate([earlier[is_abnormal[earlier]], test])
        too_early = "; every abnormal row comes earlier, and is tested all the same"
    elif n_early := int(is_abnormal[earlier].sum()):
        too_early = f"; {n_early:,} earlier abnormal row{'s are' if n_early > 1 else ' is'} unused"
    return Split(earlier[is_normal[earlier]], test, True, summary + too_early)

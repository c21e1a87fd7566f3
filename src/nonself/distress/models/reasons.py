"""Why a firm got its rating, and what it was rated without."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nonself.base.reasons import highest, spell
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.signals import signal
from nonself.distress.statements.items import words
from nonself.distress.statements.results import Worded
from nonself.distress.statements.statements import Statements
from nonself.kernels.threads import BLOCK_CELLS, map_blocks

_MOST_FAULTS = 5
_SLIVER = 0.1  # of the leading reason's push: less would only distract


class FirmReason(NamedTuple):
    """A figure that raised a firm's risk. Half of the sound firms lie from `low` to `high`."""

    figure: str
    value: float | str | None
    low: float | str | None
    high: float | str | None

    def __str__(self) -> str:
        return f"{self.figure} {spell(self.value, 3)} (sound firms: {_usual(self.low, self.high)})"


class Strength(FirmReason):
    """A figure that lowered a firm's risk."""

    def __str__(self) -> str:
        return f"in its favour: {super().__str__()}"


@lru_cache(maxsize=1_024)
def _usual(low: float | str | None, high: float | str | None) -> str:
    return f"most often {low}" if isinstance(low, str) else f"{spell(low, 3)} to {spell(high, 3)}"


def rank_figures(
    features: FirmFeatures,
    values: np.ndarray,
    push: Callable[[np.ndarray], np.ndarray],
    sound_range: np.ndarray,
    top: int,
    with_strengths: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> list[list[FirmReason]]:
    """For each row, the figures that `push` it most, one of each theme.

    The rows marked `with_strengths` also get those that lowered the risk, and never go without.
    """
    low, _, high = sound_range
    themes = np.array([signal(name).theme for name in features.names])
    groups = [np.flatnonzero(themes == one) for one in set(themes[: len(features.figures)])]

    def leaders(rows: np.ndarray) -> np.ndarray:
        block = values[rows[0] : rows[-1] + 1]
        pushes = push(block)
        pushes = pushes if np.isfinite(pushes).all() else np.nan_to_num(pushes)
        sizes = _sizes(
            block, pushes, low, high, None if with_strengths is None else with_strengths[rows]
        )
        for columns in groups:
            leader = sizes[:, columns].argmax(axis=1)[:, None] == np.arange(len(columns))
            sizes[:, columns] = leader * sizes[:, columns].sum(axis=1, keepdims=True)
        order = highest(sizes, top)
        sizes, pushes = (np.take_along_axis(one, order, axis=1) for one in (sizes, pushes))
        return np.stack([order, pushes > 0, sizes > _SLIVER * sizes[:, :1]], axis=1)

    # A block's many arrays stay in cache.
    found = map_blocks(leaders, np.arange(len(values)), n_jobs, BLOCK_CELLS // values.shape[1])
    order, raising, is_told = found.swapaxes(0, 1)
    labels, decode = features.labels, features.decode
    ranges = {at: (decode(at, low[at]), decode(at, high[at])) for at in np.unique(order).tolist()}
    seen, counts = np.take_along_axis(values, order, axis=1), is_told.sum(axis=1)
    lines = zip(order.tolist(), seen.tolist(), raising.tolist(), counts.tolist(), strict=True)
    return [
        [
            (FirmReason if raises else Strength)(labels[at], decode(at, cell), *ranges[at])
            for at, cell, raises in zip(places[:count], cells, ways, strict=False)
        ]
        for places, cells, ways, count in lines
    ]


def _sizes(
    values: np.ndarray,
    pushes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    with_strengths: np.ndarray | None,
) -> np.ndarray:
    """How much each figure has to say of its row."""
    sizes = np.maximum(pushes, 0)
    if with_strengths is not None:
        sizes[with_strengths] = np.abs(pushes[with_strengths]) + 1e-9
        sizes[np.isnan(values)] = 0
    # A figure that is usual among sound firms explains nothing, unless no other does.
    is_usual = (values >= low) & (values <= high)
    has_other = ((sizes > 0) & ~is_usual).any(axis=1, keepdims=True)
    sizes *= ~(is_usual & (has_other | (low == high)))
    return sizes


def tell_gaps(
    statements: Statements,
    features: FirmFeatures,
    values: np.ndarray,
    undefined: np.ndarray,
    does_without: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Why the `undefined` rows are so, and what the others were rated without."""
    lacks = _gaps(statements, features, values, np.flatnonzero(features.of_one_year).tolist())
    notes = np.array(
        [text and f"rated without some figures: {text}" for text in lacks.texts], dtype=object
    )
    reasons = lacks.array()
    if undefined.any() and does_without and features.essential:
        reasons = _gaps(
            statements, features, values, np.concatenate(features.essential).tolist()
        ).array()
    reasons[reasons == ""] = "lacks the years before"
    return np.where(undefined, reasons, ""), np.where(undefined, "", notes[lacks.codes])


def _gaps(
    statements: Statements, features: FirmFeatures, values: np.ndarray, columns: Sequence[int]
) -> Worded:
    """Why each row has no value in some of these `columns`: "lacks market value", or else ""."""
    names, flags = features.names, {}
    figures = [at for at in columns if at < len(features.figures)]
    if absent := statements.lacking([names[at] for at in figures]):
        flags[f"lacks {', '.join(map(words, absent))}"] = np.ones(len(values), dtype=bool)
    present = [at for at in figures if not statements.lacking([names[at]])]
    if len(rows := np.flatnonzero(np.isnan(values[:, present]).any(axis=1))):
        why = statements.why_undefined([names[at] for at in present], rows)
        for code, text in enumerate(why.texts):
            holds = flags.setdefault(text, np.zeros(len(values), dtype=bool))
            holds[rows[why.codes == code]] = True
    empty = np.isnan(values)
    for at in np.intersect1d(columns[len(figures) :], np.flatnonzero(empty.any(axis=0))):
        flags[f"lacks {names[at]}"] = empty[:, at]
    return Worded.from_flags(flags, len(values), _in_short)


def _in_short(faults: list[str]) -> str:
    rest = len(faults) - _MOST_FAULTS
    return "; ".join(faults[:_MOST_FAULTS]) + f"; and {rest} more" * (rest > 0)

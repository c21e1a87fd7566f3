"""Why a firm got its rating, and what it was rated without."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nonself.base.reasons import spell
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.signals import signal
from nonself.distress.statements.items import words
from nonself.distress.statements.results import Worded
from nonself.distress.statements.statements import Statements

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
    pushes: np.ndarray,
    sound_range: np.ndarray,
    top: int,
    with_strengths: np.ndarray | None = None,
) -> list[list[FirmReason]]:
    """For each row, the figures that pushed most, one of each theme.

    The rows marked `with_strengths` also get those that lowered the risk, and never go without.
    """
    low, _, high = sound_range
    sizes = pushes.clip(0)
    if with_strengths is not None:
        sizes[with_strengths] = np.abs(pushes[with_strengths]) + 1e-9
        sizes[np.isnan(values)] = 0
    # A figure that is usual among sound firms explains nothing, unless no other does.
    unusual = np.where((values >= low) & (values <= high), 0, sizes)
    sizes = np.where((unusual > 0).any(axis=1, keepdims=True) | (low == high), unusual, sizes)
    themes = np.array([signal(name).theme for name in features.names])
    for theme in {signal(name).theme for name in features.figures}:
        columns = np.flatnonzero(themes == theme)
        leader = sizes[:, columns].argmax(axis=1)[:, None] == np.arange(len(columns))
        sizes[:, columns] = leader * sizes[:, columns].sum(axis=1, keepdims=True)
    order = _greatest(sizes, top)
    sizes, seen, signs = (np.take_along_axis(a, order, axis=1) for a in (sizes, values, pushes))
    counts = (sizes > _SLIVER * sizes[:, :1]).sum(axis=1).tolist()
    labels, decode = features.labels, features.decode
    ranges = [(decode(at, low[at]), decode(at, high[at])) for at in range(len(labels))]
    lines = zip(order.tolist(), seen.tolist(), (signs > 0).tolist(), counts, strict=True)
    return [
        [
            (FirmReason if raises else Strength)(labels[at], decode(at, cell), *ranges[at])
            for at, cell, raises in zip(places[:count], cells, ways, strict=False)
        ]
        for places, cells, ways, count in lines
    ]


def _greatest(sizes: np.ndarray, top: int) -> np.ndarray:
    """The columns of each row's `top` sizes, greatest first, with no sort of a wide row."""
    sizes, order = sizes.copy(), np.empty(sizes[:, :top].shape, np.intp)
    for places in order.T:
        places[:] = sizes.argmax(axis=1)
        sizes[np.arange(len(sizes)), places] = -np.inf
    return order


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

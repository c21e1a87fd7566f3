"""How far each sign goes in normal rows that the habits were not learned from."""

from typing import NamedTuple

import numpy as np

from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.clock import Times
from nonself.detectors.ordered.habits import Habits
from nonself.detectors.ordered.learning import learn
from nonself.detectors.ordered.log import Log
from nonself.detectors.ordered.nature import Nature
from nonself.detectors.ordered.summaries import quantiles
from nonself.stats.folds import FOLDS

# For each sign, in the order of `follow`. One row in a thousand passes a limit of 1.
#                level jump break frozen shift creep noisy quiet shape apart empty
_GAUSSIAN = np.array([3.3, 3.3, 3.3, 3.0, 0.85, 0.42, 1.9, 0.26, 0.40, 1.9, 3.0])
# Signs of one row count less than lasting ones, so that false alarms come as few incidents.
_STRICTNESS = np.array([1.3, 1.3, 1.3, 1.0, 1.0, 1.0, 1.2, 1.2, 1.25, 1.2, 1.0])
# A short history shows little of how far a normal plant drifts: lasting signs get this much
# more room after `_SHORT` rows of training, and less in proportion after more.
_DRIFT_ROOM = np.array([0.15, 0, 0, 0, 0.5, 1.5, 0.15, 0.5, 0.5, 0.5, 0])
_SHORT = 400
_TINY = 30  # rows, which set the limits so loosely that all signs get twice the room
_UNSETTLED = 2.0  # times the room, in a plant of which some columns wander
_KNEE = 1.2  # times its limit
_GAUSSIAN_TAIL = 1.17  # from one row in 200 to one in 1,000
_WARM_UP = 64
_STRETCH = 32
_LONG_RUN = 8  # rows, and parts of a history
_NEARLY_ALL = 0.98
_NEVER_EMPTY = 0.5  # so that the first empty cell is an alarm
_LEAST_GAP_LIMIT = 4.0
_FEWER_FOLDS_CELLS = 500_000


class HeldOut(NamedTuple):
    """The sizes of each row's signs, by sign and column, and its wait in steps."""

    signs: np.ndarray
    waits: np.ndarray


def hold_out(nature: Nature) -> HeldOut:
    """Follow each stretch of each entity's history with the habits of the other stretches."""
    log = nature.log
    n_folds = FOLDS if nature.cells.size < _FEWER_FOLDS_CELLS else 3
    signs = np.zeros((len(log), f.N_SIGNS * len(nature.columns)), dtype=np.float32)
    waits, parts = np.zeros(len(log)), log.part(n_folds)
    ahead = (log.position + _WARM_UP) * n_folds // log.counts[log.who]
    for part in range(n_folds):
        habits, past = learn(nature, parts != part)
        rows = np.flatnonzero((parts <= part) & (ahead >= part))
        times = Times(log.seconds[rows], log.local[rows])
        found = habits.follow(past, log.values[rows], times, log.who[rows])
        is_held = parts[rows] == part
        signs[rows[is_held]], waits[rows[is_held]] = found.signs[is_held], found.totals[is_held, 1]
    return HeldOut(np.abs(signs, out=signs).reshape(len(log), f.N_SIGNS, -1), waits.clip(0))


def set_limits(nature: Nature, habits: Habits, held: HeldOut, is_used: np.ndarray) -> np.ndarray:
    """Give `habits` its limits, and return the soft sum of the signs of each held-out row."""
    signs, waits = (held.signs, held.waits) if is_used.all() else (part[is_used] for part in held)
    flat, shape = signs.reshape(len(signs), -1), signs.shape[1:]
    bulk, tail = (part.reshape(shape) for part in quantiles(flat, [0.9, 0.995]))
    peaks = _peaks(flat, _STRETCH)
    limits = np.maximum(_floors(nature, habits), np.maximum(2 * bulk, _GAUSSIAN_TAIL * tail))
    limits = np.maximum(limits, _recurring(peaks).reshape(shape))
    # A valve that opened once may open again.
    highest = peaks.max(axis=0).reshape(shape)
    limits = np.where(nature.switches, np.maximum(limits, highest), limits)
    limits[f.FROZEN], limits[f.EMPTY] = _run_limits(nature, is_used)
    limits *= _STRICTNESS[:, None]
    _mute(limits, nature, habits)
    gap_limit = max(_LEAST_GAP_LIMIT, 3 * _recurring(_peaks(waits[:, None], _STRETCH))[0])
    shortness = min(1, _SHORT / len(signs))
    if nature.wanders.any():
        shortness *= _UNSETTLED
    limits *= 1 + nature.wanders * _DRIFT_ROOM[:, None]
    roomy = limits * (1 + ~nature.wanders * shortness * _DRIFT_ROOM[:, None])
    roomy *= 1 + (_TINY / len(signs)) ** 2
    habits.limit(roomy, np.where(f.RATES[:, None] < 1, _KNEE * roomy, np.inf), gap_limit)
    totals, weights = (held.waits / gap_limit) ** 8, (1 / limits).astype(np.float32)
    for sign in range(f.N_SIGNS):
        powers = (held.signs[:, sign] * weights[sign]).clip(0.01, f.FARTHEST) ** 2
        powers *= powers
        totals += np.einsum("ij,ij->i", powers, powers)
    return totals


def find_suspects(nature: Nature, habits: Habits, held: HeldOut, most_share: float) -> np.ndarray:
    """The rows whose signs go far beyond where the bulk of the rows leads, and their neighbours."""
    flat, shape = held.signs.reshape(len(held.signs), -1), held.signs.shape[1:]
    low, high = (part.reshape(shape) for part in quantiles(flat, [0.7, 0.85]))
    # For a Gaussian, both of these are 4.6 standard deviations.
    limits = np.maximum(high + 8 * (high - low), 1.4 * _floors(nature, habits))
    usual_peaks = _recurring(_peaks(flat, max(_STRETCH, len(flat) // 8))).reshape(shape)
    is_stepped = nature.switches | nature.holds
    limits[:, is_stepped] = np.maximum(limits, 1.5 * usual_peaks)[:, is_stepped]
    limits[[f.FROZEN, f.EMPTY]] = np.maximum(limits, 3 * usual_peaks)[[f.FROZEN, f.EMPTY]]
    _mute(limits, nature, habits)
    excess = (flat * (1 / limits).astype(np.float32).ravel()).max(axis=1, initial=0)
    excess = np.maximum(excess, np.maximum(np.roll(excess, 1), np.roll(excess, -1)))
    return excess > max(1, np.quantile(excess, 1 - most_share))


def is_bursty(held: HeldOut) -> bool:
    """Whether the far misses of a log's only column lie well beyond a Gaussian's, at 1.7."""
    bulk, tail = quantiles(held.signs[:, f.JUMP], [0.9, 0.995])
    return len(bulk) == 1 and bool(tail[0] > 2.1 * bulk[0])


def _floors(nature: Nature, habits: Habits) -> np.ndarray:
    floors = np.outer(_GAUSSIAN, np.ones(len(habits.columns)))
    spreads = habits.traits[f.SPREAD]
    # A slow column takes about 4 * spread**2 rows to show one new level, so may have shown few.
    n_levels = np.where(
        nature.wanders | nature.switches, np.inf, len(nature.log) / (4 * spreads**2)
    )
    floors[f.LEVEL] *= spreads * np.minimum(1 + 3.3 / n_levels, 2)
    return floors


def _run_limits(nature: Nature, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of one value and of empty cells: twice the longest in training."""
    log = nature.log
    repeats = nature.cells == log.before(nature.cells)
    empties = ~(np.abs(log.values[:, nature.columns]) < f.HUGE) & is_used[:, None]
    frozen, empty = (
        np.array([_longest_run(log, column) for column in runs.T]) for runs in (repeats, empties)
    )
    return (
        np.where(repeats.mean(axis=0) < _NEARLY_ALL, 2 * frozen + _GAUSSIAN[f.FROZEN], np.inf),
        np.where(empty > 0, 2 * empty + _GAUSSIAN[f.EMPTY], _NEVER_EMPTY),
    )


def _longest_run(log: Log, marks: np.ndarray) -> float:
    """Infinite if a run fills much of a history, which shows nothing of how long runs get."""
    breaks = np.flatnonzero(~marks)
    runs = np.diff(breaks, prepend=-1, append=len(log)) - 1
    histories = log.counts[log.who[np.append(breaks, len(log)) - 1]]
    return np.inf if (runs > np.maximum(_LONG_RUN, histories / _LONG_RUN)).any() else runs.max()


def _mute(limits: np.ndarray, nature: Nature, habits: Habits) -> None:
    """Leave out the signs that would only repeat others, or that mean nothing for a column."""
    traits = habits.traits
    is_foretold = (traits[f.JOINT_UNIT] > 0) & (
        traits[f.JOINT_UNIT] ** 2 < 0.5 * traits[f.SPREAD] ** 2
    )
    for sign in (f.BREAK, f.APART):
        limits[sign, ~is_foretold] = np.inf
    for sign in (f.QUIET, f.SHAPE):
        limits[sign, nature.switches] = np.inf


def _peaks(sizes: np.ndarray, stretch: int) -> np.ndarray:
    return np.maximum.reduceat(sizes, np.arange(0, len(sizes), stretch))


def _recurring(peaks: np.ndarray) -> np.ndarray:
    """The size that is reached in three stretches at least, and in one of fifty."""
    rank = min(len(peaks), max(3, len(peaks) // 50))
    return np.partition(peaks, -rank, axis=0)[-rank]

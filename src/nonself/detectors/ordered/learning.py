"""Learn the habits of a log: baselines, cycles, forecasts, and how its columns move together."""

import numpy as np

from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.clock import Times
from nonself.detectors.ordered.habits import Habits, Past
from nonself.detectors.ordered.log import Log
from nonself.detectors.ordered.nature import Nature
from nonself.detectors.ordered.periods import profile
from nonself.detectors.ordered.summaries import filled_mean, quantiles, standardise, tamed
from nonself.detectors.ordered.timestamps import WEEK

_WANDER_ROWS = 12  # the memory of a wandering column's baseline
_LONE_ROWS = 150  # and that of a log's only column, which nothing else can hold to its old level
_CYCLES_KEPT, _LOOSE_CYCLES_KEPT = 10, 4  # a cycle that is not tied to the clock slips
_RELATED = 0.5  # the share of a column's variance that the others must explain
_MOST_RELATED = 300
_LEAST_UNIT = 0.05  # of a column's usual deviation
_FEWEST_MISSES = 3  # from which an entity shows a unit of its own


def learn(nature: Nature, is_used: np.ndarray | None = None) -> tuple[Habits, Past]:
    """The habits of some of a log's rows, and each entity's past before its first row."""
    log, width = nature.log, len(nature.columns)
    cells = nature.cells if is_used is None else np.where(is_used[:, None], nature.cells, np.nan)
    traits = np.zeros((f.N_TRAITS, width))
    states = np.zeros((log.n_entities + 1, f.N_STATES, width))
    seasons, slots, rest = _learn_cycles(nature, cells)
    habits, past = Habits(nature.columns, traits, seasons), Past(states, slots, _paces(log))
    traits[f.MOST_WEIGHT] = np.where(nature.wanders, _WANDER_ROWS, f.SETTLED)
    traits[f.FORGET] = nature.is_lone / _LONE_ROWS
    traits[f.FOLLOW] = np.where(nature.wanders, 1 / _WANDER_ROWS, traits[f.FORGET])
    differs = _learn_baselines(log, rest, traits, states)
    deviations = rest - states[log.who, f.BASE]
    if traits[f.FOLLOW].any():
        deviations = _deviations_as_followed(log, cells, habits, past)
    misses = _learn_forecasts(log, deviations, traits)
    differs |= _learn_units(nature, rest, misses, deviations, traits, states)
    differs = (differs & ~nature.switches) | (traits[f.FOLLOW] > 0)
    traits[f.UNIT] = np.where(differs, states[-1, f.SCALE], 0)
    units = states[log.who, f.SCALE]
    if some := list(nature.cycles):
        heights = tamed((deviations + cells - rest) / units)
        tides = (cells - rest)[:, some] / units[:, some]
        traits[f.SWELL, some] = swells = _learn_swells(tides, misses[:, some] / units[:, some])
        units[:, some] *= np.maximum(1 + swells * tides, f.LEAST_SWELL)
    levels, misses = tamed(deviations / units), (misses / units).clip(-f.CLIP, f.CLIP)
    traits[f.TRAIL] = filled_mean(levels) * nature.wanders
    traits[f.SPREAD] = np.maximum(np.sqrt(filled_mean(levels**2)), 1)
    traits[f.OWN_MISS] = filled_mean(misses**2)
    turns = misses - _recent_mean(misses)
    states[:, f.OWN_ROUGHNESS] = filled_mean(np.abs(turns))
    states[:, f.OWN_TURNS] = filled_mean(np.sign(turns) * log.before(np.sign(turns)))
    heights = heights if nature.cycles else levels
    traits[f.SPAN] = np.maximum(np.sqrt(filled_mean(heights**2)), 1)
    _learn_relation(nature, heights, habits)
    return habits, past


def _paces(log: Log) -> np.ndarray:
    paces = np.zeros((log.n_entities + 1, f.N_PACES))
    paces[:, [f.TIME, f.LOCAL]] = np.nan
    logs, counts = np.log(log.steps)[:, None], log.n_steps[:, None]
    shrunk, weights, _ = _borrow(logs, counts, np.ones(1))
    paces[:, f.STEP], paces[:, f.STEP_WEIGHT] = np.exp(shrunk[:, 0]), weights[:, 0].clip(1)
    return paces


def _borrow(
    means: np.ndarray, counts: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw each entity's means towards those of all, as far as entities are alike.

    `noise` is the variance of one cell. Gives the means and the rows that each is worth, with a
    newcomer's last, and the variance between entities.
    """
    noise = noise + 1e-300
    is_seen = counts > 0
    n_seen = is_seen.sum(axis=0)
    common = (means * is_seen).sum(axis=0) / np.maximum(n_seen, 1)
    excess = ((means - common) ** 2 - noise / np.maximum(counts, 1)) * is_seen
    between = np.maximum(excess.sum(axis=0), 0) / np.maximum(n_seen - 1, 1)
    # A few entities that happen to be alike say little of the next.
    worth = noise / (between + noise / np.maximum(n_seen, 1) ** 2)
    weights = np.vstack([counts + worth, worth]).clip(1e-9)
    if len(means) == 1:
        weights[0] = f.SETTLED
    return (
        np.vstack([common + (means - common) * counts / (counts + worth), common]),
        weights,
        between,
    )


def _learn_cycles(nature: Nature, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table of seasons, each entity's slots, and the cells less their cycles."""
    log, rest = nature.log, cells.copy() if nature.cycles else cells
    seasons = np.zeros((len(nature.cycles), 8))
    slots = np.zeros((log.n_entities + 1, sum(c.n_slots for c in nature.cycles.values()), 2))
    first = 0
    for at, (j, cycle) in enumerate(nature.cycles.items()):
        _, spreads, plain = standardise(log, cells[:, [j]])
        shapes, support = profile(log, plain[:, 0], cycle)
        size, places = cycle.n_slots, cycle.turns(log) % cycle.n_slots
        rest[:, j] -= (own := shapes * spreads)[log.who, places]
        noise = filled_mean((plain[:, 0] - shapes[log.who, places]) ** 2) + 1e-6
        is_locked = nature.is_dated and abs(WEEK / (size * cycle.width) % 1) < 1e-9
        rows_in_slot = max(1.0, cycle.width / log.step)
        full = (_CYCLES_KEPT if is_locked else _LOOSE_CYCLES_KEPT) * rows_in_slot
        unknown = min(full, noise / ((shapes**2).mean() + 1e-12))
        shared = own.mean(axis=0) * is_locked
        unlike = ((own - shared) ** 2).mean() / (noise * np.median(spreads) ** 2 + 1e-300)
        borrowed = np.clip(1 / (unlike + 1 / log.n_entities), 1e-4, full)
        cycles_seen = log.counts * log.steps / (size * cycle.width)
        weights = np.where(cycles_seen >= 1.8, full, borrowed + cycles_seen // 1 * rows_in_slot)
        mine = slots[:, first : first + size]
        mine[:, :, 0] = np.vstack([own, shared])
        mine[:, :, 1] = np.where(support > 0.5, np.append(weights, borrowed)[:, None], unknown)
        seasons[at] = j, first, size, cycle.width, cycle.origin, full, unknown, is_locked
        first += size
    return seasons, slots.astype(np.float32), rest


def _learn_baselines(
    log: Log, cells: np.ndarray, traits: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """Fill in the baselines, and say in which columns the entities differ."""
    means, counts = log.means(cells := tamed(cells))
    variances = log.means((cells - means[log.who]) ** 2)[0] * counts / np.maximum(counts - 1, 1)
    typical = quantiles(np.where(variances > 0, variances, np.nan), [0.5])[0]
    states[:, f.BASE], states[:, f.BASE_WEIGHT], between = _borrow(means, counts, typical)
    traits[f.MEAN] = states[-1, f.BASE]
    return between > 0.01 * typical


def _deviations_as_followed(log: Log, cells: np.ndarray, habits: Habits, past: Past) -> np.ndarray:
    """Where baselines follow their columns, only the pass itself can tell where they stand."""
    trial = past.with_room(log.n_entities)
    trial.states[:, f.SCALE_WEIGHT], trial.states[:, f.SCALE] = f.SETTLED, 1
    trial.states[:-1, f.SCALE] = trial.states[:-1, f.LEAST_SCALE] = (
        standardise(log, cells)[1] + 1e-100
    )
    habits.traits[[f.SPREAD, f.SPAN]] = 1
    found = habits.follow(trial, log.values, Times(log.seconds, log.local), log.who)
    deviations = cells - found.expected[:, 0]
    is_first = (log.position == 0) | (found.totals[:, 1] > f.LONG_GAP)
    deviations[is_first[:, None] & (habits.traits[f.MOST_WEIGHT] < f.SETTLED)] = np.nan
    return deviations


def _learn_forecasts(log: Log, deviations: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Fit each deviation to the two before it, and give the misses."""
    spreads = np.sqrt(log.means(deviations**2)[0])
    now = tamed(deviations / np.where(spreads > 0, spreads, np.inf)[log.who])
    one, two = log.before(now), log.before(now, 2)
    is_whole = np.isfinite(now + one + two)
    now, one, two = (np.where(is_whole, part, 0) for part in (now, one, two))
    a, b, c, p, q = (
        np.einsum("ij,ij->j", *pair)
        for pair in ((one, one), (one, two), (two, two), (one, now), (two, now))
    )
    a, c = a + 1, c + 1  # a row's worth of doubt, which also keeps the equations solvable
    traits[f.LAG_1], traits[f.LAG_2] = np.array([p * c - q * b, q * a - p * b]) / (a * c - b * b)
    one, two = log.before(deviations), log.before(deviations, 2)
    return deviations - traits[f.LAG_1] * one - traits[f.LAG_2] * np.where(two == two, two, one)


def _learn_units(
    nature: Nature,
    rest: np.ndarray,
    misses: np.ndarray,
    deviations: np.ndarray,
    traits: np.ndarray,
    states: np.ndarray,
) -> np.ndarray:
    """Fill in each entity's usual miss, and say in which columns the entities differ."""
    log = nature.log
    sizes, counts = log.means(np.abs(misses))
    sizes = log.means(np.minimum(np.abs(misses), 30 * sizes[log.who]))[0] / f.MEAN_MISS
    # A counter is forecast exactly, and a constant has no spread at all.
    spreads, least = log.means(np.abs(deviations))[0], 1e-9 * np.abs(states[:-1, f.BASE])
    sizes = np.maximum(sizes, _LEAST_UNIT * spreads)
    counts *= (counts >= _FEWEST_MISSES) & (sizes > least)
    is_shared = nature.switches & nature.holds
    sizes[:, is_shared] = sizes[:, is_shared].max(axis=0)
    noise = np.full(len(is_shared), 1 / f.MEAN_MISS**2 - 1)  # of a miss's size, against its mean
    logs, weights, between = _borrow(np.log(sizes + 1e-100), counts, noise)
    overall = np.maximum(
        filled_mean(np.abs(rest - traits[f.MEAN])) / f.MEAN_MISS, least.max(axis=0)
    )
    states[:, f.SCALE] = np.where(
        counts.any(axis=0), np.exp(logs), np.where(overall > 0, overall, 1e-9)
    )
    # A mean miss is worth a little under one degree of freedom a row.
    states[:, f.SCALE_WEIGHT] = np.where(nature.holds, f.SETTLED, weights.clip(1))
    states[:, f.LEAST_SCALE] = states[:, f.SCALE] * np.where(
        states[:, f.SCALE_WEIGHT] < f.SETTLED, 1e-4, 1
    )
    return between > 0.01


def _learn_swells(tides: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Busy hours are noisier than quiet ones: regress the size of a miss on the cycle."""
    sizes = np.minimum(np.abs(misses), 2 * f.CLIP)
    excess = sizes / np.maximum(filled_mean(sizes), 1e-9) - 1
    return filled_mean(tides * excess) / (filled_mean(tides**2) + 1)


def _recent_mean(misses: np.ndarray) -> np.ndarray:
    """As the pass keeps it: each row counts a quarter, and those before it the rest."""
    plain, recent = np.nan_to_num(misses).astype(np.float32), np.zeros(misses.shape, np.float32)
    recent[1:] = plain[:-1] / 4
    for lag in (1, 2, 4, 8):  # each round doubles the rows that are summed
        recent[lag:] += np.float32(0.75**lag) * recent[:-lag]
    return recent


def _learn_relation(nature: Nature, heights: np.ndarray, habits: Habits) -> None:
    """Regress each column on the others, where they explain most of it."""
    traits = habits.traits
    heights = heights[(heights == heights).any(axis=1)]

    def precision(columns: np.ndarray) -> np.ndarray:
        some = heights[:, columns] / traits[f.SPAN, columns]
        is_filled = some == some
        if 2 * (is_whole := is_filled.all(axis=1)).sum() > len(some):
            some, is_filled = some[is_whole], is_filled[is_whole]
        some, filled = np.nan_to_num(some), is_filled.astype(np.float32)
        variances, axes = np.linalg.eigh(some.T @ some / np.maximum(filled.T @ filled, 1))
        # With many empty cells some variances come out negative, which shows how unsure all are.
        least = 1e-4 + max(0, -3 * variances.min(initial=0))
        return axes / (variances.clip(0) + least) @ axes.T

    if nature.related is None:
        varied = np.flatnonzero(nature.spreads.any(axis=0))[:_MOST_RELATED]
        varied = varied[: len(varied) * (len(heights) > 3 * len(varied))]
        left = 1 / np.diag(precision(varied)) / (1 - len(varied) / (len(heights) + 1))
        spreads = filled_mean(heights[:, varied] ** 2) / traits[f.SPAN, varied] ** 2
        spreads *= np.minimum(traits[f.SPREAD] / traits[f.SPAN], 1)[varied] ** 2
        nature.related = varied[left < (1 - _RELATED) * spreads]
        if len(nature.related):  # any column may help to foretell them
            nature.related = varied
    related = habits.related = nature.related
    weights = precision(related)
    habits.relation = weights / np.sqrt(np.diag(weights))[:, None] / traits[f.SPAN, related]
    traits[f.JOINT_UNIT, related] = 1 / np.diag(habits.relation)
    whole = heights[:, related]
    misses = whole[np.isfinite(whole).all(axis=1)] @ habits.relation.T
    traits[f.JOINT_MISS, related] = (
        filled_mean(np.minimum(misses**2, f.CLIP**2)) if len(misses) else 1
    )

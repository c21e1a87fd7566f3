"""One column by itself, as a table of knots: what each value is like, and how surprising."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nonself.data.scaling import LARGEST
from nonself.detectors.immune import scales, sparsity
from nonself.detectors.immune.sparsity import TAIL_START, TOP_ROWS
from nonself.kernels.compiling import kernel, step_kernel
from nonself.kernels.rising import bar_for, deviation, interpolate, totals_up_to

# What is tabled at each knot: the place in the joint view, the place on the scale on which
# relations are straight, how thinly values lie there, and how rare that exact value is.
POINT, LEVEL, SPARSITY, RARITY = range(4)
# What holds beyond the lowest and the highest knot.
POINT_SPAN, LEVEL_SLOPE, TAIL_SCALE, TAIL_SHAPE = range(4)

_RANK_KNOTS, _MOST_COUNTED = 240, 760
_GAPS = 6
_GOLDEN = (5**0.5 - 1) / 2
_WILD_SHARE = 0.005
_CONSTANT_SPAN = 0.02
_NO_ENDS = np.tile([1.0, 0.0, np.inf, 0.0], (2, 1))


class Profile(NamedTuple):
    """`table` has a row for each knot, and `ends` one for each side."""

    knots: np.ndarray
    table: np.ndarray
    ends: np.ndarray
    new_rarity: float


class _Ranks(NamedTuple):
    """The places in a sorted column that are looked at, which depend on its length alone."""

    knots: np.ndarray
    sample: np.ndarray
    tail: np.ndarray
    top: float  # the surprise of the tail's last place


def profile_numbers(cells: np.ndarray, never: float, least_repeats: float) -> Profile:
    """`never` is how many rows to reckon with for a kind of cell that no row has had.

    Values are counted one by one only if the share `least_repeats` of the cells are repeats.
    """
    cells, ends = _sorted_usable(cells), _NO_ENDS.copy()
    if not len(cells):  # nothing is known, so nothing is odd
        return Profile(np.zeros(1), np.array([[np.nan, np.nan, 0, 0]]), ends, 0.0)
    if cells[0] == cells[-1]:
        ends[:, POINT_SPAN] = ends[:, TAIL_SCALE] = _CONSTANT_SPAN * (abs(cells[0]) or 1)
        count = np.array([len(cells)], dtype=np.float64)
        return Profile(cells[:1].copy(), np.zeros((1, 4)), ends, _rarities(count, count, never)[1])
    knots, table, new_rarity = _profile(cells, *_ranks(len(cells)), never, least_repeats, ends)
    return Profile(knots, table, ends, new_rarity)


def profile_categories(codes: np.ndarray, never: float) -> Profile:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1).astype(np.float64)
    table = np.zeros((len(counts), 4))
    table[:, RARITY], new_rarity = _rarities(counts, counts, never)
    return Profile(np.arange(len(counts), dtype=np.float64), table, _NO_ENDS.copy(), new_rarity)


def _sorted_usable(cells: np.ndarray) -> np.ndarray:
    cells = np.sort(cells)
    first, tiny = cells.searchsorted([-LARGEST, -1 / LARGEST], "right")
    small, end = cells.searchsorted([1 / LARGEST, LARGEST])
    cells[tiny:small] = 0  # or a variance would underflow
    return cells[first:end]


@lru_cache(maxsize=256)
def _ranks(n_rows: int) -> _Ranks:
    outer = np.geomspace(1, n_rows / 8, _RANK_KNOTS // 4).astype(np.intp) - 1
    middle = np.linspace(n_rows / 8, n_rows * 7 / 8, _RANK_KNOTS // 2 - 3 * _GAPS).astype(np.intp)
    sample = np.linspace(0, n_rows - 1, min(n_rows, 2_000)).round().astype(np.intp)
    top = np.log(max(n_rows / TOP_ROWS, 3))
    tail = ((n_rows - 1) * (1 - np.exp(-np.linspace(TAIL_START, top, 3)))).round().astype(np.intp)
    return _Ranks(np.sort(np.concatenate([outer, middle, n_rows - 1 - outer])), sample, tail, top)


@kernel
def _profile(
    cells: np.ndarray,
    knot_ranks: np.ndarray,
    sample_ranks: np.ndarray,
    tail_ranks: np.ndarray,
    top: float,
    never: float,
    least_repeats: float,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Of sorted `cells` that are not all alike. It fills `ends`."""
    starts, counts = _runs(cells)
    gaps = _widest_gaps(cells, starts)
    is_chosen = _choose_values(starts, counts, knot_ranks, least_repeats * len(cells))
    knots, tabled, scores = _place_knots(cells, starts, counts, is_chosen, gaps)
    rarities, new_rarity = _rarities(counts, tabled, never)
    bulk = _without_wild(cells, sample_ranks)
    spread = deviation(bulk)
    points, levels = scales.points(knots, scores, bulk), scales.levels(knots, bulk, spread)
    for side in range(2):
        end = side * (len(knots) - 2)
        near, middle, far = _tail_cells(cells, tail_ranks, side)
        ends[side, POINT_SPAN] = spread
        ends[side, LEVEL_SLOPE] = (levels[end + 1] - levels[end]) / (knots[end + 1] - knots[end])
        tail = sparsity.tail(abs(middle - near), abs(far - middle), top, spread)
        ends[side, TAIL_SCALE], ends[side, TAIL_SHAPE] = tail
    scale = max(ends[0, TAIL_SCALE], ends[1, TAIL_SCALE])
    thinness = sparsity.sparsities(
        knots, cells, scale, max(ends[0, TAIL_SHAPE], ends[1, TAIL_SHAPE])
    )
    for gap in gaps:
        sparsity.spare_islands(knots, thinness, cells, starts[gap])
    table = np.empty((len(knots), 4))
    for at in range(len(knots)):
        table[at, POINT], table[at, LEVEL] = points[at], levels[at]
        table[at, SPARSITY], table[at, RARITY] = thinness[at], rarities[at]
    return knots, table, new_rarity


@step_kernel
def _runs(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct value starts in the sorted `cells`, and how often it comes."""
    starts, counts, n_runs = np.empty(len(cells), np.intp), np.empty(len(cells)), 0
    for at in range(len(cells)):
        starts[n_runs] = at
        n_runs += at == 0 or cells[at] != cells[at - 1]
    for run in range(n_runs):
        counts[run] = (starts[run + 1] if run + 1 < n_runs else len(cells)) - starts[run]
    return starts[:n_runs], counts[:n_runs]


@step_kernel
def _widest_gaps(cells: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The runs that follow them. Of equal gaps, the higher."""
    count = min(_GAPS, len(starts) - 1)
    runs, widths = np.empty(count, np.intp), np.empty(count)
    for place in range(count):
        widths[place] = 0
    for run in range(len(starts) - 1, 0, -1):
        width, place = cells[starts[run]] - cells[starts[run] - 1], count - 1
        if width > widths[place]:
            while place and width > widths[place - 1]:
                runs[place], widths[place] = runs[place - 1], widths[place - 1]
                place -= 1
            runs[place], widths[place] = run, width
    return runs


@step_kernel
def _choose_values(
    starts: np.ndarray, counts: np.ndarray, ranks: np.ndarray, least_repeats: float
) -> np.ndarray:
    """For each distinct value, whether it is at one of the rising `ranks`, or a common one."""
    is_chosen, keys, at = np.empty(len(starts), np.bool_), np.empty(len(starts)), 0
    for run, count in enumerate(counts):
        # The fraction spreads the choice among equally common values over the whole range.
        is_chosen[run], keys[run] = (
            len(starts) <= _RANK_KNOTS,
            count + run * _GOLDEN - int(run * _GOLDEN),
        )
        while at < len(ranks) and ranks[at] < starts[run] + count:
            is_chosen[run], at = True, at + 1
    bar, n_repeats = bar_for(keys, 2.0, _MOST_COUNTED), 0.0
    for run, key in enumerate(keys):
        n_repeats += counts[run] * (key >= bar)
    for run, key in enumerate(keys):
        is_chosen[run] |= (key >= bar) & (n_repeats >= least_repeats)
    return is_chosen


@step_kernel
def _place_knots(
    cells: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    is_chosen: np.ndarray,
    gaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The knots, how many cells lie at each, and their normal scores."""
    for run in gaps:
        is_chosen[run - 1] = is_chosen[run] = True
    size = len(starts) + len(gaps)
    knots, tabled, values, scores = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    n_knots = n_values = 0
    for run, start in enumerate(starts):
        if not is_chosen[run]:
            continue
        # A knot in the middle of each wide gap says that nothing lies there.
        for gap in gaps:
            middle = cells[start - 1] / 2 + cells[start] / 2
            if gap == run and cells[start - 1] < middle < cells[start]:
                knots[n_knots], tabled[n_knots], n_knots = middle, 0, n_knots + 1
        knots[n_knots], tabled[n_knots], n_knots = cells[start], counts[run], n_knots + 1
        score = scales.normal_score((start + counts[run] / 2) / len(cells))
        values[n_values], scores[n_values], n_values = cells[start], score, n_values + 1
    knots = knots[:n_knots]
    return knots, tabled[:n_knots], interpolate(knots, values[:n_values], scores[:n_values])


@kernel
def _rarities(counts: np.ndarray, tabled: np.ndarray, never: float) -> tuple[np.ndarray, float]:
    """Minus the log of the share of rows whose value is no more common, and that of a new value.

    `counts` are those of all values, and `tabled` of the ones that get a rarity. As Good and
    Turing showed, new values come as often as values that were seen once.
    """
    n_rows = n_counted = n_twice = 0.0
    counted = np.empty(len(tabled))
    for count in counts:
        n_rows, n_twice = n_rows + count, n_twice + (count == 2)
    for at, count in enumerate(tabled):
        counted[at] = count if count > 1 else 0
        n_counted += counted[at]
    new, total = n_rows - n_counted + 0.5 * n_twice + never, n_rows + never
    rarities = totals_up_to(counted, counted)
    for at, as_rare in enumerate(rarities):
        rarities[at] = -np.log(min((new + as_rare) / total, 1.0))
    return rarities, -np.log(min(new / total, 1.0))


@step_kernel
def _without_wild(cells: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """An even sample, with a few wild values drawn in, lest they squeeze the rest to a point."""
    n_wild, sample = round((len(cells) - 1) * _WILD_SHARE), np.empty(len(ranks))
    n_wild *= cells[n_wild] < cells[-1 - n_wild]
    for at, rank in enumerate(ranks):
        sample[at] = cells[min(max(rank, n_wild), len(cells) - 1 - n_wild)]
    return sample


@step_kernel
def _tail_cells(cells: np.ndarray, ranks: np.ndarray, side: int) -> tuple[float, float, float]:
    first, step = (0, 1) if side else (len(cells) - 1, -1)
    return (
        cells[first + step * ranks[0]],
        cells[first + step * ranks[1]],
        cells[first + step * ranks[2]],
    )

"""One column by itself, as a table of knots: what each value is like, and how surprising."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nonself.data.scaling import LARGEST
from nonself.stats import short

# What is tabled at each knot: the place in the joint view, the place on the scale on which
# relations are straight, how thinly values lie there, and how rare that exact value is.
POINT, LEVEL, SPARSITY, RARITY = range(4)
# What holds beyond the lowest and the highest knot.
POINT_SPAN, LEVEL_SLOPE, TAIL_SCALE, TAIL_SHAPE = range(4)

_RANK_KNOTS, _MOST_COUNTED = 240, 760
_NEIGHBOURS = 200  # values lie as thinly as the nearest 1/200 of the rows reach
_GAPS = 6
_ISLAND_ROWS, _ISLAND_SURPRISE = 5, 3.0
_LINEAR_WITHIN = 4.0  # deviations
_RANK_SHARE = 0.3
_WILD_SHARE = 0.005
_CONSTANT_SPAN = 0.02
_LOG_GAIN = 0.05  # in likelihood for each row, for a logarithm to be worth taking
TOP_ROWS = 6  # the rows at the very top, whose ranks say too little to go by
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
    values, bounds = _runs(cells)
    if len(values) == 1:
        ends[:, POINT_SPAN] = ends[:, TAIL_SCALE] = _CONSTANT_SPAN * (abs(values[0]) or 1)
        return Profile(values, np.zeros((1, 4)), ends, _rarities(bounds[1:], bounds[1:], never)[1])

    ranks, counts = _ranks(len(cells)), short.steps(bounds)
    chosen, gaps = _choose_knots(values, bounds, counts, ranks, least_repeats)
    rarities, new_rarity = _rarities(counts, counts[chosen], never)
    # A knot in the middle of each wide gap says that nothing lies there.
    middles = values[gaps] / 2 + values[gaps + 1] / 2
    knots, order = np.unique(np.concatenate([values[chosen], middles]), return_index=True)
    shares = (bounds[chosen] + counts[chosen] / 2) / len(cells)
    bulk = _without_wild(cells, ranks)
    spread = short.deviation(bulk)

    table = np.empty((len(knots), 4))
    table[:, RARITY] = np.concatenate([rarities, [new_rarity] * len(gaps)])[order]
    table[:, POINT] = _points(knots, np.interp(knots, values[chosen], _normal_scores(shares)), bulk)
    table[:, LEVEL] = _levels(knots, bulk, spread)
    ends[:, POINT_SPAN] = spread
    ends[:, LEVEL_SLOPE] = (short.steps(table[:, LEVEL]) / short.steps(knots))[[0, -1]]
    ends[0, TAIL_SCALE:] = _tail(-cells[-1 - ranks.tail], ranks.top, spread)
    ends[1, TAIL_SCALE:] = _tail(cells[ranks.tail], ranks.top, spread)
    table[:, SPARSITY] = _sparsities(knots, cells, *ends[:, TAIL_SCALE:].max(axis=0))
    for low, high in _islands(values, bounds, gaps):
        table[(knots >= low) & (knots <= high), SPARSITY] = _ISLAND_SURPRISE
    return Profile(knots, table, ends, new_rarity)


def profile_categories(codes: np.ndarray, never: float) -> Profile:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
    table = np.zeros((len(counts), 4))
    table[:, RARITY], new_rarity = _rarities(counts, counts, never)
    return Profile(np.arange(len(counts), dtype=np.float64), table, _NO_ENDS.copy(), new_rarity)


def _sorted_usable(cells: np.ndarray) -> np.ndarray:
    cells = np.sort(cells)
    first, tiny = cells.searchsorted([-LARGEST, -1 / LARGEST], "right")
    small, end = cells.searchsorted([1 / LARGEST, LARGEST])
    cells[tiny:small] = 0  # or a variance would underflow
    return cells[first:end]


def _runs(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of sorted `cells`, and the bounds of each one's run."""
    is_bound = np.ones(len(cells) + 1, dtype=bool)
    np.not_equal(cells[1:], cells[:-1], out=is_bound[1:-1])
    bounds = is_bound.nonzero()[0]
    return cells if len(bounds) > len(cells) else cells[bounds[:-1]], bounds


@lru_cache(maxsize=16)
def _ranks(n_rows: int) -> _Ranks:
    outer = np.geomspace(1, n_rows / 8, _RANK_KNOTS // 4).astype(np.intp) - 1
    middle = np.linspace(n_rows / 8, n_rows * 7 / 8, _RANK_KNOTS // 2 - 3 * _GAPS).astype(np.intp)
    sample = np.linspace(0, n_rows - 1, min(n_rows, 2_000)).round().astype(np.intp)
    top = np.log(max(n_rows / TOP_ROWS, 3))
    tail = ((n_rows - 1) * (1 - np.exp(-np.linspace(0.7, top, 3)))).round().astype(np.intp)
    return _Ranks(np.concatenate([outer, middle, n_rows - 1 - outer]), sample, tail, top)


def _rarities(counts: np.ndarray, tabled: np.ndarray, never: float) -> tuple[np.ndarray, float]:
    """Minus the log of the share of rows whose value is no more common, and that of a new value.

    `counts` are those of all values, and `tabled` of the ones that get a rarity. As Good and
    Turing showed, new values come as often as values that were seen once.
    """
    n_rows, counted = counts.sum(), tabled > 1
    sizes, total = np.sort(tabled[counted]), n_rows + never
    new = n_rows - sizes.sum() + 0.5 * np.count_nonzero(counts == 2) + never
    as_rare = np.concatenate([[0], sizes.cumsum()])[sizes.searchsorted(tabled, "right")] * counted
    return -np.log(np.minimum((new + as_rare) / total, 1)), -np.log(min(new / total, 1))


def _choose_knots(
    values: np.ndarray, bounds: np.ndarray, counts: np.ndarray, ranks: _Ranks, least_repeats: float
) -> tuple[np.ndarray, np.ndarray]:
    """The values that become knots, and those that a wide gap follows."""
    gaps = (values[:-1] - values[1:]).argpartition(min(_GAPS, len(values) - 2))[:_GAPS]
    if len(values) <= _RANK_KNOTS:
        return np.arange(len(values)), gaps
    common = (counts > 1).nonzero()[0]
    if len(common) > _MOST_COUNTED:
        common = common[np.argpartition(-counts[common], _MOST_COUNTED)[:_MOST_COUNTED]]
    if counts[common].sum() < least_repeats * bounds[-1]:
        common = common[:0]
    is_knot = np.zeros(len(values), dtype=bool)
    for some in (bounds.searchsorted(ranks.knots, "right") - 1, gaps, gaps + 1, common):
        is_knot[some] = True
    return is_knot.nonzero()[0], gaps


def _without_wild(cells: np.ndarray, ranks: _Ranks) -> np.ndarray:
    """An even sample, with a few wild values drawn in, lest they squeeze the rest to a point."""
    n_wild = round((len(cells) - 1) * _WILD_SHARE)
    low, high, sample = cells[n_wild], cells[-1 - n_wild], cells[ranks.sample]
    return sample.clip(low, high) if low < high else sample


def _normal_scores(shares: np.ndarray) -> np.ndarray:
    """Tukey's lambda form of the normal quantile, which spares importing SciPy."""
    return 4.91 * (shares**0.14 - (1 - shares) ** 0.14)


def _points(knots: np.ndarray, scores: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """Partly ranks, which spread out what is crowded, and partly amounts, which keep gaps."""

    def scaled(at_knots: np.ndarray) -> np.ndarray:
        usual = np.interp(bulk, knots, at_knots)
        span = usual.max() - usual.min()
        return (at_knots - usual[len(usual) // 2]) / np.sqrt(short.deviation(usual) * span / 6)

    centre = bulk[len(bulk) // 2]
    sizes = np.abs(bulk - centre)
    offsets = (knots - centre) / (
        _LINEAR_WITHIN * min(short.mean(sizes), short.median(sizes[sizes > 0]))
    )
    amounts = np.sign(offsets) * np.expm1(np.log1p(np.abs(offsets)) / 4)
    return _RANK_SHARE * scaled(scores) + (1 - _RANK_SHARE) * scaled(amounts)


def _levels(knots: np.ndarray, bulk: np.ndarray, spread: float) -> np.ndarray:
    """The values, or their logarithms where those look more normal, with a deviation of 1."""
    if knots[0] > 0:
        logs, usual = np.log(knots), np.log(bulk)
        stretch = usual
    else:
        unit = short.quantile(np.abs(bulk[bulk != 0]), 0.1)
        logs, usual = np.arcsinh(knots / unit), np.arcsinh(bulk / unit)
        stretch = np.log(np.hypot(bulk, unit))
    deviation = short.deviation(usual)
    if not deviation or np.log(spread / deviation) - short.mean(stretch) < _LOG_GAIN:
        return (knots - short.mean(bulk)) / spread
    return (logs - short.mean(usual)) / deviation


def _tail(cells: np.ndarray, top: float, spread: float) -> tuple[float, float]:
    """The scale and shape of a generalised Pareto tail through the cells at `_Ranks.tail`."""
    lower, upper = np.maximum(short.steps(cells) / ((top - 0.7) / 2), 0.1 * spread)
    shape = min(max(np.log(upper / lower) / ((top - 0.7) / 2), 0.0), 1.0)
    return upper * np.exp(shape * (top - 0.7) / 4), shape


def _sparsities(knots: np.ndarray, cells: np.ndarray, scale: float, shape: float) -> np.ndarray:
    """Minus the log of the share of rows around which values lie as thinly as around each knot."""
    n_rows = len(cells)
    count = min(n_rows, max(4, n_rows // _NEIGHBOURS))
    starts = cells.searchsorted(knots) - np.array([[0], [count // 2], [count]])
    starts = np.minimum(np.maximum(starts, 0), n_rows - count)
    reaches = np.maximum(knots - cells[starts], cells[starts + (count - 1)] - knots).min(axis=0)
    edges = np.concatenate([[0], cells.searchsorted(knots[:-1] / 2 + knots[1:] / 2), [n_rows]])
    order = reaches.argsort()
    weights, rising = short.steps(edges)[order], reaches[order]
    as_thin = weights[::-1].cumsum()[::-1]
    least, ranked = min(TOP_ROWS, n_rows), np.empty(len(knots))
    ranked[order] = np.log(n_rows / np.maximum(as_thin[rising.searchsorted(rising)], least))
    # Where values lie evenly, ranks would make much of small differences.
    step = short.median(short.steps(knots[:: 1 + len(knots) // 64])) / (1 + len(knots) // 64)
    step = min(step, short.steps(knots).min() * count) + rising[(weights > 0).argmax()]
    ranked = np.minimum(ranked, 2 * np.log1p(reaches / step))
    beyond = np.maximum(reaches - rising[np.count_nonzero(as_thin >= least) - 1], 0) / scale
    return ranked + beyond / (1 + shape * beyond) ** 0.75


def _islands(values: np.ndarray, bounds: np.ndarray, gaps: np.ndarray) -> list[tuple[float, float]]:
    """The ranges of rare tight clusters, which are normal however far out they lie."""
    found, most = [], bounds[-1] * np.exp(-_ISLAND_SURPRISE)
    for gap in gaps.tolist():
        below, above, n_below = values[gap], values[gap + 1], bounds[gap + 1]
        sides = (values[0], below, n_below), (above, values[-1], bounds[-1] - n_below)
        for low, high, n_rows in sides:
            if _ISLAND_ROWS <= n_rows < most and 0 < high - low < (above - below) / 2:
                found.append((low, high))
    return found

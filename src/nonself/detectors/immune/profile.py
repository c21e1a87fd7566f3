"""One column by itself, as a table of knots: what each value is like, and how surprising."""

from typing import NamedTuple

import numpy as np

from nonself.data.scaling import LARGEST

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


class Profile(NamedTuple):
    """`table` has a row for each knot, and `ends` one for each side."""

    knots: np.ndarray
    table: np.ndarray
    ends: np.ndarray
    new_rarity: float


def profile_numbers(cells: np.ndarray, never: float) -> Profile:
    """`never` is how many rows to reckon with for a kind of cell that no row has had."""
    cells = np.sort(cells[np.abs(cells) < LARGEST])
    cells[np.abs(cells) < 1 / LARGEST] = 0  # or a variance would underflow
    ends = np.tile([1.0, 0.0, np.inf, 0.0], (2, 1))
    if not len(cells):  # nothing is known, so nothing is odd
        return Profile(np.zeros(1), np.array([[np.nan, np.nan, 0, 0]]), ends, 0.0)
    firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    values, counts = cells[firsts], np.diff(firsts, append=len(cells))
    if len(values) == 1:
        ends[:, POINT_SPAN] = ends[:, TAIL_SCALE] = _CONSTANT_SPAN * (abs(values[0]) or 1)
        return Profile(values, np.zeros((1, 4)), ends, _rarities(counts, counts > 1, never)[1])

    chosen, gaps = _choose_knots(values, firsts, counts)
    counted = np.zeros(len(values), dtype=bool)
    counted[chosen] = counts[chosen] > 1
    rarities, new_rarity = _rarities(counts, counted, never)
    # A knot in the middle of each wide gap says that nothing lies there.
    middles = values[gaps] / 2 + values[gaps + 1] / 2
    knots, order = np.unique(np.append(values[chosen], middles), return_index=True)
    shares = (firsts[chosen] + counts[chosen] / 2) / len(cells)
    bulk = _without_wild(cells)

    table = np.empty((len(knots), 4))
    table[:, RARITY] = np.append(rarities[chosen], np.full(len(gaps), new_rarity))[order]
    table[:, POINT] = _points(knots, np.interp(knots, values[chosen], _normal_scores(shares)), bulk)
    table[:, LEVEL] = _levels(knots, bulk)
    spread = bulk.std()
    ends[:, POINT_SPAN] = spread
    ends[:, LEVEL_SLOPE] = np.diff(table[:, LEVEL])[[0, -1]] / np.diff(knots)[[0, -1]]
    ends[:, TAIL_SCALE:] = _tail(-cells[::-1], spread), _tail(cells, spread)
    table[:, SPARSITY] = _sparsities(knots, cells, *ends[:, TAIL_SCALE:].max(axis=0))
    for low, high in _islands(values, counts, gaps):
        table[(knots >= low) & (knots <= high), SPARSITY] = _ISLAND_SURPRISE
    return Profile(knots, table, ends, new_rarity)


def profile_categories(codes: np.ndarray, never: float) -> Profile:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
    table = np.zeros((len(counts), 4))
    table[:, RARITY], new_rarity = _rarities(counts, counts > 1, never)
    ends = np.tile([1.0, 0.0, np.inf, 0.0], (2, 1))
    return Profile(np.arange(len(counts), dtype=np.float64), table, ends, new_rarity)


def _rarities(counts: np.ndarray, counted: np.ndarray, never: float) -> tuple[np.ndarray, float]:
    """Minus the log of the share of rows whose value is no more common, and that of a new value.

    As Good and Turing showed, new values come as often as values that were seen once.
    """
    total = counts.sum() + never
    new = counts[~counted].sum() + 0.5 * np.count_nonzero(counts == 2) + never
    sizes = np.sort(counts[counted])
    as_rare = np.append(0, np.cumsum(sizes))[sizes.searchsorted(counts, "right")] * counted
    return -np.log(np.minimum((new + as_rare) / total, 1)), -np.log(min(new / total, 1))


def _choose_knots(
    values: np.ndarray, firsts: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values that become knots, and those that a wide gap follows."""
    n_rows, widths = counts.sum(), np.diff(values)
    gaps = np.argpartition(-widths, min(_GAPS, len(widths) - 1))[:_GAPS]
    if len(values) <= _RANK_KNOTS:
        return np.arange(len(values)), gaps
    tail = np.geomspace(1, n_rows / 8, _RANK_KNOTS // 4).astype(np.intp) - 1
    middle = np.linspace(n_rows / 8, n_rows * 7 / 8, _RANK_KNOTS // 2 - 3 * _GAPS).astype(np.intp)
    by_rank = firsts.searchsorted(np.concatenate([tail, middle, n_rows - 1 - tail]), "right") - 1
    common = np.flatnonzero(counts > 1)
    if len(common) > _MOST_COUNTED:
        common = common[np.argpartition(-counts[common], _MOST_COUNTED)[:_MOST_COUNTED]]
    if counts[common].sum() < 0.2 * n_rows:  # too few repeats to make any value a surprise
        common = common[:0]
    return np.unique(np.concatenate([by_rank, gaps, gaps + 1, common])), gaps


def _without_wild(cells: np.ndarray) -> np.ndarray:
    """An even sample, with a few wild values drawn in, lest they squeeze the rest to a point."""
    n_wild = round((len(cells) - 1) * _WILD_SHARE)
    low, high = cells[n_wild], cells[-1 - n_wild]
    sample = cells[np.linspace(0, len(cells) - 1, min(len(cells), 2_000)).round().astype(np.intp)]
    return sample.clip(low, high) if low < high else sample


def _normal_scores(shares: np.ndarray) -> np.ndarray:
    """Tukey's lambda form of the normal quantile, which spares importing SciPy."""
    return 4.91 * (shares**0.14 - (1 - shares) ** 0.14)


def _points(knots: np.ndarray, scores: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """Partly ranks, which spread out what is crowded, and partly amounts, which keep gaps."""

    def scaled(at_knots: np.ndarray) -> np.ndarray:
        usual = np.interp(bulk, knots, at_knots)
        return (at_knots - usual[len(usual) // 2]) / np.sqrt(usual.std() * np.ptp(usual) / 6)

    centre = bulk[len(bulk) // 2]
    sizes = np.abs(bulk - centre)
    offsets = (knots - centre) / (_LINEAR_WITHIN * min(sizes.mean(), np.median(sizes[sizes > 0])))
    amounts = np.sign(offsets) * np.expm1(np.log1p(np.abs(offsets)) / 4)
    return _RANK_SHARE * scaled(scores) + (1 - _RANK_SHARE) * scaled(amounts)


def _levels(knots: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """The values, or their logarithms where those look more normal, with a deviation of 1."""
    if knots[0] > 0:
        logs, usual, stretch = np.log(knots), np.log(bulk), np.log(bulk)
    else:
        unit = np.quantile(np.abs(bulk[bulk != 0]), 0.1)
        logs, usual = np.arcsinh(knots / unit), np.arcsinh(bulk / unit)
        stretch = np.log(np.hypot(bulk, unit))
    if not usual.std() or np.log(bulk.std() / usual.std()) - stretch.mean() < _LOG_GAIN:
        logs, usual = knots, bulk
    return (logs - usual.mean()) / usual.std()


def _tail(cells: np.ndarray, spread: float) -> tuple[float, float]:
    """The scale and shape of a generalised Pareto tail above sorted `cells`."""
    top = np.log(max(len(cells) / TOP_ROWS, 3))
    places = (len(cells) - 1) * (1 - np.exp(-np.linspace(0.7, top, 3)))
    lower, upper = np.diff(cells[places.round().astype(np.intp)]) / ((top - 0.7) / 2)
    lower, upper = max(lower, 0.1 * spread), max(upper, 0.1 * spread)
    shape = np.clip(np.log(upper / lower) / ((top - 0.7) / 2), 0, 1)
    return upper * np.exp(shape * (top - 0.7) / 4), shape


def _sparsities(knots: np.ndarray, cells: np.ndarray, scale: float, shape: float) -> np.ndarray:
    """Minus the log of the share of rows around which values lie as thinly as around each knot."""
    n_rows = len(cells)
    count = min(n_rows, max(4, n_rows // _NEIGHBOURS))
    places = cells.searchsorted(knots)
    starts = (places - np.array([[0], [count // 2], [count]])).clip(0, n_rows - count)
    reaches = np.maximum(knots - cells[starts], cells[starts + count - 1] - knots).min(axis=0)
    edges = cells.searchsorted(knots[:-1] / 2 + knots[1:] / 2)
    order = np.argsort(reaches)
    weights = np.diff(edges, prepend=0, append=n_rows)[order]
    as_thin = np.cumsum(weights[::-1])[::-1]
    least = min(TOP_ROWS, n_rows)
    ranked = np.log(n_rows / np.maximum(as_thin[reaches[order].searchsorted(reaches)], least))
    # Where values lie evenly, ranks would make much of small differences.
    step = np.median(np.diff(knots[:: 1 + len(knots) // 64])) / (1 + len(knots) // 64)
    step = min(step, np.diff(knots).min() * count) + reaches[order[np.argmax(weights > 0)]]
    ranked = np.minimum(ranked, 2 * np.log1p(reaches / step))
    beyond = (reaches - reaches[order[np.flatnonzero(as_thin >= least)[-1]]]).clip(0) / scale
    return ranked + beyond / (1 + shape * beyond) ** 0.75


def _islands(values: np.ndarray, counts: np.ndarray, gaps: np.ndarray) -> list[tuple[float, float]]:
    """The ranges of rare tight clusters, which are normal however far out they lie."""
    found, widths = [], values[gaps + 1] - values[gaps]
    for gap, width in zip(gaps.tolist(), widths.tolist(), strict=True):
        for inside in (slice(0, gap + 1), slice(gap + 1, None)):
            span, n_rows = values[inside], counts[inside].sum()
            is_rare = _ISLAND_ROWS <= n_rows < counts.sum() * np.exp(-_ISLAND_SURPRISE)
            if is_rare and 0 < span[-1] - span[0] < width / 2:
                found.append((span[0], span[-1]))
    return found

"""How surprising each cell of a row is, given the rest of the row. Surprise is -log(chance)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonself.bayes.states import EMPTY, ColumnStates
from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel, step_kernel
from nonself.kernels.guides import narrow
from nonself.persist.archive import Saved, Storable, require

_TAIL = 0.1
_LANES = 8
_ROOT_OF_HALF = int(np.float64(0.5**0.5).view(np.int64))  # as bits
_TINY, _SAFE_FACTORS = 1e-100, 8  # so many more chances do not take such odds to 0


@dataclass(frozen=True, eq=False)
class ColumnScale(Storable):
    """From a column's values to its states, and to the rarity that a state is too coarse to show.

    Attributes
    ----------
    knots : rising values. Each stands for itself, or if `spread` is above 0, up to the next one.
    states, rarities : for each knot
    typical : for each state, a value that stands for it
    novelty : the rarity of a value that no knot stands for
    """

    _saved = Saved("column-scale", "knots states rarities typical novelty spread")

    knots: np.ndarray
    states: np.ndarray
    rarities: np.ndarray
    typical: np.ndarray
    novelty: float
    spread: float

    def _check_state(self) -> None:
        require(self.knots.shape == self.states.shape == self.rarities.shape, "knots")
        require(self.knots.ndim == self.typical.ndim == 1 and len(self.typical), "knots")
        require(((self.states >= 0) & (self.states < len(self.typical))).all(), "states")


def learn_scale(column: np.ndarray, states: ColumnStates) -> ColumnScale:
    cells = np.sort(column[np.isfinite(column)])
    n_cells = len(cells)
    if states.edges is None:
        bounds = states.encode(cells).searchsorted(np.arange(len(states.names) + 1))
    else:
        bounds = np.array([0, *cells.searchsorted(states.edges), n_cells])
    typical = np.append(cells, np.nan)[(bounds[:-1] + bounds[1:]) // 2]
    if states.edges is not None and states.ranged:
        # Knots start one in from each end, so that the extremes are judged as new values are.
        depths = (2 ** np.arange(1, math.log2(_TAIL * n_cells) + 1)).astype(np.intp) - 1
        knots = np.unique(np.concatenate([cells[depths], states.edges, cells[-1 - depths]]))
        above = n_cells - cells.searchsorted(knots)
        below = np.append(n_cells - above[1:], n_cells)
        rarities = np.log(_TAIL * n_cells / np.minimum(below, above)).clip(0)
        novelty = math.log(n_cells)
        spread = max(cells[-1 - n_cells // 100] / 2 - cells[n_cells // 100] / 2, 0) / 2
        spread = spread or max(cells[-1] / 2 - cells[0] / 2, math.ulp(0))
    else:
        knots, counts = np.unique(cells, return_counts=True)
        rarities = np.log(np.diff(bounds)[states.encode(knots)] / counts)
        rarities = (rarities - rarities @ counts / max(1, n_cells)).clip(0)
        # Good and Turing: new values turn up as often as values that were seen only once.
        novelty, spread = 2 * math.log((n_cells + 1) / ((counts == 1).sum() + 1)), 0.0
        novelty = max(novelty, rarities.max(initial=0))
    return ColumnScale(knots, states.encode(knots), rarities, typical, novelty, float(spread))


class FlatNetwork(NamedTuple):
    """Scales and tables in flat arrays. Column j owns `starts[j]` up to `starts[j + 1]`.

    A column has a link for each table that it is in, its own first. Each link has a copy of that
    table in `chances`, with the column's states side by side, and lists the table's other members.
    """

    knot_starts: np.ndarray
    knots: np.ndarray
    states: np.ndarray
    rarities: np.ndarray
    novelties: np.ndarray
    spreads: np.ndarray
    sizes: np.ndarray
    commonest: np.ndarray
    link_starts: np.ndarray
    link_tables: np.ndarray
    chance_starts: np.ndarray
    chances: np.ndarray
    member_starts: np.ndarray
    members: np.ndarray
    strides: np.ndarray
    most_links: int
    most_states: int


def flatten(
    scales: Sequence[ColumnScale], parents: Sequence[Sequence[int]], tables: Sequence[np.ndarray]
) -> FlatNetwork:
    """Lay a network out for the kernel, checking all that it relies on."""
    sizes = [len(scale.typical) for scale in scales]
    links = [[node] for node in range(len(scales))]
    for node, (above, table, _) in enumerate(zip(parents, tables, scales, strict=True)):
        require(min(above, default=0) >= 0 and len({*above, node}) > len(above), "arcs")
        require(table.shape == tuple(sizes[member] for member in (*above, node)), "table")
        require(((table > 0) & (table <= 1)).all(), "probabilities")
        for parent in above:
            links[parent].append(node)
    copies, members, strides = [], [], []
    for column, nodes in enumerate(links):
        for node in nodes:
            family = [*parents[node], node]
            copy = np.moveaxis(tables[node], family.index(column), -1)
            copies.append(copy.ravel())
            members.append([member for member in family if member != column])
            strides += [math.prod(copy.shape[axis:]) for axis in range(1, copy.ndim)]
    require(sum(map(len, copies)) < 2**31, "tables")
    return FlatNetwork(
        np.cumsum([0, *(len(scale.knots) for scale in scales)]),
        np.concatenate([scale.knots for scale in scales], dtype=np.float64),
        np.concatenate([scale.states for scale in scales], dtype=np.intp),
        np.concatenate([scale.rarities for scale in scales], dtype=np.float64),
        np.array([float(scale.novelty) for scale in scales]),
        np.array([float(scale.spread) for scale in scales]),
        np.array(sizes),
        np.array([table.reshape(-1, table.shape[-1]).sum(axis=0).argmax() for table in tables]),
        np.cumsum([0, *map(len, links)]),
        np.concatenate(links),
        np.cumsum([0, *map(len, copies)]),
        np.concatenate([*copies, np.ones(_LANES)], dtype=np.float64),  # a vector may overshoot
        np.cumsum([0, *map(len, members)]),
        np.array([member for some in members for member in some], dtype=np.intp),
        np.array(strides, dtype=np.intp),
        max(map(len, links)),
        max(sizes),
    )


def measure(values: np.ndarray, net: FlatNetwork) -> np.ndarray:
    """The length of each row's surprises."""
    return _measure(*_read(values, net), net)


def inspect(values: np.ndarray, net: FlatNetwork) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: its surprise, the state expected, and the table that objects or else -1."""
    codes, states, surprises = _read(values, net)
    expected, objectors = states.astype(np.intp), np.full(states.shape, -1)
    _measure(codes, states, surprises, net)
    _explain(codes, states, net, expected, objectors)
    return surprises.T, expected.T, objectors.T


def _read(values: np.ndarray, net: FlatNetwork) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' states, those with the unknown ones guessed, and the cells' rarities.

    From here on, arrays have a row for each column: its tables then stay in cache.
    """
    codes, rarities = np.empty(values.shape[::-1], np.int32), np.empty(values.shape[::-1])
    _locate(values, net, codes, rarities)
    if codes.min(initial=0) > EMPTY:
        return codes, codes, rarities
    is_unknown = codes == EMPTY
    states = np.where(is_unknown, net.commonest.astype(np.int32)[:, None], codes)
    _guess(codes, np.flatnonzero(is_unknown.any(axis=1)), net, states)
    return codes, states, rarities


@kernel
def _guess(codes: np.ndarray, columns: np.ndarray, net: FlatNetwork, states: np.ndarray) -> None:
    """Give each unknown cell its likeliest state, for the others to be judged by."""
    firsts, odds = _room(net, codes.shape[1])
    for column in columns:
        n_links, size = _find_lines(net, column, states, firsts), net.sizes[column]
        for row in range(codes.shape[1]):
            if codes[column, row] == EMPTY:
                _multiply(net.chances, firsts, row, n_links, size, odds)
                states[column, row] = _likeliest(odds, size)


@kernel
def _measure(
    codes: np.ndarray, states: np.ndarray, surprises: np.ndarray, net: FlatNetwork
) -> np.ndarray:
    """Add to `surprises` those of the cells' states, and give the length of each row's.

    A cell is judged given all the others, which takes only the tables that it is in. It is also
    judged given its parents alone, or rare values that agree with each other would pass.
    """
    width, n_rows = codes.shape
    firsts, odds = _room(net, n_rows)
    chances, least, squares = net.chances, np.empty(n_rows), np.zeros(n_rows)
    for column in range(width):
        n_links, size, own = (
            _find_lines(net, column, states, firsts),
            net.sizes[column],
            states[column],
        )
        for row in range(n_rows):
            least[row] = chances[firsts[0, row] + np.uintp(np.uint32(own[row]))]
        if n_links > _SAFE_FACTORS or size > _LANES:
            for row in range(n_rows):
                total = _multiply(chances, firsts, row, n_links, size, odds)
                least[row] = min(least[row], odds[np.uint32(own[row])] / total)
        elif n_links > 1:
            _lower_by_few(chances, firsts, n_links, size, own, odds, least)
        for row in range(n_rows):
            surprise = surprises[column, row]
            surprise -= _log(max(least[row], 1e-300)) if codes[column, row] != EMPTY else 0.0
            surprises[column, row] = surprise
            squares[row] += surprise * surprise
    for row in range(n_rows):
        squares[row] = math.sqrt(squares[row])
    return squares


@inner_kernel
def _lower_by_few(
    chances: np.ndarray,
    firsts: np.ndarray,
    n_links: int,
    size: int,
    own: np.ndarray,
    odds: np.ndarray,
    least: np.ndarray,
) -> None:
    """Lower `least` to the chance of each row's `own` state, where one vector holds the odds."""
    for state in range(_LANES):
        odds[state] = state < size
    is_state = lanes.load(odds, 0, _LANES)
    for row in range(len(least)):
        product = is_state * lanes.load(chances, np.intp(firsts[0, row]), _LANES)
        for link in range(1, n_links):
            product = product * lanes.load(chances, np.intp(firsts[np.uintp(link), row]), _LANES)
        lanes.store(odds, 0, product)
        least[row] = min(least[row], odds[np.uint32(own[row])] / lanes.total(product))


@inner_kernel
def _log(x: float) -> float:
    """The logarithm of a normal float, in steps that LLVM can do for several rows at once."""
    bits = np.float64(x).view(np.int64)
    power = np.int32(bits - _ROOT_OF_HALF >> 52)
    near_one = np.int64(bits - (np.int64(power) << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for odd in range(19, 0, -2):  # of the inverse tanh
        series = series * (ratio * ratio) + 2 / odd
    return power * math.log(2) + ratio * series


@kernel
def _explain(
    codes: np.ndarray,
    states: np.ndarray,
    net: FlatNetwork,
    expected: np.ndarray,
    objectors: np.ndarray,
) -> None:
    """For each known cell: the state expected, and the table that most prefers it."""
    firsts, odds = _room(net, codes.shape[1])
    chances = net.chances
    for column in range(len(codes)):
        n_links, size = _find_lines(net, column, states, firsts), net.sizes[column]
        start = net.link_starts[column]
        has_parents = net.member_starts[start + 1] > net.member_starts[start]
        for row in range(codes.shape[1]):
            if codes[column, row] == EMPTY:
                continue
            seen, end = np.uintp(states[column, row]), n_links
            total = _multiply(chances, firsts, row, n_links, size, odds)
            if chances[firsts[0, row] + seen] < odds[seen] / total:
                end = 1
                _multiply(chances, firsts, row, end, size, odds)
            expected[column, row] = best = _likeliest(odds, size)
            strongest = 1.0
            for link in range(0 if has_parents else 1, end):
                first = firsts[link, row]
                likeliest, actual = chances[first + np.uintp(best)], chances[first + seen]
                if likeliest > strongest * actual:
                    strongest = likeliest / actual
                    objectors[column, row] = net.link_tables[start + link]


@step_kernel
def _room(net: FlatNetwork, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For what `_find_lines` and `_multiply` fill."""
    return np.empty((net.most_links, n_rows), np.uint32), np.empty(net.most_states + _LANES)


@inner_kernel
def _likeliest(odds: np.ndarray, size: int) -> int:
    best = 0
    for state in range(size):
        best = state if odds[state] > odds[best] else best
    return best


@inner_kernel
def _find_lines(net: FlatNetwork, column: int, states: np.ndarray, firsts: np.ndarray) -> int:
    """For each link and row, where the chances for the other members' `states` are.

    Gives the number of the column's links.
    """
    start, end = net.link_starts[column], net.link_starts[column + 1]
    for link in range(start, end):
        own, first = firsts[link - start], net.chance_starts[link]
        for row in range(len(own)):
            own[row] = first
        for at in range(net.member_starts[link], net.member_starts[link + 1]):
            theirs, stride = states[net.members[at]], np.uint32(net.strides[at])
            for row in range(len(own)):
                own[row] += np.uint32(stride * np.uint32(theirs[row]))
    return end - start


@inner_kernel
def _multiply(
    chances: np.ndarray, firsts: np.ndarray, row: int, n_links: int, size: int, odds: np.ndarray
) -> float:
    """Fill `odds` in proportion to the product of a row's lines, and give their sum."""
    total, start = 1.0, 0
    while start < n_links:
        end, state = min(start + _SAFE_FACTORS, n_links), 0
        while state < size:
            product = lanes.load(chances, np.intp(firsts[start, row]) + state, _LANES)
            if start:
                scale = lanes.repeat_like(1 / _TINY if total < _TINY else 1.0, product)
                product = lanes.load(odds, state, _LANES) * (scale * product)
            for link in range(start + 1, end):
                first = np.intp(firsts[np.uintp(link), row])
                product = product * lanes.load(chances, first + state, _LANES)
            lanes.store(odds, state, product)
            state += _LANES
        total, start = 0.0, end
        for at in range(size):
            total += odds[at]
    return total


@kernel
def _locate(values: np.ndarray, net: FlatNetwork, codes: np.ndarray, rarities: np.ndarray) -> None:
    """Fill in the state and the rarity of each value."""
    n_rows, width = values.shape
    knots, states, known_rarities = net.knots, net.states, net.rarities
    cells, places = np.empty(n_rows), np.empty(n_rows, dtype=np.uint64)
    for column in range(width):
        first, end = net.knot_starts[column], net.knot_starts[column + 1]
        if first == end:
            for row in range(n_rows):
                codes[column, row], rarities[column, row] = EMPTY, 0
            continue
        for row in range(n_rows):
            cells[row], places[row] = values[row, column], first
        narrow(cells, knots, end - first, places)
        lowest, highest = knots[first], knots[end - 1]
        spread, novelty = net.spreads[column], net.novelties[column]
        for row in range(n_rows):
            value, at = cells[row], places[row]
            code, rarity = states[at], known_rarities[at]
            if spread == 0 and knots[at] != value:
                code, rarity = EMPTY, novelty if value == value else 0.0
            elif not lowest <= value <= highest:
                beyond = max(lowest - value, value - highest)
                rarity += novelty * math.log1p(min(beyond / spread, 1e9))
                if value != value:
                    code, rarity = EMPTY, 0.0
            codes[column, row], rarities[column, row] = code, rarity

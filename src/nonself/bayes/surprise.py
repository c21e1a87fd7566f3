"""How surprising each cell of a row is, given the rest of the row. Surprise is -log(chance)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonself.bayes.states import EMPTY, ColumnStates
from nonself.kernels import lanes
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.kernels.guides import narrow
from nonself.persist.archive import Saved, Storable, require

_TAIL = 0.1
_LANES = 8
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
    n_cells, codes = len(cells), states.encode(cells)
    bounds = codes.searchsorted(np.arange(len(states.names) + 1))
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
    )


@kernel
def inspect(
    values: np.ndarray, net: FlatNetwork, explain: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's surprise; with `explain`, also the state expected and the table that objects.

    A cell is judged given all the others, which takes only the tables that it is in. It is also
    judged given its parents alone, or rare values that agree with each other would pass.
    """
    n_rows, width = values.shape
    codes, surprises = _locate(values, net)
    chances, tables = net.chances, net.link_tables
    expected = np.zeros((n_rows * explain, width), dtype=np.intp)
    objectors = np.zeros((n_rows * explain, width), dtype=np.intp)
    states, n_gaps = np.empty_like(codes), np.zeros(width, np.intp)
    for column in range(width):
        own, commonest, count = codes[column], np.int32(net.commonest[column]), 0
        for row in range(n_rows):
            states[column, row] = own[row] if own[row] != EMPTY else commonest
            count += own[row] == EMPTY
        n_gaps[column] = count
    firsts = np.empty((np.diff(net.link_starts).max(), n_rows), np.uint32)
    odds = np.empty(net.sizes.max() + _LANES)
    # Unknown cells first: each takes its likeliest state, for the others to be judged by.
    # A column at a time, so that its tables stay in cache and its loops keep their lengths.
    for turn in range(2 * width):
        column, known = turn % width, turn >= width
        if not (known or n_gaps[column]):
            continue
        own, size, start = codes[column], net.sizes[column], net.link_starts[column]
        n_links = net.link_starts[column + 1] - start
        has_parents = net.member_starts[start + 1] > net.member_starts[start]
        for link in range(n_links):
            _find_lines(net, start + link, states, firsts[link])
        for row in range(n_rows):
            if (own[row] != EMPTY) != known:
                continue
            seen, end = np.uintp(states[column, row]), n_links
            total = _multiply(chances, firsts, row, n_links, size, odds)
            if known:
                given_all, given_parents = odds[seen] / total, chances[firsts[0, row] + seen]
                surprises[row, column] -= math.log(max(min(given_all, given_parents), 1e-300))
                if not explain:
                    continue
                if given_parents < given_all:
                    end = 1
                    _multiply(chances, firsts, row, end, size, odds)
            best = 0
            for state in range(size):
                best = state if odds[state] > odds[best] else best
            strongest, objector = 1.0, -1
            for link in range(0 if has_parents else 1, end if known else 0):
                first = firsts[link, row]
                likeliest, actual = chances[first + np.uintp(best)], chances[first + seen]
                if likeliest > strongest * actual:
                    strongest, objector = likeliest / actual, tables[start + link]
            if not known:
                states[column, row] = best
            if explain:
                expected[row, column], objectors[row, column] = best, objector
    return surprises, expected, objectors


@inner_kernel
def _find_lines(net: FlatNetwork, link: int, states: np.ndarray, firsts: np.ndarray) -> None:
    """For each row, where a link has the chances that go with the other members' `states`."""
    start = net.chance_starts[link]
    for row in range(len(firsts)):
        firsts[row] = start
    for at in range(net.member_starts[link], net.member_starts[link + 1]):
        theirs, stride = states[net.members[at]], np.uint32(net.strides[at])
        for row in range(len(firsts)):
            firsts[row] += np.uint32(stride * np.uint32(theirs[row]))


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
def _locate(values: np.ndarray, net: FlatNetwork) -> tuple[np.ndarray, np.ndarray]:
    """The state of each value, with a row for each column, and its rarity."""
    n_rows, width = values.shape
    codes, rarities = np.full((width, n_rows), EMPTY, dtype=np.int32), np.zeros(values.shape)
    knots, states, known_rarities = net.knots, net.states, net.rarities
    cells, places = np.empty(n_rows), np.empty(n_rows, dtype=np.uint64)
    for column in range(width):
        first, end = net.knot_starts[column], net.knot_starts[column + 1]
        if first == end:
            continue
        for row in range(n_rows):
            cells[row], places[row] = values[row, column], first
        narrow(cells, knots, end - first, places)
        lowest, highest = knots[first], knots[end - 1]
        spread, novelty = net.spreads[column], net.novelties[column]
        for row in range(n_rows):
            value, at = cells[row], places[row]
            if value != value:
                continue
            if spread == 0 and knots[at] != value:
                rarities[row, column] = novelty
                continue
            codes[column, row], rarities[row, column] = states[at], known_rarities[at]
            beyond = max(lowest - value, value - highest)
            if beyond > 0:
                rarities[row, column] += novelty * math.log1p(min(beyond / spread, 1e9))
    return codes, rarities

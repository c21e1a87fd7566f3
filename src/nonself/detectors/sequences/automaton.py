"""The prefix trees of self's windows, linked into an automaton (Elberfeld and Textor 2011).

A node is a string of up to `r` symbols that occurs in self. Its link is the same string without
its first symbol, so one pass over a sequence finds the longest known string that ends at each
position. Where position matters, each has a tree of its own, and links lead to the next tree.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nonself.detectors.sequences.symbols import Sequences
from nonself.kernels.compiling import inner_kernel, kernel
from nonself.persist.archive import Saved, Storable, require

MAX_R = 64

_LANES = 64
_MEMO_BITS = 16
_MOST_BINS, _MOST_STEPS = 1 << 27, 1 << 23
_ROWS_AT_ONCE = 32
_STEP = np.dtype([("node", np.int32), ("cost", np.float32)], align=True)

Tree = tuple[np.ndarray, np.ndarray, np.ndarray, int]  # children, symbols, links, and the roots


class Nodes(NamedTuple):
    """Arrays with an entry for each node. The roots come first, then each depth in turn."""

    parents: np.ndarray
    symbols: np.ndarray
    links: np.ndarray
    depths: np.ndarray
    ends: np.ndarray  # the position after the node's last symbol
    children: np.ndarray  # those of node n are from children[n] to children[n + 1]
    levels: list[slice]


class Automaton(Storable):
    """Every string of up to `r` symbols in `own`: at each of `length` positions, or anywhere.

    `r` is lowered to the first size at which there are more than `enough` distinct strings.

    Attributes
    ----------
    keys : for each node but the roots, `parent * n_symbols + symbol`, rising
    counts : how often each of those nodes occurs
    """

    _saved = Saved("automaton", "n_symbols r n_roots keys counts")

    def __init__(
        self, own: Sequences, n_symbols: int, r: int, length: int = 0, enough: float = np.inf
    ) -> None:
        self.n_symbols, self.r, self.n_roots = n_symbols, r, length + 1
        # For each place where a string starts, its node is `numbers[places[start]]`.
        places = own.positions() if length else np.zeros(len(own.codes), np.int32)
        numbers, keys, counts, n_nodes = np.arange(self.n_roots), [], [], self.n_roots
        for depth in range(r):
            # No sort is needed while the keys are dense.
            is_dense = n_nodes * n_symbols <= min(8 * len(places), _MOST_BINS)
            bins = np.zeros(n_nodes * n_symbols * is_dense, np.int32)
            places = places.astype(np.int32 if is_dense else np.int64, copy=False)
            n_left = _lengthen(places, numbers, own.codes, own.bounds, depth, n_symbols, bins)
            level, seen, places, numbers = _tally(places[:n_left], bins)
            numbers, n_nodes = numbers + n_nodes, n_nodes + len(level)
            keys.append(level)
            counts.append(seen)
            if len(level) > enough:
                self.r = depth + 1
                break
        self.keys, self.counts = np.concatenate(keys), np.concatenate(counts)

    @property
    def nodes(self) -> Nodes:
        return self._nodes

    @cached_property
    def _nodes(self) -> Nodes:
        roots = np.arange(self.n_roots)
        parents, symbols = (np.append(roots, part) for part in divmod(self.keys, self.n_symbols))
        children = self.n_roots + parents[self.n_roots :].searchsorted(np.arange(len(parents) + 1))
        edges = [self.n_roots]
        for _ in range(self.r):
            edges.append(children[edges[-1]])
        require(edges[-1] == len(parents), "depth")
        levels = [slice(*pair) for pair in pairwise(edges)]
        links, ends = parents.copy(), parents.copy()
        links[roots] = np.minimum(roots + 1, self.n_roots - 1)
        depths = np.zeros(len(parents), dtype=np.uint8)
        for depth, level in enumerate(levels, 1):
            depths[level], ends[level] = depth, ends[parents[level]] + 1
            links[level] = links[parents[level]]
            if depth > 1:
                wanted = links[level] * self.n_symbols + symbols[level]
                found = self.keys.searchsorted(wanted)
                require((self.keys[found] == wanted).all(), "links")
                links[level] = self.n_roots + found
        return Nodes(parents, symbols, links, depths, ends, children, levels)

    def walk(
        self,
        sequences: Sequences,
        arrival: np.ndarray | None = None,
        retreat: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The node reached after each symbol, and the step's cost.

        A step pays `retreat` for each node that it leaves by a link, and `arrival` where it ends.
        """
        prices = (self._free if price is None else price for price in (arrival, retreat))
        return _walk(sequences.codes, sequences.bounds, self._tree, self.n_symbols, *prices)

    def step_table(self, arrival: np.ndarray, retreat: np.ndarray) -> np.ndarray | None:
        """Every step of `walk`, for `follow`, unless they are too many.

        The deepest nodes are left at once by their links, so `retreat` must be zero for them.
        """
        shape = self.nodes.levels[-1].start, self.n_symbols + 1
        if shape[0] * shape[1] > _MOST_STEPS:
            return None
        steps = np.empty(shape, _STEP)
        _tabulate(self._tree, arrival, retreat, steps)
        return steps

    def count_survivors(self, strings: np.ndarray) -> np.ndarray:
        """For each row, the strings that share no r-window at any position with it or with self."""
        length, nodes = strings.shape[1], self.nodes
        rows = Sequences(strings.ravel(), np.arange(len(strings) + 1) * length)
        states = self.walk(rows)[0].reshape(strings.shape)
        # Past 64 bits, the same steps run uncompiled on Python's integers.
        fits = self.n_symbols**length < 1 << 63
        count, dtype = (_count, np.int64) if fits else (_count.py_func, object)  # type: ignore[attr-defined]
        order, layers, slots = self._layers
        lanes = max(1, min(_LANES, len(strings)))
        tables = np.zeros((2, slots.max() + 1, lanes), dtype)
        tails, survivors = np.zeros((lanes, self.r), dtype), np.zeros(len(strings), dtype)
        tree = nodes.parents, nodes.links, nodes.depths, order, layers, slots
        count(strings, states, self.n_symbols, *tree, tables, tails, survivors)
        return survivors

    def shortest_absent(self) -> Iterator[tuple[int, list[int]]]:
        """The position and symbols of each string that self lacks, though it has all its parts."""
        nodes = self.nodes

        def following(node: int) -> np.ndarray:
            return nodes.symbols[nodes.children[node] : nodes.children[node + 1]]

        for node in range(nodes.levels[-1].start):
            if 1 < self.n_roots <= nodes.ends[node] + 1:
                continue
            is_root, string, root = node < self.n_roots, list[int](), node
            possible = np.arange(self.n_symbols) if is_root else following(nodes.links[node])
            while root >= self.n_roots:
                string, root = [nodes.symbols[root], *string], nodes.parents[root]
            for symbol in np.setdiff1d(possible, following(node), assume_unique=True):
                yield int(root), [*string, symbol]

    @property
    def _tree(self) -> Tree:
        return self.nodes.children, self.nodes.symbols, self.nodes.links, self.n_roots

    @cached_property
    def _free(self) -> np.ndarray:
        return np.zeros(len(self.nodes.links), dtype=np.float32)

    @cached_property
    def _layers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes by end position, deepest first; where each position starts; each one's rank."""
        ends = self.nodes.ends
        order = np.lexsort((-self.nodes.depths.astype(np.intp), ends))
        layers = ends[order].searchsorted(np.arange(self.n_roots + 1))
        return order, layers, np.argsort(order) - layers[ends]

    def _check_state(self) -> None:
        require(1 <= self.r <= MAX_R and self.n_symbols > 0 and self.n_roots > 0, "sizes")
        require(self.keys.dtype == np.int64 and self.keys.ndim == 1, "keys")
        require(self.counts.shape == self.keys.shape and (self.counts > 0).all(), "counts")
        require((np.diff(self.keys, prepend=-1) > 0).all(), "keys")
        ends = self.nodes.ends
        require(self.n_roots == 1 or ends.max() < self.n_roots, "positions")


def _tally(keys: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys and their counts. Each key's rank among them is `ranks[places]`."""
    if not len(bins):
        distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return distinct, counts, places, np.arange(len(distinct))
    distinct = np.flatnonzero(bins)
    return distinct, bins[distinct].astype(np.intp), keys, np.cumsum(bins > 0) - 1


@kernel
def _lengthen(
    places: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    bounds: np.ndarray,
    depth: int,
    n_symbols: int,
    bins: np.ndarray,
) -> int:
    """Turn `places` into the keys of strings one symbol longer, and give how many have room.

    The keys are counted in `bins`, if there are any.
    """
    old = new = 0
    for row in range(len(bounds) - 1):
        following = codes[bounds[row] : bounds[row + 1]][depth:]
        before, after = places[old:], places[new:]
        for at in range(len(following)):
            after[at] = numbers[np.uintp(before[at])] * n_symbols + following[at]
        for at in range(len(following) if len(bins) else 0):
            bins[np.uintp(after[at])] += 1
        old += len(following) + (0 < depth <= bounds[row + 1] - bounds[row])
        new += len(following)
    return new


@inner_kernel
def _step(node: int, symbol: int, tree: Tree, retreat: np.ndarray) -> tuple[int, np.float32]:
    """The node that `symbol` leads to, and what the links on the way cost."""
    children, symbols, links, n_roots = tree
    cost = np.float32(0)
    while True:
        child, n_left = children[node], children[node + 1] - children[node]
        while n_left > 1:
            half = n_left >> 1
            child += half * (symbols[child + half] <= symbol)
            n_left -= half
        if n_left and symbols[child] == symbol:
            return child, cost
        cost += retreat[node]
        if node < n_roots:
            return links[node], cost
        node = links[node]


@kernel
def _tabulate(tree: Tree, arrival: np.ndarray, retreat: np.ndarray, steps: np.ndarray) -> None:
    links = tree[2]
    for node in range(len(steps)):
        for symbol in range(steps.shape[1]):
            reached, cost = _step(node, symbol, tree, retreat)
            step = steps[node, symbol]
            step["cost"] = cost + arrival[reached]
            step["node"] = reached if reached < len(steps) else links[reached]


@kernel
def follow(steps: np.ndarray, codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The cost of each symbol by a `step_table`. Several rows wait for memory at once."""
    costs, nodes = np.empty(len(codes), np.float32), np.empty(_ROWS_AT_ONCE, np.uint32)
    places, ends = np.empty(_ROWS_AT_ONCE, np.uintp), np.empty(_ROWS_AT_ONCE, np.uintp)
    row = n_lanes = 0
    while n_lanes or row < len(bounds) - 1:
        while n_lanes < _ROWS_AT_ONCE and row < len(bounds) - 1:
            nodes[n_lanes], places[n_lanes], ends[n_lanes] = 0, bounds[row], bounds[row + 1]
            row, n_lanes = row + 1, n_lanes + 1
        shortest = np.uintp(len(codes))
        for lane in range(n_lanes):
            shortest = min(shortest, ends[lane] - places[lane])
        for ahead in range(shortest):
            for lane in range(n_lanes):
                at = places[lane] + ahead
                step = steps[nodes[lane], np.uint32(codes[at])]
                nodes[lane], costs[at] = step["node"], step["cost"]
        n_lanes, n_used = 0, n_lanes
        for lane in range(n_used):
            at, end = places[lane] + shortest, ends[lane]
            nodes[n_lanes], places[n_lanes], ends[n_lanes] = nodes[lane], at, end
            n_lanes += at < end
    return costs


@kernel
def _walk(
    codes: np.ndarray,
    bounds: np.ndarray,
    tree: Tree,
    n_symbols: int,
    arrival: np.ndarray,
    retreat: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    states, costs = np.empty(len(codes), np.int32), np.empty(len(codes), np.float32)
    # Most steps recur, so the latest are remembered.
    size = 1 << min(_MEMO_BITS, int(np.log2(len(codes) + 1)))
    known, reached, paid = np.full(size, -1), np.empty(size, np.int32), np.empty(size, np.float32)
    for row in range(len(bounds) - 1):
        node = 0
        for at in range(bounds[row], bounds[row + 1]):
            symbol = codes[at]
            key = node * (n_symbols + 2) + symbol
            slot = np.uintp(key & (size - 1))
            if known[slot] != key:
                node, cost = _step(node, symbol, tree, retreat)
                known[slot], reached[slot], paid[slot] = key, node, cost + arrival[node]
            node = reached[slot]
            states[at], costs[at] = node, paid[slot]
    return states, costs


@kernel
def _count(
    strings: np.ndarray,
    states: np.ndarray,
    n_symbols: int,
    parents: np.ndarray,
    links: np.ndarray,
    depths: np.ndarray,
    order: np.ndarray,
    layers: np.ndarray,
    slots: np.ndarray,
    tables: np.ndarray,
    tails: np.ndarray,
    survivors: np.ndarray,
) -> None:
    """Grow all candidate detectors a symbol at a time, for a lane of strings at once.

    A table counts the living candidates that end in each node, and `tails` those that end in the
    string's own last symbols. A window kills the candidates that complete it, and links carry
    that loss to each of its suffixes.
    """
    r = tails.shape[1]
    for first in range(0, len(strings), len(tails)):
        used = min(len(tails), len(strings) - first)
        for lane in range(used):
            tables[0, 0, lane] = 1
            for depth in range(r):
                tails[lane, depth] = 0 if depth else 1
        for end in range(1, strings.shape[1] + 1):
            before, now = tables[1 - end % 2], tables[end % 2]
            for slot in range(layers[end + 1] - layers[end]):
                for lane in range(used):
                    now[slot, lane] = 0
            for lane in range(used):
                state = states[first + lane, end - 1]
                if depths[state] < r and strings[first + lane, end - 1] < n_symbols:
                    now[slots[state], lane] = tails[lane, r - 1]
            for node in order[layers[end] : layers[end + 1] - 1]:
                slot, parent, link = slots[node], slots[parents[node]], slots[links[node]]
                if depths[node] == r:
                    for lane in range(used):
                        now[link, lane] += before[parent, lane]
                else:
                    for lane in range(used):
                        now[link, lane] += now[slot, lane]
                    for lane in range(used):
                        now[slot, lane] = before[parent, lane] - now[slot, lane]
            root = slots[end]
            for lane in range(used):
                now[root, lane] = n_symbols * before[slots[end - 1], lane] - now[root, lane]
                state, killed = states[first + lane, end - 1], tails[lane, r - 1]
                is_known = strings[first + lane, end - 1] < n_symbols
                for depth in range(r - 1, -1, -1):
                    if depths[state] > depth:
                        state = links[state]
                    if depths[state] == depth:
                        tails[lane, depth] = now[slots[state], lane]
                    else:
                        tails[lane, depth] = tails[lane, depth - 1] - killed if is_known else 0
        for lane in range(used):
            survivors[first + lane] = tails[lane, 0]

"""The four rules by which a detector matches a sequence."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.detectors.censoring import censor
from nonself.detectors.sequences.automaton import Automaton, follow
from nonself.detectors.sequences.symbols import Sequences
from nonself.kernels.affinity import HAMMING, nearest, pairwise
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, Storable, require

MAX_LENGTH = 1_000

_ESCAPE = 2.0  # the weight of the shorter context, for each distinct symbol seen after the longer
_RARITY_FORGIVEN = 0.75
_MANY_SYMBOLS = 500_000  # fewer do not repay a table of steps


class SymbolEvidence(NamedTuple):
    """For each symbol: its part in the score, and the length of the foreign string ending there."""

    costs: np.ndarray
    reaches: np.ndarray


class MatchingRule(Storable):
    _saved = Saved(None)

    r: int
    n_symbols: int
    length: int | None = None  # of a detector, where it has a position

    @property
    def n_detectors(self) -> int:
        raise NotImplementedError

    def costs(self, sequences: Sequences) -> tuple[Sequences, int]:
        """A run of costs for each sequence, and how many symbols each cost stands for."""
        raise NotImplementedError

    def counts(self, sequences: Sequences) -> np.ndarray:
        """How many detectors match each sequence."""
        raise NotImplementedError

    def evidence(self, sequences: Sequences) -> SymbolEvidence:
        raise NotImplementedError

    def patterns(self) -> Iterator[tuple[int, list[int]]]:
        """Positions and strings that stand for the detectors."""
        raise NotImplementedError


class WindowRule(MatchingRule):
    """A detector is any `r` symbols that self never has in a row, and matches anywhere."""

    _saved = Saved("window-rule", "automaton")

    def __init__(self, own: Sequences, n_symbols: int, r: int, enough: float = np.inf) -> None:
        self.automaton = Automaton(own, n_symbols, r, enough=enough)
        self._rebuild()

    def _rebuild(self) -> None:
        self.r, self.n_symbols = self.automaton.r, self.automaton.n_symbols

    @property
    def n_detectors(self) -> int:
        return self.automaton.n_symbols**self.r - int(np.sum(self.automaton.nodes.depths == self.r))

    def costs(self, sequences: Sequences) -> tuple[Sequences, int]:
        if len(sequences.codes) >= _MANY_SYMBOLS and self._steps is not None:
            costs = follow(self._steps, sequences.codes, sequences.bounds)
        else:
            costs = self.automaton.walk(sequences, *self._prices)[1]
        return Sequences(costs, sequences.bounds), 1

    def counts(self, sequences: Sequences) -> np.ndarray:
        depths = self.automaton.nodes.depths[self.automaton.walk(sequences)[0]]
        return sequences.sums(depths < self.r) - np.minimum(sequences.lengths, self.r - 1)

    def evidence(self, sequences: Sequences) -> SymbolEvidence:
        states, costs = self.automaton.walk(sequences, *self._prices)
        depths = self.automaton.nodes.depths[states]
        return SymbolEvidence(costs, _shortest_foreign(depths, sequences.positions() == 0, self.r))

    def patterns(self) -> Iterator[tuple[int, list[int]]]:
        return self.automaton.shortest_absent()

    @cached_property
    def _steps(self) -> np.ndarray | None:
        return self.automaton.step_table(*self._prices)

    @cached_property
    def _prices(self) -> tuple[np.ndarray, np.ndarray]:
        """The surprise of each step: Witten-Bell smoothing of Kneser-Ney counts."""
        nodes = self.automaton.nodes
        size, deepest = len(nodes.links), nodes.levels[-1]
        counts = np.maximum(np.bincount(nodes.links[nodes.levels[0].stop :], minlength=size), 1)
        counts[deepest] = self.automaton.counts[deepest.start - 1 :]
        escapes = _ESCAPE * np.diff(nodes.children)
        totals = np.bincount(nodes.parents[1:], counts[1:], minlength=size) + escapes
        chances, alone = np.full(size, 1 / (nodes.levels[0].stop)), np.ones(size)
        for level in nodes.levels:
            parents, links = nodes.parents[level], nodes.links[level]
            chances[level] = (counts[level] + escapes[parents] * chances[links]) / totals[parents]
            alone[level] = chances[level] if level == nodes.levels[0] else alone[links]
        arrival = _RARITY_FORGIVEN * np.log(alone) - np.log(chances)
        retreat = np.log(np.divide(totals, escapes, out=np.ones(size), where=escapes > 0))
        return arrival.astype(np.float32), retreat.astype(np.float32)

    def _check_state(self) -> None:
        require(self.automaton.n_roots == 1, "automaton")


class _PieceRule(MatchingRule):
    """Detectors of one `length`, which meet a longer sequence a piece at a time.

    Pieces are rows of a matrix. A short one is padded with `n_symbols + 1`, which matches nothing.
    """

    _saved = Saved(None, "n_symbols r length")

    length: int

    def _count(self, pieces: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _reaches(self, pieces: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _cost(self, pieces: np.ndarray) -> np.ndarray:
        counts, unseen = self._count(pieces), (pieces == self.n_symbols).sum(axis=1)
        logs = np.log1p(counts) if counts.dtype != object else [math.log(n + 1) for n in counts]
        # No detector can hold an unseen symbol, so such a piece ranks above any count.
        return np.where(unseen, math.log(self.n_detectors + 1) + unseen, logs)

    def costs(self, sequences: Sequences) -> tuple[Sequences, int]:
        pieces, starts = self._cut(sequences, self._stride)
        return Sequences(self._cost(pieces), starts.bounds), self._stride

    def counts(self, sequences: Sequences) -> np.ndarray:
        pieces, starts = self._cut(sequences, self._stride)
        sums = starts.sums(self._count(pieces).astype(object))
        return sums.astype(np.int64) if sums.max(initial=0) < 1 << 63 else sums

    def evidence(self, sequences: Sequences) -> SymbolEvidence:
        pieces, starts = self._cut(sequences, self._stride)
        costs = self._cost(pieces)
        unseen, real = pieces == self.n_symbols, pieces <= self.n_symbols
        reaches = np.where(unseen, 1, self._reaches(pieces)) * (costs > 0)[:, None] * real
        rows, columns = np.nonzero(reaches)
        found = SymbolEvidence(
            np.zeros(len(sequences.codes)), np.zeros(len(sequences.codes), np.intp)
        )
        at = starts.codes[rows] + columns
        np.maximum.at(found.reaches, at, reaches[rows, columns])
        np.add.at(found.costs, at, costs[rows] / np.bincount(rows)[rows])
        return found

    @property
    def _stride(self) -> int:
        return self.length - self.r + 1  # so that every r-window lies whole in some piece

    def _cut(self, sequences: Sequences, stride: int) -> tuple[np.ndarray, Sequences]:
        """The pieces, and for each sequence the flat positions at which its pieces start."""
        lengths = sequences.lengths
        spare = np.maximum(lengths - self.length, 0)
        counts = 1 + -(-spare // stride)
        if (lengths == self.length).all():
            starts = Sequences.of_lengths(sequences.bounds[:-1], counts)
            return sequences.codes.reshape(-1, self.length), starts
        owners = np.arange(len(lengths)).repeat(counts)
        within = np.minimum(
            stride * Sequences.of_lengths(owners, counts).positions(), spare[owners]
        )
        starts = Sequences.of_lengths(sequences.bounds[owners] + within, counts)
        padded = np.pad(sequences.codes, (0, self.length))
        pieces = np.lib.stride_tricks.sliding_window_view(padded, self.length)[starts.codes]
        short = np.flatnonzero(lengths[owners] < self.length)
        past_end = np.arange(self.length) >= lengths[owners[short], None]
        pieces[short] = np.where(past_end, self.n_symbols + 1, pieces[short])
        return pieces, starts

    def _self_pieces(self, own: Sequences) -> np.ndarray:
        return _distinct(self._cut(own, 1)[0])[0]

    def _check_state(self) -> None:
        require(1 <= self.r <= self.length <= MAX_LENGTH, "length")


class ChunkRule(_PieceRule):
    """A detector is `r` symbols and a position, and matches a string that has them there."""

    _saved = Saved("chunk-rule", "automaton")

    def __init__(self, own: Sequences, n_symbols: int, r: int | None, length: int) -> None:
        self.n_symbols, self.length = n_symbols, length
        pieces = self._self_pieces(own)
        self.r = r or min(length, max(2, roomy_r(n_symbols, 10 * len(pieces))))
        real = pieces < n_symbols
        strings = Sequences.of_lengths(pieces[real], real.sum(axis=1))
        self.automaton = Automaton(strings, n_symbols, self.r, length)

    @property
    def n_detectors(self) -> int:
        n_own = int(np.sum(self.automaton.nodes.depths == self.r))
        return self._stride * self.n_symbols**self.r - n_own

    def patterns(self) -> Iterator[tuple[int, list[int]]]:
        return self.automaton.shortest_absent()

    def _depths(self, pieces: np.ndarray) -> np.ndarray:
        rows = Sequences(pieces.ravel(), np.arange(len(pieces) + 1) * self.length)
        return self.automaton.nodes.depths.take(self.automaton.walk(rows)[0]).reshape(pieces.shape)

    def _count(self, pieces: np.ndarray) -> np.ndarray:
        foreign = (self._depths(pieces) < self.r) & (pieces <= self.n_symbols)
        return np.count_nonzero(foreign[:, self.r - 1 :], axis=1)

    def _reaches(self, pieces: np.ndarray) -> np.ndarray:
        is_first = np.arange(pieces.size) % self.length == 0
        reaches = _shortest_foreign(self._depths(pieces).ravel(), is_first, self.r)
        return reaches.reshape(pieces.shape)

    def _check_state(self) -> None:
        super()._check_state()
        sizes = self.automaton.r, self.automaton.n_symbols, self.automaton.n_roots - 1
        require(sizes == (self.r, self.n_symbols, self.length), "automaton")


class ContiguousRule(ChunkRule):
    """A detector is a whole string, and matches one that agrees on `r` adjacent positions."""

    _saved = Saved("contiguous-rule")

    @property
    def n_detectors(self) -> int:
        return self._n_survivors

    @cached_property
    def _n_survivors(self) -> int:
        blank = np.full((1, self.length), self.n_symbols + 1, dtype=np.int32)
        return int(self.automaton.count_survivors(blank)[0])

    def _count(self, pieces: np.ndarray) -> np.ndarray:
        distinct, places = _distinct(pieces)
        return (self.n_detectors - self.automaton.count_survivors(distinct))[places]


class HammingRule(_PieceRule):
    """A detector is a whole string, and matches one that agrees on any `r` positions."""

    _saved = Saved("hamming-rule", "detectors")

    def __init__(
        self,
        own: Sequences,
        n_symbols: int,
        r: int | None,
        length: int,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        from scipy.special import bdtrc

        self.n_symbols, self.length = n_symbols, length
        pieces = self._self_pieces(own).astype(np.float32)
        # The loosest match that a twentieth of the candidates would survive, were self random.
        too_loose = len(pieces) * bdtrc(np.arange(length - 1), length, 1 / n_symbols) > 3
        self.r = r or 1 + int(too_loose.sum())
        if n_symbols**length <= count:
            every = np.array(list(itertools.product(range(n_symbols), repeat=length)))
            kept = every[nearest(every, pieces, order=HAMMING)[0][:, 0] > length - self.r]
        else:

            def draw(size: int) -> np.ndarray:
                return rng.integers(n_symbols, size=(size, length))

            kept = censor(draw, pieces, count, length - self.r, HAMMING).points
        self.detectors = np.unique(kept.astype(np.int32), axis=0)

    @property
    def n_detectors(self) -> int:
        return len(self.detectors)

    def patterns(self) -> Iterator[tuple[int, list[int]]]:
        return ((0, detector.tolist()) for detector in self.detectors)

    def _count(self, pieces: np.ndarray) -> np.ndarray:
        distinct, places = _distinct(pieces)
        detectors = self.detectors.astype(np.float32)

        def count(block: np.ndarray) -> np.ndarray:
            return np.sum(pairwise(block, detectors, HAMMING) <= self.length - self.r, axis=1)

        return map_blocks(count, distinct, block_cells=0)[places]

    def _reaches(self, pieces: np.ndarray) -> np.ndarray:
        lengths = (pieces <= self.n_symbols).sum(axis=1, keepdims=True)
        return np.where(np.arange(1, self.length + 1) == lengths, lengths, 0)

    def _check_state(self) -> None:
        super()._check_state()
        require(self.detectors.shape[1:] == (self.length,), "detectors")


def roomy_r(n_symbols: int, n_windows: int) -> int:
    """The least `r`, up to 16, at which there are `n_windows` possible windows."""
    return next((r for r in range(1, 16) if n_symbols**r >= n_windows), 16)


def usual_length(lengths: np.ndarray, n_symbols: int, r: int | None) -> int:
    """The training strings' one length, or else 10; less where counts would pass 64 bits."""
    longest, countable = int(lengths.max()), int(62.9 / math.log2(max(n_symbols, 2)))
    if r and r > longest:
        raise InputError(f"r is {r}, but the longest training sequence has {longest} symbols.")
    is_fixed = lengths.min() == longest <= countable
    return longest if is_fixed else max(r or 1, min(10, longest, countable))


def _shortest_foreign(depths: np.ndarray, is_first: np.ndarray, r: int) -> np.ndarray:
    """At each position, the length of the unknown string that ends there and has known parts."""
    grown = np.minimum(np.where(is_first, 0, np.roll(depths, 1)) + 1, r)
    return np.where(depths < grown, depths + 1, 0)


def _distinct(pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and each row's place among them."""
    base = int(pieces.max(initial=0)) + 1
    if base ** pieces.shape[1] < 1 << 63:
        keys = pieces @ base ** np.arange(pieces.shape[1])
    else:
        keys = np.ascontiguousarray(pieces).view(f"V{pieces[0].nbytes}")[:, 0]
    distinct, places = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct), dtype=np.intp)
    examples[places] = np.arange(len(places))
    return pieces[examples], places

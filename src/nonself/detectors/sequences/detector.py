"""Negative selection on strings and token lists."""

import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nonself.base.detector import BaseDetector
from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice, check_count, is_auto
from nonself.detectors.sequences.automaton import MAX_R
from nonself.detectors.sequences.matching import (
    MAX_LENGTH,
    ChunkRule,
    ContiguousRule,
    HammingRule,
    MatchingRule,
    WindowRule,
    roomy_r,
    usual_length,
)
from nonself.detectors.sequences.symbols import Alphabet, Sequences, read_rows
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require
from nonself.stats.folds import Arrangement, at_random

_BLOCK_SYMBOLS = 1 << 20
_SHOWN = 60
_ENOUGH_WINDOWS = 500_000
MAX_SYMBOLS = 250_000_000  # a fit takes about 20 bytes for each, and more with many tokens


class Stretch(NamedTuple):
    """The foreign part `[start:stop]` of a sequence. `share` is its part of the blame."""

    start: int
    stop: int
    text: str
    share: float

    def __str__(self) -> str:
        text = self.text if len(self.text) <= _SHOWN else f"{self.text[:_SHOWN]}..."
        last = f" to {self.stop}" if self.stop > self.start + 1 else ""
        return f"'{text}' at {self.start + 1}{last}" if self.stop else "the sequence is empty"


class SequenceDetector(BaseDetector):
    """Flag sequences that hold stretches foreign to the normal ones.

    `X` is a list, array or series of strings or of token lists, or a table with such a column.

    Parameters
    ----------
    matching : how a detector matches. "window": `r` symbols in a row, anywhere; the score is how
        surprising each symbol is after those before it. "r-chunk": `r` symbols at one position.
        "r-contiguous": a whole string that agrees on `r` adjacent positions. "hamming": one that
        agrees on any `r`. These three score log(1 + the number of detectors that match).
    r : "auto" is the least at which self leaves room for detectors, and 4 or more for "window",
        unless a smaller one already gives 500,000 distinct windows
    length : of a detector, for all rules but "window". Longer sequences are met in overlapping
        pieces. "auto" is the training strings' length if they share one, and otherwise 10.
    frame : a sequence scores the mean over its worst stretch of this many symbols; None for all
    n_detectors : for "hamming", how many to draw. The other rules count every possible detector.
    tokens : whether strings are tokens separated by spaces, commas, semicolons or bars, rather
        than characters. "auto" says so if they hold several words, which keep recurring.
    alphabet : symbols that detectors may hold besides those of the training sequences
    column : the column that holds the sequences, if the table has several
    false_alarm_rate : the share of normal sequences that `predict` may flag

    Attributes
    ----------
    r_, n_detectors_ : the `r` in force, and the exact number of detectors
    alphabet_.symbols : the symbols
    """

    _saved = Saved("sequence-detector", "column_ alphabet_ rule_", optional="identifiers_")

    identifiers_: Sequence[str] = ()

    def __init__(
        self,
        matching: str = "window",
        r: int | str = "auto",
        *,
        length: int | str = "auto",
        frame: int | None = 20,
        n_detectors: int = 10_000,
        tokens: bool | str = "auto",
        alphabet: Any = (),
        column: str | None = None,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.matching = matching
        self.r = r
        self.length = length
        self.frame = frame
        self.n_detectors = n_detectors
        self.tokens = tokens
        self.alphabet = alphabet
        self.column = column
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def r_(self) -> int:
        return self.rule_.r

    @property
    def n_detectors_(self) -> int:
        return self.rule_.n_detectors

    @property
    def roles_(self) -> dict[str, str]:
        """The column that holds the sequences, if it has a name, and those that name the rows."""
        self._require_fitted()
        named = {} if self.column_ is None else {self.column_: "sequence"}
        return named | dict.fromkeys(self.identifiers_, "identifier")

    def remember_identifiers(self, names: Sequence[str]) -> None:
        """Note the table's columns that name its rows, for commands to show beside verdicts."""
        self.identifiers_ = list(names)

    def match(self, X: Any) -> np.ndarray:
        """The textbook verdict: True if a detector matches, or a symbol was never seen."""
        sequences = self._read(X)
        return sequences.sums(self.rule_.evidence(sequences).reaches) > 0

    def detector_counts(self, X: Any) -> np.ndarray:
        """How many detectors match each sequence, exactly, summed over its windows or pieces."""
        sequences = self._read(X)
        return self.rule_.counts(sequences)

    def symbol_scores(self, X: Any) -> list[np.ndarray]:
        """For each sequence, how foreign each of its symbols is."""
        sequences = self._read(X)
        return np.split(self.rule_.evidence(sequences).costs, sequences.bounds[1:])[:-1]

    def detector_table(self, most: int = 1_000) -> list[dict[str, Any]]:
        """The shortest strings that self lacks, which stand for every detector that holds them.

        For "hamming" these are the detectors themselves. `position` is None for "window".
        """
        self._require_fitted()
        anywhere = isinstance(self.rule_, WindowRule)
        return [
            {"position": None if anywhere else position, "pattern": self.alphabet_.decode(codes)}
            for position, codes in islice(self.rule_.patterns(), most)
        ]

    def _learn_columns(self, X: Any) -> Any:
        self.__dict__.pop("calibration_", None)
        if not is_auto(self.tokens) and not isinstance(self.tokens, bool):
            raise InputError(f'tokens must be True, False or "auto", not {self.tokens!r}.')
        rows, self.column_ = read_rows(X, self.column)
        self.alphabet_ = Alphabet(rows, self.tokens, self.alphabet)
        sequences = self.alphabet_.encode(rows)
        if len(sequences.codes) > MAX_SYMBOLS:
            raise InputError(
                f"The sequences hold {len(sequences.codes):,} symbols, and a fit takes at most "
                f"{MAX_SYMBOLS:,}. Fit on a sample of them."
            )
        return sequences

    def _read(self, X: Any) -> Any:
        self._require_fitted()
        return self.alphabet_.encode(read_rows(X, self.column_)[0])

    def _fit_and_score_unseen(self, values: Any, rng: np.random.Generator) -> np.ndarray:
        # All of self settles the automatic sizes, and every fold draws the same candidates.
        self._seed = int(rng.integers(1 << 62))
        rule = self._learn_rule(values, *self._sizes())
        self._settled = rule.r, rule.length
        scores = super()._fit_and_score_unseen(values, rng)
        self.rule_: MatchingRule = rule
        if not rule.n_detectors and not isinstance(rule, WindowRule):
            warnings.warn(f"Every detector matches self at r={rule.r}. Raise r.", stacklevel=2)
        return scores

    def _arrange(self, values: Any, rng: np.random.Generator) -> Arrangement:
        return at_random(len(values), rng)

    def _fit(self, values: Any, rng: np.random.Generator) -> None:
        self.rule_ = self._learn_rule(values, *self._settled)

    def _sizes(self) -> tuple[int | None, int | None]:
        if self.frame is not None:
            check_count("frame", self.frame)
        check_count("n_detectors", self.n_detectors)
        sizes = []
        for name, value, most in ("r", self.r, MAX_R), ("length", self.length, MAX_LENGTH):
            if not is_auto(value):
                check_count(name, value)
                if int(value) > most:
                    raise InputError(f"{name} can be at most {most:,}, not {value}.")
            sizes.append(None if is_auto(value) else int(value))
        return sizes[0], sizes[1]

    def _learn_rule(self, own: Sequences, r: int | None, length: int | None) -> MatchingRule:
        matching = self.matching
        matching = f"r-{matching}" if matching in ("chunk", "contiguous") else matching
        check_choice("matching", matching, ("window", "r-chunk", "r-contiguous", "hamming"))
        n_symbols = len(self.alphabet_.symbols)
        if matching == "window":
            if r:
                return WindowRule(own, n_symbols, r)
            roomy = int(np.clip(own.lengths.max(), 1, max(4, roomy_r(n_symbols, len(own.codes)))))
            return WindowRule(own, n_symbols, roomy, _ENOUGH_WINDOWS)
        length = length or usual_length(own.lengths, n_symbols, r)
        if r and r > length:
            raise InputError(f"r cannot be {r} in detectors of length {length}.")
        if matching == "hamming":
            rng = np.random.default_rng(self._seed)
            return HammingRule(own, n_symbols, r, length, self.n_detectors, rng)
        return (ChunkRule if matching == "r-chunk" else ContiguousRule)(own, n_symbols, r, length)

    def _score(self, values: Any) -> np.ndarray:
        def oddness(rows: np.ndarray) -> np.ndarray:
            block = values.between(rows[0], rows[-1] + 1) if len(rows) else values
            costs, stride = self.rule_.costs(block)
            frame = max(1, self.frame // stride) if self.frame else len(costs.codes)
            return _worst_means(costs.codes, costs.bounds, int(frame))

        n_rows = _BLOCK_SYMBOLS * len(values) // (len(values.codes) + 1)
        return map_blocks(oddness, np.arange(len(values)), self.n_jobs, n_rows)

    def _reasons(self, X: Any, values: Any, rows: np.ndarray, top: int) -> list[list[Any]]:
        if not len(rows):
            return []
        given, chosen = read_rows(X, self.column_)[0], values[rows]
        costs, reaches = self.rule_.evidence(chosen)
        owners, starts, stops, blame = _stretches(costs, reaches, chosen.bounds, self.r_)
        shares = blame / np.maximum(np.bincount(owners, blame)[owners], 1e-300)
        order = np.lexsort((-shares, owners))
        order = order[np.arange(len(order)) - owners.searchsorted(owners) < top]
        found: list[list[Stretch]] = [[] if n else [Stretch(0, 0, "", 1.0)] for n in chosen.lengths]
        lines = (column[order].tolist() for column in (owners, starts, stops, shares))
        for owner, start, stop, share in zip(*lines, strict=True):
            text = self.alphabet_.excerpt(given[rows[owner]], start, stop)
            found[owner].append(Stretch(start, stop, text, share))
        return found

    def _check_state(self) -> None:
        require(self.rule_.n_symbols == len(self.alphabet_.symbols), "alphabet")
        self._sizes()


@kernel
def _worst_means(costs: np.ndarray, bounds: np.ndarray, frame: int) -> np.ndarray:
    means = np.zeros(len(bounds) - 1)
    for row in range(len(means)):
        run = costs[bounds[row] : bounds[row + 1]]
        size, total = min(frame, len(run)), 0.0
        for at in range(size):
            total += run[at]
        worst = total
        for at in range(size, len(run)):
            total += np.float64(run[at]) - run[at - size]
            worst = max(worst, total)
        means[row] = worst / max(size, 1)
    return means


@kernel
def _stretches(
    costs: np.ndarray, reaches: np.ndarray, bounds: np.ndarray, r: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Join foreign strings that touch. A sequence with none gives its costliest window."""
    room = np.count_nonzero(reaches) + len(bounds)
    found, blame, count = np.empty((3, room), dtype=np.intp), np.zeros(room), 0
    for row in range(len(bounds) - 1):
        first, earlier, peak = bounds[row], count, bounds[row]
        for at in range(first, bounds[row + 1]):
            peak = at if costs[at] > costs[peak] else peak
            if reaches[at]:
                start = at + 1 - reaches[at] - first
                if count == earlier or start > found[2, count - 1]:
                    found[0, count], found[1, count] = row, start
                    count += 1
                found[2, count - 1] = at + 1 - first
                blame[count - 1] += max(costs[at], 1e-6)
        if count == earlier and first < bounds[row + 1] and costs[peak] > 0:
            stop = peak + 1 - first
            found[0, count], found[1, count], found[2, count] = row, max(0, stop - r), stop
            blame[count] = 1
            count += 1
    return found[0, :count], found[1, :count], found[2, :count], blame[:count]

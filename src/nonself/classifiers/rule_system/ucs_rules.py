"""A population compacted to a short list of rules, in which the first that matches decides."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nonself.classifiers.rule_system.ucs_population import Population
from nonself.data.columns import as_text
from nonself.data.schema import Schema
from nonself.persist.archive import Saved, Storable, require

_CANDIDATES = 600
_USUAL_MOST = 100
_SMALLEST_GAIN = 1.0  # in squared error: about one row put right


class Rule(NamedTuple):
    """One line of the list.

    Attributes
    ----------
    conditions : each as text, in the user's units; none for the last rule
    support : the share of the rows that it decides
    confidence : the share of those that have its label
    """

    conditions: tuple[str, ...]
    label: Any
    support: float
    confidence: float

    def __str__(self) -> str:
        if not self.conditions:
            return f"OTHERWISE {self.label}"
        return f"IF {' AND '.join(self.conditions)} THEN {self.label}"


@dataclass(frozen=True, eq=False)
class RuleList(Storable):
    """`bounds` as in the population; `counts` has the classes of the rows that each rule took."""

    _saved = Saved("rule-list", "bounds counts")

    bounds: np.ndarray
    counts: np.ndarray

    def deciders(self, levels: np.ndarray) -> np.ndarray:
        """For each row, the position of the first rule that matches it."""
        return _accepts(self.bounds, levels).argmax(axis=0)

    def probabilities(self) -> np.ndarray:
        return _smooth(self.counts)

    def spell(self, population: Population, schema: Schema, classes: np.ndarray) -> list[Rule]:
        rules = []
        for (lows, highs), counts in zip(self.bounds, self.counts, strict=True):
            conditions = tuple(
                _spell(schema, population.cuts[column], column, lows[column], highs[column])
                for column in np.flatnonzero(lows).tolist()
            )
            support, confidence = counts.sum() / self.counts.sum(), counts.max() / counts.sum()
            label = classes.tolist()[counts.argmax()]
            rules.append(Rule(conditions, label, float(support), float(confidence)))
        return rules

    def _check_state(self) -> None:
        require(self.counts.ndim == 2 and len(self.counts) == len(self.bounds) > 0, "rule list")


def compact(
    population: Population, levels: np.ndarray, truth: np.ndarray, max_rules: int | None
) -> RuleList:
    """Choose rules for rows of `levels`, whose classes are one-hot in `truth`."""
    anything = np.array([[np.zeros_like(population.tops), population.tops]], dtype=np.uint8)
    bounds = population.bounds[population.strongest(_CANDIDATES)]
    bounds = bounds[bounds[:, 0].any(axis=1)]
    chosen = _choose(_accepts(bounds, levels), truth, (max_rules or _USUAL_MOST) - 1)
    bounds = np.concatenate([bounds[chosen], anything])
    counts = _tally(bounds, levels, truth)
    labels = counts.argmax(axis=1)
    kept = _prune(population, bounds, levels, labels)
    counts = _tally(bounds[kept], levels, truth)
    used = counts.sum(axis=1) > 0
    used[-1] = True
    counts[-1] = counts[-1] if counts[-1].any() else np.eye(truth.shape[1])[labels[-1]]
    return RuleList(bounds[kept][used], counts[used])


def _choose(accepts: np.ndarray, truth: np.ndarray, most: int) -> np.ndarray:
    """Add the rule that most lowers the squared error. The surest rules come first in the list."""
    matches = sparse.csr_array(accepts, dtype=np.float32)
    shares = _smooth(matches @ truth)
    ranking = np.argsort(-shares.max(axis=1), kind="stable")
    ranks, rows = matches[ranking].nonzero()
    shares, classes = shares[ranking], truth.argmax(axis=1)
    errors = (shares**2).sum(axis=1)[ranks] - 2 * shares[ranks, classes[rows]]
    deciders, current = np.full(len(truth), len(shares)), np.zeros(len(truth))
    chosen: list[int] = []
    while len(chosen) < min(most, len(shares)):
        left = deciders == len(shares)
        fallback = _smooth(truth[left].sum(axis=0))
        current[left] = fallback @ fallback - 2 * fallback[classes[left]]
        gains = np.bincount(ranks, current[rows] - errors, len(shares))
        best = int(gains.argmax())
        if gains[best] < _SMALLEST_GAIN:
            break
        taken = ranks == best
        deciders[rows[taken]], current[rows[taken]] = best, errors[taken]
        chosen.append(best)
        open_pairs = ranks < deciders[rows]
        ranks, rows, errors = ranks[open_pairs], rows[open_pairs], errors[open_pairs]
    return ranking[sorted(chosen)]


def _prune(
    population: Population, bounds: np.ndarray, levels: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Widen `bounds` in place and mark the rules to keep, without changing any row's verdict."""
    accepts = _accepts(bounds, levels)
    deciders = accepts.argmax(axis=0)
    verdicts, kept = labels[deciders], np.ones(len(bounds), dtype=bool)
    for at in range(len(bounds) - 1):
        contrary = levels[(deciders > at) & (verdicts != labels[at])]
        for column in np.flatnonzero(bounds[at, 0]):
            (low, high), top = bounds[at, :, column], population.tops[column]
            two_sided = population.cuts[column] is not None and 1 < low <= high < top
            for wider in [(0, top), (1, high), (low, top)] if two_sided else [(0, top)]:
                trial = bounds[at : at + 1].copy()
                trial[0, :, column] = wider
                if trial[0, 0].any() and not _accepts(trial, contrary).any():
                    bounds[at] = trial[0]
                    break
        accepts[at] = _accepts(bounds[at : at + 1], levels)[0]
        deciders[accepts[at] & (deciders > at)] = at
    for at in reversed(range(len(bounds) - 1)):
        mine = np.flatnonzero(deciders == at)
        heirs = at + 1 + accepts[at + 1 :, mine].argmax(axis=0)
        if (labels[heirs] == labels[at]).all():
            kept[at], accepts[at], deciders[mine] = False, False, heirs
    return kept


def _accepts(bounds: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Whether each rule accepts each row."""
    accepts = np.ones((len(bounds), len(levels)), dtype=bool)
    for column in np.flatnonzero(bounds[:, 0].any(axis=0)):
        rules, cells = np.flatnonzero(bounds[:, 0, column]), levels[:, column].copy()
        low, high = bounds[rules, :, column].T[..., None]
        accepts[rules] &= (low <= cells) & (cells <= high)
    return accepts


def _tally(bounds: np.ndarray, levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(bounds), truth.shape[1]))
    np.add.at(counts, _accepts(bounds, levels).argmax(axis=0), truth)
    return counts


def _smooth(counts: np.ndarray) -> np.ndarray:
    return (counts + 2 / counts.shape[-1]) / (counts.sum(axis=-1, keepdims=True) + 2)


def _spell(schema: Schema, cuts: np.ndarray | None, column: int, low: int, high: int) -> str:
    name = schema.names[column]
    if cuts is None:
        return f"{name} = {schema.decode(column, low - 1)}"
    edges = [-math.inf, *cuts.tolist(), math.inf]
    start, end = as_text(edges[low - 1]), as_text(edges[high])
    if high > len(cuts):
        return f"{name} >= {start}" if low > 1 else f"{name} is not empty"
    return f"{start} <= {name} < {end}" if low > 1 else f"{name} < {end}"

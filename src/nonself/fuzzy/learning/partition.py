"""Each column's ordered terms, and the conditions that can be made of them.

The terms of a column are trapezoids that add up to 1, so they are fixed by the slopes between
them. A slope has a centre and a width, measured along the column's quantiles, which makes heavy
tails and units harmless. Every condition is one row of a table minus another: the table holds
1, 0, the rise over each slope, and each category's 0 or 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nonself.fuzzy.inference.rules import FuzzyClause
from nonself.fuzzy.learning.training import TERM_NAMES, Training, round_to
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable, singleton, trapezoid

ONE, ZERO = 0, 1
_ANCHORS = 9


class Literal(NamedTuple):
    """A condition on one feature: terms `first` to `last`, or in (0) or outside (1) a category."""

    feature: int
    first: int
    last: int


class Partition:
    """Attributes
    ----------
    genes : for each numeric feature, the centres (B) and half-widths (C) of its slopes
    literals : every condition that a rule may use
    rows : for each literal, the two rows of `table` whose difference it is
    """

    def __init__(self, data: Training, n_terms: int) -> None:
        self.data, self.names, self.n_slopes = data, TERM_NAMES[n_terms], n_terms - 1
        self.anchors = np.array(
            [anchors(x, _ANCHORS, 0.01) for x in data.features[: data.n_numeric]]
        )
        self.anchors = self.anchors.reshape(-1, _ANCHORS)
        peaks = np.linspace(0, 1, n_terms)
        self.usual_genes = np.array([(peaks[1:] + peaks[:-1]) / 2, np.diff(peaks) / 2])
        self.genes = np.tile(self.usual_genes, (data.n_numeric, 1, 1))
        self.literals: list[Literal] = []
        rows = []
        for feature, (column, code) in enumerate(data.sources):
            if code is None:
                start = 2 + feature * self.n_slopes
                rises = [ONE, *range(start, start + self.n_slopes), ZERO]
                spans = [(term, term) for term in range(n_terms)]
                spans += [s for t in range(1, n_terms - 1) for s in ((0, t), (t, n_terms - 1))]
                rows += [(rises[first], rises[last + 1]) for first, last in spans]
            else:
                row = 2 + data.n_numeric * (self.n_slopes - 1) + feature
                spans = [(0, 0), (1, 1)][: 1 + (data.schema.n_categories[column] > 2)]
                rows += [(row, ZERO), (ONE, row)][: len(spans)]
            self.literals += [Literal(feature, *span) for span in spans]
        self.rows = np.array(rows, dtype=np.int64).reshape(-1, 2)

    def knots(
        self, genes: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where slopes start and end, in the user's units, sorted so that terms stay in order.

        Also gives each knot's rate of change with its gene, and the order that sorted them.
        """
        centres, widths = genes[..., 0, :], genes[..., 1, :]
        ends = np.concatenate([centres - widths, centres + widths], axis=-1) * (_ANCHORS - 1)
        order = ends.argsort(axis=-1, kind="stable")
        ends.sort(axis=-1)
        below = np.minimum(np.maximum(ends, 0).astype(np.intp), _ANCHORS - 2)
        start = self.anchors[features[:, None], below]
        step = self.anchors[features[:, None], below + 1] - start
        return start + step * (ends - below), step * (_ANCHORS - 1), order

    def current_knots(self) -> np.ndarray:
        return self.knots(self.genes, np.arange(self.data.n_numeric))[0]

    def rounded_knots(self) -> np.ndarray:
        knots = self.current_knots()
        for slope in knots.reshape(-1, 2):
            scale = max((slope[1] - slope[0]) / 2, abs(slope[0]) * 1e-13)
            slope[:] = [round_to(end, scale, 2) for end in slope]
        return np.maximum.accumulate(knots, axis=1)

    def table(self, knots: np.ndarray) -> np.ndarray:
        features, n_numeric = self.data.features, self.data.n_numeric
        n_rows = features.shape[1]
        rises = features[:n_numeric, None, :] - knots[:, 0::2, None]
        rises /= np.maximum(knots[:, 1::2] - knots[:, 0::2], 1e-150)[:, :, None]
        rises = rises.clip(0, 1, out=rises).reshape(-1, n_rows)
        return np.vstack([np.ones(n_rows), np.zeros(n_rows), rises, features[n_numeric:]])

    def put_in_words(
        self, rules: Sequence[Sequence[int]], knots: np.ndarray
    ) -> tuple[list[int], list[FuzzyVariable], list[tuple[FuzzyClause, ...]]]:
        """The columns that the rules use, a variable for each, and each rule's clauses."""
        terms: dict[int, dict[str, FuzzyTerm]] = {}
        conditions = [
            tuple(self._clause(self.literals[at], knots, terms) for at in rule) for rule in rules
        ]
        columns = sorted(terms)
        return columns, [self.data.variable(c, terms[c]) for c in columns], conditions

    def _clause(
        self, literal: Literal, knots: np.ndarray, terms: dict[int, dict[str, FuzzyTerm]]
    ) -> FuzzyClause:
        """Spell a literal, adding the terms that it needs to its column's."""
        feature, first, last = literal
        column, code = self.data.sources[feature]
        name, known = self.data.schema.names[column], terms.setdefault(column, {})
        if code is not None:
            category = str(self.data.schema.decode(column, code))
            known[category] = singleton(code)
            return FuzzyClause(name, category, ("not",) * first)
        corners = [-math.inf, -math.inf, *knots[feature], math.inf, math.inf]
        for at, term in enumerate(self.names):
            known[term] = trapezoid(*corners[2 * at : 2 * at + 4])
        if first == last:
            return FuzzyClause(name, self.names[first])
        if last - first == self.n_slopes - 1:
            return FuzzyClause(name, self.names[0 if first else -1], ("not",))
        term = f"at least {self.names[first]}" if first else f"at most {self.names[last]}"
        known[term] = trapezoid(*corners[2 * first :][:2], *corners[2 * last + 2 :][:2])
        return FuzzyClause(name, term)


def anchors(feature: np.ndarray, count: int, tail: float) -> np.ndarray:
    """Rising values at equal steps of rank. A value that many rows share takes only one step."""
    ordered = np.sort(feature)
    ranks = (np.linspace(tail, 1 - tail, count) * (len(ordered) - 1)).round().astype(np.intp)
    distinct = np.unique(ordered[ranks])
    distinct = distinct if len(distinct) > 1 else ordered[[0, -1]]
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(distinct)), distinct)

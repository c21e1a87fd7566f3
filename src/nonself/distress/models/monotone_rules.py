"""Fuzzy rules that only ever add points of risk, for being on the risky side of their columns."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from nonself.fuzzy import FuzzyRuleRegressor
from nonself.fuzzy.inference.rules import FuzzyClause
from nonself.fuzzy.learning.partition import anchors
from nonself.fuzzy.learning.training import Draft, Settings, Training, round_to
from nonself.fuzzy.terms import FuzzyTerm, singleton, trapezoid
from nonself.persist.archive import Saved

Rule = tuple[int, ...]  # the positions of its conditions

# Each term's name on the low and on the high side. It holds fully up to the first of these
# twentieths of the rows, counted from that side, and not at all from the second.
_TERMS = {
    ("very low", "very high"): (0, 7),
    ("low", "high"): (3, 13),
    ("at most medium", "at least medium"): (9, 19),
}
_N_ANCHORS, _TAIL = 21, 0.02
_BEAM = 6
_MOST_CELLS, _FEWEST_ROWS = 600_000, 1_500
_LEAST_GAIN = 5e-4  # of the target's variance, for each condition
_LEAST_NOVELTY = 1e-3  # of a rule's own size: less is rounding, or a rule that is there already


class Condition(NamedTuple):
    """`degrees` is how far the `term` of a `column` holds in each row."""

    column: int
    name: str
    term: FuzzyTerm
    degrees: np.ndarray


class MonotoneRules(FuzzyRuleRegressor):
    """No condition holds less in a worse firm and no rule takes points away, so it is monotone."""

    _saved = Saved("monotone-rules")

    def fit_sides(self, X: Any, y: np.ndarray, sides: np.ndarray) -> Self:
        """For each column of `X`, `sides` has -1 if low is risky, 1 if high is, and else 0."""
        self._sides = sides
        return self.fit(X, y)

    def _learn(self, data: Training, settings: Settings, rng: np.random.Generator) -> Draft:
        offered = list(_conditions(data, self._sides[self.schema_.positions]))
        count = max(_FEWEST_ROWS, _MOST_CELLS // max(len(offered), 1))
        rows = rng.permutation(len(data.values))[:count]
        search = _Search(offered, rows, data.targets[0, rows], settings.max_conditions)
        rules = search.run(settings.max_rules) if offered else []
        base, points = search.points(rules)
        terms: dict[int, dict[str, FuzzyTerm]] = {}
        for one in (offered[at] for at in sorted(set().union(*rules))):
            terms.setdefault(one.column, {})[one.name] = one.term
        names, columns = self.schema_.names, sorted(terms) or [0]  # a system needs an input
        clauses = [
            tuple(FuzzyClause(names[offered[at].column], offered[at].name) for at in rule)
            for rule in [(), *rules]
        ]
        self.columns_, self.is_additive_ = np.array(columns), True
        variables = [data.variable(at, terms.get(at, {})) for at in columns]
        amounts = np.append(base, points)[:, None]
        return Draft(columns, variables, clauses, np.ones(len(clauses)), amounts, None)


def _conditions(data: Training, sides: np.ndarray) -> Iterator[Condition]:
    """A column whose risky side is not known gets the terms of both sides."""
    for (column, code), cells in zip(data.sources, data.features, strict=True):
        if code is not None:
            yield Condition(column, str(data.schema.decode(column, code)), singleton(code), cells)
            continue
        marks = anchors(cells, _N_ANCHORS, _TAIL)
        for names, (full, none) in _TERMS.items():
            if sides[column] <= 0:
                a, b = _rounded(marks[full], marks[none])
                term = trapezoid(-math.inf, -math.inf, a, b)
                yield Condition(column, names[0], term, np.interp(cells, [a, b], [1, 0]))
            if sides[column] >= 0:
                a, b = _rounded(marks[-1 - none], marks[-1 - full])
                term = trapezoid(a, b, math.inf, math.inf)
                yield Condition(column, names[1], term, np.interp(cells, [a, b], [0, 1]))


def _rounded(start: float, end: float) -> list[float]:
    scale = max((end - start) / 2, abs(start) * 1e-13)
    return [round_to(one, scale, 2) for one in (start, end)]


class _Search:
    """Adds the rule that explains most of what is left, and then tries to better each in turn."""

    def __init__(
        self, offered: list[Condition], rows: np.ndarray, target: np.ndarray, longest: int
    ) -> None:
        self._degrees = np.array([one.degrees[rows] for one in offered], dtype=np.float32)
        self._squares = self._degrees**2
        self._columns = np.array([one.column for one in offered])
        self._target, self._longest = target, longest
        # The beams of one round mostly come again in the next, when one known rule has changed.
        self._sizes: dict[Rule, np.ndarray] = {}
        self._products: dict[tuple[Rule, Rule | None], np.ndarray] = {}

    def run(self, most: int) -> list[Rule]:
        rules: list[Rule] = []
        for _ in range(2 * most):
            kept = rules[1:] if len(rules) == most else rules
            if (found := self._best(kept, rules[: len(rules) - len(kept)])) is None:
                if kept is rules:
                    break
                rules = kept
                continue
            rules = [*kept, found]
            rules = [one for one, x in zip(rules, self.points(rules)[1], strict=True) if x > 0]
        return rules

    def points(self, rules: list[Rule]) -> tuple[float, np.ndarray]:
        """The base, and the points of each rule, none of which is below 0."""
        if not rules:
            return float(self._target.mean()), np.zeros(0)
        strengths = np.array(list(map(self._strength, rules)), dtype=float)
        means, centre = strengths.mean(axis=1), self._target.mean()
        points = nnls(strengths.T - means, self._target - centre)[0]
        return float(centre - points @ means), points

    def _strength(self, rule: Rule) -> np.ndarray:
        return self._degrees[list(rule)].prod(axis=0)

    def _best(self, rules: list[Rule], rivals: list[Rule]) -> Rule | None:
        """The best rule to join `rules`, by a beam search that also tries the `rivals`."""
        known: dict[Rule | None, np.ndarray] = {one: self._strength(one) for one in [(), *rules]}
        known[None] = self._target.astype(np.float32)
        # This turns the known rules into axes, and the target into what they leave of it.
        triangle = np.linalg.qr(np.array(list(known.values()), dtype=float).T, mode="r")
        triangle[-1, -1] = 1
        turn = np.linalg.pinv(triangle).T
        best, most = None, 0.0
        beam: list[Rule] = [()]
        for length in range(1, self._longest + 1):
            beam += [rule[:-1] for rule in rivals if len(rule) == length > 1]
            gains = self._gains(beam, known, turn)
            order = np.argsort(-gains, axis=None, kind="stable")[: _BEAM * length]
            places = [divmod(at, gains.shape[1]) for at in order.tolist() if gains.flat[at] > 0]
            if not places:
                break
            longer = (tuple(sorted((*beam[parent], last))) for parent, last in places)
            beam = list(dict.fromkeys(longer))[:_BEAM]
            if (worth := gains.max() / len(self._target) - _LEAST_GAIN * length) > most:
                best, most = beam[0], worth
        return best

    def _gains(
        self, beam: list[Rule], known: dict[Rule | None, np.ndarray], turn: np.ndarray
    ) -> np.ndarray:
        """How far the squared error falls with each rule and a further condition, if that adds."""
        strengths = {rule: self._strength(rule) for rule in beam}
        if pairs := [pair for pair in product(strengths, known) if pair not in self._products]:
            found = (
                np.array([strengths[rule] * known[one] for rule, one in pairs]) @ self._degrees.T
            )
            self._products.update(zip(pairs, found, strict=True))
        if fresh := [rule for rule in strengths if rule not in self._sizes]:
            found = np.square([strengths[rule] for rule in fresh]) @ self._squares.T
            self._sizes.update(zip(fresh, found, strict=True))
        turned = turn @ [[self._products[rule, one] for one in known] for rule in beam]
        slopes, sizes = turned[:, -1], np.array([self._sizes[rule] for rule in beam])
        novelty = sizes - np.square(turned[:, :-1]).sum(axis=1)
        is_open = (novelty > _LEAST_NOVELTY * sizes) & (slopes > 0)
        is_open &= [(self._columns != self._columns[list(x), None]).all(axis=0) for x in beam]
        return np.divide(slopes**2, novelty, out=np.zeros_like(slopes), where=is_open)

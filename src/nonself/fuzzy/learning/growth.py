"""Grow a rule set: add the rule that lowers the loss most, refit all points, drop idle rules.

A vote is a rule's points for one class, or for the number that is predicted. The loss is the
negative log-likelihood with a ridge on the points, so gains and costs are in nats.
"""

from collections import Counter

import numpy as np

from nonself.fuzzy.learning.partition import Partition
from nonself.fuzzy.learning.training import Settings

Vote = tuple[tuple[int, ...], int]  # the literals of a rule, and a class

BEAM = 10
WIDE_BEAM = 64
VOTE_COST = 0.3
CONDITION_COST = 0.5
RIDGE = 0.3
CATEGORY_COST = 0.7  # more for a crisp condition, which fits noise more easily
SMALL = 300  # rows
MOST_THRIFT = 2.0
NARROW = 30  # features
WIDTH_POWER = 3  # less let noise in, on tables of 100 to 1,000 columns
NUMBER_PRICE = 2.0  # for a number, the noise is judged from errors that the search has shrunk
NOT_COST = 0.25  # more for "NOT low" than for "low", which is easier to read
AGAINST = 0.7  # and a vote against a class counts for less than one for it
MAX_VOTES_A_RULE = 6
MAX_LIKENESS = 0.98  # the correlation between two rules for one class
SPARE_RULES = 8  # grown past the limit, so that the weakest can be dropped
_KEEP_SHARE = 0.7  # of its cost: a vote stays more easily than it enters, or it would flicker


class RuleSet:
    """The first vote for each class has no conditions, and holds its base points."""

    def __init__(self, partition: Partition, settings: Settings) -> None:
        self.partition, self.data, self.settings = partition, partition.data, settings
        self.n_classes = len(self.data.targets)
        self.votes: list[Vote] = [((), k) for k in range(self.n_classes)]
        self.weights = self.data.weights
        shares = self.data.targets @ self.weights / self.weights.sum()
        self.points = np.log(shares + 1e-9) if self.data.is_classes else shares
        self.points -= self.points.mean()
        # A large table can prove tiny effects, which are still not worth a reader's time.
        size = np.sqrt(max(1, self.data.evidence / SMALL))
        self._price = settings.regularization * size
        # A small table has few conditions to spare, and a longer one many.
        self.reading_price = self._price * (min(size, MOST_THRIFT) if self.data.is_classes else 1)
        self._price *= 1 if self.data.is_classes else NUMBER_PRICE
        features, first, last = np.array(partition.literals, dtype=int).reshape(-1, 3).T
        self._costs = CONDITION_COST + NOT_COST * (last > first)
        self._costs += CATEGORY_COST * (features >= self.data.n_numeric)
        # The more columns there are to choose from, the more a condition gains by chance.
        self._costs *= (np.log(max(NARROW, self.data.n_offered)) / np.log(NARROW)) ** WIDTH_POWER
        self._columns = np.array([self.data.sources[feature][0] for feature in features])

    @property
    def rules(self) -> list[tuple[int, ...]]:
        return list(dict.fromkeys(rule for rule, _ in self.votes))

    @property
    def ridges(self) -> np.ndarray:
        ridges = np.full(len(self.votes), RIDGE * self.settings.regularization)
        ridges[: self.n_classes] = 0.01
        return ridges

    def use_terms(self, knots: np.ndarray) -> None:
        self.table = self.partition.table(knots)
        self.strengths = np.array([self.strength(rule) for rule, _ in self.votes])
        self._refit(3)

    def strength(self, rule: tuple[int, ...]) -> np.ndarray:
        upper, lower = self.partition.rows[list(rule)].T
        return (self.table[upper] - self.table[lower]).prod(axis=0)

    def grow(self) -> None:
        table, (upper, lower) = self.table.astype(np.float32), self.partition.rows.T
        self._degrees = table[upper] - table[lower]
        self._squares = self._degrees**2
        limit = self.settings.max_rules
        self._prune(limit)
        for room in (limit + SPARE_RULES, limit):
            for _ in range(room * MAX_VOTES_A_RULE):
                may_add_rule = len(self.rules) <= room and len(upper)
                if self._add_best(self._search(BEAM) if may_add_rule else []):
                    continue
                # Columns that matter only together show no gain singly: look wider once.
                if (
                    not may_add_rule
                    or not WIDE_BEAM
                    or not self._add_best(self._search(WIDE_BEAM), 3)
                ):
                    break
            crowded = len(self.rules) - 1 > limit
            self._prune(limit)
            if not crowded:
                break

    def _refit(self, steps: int) -> None:
        """Take Newton steps, and leave the slopes and the inverse Hessian for the search."""
        data, strengths, ridges = self.data, self.strengths, self.ridges
        self._classes = classes = np.array([k for _, k in self.votes])
        belongs = np.eye(self.n_classes)[:, classes]
        for step in range(steps + 1):
            scores = (belongs * self.points) @ strengths
            if data.is_classes:
                scores = np.exp(scores - scores.max(axis=0))
                scores /= scores.sum(axis=0)
                self.chances, self._shared = scores, strengths * scores[classes]
            elif step == steps:
                spare = max(len(self.weights) - len(classes), 1)
                variance = ((data.targets - scores) ** 2).sum() / spare
                self.weights = data.weights / max(variance, 1e-3)
            self.errors = (data.targets - scores) * self.weights
            self._inverse = np.linalg.inv(self._curvature(strengths, classes) + np.diag(ridges))
            if step < steps:
                slopes = np.einsum("vn,vn->v", strengths, self.errors[classes])
                change = self._inverse @ (slopes - ridges * self.points)
                self.points = self.points + change / max(1, np.abs(change).max() / 3)

    def _curvature(self, strengths: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The Hessian between some votes and those of the rule set."""
        if not self.data.is_classes:
            return (strengths * self.weights) @ self.strengths.T
        weighted = strengths * (self.chances * self.weights)[classes]
        same = classes[:, None] == self._classes
        return (weighted @ self.strengths.T) * same - weighted @ self._shared.T

    def _hessians(self) -> np.ndarray:
        if self.data.is_classes:
            return self.chances * (1 - self.chances) * self.weights
        return self.weights[None]

    def _signed_square(self, slopes: np.ndarray) -> np.ndarray:
        # Between two classes, points against one are points for the other.
        if self.n_classes > 2:
            return slopes * np.where(slopes > 0, slopes, AGAINST * slopes)
        return slopes * (np.abs(slopes) if self.n_classes == 2 else slopes)

    def _search(self, first_width: int) -> list[Vote]:
        """A beam search for promising new rules, one condition at a time."""
        errors, hessians = self.errors.astype(np.float32), self._hessians().astype(np.float32)
        totals = hessians.sum(axis=1, dtype=np.float64) + 1e-9
        beam: list[Vote] = self.votes[: self.n_classes]
        strengths = np.ones_like(errors)
        found: list[Vote] = []
        for depth in range(min(self.settings.max_conditions, len(set(self._columns.tolist())))):
            classes = [k for _, k in beam]
            curved = strengths * hessians[classes]
            slopes, masses = np.split(
                np.vstack([strengths * errors[classes], curved]) @ self._degrees.T, 2
            )
            spreads = (curved * strengths) @ self._squares.T - masses**2 / totals[classes, None]
            gains = self._signed_square(slopes) / (np.maximum(spreads, 0) + self.ridges[-1])
            for line, (rule, _) in zip(gains, beam, strict=True):
                for literal in rule:
                    line[self._columns == self._columns[literal]] = -np.inf
            width = BEAM if depth else first_width
            longer: dict[Vote, tuple[int, int]] = {}
            for flat in np.argsort(-gains, axis=None, kind="stable")[
                : width * (depth + 1)
            ].tolist():
                parent, literal = divmod(flat, gains.shape[1])
                if len(longer) < width and gains[parent, literal] > -np.inf:
                    rule, k = beam[parent]
                    longer[tuple(sorted((*rule, literal))), k] = parent, literal
            beam, (parents, literals) = list(longer), np.array(list(longer.values())).T
            strengths = strengths[parents] * self._degrees[literals]
            found += beam[:BEAM]
        return found

    def cost(self, rule: tuple[int, ...], is_new: bool) -> float:
        return self._price * (VOTE_COST + is_new * sum(self._costs[at] for at in rule))

    def _add_best(self, candidates: list[Vote], markup: float = 1) -> bool:
        """Add the vote that gains most beyond its cost, given what the others already explain."""
        counts = Counter(rule for rule, _ in self.votes)
        if self.n_classes > 2:
            candidates = candidates + self._further_votes()
        taken = set(self.votes)
        candidates = [v for v in candidates if v not in taken and counts[v[0]] < MAX_VOTES_A_RULE]
        if not candidates:
            return False
        strengths = np.array([self.strength(rule) for rule, _ in candidates])
        classes = np.array([k for _, k in candidates])
        overlaps = self._curvature(strengths, classes)
        novelty = np.einsum("vn,vn,vn->v", strengths, strengths, self._hessians()[classes])
        novelty -= ((overlaps @ self._inverse) * overlaps).sum(axis=1)
        slopes = np.einsum("vn,vn->v", strengths, self.errors[classes])
        ridge = RIDGE * self.settings.regularization
        gains = self._signed_square(slopes) / (2 * (np.maximum(novelty, 0) + ridge))
        gains -= [markup * self.cost(rule, not counts[rule]) for rule, _ in candidates]
        hopeful = (at for at in np.argsort(-gains, kind="stable") if gains[at] > 0)
        best = next((at for at in hopeful if not self._repeats(strengths[at], classes[at])), None)
        if best is None:
            return False
        self.votes.append(candidates[best])
        self.strengths = np.vstack([self.strengths, strengths[best]])
        self.points = np.append(self.points, 0.0)
        self._refit(2)
        return True

    def _repeats(self, strength: np.ndarray, k: int) -> bool:
        """Whether a vote nearly says what another does, and would only dodge the ridge."""
        rivals = self.strengths[(self._classes == k) | (self.n_classes == 2)]
        rivals = rivals - rivals.mean(axis=1, keepdims=True)
        own = strength - strength.mean()
        lengths = np.einsum("vn,vn->v", rivals, rivals) * (own @ own)
        return bool(((rivals @ own) ** 2 > MAX_LIKENESS**2 * lengths).any())

    def _further_votes(self) -> list[Vote]:
        """The most promising votes of present rules for other classes."""
        strengths = self.strengths[self.n_classes :]
        gains = (strengths @ self.errors.T) ** 2 / (strengths**2 @ self._hessians().T + RIDGE)
        counts, taken = Counter(rule for rule, _ in self.votes), set(self.votes)
        places = (divmod(flat, self.n_classes) for flat in np.argsort(-gains, axis=None).tolist())
        votes = dict.fromkeys((self.votes[self.n_classes + at][0], k) for at, k in places)
        return [v for v in votes if v not in taken and counts[v[0]] < MAX_VOTES_A_RULE][: 2 * BEAM]

    def _prune(self, limit: int) -> None:
        while len(self.votes) > self.n_classes:
            groups: dict[tuple[int, ...], list[int]] = {}
            for at, (rule, _) in enumerate(self.votes):
                groups.setdefault(rule, []).append(at)
            del groups[()]
            if len(groups) > limit:
                doomed = min(groups.values(), key=self._surplus)
            else:
                worth = self._signed_square(self.points) / (2 * np.diag(self._inverse))
                worth -= [
                    _KEEP_SHARE * self.cost(r, len(groups.get(r, ())) == 1) for r, _ in self.votes
                ]
                doomed = [self.n_classes + int(worth[self.n_classes :].argmin())]
                if worth[doomed[0]] > 0:
                    return
            self._drop(doomed)

    def _drop(self, doomed: list[int]) -> None:
        # The other votes take over what they can.
        shift = np.linalg.solve(self._inverse[np.ix_(doomed, doomed)], self.points[doomed])
        self.points = np.delete(self.points - self._inverse[:, doomed] @ shift, doomed)
        self.votes = [vote for at, vote in enumerate(self.votes) if at not in doomed]
        self.strengths = np.delete(self.strengths, doomed, axis=0)
        self._refit(2)

    def _surplus(self, votes: list[int]) -> float:
        """What the loss would rise by without one rule, less what the rule costs."""
        points = self.points[votes]
        rise = points @ np.linalg.solve(self._inverse[np.ix_(votes, votes)], points) / 2
        return rise - self.cost(self.votes[votes[0]][0], True)

"""Search the choice of rules and of their conditions, which growth makes one at a time.

A condition that was worth adding may be idle once later rules have joined, and growth never takes
one back. Here an antibody has a gene that switches each rule, and each condition, on or off. Its
loss is that of the best points for the rules that are left, plus what those rules cost to read.
"""

import itertools

import numpy as np

from nonself.data.seeds import private_generator
from nonself.fuzzy.learning.growth import RuleSet, Vote
from nonself.kernels.compiling import vector_kernel

#: In nats, what a condition must be worth beyond what it took to enter, which only guards against
#: chance. Chosen on tables other than those of the published figures.
READING_COST = 0.45
MAX_VOTES = 150  # each evaluation solves a system of this size
_MAX_ROWS = 2000
_MAX_SWITCHES = 4  # in a rule, whose every shorter form is worked out beforehand


class Edits:
    """Lays out the switches, and scores them."""

    def __init__(self, rule_set: RuleSet) -> None:
        self._rule_set, self._n_bases = rule_set, rule_set.n_classes
        rules = rule_set.rules[1:]
        counts = [min(len(rule), _MAX_SWITCHES) for rule in rules]
        # A rule's switches, read as a binary number, pick one of its forms.
        self._place_values = np.zeros((sum(counts), len(rules)), dtype=np.intp)
        for gene, (at, bit) in enumerate((at, b) for at, n in enumerate(counts) for b in range(n)):
            self._place_values[gene, at] = 1 << bit
        forms = [_forms(rule, count) for rule, count in zip(rules, counts, strict=True)]
        votes = rule_set.votes[self._n_bases :]
        self._owners = np.array([rules.index(rule) for rule, _ in votes])
        places = {vote: at for at, vote in enumerate(rule_set.votes)}
        self._choices = np.full((len(votes), 1 << _MAX_SWITCHES), -1)
        for line, owner, (_, k) in zip(self._choices, self._owners, votes, strict=True):
            for code, form in enumerate(forms[owner]):
                line[code] = places.setdefault((form, k), len(places)) if form else -1
        self._votes: list[Vote] = list(places)
        self._costs = np.zeros((len(rules), 1 << _MAX_SWITCHES))
        reading = READING_COST * rule_set.reading_price
        for at, own in enumerate(forms):
            more_votes = ((self._owners == at).sum() - 1) * rule_set.cost((), False)
            self._costs[at, 1 : len(own)] = [
                rule_set.cost(form, True) + more_votes + len(form) * reading for form in own[1:]
            ]
        self._loss = _LocalLoss(rule_set, self._votes)
        self.start = np.ones(len(rules) + sum(counts))
        self.bounds = np.tile([0, 1], (len(self.start), 1))

    def _fit(self, antibodies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each antibody: the place of each vote, its best points, and the loss."""
        is_on, switches = np.split(antibodies.astype(np.intp), [len(self._costs)], axis=1)
        codes = is_on * (switches @ self._place_values)
        chosen = self._choices[np.arange(len(self._owners)), codes[:, self._owners]]
        places = np.hstack([np.tile(np.arange(self._n_bases), (len(codes), 1)), chosen])
        points, losses = self._loss.fit(places)
        return places, points, losses + self._costs[np.arange(len(self._costs)), codes].sum(axis=1)

    def losses(self, antibodies: np.ndarray) -> np.ndarray:
        return self._fit(antibodies)[2]

    def adopt(self, antibody: np.ndarray) -> None:
        (places,), (points,), _ = self._fit(antibody[None])
        totals: dict[Vote, float] = {}  # two rules may have been cut down to the same one
        for place, amount in zip(places[places >= 0], points[places >= 0], strict=True):
            totals[self._votes[place]] = totals.get(self._votes[place], 0.0) + amount
        self._rule_set.votes, self._rule_set.points = list(totals), np.array([*totals.values()])


class _LocalLoss:
    """The loss of any choice among `votes`, which start with the rule set's own.

    Its slope at the present points comes from all rows, and the way it bends from a sample.
    """

    def __init__(self, rule_set: RuleSet, votes: list[Vote]) -> None:
        n_rows, self._ridges = len(rule_set.weights), rule_set.ridges
        rows = private_generator().permutation(n_rows)[:_MAX_ROWS]
        known = {rule: rule_set.strength(rule) for rule in dict.fromkeys(rule for rule, _ in votes)}
        # Place -1 is a vote that is switched off, and has no effect.
        self._classes = classes = np.array([*(k for _, k in votes), 0])
        self._strengths = np.array([*(known[rule][rows] for rule, _ in votes), np.zeros(len(rows))])
        slopes = np.array([*(known[rule] @ rule_set.errors[k] for rule, k in votes), 0])
        self._weights = rule_set.weights[rows] * n_rows / len(rows)
        self._n_classes = rule_set.n_classes if rule_set.data.is_classes else 0
        if self._n_classes:
            shared = self._strengths * rule_set.chances[:, rows][classes]
            weighted = shared * self._weights
            self._curvature = (weighted @ self._strengths.T) * (classes[:, None] == classes)
            self._curvature -= weighted @ shared.T
            self._rewards = slopes + weighted.sum(axis=1)
        else:
            self._curvature = (self._strengths * self._weights) @ self._strengths.T
        self._pulls = slopes + self._curvature[:, : len(rule_set.votes)] @ rule_set.points

    def fit(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of places: the points after one Newton step, and the loss with them."""
        systems = self._curvature[places[:, :, None], places[:, None, :]] + np.diag(self._ridges)
        points = np.linalg.solve(systems, self._pulls[places][..., None])[..., 0]
        if not self._n_classes:
            return points, -(points * self._pulls[places]).sum(axis=1) / 2
        # Where classes are well apart, a parabola would take a vital rule for an idle one.
        spread = _log_sums(points, places, self._classes, self._strengths, self._weights)
        rewards = (points * self._rewards[places]).sum(axis=1)
        return points, spread - rewards + points**2 @ self._ridges / 2


@vector_kernel
def _log_sums(
    points: np.ndarray,
    places: np.ndarray,
    classes: np.ndarray,
    strengths: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """For each antibody, the weighted sum over rows of log(sum(exp(each class's points)))."""
    sums, scores = np.zeros(len(points)), np.empty((classes.max() + 1, len(weights)))
    for cell in range(len(points)):
        scores.fill(0.0)
        for vote in range(points.shape[1]):
            place, amount = places[cell, vote], points[cell, vote]
            if place >= 0:
                line, strength = scores[classes[place]], strengths[place]
                for i in range(len(weights)):
                    line[i] += amount * strength[i]
        for i in range(len(weights)):
            top, total = scores[0, i], 1.0
            for k in range(1, len(scores)):
                share = np.exp(-abs(scores[k, i] - top))
                total = total * share + 1 if scores[k, i] > top else total + share
                top = max(top, scores[k, i])
            sums[cell] += weights[i] * (top + np.log(total))
    return sums


def _forms(rule: tuple[int, ...], n_switches: int) -> list[tuple[int, ...]]:
    """What is left of a rule for each setting of its switches. With all off, nothing is."""
    settings = itertools.product((False, True), repeat=n_switches)
    kept = rule[n_switches:]
    return [
        (*itertools.compress(rule, setting[::-1]), *kept) if any(setting) else ()
        for setting in settings
    ]

"""A rule set's points (W) and the centres (B) and widths (C) of its terms, as one antibody."""

import numpy as np

from nonself.fuzzy.learning.growth import RuleSet
from nonself.fuzzy.learning.partition import ONE, ZERO
from nonself.kernels.compiling import vector_kernel

STIFFNESS = 200.0  # the pull of each knot towards its quantile
GENE_SCALE = 10.0  # makes a step in a term's gene about as weighty as a step in points
_BLOCK = 256


class Antibody:
    """Lays out the genes, and scores them. Only the columns that rules use have genes."""

    def __init__(self, rule_set: RuleSet) -> None:
        self.rule_set, self.partition = rule_set, rule_set.partition
        rules, n_slopes = rule_set.rules, self.partition.n_slopes
        used = {self.partition.literals[at].feature for rule in rules for at in rule}
        self.features = np.array(
            sorted(f for f in used if f < rule_set.data.n_numeric), dtype=np.intp
        )
        pairs = np.full((len(rules), max(1, *map(len, rules)), 2), (ONE, ZERO))
        for at, rule in enumerate(rules):
            pairs[at, : len(rule)] = self.partition.rows[list(rule)]
        # The kernel's table starts with the rises that move, and then has the rows that do not.
        moving = (2 + self.features[:, None] * n_slopes + np.arange(n_slopes)).ravel()
        fixed = np.setdiff1d(pairs, moving)
        places = np.zeros(len(rule_set.table), dtype=np.int64)
        places[np.concatenate([moving, fixed])] = np.arange(len(moving) + len(fixed))
        self._problem = (
            rule_set.data.features[self.features],
            rule_set.table[fixed],
            places[pairs],
            np.array([len(rule) for rule in rules]),
            np.array([(rules.index(rule), k) for rule, k in rule_set.votes]),
            rule_set.data.targets,
            rule_set.weights,
            rule_set.data.is_classes,
        )
        self.n_points, self._ridges = len(rule_set.points), rule_set.ridges
        self._stiffness = 2 * STIFFNESS * rule_set.settings.regularization  # a gene moves two knots
        genes = self.partition.genes[self.features]
        self.start = np.concatenate([rule_set.points, GENE_SCALE * genes.ravel()])
        limits = np.broadcast_to([[[0, 1]], [[0.002, 0.6]]], (*genes.shape, 2)).reshape(-1, 2)
        self.bounds = np.vstack([rule_set.points[:, None] + [-5, 5], GENE_SCALE * limits])
        self.start = self.start.clip(*self.bounds.T)

    def _split(self, antibodies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = (len(antibodies), len(self.features), *self.partition.usual_genes.shape)
        genes = (antibodies[:, self.n_points :] / GENE_SCALE).reshape(shape)
        return antibodies[:, : self.n_points].copy(), genes

    def _penalties(self, points: np.ndarray, genes: np.ndarray) -> np.ndarray:
        strain = ((genes - self.partition.usual_genes) ** 2).sum(axis=(1, 2, 3))
        return (points**2 @ self._ridges + self._stiffness * strain) / 2

    def losses(self, antibodies: np.ndarray) -> np.ndarray:
        points, genes = self._split(antibodies)
        knots = self.partition.knots(genes, self.features)[0]
        return _losses(points, knots, *self._problem, False)[0] + self._penalties(points, genes)

    def loss_and_gradient(self, antibody: np.ndarray) -> tuple[float, np.ndarray]:
        points, genes = self._split(antibody[None])
        knots, rates, order = self.partition.knots(genes, self.features)
        loss, by_point, by_knot = _losses(points, knots, *self._problem, True)
        by_end = np.empty_like(by_knot)
        np.put_along_axis(by_end, order[0], by_knot * rates[0], axis=1)
        starts, ends = np.split(by_end, 2, axis=1)
        by_gene = np.stack([ends + starts, ends - starts], axis=1)
        by_gene += self._stiffness * (genes[0] - self.partition.usual_genes)
        gradient = [by_point + self._ridges * points[0], by_gene.ravel() / GENE_SCALE]
        return (loss + self._penalties(points, genes))[0], np.concatenate(gradient)

    def adopt(self, antibody: np.ndarray) -> None:
        points, genes = self._split(antibody[None])
        self.rule_set.points, self.partition.genes[self.features] = points[0], genes[0]


@vector_kernel
def _errors(
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    first: int,
    count: int,
    is_classes: bool,
) -> float:
    """Give the loss of a block, and turn its scores into the slope of the loss in each."""
    loss = 0.0
    for i in range(count):
        weight = weights[first + i]
        if not is_classes:
            error = scores[0, i] - targets[0, first + i]
            loss += weight * error * error / 2
            scores[0, i] = weight * error
            continue
        top, total = scores[0, i], 0.0
        for k in range(1, len(scores)):
            top = max(top, scores[k, i])
        for k in range(len(scores)):
            below = scores[k, i] - top
            loss -= weight * below * targets[k, first + i]
            scores[k, i] = np.exp(below)
            total += scores[k, i]
        loss += weight * np.log(total)
        for k in range(len(scores)):
            scores[k, i] = weight * (scores[k, i] / total - targets[k, first + i])
    return loss


@vector_kernel
def _losses(
    points: np.ndarray,
    knots: np.ndarray,
    features: np.ndarray,
    fixed: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    votes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_classes: bool,
    with_gradient: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The loss of each antibody and, if asked, the gradient of their sum in points and in knots."""
    n_slopes = knots.shape[2] // 2
    n_moving = len(features) * n_slopes
    losses, by_point = np.zeros(len(points)), np.zeros(len(votes))
    by_knot = np.zeros((len(features), 2 * n_slopes))
    table, by_table = (
        np.zeros((n_moving + len(fixed), _BLOCK)),
        np.zeros((n_moving + len(fixed), _BLOCK)),
    )
    strengths, scores = np.zeros((len(pairs), _BLOCK)), np.zeros((len(targets), _BLOCK))
    for first in range(0, len(weights), _BLOCK):
        count = min(_BLOCK, len(weights) - first)
        for row in range(len(fixed)):
            for i in range(count):
                table[n_moving + row, i] = fixed[row, first + i]
        for cell in range(len(points)):
            for row in range(n_moving):
                feature, at = row // n_slopes, 2 * (row % n_slopes)
                x, start = features[feature, first:], knots[cell, feature, at]
                steepness = 1 / max(knots[cell, feature, at + 1] - start, 1e-150)
                for i in range(count):
                    table[row, i] = min(1.0, max(0.0, (x[i] - start) * steepness))
            strengths.fill(1.0)
            for rule in range(len(pairs)):
                for condition in range(lengths[rule]):
                    upper, lower = pairs[rule, condition, 0], pairs[rule, condition, 1]
                    for i in range(count):
                        strengths[rule, i] *= table[upper, i] - table[lower, i]
            scores.fill(0.0)
            for vote in range(len(votes)):
                rule, k, amount = votes[vote, 0], votes[vote, 1], points[cell, vote]
                for i in range(count):
                    scores[k, i] += amount * strengths[rule, i]
            losses[cell] += _errors(scores, targets, weights, first, count, is_classes)
            if not with_gradient:
                continue
            by_table.fill(0.0)
            for vote in range(len(votes)):
                rule, k, amount = votes[vote, 0], votes[vote, 1], points[cell, vote]
                for i in range(count):
                    by_point[vote] += scores[k, i] * strengths[rule, i]
                for condition in range(lengths[rule]):
                    upper, lower = pairs[rule, condition, 0], pairs[rule, condition, 1]
                    for i in range(count):
                        others = strengths[rule, i] / max(table[upper, i] - table[lower, i], 1e-100)
                        by_table[upper, i] += amount * scores[k, i] * others
                        by_table[lower, i] -= amount * scores[k, i] * others
            for row in range(n_moving):
                feature, at = row // n_slopes, 2 * (row % n_slopes)
                width = max(knots[cell, feature, at + 1] - knots[cell, feature, at], 1e-150)
                for i in range(count):
                    if 0 < table[row, i] < 1:
                        by_knot[feature, at] += by_table[row, i] * (table[row, i] - 1) / width
                        by_knot[feature, at + 1] -= by_table[row, i] * table[row, i] / width
    return losses, by_point, by_knot

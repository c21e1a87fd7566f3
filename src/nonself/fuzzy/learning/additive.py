"""The default scheme: rules add points. Growing them alternates with tuning their antibody."""

import numpy as np
import scipy.optimize

from nonself.fuzzy.learning.antibody import Antibody
from nonself.fuzzy.learning.growth import Scorecard
from nonself.fuzzy.learning.partition import Partition
from nonself.fuzzy.learning.training import Draft, Settings, Training, least_squares
from nonself.fuzzy.learning.tuning import search

ROUNDS = 2
EVALUATIONS = 600
_REFINING = {"step": 0.002, "population": 15}
_POLISH_STEPS = 25


def learn(data: Training, settings: Settings, rng: np.random.Generator) -> Draft:
    partition = Partition(data, settings.n_terms)
    card = Scorecard(partition, settings)
    for rounds_left in reversed(range(ROUNDS)):
        card.use_terms(partition.current_knots())
        card.grow()
        antibody = Antibody(card)
        best = antibody.start
        if not rounds_left and len(card.rules) > 1:  # by now the rules are settled
            usual = ("immune", _REFINING, EVALUATIONS)
            best = search(antibody.losses, antibody.bounds, best, settings, usual, rng)
        if settings.polish:
            best = scipy.optimize.minimize(
                antibody.loss_and_gradient,
                best,
                jac=True,
                method="L-BFGS-B",
                bounds=scipy.optimize.Bounds(*antibody.bounds.T),
                options={"maxfun": _POLISH_STEPS},
            ).x
        antibody.adopt(best)
    knots = partition.rounded_knots()
    card.use_terms(knots)
    return _draft(card, knots)


def _draft(card: Scorecard, knots: np.ndarray) -> Draft:
    data, rules = card.data, card.rules
    columns, variables, conditions = card.partition.put_in_words(rules, knots)
    points, slopes = np.zeros((len(rules), card.n_classes)), None
    for (rule, k), amount in zip(card.votes, card.points, strict=True):
        points[rules.index(rule), k] = amount
    if card.settings.order:
        features = [[card.partition.literals[at].feature for at in rule] for rule in rules]
        inputs = [[f for f in used if f < data.n_numeric] for used in features]
        inputs[0] = sorted({feature for used in inputs for feature in used})
        strengths = np.array([card.strength(rule) for rule in rules])
        ridge = 10 * card.settings.regularization / card.weights.mean()
        points[:, 0], by_feature, _ = least_squares(data, strengths, inputs, ridge)
        slopes = np.zeros((len(rules), len(columns)))
        slopes[:, [columns.index(data.sources[f][0]) for f in inputs[0]]] = by_feature[:, inputs[0]]
    return Draft(columns, variables, conditions, np.ones(len(rules)), points, slopes)

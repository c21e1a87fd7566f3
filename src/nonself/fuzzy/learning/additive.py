"""The default scheme: rules add points. Growing them alternates with editing and tuning them."""

import numpy as np
import scipy.optimize

from nonself.fuzzy.learning.antibody import Antibody
from nonself.fuzzy.learning.editing import MAX_VOTES, Edits
from nonself.fuzzy.learning.growth import RuleSet
from nonself.fuzzy.learning.partition import Partition
from nonself.fuzzy.learning.training import Draft, Settings, Training, least_squares
from nonself.fuzzy.learning.tuning import Tuning, search

ROUNDS = 2
_SHAPING = Tuning("immune", {"step": 0.002, "population": 15}, 600)
_EDITING = {"population": 2, "n_clones": 12}
_EVALUATIONS_A_SWITCH = 25
_POLISH_STEPS = 25


def learn(data: Training, settings: Settings, rng: np.random.Generator) -> Draft:
    partition = Partition(data, settings.n_terms)
    rule_set = RuleSet(partition, settings)
    rule_set.use_terms(partition.current_knots())
    # A budget is shared by the edits of each round and the last search of shapes.
    share = settings.max_evaluations and settings.max_evaluations // (ROUNDS + 1)
    for _ in range(ROUNDS):
        rule_set.grow()
        _tune_shapes(rule_set)
        if share != 0 and 0 < len(rule_set.votes) - rule_set.n_classes <= MAX_VOTES:
            _edit(rule_set, settings._replace(max_evaluations=share), rng)
    if len(rule_set.rules) > 1:
        rest = settings.max_evaluations and settings.max_evaluations - ROUNDS * (share or 0)
        antibody, settings = Antibody(rule_set), settings._replace(max_evaluations=rest)
        antibody.adopt(
            search(antibody.losses, antibody.bounds, antibody.start, settings, _SHAPING, rng)
        )
        _tune_shapes(rule_set)
    knots = partition.rounded_knots()
    rule_set.use_terms(knots)
    return _draft(rule_set, knots)


def _edit(rule_set: RuleSet, settings: Settings, rng: np.random.Generator) -> None:
    if settings.optimizer is None:
        return
    if settings.optimizer == "auto":  # its options are those of the search of shapes
        settings = settings._replace(optimizer_options=None)
    edits = Edits(rule_set)
    usual = Tuning("opt-ia", _EDITING, _EVALUATIONS_A_SWITCH * len(edits.start), "binary")
    edits.adopt(search(edits.losses, edits.bounds, edits.start, settings, usual, rng))
    rule_set.use_terms(rule_set.partition.current_knots())
    _tune_shapes(rule_set)


def _tune_shapes(rule_set: RuleSet) -> None:
    """Polish the points and the terms by gradient descent, if that is wanted."""
    if not rule_set.settings.polish:
        return
    antibody = Antibody(rule_set)
    found = scipy.optimize.minimize(
        antibody.loss_and_gradient,
        antibody.start,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(*antibody.bounds.T),
        options={"maxfun": _POLISH_STEPS},
    )
    antibody.adopt(found.x)
    rule_set.use_terms(rule_set.partition.current_knots())


def _draft(rule_set: RuleSet, knots: np.ndarray) -> Draft:
    data, rules = rule_set.data, rule_set.rules
    columns, variables, conditions = rule_set.partition.put_in_words(rules, knots)
    points, slopes = np.zeros((len(rules), rule_set.n_classes)), None
    for (rule, k), amount in zip(rule_set.votes, rule_set.points, strict=True):
        points[rules.index(rule), k] = amount
    if rule_set.settings.order:
        features = [[rule_set.partition.literals[at].feature for at in rule] for rule in rules]
        inputs = [[f for f in used if f < data.n_numeric] for used in features]
        inputs[0] = sorted({feature for used in inputs for feature in used})
        strengths = np.array([rule_set.strength(rule) for rule in rules])
        ridge = 10 * rule_set.settings.regularization / rule_set.weights.mean()
        points[:, 0], by_feature, _ = least_squares(data, strengths, inputs, ridge)
        slopes = np.zeros((len(rules), len(columns)))
        slopes[:, [columns.index(data.sources[f][0]) for f in inputs[0]]] = by_feature[:, inputs[0]]
    return Draft(columns, variables, conditions, np.ones(len(rules)), points, slopes)

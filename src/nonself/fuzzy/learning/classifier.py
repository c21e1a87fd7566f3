"""Tell classes apart with a few fuzzy rules that a person can read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.base.classifier import BaseClassifier
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount
from nonself.fuzzy.inference.rules import spell_number
from nonself.fuzzy.learning.learned import (
    LearnedFuzzyRule,
    build_system,
    signed,
)
from nonself.fuzzy.learning.rule_model import (
    MINIMUM_READING,
    PRODUCT_READING,
    RuleModel,
    reorder,
    row_blocks,
)
from nonself.fuzzy.learning.training import Training, choose_rows
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require

MAX_CLASSES = 100


class FuzzyRuleClassifier(RuleModel, BaseClassifier):
    """Tell classes apart with a few fuzzy rules, which are the whole model.

    Parameters
    ----------
    max_rules, max_conditions : upper limits; a rule or a condition must also earn its place
    n_terms : terms for each column of numbers, from 2 to 5
    regularization : above 1 gives fewer and milder rules, and below 1 fits the rows more closely
    class_weight : None, "balanced" or a dict by class. Probabilities follow the weights.
    scheme : "additive", where rules add points to classes, or "paper", the bell terms and competing
        rules of Mukhamediyeva and Niyozmatova (2016)
    optimizer : the `nonself.optimize` method or `Search` class that tunes the antibody, or None.
        "auto" is "immune", or for the paper's scheme "opt-ia" with the paper's operators.
    optimizer_options, max_evaluations : passed on to `nonself.optimize.minimize`
    polish : also tune an additive scheme by gradient descent
    n_jobs : threads for predicting
    random_state : the seed

    Attributes
    ----------
    rules_ : each prints as a sentence, and has `conditions`, `points`, `support` and `confidence`
    system_ : the rules as a `FuzzySystem`, with an output for each class
    """

    _saved = Saved("fuzzy-rule-classifier", "points_")

    def __init__(
        self,
        *,
        max_rules: int = 16,
        max_conditions: int = 4,
        n_terms: int = 3,
        regularization: float = 1.0,
        class_weight: str | dict[Any, float] | None = None,
        scheme: str = "additive",
        optimizer: Any = "auto",
        optimizer_options: dict[str, Any] | None = None,
        max_evaluations: int | None = None,
        polish: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.n_terms = n_terms
        self.regularization = regularization
        self.class_weight = class_weight
        self.scheme = scheme
        self.optimizer = optimizer
        self.optimizer_options = optimizer_options
        self.max_evaluations = max_evaluations
        self.polish = polish
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _class_weights(self, codes: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return 1 / np.bincount(codes)
        given, labels = self.class_weight, self.classes_.tolist()
        if not isinstance(given, Mapping):
            raise InputError(f'class_weight must be None, "balanced" or a dict, not {given!r}.')
        # A fold may lack a class, so a spare key is a slip only if some class has no weight.
        if (spare := set(given) - set(labels)) and set(labels) - set(given):
            raise InputError(f"class_weight names {spare.pop()!r}, which is no class of y.")
        weights = np.array([check_amount("A class_weight", given.get(k, 1)) for k in labels])
        if not weights.any():
            raise InputError("Some class_weight must be above 0.")
        return weights

    def _fit(self, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        settings, n_classes = self._settings(), len(self.classes_)
        if n_classes > MAX_CLASSES:
            raise InputError(f"The target has {n_classes:,} classes; the limit is {MAX_CLASSES}.")
        rows, weights = choose_rows(codes, values.shape[1], rng)
        weights = weights * self._class_weights(codes)[codes[rows]]
        data = Training(self.schema_, values[rows], np.eye(n_classes)[codes[rows]].T, weights, True)
        draft = self._learn(data, settings, rng)
        points = draft.points.round(2) + 0.0
        draft = reorder(
            draft._replace(points=points),
            [
                (_named(line)[:1], -np.abs(line).max() * w)
                for line, w in zip(points, draft.weights, strict=True)
            ],
        )
        self.points_ = draft.points
        labels = self.classes_.tolist()
        if self.is_additive_:
            reach = 1 + np.abs(draft.points).sum(axis=0).max()
            span, operators = (-reach, reach), {"conjunction": "product"}
        else:
            span, operators = (0, 1), {"aggregation": "max"}
        outputs = [f"class {label}" for label in labels]
        self.system_ = build_system(
            draft, outputs, span, 0, defuzzifier="weighted_sum", **operators
        )
        supports, shares = self._evidence(values, codes, n_classes)
        self.rules_ = []
        for at, clauses in enumerate(filter(None, draft.conditions)):
            line = draft.points[at]
            lead = (named := _named(line))[0]
            conclusion = ", ".join(f"{_title(labels[k])} {signed(line[k])}" for k in named)
            if not self.is_additive_:
                conclusion = f"{_title(labels[lead])} WITH {spell_number(draft.weights[at])}"
            confidence = shares[at, lead] if line[lead] > 0 else 1 - shares[at, lead]
            given = {labels[k]: float(line[k] * draft.weights[at]) for k in named}
            self.rules_.append(
                LearnedFuzzyRule(clauses, conclusion, given, float(supports[at]), float(confidence))
            )

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        scores = np.ascontiguousarray(self._scores(values).T)  # sums run along the long side
        odds = np.exp(scores - scores.max(axis=0)) if self.is_additive_ else scores + 1e-300
        return (odds / odds.sum(axis=0)).T

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file: the class, its probability, and the main rules for it."""
        values = self._read(X)
        probabilities = map_blocks(self._probabilities, values, self.n_jobs)
        codes = probabilities.argmax(axis=1)
        # A rule speaks for a class as far as it gives it more than it gives the others.
        leads = (self.points_ - self.points_.mean(axis=1, keepdims=True)).T
        reasons = [
            self._reasons(self._strengths(values[rows]) * leads[codes[rows]])
            for rows in row_blocks(len(values))
        ]
        return {
            "verdict": self.classes_[codes],
            "probability": probabilities[np.arange(len(codes)), codes],
            "reasons": np.concatenate(reasons),
        }

    def reading(self) -> list[str]:
        if not self.is_additive_:
            return [
                MINIMUM_READING,
                "A class scores its strongest rule, and the highest score wins.",
            ]
        pairs = zip(self.classes_.tolist(), self.points_[-1], strict=True)
        bases = ", ".join(f"{_title(label)} {signed(base)}" for label, base in pairs)
        return [
            f"Base points: {bases}.",
            PRODUCT_READING,
            "Each rule adds its points times its strength. The class with the most points wins.",
            "Probabilities are in proportion to exp(points).",
        ]

    def _check_state(self) -> None:
        super()._check_state()
        require(self.points_.shape == (len(self.system_.rules), len(self.classes_)), "points")
        require(len(self.system_.outputs) == len(self.classes_), "classes")


def _title(label: Any) -> str:
    """A class as a rule names it. A bare number would run into the points that follow it."""
    return str(label) if str(label)[:1].isalpha() else f"class {label}"


def _named(points: np.ndarray) -> list[int]:
    """The classes that a rule names: those it favours first, and the largest points first."""
    return sorted(np.flatnonzero(points).tolist(), key=lambda k: (points[k] < 0, -abs(points[k])))

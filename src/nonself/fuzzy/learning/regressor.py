"""Predict a number with a few Sugeno rules that a person can read."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from nonself.base.classifier import read_target
from nonself.checks.errors import InputError
from nonself.fuzzy.inference.rules import spell_number
from nonself.fuzzy.learning.learned import (
    LearnedFuzzyRule,
    build_system,
    spell_formula,
)
from nonself.fuzzy.learning.rule_model import (
    MINIMUM_READING,
    PRODUCT_READING,
    RuleModel,
    reorder,
    row_blocks,
)
from nonself.fuzzy.learning.training import FAR, Draft, Training, choose_rows, round_to
from nonself.fuzzy.terms import LARGEST
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved


class FuzzyRuleRegressor(RegressorMixin, RuleModel):
    """Predict a number with a few Sugeno rules, which are the whole model.

    Parameters
    ----------
    order : 0 gives each rule a constant, and 1 a linear formula in the columns that it names
    scheme : "additive", where rules add to a base (Sugeno's weighted sum), or "paper", the bell
        terms and weighted average of Mukhamediyeva and Niyozmatova (2016)

    The other parameters, and the attributes, are those of `FuzzyRuleClassifier`.
    """

    _saved = Saved("fuzzy-rule-regressor")

    def __init__(
        self,
        *,
        order: int = 0,
        max_rules: int = 16,
        max_conditions: int = 4,
        n_terms: int = 3,
        regularization: float = 1.0,
        scheme: str = "additive",
        optimizer: Any = "auto",
        optimizer_options: dict[str, Any] | None = None,
        max_evaluations: int | None = None,
        polish: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.n_terms = n_terms
        self.regularization = regularization
        self.scheme = scheme
        self.optimizer = optimizer
        self.optimizer_options = optimizer_options
        self.max_evaluations = max_evaluations
        self.polish = polish
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn to predict the numbers `y` from the rows of `X`."""
        if self.order not in (0, 1):
            raise InputError(f"order must be 0 or 1, not {self.order!r}.")
        settings = self._settings(int(self.order))
        values, rng = self._learn_columns(X), self._rng()
        target = read_target(y, len(values))
        try:
            target = target.astype(np.float64)
        except TypeError, ValueError:
            raise InputError(
                "The target y must hold numbers; for classes use a classifier."
            ) from None
        if not np.abs(target).max() <= FAR:
            raise InputError(f"The target y must lie within ±{FAR:g}.")
        centre, scale = target.mean(), target.std() or abs(target[0]) or 1.0
        rows, weights = choose_rows(np.zeros(len(values), dtype=np.intp), values.shape[1], rng)
        data = Training(
            self.schema_, values[rows], (target[None, rows] - centre) / scale, weights, False
        )
        draft = _in_units(self._learn(data, settings, rng), data, centre, scale)
        operators = {"conjunction": "product", "defuzzifier": "weighted_sum"}
        self.system_ = build_system(
            draft,
            ["value"],
            (min(target.min(), centre - scale), max(target.max(), centre + scale)),
            round_to(centre, scale, 4),
            **(operators if self.is_additive_ else {}),
        )
        self._word_rules(draft, values, target, data)
        return self

    def _word_rules(
        self, draft: Draft, values: np.ndarray, target: np.ndarray, data: Training
    ) -> None:
        median = np.median(target)
        supports, shares = self._evidence(values, (target > median).astype(np.intp), 2)
        strengths = self._strengths(data.values)
        amounts = np.broadcast_to(self._amounts(data.values), strengths.shape)
        rising = (strengths * (amounts - (0 if self.is_additive_ else median))).sum(axis=0) > 0
        self.rules_ = []
        for at, clauses in enumerate(filter(None, draft.conditions)):
            conclusion = f"add {self._formula(at)}"
            if not self.is_additive_:
                conclusion = f"{self._formula(at)} WITH {spell_number(draft.weights[at])}"
            usual = strengths[:, at] @ amounts[:, at] / max(strengths[:, at].sum(), 1e-300)
            given = {"value": float(usual if self.order else draft.points[at, 0])}
            confidence = float(shares[at, int(rising[at])])
            self.rules_.append(
                LearnedFuzzyRule(clauses, conclusion, given, float(supports[at]), confidence)
            )

    def _formulas(self) -> np.ndarray:
        """A row for each rule: its slopes, if it has any, and then its intercept."""
        return np.array([term.parameters for term in self.system_.outputs[0].terms.values()])

    def _formula(self, rule: int) -> str:
        *slopes, intercept = self._formulas()[rule]
        return spell_formula(intercept, slopes, [v.name for v in self.system_.inputs])

    def _amounts(self, values: np.ndarray) -> np.ndarray:
        formulas = self._formulas()
        if formulas.shape[1] == 1:
            return formulas[:, 0]
        inputs = values.take(self.columns_, axis=1).clip(-LARGEST, LARGEST)
        fills = np.array([variable.default for variable in self.system_.inputs], dtype=float)
        inputs = np.where(np.isnan(inputs), fills, inputs)
        return inputs @ formulas[:, :-1].T + formulas[:, -1]

    def predict(self, X: Any) -> np.ndarray:
        """The number for each row."""
        return map_blocks(self._scores, self._read(X), self.n_jobs)[:, 0]

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file: the number, and the rules with the most effect on it."""
        values = self._read(X)
        reasons = [
            self._reasons(
                self._strengths(values[rows])
                * (np.abs(self._amounts(values[rows])) if self.is_additive_ else 1)
            )
            for rows in row_blocks(len(values))
        ]
        predictions = map_blocks(self._scores, values, self.n_jobs)[:, 0]
        return {"verdict": predictions, "reasons": np.concatenate(reasons)}

    def reading(self) -> list[str]:
        if self.is_additive_:
            return [
                f"Base: {self._formula(-1)}.",
                PRODUCT_READING,
                "Each rule adds its amount times its strength.",
            ]
        default = spell_number(self.system_.outputs[0].default)
        return [
            MINIMUM_READING,
            f"The rules' values are averaged by strength; if none fires, {default}.",
        ]


def _in_units(draft: Draft, data: Training, centre: float, scale: float) -> Draft:
    """Undo the target's standardising, and round the consequents to what will be printed."""
    has_base = () in draft.conditions
    intercepts = scale * draft.points[:, 0]
    intercepts += [centre if not has_base or not clauses else 0 for clauses in draft.conditions]
    slopes = None
    if draft.slopes is not None:
        inputs = data.values[:, draft.columns]
        steps = scale / np.maximum(inputs.std(axis=0), 1e-90)
        slopes = np.vectorize(round_to)(scale * draft.slopes, steps, 4)
        intercepts += (scale * draft.slopes - slopes) @ inputs.mean(axis=0)
    points = np.array([[round_to(intercept, scale, 4)] for intercept in intercepts])
    return reorder(draft._replace(points=points, slopes=slopes), (-points[:, 0]).tolist())

"""What the rule classifier and the rule regressor share."""

import copy
import os
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from nonself.base.estimator import Estimator
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice, check_count
from nonself.fuzzy.inference.rules import spell_number
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.learning.learned import (
    Firing,
    LearnedFuzzyRule,
    shown_terms,
    spell_term,
)
from nonself.fuzzy.learning.training import Draft, Settings, Training
from nonself.persist.archive import Saved, require

MAX_RULES = 500
_REASONS = 2
_BLOCK_ROWS = 1 << 15


class RuleModel(Estimator):
    """What the classifier and the regressor share. `system_` makes every prediction."""

    _saved = Saved(None, "system_ rules_ columns_ is_additive_")

    max_rules: int
    max_conditions: int
    n_terms: int
    regularization: float
    scheme: str
    optimizer: Any
    optimizer_options: dict[str, Any] | None
    max_evaluations: int | None
    polish: bool
    n_jobs: int | None

    system_: FuzzySystem
    rules_: list[LearnedFuzzyRule]

    def _settings(self, order: int = 0) -> Settings:
        for name, least, most in (("max_rules", 1, MAX_RULES), ("n_terms", 2, 5)):
            check_count(name, getattr(self, name), least)
            if getattr(self, name) > most:
                raise InputError(f"{name} must be at most {most}, not {getattr(self, name)}.")
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations)
        check_choice("scheme", self.scheme, ("additive", "paper"))
        return Settings(
            int(self.max_rules),
            check_count("max_conditions", self.max_conditions),
            int(self.n_terms),
            check_amount("regularization", self.regularization, 1e4, least=1e-4),
            order,
            self.optimizer,
            self.optimizer_options,
            self.max_evaluations,
            self.polish,
        )

    def _learn(self, data: Training, settings: Settings, rng: np.random.Generator) -> Draft:
        from nonself.fuzzy.learning import additive, classic  # scoring needs no optimiser

        draft = (additive if self.scheme == "additive" else classic).learn(data, settings, rng)
        if not draft.columns:  # a system needs an input even if no rule was worth having
            draft = draft._replace(columns=[0], variables=[data.variable(0, {})], slopes=None)
        self.columns_ = np.array(draft.columns)
        self.is_additive_ = self.scheme == "additive"
        return draft

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return self.system_.evaluate(values.take(self.columns_, axis=1))

    def _strengths(self, values: np.ndarray) -> np.ndarray:
        return self.system_.strengths(values.take(self.columns_, axis=1))

    def _evidence(
        self, values: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each rule's support, and the share of it that falls in each group of rows."""
        sums = sum(
            self._strengths(values[rows]).T @ np.eye(n_groups)[groups[rows]]
            for rows in row_blocks(len(values))
        )
        totals = np.sum(sums, axis=1)
        weights = np.array([rule.weight for rule in self.system_.rules])
        return totals / weights / len(values), sums / np.maximum(totals, 1e-300)[:, None]

    def _reasons(self, pushes: np.ndarray) -> np.ndarray:
        """For each row, the premises of the rules that push hardest."""
        pushes = np.column_stack([pushes[:, : len(self.rules_)], np.zeros((len(pushes), _REASONS))])
        rows, codes = np.arange(len(pushes)), np.zeros(len(pushes), dtype=np.int64)
        floor, radix = 0.2 * pushes.max(axis=1), len(self.rules_) + 1
        for place in range(_REASONS):
            best = pushes.argmax(axis=1)
            codes += np.where(pushes[rows, best] > floor, best + 1, 0) * radix**place
            pushes[rows, best] = 0
        distinct, where = np.unique(codes, return_inverse=True)
        premises = ["", *(f"{rule.premise} (rule {at})" for at, rule in enumerate(self.rules_, 1))]
        texts = [
            "; ".join(filter(None, (premises[code // radix**at % radix] for at in range(_REASONS))))
            for code in distinct.tolist()
        ]
        return np.array(texts, dtype=object)[where]

    def explain(self, X: Any) -> list[list[Firing]]:
        """For each row, every rule that fires, the one with the most effect first."""
        strengths = self._strengths(self._read(X))[:, : len(self.rules_)]
        sizes = [max(map(abs, r.points.values())) if self.is_additive_ else 1 for r in self.rules_]
        order = np.argsort(-strengths * sizes, axis=1, kind="stable")
        strengths = np.take_along_axis(strengths, order, axis=1)
        fires = strengths > 0
        rules = np.fromiter(self.rules_, dtype=object)[order[fires]]
        fields = zip((order[fires] + 1).tolist(), rules, strengths[fires].tolist(), strict=True)
        firings = list(map(partial(tuple.__new__, Firing), fields))
        return [firings[a:b] for a, b in pairwise([0, *fires.sum(axis=1).cumsum().tolist()])]

    def describe(self) -> str:
        """The whole model as text: the rules, how they combine, and what each term means."""
        self._require_fitted()
        lines = [f"{at:>2}. {rule}" for at, rule in enumerate(self.rules_, start=1)]
        lines = [*(lines or ["No rule tells enough to be worth having."]), "", *self.reading()]
        for variable in self.system_.inputs:
            if terms := shown_terms(variable):
                lines += ["", f"{variable.name} (empty counts as {spell_number(variable.default)})"]
                width = max(map(len, terms))
                lines += [f"  {name:<{width}}  {spell_term(term)}" for name, term in terms.items()]
        return "\n".join(lines)

    def reading(self) -> list[str]:
        """Sentences that say how the rules make a prediction."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `nonself.load` reads."""
        saved = copy.copy(self)  # a file holds no code, so a Search class leaves only its name
        saved.optimizer = getattr(self.optimizer, "__name__", self.optimizer)
        Estimator.save(saved, path)

    def __sklearn_is_fitted__(self) -> bool:
        return "rules_" in vars(self)

    def _check_state(self) -> None:
        require(self.columns_.dtype.kind == "i", "columns")
        require(self.columns_.shape == (len(self.system_.inputs),), "inputs")
        require(
            0 <= self.columns_.min() <= self.columns_.max() < len(self.schema_.names), "columns"
        )
        require(len(self.system_.rules) == len(self.rules_) + self.is_additive_, "rules")


def row_blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, max(n_rows, 1), _BLOCK_ROWS))


def reorder(draft: Draft, keys: list[Any]) -> Draft:
    """Sort the rules by `keys`, the one that always holds last, and drop those with no effect."""
    may_drop = draft.slopes is None and () in draft.conditions
    silent = (np.count_nonzero(draft.points, axis=1) == 0) & may_drop
    order = [at for at, clauses in enumerate(draft.conditions) if not (clauses and silent[at])]
    order.sort(key=lambda at: (not draft.conditions[at], keys[at]))
    return draft._replace(
        conditions=[draft.conditions[at] for at in order],
        weights=draft.weights[order],
        points=draft.points[order],
        slopes=None if draft.slopes is None else draft.slopes[order],
    )


PRODUCT_READING = (
    "A rule's strength is the product of its conditions' degrees; NOT is 1 minus the degree."
)
MINIMUM_READING = (
    "A term's degree is 1 / (1 + ((x - centre) / width)^2). "
    "A rule's strength is its weight times the least degree among its conditions."
)

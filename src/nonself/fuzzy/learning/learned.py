"""Learned rules in the user's words, and the system that runs exactly what they say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nonself.fuzzy.inference.rules import (
    FuzzyClause,
    FuzzyRule,
    join,
    spell_condition,
    spell_number,
)
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.learning.training import Draft
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable, constant, linear, trapezoid
from nonself.persist.archive import Saved, Storable

ANYTHING = "(anything)"


@dataclass(frozen=True)
class LearnedFuzzyRule(Storable):
    """One rule of a fitted model.

    Attributes
    ----------
    conditions : clauses with `variable`, `term` and `hedges`, all of which must hold
    conclusion : what follows THEN, as text
    points : what the rule gives each class that it names, or the number under the key "value"
    support : its mean strength over the training rows
    confidence : among those rows, weighted by strength, the share that the rule is right about.
        For a class, they are in (or, for points against it, outside) the first class named. For a
        number, they lie on the side of the median to which the rule pushes.
    """

    _saved = Saved("learned-fuzzy-rule", "conditions conclusion points support confidence")

    conditions: tuple[FuzzyClause, ...]
    conclusion: str
    points: dict[Any, float]
    support: float
    confidence: float

    @property
    def premise(self) -> str:
        return spell_condition(join("and", self.conditions), str)

    def __str__(self) -> str:
        evidence = f"support {100 * self.support:.3g}%, confidence {100 * self.confidence:.3g}%"
        return f"IF {self.premise} THEN {self.conclusion} ({evidence})"


class Firing(NamedTuple):
    """A rule that holds for a row, to the degree `strength`. `number` counts from 1."""

    number: int
    rule: LearnedFuzzyRule
    strength: float

    def __str__(self) -> str:
        return f"{self.strength:.2f} x IF {self.rule.premise} THEN {self.rule.conclusion}"


def signed(number: float) -> str:
    return ("+" if number >= 0 else "") + spell_number(number)


def spell_formula(intercept: float, slopes: Sequence[float], names: Sequence[str]) -> str:
    parts = [
        f" {'+' if slope > 0 else '-'} {spell_number(abs(slope))} * {name}"
        for slope, name in zip(slopes, names, strict=False)
        if slope
    ]
    return spell_number(intercept) + "".join(parts)


def spell_term(term: FuzzyTerm) -> str:
    numbers = list(map(spell_number, term.parameters))
    if term.shape == "bell":
        return f"centre {numbers[0]}, width {numbers[1]}"
    rise, fall = (
        f"rises from {numbers[0]} to {numbers[1]}",
        f"falls from {numbers[2]} to {numbers[3]}",
    )
    if term.parameters[0] == -math.inf:
        return f"fully up to {numbers[2]}, not at all from {numbers[3]}"
    if term.parameters[3] == math.inf:
        return f"not at all up to {numbers[0]}, fully from {numbers[1]}"
    return f"{rise}, {fall}"


def shown_terms(variable: FuzzyVariable) -> dict[str, FuzzyTerm]:
    """The terms that need explaining: a category speaks for itself."""
    if variable.categories is not None:
        return {}
    return {name: term for name, term in variable.terms.items() if name != ANYTHING}


def build_system(
    draft: Draft,
    outputs: Sequence[str],
    span: tuple[float, float],
    default: float,
    **operators: Any,
) -> FuzzySystem:
    """A Sugeno system with the draft's rules in order, and an output for each column of points."""
    first, *others = draft.variables
    always = (FuzzyClause(first.name, ANYTHING),)
    if () in draft.conditions:
        everywhere = trapezoid(-math.inf, -math.inf, math.inf, math.inf)
        first = replace(first, terms={**first.terms, ANYTHING: everywhere})
    terms: list[dict[str, FuzzyTerm]] = [{} for _ in outputs]
    rules = []
    for at, (clauses, points) in enumerate(zip(draft.conditions, draft.points, strict=True)):
        # Rules compete only if they share a term.
        name = "yes" if operators.get("aggregation") == "max" else f"rule {at + 1}"
        named = (
            np.flatnonzero(points).tolist() if clauses and len(outputs) > 1 else range(len(outputs))
        )
        for k in named:
            terms[k][name] = (
                constant(points[k]) if draft.slopes is None else linear(draft.slopes[at], points[k])
            )
        conclusions = tuple(FuzzyClause(outputs[k], name) for k in named)
        rules.append(
            FuzzyRule(join("and", clauses or always), conclusions, float(draft.weights[at]))
        )
    variables = [
        FuzzyVariable(name, span, known or {"never": constant(0)}, default)
        for name, known in zip(outputs, terms, strict=True)
    ]
    return FuzzySystem([first, *others], variables, rules, name="learned rules", **operators)

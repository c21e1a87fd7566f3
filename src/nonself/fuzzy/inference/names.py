"""Match what rules call things to a system's variables and terms."""

from collections import Counter
from collections.abc import Iterable, Sequence

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.fuzzy.inference.rules import (
    HEDGES,
    MAX_NESTING,
    Condition,
    FuzzyClause,
    FuzzyJoin,
    FuzzyRule,
    check_depth,
)
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable


class Names:
    """Some names, found exactly or else whatever their letter case and spacing."""

    def __init__(self, names: Iterable[str], owner: str, kind: str) -> None:
        self.names, self.owner, self.kind = list(names), owner, kind
        counts = Counter(map(fold, self.names))
        self.index = {fold(name): name for name in self.names if counts[fold(name)] == 1}
        self.index |= {name: name for name in self.names}

    def get(self, name: str) -> str | None:
        return self.index.get(name) or self.index.get(fold(str(name)))

    def find(self, name: str) -> str:
        if (found := self.get(name)) is None:
            known = ", ".join(self.names[:12]) + (", ..." if len(self.names) > 12 else "")
            raise InputError(
                f"{self.owner} has no {self.kind} {name!r:.60}. It has {known or 'none'}."
            )
        return found


class Side:
    """The inputs or the outputs of a system."""

    def __init__(self, variables: Sequence[FuzzyVariable], kind: str) -> None:
        if not variables or not all(isinstance(v, FuzzyVariable) for v in variables):
            raise InputError(f"A system needs at least one {kind}, each a FuzzyVariable.")
        self.variables = {variable.name: variable for variable in variables}
        if len(self.variables) < len(variables):
            name = Counter(variable.name for variable in variables).most_common(1)[0][0]
            raise InputError(f"More than one {kind} is named {name!r}.")
        self.others: Names | None = None
        self.names = Names(self.variables, "The system", kind)
        self.terms = {v.name: Names(v.terms, repr(v.name), "term") for v in variables}

    def find(self, name: str) -> str:
        if self.names.get(name) is None and self.others and self.others.get(name):
            raise InputError(
                f"The output {name!r} in a condition (chained rules) is not supported."
            )
        return self.names.find(name)

    def resolve(self, clause: FuzzyClause) -> FuzzyClause:
        variable = self.find(clause.variable)
        term = self.terms[variable].find(clause.term)
        self.check_hedges(clause.hedges)
        same = (variable, term) == (clause.variable, clause.term)
        return clause if same else FuzzyClause(variable, term, clause.hedges)

    def check_hedges(self, hedges: Sequence[str | float]) -> None:
        if len(hedges) > MAX_NESTING:
            raise InputError(f"A term has more than {MAX_NESTING} hedges.")
        for at, hedge in enumerate(hedges, start=1):
            is_power = not isinstance(hedge, str) and at == len(hedges) and 0 < hedge <= 100
            if not is_power and hedge not in HEDGES:
                raise InputError(
                    f"The hedge {hedge!r:.40} is not supported: use "
                    f"{', '.join(sorted(HEDGES))}, or one power above 0 and up to 100."
                )


class Vocabulary:
    """Checks variables, and rules against them."""

    def __init__(self, inputs: Sequence[FuzzyVariable], outputs: Sequence[FuzzyVariable]) -> None:
        self.inputs, self.outputs = Side(inputs, "input"), Side(outputs, "output")
        self.inputs.others = self.outputs.names
        for variable in inputs:
            if variable.is_sugeno:
                raise InputError(f"The input {variable.name!r} has a constant or linear term.")
        for variable in outputs:
            if not variable.terms:
                raise InputError(f"The output {variable.name!r} has no terms.")
            check_output(variable, len(inputs))

    def check(self, rule: FuzzyRule) -> FuzzyRule:
        conclusions = tuple(map(self.outputs.resolve, rule.conclusions))
        for clause in conclusions:
            self.check_conclusion(clause)
        return FuzzyRule(self._resolve(rule.condition, 0), conclusions, rule.weight)

    def check_conclusion(self, clause: FuzzyClause) -> None:
        if clause.hedges and self.outputs.variables[clause.variable].is_sugeno:
            raise InputError(
                "A hedge or NOT on a Sugeno output is not supported: programs disagree on "
                "what it means. Give the rule a weight instead."
            )

    def _resolve(self, condition: Condition, depth: int) -> Condition:
        if isinstance(condition, FuzzyClause):
            return self.inputs.resolve(condition)
        check_depth(depth)
        if not condition.parts or condition.operator not in ("and", "or", "not"):
            raise InputError("A condition joins its parts with AND, OR or NOT.")
        parts = tuple(self._resolve(part, depth + 1) for part in condition.parts)
        return FuzzyJoin(condition.operator, parts)


def check_output(variable: FuzzyVariable, n_inputs: int) -> None:
    is_sugeno = variable.is_sugeno
    for name, term in variable.terms.items():
        where = f"The term {name!r} of {variable.name!r}"
        if term.is_formula != is_sugeno:
            raise InputError(f"{where} is a fuzzy set among Sugeno terms, which is not supported.")
        check_output_term(where, term, n_inputs)


def check_output_term(where: str, term: FuzzyTerm, n_inputs: int) -> None:
    if term.shape == "linear" and len(term.parameters) != n_inputs + 1:
        raise InputError(f"{where} needs {n_inputs} coefficients and an intercept.")
    if (corners := term.corners()) and corners[0] == corners[3]:
        raise InputError(f"{where} has no area: use constants for an output of singletons.")

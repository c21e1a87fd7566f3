"""Write MATLAB's .fis files."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.fis_reading import HEDGE_CODES, MAMDANI, METHODS, SUGENO
from nonself.fuzzy.formats.remarks import write_remark
from nonself.fuzzy.formats.shapes import MATLAB, find_function, finite_corners
from nonself.fuzzy.inference.rules import FuzzyClause, FuzzyJoin, FuzzyRule, spell_number
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable


def write(system: FuzzySystem) -> str:
    is_sugeno = _alike("kind (Mamdani or Sugeno)", (v.is_sugeno for v in system.outputs))
    aggregation = _alike("aggregation", map(system.aggregation_of, system.outputs))
    defuzzifier = _alike("defuzzifier", map(system.defuzzifier_of, system.outputs))
    chosen = vars(system) | {"aggregation": aggregation}
    if is_sugeno:
        uses = Counter(clause for rule in system.rules for clause in rule.conclusions)
        if aggregation != "sum" and max(uses.values()) > 1:
            raise InputError(f"FIS sums the rules of a Sugeno system, and has no {aggregation!r}.")
        chosen |= {"implication": "product", "aggregation": "sum"}
    lines = [
        "[System]",
        f"Name={_quote(system.name)}",
        f"Type='{'sugeno' if is_sugeno else 'mamdani'}'",
        "Version=2.0",
        f"NumInputs={len(system.inputs)}",
        f"NumOutputs={len(system.outputs)}",
        f"NumRules={len(system.rules)}",
        *(f"{key}='{_key_of(chosen[name], known)}'" for key, (name, known) in METHODS.items()),
        f"DefuzzMethod='{_key_of(defuzzifier, MAMDANI | SUGENO)}'",
    ]
    for side, variables in (("Input", system.inputs), ("Output", system.outputs)):
        for number, variable in enumerate(variables, start=1):
            lines += ["", f"[{side}{number}]", *_write_variable(variable)]
    lines += ["", "[Rules]"]
    inputs, outputs = (
        {v.name: {term: at for at, term in enumerate(v.terms, start=1)} for v in side}
        for side in (system.inputs, system.outputs)
    )
    for rule in system.rules:
        condition = rule.condition
        if isinstance(condition, FuzzyClause):
            condition = FuzzyJoin("and", (condition,))
        elif condition.operator == "not" and isinstance(only := condition.parts[0], FuzzyClause):
            negated = FuzzyClause(only.variable, only.term, ("not", *only.hedges))
            condition = FuzzyJoin("and", (negated,))
        premise = _write_codes(condition.parts, inputs, rule)
        lines.append(
            f"{premise}, {_write_codes(rule.conclusions, outputs, rule)} "
            f"({spell_number(rule.weight)}) : {1 + (condition.operator == 'or')}"
        )
    return "\n".join(lines) + "\n"


def _alike(what: str, values: Iterable[Any]) -> Any:
    first, *others = set(values)
    if others:
        raise InputError(f"FIS gives every output the same {what}.")
    return first


def _key_of(value: str, table: Mapping[str, str]) -> str:
    return next(key for key in table if table[key] == value)


def _quote(name: str) -> str:
    return "'" + " ".join(name.split()).replace("'", "''") + "'"


def _vector(numbers: Iterable[float]) -> str:
    return f"[{' '.join(map(spell_number, numbers))}]"


def _write_variable(variable: FuzzyVariable) -> list[str]:
    lines = [
        f"Name={_quote(variable.name)}",
        f"Range={_vector(variable.range)}",
        f"NumMFs={len(variable.terms)}",
    ]
    for number, (name, term) in enumerate(variable.terms.items(), start=1):
        function, numbers = _write_term(term, variable, name)
        lines.append(f"MF{number}={_quote(name)}:'{function}',{_vector(numbers)}")
    extras = {"default": variable.default, "categories": variable.categories}
    return lines + write_remark("%", **extras, holds=variable.holds or None)


def _write_term(term: FuzzyTerm, variable: FuzzyVariable, name: str) -> tuple[str, Sequence[float]]:
    numbers = term.parameters
    if term.shape == "singleton":
        reach = 0 if variable.categories is None else 0.5
        return "trimf", (numbers[0] - reach, numbers[0], numbers[0] + reach)
    if term.shape != "triangle" and (corners := term.corners()):
        return "trapmf", finite_corners(corners)
    if found := find_function(term, MATLAB):
        return found
    raise InputError(f"FIS has no function for the {term.shape} {name!r} in {variable.name!r}.")


def _write_codes(
    clauses: Sequence[Any], variables: Mapping[str, Mapping[str, int]], rule: FuzzyRule
) -> str:
    codes = dict.fromkeys(variables, "0")
    for clause in clauses:
        if not isinstance(clause, FuzzyClause) or codes[clause.variable] != "0":
            raise InputError(
                f"A FIS rule has no brackets and names a variable once, unlike: {rule}"
            )
        negated = clause.hedges[:1] == ("not",)
        hedges = clause.hedges[negated:]
        fitting = (n for n in (0, *range(2, 99)) if HEDGE_CODES.get(n, (n / 10,)) == hedges)
        powers: dict[Any, int] = {(0.5,): 5, (2.0,): 20, (4.0,): 40}
        if (hundredths := next(fitting, powers.get(hedges))) is None:
            raise InputError(f"FIS cannot express the hedges in: {rule}")
        number = variables[clause.variable][clause.term]
        codes[clause.variable] = f"{'-' * negated}{number}" + f".{hundredths:02}" * bool(hundredths)
    return " ".join(codes.values())

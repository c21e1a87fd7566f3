"""Write FCL: plain IEC 61131-7 where that is enough, and jFuzzyLogic's names for curves."""

import re
from collections.abc import Iterable

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.fcl_reading import CHOICES, SHAPES
from nonself.fuzzy.inference.rules import (
    HEDGES,
    KEYWORDS,
    Condition,
    FuzzyClause,
    FuzzyJoin,
    FuzzyRule,
    clauses,
    spell_number,
)
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

_RESERVED = re.compile(
    r"(end_)?(var(_input|_output)?|(de)?fuzzify|ruleblock|function_block|options?)"
    r"|term|range|default|method|act|accu|real|inf|nan|nc"
)


def write(system: FuzzySystem) -> str:
    variables = (*system.inputs, *system.outputs)
    names = _identifiers(variable.name for variable in variables)
    sides = [
        {
            v.name: (name, dict(zip(v.terms, _identifiers(v.terms), strict=True)))
            for v, name in zip(side, part, strict=False)
        }
        for side, part in ((system.inputs, names), (system.outputs, names[len(system.inputs) :]))
    ]
    inputs, outputs = sides
    lines = [f"FUNCTION_BLOCK {_identifiers([system.name])[0]}", "", "VAR_INPUT"]
    for variable in system.inputs:
        if variable.categories is not None:
            raise InputError(f"FCL has no categories, which {variable.name!r} holds.")
        default = variable.default
        initial = "" if default is None or default != default else f" := {spell_number(default)}"
        lines.append(f"    {inputs[variable.name][0]} : REAL{initial};")
    lines += ["END_VAR", "", "VAR_OUTPUT"]
    lines += [*(f"    {name} : REAL;" for name, _ in outputs.values()), "END_VAR"]
    for variable in system.inputs:
        name, terms = inputs[variable.name]
        lines += ["", f"FUZZIFY {name}", *_write_terms(variable, terms), "END_FUZZIFY"]
    aggregations = set(map(system.aggregation_of, system.outputs))
    for variable in system.outputs:
        name, terms = outputs[variable.name]
        default = sum(variable.range) / 2 if variable.default is None else variable.default
        own = [_setting("ACCU", system.aggregation_of(variable))] * (len(aggregations) > 1)
        method = _setting("METHOD", system.defuzzifier_of(variable))
        lines += ["", f"DEFUZZIFY {name}", *_write_terms(variable, terms), method, *own]
        lines += [f"    DEFAULT := {spell_number(default)};", "END_DEFUZZIFY"]
    lines += ["", "RULEBLOCK rules", _setting("AND", system.conjunction)]
    lines += [_setting("OR", system.disjunction), _setting("ACT", system.implication)]
    lines += [_setting("ACCU", aggregations.pop())] if len(aggregations) == 1 else []
    for number, rule in enumerate(system.rules, start=1):
        for clause in (*clauses(rule.condition), *rule.conclusions):
            if not all(isinstance(hedge, str) for hedge in clause.hedges):
                raise InputError(f"FCL has no powers, as in: {rule}")
        conclusions = tuple(_rename_clause(clause, outputs) for clause in rule.conclusions)
        renamed = FuzzyRule(_rename(rule.condition, inputs), conclusions, rule.weight)
        lines.append(f"    RULE {number} : {renamed.spell(str)};")
    return "\n".join([*lines, "END_RULEBLOCK", "", "END_FUNCTION_BLOCK", ""])


def _identifiers(names: Iterable[str]) -> list[str]:
    """Names as FCL allows them: one word each, no keyword, and distinct in any letter case."""
    taken: dict[str, str] = {}
    for name in names:
        word = re.sub(r"\W+", "_", name).strip("_")
        word = word if word[:1].isalpha() else f"_{word}"
        key = word.lower()
        word += "_" * (key in KEYWORDS | HEDGES or bool(_RESERVED.fullmatch(key)))
        while word.casefold() in taken:
            word += f"_{len(taken) + 1}"
        taken[word.casefold()] = word
    return list(taken.values())


def _setting(key: str, value: str) -> str:
    for word, meaning in CHOICES[key].items():
        if meaning == value:
            return f"    {key} : {word};"
    raise InputError(f"FCL has no {key} for {value!r}. A .fis file does.")


def _write_terms(variable: FuzzyVariable, names: dict[str, str]) -> list[str]:
    low, high = map(spell_number, variable.range)
    lines = [f"    TERM {names[name]} := {_shape(term)};" for name, term in variable.terms.items()]
    return [*lines, f"    RANGE := ({low} .. {high});"]


def _shape(term: FuzzyTerm) -> str:
    if term.shape in ("singleton", "constant"):
        return spell_number(term.parameters[0])
    if vertices := term.vertices():
        return " ".join(f"({spell_number(x)}, {spell_number(y)})" for x, y in vertices)
    for function, (shape, order) in SHAPES.items():
        if shape == term.shape:
            numbers = (term.parameters[order.index(at)] for at in range(len(order)))
            return " ".join([function, *map(spell_number, numbers)])
    raise InputError(f"FCL has no term of the shape {term.shape!r}. A .fis file does.")


def _rename_clause(clause: FuzzyClause, side: dict[str, tuple[str, dict[str, str]]]) -> FuzzyClause:
    name, terms = side[clause.variable]
    return FuzzyClause(name, terms[clause.term], clause.hedges)


def _rename(condition: Condition, side: dict[str, tuple[str, dict[str, str]]]) -> Condition:
    if isinstance(condition, FuzzyClause):
        return _rename_clause(condition, side)
    return FuzzyJoin(condition.operator, tuple(_rename(part, side) for part in condition.parts))

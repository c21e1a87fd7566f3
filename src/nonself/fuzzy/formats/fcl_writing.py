"""Write FCL as jFuzzyLogic reads it, which is plain IEC 61131-7 where that is enough."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.fcl_variables import DUALS, JFUZZYLOGIC_WORDS, WORDS
from nonself.fuzzy.formats.remarks import write_remark
from nonself.fuzzy.formats.shapes import JFUZZYLOGIC, find_function, finite_corners
from nonself.fuzzy.inference.rules import (
    HEDGES,
    KEYWORDS,
    FuzzyClause,
    FuzzyRule,
    clauses,
    operators_in,
    rename,
    spell_number,
)
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

_TAKEN = {word.lower() for words in JFUZZYLOGIC_WORDS.values() for word in words}
_TAKEN |= {*KEYWORDS, *HEDGES, *JFUZZYLOGIC}
_RESERVED = re.compile(
    r"(end_)?(var(_input|_output)?|(de)?fuzzify|ruleblock|function(_block)?|options?)"
    r"|term|range|default|method|act|accu|real|inf|nan|nc|enabled"
    r"|singletons|abs|cos|exp|ln|log|sin|tan"
)


def write(system: FuzzySystem) -> str:
    names = _identifiers(variable.name for variable in (*system.inputs, *system.outputs))
    inputs = _Side(system.inputs, names[: len(system.inputs)])
    outputs = _Side(system.outputs, names[len(system.inputs) :])
    lines = [f"FUNCTION_BLOCK {_identifiers([system.name])[0]}"]
    for heading, side in (("VAR_INPUT", inputs), ("VAR_OUTPUT", outputs)):
        lines += ["", heading, *(f"    {name} : REAL;" for name in side.names.values()), "END_VAR"]
    for variable in system.inputs:
        if variable.categories is not None:
            raise InputError(f"FCL has no categories, which {variable.name!r} holds.")
        lines += inputs.open_block("FUZZIFY", variable, names)
        lines += [*inputs.remark(variable, variable.range, variable.default), "END_FUZZIFY"]
    for variable in system.outputs:
        lines += outputs.open_block("DEFUZZIFY", variable, names)
        lines += _write_settings(system, variable)
        start = _default(variable) if variable.holds or math.isnan(_default(variable)) else None
        lines += [*outputs.remark(variable, None, start), "END_DEFUZZIFY"]
    # A block has one ACCU.
    aggregations = {output.name: system.aggregation_of(output) for output in system.outputs}
    for block, aggregation in enumerate(dict.fromkeys(aggregations.values()), start=1):
        lines += ["", f"RULEBLOCK rules{block}"]
        lines += [_setting(*pair) for pair in (*_operators(system).items(), ("ACCU", aggregation))]
        for number, rule in enumerate(system.rules, start=1):
            own = tuple(c for c in rule.conclusions if aggregations[c.variable] == aggregation)
            if own:
                renamed = rename(replace(rule, conclusions=own), inputs.clause, outputs.clause)
                lines.append(f"    RULE {number} : {renamed.spell(str)};")
        lines.append("END_RULEBLOCK")
    return "\n".join([*lines, "", "END_FUNCTION_BLOCK", ""])


def extensions(system: FuzzySystem) -> list[str]:
    """What the system's file holds that jFuzzyLogic has no word for."""
    settings = [*_operators(system).items()]
    for output in system.outputs:
        settings += [("ACCU", system.aggregation_of(output))]
        settings += [("METHOD", system.defuzzifier_of(output))]
    found = [
        f"{key} {value}" for key, value in settings if value not in JFUZZYLOGIC_WORDS[key].values()
    ]
    if any(map(_has_hedges, system.rules)):
        found.append("hedges")
    if {"and", "or"} <= _joins(system) and DUALS[system.conjunction] != system.disjunction:
        found.append("an AND and an OR that are no pair")
    return list(dict.fromkeys(found))


def _has_hedges(rule: FuzzyRule) -> bool:
    given = {clause.hedges for clause in clauses(rule.condition)} - {(), ("not",)}
    return bool(given) or any(clause.hedges for clause in rule.conclusions)


def _joins(system: FuzzySystem) -> set[str]:
    return set().union(*(operators_in(rule.condition) for rule in system.rules))


def _operators(system: FuzzySystem) -> dict[str, str]:
    """jFuzzyLogic takes both AND and OR from the later line, so the one in use comes last."""
    pair = [("AND", system.conjunction), ("OR", system.disjunction)]
    return dict(pair if "or" in _joins(system) else pair[::-1]) | {"ACT": system.implication}


class _Side:
    """The inputs or the outputs, under names that FCL allows."""

    def __init__(self, variables: Sequence[FuzzyVariable], names: Sequence[str]) -> None:
        self.names = {v.name: name for v, name in zip(variables, names, strict=True)}
        self._terms: Mapping[str, Mapping[str, str]] = {
            v.name: dict(zip(v.terms, _identifiers(v.terms), strict=True)) for v in variables
        }

    def clause(self, clause: FuzzyClause) -> FuzzyClause:
        if not all(isinstance(hedge, str) for hedge in clause.hedges):
            raise InputError(f"FCL has no powers, as on {clause.term!r} of {clause.variable!r}.")
        term = self._terms[clause.variable][clause.term]
        return FuzzyClause(self.names[clause.variable], term, clause.hedges)

    def open_block(self, keyword: str, variable: FuzzyVariable, inputs: Sequence[str]) -> list[str]:
        names, is_formula = self._terms[variable.name], _has_formula(variable)
        lines = ["", f"{keyword} {self.names[variable.name]}"]
        for name, term in variable.terms.items():
            shape = _formula(term, inputs) if is_formula else _shape(term)
            lines.append(f"    TERM {names[name]} := {shape};")
        return lines

    def remark(
        self, variable: FuzzyVariable, span: tuple[float, float] | None, default: float | None
    ) -> list[str]:
        name = None if self.names[variable.name] == variable.name else variable.name
        return write_remark("    //", name=name, range=span, default=default)


def _has_formula(variable: FuzzyVariable) -> bool:
    return any(term.shape == "linear" for term in variable.terms.values())


def _default(output: FuzzyVariable) -> float:
    return sum(output.range) / 2 if output.default is None else output.default


def _write_settings(system: FuzzySystem, output: FuzzyVariable) -> list[str]:
    low, high = map(spell_number, output.range)
    method = _setting("METHOD", system.defuzzifier_of(output))
    lines = [f"    RANGE := ({low} .. {high});"]
    lines.append(method.replace("COGS;", "COGF;") if _has_formula(output) else method)
    if output.holds or not math.isnan(_default(output)):
        lines.append(f"    DEFAULT := {'NC' if output.holds else spell_number(_default(output))};")
    return lines


def _identifiers(names: Iterable[str]) -> list[str]:
    """Names as FCL allows them: one ASCII word each, no keyword, and distinct in any case."""
    taken: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub(r"\W+", "_", plain).strip("_")
        word = word if word[:1].isalpha() else f"x{word}"
        key = word.lower()
        word += "_" * (key in _TAKEN or bool(_RESERVED.fullmatch(key)))
        while word.lower() in taken:
            word += f"_{len(taken) + 1}"
        taken[word.lower()] = word
    return list(taken.values())


def _setting(key: str, value: str) -> str:
    word = next(word for word, meaning in WORDS[key].items() if meaning == value)
    return f"    {key} : {word};"


def _formula(term: FuzzyTerm, inputs: Sequence[str]) -> str:
    *slopes, intercept = term.parameters
    products = [f"({spell_number(k)} * {x})" for k, x in zip(slopes, inputs, strict=False) if k]
    return f"FUNCTION {' + '.join([*products, spell_number(intercept)])}"


def _shape(term: FuzzyTerm) -> str:
    if term.shape in ("singleton", "constant"):
        return spell_number(term.parameters[0])
    vertices, corners = term.vertices(), term.corners()
    if vertices and corners and len(dict(vertices)) < len(vertices):
        # At an upright edge jFuzzyLogic takes the first of two points, and we the higher.
        found = "trape", finite_corners(corners)
    elif vertices:
        return " ".join(f"({spell_number(x)}, {spell_number(y)})" for x, y in vertices)
    elif term.shape == "cosine":
        found = "cosine", [term.parameters[1] / 2, term.parameters[0]]
    elif function := find_function(term, JFUZZYLOGIC):
        found = function[0], list(function[1])
    else:
        raise InputError(f"FCL has no term of the shape {term.shape!r}. Try a .fis file.")
    return " ".join([found[0].upper(), *map(spell_number, found[1])])

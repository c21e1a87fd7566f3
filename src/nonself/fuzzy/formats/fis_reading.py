"""Read MATLAB's .fis files, with the shapes, operators and hedges that Octave and fuzzylite add."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lark import Token

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.formulas import read_formula, read_number
from nonself.fuzzy.formats.remarks import apply_remark
from nonself.fuzzy.formats.shapes import FUZZYLITE_FIS, MATLAB, make_term, reach
from nonself.fuzzy.inference.names import Vocabulary, check_output_term
from nonself.fuzzy.inference.parsing import LineError, at_line, parse, shown, unsupported
from nonself.fuzzy.inference.rules import FuzzyClause, FuzzyRule, join
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

_GRAMMAR = r"""
    start: _NEWLINE* section+
    section: HEADING _NEWLINE+ ((setting | rule | NOTE) _NEWLINE+)*
    setting: NAME "=" (QUOTED | NAME | NUMBER | VECTOR | term) ";"?
    term: QUOTED ":" QUOTED "," VECTOR
    rule: codes "," codes "(" NUMBER ")" ":" NUMBER
    codes: NUMBER+
    VECTOR: /\[[^\]\n]*\]/
    HEADING: /\[[a-z]+ ?[0-9]{0,9}\]/i
    NAME: /[a-z]\w*/i
    QUOTED: /'(?:[^'\n]|''){0,10000}'/
    NUMBER.2: /[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|nan)(?![\w.])/i
    NOTE.2: /% nonself: .*/
    _NEWLINE: /\n\s*/
    %ignore /[^\S\n]+/
    %ignore /[%#].*/
"""
_FUNCTIONS = MATLAB | FUZZYLITE_FIS
_AND = {
    "min": "min",
    "prod": "product",
    "algebraic_product": "product",
    "bounded_difference": "bounded_product",
    **{name: name for name in ("einstein_product", "hamacher_product", "drastic_product")},
    "nilpotent_minimum": "nilpotent_minimum",
}
_OR = {
    "max": "max",
    "probor": "probor",
    "algebraic_sum": "probor",
    **{name: name for name in ("bounded_sum", "einstein_sum", "hamacher_sum", "drastic_sum")},
    "nilpotent_maximum": "nilpotent_maximum",
}
MAMDANI = {
    "centroid": "centroid",
    "bisector": "bisector",
    "mom": "mean_of_maxima",
    "som": "smallest_of_maxima",
    "lom": "largest_of_maxima",
}
SUGENO = {"wtaver": "weighted_average", "wtsum": "weighted_sum"}
METHODS = {
    "AndMethod": ("conjunction", _AND),
    "OrMethod": ("disjunction", _OR),
    "ImpMethod": ("implication", _AND),
    "AggMethod": ("aggregation", _OR | {"sum": "sum"}),
}
# A hedge is the hundredths of a term's number. Other hundredths are ten times a power.
HEDGE_CODES: dict[int, tuple[str | float, ...]] = {
    0: (),
    5: ("somewhat",),
    20: ("very",),
    30: ("extremely",),
    40: ("very", "very"),
}


class _Section:
    """The lines under one heading. Each setting is taken once, and none may be left over."""

    def __init__(self, heading: Token, lines: Sequence[Any]) -> None:
        self.heading, self.line = heading, heading.line
        self.rules = [line.children for line in lines if getattr(line, "data", "") == "rule"]
        self.notes = [line for line in lines if isinstance(line, Token)]
        self.settings: dict[str, tuple[Token, Any]] = {}
        self._terms: list[tuple[Token, Any]] = []
        for key, value in (x.children for x in lines if getattr(x, "data", "") == "setting"):
            if not isinstance(value, Token) and re.fullmatch("mf[0-9]{1,9}", key.lower()):
                self._terms.append((key, value.children))
                continue
            if key.lower() in self.settings:
                raise LineError(f"{shown(key)} is set twice in {heading}.", key.line)
            self.settings[key.lower()] = key, value
        if self.rules and heading.lower() != "[rules]":
            raise LineError("A rule must stand under [Rules].", self.rules[0][2].line)

    def take(self, key: str, kind: str) -> tuple[Any, int | None]:
        """A setting of `kind` ("text", "number" or "vector"), and its line."""
        if key.lower() not in self.settings:
            raise LineError(f"{self.heading} has no {key}.", self.line)
        name, value = self.settings.pop(key.lower())
        kinds = {"NUMBER": "number", "VECTOR": "vector"}
        if not isinstance(value, Token) or kind != kinds.get(value.type, "text"):
            raise LineError(f"{key} must be a {kind}.", name.line)
        convert = {"text": _text, "number": float, "vector": _numbers}
        with at_line(name.line):
            return convert[kind](value), name.line

    def take_terms(self) -> list[tuple[Token, Any]]:
        """By their numbers, or where those repeat, as they stand: MATLAB goes by that alone."""
        terms, self._terms = self._terms, []
        numbered = {int(key[2:]): (key, parts) for key, parts in terms}
        return [numbered[at] for at in sorted(numbered)] if len(numbered) == len(terms) else terms

    def choose(self, key: str, choices: Mapping[str, str], or_empty: bool = False) -> str:
        text, line = self.take(key, "text")
        if or_empty and not text:
            return next(iter(choices.values()))
        if text.lower() not in choices:
            raise LineError(
                f"The {key} {shown(text)} is not supported: use {', '.join(choices)}.", line
            )
        return choices[text.lower()]

    def check_count(self, key: str, count: int) -> None:
        stated, line = self.take(key, "number")
        # Lines added by hand leave the count behind, and fuzzylite reads them too.
        if stated > count or (stated < count and key not in ("NumRules", "NumMFs")):
            raise LineError(f"{key} is {stated:g}, but the file has {count}.", line)

    def finish(self) -> None:
        for key, _ in (*self.settings.values(), *self._terms):
            raise unsupported(f"The setting {shown(key)}", key.line)


def _text(token: Token) -> str:
    return token[1:-1].replace("''", "'").strip() if token.type == "QUOTED" else str(token)


def _numbers(vector: str) -> list[float]:
    return list(map(read_number, vector[1:-1].replace(",", " ").split()))


def read(text: str) -> FuzzySystem:
    sections: dict[str, _Section] = {}
    for heading, *lines in (tree.children for tree in parse(_GRAMMAR, text + "\n").children):
        if (key := heading[1:-1].lower().replace(" ", "")) in sections:
            raise LineError(f"There is a second {heading}.", heading.line)
        sections[key] = _Section(heading, lines)
    for key in ("System", "Input1", "Output1", "Rules"):
        if key.lower() not in sections:
            raise LineError(f"The file ends with no [{key}] section.", text.count("\n") + 1)
    system, rule_section = sections.pop("system"), sections.pop("rules")
    kind = system.choose("Type", {name: name for name in ("mamdani", "sugeno", "hybrid")})
    is_sugeno = kind == "sugeno"
    options = _read_options(system, is_sugeno)
    sides = {side: list(_numbered(sections, side)) for side in ("input", "output")}
    for section in sections.values():
        raise unsupported(f"The section {section.heading}, here,", section.line)
    system.check_count("NumInputs", len(sides["input"]))
    system.check_count("NumOutputs", len(sides["output"]))
    system.check_count("NumRules", len(rule_section.rules))
    system.finish()
    rule_section.finish()
    inputs = _read_variables(sides["input"], False)
    outputs = _read_variables(sides["output"], None if kind == "hybrid" else is_sugeno, inputs)
    if kind == "hybrid":
        for key in ("aggregation", "defuzzifier"):
            options[key] = {v.name: options[key] for v in outputs if v.is_sugeno == is_sugeno}
    vocabulary = Vocabulary(inputs, outputs)
    names = [[(v.name, list(v.terms)) for v in side] for side in (inputs, outputs)]
    rules = [_read_rule(parts, vocabulary, *names) for parts in rule_section.rules]
    with at_line(rule_section.line):
        return FuzzySystem(inputs, outputs, rules, **options)


def _numbered(sections: dict[str, _Section], side: str) -> Iterable[_Section]:
    number = 1
    while section := sections.pop(f"{side}{number}", None):
        yield section
        number += 1


def _read_options(system: _Section, is_sugeno: bool) -> dict[str, Any]:
    options = {
        # fuzzylite leaves a method empty if no rule needs it
        name: system.choose(key, known, or_empty=True)
        for key, (name, known) in METHODS.items()
    }
    options["defuzzifier"] = system.choose("DefuzzMethod", SUGENO if is_sugeno else MAMDANI)
    if is_sugeno:  # MATLAB weighs every rule, whatever these two say
        options |= {"implication": "product", "aggregation": "sum"}
    for key in ("version", "disablestructuralchecks"):  # they do not bear on the answers
        system.settings.pop(key, None)
    return options | {"name": system.take("Name", "text")[0] or "system"}


def _read_variables(
    sections: Sequence[_Section], is_sugeno: bool | None, inputs: Sequence[FuzzyVariable] = ()
) -> list[FuzzyVariable]:
    """The inputs, or given those, the outputs. `is_sugeno` is None if outputs may be either."""
    variables: dict[str, FuzzyVariable] = {}
    for section in sections:
        terms = _read_terms(section, is_sugeno, inputs)
        section.check_count("NumMFs", len(terms))
        name, name_line = section.take("Name", "text")
        span, line = section.take("Range", "vector")
        if not name or name in variables:
            raise LineError(f"The name {shown(name)} is empty or already taken.", name_line)
        if is_sugeno is not False and len(set(span)) == 1:  # it has no use for its range
            span = reach(terms)
        with at_line(line):
            variables[name] = FuzzyVariable(name, span, terms, **_read_extras(section))
        section.finish()
        for note in section.notes:
            variables[name] = apply_remark(variables[name], note)
    return list(variables.values())


def _read_extras(section: _Section) -> dict[str, Any]:
    """The settings that fuzzylite adds to a variable."""
    for key, usual in (("Enabled", 1), ("LockRange", 0)):
        if key.lower() in section.settings and (found := section.take(key, "number"))[0] != usual:
            raise unsupported(f"{key}={found[0]:g}", found[1])
    fields = {"default": "default", "lockprevious": "holds", "lockvalid": "holds"}
    extras = {fields[k]: section.take(k, "number")[0] for k in fields if k in section.settings}
    return extras | {"holds": bool(extras.get("holds"))}


def _read_terms(
    section: _Section, is_sugeno: bool | None, inputs: Sequence[FuzzyVariable]
) -> dict[str, FuzzyTerm]:
    terms: dict[str, FuzzyTerm] = {}
    for key, (label, quoted, vector) in section.take_terms():
        name, function = _text(label), _text(quoted).lower()
        while not name or name in terms:  # rules go by number, so MATLAB lets names repeat
            name = f"{name} {len(terms) + 1}".strip()
        with at_line(key.line):
            if function == "function":
                term = read_formula(vector[1:-1], [variable.name for variable in inputs])
            elif function in _FUNCTIONS:
                term = make_term(function, _FUNCTIONS[function], _numbers(vector))
            else:
                raise InputError(f"The membership function {shown(function)} is not supported.")
            if is_sugeno is not None and term.is_formula != is_sugeno:
                place = "a Sugeno output" if is_sugeno else "an input or a Mamdani output"
                raise InputError(f"The function {quoted} in {place} is not supported.")
            if inputs:
                check_output_term(f"The term {shown(name)}", term, len(inputs))
        terms[name] = term
    return terms


def _read_rule(
    parts: Sequence[Any], vocabulary: Vocabulary, inputs: Any, outputs: Any
) -> FuzzyRule:
    premise, conclusion, weight, connective = parts
    with at_line(weight.line):
        if float(connective) not in (1, 2):
            raise InputError(f"A rule ends with 1 for AND or 2 for OR, not {shown(connective)}.")
        condition = join(
            "and" if float(connective) == 1 else "or", _read_codes(premise, inputs, "input")
        )
        conclusions = tuple(_read_codes(conclusion, outputs, "output"))
        return vocabulary.check(FuzzyRule(condition, conclusions, float(weight)))


def _read_codes(
    tree: Any, variables: Sequence[tuple[str, list[str]]], side: str
) -> list[FuzzyClause]:
    codes = list(map(float, tree.children))
    if len(codes) != len(variables):
        raise InputError(f"The rule has {len(codes)} numbers for {len(variables)} {side}s.")
    clauses = []
    for code, (name, terms) in zip(codes, variables, strict=True):
        if not code:
            continue
        if not 1 <= abs(code) < len(terms) + 0.99:
            raise InputError(f"{name!r} has no term number {code:g}.")
        number, hundredths = divmod(round(100 * abs(code)), 100)
        if hundredths in (1, 99):
            raise InputError(f"The hedge .{hundredths:02} is not supported.")
        hedges = ("not",) * (code < 0) + HEDGE_CODES.get(hundredths, (hundredths / 10,))
        clauses.append(FuzzyClause(name, terms[number - 1], hedges))
    if not clauses:
        raise InputError(f"A rule that names no {side} is not supported.")
    return clauses

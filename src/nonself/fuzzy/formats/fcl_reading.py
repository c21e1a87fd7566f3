"""Read the Fuzzy Control Language of IEC 61131-7, with jFuzzyLogic's and fuzzylite's shapes."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lark import Token

from nonself.checks.errors import InputError
from nonself.fuzzy.inference.language import RULE, read_rule
from nonself.fuzzy.inference.names import Names, Vocabulary, check_output_term
from nonself.fuzzy.inference.parsing import LineError, at_line, parse, shown, unsupported
from nonself.fuzzy.inference.rules import FuzzyRule
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable, ramp

# A setting's value is any run of tokens, so that what is not supported can be refused by name.
_GRAMMAR = rf"""
    start: block+
    block: BLOCK [WORD] _section* "end_function_block"i
    _section: declarations | variable_block | rule_block | options
    declarations: (VAR_INPUT | VAR_OUTPUT | VAR) declaration* "end_var"i
    declaration: WORD ("," WORD)* ":" WORD [":=" NUMBER] ";"
    variable_block: FUZZIFY WORD setting* "end_fuzzify"i | DEFUZZIFY WORD setting* "end_defuzzify"i
    rule_block: RULEBLOCK [WORD] (operator | rule ";"?)* "end_ruleblock"i
    options: OPTION (value | ";" | ":" | ":=")* ("end_option"i | "end_options"i)
    setting: WORD [WORD] (":=" | ":") value+ ";"
    operator: OPERATOR WORD ";"
    !value: WORD | NUMBER | SIGN | "(" | ")" | "," | ".."
    {RULE}
    BLOCK: "function_block"i
    VAR_INPUT: "var_input"i
    VAR_OUTPUT: "var_output"i
    VAR: "var"i
    FUZZIFY: "fuzzify"i
    DEFUZZIFY: "defuzzify"i
    RULEBLOCK: "ruleblock"i
    OPTION.3: /options?\b/i
    OPERATOR.3: /(and|or|act|accu)[ \t]*:=?/i
    WORD: /\w+/i
    NUMBER.2: /[+-]?(([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf)(?!\w)/i
    SIGN: /[-+*\/^|%]/
    COMMENT.4: /\(\*.*?(\*\)|\Z)|\/\*.*?(\*\/|\Z)|(\/\/|#)[^\n]*/s
    %ignore COMMENT
    %ignore /\s+/
"""
# For each function: our shape, and where each of our parameters stands among the file's.
SHAPES = {
    "GAUSS": ("gaussian", (0, 1)),
    "GAUSS2": ("two_gaussians", (0, 1, 2, 3)),
    "GBELL": ("bell", (2, 0, 1)),
    "SIGM": ("sigmoid", (1, 0)),
    "TRIAN": ("triangle", (0, 1, 2)),
    "TRAPE": ("trapezoid", (0, 1, 2, 3)),
    "TRIANGLE": ("triangle", (0, 1, 2)),
    "TRAPEZOID": ("trapezoid", (0, 1, 2, 3)),
    "GAUSSIAN": ("gaussian", (0, 1)),
    "BELL": ("bell", (0, 1, 2)),
    "SIGMOID": ("sigmoid", (0, 1)),
    "RAMP": ("", (0, 1)),
}
_AND = {
    "MIN": "min",
    "PROD": "product",
    "BDIF": "bounded_product",
    "EPROD": "einstein_product",
    "HPROD": "hamacher_product",
    "DPROD": "drastic_product",
}
_OR = {
    "MAX": "max",
    "ASUM": "probor",
    "BSUM": "bounded_sum",
    "ESUM": "einstein_sum",
    "HSUM": "hamacher_sum",
    "DSUM": "drastic_sum",
    "PROBOR": "probor",
}
CHOICES = {
    "AND": _AND,
    "OR": _OR,
    "ACT": _AND,
    # NSUM scales the whole sum, which moves no defuzzifier's answer.
    "ACCU": {"NSUM": "sum", "SUM": "sum", "PROBOR": "probor"} | _OR,
    "METHOD": {
        "COG": "centroid",
        "COGS": "weighted_average",
        "COA": "bisector",
        "MM": "mean_of_maxima",
        "LM": "smallest_of_maxima",
        "RM": "largest_of_maxima",
    },
}
_DUALS = dict(zip(_AND.values(), _OR.values(), strict=False))


class _Declared(NamedTuple):
    name: Token
    is_output: bool
    initial: float | None


def read(text: str) -> FuzzySystem:
    block, *others = parse(_GRAMMAR, text).children
    for other in others:
        raise unsupported("A second FUNCTION_BLOCK", other.children[0].line)
    start, name, *sections = block.children
    parts: dict[str, list[Any]] = {"declarations": [], "variable_block": [], "rule_block": []}
    for section in sections:
        keyword = section.children[0]
        if keyword.type in ("OPTION", "VAR"):
            raise unsupported(f"The {keyword.type} block", keyword.line)
        parts[section.data].append(section.children)
    declared = _read_declarations(parts["declarations"])
    names = Names(declared, "The function block", "variable")
    variables: dict[str, FuzzyVariable] = {}
    settings: dict[str, dict[str, str]] = {"METHOD": {}, "ACCU": {}}
    for keyword, label, *lines in parts["variable_block"]:
        with at_line(keyword.line):
            known = declared[names.find(label)]
            if known.is_output != (keyword.type == "DEFUZZIFY") or known.name in variables:
                raise InputError(f"{shown(label)} cannot have this {keyword.type} block.")
            variables[known.name] = _read_variable(known, lines, settings)
    for known in declared.values():
        if known.name not in variables and known.is_output:
            raise LineError(f"{shown(known.name)} has no DEFUZZIFY block.", known.name.line)
        variables.setdefault(known.name, FuzzyVariable(str(known.name), (0, 1), {}))
    inputs, outputs = (
        [variables[key] for key, known in declared.items() if known.is_output == side]
        for side in (False, True)
    )
    with at_line(start.line):
        rules, operators = _read_rules(parts["rule_block"], Vocabulary(inputs, outputs), settings)
        return FuzzySystem(
            inputs,
            outputs,
            rules,
            conjunction=operators["AND"],
            disjunction=operators["OR"],
            implication=operators["ACT"],
            aggregation=settings["ACCU"],
            defuzzifier=settings["METHOD"],
            name=str(name or "system"),
        )


def _read_declarations(sections: Sequence[Any]) -> dict[str, _Declared]:
    declared: dict[str, _Declared] = {}
    for keyword, *declarations in sections:
        for *names, kind, initial in (declaration.children for declaration in declarations):
            if not re.fullmatch(r"L?REAL|U?[SDL]?INT", kind.upper()):
                raise unsupported(f"The type {shown(kind)}", kind.line)
            for name in names:
                if name in declared:
                    raise LineError(f"{shown(name)} is declared twice.", name.line)
                value = None if initial is None else float(initial)
                declared[str(name)] = _Declared(name, keyword.type == "VAR_OUTPUT", value)
    return declared


def _choose(key: str, word: Token) -> str:
    if word.upper() not in CHOICES[key]:
        known = ", ".join(CHOICES[key])
        raise LineError(f"{key} {shown(word)} is not supported: use {known}.", word.line)
    return CHOICES[key][word.upper()]


def _read_variable(
    declared: _Declared, lines: Sequence[Any], settings: Mapping[str, dict[str, str]]
) -> FuzzyVariable:
    name, default, span = str(declared.name), declared.initial, None
    terms: dict[str, FuzzyTerm] = {}
    seen: dict[str, int] = {}
    for word, label, *values in (line.children for line in lines):
        key, tokens = word.upper(), [value.children[0] for value in values]
        # The tokens in outline, with N for each number.
        form = " ".join("N" if token.type == "NUMBER" else token.lower() for token in tokens)
        numbers = [float(token) for token in tokens if token.type == "NUMBER"]
        if (entry := f"{key} {label or ''}".strip()) in seen:
            raise LineError(f"{shown(entry)} is set twice.", word.line)
        seen[entry] = word.line
        with at_line(word.line):
            if key == "TERM" and label:
                terms[str(label)] = _read_term(tokens, form, numbers, declared.is_output)
            elif entry == "RANGE" and form in ("( N .. N )", "N .. N"):
                span = None if numbers == [-math.inf, math.inf] else (numbers[0], numbers[1])
            elif declared.is_output and entry == "DEFAULT" and form in ("N", "nan"):
                default = float(tokens[0])
            elif declared.is_output and entry in settings and len(tokens) == 1:
                settings[entry][name] = _choose(entry, tokens[0])
            else:
                raise unsupported(shown(f"{entry} := {' '.join(tokens)}"), word.line)
    if not terms and declared.is_output:
        raise InputError(f"{name!r} has no terms.")
    with at_line(seen.get("RANGE")) if span else at_line(declared.name.line):
        variable = FuzzyVariable(name, span or _span(terms), terms, default)
    if method := settings["METHOD"].get(name):
        if variable.is_sugeno and method == "centroid":  # of singletons, which is COGS
            settings["METHOD"][name] = "weighted_average"
        elif variable.is_sugeno != (method == "weighted_average"):
            kind = "singletons" if variable.is_sugeno else "terms other than singletons"
            raise unsupported(f"This METHOD for {kind}", seen["METHOD"])
    return variable


def _read_term(tokens: list[Token], form: str, numbers: list[float], is_output: bool) -> FuzzyTerm:
    function = tokens[0].upper()
    if form == "N":
        return FuzzyTerm("constant" if is_output else "singleton", tuple(numbers))
    if not form.replace("( N , N )", "").strip(" ,"):
        term = FuzzyTerm("points", tuple(numbers))
    elif function in SHAPES:
        shape, order = SHAPES[function]
        if form.split()[1:] != ["N"] * len(order):
            raise InputError(f"{function} takes {len(order)} plain numbers.")
        term = FuzzyTerm(shape, tuple(numbers[at] for at in order)) if shape else ramp(*numbers)
    elif tokens[0].type == "WORD":
        raise InputError(f"The membership function {shown(tokens[0])} is not supported.")
    else:
        raise InputError("Points are pairs of numbers, as in (0, 1): variables are not supported.")
    if is_output:
        check_output_term("The term", term, 0)
    return term


def _span(terms: Mapping[str, FuzzyTerm]) -> tuple[float, float]:
    """With no RANGE, a variable reaches as far as its terms change."""
    ends: list[float] = []
    for term in terms.values():
        p = term.parameters
        match term.shape:
            case "gaussian" | "two_gaussians":
                ends += [p[0] - 4 * p[1], p[-2] + 4 * p[-1]]
            case "bell":
                reach = p[1] * 999 ** (0.5 / max(p[2], 0.5))
                ends += [p[0] - reach, p[0] + reach]
            case "sigmoid":
                ends += [p[0] + side * 9 / (p[1] or 1) for side in (-1, 1)]
            case _:
                ends += filter(math.isfinite, p[::2] if term.shape == "points" else p)
    low, high = min(ends, default=0), max(ends, default=0)
    return (low, high) if low < high else (low - 1, high + 1)


def _read_rules(
    blocks: Sequence[Any], vocabulary: Vocabulary, settings: Mapping[str, dict[str, str]]
) -> tuple[list[FuzzyRule], dict[str, str]]:
    """The rules of all blocks, and their operators. Each output's ACCU goes into `settings`."""
    rules: list[FuzzyRule] = []
    shared: dict[str, str] = {}
    stated = dict(settings["ACCU"])
    for keyword, _, *lines in blocks:
        given: dict[str, str] = {}
        for word, value in (line.children for line in lines if line.data == "operator"):
            if (key := word.rstrip(" \t:=").upper()) in given:
                raise LineError(f"{key} is set twice.", word.line)
            given[key] = _choose(key, value)
        # AND and OR come in pairs that obey De Morgan's laws, so either implies the other.
        dual = {either: both for both, either in _DUALS.items()}[given.get("OR", "max")]
        operators = {"AND": given.get("AND", dual), "ACT": given.get("ACT", "min")}
        operators["OR"] = given.get("OR", _DUALS[operators["AND"]])
        if shared and operators != shared:
            raise unsupported("A RULEBLOCK with another AND, OR or ACT", keyword.line)
        shared = operators
        own = [r for line in lines if line.data == "rule" for r in read_rule(line, vocabulary)]
        for output in {clause.variable for rule in own for clause in rule.conclusions}:
            wanted = given.get("ACCU", stated.get(output, "max"))
            if settings["ACCU"].setdefault(output, wanted) != wanted:
                raise unsupported(f"A second kind of ACCU for {output!r}", keyword.line)
        rules += own
    if not rules:
        raise InputError("The function block has no rules.")
    return rules, shared

"""Read the Fuzzy Control Language of IEC 61131-7, with jFuzzyLogic's and fuzzylite's shapes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.fcl_variables import DUALS, Declared, VariableReader, choose
from nonself.fuzzy.formats.shapes import FUZZYLITE_FCL, JFUZZYLOGIC
from nonself.fuzzy.inference.language import RULE, read_rule
from nonself.fuzzy.inference.names import Vocabulary
from nonself.fuzzy.inference.parsing import LineError, at_line, parse, shown, unsupported
from nonself.fuzzy.inference.rules import FuzzyClause, FuzzyRule, operators_in, rename
from nonself.fuzzy.inference.system import FuzzySystem

# A setting's value is any run of tokens, so that what is not supported can be refused by name.
_GRAMMAR = rf"""
    start: block+
    block: BLOCK [WORD] _section* "end_function_block"i
    _section: declarations | variable_block | rule_block | options
    declarations: (VAR_INPUT | VAR_OUTPUT | VAR) declaration* "end_var"i
    declaration: WORD ("," WORD)* ":" WORD [":=" NUMBER] ";" [span]
    span: RANGE "(" NUMBER ".." NUMBER ")" ";"
    variable_block: FUZZIFY WORD _line* "end_fuzzify"i | DEFUZZIFY WORD _line* "end_defuzzify"i
    _line: setting | NOTE
    rule_block: RULEBLOCK [WORD] (operator | rule rule_end?)* "end_ruleblock"i
    rule_end: ";"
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
    RANGE.3: /range\s*:=/i
    NOTE.5: /\/\/ nonself: .*/
    OPTION.3: /options?\b/i
    OPERATOR.3: /(and|or|act|accu|enabled)[ \t]*:=?/i
    WORD: /\w+/i
    NUMBER.2: /[+-]?(([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf)(?!\w)/i
    SIGN: /[-+*\/^|%]/
    COMMENT.4: /\(\*.*?(\*\)|\Z)|\/\*.*?(\*\/|\Z)|(\/\/(?! nonself: )|#)[^\n]*/s
    %ignore COMMENT
    %ignore /\s+/
"""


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
    # Both dialects have a COSINE, each with its own numbers. Only fuzzylite's rules lack a ";".
    is_fuzzylite = next(block.find_data("rule_end"), None) is None
    functions = JFUZZYLOGIC | FUZZYLITE_FCL if is_fuzzylite else FUZZYLITE_FCL | JFUZZYLOGIC
    reader = VariableReader(_read_declarations(parts["declarations"]), functions)
    for keyword, label, *lines in parts["variable_block"]:
        reader.read_block(keyword, label, lines)
    inputs, outputs = reader.sides()
    with at_line(start.line):
        vocabulary = Vocabulary(inputs, outputs)
        rules, operators = _read_rules(parts["rule_block"], vocabulary, reader.settings)
        restored = reader.with_remarks()

        def own(clause: FuzzyClause) -> FuzzyClause:
            return replace(clause, variable=restored[clause.variable].name)

        aggregation, defuzzifier = (
            {restored[key].name: value for key, value in reader.settings[setting].items()}
            for setting in ("ACCU", "METHOD")
        )
        return FuzzySystem(
            [restored[variable.name] for variable in inputs],
            [restored[variable.name] for variable in outputs],
            [rename(rule, own, own) for rule in rules],
            conjunction=operators["AND"],
            disjunction=operators["OR"],
            implication=operators["ACT"],
            aggregation=aggregation,
            defuzzifier=defuzzifier,
            name=str(name or "system"),
        )


def _read_declarations(sections: Sequence[Any]) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for keyword, *declarations in sections:
        for *names, kind, initial, span in (declaration.children for declaration in declarations):
            if not re.fullmatch(r"L?REAL|U?[SDL]?INT", kind.upper()):
                raise unsupported(f"The type {shown(kind)}", kind.line)
            value = None if initial is None else float(initial)
            ends = None if span is None else tuple(map(float, span.children[1:]))
            for name in names:
                if name in declared:
                    raise LineError(f"{shown(name)} is declared twice.", name.line)
                declared[str(name)] = Declared(name, keyword.type == "VAR_OUTPUT", value, ends)
    return declared


def _read_rules(
    blocks: Sequence[Any], vocabulary: Vocabulary, settings: Mapping[str, dict[str, str]]
) -> tuple[list[FuzzyRule], dict[str, str]]:
    """The rules of all blocks, and their operators. Each output's ACCU goes into `settings`."""
    rules: list[FuzzyRule] = []
    needed: dict[str, str] = {}
    stated = dict(settings["ACCU"])
    for keyword, _, *lines in blocks:
        operators = _read_operators(line.children for line in lines if line.data == "operator")
        own = [r for line in lines if line.data == "rule" for r in read_rule(line, vocabulary)]
        outputs = {clause.variable for rule in own for clause in rule.conclusions}
        used = {word.upper() for rule in own for word in operators_in(rule.condition)} - {"NOT"}
        if not all(vocabulary.outputs.variables[name].is_sugeno for name in outputs):
            used.add("ACT")
        for key in sorted(used):
            if needed.setdefault(key, operators[key]) != operators[key]:
                raise unsupported(f"A RULEBLOCK with another {key}", keyword.line)
        for output in outputs:
            # With none stated, jFuzzyLogic and fuzzylite both add up.
            wanted = operators.get("ACCU", stated.get(output, "sum"))
            if settings["ACCU"].setdefault(output, wanted) != wanted:
                raise unsupported(f"A second kind of ACCU for {output!r}", keyword.line)
        rules += own
    if not rules:
        raise InputError("The function block has no rules.")
    return rules, operators | needed


def _read_operators(lines: Iterable[Any]) -> dict[str, str]:
    given: dict[str, str] = {}
    for word, value in lines:
        if (key := word.rstrip(" \t:=").upper()) in given:
            raise LineError(f"{key} is set twice.", word.line)
        if key == "ENABLED" and value.upper() != "TRUE":
            raise unsupported("A RULEBLOCK that is not enabled", word.line)
        if key != "ENABLED" and value.upper() != "NONE":
            given[key] = choose(key, value)
    # AND and OR come in pairs that obey De Morgan's laws, so either implies the other.
    dual = {either: both for both, either in DUALS.items()}[given.get("OR", "max")]
    conjunction = given.get("AND", dual)
    return {"AND": conjunction, "OR": DUALS[conjunction], "ACT": "min"} | given

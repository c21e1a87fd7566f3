"""MATLAB's .fis files, with the operators and hedges that Octave and fuzzylite add."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lark import Token

from nonself.checks.errors import InputError
from nonself.fuzzy.inference.names import Vocabulary, check_output_term
from nonself.fuzzy.inference.parsing import LineError, at_line, parse, shown, unsupported
from nonself.fuzzy.inference.rules import FuzzyClause, FuzzyJoin, FuzzyRule, join, spell_number
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable, ramp

_GRAMMAR = r"""
    start: _NEWLINE* section+
    section: HEADING _NEWLINE+ ((setting | rule | NOTE) _NEWLINE+)*
    setting: NAME "=" (QUOTED | NAME | NUMBER | vector | term) ";"?
    term: QUOTED ":" QUOTED "," vector
    vector: "[" (NUMBER ","?)* "]"
    rule: codes "," codes "(" NUMBER ")" ":" NUMBER
    codes: NUMBER+
    HEADING: /\[[a-z]+ ?[0-9]{0,9}\]/i
    NAME: /[a-z]\w*/i
    QUOTED: /'(?:[^'\n]|''){0,10000}'/
    NUMBER: /[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf)(?![\w.])/i
    NOTE.2: /% nonself: .*/
    _NEWLINE: /\n\s*/
    %ignore /[^\S\n]+/
    %ignore /[%#].*/
"""
# For each function: our shape, and where each of our parameters stands among the file's.
_SHAPES = {
    "trimf": ("triangle", (0, 1, 2)),
    "trapmf": ("trapezoid", (0, 1, 2, 3)),
    "gaussmf": ("gaussian", (1, 0)),
    "gauss2mf": ("two_gaussians", (1, 0, 3, 2)),
    "gbellmf": ("bell", (2, 0, 1)),
    "sigmf": ("sigmoid", (1, 0)),
    "psigmf": ("sigmoid_product", (1, 0, 3, 2)),
    "dsigmf": ("sigmoid_difference", (1, 0, 3, 2)),
    "smf": ("s_curve", (0, 1)),
    "zmf": ("z_curve", (0, 1)),
    "pimf": ("pi_curve", (0, 1, 2, 3)),
    "constant": ("constant", (0,)),
    "linsmf": ("", (0, 1)),
    "linzmf": ("", (0, 1)),
}
_WIDTHS = {"gaussmf": (0,), "gauss2mf": (0, 2), "gbellmf": (0,)}
_AND = {
    "min": "min",
    "prod": "product",
    "algebraic_product": "product",
    "bounded_difference": "bounded_product",
    **{name: name for name in ("einstein_product", "hamacher_product", "drastic_product")},
}
_OR = {
    "max": "max",
    "probor": "probor",
    "algebraic_sum": "probor",
    **{name: name for name in ("bounded_sum", "einstein_sum", "hamacher_sum", "drastic_sum")},
}
_MAMDANI = {
    "centroid": "centroid",
    "bisector": "bisector",
    "mom": "mean_of_maxima",
    "som": "smallest_of_maxima",
    "lom": "largest_of_maxima",
}
_SUGENO = {"wtaver": "weighted_average", "wtsum": "weighted_sum"}
_METHODS = {
    "AndMethod": ("conjunction", _AND),
    "OrMethod": ("disjunction", _OR),
    "ImpMethod": ("implication", _AND),
    "AggMethod": ("aggregation", _OR | {"sum": "sum"}),
}
# A hedge is the hundredths of a term's number. Other hundredths are ten times a power.
_HEDGES: dict[int, tuple[str | float, ...]] = {
    0: (),
    5: ("somewhat",),
    20: ("very",),
    30: ("extremely",),
    40: ("very", "very"),
}
_OPEN = 1e30  # other programs want finite corners, so an open side is written this far out


class _Section:
    """The lines under one heading. Each setting is taken once, and none may be left over."""

    def __init__(self, heading: Token, lines: Sequence[Any]) -> None:
        self.heading, self.line = heading, heading.line
        self.rules = [line.children for line in lines if getattr(line, "data", "") == "rule"]
        self.notes = [line for line in lines if isinstance(line, Token)]
        self.settings: dict[str, tuple[Token, Any]] = {}
        for key, value in (x.children for x in lines if getattr(x, "data", "") == "setting"):
            if key.lower() in self.settings:
                raise LineError(f"{shown(key)} is set twice in {heading}.", key.line)
            self.settings[key.lower()] = key, value
        if self.rules and heading.lower() != "[rules]":
            raise LineError("A rule must stand under [Rules].", self.rules[0][2].line)

    def take(self, key: str, kind: str) -> tuple[Any, int | None]:
        """A setting of `kind` ("text", "number", "vector" or "term"), and its line."""
        if key.lower() not in self.settings:
            raise LineError(f"{self.heading} has no {key}.", self.line)
        name, value = self.settings.pop(key.lower())
        found = {"NUMBER": "number"}.get(value.type, "text") if isinstance(value, Token) else None
        if kind != (found or value.data):
            raise LineError(f"{key} must be a {kind}.", name.line)
        convert = {"text": _text, "number": float, "vector": _numbers, "term": lambda v: v.children}
        return convert[kind](value), name.line

    def choose(self, key: str, choices: Mapping[str, str]) -> str:
        text, line = self.take(key, "text")
        if text.lower() not in choices:
            raise LineError(
                f"The {key} {shown(text)} is not supported: use {', '.join(choices)}.", line
            )
        return choices[text.lower()]

    def check_count(self, key: str, count: int) -> None:
        stated, line = self.take(key, "number")
        if stated != count:
            raise LineError(f"{key} is {stated:g}, but the file has {count}.", line)

    def finish(self) -> None:
        for key, _ in self.settings.values():
            raise unsupported(f"The setting {shown(key)}", key.line)


def _text(token: Token) -> str:
    return token[1:-1].replace("''", "'").strip() if token.type == "QUOTED" else str(token)


def _numbers(vector: Any) -> list[float]:
    return list(map(float, vector.children))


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
    is_sugeno = system.choose("Type", {"mamdani": "", "sugeno": "yes"}) == "yes"
    options = _read_options(system, is_sugeno)
    sides = {side: list(_numbered(sections, side)) for side in ("input", "output")}
    for section in sections.values():
        raise unsupported(f"The section {section.heading}, here,", section.line)
    system.check_count("NumInputs", len(sides["input"]))
    system.check_count("NumOutputs", len(sides["output"]))
    system.check_count("NumRules", len(rule_section.rules))
    system.finish()
    rule_section.finish()
    inputs = _read_variables(sides["input"], False, None)
    outputs = _read_variables(sides["output"], is_sugeno, len(inputs))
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
    options = {name: system.choose(key, known) for key, (name, known) in _METHODS.items()}
    options["defuzzifier"] = system.choose("DefuzzMethod", _SUGENO if is_sugeno else _MAMDANI)
    if is_sugeno:  # MATLAB weighs every rule, whatever these two say
        options |= {"implication": "product", "aggregation": "sum"}
    for key in ("version", "disablestructuralchecks"):  # they do not bear on the answers
        system.settings.pop(key, None)
    return options | {"name": system.take("Name", "text")[0] or "system"}


def _read_variables(
    sections: Sequence[_Section], is_sugeno: bool, n_inputs: int | None
) -> list[FuzzyVariable]:
    """`n_inputs` is None while the inputs themselves are read."""
    variables: dict[str, FuzzyVariable] = {}
    for section in sections:
        terms: dict[str, FuzzyTerm] = {}
        while f"mf{len(terms) + 1}" in section.settings:
            (label, function, vector), line = section.take(f"MF{len(terms) + 1}", "term")
            name = _text(label)
            while not name or name in terms:  # rules go by number, so MATLAB lets names repeat
                name = f"{name} {len(terms) + 1}".strip()
            with at_line(line):
                terms[name] = term = _read_term(_text(function).lower(), _numbers(vector))
                if term.is_formula != is_sugeno:
                    place = "a Sugeno output" if is_sugeno else "an input or a Mamdani output"
                    raise unsupported(f"The function {function} in {place}", line)
                if n_inputs is not None:
                    check_output_term(f"The term {shown(name)}", term, n_inputs)
        section.check_count("NumMFs", len(terms))
        (name, name_line), (span, line) = (
            section.take("Name", "text"),
            section.take("Range", "vector"),
        )
        section.finish()
        if not name or name in variables:
            raise LineError(f"The name {shown(name)} is empty or already taken.", name_line)
        with at_line(line):
            variables[name] = FuzzyVariable(name, span, terms)
        for note in section.notes:
            try:
                extras = json.loads(note.removeprefix("% nonself: "))
                variables[name] = FuzzyVariable(name, span, terms, **extras)
            except (TypeError, ValueError, RecursionError):
                raise LineError("The nonself note is damaged.", note.line) from None
    return list(variables.values())


def _read_term(function: str, numbers: list[float]) -> FuzzyTerm:
    if function == "linear":
        return FuzzyTerm("linear", tuple(numbers))
    if function not in _SHAPES:
        raise InputError(f"The membership function {shown(function)} is not supported.")
    shape, order = _SHAPES[function]
    if len(numbers) < len(order) or any(numbers[len(order) :]):  # old releases pad with zeros
        raise InputError(f"{function} takes {len(order)} numbers, not {len(numbers)}.")
    if not shape:
        start, end = numbers[:2]
        if start > end:
            raise InputError(f"The positions in {function} must not decrease.")
        falling = FuzzyTerm("trapezoid", (-math.inf, -math.inf, start, end))
        return ramp(start, end) if function == "linsmf" else falling
    for at in _WIDTHS.get(function, ()):  # training can leave a width negative, to no effect
        numbers[at] = abs(numbers[at])
    if function == "trapmf":
        if numbers[1] <= -_OPEN or numbers[0] == -math.inf:
            numbers[:2] = -math.inf, -math.inf
        if numbers[2] >= _OPEN or numbers[3] == math.inf:
            numbers[2:4] = math.inf, math.inf
    return FuzzyTerm(shape, tuple(numbers[at] for at in order))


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
    codes = _numbers(tree)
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
        hedges = ("not",) * (code < 0) + _HEDGES.get(hundredths, (hundredths / 10,))
        clauses.append(FuzzyClause(name, terms[number - 1], hedges))
    if not clauses:
        raise InputError(f"A rule that names no {side} is not supported.")
    return clauses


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
        *(f"{key}='{_key_of(chosen[name], known)}'" for key, (name, known) in _METHODS.items()),
        f"DefuzzMethod='{_key_of(defuzzifier, _MAMDANI | _SUGENO)}'",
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
    # FIS has no place for these, so they go in a comment that other programs pass over.
    extras = {"default": variable.default, "categories": variable.categories}
    if extras := {key: value for key, value in extras.items() if value is not None}:
        lines.append(f"% nonself: {json.dumps(extras)}")
    return lines


def _write_term(term: FuzzyTerm, variable: FuzzyVariable, name: str) -> tuple[str, Sequence[float]]:
    numbers = term.parameters
    if term.shape == "linear":
        return "linear", numbers
    if term.shape == "singleton":
        reach = 0 if variable.categories is None else 0.5
        return "trimf", (numbers[0] - reach, numbers[0], numbers[0] + reach)
    if term.shape != "triangle" and (corners := term.corners()):
        far = (-2 * _OPEN, -_OPEN, _OPEN, 2 * _OPEN)
        return "trapmf", [x if math.isfinite(x) else y for x, y in zip(corners, far, strict=True)]
    for function, (shape, order) in _SHAPES.items():
        if shape == term.shape:
            return function, [numbers[order.index(at)] for at in range(len(order))]
    raise InputError(f"FIS has no function for the points of {name!r} in {variable.name!r}.")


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
        fitting = (n for n in (0, *range(2, 99)) if _HEDGES.get(n, (n / 10,)) == hedges)
        powers: dict[Any, int] = {(0.5,): 5, (2.0,): 20, (4.0,): 40}
        if (hundredths := next(fitting, powers.get(hedges))) is None:
            raise InputError(f"FIS cannot express the hedges in: {rule}")
        number = variables[clause.variable][clause.term]
        codes[clause.variable] = f"{'-' * negated}{number}" + f".{hundredths:02}" * bool(hundredths)
    return " ".join(codes.values())

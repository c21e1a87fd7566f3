"""The FUZZIFY and DEFUZZIFY blocks of an FCL file, and FCL's words for operators."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lark import Token

from nonself.checks.errors import InputError
from nonself.fuzzy.formats.formulas import read_formula
from nonself.fuzzy.formats.remarks import apply_remark
from nonself.fuzzy.formats.shapes import Function, make_term, reach
from nonself.fuzzy.inference.names import Names, check_output_term
from nonself.fuzzy.inference.parsing import LineError, at_line, shown, unsupported
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

# For each setting: what jFuzzyLogic takes, which includes the standard's words.
JFUZZYLOGIC_WORDS = {
    "AND": {
        "MIN": "min",
        "PROD": "product",
        "BDIF": "bounded_product",
        "HAMACHER": "hamacher_product",
        "DMIN": "drastic_product",
        "NIPMIN": "nilpotent_minimum",
    },
    "OR": {
        "MAX": "max",
        "ASUM": "probor",
        "BSUM": "bounded_sum",
        "EINSTEIN": "einstein_sum",
        "DMAX": "drastic_sum",
        "NIPMAX": "nilpotent_maximum",
    },
    "ACT": {"MIN": "min", "PROD": "product"},
    # NSUM scales the whole sum, which moves no defuzzifier's answer.
    "ACCU": {"MAX": "max", "BSUM": "bounded_sum", "SUM": "sum", "NSUM": "sum", "PROBOR": "probor"},
    "METHOD": {
        "COG": "centroid",
        "COGS": "weighted_average",
        "COGF": "weighted_average",
        "COA": "bisector",
        "MM": "mean_of_maxima",
        "LM": "smallest_of_maxima",
        "RM": "largest_of_maxima",
    },
}
_AND = JFUZZYLOGIC_WORDS["AND"] | {
    "EPROD": "einstein_product",
    "HPROD": "hamacher_product",
    "DPROD": "drastic_product",
    "NMIN": "nilpotent_minimum",
}
_OR = JFUZZYLOGIC_WORDS["OR"] | {
    "ESUM": "einstein_sum",
    "HSUM": "hamacher_sum",
    "DSUM": "drastic_sum",
    "NMAX": "nilpotent_maximum",
    "PROBOR": "probor",
}
WORDS = {
    "AND": _AND,
    "OR": _OR,
    "ACT": _AND,
    "ACCU": JFUZZYLOGIC_WORDS["ACCU"] | _OR,
    "METHOD": JFUZZYLOGIC_WORDS["METHOD"] | {"COGSS": "weighted_sum"},
}
DUALS = {
    "min": "max",
    "product": "probor",
    "bounded_product": "bounded_sum",
    "einstein_product": "einstein_sum",
    "hamacher_product": "hamacher_sum",
    "drastic_product": "drastic_sum",
    "nilpotent_minimum": "nilpotent_maximum",
}


class Declared(NamedTuple):
    name: Token
    is_output: bool
    initial: float | None
    span: tuple[float, ...] | None


def choose(key: str, word: Token) -> str:
    if word.upper() not in WORDS[key]:
        known = ", ".join(WORDS[key])
        raise LineError(f"{key} {shown(word)} is not supported: use {known}.", word.line)
    return WORDS[key][word.upper()]


class VariableReader:
    """Turns the blocks of the declared variables into `variables` and each output's `settings`."""

    def __init__(self, declared: Mapping[str, Declared], functions: Mapping[str, Function]) -> None:
        self._declared, self._functions = declared, functions
        self._names = Names(declared, "The function block", "variable")
        self._inputs = [name for name, known in declared.items() if not known.is_output]
        self._remarks: list[tuple[str, Token]] = []
        self.variables: dict[str, FuzzyVariable] = {}
        self.settings: dict[str, dict[str, str]] = {"METHOD": {}, "ACCU": {}}

    def read_block(self, keyword: Token, label: Token, lines: Sequence[Any]) -> None:
        with at_line(keyword.line):
            name = self._names.find(label)
            known = self._declared[name]
            if known.is_output != (keyword.type == "DEFUZZIFY") or name in self.variables:
                raise InputError(f"{shown(label)} cannot have this {keyword.type} block.")
            self._remarks += [(name, line) for line in lines if isinstance(line, Token)]
            self._read_variable(known, [line for line in lines if not isinstance(line, Token)])

    def sides(self) -> tuple[list[FuzzyVariable], list[FuzzyVariable]]:
        """The inputs and the outputs, once every block is read."""
        for name, known in self._declared.items():
            if name not in self.variables and known.is_output:
                raise LineError(f"{shown(name)} has no DEFUZZIFY block.", known.name.line)
            if name not in self.variables:
                self._read_variable(known, [])
        outputs = [name for name, known in self._declared.items() if known.is_output]
        return [self.variables[n] for n in self._inputs], [self.variables[n] for n in outputs]

    def with_remarks(self) -> dict[str, FuzzyVariable]:
        """Each variable by its name in the file, with what our own comments add."""
        variables = dict(self.variables)
        for name, remark in self._remarks:
            variables[name] = apply_remark(variables[name], remark)
        return variables

    def _read_variable(self, declared: Declared, lines: Sequence[Any]) -> None:
        name, is_output = str(declared.name), declared.is_output
        span: Any = declared.span
        default, holds = declared.initial, False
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
                    terms[str(label)] = self._read_term(tokens, form, numbers, is_output)
                elif entry == "RANGE" and form in ("( N .. N )", "N .. N"):
                    span = None if numbers == [-math.inf, math.inf] else numbers
                elif is_output and entry == "DEFAULT" and re.fullmatch(r"(N|nan)( \| nc)?", form):
                    default, holds = float(tokens[0]), holds or form.endswith("nc")
                elif is_output and (entry, form) in (("DEFAULT", "nc"), ("LOCK", "previous")):
                    default, holds = math.nan if default is None else default, True
                elif is_output and entry in self.settings and len(tokens) == 1:
                    if form != "none":
                        self.settings[entry][name] = choose(entry, tokens[0])
                elif (entry, form) != ("ENABLED", "true"):
                    raise unsupported(shown(f"{entry} := {' '.join(tokens)}"), word.line)
        if not terms and is_output:
            raise InputError(f"{name!r} has no terms.")
        is_sugeno = any(term.is_formula for term in terms.values())
        if not span or (is_sugeno and span[0] == span[1]):
            span = reach(terms)
        with at_line(seen.get("RANGE", declared.name.line)):
            self.variables[name] = FuzzyVariable(name, span, terms, default, holds=holds)
        if method := self.settings["METHOD"].get(name):
            if is_sugeno and method == "centroid":  # of singletons, which is COGS
                self.settings["METHOD"][name] = "weighted_average"
            elif is_sugeno != method.startswith("weighted"):
                kind = "singletons" if is_sugeno else "fuzzy sets (Tsukamoto's inference)"
                raise unsupported(f"This METHOD for {kind}", seen["METHOD"])

    def _read_term(
        self, tokens: list[Token], form: str, numbers: list[float], is_output: bool
    ) -> FuzzyTerm:
        function = tokens[0].lower()
        if form == "N":
            term = FuzzyTerm("constant" if is_output else "singleton", tuple(numbers))
        elif not form.replace("( N , N )", "").strip(" ,"):
            term = FuzzyTerm("points", tuple(numbers))
        elif function == "function" and is_output:
            term = read_formula(" ".join(tokens[1:]), self._inputs)
        elif function in self._functions:
            if len(numbers) < len(tokens) - 1:
                raise InputError(f"{tokens[0]} takes plain numbers: variables are not supported.")
            term = make_term(tokens[0], self._functions[function], numbers)
        elif tokens[0].type == "WORD":
            raise InputError(f"The membership function {shown(tokens[0])} is not supported.")
        else:
            raise InputError(
                "Points are pairs of numbers, as in (0, 1): variables are not supported."
            )
        if is_output:
            check_output_term("The term", term, len(self._inputs))
        return term

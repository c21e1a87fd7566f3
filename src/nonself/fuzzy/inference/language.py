"""Rules as text: IF temperature IS very cold AND trend IS NOT rising THEN valve IS open."""

import re
from functools import cache, partial
from typing import Any

from lark import Token, Tree

from nonself.fuzzy.inference.names import Side, Vocabulary
from nonself.fuzzy.inference.parsing import (
    LineError,
    at_line,
    check_size,
    parse,
    shown,
    unsupported,
)
from nonself.fuzzy.inference.rules import (
    HEDGES,
    WORD,
    Condition,
    FuzzyClause,
    FuzzyJoin,
    FuzzyRule,
    check_depth,
    join,
)

# FCL embeds this, and like the grammar below adds WORD, NUMBER and what to ignore.
RULE = r"""
    rule: ["rule"i WORD ":"] IF or "then"i outcome (_also outcome)*
    outcome: clause ["with"i (NUMBER | WORD)]
    _also: "," | "and"i
    ?or: and ("or"i and)*
    ?and: part ("and"i part)*
    ?part: clause | "(" or ")" | NOT part -> not
    clause: (WORD | QUOTED)+ IS (WORD | QUOTED | NOT)+ ["^" NUMBER]
    IS: "is"i
    IF: "if"i
    NOT: "not"i
    QUOTED: /"(?:[^"\n]|""){0,10000}"/
"""
_GRAMMAR = rf"""
    start: (rule (";" | ".")?)*
    {RULE}
    WORD: /{WORD}/i
    NUMBER.2: /[+-]?([0-9]+(\.[0-9]+)?|\.[0-9]+)(e[+-]?[0-9]+)?(?![\w%])/i
    %ignore /\s+/
    %ignore /(#|\/\/).*/
"""
# One line with no brackets, quotes or comments, as generated rule bases have by the thousand.
_FLAT = re.compile(r"(?:rule \w+ ?: ?)?if ([\w ]+?) then ([\w ]+?)(?: with ([0-9.]+))? ?;?", re.I)
_MAX_FLAT_LENGTH = 1000
_AND = re.compile(" and ", re.I)


class RuleReader:
    """Reads rules against a vocabulary.

    Flat rules repeat a few clauses, so they are cut at their ANDs and the grammar sees each
    clause once. Any other text, and any with a fault, goes through the grammar whole.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._given = cache(partial(self._read_clause, vocabulary.inputs))
        self._concluded = cache(partial(self._read_clause, vocabulary.outputs))

    def parse(self, text: str) -> list[FuzzyRule]:
        check_size(text)
        try:
            return [self._read_flat(line) for line in text.split("\n") if line.strip()]
        except ValueError:
            trees = parse(_GRAMMAR, text).children
        return [rule for tree in trees for rule in read_rule(tree, self._vocabulary)]

    def _read_flat(self, line: str) -> FuzzyRule:
        if len(line) > _MAX_FLAT_LENGTH or not (found := _FLAT.fullmatch(line.strip())):
            raise ValueError("not flat")
        premise, conclusions, weight = found.groups()
        return FuzzyRule(
            join("and", [*map(self._given, _AND.split(premise))]),
            tuple(map(self._concluded, _AND.split(conclusions))),
            float(weight or 1),
        )

    def _read_clause(self, side: Side, text: str) -> FuzzyClause:
        # Inside a rule, so that keywords are taken for what they are there.
        (tree,) = parse(_GRAMMAR, f"IF {text} THEN x IS x").children
        if (condition := tree.children[2]).data != "clause" or len(tree.children) > 4:
            raise ValueError("not a clause")
        clause = side.resolve(_clause(condition, side))
        if side is self._vocabulary.outputs:
            self._vocabulary.check_conclusion(clause)
        return clause


def read_rule(tree: Any, vocabulary: Vocabulary) -> list[FuzzyRule]:
    """One rule, or several if its conclusions have weights of their own."""
    _, start, premise, *outcomes = tree.children
    rules, conclusions = [], []
    with at_line(start.line):
        condition = _condition(premise, vocabulary.inputs)
        for outcome in outcomes:
            clause, weight = outcome.children
            conclusions.append(_clause(clause, vocabulary.outputs))
            if weight is not None and weight.type != "NUMBER":
                raise unsupported(f"The weight {shown(weight)}, which is no number,", weight.line)
            if weight is not None or outcome is outcomes[-1]:
                rule = FuzzyRule(condition, tuple(conclusions), float(weight or 1))
                rules.append(vocabulary.check(rule))
                conclusions = []
    return rules


def _condition(tree: Tree[Any], side: Side, depth: int = 0) -> Condition:
    if tree.data == "clause":
        return _clause(tree, side)
    check_depth(depth)
    parts = (_condition(part, side, depth + 1) for part in tree.children if isinstance(part, Tree))
    return FuzzyJoin(str(tree.data), tuple(parts))


def _clause(tree: Any, side: Side) -> FuzzyClause:
    *tokens, power = tree.children
    middle = [token.type for token in tokens].index("IS")
    name, words = tokens[:middle], tokens[middle + 1 :]
    with at_line(words[0].line):
        variable = side.find(_name(name))
        terms, hedges = side.terms[variable], []
        # A term's own name wins over a hedge, as in "very low".
        while len(words) > 1 and words[0].lower() in HEDGES:
            if words[-1].type != "QUOTED" and terms.get(_name(words)):
                break
            hedges.append(words[0].lower())
            words = words[1:]
            side.check_hedges(hedges)
        if len(words) > 1 and not terms.get(_name(words)) and terms.get(_name(words[1:])):
            side.check_hedges([words[0].lower()])
        if words[0].line != words[-1].line and not terms.get(_name(words)):
            raise LineError(
                f"A rule starts with IF, not {shown(_stray(words))}.", _stray(words).line
            )
        powers = [] if power is None else [float(power)]
        return FuzzyClause(variable, terms.find(_name(words)), (*hedges, *powers))


def _stray(words: list[Token]) -> Token:
    return next(word for word in words if word.line != words[0].line)


def _name(words: list[Token]) -> str:
    return " ".join(w[1:-1].replace('""', '"') if w.type == "QUOTED" else w for w in words)

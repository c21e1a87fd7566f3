"""Rules as trees, and how they are written."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nonself.checks.errors import InputError
from nonself.persist.archive import Saved, Storable

MAX_RULES = 50_000
MAX_NESTING = 50
KEYWORDS = frozenset({"if", "then", "is", "and", "or", "not", "with", "rule"})
POWERS = {"somewhat": 0.5, "very": 2.0}
HEDGES = frozenset({"not", "extremely", *POWERS})
WORD = r"\w+(?:[.\/-]\w+){0,99}%?"


@dataclass(frozen=True)
class FuzzyClause(Storable):
    """`variable IS hedges term`. Hedges apply from the last to the first; a number is a power."""

    _saved = Saved("fuzzy-clause", "variable term hedges")

    variable: str
    term: str
    hedges: tuple[str | float, ...] = ()


@dataclass(frozen=True)
class FuzzyJoin(Storable):
    """The "and" or the "or" of several conditions, or the "not" of one."""

    _saved = Saved("fuzzy-join", "operator parts")

    operator: str
    parts: tuple[FuzzyClause | FuzzyJoin, ...]


Condition = FuzzyClause | FuzzyJoin


def check_depth(depth: int) -> None:
    """Refuse a part of a condition that has `depth` others around it, if that is too many."""
    if depth >= MAX_NESTING:
        raise InputError(f"The rule is nested more than {MAX_NESTING} deep.")


def join(operator: str, parts: Sequence[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else FuzzyJoin(operator, tuple(parts))


def clauses(condition: Condition) -> Iterator[FuzzyClause]:
    if isinstance(condition, FuzzyClause):
        yield condition
    else:
        for part in condition.parts:
            yield from clauses(part)


def operators_in(condition: Condition) -> set[str]:
    if isinstance(condition, FuzzyClause):
        return set()
    return {condition.operator}.union(*map(operators_in, condition.parts))


@dataclass(frozen=True)
class FuzzyRule(Storable):
    """IF `condition` THEN `conclusions` WITH `weight`."""

    _saved = Saved("fuzzy-rule", "condition conclusions weight")

    condition: Condition
    conclusions: tuple[FuzzyClause, ...]
    weight: float = 1.0

    def __post_init__(self) -> None:
        self._check_state()

    def _check_state(self) -> None:
        if not 0 <= self.weight <= 1:
            raise InputError(f"The weight of a rule must be from 0 to 1, not {self.weight}.")

    def __str__(self) -> str:
        return self.spell(quote)

    def spell(self, name: Callable[[str], str]) -> str:
        """The rule as text, with `name` applied to each variable and term."""
        conclusions = ", ".join(spell_condition(clause, name) for clause in self.conclusions)
        weight = "" if self.weight == 1 else f" WITH {spell_number(self.weight)}"
        return f"IF {spell_condition(self.condition, name)} THEN {conclusions}{weight}"


def rename(
    rule: FuzzyRule,
    given: Callable[[FuzzyClause], FuzzyClause],
    concluded: Callable[[FuzzyClause], FuzzyClause],
) -> FuzzyRule:
    """The rule with each clause of its condition, and of its conclusions, replaced."""

    def renamed(condition: Condition) -> Condition:
        if isinstance(condition, FuzzyClause):
            return given(condition)
        return FuzzyJoin(condition.operator, tuple(map(renamed, condition.parts)))

    return FuzzyRule(renamed(rule.condition), tuple(map(concluded, rule.conclusions)), rule.weight)


def spell_number(number: Any) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")


def quote(name: str, always: bool = False) -> str:
    """Put a name in double quotes unless it is plain words."""
    words = name.split(" ")
    plain = all(re.fullmatch(WORD, word) and word.lower() not in KEYWORDS for word in words)
    if plain and words[0].lower() not in HEDGES and not always:
        return name
    return '"' + name.replace('"', '""') + '"'


def spell_condition(condition: Condition, name: Callable[[str], str] = quote) -> str:
    if isinstance(condition, FuzzyClause):
        words = [hedge for hedge in condition.hedges if isinstance(hedge, str)]
        powers = [f"^{spell_number(p)}" for p in condition.hedges if not isinstance(p, str)]
        hedges = "".join("NOT " if word == "not" else f"{word} " for word in words)
        return f"{name(condition.variable)} IS {hedges}{name(condition.term)}{''.join(powers)}"
    parts = [
        spell_condition(part, name)
        if isinstance(part, FuzzyClause) and condition.operator != "not"
        else f"({spell_condition(part, name)})"
        for part in condition.parts
    ]
    if condition.operator == "not":
        return f"NOT {parts[0]}"
    return f" {condition.operator.upper()} ".join(parts)


def rule_table(
    output: str,
    *,
    rows: str,
    columns: str,
    header: Sequence[str],
    cells: Mapping[str, Sequence[str | None]],
) -> list[FuzzyRule]:
    """The rules of a table over two inputs.

    Parameters
    ----------
    output : the variable whose terms fill the table
    rows, columns : the input down the side, and the input along the top
    header : the terms of `columns`
    cells : for each term of `rows`, a term of `output` under each heading, or None for no rule
    """
    rules = []
    for row, line in cells.items():
        if isinstance(line, str) or len(line) != len(header):
            raise InputError(f"The row {row!r} of the rule table needs {len(header)} cells.")
        for column, cell in zip(header, line, strict=True):
            if cell:
                condition = join("and", [FuzzyClause(columns, column), FuzzyClause(rows, row)])
                rules.append(FuzzyRule(condition, (FuzzyClause(output, cell),)))
    return rules

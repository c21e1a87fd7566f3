"""Match what rules and tables call things to a system's variables and terms."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS, Columns, factorize, fold
from nonself.data.schema import UNSEEN, locate_columns
from nonself.fuzzy.inference.rules import (
    HEDGES,
    MAX_NESTING,
    Condition,
    FuzzyClause,
    FuzzyJoin,
    FuzzyRule,
    check_depth,
)
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable

_FLOAT = np.dtype(np.float64)


class Names:
    """Some names, found exactly or else whatever their letter case and spacing."""

    def __init__(self, names: Iterable[str], owner: str, kind: str) -> None:
        self.names, self.owner, self.kind = list(names), owner, kind
        counts = Counter(map(fold, self.names))
        self.index = {fold(name): name for name in self.names if counts[fold(name)] == 1}
        self.index |= {name: name for name in self.names}

    def get(self, name: str) -> str | None:
        return self.index.get(name) or self.index.get(fold(str(name)))

    def find(self, name: str) -> str:
        if (found := self.get(name)) is None:
            known = ", ".join(self.names[:12]) + (", ..." if len(self.names) > 12 else "")
            raise InputError(
                f"{self.owner} has no {self.kind} {name!r:.60}. It has {known or 'none'}."
            )
        return found


class Side:
    """The inputs or the outputs of a system."""

    def __init__(self, variables: Sequence[FuzzyVariable], kind: str) -> None:
        if not variables or not all(isinstance(v, FuzzyVariable) for v in variables):
            raise InputError(f"A system needs at least one {kind}, each a FuzzyVariable.")
        self.variables = {variable.name: variable for variable in variables}
        if len(self.variables) < len(variables):
            name = Counter(variable.name for variable in variables).most_common(1)[0][0]
            raise InputError(f"More than one {kind} is named {name!r}.")
        self.names = Names(self.variables, "The system", kind)
        self.terms = {v.name: Names(v.terms, repr(v.name), "term") for v in variables}

    def resolve(self, clause: FuzzyClause) -> FuzzyClause:
        variable = self.names.find(clause.variable)
        term = self.terms[variable].find(clause.term)
        self.check_hedges(clause.hedges)
        same = (variable, term) == (clause.variable, clause.term)
        return clause if same else FuzzyClause(variable, term, clause.hedges)

    def check_hedges(self, hedges: Sequence[str | float]) -> None:
        if len(hedges) > MAX_NESTING:
            raise InputError(f"A term has more than {MAX_NESTING} hedges.")
        for at, hedge in enumerate(hedges, start=1):
            is_power = not isinstance(hedge, str) and at == len(hedges) and 0 < hedge <= 100
            if not is_power and hedge not in HEDGES:
                raise InputError(
                    f"The hedge {hedge!r:.40} is not supported: use "
                    f"{', '.join(sorted(HEDGES))}, or one power above 0 and up to 100."
                )


class Vocabulary:
    """Checks variables, and rules against them."""

    def __init__(self, inputs: Sequence[FuzzyVariable], outputs: Sequence[FuzzyVariable]) -> None:
        self.inputs, self.outputs = Side(inputs, "input"), Side(outputs, "output")
        for variable in inputs:
            if variable.is_sugeno:
                raise InputError(f"The input {variable.name!r} has a constant or linear term.")
        for variable in outputs:
            if not variable.terms:
                raise InputError(f"The output {variable.name!r} has no terms.")
            check_output(variable, len(inputs))

    def read(self, rules: str | Iterable[str | FuzzyRule]) -> tuple[FuzzyRule, ...]:
        """Parse the rules that are text, and give all with the system's own spellings."""
        checked: list[FuzzyRule] = []
        for number, rule in enumerate([rules] if isinstance(rules, str) else rules, start=1):
            try:
                if isinstance(rule, FuzzyRule):
                    checked.append(self.check(rule))
                elif isinstance(rule, str):
                    from nonself.fuzzy.inference.language import (
                        parse_rules,  # lark is slow to import
                    )

                    checked += parse_rules(rule, self)
                else:
                    raise InputError(f"Expected text or a rule, not a {type(rule).__name__}.")
            except InputError as error:
                if isinstance(rules, str):
                    raise
                raise InputError(f"Rule {number}: {str(error).removeprefix('Line 1: ')}") from None
        return tuple(checked)

    def check(self, rule: FuzzyRule) -> FuzzyRule:
        conclusions = tuple(map(self.outputs.resolve, rule.conclusions))
        for clause in conclusions:
            if clause.hedges and self.outputs.variables[clause.variable].is_sugeno:
                raise InputError("A hedge or NOT on a Sugeno output is not supported.")
        return FuzzyRule(self._resolve(rule.condition, 0), conclusions, rule.weight)

    def _resolve(self, condition: Condition, depth: int) -> Condition:
        if isinstance(condition, FuzzyClause):
            return self.inputs.resolve(condition)
        check_depth(depth)
        if not condition.parts or condition.operator not in ("and", "or", "not"):
            raise InputError("A condition joins its parts with AND, OR or NOT.")
        parts = tuple(self._resolve(part, depth + 1) for part in condition.parts)
        return FuzzyJoin(condition.operator, parts)


def check_output(variable: FuzzyVariable, n_inputs: int) -> None:
    is_sugeno = variable.is_sugeno
    for name, term in variable.terms.items():
        where = f"The term {name!r} of {variable.name!r}"
        if term.is_formula != is_sugeno:
            raise InputError(f"{where} is a fuzzy set among Sugeno terms, which is not supported.")
        check_output_term(where, term, n_inputs)


def check_output_term(where: str, term: FuzzyTerm, n_inputs: int) -> None:
    if term.shape == "linear" and len(term.parameters) != n_inputs + 1:
        raise InputError(f"{where} needs {n_inputs} coefficients and an intercept.")
    if (corners := term.corners()) and corners[0] == corners[3]:
        raise InputError(f"{where} has no area: use constants for an output of singletons.")


def read_inputs(table: Any, inputs: Sequence[FuzzyVariable]) -> np.ndarray:
    """Give one flat row or a table of rows as the engine takes it, in the order of `inputs`."""
    if isinstance(table, list | tuple | float | int):
        try:
            table = np.array(table, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError):
            table = np.array(table, dtype=object)
    if type(table) is np.ndarray and table.ndim in (1, 2):
        if table.shape[-1] != len(inputs):
            raise _wrong_width(table.shape[-1], inputs)
        if table.dtype is _FLOAT and table.flags.carray:
            return table
        if table.dtype.kind in "fiub":
            return np.array(table, dtype=np.float64, order="C")
        if table.ndim == 1:
            return read_inputs(table[None], inputs)[0]
    elif isinstance(table, Mapping) or (getattr(table, "ndim", 0) == 1 and hasattr(table, "keys")):
        keys = list(table.keys())
        cells = [np.asarray(table[keys[at]]) for at in locate_inputs(inputs, list(map(str, keys)))]
        if len({cell.shape for cell in cells if cell.ndim}) > 1:
            raise InputError("The inputs do not all have the same length.")
        kind = None if all(cell.dtype.kind in "fiub" for cell in cells) else object
        return read_inputs(np.stack(np.broadcast_arrays(*cells), axis=-1, dtype=kind), inputs)
    return _read_columns(Columns(table), inputs)


def _wrong_width(width: int, inputs: Sequence[FuzzyVariable]) -> InputError:
    names = ", ".join(variable.name for variable in inputs[:12])
    return InputError(f"A row needs {len(inputs)} value(s) ({names}), not {width}.")


def spellings(name: str) -> list[str]:
    """A name, and the same words joined in other ways: formats differ in the signs they allow."""
    words = re.findall(r"[^-_. ]+", name) or [name]
    return list(dict.fromkeys([name, *(gap.join(words) for gap in ("_", " ", "-", "", "."))]))


def locate_inputs(inputs: Sequence[FuzzyVariable], names: Sequence[str]) -> list[int]:
    """Find each input's column, under any of its spellings that is not another input's name."""
    present, own = set(map(fold, names)), {fold(variable.name) for variable in inputs}
    spare = present - own
    wanted = [
        name
        if fold(name) in present
        else next((other for other in spellings(name) if fold(other) in spare), name)
        for name in (variable.name for variable in inputs)
    ]
    return locate_columns(wanted, names)


def _read_columns(columns: Columns, inputs: Sequence[FuzzyVariable]) -> np.ndarray:
    if columns.names is None and columns.width != len(inputs):
        raise _wrong_width(columns.width, inputs)
    positions = locate_inputs(inputs, columns.names) if columns.names else range(len(inputs))
    values = np.empty((columns.n_rows, len(inputs)))
    for at, (variable, position) in enumerate(zip(inputs, positions, strict=True)):
        if variable.categories is None and columns.storage(position) == "number":
            values[:, at] = columns.numbers([position])[:, 0]
            continue
        codes, texts = factorize(columns.cells(position))
        known = {fold(text): code for code, text in enumerate(variable.categories or ())}
        numbers = np.full(len(texts), np.nan)
        for code, text in enumerate(texts):
            if text is not None and fold(text) not in MISSING_WORDS:
                try:
                    word = {"true": "1", "false": "0"}.get(fold(text), text)
                    numbers[code] = known.get(fold(text), UNSEEN) if known else float(word)
                except ValueError:
                    row = np.argmax(codes == code) + 1
                    raise InputError(
                        f"{variable.name!r} takes numbers, but row {row} has {text!r}."
                    ) from None
        values[:, at] = numbers[codes]
    return values

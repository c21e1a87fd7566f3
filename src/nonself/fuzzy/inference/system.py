"""A fuzzy system: variables, rules and operators."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from nonself.checks.errors import InputError
from nonself.fuzzy.inference import engine
from nonself.fuzzy.inference.inputs import read_inputs, spellings
from nonself.fuzzy.inference.names import Vocabulary
from nonself.fuzzy.inference.program import (
    AGGREGATIONS,
    AND_OPERATORS,
    MAMDANI_DEFUZZIFIERS,
    OR_OPERATORS,
    SUGENO_DEFUZZIFIERS,
    Program,
)
from nonself.fuzzy.inference.rules import HEDGES, MAX_RULES, FuzzyRule, quote
from nonself.fuzzy.terms import FuzzyVariable
from nonself.kernels.threads import map_blocks
from nonself.persist import archive

MAX_RESOLUTION = 1_000_000

Choice = str | Mapping[str, str] | None


class FuzzySystem(archive.Storable):
    """A Mamdani or Sugeno fuzzy system. It does not change once built: see `replace`.

    An output whose terms are `constant` or `linear` is Sugeno, and any other is Mamdani.

    Parameters
    ----------
    inputs, outputs : lists of `FuzzyVariable`
    rules : text with a rule on each line, or a list of such texts and of `rule_table`'s rules
    conjunction : the operator for AND
    disjunction : the operator for OR
    implication : how a rule's strength cuts or scales a Mamdani term
    aggregation : how rules add up; "max" for Mamdani and "sum" for Sugeno unless given
    defuzzifier : "centroid" for Mamdani and "weighted_average" for Sugeno unless given.
        This and `aggregation` may also be a dict with an entry for some of the outputs.
    resolution : the number of strips that a Mamdani output is sampled in. None means 1,000, or no
        sampling at all for straight-edged terms under the default operators, which are exact.
    name : what files and reports call the system
    """

    _saved = archive.Saved("fuzzy-system", settings=True)

    def __init__(
        self,
        inputs: Sequence[FuzzyVariable],
        outputs: Sequence[FuzzyVariable],
        rules: str | Iterable[str | FuzzyRule],
        *,
        conjunction: str = "min",
        disjunction: str = "max",
        implication: str = "min",
        aggregation: Choice = None,
        defuzzifier: Choice = None,
        resolution: int | None = None,
        name: str = "system",
    ) -> None:
        self.inputs, self.outputs = _listed(inputs), _listed(outputs)
        self.rules = _read_rules(rules, Vocabulary(self.inputs, self.outputs))
        self.conjunction, self.disjunction, self.implication = conjunction, disjunction, implication
        self.aggregation, self.defuzzifier = aggregation, defuzzifier
        self.resolution, self.name = resolution, name
        self._rebuild()

    def _check_state(self) -> None:
        self.rules = tuple(map(Vocabulary(self.inputs, self.outputs).check, self.rules))

    def _rebuild(self) -> None:
        if not 0 < len(self.rules) <= MAX_RULES:
            raise InputError(f"A system takes 1 to {MAX_RULES:,} rules, not {len(self.rules):,}.")
        strips = 2 if self.resolution is None else self.resolution
        if not isinstance(strips, int | np.integer) or not 2 <= strips <= MAX_RESOLUTION:
            raise InputError(f"resolution must be a whole number from 2 to {MAX_RESOLUTION:,}.")
        operators = {
            "and": _choose("conjunction", self.conjunction, AND_OPERATORS),
            "or": _choose("disjunction", self.disjunction, OR_OPERATORS),
            "implication": _choose("implication", self.implication, AND_OPERATORS),
        }
        known = dict.fromkeys(output.name for output in self.outputs)
        for setting in (self.aggregation, self.defuzzifier):
            for name in setting if isinstance(setting, Mapping) else ():
                _choose("Each key", name, known)
        self._program = Program(
            self.inputs,
            self.outputs,
            self.rules,
            operators,
            {output.name: self.aggregation_of(output) for output in self.outputs},
            {output.name: self.defuzzifier_of(output) for output in self.outputs},
            self.resolution,
        )
        self._input_names = tuple(variable.name for variable in self.inputs)
        self._output_names = tuple(variable.name for variable in self.outputs)
        self._holding = [at for at, output in enumerate(self.outputs) if output.holds]
        self.restart()

    def restart(self) -> None:
        """Set the outputs that hold their last value back to their defaults."""
        self._last = self._program.numbers[self._program.defaults]

    @property
    def program(self) -> Program:
        return self._program

    def aggregation_of(self, output: FuzzyVariable) -> str:
        """The aggregation that holds for one output."""
        chosen = _entry(self.aggregation, output) or ("sum" if output.is_sugeno else "max")
        return _choose("aggregation", chosen, AGGREGATIONS)

    def defuzzifier_of(self, output: FuzzyVariable) -> str:
        """The defuzzifier that holds for one output."""
        known = SUGENO_DEFUZZIFIERS if output.is_sugeno else MAMDANI_DEFUZZIFIERS
        chosen = _entry(self.defuzzifier, output) or next(iter(known))
        return _choose(f"The defuzzifier of {output.name!r}", chosen, known)

    def evaluate(self, X: Any, n_jobs: int | None = None, *, hold: bool = True) -> np.ndarray:
        """Give a row of outputs for each row of inputs, or one flat row for one flat row.

        Arrays are read in the order of `inputs`; data frames and dicts are read by name.
        An output that `holds` goes on from row to row and from call to call, unless not `hold`.
        """
        values = read_inputs(X, self.inputs)
        rows = values[None] if values.ndim == 1 else values
        answers = self._run(rows) if n_jobs is None else map_blocks(self._run, rows, n_jobs)
        if self._holding and hold:
            self._hold(answers, rows)
        return answers[0] if values.ndim == 1 else answers

    def _hold(self, answers: np.ndarray, values: np.ndarray) -> None:
        idle, numbers = self.unfired(values), np.arange(1, len(values) + 1)
        for at in self._holding:
            known = np.append(self._last[at], answers[:, at])
            is_fresh = ~idle[:, at] & ~np.isnan(answers[:, at])
            latest = np.maximum.accumulate(numbers * is_fresh)
            answers[idle[:, at], at] = known[latest[idle[:, at]]]
            self._last[at] = known[latest.max(initial=0)]

    def __call__(self, /, **inputs: float) -> dict[str, float]:
        """One step of a control loop: the outputs by name, for the inputs by name."""
        try:
            values = np.array([[inputs[name] for name in self._input_names]], dtype=np.float64)
        except KeyError, TypeError, ValueError:
            values = None
        if values is None or values.ndim != 2:
            values = read_inputs(inputs, self.inputs)[None]
            if values.ndim != 2:
                raise InputError("Call a system with one value for each input, or use evaluate.")
        answers = self.evaluate(values) if self._holding else self._run(values)
        return dict(zip(self._output_names, answers.tolist()[0], strict=False))

    def strengths(self, X: Any) -> np.ndarray:
        """How strongly each rule fires, weight included, with a column for each rule."""
        values = read_inputs(X, self.inputs)
        strengths = engine.run(
            self._program.code, self._program.numbers, np.atleast_2d(values), True
        )
        return strengths[0] if values.ndim == 1 else strengths

    def unfired(self, X: Any) -> np.ndarray:
        """Where an output is its default because no rule gave it a value. Shaped as `evaluate`."""
        values, program = read_inputs(X, self.inputs), self._program
        numbers = program.numbers.copy()
        numbers[program.defaults] = np.inf  # no rule can give this
        marks = engine.run(program.code, numbers, np.atleast_2d(values), False) == np.inf
        return marks[0] if values.ndim == 1 else marks

    def _run(self, values: np.ndarray) -> np.ndarray:
        return engine.run(self._program.code, self._program.numbers, values, False)

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file: one for each output."""
        return dict(zip(self._output_names, np.atleast_2d(self.evaluate(X)).T, strict=True))

    @property
    def number_columns_(self) -> list[str]:
        """What a table may call the inputs that are numbers."""
        return [name for v in self.inputs if v.categories is None for name in spellings(v.name)]

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed."""
        settings = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return type(self)(**settings | changes)

    def with_terms(self, terms: Mapping[str, Mapping[str, Any]]) -> Self:
        """A copy with some terms changed, given as {variable: {term: new shape}}."""
        for name in terms:
            _choose("Each key", name, self._input_names + self._output_names)
        inputs, outputs = (
            [replace(v, terms={**v.terms, **terms[v.name]}) if v.name in terms else v for v in side]
            for side in (self.inputs, self.outputs)
        )
        return self.replace(inputs=inputs, outputs=outputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which holds any system exactly. See also `write_system`."""
        archive.save(self, path)

    def __str__(self) -> str:
        """The rules as text that reads back as the same rules."""
        # Beside a term named "very low", the term "low" needs quotes to take a hedge.
        names = [term.split(" ") for v in self.inputs + self.outputs for term in v.terms]
        shadowed = {words[-1].casefold() for words in names if words[0].lower() in HEDGES}

        def name(text: str) -> str:
            return quote(text, text.rpartition(" ")[2].casefold() in shadowed)

        return "\n".join(rule.spell(name) for rule in self.rules)

    def __repr__(self) -> str:
        inputs, outputs = ", ".join(self._input_names), ", ".join(self._output_names)
        return f"<FuzzySystem {self.name!r}: {inputs} -> {outputs}, {len(self.rules)} rules>"


@runtime_checkable
class LearnedSystem(Protocol):
    """A fitted model whose predictions are those of a fuzzy system."""

    system_: FuzzySystem


def system_of(model: object) -> FuzzySystem | None:
    """The system that `model` is or holds, if any."""
    if isinstance(model, LearnedSystem):
        return model.system_
    return model if isinstance(model, FuzzySystem) else None


def _read_rules(
    rules: str | Iterable[str | FuzzyRule], vocabulary: Vocabulary
) -> tuple[FuzzyRule, ...]:
    """Parse the rules that are text, and give all with the system's own spellings."""
    listed = [rules] if isinstance(rules, str) else list(rules)
    if any(isinstance(rule, str) for rule in listed):
        from nonself.fuzzy.inference.language import RuleReader  # lark is slow to import

        parse = RuleReader(vocabulary).parse
    checked: list[FuzzyRule] = []
    for number, rule in enumerate(listed, start=1):
        try:
            if isinstance(rule, FuzzyRule):
                checked.append(vocabulary.check(rule))
            elif isinstance(rule, str):
                checked += parse(rule)
            else:
                raise InputError(f"Expected text or a rule, not a {type(rule).__name__}.")
        except InputError as error:
            if isinstance(rules, str):
                raise
            raise InputError(f"Rule {number}: {str(error).removeprefix('Line 1: ')}") from None
    return tuple(checked)


def _listed(variables: FuzzyVariable | Iterable[FuzzyVariable]) -> tuple[FuzzyVariable, ...]:
    return (variables,) if isinstance(variables, FuzzyVariable) else tuple(variables)


def _entry(setting: Choice, output: FuzzyVariable) -> str | None:
    return setting.get(output.name) if isinstance(setting, Mapping) else setting


def _choose(what: str, chosen: str, known: Collection[str]) -> str:
    if not isinstance(chosen, str) or chosen not in known:
        raise InputError(f"{what} must be one of {', '.join(known)}, not {chosen!r}.")
    return chosen

"""Turn variables and rules into the two arrays that the engine runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise

import numpy as np

from nonself.checks.errors import InputError
from nonself.fuzzy.inference import engine
from nonself.fuzzy.inference.rules import POWERS, Condition, FuzzyClause, FuzzyRule
from nonself.fuzzy.terms import FuzzyTerm, FuzzyVariable
from nonself.persist.writable import KeepsWritable

AND_OPERATORS = {
    "min": engine.MIN,
    "product": engine.PRODUCT,
    "bounded_product": engine.BOUNDED_PRODUCT,
    "einstein_product": engine.EINSTEIN_PRODUCT,
    "hamacher_product": engine.HAMACHER_PRODUCT,
    "drastic_product": engine.DRASTIC_PRODUCT,
    "nilpotent_minimum": engine.NILPOTENT_MIN,
}
OR_OPERATORS = {
    "max": engine.MAX,
    "probor": engine.PROBOR,
    "bounded_sum": engine.BOUNDED_SUM,
    "einstein_sum": engine.EINSTEIN_SUM,
    "hamacher_sum": engine.HAMACHER_SUM,
    "drastic_sum": engine.DRASTIC_SUM,
    "nilpotent_maximum": engine.NILPOTENT_MAX,
}
AGGREGATIONS = OR_OPERATORS | {"sum": engine.SUM}
MAMDANI_DEFUZZIFIERS = {
    "centroid": engine.CENTROID,
    "bisector": engine.BISECTOR,
    "mean_of_maxima": engine.MEAN_OF_MAXIMA,
    "smallest_of_maxima": engine.SMALLEST_OF_MAXIMA,
    "largest_of_maxima": engine.LARGEST_OF_MAXIMA,
}
SUGENO_DEFUZZIFIERS = {
    "weighted_average": engine.WEIGHTED_AVERAGE,
    "weighted_sum": engine.WEIGHTED_SUM,
}
STRIPS = 1000
MAX_SAMPLES = 5_000_000
_MAX_EXACT_VERTICES = 200  # crossings grow with the square of this
_COLUMNS = 6


def _engine_shape(term: FuzzyTerm) -> tuple[int, Sequence[float]]:
    numbers = term.parameters
    if (corners := term.corners()) is not None:
        return engine.TRAPEZOID, corners
    return {
        "points": (engine.POINTS, numbers),
        "gaussian": (engine.GAUSSIANS, numbers * 2),
        "two_gaussians": (engine.GAUSSIANS, numbers),
        "bell": (engine.BELL, numbers),
        "sigmoid": (engine.SIGMOID, numbers),
        "sigmoid_product": (engine.SIGMOID_PRODUCT, numbers),
        "sigmoid_difference": (engine.SIGMOID_DIFFERENCE, numbers),
        "sigmoid_excess": (engine.SIGMOID_EXCESS, numbers),
        "cosine": (engine.COSINE, numbers),
        "spike": (engine.SPIKE, numbers),
        "concave": (engine.CONCAVE, numbers),
        "s_curve": (engine.PI_CURVE, (*numbers, math.inf, math.inf)),
        "z_curve": (engine.PI_CURVE, (-math.inf, -math.inf, *numbers)),
        "pi_curve": (engine.PI_CURVE, numbers),
    }[term.shape]


def _hedge_steps(hedges: Sequence[str | float]) -> Iterable[tuple[int, float]]:
    for hedge in reversed(hedges):
        if hedge in ("not", "extremely"):
            yield engine.NOT if hedge == "not" else engine.CONTRAST, 0.0
        else:
            yield engine.POWER, float(POWERS[hedge] if isinstance(hedge, str) else hedge)


def membership(term: FuzzyTerm, x: np.ndarray, hedges: Sequence[str | float] = ()) -> np.ndarray:
    """The degree to which each of `x` belongs to a term."""
    shape, parameters = _engine_shape(term)
    degrees = np.empty(len(x))
    engine.fuzzify(shape, np.array(parameters), np.array(x, dtype=np.float64), degrees)
    for operation, amount in _hedge_steps(hedges):
        engine.modify(operation, degrees, amount)
    return degrees


class Program(KeepsWritable):
    """A checked system in the engine's form.

    `numbers` holds the rule weights, then the parameters of the input terms in order, then all
    else. The first registers hold the strengths of the rules. The rows of `code` are:

    - the counts of registers, strips and rules, and where the inputs' defaults start in `numbers`
    - where the next three sections end
    - terms: shape, input, start and stop in `numbers`, register
    - steps: operation, target register, source register or position in `numbers`
    - outputs: method, start and stop of its parts, position of its range, implication, aggregation
    - parts: register, position in `numbers`, and what the output's method needs
    """

    def __init__(
        self,
        inputs: Sequence[FuzzyVariable],
        outputs: Sequence[FuzzyVariable],
        rules: Sequence[FuzzyRule],
        operators: Mapping[str, str],
        aggregations: Mapping[str, str],
        defuzzifiers: Mapping[str, str],
        resolution: int | None,
    ) -> None:
        self._numbers = [rule.weight for rule in rules]
        self._n_registers = len(rules)
        self._norms = {"and": AND_OPERATORS[operators["and"]], "or": OR_OPERATORS[operators["or"]]}
        self._implication = AND_OPERATORS[operators["implication"]]
        self._resolution, self._n_strips = resolution, 0
        self._steps: list[tuple[int, ...]] = []
        self._registers: dict[tuple[str, str, tuple[str | float, ...]], int] = {}
        terms = [
            self._add_term(at, variable, name)
            for at, variable in enumerate(inputs)
            for name in variable.terms
        ]
        fills = self._store(math.nan if v.default is None else v.default for v in inputs)
        concluded: dict[str, list[tuple[FuzzyClause, int]]] = {v.name: [] for v in outputs}
        for at, rule in enumerate(rules):
            self._evaluate(rule.condition, at)
            self._steps.append((engine.SCALE, at, at))
            for clause in rule.conclusions:
                concluded[clause.variable].append((clause, at))
        compiled = [
            self._add_output(v, concluded[v.name], aggregations[v.name], defuzzifiers[v.name])
            for v in outputs
        ]
        ends = (2 + np.cumsum([len(terms), len(self._steps), len(outputs)])).tolist()
        heads = [(self._n_registers, self._n_strips, len(rules), fills), ends, *terms]
        table: list[Sequence[int]] = []
        start = ends[-1]
        for method, parts, *rest in compiled:
            table.append((method, start, start + len(parts), *rest))
            start += len(parts)
        table += [part for _, parts, *_ in compiled for part in parts]
        rows = np.array([(*row, 0, 0, 0, 0)[:_COLUMNS] for row in heads + table], dtype=np.int64)
        steps = np.zeros((len(self._steps), _COLUMNS), dtype=np.int64)
        steps[:, :3] = np.fromiter(chain.from_iterable(self._steps), np.int64).reshape(-1, 3)
        self.code = np.concatenate([rows[: len(heads)], steps, rows[len(heads) :]])
        self.numbers = np.array(self._numbers, dtype=np.float64)
        self.defaults = [at + 2 for _, _, at, *_ in compiled]  # the outputs', in `numbers`
        del self._numbers, self._steps, self._registers

    def _store(self, numbers: Iterable[float]) -> int:
        start = len(self._numbers)
        self._numbers.extend(numbers)
        return start

    def _new_register(self) -> int:
        self._n_registers += 1
        return self._n_registers - 1

    def _add_term(self, position: int, variable: FuzzyVariable, name: str) -> tuple[int, ...]:
        shape, parameters = _engine_shape(variable.terms[name])
        start = self._store(parameters)
        register = self._registers[variable.name, name, ()] = self._new_register()
        return shape, position, start, start + len(parameters), register

    def _register_of(self, condition: Condition) -> int:
        if not isinstance(condition, FuzzyClause):
            return self._evaluate(condition, self._new_register())
        key = condition.variable, condition.term, condition.hedges  # a tuple hashes quickest
        if (target := self._registers.get(key)) is None:
            plain = self._registers[condition.variable, condition.term, ()]
            target = self._registers[key] = self._fold(engine.COPY, [plain])
            for operation, amount in _hedge_steps(condition.hedges):
                self._steps.append((operation, target, self._store([amount])))
        return target

    def _evaluate(self, condition: Condition, target: int) -> int:
        if isinstance(condition, FuzzyClause):
            return self._fold(engine.COPY, [self._register_of(condition)], target)
        sources = [self._register_of(part) for part in condition.parts]
        if condition.operator != "not":
            return self._fold(self._norms[condition.operator], sources, target)
        self._steps += [(engine.COPY, target, sources[0]), (engine.NOT, target, 0)]
        return target

    def _fold(self, norm: int, sources: Sequence[int], target: int | None = None) -> int:
        target = self._new_register() if target is None else target
        self._steps.append((engine.COPY, target, sources[0]))
        self._steps += [(norm, target, source) for source in sources[1:]]
        return target

    def _add_output(
        self,
        variable: FuzzyVariable,
        levels: list[tuple[FuzzyClause, int]],
        aggregation: str,
        defuzzifier: str,
    ) -> tuple[int, list[tuple[int, ...]], int, int, int]:
        norm = AGGREGATIONS[aggregation]
        method = (MAMDANI_DEFUZZIFIERS | SUGENO_DEFUZZIFIERS)[defuzzifier]
        if variable.is_sugeno or norm == engine.MAX:  # then rules with one term can be merged first
            groups: dict[FuzzyClause, list[int]] = {}
            for clause, register in levels:
                groups.setdefault(clause, []).append(register)
            levels = [
                (c, rs[0] if len(rs) == 1 else self._fold(norm, rs)) for c, rs in groups.items()
            ]
        usual = (method, self._implication, norm) == (engine.CENTROID, engine.MIN, engine.MAX)
        if variable.is_sugeno:
            parts = self._formulas(variable, levels)
        elif usual and self._resolution is None and (parts := self._pieces(variable, levels)):
            method = engine.EXACT_CENTROID
        else:
            parts = self._samples(variable, levels)
        low, high = variable.range
        default = (low + high) / 2 if variable.default is None else variable.default
        return method, parts, self._store([low, high - low, default]), self._implication, norm

    def _formulas(
        self, variable: FuzzyVariable, levels: list[tuple[FuzzyClause, int]]
    ) -> list[tuple[int, ...]]:
        parts: list[tuple[int, ...]] = []
        for clause, register in levels:
            *slopes, intercept = variable.terms[clause.term].parameters
            factors = [(-1, intercept), *((at, slope) for at, slope in enumerate(slopes) if slope)]
            parts += [(register, self._store([factor]), source) for source, factor in factors]
        return parts

    def _samples(
        self, variable: FuzzyVariable, levels: list[tuple[FuzzyClause, int]]
    ) -> list[tuple[int, ...]]:
        """Each set at the middles of equal strips, kept only where it is above 0."""
        self._n_strips = n_strips = self._resolution or STRIPS
        low, high = variable.range
        middles = low + (high - low) * (np.arange(n_strips) + 0.5) / n_strips
        sets = dict.fromkeys((clause for clause, _ in levels), (0, 0, 0))
        if len(self._numbers) + len(sets) * n_strips > MAX_SAMPLES:
            raise InputError(f"Output terms times resolution pass the limit of {MAX_SAMPLES:,}.")
        for clause in sets:
            term = variable.terms[clause.term]
            heights = membership(term, middles, clause.hedges)
            if len(above := np.flatnonzero(heights)):
                start, stop = above[0], above[-1] + 1
                sets[clause] = self._store(heights[start:stop].tolist()), start, stop
            elif any(y and low < x < high for x, y in term.vertices() or ()) and not clause.hedges:
                raise InputError(
                    f"The term {clause.term!r} of {variable.name!r} is too narrow to show in "
                    f"{n_strips} strips: widen it, or raise the resolution."
                )
        return [(register, *sets[clause]) for clause, register in levels]

    def _pieces(
        self, variable: FuzzyVariable, levels: list[tuple[FuzzyClause, int]]
    ) -> list[tuple[int, ...]]:
        """Cut straight-edged sets into stretches in which no two cross. Empty if they are not."""
        terms = [variable.terms[clause.term] for clause, _ in levels]
        outlines = [term.vertices() for term in terms]
        corners = [x for outline in outlines for x, _ in outline or ()]
        plain = all(outlines) and not any(clause.hedges for clause, _ in levels)
        if not plain or not 0 < len(corners) <= _MAX_EXACT_VERTICES:
            return []
        low, high = variable.range
        edges = np.unique(np.clip([low, high, *corners], low, high))
        paths = [np.array(outline).T for outline in outlines]
        # Just inside each stretch, since a term may jump at a corner.
        lefts, rights = (
            np.array([np.interp(np.nextafter(ends, towards), x, y) for x, y in paths]).round(12)
            for ends, towards in ((edges[:-1], np.inf), (edges[1:], -np.inf))
        )
        parts: list[tuple[int, ...]] = []
        for at, (start, stop) in enumerate(pairwise(((edges - low) / (high - low)).tolist())):
            lines = [
                (left, right - left, register)
                for left, right, (_, register) in zip(
                    lefts[:, at].tolist(), rights[:, at].tolist(), levels, strict=True
                )
                if left or right
            ]
            crossings = {(b[0] - a[0]) / (a[1] - b[1]) for a in lines for b in lines if a[1] > b[1]}
            for u, v in pairwise([0.0, *sorted(t for t in crossings if 0 < t < 1), 1.0]):
                ranked = sorted(lines, key=lambda line: -line[0] - line[1] * (u + v) / 2)
                for rank, (left, rise, register) in enumerate(ranked):
                    foot, top = (u, v) if rise >= 0 else (v, u)
                    line = (start + (stop - start) * foot, (stop - start) * (top - foot))
                    heights = (max(0.0, left + rise * foot), left + rise * top)
                    parts.append((register, self._store([*line, *heights]), rank == 0))
                if len(parts) > STRIPS:  # so tangled that sampling is quicker
                    return []
        return parts

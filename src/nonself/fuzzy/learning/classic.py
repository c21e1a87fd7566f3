"""The scheme of Mukhamediyeva and Niyozmatova (2016): bell terms and weighted, competing rules."""

import numpy as np

from nonself.checks.errors import InputError
from nonself.fuzzy.inference import engine
from nonself.fuzzy.inference.program import membership
from nonself.fuzzy.inference.rules import FuzzyClause, FuzzyRule, join
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.learning.cells import choose_cells
from nonself.fuzzy.learning.partition import anchors
from nonself.fuzzy.learning.training import (
    TERM_NAMES,
    Draft,
    Settings,
    Training,
    least_squares,
    round_to,
)
from nonself.fuzzy.learning.tuning import Tuning, search
from nonself.fuzzy.terms import FuzzyVariable, bell, constant, singleton

OPERATORS = {"cloning": "static", "mutation": "per-gene", "aging": "elitist", "n_newcomers": 1}
EVALUATIONS = 5000
_RIDGE = 0.1


class BellGrid:
    """Chosen rules, and the loss of an antibody (W, B, C) for them."""

    def __init__(self, data: Training, settings: Settings, rng: np.random.Generator) -> None:
        if not data.sources:
            raise InputError(f"No column varies over the {len(data.weights)} sample(s).")
        self.data, self.names, self.order = data, TERM_NAMES[settings.n_terms], settings.order
        n_terms, numbers = settings.n_terms, data.features[: data.n_numeric]
        centres, widths = _first_terms(numbers, n_terms)
        degrees = [
            np.array([membership(term, x) for term in map(bell, b, c, strict=True)])
            for x, b, c in zip(numbers, centres, widths, strict=True)
        ]
        degrees += [np.array([1 - x, x]) for x in data.features[data.n_numeric :]]
        self.cells, self.classes, weights = choose_cells(data, degrees, settings, rng)
        self.features = sorted({feature for cell in self.cells for feature, _ in cell})
        self.numeric = [feature for feature in self.features if feature < data.n_numeric]
        self.columns = list(dict.fromkeys(data.sources[feature][0] for feature in self.features))
        centres, widths = centres[self.numeric], widths[self.numeric]
        low, high = (
            (centres - widths)[:, 0].repeat(n_terms),
            (centres + widths)[:, -1].repeat(n_terms),
        )
        self.start = np.concatenate([weights, centres.ravel(), widths.ravel()])
        self.bounds = np.column_stack(
            [
                np.concatenate([np.zeros(len(weights)), low, widths.ravel() / 10]),
                np.concatenate([np.ones(len(weights)), high, widths.ravel() * 3]),
            ]
        )
        self.start = self.start.clip(*self.bounds.T)
        self.conditions = [tuple(self._clause(*pair) for pair in cell) for cell in self.cells]
        self.values = np.ascontiguousarray(data.values[:, self.columns])
        # Only the strengths are wanted of this system, so its output is a dummy.
        then = (FuzzyClause("out", "one"),)
        self.program = FuzzySystem(
            self._variables(*self._split(self.start)[1:]),
            [FuzzyVariable("out", (0, 1), {"one": constant(1)})],
            [FuzzyRule(join("and", clauses), then) for clauses in self.conditions],
        ).program

    def _clause(self, feature: int, place: int) -> FuzzyClause:
        (column, code), schema = self.data.sources[feature], self.data.schema
        if code is None:
            return FuzzyClause(schema.names[column], self.names[place])
        hedges = () if place else ("not",)
        return FuzzyClause(schema.names[column], str(schema.decode(column, code)), hedges)

    def _split(self, antibody: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights, centres and widths, with each column's terms sorted by their centres."""
        centres, widths = antibody[len(self.cells) :].reshape(2, -1, len(self.names))
        order = np.arange(len(centres))[:, None], centres.argsort(axis=1, kind="stable")
        return antibody[: len(self.cells)], centres[order], widths[order]

    def _variables(self, centres: np.ndarray, widths: np.ndarray) -> list[FuzzyVariable]:
        terms: dict[int, dict] = {column: {} for column in self.columns}
        for at, feature in enumerate(self.features):
            column, code = self.data.sources[feature]
            if code is None:
                terms[column] = dict(
                    zip(self.names, map(bell, centres[at], widths[at], strict=True), strict=True)
                )
            else:
                terms[column][self._clause(feature, 1).term] = singleton(code)
        return [self.data.variable(column, known) for column, known in terms.items()]

    def _strengths(
        self, weights: np.ndarray, centres: np.ndarray, widths: np.ndarray
    ) -> np.ndarray:
        numbers = self.program.numbers.copy()
        numbers[: len(weights)] = weights
        bells = numbers[len(weights) :][: 3 * centres.size].reshape(-1, 3)
        bells[:, 0], bells[:, 1] = centres.ravel(), widths.ravel()
        return np.ascontiguousarray(engine.run(self.program.code, numbers, self.values, True).T)

    def _consequents(self, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shares = strengths / np.maximum(strengths.sum(axis=0), 1e-300)
        inputs = [[f for f, _ in cell if self.order and f in self.numeric] for cell in self.cells]
        return least_squares(self.data, shares, inputs, _RIDGE)

    def loss(self, antibody: np.ndarray) -> float:
        strengths = self._strengths(*self._split(antibody))
        if self.data.is_classes:
            classes = range(len(self.data.targets))
            degrees = [strengths[self.classes == k].max(axis=0, initial=0) for k in classes]
            return float((((degrees - self.data.targets) ** 2) @ self.data.weights).sum())
        return float((self._consequents(strengths)[2] ** 2).sum())

    def draft(self, antibody: np.ndarray) -> Draft:
        weights, centres, widths = self._split(antibody)
        rounded = np.vectorize(round_to, otypes=[float])
        weights = np.maximum(weights.round(3), 0.001)
        centres = np.sort(rounded(centres, widths, 3), axis=1)
        widths, slopes = rounded(widths, widths, 3), None
        if self.data.is_classes:
            points = np.eye(len(self.data.targets))[self.classes]
        else:
            intercepts, by_feature, _ = self._consequents(self._strengths(weights, centres, widths))
            points = intercepts[:, None]
            if self.order:
                slopes = np.zeros((len(points), len(self.columns)))
                slopes[:, : len(self.numeric)] = by_feature[:, self.numeric]
        variables = self._variables(centres, widths)
        return Draft(self.columns, variables, self.conditions, weights, points, slopes)


def _first_terms(numbers: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Bells spread over each column's quantiles, that cross their neighbours near one half."""
    centres = np.array([anchors(x, n_terms, 0.05) for x in numbers]).reshape(-1, n_terms)
    widths = np.asarray(np.gradient(centres, axis=1)) / 2
    return centres, np.maximum(widths, np.maximum(np.abs(centres) * 1e-13, 1e-90))


def learn(data: Training, settings: Settings, rng: np.random.Generator) -> Draft:
    grid = BellGrid(data, settings, rng)

    def losses(antibodies: np.ndarray) -> np.ndarray:
        return np.array([grid.loss(antibody) for antibody in antibodies])

    usual = Tuning("opt-ia", OPERATORS, EVALUATIONS)
    return grid.draft(search(losses, grid.bounds, grid.start, settings, usual, rng))

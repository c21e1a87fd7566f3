"""The numbers behind every picture of a fuzzy system: its terms and its control surface."""

from collections.abc import Mapping, Sequence

import numpy as np

from nonself.fuzzy.inference.names import Names
from nonself.fuzzy.inference.program import membership
from nonself.fuzzy.inference.system import FuzzySystem
from nonself.fuzzy.learning.learned import shown_terms
from nonself.fuzzy.terms import FuzzyVariable

_POINTS = 241


def busy_range(variable: FuzzyVariable) -> tuple[float, float]:
    """The part of a range where terms change. Outliers can stretch a learned one far beyond."""
    low, high = variable.range
    outlines = [term.vertices() for term in shown_terms(variable).values()]
    corners = [x for outline in outlines for x, _ in outline or ()]
    if not outlines or not all(outlines):
        return low, high
    margin = (max(corners) - min(corners)) / 4
    near = max(low, min(corners) - margin), min(high, max(corners) + margin)
    return near if near[0] < near[1] else (low, high)


def term_curves(variable: FuzzyVariable) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Positions along a variable, corners included, and each term's membership at them."""
    (low, high), terms = busy_range(variable), shown_terms(variable)
    corners = np.array([x for term in terms.values() for x, _ in term.vertices() or ()])
    edges = [np.nextafter(corners, -np.inf), corners, np.nextafter(corners, np.inf)]
    x = np.unique(np.concatenate([np.linspace(low, high, _POINTS), *edges]).clip(low, high))
    return x, {name: membership(term, x) for name, term in terms.items()}


def find(variables: Sequence[FuzzyVariable], name: str, kind: str) -> int:
    """The position of the input or output that the user named."""
    names = [variable.name for variable in variables]
    return names.index(Names(names, "The system", kind).find(name))


def steps(variable: FuzzyVariable, count: int) -> np.ndarray:
    low, high = busy_range(variable)
    return np.linspace(low, high, count)


def resting_inputs(system: FuzzySystem) -> np.ndarray:
    """Where inputs stay while others are swept: at their default, or the middle of their range."""
    return np.array(
        [sum(v.range) / 2 if v.default is None else v.default for v in system.inputs], dtype=float
    )


def sweep(system: FuzzySystem, resting: np.ndarray, axes: Mapping[int, np.ndarray]) -> np.ndarray:
    """The outputs over a grid of some inputs, with a last axis for the outputs."""
    grids = np.meshgrid(*axes.values(), indexing="ij")
    rows = np.tile(resting, (grids[0].size, 1))
    rows[:, list(axes)] = np.column_stack([grid.ravel() for grid in grids])
    return system.evaluate(rows, hold=False).reshape(*grids[0].shape, -1)

"""Variables, and the shapes of their terms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nonself.checks.errors import InputError
from nonself.persist.archive import Saved, Storable

LARGEST = 1e100  # no parameter or input passes this, so that products of two stay finite
MAX_POINTS = 1000

# For each shape: its number of parameters (None for any), and those that are widths.
_SHAPES: dict[str, tuple[int | None, tuple[int, ...]]] = {
    "triangle": (3, ()),
    "trapezoid": (4, ()),
    "points": (None, ()),
    "singleton": (1, ()),
    "gaussian": (2, (1,)),
    "two_gaussians": (4, (1, 3)),
    "bell": (3, (1, 2)),
    "sigmoid": (2, ()),
    "sigmoid_product": (4, ()),
    "sigmoid_difference": (4, ()),
    "sigmoid_excess": (4, ()),
    "cosine": (2, (1,)),
    "spike": (2, (1,)),
    "concave": (2, ()),
    "s_curve": (2, ()),
    "z_curve": (2, ()),
    "pi_curve": (4, ()),
    "constant": (1, ()),
    "linear": (None, ()),
}
_ORDERED = ("triangle", "trapezoid", "s_curve", "z_curve")


@dataclass(frozen=True)
class FuzzyTerm(Storable):
    """A shape and its parameters, in the order that the function of the same name takes them."""

    _saved = Saved("fuzzy-term", "shape parameters")

    shape: str
    parameters: tuple[float, ...]

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "parameters", tuple(map(float, self.parameters)))
        except TypeError, ValueError:
            raise InputError(f"The parameters of a {self.shape} must be numbers.") from None
        self._check_state()

    def _check_state(self) -> None:
        shape, numbers = self.shape, self.parameters
        if shape not in _SHAPES:
            raise InputError(f"The term shape {shape!r} is not supported.")
        count, widths = _SHAPES[shape]
        if not numbers or len(numbers) != (count or len(numbers)):
            raise InputError(f"A {shape} takes {count or 'some'} numbers, not {len(numbers)}.")
        if shape == "trapezoid":  # a side may be open
            first = 2 if numbers[:2] == (-math.inf, -math.inf) else 0
            numbers = numbers[first : 2 if numbers[2:] == (math.inf, math.inf) else 4]
        if not all(abs(number) <= LARGEST for number in numbers):
            raise InputError(f"The parameters of a {shape} must be numbers within ±{LARGEST:g}.")
        if any(numbers[at] <= 0 for at in widths):
            raise InputError(f"The width and slope of a {shape} must be above 0.")
        if shape == "points" and (len(numbers) % 2 or not all(0 <= y <= 1 for y in numbers[1::2])):
            raise InputError("Each point needs a position, and a membership from 0 to 1.")
        if shape == "points" and len(numbers) > 2 * MAX_POINTS:
            raise InputError(f"A term takes at most {MAX_POINTS:,} points.")
        runs = {"points": [numbers[::2]], "pi_curve": [numbers[:2], numbers[2:]]}
        for run in runs.get(shape, [numbers] if shape in _ORDERED else []):
            if any(left > right for left, right in pairwise(run)):
                raise InputError(f"The positions in a {shape} term must not decrease.")

    @property
    def is_formula(self) -> bool:
        """Whether this is the consequent of a Sugeno rule, and not a fuzzy set."""
        return self.shape in ("constant", "linear")

    def corners(self) -> tuple[float, ...] | None:
        """The four corners, if the term is a trapezoid under any name."""
        numbers = self.parameters
        match self.shape:
            case "trapezoid":
                return numbers
            case "triangle":
                return numbers[0], numbers[1], numbers[1], numbers[2]
            case "singleton":
                return numbers * 4
            case "points" if set(numbers[1::2]) <= {0.0, 1.0} and 1.0 in numbers[1::2]:
                x, y = (-math.inf, *numbers[::2], math.inf), numbers[1::2]
                top = [at for at, height in enumerate((y[0], *y, y[-1])) if height]
                if top[-1] - top[0] + 1 == len(top):
                    before, after = max(top[0] - 1, 0), min(top[-1] + 1, len(x) - 1)
                    return x[before], x[top[0]], x[top[-1]], x[after]
        return None

    def vertices(self) -> list[tuple[float, float]] | None:
        """The points that straight lines join, level beyond the ends. None for a curve."""
        if self.shape == "points":
            return list(zip(self.parameters[::2], self.parameters[1::2], strict=True))
        if (corners := self.corners()) is None:
            return None
        pairs = dict.fromkeys(zip(corners, (0.0, 1.0, 1.0, 0.0), strict=True))
        if corners[0] == corners[3]:
            return [*pairs, (corners[3], 0.0)]
        return [(x, y) for x, y in pairs if math.isfinite(x)] or [(0.0, 1.0)]


def triangle(start: float, peak: float, end: float) -> FuzzyTerm:
    return FuzzyTerm("triangle", (start, peak, end))


def trapezoid(start: float, top_start: float, top_end: float, end: float) -> FuzzyTerm:
    return FuzzyTerm("trapezoid", (start, top_start, top_end, end))


def ramp(none_at: float, full_at: float) -> FuzzyTerm:
    """A shoulder: 0 up to `none_at`, and 1 from `full_at` onwards, in either direction."""
    if none_at <= full_at:
        return trapezoid(none_at, full_at, math.inf, math.inf)
    return trapezoid(-math.inf, -math.inf, full_at, none_at)


def points(*pairs: tuple[float, float]) -> FuzzyTerm:
    """Straight lines through (position, membership) pairs, level beyond the first and last."""
    return FuzzyTerm("points", tuple(number for x, y in pairs for number in (x, y)))


def singleton(position: float) -> FuzzyTerm:
    return FuzzyTerm("singleton", (position,))


def gaussian(centre: float, deviation: float) -> FuzzyTerm:
    return FuzzyTerm("gaussian", (centre, deviation))


def two_gaussians(
    left: float, left_deviation: float, right: float, right_deviation: float
) -> FuzzyTerm:
    """A Gaussian rise up to `left`, times a Gaussian fall from `right`."""
    return FuzzyTerm("two_gaussians", (left, left_deviation, right, right_deviation))


def bell(centre: float, width: float, slope: float = 1.0) -> FuzzyTerm:
    """1 / (1 + |(x - centre) / width| ** (2 * slope))."""
    return FuzzyTerm("bell", (centre, width, slope))


def sigmoid(centre: float, slope: float) -> FuzzyTerm:
    return FuzzyTerm("sigmoid", (centre, slope))


def sigmoid_product(left: float, left_slope: float, right: float, right_slope: float) -> FuzzyTerm:
    return FuzzyTerm("sigmoid_product", (left, left_slope, right, right_slope))


def sigmoid_difference(
    left: float, left_slope: float, right: float, right_slope: float
) -> FuzzyTerm:
    return FuzzyTerm("sigmoid_difference", (left, left_slope, right, right_slope))


def sigmoid_excess(left: float, left_slope: float, right: float, right_slope: float) -> FuzzyTerm:
    """The first sigmoid less the second, and 0 where the second is higher."""
    return FuzzyTerm("sigmoid_excess", (left, left_slope, right, right_slope))


def cosine(centre: float, width: float) -> FuzzyTerm:
    """One wave, from 0 to 1 and back over `width`."""
    return FuzzyTerm("cosine", (centre, width))


def spike(centre: float, width: float) -> FuzzyTerm:
    """exp(-10 |x - centre| / width)."""
    return FuzzyTerm("spike", (centre, width))


def concave(half_at: float, full_at: float) -> FuzzyTerm:
    """A hyperbola through 0.5 at `half_at`, and 1 from `full_at` onwards, in either direction."""
    return FuzzyTerm("concave", (half_at, full_at))


def s_curve(start: float, end: float) -> FuzzyTerm:
    """A smooth rise from 0 at `start` to 1 at `end`, made of two parabolas."""
    return FuzzyTerm("s_curve", (start, end))


def z_curve(start: float, end: float) -> FuzzyTerm:
    """A smooth fall from 1 at `start` to 0 at `end`."""
    return FuzzyTerm("z_curve", (start, end))


def pi_curve(start: float, top_start: float, top_end: float, end: float) -> FuzzyTerm:
    """An S-curve times a Z-curve."""
    return FuzzyTerm("pi_curve", (start, top_start, top_end, end))


def constant(value: float) -> FuzzyTerm:
    """The consequent of a Sugeno rule of order 0."""
    return FuzzyTerm("constant", (value,))


def linear(coefficients: Iterable[float], intercept: float = 0.0) -> FuzzyTerm:
    """The consequent of a Sugeno rule of order 1, with a coefficient for each input."""
    return FuzzyTerm("linear", (*coefficients, intercept))


@dataclass(frozen=True)
class FuzzyVariable(Storable):
    """An input or an output of a fuzzy system.

    Parameters
    ----------
    name : what rules and tables call it
    range : (low, high). A Mamdani output is defuzzified over it; inputs are not clipped to it.
    terms : each term by its name
    default : for an output, its value where no rule fires (None is the middle of the range). For
        an input, what an empty cell counts as (None leaves that row's outputs empty).
    categories : for an input that holds text, the texts that stand for 0, 1, 2 and so on
    holds : for an output, keep the last value where no rule fires. `default` comes before any.
    """

    _saved = Saved("fuzzy-variable", "name range terms default categories", optional="holds")

    name: str
    range: tuple[float, float]
    terms: Mapping[str, FuzzyTerm]
    default: float | None = None
    categories: Sequence[str] | None = None
    holds: bool = False

    def __post_init__(self) -> None:
        try:
            low, high = map(float, self.range)
            vars(self).update(range=(low, high), terms=dict(self.terms))
            if self.default is not None:
                vars(self).update(default=float(self.default))
        except TypeError, ValueError, OverflowError:
            raise InputError(
                f"{self.name!r} needs a range of two numbers, a dict of terms and, if it has a "
                "default, a number for it."
            ) from None
        self._check_state()

    def _check_state(self) -> None:
        if not all(isinstance(name, str) and name.strip() for name in (self.name, *self.terms)):
            raise InputError("Every variable and every term needs a name.")
        low, high = self.range
        if not -LARGEST <= low < high <= LARGEST:
            raise InputError(f"The range of {self.name!r} must go from a number to a higher one.")
        known = self.categories
        if known is not None and not (
            isinstance(known, list | tuple) and all(isinstance(text, str) for text in known)
        ):
            raise InputError(f"The categories of {self.name!r} must be a list of texts.")
        if not all(isinstance(term, FuzzyTerm) for term in self.terms.values()):
            raise InputError(f"The terms of {self.name!r} must come from nonself.fuzzy.terms.")

    @property
    def is_sugeno(self) -> bool:
        return any(term.is_formula for term in self.terms.values())

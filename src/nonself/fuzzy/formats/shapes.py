"""What other programs call the shapes of terms, and in which order they list the numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nonself.checks.errors import InputError
from nonself.fuzzy.terms import FuzzyTerm, ramp, trapezoid


class Function(NamedTuple):
    """Our shape, and where each of our parameters stands among the file's. None is any number."""

    shape: str
    order: tuple[int, ...] | None

    def numbers_of(self, term: FuzzyTerm) -> Sequence[float]:
        order = self.order or range(len(term.parameters))
        return [term.parameters[order.index(at)] for at in range(len(order))]


def _functions(**entries: tuple[str, tuple[int, ...] | None]) -> dict[str, Function]:
    return {name: Function(*entry) for name, entry in entries.items()}


MATLAB = _functions(
    trimf=("triangle", (0, 1, 2)),
    trapmf=("trapezoid", (0, 1, 2, 3)),
    gaussmf=("gaussian", (1, 0)),
    gauss2mf=("two_gaussians", (1, 0, 3, 2)),
    gbellmf=("bell", (2, 0, 1)),
    sigmf=("sigmoid", (1, 0)),
    psigmf=("sigmoid_product", (1, 0, 3, 2)),
    dsigmf=("sigmoid_difference", (1, 0, 3, 2)),
    smf=("s_curve", (0, 1)),
    zmf=("z_curve", (0, 1)),
    pimf=("pi_curve", (0, 1, 2, 3)),
    linsmf=("rise", (0, 1)),
    linzmf=("fall", (0, 1)),
    constant=("constant", (0,)),
    linear=("linear", None),
)
FUZZYLITE_FIS = _functions(
    rampmf=("ramp", (0, 1)),
    rectmf=("rectangle", (0, 1)),
    binarymf=("step", (0, 1)),
    discretemf=("points", None),
    cosinemf=("cosine", (0, 1)),
    spikemf=("spike", (0, 1)),
    concavemf=("concave", (0, 1)),
)
JFUZZYLOGIC = _functions(
    trian=("triangle", (0, 1, 2)),
    trape=("trapezoid", (0, 1, 2, 3)),
    gauss=("gaussian", (0, 1)),
    gauss2=("two_gaussians", (0, 1, 2, 3)),
    gbell=("bell", (2, 0, 1)),
    sigm=("sigmoid", (1, 0)),
    dsigm=("sigmoid_excess", (1, 0, 3, 2)),
    cosine=("half_cosine", (1, 0)),
)
FUZZYLITE_FCL = _functions(
    triangle=("triangle", (0, 1, 2)),
    trapezoid=("trapezoid", (0, 1, 2, 3)),
    gaussian=("gaussian", (0, 1)),
    gaussianproduct=("two_gaussians", (0, 1, 2, 3)),
    bell=("bell", (0, 1, 2)),
    sigmoid=("sigmoid", (0, 1)),
    sigmoidproduct=("sigmoid_product", (0, 1, 3, 2)),
    sigmoiddifference=("sigmoid_difference", (0, 1, 3, 2)),
    sshape=("s_curve", (0, 1)),
    zshape=("z_curve", (0, 1)),
    pishape=("pi_curve", (0, 1, 2, 3)),
    ramp=("ramp", (0, 1)),
    rectangle=("rectangle", (0, 1)),
    binary=("step", (0, 1)),
    discrete=("points", None),
    cosine=("cosine", (0, 1)),
    spike=("spike", (0, 1)),
    concave=("concave", (0, 1)),
    constant=("constant", (0,)),
    linear=("linear", None),
)
_INF = math.inf
# The shapes that are one of ours under another name.
_ALIASES: dict[str, Callable[[float, float], FuzzyTerm]] = {
    "ramp": ramp,
    "rise": lambda start, end: trapezoid(start, end, _INF, _INF),
    "fall": lambda start, end: trapezoid(-_INF, -_INF, start, end),
    "rectangle": lambda start, end: trapezoid(start, start, end, end),
    "step": lambda at, towards: _ALIASES["rise" if towards > at else "fall"](at, at),
    "half_cosine": lambda centre, half_width: FuzzyTerm("cosine", (centre, 2 * half_width)),
}
_WIDTHS = {"gaussian": (1,), "two_gaussians": (1, 3), "bell": (1,)}
FAR_CORNER = 1e30  # other programs want finite corners, so an open side is written this far out


def make_term(name: str, function: Function, numbers: Sequence[float]) -> FuzzyTerm:
    """The term that a file gives as a function's name and its numbers."""
    shape, order = function
    order = order or tuple(range(len(numbers)))
    if len(numbers) < len(order) or any(numbers[len(order) :]):  # old MATLAB pads with zeros
        raise InputError(f"{name} takes {len(order)} numbers, not {len(numbers)}.")
    ours = [numbers[at] for at in order]
    if shape in _ALIASES:
        return _ALIASES[shape](*ours)
    for at in _WIDTHS.get(shape, ()):  # training can leave a width negative, to no effect
        ours[at] = abs(ours[at])
    if shape == "trapezoid":
        if ours[1] <= -FAR_CORNER or ours[0] == -_INF:
            ours[:2] = -_INF, -_INF
        if ours[2] >= FAR_CORNER or ours[3] == _INF:
            ours[2:] = _INF, _INF
    return FuzzyTerm(shape, tuple(ours))


def find_function(
    term: FuzzyTerm, functions: Mapping[str, Function]
) -> tuple[str, Sequence[float]] | None:
    """The name and the numbers under which a file holds a term, if one of `functions` fits."""
    for name, function in functions.items():
        if function.shape == term.shape:
            return name, function.numbers_of(term)
    return None


def finite_corners(corners: Sequence[float]) -> list[float]:
    far = (-2 * FAR_CORNER, -FAR_CORNER, FAR_CORNER, 2 * FAR_CORNER)
    return [x if math.isfinite(x) else y for x, y in zip(corners, far, strict=True)]


def reach(terms: Mapping[str, FuzzyTerm]) -> tuple[float, float]:
    """For a variable with no range of its own: as far as its terms change by a thousandth."""
    ends: list[float] = []
    for term in terms.values():
        p = term.parameters
        match term.shape:
            case "gaussian" | "two_gaussians":
                ends += [p[0] - 4 * p[1], p[-2] + 4 * p[-1]]
            case "bell":
                half = p[1] * 999 ** (0.5 / max(p[2], 0.5))
                ends += [p[0] - half, p[0] + half]
            case "cosine" | "spike":
                ends += [p[0] - p[1] / 2, p[0] + p[1] / 2]
            case shape if shape.startswith("sigmoid"):
                for centre, slope in zip(p[::2], p[1::2], strict=True):
                    ends += [centre + side * 9 / (slope or 1) for side in (-1, 1)]
            case "linear":
                ends.append(p[-1])
            case _:
                ends += filter(math.isfinite, p[::2] if term.shape == "points" else p)
    low, high = min(ends, default=0), max(ends, default=0)
    return (low, high) if low < high else (low - 1, high + 1)

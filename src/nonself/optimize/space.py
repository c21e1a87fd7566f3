"""The box that is searched. Every method works on genes from 0 to 1, which stand for variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.kernels.compiling import kernel

KINDS = ("real", "integer", "binary")


@kernel
def _decode(genes: np.ndarray, table: np.ndarray) -> np.ndarray:
    points = np.empty(genes.shape)
    for i in range(genes.shape[0]):
        for j in range(genes.shape[1]):
            offset = genes[i, j] * table[2, j]
            if table[3, j]:
                offset = np.floor(offset)
            points[i, j] = min(table[0, j] + offset, table[1, j])
    return points


class Box:
    """Bounds and kinds of variables. A whole-number variable gives each level an equal share."""

    def __init__(self, bounds: Any, variables: str | Sequence[str] = "real") -> None:
        low, high = _read_bounds(bounds).T
        kinds = [variables] * len(low) if np.ndim(variables) == 0 else list(variables)
        if len(kinds) != len(low):
            raise InputError(f"variables names {len(kinds)} kinds, but bounds has {len(low)}.")
        kind = np.array([check_choice("Each of variables", each, KINDS) for each in kinds])
        self.size = len(low)
        self.discrete = kind != "real"
        self.low = np.add(np.where(self.discrete, np.ceil(low), low), 0.0)  # no -0.0
        self.high = np.add(np.where(self.discrete, np.floor(high), high), 0.0)
        _refuse(self.low > self.high, "hold no whole number")
        _refuse((kind == "binary") & ((low < 0) | (high > 1)), "must be (0, 1), as it is binary")
        self._span = self.high - self.low + self.discrete
        #: The width of one level in genes, or 0 for a real variable.
        self.grain = self.discrete / np.maximum(self._span, 1)
        self._table = np.array([self.low, self.high, self._span, self.discrete])

    def decode(self, genes: np.ndarray) -> np.ndarray:
        return _decode(genes, self._table)

    def encode(self, point: np.ndarray) -> np.ndarray:
        return (point - self.low + self.discrete / 2) / np.where(self._span > 0, self._span, 1)

    def check_start(self, x0: ArrayLike) -> np.ndarray:
        try:
            point = np.array(x0, dtype=float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError("x0 must hold numbers.") from error
        if point.shape != (self.size,):
            raise InputError(f"x0 must hold {self.size} numbers, but has shape {point.shape}.")
        _refuse(~((self.low <= point) & (point <= self.high)), "do not hold its value in x0")
        if (point % 1)[self.discrete].any():
            raise InputError("x0 must hold whole numbers for integer and binary variables.")
        return point

    def shift(self, genes: np.ndarray, steps: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Move genes within the box. A step other than 0 always changes a whole number's level."""
        grain = self.grain[columns]
        if grain.any():
            discrete = grain > 0
            width = np.where(discrete, grain, 1)
            middles = (np.minimum(genes, 1 - width / 2) // width + 0.5) * width
            jumps = np.sign(steps) * np.maximum(np.abs(steps), grain)
            at_wall = np.where(steps > 0, middles > 1 - grain, middles < grain)
            genes = np.where(discrete, middles, genes)
            steps = np.where(at_wall & discrete, -jumps, jumps)
        return np.minimum(np.maximum(genes + steps, 0.0), 1.0)


def _read_bounds(bounds: Any) -> np.ndarray:
    if isinstance(bounds, Bounds):
        bounds = np.column_stack([bounds.lb, bounds.ub])
    try:
        pairs = np.array(bounds, dtype=float)
    except TypeError, ValueError:
        pairs = np.empty(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError("bounds must be a (low, high) pair for each variable, as in [(0, 1)] * 3.")
    with np.errstate(over="ignore", invalid="ignore"):
        _refuse(~np.isfinite(pairs[:, 1] - pairs[:, 0]), "must be finite")
    _refuse(pairs[:, 0] > pairs[:, 1], "have low above high")
    return pairs


def _refuse(is_wrong: np.ndarray, complaint: str) -> None:
    if is_wrong.any():
        raise InputError(f"The bounds of variable {is_wrong.argmax()} {complaint}.")

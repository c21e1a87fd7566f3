"""Arithmetic in files: the linear formula of a Sugeno term, and numbers such as -pi/4."""

import ast
import math
from collections.abc import Sequence

import numpy as np

from nonself.checks.errors import InputError
from nonself.fuzzy.inference.names import Names
from nonself.fuzzy.inference.parsing import shown
from nonself.fuzzy.terms import FuzzyTerm, constant, linear

_MAX_LENGTH = 20_000


def read_formula(text: str, inputs: Sequence[str]) -> FuzzyTerm:
    """A sum of multiples of the inputs. The text is parsed, and never run."""
    *slopes, intercept = _coefficients(text, inputs)
    return linear(slopes, intercept) if any(slopes) else constant(intercept)


def read_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return _coefficients(text, [])[0]


def _coefficients(text: str, inputs: Sequence[str]) -> list[float]:
    names, units = Names(inputs, "The system", "input"), np.eye(len(inputs) + 1)

    def weigh(node: ast.expr) -> np.ndarray:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number * units[-1]
            case ast.Name(id=name) if found := names.get(name):
                return units[inputs.index(found)]
            case ast.Name(id="pi"):
                return math.pi * units[-1]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return weigh(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(op=operator):
                return _combine(operator, weigh(node.left), weigh(node.right))
        raise ValueError

    try:
        if len(text) > _MAX_LENGTH:
            raise ValueError
        with np.errstate(all="ignore"):
            return weigh(ast.parse(text.strip(), mode="eval").body).tolist()
    except SyntaxError, ValueError, OverflowError, RecursionError, MemoryError:
        what = "a sum of multiples of the inputs" if inputs else "a number"
        raise InputError(f"{shown(text)} is not supported: it must be {what}.") from None


def _combine(operator: ast.operator, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if not left[:-1].any():
            return left[-1] * right
        case ast.Mult() if not right[:-1].any():
            return left * right[-1]
        case ast.Div() if not right[:-1].any():
            return left / right[-1]
    raise ValueError

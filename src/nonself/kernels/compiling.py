"""The one way in which kernels are compiled.

Numba's cache watches only a function's own file, so kernels that call each other share a file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and so is safe under threads and fork."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered and fused for SIMD. NaN tests stay correct."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})

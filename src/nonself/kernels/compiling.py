"""The one way in which kernels are compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numba

from nonself.kernels.cache import KernelCache


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    with contextlib.suppress(RuntimeError):  # no writable cache folder
        compiled._cache = KernelCache(function, compiled)
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial function that releases the GIL, and so is safe under threads and fork."""
    return _compile(function, fastmath=False)  # if unset, its first caller would decide


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but sums may be reordered and fused for SIMD. NaN tests stay correct."""
    # Unless merged into its callers, it sums in one order when just compiled and another if loaded.
    return _compile(function, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)


def step_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A larger step that only kernels call, which spares them a way back through Python."""
    return _compile(function, fastmath=False, no_cpython_wrapper=True)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that only kernels call, merged into each. It cannot allocate arrays."""
    return _compile(function, fastmath=False, forceinline=True, no_cpython_wrapper=True, _nrt=False)

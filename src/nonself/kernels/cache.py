"""Compiled kernels on disk, each named by a digest of all that went into it.

Numba's own cache watches one source file, so a kernel outlives a change to a helper or a constant
in another, and it trusts whatever bytes it finds. Here a change gives a new name, and a file that
fails its checksum is compiled again.
"""

import contextlib
import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, config, serialize
from numba.core.dispatcher import Dispatcher

from nonself.checks.errors import InputError
from nonself.persist.atomic import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """Stands in for a dispatcher's cache. Raises RuntimeError if no folder can be written."""

    def __init__(self, function: Callable[..., Any], dispatcher: Dispatcher) -> None:
        self._dispatcher, self._name = dispatcher, function.__name__
        self._packer = caching.CompileResultCacheImpl(function)
        self._folder = Path(self._packer.locator.get_cache_path())
        if config.CACHE_DIR and self._folder.parent == Path(config.CACHE_DIR):
            self._folder = self._folder.parent  # names are unique, so installations can share

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return self._packer.rebuild(target_context, pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not self._packer.check_cachable(cres):
            return
        code = serialize.dumps(self._packer.reduce(cres))
        path = self._path(sig, cres.codegen)
        # A full disk or a vanished folder costs only a second compilation.
        with contextlib.suppress(OSError, InputError), replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(code).digest() + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        machine = codegen.magic_tuple(), config.BOUNDSCHECK, config.OPT
        package = self._dispatcher.py_func.__module__.partition(".")[0]
        arguments = getattr(signature, "args", signature)
        facts = [versions, machine, *_argument_facts(arguments)]
        facts += _facts(self._dispatcher, package, set())
        return self._folder / f"{self._name}-{_digest(repr(facts).encode())[:32]}.nbc"


def _argument_facts(kinds: Any) -> Iterator[Any]:
    """A named tuple's type is written without its fields, whose order a kernel relies on."""
    for kind in kinds:
        yield str(kind)
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class.__module__, kind.fields
        if isinstance(kind, numba.types.BaseTuple):
            yield from _argument_facts(kind)


def _facts(value: Any, package: str, seen: set[int]) -> Iterator[Any]:
    """All that compiled code can take from `value`. Other packages count by their versions."""
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, _digest(value.tobytes())
    elif isinstance(value, tuple | list | frozenset):
        yield type(value).__name__, getattr(value, "_fields", len(value))
        for item in sorted(value, key=repr) if isinstance(value, frozenset) else value:
            yield from _facts(item, package, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _facts(value.co_consts, package, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif callable(value) and str(getattr(value, "__module__", "")).partition(".")[0] == package:
        yield value.__module__, getattr(value, "__qualname__", "")
        if id(value) not in seen:
            seen.add(id(value))
            yield from _own_facts(value, package, seen)
    else:
        yield re.sub(r" at 0x\w+", "", repr(value))


def _own_facts(value: Any, package: str, seen: set[int]) -> Iterator[Any]:
    if isinstance(value, Dispatcher):
        yield sorted(
            (name, sorted(option) if isinstance(option, set) else option)
            for name, option in value.targetoptions.items()
        )
    else:  # an intrinsic or a type, which can depend on anything that its module registers
        yield _source_digest(value.__module__)
    function = inspect.unwrap(value)
    if isinstance(function, FunctionType):
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        names = sorted(set(_names(function.__code__)))
        used = _look_up(names, function.__globals__, package)
        yield from _facts((function.__code__, function.__defaults__, enclosed, used), package, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _look_up(names: list[str], scope: dict[str, Any], package: str) -> list[Any]:
    """What `names` stand for in `scope`, and as attributes of our modules among those."""
    found = [scope[name] for name in names if name in scope]
    for module in found:  # the list grows, so `a.b.c` is followed too
        if isinstance(module, ModuleType) and module.__name__.partition(".")[0] == package:
            inner = (vars(module)[name] for name in names if name in vars(module))
            found += [item for item in inner if all(item is not other for other in found)]
    return found


@cache
def _source_digest(module: str) -> str:
    return _digest(inspect.getsource(sys.modules[module]).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""Compiled code follows its sources, and a damaged cache costs only time."""

import importlib
import os
import subprocess
import sys

import pytest
from numba.core import config

from nonself.kernels import cache

SOURCES = {
    "__init__": "",
    "settings": """
from typing import NamedTuple
STEP, UNUSED = 1, 5
class Pair(NamedTuple):
    left: int
    right: int
""",
    "vectors": """
from numba import types
from numba.extending import intrinsic
@intrinsic
def base(_):
    return types.intp(), lambda context, *_: context.get_constant(types.intp, 100)
""",
    "helper": """
from nonself.kernels.compiling import kernel
from toy import settings
from toy.vectors import base
@kernel
def step():
    return settings.STEP + base() + 1000
""",
    "main": """
from nonself.kernels.compiling import kernel
from toy.helper import step
@kernel
def answer(pair):
    return pair.left + step()
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the toy package afresh, after an edit. Gives its answer, and whether it compiled."""
    (tmp_path / "toy").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")

    def run(old="", new=""):
        for name, source in SOURCES.items():
            (tmp_path / "toy" / f"{name}.py").write_text(source.replace(old, new))
        importlib.invalidate_caches()
        cache._source_digest.cache_clear()
        try:
            answer = importlib.import_module("toy.main").answer
            pair = sys.modules["toy.settings"].Pair(left=10, right=20)
            return answer(pair), bool(answer.stats.cache_misses)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]

    assert run() == (1111, True)
    return run


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(run):
    assert run() == (1111, False)
    assert run("1, 5", "1, 6") == (1111, False)
    assert run("@kernel", "# A comment\n@kernel") == (1111, False)
    assert run("1, 5", "2, 5") == (1112, True)
    assert run("+ 1000", "+ 2000") == (2111, True)
    assert run("intp, 100", "intp, 200") == (1211, True)
    assert run("left: int\n    right: int", "right: int\n    left: int") == (1111, True)


def test_a_damaged_file_is_replaced(run, tmp_path):
    def flip(content):
        return content[:999] + bytes([content[999] ^ 1]) + content[1000:]

    for damage in (flip, lambda content: content[:500], lambda content: b""):
        for path in tmp_path.rglob("*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert run() == (1111, True)
        assert run() == (1111, False)


def test_a_run_that_compiles_rounds_as_one_that_loads(tmp_path):
    script = """
import numpy as np
from nonself.kernels.affinity import paired
points, cells = np.random.default_rng(0).normal(size=(2, 200, 37))
print([paired(points, cells, np.arange(200), order).tolist() for order in (1, 2)])
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (subprocess.check_output([sys.executable, "-c", script], env=env) for _ in "ab")
    assert cold == warm

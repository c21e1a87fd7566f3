"""Damaged model files of every kind: each loads or gives our own error, and no kernel crashes.

A read out of bounds seldom crashes. To see every one, and to try more edits, run this file with
NUMBA_BOUNDSCHECK=1, an empty NUMBA_CACHE_DIR and NONSELF_FUZZ_EDITS=1000.
"""

import contextlib
import gc
import io
import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import warnings
import zipfile
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher
from sklearn.base import is_regressor

import nonself
from nonself.persist import archive
from nonself.persist.storable import MODELS

EXAMPLES = Path(__file__).parents[2] / "examples"
N_EDITS = int(os.environ.get("NONSELF_FUZZ_EDITS", 40))
PACKAGES = dict(reversed(place.split(".")) for place in MODELS.values())
RULES = ["window", "r-chunk", "r-contiguous", "hamming"]
CASES = [kind for kind in PACKAGES if kind != "SequenceDetector"]
CASES += [f"SequenceDetector {rule}" for rule in RULES]


def table(rng, n_rows=160):
    size = rng.lognormal(8, 1, n_rows)
    level = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
    colour = rng.choice(["red", "green", "blue"], n_rows)
    frame = pd.DataFrame({"size": size, "level": level, "colour": colour, "constant": 3.0})
    return frame, np.log(size) + rng.normal(0, 0.3, n_rows)


def statements(rng, n_rows=300):
    items = ["total assets", "total liabilities", "current assets", "current liabilities"]
    items += ["retained earnings", "EBIT", "sales", "net income", "equity", "market value"]
    frame = pd.DataFrame(rng.lognormal(5, 0.5, (n_rows, len(items))), columns=items)
    # Statements that do not add up are not learned from.
    frame["total assets"] = frame["total liabilities"] + frame["equity"]
    for part, whole in (
        ("current assets", "total assets"),
        ("current liabilities", "total liabilities"),
    ):
        frame[part] = frame[whole] * rng.uniform(0.2, 0.8, n_rows)
    return frame, (frame["EBIT"].to_numpy() < rng.normal(100, 20, n_rows)).astype(int)


def build(case):
    """A fitted model, and a function that takes such a model through its kernels."""
    name, *settings = case.split()
    kind = getattr(import_module(f"nonself.{PACKAGES[name]}"), name)
    rng = np.random.default_rng(0)
    if name == "Network":
        return kind.read(EXAMPLES / "burglary.bif"), lambda model: (
            round(model.posteriors()["Alarm"]["yes"], 9),
            model.sample(5, 0),
        )
    if name == "FuzzySystem":
        readings = pd.read_csv(EXAMPLES / "climate-readings.csv")
        system = nonself.fuzzy.read_system(EXAMPLES / "climate.fcl")
        return system, lambda model: model.evaluate(readings)
    model = kind(*settings, random_state=0)
    if name == "SequenceDetector":
        words = ["".join(rng.choice(["ab", "cd", "ac"], 4)) for _ in range(150)]
        return model.fit(words), lambda model: model.assess([*words[:5], "dddddddd", "abxy" * 5])
    X, y = (statements if PACKAGES[name] == "distress" else table)(rng)
    if PACKAGES[name] != "distress" and not is_regressor(model):
        y = (y > 8.3).astype(int)
    model.fit(X, y)
    odd = X[:6].assign(**X[:6].select_dtypes("number") * 50)
    if hasattr(model, "teach"):
        model.teach(pd.concat([odd[:4], X[:1]]), ["leak", "leak", "leak", "fire", "normal"])
    rows = pd.concat([X[:20], odd])
    return model, lambda model: getattr(model, "assess", model.predict)(rows)


@pytest.fixture(scope="module", params=CASES)
def saved(request, tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        model, use = build(request.param)
    path = tmp_path_factory.mktemp("model") / "model.nonself"
    model.save(path)
    return path, use, repr(use(nonself.load(path)))


@pytest.mark.thorough(every=3)
def test_changed_bytes_are_refused_or_change_nothing(saved, tmp_path):
    path, use, answers = saved
    content, rng, damaged = path.read_bytes(), random.Random(0), tmp_path / "damaged"
    for _ in range(N_EDITS):
        at = rng.randrange(len(content))
        end = rng.choice([at, at + 1, at + 1, at + 50, len(content)])
        damaged.write_bytes(content[:at] + rng.randbytes(1) + content[end:])
        with contextlib.suppress(nonself.ModelFileError):
            assert repr(use(nonself.load(damaged))) == answers


def places(value, trail=()):
    """The way to each entry of a document, but to only the first two items of a list."""
    yield trail
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(2, len(value))):
            yield from places(value[key], (*trail, key))


def edit_array(array, rng):
    edits = {"flat": array.ravel, "turned": lambda: array.T.copy(), "zeroed": lambda: array * 0}
    for axis in range(array.ndim):
        edits[f"cut on {axis}"] = lambda axis=axis: np.delete(array, np.s_[-1:], axis)
        edits[f"emptied on {axis}"] = lambda axis=axis: np.delete(array, np.s_[:], axis)
        edits[f"doubled on {axis}"] = lambda axis=axis: array.repeat(2, axis)
    if array.dtype.kind in "fiu":
        odd = [np.nan, np.inf, -1e30] if array.dtype.kind == "f" else [-(10**6), -1, 10**8]
        for value in np.array(odd).astype(array.dtype):
            edits[f"with {value}"] = lambda value=value: np.where(
                np.random.default_rng(rng.randrange(99)).random(array.shape) < 0.5, value, array
            )
    else:
        del edits["zeroed"]
    name = rng.choice(list(edits))
    return name, edits[name]()


def edit(members, rng):
    """Change one entry or one array, and say how."""
    document = json.loads(members["model.json"])
    trail = rng.choice(list(places(document["model"], ("model",))))
    holder = document
    for key in trail[:-1]:
        holder = holder[key]
    value, where = holder[trail[-1]], ".".join(str(key) for key in trail if key != "state")
    if trail[-1] == "array" or (isinstance(value, dict) and "array" in value):
        name = f"{value if trail[-1] == 'array' else value['array']}.npy"
        how, array = edit_array(np.load(io.BytesIO(members[name])), rng)
        np.save(file := io.BytesIO(), array)
        return members | {name: file.getvalue()}, f"{where} {how}"
    choices = [None, "word", [], 0, -1, 10**8, float("nan")]
    if isinstance(value, list):
        choices = [[], value[:-1], value * 2, None]
    elif type(value) is int:
        choices += [value - 1, value + 1, 10**8]
    holder[trail[-1]] = rng.choice(choices)
    return members | {"model.json": json.dumps(document)}, f"{where} = {holder[trail[-1]]!r:.40}"


def write_sealed(members, path):
    with zipfile.ZipFile(path, "w") as file:
        for name in members.keys() - {"seal.txt"}:
            file.writestr(name, members[name])
        file.writestr("seal.txt", archive._seal(file))


def try_edits(path, use, seeds, report):
    """In a child process, which tells each edit before it tries it."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()  # a look at every object would copy all the parent's memory
    for module in [one for name, one in sys.modules.items() if name.startswith("nonself.")]:
        for kernel in vars(module).values():  # it refuses a new type, rather than compile for it
            if issubclass(type(kernel), Dispatcher) and kernel.signatures:
                kernel.disable_compile()
    use(nonself.load(path))  # the kernels do run here
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    for seed in seeds:
        edited, how = edit(members, random.Random(seed))
        write_sealed(edited, path.with_suffix(".edited"))
        report.send((seed, how, "tried"))
        signal.alarm(20)
        try:
            model = nonself.load(path.with_suffix(".edited"))
        except nonself.ModelFileError:
            continue
        try:
            use(model)
        except Exception as error:  # nonsense that is well formed may fail in Python
            if str(error) == "index is out of bounds":
                report.send((seed, how, "a kernel read out of bounds"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.thorough(every=3)
def test_an_edit_with_a_forged_seal_never_crashes_a_kernel(saved):
    path, use, _ = saved
    context, outcomes, seed = multiprocessing.get_context("fork"), defaultdict(set), -1
    while seed + 1 < N_EDITS:
        reports, report = context.Pipe(duplex=False)
        seeds = range(seed + 1, N_EDITS)
        child = context.Process(target=try_edits, args=(path, use, seeds, report))
        child.start()
        report.close()
        how = None
        with contextlib.suppress(EOFError):
            while True:
                seed, how, outcome = reports.recv()
                outcomes[outcome].add(how)
        child.join()
        assert how is not None
        if child.exitcode:
            outcomes[f"exit status {child.exitcode}"].add(how)
    del outcomes["tried"]
    assert not outcomes, "\n".join(f"{fault}: {sorted(hows)}" for fault, hows in outcomes.items())

"""Every public estimator and command beside its peer, on short, long and wide tables.

--part estimators or commands. --shapes and --only take names separated by commas. --peers no leaves
the peers out. A job is stopped after --limit seconds, and a slow estimator's peer after twice its
time. Estimators run on one thread and are timed by the processor, as arrays and, where that was
quick, as data frames. Commands are timed by the clock.
"""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import peers
from common import arguments, peak_gigabytes, print_table, run_apart, run_command

# Rows, columns of numbers, and values of one more column of categories.
SHAPES = {
    "200x10": (200, 10, 0),
    "20000x10": (20_000, 10, 0),
    "200000x10": (200_000, 10, 0),
    "200000x10+category": (200_000, 10, 10_000),
    "200x1000": (200, 1_000, 0),
    "20000x1000": (20_000, 1_000, 0),
    "200000x1000": (200_000, 1_000, 0),
}
ESTIMATORS = {
    "ImmuneDetector": ("detectors", "Isolation Forest", peers.isolation_forest),
    "NegativeSelection": ("detectors", "aisp", peers.aisp_negative),
    "VDetector": ("detectors", "aisp", peers.aisp_variable),
    "PositiveSelection": ("detectors", "5 nearest of 10,000", peers.nearest_rows),
    "DendriticCells": ("detectors", "Isolation Forest", peers.isolation_forest),
    "NeuralDetector": ("detectors", "an autoencoder", peers.autoencoder),
    "SequenceDetector": ("detectors", "counts of 4-grams", peers.rare_windows),
    "NetworkDetector": ("bayes", "Isolation Forest", peers.isolation_forest),
    "NSSOM": ("maps", "MiniSom", peers.minisom),
    "SelfOrganizingMap": ("maps", "MiniSom", peers.minisom),
    "ImmuneClassifier": ("classifiers", "LightGBM", peers.lightgbm),
    "SelectionCascade": ("classifiers", "5 nearest of 1,000", peers.nearest_labels),
    "ClonalClassifier": ("classifiers", "5 nearest of 1,000", peers.nearest_labels),
    "AIRS": ("classifiers", "aisp", peers.aisp_airs),
    "ClassifierSystem": ("classifiers", "xcsf", peers.xcsf),
    "ImmuneNetwork": ("classifiers", "aisp", peers.aisp_network),
    "FuzzyRuleClassifier": ("fuzzy", "a tree of 16 leaves", peers.small_tree),
    "FuzzyRuleRegressor": ("fuzzy", "a tree of 16 leaves", peers.small_tree),
    "EarlyWarning": ("distress", "LightGBM", peers.lightgbm),
    "RefittedScore": ("distress", "logistic regression", peers.logistic_regression),
}
COMMANDS = {
    "fit": "fit rows.csv -o model.nonself --ignore failed",
    "score": "score model.nonself rows.csv -o out.csv",
    "score --report": "score model.nonself rows.csv --report out.html",
    "scan": "scan rows.csv --ignore failed",
    "teach": "teach model.nonself rows.csv --label failed -o taught.nonself",
    "update": "update model.nonself rows.csv -o updated.nonself",
    "evaluate": "evaluate rows.csv --label failed --normal 0",
    "rules": "rules rows.csv --target failed",
    "control": "control rules.fcl rows.csv -o out.csv",
    "distress ratios": "distress ratios rows.csv -o out.csv",
    "distress scores": "distress scores rows.csv -o out.csv",
    "distress rate": "distress rate rows.csv -o out.csv",
    "distress fit": "distress fit rows.csv -o firms.nonself",
    "distress predict": "distress predict firms.nonself rows.csv -o out.csv",
    "distress compare": "distress compare rows.csv",
    "tour": "tour places.csv",
    "bayes": "bayes network.bif",
}
NO_TABLE = ("tour", "bayes")  # 200 places, and the alarm network: timed with the first shape alone
FLL = """Engine: rules
InputVariable: x3
  range: -1 1
  term: low Ramp 1 -1
  term: high Ramp -1 1
OutputVariable: answer
  range: -1 1
  aggregation: Maximum
  defuzzifier: Centroid 100
  term: low Ramp 1 -1
  term: high Ramp -1 1
RuleBlock:
  implication: Minimum
  activation: General
  rule: if x3 is low then answer is low
  rule: if x3 is high then answer is high
"""
QUICK_SECONDS = 10
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


def make(n_rows, width, n_categories):
    """Correlated numbers, category codes or None, and an amount that depends on the numbers."""
    rng = np.random.default_rng(0)
    X, causes = rng.normal(0, 0.03, (n_rows, width)), rng.normal(0, 0.1, (n_rows, 5))
    for block in np.array_split(X, 1 + width // 50, axis=1):  # in place, to keep the peak low
        block += causes @ rng.normal(size=(5, block.shape[1]))
    codes = rng.integers(n_categories, size=n_rows) if n_categories else None
    return X.round(4, out=X), codes, X[:, 0] + 3 * X[:, 1] * X[:, 2] + rng.normal(0, 0.1, n_rows)


def as_frame(X, codes):
    import polars as pl

    frame = pl.DataFrame(X, schema=[*peers.RATIOS, *(f"x{at}" for at in range(3, X.shape[1]))])
    return frame if codes is None else frame.with_columns(kind="k" + pl.Series(codes).cast(str))


def plain_form(name, X):
    """The numbers as an array, or as strings for the detector of sequences."""
    if name != "SequenceDetector":
        return X
    letters = (X.clip(-0.5, 0.5) * 20 + 109).astype("uint8")
    return letters.view(f"S{X.shape[1]}")[:, 0].astype(str)


def forms(name, X, codes):
    """The table through each interface that the estimator takes, the plainest first."""
    import polars as pl

    if name == "SequenceDetector":
        yield (texts := plain_form(name, X))
        frame = pl.DataFrame({"text": texts})
    else:
        if codes is None and name != "RefittedScore":
            yield X
        frame = as_frame(X, codes)
    yield frame
    yield frame.to_pandas()


def time_estimator(name, is_peer, shape, limit):
    """Seconds to fit and predict, the slower frame's share of that, and the peak memory."""
    warnings.simplefilter("ignore")
    package, _, peer = ESTIMATORS[name]

    def ours(table, y):
        kind = getattr(import_module(f"nonself.{package}"), name)
        settings = {"name": "zmijewski"} if name == "RefittedScore" else {}
        return kind(**settings, random_state=0).fit(table, y).predict

    def run(table, amounts):
        y = amounts if name.endswith("Regressor") else amounts > np.quantile(amounts, 0.9)
        start = time.process_time()
        (peer if is_peer else ours)(table, y)(table)
        return time.process_time() - start

    def tables(X, codes):
        return iter([plain_form(name, X)]) if is_peer else forms(name, X, codes)

    # A small table loads the kernels and the libraries. Wide ones have kernels of their own.
    X, codes, amounts = make(100, 10 if is_peer else min(shape[1], 250), min(shape[2], 20))
    for table in tables(X, codes):
        run(table, amounts)
    X, codes, amounts = make(*shape)
    first = next(others := tables(X, codes))
    signal.setitimer(signal.ITIMER_PROF, limit)
    seconds, peak = run(first, amounts), peak_gigabytes()
    signal.setitimer(signal.ITIMER_PROF, 0)
    frames = [run(table, amounts) for table in others] if seconds < QUICK_SECONDS else []
    return f"{seconds:.2f}", f"{max(frames) / seconds:.1f}x" if frames else "-", f"{peak:.1f}"


def try_estimator(name, is_peer, shape, limit):
    try:
        return run_apart(time_estimator, name, is_peer, SHAPES[shape], limit)
    except BrokenProcessPool:
        return f"over {limit}", "-", "-"
    except ValueError:
        return "refused", "-", "-"
    except MemoryError:
        return "out of memory", "-", "-"


def peer_limit(ours, limit):
    is_slow = ours[0].isdigit() and float(ours) >= QUICK_SECONDS
    return min(limit, math.ceil(2 * float(ours))) if is_slow else limit


def estimators(shapes, only, options):
    times, costs = [], []
    for name in (name for name in ESTIMATORS if not only or name in only):
        times.append([name, ESTIMATORS[name][1]])
        costs.append([name])
        for shape in shapes:
            with mock.patch.dict(os.environ, ONE_THREAD):
                seconds, *cost = try_estimator(name, False, shape, options.limit)
                if options.peers == "yes":
                    limit = peer_limit(seconds, options.limit)
                    seconds += f" / {try_estimator(name, True, shape, limit)[0]}"
            times[-1].append(seconds)
            costs[-1].append(", ".join(cost))
            print(name, shape, seconds, *cost, file=sys.stderr, flush=True)
    print_table(["Fit and predict, s: ours / the peer's", "Peer", *shapes], times)
    print_table(["Slower frame against the first form, peak GB", *shapes], costs)


def write_inputs(shape):
    from nonself.fuzzy import FuzzySystem, FuzzyVariable, terms, write_system

    X, codes, amounts = make(*shape)
    failed = (amounts > np.quantile(amounts, 0.9)).astype(int)
    as_frame(X, codes).with_columns(failed=failed).write_csv("rows.csv")
    sides = {"low": terms.ramp(1, -1), "high": terms.ramp(-1, 1)}
    given, wanted = (FuzzyVariable(name, (-1, 1), sides) for name in ("x3", "answer"))
    rules = [f"IF x3 IS {side} THEN answer IS {side}" for side in sides]
    write_system(FuzzySystem([given], [wanted], rules), "rules.fcl")
    Path("rules.fll").write_text(FLL)
    places = np.random.default_rng(0).integers(10_000, size=(200, 2))
    np.savetxt("places.csv", places, "%d", ",", header="x,y", comments="")


def try_command(limit, *command):
    try:
        wall, _, megabytes = run_command("timeout", str(limit), sys.executable, *command)
    except subprocess.CalledProcessError as error:
        return f"over {limit}" if error.returncode == 124 else "failed"
    return f"{wall:.1f} ({megabytes / 1024:.1f} GB)"


def commands(shapes, only, options):
    rows = [[name, peers.SCRIPTS[name][0]] for name in COMMANDS if not only or name in only]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(options.data / "bayes" / "alarm.bif", "network.bif")
        for shape in shapes:
            run_apart(write_inputs, SHAPES[shape])
            for row in rows:
                if (name := row[0]) in NO_TABLE and shape != shapes[0]:
                    row.append("-")
                    continue
                row.append(try_command(options.limit, "-m", "nonself", *COMMANDS[name].split()))
                if options.peers == "yes":
                    row[-1] += f" / {try_command(options.limit, peers.__file__, name)}"
                print(name, shape, row[-1], file=sys.stderr, flush=True)
    print_table(["Seconds: ours / the peer's", "Peer", *shapes], rows)


if __name__ == "__main__":
    usual = {"part": "all", "shapes": ",".join(SHAPES), "only": "", "peers": "yes", "limit": 30}
    options = arguments(__doc__, **usual)
    chosen = options.only.split(",") if options.only else []
    for part in (estimators, commands):
        if options.part in ("all", part.__name__):
            part(options.shapes.split(","), chosen, options)

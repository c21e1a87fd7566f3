"""The published immune algorithms: accuracy, their papers' tables, and speed beside aisp."""

import signal
import time
import warnings
from concurrent.futures.process import BrokenProcessPool
from functools import partial

import numpy as np
import polars as pl
from common import arguments, best_seconds, peak_gigabytes, print_table, run_apart
from protocols import TABLES, quality, read_classes, splits
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale

from nonself import ImmuneDetector
from nonself.classifiers import AIRS, ClonalClassifier, ImmuneNetwork, SelectionCascade
from nonself.detectors import (
    DendriticCells,
    NegativeSelection,
    PositiveSelection,
    SequenceDetector,
    VDetector,
)
from nonself.kernels.affinity import depth

PEER_LIMIT = 30  # seconds
WINDOW = 7  # the shortest system-call trace


def detection(data):
    detectors = {
        "NegativeSelection": NegativeSelection,
        "NegativeSelection, mutated candidates": partial(NegativeSelection, candidates="mutated"),
        "VDetector": VDetector,
        "PositiveSelection": PositiveSelection,
        "ImmuneDetector": ImmuneDetector,
        "Isolation Forest": IsolationForest,
    }
    tasks = list(splits(data))
    narrow = np.array([task.train.shape[1] <= 10 for task in tasks])
    rows = []
    for name, build in detectors.items():
        scores = (build(random_state=0).fit(s.train).score_samples(s.test) for s in tasks)
        aurocs = np.array([quality(s.is_anomaly, -next(scores))[0] for s in tasks])
        rows.append([name, *(f"{x.mean():.1f}" for x in (aurocs, aurocs[narrow], aurocs[~narrow]))])
    groups = f"Up to 10 columns ({narrow.sum()})", f"More ({(~narrow).sum()})"
    print_table(["AUROC", f"All {len(tasks)} sets", *groups], rows)

    rows = []
    for kind in (NegativeSelection, VDetector):
        shares = []
        for task in tasks:
            model = kind(random_state=0).fit(task.train)
            points = model.space_.transform(task.test[task.is_anomaly])
            shares.append(np.mean(depth(points, model.detectors_, model.radii_) > 0))
        rows.append(
            [kind.__name__, *(f"{np.mean(shares, where=x):.0%}" for x in (narrow, ~narrow))]
        )
    print_table(["Anomalies that fall inside a detector", *groups], rows)


def iris(data):
    X, y = read_classes(data, "iris")
    X, rows = minmax_scale(X), []
    settings = {"self_radius": 0.1, "stop": "run", "scaling": "none", "bounds": (0, 1)}
    for species in np.unique(y):
        for n_rows in (50, 25):
            found = []
            for seed in range(20):
                model = VDetector(**settings, random_state=seed).fit(X[y == species][:n_rows])
                alarms = 100 * model.match(X)
                found.append([alarms[y != species].mean(), alarms[y == species].mean()])
                found[-1].append(len(model.detectors_))
            spans = zip(np.mean(found, axis=0), np.std(found, axis=0), strict=True)
            rows.append([species, n_rows, *(f"{mean:.1f} ± {sd:.1f}" for mean, sd in spans)])
    print_table(["Self", "Rows", "Detected, %", "False alarms, %", "Detectors"], rows)


def classes(data):
    models = {
        "AIRS": AIRS(random_state=0),
        'AIRS, vote="nearest"': AIRS(vote="nearest", random_state=0),
        "ClonalClassifier": ClonalClassifier(random_state=0),
        'ClonalClassifier, vote="nearest"': ClonalClassifier(vote="nearest", random_state=0),
        "1 nearest neighbour": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    }
    folds, rows = StratifiedKFold(10, shuffle=True, random_state=0), []
    for name, model in models.items():
        accuracies, kept = [], []
        for table in TABLES:
            X, y = read_classes(data, table)
            found = cross_validate(model, X, y, cv=folds, return_estimator=True)
            accuracies.append(100 * found["test_score"].mean())
            fitted = found["estimator"][0]
            kept.append(len(fitted.cells_) / (0.9 * len(X)) if hasattr(fitted, "cells_") else 1)
        figures = (f"{amount:.1f}" for amount in (*accuracies, np.mean(accuracies)))
        rows.append([name, *figures, f"{np.mean(kept):.0%}"])
    print_table(["Accuracy", *TABLES, "Mean", "Rows kept"], rows)


def clusters(data):
    rows = []
    for table in ("iris", "wine"):
        X, y = read_classes(data, table)
        builders = (ImmuneNetwork, partial(ImmuneNetwork, 3), partial(KMeans, 3))
        indices = [
            [adjusted_rand_score(y, build(random_state=seed).fit_predict(minmax_scale(X)))]
            for build in builders
            for seed in range(10)
        ]
        spans = np.reshape(indices, (len(builders), -1))
        rows.append([table, *(f"{x.mean():.2f} (worst {x.min():.2f})" for x in spans)])
    print_table(["Adjusted Rand index", "ImmuneNetwork", "Told 3", "k-means, told 3"], rows)


def unseen_grams(train, test, n):
    def grams(text):
        return [text[at : at + n] for at in range(len(text) - n + 1)]

    seen = {gram for text in set(train) for gram in grams(text)}
    return [sum(gram not in seen for gram in grams(text)) for text in test]


def sequence_tasks(data):
    """Each task's training strings, test strings and truth. Traces are cut to equal windows."""
    words = pl.read_csv(data / "sequences" / "languages.csv")
    test = words.filter(pl.col("language").is_in(["english", "tagalog"]), split="test")
    train = words.filter(split="train")["sequence"].to_list()
    yield "English and Tagalog", train, test["sequence"].to_list(), test["language"] != "english"
    for name in ("cert", "unm"):
        traces = pl.read_csv(data / "sequences" / f"snd_{name}.csv.gz")
        train = traces.filter(split="train")["sequence"].to_list()
        pieces = [
            (text[at : at + WINDOW], anomalous)
            for _, text, anomalous in traces.filter(pl.col("split") != "train").iter_rows()
            for at in range(0, len(text) - WINDOW + 1, WINDOW)
        ]
        yield f"sendmail ({name})", train, *map(list, zip(*pieces, strict=True))


def sequences(data):
    tasks = list(sequence_tasks(data))

    def ours(matching, train, test):
        return -SequenceDetector(matching, random_state=0).fit(train).score_samples(test)

    rules = ("window", "r-chunk", "r-contiguous", "hamming")
    methods = {f'"{rule}"': partial(ours, rule) for rule in rules}
    methods |= {f"Unseen {n}-grams": partial(unseen_grams, n=n) for n in (2, 3, 4, 6)}
    rows = (
        [name, *(f"{roc_auc_score(y, score(train, test)):.3f}" for _, train, test, y in tasks)]
        for name, score in methods.items()
    )
    print_table(["AUROC", *(task[0] for task in tasks)], rows)


def aisp_pairs(n_rows):
    """The same algorithm twice: equal counts, radii, distance and passes."""
    from aisp.csa import AIRS as PeerAIRS
    from aisp.ina import AiNet
    from aisp.nsa import RNSA

    X, y = make_blobs(2 * n_rows, 5, centers=3, random_state=0)
    (train, test), y = np.split(minmax_scale(X).clip(0, 1), 2), y[:n_rows]
    cube, one = {"scaling": "none", "bounds": (0, 1)}, np.zeros(n_rows, dtype=int)

    def both(ours, peer, *labels):
        return (
            lambda: ours.fit(train, *labels).predict(test),
            lambda: peer.fit(train, *labels, verbose=False).predict(test),
        )

    yield (
        "Negative selection, 1,000 detectors",
        *both(
            NegativeSelection(1000, radius=0.1, self_radius=0.05, **cube, random_state=0),
            RNSA(N=1000, r=0.1, r_s=0.05, seed=0),
            one,
        ),
    )
    yield (
        "V-detector, 200 detectors",
        *both(
            VDetector(200, self_radius=0.05, coverage=0.9999, stop="run", **cube, random_state=0),
            RNSA(N=200, r=0.01, r_s=0.05, algorithm="V-detector", seed=0),
            one,
        ),
    )
    plain = {"metric": "euclidean", "scaling": "none", "random_state": 0}
    yield (
        "AIRS",
        *both(
            AIRS(n_rows, vote="nearest", **plain),
            PeerAIRS(150, 10, 4 / n_rows, 2, 0.2, max_iters=10, seed=0),
            y,
        ),
    )
    yield (
        "aiNet, 3 passes",
        *both(
            ImmuneNetwork(clustering="tree", n_passes=3, suppression_radius=0.1, **plain),
            AiNet(top_clonal_memory_size=4, suppression_threshold=0.9, max_iterations=3, seed=0),
        ),
    )


def peer_seconds(position):
    list(aisp_pairs(50))[position][2]()  # it has kernels to compile too
    peer = list(aisp_pairs(5_000))[position][2]
    signal.alarm(PEER_LIMIT)
    return best_seconds(peer, 1)


def speed(data):
    rows = []
    for position, (name, ours, _) in enumerate(aisp_pairs(5_000)):
        seconds = best_seconds(ours)
        try:
            theirs, over = run_apart(peer_seconds, position), ""
        except BrokenProcessPool:
            theirs, over = PEER_LIMIT, "over "
        gain = f"{over}{theirs / seconds:.0f}x"
        rows.append([name, f"{seconds:.3f}", f"{over}{theirs:.1f}", gain])
    print_table(["Fit and predict 5,000 rows, s", "nonself", "aisp", "Gain"], rows)

    _, train, _, _ = list(sequence_tasks(data))[1]
    rows = []
    for matching in ("window", "r-chunk", "r-contiguous", "hamming"):
        model = SequenceDetector(matching, random_state=0).fit(train)
        seconds = best_seconds(partial(model.score_samples, train))
        rows.append([f'"{matching}"', f"{sum(map(len, train)) / seconds / 1e6:.1f}"])
    print_table(["Scoring sendmail traces", "Million symbols a second"], rows)


def fit_large(kind):
    warnings.simplefilter("ignore")
    X, y = make_classification(100_000, 30, n_informative=10, random_state=0)
    kind(random_state=0).fit(X[:300], y[:300]).predict(X[:9])  # load the kernels
    start = time.perf_counter()
    model = kind(random_state=0).fit(X, y)
    middle = time.perf_counter()
    model.predict(X)
    return f"{middle - start:.1f}", f"{time.perf_counter() - middle:.1f}", f"{peak_gigabytes():.2f}"


def large(data):
    kinds = NegativeSelection, VDetector, PositiveSelection, DendriticCells
    kinds += SelectionCascade, ClonalClassifier, AIRS, ImmuneNetwork
    rows = ([kind.__name__, *run_apart(fit_large, kind)] for kind in kinds)
    print_table(["100,000 x 30, defaults", "Fit, s", "Predict, s", "Peak, GB"], rows)


if __name__ == "__main__":
    options = arguments(__doc__, part="all")
    warnings.simplefilter("ignore")
    for part in (iris, classes, clusters, sequences, detection, speed, large):
        if options.part in ("all", part.__name__):
            part(options.data)

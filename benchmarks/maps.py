"""The maps: the NS-SOM paper's experiments, and the speed of the map."""

import itertools
import time
from collections import Counter

import numpy as np
from common import arguments, best_seconds, print_table
from protocols import read_classes
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import nonself
from nonself.maps import NSSOM, SelfOrganizingMap

RATE = 0.05
VERDICTS = ("normal", "known", "unknown")


class NearestNode(NSSOM):
    """The paper's verdict: the label of the nearest node. It has no false-alarm rate to set."""

    def diagnose(self, X):
        return self.node_labels_.ravel()[self.nodes(X)]


def respond(model, X, truth, seed):
    """Fit and teach on half of the rows. Give (truth, verdict) pairs for the other half, twice."""
    train, test = train_test_split(
        np.arange(len(X)), test_size=0.5, stratify=truth, random_state=seed
    )
    model.fit(X[train[truth[train] == "normal"]])
    primary = model.diagnose(X[test])
    taught = train[truth[train] == "known"]
    secondary = model.teach(X[taught], truth[taught]).diagnose(X[test])
    return [Counter(zip(truth[test], said, strict=True)) for said in (primary, secondary)]


def experiment(title, X, truths, kinds, seeds, rates=(RATE,)):
    rows, summary = [], []
    for kind, rate in [*itertools.product(kinds, rates), (NearestNode, RATE)]:
        runs = [
            respond(kind(false_alarm_rate=rate, random_state=seed), X, truth, seed)
            for seed in seeds
            for truth in truths
        ]
        primary, secondary = (sum(stage, Counter()) for stage in zip(*runs, strict=True))
        for truth in VERDICTS:
            if rate == RATE and (total := sum(primary[truth, said] for said in VERDICTS)):
                counts = [primary[truth, "normal"], primary[truth, "unknown"]]
                counts += [secondary[truth, said] for said in VERDICTS]
                rows.append([kind.__name__, truth, *(f"{100 * n / total:.1f}" for n in counts)])
        exact = sum(secondary[truth, truth] for truth in VERDICTS)
        flagged = [
            sum(
                n for (truth, said), n in stage.items() if (truth == "normal") == (said == "normal")
            )
            for stage in (primary, secondary)
        ]
        shares = [f"{100 * n / primary.total():.1f}" for n in (*flagged, exact)]
        by_seed = [
            np.mean([sum(run[1][v, v] for v in VERDICTS) / run[1].total() for run in part])
            for part in (runs[at : at + len(truths)] for at in range(0, len(runs), len(truths)))
        ]
        spread = f"{100 * min(by_seed):.1f} to {100 * max(by_seed):.1f}"
        summary.append([kind.__name__, "none" if kind is NearestNode else rate, *shares, spread])
    print(f"{title}: accuracy, %\n")
    header = ["Model", "Rate", "Primary: normal or not", "Secondary: normal or not"]
    print_table([*header, "Secondary: exact verdict", "The same by split"], summary)
    print(f"{title}: verdicts at a rate of {RATE}, % of each true kind\n")
    header = ["Primary: normal", "unknown", "Secondary: normal", "known", "unknown"]
    print_table(["Model", "Truth", *header], rows)


def paper(data, seeds, kinds):
    X, species = read_classes(data, "iris")
    codes = np.unique(species, return_inverse=True)[1]
    orders = [np.array(order)[codes] for order in itertools.permutations(VERDICTS)]
    experiment("Iris", X, orders, kinds, seeds)
    X, diagnosis = read_classes(data, "breast_cancer_wisconsin")
    truth = np.where(diagnosis == 2, "normal", "known")
    experiment("Wisconsin", X, [truth], kinds, seeds, (RATE, 0.03, "auto"))


def clusters(n_rows, n_columns=30):
    return scale(make_blobs(n_rows, n_columns, centers=12, cluster_std=3, random_state=0)[0])


def errors(weights, X):
    """Both errors of a 20x20 map by brute force, the same way for every library."""
    distances = cdist(X, weights.reshape(400, -1))
    first, second = np.argpartition(distances, 1, axis=1)[:, :2].T
    steps = np.maximum(abs(first // 20 - second // 20), abs(first % 20 - second % 20))
    return f"{distances.min(axis=1).mean():.3f}", f"{(steps > 1).mean():.3f}"


def speed(sigmas):
    from minisom import MiniSom

    X = clusters(50_000)
    ours = SelfOrganizingMap((20, 20), 10, random_state=0)
    seconds = best_seconds(lambda: ours.fit(X), 5)
    rows = [["nonself", f"{seconds:.3f}", "1", *errors(ours.weights_, X)]]

    def race(name, train):
        start = time.perf_counter()
        weights = train()
        taken = time.perf_counter() - start
        rows.append([name, f"{taken:.1f}", f"{taken / seconds:.0f}", *errors(weights, X)])

    def minisom(sigma):
        peer = MiniSom(20, 20, 30, sigma=sigma, learning_rate=0.5, random_seed=0)
        peer.pca_weights_init(X)
        peer.train(X, 10 * len(X), random_order=True)
        return peer.get_weights()

    for sigma in sigmas:
        race(f"MiniSom, sigma {sigma:g}", lambda sigma=sigma: minisom(sigma))
    print_table(["Map", "Seconds", "Times ours", "Quantisation error", "Topographic error"], rows)


if __name__ == "__main__":
    options = arguments(__doc__, part="all", first_seed=0, seeds=100, sigmas="5")
    if options.part in ("all", "paper"):
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        paper(options.data, seeds, [NSSOM, nonself.ImmuneDetector])
    if options.part in ("all", "speed"):
        speed([float(sigma) for sigma in options.sigmas.split(",")])

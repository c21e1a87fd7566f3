"""The data of the benchmarks: splits of the wild tables and of ADBench, and the small tables."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

TABLES = ("iris", "wine", "glass", "haberman", "ecoli", "liver")


class Split(NamedTuple):
    name: str
    train: np.ndarray
    taught: np.ndarray
    test: np.ndarray
    is_anomaly: np.ndarray
    n_hidden: int = 0  # the last rows of `train`


def read_classes(data, name):
    table = pl.read_csv(data / "tables" / f"{name}.csv", infer_schema_length=None)
    return table.drop("class").to_numpy().astype(float), table["class"].to_numpy()


def adbench(data):
    for path in sorted((data / "adbench").glob("*.npz")):
        with np.load(path) as arrays:
            yield path.stem.split("_", 1)[-1], arrays["X"].astype(float), arrays["y"] == 1


def splits(data, hidden_share=0.0, n_taught=0, seed=0):
    """Train on half of the normal rows (4,000 at most); test on 3,000 more and 1,000 anomalies.

    Hidden anomalies join the training rows unlabelled, and taught ones come with their label.
    Either takes at most half of a set's anomalies, which then leave the test rows.
    """
    for name, X, y in adbench(data):
        order = np.random.default_rng(seed).permutation(len(X))
        normal, anomalies = order[~y[order]], order[y[order]]
        n_train = min(len(normal) // 2, 4000)
        wanted = n_taught or int(hidden_share * n_train / (1 - hidden_share))
        moved, anomalies = np.split(anomalies, [min(wanted, len(anomalies) // 2)])
        hidden, taught = (moved[:0], moved) if n_taught else (moved, moved[:0])
        test = np.concatenate([normal[n_train:][:3000], anomalies[:1000]])
        train = np.concatenate([normal[:n_train], hidden])
        yield Split(name, X[train], X[taught], X[test], y[test])


def wild(data, hidden_share=0.0, n_taught=0, most_moved=0.5):
    """The wild tables as they come, with their first test anomalies hidden or taught."""
    for path in sorted((data / "wild").glob("*.npz")):
        with np.load(path) as arrays:
            train, test, y = arrays["train"], arrays["test"], arrays["y"] == 1
        wanted = n_taught or int(hidden_share * len(train) / (1 - hidden_share))
        moved = np.flatnonzero(y)[: min(wanted, int(most_moved * y.sum()))]
        hidden, taught = (moved[:0], moved) if n_taught else (moved, moved[:0])
        rest = np.delete(np.arange(len(y)), moved)
        yield Split(
            path.stem,
            np.vstack([train, test[hidden]]),
            test[taught],
            test[rest],
            y[rest],
            len(hidden),
        )


def quality(is_anomaly, oddness):
    """AUROC and average precision, in per cent."""
    return 100 * np.array(
        [roc_auc_score(is_anomaly, oddness), average_precision_score(is_anomaly, oddness)]
    )

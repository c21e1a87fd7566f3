"""Rows in time: Tennessee Eastman, SKAB and NAB against simple peers, and the speed of history.

Run `--part accuracy`, `--part speed` or both. A row counts as detected only if that row alarms.
"""

from functools import partial

import numpy as np
import polars as pl
from common import arguments, best_seconds, print_table
from scipy.signal import lfilter

from nonself import ImmuneDetector
from nonself.detectors.ordered import number_incidents

RATE = 0.01


def ours(time):
    def fit(train):
        detector = ImmuneDetector(time=time, random_state=0).fit(train)
        return lambda test: detector.predict(test) < 0

    return fit


def numbers(table):
    return table.drop("time").to_numpy()


def hotelling(train):
    """T², with its threshold from five contiguous blocks that are each held out."""

    def learn(rows):
        mean, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-12
        precision = np.linalg.pinv(np.atleast_2d(np.cov((rows - mean) / scale, rowvar=False)))
        return lambda new: (((z := (new - mean) / scale) @ precision) * z).sum(axis=1)

    rows = numbers(train)
    blocks = np.array_split(np.arange(len(rows)), 5)
    held_out = np.concatenate([learn(np.delete(rows, b, axis=0))(rows[b]) for b in blocks])
    return lambda test: learn(rows)(numbers(test)) > np.quantile(held_out, 1 - RATE)


def outside_recent_range(train, window=1_000):
    def alarms(test):
        value = pl.concat([train, test], how="vertical_relaxed")["value"]
        before = value.shift()
        low, high = (f(window, min_samples=1) for f in (before.rolling_min, before.rolling_max))
        return ((value < low) | (value > high))[train.height :].to_numpy()

    return alarms


def read(path, **options):
    return pl.read_csv(path, infer_schema_length=None, **options)


def tennessee_eastman(folder, fit):
    def timed(name):  # each run starts anew, with a row every 3 minutes
        table = read(folder / f"{name}.csv.gz").drop("fault", strict=False)
        return table.with_columns(time=1_700_000_000 + 180 * pl.int_range(pl.len()))

    alarms = fit(timed("train"))
    normal, *faults = (alarms(timed(f"test_{run:02}")) for run in range(22))
    return f"{normal.mean():.1%}", f"{np.mean([run[160:] for run in faults]):.1%}"


def skab(folder, fit):
    runs = []
    for path in sorted(folder.glob("*.csv")):
        table = read(path, separator=";").rename({"datetime": "time"})
        rows = table.drop("anomaly", "changepoint", strict=False)
        if "anomaly" in table.columns:
            runs.append((fit(rows[:400])(rows[400:]), table["anomaly"][400:].to_numpy() > 0))
        else:
            fault_free = fit(rows[: rows.height // 2])(rows[rows.height // 2 :]).mean()
    alarms, faults = map(np.concatenate, zip(*runs, strict=True))
    return (
        f"{2 * (alarms & faults).sum() / (alarms.sum() + faults.sum()):.3f}",
        f"{alarms[~faults].mean():.1%}",
        f"{fault_free:.1%}",
        sum(number_incidents(found).max() for found, _ in runs),
        f"{sum((found & fault).any() for found, fault in runs)} of {len(runs)}",
    )


def nab(folder, fit):
    found = windows = false = 0
    outside = []
    for path in sorted(folder.glob("*.csv.gz")):
        table = read(path).rename({"timestamp": "time"})
        cut, rows = int(0.15 * table.height), table.drop("window")
        alarms, window = fit(rows[:cut])(rows[cut:]), table["window"][cut:].to_numpy()
        incidents = number_incidents(alarms)
        windows += len(set(window) - {0})
        found += len(set(window[alarms]) - {0})
        false += len(set(incidents) - set(incidents[window > 0]) - {0})
        outside.append(alarms[window == 0])
    return f"{found} of {windows}", false, f"{np.concatenate(outside).mean():.1%}"


def accuracy(folder):
    methods = {"nonself, `time=`": ours("time"), "T²": hotelling}
    print_table(
        ["Tennessee Eastman", "False alarms", "Detected"],
        [[name, *tennessee_eastman(folder / "tep", fit)] for name, fit in methods.items()],
    )
    print_table(
        ["SKAB", "F1", "False alarms", "In the fault-free run", "Incidents", "Faults found"],
        [[name, *skab(folder / "skab", fit)] for name, fit in methods.items()],
    )
    methods["Outside the range of the last 1,000 rows"] = outside_recent_range
    print_table(
        ["NAB", "Windows found", "False incidents", "Rows outside windows that alarm"],
        [[name, *nab(folder / "nab", fit)] for name, fit in methods.items()],
    )


def invented_log(n_rows, n_entities, width=20):
    rng = np.random.default_rng(0)
    noise = lfilter([1], [1, -0.8], rng.normal(size=(n_rows // n_entities, n_entities, width)), 0)
    values = (noise + rng.normal(0, 3, (n_entities, width))).reshape(-1, width)
    row = pl.int_range(pl.len())
    return pl.DataFrame(values).with_columns(
        time=pl.from_epoch(1_700_000_000 + 60 * (row // n_entities)), machine=row % n_entities
    )


def one_more_row(detector, train, test):
    """Microseconds for a row that comes as a dict: ours, and river's, which scores and learns."""
    from river.anomaly import HalfSpaceTrees

    rows, bare = test.to_dicts(), test.select("^column.*$").to_dicts()
    limits = {name: (train[name].min(), train[name].max()) for name in bare[0]}
    trees = HalfSpaceTrees(limits=limits, seed=0)

    def with_river():
        for row in bare:
            trees.score_one(row)
            trees.learn_one(row)

    def with_stream():
        stream = detector.stream()
        for row in rows:
            stream.assess(row)

    return (1e6 * best_seconds(run) / len(rows) for run in (with_stream, with_river))


def speed(n_rows):
    from coniferest.isoforest import IsolationForest as Coniferest
    from sklearn.ensemble import IsolationForest

    lines, n_train, peer = [], n_rows // 10, None
    # A column that is not bell-shaped brings in the witness that judges each row by itself.
    for n_entities, has_switch in ((1, False), (1_000, False), (1, True), (1_000, True)):
        log = invented_log(n_train + n_rows, n_entities)
        if has_switch:
            log = log.with_columns(
                column_0=(pl.col("column_0").diff() > 0).fill_null(0).cast(float)
            )
        log, entity = (log, "machine") if n_entities > 1 else (log.drop("machine"), None)
        train, test = log[:n_train], log[n_train:]
        detector = ImmuneDetector(time="time", entity=entity, random_state=0).fit(train)
        if peer is None:
            bare = np.ascontiguousarray(log.drop("time").to_numpy())
            forests = IsolationForest(random_state=0), Coniferest(n_jobs=1, random_seed=0)
            scorers = [forest.fit(bare[:n_train]).score_samples for forest in forests]
            peer = min(best_seconds(partial(score, bare[n_train:]), 1) for score in scorers)
        seconds = best_seconds(partial(detector.score_samples, test), 2)
        mine, river = one_more_row(detector, train, test[:5_000])
        lines.append(
            [
                *("19 smooth, 1 on/off" if has_switch else "20 smooth", f"{n_entities:,}"),
                *(f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}x"),
                *(f"{mine:.0f}", f"{river:.0f}", f"{river / mine:.1f}x"),
            ]
        )
    batch, live = [f"{n_rows:,} rows, s", "Isolation Forest, s"], ["One row, µs", "river, µs"]
    print_table(["Columns", "Entities", *batch, "Lead", *live, "Lead"], lines)


if __name__ == "__main__":
    given = arguments(__doc__, part="accuracy,speed", rows=1_000_000)
    if "accuracy" in given.part:
        accuracy(given.data / "ordered")
    if "speed" in given.part:
        speed(given.rows)

"""ImmuneDetector beside its peers: accuracy, false alarms, taught cases, NSL-KDD and speed."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import arguments, best_seconds, peak_gigabytes, print_table
from protocols import adbench, quality, splits, wild
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from nonself import ImmuneDetector

UNDER_3 = "The highest with under 3% false alarms"


def immune(train, **settings):
    model = ImmuneDetector(random_state=0, **settings).fit(train)
    return lambda rows: -model.score_samples(rows)


def forest(train):
    model = IsolationForest(random_state=0).fit(train)
    return lambda rows: -model.score_samples(rows)


def coniferest(train):
    from coniferest.isoforest import IsolationForest as Forest

    model = Forest(n_trees=100, n_jobs=1, random_seed=0).fit(train)
    return lambda rows: -model.score_samples(rows)


def neighbours(train, scaler=None):
    scaler = (scaler or StandardScaler()).fit(train)
    index = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
    return lambda rows: index.kneighbors(scaler.transform(rows))[0].mean(axis=1)


def ranked_neighbours(train):
    return neighbours(train, QuantileTransformer(output_distribution="normal", random_state=0))


def local_factor(train):
    scaler = StandardScaler().fit(train)
    model = LocalOutlierFactor(novelty=True).fit(scaler.transform(train))
    return lambda rows: -model.score_samples(scaler.transform(rows))


def kcm(train):
    from karkcm import KCM

    scaler = StandardScaler().fit(train)
    model = KCM(random_state=0).fit(scaler.transform(train))
    return lambda rows: -model.score_samples(scaler.transform(rows))


def supervised(model):
    def oddness(split):
        rows = np.vstack([split.train, split.taught])
        labels = np.arange(len(rows)) >= len(split.train)
        return model.fit(rows, labels).predict_proba(split.test)[:, 1]

    return oddness


def figure(qualities):
    return " / ".join(f"{amount:.1f}" for amount in np.mean(qualities, axis=0))


def wild_tables(data):
    """One fit on each clean table gives the ranking, the false alarms and the taught ranking."""
    found, rates = {}, []
    peers = {"5 nearest neighbours on normal scores": ranked_neighbours, "Isolation Forest": forest}
    for clean, dirty, told in zip(
        wild(data), wild(data, 0.03), wild(data, n_taught=5), strict=True
    ):
        model = ImmuneDetector(random_state=0).fit(clean.train)
        scores = -model.score_samples(clean.test)
        rates.append(np.mean(scores[~clean.is_anomaly] > -model.offset_))
        runs = [
            ("ImmuneDetector", "Clean", clean, scores),
            ("ImmuneDetector", "Dirty", dirty, immune(dirty.train)(dirty.test)),
            (
                "ImmuneDetector",
                "5 taught",
                told,
                -model.teach(told.taught, "x").score_samples(told.test),
            ),
            (
                "Extra Trees",
                "5 taught",
                told,
                supervised(ExtraTreesClassifier(random_state=0))(told),
            ),
        ]
        for name, fit in peers.items():
            runs += [
                (name, task, s, fit(s.train)(s.test))
                for task, s in (("Clean", clean), ("Dirty", dirty))
            ]
        for name, task, split, oddness in runs:
            found.setdefault(name, {}).setdefault(task, []).append(
                quality(split.is_anomaly, oddness)
            )
    tasks = ["Clean", "Dirty", "5 taught"]
    rows = (
        [name, *(figure(own[t]) if t in own else "" for t in tasks)] for name, own in found.items()
    )
    print_table(["AUROC / average precision", *tasks], rows)
    print(
        f"False alarms: {np.mean(rates):.2%}; tables above 3%: {np.sum(np.array(rates) > 0.03)}\n"
    )


def labelling(data):
    """Ten times over, label the 5 highest unlabelled rows of a dirty table, and teach them."""
    from coniferest.pineforest import PineForest

    def ours(rows, learns=True):
        model = ImmuneDetector(random_state=0)
        scores = model.scan(rows)["score"]
        while True:
            told, is_anomaly = yield scores
            if learns:
                model.teach(rows[told[-5:]], np.where(is_anomaly[-5:], "anomaly", "normal"))
                scores = -model.score_samples(rows)

    def pine(rows):
        model = PineForest(n_jobs=1, random_seed=0).fit(rows)
        while True:
            told, is_anomaly = yield -model.score_samples(rows)
            model.fit_known(rows, rows[told], np.where(is_anomaly, -1, 1))

    def count(ranker, split):
        is_anomaly, told = np.arange(len(split.train)) >= len(split.train) - split.n_hidden, []
        for _ in range(10):
            scores = ranker.send((told, is_anomaly[told]) if told else None).copy()
            scores[told] = -np.inf
            told += np.argsort(-scores, kind="stable")[:5].tolist()
        return is_anomaly[told].sum()

    tables = list(wild(data, 0.03, most_moved=1))[::5]
    rankers = {
        "ImmuneDetector": ours,
        "The same, not taught": lambda rows: ours(rows, False),
        "PineForest": pine,
    }
    rows = (
        [name, f"{np.mean([count(start(s.train), s) for s in tables]):.1f}"]
        for name, start in rankers.items()
    )
    print_table(["50 labels", "Anomalies found"], rows)


def ledgers(data):
    sales = pd.read_csv(data / "ledgers" / "sales.csv.gz")
    verdicts = sales.pop("Insp").to_numpy(str)
    logs = np.log(sales[["Quant", "Val"]])
    price = logs["Val"] - logs["Quant"]
    filled = logs.fillna(logs.median())
    scores = {
        "ImmuneDetector.scan": ImmuneDetector(random_state=0).scan(sales)["score"],
        "Isolation Forest on the logs": forest(filled)(filled),
        "Unit price against its product's median": (
            price - price.groupby(sales["Prod"]).transform("median")
        )
        .abs()
        .fillna(0)
        .to_numpy(),
    }
    seen, is_fraud = verdicts != "unkn", verdicts == "fraud"
    rows = (
        [name, figure([quality(is_fraud[seen], s[seen])]), is_fraud[np.argsort(-s)[:3555]].sum()]
        for name, s in scores.items()
    )
    print_table(["Sales ledger", "AUROC / average precision", "Frauds in the top 3,555"], rows)

    payments = pd.read_csv(data / "ledgers" / "payments.csv.gz", dtype={"InvNum": str})
    found = ImmuneDetector(random_state=0).scan(payments)
    large = found["verdict"][payments["Amount"] > 1e6] != "normal"
    print(f"Payments above $1M flagged: {large.sum()} of {len(large)}")
    print(f"The largest: {found['reasons'][payments['Amount'].argmax()]}\n")


def plant(data):
    """Tennessee Eastman with no time column: false alarms, detection, and names."""
    folder = data / "ordered" / "tep"
    model = ImmuneDetector(random_state=0).fit(pd.read_csv(folder / "train.csv.gz"))
    normal, *runs = (pd.read_csv(folder / f"test_{at:02}.csv.gz") for at in range(22))
    faults = dict(enumerate((run[160:] for run in runs), 1))
    false, caught = (np.mean(model.predict(rows) == -1) for rows in (normal, pd.concat(faults)))
    taught = (1, 2, 4, 6, 7)
    for fault in taught:
        model.teach(faults[fault][::80], f"fault {fault}")
    verdicts = {fault: model.diagnose(rows[1::2]) for fault, rows in faults.items()}
    right = np.mean([verdicts[fault] == f"fault {fault}" for fault in taught])
    wrong = [
        np.mean(~np.isin(verdicts[f], ["normal", "unknown"])) for f in faults if f not in taught
    ]
    print_table(
        ["False alarms", "Detected", "Taught faults named", "Others named: mean", "worst"],
        [[f"{share:.1%}" for share in (false, caught, right, np.mean(wrong), max(wrong))]],
    )


def accuracy(data):
    detectors = {
        "ImmuneDetector": immune,
        "ImmuneDetector(suspect_share=0.05)": lambda train: immune(train, suspect_share=0.05),
        "KCM": kcm,
        "5 nearest neighbours": neighbours,
        "Local outlier factor": local_factor,
        "Isolation Forest": forest,
    }
    tasks = [list(splits(data, hidden_share)) for hidden_share in (0, 0.03)]
    rows = (
        [name, *(figure([quality(s.is_anomaly, fit(s.train)(s.test)) for s in t]) for t in tasks)]
        for name, fit in detectors.items()
    )
    print_table(["AUROC / average precision", "Clean", "Dirty"], rows)


def false_alarms(data):
    rates = {"After fit": [], "After 5 taught": [], "scan of the normal rows": []}
    for split in splits(data, n_taught=5):
        model, normal = ImmuneDetector(random_state=0), split.test[~split.is_anomaly]
        answers = (
            model.fit(split.train).p_values(normal),
            model.teach(split.taught, "anomaly").p_values(normal),
            model.scan(split.train)["p_value"],
        )
        for found, p_values in zip(rates.values(), answers, strict=True):
            found.append([np.mean(p_values <= rate) for rate in (0.01, 0.05)])
    rows = ([name, *(f"{x:.2%}" for x in np.mean(found, axis=0))] for name, found in rates.items())
    print_table(["Normal rows flagged", "At 1%", "At 5%"], rows)


def taught(data):
    from lightgbm import LGBMClassifier

    def ours(split):
        model = ImmuneDetector(random_state=0).fit(split.train).teach(split.taught, "anomaly")
        return -model.score_samples(split.test)

    methods = {
        "ImmuneDetector": ours,
        "Extra Trees": supervised(ExtraTreesClassifier(random_state=0)),
        "LightGBM": supervised(LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)),
    }
    tasks = [list(splits(data, n_taught=count)) for count in (5, 50)]
    rows = (
        [name, *(figure([quality(s.is_anomaly, oddness(s)) for s in task]) for task in tasks)]
        for name, oddness in methods.items()
    )
    print_table(["AUROC / average precision", "5 taught", "50 taught"], rows)


def intrusions(data):
    train, test = (
        pd.read_csv(data / "tables" / f"nsl_kdd_{part}.csv.gz").drop(columns="difficulty")
        for part in ("train20", "test")
    )
    kinds, truth = train.pop("class"), test.pop("class").to_numpy(str)
    normal, is_attack = train[kinds == "normal"], truth != "normal"
    model = ImmuneDetector(random_state=0).fit(normal)
    coded = pd.get_dummies(pd.concat([normal, test])).to_numpy(float)
    scores = {"ImmuneDetector": -model.score_samples(test)} | {
        name: fit(coded[: len(normal)])(coded[len(normal) :])
        for name, fit in (("Isolation Forest", forest), ("5 nearest neighbours", neighbours))
    }
    rows = ([name, f"{100 * roc_auc_score(is_attack, s):.1f}"] for name, s in scores.items())
    print_table(["NSL-KDD", "AUROC"], rows)

    names = [name for name, count in kinds.value_counts().items() if count >= 20]
    names.remove("normal")
    known, rows = np.isin(truth, names), {rate: [] for rate in (0.01, 0.001, UNDER_3)}
    for seed in range(5):
        lessons = kinds[kinds.isin(names)].groupby(kinds).sample(10, random_state=seed)
        model = ImmuneDetector(random_state=seed).fit(normal)
        model.teach(train.loc[lessons.index], lessons)
        p_values = model.p_values(test[~is_attack])
        highest = p_values[p_values < np.quantile(p_values, 0.03, method="lower")].max()
        for rate, found in rows.items():
            model.set_params(false_alarm_rate=highest if rate == UNDER_3 else rate)
            verdicts = model.diagnose(test)
            alarms, new = verdicts != "normal", is_attack & ~known
            unknown = (verdicts == "unknown")[new & alarms]
            shares = alarms[~is_attack], (verdicts == truth)[known], alarms[new], unknown
            found.append([np.mean(share) for share in shares])
    header = ["False alarms", "Taught kinds named", "New kinds flagged", "Those called unknown"]
    print_table(
        ["Chosen rate, mean of 5 draws", *header],
        ([rate, *(f"{x:.1%}" for x in np.mean(found, axis=0))] for rate, found in rows.items()),
    )


def speed(data):
    rows, gains = [], []
    for name, X, y in adbench(data):
        if len(X) > 20_000:
            order = np.random.default_rng(0).permutation(len(X))
            train, test = X[order[~y[order]][:4_000]], X[order[-20_000:]]
            micros = []
            for fit in (immune, forest, coniferest, neighbours):
                score, some = fit(train), test[:500] if fit is neighbours else test
                micros.append(1e6 * best_seconds(lambda: score(some)) / len(some))  # noqa: B023
            rows.append([name, X.shape[1], *(f"{amount:.2f}" for amount in micros)])
            gains.append([min(micros[1:3]) / micros[0], micros[3] / micros[0]])
    peers = ["scikit-learn forest", "coniferest", "Nearest neighbours"]
    print_table(["µs a row", "Columns", "ImmuneDetector", *peers], rows)

    rng = np.random.default_rng(0)
    shops = rng.integers(1_000, size=120_000)
    table = pd.DataFrame(rng.normal(size=(len(shops), 10)) + np.eye(10)[0] * shops[:, None] / 100)
    table = table.add_prefix("x").assign(shop=pd.Categorical(np.char.add("s", shops.astype(str))))
    coded, by_shop = (
        table.assign(shop=shops).to_numpy(),
        ImmuneDetector(random_state=0).fit(table[:20_000]),
    )
    trees = [fit(coded[:20_000]) for fit in (forest, coniferest)]
    with_category = min(best_seconds(partial(peer, coded)) for peer in trees) / best_seconds(
        lambda: by_shop.score_samples(table)
    )
    one_dict, one_frame = (
        best_seconds(partial(by_shop.score_samples, row), 2_000)
        for row in (table.iloc[0].to_dict(), table[:1])
    )
    trickle = (
        best_seconds(
            lambda: [by_shop.partial_fit(row) for row in table[-5_000:].to_dict("records")], 1
        )
        / 5_000
    )

    large = np.random.default_rng(0).lognormal(size=(1_000_000, 30))
    start = time.perf_counter()
    model = ImmuneDetector(random_state=0).fit(large)
    fitting = time.perf_counter() - start
    peak = peak_gigabytes()
    one_row = best_seconds(lambda: model.score_samples(large[:1]), 2_000)
    peer = forest(large[:10_000])
    teaching = best_seconds(lambda: model.teach(large[:10] * 9, "fault"))
    forests, brute = np.exp(np.log(gains).mean(axis=0))
    print_table(
        ["Measure", "Result"],
        [
            ["Against the faster Isolation Forest, geometric mean", f"{forests:.1f}x"],
            ["The same with a category of 1,000 values", f"{with_category:.1f}x"],
            ["Against nearest neighbours, geometric mean", f"{brute:.0f}x"],
            ["One row of 30 columns", f"{1e3 * one_row:.3f} ms"],
            ["The same, Isolation Forest", f"{1e3 * best_seconds(lambda: peer(large[:1])):.1f} ms"],
            ["One row from a dict; a frame", f"{1e3 * one_dict:.3f}; {1e3 * one_frame:.3f} ms"],
            ["partial_fit of one row, mean of 5,000", f"{1e3 * trickle:.2f} ms"],
            ["Fit on 1,000,000 x 30", f"{fitting:.1f} s, {peak:.2f} GB peak for the process"],
            ["Teach 10 rows to that model", f"{1e3 * teaching:.0f} ms"],
        ],
    )


if __name__ == "__main__":
    options = arguments(__doc__, part="all")
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        for part in (
            speed,
            wild_tables,
            labelling,
            ledgers,
            plant,
            accuracy,
            false_alarms,
            taught,
            intrusions,
        ):
            if options.part == "all" or part.__name__ in options.part.split(","):
                part(options.data)

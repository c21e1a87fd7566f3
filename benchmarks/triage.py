"""Triage: patterns against k-means and a tree, the rows suggested, and a page of a million rows."""

import copy
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, best_seconds, print_table
from sklearn.cluster import KMeans
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import nonself
from nonself.report import ScoreReport
from nonself.triage import find_patterns, suggest_rows

FAMILIES = {
    "normal": "normal",
    "denial of service": "apache2 back land mailbomb neptune pod processtable smurf teardrop "
    "udpstorm worm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
}
FILTERS = ["http", "nothing like it", "service = http", "count > 100 and flag = S0", "pattern = 1"]


def score_nsl_kdd(data, seed):
    """A detector of the normal training rows, the test rows, its verdicts and the true families."""
    train, test = (
        pl.read_csv(data / f"tables/nsl_kdd_{name}.csv.gz", infer_schema_length=None)
        for name in ("train20", "test")
    )
    normal = train.filter(pl.col("class") == "normal").drop("class", "difficulty")
    family = {name: family for family, names in FAMILIES.items() for name in names.split()}
    truth = test["class"].replace_strict(family, default="other").to_numpy()
    model, rows = nonself.ImmuneDetector(random_state=seed).fit(normal), test[normal.columns]
    return model, rows, model.assess(rows), truth


def patterns(runs):
    def ours(model, rows, assessed):
        numbers = find_patterns(rows, assessed, model=model).assign(rows, assessed)
        return numbers[assessed["verdict"] != "normal"]

    def peer(scaler):
        def groups(model, rows, assessed):
            alarms = rows.filter(assessed["verdict"] != "normal")
            numbers, texts = alarms.drop(pl.col(pl.String)), alarms.select(pl.col(pl.String))
            X = np.hstack([scaler.fit_transform(numbers), texts.to_dummies().to_numpy()])
            clusters = KMeans(12, n_init=3, random_state=0).fit_predict(X)
            return (
                DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(X, clusters).apply(X)
            )

        return groups

    methods = {
        "find_patterns": ours,
        "k-means and a 12-leaf tree, standardised": peer(StandardScaler()),
        "The same on ranks": peer(QuantileTransformer(random_state=0)),
    }
    lines = []
    for name, method in methods.items():
        figures = []
        for *scored, truth in runs:
            start, groups = time.process_time(), method(*scored)
            seconds, truth = time.process_time() - start, truth[scored[2]["verdict"] != "normal"]
            counts = pl.DataFrame({"group": groups, "family": truth.tolist()}).filter(groups > 0)
            commonest = counts.group_by("group").agg(pl.col("family").unique_counts().max())
            figures.append(
                [len(counts) / len(groups), commonest["family"].sum() / len(counts), seconds]
            )
        covered, pure, seconds = np.array(figures).T
        spans = (
            f"{one.mean():.1%} ({one.min():.1%} to {one.max():.1%})" for one in (covered, pure)
        )
        lines.append([name, *spans, f"{seconds.min():.2f}"])
    print_table(["Method", "Alarms covered", "In their group's commonest family", "Seconds"], lines)


def suggestions(runs):
    right = {}
    for seed, (model, rows, assessed, truth) in enumerate(runs):
        found = find_patterns(rows, assessed, model=model)
        examples, numbers = [one.example - 1 for one in found], found.assign(rows, assessed)
        chosen = [one.position for one in suggest_rows(assessed, numbers, examples)]
        alarms = np.flatnonzero(assessed["verdict"] != "normal")
        choices = {
            "Those suggested": chosen,
            "The highest scores": np.argsort(-assessed["score"])[: len(chosen)],
            "Alarms at random": np.random.default_rng(seed).choice(alarms, len(chosen)),
        }
        for name, picks in choices.items():
            taught = copy.deepcopy(model).teach(rows[picks], truth[picks])
            right.setdefault(name, []).append(
                np.mean(taught.diagnose(rows[alarms]) == truth[alarms])
            )
    lines = [[name, f"{np.mean(shares):.1%}"] for name, shares in right.items()]
    print_table([f"{len(chosen)} rows taught", "Alarms then given their true family"], lines)


def page(model, rows, assessed, _):
    from playwright.sync_api import sync_playwright

    start, report = time.process_time(), ScoreReport(model)
    while report.rows.n_rows < 1_000_000:
        report.add(rows, assessed)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report.write(path := Path(folder) / "report.html")
        seconds = time.process_time() - start
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening = best_seconds(lambda: tab.goto(path.as_uri()))
        timed = """(words) => {
          const start = performance.now(), field = document.querySelector(".search");
          Object.assign(field, { value: words }).dispatchEvent(new Event("input"));
          document.body.offsetHeight;
          return (performance.now() - start) / 1000;
        }"""
        slowest = max(tab.evaluate(timed, words) for words in FILTERS)
        figures = seconds, path.stat().st_size / 1e6, opening, slowest
    header = ["Rows", "Seconds to write", "MB", "Seconds to open", "Seconds for the slowest filter"]
    print_table(header, [[f"{report.rows.n_rows:,}", *(f"{figure:.2f}" for figure in figures)]])


if __name__ == "__main__":
    options = arguments(__doc__, part="all", seeds=3)
    runs = [score_nsl_kdd(options.data, seed) for seed in range(options.seeds)]
    if options.part in ("all", "patterns"):
        patterns(runs)
    if options.part in ("all", "suggestions"):
        suggestions(runs)
    if options.part in ("all", "page"):
        page(*runs[0])

"""Whole `nonself score` commands beside a Polars and Isolation Forest script, on made-up rows.

--rows: the lengths of the tables. 20000000 needs 15 GB in the folder for temporary files.
--pairs: how often the two take turns, as a shared host's speed changes by the minute.
"""

import os
import sys
import tempfile
from pathlib import Path

from common import arguments, print_table, run_apart, run_command

WIDTH = 20
CHUNK = 250_000
NONSELF = [sys.executable, "-m", "nonself"]
PEER_FIT = """
import joblib, polars, sklearn.ensemble
rows = polars.read_csv("normal.csv").to_numpy()
joblib.dump(sklearn.ensemble.IsolationForest(random_state=0).fit(rows), "forest.joblib")
"""
# Streaming batches that fit the processor's cache: quicker than one call on the whole table.
PEER_SCORE = """
import sys, joblib, numpy, polars as pl
source, target = sys.argv[1:]
forest, is_csv = joblib.load("forest.joblib"), source.endswith(".csv")

def score(rows):
    values = rows.to_numpy(order="c").astype(numpy.float32)
    parts = numpy.array_split(values, 1 + len(values) // 30_000)
    return rows.with_columns(score=-numpy.concatenate([forest.score_samples(p) for p in parts]))

rows = pl.scan_csv(source) if is_csv else pl.scan_parquet(source)
schema = {**rows.collect_schema(), "score": pl.Float64}
alarm = pl.when(pl.col("score") > -forest.offset_).then(pl.lit("unknown"))
rows = rows.map_batches(score, schema=schema, streamable=True)
rows = rows.with_columns(verdict=alarm.otherwise(pl.lit("normal")))
rows.sink_csv(target) if is_csv else rows.sink_parquet(target, compression="snappy")
"""


def write_rows(path, n_rows, seed):
    """Correlated normal numbers with four decimals."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    mix, rng = np.random.default_rng(0).normal(size=(6, WIDTH)), np.random.default_rng(seed)
    schema = pa.schema([(f"x{at}", pa.float64()) for at in range(WIDTH)])
    writer = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with writer(path, schema) as file:
        for start in range(0, n_rows, CHUNK):
            size = min(CHUNK, n_rows - start)
            values = rng.normal(size=(size, 6)) @ mix + 0.3 * rng.normal(size=(size, WIDTH))
            file.write_table(pa.table(list(values.round(4).T), schema=schema))


def make(name, n_rows, seed=2):
    # In another process, because a child's peak memory starts from that of its parent.
    run_apart(write_rows, Path(name), n_rows, seed)
    return name


def cells(run):
    return [f"{run[0]:.2f}", f"{run[1]:.2f}", f"{run[2]:,.0f}"]


def start_up():
    small = make("small.csv", 200)
    commands = {
        "nonself --help": [*NONSELF, "--help"],
        "nonself score, 200 rows": [*NONSELF, "score", "model.nonself", small, "-o", "out.csv"],
        "the script, 200 rows": [sys.executable, "-c", PEER_SCORE, small, "out.csv"],
    }
    rows = [[name, *cells(run_command(*command, repeats=3))] for name, command in commands.items()]
    print_table(["command", "wall s", "CPU s", "peak MB"], rows)


def compare(sizes, n_pairs):
    rows = []
    for ending in ("csv", "parquet"):
        for n_rows in sizes:
            source, target = make(f"rows.{ending}", n_rows), f"out.{ending}"
            for _ in range(n_pairs):
                ours = run_command(*NONSELF, "score", "model.nonself", source, "-o", target)
                Path(target).unlink()
                run = run_command(sys.executable, "-c", PEER_SCORE, source, target)
                peer = [*cells(run), *(f"{run[at] / ours[at]:.2f}x" for at in (0, 1))]
                Path(target).unlink()
                rows.append([ending, f"{n_rows:,}", *cells(ours), *peer])
            Path(source).unlink()
    units = ["wall s", "CPU s", "peak MB"]
    header = ["format", "rows", *units, *(f"script {unit}" for unit in units)]
    print_table([*header, "lead, wall", "lead, CPU"], rows)


def main():
    options = arguments(__doc__, rows="1000000", pairs=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        normal = make("normal.csv", 50_000, seed=1)
        run_command(*NONSELF, "fit", normal, "-o", "model.nonself")
        run_command(*NONSELF, "score", "model.nonself", normal)  # compiles what is left
        run_command(sys.executable, "-c", PEER_FIT)
        start_up()
        compare([int(size) for size in options.rows.split(",")], options.pairs)


if __name__ == "__main__":
    main()

"""Real statements, unprepared: are their items right, and how long do large files take?

python benchmarks/statements.py DATA
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, print_table, run_command

from nonself.distress import scores
from nonself.distress.scoring.classic import SCORES
from nonself.distress.statements.statements import Statements


def accuracy(folder):
    rows = []
    for known in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        source, firm, year, _ = map(known.pop, ("source", "firm", "year", "note"))
        statements = Statements(folder / source)
        chosen = statements.years == int(year)
        if firm:
            chosen &= statements.cells(statements.matched["firm"]).to_numpy().astype(str) == firm
        right = [
            np.isclose(statements[name.replace(" ", "_")][chosen].item(), float(cell), rtol=1e-9)
            for name, cell in known.items()
            if cell
        ]
        scored = scores(folder / source, verbose=False).filter(chosen)
        n_scores = sum(scored[name].count() for name in SCORES)
        n_withheld = statements.failed(statements.raw).sum()
        rows.append(
            [source, f"{sum(right)} of {len(right)}", n_scores, statements.n_rows, n_withheld]
        )
    print_table(["Source", "items right", "scores", "rows", "rows with an item withheld"], rows)


def speed(folder, n_rows):
    """The SimFin files, repeated under new tickers."""
    with tempfile.TemporaryDirectory() as scratch:
        (copies := Path(scratch) / "simfin").mkdir()
        for path in (folder / "simfin").iterdir():
            table = pl.read_csv(path, separator=";", infer_schema=False)
            times = range(-(-n_rows // table.height))
            large = pl.concat(table.with_columns(pl.col("Ticker") + f".{at}") for at in times)
            large.head(n_rows).write_csv(copies / path.name, separator=";")
        command = sys.executable, "-m", "nonself", "distress", "scores", copies
        wall, cpu, _ = run_command(*command, "-o", Path(scratch) / "scores.csv", repeats=3)
    job = f"Three SimFin files of {n_rows:,} firm-years to scores, as a command"
    print_table(["Job", "seconds", "processor seconds"], [[job, f"{wall:.2f}", f"{cpu:.2f}"]])


if __name__ == "__main__":
    given = arguments(__doc__, rows=12_000)
    accuracy(given.data / "statements")
    speed(given.data / "statements", given.rows)

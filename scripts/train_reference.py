"""Train the reference models that ship in the package, from the public American set.

    python scripts/train_reference.py DATA

DATA holds `distress/american_1999_2018.csv.gz` and `distress/american_columns.csv`, as for the
benchmarks. The set is by Lombardo, Pellegrino, Adosoglou, Cagnoni, Pardalos and Poggi (2022), under
CC BY 4.0.
"""

import sys
from pathlib import Path

import polars as pl

from nonself.distress.models.labels import read_labels
from nonself.distress.models.reference import FILE, learn_reference, reference_features
from nonself.distress.models.splits import learnable
from nonself.distress.statements.statements import Statements


def train(data, last_year=2018):
    table = pl.read_csv(data / "distress/american_1999_2018.csv.gz")
    mapping = dict(pl.read_csv(data / "distress/american_columns.csv").rows())
    statements = Statements(table, mapping)
    # Every year of a failed firm is marked, and only the last is within a year of the failure.
    rows = learnable(statements, reference_features(), read_labels(statements, "bankrupt", 1, 1))
    rows = rows.take(rows.years <= last_year)
    rows = rows._replace(watched=rows.watched.clip(max=last_year + 1 - rows.years))
    source = (
        f"{len(set(rows.firms)):,} firms listed in the United States, {rows.years.min():.0f} to "
        f"{last_year}, of which {rows.failed.sum()} filed for bankruptcy"
    )
    return learn_reference(rows, source)


if __name__ == "__main__":
    Path(str(FILE)).write_text(train(Path(sys.argv[1])).to_json(), encoding="utf-8")

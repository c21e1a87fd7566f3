"""Reading and writing tables as people save them, beside pandas and bare Polars."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import arguments, best_seconds, print_table

from nonself import io


def forms(frame):
    """Each form: its text, and the options that pandas and Polars must be given to read it."""
    plain = frame.write_csv()
    holed = frame.select(pl.when(pl.all() < 2).then(pl.all()).name.keep())
    amounts = (",".join(f'"{1e5 * x:,.2f}"' for x in row) for row in frame.iter_rows())
    return {
        "plain": (plain, {}, {}),
        "semicolons, decimal commas, CRLF": (
            frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n"),
            {"sep": ";", "decimal": ","},
            {"separator": ";", "decimal_comma": True},
        ),
        "n/a in 2% of cells": (holed.write_csv(null_value="n/a"), {}, {"null_values": "n/a"}),
        "every cell quoted": (frame.write_csv(quote_style="always"), {}, {}),
        "every other line blank": (plain.replace("\n", "\n\n"), {}, {}),
        "thousands commas in every cell": (
            "\n".join([",".join(frame.columns), *amounts]),
            {"thousands": ","},
            None,
        ),
    }


def ledger(n_rows):
    """Identifiers, dates, categories, counts and amounts."""
    rng = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + rng.integers(999, size=n_rows)
    return pl.DataFrame(
        {
            "id": [f"R{row}" for row in range(n_rows)],
            "date": np.datetime_as_string(days),
            "mode": rng.choice(["low", "high", "off"], n_rows),
            **{f"count_{at}": rng.integers(5000, size=n_rows) for at in range(4)},
            **{f"amount_{at}": rng.normal(50, 9, n_rows).round(2) for at in range(8)},
        }
    )


def plain_rows(path, frames):
    """Plain files, beside Polars that is told each column's type."""
    for name, frame in frames.items():
        frame.write_csv(path)
        numbers = [column.name for column in frame if column.dtype.is_numeric()]
        readers = (
            partial(stream, path, numbers),
            partial(io.read_table, path),
            partial(pl.read_csv, path, schema=frame.schema),
        )
        *ours, theirs = (best_seconds(reader, 5) for reader in readers)
        yield [name, *(f"{time:.2f} ({time / theirs:.2f}x)" for time in ours), f"{theirs:.2f}"]


def stream(path, names):
    return sum(map(len, io.read_batches(path, numbers=names)))


def row(name, *functions, repeats=3):
    return [name, *(f"{best_seconds(function, repeats):.2f}" for function in functions)]


def main():
    options = arguments(__doc__, part="speed", rows=300_000)
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(options.rows, 20)).round(4))
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder) / "table.csv", []
        long = {
            "20 numbers": pl.concat([frame] * 4),
            "a ledger of 15 columns": ledger(4 * options.rows),
        }
        header = [f"Plain CSV, {4 * options.rows:,} rows", "read_batches", "read_table", "Polars"]
        print_table(header, list(plain_rows(path, long)))
        for name, (text, for_pandas, for_polars) in forms(frame).items():
            path.write_bytes(text.encode())
            readers = (
                partial(stream, path, frame.columns),
                partial(io.read_table, path),
                partial(pd.read_csv, path, **for_pandas),
            )
            if for_polars is None:
                rows.append([*row(name, *readers, repeats=1), "reads text"])
            else:
                rows.append(row(name, *readers, partial(pl.read_csv, path, **for_polars)))
        print_table(["Reading, seconds", "read_batches", "read_table", "pandas", "Polars"], rows)
        writers = (
            partial(io.write_table, frame, path),
            partial(frame.to_pandas().to_csv, path, index=False),
            partial(frame.write_csv, path),
        )
        header = ["Writing, seconds", "write_table", "pandas", "Polars"]
        print_table(header, [row("CSV", *writers, repeats=2)])


if __name__ == "__main__":
    main()

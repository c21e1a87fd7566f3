"""Parquet files, whose columns keep the types that they were stored with."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.io.cells import Cells, as_written, check_width
from nonself.io.kinds import Kinds
from nonself.io.layout import UNNAMED, match_names
from nonself.io.request import Request
from nonself.io.sources import Source, naming

_BATCH_CELLS = 2_000_000
_PANDAS_INDEX = "__index_level_0__"  # row numbers, which no model should learn


def parquet_batches(sources: list[Source], request: Request) -> Iterator[pl.DataFrame]:
    """The rows of all the parts, in types that hold every part's values."""
    shared, scans = None, []
    for source in sources:
        with naming(source.name), _damage():
            scan = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
            scan = scan.rename({_PANDAS_INDEX: f"{UNNAMED}0"}, strict=False)
            empty = pl.DataFrame(schema=scan.collect_schema())
            check_width(empty.width)
            names = match_names(empty.columns, empty.columns if shared is None else shared.columns)
            empty = empty.rename(names)
            shared = empty if shared is None else pl.concat([shared, empty], how="diagonal_relaxed")
            scans.append(scan.rename(names))
    assert shared is not None
    kinds, height = Kinds(request), _BATCH_CELLS // max(shared.width, 10)
    for source, scan in zip(sources, scans, strict=True):
        with naming(source.name), _damage():
            n_rows = scan.select(pl.len()).collect().item()
            for start in range(0, max(n_rows, 1), height):
                frame = scan.slice(start, height).collect()[shared.columns]
                if frame.schema != shared.schema:
                    frame = frame.cast(shared.schema)
                source.done = source.size * (start + frame.height) // max(n_rows, 1)
                yield _as_requested(frame, start, kinds)


def _as_requested(frame: pl.DataFrame, start: int, kinds: Kinds) -> pl.DataFrame:
    changed, numerals = [], []
    for column in frame.iter_columns():
        if kinds.named_as_number(column.name):
            if column.dtype in (pl.String, pl.Categorical, pl.Enum):
                numerals.append(column.cast(pl.String))
            elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
                changed.append(column.cast(pl.Float64))
        elif kinds.named_as_text(column.name) and column.dtype.is_numeric():
            changed.append(as_written(column))
    if numerals:
        block = Cells(pl.DataFrame(numerals), np.arange(frame.height) + start + 1)
        kinds.survey(block)
        changed += kinds.convert(block).get_columns()
    return frame.with_columns(changed)


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"the Parquet file is damaged, or unlike the rest ({cause}).") from error

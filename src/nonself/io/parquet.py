"""Parquet files, whose columns keep the types that they were stored with."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.io.cells import Cells, as_written, check_width
from nonself.io.kinds import Kinds
from nonself.io.layout import UNNAMED, match_names
from nonself.io.request import Request
from nonself.io.sources import Part, naming
from nonself.io.stored import Stored

_BATCH_CELLS, _BATCHES_AT_ONCE = 2_000_000, 4
_PANDAS_INDEX = "__index_level_0__"  # row numbers, which no model should learn


def parquet_batches(parts: list[Part], request: Request) -> Iterator[pl.DataFrame]:
    """The rows of all the parts, in types that hold every part's values."""
    schema, scans = _scans(parts)

    def again(columns: Sequence[str]) -> Iterator[tuple[Path, pl.DataFrame]]:
        some = pl.Schema({name: schema[name] for name in columns})
        return ((part.path, frame) for part, _, frame in _batches(parts, scans, some))

    if request.on_again and not any(part.is_scratch for part in parts):
        request.on_again(Stored([part.path for part in parts], schema, again))
    kinds = Kinds(request)
    for part, start, frame in _batches(parts, scans, schema):
        with naming(part.name), _damage():
            yield _as_requested(frame, start, kinds)


def _scans(parts: list[Part]) -> tuple[pl.Schema, list[pl.LazyFrame]]:
    shared, scans = None, []
    for part in parts:
        with naming(part.name), _damage():
            scan = _scan(part)
            scan = scan.rename({_PANDAS_INDEX: f"{UNNAMED}0"}, strict=False)
            empty = pl.DataFrame(schema=scan.collect_schema())
            check_width(empty.width)
            names = match_names(empty.columns, empty.columns if shared is None else shared.columns)
            empty = empty.rename(names)
            shared = empty if shared is None else pl.concat([shared, empty], how="diagonal_relaxed")
            scans.append(scan.rename(names))
    assert shared is not None
    return shared.schema, scans


def _batches(
    parts: list[Part], scans: list[pl.LazyFrame], schema: pl.Schema
) -> Iterator[tuple[Part, int, pl.DataFrame]]:
    """The columns in `schema`. Each batch comes with its part, and the rows before it there."""
    height = _BATCH_CELLS // max(len(schema), 10)
    for part, scan in zip(parts, scans, strict=True):
        with naming(part.name), _damage():
            n_rows, names = scan.select(pl.len()).collect().item(), scan.collect_schema().names()
            scan = scan.select(pl.nth([at for at, name in enumerate(names) if name in schema]))
            for start, frame in _slices(scan, n_rows, height):
                frame = frame[schema.names()]
                part.done = part.size * (start + frame.height) // max(n_rows, 1)
                yield part, start, frame if frame.schema == schema else frame.cast(schema)


def _slices(scan: pl.LazyFrame, n_rows: int, height: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Batches, each with the number of rows before it.

    A read decodes much of every group of rows that it touches. So several batches are read at
    once, and whole groups, whose size shows in the first chunk of the first read.
    """
    start, step = 0, _BATCHES_AT_ONCE * height
    while start < max(n_rows, 1):
        frame = scan.slice(start, step - start % step).collect()
        for at in range(0, max(frame.height, 1), height):
            yield start + at, frame[at : at + height]
        if not start and frame.width and (group := frame.to_series().chunk_lengths()[0]):
            start, step = step, step - step % group
        else:
            start += step - start % step


def _scan(part: Part) -> pl.LazyFrame:
    """A part, in types that can be learned from and written again."""
    # Otherwise Polars cannot open a file whose time zone is an offset, such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    scan = pl.scan_parquet(part.path, glob=False, hive_partitioning=False)
    types = scan.collect_schema()
    wide = [n for n, of in types.items() if isinstance(of, pl.Decimal) and (of.precision or 0) > 38]
    if wide:
        others = {name: dtype for name, dtype in types.items() if name not in wide}
        scan = pl.scan_parquet(
            part.path, glob=False, hive_partitioning=False, schema=others, extra_columns="ignore"
        )
        scan = pl.concat([scan, _wide_decimals(part, wide)], how="horizontal").select(types.names())
    return scan.with_columns(
        _plain(pl.nth(at), dtype).alias(name)
        for at, (name, dtype) in enumerate(types.items())
        if isinstance(dtype, pl.Datetime | pl.BaseExtension)
    )


def _wide_decimals(part: Part, names: list[str]) -> pl.LazyFrame:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"column {names[0]!r} holds decimals of more than 38 digits. "
            "To read it, run: pip install pyarrow"
        ) from None
    table = pyarrow.parquet.read_table(part.path, columns=names, partitioning=None)
    return pl.LazyFrame({name: table[name].cast("float64") for name in names})


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.cast(pl.Int64).cast(pl.Datetime(dtype.time_unit, "UTC"))
    if not isinstance(dtype, pl.BaseExtension):
        return column
    column = column.ext.storage()
    if dtype.ext_name() == "pandas.period":
        return _period_start(column, json.loads(dtype.ext_metadata() or "{}").get("freq", ""))
    if dtype.ext_name() == "pandas.interval":
        ends = (column.struct.field(end).cast(pl.String) for end in ("left", "right"))
        return pl.format("{} to {}", *ends)
    return column


def _period_start(count: pl.Expr, frequency: str) -> pl.Expr:
    """pandas keeps a period as a count of them since 1970. Fiscal years are taken as calendar."""
    unit = frequency.partition("-")[0].lstrip("0123456789")
    if months := {"Y": 12, "A": 12, "Q": 3, "M": 1}.get(unit):
        return pl.date(1970 + count * months // 12, count * months % 12 + 1, 1)
    if unit in ("W", "D"):  # week 1 starts on Monday 29 December 1969
        return (count * 7 - 10 if unit == "W" else count).cast(pl.Date)
    nanoseconds = {"h": 3600 * 10**9, "min": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3}
    return (count * nanoseconds[unit]).cast(pl.Datetime("ns")) if unit in nanoseconds else count


def _as_requested(frame: pl.DataFrame, start: int, kinds: Kinds) -> pl.DataFrame:
    retyped, numerals = [], []
    for column in frame.iter_columns():
        if kinds.named_as_number(column.name):
            if column.dtype in (pl.String, pl.Categorical, pl.Enum):
                numerals.append(column.cast(pl.String))
            elif column.dtype == pl.Float64:
                continue
            elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
                retyped.append(column.cast(pl.Float64))
        elif kinds.named_as_text(column.name) and column.dtype.is_numeric():
            retyped.append(as_written(column))
    if numerals:
        block = Cells(pl.DataFrame(numerals), np.arange(frame.height) + start + 1)
        kinds.survey(block)
        retyped += kinds.convert(block).get_columns()
    return frame.with_columns(retyped) if retyped else frame


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"the Parquet file is damaged, or cannot be read ({cause}).") from error

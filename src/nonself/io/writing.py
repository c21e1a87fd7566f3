"""Write a table, whole or a batch at a time, so that no half file ever bears its name."""

import codecs
import datetime
import gzip
import io
import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.io.endings import ENDINGS, ending_of, is_parquet, separator_of
from nonself.io.formulas import may_run, shield
from nonself.io.original import Rows, Text, Write
from nonself.io.sources import FilePath, is_from_spreadsheet, list_parts
from nonself.io.writing_parquet import parquet_file
from nonself.persist.atomic import replacing

MAX_SHEET_ROWS = 1_048_575  # Excel's limits, less the header
MAX_SHEET_COLUMNS = 16_384
MAX_SHEET_TEXT = 32_767
_FIRST_SHEET_DAY = (1900, 3, 1)  # Excel has no earlier dates, or has them wrong


def refuse_overwrite(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Refuse an output that is one of the inputs under any name, or would join their parts."""
    if output is None or str(output) == "-":
        return
    target = Path(output).resolve()
    for path in (Path(path) for path in inputs if path is not None):
        if path.is_dir() and target.is_relative_to(path.resolve()) and ending_of(target):
            raise InputError(f"Cannot write {output} inside the input folder {path}.")
        if target.exists() and any(_is_same(target, part) for part in list_parts(path)):
            raise InputError(f"Cannot write {output}: it is an input. Choose another name.")


def _is_same(target: Path, path: Path) -> bool:
    if str(path) == "-":  # as in `- < table.csv`
        path = Path("/dev/stdin")
    return path.exists() and target.samefile(path)


def check_output(path: FilePath) -> None:
    """Refuse, before any long work, a name that `table_writer` would refuse."""
    if str(path) == "-":
        return
    if not ending_of(Path(path)):
        raise InputError(f"Cannot write {path}: its name must end in {', '.join(ENDINGS)}.")
    if not (folder := Path(path).resolve().parent).is_dir():
        raise InputError(f"Cannot write {path}: the folder {folder} does not exist.")


def write_table(frame: pl.DataFrame, path: FilePath, *, like: FilePath | None = None) -> None:
    """Write a table in the format that the name asks for. "-" is CSV on standard output."""
    with table_writer(path, like=like) as writer:
        writer.write(frame)


class TableWriter:
    """Takes the batches of one table, which must all have the same columns."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._columns: list[str] | None = None

    def write(self, frame: pl.DataFrame | Rows) -> None:
        rows = frame if isinstance(frame, Rows) else Rows(frame.columns, frame)
        self._columns = self._columns or rows.names
        if rows.names != self._columns:
            raise InputError("Every batch of a table must have the same columns.")
        self._write(rows)

    __call__ = write


@contextmanager
def table_writer(path: FilePath, *, like: FilePath | None = None) -> Iterator[TableWriter]:
    """Write a table a batch at a time. It takes its name only if the block ends well.

    A CSV file starts with a byte-order mark, which Excel needs to show accents, if the table that
    it is `like` is a workbook or has one.
    """
    check_output(path)
    if str(path) == "-":
        yield TableWriter(_delimited(_print, ","))
        return
    opener: Callable[[Path], AbstractContextManager[Write]]
    opener = parquet_file if is_parquet(Path(path)) else _workbook
    if separator := separator_of(Path(path)):
        mark = codecs.BOM_UTF8 * (like is not None and is_from_spreadsheet(like))
        is_packed = ending_of(Path(path)).endswith(".gz")
        opener = partial(_text_file, separator=separator, mark=mark, is_packed=is_packed)
    with replacing(path, is_long=True) as draft, opener(draft) as write:
        yield TableWriter(write)


def _print(text: Text) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()


@contextmanager
def _text_file(draft: Path, separator: str, mark: bytes, is_packed: bool) -> Iterator[Write]:
    with draft.open("wb") as file:
        if is_packed:
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.write(mark)
                yield _delimited(packed.write, separator)
        else:
            file.write(mark)
            yield _delimited(file.write, separator)


def _delimited(put: Callable[[Text], object], separator: str) -> Write:
    has_header = False

    def write(rows: Rows) -> None:
        nonlocal has_header
        if not has_header:
            put(_spelled(pl.DataFrame([rows.names], orient="row"), separator))
            has_header = True
        if rows.lines:
            put(as_lines(rows, separator).lines)
        else:
            for part in rows.frame.iter_slices(2_000_000 // max(len(rows.names), 10)):
                put(_spelled(part, separator))

    return write


def as_lines(rows: Rows, separator: str) -> Rows:
    """If some columns are in lines already, the batch with all of them there."""
    if not (rows.lines and rows.frame.width):
        return rows
    from nonself.io.lines import side_by_side  # Numba is slow to import

    added = _spelled(rows.frame, separator)
    lines = side_by_side(rows.lines, added, rows.frame.height, separator)
    return Rows(rows.names, pl.DataFrame(), lines)


def _spelled(frame: pl.DataFrame, separator: str) -> bytes:
    text = io.BytesIO()
    frame = _flattened(frame)
    if frame.select(pl.any_horizontal(False, may_run(pl.col(pl.String).drop_nulls()).any())).item():
        frame = frame.with_columns(shield(pl.col(pl.String)).name.keep())
    _whole_numbers_bare(frame).write_csv(text, include_header=False, separator=separator)
    return text.getvalue()


def _whole_numbers_bare(frame: pl.DataFrame) -> pl.DataFrame:
    """Have counts and years written as 12, not 12.0."""
    floats = (column for column in frame.iter_columns() if column.dtype == pl.Float64)
    return frame.with_columns(
        column.cast(pl.Int64) for column in floats if _is_whole(column[:8]) and _is_whole(column)
    )


def _is_whole(column: pl.Series) -> bool:
    values = column.to_numpy()
    return np.count_nonzero((values == values.round()) & (abs(values) < 1e15)) == column.count()


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with text for every type that a cell of a spreadsheet cannot be."""
    texts = []
    for column in frame.iter_columns():
        if isinstance(column.dtype, pl.BaseExtension):
            texts.append(_flattened(column.ext.storage().to_frame()).to_series())
        elif column.dtype in (pl.Categorical, pl.Enum):
            texts.append(column.cast(pl.String))
        elif column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
            cells = [None if cell is None else str(cell) for cell in column.to_list()]
            texts.append(pl.Series(column.name, cells, dtype=pl.String))
    return frame.with_columns(texts)


@contextmanager
def _workbook(draft: Path) -> Iterator[Write]:
    import xlsxwriter

    frames: list[pl.DataFrame] = []

    def write(rows: Rows) -> None:
        frames.append(_flattened(rows.frame))
        if sum(map(len, frames)) > MAX_SHEET_ROWS or len(rows.names) > MAX_SHEET_COLUMNS:
            raise InputError(
                f"An xlsx sheet holds at most {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_COLUMNS:,} "
                "columns. Write .csv or .parquet instead."
            )

    yield write
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch}
        try:
            with xlsxwriter.Workbook(draft, options) as book:
                _fill_sheet(book, frames)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _fill_sheet(book: Any, frames: list[pl.DataFrame]) -> None:
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    sheet.freeze_panes(1, 0)
    for at, name in enumerate(frames[0].columns if frames else ()):
        sheet.set_column(at, at, 60 if name == "reasons" else min(max(len(name) + 2, 12), 40))
        sheet.write_string(0, at, _plain(name), bold)
    for number, row in enumerate((row for frame in frames for row in frame.iter_rows()), 1):
        for at, cell in enumerate(row):
            if cell is None or cell != cell:
                continue
            if isinstance(cell, bool):
                sheet.write_boolean(number, at, cell)
            elif isinstance(cell, datetime.date) and cell.timetuple() >= _FIRST_SHEET_DAY:
                has_time = isinstance(cell, datetime.datetime)
                sheet.write_datetime(number, at, cell, moment if has_time else day)
            elif _fits_a_number_cell(cell):
                sheet.write_number(number, at, cell)
            elif sheet.write_string(number, at, _plain(str(cell))):
                raise InputError(
                    f"Row {number + 1} has a text past the {MAX_SHEET_TEXT:,} characters that "
                    "an xlsx cell holds. Write .csv or .parquet instead."
                )


def _plain(text: str) -> str:
    """XlsxWriter would copy "<r>...</r>" into the sheet as markup."""
    return text + " " if text.startswith("<r>") else text


def _fits_a_number_cell(cell: Any) -> bool:
    if isinstance(cell, int):
        return abs(cell) < 10**15  # Excel keeps 15 digits
    if isinstance(cell, Decimal):
        return abs(cell) < 10**15 and Decimal(f"{cell:.15g}") == cell
    return isinstance(cell, float) and math.isfinite(cell)

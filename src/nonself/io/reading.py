"""Read a table, whole or a batch at a time."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from nonself.checks.errors import InputError
from nonself.data.notation import parse_numbers as parse_numbers
from nonself.io.cells import Cells
from nonself.io.delimited import delimited_blocks, delimited_rows
from nonself.io.kinds import Kinds
from nonself.io.layout import match_names
from nonself.io.parquet import parquet_batches
from nonself.io.request import Request
from nonself.io.sources import FilePath, Source, naming, open_sources
from nonself.io.trimming import trimmed
from nonself.io.workbook import sheet_rows, spell, workbook_blocks

MAX_RAW_CELLS = 5_000_000
_TEXT_CELL_BYTES = 64  # with what the survey keeps of it
_BATCH_ROWS = 250_000
_KEPT_BYTES = 192 << 20  # a table up to this size is parsed only once


def read_table(path: FilePath, **options: Any) -> pl.DataFrame:
    """The whole table: the batches of `read_batches`, which lists the options, joined."""
    return pl.concat(read_batches(path, **options), rechunk=True)


def read_batches(
    path: FilePath,
    *,
    text: Collection[str] = (),
    numbers: Collection[str] | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    units: dict[str, str] | None = None,
    on_progress: Callable[[int, int | None], object] | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Iterator[pl.DataFrame]:
    """Read a table in bounded memory, as one or more frames with the same column types.

    Parameters
    ----------
    path : a CSV, TSV (either may be gzipped), xlsx or Parquet file, a folder of parts, or "-"
    text : columns to keep as they are written. Names match in any case, and may be absent.
    numbers : if given, these columns are Float64 and all others are text. The file is then read
        once, and standard input is answered as it arrives. If not, a first pass finds the types.
    decimal : "." or ",", for a file that leaves the decimal mark in doubt
    sheet : the name of a workbook's sheet, or its number from 1
    header : whether a row names the columns; by default, that is found out
    separator : the character between cells, "tab" or "space"; by default, that is found out
    encoding : such as "cp1250"; by default, that is found out
    units : each column's unit or currency. A column in another is refused, and the others that
        are met are added to this dict.
    on_progress : called with the bytes done and the bytes to do (None for a pipe)
    on_note : called with a sentence on each thing left out, such as a title or a totals row
    """
    request = Request(
        text, numbers, decimal, sheet, header, separator, encoding, units, on_progress, on_note
    )
    with open_sources(path, twice=numbers is None) as sources:
        is_parquet = {source.kind == "parquet" for source in sources}
        if len(is_parquet) > 1:
            raise InputError(f"The folder {path} mixes Parquet files with other tables.")
        folders = (name for part in sources for name in part.path.parts[len(Path(path).parts) : -1])
        if keyed := next((name for name in folders if "=" in name and len(sources) > 1), None):
            request.note(f"Folder names such as {keyed!r} are not read as columns.")
        frames = (parquet_batches if is_parquet.pop() else _typed_batches)(sources, request)
        any_rows = False
        for frame in frames:
            if frame.height:
                any_rows = True
                yield from frame.iter_slices(_BATCH_ROWS)
            if sources[0].kind == "parquet":
                _report(sources, request)
        if not any_rows:
            yield frame


def _typed_batches(sources: list[Source], request: Request) -> Iterator[pl.DataFrame]:
    kinds = Kinds(request)
    blocks = _blocks(sources, request, kinds)
    start = 0.0
    if request.numbers is None:
        kept, size = [], 0
        for source, block in blocks:
            kinds.survey(block)
            n_texts = block.frame.dtypes.count(pl.String())
            size += int(block.frame.estimated_size()) + _TEXT_CELL_BYTES * n_texts * len(block)
            kept.append((source, block))
            if size > _KEPT_BYTES:
                kept.clear()
            _report(sources, request, share=0.5)
        if kept and all(kinds.can_convert(block) for _, block in kept):
            blocks = iter(kept)
        else:
            blocks = _blocks(sources, request, kinds)
        start = 0.5
    for source, block in blocks:
        with naming(source.name):
            if request.numbers is not None:
                kinds.survey(block)
            frame = kinds.convert(block)
        yield frame
        _report(sources, request, start, 1 - start)


def _blocks(
    sources: list[Source], request: Request, kinds: Kinds
) -> Iterator[tuple[Source, Cells]]:
    """The cells of all the parts, under the first part's names."""
    first: list[str] = []
    for source in sources:
        source.done = 0
    for source in sources:
        with naming(source.name):
            _refuse_old_workbook(source)
            if source.kind == "workbook":
                blocks = workbook_blocks(source, request)
            else:
                blocks = delimited_blocks(source, request, kinds)
            for block in trimmed(blocks, request):
                first = first or block.frame.columns
                if block.frame.columns != first:
                    names = match_names(block.frame.columns, first)
                    stored = {names[name]: numbers for name, numbers in block.stored.items()}
                    block = Cells(block.frame.rename(names)[first], block.rows, stored)
                yield source, block


def _report(sources: list[Source], request: Request, start: float = 0, share: float = 1) -> None:
    if request.on_progress:
        total = sum(source.size for source in sources)
        done = start * total + share * sum(source.done for source in sources)
        request.on_progress(int(done), total or None)


def _refuse_old_workbook(source: Source) -> None:
    if source.kind == "old workbook":
        raise InputError("this is an old .xls workbook or has a password. Save it as plain xlsx.")


def read_cells(path: FilePath, *, sheet: str | int | None = None) -> list[list[str | float | None]]:
    """Every cell of a small file or sheet, with no header sought: `cells[0][0]` is A1.

    A cell is None if empty, a float if the file stores it as a number, and text otherwise. The
    rows all have the same length. A Parquet file gives its names as the first row.
    """
    source = Source(Path(path))
    rows: Any
    if source.kind == "parquet":
        table = read_table(path)
        rows = [table.columns, *table.rows()]
    elif source.kind == "workbook":
        with naming(path):
            rows = list(sheet_rows(source, Request(sheet=sheet)))
    else:
        with naming(path):
            _refuse_old_workbook(source)
            rows = delimited_rows(source)
    width = max(map(len, rows), default=0)
    if width * len(rows) > MAX_RAW_CELLS:
        raise InputError(f"{path} is past the limit of {MAX_RAW_CELLS:,} cells for this layout.")
    return [[*map(_raw, row), *[None] * (width - len(row))] for row in rows]


def _raw(cell: Any) -> str | float | None:
    if type(cell) in (int, float):
        return float(cell)
    return None if cell is None else spell(cell)

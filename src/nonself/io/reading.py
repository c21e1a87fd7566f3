"""Read a table, whole or a batch at a time."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nonself.checks.errors import InputError
from nonself.data.notation import parse_numbers as parse_numbers
from nonself.io.cells import Cells, spell, stored_number
from nonself.io.delimited import delimited_rows, text_blocks
from nonself.io.guessing import Guess
from nonself.io.kinds import Kinds
from nonself.io.layout import match_names
from nonself.io.parquet import parquet_batches
from nonself.io.request import OnBlock, Request
from nonself.io.sources import FilePath, Part, is_stream, naming, open_parts
from nonself.io.stored import Stored
from nonself.io.trimming import trimmed
from nonself.io.unparsed import Unparsed
from nonself.io.workbook import rows_by_sheet, sheet_rows, workbook_blocks

Grid = list[list[str | float | None]]
_Typed = tuple[Cells | None, pl.DataFrame]

MAX_RAW_CELLS = 5_000_000
_SURVEYED_CELL_BYTES = 64
_BATCH_ROWS = 250_000
_KEPT_BYTES = 192 << 20  # a table up to this size is parsed only once
_TAKEN_BACK = pl.DataFrame()


def read_table(path: FilePath, **options: Any) -> pl.DataFrame:
    """The whole table: the batches of `read_batches`, which lists the options, joined."""
    return pl.concat(_batches(path, Request(**options), is_kept=True), rechunk=False)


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
    early: bool = False,
    on_progress: Callable[[int, int | None], object] | None = None,
    on_note: Callable[[str], object] | None = None,
    on_block: OnBlock | None = None,
    on_again: Callable[[Stored], object] | None = None,
) -> Iterator[pl.DataFrame]:
    """Read a table in bounded memory, as one or more frames with the same column types.

    Parameters
    ----------
    path : a CSV, JSON or Parquet file or a workbook (see the manual), a folder of parts, or "-"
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
    early : give a long table's rows during the first pass already. If their types then prove
        wrong, a frame with no columns takes them all back, and the table starts again.
    on_progress : called with the bytes done and the bytes to do (None for a pipe)
    on_note : called with a sentence on each thing left out, such as a title or a totals row
    on_block : for `Original`: called with each block's first row, its cells and its frame
    on_again : for `Original`: called with a Parquet table as it is stored
    """
    calls = on_progress, on_note, on_block, on_again
    form = decimal, sheet, header, separator, encoding, units
    request = Request(text, numbers, *form, early, *calls)
    return _batches(path, request, is_kept=False)


def read_to_sample(path: FilePath, **options: Any) -> Iterator[pl.DataFrame | Unparsed]:
    """As `read_batches` with `early`, for a `Pool`. Plain numbers of a long table are skimmed."""
    return _batches(path, replace(Request(**options), early=True, skims=True), is_kept=False)


def _batches(path: FilePath, request: Request, *, is_kept: bool) -> Iterator[Any]:
    with open_parts(path, twice=request.numbers is None) as parts:
        is_parquet = {part.kind == "parquet" for part in parts}
        if len(is_parquet) > 1:
            raise InputError(f"The folder {path} mixes Parquet files with other tables.")
        folders = (
            name for one in parts for name in Path(one.name).parts[len(Path(path).parts) : -1]
        )
        if keyed := next((name for name in folders if "=" in name and len(parts) > 1), None):
            request.note(f"Folder names such as {keyed!r} are not read as columns.")
        if is_parquet.pop():
            frames: Iterator[Any] = parquet_batches(parts, request)
        else:
            frames = _typed_batches(parts, request, is_kept)
        any_rows = False
        for frame in frames:
            if isinstance(frame, Unparsed):
                yield frame
            elif frame.height:
                any_rows = True
                yield from frame.iter_slices(_BATCH_ROWS)
            elif frame is _TAKEN_BACK:
                yield frame
            if parts[0].kind == "parquet":
                _report(parts, request)
        if not any_rows:
            yield frame


def _typed_batches(
    parts: list[Part], request: Request, is_kept: bool
) -> Iterator[pl.DataFrame | Unparsed]:
    first = 0
    for block, frame in _typed_blocks(parts, request, is_kept):
        if block is not None and request.on_block:
            request.on_block(first, block, frame)
        first = 0 if block is None else first + len(block)
        yield replace(block.unparsed, others=frame) if block and block.unparsed else frame


def _typed_blocks(parts: list[Part], request: Request, is_kept: bool) -> Iterator[_Typed]:
    kinds = Kinds(request)
    blocks = _blocks(parts, request, kinds)
    start = 0.0
    if request.numbers is None:
        start = 0.0 if request.early else 0.5
        blocks = yield from _survey(parts, kinds, is_kept, 1 - start)
    for part, block in blocks:
        with naming(part.name):
            if request.numbers is not None:
                kinds.survey(block)
            frame = kinds.convert(block)
        yield block, frame
        _report(parts, request, start, 1 - start)


def _survey(
    parts: list[Part], kinds: Kinds, is_kept: bool, share: float
) -> Generator[_Typed, None, Iterator[tuple[Part, Cells]]]:
    """The first pass, which gives any early frames. It returns the blocks that are left to type.

    If the caller keeps every batch, this may as well keep its blocks.
    """
    request, kept, size = kinds.request, list[tuple[Part, Cells]](), 0
    guess: Guess | None = None
    for part, block in _blocks(parts, request, kinds):
        kinds.survey(block)
        size += _SURVEYED_CELL_BYTES * (block.surveyed[1].height if block.surveyed else 0)
        size += 0 if is_kept else int(block.frame.estimated_size())
        size += len(block.lines[0].text) if block.lines else 0
        kept.append((part, block))
        if size > _KEPT_BYTES or guess or block.unparsed:
            if request.early:
                guess = guess or Guess(kinds)
                for _, early in kept:
                    if (frame := guess.convert(early)) is not None:
                        yield early, frame
            kept.clear()
        _report(parts, request, share=share)
    if kept and all(kinds.can_convert(block) for _, block in kept):
        return iter(kept)
    if guess:
        if guess.holds():
            return iter([])
        yield None, _TAKEN_BACK
    return _blocks(parts, request, kinds)


def _blocks(parts: list[Part], request: Request, kinds: Kinds) -> Iterator[tuple[Part, Cells]]:
    """The cells of all the parts, under the first part's names."""
    first: list[str] = []
    skims = request.skims and sum(part.size for part in parts) > _KEPT_BYTES
    for part in parts:
        part.done, part.may_skim = 0, False
    for part in parts:
        with naming(part.name):
            if part.kind == "workbook":
                blocks = workbook_blocks(part, request)
            else:
                blocks = text_blocks(part, request, kinds)
            for block in trimmed(blocks, request):
                first = first or block.frame.columns
                if block.unparsed or block.frame.columns == first:
                    part.may_skim = skims
                else:
                    names = match_names(block.frame.columns, first)
                    stored = {names[name]: numbers for name, numbers in block.stored.items()}
                    block = Cells(block.frame.rename(names)[first], block.rows, stored)
                yield part, block


def _report(parts: list[Part], request: Request, start: float = 0, share: float = 1) -> None:
    if request.on_progress:
        total = sum(part.size for part in parts)
        done = start * total + share * sum(part.done for part in parts)
        request.on_progress(int(done), total or None)


def read_cells(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Grid:
    """Every cell of a small file or sheet, with no header sought: `cells[0][0]` is A1.

    A cell is None if empty, a float if the file stores it as a number, and text otherwise. The
    rows all have the same length. A Parquet file gives its names as the first row.
    """
    request = Request(sheet=sheet, separator=separator, encoding=encoding)
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    with open_parts(path) as [part]:
        if part.kind == "parquet":
            table = read_table(path)
            return _grid([table.columns, *table.rows()], path)
        with naming(path):
            rows = list((sheet_rows if part.kind == "workbook" else delimited_rows)(part, request))
    return _grid(rows, path)


def read_sheets(path: FilePath) -> dict[str, Grid]:
    """`read_cells` for each of `list_sheets`, with the workbook opened only once."""
    if Path(path).is_dir() or is_stream(path):
        return {}
    with open_parts(path) as [part], naming(path):
        sheets = rows_by_sheet(part) if part.kind == "workbook" else {}
    return {name: _grid(rows, path) for name, rows in sheets.items()}


def _grid(rows: Sequence[Sequence[Any]], path: FilePath) -> Grid:
    width = max(map(len, rows), default=0)
    if width * len(rows) > MAX_RAW_CELLS:
        raise InputError(f"{path} is past the limit of {MAX_RAW_CELLS:,} cells for this layout.")
    return [[*map(_raw, row), *[None] * (width - len(row))] for row in rows]


def _raw(cell: Any) -> str | float | None:
    return spell(cell) if (number := stored_number(cell)) is None else number

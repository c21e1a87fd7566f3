"""Leave out what is not data: empty rows and margins, repeated headers, notes and totals."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.readings import readings
from nonself.io.cells import Cells, empty_rows, stack
from nonself.io.layout import NUMERAL, UNNAMED, is_header_again, uneven_row
from nonself.io.request import Request

_MAX_FOOTER_ROWS = 30
_MAX_SUBHEADINGS = 4
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|suma|razem|average|mean)\W*", re.I
)
_NOTE = re.compile(r"[#*(`©]|.*:( |$)|(sources?|notes?|end of|generated|exported)\b", re.I)


def trimmed(blocks: Iterable[Cells], request: Request) -> Iterator[Cells]:
    """The rows and columns of the table proper. The first block comes even if it is empty."""
    return _without_margins(map(_complete, _without_footer(_without_filler(blocks), request)))


def _without_filler(blocks: Iterable[Cells]) -> Iterator[Cells]:
    """Leave out empty rows and repeated headers, with the units or group names below those."""
    after_header = has_numerals = False
    for block in blocks:
        if block.unparsed:  # each of its rows has a number
            after_header = False
            yield block
            continue
        block = block.without(empty_rows(block.frame))
        has_numerals = has_numerals or (len(block) > 0 and _has_numerals(block.frame, 0))
        filler: list[int] = []
        for start in [-1] * after_header + _repeated_headers(block.frame):
            end, last = start + 1, min(len(block), start + 1 + _MAX_SUBHEADINGS * has_numerals)
            while end < last and not _has_numerals(block.frame, end):
                end += 1
            filler += range(max(start, 0), end)
        after_header = filler[-1] == len(block) - 1 if filler else after_header and not len(block)
        yield block.without(np.array(filler, dtype=int))


def _repeated_headers(frame: pl.DataFrame) -> list[int]:
    types = {name: dtype for name, dtype in frame.schema.items() if not name.startswith(UNNAMED)}
    names = list(types)
    if len(names) < 2 or any(dtype != pl.String for dtype in types.values()):
        return []
    suspects = (frame[names[0]] == names[0]).arg_true()
    rows = frame[suspects, names].rows() if len(suspects) else []
    return [at for at, row in zip(suspects, rows, strict=True) if is_header_again(row, names)]


def _has_numerals(frame: pl.DataFrame, row: int) -> bool:
    cells = (cell for cell in frame.row(row) if cell is not None)
    return any(not isinstance(cell, str) or NUMERAL.fullmatch(cell) for cell in cells)


def _without_footer(blocks: Iterable[Cells], request: Request) -> Iterator[Cells]:
    """Hold back the end of a block if it looks like a footer, until more data follows it."""
    held: list[Cells] = []
    before, is_whole = None, True
    for block in blocks:
        end = len(block) if block.unparsed else _body_end(block, before, is_whole)
        if end or before is None:
            yield from held
            yield block if end == len(block) else block[:end]
            held = []
        if end < len(block):
            held.append(block[end:])
        if sum(map(len, held)) > _MAX_FOOTER_ROWS:
            yield from held
            held = []
        if block.unparsed:
            is_whole = False
        elif len(block) or before is None:
            before, is_whole = block, before is None
    if held:
        label = next(cell for cell in held[0].frame.row(0) if cell is not None)
        request.note(f"The footer, from row {held[0].rows[0]} ({label[:40]!r}), was skipped.")


def _body_end(block: Cells, before: Cells | None, is_whole: bool) -> int:
    """How many rows of `block` come before anything that could be a footer."""
    end = len(block)
    last_row = before.rows[-1] if before else np.inf
    for at in reversed(range(max(0, end - _MAX_FOOTER_ROWS), end)):
        label, *values = (cell for cell in block.frame.row(at) if cell is not None)
        if block.frame.width < 2 or not isinstance(label, str) or NUMERAL.fullmatch(label):
            break
        is_short = block.rows[at] in block.short
        after_gap = block.rows[at] > (block.rows[at - 1] if at else last_row) + 1
        if _TOTAL.fullmatch(label):
            if values and not _is_total(block[: at + 1], before, is_whole):
                break
            end = at
        elif values and not (is_short and _NOTE.match(label)):
            break
        elif _NOTE.match(label) or after_gap or (is_short and " " in label):
            end = at
    return end


def _is_total(block: Cells, before: Cells | None, is_whole: bool) -> bool:
    """Whether the last row, labelled "Total", sums those above: a firm may have that name too.

    Unless the two blocks are the whole table, it is enough that it outgrows them.
    """
    frames = [part.frame.cast(pl.String) for part in (before, block) if part]
    frame = pl.concat(frames)
    found = readings(stack(frame.get_columns()))
    for mark in ".,":
        values = found[mark].fill_null(0).to_numpy().reshape(frame.width, -1)
        values = values[np.isfinite(values).all(axis=1) & (values[:, -1] != 0)]
        totals = values[:, -1]
        for n_rows in range(max(2, frame.height - 3), frame.height):  # "Mean" may follow "Sum"
            sums = values[:, :n_rows].sum(axis=1)
            is_sum = np.isclose(totals, sums, rtol=1e-3, atol=0)
            is_mean = np.isclose(totals, sums / n_rows, rtol=1e-3, atol=0)
            varies = np.ptp(values[:, :n_rows], axis=1) > 0
            if is_sum.any() or (is_mean & varies).sum() > varies.sum() / 2:
                return True
        if not is_whole and (abs(totals) > abs(values[:, :-1].sum(axis=1))).any():
            return True
    return False


def _complete(block: Cells) -> Cells:
    if block.short and (short := block.short.keys() & set(block.rows.tolist())):
        raise uneven_row(min(short), block.short[min(short)], block.frame.width)
    return block


def _without_margins(blocks: Iterable[Cells]) -> Iterator[Cells]:
    """Leave out the columns that have no name, and nothing in them in the first block."""
    margins = None
    for block in blocks:
        unnamed = [block.frame[name] for name in block.frame.columns if name.startswith(UNNAMED)]
        if margins is None:
            margins = {column.name for column in unnamed if not column.count()}
        for column in unnamed:
            if column.name in margins and column.count():
                row = block.rows[column.is_not_null().arg_max()]
                raise InputError(f"row {row} has a value in a column that has no name. Name it.")
        kept = [name for name in block.frame.columns if name not in margins]
        yield replace(block, frame=block.frame[kept], lines=None, place=None) if margins else block

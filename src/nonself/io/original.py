"""What an output can copy from the table that it repeats, or read from it again.

Spelling the input's cells again would take longer than scoring them.
"""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from nonself.io.cells import Cells, stack
from nonself.io.endings import separator_of
from nonself.io.formulas import may_need_shield, shield
from nonself.io.marks import Lines
from nonself.io.places import Place
from nonself.io.regular import count_outside_text
from nonself.io.request import OnBlock
from nonself.io.stored import Stored

Text = bytes | memoryview

_BLOCKS_AHEAD = 12  # more than are ever between the reader and the writer


class Rows(NamedTuple):
    """A batch to write. Of the columns in `names`, `frame` lacks those that `lines` hold.

    Attributes
    ----------
    place : where the input has the `lines`
    again : the input, if it can give the first columns of the whole table once more
    """

    names: list[str]
    frame: pl.DataFrame
    lines: Text = b""
    place: Place | None = None
    again: Stored | None = None


Write = Callable[[Rows], None]


class Original:
    """Goes between the reader of a table, and the writer of all its rows with more columns."""

    def __init__(self) -> None:
        self._separator: str | None = None
        self._blocks: deque[tuple[int, int, bytes, Place | None]] = deque()
        self._again: Stored | None = None
        self._n_rows = 0

    def start(self, output: Path) -> None:
        """Call this before the first of `rows`. Only lines that are read after it are copied."""
        self._separator, self._n_rows = separator_of(output), 0
        self._blocks = deque(maxlen=_BLOCKS_AHEAD)

    @property
    def on_block(self) -> OnBlock | None:
        """For the reader, if its lines are wanted."""
        return self._offer if self._separator else None

    def on_again(self, again: Stored) -> None:
        self._again = again

    def _offer(self, first: int, block: Cells, frame: pl.DataFrame) -> None:
        """Hear of the `frame` that was made of `block`, and starts at the row `first`."""
        if block.lines:
            lines, parsed = block.lines
            if lines.separator == self._separator and _is_plain(lines, parsed, frame):
                self._blocks.append((first, frame.height, lines.text, block.place))

    def rows(self, frame: pl.DataFrame, scored: pl.DataFrame) -> Rows:
        """The next batch, where `scored` is the `frame` that was read and then more columns."""
        names, first = scored.columns, self._n_rows
        self._n_rows += frame.height
        texts, end = [], first  # a batch may be several blocks
        while self._blocks and self._blocks[0][0] <= end:
            start, n_rows, text, place = self._blocks.popleft()
            if start == end:
                texts.append(text)
                end += n_rows
            if texts and end == self._n_rows:
                place = None if texts[1:] else place
                return Rows(names, scored[:, frame.width :], b"".join(texts), place)
            if end > self._n_rows:
                break
        return Rows(names, scored, again=self._again)


def _is_plain(lines: Lines, parsed: pl.DataFrame, frame: pl.DataFrame) -> bool:
    """Whether the lines say what `frame` does to any reader, and hold no formula."""
    if count_outside_text(lines.separator, lines, parsed) != frame.height * (frame.width - 1):
        return False
    pairs = list(zip(parsed.iter_columns(), frame.iter_columns(), strict=True))
    texts = [pair for pair in pairs if pair[1].dtype == pl.String]
    numbers = [pair for pair in pairs if pair[1].dtype != pl.String]
    return (
        not lines.is_padded()
        and _are_plain_numbers(lines, parsed, numbers)
        and _are_plain_texts(lines, texts, parsed.width)
    )


def _are_plain_numbers(
    lines: Lines, parsed: pl.DataFrame, pairs: list[tuple[pl.Series, pl.Series]]
) -> bool:
    """No "$5", "n/a" or "+inf". Each pair is a column as it was parsed and as it was understood."""
    n_empty = sum(column.null_count() for column in parsed.iter_columns())
    if n_empty and n_empty != lines.count_empty_cells():
        return False
    if b"f" in lines.marks.lower() and any(column.is_infinite().any() for _, column in pairs):
        return False
    return all(
        cells.cast(column.dtype, strict=False).equals(column) and cells.count() == column.count()
        for cells, column in pairs
        if cells.dtype == pl.String
    )


def _are_plain_texts(lines: Lines, pairs: list[tuple[pl.Series, pl.Series]], width: int) -> bool:
    if any(cells.dtype != pl.String for cells, _ in pairs):
        return False
    if not pairs:
        return True
    is_mostly_text = 2 * len(pairs) > width  # or a look at the lines would save nothing
    if is_mostly_text and not (
        lines.may_be_untidy() or may_need_shield(lines.text, lines.separator)
    ):
        return True
    written, meant = (stack(side) for side in zip(*pairs, strict=True))
    return written.equals(pl.select(shield(pl.lit(meant))).to_series())

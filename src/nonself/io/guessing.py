"""Type a long table's blocks before all of it has been surveyed, and check that afterwards."""

from dataclasses import replace

import polars as pl

from nonself.checks.errors import InputError
from nonself.io.cells import Cells
from nonself.io.kinds import Kinds

_DOUBTFUL_CELLS = 1_000_000


class Guess:
    """The types that `kinds` would give now. It goes on with its survey meanwhile."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds, self._early = kinds, kinds.silent_copy()
        self._doubtful: list[tuple[Cells, pl.DataFrame]] = []
        self._n_cells, self._is_given_up = 0, False

    def convert(self, block: Cells) -> pl.DataFrame | None:
        """None once the guess is known to be wrong, or would cost too much to check."""
        # What a numeral such as 1,234 means can still change. The first block shows the types.
        is_doubtful = not self._doubtful or self._early.has_numerals(block)
        self._n_cells += is_doubtful * len(block) * block.frame.width
        self._is_given_up |= self._n_cells > _DOUBTFUL_CELLS or not self._early.can_convert(block)
        if self._is_given_up:
            return None
        try:
            frame = self._early.convert(block)
        except InputError, pl.exceptions.PolarsError:
            self._is_given_up = True
            return None
        self._doubtful += [(replace(block, unparsed=None), frame)] * is_doubtful
        return frame

    def holds(self) -> bool:
        """After the survey: whether every block was given, just as `kinds` would now give it."""
        if self._is_given_up or not all(self._kinds.can_convert(b) for b, _ in self._doubtful):
            return False
        pairs = ((self._kinds.convert(block), frame) for block, frame in self._doubtful)
        try:
            return all(right.schema == got.schema and right.equals(got) for right, got in pairs)
        except InputError:  # the second pass meets it too, and names the file
            return False

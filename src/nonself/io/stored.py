"""A Parquet table as it is stored, for an output to repeat."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import polars as pl

from nonself.io.places import changed, stamp
from nonself.io.regrouping import Regrouped

Read = Callable[[Sequence[str]], Iterator[tuple[Path, pl.DataFrame]]]


class Stored:
    """The files at `paths`, which are refused once they are no longer as they are now.

    `read` gives batches of some of the columns in `schema`, each with its file.
    """

    def __init__(self, paths: list[Path], schema: pl.Schema, read: Read) -> None:
        self.paths, self.schema, self._read = paths, schema, read
        self._stamps = {path: stamp(path) for path in paths}

    def check(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if stamp(path) != self._stamps[path]:
                raise changed(path)

    def open(self, path: Path) -> IO[bytes]:
        self.check([path])
        return path.open("rb")

    def names_in(self, output: Sequence[str]) -> dict[str, str]:
        """For each name that an output starts with, this table's own for that column."""
        return dict(zip(output, self.schema, strict=False))

    def before(self, names: Mapping[str, str]) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """A function that puts the next rows of some of `names_in` before each frame."""
        repeated = Regrouped(self._frames([*names.values()]))

        def join(frame: pl.DataFrame) -> pl.DataFrame:
            own = repeated.take(frame.height)
            own.columns = [*names]
            return own.hstack(frame)

        return join if names else lambda frame: frame

    def _frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        self.check(self.paths)
        for path, frame in self._read(columns):
            self.check([path])
            yield frame

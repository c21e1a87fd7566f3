"""Cut a stream of frames anew."""

from collections.abc import Iterator

import polars as pl


class Regrouped:
    """The rows of `frames`, in batches of any size. No frame is drawn before it is needed."""

    def __init__(self, frames: Iterator[pl.DataFrame]) -> None:
        self._frames = frames
        self._rest: pl.DataFrame | None = None

    def take(self, n_rows: int) -> pl.DataFrame:
        rest = next(self._frames) if self._rest is None else self._rest
        while rest.height < n_rows:
            rest = rest.vstack(next(self._frames))
        self._rest = rest[n_rows:]
        return rest[:n_rows]

"""A fitted idea of normal, with the rows that are kept to recalibrate it and to renew it."""

import numpy as np

from nonself.data.placeholders import blank_placeholders
from nonself.detectors.immune.evidence import Evidence
from nonself.detectors.immune.portrait import Portrait
from nonself.persist.archive import Saved, Storable, require


class Reference(Storable):
    """What `learning.learn` gives.

    Attributes
    ----------
    placeholders : for each column, two numbers that stand for an empty cell, or NaN
    rows : the values of the held-out rows and of the cells, in the order in which they came
    held_out, scores : the positions in `rows` of those that were scored unseen, and their scores
    cell_rows : each cell's position in `rows`
    ages : for each of `rows`, how many rows have been absorbed since it came
    idle : the same since it last matched one, which only a cell can do
    """

    _saved = Saved(
        "reference",
        "portrait evidence placeholders rows held_out scores cell_rows ages idle",
    )

    def __init__(
        self,
        portrait: Portrait,
        evidence: Evidence,
        placeholders: np.ndarray,
        values: np.ndarray,
        held_out: np.ndarray,
        scores: np.ndarray,
        clocks: np.ndarray | None,
    ) -> None:
        kept = np.union1d(held_out, portrait._cell_rows)
        self.portrait, self.evidence, self.placeholders = portrait, evidence, placeholders
        self.rows, self.scores = values[kept], scores
        self.held_out = kept.searchsorted(held_out)
        self.cell_rows = kept.searchsorted(portrait._cell_rows)
        self.ages, self.idle = np.zeros((2, len(kept)), int) if clocks is None else clocks[:, kept]
        self._rebuild()

    @property
    def held_out_values(self) -> np.ndarray:
        return self.rows[self.held_out]

    @property
    def cell_values(self) -> np.ndarray:
        return self.rows[self.cell_rows]

    def read(self, values: np.ndarray) -> np.ndarray:
        """`values` as the portrait takes them: with an empty cell for each placeholder."""
        return blank_placeholders(values, self.placeholders) if self._has_placeholders else values

    def score(self, values: np.ndarray) -> np.ndarray:
        """About 1 for an ordinary row, and growing with the evidence against it."""
        return self.evidence.score(self.portrait, self.read(values))

    def points(self, values: np.ndarray) -> np.ndarray:
        return self.portrait.points(self.read(values))

    def _rebuild(self) -> None:
        self._has_placeholders = not np.isnan(self.placeholders).all()

    def _check_state(self) -> None:
        n_rows, width = self.rows.shape
        require(type(self.portrait) is Portrait and type(self.evidence) is Evidence, "parts")
        widths = [len(curves.knots) for curves in self.evidence.columns]
        require({*widths, len(self.portrait.marginals.ends)} == {width}, "columns")
        require(self.placeholders.shape == (width, 2), "placeholders")
        require(self.rows.dtype == np.float64 and self.rows.flags.c_contiguous, "remembered rows")
        require(self.held_out_values.shape == (len(self.scores), width), "held-out rows")
        require(self.scores.ndim == 1 and len(self.scores), "held-out rows")
        require(self.ages.shape == self.idle.shape == (n_rows,), "ages")
        require(self.cell_values.shape == (len(self.portrait.repertoire.cells), width), "cells")

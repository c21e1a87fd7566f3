"""The outcomes in a table that is being rated, batch by batch."""

import numpy as np
import polars as pl

from nonself.data.labels import label_key
from nonself.distress.models.failure_dates import years_to_failure
from nonself.distress.models.labels import label_codes, reads_as_failure
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.statements.statements import Statements


class Outcomes:
    """Reads the `column`, if there is one, by its usual words or by those that a model learned."""

    def __init__(self, column: str | None, model: RiskModel | None = None) -> None:
        self._column, self._learned, self.notes = column, dict[str, bool](), list[str]()
        if model is not None:
            labels = enumerate(model.classes_.tolist())
            self._learned = {label_key(label): at == model.failed_class_ for at, label in labels}

    def read(self, statements: Statements) -> tuple[pl.Series, pl.Series]:
        """Whether each row's firm failed, and whether the row is a failure. Null is not known."""
        if self._column is None:
            unknown = pl.repeat(None, statements.n_rows, dtype=pl.Boolean, eager=True)
            return unknown, unknown
        if (dated := years_to_failure(statements, self._column)) is not None:
            ahead, watched = dated
            known = pl.Series((ahead >= 1) & (watched >= 1))
            outcomes = pl.select(pl.when(known).then(pl.Series(ahead == 1))).to_series()
            return pl.Series(np.isfinite(ahead)), outcomes
        classes, codes = label_codes(statements.cells(self._column))
        keys = list(map(label_key, classes.tolist()))
        meanings = [self._learned.get(key, reads_as_failure(key)) for key in keys]
        if None in meanings:
            self.notes = [
                f"Column {self._column!r} has labels such as {keys[meanings.index(None)]!r}, whose "
                "meaning is not known. Those outcomes are taken as not known."
            ]
        outcomes = pl.Series([*meanings, None], dtype=pl.Boolean).gather(codes)
        return outcomes, outcomes

"""The state of a portfolio, gathered from scored batches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nonself.distress.models.labels import label_codes, label_text, within_horizon
from nonself.distress.models.risk_model import WARNING, RiskModel
from nonself.distress.scoring.classic import UNDEFINED
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.ledger import Batch

MOST_LISTED = 1_000

_MOST_MAPPED = 10_000
_MOST_MAPPED_CELLS = 1_000_000


class Portfolio:
    """A firm stands by its latest row, if that is from the table's last year.

    So does one that is a year behind and is not known to have failed.

    With `detailed`, it also keeps 20 bytes of every row, for paths and curves, and a sample of
    the firms' figures, for the map. `label` names the column of outcomes, if there is one.

    Attributes
    ----------
    riskiest : up to `most` current firms, riskiest first: `firm`, `year`, `key` and the results
    n_dropped : firms that failed or stopped reporting earlier
    expected_failures : the sum of the current firms' probabilities
    mapped : the sample: `firm`, `year`, the results and `figures`, a struct
    """

    def __init__(
        self,
        model: RiskModel,
        most: int,
        *,
        detailed: bool = False,
        label: str | None = None,
        ids: Sequence[str] = (),
    ) -> None:
        self.model, self.most, self.detailed, self.label = model, most, detailed, label
        self.n_rows = self.n_firms = self.n_warned = self.n_undefined = self.n_dropped = 0
        self.expected_failures, self.last_year = 0.0, np.nan
        self.riskiest, self.mapped = pl.DataFrame(), pl.DataFrame()
        self._ids, self._rng = ids, np.random.default_rng(0)
        self.notes: list[str] = []
        self._rows: list[pl.DataFrame] = []

    def add(self, batch: Batch, assessed: Mapping[str, np.ndarray]) -> None:
        statements, self.last_year = batch.statements, batch.last_year
        years = np.full(statements.n_rows, np.nan) if statements.years is None else statements.years
        outcomes = self._outcomes(batch)
        may_be_late = ~outcomes.fill_null(False).to_numpy()
        current = batch.latest & ~(years < batch.last_year - may_be_late)
        verdicts = assessed["verdict"][current]
        self.n_firms += len(verdicts)
        self.n_warned += int((verdicts == WARNING).sum())
        self.n_undefined += int((verdicts == UNDEFINED).sum())
        self.n_dropped += int(batch.latest.sum()) - len(verdicts)
        if "probability" in assessed:
            self.expected_failures += float(np.nansum(assessed["probability"][current]))
        keys = np.zeros(len(years), dtype=np.uint64) if batch.keys is None else batch.keys
        rows = pl.DataFrame({"key": keys, "year": years}, nan_to_null=True).cast({"year": pl.Int16})
        rows = rows.with_columns(outcome=outcomes)

        def details(chosen: np.ndarray) -> pl.DataFrame:
            results = [_series(name, cells[chosen]) for name, cells in assessed.items()]
            return rows[chosen].with_columns(*results, firm=self._names(batch, chosen))

        places = np.flatnonzero(current)
        ranked = np.argsort(-assessed["score"][places], kind="stable")[: self.most]
        both = _stack(self.riskiest, details(places[ranked]))
        self.riskiest = both.sort("score", descending=True, nulls_last=True, maintain_order=True)
        self.riskiest = self.riskiest.head(self.most)
        if self.detailed:
            self._rows.append(rows.with_columns(_series("score", assessed["score"])))
            features = self.model.features_
            room = min(_MOST_MAPPED, _MOST_MAPPED_CELLS // len(features.names))
            lots = self._rng.random(len(places))
            drawn = np.sort(lots.argsort()[:room])
            figures = features.table(features.values(statements)[places[drawn]]).to_struct()
            sample = details(places[drawn]).with_columns(figures=figures, lot=lots[drawn])
            self.mapped = _stack(self.mapped, sample).bottom_k(room, by="lot")
        self.n_rows += statements.n_rows

    def _names(self, batch: Batch, chosen: np.ndarray) -> pl.Series:
        """What to call each firm: its own column and the `ids`, or else the number of its row."""
        statements = batch.statements
        columns = [*filter(None, [statements.matched.get(FIRM)]), *self._ids]
        if not columns:
            texts = [f"row {self.n_rows + row + 1}" for row in chosen.tolist()]
            alone = batch.keys is not None and YEAR in statements.matched
            return pl.Series(["the firm"] * len(texts) if alone else texts, dtype=pl.String)
        joined = pl.concat_str(list(dict.fromkeys(columns)), separator=" ", ignore_nulls=True)
        return statements.table[chosen].select(joined).to_series()

    def _outcomes(self, batch: Batch) -> pl.Series:
        """True for a failure, False for a sound row and null where that is not known."""
        if self.label is None:
            return pl.repeat(None, batch.statements.n_rows, dtype=pl.Boolean, eager=True)
        classes, codes = label_codes(batch.statements.cells(self.label))
        learned = list(map(label_text, self.model.classes_.tolist()))
        meanings = {text: at == self.model.failed_class_ for at, text in enumerate(learned)}
        meanings = {"0": False, "1": True, "false": False, "true": True} | meanings
        texts = list(map(label_text, classes.tolist()))
        if strange := [text for text in texts if text not in meanings]:
            self.notes = [
                f"Column {self.label!r} has labels such as {strange[0]!r}, but the model learned "
                f"{learned[0]!r} and {learned[1]!r}. Those outcomes are taken as not known."
            ]
        return pl.Series([*map(meanings.get, texts), None], dtype=pl.Boolean).gather(codes)

    def paths(self) -> dict[int, pl.DataFrame]:
        """For the `key` of each of the riskiest, the `year` and `score` of all its firm's rows."""
        firm = (pl.col("key") - pl.col("year").cast(pl.UInt64)).alias("firm")
        listed = self.riskiest.filter(pl.col("key") != 0).select(firm, latest="key").unique()
        rows = pl.concat(self._rows).with_columns(firm).join(listed, on="firm").sort("year")
        return {key: path for (key,), path in rows.partition_by("latest", as_dict=True).items()}

    def labelled(self) -> tuple[pl.DataFrame, bool]:
        """The scored rows with an outcome, and whether they are surely not those learned from.

        Where the years after the model's last hold both outcomes, only those are given.
        """
        rows = pl.concat(self._rows)
        if self.model.horizon is not None and rows["key"].any():
            years, failed = rows["year"].to_numpy(), rows["outcome"].fill_null(False).to_numpy()
            firms = (rows["key"] - rows["year"].cast(pl.UInt64)).fill_null(0).to_numpy()
            marked = pl.Series(within_horizon(firms, years, failed, self.model.horizon))
            rows = rows.with_columns(outcome=pl.when(rows["outcome"].is_not_null()).then(marked))
        rows = rows.drop_nulls(["outcome", "score"])
        later = rows.filter(pl.col("year") > pl.lit(self.model.last_year_, pl.Int16))
        return (later, True) if later["outcome"].n_unique() == 2 else (rows, False)


def _series(name: str, cells: Any) -> pl.Series:
    if cells.dtype == object:
        return pl.Series(name, cells.tolist(), dtype=pl.String)
    return pl.Series(name, cells, nan_to_null=True)


def _stack(kept: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([kept, more]) if kept.width else more

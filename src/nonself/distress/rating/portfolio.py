"""The state of a portfolio, gathered from rated batches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nonself.base.reasons import Reasons
from nonself.distress.models.labels import (
    marks_whole_firms,
    years_to_last,
)
from nonself.distress.models.risk_model import WARNING
from nonself.distress.models.term_structure import is_yearly
from nonself.distress.rating.outcomes import Outcomes
from nonself.distress.rating.questions import Questions
from nonself.distress.rating.register import CURRENT, Register, identify, present_year, standing
from nonself.distress.rating.table import result_series
from nonself.distress.scoring.classic import UNDEFINED
from nonself.distress.statements.ledger import Batch
from nonself.distress.statements.statements import Statements

_MOST_MAPPED = 10_000
_MOST_MAPPED_CELLS = 1_000_000
_SUMMED = (
    *("probability", "what_if_probability", "exposure", "expected_loss", "what_if_expected_loss"),
)
_GROUPED = (
    "year",
    "failed",
    "verdict",
    "grade",
    "what_if_grade",
    "model",
    "is_outside",
    "has_gaps",
)


class Portfolio:
    """A firm stands by its latest row, unless it has failed or has stopped reporting.

    With a `register`, it also keeps 20 bytes of every row, for the curves, and a sample of the
    firms' figures, for the map. `label` names the column of outcomes, if there is one.

    Attributes
    ----------
    statements : the first batch, which shows how the table was read
    notes : what the reader should know of the table, from every batch
    """

    statements: Statements

    def __init__(
        self,
        questions: Questions,
        most: int,
        *,
        register: Register | None = None,
        label: str | None = None,
        ids: Sequence[str] = (),
    ) -> None:
        self.questions, self.model, self.register = questions, questions.model, register
        self.n_rows, self.notes = 0, dict[str, None]()
        self._most, self._outcomes, self.ids = most, Outcomes(label, self.model), ids
        self._years, self._rng = Counter[int](), np.random.default_rng(0)
        self._riskiest = self._mapped = self._groups = pl.DataFrame()
        self._scored: list[pl.DataFrame] = []

    def add(self, batch: Batch, results: Mapping[str, np.ndarray]) -> None:
        statements = batch.statements
        if not self.n_rows:
            self.statements = statements
        self.notes |= dict.fromkeys(statements.all_notes())
        failed, outcomes = self._outcomes.read(statements)
        rows = identify(batch, self.n_rows, self.ids, failed)
        self._years.update(dict(rows["year"].drop_nulls().value_counts().rows()))
        self.n_rows += statements.n_rows
        if (exposures := self.questions.exposures(statements)) is not None:
            results = {**results, "exposure": exposures}
        rows = rows.with_columns(
            result_series(*pair)
            for pair in results.items()
            if pair[0] not in ("reasons", "sources")
        )
        places = np.flatnonzero(batch.latest)
        latest = rows[places]
        self._groups = _stack(self._groups, _summed(latest))
        # Which years are current is known only at the end, so the riskiest of each are kept.
        rank = (
            pl.col("score")
            .fill_null(0)
            .rank("ordinal", descending=True)
            .over("year", "failed", pl.col("score").is_null())
        )
        leaders = places[latest.select(rank <= self._most).to_series().to_numpy()]
        listed = rows[leaders].with_columns(reasons=_parts(results["reasons"][leaders]))
        self._riskiest = _stack(self._riskiest, listed).filter(rank <= self._most)
        if self.register is not None:
            self._scored.append(
                rows.select(
                    "group", "year", "score", outcome=outcomes, warned=pl.col("verdict") == WARNING
                )
            )
            reasons = _parts(np.where(batch.latest, results["reasons"], ""))
            self.register.add(batch, rows.with_columns(risk="score", reasons=reasons))
            self._draw(statements, rows.with_columns(reasons=reasons), places)

    def _draw(self, statements: Statements, rows: pl.DataFrame, places: np.ndarray) -> None:
        features = self.model.features_
        room = min(_MOST_MAPPED, _MOST_MAPPED_CELLS // len(features.names))
        lots = self._rng.random(len(places))
        drawn = np.sort(lots.argsort()[:room])
        values = pl.Series(np.ascontiguousarray(features.values(statements)[places[drawn]]))
        sample = rows[places[drawn]].with_columns(values=values, lot=lots[drawn])
        if len(drawn):
            self._mapped = _stack(self._mapped, sample).sort("lot").head(room)

    @property
    def present_year(self) -> int | None:
        return present_year(self._years)

    def _current(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(standing(self.present_year) == CURRENT) if rows.width else rows

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The current firms in groups that are rated alike: their number `n`, and their sums."""
        return self._current(self._groups)

    def count(self, *conditions: Any, **values: Any) -> int:
        """How many current firms have these results."""
        return int(self.groups.filter(True, *conditions, **values)["n"].sum())

    def total(self, name: str) -> float | None:
        """The sum of a result over the current firms, if they have it."""
        return float(self.groups[name].sum()) if name in self.groups.columns else None

    def counts(self) -> dict[str, int]:
        """`dropped` are the firms that failed or stopped reporting earlier."""
        return {
            "rows": self.n_rows,
            "firms": self.count(),
            "warned": self.count(verdict=WARNING),
            "undefined": self.count(verdict=UNDEFINED),
            "dropped": int(self._groups["n"].sum()) - self.count(),
        }

    def facts(self) -> list[tuple[str, str]]:
        """The summary, as headings with their words."""
        counts, model = self.counts(), self.model
        dropped = f" ({counts['dropped']:,} more failed or stopped reporting earlier)"
        lines = [("Rated by", model.describe_origin())]
        if "model" in self.groups.columns:
            used = self.groups.filter(pl.col("model") != "").group_by("model").agg(pl.sum("n"))
            lines += [
                ("", f"{name}: {count:,} firm(s)") for name, count in used.sort("model").rows()
            ]
        lines += [
            ("Current firms", f"{counts['firms']:,}{dropped if counts['dropped'] else ''}"),
            ("Warnings", f"{counts['warned']:,}"),
            ("Warns at", model.describe_threshold()),
        ]
        if counts["undefined"]:
            lines.append(("Not judged", f"{counts['undefined']:,}, for lack of figures"))
        if (expected := self.total("probability")) is not None:
            rate = f"at a base rate of {100 * model.rate_in_force:.2g}%"
            lines.append(("Failures expected", f"{expected:,.2f}, {rate}"))
        if (loss := self.total("expected_loss")) is not None:
            basis = self.questions.describe_loss(self.statements)
            lines.append(
                ("Expected loss", f"{loss:,.2f} of {self.total('exposure'):,.2f}, {basis}")
            )
        return lines + self._what_if()

    def _what_if(self) -> list[tuple[str, str]]:
        if not self.questions.changes:
            return []
        worse, better = (
            self.count(sign * (pl.col("what_if_grade") - pl.col("grade")) > 0) for sign in (1, -1)
        )
        words = f"{worse:,} firm(s) get a worse grade and {better:,} a better one"
        if n_lacking := self.count(
            pl.col("what_if_grade").is_null() & pl.col("grade").is_not_null()
        ):
            words += f"; {n_lacking:,} lack an item to change"
        words += f"; {self.total('what_if_probability'):,.2f} failures expected"
        if (loss := self.total("what_if_expected_loss")) is not None:
            words += f"; expected loss {loss:,.2f}"
        return [("What if", self.questions.describe_what_if()), ("", words)]

    def cautions(self) -> list[str]:
        """Sentences on the table, and on the current firms whose rating needs care."""
        lines = []
        if n_short := self.count("has_gaps"):
            lines.append(
                f"{n_short:,} of the current firms lack some figures, and are rated without them. "
                "Their `notes` say which."
            )
        if n_outside := self.count("is_outside"):
            lines.append(
                f"{n_outside:,} of the current firms lie outside the model's scope, so their "
                "ratings may mean little. Their `scope` says why."
            )
        return [*lines, *self.model.notes_, *self._outcomes.notes, *self.notes]

    @property
    def riskiest(self) -> pl.DataFrame:
        """Up to `most` current firms that were judged, riskiest first."""
        rows = (
            self._current(self._riskiest)
            .drop_nulls("score")
            .sort("score", descending=True, maintain_order=True)
        )
        return rows.head(self._most).drop("group", "latest", "failed")

    @property
    def unjudged(self) -> pl.DataFrame:
        """Up to `most` current firms that could not be judged, with why."""
        rows = self._current(self._riskiest).filter(verdict=UNDEFINED).head(self._most)
        return rows.select("firm", "year", pl.col("reasons").list.join("; "))

    @property
    def mapped(self) -> pl.DataFrame:
        """A sample of the current firms, with the model's columns in `values`."""
        return self._current(self._mapped)

    def labelled(self) -> tuple[pl.DataFrame, bool]:
        """The scored rows with an outcome, and whether they are surely not those learned from.

        Where the years after the model's last hold both outcomes, only those are given.
        """
        rows = pl.concat(self._scored)
        years, failed = rows["year"].to_numpy(), rows["outcome"].fill_null(False).to_numpy()
        groups = np.unique(rows["group"], return_inverse=True)[1]
        # A table that marks every year of a failed firm is held to the model's own horizon.
        horizon = self.model.horizon or (
            marks_whole_firms(groups, failed) and is_yearly(self.model.hazards_)
        )
        if horizon and self._years:
            ahead = years_to_last(groups + 1, years, failed)
            marked = pl.Series((ahead >= 1) & (ahead <= horizon))
            rows = rows.with_columns(outcome=pl.when(rows["outcome"].is_not_null()).then(marked))
        rows = rows.drop_nulls(["outcome", "score"])
        later = rows.filter(pl.col("year") > pl.lit(self.model.last_year_, pl.Int16))
        return (later, True) if later["outcome"].n_unique() == 2 else (rows, False)


def _summed(latest: pl.DataFrame) -> pl.DataFrame:
    outside = pl.col("scope") != "" if "scope" in latest.columns else pl.lit(False)
    latest = latest.with_columns(is_outside=outside, has_gaps=pl.col("notes") != "")
    keys, sums = (
        [name for name in names if name in latest.columns] for names in (_GROUPED, _SUMMED)
    )
    return latest.group_by(keys, maintain_order=True).agg(pl.col(sums).sum(), n=pl.len())


def _parts(reasons: np.ndarray) -> pl.Series:
    """Each row's reasons as a list of texts."""
    texts = [
        list(map(str, one.parts)) if isinstance(one, Reasons) else [one] * bool(one)
        for one in reasons
    ]
    return pl.Series(texts, dtype=pl.List(pl.String))


def _stack(kept: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([kept, more]) if kept.width else more

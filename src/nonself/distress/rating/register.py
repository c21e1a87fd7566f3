"""Every firm's years, kept for a page on which any firm can be looked up."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.distress.scoring.classic import SCORES, WITHHELD, PriceIndex, score_columns
from nonself.distress.statements.formulas import looks_back
from nonself.distress.statements.items import FIRM
from nonself.distress.statements.ledger import Batch
from nonself.distress.statements.results import polars_columns
from nonself.distress.statements.statements import Statements

MOST_ROWS = 200_000  # about 40 MB of page
SHOWN_RATIOS = (
    *("liabilities_to_assets", "market_value_to_liabilities", "interest_cover"),
    *("funds_to_liabilities", "current_ratio", "quick_ratio", "working_capital_to_assets"),
    *("return_on_assets", "ebit_to_assets", "gross_margin", "retained_earnings_to_assets"),
    "asset_turnover",
)
ZONES = ("safe", "grey", "distress")
CURRENT, STALE, FAILED = "current", "stale", "failed"

_THIN_YEAR = 0.2  # of a usual year's rows: early filers, or a slip of the hand


def identify(batch: Batch, before: int, ids: Sequence[str], failed: pl.Series) -> pl.DataFrame:
    """Each row's `row` in the table, `firm`, `year`, `group` of its firm, `latest` and `failed`.

    `before` counts the rows of earlier batches.
    """
    statements = batch.statements
    rows = np.arange(statements.n_rows, dtype=np.uint64) + before + 1
    years = np.full(len(rows), np.nan) if statements.years is None else statements.years
    groups = rows
    if batch.keys is not None:
        firms = statements.firms if FIRM in statements.matched else None
        groups = np.zeros_like(rows) if firms is None else np.where(firms, firms, rows)
    frame = pl.DataFrame({"row": rows, "year": years, "group": groups}, nan_to_null=True)
    numbered = "row " + frame["row"].cast(pl.String)
    if columns := list(dict.fromkeys([*filter(None, [statements.matched.get(FIRM)]), *ids])):
        joined = pl.concat_str(columns, separator=" ", ignore_nulls=True).replace("", None)
        names = statements.table.select(joined).to_series().fill_null(numbered)
    else:
        names = (
            numbered if batch.keys is None else pl.Series(["the firm"] * len(rows), dtype=pl.String)
        )
    year = pl.col("year").cast(pl.Int16)
    return frame.with_columns(year, firm=names, latest=batch.latest, failed=failed)


def how_read(statements: Statements, others: str = "Not matched") -> list[tuple[str, str]]:
    """The statements' account without its notes, which are shown apart."""
    return list(
        takewhile(lambda pair: pair[0] not in ("Note", "Checks"), statements.account(others))
    )


def present_year(counts: Mapping[int, int]) -> int | None:
    """The table's last year that has more than a few of the `counts` of rows."""
    years = sorted(counts)
    if not years:
        return None
    totals = np.cumsum([counts[year] for year in years])
    usual = counts[years[totals.searchsorted(totals[-1] / 2)]]
    return max(year for year in years if counts[year] >= _THIN_YEAR * usual)


def standing(present: int | None) -> pl.Expr:
    """A firm is current by a row of the `present` year, or of the one before if it is only late.

    A failure of the present year is still ahead, so that firm stays on the watch list.
    """
    behind = (pl.lit(present, pl.Int16) - pl.col("year")).fill_null(0)
    return (
        pl.when(pl.col("failed").fill_null(False) & (behind > 0))
        .then(pl.lit(FAILED))
        .when(behind > 1)
        .then(pl.lit(STALE))
        .otherwise(pl.lit(CURRENT))
    )


class Register:
    """Rows with their ratios and classic scores, and whatever else is given for them.

    Past `MOST_ROWS` it keeps each firm's last year alone, and then the riskiest of those.

    Attributes
    ----------
    rows : what `identify` gives, `risk`, each score with its `_zone`, and the ratios
    is_whole : whether no row was dropped
    """

    def __init__(self, unit: float | None = None, price_index: PriceIndex = None) -> None:
        self.rows, self.is_whole, self._dollars = pl.DataFrame(), True, (unit, price_index)

    @staticmethod
    def remembered() -> set[str]:
        """The figures whose earlier years the classic scores need."""
        return {"price_index"}.union(
            *(looks_back(name) for one in SCORES.values() for name in one.weights)
        )

    def add(self, batch: Batch, rows: pl.DataFrame) -> None:
        """`rows` come from `identify`. Without a column `risk`, Altman's Z'' ranks them."""
        statements = batch.statements
        figures = {name: np.array(statements[name]) for name in SHOWN_RATIOS}
        rows = rows.hstack(pl.DataFrame(figures, nan_to_null=True)).hstack(self._scores(statements))
        if "risk" not in rows.columns:
            rows = rows.with_columns(risk=-pl.col("altman_z_double_prime"))
        self.rows = pl.concat([self.rows, rows]) if self.rows.width else rows
        if self.rows.height > MOST_ROWS or not self.is_whole:
            latest = self.rows.filter("latest")
            latest = latest.sort("risk", descending=True, nulls_last=True, maintain_order=True)
            self.rows, self.is_whole = latest.head(MOST_ROWS), False

    def _scores(self, statements: Statements) -> pl.DataFrame:
        try:
            found = polars_columns(score_columns(statements, *self._dollars))
        except InputError:  # a table of the user's own columns has no classic score
            return pl.DataFrame()
        zones = {name: pl.col(f"{name}_zone") for name in SCORES}
        return pl.DataFrame(found).select(
            *(pl.when(zone != WITHHELD).then(name) for name, zone in zones.items()),
            *(zone.cast(pl.Enum(ZONES), strict=False) for zone in zones.values()),
        )

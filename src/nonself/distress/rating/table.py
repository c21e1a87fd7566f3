"""A probability of failure for each firm and year, from the statements alone."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.rating.questions import Questions
from nonself.distress.rating.reference_model import ReferenceModel
from nonself.distress.scoring.ratio_table import audit_columns
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.results import Worded
from nonself.distress.statements.statements import Statements

_FIRST = (
    *("probability", "p_value", "probability_1y", "probability_2y", "probability_3y", "grade"),
    *("verdict", "last_year_probability", "change", "reasons"),
)


def rate(
    statements: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    model: RiskModel | None = None,
    base_rate: float | None = None,
    cost: float | None = None,
    what_if: str | Mapping[str, float] | None = None,
    exposure: str | None = None,
    lgd: float | str | None = None,
    decimal: str | None = None,
    verbose: bool = True,
    **options: Any,
) -> pl.DataFrame:
    """Rate each firm and year. No failures are needed, and one firm is enough.

    Parameters
    ----------
    statements, mapping, decimal, verbose, options : as for `ratios`
    model : a fitted `EarlyWarning` or `RefittedScore`, in place of the reference model
    base_rate, cost : as for `EarlyWarning`
    what_if : changes to items: "sales -20%, interest +30%", or `{"sales": -0.2}`
    exposure : the column of amounts at risk, if it is not named like "exposure"
    lgd : the share of the exposure that a failure loses, or a column of them. 45% by default.

    Returns
    -------
    A Polars frame: `firm`, `year`, the `probability` of failing within a year and within 2 and 3,
    the `grade`, the `verdict`, the `change` since the year before, and the `reasons`.
    """
    model = with_goal(model or ReferenceModel(), base_rate, cost)
    questions = Questions(model, what_if, exposure, lgd)
    if not isinstance(statements, Statements):
        learned = model.features_.mapping
        statements = Statements(statements, mapping, decimal=decimal, learned=learned, **options)
    results = rate_rows(statements, questions)
    if verbose:
        statements.print_account()
        print(f"{'Rated by':<13}{model.describe_origin()}")
    return rated_frame(statements, results)


def with_goal(model: RiskModel, base_rate: float | None, cost: float | None) -> RiskModel:
    """A copy of `model` with another base rate or cost, where one is given."""
    model = copy.copy(model)
    if cost is not None and (model.max_false_alarm_rate or model.max_missed_rate):
        raise InputError("This model was fitted to hold an error rate, so a cost does not apply.")
    model.base_rate = model.base_rate if base_rate is None else base_rate
    model.cost = model.cost if cost is None else cost
    model.describe_threshold()  # refuses what cannot be used, before any long work
    return model


def rate_rows(statements: Statements, questions: Questions) -> dict[str, np.ndarray]:
    """The results for a whole table, with reasons for every row and the change over the year."""
    results = questions.answer(statements, explained=True)
    if "probability" in results:
        now, history = results["probability"], statements.history
        before = np.append(now, np.nan)[
            np.full(len(now), -1) if history is None else history.previous
        ]
        results |= {"last_year_probability": before, "change": now - before}
    results |= audit(statements)
    return {name: results[name] for name in (*_FIRST, *results) if name in results}


def audit(statements: Statements) -> dict[str, np.ndarray]:
    """What the checks found, and where the items are from."""
    found = audit_columns(statements).items()
    return {name: cells.array() for name, cells in found if isinstance(cells, Worded)}


def rated_frame(statements: Statements, results: Mapping[str, np.ndarray]) -> pl.DataFrame:
    firms = [None] * statements.n_rows
    if FIRM in statements.matched:
        firms = statements.cells(statements.matched[FIRM]).to_polars()
    years = np.full(statements.n_rows, np.nan) if statements.years is None else statements.years
    named = pl.Series(FIRM, firms, pl.String if isinstance(firms, list) else None)
    columns = [result_series(name, cells) for name, cells in results.items()]
    return pl.DataFrame([named, result_series(YEAR, years).cast(pl.Int64), *columns])


def result_series(name: str, cells: np.ndarray) -> pl.Series:
    if cells.dtype == object:
        return pl.Series(name, cells.tolist(), dtype=pl.Int64 if "grade" in name else pl.String)
    return pl.Series(name, cells, nan_to_null=True)

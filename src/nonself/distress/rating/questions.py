"""What can be asked of any model beside its rating: a what-if, and the expected loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount
from nonself.data.columns import locate_columns
from nonself.data.schema import Schema
from nonself.distress.models.features import EXPOSURE, LOSS_SHARE, column_named
from nonself.distress.models.grades import grade
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.rating.what_if import apply_changes, read_changes
from nonself.distress.statements.statements import Statements

USUAL_LOSS_SHARE = 0.45  # Basel II's foundation figure for senior unsecured claims


class Questions:
    """Gives a model's results for some statements, with the columns that these settings add.

    Parameters
    ----------
    what_if : changes to items, as `read_changes` takes them
    exposure : the column of amounts at risk, if it is not named like "exposure"
    lgd : the share of the exposure that a failure loses, or its column if not named like "LGD"
    """

    def __init__(
        self,
        model: RiskModel,
        what_if: str | Mapping[str, float] | None = None,
        exposure: str | None = None,
        lgd: float | str | None = None,
    ) -> None:
        if (what_if or exposure or lgd) and not model.model_.gives_probability:
            raise InputError(
                "A what-if or an expected loss needs a model that gives probabilities."
            )
        self.model, self.exposure = model, exposure
        self.lgd = lgd if lgd is None or isinstance(lgd, str) else check_amount("lgd", lgd, 1)
        self.changes = read_changes(what_if) if what_if else []

    def answer(self, statements: Statements, explained: Any = False) -> dict[str, np.ndarray]:
        model = self.model
        results = model.assess_rows(model.read(statements), explained)
        cases = {"": results["score"]}
        if self.changes:
            changed, lacking = apply_changes(statements, self.changes)
            evidence = model.judge(model.features_.values(changed))
            cases["what_if_"] = evidence = np.where(lacking, np.nan, evidence)
            results["what_if_probability"] = model.chance(evidence)
            results["what_if_grade"] = grade(model.yearly_chance(evidence))
        if (
            model.model_.gives_probability
            and (loss := self._loss_on_failure(statements)) is not None
        ):
            for prefix, evidence in cases.items():
                results[f"{prefix}expected_loss"] = model.yearly_chance(evidence) * loss
        return results

    def describe_what_if(self) -> str:
        return ", ".join(map(str, self.changes))

    def describe_loss(self, statements: Statements) -> str:
        column, share = self._columns(statements)
        lost = f"column {share!r}" if isinstance(share, str) else f"{100 * share:g}%"
        return f"within a year, on column {column!r}, with a loss on failure of {lost}"

    def exposures(self, statements: Statements) -> np.ndarray | None:
        column = self._columns(statements)[0]
        return None if column is None else _amounts(statements, column)

    def other_columns(self, statements: Statements) -> list[str]:
        """The columns that the answers need, beside those of items and ratios."""
        own = [name for name in self._columns(statements) if isinstance(name, str)]
        return [*own, *self.model.other_columns(statements)]

    def _columns(self, statements: Statements) -> tuple[str | None, str | float]:
        share = self.lgd if self.lgd is not None else column_named(statements, LOSS_SHARE)
        exposure = self.exposure or column_named(statements, EXPOSURE)
        return exposure, USUAL_LOSS_SHARE if share is None else share

    def _loss_on_failure(self, statements: Statements) -> np.ndarray | None:
        exposures, share = self.exposures(statements), self._columns(statements)[1]
        if exposures is None:
            if self.lgd is not None:
                raise InputError(
                    "A loss on failure needs exposures: name their column (--exposure)."
                )
            return None
        if not isinstance(share, str):
            return exposures * share
        if ((shares := _amounts(statements, share)) > 1).any():
            raise InputError(f"Column {share!r} must hold shares: write 0.45 or 45%, not 45.")
        return exposures * np.nan_to_num(shares, nan=USUAL_LOSS_SHARE)


def _amounts(statements: Statements, column: str) -> np.ndarray:
    names = statements.columns.names or []
    name = names[locate_columns([column], names)[0]]
    if not statements.n_rows:
        return np.zeros(0)
    table = statements.cells(name).to_frame().to_native()
    amounts = Schema(table, roles={name: "number"}).read(table)[:, 0]
    if (amounts < 0).any():
        raise InputError(f"Column {name!r} is negative in row {np.argmax(amounts < 0) + 1}.")
    return amounts

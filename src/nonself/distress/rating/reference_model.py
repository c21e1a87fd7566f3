"""The model that needs no training, and the firms that lie outside its scope."""

import re
from typing import Any

import numpy as np

from nonself.data.columns import factorize
from nonself.distress.models.features import column_named
from nonself.distress.models.reference import ReferenceCurves, load_reference, reference_features
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.models.signals import SIGNALS
from nonself.distress.scoring.ratio_table import refuse_percentages
from nonself.distress.statements.items import words
from nonself.distress.statements.results import Worded
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import Saved

LISTED, UNLISTED = "listed", "no market value"

_TINY = 1e6  # US dollars of assets: 97% of the firm-years learned from had more
_SECTOR = re.compile(r"(gics |sic |naics )?(sector|(sub ?)?industry)( name)?")
_SIC = re.compile(r"sich?( ?code)?")
_FINANCIAL = re.compile(r"(?i)\bbank|insur|^financials?( services)?$|^finance$")
_FINANCIAL_SIC = re.compile(r"6[0-4]\d\d(\.0)?")
_TRADES = {_SECTOR: _FINANCIAL.search, _SIC: _FINANCIAL_SIC.fullmatch}
# A lender owes nearly all its assets, and they earn it a few per cent a year.
_LENDER_DEBT, _LENDER_TURNOVER, _LENDER_RETURN = (0.8, 1.0), (0.01, 0.12), (-0.02, 0.03)


class ReferenceModel(RiskModel):
    """The shipped `ReferenceCurves`, ready to rate statements. It is never fitted or saved."""

    _saved = Saved(None)
    mapping = failed = horizon = max_false_alarm_rate = max_missed_rate = None

    def __init__(
        self,
        base_rate: float | None = None,
        cost: float | None = None,
        reference: ReferenceCurves | None = None,
    ) -> None:
        self.base_rate, self.cost = base_rate, cost
        self.reference = reference = reference or load_reference()
        self.features_, self.model_ = reference_features(), reference.rater(list(SIGNALS))
        self.classes_, self.failed_class_, self.label_column_ = np.array([0, 1]), 1, None
        self.failure_rate_, self.hazards_ = reference.rate, reference.hazards
        self.sound_range_ = np.transpose([reference.quartiles[name] for name in SIGNALS])
        self.last_year_ = self.held_cut_ = self.held_out_ = None
        self.leaks_, self.notes_ = [], []
        self._check_settings()

    def describe_origin(self) -> str:
        return f"the reference model, learned from {self.reference.source}"

    def read(self, X: Any) -> Statements:
        statements = X if isinstance(X, Statements) else Statements(X)
        statements.require_figures()
        refuse_percentages(statements)
        return super().read(statements)

    def other_columns(self, statements: Statements) -> list[str]:
        return [name for heading in _TRADES if (name := column_named(statements, heading))]

    def assess_rows(self, statements: Statements, explained: Any = False) -> dict[str, np.ndarray]:
        """With `model`, the curves that rated the row, and `scope`, why they may not suit it."""
        results, values = super().assess_rows(statements, explained), self._read(statements)
        names = np.array([UNLISTED, LISTED], dtype=object)
        used = names[self.reference.curves.is_listed(values).astype(np.intp)]
        scope = Worded.from_flags(self._outside(statements, values), len(values), _spell_scope)
        is_rated = ~np.isnan(results["score"])
        return results | {"model": np.where(is_rated, used, ""), "scope": scope.array()}

    def _outside(self, statements: Statements, values: np.ndarray) -> dict[str, np.ndarray]:
        flags = {
            "it looks like a bank or an insurer": _is_financial(statements),
            "it is tiny": statements["total_assets"] * statements.dollars < _TINY,
        }
        for at in np.flatnonzero(self.features_.of_one_year):
            name = self.features_.figures[at]
            low, high = self.reference.limits[name]
            flags[words(name)] = (values[:, at] < low) | (values[:, at] > high)
        return flags


def _spell_scope(found: list[str]) -> str:
    kinds = [one for one in found if one.startswith("it ")]
    ratios = [one for one in found if one not in kinds][:2]
    verb = "are" if len(ratios) > 1 else "is"
    kinds += [f"its {' and '.join(ratios)} {verb} unlike those learned from"] * bool(ratios)
    text = "; ".join(kinds)
    return text and f"outside the model's scope: {text}"


def _is_financial(statements: Statements) -> np.ndarray:
    def within(name: str, bounds: tuple[float, float]) -> np.ndarray:
        return (statements[name] > bounds[0]) & (statements[name] < bounds[1])

    found = statements.is_financial | (
        within("liabilities_to_assets", _LENDER_DEBT)
        & within("asset_turnover", _LENDER_TURNOVER)
        & within("return_on_assets", _LENDER_RETURN)
    )
    for heading, says_so in _TRADES.items():
        if column := column_named(statements, heading):
            codes, texts = factorize(statements.cells(column))
            found |= np.array([bool(says_so(text or "")) for text in texts], dtype=bool)[codes]
    return found

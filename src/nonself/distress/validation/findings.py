"""What `validate` finds, and which of it needs care."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.distress.models.risk_model import RiskModel
from nonself.distress.validation import backtests
from nonself.distress.validation.rivals import RivalScores

SHIFTED = 0.25  # the usual bound on a stability index
SLOPES = (0.85, 1.15)


class Validation(NamedTuple):
    """The outcome of `validate`. The tables are Polars frames, and empty where they need years.

    Attributes
    ----------
    model : the one tested. With folds, that of the last.
    splits : which rows it was tested on, in words
    exclusions : how many rows were left out, by the reason
    judged, failed : what the model said of the test rows, and their labels
    ranking : the AUROC of the model and of each classic score
    calibration : Cox's slope, the failures expected and seen, and the Brier score
    years : for each year, its rows and failures and, if tested, the AUROC and the stability index
    grades, horizons, migration : as in `backtests`
    inputs : each column's share of the failures' evidence, and its stability index
    """

    model: RiskModel
    splits: str
    exclusions: dict[str, int]
    leaks: list[str]
    notes: list[str]
    headline: str
    judged: RivalScores
    failed: np.ndarray
    ranking: pl.DataFrame
    calibration: dict[str, float]
    years: pl.DataFrame
    grades: pl.DataFrame
    horizons: pl.DataFrame
    migration: pl.DataFrame
    inputs: pl.DataFrame

    def facts(self) -> list[tuple[str, str]]:
        """What was tested on what, as headings with their words."""
        tested = f"{len(self.failed):,} rows, of which {self.failed.sum():,} failed"
        return [
            ("Model", self.model.describe_origin()),
            ("Warns at", self.model.describe_threshold()),
            ("Splits", self.splits),
            ("Tested on", tested),
            *(("Left out", f"{count:,} row(s) {why}") for why, count in self.exclusions.items()),
        ]

    def as_json(self) -> dict[str, Any]:
        parts = {
            name: part.to_dicts() if isinstance(part, pl.DataFrame) else part
            for name, part in self._asdict().items()
            if name not in ("judged", "failed")
        }
        findings = [
            dict(zip(("test", "passes", "words"), one, strict=True)) for one in self.findings()
        ]
        return parts | {"model": self.model.describe_origin(), "findings": findings}

    def findings(self) -> list[tuple[str, bool, str]]:
        """Each test's name, whether the model passes, and a sentence."""
        own, fit = self.ranking.row(0, named=True), self.calibration
        rival = max(self.ranking["auroc"][1:], default=0.5)
        ranks = (
            f"The AUROC is {own['auroc']:.3f} (95% interval {own['auroc_low']:.3f} to "
            f"{own['auroc_high']:.3f}), against {rival:.3f} for "
            f"{'the best classic score' if self.ranking.height > 1 else 'chance'}."
        )
        slope = (
            f"The calibration slope is {fit['slope']:.2f} (95% interval {fit['slope_low']:.2f} to "
            f"{fit['slope_high']:.2f}), where 1 is right. {fit['expected']:,.1f} failures were "
            f"expected, and {fit['failures']:,} came."
        )
        # Of ten grades, one would often fail by chance, so together they share one test's level.
        is_low = pl.col("p_value") < backtests.LEVEL / self.grades.height
        low = self.grades.filter(is_low)["grade"].cast(pl.String).to_list()
        grades = "No grade has more failures than chance allows among this many grades."
        if low:
            grades = f"Significantly more firms failed than expected in grade {', '.join(low)}."
        leaks = f"{len(self.leaks)} thing(s) predict failure suspiciously well."
        found = [
            ("Ranking", own["auroc"] >= rival and own["auroc_low"] > 0.5, ranks),
            (
                "Calibration",
                fit["slope_low"] <= SLOPES[1] and fit["slope_high"] >= SLOPES[0],
                slope,
            ),
            ("Grades", not low, grades),
            ("Leaks", not self.leaks, leaks if self.leaks else "No leak was found."),
        ]
        if len(shifts := self.years["stability"].drop_nulls()):
            most = shifts.to_numpy().max()
            words = (
                f"The largest stability index of a year's scores is {most:.2f}, against {SHIFTED}."
            )
            found.append(("Stability", most < SHIFTED, words))
        return [(name, bool(passes), words) for name, passes, words in found]

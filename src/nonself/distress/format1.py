"""Models of firms from files of format 1, which had no term structure and no `Rater`."""

from typing import Any

import numpy as np
from scipy.special import logit

from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.rater import Rater
from nonself.distress.models.refitted import LinearRater, RefittedScore
from nonself.distress.models.risky_side import RiskySide
from nonself.distress.models.scorecard import RuleCard
from nonself.distress.models.searched import SearchedRater
from nonself.distress.models.warning import EarlyWarning
from nonself.persist.migration import Record, carry_over, migrates, upgrade
from nonself.persist.storable import restore
from nonself.stats.calibration import Calibration


@migrates("EarlyWarning")
def _early_warning(old: Record) -> EarlyWarning:
    features, inner, rate = upgrade(old["features_"]), old["model_"], old["learned_rate_"]
    columns = {"names": features.names, "categories": features.categories}
    columns["columns"] = list(range(len(features.names)))
    rater: Rater
    cut = old["held_cut_"]
    if inner.kind == "Scorecard":
        constant = float(inner["constant"] - logit(rate))
        rater = carry_over(inner, RuleCard, constant=constant, teacher=None, **columns)
    elif inner.kind == "ImmuneClassifier":
        rater = restore(SearchedRater, columns | {"classifier": upgrade(inner), "rate": rate})
    else:
        rater, cut = _one_class(inner, cut)
    return carry_over(old, EarlyWarning, held_cut_=cut, **_shared(old, features, rater))


def _one_class(old: Record, cut: float) -> tuple[RiskySide, float]:
    """Its detector is learned again, so the cut moves to the same rank on the new scale."""
    detector = upgrade(old["detector"])
    calibration = Calibration(detector.calibration_.scores)
    below = np.mean(old["calibration"]["scores"] <= cut)
    moved = float(np.quantile(calibration.scores, below, method="inverted_cdf"))
    return carry_over(old, RiskySide, detector=detector, calibration=calibration), moved


@migrates("RefittedScore")
def _refitted_score(old: Record) -> RefittedScore:
    state = {name: old[f"{name}_"] for name in ("method", "limits", "weights")}
    rater = restore(LinearRater, state | {"rate": old["learned_rate_"]})
    shared = _shared(old, upgrade(old["features_"]), rater)
    return carry_over(old, RefittedScore, held_out_=None, leaks_=[], notes_=[], **shared)


def _shared(old: Record, features: FirmFeatures, rater: Rater) -> dict[str, Any]:
    n_failed = round(old["failure_rate_"] * old["n_rows_"])
    return {"features_": features, "model_": rater, "n_failed_": n_failed, "hazards_": None}

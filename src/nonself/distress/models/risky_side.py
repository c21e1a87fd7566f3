"""With no failures to learn from: how far a firm lies out on the risky side of its ratios."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr
from sklearn.base import clone

from nonself.checks.errors import InputError
from nonself.checks.settings import check_choice
from nonself.data.schema import locate_columns
from nonself.detectors.immune import ImmuneDetector
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.rater import Rater
from nonself.distress.models.signals import risky_side
from nonself.distress.statements.formulas import HIGH, LOW
from nonself.persist.archive import Saved, require
from nonself.stats.calibration import Calibration
from nonself.stats.splits import deal_folds

_FALSE_ALARM_RATE = 0.05
_FOLDS = 4
_FEWEST_ROWS = 8
_MOST_ROWS = 20_000
_AILING = 0.15
_LARGEST = 1e100
_RANGE_IN_DEVIATIONS = 6  # of the knots, from the first normal score to the last
_NORMAL_SCORES = np.linspace(-3, 3, 25)
_SIDES = {"low": LOW, "high": HIGH}


def risky_sides(features: FirmFeatures, told: Mapping[str, str] | None) -> np.ndarray:
    """For each column, -1 if low is risky, 1 if high is, and 0 if that is not known."""
    sides = np.zeros(len(features.names), dtype=np.int64)
    sides[: len(features.figures)] = list(map(risky_side, features.figures))
    for name, side in (told or {}).items():
        check_choice(f"The risky side of {name!r}", side, _SIDES)
        spelled = name.replace(" ", "_") if name.replace(" ", "_") in features.names else name
        sides[locate_columns([spelled], features.names)[0]] = _SIDES[side]
    return sides * [known is None for known in features.categories]


class RiskySide(Rater):
    """A one-class detector to which every firm on the safe side of a ratio's median looks alike.

    If no column's risky side is known, all columns of numbers count on both sides.

    Attributes
    ----------
    calibration : the scores of the sound rows, each under a detector that did not see its firm
    breadth_weight : of being weak in many ratios at once. That is common, so the detector finds
        little odd in it, but it is how most firms fail.
    """

    _saved = Saved(
        "risky-side", "columns sides knots detector calibration", optional="breadth_weight"
    )
    breadth_weight = 0.0
    kind, title, gives_probability = "one-class", "one-class detector", False

    def __init__(
        self,
        values: np.ndarray,
        firms: np.ndarray,
        sides: np.ndarray,
        usable: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        if len(values) < _FEWEST_ROWS or not usable.any():
            raise InputError(
                f"With one class, at least {_FEWEST_ROWS} sound rows with numbers are needed, "
                f"and there are {len(values) * usable.any()} sample(s)."
            )
        known = usable & (sides != 0)
        self.columns = np.flatnonzero(known if known.any() else usable)
        self.sides = sides[self.columns]
        rows = rng.permutation(len(values))[:_MOST_ROWS]
        self.knots = np.array([_knots(values[rows, at]) for at in self.columns])
        points = self._points(values[rows])
        # Among firms that have not failed some are ailing, and must not pass for normal.
        unfitted = ImmuneDetector(suspect_share=_AILING, random_state=int(rng.integers(2**32)))
        folds = deal_folds(np.zeros(len(rows), dtype=np.intp), firms[rows], _FOLDS, rng)
        scores = np.empty(len(rows))
        for fold in np.unique(folds):
            self.detector = clone(unfitted).fit(points[folds != fold])
            scores[folds == fold] = self._oddness(points[folds == fold])
        self.detector = unfitted.fit(points)
        if known.any() and (spread := _breadth(points).std()):
            # Both get the same spread. More weight would hide a firm with one extreme ratio.
            self.breadth_weight = float((scores.std() or 1) / spread)
        self.calibration = Calibration(scores + self.breadth_weight * _breadth(points))

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """With no failures to weigh it against, this is a score and no likelihood ratio."""
        points = self._points(values)
        return self._oddness(points) + self.breadth_weight * _breadth(points)

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """How far out each cell lies, in the scale of the detector."""
        sizes = np.zeros(values.shape)
        sizes[:, self.columns] = np.abs(self._points(values))
        return sizes

    def chance(self, evidence: np.ndarray, base_rate: float) -> np.ndarray:
        """1 less the p-value."""
        return 1 - self.calibration.p_values(evidence)

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        p_values = self.calibration.p_values(evidence)
        return {"p_value": np.where(np.isnan(evidence), np.nan, p_values)}

    def default_cut(self) -> float:
        return self.calibration.threshold(max(_FALSE_ALARM_RATE, self.calibration.rate("auto")))

    def default_goal(self) -> str:
        return ""

    def describe_cut(self, cut: float, base_rate: float) -> str:
        return f"a p-value of {self.calibration.p_values(np.nextafter(cut, np.inf)):.2g} or less"

    def fits(self, width: int) -> bool:
        return bool(0 <= self.columns.min() <= self.columns.max() < width)

    def _points(self, values: np.ndarray) -> np.ndarray:
        """Normal scores from the median, which go on growing slowly past the sound range."""
        gaps = np.empty((len(values), len(self.columns)))
        for at, (column, knots) in enumerate(zip(self.columns, self.knots, strict=True)):
            cells = values[:, column].clip(-_LARGEST, _LARGEST)
            beyond = (cells - cells.clip(knots[0], knots[-1])) / (np.ptp(knots) or 1)
            middle = np.interp(knots[len(knots) // 2], knots, _NORMAL_SCORES)
            gaps[:, at] = np.interp(cells, knots, _NORMAL_SCORES) - middle
            gaps[:, at] += np.arcsinh(_RANGE_IN_DEVIATIONS * beyond)
        gaps[np.isnan(gaps)] = 0
        return np.where(self.sides, np.maximum(self.sides * gaps, 0), gaps)

    def _oddness(self, points: np.ndarray) -> np.ndarray:
        return -self.detector.score_samples(points)

    def _check_state(self) -> None:
        require(type(self.detector) is ImmuneDetector, "detector")
        require(self.columns.shape == self.sides.shape == (self.detector.n_features_in_,), "sides")
        require(self.knots.shape == (len(self.columns), len(_NORMAL_SCORES)), "knots")
        require(0 <= self.breadth_weight < np.inf, "weight")


def _breadth(points: np.ndarray) -> np.ndarray:
    """The root makes several weak ratios count for more than one that is far out."""
    return np.sqrt(np.abs(points)).mean(axis=1)


def _knots(cells: np.ndarray) -> np.ndarray:
    known = cells[np.abs(cells) < _LARGEST]
    return np.quantile(known if len(known) else [0.0], ndtr(_NORMAL_SCORES))

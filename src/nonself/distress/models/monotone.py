"""The model of statements: risk moves one way with each ratio, starting from the reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.distress.models.curve_fitting import learn_curves, learn_pair, thin
from nonself.distress.models.curves import ABSENT, CurvePair, Curves
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import YearlyLogit, level
from nonself.distress.models.pieces import Shape
from nonself.distress.models.rater import Rater
from nonself.distress.models.searched import SearchedRater
from nonself.distress.models.signals import (
    CANDIDATES,
    LOCAL,
    MARKET,
    SIGNALS,
    UNLISTED_ONLY,
    of_theme,
    risky_side,
    signal,
)
from nonself.persist.archive import Saved, Storable, require

FEWEST_FAILURES = 5
ENOUGH_FAILURES = 200  # from here on the reference has no say

# The mean and precision of each piece of a curve. The first two were chosen on American firms up
# to 2011. Nothing is known of the user's own columns, which may be decisive.
_SIGNAL_PRIOR, _CANDIDATE_PRIOR, _OWN_PRIOR = (0.1, 12.0), (0.0, 30.0), (0.0, 2.0)
# Extreme books are mostly those of shells and young ventures, which say little of other firms.
# Only a market value tells those apart, so without one the curves level off sooner.
_UNLISTED_TAIL = 0.1
# The reference rates private firms of any country by its curves for no market value. Held closer to
# equal weights they rank American firms as well, and Taiwanese ones better.
_TRAVEL_RISE, _TRAVEL_PRECISION = 0.13, 60.0
_PART_PRECISION = 4.0
_FEWEST_TO_SEARCH = 3

Sums = CurvePair | Curves  # a saved model may hold a single sum


class RatioCurves(Storable):
    """Curves for firms with a market value, and curves that never look at one.

    Market value says so much that no stretching of the other curves could stand in for it.
    """

    _saved = Saved("ratio-curves", "unlisted listed market")

    def __init__(self, unlisted: Sums, listed: Sums | None, market: list[int]) -> None:
        self.unlisted, self.listed, self.market = unlisted, listed, market

    def is_listed(self, values: np.ndarray) -> np.ndarray:
        return ~np.isnan(values[:, self.market]).all(axis=1) & (self.listed is not None)

    def evidence(self, values: np.ndarray) -> np.ndarray:
        evidence = np.empty(len(values))
        for curves, rows in self._shares(values):
            evidence[rows] = curves.evidence(values[rows])
        return evidence

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        pushes = np.empty(values.shape)
        for curves, rows in self._shares(values):
            pushes[rows] = curves.pushes(values[rows], usual)
        return pushes

    def _shares(self, values: np.ndarray) -> list[tuple[Sums, Any]]:
        listed = self.is_listed(values)
        if self.listed is None or not listed.any():
            return [(self.unlisted, slice(None))]
        if listed.all():
            return [(self.listed, slice(None))]
        return [(self.listed, listed), (self.unlisted, ~listed)]

    @property
    def columns(self) -> list[int]:
        return self.unlisted.columns + (self.listed.columns if self.listed else []) + self.market

    def _check_state(self) -> None:
        require(isinstance(self.unlisted, Sums), "curves")
        require(self.listed is None or isinstance(self.listed, Sums), "curves")


Part = RatioCurves | Curves | SearchedRater


class MonotoneRater(Rater):
    """A weighted sum of parts: the user's ratios, the reference, and the user's other columns.

    Attributes
    ----------
    parts, weights : both by the part's name. No weight is below 0.
    cuts : the evidence above which a firm gets a warning by default, with a market value and
        without. They differ only for the reference alone.
    """

    _saved = Saved("monotone-rater", "parts weights constant cuts")
    kind, title = "monotone", "a monotone curve for each ratio"

    def __init__(
        self,
        parts: dict[str, Part],
        weights: dict[str, float],
        constant: float = 0.0,
        cuts: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        self.parts, self.weights, self.constant, self.cuts = parts, weights, constant, cuts

    def evidence(self, values: np.ndarray) -> np.ndarray:
        each = [self.weights[name] * part.evidence(values) for name, part in self.parts.items()]
        return self.constant + np.sum(each, axis=0)

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        pushes = np.zeros(values.shape)
        for name, part in self.parts.items():
            if weight := self.weights[name]:
                pushes += weight * part.pushes(values, usual)
        return pushes

    def default_cut(self) -> float:
        return self.cuts[0]

    def default_cuts(self, values: np.ndarray) -> Any:
        reference = self.parts.get("reference")
        return (
            np.where(reference.is_listed(values), *self.cuts)
            if isinstance(reference, RatioCurves)
            else self.cuts[0]
        )

    def describe_cut(self, cut: float, base_rate: float) -> str:
        words = super().describe_cut(cut, base_rate)
        if cut == self.cuts[0] != self.cuts[1]:
            unlisted = self.chance(np.array(self.cuts[1]), base_rate)
            words += f" ({100 * unlisted:.3g}% with no market value)"
        return words

    def default_goal(self) -> str:
        if self.parts.keys() == {"reference"}:
            return "warns of one in six of the sound firms that the reference learned from"
        return super().default_goal()

    @property
    def does_without(self) -> bool:
        return True

    @property
    def reference_share(self) -> float:
        own, borrowed = (self.weights.get(name, 0.0) for name in ("ratios", "reference"))
        return borrowed / (own + borrowed) if borrowed else 0.0

    @property
    def receptors_(self) -> list[str]:
        return [one for part in self._searched() for one in part.receptors_]

    def held_sides(self, features: FirmFeatures) -> list[int]:
        return [*map(risky_side, features.figures), *super().held_sides(features)][
            : len(features.names)
        ]

    def describe(self) -> list[str]:
        return [line for part in self._searched() for line in part.describe()]

    def _searched(self) -> list[SearchedRater]:
        return [part for part in self.parts.values() if isinstance(part, SearchedRater)]

    def fits(self, width: int) -> bool:
        return all(ABSENT <= at < width for part in self.parts.values() for at in part.columns)

    def _check_state(self) -> None:
        require(self.parts and self.parts.keys() == self.weights.keys(), "parts")
        require(all(isinstance(part, Part) for part in self.parts.values()), "parts")
        require(len(self.cuts) == 2, "cuts")
        require(np.isfinite([self.constant, *self.cuts, *self.weights.values()]).all(), "weights")


def _prior(name: str) -> tuple[float, float]:
    """A ratio that is neither a signal nor a candidate is one that the user chose to give."""
    return (
        _SIGNAL_PRIOR if name in SIGNALS else _CANDIDATE_PRIOR if name in CANDIDATES else _OWN_PRIOR
    )


def learn_ratios(
    names: list[str],
    sides: np.ndarray,
    rows: FirmYears,
    rng: np.random.Generator,
    *,
    is_reference: bool = False,
) -> tuple[RatioCurves, np.ndarray] | None:
    """Curves for the leading columns, which hold the figures `names`, with held-out evidence."""
    market = of_theme(names, MARKET)
    shapes = [
        Shape(at, int(sides[at]), *_prior(name), signal(name).floor)
        for at, name in enumerate(names)
    ]
    books = [shape for shape in shapes if shape.column not in market] or shapes
    books = [shape._replace(tail=_UNLISTED_TAIL) for shape in books]
    if is_reference:
        books = [shape for shape in books if names[shape.column] not in LOCAL]
        books = [shape._replace(rise=_TRAVEL_RISE, precision=_TRAVEL_PRECISION) for shape in books]
    if (found := learn_pair(rows, books, rng, thorough=is_reference)) is None:
        return None
    (unlisted, unseen), listed = found, None
    quoted = ~np.isnan(rows.values[:, market]).all(axis=1)
    if min(rows.failed[quoted].sum(), (~rows.failed[quoted]).sum()) >= FEWEST_FAILURES:
        some = rows if quoted.all() else rows.take(quoted)
        shapes = [shape for shape in shapes if names[shape.column] not in UNLISTED_ONLY]
        if found := learn_pair(some, shapes, rng, thorough=is_reference):
            listed, unseen[quoted] = found
    return RatioCurves(unlisted, listed, market), unseen


def learn_monotone(
    features: FirmFeatures,
    sides: np.ndarray,
    rows: FirmYears,
    reference: RatioCurves | None,
    rng: np.random.Generator,
    search: Mapping[str, Any],
) -> tuple[MonotoneRater, np.ndarray] | None:
    """The model, and each row's evidence from parts that did not see its firm.

    `search` holds settings of the immune search.
    """
    own_share = 1.0 if reference is None else min(1.0, rows.failed.sum() / ENOUGH_FAILURES)
    # Each part, its held-out evidence, and the weight expected of it.
    found: dict[str, tuple[Part, np.ndarray, float]] = {}
    if ratios := learn_ratios(features.figures, sides, rows, rng):
        found["ratios"] = *ratios, own_share
    if reference is not None and own_share < 1:
        found["reference"] = reference, reference.evidence(rows.values), 1 - own_share
    others = range(len(features.figures), len(features.names))
    is_category = [known is not None for known in features.categories]
    unknown = [at for at in others if not sides[at]]
    if sum(not is_category[at] for at in unknown) < _FEWEST_TO_SEARCH:
        unknown = []
    else:
        seed = int(rng.integers(2**32))
        searched = SearchedRater(features, unknown, **search, random_state=seed)
        found["search"] = searched, searched.learn(rows), 0.5
    plain = sorted(set(others) - set(unknown))
    shapes = [Shape(at, int(sides[at]), *_OWN_PRIOR, is_category=is_category[at]) for at in plain]
    if shapes and (curves := learn_curves(rows, shapes, rng)):
        found["columns"] = *curves, 0.5
    if not found:
        return None
    parts, evidence, expected = zip(*found.values(), strict=True)
    weights, design = np.ones(1), np.transpose(evidence)
    if len(found) > 1:
        some = thin(rows.failed, rng)
        weights = YearlyLogit(design[some], rows.take(some), (expected, _PART_PRECISION, 0)).weights
    constant = level(design @ weights, rows)
    rater = MonotoneRater(
        dict(zip(found, parts, strict=True)),
        dict(zip(found, weights.tolist(), strict=True)),
        constant,
    )
    return rater, design @ weights + constant

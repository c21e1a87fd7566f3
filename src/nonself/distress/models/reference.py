"""The reference models that ship in the package: how they are learned, written and read."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from nonself.distress.models.curves import ABSENT, CurvePair, Curves
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.monotone import MonotoneRater, RatioCurves, learn_ratios
from nonself.distress.models.signals import MARKET, SIGNALS, of_theme, risky_side
from nonself.distress.models.term_structure import learn_hazards

FILE = files("nonself.distress.models") / "reference.json"

_RARE = 0.0005  # a ratio beyond this share of the rows at either end is unlike those learned from
_WARNED = 1 / 6  # of sound firms
_DIGITS = 4
_SUMS = ("first sum", "second sum")


@dataclass(frozen=True)
class ReferenceCurves:
    """Curves over `SIGNALS`, with what is needed to use them on other people's firms.

    Attributes
    ----------
    source : whom it learned from, in words
    rate : the share of those firm-years that failed within a year
    cuts : the evidence above which a firm gets a warning, with a market value and without
    hazards : as `learn_hazards` gives them
    quartiles, limits : of each ratio: those of sound firms, and the ends of what it has seen
    """

    source: str
    rate: float
    cuts: tuple[float, float]
    curves: RatioCurves
    hazards: np.ndarray
    quartiles: dict[str, np.ndarray]
    limits: dict[str, np.ndarray]

    def placed(self, names: list[str]) -> RatioCurves:
        """The curves, for a matrix whose leading columns hold the figures `names`."""
        places = [names.index(name) if name in names else ABSENT for name in SIGNALS]

        def moved(pair: Any) -> CurvePair:
            columns = [places[at] for at in pair.columns]
            sums = [Curves(columns, x.knots, x.points, x.covariance, x.constant) for x in pair.sums]
            return CurvePair(sums, pair.sharpness)

        unlisted, listed = map(moved, (self.curves.unlisted, self.curves.listed))
        return RatioCurves(unlisted, listed, of_theme(names, MARKET))

    def rater(self, names: list[str]) -> MonotoneRater:
        return MonotoneRater({"reference": self.placed(names)}, {"reference": 1.0}, cuts=self.cuts)

    def to_json(self) -> str:
        """A line for each curve, so that a person can read it."""
        names = list(SIGNALS)

        def spelled_sum(one: Curves) -> dict[str, Any]:
            corners = zip(one.columns, one.knots, one.points, strict=True)
            return {
                "constant": one.constant,
                "curves": {names[at]: [knots, points] for at, knots, points in corners},
                # It is symmetric, so each line stops at the diagonal.
                "covariance": {
                    names[at]: one.covariance[line, : line + 1]
                    for line, at in enumerate(one.columns)
                },
            }

        def spelled(pair: Any) -> dict[str, Any]:
            sums = zip(_SUMS, map(spelled_sum, pair.sums), strict=True)
            return {"sharpness": pair.sharpness, **dict(sums)}

        return (
            _write(
                {
                    "source": self.source,
                    "rate": self.rate,
                    "cuts": list(self.cuts),
                    "hazards": self.hazards,
                    "listed": spelled(self.curves.listed),
                    "unlisted": spelled(self.curves.unlisted),
                    "quartiles": self.quartiles,
                    "limits": self.limits,
                }
            )
            + "\n"
        )

    @classmethod
    def from_json(cls, text: str) -> ReferenceCurves:
        found, names = json.loads(text), list(SIGNALS)

        def curves(one: dict[str, Any]) -> Curves:
            knots, points = (
                list(map(np.array, part)) for part in zip(*one["curves"].values(), strict=True)
            )
            covariance, lower = np.empty((len(knots), len(knots))), np.tril_indices(len(knots))
            covariance[lower] = covariance.T[lower] = np.hstack(list(one["covariance"].values()))
            columns = list(map(names.index, one["curves"]))
            return Curves(columns, knots, points, covariance, one["constant"])

        unlisted, listed = (
            CurvePair([curves(pair[name]) for name in _SUMS], pair["sharpness"])
            for pair in (found["unlisted"], found["listed"])
        )
        both = RatioCurves(unlisted, listed, of_theme(names, MARKET))
        quartiles, limits = (
            {name: np.array(cells) for name, cells in found[part].items()}
            for part in ("quartiles", "limits")
        )
        return cls(
            found["source"],
            found["rate"],
            tuple(found["cuts"]),
            both,
            np.array(found["hazards"]),
            quartiles,
            limits,
        )


@cache
def load_reference() -> ReferenceCurves:
    return ReferenceCurves.from_json(FILE.read_text(encoding="utf-8"))


def reference_features() -> FirmFeatures:
    return FirmFeatures(None, list(SIGNALS))


def learn_reference(rows: FirmYears, source: str, seed: int = 0) -> ReferenceCurves:
    """From listed firms' `reference_features`, marked as failed in their last year."""
    rng, names = np.random.default_rng(seed), list(SIGNALS)
    sides = np.array(list(map(risky_side, names)))
    found = learn_ratios(names, sides, rows, rng, is_reference=True)
    assert found is not None
    curves, unseen = found
    hazards = learn_hazards(unseen, rows, rows.recent_rate())
    assert hazards is not None
    quartiles = reference_features().quartiles(rows.values, ~rows.failed, rng).T
    limits = np.nanquantile(rows.values, [_RARE, 1 - _RARE], axis=0).T
    by_name = (dict(zip(names, part, strict=True)) for part in (quartiles, limits))
    sound, weights = rows.values[~rows.failed], rows.recency()[~rows.failed]
    # Many firms come with one year's statements alone, so the cut is set on both forms.
    alone = np.where(reference_features().of_one_year, sound, np.nan)
    sound, weights = np.vstack([sound, alone]), np.tile(weights, 2)
    listed, unlisted = (
        float(np.quantile(one.evidence(sound), 1 - _WARNED, weights=weights, method="inverted_cdf"))
        for one in (curves, curves.unlisted)
    )
    return ReferenceCurves(
        source, rows.recent_rate(), (listed, unlisted), curves, hazards, *by_name
    )


def _write(value: Any, indent: str = "") -> str:
    if isinstance(value, dict):
        inner = indent + "  "
        lines = (f"{inner}{json.dumps(key)}: {_write(one, inner)}" for key, one in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(_write, value))}]"
    return json.dumps(value if isinstance(value, str) else float(f"{value:.{_DIGITS}g}"))

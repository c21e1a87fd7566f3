"""The methods that `compare` sets side by side. Each learns from some rows and judges others."""

import copy
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import expit, logit, ndtri
from sklearn.base import clone

from nonself.checks.errors import InputError
from nonself.classifiers import ClonalClassifier, SelectionCascade
from nonself.data.schema import Coded, Schema
from nonself.data.seeds import private_generator
from nonself.data.spaces import learn_space
from nonself.detectors import NegativeSelection, PositiveSelection
from nonself.distress.models.features import FirmFeatures, fill_at_random
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import fit_logit
from nonself.distress.models.measures import most_telling
from nonself.distress.models.refitted import REFITS, RefittedScore, fit_weights
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.models.risky_side import risky_sides
from nonself.distress.models.scorecard import RuleCard
from nonself.distress.models.warning import EarlyWarning
from nonself.distress.scoring.classic import SCORES, PriceIndex, score_values
from nonself.distress.scoring.ratio_table import refuse_percentages
from nonself.distress.statements.items import words
from nonself.distress.statements.statements import Statements

MODEL = "Early warning"
QUICK_LINEAGES = 2

_MOST_OF_A_CLASS = 3_000
_MOST_COLUMNS, _MOST_FOR_DISTANCES = 100, 16
_AILING = 0.25
_CELLS = 300, 1_000  # the fewest and the most, on a long table


class RivalScores(NamedTuple):
    """What a method says of test rows. `risk` ranks them, and is NaN where it says nothing."""

    risk: np.ndarray
    probability: np.ndarray
    warned: np.ndarray


class _Tables(NamedTuple):
    """Training rows with no empty cells to learn the labels from, and the rows to be `tested`."""

    table: Coded
    failed: np.ndarray
    tested: Coded
    sides: np.ndarray


Method = Callable[[np.ndarray, np.ndarray], RivalScores]


class Rivals:
    """`methods` holds each by its title. One that cannot run raises an `InputError` with why.

    If the table `is_long`, the early warning's search raises only `QUICK_LINEAGES`. `is_hurried`
    says whether such a search ran.
    """

    def __init__(
        self,
        statements: Statements,
        labelled: np.ndarray,
        features: FirmFeatures,
        sample: FirmYears,
        dollars: tuple[float | None, PriceIndex],
        seed: int,
        is_long: bool,
    ) -> None:
        self._statements, self._features, self._sample = statements, features, sample
        self._labelled, self._dollars, self._seed = labelled, dollars, seed
        self._made, self._locks = dict[Any, Any](), dict[Any, Any]()
        self._sides, self._is_long, self.is_hurried = risky_sides(features, None), is_long, False
        settings: dict[str, Any] = {"random_state": seed}
        cascade = partial(SelectionCascade, self_label=False, **settings)
        clonal = ClonalClassifier(**settings)
        if is_long:  # few failures are described as well by few cells, in less time
            clonal.max_cells = n_cells = int(np.clip(sample.failed.sum(), *_CELLS))
            cascade = partial(cascade, n_candidates=2 * n_cells)
        self.methods: dict[str, Method] = {
            **{score.title: partial(self._published, name) for name, score in SCORES.items()},
            # The emerging-market score is Z'' and a constant, so it has no refit of its own.
            **{
                f"{title}, refitted": partial(self._refitted, name)
                for name, (title, *_) in REFITS.items()
                if name != "emerging_market"
            },
            "Negative selection": partial(
                self._detector, NegativeSelection(candidates="mutated", scaling="rank", **settings)
            ),
            "Positive selection": partial(
                self._detector, PositiveSelection(scaling="rank", **settings)
            ),
            "Negative, then positive": partial(
                self._classifier, cascade(order="negative-positive")
            ),
            "Positive, then negative": partial(
                self._classifier, cascade(order="positive-negative")
            ),
            "Clonal selection": partial(self._classifier, clonal),
            "Logistic regression": self._logistic,
            "Scorecard": self._scorecard,
            MODEL: lambda train, test: _judge(self._early_warning(train), sample.values[test]),
        }

    def _require(self, figures: Any) -> None:
        if lacks := self._statements.lacking(figures):
            raise InputError(f"lacks {', '.join(map(words, lacks))}")
        refuse_percentages(self._statements)

    def _published(self, name: str, train: np.ndarray, test: np.ndarray) -> RivalScores:
        """At its own cut-off and with its own probability, where it has them."""
        score = SCORES[name]
        self._require(score.weights)
        both = score_values(name, self._statements, *self._dollars)
        values, is_scaled = (part[self._labelled] for part in both)
        risk, failed = score.risky * values, self._sample.failed[train]
        has_scale = (is_scaled | np.isnan(values)).all()
        if has_scale and score.chance is not None:
            probability = score.chance(values[test])
        else:
            known = ~np.isnan(risk[train])
            sound, fallen = (risk[train][known & rows] for rows in (~failed, failed))
            probability = _calibrate(sound, fallen, failed.mean(), risk[test])
        past_cut = risk[test] > score.risky * score.distress
        return RivalScores(
            risk[test], probability, past_cut if has_scale else probability > failed.mean()
        )

    def _refitted(self, name: str, train: np.ndarray, test: np.ndarray) -> RivalScores:
        self._require(REFITS[name][2])
        features = FirmFeatures(None, REFITS[name][2])
        rows = self._sample._replace(values=features.values(self._statements, rows=self._labelled))
        model = RefittedScore(name, random_state=self._seed).fit_rows(features, rows.take(train))
        return _judge(model, rows.values[test])

    def _once[Made](self, make: Callable[[], Made], name: str, train: np.ndarray) -> Made:
        """What several methods need of one fold is made by the first that asks."""
        key = name, train.tobytes()
        with self._locks.setdefault(key, Lock()):
            if key not in self._made:
                self._made[key] = make()
        return cast(Made, self._made[key])

    def _early_warning(self, train: np.ndarray) -> EarlyWarning:
        def fit() -> EarlyWarning:
            model = EarlyWarning(random_state=self._seed)
            if self._is_long:
                model._search = {"n_lineages": QUICK_LINEAGES}
            model.fit_rows(self._features, self._sample.take(train))
            if model._search and getattr(model.model_, "receptors_", None):
                self.is_hurried = True  # never False, which could undo another thread's
            return model

        if not (model := self._once(fit, "model", train)).model_.gives_probability:
            raise InputError("too few failures to learn from")
        return model

    def _scorecard(self, train: np.ndarray, test: np.ndarray) -> RivalScores:
        model, rng = copy.copy(self._early_warning(train)), private_generator(self._seed)
        rows = self._sample.take(train)
        model.model_ = RuleCard(self._features, self._sides, rows, model.model_, rng)
        return _judge(model, self._sample.values[test])

    def _tables(
        self, train: np.ndarray, test: np.ndarray, width: int = _MOST_FOR_DISTANCES
    ) -> _Tables:
        """Distances lose their meaning among many columns, so only the most telling are given."""

        def make() -> _Tables:
            rng, failed = private_generator(self._seed), self._sample.failed[train]
            classes = [
                rng.permutation(train[side])[:_MOST_OF_A_CLASS] for side in (failed, ~failed)
            ]
            some = self._sample.take(np.sort(np.concatenate(classes)))
            values = fill_at_random(some.values, rng)
            columns = most_telling(values, some.failed, width)
            names = [self._features.names[at] for at in columns]
            categories = [self._features.categories[at] for at in columns]
            tested = self._sample.values[np.ix_(test, columns)]
            table, asked = (Coded(x, names, categories) for x in (values[:, columns], tested))
            return _Tables(table, some.failed, asked, self._sides[columns])

        return self._once(make, f"{width} columns", train)

    def _detector(self, detector: Any, train: np.ndarray, test: np.ndarray) -> RivalScores:
        table, failed, tested, sides = self._tables(train, test)
        # Ailing firms crowd where failures lie. As part of self they would make those look normal.
        is_self = ~failed
        if sides.any():
            weakness = sides @ [_ranks(np.sort(one), one) for one in table.values[is_self].T]
            is_self[is_self] = weakness <= np.quantile(weakness, 1 - _AILING)
        own, rest = (
            Coded(table.values[rows], table.names, table.categories) for rows in (is_self, ~is_self)
        )
        detector = clone(detector).fit(own)
        of_rest, risk = (-detector.score_samples(rows) for rows in (rest, tested))
        of_sound = np.append(detector.calibration_.scores, of_rest[~failed[~is_self]])
        rate = self._sample.failed[train].mean()
        probability = _calibrate(of_sound, of_rest[failed[~is_self]], rate, risk)
        return RivalScores(risk, probability, probability > rate)

    def _classifier(self, classifier: Any, train: np.ndarray, test: np.ndarray) -> RivalScores:
        table, failed, tested, _ = self._tables(train, test)
        chances = clone(classifier).fit(table, failed).predict_proba(tested)[:, 1]
        # A cascade tunes its radii as if both classes were as common.
        is_cascade = isinstance(classifier, SelectionCascade)
        return self._shifted(chances, 0.5 if is_cascade else failed.mean(), train)

    def _logistic(self, train: np.ndarray, test: np.ndarray) -> RivalScores:
        """On ranks, as raw ratios have tails that would sink it."""
        table, failed, tested, _ = self._tables(train, test, _MOST_COLUMNS)
        schema = Schema(table)
        values = schema.read(table)
        space = learn_space(values, schema, "euclidean", "rank", 2)
        known, asked = (space.transform(rows) for rows in (values, schema.read(tested)))
        centre = known.mean(axis=0)
        design = np.column_stack([np.ones(len(known)), known - centre])
        precision = np.append(0, np.ones(len(centre)))  # the constant alone is not shrunk
        weights = fit_logit(design, failed, np.ones(len(known)), (0, precision, -np.inf))
        chances = expit(weights[0] + (asked - centre) @ weights[1:])
        return self._shifted(chances, failed.mean(), train)

    def _shifted(self, chances: np.ndarray, learned_rate: float, train: np.ndarray) -> RivalScores:
        """Take probabilities from the rate that they were learned at to the training rows'."""
        evidence = logit(chances) - logit(learned_rate)
        probability = expit(evidence + logit(self._sample.failed[train].mean()))
        return RivalScores(probability, probability, evidence > 0)


def _judge(model: RiskModel, values: np.ndarray) -> RivalScores:
    evidence = model.evidence(values)
    return RivalScores(evidence, model.chance(evidence), model.warns(values, evidence))


def _ranks(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each score's place among the `ordered`, from 1. Ties share the mean of theirs."""
    return (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right") + 1) / 2


def _calibrate(sound: np.ndarray, failed: np.ndarray, rate: float, risk: np.ndarray) -> np.ndarray:
    """Probabilities for `risk`, from a logit on where the failed rows rank among the sound."""
    if min(len(sound), len(failed)) < 2:
        raise InputError("too few rows have it")
    ordered = np.sort(sound)

    def normal_scores(scores: np.ndarray) -> np.ndarray:
        return ndtri(_ranks(ordered, scores) / (len(ordered) + 1))

    known = normal_scores(np.append(sound, failed))[:, None]
    constant, slope = fit_weights(known, np.arange(len(known)) >= len(sound), "logit")
    constant += logit(rate) + np.log(len(sound) / len(failed))
    return np.where(np.isnan(risk), np.nan, expit(constant + slope * normal_scores(risk)))

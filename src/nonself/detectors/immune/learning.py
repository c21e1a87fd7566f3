"""From training rows to a `Reference`: set aside what cannot be normal, learn, and calibrate."""

import copy
from typing import NamedTuple

import numpy as np

from nonself.data.placeholders import blank_placeholders, find_placeholders
from nonself.data.schema import Schema
from nonself.detectors.immune import notes
from nonself.detectors.immune.evidence import DISTANT, N_WITNESSES, Evidence, trust_in_levels
from nonself.detectors.immune.gross import find_far_rows
from nonself.detectors.immune.portrait import ColumnFacts, Measures, Portrait, most_rows
from nonself.detectors.immune.reference import Reference
from nonself.detectors.immune.suspects import count_apart, count_hidden, remoteness
from nonself.stats.calibration import rows_wanted
from nonself.stats.folds import (
    FOLDS,
    allow_for_memory,
    arrange,
    cross_fit,
    fit_and_measure_unseen,
    is_ample,
    measure_by_fold,
)

_HELD_OUT_CELLS = 1_000_000
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 1_999, 9_999  # with the judged row, p-values are short decimals
_GROSS_SHARE, _SUSPECT_GROSS_SHARE = 0.06, 0.35  # the most rows that may be set aside
_GROUP_SHARE = 0.12  # a larger group apart is a kind of normal, even where anomalies are suspected
_LONG_TABLE_CELLS, _LONG_TABLE_FOLDS = 5_000_000, 2
_FEWEST_CELLS_FOR_THREADS = 50_000


class LearningSettings(NamedTuple):
    schema: Schema
    n_cells: int
    suspect_share: float
    false_alarm_rate: float | str
    n_jobs: int | None

    def count_held_out(self) -> int:
        usual = np.clip(_HELD_OUT_CELLS // len(self.schema.names), _FEWEST_HELD_OUT, _MOST_HELD_OUT)
        return max(int(usual), rows_wanted(self.false_alarm_rate))


class Inheritance(NamedTuple):
    """What is known of the rows when a model is renewed.

    Attributes
    ----------
    clocks : each row's age, and then how long it has been idle
    veterans : the rows that are there only as cells, and are too old to calibrate on
    """

    clocks: np.ndarray
    veterans: np.ndarray


class Learning(NamedTuple):
    """A reference, and what was found on the way to it.

    Attributes
    ----------
    held_out : the training rows to which `reference.scores` belong
    judges : if asked for, all training rows in parts, each with a reference that did not see it
    """

    reference: Reference
    held_out: np.ndarray
    notes: list[str]
    judges: list[tuple[np.ndarray, Reference]]


def learn(
    values: np.ndarray,
    settings: LearningSettings,
    rng: np.random.Generator,
    inheritance: Inheritance | None = None,
    *,
    judge_all: bool = False,
) -> Learning:
    """Learn from a matrix of values whose rows are in the order of the user's table."""
    schema, n_cells, suspect_share, _, n_jobs = settings
    is_category = schema.n_categories > 0
    placeholders = find_placeholders(values, is_category)
    read = blank_placeholders(values, placeholders)
    far = find_far_rows(read, ~is_category, _SUSPECT_GROSS_SHARE if suspect_share else _GROSS_SHARE)
    is_group_out = suspect_share > 0 and len(far.grouped) <= _GROUP_SHARE * len(values)
    veterans = far.scattered[:0] if inheritance is None else inheritance.veterans
    aside = np.concatenate(far) if is_group_out else far.scattered
    aside = np.setdiff1d(aside, veterans)
    arrangement = arrange(read, is_category, rng, without=aside, for_later_rows=not judge_all)
    columns = ColumnFacts(is_category, arrangement.counters)
    suspects = aside[:0]
    if suspect_share:
        remote = remoteness(read, rng.permutation(arrangement.rows), columns, suspect_share, n_jobs)
        usual = np.quantile(remote[arrangement.rows], 1 - suspect_share, method="higher")
        suspects = np.flatnonzero(remote > usual)

    related = []  # for each portrait, the columns that it predicts

    def fit(rows: np.ndarray) -> Portrait:
        portrait = Portrait(read, rows, columns, n_cells, suspects, veterans)
        related.append(portrait.relations.deviations > 0)
        return portrait

    def measure(portrait: Portrait, rows: np.ndarray) -> np.ndarray:
        return np.concatenate(portrait.measure(read[rows])).T

    n_rows = len(arrangement.rows)
    # Veterans are dealt out like the others, and then do not count.
    n_held_out = min(n_rows, settings.count_held_out() + len(veterans))
    # Folds of a short table would otherwise know too much less than the model does.
    n_folds = int(np.clip(1_000 // n_rows, FOLDS, 10))
    n_jobs = n_jobs if values.size >= _FEWEST_CELLS_FOR_THREADS else None
    if judge_all:
        n_folds = n_folds if values.size < _LONG_TABLE_CELLS else _LONG_TABLE_FOLDS
        folds, portraits = cross_fit(fit, arrangement, rng, n_folds, n_jobs)
        rows = rng.permutation(arrangement.rows)
        knows_enough = is_ample(folds, arrangement, most_rows(values.shape[1]))
        portrait = portraits[0] if knows_enough else fit(rows)
        held_out, amounts = measure_by_fold(measure, folds, portraits, rows[:n_held_out])
    else:
        portrait, held_out, amounts = fit_and_measure_unseen(
            fit, measure, arrangement, n_held_out, rng, n_folds, n_jobs
        )

    # The held-out rows cannot calibrate a relation that most folds did not find.
    portrait.relations.drop(np.mean(related, axis=0) <= 0.5)
    trust = trust_in_levels(portrait, arrangement.memory)
    is_normal = ~np.isin(held_out, veterans)
    is_normal |= not is_normal.any()
    if suspect_share:
        is_normal[_hidden(_as_measures(amounts), remote[held_out], trust, suspect_share)] = False
    held_out, measures = held_out[is_normal], _as_measures(amounts[is_normal])
    evidence = Evidence(measures, trust, suspect_share / 2)
    reference = Reference(
        portrait,
        evidence,
        placeholders,
        values,
        held_out,
        allow_for_memory(evidence.parts(measures)[-1], arrangement),
        inheritance and inheritance.clocks,
    )

    judges = []
    for fold, own in enumerate(portraits if judge_all else ()):
        judge = copy.copy(reference)
        judge.portrait = own
        judges.append((np.flatnonzero(folds == fold), judge))
    said = [
        *notes.on_placeholders(schema, values, placeholders),
        *notes.on_far_rows(schema, read, far, is_group_out),
        *notes.on_arrangement(schema, arrangement, len(values) - len(aside)),
    ]
    return Learning(reference, held_out, said, judges)


def _hidden(measures: Measures, remote: np.ndarray, trust: float, share: float) -> np.ndarray:
    """The held-out rows that are taken for anomalies, and so must not set the threshold."""
    count = count_hidden(measures, remote, share)
    scores = Evidence(measures, trust, share).parts(measures)[-1]
    return np.argsort(-scores, kind="stable")[: max(count, count_apart(scores, share))]


def _as_measures(amounts: np.ndarray) -> Measures:
    """From a row for each row of the table."""
    width = (amounts.shape[1] - (N_WITNESSES - DISTANT)) // 3
    return Measures(*np.split(np.array(amounts.T, order="C"), width * np.arange(1, 4)))

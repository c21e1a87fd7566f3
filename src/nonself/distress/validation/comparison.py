"""Every method on the same splits."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nonself.checks.errors import InputError
from nonself.data.seeds import private_generator
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.labels import Labels, read_labels
from nonself.distress.models.leaks import LeakWarning
from nonself.distress.models.measures import Z_95, error_rates, mean_and_error, placements
from nonself.distress.models.splits import firm_codes, learnable, make_splits
from nonself.distress.models.warning import review
from nonself.distress.scoring.classic import SCORES, PriceIndex, score_values
from nonself.distress.statements.statements import Statements
from nonself.distress.validation.headline import best_method, first_altman, plain_words
from nonself.distress.validation.rivals import MODEL, QUICK_LINEAGES, Rivals, RivalScores
from nonself.kernels.threads import count_workers

_ENOUGH_FAILURES = 1_000  # for an AUROC within about 0.01
_MOST_CELLS = 5_000_000
_LONG = 2_000  # rows, past which the full search would take longer than a far longer table does
_ENOUGH_TESTED = 300  # failures, past which the further folds of a long table add little but time
_MEASURES = (
    *("auroc", "auroc_low", "auroc_high", "missed_failures", "false_alarms", "error_sum", "brier"),
    *("gap", "gap_low", "gap_high"),
)


class Comparison(NamedTuple):
    """The outcome of `compare`.

    Attributes
    ----------
    table : a Polars frame with a row for each method. `gap` is its AUROC less the early warning's
        on the rows that it `scored`, intervals are at 95%, and `note` says why it did not run.
    splits : how the rows were split, in words
    failed : the label of each test row
    judged : what each method that ran said of the test rows
    leaks, notes : as in `EarlyWarning`
    """

    table: pl.DataFrame
    splits: str
    failed: np.ndarray
    judged: dict[str, RivalScores]
    leaks: list[str]
    notes: list[str]

    def spelled(self) -> tuple[list[str], list[list[str]]]:
        """A header, and a row of text for each method that ran."""
        header = ["method", "AUROC", "95% interval", "missed", "false alarms", "sum", "Brier"]
        rows = [
            [
                row["method"],
                f"{row['auroc']:.3f}",
                f"{row['auroc_low']:.3f} to {row['auroc_high']:.3f}",
                *(f"{row[name]:.1%}" for name in ("missed_failures", "false_alarms", "error_sum")),
                f"{row['brier']:.4f}",
                f"{row['scored'] / len(self.failed):.1%}",
            ]
            for row in self.table.drop_nulls("auroc").iter_rows(named=True)
        ]
        return [*header, "rows scored"], rows

    def best_classic(self) -> list[str]:
        """The title of the published score with the highest AUROC, if any ran."""
        classic = pl.col("method").is_in([score.title for score in SCORES.values()])
        return best_method(self.table.filter(classic))

    def headline(self) -> str:
        """What the early warning catches, beside Altman's Z and the best classic score."""
        if MODEL not in self.judged:
            return "The early warning could not be tested on this table."
        rivals = {title: self.judged[title].risk for title in self.yardsticks()}
        words = plain_words(self.judged[MODEL], rivals, self.failed)
        for best in self.best_classic():
            low, high = self.table.filter(method=best)["gap_low", "gap_high"].row(0)
            words += " On so few failures, the difference could be chance." * (low <= 0 <= high)
        return words

    def yardsticks(self) -> list[str]:
        """The first of Altman's scores that ran, then the best classic score if that is another."""
        return list(dict.fromkeys([*first_altman(self.judged), *self.best_classic()]))

    def findings(self) -> list[str]:
        """Sentences: whether the early warning beats the classic scores, and what did not run."""
        lines = []
        for best in self.best_classic() if MODEL in self.judged else ():
            gap, low, high = self.table.filter(method=best)["gap", "gap_low", "gap_high"].row(0)
            verdict = "beats" if high < 0 else "trails" if low > 0 else "cannot be told from"
            lines.append(
                f"The early warning {verdict} the best classic score, {best}: its AUROC differs "
                f"by {-gap:+.3f} (95% interval {-high:+.3f} to {-low:+.3f})."
            )
        absent = self.table.drop_nulls("note").group_by("note", maintain_order=True).agg("method")
        lines += [f"Not run: {'; '.join(titles)} ({why})." for why, titles in absent.rows()]
        return lines + self.notes


def compare(
    X: Any,
    y: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    failed: Any = None,
    horizon: int | None = None,
    folds: int | None = None,
    test_from: int | None = None,
    unit: float | None = None,
    price_index: PriceIndex = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Test the classic scores, the immune methods, logistic regression and the early warning.

    Parameters
    ----------
    X, y, mapping, failed, horizon : as for `EarlyWarning`
    folds : groups of firms, each tested by models of the others. 1 splits by time alone.
        By default, past 2,000 rows, no more are run once 300 failures have been tested.
    test_from : the first year to test on; by default about a third of the failures are tested
    unit, price_index : as for `scores`
    on_progress : called with the methods done and their number
    """
    statements = X if isinstance(X, Statements) else Statements(X, mapping)
    labels = read_labels(statements, y, failed, horizon)
    if not labels.failed.any():
        raise InputError("A comparison needs failed firms, and every row is sound.")
    features, rng = FirmFeatures.choose(statements, mapping), private_generator(random_state)
    n_known = int(labels.known.sum())
    labels, sampled = _within_budget(statements, labels, len(features.names), rng)
    sample = learnable(statements, features, labels)
    splits = make_splits(sample.failed, sample.firms, sample.years, folds, test_from, rng, n_known)
    is_long = statements.n_rows > _LONG
    if is_long and folds is None:
        splits = splits.until(_ENOUGH_TESTED, sample.failed)
    leaks, notes = review(statements, labels, features, sample)
    notes += sampled
    for leak in leaks:
        warnings.warn(leak, LeakWarning, stacklevel=2)
    ohlson, is_scaled = score_values("ohlson", statements, unit, price_index)
    if not (is_scaled | np.isnan(ohlson)).all():
        notes.append(
            "Without the currency unit and price index, Ohlson O takes its cut-off and its "
            "probabilities from the training rows."
        )

    seed = int(rng.integers(2**32))
    dollars = unit, price_index
    rivals = Rivals(statements, labels.known, features, sample, dollars, seed, is_long)
    methods, judged, excuses = rivals.methods, {}, {}
    # A textbook detector may warn that it has too few cells, which its AUROC shows.
    with (
        ThreadPoolExecutor(count_workers(n_jobs)) as pool,
        warnings.catch_warnings(action="ignore"),
    ):
        runs = {
            title: [pool.submit(method, *pair) for pair in splits.pairs]
            for title, method in methods.items()
        }
        try:
            for done, (title, folds_run) in enumerate(runs.items(), 1):
                try:
                    parts = [run.result() for run in folds_run]
                    judged[title] = RivalScores(*map(np.concatenate, zip(*parts, strict=True)))
                except InputError as error:
                    excuses[title] = str(error)
                if on_progress:
                    on_progress(done, len(methods))
        finally:
            pool.shutdown(cancel_futures=True)

    if rivals.is_hurried:
        notes.append(
            f"To save time, the early warning's search raised {QUICK_LINEAGES} lineages. "
            "`fit` may raise more, and do a little better."
        )
    tested = sample.take(np.concatenate([test for _, test in splits.pairs]))
    rows = [
        {"method": title}
        | (
            _measure(judged[title], judged.get(MODEL) if title != MODEL else None, tested)
            if title in judged
            else {"scored": 0, "note": excuses[title]}
        )
        for title in methods
    ]
    types = {"method": pl.String, **dict.fromkeys(_MEASURES, pl.Float64), "scored": pl.Int64}
    table = pl.DataFrame(rows, schema=types | {"note": pl.String})
    return Comparison(table, splits.description, tested.failed, judged, leaks, notes)


def _within_budget(
    statements: Statements, labels: Labels, width: int, rng: np.random.Generator
) -> tuple[Labels, list[str]]:
    """Twenty methods on a very large table would take long to say what a sample of firms says."""
    share = max(_MOST_CELLS / width / labels.known.sum(), _ENOUGH_FAILURES / labels.failed.sum())
    if share >= 1:
        return labels, []
    firms = firm_codes(statements.firms, statements.n_rows)
    known = labels.known & (rng.random(firms.max() + 1) < share)[firms]
    note = f"The table is large, so the methods ran on a random {share:.0%} of its firms."
    return labels._replace(known=known), [note]


def _measure(judged: RivalScores, model: RivalScores | None, tested: FirmYears) -> dict[str, Any]:
    scored = ~np.isnan(judged.risk)
    failed, firms = tested.failed[scored], tested.firms[scored]
    if not 0 < failed.sum() < len(failed):
        return {"scored": len(failed), "note": "too few test rows have it"}
    placed = placements(judged.risk[scored], failed)
    area, error = mean_and_error(placed, failed, firms)
    missed, false_alarms = error_rates(judged.warned[scored], failed)
    measures = [area, max(area - Z_95 * error, 0), min(area + Z_95 * error, 1)]
    measures += [missed, false_alarms, missed + false_alarms]
    measures.append(float(np.mean((judged.probability[scored] - failed) ** 2)))
    if model is not None:
        gap, error = mean_and_error(placed - placements(model.risk[scored], failed), failed, firms)
        measures += [gap, gap - Z_95 * error, gap + Z_95 * error]
    return dict(zip(_MEASURES, measures, strict=False)) | {"scored": len(failed)}

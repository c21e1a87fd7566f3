"""The tests in a model document. Each takes rated rows and gives a table.

The rows have `firm`, `year`, `failed`, `score`, `probability` and `grade`, and `yearly`, which is
whether the firm failed within a year.
"""

import numpy as np
import polars as pl
from scipy.special import betainc, expit, logit

from nonself.distress.models.grades import GRADES, describe_grade
from nonself.distress.models.measures import Z_95, mean_and_error, placements
from nonself.distress.models.refitted import fit_weights

LEVEL = 0.05  # of each grade's test, on either side
_STABILITY_BINS = 10
_SUREST = 1e-9


def ranking(risk: np.ndarray, failed: np.ndarray, firms: np.ndarray) -> dict[str, float]:
    """The AUROC with its 95% interval and the accuracy ratio, or nothing for one class."""
    known = ~np.isnan(risk)
    risk, failed = risk[known], failed[known]
    if not 0 < failed.sum() < len(failed):
        return {}
    area, error = mean_and_error(placements(risk, failed), failed, firms[known])
    low, high = max(area - Z_95 * error, 0), min(area + Z_95 * error, 1)
    return {"auroc": area, "auroc_low": low, "auroc_high": high, "accuracy_ratio": 2 * area - 1}


def calibration(probability: np.ndarray, failed: np.ndarray) -> dict[str, float]:
    """Cox's slope, which is 1 if the probabilities are spread rightly, with its 95% interval."""
    log_odds = logit(probability.clip(_SUREST, 1 - _SUREST))
    weights = fit_weights(log_odds[:, None], failed, "logit")
    design = np.column_stack([np.ones(len(failed)), log_odds])
    fitted = expit(design @ weights)
    error = np.sqrt(np.linalg.pinv((design.T * fitted * (1 - fitted)) @ design)[1, 1])
    return {
        "slope": weights[1],
        "slope_low": weights[1] - Z_95 * error,
        "slope_high": weights[1] + Z_95 * error,
        "expected": probability.sum(),
        "failures": int(failed.sum()),
        "brier": np.mean((probability - failed) ** 2),
    }


def by_grade(rows: pl.DataFrame) -> pl.DataFrame:
    """Jeffreys' test: `p_value` is the chance that a grade's true rate is below its probability."""
    table = (
        rows.group_by("grade")
        .agg(
            rows=pl.len(),
            probability=pl.col("yearly_probability").mean(),
            failures=pl.sum("yearly"),
        )
        .sort("grade")
    )
    count, failures, probability = (
        table[name].to_numpy() for name in ("rows", "failures", "probability")
    )
    p_values = betainc(failures + 0.5, count - failures + 0.5, probability)
    findings = np.select(
        [p_values < LEVEL, p_values > 1 - LEVEL], ["too low", "too high"], "passes"
    )
    return table.select(
        "grade",
        pl.Series("range", list(map(describe_grade, table["grade"])), pl.String),
        "rows",
        "probability",
        expected=count * probability,
        failures="failures",
        share_failed=failures / count,
        p_value=p_values,
        finding=findings,
    )


def by_horizon(chances: np.ndarray, ahead: np.ndarray, watched: np.ndarray) -> pl.DataFrame:
    """The cumulative `chances` against Kaplan and Meier's estimate, both over the rows at risk."""
    hazards = 1 - (1 - chances) / np.vstack([np.ones(len(ahead)), 1 - chances[:-1]]).clip(_SUREST)
    found, said, seen = [], 1.0, 1.0
    for year, hazard in enumerate(hazards, 1):
        if not (at_risk := (ahead >= year) & (watched >= year)).any():
            break
        said *= 1 - hazard[at_risk].mean()
        seen *= np.mean(ahead[at_risk] > year)
        found.append((year, int(at_risk.sum()), 1 - said, 1 - seen))
    return pl.DataFrame(found, ["years", "rows", "probability", "share_failed"], orient="row")


def stability_index(before: np.ndarray, after: np.ndarray) -> float:
    """The population stability index, over the tenths of `before` and a bin for empty cells."""
    known = before[~np.isnan(before)]
    shares = np.arange(1, _STABILITY_BINS) / _STABILITY_BINS
    cuts = np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
    counts = [
        np.bincount(np.where(np.isnan(one), 0, 1 + cuts.searchsorted(one)), minlength=len(cuts) + 2)
        for one in (before, after)
    ]
    used = np.any(counts, axis=0)
    old, new = ((one[used] + 0.5) / (one[used] + 0.5).sum() for one in counts)
    return float((new - old) @ np.log(new / old))


def migration(rows: pl.DataFrame, every: pl.DataFrame) -> pl.DataFrame:
    """For each grade, the shares of its firms in each grade a year later, failed, or gone.

    `every` holds the later rows too. A row of the last year has no later one, and is left out.
    """
    later = every.select("firm", pl.col("year") - 1, to=pl.col("grade").cast(pl.String))
    fate = pl.when("yearly").then(pl.lit("failed")).otherwise(pl.col("to").fill_null("gone"))
    moves = (
        rows.filter(pl.col("year") < every["year"].max())
        .join(later.unique(["firm", "year"], keep="first"), on=["firm", "year"], how="left")
        .with_columns(to=fate)
    )
    shares = [(pl.col("to") == to).mean().alias(to) for to in (*map(str, GRADES), "failed", "gone")]
    return moves.group_by("grade").agg(pl.len().alias("rows"), *shares).sort("grade")

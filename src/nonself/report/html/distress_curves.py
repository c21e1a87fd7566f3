"""ROC and calibration curves."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from nonself.distress.models.measures import auroc, error_rates
from nonself.distress.validation.rivals import RivalScores
from nonself.report.html import page
from nonself.report.html.charts import COLOURS, GREY, Series, chart

_ROC_POINTS = 400
_BINS = 8
_SIZE = (480, 340)


def roc_chart(judged: Mapping[str, RivalScores], failed: np.ndarray) -> Markup:
    """A curve for each method, and a dot at the first one's threshold."""
    series = [Series("chance", [0, 1], [0, 1], "dashed", GREY)]
    for colour, (title, one) in zip(COLOURS, judged.items(), strict=False):
        known = ~np.isnan(one.risk)
        risk, outcome = one.risk[known], failed[known]
        sound, fallen = np.sort(risk[~outcome]), np.sort(risk[outcome])
        cuts = np.unique([*_spread(sound), *_spread(fallen), np.inf])[::-1]
        alarms, caught = (1 - part.searchsorted(cuts) / len(part) for part in (sound, fallen))
        series.append(
            Series(f"{title} ({auroc(risk, outcome):.3f})", alarms, caught, "line", colour)
        )
    missed, false_alarms = error_rates(next(iter(judged.values())).warned, failed)
    series.append(Series("threshold", [false_alarms], [1 - missed], "dots", "#17222e"))
    figure = chart(
        series,
        x_label="sound firms warned of",
        y_label="failures caught",
        x_range=(0, 1),
        y_range=(0, 1),
        x_format=page.percent,
        y_format=page.percent,
        size=_SIZE,
    )
    note = "What each threshold would catch, against the false alarms that it would raise."
    return page.section("ROC curve", figure, note=note)


def _spread(ordered: np.ndarray) -> list[float]:
    return ordered[:: 1 + len(ordered) // _ROC_POINTS].tolist()


def calibration_chart(probability: np.ndarray, failed: np.ndarray) -> Markup:
    """Bins hold equal shares of the expected failures: most rows would fall in the lowest."""
    order = np.argsort(probability)
    probability, failed = probability[order], failed[order]
    n_bins = int(np.clip(failed.sum() // 8, 2, _BINS))
    shares = np.cumsum(probability) / max(probability.sum(), 1e-300)
    bins = np.unique((shares * n_bins).astype(int).clip(max=n_bins - 1), return_inverse=True)[1]
    said, seen = (np.bincount(bins, one) / np.bincount(bins) for one in (probability, failed))
    top = min(1.0, 1.1 * max(said.max(), seen.max()))
    figure = chart(
        [
            Series("ideal", [0, top], [0, top], "dashed", GREY),
            Series("groups of firm-years", said, seen, "joined", COLOURS[0]),
        ],
        x_label="probability given",
        y_label="share that failed",
        x_range=(0, top),
        y_range=(0, top),
        x_format=page.percent,
        y_format=page.percent,
        size=_SIZE,
    )
    note = f"{probability.sum():,.1f} failures were expected, and {failed.sum():,} came."
    return page.section("Calibration", figure, note=note)

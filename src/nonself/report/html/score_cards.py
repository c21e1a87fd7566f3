"""The cards that sum up a scored table."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from nonself.base.reasons import Reason, spell
from nonself.bayes.belief import alarm_chance
from nonself.report.html import page
from nonself.report.html.charts import COLOURS, GREY, Series, bar_chart, chart
from nonself.report.html.kept import KeptRows
from nonself.report.html.page import percent
from nonself.stats.chance import AlarmCount
from nonself.triage.traits import parts_of

_BINS = 44
_BASE_RATES = (0.001, 0.01, 0.05, 0.2)
_DRIVERS = 6


def distribution(rows: KeptRows, model: Any, estimated: bool) -> Markup:
    """The scores, beside the threshold and what normal rows would give."""
    scores, weights = rows.kept["score"], rows.weights()
    normal, threshold = model.calibration_.scores, -model.offset_
    edges, powers = _bin_edges(scores, normal, threshold)
    axis: Any = np.log10 if powers else np.asarray

    def histogram(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        bins = (edges.searchsorted(scores) - 1).clip(0, len(edges) - 2)
        return np.bincount(bins, weights, len(edges) - 1)

    alarms = rows.kept["verdict"] > 0
    calm, flagged = (histogram(scores[part], weights[part]) for part in (~alarms, alarms))
    expected = histogram(normal, np.full(len(normal), rows.n_rows / len(normal)))
    # On a linear axis the alarms, which are what matters, would be too low to see.
    peak = max(calm.max(), flagged.max(), expected.max(), 1)
    figure = chart(
        [
            Series("normal", axis(edges), np.log1p(calm), "bars", "#9dbbd6"),
            Series("alarms", axis(edges), np.log1p(flagged), "bars", COLOURS[1]),
            Series(
                "expected of normal rows",
                (axis(edges[:-1]) + axis(edges[1:])) / 2,
                np.log1p(expected),
                "dashed",
                "#17222e",
            ),
        ],
        x_label=f"score ({'log scale; ' if powers else ''}higher is more abnormal)",
        x_ticks=powers,
        x_format=(lambda at: _short(10**at)) if powers else spell,
        y_label="rows (log scale)",
        marks=[(float(axis(threshold)), "estimated threshold" if estimated else "threshold")],
        y_ticks=np.log1p([0, *10 ** np.arange(int(np.log10(peak)) + 1)]).tolist(),
        y_format=lambda at: _short(round(np.expm1(at))),
        size=(560, 240),
    )
    note = "Rows right of the threshold are alarms."
    if scores.max() > edges[-1]:
        note += " The last bar also holds all higher scores."
    return page.section("Scores", figure, note=note)


def against_chance(seen: AlarmCount, found_at: Mapping[float, int], estimated: bool) -> Markup:
    """The alarms found and expected, at the model's rate and at each rate of `found_at`."""
    found, expected, most = seen.n_alarms, seen.expected, seen.most_by_chance
    if seen.is_excessive:
        finding = (
            f"More alarms than chance explains: up to {most:,} would be no cause for concern. "
            f"Either about {found - expected:,.0f} of these rows really are different, "
            "or what is normal has changed."
        )
    elif not found:
        finding = "No row raised an alarm."
    else:
        finding = (
            f"This many alarms, or up to {most:,}, say little of the table as a whole. "
            "Judge each alarm by its own reasons."
        )
    if estimated:
        finding += " The rate was estimated from this same file, so take these as rough."
    bars = bar_chart(
        ["Found", "Expected by chance"],
        [found, expected],
        [f"{found:,}", about(expected)],
        [COLOURS[1], GREY],
        full=1,
    )
    others = [
        [
            page.share(rate),
            page.Cell(f"{count:,}", count),
            page.Cell(about(rate * seen.n_rows), rate),
        ]
        for rate, count in found_at.items()
        if rate >= 1 / (seen.n_calibration + 1)
    ]
    header = ["At a false-alarm rate of", "Found", "Expected"]
    tables = [page.table(header, others, sortable=False)] if others else []
    return page.section("Alarms against chance", bars, *tables, note=finding)


def chance_of_real(
    seen: AlarmCount, base_rate: float | None, detection_rate: float | None
) -> list[Markup]:
    """Bayes' rule for an alarm, at the base rate given and at the usual ones that fit."""
    bases = sorted({*_BASE_RATES, *([] if base_rate is None else [base_rate])})
    found = [alarm_chance(base, seen.rate, detection_rate, seen=seen) for base in bases]
    possible = {one.base_rate: one.chance for one in found if not one.contradicted}
    if not possible:
        return []
    bases, chances = list(possible), list(possible.values())
    if detection_rate is None:
        note = "These are upper bounds, reached only if every abnormal row is caught."
    else:
        note = f"These use the measured detection rate of {percent(detection_rate)}."
    bars = bar_chart(
        [f"If {percent(base)} are abnormal" for base in bases],
        chances,
        [spell_chance(chance, detection_rate) for chance in chances],
        [COLOURS[0] if base_rate in (None, base) else "#9dbbd6" for base in bases],
        full=1,
    )
    note = f"It depends on how many rows are truly abnormal. {note}"
    if len(possible) < len(found):
        note += " Shares that cannot have raised this many alarms are left out."
    return [page.section("The chance that an alarm is real", bars, note=note)]


def drivers(rows: KeptRows) -> list[Markup]:
    """The columns that lead the most alarms' reasons, if any do."""
    alarms = rows.kept["verdict"] > 0
    counts: Any = Counter()
    for reasons, weight in zip(rows.kept["reasons"][alarms], rows.weights()[alarms], strict=True):
        if (parts := parts_of(reasons)) and isinstance(parts[0], Reason):
            counts[parts[0].column] += weight
    if not counts:
        return []
    leaders, amounts = zip(*counts.most_common(_DRIVERS), strict=True)
    texts = [f"{'' if rows.is_whole else 'about '}{amount:,.0f}" for amount in amounts]
    bars = bar_chart([name[:60] for name in leaders], amounts, texts, [COLOURS[1]] * len(leaders))
    note = "How many alarms give each column as their first reason."
    return [page.section("What raises the alarms", bars, note=note)]


def spell_chance(chance: float, detection_rate: float | None) -> str:
    if detection_rate is not None:
        return percent(chance)
    return f"at most {percent(chance if chance < 0.999 else 1)}"


def about(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else spell(count, 2)


def _bin_edges(
    scores: np.ndarray, normal: np.ndarray, threshold: float
) -> tuple[np.ndarray, list[int]]:
    """Edges with the threshold among them, and the powers of ten to mark if they are geometric."""
    low = min(np.quantile(scores, 0.002), np.quantile(normal, 0.002, method="higher"), threshold)
    high = scores.max()
    geometric = low >= 0 and threshold > 0 and high > 10 * threshold
    middle = threshold
    if geometric:
        low, middle, high = np.log10([max(low, threshold / 1e3), threshold, high])
    reach = middle - low or abs(middle) or 1
    farthest = 4 if geometric else 2 * reach
    step = (np.clip(high - middle, reach / 4, farthest) + reach) / _BINS
    below = int(np.ceil(reach / step))
    steps = step * np.arange(-below, _BINS - below + 2)
    if not geometric:
        return threshold + steps, []
    first, last = middle + steps[[0, -1]]
    return threshold * 10**steps, list(range(int(np.ceil(first)), int(np.floor(last)) + 1))


def _short(amount: float) -> str:
    if 1e6 <= amount < 1e9:
        return f"{amount / 1e6:g}M"
    return f"{amount / 1000:g}k" if 1e4 <= amount < 1e6 else f"{amount:,g}"

"""The figures by which `evaluate` compares detectors."""

from collections.abc import Mapping

import numpy as np

from nonself.workflows.wording import percent

Cells = list[tuple[str, float]]

_HEADINGS = {
    "auroc": "AUROC",
    "average_precision": "average precision",
    "false_alarm_rate": "false alarms",
    "detection_rate": "detected",
    "incidents_found": "incidents found",
    "false_incidents": "false incidents",
    "delay": "delay, rows",
}


def measure_rows(scores: np.ndarray, alarms: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """A row counts as detected only if that row alarms."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {
        "auroc": float(roc_auc_score(truth, scores)),
        "average_precision": float(average_precision_score(truth, scores)),
        "false_alarm_rate": float(alarms[~truth].mean()),
        "detection_rate": float(alarms[truth].mean()),
    }


def measure_incidents(
    raised: np.ndarray, kinds: np.ndarray, entities: np.ndarray
) -> dict[str, float]:
    """Match the incidents that a detector `raised` with the true ones, for rows in time order.

    `raised` numbers the incidents of the alarms, and `kinds` the labels of the abnormal rows. Both
    are 0 elsewhere. A true incident is an unbroken run of one entity's rows with one such label.
    """
    order = np.argsort(entities, kind="stable")
    raised, kinds, entities = raised[order], kinds[order], entities[order]
    starts = np.r_[True, (kinds[1:] != kinds[:-1]) | (entities[1:] != entities[:-1])]
    hits = np.flatnonzero((raised > 0) & (kinds > 0))
    runs, first = np.unique(starts.cumsum()[hits] - 1, return_index=True)
    delays = hits[first] - np.flatnonzero(starts)[runs]
    return {
        "incidents": int((starts & (kinds > 0)).sum()),
        "incidents_found": len(runs),
        "false_incidents": len(np.setdiff1d(raised[raised > 0], raised[hits])),
        "delay": float(np.median(delays)) if len(delays) else np.nan,
    }


def spell_results(
    results: Mapping[str, Mapping[str, float]],
) -> tuple[list[str], list[tuple[str, Cells]]]:
    keys = [key for key in _HEADINGS if key in next(iter(results.values()))]
    rows = [
        (name, [(_spell(key, figures), figures[key]) for key in keys])
        for name, figures in results.items()
    ]
    return ["detector", *(_HEADINGS[key] for key in keys)], rows


def _spell(key: str, figures: Mapping[str, float]) -> str:
    figure = figures[key]
    if key in ("auroc", "average_precision"):
        return f"{figure:.3f}"
    if key.endswith("rate"):
        return percent(figure)
    if key == "incidents_found":
        return f"{figure:,} of {figures['incidents']:,}"
    return "-" if np.isnan(figure) else f"{figure:,.10g}"

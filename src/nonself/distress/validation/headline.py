"""A test of a model in words that need no statistics."""

from collections.abc import Container, Mapping

import numpy as np
import polars as pl

from nonself.distress.models.measures import error_rates
from nonself.distress.scoring.classic import SCORES
from nonself.distress.validation.rivals import RivalScores

_ALTMAN = ("altman_z", "altman_z_double_prime", "altman_z_prime")


def first_altman(titles: Container[str]) -> list[str]:
    """Z if it is among `titles`, or else one of its kin for firms with no market value."""
    return [SCORES[name].title for name in _ALTMAN if SCORES[name].title in titles][:1]


def best_method(table: pl.DataFrame) -> list[str]:
    """The one with the highest AUROC, if any. Of equals, as Z'' and its shifted twin, the first."""
    return table.filter(pl.col("auroc") == pl.col("auroc").max())["method"].to_list()[:1]


def plain_words(model: RivalScores, rivals: Mapping[str, np.ndarray], failed: np.ndarray) -> str:
    """The `rivals` are risks by title, the best last. Each gets the model's false alarms."""
    missed, false_alarms = error_rates(model.warned, failed)
    sentence = (
        f"Of every 100 firms that failed, the model warned of {100 * (1 - missed):.0f}, "
        f"and of every 100 that did not, it warned of {100 * false_alarms:.0f}."
    )
    caught = []
    for at, (title, risk) in enumerate(rivals.items(), 1):
        sound, fallen = (risk[rows & ~np.isnan(risk)] for rows in (~failed, failed))
        share = np.mean(fallen > np.quantile(sound, 1 - false_alarms))
        best = ", the best classic score here," if at == len(rivals) else ""
        caught.append(f"{title}{best} would have caught {100 * share:.0f}")
    return sentence + f" With as many false alarms, {' and '.join(caught)}." * bool(caught)

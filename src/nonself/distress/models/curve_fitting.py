"""How curves are fitted, and then scaled by what they say of firms that they have not seen."""

from collections.abc import Callable, Sequence

import numpy as np

from nonself.distress.models.curves import CurvePair, Curves
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import YearlyLogit, level
from nonself.distress.models.paired_logit import SHARPNESS, PairedLogit
from nonself.distress.models.pieces import Pieces, Shape, spread_within_classes
from nonself.stats.splits import deal_folds

_FOLDS = 4
_SOUND_FOR_EACH_FAILURE = 40
_FEWEST_SOUND, _MOST_OF_A_CLASS = 3_000, 15_000
_MOST_DRAWN = 28_000  # with as many rows, a fit hardly depends on its seed
_SLOPE_PRIOR = (1.0, 10.0, 0.05)  # mean, precision, least
# In years, chosen on American firms up to 2011. Shaping the curves takes many failures. Their
# steepness is one number, which needs few, so it can follow the latest years.
_PAIR_HALF_LIFE, _SLOPE_HALF_LIFE = 8, 0.5
# A guess may be wrong, so no row's chance of being drawn is left near 0.
_GUESS_TRUST, _GUESS_RANGE = 0.75, (-3.0, 2.0)


def learn_curves(
    rows: FirmYears, shapes: Sequence[Shape], rng: np.random.Generator
) -> tuple[Curves, np.ndarray] | None:
    """The curves, and each row's evidence from curves that did not see its firm.

    None means that no column varies.
    """
    chosen = thin(rows.failed, rng)
    some = rows.take(chosen)
    if not (pieces := Pieces(rows, shapes)).shapes:
        return None
    design = pieces.design(some.values)
    model = YearlyLogit(design, some, pieces.prior)
    spread = spread_within_classes(design, some.failed)

    def refit(kept: np.ndarray) -> Curves:
        return pieces.curves(model.refit(kept[chosen]), spread)

    return _calibrate(pieces.curves(model.weights, spread), refit, rows, chosen, rng)


def learn_pair(
    rows: FirmYears,
    shapes: Sequence[Shape],
    rng: np.random.Generator,
    *,
    thorough: bool = False,
) -> tuple[CurvePair, np.ndarray] | None:
    """As `learn_curves`, for two sums. If `thorough`, every row is fitted on."""
    chosen = np.arange(len(rows.failed)) if thorough else thin(rows.failed, rng)
    some = rows.take(chosen)
    if not (pieces := Pieces(rows, shapes)).shapes:
        return None
    spread = spread_within_classes(pieces.design(some.values), some.failed)
    drawn, counts = chosen, np.ones(len(chosen))
    if len(chosen) < len(rows.failed):
        guess = pieces.curves(pieces.prior[0], spread).evidence(rows.values)
        drawn, counts = draw_telling(rows, guess, rng)
    taught, weights = rows.take(drawn), rows.recency(_PAIR_HALF_LIFE)[drawn] * counts
    model = PairedLogit(
        pieces.design(taught.values), taught, weights, pieces.prior, pieces.riskiness
    )

    def pair(found: np.ndarray) -> CurvePair:
        centre = model.weights[:, -1].mean()
        sums = [pieces.curves(one[:-1], spread, float(one[-1] - centre)) for one in found]
        return CurvePair(sums, SHARPNESS)

    def refit(kept: np.ndarray) -> CurvePair:
        return pair(model.refit(kept[drawn]))

    return _calibrate(pair(model.weights), refit, rows, chosen, rng)


def _calibrate[Model: (Curves, CurvePair)](
    model: Model,
    refit: Callable[[np.ndarray], Model],
    rows: FirmYears,
    chosen: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Model, np.ndarray]:
    """The prior has shrunk the points, by as much as the held-out firms show."""
    folds = deal_folds(rows.failed.astype(np.intp), rows.firms, _FOLDS, rng)
    unseen, some = np.empty(len(folds)), rows.take(chosen)
    for fold in np.unique(folds):
        unseen[folds == fold] = refit(folds != fold).evidence(rows.values[folds == fold])
    weights = some.recency(_SLOPE_HALF_LIFE)
    # Uneven weights tell as much as fewer failures would (Kish), so the prior counts for more.
    weights /= np.mean(weights[some.failed] ** 2)
    [slope] = YearlyLogit(unseen[chosen, None], some, _SLOPE_PRIOR, weights).weights.tolist()
    constant = level(slope * unseen, rows)
    return model.scaled(slope, constant), slope * unseen + constant


def draw_telling(
    rows: FirmYears, guess: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows, and how many each stands for.

    Recent sound firms that look risky, by a `guess` at the evidence, teach more than the rest.
    """
    fallen = rng.permutation(np.flatnonzero(rows.failed))[:_MOST_OF_A_CLASS]
    counts = np.full(len(fallen), rows.failed.sum() / len(fallen))
    worth = ~rows.failed * rows.recency(_PAIR_HALF_LIFE)
    worth *= np.exp(_GUESS_TRUST * guess.clip(*_GUESS_RANGE))
    n_lots = min(max(len(worth) // 2, _MOST_OF_A_CLASS), _MOST_DRAWN - len(fallen))
    chances = np.minimum(worth * n_lots / worth.sum(), 1)
    # Even steps along the guess leave less to luck than a lot for each row.
    order = np.argsort(guess)
    sound = order[np.diff(np.floor(np.cumsum(chances[order]) + rng.random()), prepend=0) > 0]
    return np.append(fallen, sound), np.append(counts, 1 / chances[sound])


def thin(failed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows to fit on. More sound rows for each failure would cost time and teach nothing."""
    fallen, sound = (rng.permutation(np.flatnonzero(side)) for side in (failed, ~failed))
    n_sound = np.clip(_SOUND_FOR_EACH_FAILURE * len(fallen), _FEWEST_SOUND, _MOST_OF_A_CLASS)
    return np.sort(np.append(fallen[:_MOST_OF_A_CLASS], sound[:n_sound]))

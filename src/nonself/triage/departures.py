"""How alarms differ from normal rows, in numbers that can be compared."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from nonself.triage.traits import CAUSE, VERDICT, blame_of, commonest

_MOST_COLUMNS = 60  # of a wider table, those in which the alarms depart most
_MOST_CAUSES = 48
_VERDICT_WEIGHT = 3.0  # beside a category, or a number's whole range
_LEAST_LOG_RANGE = 3.0  # about ten deviations: a column that stays within less counts for less
_ALARM_BINS, _NORMAL_CUTS = 6, np.array([0.002, 0.998])
_CLEARLY_UNLIKE = 0.25  # nats: a column counts in full once a twentieth of the alarms lie far out


class Departures(NamedTuple):
    """Alarms in two forms: as `points` around the mean `normal` row, and as `bins`.

    `bins` has a column for each range or category of each of the `traits`, with 1 where the alarm
    falls in it. `weights` says for each bin how much its trait sets the alarms apart, up to 1.
    `blame` has a column for each common cause.
    """

    points: np.ndarray
    normal: np.ndarray
    bins: np.ndarray
    weights: np.ndarray
    blame: np.ndarray
    traits: list[str]


def measure(alarms: pl.DataFrame, normal: pl.DataFrame, reasons: np.ndarray) -> Departures:
    """Columns in which the alarms are spread as the `normal` rows are fade out."""
    both, n_alarms = pl.concat([alarms, normal]), len(alarms)
    cells = both.drop(VERDICT, CAUSE)
    unlike = {one.name: _unlikeness(*_codes(one, n_alarms), n_alarms) for one in cells}
    names = sorted(unlike, key=lambda name: -unlike[name])[:_MOST_COLUMNS]
    weights = {VERDICT: _VERDICT_WEIGHT}
    weights |= {name: min(unlike[name] / _CLEARLY_UNLIKE, 1) ** 0.5 for name in names}
    bins = {name: _bins(both[name], n_alarms) for name in [*weights, CAUSE]}

    verdicts, blame = bins[VERDICT][:n_alarms], _blame(reasons)
    said = np.hstack([_VERDICT_WEIGHT * (verdicts - verdicts.mean(axis=0)), blame])
    blocks = [np.pad(said, [(0, len(normal)), (0, 0)])]
    for name in names:
        is_text = both[name].dtype == pl.String
        block = bins[name] if is_text else _scales(both[name].to_numpy(), n_alarms)
        usual = (block[n_alarms:] if len(normal) else block).mean(axis=0)
        blocks.append(weights[name] * (block - usual))
    points, filled = np.hstack(blocks, dtype=np.float32), np.hstack([*bins.values()])[:n_alarms]
    by_bin = np.repeat([*weights.values(), 1.0], [block.shape[1] for block in bins.values()])
    used = filled.any(axis=0)
    odd, usual = np.split(points, [n_alarms])
    return Departures(odd, usual, filled[:, used], by_bin[used], blame, [*bins])


def _bins(cells: pl.Series, n_alarms: int) -> np.ndarray:
    codes, n_bins = _codes(cells, n_alarms)
    return codes[:, None] == np.arange(n_bins)


def _codes(cells: pl.Series, n_alarms: int) -> tuple[np.ndarray, int]:
    """Each row's bin, and how many there are: ranges or categories, the rest, and empty."""
    if cells.dtype == pl.String:
        texts = commonest(cells[:n_alarms])
        rest, places = len(texts), {text: at for at, text in enumerate(texts)}
        codes = cells.replace_strict(places, default=rest, return_dtype=pl.Int64).to_numpy()
        is_empty = cells.is_null().to_numpy()
    else:
        numbers = cells.to_numpy()
        alarms, *normal = _finite_sides(numbers, n_alarms)
        ends = [np.sort(side)[(_NORMAL_CUTS * (len(side) - 1)).astype(int)] for side in normal]
        cuts = np.unique(np.hstack([_even_cuts(alarms), *ends]))
        rest, codes, is_empty = len(cuts), cuts.searchsorted(numbers), np.isnan(numbers)
    return np.where(is_empty, rest + 1, codes), rest + 2


def _even_cuts(numbers: np.ndarray) -> np.ndarray:
    """Cuts into bins of like size. A very common value, such as 0, uses up only one of them."""
    values, counts = np.unique(numbers, return_counts=True)
    largest = np.sort(counts)[::-1][:_ALARM_BINS]
    rests = len(numbers) - np.cumsum(largest) + largest
    size = (rests / (_ALARM_BINS - np.arange(len(largest)))).min()
    totals = np.cumsum(np.minimum(counts, size))
    return values[totals.searchsorted(np.arange(1, _ALARM_BINS) / _ALARM_BINS * totals[-1] - 1e-6)]


def _unlikeness(codes: np.ndarray, n_bins: int, n_alarms: int) -> float:
    """How far the alarms' shares of the bins diverge from the normal rows', in nats."""
    if n_alarms == len(codes):
        return _CLEARLY_UNLIKE
    shares = np.bincount(codes[:n_alarms], minlength=n_bins) / n_alarms
    usual = np.bincount(codes[n_alarms:], minlength=n_bins) + 0.5
    return max(0.0, float(shares @ np.log(np.where(shares, shares, 1) * usual.sum() / usual)))


def _scales(numbers: np.ndarray, n_alarms: int) -> np.ndarray:
    """Numbers on a plain scale and on a logarithmic one, and whether they are empty.

    The first tells large departures from each other, and the second small ones from none.
    """
    sides = _finite_sides(numbers, n_alarms)
    ends = np.array([np.quantile(side, [0.01, 0.25, 0.5, 0.75, 0.99]) for side in sides])
    _, lower, median, upper, _ = ends[-1]
    shifts = np.nan_to_num(numbers.clip(ends.min(), ends.max()) - median)
    spread = upper - lower or np.abs(sides[-1] - median).mean() or np.abs(shifts).mean() or 1
    logs = np.arcsinh(shifts / max(spread, 1e-150))
    scales = [shifts / (np.ptp(ends) or 1), logs / max(np.ptp(logs), _LEAST_LOG_RANGE)]
    return np.column_stack(scales + [np.isnan(numbers)] * bool(np.isnan(numbers).any()))


def _finite_sides(numbers: np.ndarray, n_alarms: int) -> list[np.ndarray]:
    """The alarms' numbers and the normal rows', where they have any, kept from overflowing."""
    sides = [side[~np.isnan(side)] for side in np.split(numbers.clip(-1e150, 1e150), [n_alarms])]
    return [side for side in sides if len(side)] or [np.zeros(1)]


def _blame(reasons: np.ndarray) -> np.ndarray:
    """For each alarm, the root of the share of its blame that each common cause takes."""
    blames = list(map(blame_of, reasons))
    counts = Counter(cause for blame in blames for cause in blame)
    causes = sorted(counts, key=lambda cause: (-counts[cause], cause))[:_MOST_CAUSES]
    places, shares = (
        {cause: at for at, cause in enumerate(causes)},
        np.zeros((len(blames), len(causes))),
    )
    for row, blame in enumerate(blames):
        for cause in blame.keys() & places.keys():
            shares[row, places[cause]] = blame[cause]
    return np.sqrt(shares)

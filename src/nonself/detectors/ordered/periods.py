"""The cycles of a column, such as the day and the week, and its usual value at each point."""

from typing import NamedTuple

import numpy as np

from nonself.detectors.ordered.log import Log
from nonself.detectors.ordered.timestamps import DAY, WEEK

MOST_SLOTS = 8_000_000  # over all entities and columns
_MOST_IN_CYCLE = 10_080  # the minutes of a week
_WIDTHS = np.flatnonzero(86_400 % np.arange(1, 86_401) == 0) + 1.0  # the seconds that divide a day
_SEARCHED_STEPS = 16_384
_FEWEST_CYCLES = 5  # of a period that the calendar does not suggest
_MOST_SLIPS = 0.25
_SURE = 4.0  # standard errors
_LEAST_GAIN, _LEAST_FOUND_GAIN = 0.03, 0.2  # shares of the variance


class Layer(NamedTuple):
    """One part of a profile: a cycle of `n_slots`, shared by all entities or each one's own."""

    n_slots: int
    is_own: bool
    smoothing: int
    shrink: float


class Cycle(NamedTuple):
    """Time cut into slots of `width`, and the layers, which all divide the longest."""

    width: float
    origin: float
    layers: list[Layer]
    gain: float = 0.0

    @property
    def n_slots(self) -> int:
        return max(layer.n_slots for layer in self.layers)

    def turns(self, log: Log) -> np.ndarray:
        return np.floor((log.local - self.origin) / self.width).astype(np.int64)


def find_cycle(log: Log, cells: np.ndarray, is_dated: bool, most_slots: int) -> Cycle | None:
    """The cycle that the earlier half of a column and the later half agree on, if any.

    `cells` are deviations from each entity's mean, in its spread, with NaN for those to leave out.
    """
    most_slots, step = min(most_slots, _MOST_IN_CYCLE), log.step
    origin = log.local[0] % step - step / 2
    found = _strongest_period(log, cells)
    periods = [p for p in (DAY, WEEK) if is_dated and 2 * step <= p <= log.span / 1.8]
    tried = []
    if periods and (wide := _WIDTHS[max(0.999 * step, periods[-1] / most_slots) <= _WIDTHS]).size:
        width = float(wide[0])
        if found and found < DAY and DAY % found == 0 and found % width == 0:
            periods, found = [found, *periods], None
        sizes = [round(period / width) for period in periods if period >= 2 * width]
        tried.append(_fit_layers(log, cells, Cycle(width, origin, []), sizes, _LEAST_GAIN))
    if found and most_slots > 1 and not any(abs(found / period - 1) < 0.01 for period in periods):
        steps = found / step
        size = min(most_slots, round(steps) if steps == round(steps) else max(round(steps), 64))
        cycle = _fit_layers(log, cells, Cycle(found / size, origin, []), [size], _LEAST_FOUND_GAIN)
        if cycle.layers and _share_of_slips(log, cells, cycle) < _MOST_SLIPS:
            tried.append(cycle._replace(gain=cycle.gain - _LEAST_GAIN))  # the calendar wins a tie
    return max((cycle for cycle in tried if cycle.layers), key=lambda c: c.gain, default=None)


def profile(log: Log, cells: np.ndarray, cycle: Cycle) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's usual value in each slot, and how many rows of all entities stand behind it."""
    turns, size = cycle.turns(log), cycle.n_slots
    rest = _less_trend(log, cells, size * cycle.width)
    total = np.zeros((log.n_entities, size))
    for layer in cycle.layers:
        table, at = _table(log, rest, turns, layer)
        rest = rest - table.ravel()[at]
        total += np.tile(table, size // layer.n_slots)
    shortest = min(cycle.layers)
    counts = np.bincount(turns[rest == rest] % shortest.n_slots, minlength=shortest.n_slots)
    return total, np.tile(_smooth(counts[None], shortest.smoothing)[0], size // shortest.n_slots)


def _share_of_slips(log: Log, cells: np.ndarray, cycle: Cycle) -> float:
    """How much of what a cycle leaves is its coming early or late, as a tank's filling does."""
    shapes, size = profile(log, cells, cycle)[0], cycle.n_slots
    rounds, places = np.divmod(cycle.turns(log), size)
    rest = _less_trend(log, cells, size * cycle.width) - shapes[log.who, places]
    slopes = (np.roll(shapes, -1, axis=1) - np.roll(shapes, 1, axis=1))[log.who, places]
    rest, slopes = np.nan_to_num(rest), slopes * (rest == rest)
    starts = np.flatnonzero(np.diff(rounds, prepend=rounds[0]) | (log.position == 0))
    along, length = (np.add.reduceat(slopes * part, starts) for part in (rest, slopes))
    explained = (along**2 / (length + 1e-300)).sum() / (rest @ rest + 1e-300)
    return float(explained - len(starts) / len(cells))


def _fit_layers(log: Log, cells: np.ndarray, cycle: Cycle, sizes: list[int], least: float) -> Cycle:
    turns, left = cycle.turns(log), 1.0
    layers: list[Layer] = []
    for size in sizes:
        rest = _less_trend(log, cells, size * cycle.width)
        for layer in layers:
            table, at = _table(log, rest, turns, layer)
            rest = rest - table.ravel()[at]
        for is_own in (False, True)[: 1 + (log.n_entities > 1)]:
            layer, gain = _best_layer(log, rest, turns, size, is_own)
            if gain > least:
                table, at = _table(log, rest, turns, layer)
                rest, left = rest - table.ravel()[at], left * (1 - gain)
                layers.append(layer)
    return cycle._replace(layers=layers, gain=1 - left)


def _best_layer(
    log: Log, cells: np.ndarray, turns: np.ndarray, size: int, is_own: bool
) -> tuple[Layer, float]:
    """The smoothing with which each half best foretells the other, and the variance explained."""
    at, shape = _places(log, turns, size, is_own)
    is_late = log.position >= log.counts[log.who] / 2
    # Neighbours are alike with no cycle at all, so the test is on what the last row leaves open.
    plain = np.nan_to_num(cells)
    power = plain @ plain + 1e-300
    fresh = cells - (plain[1:] @ plain[:-1]) / power * np.roll(plain, 1)
    early, late, fresh_early, fresh_late = (
        _sums(np.where(is_late == half, series, np.nan), at, shape)
        for series in (cells, fresh)
        for half in (False, True)
    )
    best, best_gain, is_sure = Layer(size, is_own, 1, 0.0), 0.0, False
    noise = np.nansum(fresh**2) / max(1, np.count_nonzero(fresh == fresh))
    for smoothing in (width for width in (1, 3, 9, 27, 81) if width == 1 or 8 * width <= size):
        guess = _means(*fresh_early, smoothing)
        error = np.sqrt(noise * (guess**2 * fresh_late[1]).sum())
        is_sure |= (guess * fresh_late[0]).sum() > _SURE * error
        agreed = guessed = 0.0
        for known, (sums, counts) in ((early, late), (late, early)):
            guess = _means(*known, smoothing)
            agreed += (guess * sums).sum()
            guessed += (guess**2 * counts).sum()
        slope = min(1.0, max(0.0, agreed / (guessed + 1e-300)))
        if (gain := (2 * slope * agreed - slope**2 * guessed) / power) > best_gain:
            # Both halves together hold twice the rows (Spearman and Brown's formula).
            best, best_gain = Layer(size, is_own, smoothing, 2 * slope / (1 + slope)), gain
    return best, best_gain * is_sure


def _places(
    log: Log, turns: np.ndarray, size: int, is_own: bool
) -> tuple[np.ndarray, tuple[int, int]]:
    return turns % size + is_own * size * log.who, (log.n_entities if is_own else 1, size)


def _table(
    log: Log, cells: np.ndarray, turns: np.ndarray, layer: Layer
) -> tuple[np.ndarray, np.ndarray]:
    at, shape = _places(log, turns, layer.n_slots, layer.is_own)
    return layer.shrink * _means(*_sums(cells, at, shape), layer.smoothing), at


def _sums(
    cells: np.ndarray, at: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    is_filled, size = cells == cells, shape[0] * shape[1]
    sums, counts = (
        np.bincount(at, part, size) for part in (np.where(is_filled, cells, 0), is_filled)
    )
    return sums.reshape(shape), counts.reshape(shape)


def _means(sums: np.ndarray, counts: np.ndarray, smoothing: int) -> np.ndarray:
    return _smooth(sums, smoothing) / np.maximum(_smooth(counts, smoothing), 1)


def _smooth(table: np.ndarray, width: int) -> np.ndarray:
    """Sums over `width` neighbouring slots, round the cycle."""
    if width == 1:
        return table
    running = np.pad(table, ((0, 0), (width // 2 + 1, width // 2)), "wrap").cumsum(axis=1)
    return running[:, width:] - running[:, :-width]


def _less_trend(log: Log, cells: np.ndarray, period: float) -> np.ndarray:
    """Take away the mean of the whole period around each row."""
    first = log.starts[log.who]
    rows = np.minimum(np.maximum(period / log.steps, 2).round(), log.counts).astype(np.int64)[
        log.who
    ]
    low = np.clip(np.arange(len(cells)) - rows // 2, first, first + log.counts[log.who] - rows)
    is_filled = cells == cells
    sums, counts = (
        np.append(0, part.cumsum()) for part in (np.where(is_filled, cells, 0), is_filled)
    )
    return cells - (sums[low + rows] - sums[low]) / np.maximum(counts[low + rows] - counts[low], 1)


def _strongest_period(log: Log, cells: np.ndarray) -> float | None:
    """The lag at which the longest history is most like itself, after being unlike itself."""
    entity = log.counts.argmax()
    rows = slice(log.starts[entity], log.starts[entity] + log.counts[entity])
    ago = ((log.local[rows][-1] - log.local[rows]) / log.step).round()
    is_used = (ago >= 0) & (ago < _SEARCHED_STEPS) & (cells[rows] == cells[rows])
    if is_used.sum() < 10 * _FEWEST_CYCLES:
        return None
    series = np.zeros(int(ago[is_used].max()) + 1)
    series[ago[is_used].astype(np.int64)] = cells[rows][is_used]
    length, padded = len(series), 1 << (4 * len(series)).bit_length()
    power = np.abs(np.fft.rfft(series, padded)) ** 2
    power[: int(0.8 * _FEWEST_CYCLES * padded / length)] = 0  # a wandering level hides the peaks
    likeness = np.fft.irfft(power)[:length]
    likeness = likeness / (likeness[0] + 1e-300) * length / (length - np.arange(length))
    lags = np.arange((likeness < 0).argmax() + 1, length // _FEWEST_CYCLES + 1)
    if not len(lags) or (peak := likeness[lags].max()) < _LEAST_FOUND_GAIN:
        return None
    lag = lags[(likeness[lags] > 0.8 * peak) & (likeness[lags] >= likeness[lags + 1])][:1]
    if not len(lag):
        return None
    # Its harmonics in the spectrum place it between whole steps.
    padded *= 8
    power = np.abs(np.fft.rfft(series, padded)) ** 2
    near = lag[0] + np.linspace(-1, 1, 801) * max(0.6, lag[0] / 20)
    harmonics = np.arange(1, min(8, max(1, lag[0] // 2)) + 1)[:, None] * padded / near
    steps = float(near[np.interp(harmonics, np.arange(len(power)), power).sum(axis=0).argmax()])
    if abs(steps - round(steps)) * length / steps**2 < 0.05:  # of a cycle, over the whole history
        steps = round(steps)
    return steps * log.step

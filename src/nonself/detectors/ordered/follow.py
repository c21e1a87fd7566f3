"""The one pass over a log: each row against its entity's past. It only ever looks back.

Every sign of trouble is a running mean of something that is near zero in normal rows, divided by
the limit that normal rows keep to. So 1 is the edge of normal for every sign and column.
"""

import numpy as np

from nonself.detectors.ordered.order import elapsed
from nonself.kernels.compiling import inner_kernel, kernel, vector_kernel

# The signs that a column can show, and the share of a sign that each new row replaces.
LEVEL, JUMP, BREAK, FROZEN, SHIFT, CREEP, NOISY, QUIET, SHAPE, APART, EMPTY = range(11)
RATES = np.array([1, 1, 1, 1, 1 / 8, 1 / 32, 1 / 8, 1 / 32, 1 / 32, 1 / 8, 1], dtype=np.float32)
N_SIGNS = len(RATES)

# What is learned of each column: the rows of `traits`. Its unit is the usual miss of a forecast.
(
    MEAN,  # over all entities
    UNIT,  # of a typical entity; 0 for a column that is left as it is for the other witnesses
    LAG_1,
    LAG_2,
    MOST_WEIGHT,  # the rows' worth at which a baseline has settled
    FOLLOW,  # the share of a deviation that a settled baseline takes up
    FORGET,  # the same for the unit and for the usual roughness
    SWELL,  # how much the unit grows for each unit that a cycle stands above its mean
    TRAIL,  # how far a column that keeps rising is ahead of its baseline, in units
    SPREAD,  # of deviations from the baseline, in units
    SPAN,  # the same with the cycle left in
    OWN_MISS,  # the usual miss of a forecast, and of one from the other columns, in their units
    JOINT_MISS,
    JOINT_UNIT,  # from a break with the other columns to units
) = range(14)
N_TRAITS = 14

# What is kept for each entity and column: the rows of `state`.
(
    BASE,
    BASE_WEIGHT,
    SCALE,  # the entity's unit
    SCALE_WEIGHT,
    LEAST_SCALE,
    LAST,
    RUN,  # how many rows have repeated the last value
    EMPTY_RUN,
    HEIGHT,  # the last value above the baseline, in units, with its cycle left in
    BACK_1,  # the last two deviations, and what was forecast for the last
    BACK_2,
    FORECAST,
    RECENT_MISS,
    LAST_TURN,
    OWN_ROUGHNESS,
    OWN_TURNS,
) = range(16)
N_STATES = 16

# What is kept for each entity: the columns of `pace`.
TIME, LOCAL, STEP, STEP_WEIGHT, STANDING, WARINESS = range(6)
N_PACES = 6
# An entity's standing. After training, a long wait is a new record; later it is a silence.
TRAINED, KEPT, LIVE = range(3)
# What is known of each column that has a period: the columns of `seasons`.
COLUMN, FIRST_SLOT, N_SLOTS, SLOT_WIDTH, ORIGIN, FULL, FIRST_WEIGHT, IS_LOCKED = range(8)

SETTLED = 200.0  # rows
LONG_GAP = 8.0  # usual steps, after which the last rows say nothing of the next
CLIP = 4.0  # units: no one row can carry a running mean past its limit
LEAST_SWELL = 0.4
MEAN_MISS = 0.8  # of a Gaussian, in standard deviations
HUGE = 1e100  # a larger number cannot be squared and summed, so counts as an empty cell
FARTHEST = 1e4
_PLAIN_TO_SEE = 6.0  # standard deviations
_FADING = 0.75  # what a row leaves of the part of a running mean that is past its knee


@inner_kernel
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@inner_kernel
def _student(weight: float) -> float:
    """How much further Student's t reaches than a Gaussian, at one row in a thousand."""
    return 1 + 3.3 / weight + 15 / weight**2


@inner_kernel
def _restart(state: np.ndarray, traits: np.ndarray) -> None:
    for j in range(state.shape[1]):
        state[BACK_1, j] = state[LAST, j] = np.nan
        state[EMPTY_RUN, j] = 0
        if traits[MOST_WEIGHT, j] < SETTLED:  # it may have wandered anywhere
            state[BASE_WEIGHT, j] = 1e-9


@inner_kernel
def _step(
    x: float,
    season: float,
    doubt: float,
    j: int,
    traits: np.ndarray,
    state: np.ndarray,
    news: np.ndarray,
    expected: np.ndarray,
) -> float:
    """Put one cell's `news`, learn from it, and give its deviation in units."""
    scale, weight, most = state[SCALE, j], state[BASE_WEIGHT, j], traits[MOST_WEIGHT, j]
    centre = state[BASE, j] + season
    deviation = x - centre
    gain = traits[FOLLOW, j]
    trail, per_scale = traits[TRAIL, j] * scale, 1 / scale
    height = (deviation + season - trail) * per_scale
    if weight < most:
        doubt += 1 / weight - 1 / most
        height /= np.sqrt(1 + (1 / weight - 1 / most) * traits[SPAN, j] ** 2)
        gain = max(gain, 1 / (weight + 1))
        state[BASE_WEIGHT, j] = weight + 1
    trust = 1.0 if doubt == 0 else 1 / np.sqrt(1 + doubt * traits[SPREAD, j] ** 2)
    is_sure = trust > 0.7 or doubt < 0.1
    unit = scale
    if season:
        unit = max(scale + traits[SWELL, j] * season, LEAST_SWELL * scale)
        per_scale = 1 / unit
    expected[2, j], expected[3, j] = unit, scale
    per_unit = trust * per_scale
    scale_weight = state[SCALE_WEIGHT, j]
    if scale_weight < SETTLED:
        per_unit /= _student(scale_weight)
        height /= _student(scale_weight)
    state[HEIGHT, j] = _clip(height + traits[TRAIL, j], 1e9)
    level = _clip((deviation - trail) * per_unit + traits[TRAIL, j], 1e9)
    news[LEVEL, j] = level
    expected[0, j] = expected[1, j] = centre

    run = state[RUN, j] + 1 if x == state[LAST, j] else 0.0
    state[RUN, j], state[LAST, j], news[FROZEN, j] = run, x, run
    state[EMPTY_RUN, j] = news[EMPTY, j] = 0

    back_1, back_2, guess = state[BACK_1, j], state[BACK_2, j], state[FORECAST, j]
    forecast, reach = deviation, CLIP * traits[SPREAD, j] / per_unit
    if back_1 == back_1:
        forecast = traits[LAG_1, j] * back_1 + traits[LAG_2, j] * back_2
        if abs(back_1 - guess) > CLIP * unit and abs(deviation - guess) < abs(deviation - back_1):
            forecast += traits[LAG_1, j] * (guess - back_1)  # the last row was a lone spike
            back_1 = guess
        reach = max(reach, abs(back_1))
        expected[1, j] = centre + forecast
        miss = (deviation - forecast) * per_unit
        news[JUMP, j] = _clip(miss, 1e9)
        # A far row speaks for itself. In a slow mean it would only outlast its fault.
        is_near = abs(miss) < _PLAIN_TO_SEE and abs(level) < _PLAIN_TO_SEE * traits[SPREAD, j]
        miss = _clip(miss, CLIP)
        news[SHIFT, j], news[CREEP, j] = miss, miss * is_near
        size = abs(deviation - forecast) * per_scale
        forget = traits[FORGET, j]
        if is_sure:
            news[NOISY, j] = miss * miss - traits[OWN_MISS, j]
            # Less their recent mean, misses show roughness and turns whatever the level.
            turn = miss - state[RECENT_MISS, j]
            state[RECENT_MISS, j] += turn / 4
            if scale_weight > 20:
                rough = state[OWN_ROUGHNESS, j] - abs(turn)
                news[QUIET, j] = rough * is_near
                state[OWN_ROUGHNESS, j] -= forget * rough
            turn = np.sign(turn)
            turns = turn * state[LAST_TURN, j] - state[OWN_TURNS, j]
            news[SHAPE, j], state[LAST_TURN, j] = turns * is_near, turn
            state[OWN_TURNS, j] += forget * turns
        if scale_weight < SETTLED:
            size = min(size, CLIP * _student(scale_weight)) / np.sqrt(1 + min(doubt, 1.0))
            forget = 1.5 / (scale_weight + 2)
            state[SCALE_WEIGHT, j] = scale_weight + 1
        else:
            size = min(size, CLIP)
        if forget > 0:
            scale *= 1 + forget * (size / MEAN_MISS - 1)
            state[SCALE, j] = max(scale, state[LEAST_SCALE, j])
    else:
        back_1 = deviation
    pull = _clip(deviation, reach)
    move = (gain - traits[FOLLOW, j]) * (pull - trail)  # beyond what the lags were learned with
    state[BASE, j] += move + traits[FOLLOW, j] * pull
    if move:
        move /= 1 - traits[FOLLOW, j]
    state[BACK_1, j], state[BACK_2, j] = deviation - move, back_1 - move
    state[FORECAST, j] = forecast - move
    return level


@vector_kernel
def _relate(
    heights: np.ndarray,
    related: np.ndarray,
    relation: np.ndarray,
    traits: np.ndarray,
    news: np.ndarray,
    work: np.ndarray,
) -> None:
    """How far each related column is from what the others say. Empty ones widen the doubt.

    Cycles are left in: a flow follows its pump even when both are out of step with the clock.
    """
    size, n_empty = len(related), 0
    for a in range(size):
        height = heights[related[a]]
        n_empty += height != height
        work[a] = height if height == height else 0.0
    for a in range(size):
        j = related[a]
        if heights[j] == heights[j]:
            miss, doubt = 0.0, 1.0
            for b in range(size):
                miss += relation[a, b] * work[b]
            for b in range(size if n_empty else 0):
                if heights[related[b]] != heights[related[b]]:
                    doubt += (relation[a, b] * traits[SPAN, related[b]]) ** 2
            miss = miss / np.sqrt(doubt) if n_empty else miss
            news[BREAK, j] = miss
            news[APART, j] = min(miss * miss, CLIP**2) - traits[JOINT_MISS, j]


@vector_kernel
def _weigh(
    news: np.ndarray, limits: np.ndarray, is_repeat: bool, means: np.ndarray, signs: np.ndarray
) -> float:
    """Move each running mean, and give the sum of the signs to the 8th power: a soft maximum."""
    total = np.float32(0)
    rates, knees, lowest, weights = limits[0], limits[1], limits[2], limits[3]
    for at in range(len(news)):
        new, old = news[at], means[at]
        # What lies past the knee fades quickly, so that alarms stop soon after their fault.
        kept = min(max(old, -knees[at]), knees[at])
        mean = kept * (np.float32(1) - rates[at]) + rates[at] * new
        mean = old if is_repeat else max(mean + np.float32(_FADING) * (old - kept), lowest[at])
        means[at] = mean if new == new else old
        sign = mean * weights[at] if new == new else np.float32(0)
        signs[at] = sign
        # The floor keeps the powers clear of subnormal numbers, which are slow.
        power = min(max(sign * sign, np.float32(1e-4)), np.float32(FARTHEST**2))
        power *= power
        total += power * power
    return float(total)


@kernel
def follow(
    values: np.ndarray,
    seconds: np.ndarray,
    local: np.ndarray,
    who: np.ndarray,
    is_counted: bool,
    columns: np.ndarray,
    traits: np.ndarray,
    related: np.ndarray,
    relation: np.ndarray,
    seasons: np.ndarray,
    limits: np.ndarray,
    gap_limit: float,
    states: np.ndarray,
    means: np.ndarray,
    slots: np.ndarray,
    paces: np.ndarray,
    signs: np.ndarray,
    expecteds: np.ndarray,
    adjusted: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Take rows in order, and fill the last four arrays. The four before them carry on.

    `totals` gets a row's soft sum, its wait in usual steps, its usual step, and the wait in
    seconds. `expecteds` gets each cell's baseline, forecast and units.
    """
    width = len(columns)
    flat_news = np.empty(N_SIGNS * width, dtype=np.float32)
    news = flat_news.reshape(N_SIGNS, width)
    scratch = np.zeros((5, width))
    levels, heights, season, doubt, work = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    places = np.empty(len(seasons), dtype=np.int64)
    for row in range(len(values)):
        entity = who[row]
        state, pace, expected = states[entity], paces[entity], expecteds[row]
        now, clock, step = seconds[row], local[row], pace[STEP]
        if is_counted:
            now = clock = pace[TIME] + 1 if pace[TIME] == pace[TIME] else 0.0
        gap = elapsed(pace[TIME], pace[LOCAL], now, clock, step)
        wait = gap / step
        if pace[STEP_WEIGHT] < SETTLED:
            wait /= _student(pace[STEP_WEIGHT])
        is_new = gap != gap or (pace[STANDING] != LIVE and gap < 0)
        is_new |= pace[STANDING] == TRAINED and (is_counted or wait > gap_limit)
        if is_new:
            wait = 0.0
            means[entity] = 0
            for at in range(len(seasons) if gap == gap else 0):
                if not seasons[at, IS_LOCKED]:  # where the cycle stands is no longer known
                    first = int(seasons[at, FIRST_SLOT])
                    for place in range(first, first + int(seasons[at, N_SLOTS])):
                        slots[entity, place, 0] = 0
                        slots[entity, place, 1] = seasons[at, FIRST_WEIGHT]
        elif gap > 0 and pace[STEP_WEIGHT] < SETTLED:
            seen = min(gap, LONG_GAP * step * _student(pace[STEP_WEIGHT]))
            pace[STEP] += (seen - step) * 1.5 / (pace[STEP_WEIGHT] + 2)
            pace[STEP_WEIGHT] += 1
        if is_new or gap > LONG_GAP * step * _student(pace[STEP_WEIGHT]):
            _restart(state, traits)
        pace[STANDING] = LIVE
        if not gap < 0 or is_new:
            pace[TIME], pace[LOCAL] = now, clock

        is_repeat = gap == 0
        for j in range(width if is_repeat else 0):
            x = values[row, columns[j]]
            is_repeat &= x == state[LAST, j] or x != x
        for at in range(len(seasons)):
            about = seasons[at]
            turn = np.floor((clock - about[ORIGIN]) / about[SLOT_WIDTH])
            slot = int(turn - np.floor(turn / about[N_SLOTS]) * about[N_SLOTS])
            place = places[at] = int(about[FIRST_SLOT]) + min(max(slot, 0), int(about[N_SLOTS]) - 1)
            j = int(about[COLUMN])
            season[j] = slots[entity, place, 0]
            doubt[j] = max(0.0, 1 / slots[entity, place, 1] - 1 / about[FULL])

        flat_news[:] = np.nan
        for j in range(values.shape[1]):
            adjusted[row, j] = values[row, j]
        for j in range(width):
            x = values[row, columns[j]]
            is_filled = abs(x) < HUGE
            if is_filled and not is_repeat:
                levels[j] = _step(x, season[j], doubt[j], j, traits, state, news, expected)
            else:
                levels[j] = np.nan
                state[EMPTY_RUN, j] += not is_repeat
                news[EMPTY, j] = state[EMPTY_RUN, j]
                expected[0, j] = expected[1, j] = state[BASE, j] + season[j]
                expected[2, j] = expected[3, j] = state[SCALE, j]
            heights[j] = state[HEIGHT, j] if is_filled else np.nan
            if is_filled and traits[UNIT, j] > 0:
                adjusted[row, columns[j]] = traits[MEAN, j] + heights[j] * traits[UNIT, j]
        if is_repeat:  # a row that was logged twice brings no news, and scores as it did
            flat_news[:] = means[entity]
        elif len(related):
            _relate(heights, related, relation, traits, news, work)

        for at in range(len(seasons)):
            j, place = int(seasons[at, COLUMN]), places[at]
            weight, full = slots[entity, place, 1], seasons[at, FULL]
            is_held = seasons[at, IS_LOCKED] and traits[FOLLOW, j] == 0 and weight >= full
            if levels[j] == levels[j] and not is_held:
                reach = CLIP * traits[SPREAD, j] / max(abs(levels[j]), 1e-9)
                deviation = values[row, columns[j]] - expected[0, j]
                slots[entity, place, 0] += deviation * min(1.0, reach) / (weight + 1)
                slots[entity, place, 1] = min(weight + 1, full)

        total = _weigh(flat_news, limits, is_repeat, means[entity], signs[row])
        totals[row, 0] = total + min(max(wait, 0.0) / gap_limit, FARTHEST) ** 8
        totals[row, 1], totals[row, 2], totals[row, 3] = wait, step, gap

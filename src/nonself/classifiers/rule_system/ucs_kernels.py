"""The trials of a supervised classifier system (UCS with fitness sharing), compiled.

A row is a level for each column, and a condition is a lowest and a highest level for each column.
Level 0 is an empty cell, so a lowest level of 0 means "any". The index holds, for each level of
each column, a bit for each rule that accepts it: matching is one AND for 64 rules. Its last line
marks the slots in use. A wide table's index is slow to read, so there a batch of rows is matched a
rule at a time, into an index `by_row` that has a line for each row.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nonself.kernels.compiling import kernel
from nonself.kernels.guides import narrow

RULE = np.dtype(
    [
        ("label", np.int32),
        ("numerosity", np.int32),  # its copies in the population; 0 is a free slot
        ("experience", np.float32),  # the trials that it matched
        ("accuracy", np.float32),
        ("merit", np.float32),  # accuracy, sharpened
        ("fitness", np.float32),  # its copies' usual share of the merit in their niche
        ("niche", np.float32),  # the usual size of the correct sets that it is in
        ("born", np.int64),
        ("bred", np.int64),  # when its niche last bred
    ],
    align=True,
)
RANDOM, CLOCK, SIZE, ROWS = range(4)  # the places in `counters`
LOW, HIGH = range(2)

_MEMORY = 500  # accuracy follows about this many of the latest matches
_DOUBT = 5  # imagined rows, half of them wrong, that hold back a rule seen on few
_ACCURATE = 0.99  # acc0
_SHARPNESS = 10  # nu
_FITNESS_RATE = 0.2  # beta
_NICHE_RATE = 0.05
_BREEDING_WAIT = 25  # theta GA
_TOURNAMENT_SHARE = 0.15  # tau
_CROSSOVER = 0.8  # chi
_COVERED_COLUMNS = 8
_ADDED, _DROPPED, _MOVED = 0.5, 0.2, 0.5  # the conditions so changed in a child, on average
_LONGEST_MOVE = 0.3
_PROVEN = 50  # theta sub
_JUDGED = 20  # theta del
_DELETION_SAMPLE = 4
_ONE = np.uint64(1)


@kernel
def find_levels(values: np.ndarray, cuts: np.ndarray, levels: np.ndarray) -> None:
    """Count the cuts at or below each cell. A column's `cuts` start at -inf, and end in NaN."""
    width, size = cuts.shape
    places, flat = np.empty(width, np.uint64), cuts.ravel()
    for row in range(len(values)):
        cells = values[row]
        for column in range(width):
            places[column] = column * size
        narrow(cells, flat, size, places)
        for column in range(width):
            passed = np.int64(places[column]) - column * size
            levels[row, column] = passed + (cells[column] == cells[column])


@kernel
def index_rows(columns: np.ndarray, bounds: np.ndarray, by_row: np.ndarray) -> None:
    """Mark the rules that accept each row. `columns` holds the rows' levels, a column to a line."""
    accepted = np.empty(len(by_row), np.uint8)
    for slot in range(len(bounds)):
        _mark(columns, bounds, slot, by_row, accepted)


@kernel
def vote(
    rows: np.ndarray,
    index: np.ndarray,
    starts: np.ndarray,
    by_row: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add the weight of each rule that accepts a row to that row's vote for its label."""
    bits, found = np.empty(index.shape[1], np.uint64), np.empty(len(labels), np.int64)
    for at in range(len(rows)):
        for match in range(_match(rows[at], index, starts, by_row[at : at + 1], bits, found)):
            votes[at, labels[found[match]]] += weights[found[match]]


@kernel
def run_trials(
    rows: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    rules: np.ndarray,
    bounds: np.ndarray,
    index: np.ndarray,
    members: np.ndarray,
    counters: np.ndarray,
    starts: np.ndarray,
    ordered: np.ndarray,
    columns: np.ndarray,
    by_row: np.ndarray,
) -> None:
    """Learn from the rows at `order`. `members` names the slot of each copy of each rule.

    `columns` and `by_row` are those of `index_rows` for the same rows in that order, or are empty.
    """
    width = rows.shape[1]
    bits, found = np.empty(index.shape[1], np.uint64), np.empty(len(rules), np.int64)
    children = np.empty((2, 2, width), np.uint8)
    accepted = np.empty(len(by_row), np.uint8)
    for turn, at in enumerate(order):
        row, label = rows[at], labels[at]
        counters[CLOCK] += 1
        now = counters[CLOCK]
        matched = found[: _match(row, index, starts, by_row[turn : turn + 1], bits, found)]
        niche = found[: _judge(rules, matched, label)]
        size, wait = _share_fitness(rules, niche, now, counters[ROWS])
        if not len(niche):
            for column in range(width):
                wanted = _random(counters) < min(0.5, _COVERED_COLUMNS / width)
                _cover(children[0], column, row[column] * wanted, starts, ordered, counters)
            n_children, fitness = 1, 0.1
        elif wait > _BREEDING_WAIT:
            mother, father = _select(rules, niche, counters), _select(rules, niche, counters)
            _cross(bounds[mother], bounds[father], children, counters)
            for child in range(2):
                _mutate(children[child], row, starts, ordered, counters)
            for slot in niche:
                rules[slot].bred = now
            inherited = _fitness_each(rules[mother]) + _fitness_each(rules[father])
            n_children, fitness = 2, 0.1 * inherited / 2
        else:
            continue
        for child in range(n_children):
            place = _make_room(rules, index, members, counters)
            slot = _find_host(children[child], rules, bounds, niche)
            if slot < 0:
                slot = _admit(children[child], bounds, index, starts)
                if len(by_row):
                    _mark(columns, bounds, slot, by_row, accepted)
                rule = rules[slot]
                rule.label, rule.experience, rule.accuracy = label, 0, 0
                rule.fitness, rule.niche, rule.born, rule.bred = fitness, max(size, 1), now, now
            rules[slot].numerosity += 1
            members[place] = slot


@kernel
def _random(counters: np.ndarray) -> float:
    """Uniform in [0, 1), from the high bits of Knuth's 64-bit congruential generator."""
    state = np.uint64(counters[RANDOM]) * np.uint64(6364136223846793005)
    counters[RANDOM] = state + np.uint64(1442695040888963407)
    return ((counters[RANDOM] >> 24) & 0xFFFFFFFFFF) / 2.0**40


@kernel
def _mark(
    columns: np.ndarray, bounds: np.ndarray, slot: int, by_row: np.ndarray, accepted: np.ndarray
) -> None:
    """Write one rule's bit for each row. `accepted` is room to work in."""
    for row in range(len(accepted)):
        accepted[row] = 1
    lows, highs = bounds[slot, LOW], bounds[slot, HIGH]
    for column in range(len(lows)):
        if lows[column]:
            levels, low, high = columns[column], lows[column], highs[column]
            for row in range(len(accepted)):
                accepted[row] &= (low <= levels[row]) & (levels[row] <= high)
    word, offset = np.uintp(slot >> 6), np.uint64(slot & 63)
    for row in range(len(accepted)):
        others = by_row[row, word] & ~(_ONE << offset)
        by_row[row, word] = others | np.uint64(accepted[row]) << offset


@kernel
def _match(
    row: np.ndarray,
    index: np.ndarray,
    starts: np.ndarray,
    known: np.ndarray,
    bits: np.ndarray,
    found: np.ndarray,
) -> int:
    """Put the slots of the rules that accept `row` in `found`, and count them.

    `known` is the row's line of `by_row`, or is empty.
    """
    for word in range(len(bits)):
        bits[word] = index[-1, word] & known[0, word] if len(known) else index[-1, word]
    for column in range(0 if len(known) else len(row)):
        accepting = index[starts[column] + row[column]]
        for word in range(len(bits)):
            bits[word] &= accepting[word]
    count = 0
    for word in range(len(bits)):
        left = bits[word]
        while left:
            found[count] = 64 * word + np.int64(trailing_zeros(left))
            left &= left - _ONE
            count += 1
    return count


@kernel
def _judge(rules: np.ndarray, matched: np.ndarray, label: int) -> int:
    """Update the accuracy of the matched rules. Move the correct ones to the front; count them."""
    n_correct = 0
    for slot in matched:
        rule = rules[slot]
        correct = rule.label == label
        rule.experience += 1
        rule.accuracy += (correct - rule.accuracy) / min(rule.experience, _MEMORY)
        rule.fitness *= 1 - _FITNESS_RATE
        matched[n_correct] = slot
        n_correct += correct
    return n_correct


@kernel
def _share_fitness(
    rules: np.ndarray, niche: np.ndarray, now: int, n_rows: int
) -> tuple[int, float]:
    """Update the correct set. Give its size, and the mean time since its rules bred."""
    size, merit, waited = 0, 1e-300, 0
    for slot in niche:
        rule = rules[slot]
        # A row that comes round again is no new evidence.
        seen = rule.experience * min(1.0, n_rows / (now - rule.born))
        accuracy = (rule.accuracy * seen + _DOUBT / 2) / (seen + _DOUBT)
        rule.merit = 1.0 if accuracy > _ACCURATE else 0.1 * (accuracy / _ACCURATE) ** _SHARPNESS
        size += rule.numerosity
        merit += rule.numerosity * rule.merit
        waited += rule.numerosity * (now - rule.bred)
    for slot in niche:
        rule = rules[slot]
        rule.fitness += _FITNESS_RATE / merit * rule.numerosity * rule.merit
        rule.niche += (size - rule.niche) * max(1 / rule.experience, _NICHE_RATE)
    return size, waited / max(size, 1)


@kernel
def _fitness_each(rule: Any) -> float:
    return rule.fitness / rule.numerosity


@kernel
def _select(rules: np.ndarray, niche: np.ndarray, counters: np.ndarray) -> int:
    """The fittest in a tournament that each copy enters by chance."""
    winner, best = -1, -1.0
    while winner < 0:
        for slot in niche:
            rule = rules[slot]
            fitter = rule.fitness > best * rule.numerosity
            if fitter and _random(counters) > (1 - _TOURNAMENT_SHARE) ** rule.numerosity:
                winner, best = slot, _fitness_each(rule)
    return winner


@kernel
def _cross(
    mother: np.ndarray, father: np.ndarray, children: np.ndarray, counters: np.ndarray
) -> None:
    crossing = _random(counters) < _CROSSOVER
    for column in range(mother.shape[1]):
        swap = int(crossing and _random(counters) < 0.5)
        for side in range(2):
            children[swap, side, column] = mother[side, column]
            children[1 - swap, side, column] = father[side, column]


@kernel
def _cover(
    condition: np.ndarray,
    column: int,
    level: int | np.int64,
    starts: np.ndarray,
    ordered: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Set a column to a random interval round `level`, or to that category."""
    top = starts[column + 1] - starts[column] - 1
    low = high = level
    if ordered[column]:
        low = max(1, level - int(_random(counters) * top))
        high = min(top, level + int(_random(counters) * top))
    if level == 0 or (low == 1 and high == top):
        low, high = 0, top
    condition[LOW, column], condition[HIGH, column] = low, high


@kernel
def _mutate(
    child: np.ndarray,
    row: np.ndarray,
    starts: np.ndarray,
    ordered: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Add, drop and move conditions, so that the child still matches `row`."""
    n_conditions = 0
    for column in range(len(row)):
        n_conditions += child[LOW, column] > 0
    for column in range(len(row)):
        level, top = np.int64(row[column]), starts[column + 1] - starts[column] - 1
        if child[LOW, column] == 0:
            if _random(counters) * len(row) < _ADDED:
                _cover(child, column, level, starts, ordered, counters)
        elif _random(counters) * n_conditions < _DROPPED:
            child[LOW, column], child[HIGH, column] = 0, top
        elif top > 2 and ordered[column] and _random(counters) * n_conditions < _MOVED:
            side, step = int(_random(counters) < 0.5), 2 * _random(counters) - 1
            length = 1 + int(step * step * _LONGEST_MOVE * top)
            moved = child[side, column] + (length if step > 0 else -length)
            child[side, column] = min(max(moved, level), top) if side else max(min(moved, level), 1)
            if child[LOW, column] == 1 and child[HIGH, column] == top:
                child[LOW, column] = 0


@kernel
def _find_host(child: np.ndarray, rules: np.ndarray, bounds: np.ndarray, niche: np.ndarray) -> int:
    """A rule of the niche that equals the child, or is proven and subsumes it; or -1."""
    telling = 0  # a column with a condition, where most rules differ from the child at once
    while telling < child.shape[1] - 1 and not child[LOW, telling]:
        telling += 1
    for slot in niche:
        rule = rules[slot]
        proven = rule.experience > _PROVEN and rule.accuracy > _ACCURATE
        if not proven and bounds[slot, LOW, telling] != child[LOW, telling]:
            continue
        column = 0
        while rule.numerosity and column < child.shape[1]:
            below = np.int64(child[LOW, column]) - np.int64(bounds[slot, LOW, column])
            above = np.int64(bounds[slot, HIGH, column]) - np.int64(child[HIGH, column])
            if min(below, above) < 0 or (below + above > 0 and not proven):
                break
            column += 1
        if column == child.shape[1]:
            return slot
    return -1


@kernel
def _make_room(
    rules: np.ndarray, index: np.ndarray, members: np.ndarray, counters: np.ndarray
) -> int:
    """A free place in `members`. When full, delete a copy that is crowded, or tried and unfit."""
    if counters[SIZE] < len(members):
        counters[SIZE] += 1
        return counters[SIZE] - 1
    before, usual = counters[RANDOM], 0.0
    for _ in range(_DELETION_SAMPLE):
        place = int(_random(counters) * len(members))
        usual += _fitness_each(rules[members[place]]) / _DELETION_SAMPLE
    counters[RANDOM], victim, worst = before, 0, -1.0  # draw the same sample again
    for _ in range(_DELETION_SAMPLE):
        place = int(_random(counters) * len(members))
        rule = rules[members[place]]
        shortfall = usual / (_fitness_each(rule) + 1e-30)
        votes = rule.niche * (shortfall if rule.experience > _JUDGED and shortfall > 10 else 1)
        if votes > worst:
            victim, worst = place, votes
    slot = members[victim]
    rules[slot].numerosity -= 1
    if not rules[slot].numerosity:
        index[-1, slot >> 6] ^= _ONE << np.uint64(slot & 63)
    return victim


@kernel
def _admit(condition: np.ndarray, bounds: np.ndarray, index: np.ndarray, starts: np.ndarray) -> int:
    """Write a condition in the first free slot, flipping only the bits that change."""
    word = 0
    while not ~index[-1, word]:
        word += 1
    offset = trailing_zeros(~index[-1, word])
    slot, bit = 64 * word + int(np.int64(offset)), _ONE << offset
    index[-1, word] |= bit
    for column in range(condition.shape[1]):
        for side in range(2):
            old, new = bounds[slot, side, column], condition[side, column]
            for level in range(min(old, new) + side, max(old, new) + side):
                index[starts[column] + level, word] ^= bit
            bounds[slot, side, column] = new
    return slot

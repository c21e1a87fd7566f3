"""The inference engine: kernels that run a `Program` over blocks of rows.

Every membership and every part of a rule has a register, which is a row of `degrees` with a cell
for each row of the block. So each step is one tight loop, whatever its operator.
"""

import numpy as np

from nonself.fuzzy.terms import LARGEST
from nonself.kernels.compiling import kernel, vector_kernel

TRAPEZOID, POINTS, GAUSSIANS, BELL, SIGMOID_PRODUCT, SIGMOID_DIFFERENCE, PI_CURVE = range(7)
SIGMOID, SIGMOID_EXCESS, COSINE, SPIKE, CONCAVE = range(7, 12)
MIN, PRODUCT, BOUNDED_PRODUCT, EINSTEIN_PRODUCT, HAMACHER_PRODUCT, DRASTIC_PRODUCT = range(6)
MAX, PROBOR, BOUNDED_SUM, EINSTEIN_SUM, HAMACHER_SUM, DRASTIC_SUM, SUM = range(6, 13)
NILPOTENT_MIN, NILPOTENT_MAX = range(13, 15)
COPY, NOT, POWER, CONTRAST, SCALE = range(15, 20)
CENTROID, BISECTOR, MEAN_OF_MAXIMA, SMALLEST_OF_MAXIMA, LARGEST_OF_MAXIMA = range(5)
WEIGHTED_AVERAGE, WEIGHTED_SUM, EXACT_CENTROID = range(5, 8)


@kernel
def _smooth_step(x: float, start: float, end: float) -> float:
    if x >= end:
        return 1.0
    if x <= start:
        return 0.0
    t = (x - start) / (end - start)
    return 2 * t * t if t < 0.5 else 1 - 2 * (1 - t) ** 2


@kernel
def _through_points(x: float, p: np.ndarray) -> float:
    """Interpolate in (position, height) pairs. At an upright edge, the higher one holds."""
    at, count = 0, len(p) // 2
    while at < count and p[2 * at] < x:
        at += 1
    if at == count:
        return p[-1]
    if p[2 * at] == x or at == 0:
        height = p[2 * at + 1]
        while at < count and p[2 * at] == x:
            height = max(height, p[2 * at + 1])
            at += 1
        return height
    share = (x - p[2 * at - 2]) / (p[2 * at] - p[2 * at - 2])
    return p[2 * at - 1] + share * (p[2 * at + 1] - p[2 * at - 1])


@kernel
def fuzzify(shape: int, p: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Write the membership of each `x` in the term with the parameters `p`."""
    if shape == TRAPEZOID:
        a, b, c, d = p[0], p[1], p[2], p[3]
        for i in range(len(out)):
            rise = 1.0 if x[i] >= b else (x[i] - a) / (b - a)
            fall = 1.0 if x[i] <= c else (d - x[i]) / (d - c)
            out[i] = max(0.0, min(rise, fall))
    elif shape == BELL and p[2] == 1:
        centre, width = p[0], p[1]
        for i in range(len(out)):
            out[i] = 1 / (1 + ((x[i] - centre) / width) ** 2)
    else:
        for i in range(len(out)):
            if shape == POINTS:
                out[i] = _through_points(x[i], p)
            elif shape == GAUSSIANS:
                left, right = min(x[i] - p[0], 0.0) / p[1], max(x[i] - p[2], 0.0) / p[3]
                out[i] = np.exp(-(left * left + right * right) / 2)
            elif shape == BELL:
                out[i] = 1 / (1 + abs((x[i] - p[0]) / p[1]) ** (2 * p[2]))
            elif shape == PI_CURVE:
                out[i] = _smooth_step(x[i], p[0], p[1]) * _smooth_step(-x[i], -p[3], -p[2])
            elif shape == COSINE:
                out[i] = (1 + np.cos(2 * np.pi * min(abs(x[i] - p[0]) / p[1], 0.5))) / 2
            elif shape == SPIKE:
                out[i] = np.exp(-10 * abs(x[i] - p[0]) / p[1])
            elif shape == CONCAVE:
                short = p[1] - x[i] if p[0] <= p[1] else x[i] - p[1]
                out[i] = 1.0 if short <= 0 else abs(p[1] - p[0]) / (abs(p[1] - p[0]) + short)
            else:
                out[i] = 1 / (1 + np.exp(p[1] * (p[0] - x[i])))
                if shape != SIGMOID:
                    other = 1 / (1 + np.exp(p[3] * (p[2] - x[i])))
                    if shape == SIGMOID_PRODUCT:
                        out[i] *= other
                    elif shape == SIGMOID_EXCESS:
                        out[i] = max(0.0, out[i] - other)
                    else:
                        out[i] = abs(out[i] - other)


@kernel
def _rare_norm(norm: int, a: float, b: float) -> float:
    if norm == BOUNDED_PRODUCT:
        return max(0.0, a + b - 1)
    if norm == EINSTEIN_PRODUCT:
        return a * b / (2 - (a + b - a * b))
    if norm == HAMACHER_PRODUCT:
        return a * b / (a + b - a * b) if a + b > 0 else 0.0
    if norm == DRASTIC_PRODUCT:
        return min(a, b) if max(a, b) == 1 else 0.0
    if norm == NILPOTENT_MIN:
        return min(a, b) if a + b > 1 else 0.0
    if norm == NILPOTENT_MAX:
        return max(a, b) if a + b < 1 else 1.0
    if norm == PROBOR:
        return a + b - a * b
    if norm == BOUNDED_SUM:
        return min(1.0, a + b)
    if norm == EINSTEIN_SUM:
        return (a + b) / (1 + a * b)
    if norm == HAMACHER_SUM:
        return 1 - (1 - a) * (1 - b) / (1 - a * b) if a * b < 1 else 1.0
    return max(a, b) if min(a, b) == 0 else 1.0


@kernel
def _combine(norm: int, target: np.ndarray, other: np.ndarray) -> None:
    if norm == COPY:
        for i in range(len(target)):
            target[i] = other[i]
    elif norm == MIN:
        for i in range(len(target)):
            target[i] = min(target[i], other[i])
    elif norm == MAX:
        for i in range(len(target)):
            target[i] = max(target[i], other[i])
    elif norm == PRODUCT:
        for i in range(len(target)):
            target[i] *= other[i]
    elif norm == SUM:
        for i in range(len(target)):
            target[i] += other[i]
    else:
        for i in range(len(target)):
            target[i] = _rare_norm(norm, target[i], other[i])


@kernel
def modify(operation: int, target: np.ndarray, amount: float) -> None:
    """Apply a hedge or a weight in place."""
    if operation == SCALE:
        for i in range(len(target)):
            target[i] *= amount
    elif operation == NOT:
        for i in range(len(target)):
            target[i] = max(0.0, 1 - target[i])
    else:
        for i in range(len(target)):
            degree = target[i]
            target[i] = degree**amount if operation == POWER else _smooth_step(degree, 0.0, 1.0)


@vector_kernel
def _locate(method: int, heights: np.ndarray) -> float:
    """Defuzzify equal strips, in strips from the left edge. NaN if all are empty."""
    area = moment = 0.0
    for i in range(len(heights)):
        area += heights[i]
        moment += heights[i] * (i + 0.5)
    if area <= 0:
        return np.nan
    if method == CENTROID:
        return moment / area
    if method == BISECTOR:
        # Where a gap splits the area in halves, its two ends straddle the answer.
        start, so_far = np.nan, 0.0
        for i in range(len(heights)):
            so_far += heights[i]
            if start != start and so_far >= area * (0.5 - 1e-12):
                start = i + 1 - (so_far - area / 2) / heights[i]
            if so_far > area * (0.5 + 1e-12):
                return (start + i + 1 - (so_far - area / 2) / heights[i]) / 2
    peak = 0.0
    for i in range(len(heights)):
        peak = max(peak, heights[i])
    first, last, total, count = len(heights), 0, 0, 0
    for i in range(len(heights)):
        if heights[i] >= peak * (1 - 1e-12):
            first, last, total, count = min(first, i), i, total + i, count + 1
    if method == MEAN_OF_MAXIMA:
        return total / count + 0.5
    return (first if method == SMALLEST_OF_MAXIMA else last) + 0.5


@kernel
def _clipped_line(level: float, low: float, high: float) -> tuple[float, float]:
    """The area and moment over [0, 1] of a line that rises from `low` to `high`, cut at `level`."""
    if level <= low:
        return level, level / 2
    top = min(level, high)
    reach = 1.0 if level >= high else (level - low) / (high - low)
    gap = (top - low) * reach / 2  # the triangle between the line and its top
    return top - gap, top / 2 - gap * reach / 3


@kernel
def _exact_centroid(
    pieces: np.ndarray, numbers: np.ndarray, degrees: np.ndarray, row: int
) -> float:
    """The centroid of the maximum of clipped straight lines, as a share of the range.

    The lines over a stretch come highest first and do not cross, so each adds only the band
    between the greatest level before it and its own level.
    """
    area = moment = covered = 0.0
    for piece in range(len(pieces)):
        register, at, opens_stretch = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        covered = 0.0 if opens_stretch else covered
        level = degrees[register, row]
        if level > covered:
            # The line rises from `origin`, so `width` is negative if it falls to the right.
            origin, width, low, high = (
                numbers[at],
                numbers[at + 1],
                numbers[at + 2],
                numbers[at + 3],
            )
            band, lever = _clipped_line(level, low, high)
            if covered > 0:
                band_below, lever_below = _clipped_line(covered, low, high)
                band, lever = band - band_below, lever - lever_below
            area += abs(width) * band
            moment += abs(width) * (origin * band + width * lever)
            covered = level
    return moment / area if area > 0 else np.nan


@kernel
def _sampled(
    output: np.ndarray,
    sets: np.ndarray,
    numbers: np.ndarray,
    degrees: np.ndarray,
    row: int,
    strips: np.ndarray,
) -> float:
    """Imply, aggregate and defuzzify sampled sets, to a share of the range."""
    total, implied = strips[0], strips[1]
    total.fill(0.0)
    for entry in range(len(sets)):
        level = degrees[sets[entry, 0], row]
        if level > 0:
            at, start, stop = sets[entry, 1], sets[entry, 2], sets[entry, 3]
            part = implied[start:stop]
            part.fill(level)
            _combine(output[4], part, numbers[at : at + stop - start])
            _combine(output[5], total[start:stop], part)
    return _locate(output[0], total) / len(total)


@kernel
def _weigh_formulas(
    formulas: np.ndarray,
    numbers: np.ndarray,
    degrees: np.ndarray,
    inputs: np.ndarray,
    sums: np.ndarray,
    count: int,
) -> None:
    """Sum the levels of Sugeno terms into sums[0], and levels times values into sums[1]."""
    sums.fill(0.0)
    for entry in range(len(formulas)):
        register, factor, source = (
            formulas[entry, 0],
            numbers[formulas[entry, 1]],
            formulas[entry, 2],
        )
        if source < 0:
            for i in range(count):
                sums[0, i] += degrees[register, i]
                sums[1, i] += degrees[register, i] * factor
        else:
            for i in range(count):
                sums[1, i] += degrees[register, i] * factor * inputs[source, i]


@kernel
def run(code: np.ndarray, numbers: np.ndarray, values: np.ndarray, watch: bool) -> np.ndarray:
    """Give the outputs for each row of `values`, or if `watch`, the strength of each rule.

    `code` is a table of integers, laid out as `Program` describes.
    """
    n_registers, n_strips, n_rules, fills = code[0, 0], code[0, 1], code[0, 2], code[0, 3]
    terms, steps, outputs = (
        code[2 : code[1, 0]],
        code[code[1, 0] : code[1, 1]],
        code[code[1, 1] : code[1, 2]],
    )
    n_rows, n_inputs = values.shape
    answers = np.empty((n_rows, n_rules if watch else len(outputs)))
    block = max(1, min(n_rows, 256, (1 << 17) // (n_registers + n_inputs)))
    memory = np.empty((n_registers + n_inputs + 3, block))
    degrees, inputs = memory[:n_registers], memory[n_registers:-3]
    sums, blank = memory[-3:-1], memory[-1]
    strips = np.empty((2, n_strips))
    for first in range(0, n_rows, block):
        count = min(block, n_rows - first)
        for i in range(count):
            blank[i] = 0.0  # becomes NaN, and so empties the answers, if an input is empty
            for j in range(n_inputs):
                value = values[first + i, j]
                value = value if value == value else numbers[fills + j]
                if value != value:
                    blank[i], value = np.nan, 0.0
                inputs[j, i] = min(max(value, -LARGEST), LARGEST)
        for t in range(len(terms)):
            parameters = numbers[terms[t, 2] : terms[t, 3]]
            fuzzify(terms[t, 0], parameters, inputs[terms[t, 1]], degrees[terms[t, 4], :count])
        for s in range(len(steps)):
            operation, target, source = steps[s, 0], degrees[steps[s, 1], :count], steps[s, 2]
            if operation <= COPY:
                _combine(operation, target, degrees[source])
            else:
                modify(operation, target, numbers[source])
        if watch:
            for i in range(count):
                for rule in range(n_rules):
                    answers[first + i, rule] = degrees[rule, i] + blank[i]
            continue
        for o in range(len(outputs)):
            output = outputs[o]
            method, parts, at = output[0], code[output[1] : output[2]], output[3]
            low, span, default = numbers[at], numbers[at + 1], numbers[at + 2]
            is_sugeno = WEIGHTED_AVERAGE <= method <= WEIGHTED_SUM
            if is_sugeno:
                _weigh_formulas(parts, numbers, degrees, inputs, sums, count)
            for i in range(count):
                if is_sugeno:
                    divisor = sums[0, i] if method == WEIGHTED_AVERAGE else 1.0
                    answer = sums[1, i] / divisor if sums[0, i] > 0 else np.nan
                elif method == EXACT_CENTROID:
                    answer = low + span * _exact_centroid(parts, numbers, degrees, i)
                else:
                    answer = low + span * _sampled(output, parts, numbers, degrees, i, strips)
                answers[first + i, o] = (answer if answer == answer else default) + blank[i]
    return answers

"""Choose rules for the paper's scheme, which says how to tune rules but not where they come from.

A candidate is the cell in which some row lies, over a few of the features. Candidates join one at
a time, each the one that lowers the scheme's own squared error most.
"""

import numpy as np

from nonself.fuzzy.learning.training import Settings, Training

Cell = tuple[tuple[int, int], ...]  # pairs of a feature and one of its terms

_CANDIDATES = 1000
_ROWS = 1000
_FEATURES = 12
_SMALLEST_GAIN = 0.2  # in squared error, where a row that is quite wrong adds 1


def choose_cells(
    data: Training, degrees: list[np.ndarray], settings: Settings, rng: np.random.Generator
) -> tuple[list[Cell], np.ndarray, np.ndarray]:
    """The rules, their classes and their weights. `degrees` is terms by rows, for each feature."""
    rows, weights = np.arange(len(data.weights)), data.weights
    if len(rows) > _ROWS:
        rows = rng.choice(rows, _ROWS, p=weights / weights.sum())
        weights = np.ones(len(weights))
    degrees = [terms[:, rows].astype(np.float32) for terms in degrees]
    targets, weights = data.targets[:, rows].astype(np.float32), weights[rows].astype(np.float32)
    cells = _candidates(data, [terms.argmax(axis=0) for terms in degrees], settings, rng)
    strengths = np.array([np.min([degrees[f][t] for f, t in cell], axis=0) for cell in cells])
    price = _SMALLEST_GAIN * settings.regularization
    select = _for_classes if data.is_classes else _for_numbers
    chosen, classes, scales = select(strengths, targets, weights, settings.max_rules, price)
    return [cells[at] for at in chosen], classes[chosen], scales[chosen].astype(float)


def _candidates(
    data: Training, places: list[np.ndarray], settings: Settings, rng: np.random.Generator
) -> list[Cell]:
    features = np.argsort(-data.relevance, kind="stable")[:_FEATURES]
    cells: dict[Cell, None] = {
        ((f, t),): None for f in features.tolist() for t in np.unique(places[f]).tolist()
    }
    orders = rng.permuted(np.tile(features, (_CANDIDATES, 1)), axis=1).tolist()
    sizes = rng.integers(min(settings.max_conditions, len(features)), size=_CANDIDATES) + 1
    rows = rng.integers(len(places[0]), size=_CANDIDATES)
    for order, size, row in zip(orders, sizes, rows, strict=True):
        by_column = {data.sources[f][0]: (f, int(places[f][row])) for f in order[:size]}
        cells[tuple(sorted(by_column.values()))] = None
    return list(cells)


def _for_classes(
    strengths: np.ndarray, targets: np.ndarray, weights: np.ndarray, limit: int, price: float
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """A class's degree is its strongest rule, and should be 1 in its rows and 0 in others."""
    overlaps = strengths @ (targets * weights).T
    classes = overlaps.argmax(axis=1)
    scales = (overlaps.max(axis=1) / (strengths**2 @ weights + 1e-9)).clip(0, 1)
    strengths = strengths * scales[:, None]
    reached, gains = np.zeros_like(targets), np.zeros(len(strengths))
    chosen: list[int] = []
    changed = list(range(len(targets)))
    while len(chosen) < limit:
        for k in changed:
            errors = (np.maximum(strengths[classes == k], reached[k]) - targets[k]) ** 2
            gains[classes == k] = (reached[k] - targets[k]) ** 2 @ weights - errors @ weights
        best = int(gains.argmax())
        if chosen and gains[best] < price:
            break
        chosen.append(best)
        changed = [classes[best]]
        reached[classes[best]] = np.maximum(reached[classes[best]], strengths[best])
    return chosen, classes, scales


def _for_numbers(
    strengths: np.ndarray, targets: np.ndarray, weights: np.ndarray, limit: int, price: float
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The answer is an average by strength, in which a newcomer gets its best constant."""
    amounts, total = np.zeros_like(weights), np.full_like(weights, 0.1)  # a faint rule for the mean
    chosen: list[int] = []
    error = np.inf
    while len(chosen) < min(limit, len(strengths)):
        totals = total + strengths
        shares, rests = strengths / totals, targets[0] - amounts / totals
        constants = (shares * rests) @ weights / (shares**2 @ weights + 1e-9)
        errors = (rests - constants[:, None] * shares) ** 2 @ weights
        errors[chosen] = np.inf
        best = int(errors.argmin())
        if error - errors[best] < price:
            break
        chosen.append(best)
        amounts, total = amounts + constants[best] * strengths[best], totals[best]
        error = errors[best]
    return chosen, np.zeros(len(strengths), dtype=np.intp), np.ones(len(strengths))

"""From the signs of a row to its reasons."""

import numpy as np

from nonself.base.reasons import Reason
from nonself.detectors.ordered import follow as f
from nonself.detectors.ordered.habits import Followed, Habits
from nonself.detectors.ordered.timestamps import DAY, HOUR, WEEK

TELLING = 0.8  # of its limit: a weaker sign is named only if the row has no stronger
GIVEN_OTHERS = "given the other columns"
_ONE_SIDED = 1.3  # units: a running mean of misses this large is a shift, not noise
_LASTING = [f.SHIFT, f.CREEP, f.NOISY, f.QUIET, f.SHAPE, f.APART]
_JOINT = [f.BREAK, f.APART]
_WORDS = {
    f.JUMP: "from the rows before",
    f.BREAK: GIVEN_OTHERS,
    f.APART: GIVEN_OTHERS,
    f.EMPTY: "",
    f.FROZEN: "but it is frozen",
    f.NOISY: "but it is noisier than usual",
    f.QUIET: "but it is quieter than usual",
    f.SHAPE: "but it moves in another pattern",
}
_RUNNING = {True: "but it has been running high", False: "but it has been running low"}
_MANNERS = {
    _RUNNING[True]: "too high",
    _RUNNING[False]: "too low",
    _WORDS[f.FROZEN]: "frozen",
    _WORDS[f.NOISY]: "too noisy",
    _WORDS[f.QUIET]: "too quiet",
    _WORDS[f.SHAPE]: "in another pattern",
}


def manner_of(reason: Reason) -> str | None:
    """What lasts in a column, in a word or two. The row's own value may point the other way."""
    return next((short for end, short in _MANNERS.items() if reason.context.endswith(end)), None)


def spell_duration(seconds: float) -> str:
    units = ((2 * DAY, DAY, "days"), (2 * HOUR, HOUR, "h"), (120, 60, "min"))
    size, name = next(((size, name) for least, size, name in units if seconds >= least), (1, "s"))
    return f"{float(f'{seconds / size:.3g}'):g} {name}"


def silence(column: str, wait: float, step: float, is_dated: bool, share: float) -> Reason:
    spelled = [spell_duration(span) if is_dated else f"{span:.3g}" for span in (wait, step)]
    return Reason(column, f"silent for {spelled[0]}", f"a row every {spelled[1]}", share)


def baseline_words(habits: Habits, entity: str | None, is_dated: bool) -> list[str]:
    """For each number column, what its baseline takes into account."""
    words = [
        "from its recent level" if follows else f"for this {entity}" if entity and unit else ""
        for follows, unit in zip(habits.traits[f.FOLLOW], habits.traits[f.UNIT], strict=True)
    ]
    for about in habits.seasons:
        period = round(about[f.N_SLOTS] * about[f.SLOT_WIDTH]) * is_dated
        when = {DAY: "time of day", WEEK: "time of the week"}.get(period, "point in its cycle")
        words[int(about[f.COLUMN])] = f"at this {when}"
    return words


def column_reasons(
    habits: Habits, names: list[str], words: list[str], cells: np.ndarray, found: Followed, top: int
) -> list[list[Reason]]:
    """For each row, its `top` number columns. A reason's `share` is still its sign squared."""
    signs = found.signs.reshape(len(cells), f.N_SIGNS, len(names))
    sizes = np.abs(signs)
    joint, own = sizes[:, _JOINT].max(axis=1), np.delete(sizes, _JOINT, axis=1).max(axis=1)
    # Both columns of a broken pair miss alike: the one that also left its own path comes first.
    weights = np.where(joint > TELLING, joint**2 + own**2, np.maximum(joint, own) ** 2)
    rows, picked = np.arange(len(cells))[:, None], np.argsort(-weights, axis=1)[:, :top]
    signs, sizes = signs[rows, :, picked], sizes[rows, :, picked]
    kinds = _telling_signs(signs, sizes, habits.limits[f.SHIFT, picked])
    seen, (baseline, forecast, _, unit) = (
        cells[rows, picked],
        found.expected[rows, :, picked].transpose(2, 0, 1),
    )
    with np.errstate(invalid="ignore"):  # a sign that is left out has no limit
        miss = (
            signs[..., f.BREAK]
            * habits.limits[f.BREAK, picked]
            * habits.traits[f.JOINT_UNIT, picked]
        )
    expected = np.select(
        [kinds == f.JUMP, np.isin(kinds, _JOINT)], [forecast, seen - miss * unit], baseline
    )
    is_high = np.take_along_axis(signs, kinds[..., None], axis=2)[..., 0] > 0
    lines = (
        part.tolist() for part in (picked, kinds, seen, expected, weights[rows, picked], is_high)
    )
    return [
        [
            Reason(
                names[j],
                value if value == value else None,
                "a change" if kind == f.FROZEN else usual,
                weight,
                _context(kind, high, words[j]),
            )
            for j, kind, value, usual, weight, high in zip(*line, strict=True)
            if weight > 0
        ]
        for line in zip(*lines, strict=True)
    ]


def _telling_signs(signs: np.ndarray, sizes: np.ndarray, shift_limits: np.ndarray) -> np.ndarray:
    """The sign that says most: what lasts before what is sudden, and a cause before its effects."""
    kinds = sizes.argmax(axis=2)
    kinds[(kinds == f.JUMP) & (sizes[..., f.LEVEL] >= 1)] = f.LEVEL
    lasting = sizes[..., _LASTING]
    kinds = np.where(lasting.max(axis=2) >= 1, np.array(_LASTING)[lasting.argmax(axis=2)], kinds)
    kinds[(kinds == f.APART) & (sizes[..., f.NOISY] >= 1)] = f.NOISY
    is_shifted = sizes[..., f.SHIFT] * shift_limits > _ONE_SIDED
    kinds[is_shifted & np.isin(kinds, (f.NOISY, f.SHAPE))] = f.SHIFT
    kinds[sizes[..., f.FROZEN] >= np.minimum(1, sizes.max(axis=2))] = f.FROZEN
    kinds[sizes[..., f.EMPTY] > 0] = f.EMPTY
    return kinds


def _context(kind: int, is_high: bool, baseline: str) -> str:
    if kind in (f.SHIFT, f.CREEP):
        return f"{baseline} {_RUNNING[is_high]}".lstrip()
    return baseline if kind == f.LEVEL else _WORDS[kind]

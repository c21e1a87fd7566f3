"""Find a short rule for each group of alarms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nonself.triage.conditions import Condition, candidates
from nonself.triage.traits import CAUSE, VERDICT

FEWEST_ALARMS = 3
_MOST_CONDITIONS = 3
_BEAM = 4
# A rule's worth is the share of its group that it holds, less the other alarms that it holds (as
# a share of the group's size), the share of normal rows that meet it, and these:
_CONDITION_COST, _CONDITION_ROWS = 0.01, 2.0  # each further condition must gain this share and rows
_CAUSE_COST = 0.1  # a reader cannot check a reason against the row's own cells
_OVERLAP_COST = 0.05  # for alarms that an earlier rule took, so that each rule reads well alone
_LEAST_WORTH = 0.3

Rule = tuple[Condition, ...]


class _Draft(NamedTuple):
    """Some conditions by position, what they cost, and the rows that meet them as bits."""

    worth: float
    chosen: tuple[int, ...]
    cost: float
    alarms: np.ndarray
    normal: np.ndarray


def learn_rules(
    alarms: pl.DataFrame, normal: pl.DataFrame, groups: np.ndarray, most: int
) -> list[Rule]:
    """The `most` rules that hold most alarms, in order of precedence: the cleanest first.

    A group that no rule fits gets none.
    """
    search, rules = _Search(alarms, normal, groups), []
    taken = np.zeros(len(groups), dtype=bool)
    members = [groups == at for at in np.flatnonzero(np.bincount(groups) >= FEWEST_ALARMS)]
    for group in sorted(members, key=lambda group: -search.best(group, taken).worth):
        if np.count_nonzero(group & ~taken) < FEWEST_ALARMS:
            continue
        draft = search.best(group & ~taken, taken)
        held = np.unpackbits(draft.alarms.view(np.uint8), count=len(groups)) > 0
        if draft.worth >= _LEAST_WORTH and np.count_nonzero(held & ~taken) >= FEWEST_ALARMS:
            rules.append(tuple(search.conditions[at] for at in draft.chosen))
            taken |= held
    sizes = np.bincount(apply_rules(rules, alarms), minlength=len(rules) + 1)[:-1]
    return [rules[at] for at in np.sort(np.argsort(-sizes, kind="stable")[:most])]


def apply_rules(rules: Sequence[Rule], traits: pl.DataFrame) -> np.ndarray:
    """For each row, the position of the first rule that it meets, or the number of rules."""
    firsts = np.full(len(traits), len(rules))
    for at, rule in reversed(list(enumerate(rules))):
        firsts[np.all([one.holds(traits[one.trait]) for one in rule], axis=0)] = at
    return firsts


class _Search:
    """A beam search over conditions, each held as one bit for each row."""

    def __init__(self, alarms: pl.DataFrame, normal: pl.DataFrame, groups: np.ndarray) -> None:
        found = [one for cells in alarms for one in candidates(cells, normal[cells.name], groups)]
        # Of equal conditions the first wins, and "is" reads best.
        self.conditions = sorted(found, key=lambda condition: condition.test != "is")
        columns = pl.concat([alarms, normal], rechunk=True).to_dict()
        both = np.array([one.holds(columns[one.trait]) for one in self.conditions])
        traits = np.array([condition.trait for condition in self.conditions])
        # A verdict sets no normal row apart by itself, though none has it.
        both[traits == VERDICT, len(alarms) :] = True
        self._alarms, self._normal = map(_pack, np.split(both, [len(alarms)], axis=1))
        self._traits, self._n_normal = traits, max(len(normal), 1)

    def best(self, wanted: np.ndarray, taken: np.ndarray) -> _Draft:
        """The rule of most worth for the `wanted` alarms, where earlier rules hold the `taken`."""
        size = np.count_nonzero(wanted)
        own, others, earlier = _pack(wanted), _pack(~wanted & ~taken), _pack(taken)
        useful = np.flatnonzero(_count(self._alarms & own) >= _LEAST_WORTH * size)
        alarms, normal, traits = self._alarms[useful], self._normal[useful], self._traits[useful]
        every_normal = ~np.zeros(normal.shape[1], np.uint64)
        best = _Draft(-np.inf, (), 0, own | others | earlier, every_normal)
        beam = [best] if len(useful) else []
        for _ in range(_MOST_CONDITIONS):
            hopes: dict[frozenset[int], tuple[float, _Draft]] = {}
            for draft in beam:
                held, met = alarms & draft.alarms, normal & draft.normal
                recall = _count(held & own) / size
                loss = (_count(held & others) + _OVERLAP_COST * _count(held & earlier)) / size
                loss += _count(met) / self._n_normal
                cost = draft.cost + _CAUSE_COST * (traits == CAUSE)
                cost += (_CONDITION_COST + _CONDITION_ROWS / size) * bool(draft.chosen)
                # Later conditions can shed wrong rows, but never win back the right ones.
                worth, hope = recall - loss - cost, recall / (1 + loss) - cost
                order = np.argsort(-hope, kind="stable")
                one_for_each_trait = order[np.sort(np.unique(traits[order], return_index=True)[1])]
                for at in (worth.argmax(), *one_for_each_trait[:_BEAM]):
                    longer = _Draft(
                        worth[at], (*draft.chosen, useful[at]), cost[at], held[at], met[at]
                    )
                    best = longer if longer.worth > best.worth else best
                    hopes.setdefault(frozenset(longer.chosen), (hope[at], longer))
            beam = [draft for _, draft in sorted(hopes.values(), key=lambda pair: -pair[0])[:_BEAM]]
        return best


def _pack(mask: np.ndarray) -> np.ndarray:
    """The last axis as 64-bit words."""
    padding = [(0, 0)] * (mask.ndim - 1) + [(0, -mask.shape[-1] % 64)]
    return np.ascontiguousarray(np.packbits(np.pad(mask, padding), axis=-1)).view(np.uint64)


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int32)

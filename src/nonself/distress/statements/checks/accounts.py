"""The items of a table while they are completed and checked."""

from collections.abc import Iterable

import numpy as np

from nonself.distress.statements.findings import any_reason
from nonself.distress.statements.items import NEVER_NEGATIVE, Identity, words
from nonself.distress.statements.results import Worded
from nonself.distress.statements.sources.reading import SourceItems


class Accounts:
    """Gives NaN for an item that it lacks, so that a check on it finds nothing.

    Attributes
    ----------
    values : the figures so far. No array is ever changed in place.
    derived : a sentence on each way in which items were worked out
    origins : for each figure, the line or the sum that each row has it from
    """

    def __init__(self, reading: SourceItems, n_rows: int) -> None:
        self.values, self.origins = dict(reading.values), dict(reading.origins)
        self.findings, self.n_rows = reading.findings, n_rows
        self._blank = np.broadcast_to(np.nan, n_rows)
        self.derived: list[str] = []
        self.notes: list[str] = []

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values.get(name, self._blank)

    def has(self, *names: str) -> bool:
        return all(name in self.values for name in names)

    def failed(self, name: str) -> np.ndarray:
        return any_reason(self.findings.failed.get(name, {}), self.n_rows)

    def fail(self, names: Iterable[str], reason: str, rows: np.ndarray) -> None:
        """Withhold items. They are then not derived from others either."""
        if not rows.any():
            return
        for name in names:
            if name in self.values:
                self.findings.fail([name], reason, rows & ~np.isnan(self[name]))
                self.values[name] = np.where(rows, np.nan, self[name])

    def put(self, name: str, values: np.ndarray, rows: np.ndarray, how: str) -> None:
        """Give an item the `values` in `rows`, which were worked out as `how` says."""
        is_new = name not in self.values
        if not (is_new or rows.any()):
            return
        self.values[name] = values if is_new and rows.all() else np.where(rows, values, self[name])
        codes, texts = self.origins.get(name, (np.zeros(self.n_rows, np.int8), []))
        codes = codes if is_new else np.where(rows, np.int32(len(texts)), codes)
        self.origins[name] = Worded(codes, [*texts, how])
        self.derived.append(f"{words(name)} = {how}{'' if is_new else ', in some rows'}")

    def add(self, name: str, amounts: np.ndarray, rows: np.ndarray, item: str) -> None:
        """Add another `item` to one that leaves it out."""
        if rows.any():
            codes, texts = self.origins[name]
            longer = [f"{text} + {words(item)}" for text in texts]
            self.values[name] = self[name] + np.where(rows, amounts, 0)
            self.origins[name] = Worded(codes + rows * np.int32(len(texts)), texts + longer)
            self.derived.append(f"{words(name)} takes in the {words(item)}")

    def derive(self, identities: Iterable[Identity]) -> None:
        for identity in identities:
            item = identity.item
            if not self.has(*identity.parts):
                continue
            fills = np.isnan(self[item]) if self.has(item) else np.ones(self.n_rows, dtype=bool)
            if item in self.findings.failed:
                fills &= ~self.failed(item)
            if self.has(item) and not fills.any():
                continue
            new = self[identity.first]
            if identity.sign:
                new = (np.add if identity.sign > 0 else np.subtract)(new, self[identity.second])
            if self.has(item):
                fills &= ~np.isnan(new)
            self.put(item, new, fills, str(identity).partition(" = ")[2])
            if item in NEVER_NEGATIVE:
                self.fail([item], f"{words(item)} is negative", self[item] < 0)

    def pass_on_failures(self, identities: Iterable[Identity]) -> None:
        """An item that could not be derived because a part failed has failed with it."""
        for identity in identities:
            for part in identity.parts if self.has(*identity.parts) else ():
                for reason, rows in list(self.findings.failed.get(part, {}).items()):
                    self.findings.fail(
                        [identity.item], reason, rows & np.isnan(self[identity.item])
                    )

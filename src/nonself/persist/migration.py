"""Files of earlier formats.

Those of format 1 hold every attribute of each object under the name of its class. They are read
into plain records. A record becomes the kind whose tag is its old name in lower case with hyphens,
less what that kind no longer saves. A kind that has changed more than that has a function of its
own, in a `format1` module of its package.

Format 2 differs from today's in a few kinds, whose state a `format2` module amends.
"""

import importlib
import importlib.util
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nonself.checks.errors import ModelFileError
from nonself.persist.storable import Storable, find_kind, restore, saved_part

# Every kind of format 1, by the package that migrates it.
_PACKAGES = {
    "base": "Lessons",
    "bayes": "ColumnScale Network NetworkDetector Node",
    "classifiers": """AIRS ClassifierSystem ClonalClassifier ImmuneClassifier ImmuneNetwork
        KernelCells Lineage Population RuleList SelectionCascade""",
    "data": "Encoder RealSpace Schema SymbolSpace",
    "detectors": """Alphabet Automaton ChunkRule ContiguousRule DendriticCells HammingRule
        NegativeSelection NeuralDetector PositiveSelection SequenceDetector VDetector WindowRule""",
    "detectors.immune": "ImmuneDetector Kind Memory Repertoire ShapeSpace Tolerance",
    "distress": "EarlyWarning FirmFeatures RefittedScore RiskySide Scorecard",
    "fuzzy": """FuzzyClause FuzzyJoin FuzzyRule FuzzyRuleClassifier FuzzyRuleRegressor FuzzySystem
        FuzzyTerm FuzzyVariable LearnedFuzzyRule""",
    "kernels": "Trees",
    "maps": "NSSOM PrimaryMap SelfOrganizingMap TaughtNodes",
    "stats": "Calibration",
}
_PACKAGE_OF = {kind: package for package, kinds in _PACKAGES.items() for kind in kinds.split()}
_AMENDED_BY = dict.fromkeys(["repertoire", "evidence", "memory"], "detectors.immune")


@dataclass(frozen=True)
class Record:
    """An object as a file holds it, unchecked. Its parts are records too."""

    kind: str
    state: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.state[name]


_migrations: dict[str, Callable[[Record], Any]] = {}


def migrates[Migration: Callable[[Record], Any]](old_kind: str) -> Callable[[Migration], Migration]:
    """Mark the function that makes today's object from a record of `old_kind`."""

    def register(function: Migration) -> Migration:
        _migrations[old_kind] = function
        return function

    return register


def upgrade(value: Any) -> Any:
    """`value`, with today's object in the place of each record."""
    match value:
        case Record():
            return _migrate(value)
        case list() | tuple():
            return type(value)(map(upgrade, value))
        case dict():
            return {key: upgrade(item) for key, item in value.items()}
    return value


def amend(tag: str, state: dict[str, Any]) -> dict[str, Any]:
    """Today's state for an object of format 2, whose parts are already today's."""
    if tag not in _AMENDED_BY:
        return state
    amendments = importlib.import_module(f"nonself.{_AMENDED_BY[tag]}.format2").AMENDMENTS
    return state | amendments[tag](state)


def carry_over[Kind: Storable](old: Record, kind: type[Kind], /, **changed: Any) -> Kind:
    """A `kind` with the `changed` attributes, and the rest of what it saves taken from `old`."""
    kept = {name: item for name, item in saved_part(kind, old.state).items() if name not in changed}
    return restore(kind, upgrade(kept) | changed)


def _migrate(old: Record) -> Any:
    if old.kind not in _PACKAGE_OF:
        raise ModelFileError(f"holds a {old.kind[:40]!r}, which this release does not know.")
    module = f"nonself.{_PACKAGE_OF[old.kind]}.format1"
    if importlib.util.find_spec(module):
        importlib.import_module(module)
    if old.kind in _migrations:
        return _migrations[old.kind](old)
    tag = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", old.kind).lower()
    return carry_over(old, find_kind(tag))

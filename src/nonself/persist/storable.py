"""What each kind of object puts in a model file, and how it is made again from that."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any, ClassVar

from nonself.checks.errors import InputError, ModelFileError
from nonself.persist.writable import KeepsWritable

# Where each whole model is exported, so that opening a file imports only what it holds.
MODELS = {
    "airs": "classifiers.AIRS",
    "classifier-system": "classifiers.ClassifierSystem",
    "clonal-classifier": "classifiers.ClonalClassifier",
    "dendritic-cells": "detectors.DendriticCells",
    "early-warning": "distress.EarlyWarning",
    "fuzzy-rule-classifier": "fuzzy.FuzzyRuleClassifier",
    "fuzzy-rule-regressor": "fuzzy.FuzzyRuleRegressor",
    "fuzzy-system": "fuzzy.FuzzySystem",
    "immune-classifier": "classifiers.ImmuneClassifier",
    "immune-detector": "detectors.ImmuneDetector",
    "immune-network": "classifiers.ImmuneNetwork",
    "negative-selection": "detectors.NegativeSelection",
    "network": "bayes.Network",
    "network-detector": "bayes.NetworkDetector",
    "neural-detector": "detectors.NeuralDetector",
    "nssom": "maps.NSSOM",
    "positive-selection": "detectors.PositiveSelection",
    "refitted-score": "distress.RefittedScore",
    "selection-cascade": "classifiers.SelectionCascade",
    "self-organizing-map": "maps.SelfOrganizingMap",
    "sequence-detector": "detectors.SequenceDetector",
    "vdetector": "detectors.VDetector",
}
_kinds: dict[str, type[Storable]] = {}


class Saved:
    """What a class adds to the saved state of its bases. Names are separated by spaces.

    Parameters
    ----------
    tag : the kind's name in a file, which never changes. None for a base class.
    names : the attributes that every such object has
    optional : those that only some have
    settings : whether the constructor's parameters are saved too, in subclasses as well
    """

    def __init__(
        self, tag: str | None, names: str = "", *, optional: str = "", settings: bool = False
    ) -> None:
        self.tag, self.settings = tag, settings
        self.names, self.optional = names.split(), optional.split()


class Storable(KeepsWritable):
    """An object that a model file can hold. A subclass can be saved only if it has `_saved`.

    Saved attributes may be None, booleans, numbers, text, arrays, lists, tuples, dicts and other
    storables. Whatever follows from them is left out, and `_rebuild` makes it again.
    """

    _saved: ClassVar[Saved] = Saved(None)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        tag = vars(cls).get("_saved", Storable._saved).tag
        if cls.__module__.startswith("nonself.") and tag is not None:
            other = _kinds.get(tag, cls)
            if (other.__module__, other.__name__) != (cls.__module__, cls.__name__):
                raise TypeError(f"{cls.__name__} and {other.__name__} share the tag {tag!r}.")
            _kinds[tag] = cls

    def _check_state(self) -> None:
        """Raise ValueError if loaded attributes disagree: kernels do not check their bounds."""

    def _rebuild(self) -> None:
        """After a load has been checked, make the attributes that follow from the saved ones."""


def require(condition: object, what: str) -> None:
    """For `_check_state`: refuse a loaded object unless `condition` holds."""
    if not condition:
        raise ValueError(f"inconsistent {what}")


def describe(value: Storable) -> tuple[str, dict[str, Any]]:
    """The tag and the state that stand for `value` in a file."""
    kind = type(value)
    tag = kind._saved.tag
    if tag is None or _kinds.get(tag) is not kind:
        raise InputError(f"A model file cannot hold a {kind.__name__}.")
    settings, names, optional = _declared(kind)
    present = [*settings, *names, *(name for name in optional if name in vars(value))]
    return tag, {name: getattr(value, name) for name in present}


def saved_part(kind: type[Storable], state: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of `state` that `kind` saves."""
    settings, names, optional = _declared(kind)
    return {name: state[name] for name in [*settings, *names, *optional] if name in state}


def restore[Kind: Storable](kind: type[Kind], state: Mapping[str, Any]) -> Kind:
    """Make an object from its saved state, and check it. An absent setting gets its default."""
    settings, names, _ = _declared(kind)
    defaults = {name: at for name, at in settings.items() if at is not inspect.Parameter.empty}
    state = {**defaults, **state}
    require(saved_part(kind, state).keys() == state.keys() >= {*settings, *names}, "attributes")
    restored = object.__new__(kind)
    vars(restored).update(state)
    restored._check_state()
    restored._rebuild()
    return restored


def find_kind(tag: str) -> type[Storable]:
    """The class that a tag stands for. A file cannot choose what is imported."""
    if tag not in _kinds and tag in MODELS:
        package, name = MODELS[tag].split(".")
        getattr(importlib.import_module(f"nonself.{package}"), name)
    if tag not in _kinds:  # a part that its model imports only when it needs one
        _import_models()
    if tag not in _kinds:
        raise ModelFileError(f"holds a {tag[:40]!r}, which this release does not know.")
    return _kinds[tag]


def _import_models() -> None:
    """Register every kind, by importing all of the packages that hold models."""
    for name in sorted({place.split(".")[0] for place in MODELS.values()}):
        package = importlib.import_module(f"nonself.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def _declared(kind: type[Storable]) -> tuple[dict[str, Any], list[str], list[str]]:
    """The settings with their defaults, the attributes and the optional ones, bases first."""
    parts = [saved for base in reversed(kind.__mro__) if (saved := vars(base).get("_saved"))]
    has_settings = any(part.settings for part in parts)
    parameters = inspect.signature(kind).parameters if has_settings else {}
    return (
        {name: parameter.default for name, parameter in parameters.items()},
        [name for part in parts for name in part.names],
        [name for part in parts for name in part.optional],
    )

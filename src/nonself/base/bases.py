"""scikit-learn's base classes, or stand-ins for a command that has no use for them.

Importing scikit-learn takes as long as all the rest of `nonself score` on a small file. Its base
classes serve pipelines, cloning and searches, and play no part in fitting or scoring. A class
takes its bases when it is defined, so the choice is made once for a process, and only here.
A program that imports nonself always gets the real ones.
"""

import importlib
import inspect
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as BaseEstimator
    from sklearn.base import OutlierMixin as OutlierMixin

_COMMANDS_WITHOUT_SCIKIT_LEARN = ("control", "fit", "scan", "score", "teach", "update")


class _Settings:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}


class _Nothing:
    pass


def choose_for(command: str) -> None:
    """Called by the `nonself` program alone, before it imports any estimator."""
    if command in _COMMANDS_WITHOUT_SCIKIT_LEARN:
        globals().update(BaseEstimator=_Settings, OutlierMixin=_Nothing)


def __getattr__(name: str) -> type:
    if name not in ("BaseEstimator", "OutlierMixin"):
        raise AttributeError(name)
    return getattr(importlib.import_module("sklearn.base"), name)

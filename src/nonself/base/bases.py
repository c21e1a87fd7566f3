"""scikit-learn's base classes, or stand-ins for a command that has no use for them.

Importing scikit-learn takes as long as all the rest of `nonself score` on a small file. Its base
classes serve pipelines, cloning and searches, and play no part in fitting or scoring.
"""

import importlib
import inspect
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as BaseEstimator
    from sklearn.base import OutlierMixin as OutlierMixin


class _Settings:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}


class _Nothing:
    pass


def use_stand_ins() -> None:
    """For the command line alone, before any estimator is imported: it holds for the process."""
    globals().update(BaseEstimator=_Settings, OutlierMixin=_Nothing)


def __getattr__(name: str) -> type:
    if name not in ("BaseEstimator", "OutlierMixin"):
        raise AttributeError(name)
    return getattr(importlib.import_module("sklearn.base"), name)

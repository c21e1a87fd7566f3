"""What every estimator shares: reading columns, the seed and the model file."""

import inspect
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nonself.base.bases import BaseEstimator
from nonself.base.partitions import is_partitioned, sample_partitions
from nonself.data.schema import Schema
from nonself.data.seeds import private_generator
from nonself.persist import archive

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Estimator(archive.Storable, BaseEstimator):
    """A scikit-learn estimator that takes any table and saves itself without pickle."""

    random_state: Any
    fit: Any
    _saved = archive.Saved(None, optional="schema_ n_features_in_ feature_names_in_", settings=True)

    def set_roles(self, roles: Mapping[Any, str] | None) -> Self:
        """Say which columns are a "number", "category", "identifier", "date" or "ignored".

        The next `fit` finds the roles of the others. A `clone` keeps these only in an estimator
        that has `roles` among its settings.
        """
        self.roles = roles
        return self

    @property
    def roles_(self) -> dict[str, str]:
        """The role that the fit gave each column."""
        self._require_fitted()
        return self.schema_.roles

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `nonself.load` reads."""
        self._require_fitted()
        archive.save(self, path)

    def _gather(self, X: Any) -> Any:
        """For a fit with no target: a Dask data frame becomes a sample that memory can hold."""
        return sample_partitions(X, self.random_state) if is_partitioned(X) else X

    def _learn_columns(self, X: Any) -> np.ndarray:
        """Start a fit: learn what the columns of `X` mean, and give its values."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.schema_ = Schema(X, vars(self).get("roles"), unlabelled=not self._needs_target())
        self.n_features_in_ = self.schema_.width
        if self.schema_.input_names is not None:
            self.feature_names_in_ = np.array(self.schema_.input_names, dtype=object)
        return self.schema_.read(X)

    def _needs_target(self) -> bool:
        target = inspect.signature(self.fit).parameters.get("y")
        return target is not None and target.default is target.empty

    def _read(self, X: Any) -> np.ndarray:
        """Give the values of `X`, with its columns matched to those of the fit."""
        self._require_fitted()
        return self.schema_.read(X, type(self).__name__)

    def _rng(self) -> np.random.Generator:
        return private_generator(self.random_state)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

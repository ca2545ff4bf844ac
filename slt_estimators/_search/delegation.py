"""The part of a search that stands in for its winner."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._conformal.class_scores import for_all_classes
from .._machines.svc import KernelSVC
from .._meta.blend import Blend, families_of
from .._meta.explaining import contributions_through
from .._meta.sample import take_columns
from .._meta.wrappers import take_apart
from .._state import VersionedEstimator
from .._typing import MatrixLike


def _winner_has(name: str) -> Callable[[Delegate], bool]:
    def check(search: Delegate) -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is available only after refitting; got `refit=False`.")
        # Before a fit, any family may still win.
        winner = getattr(search, "best_estimator_", None)
        for each in families_of(search._base()) if winner is None else [winner]:
            getattr(each, name)
        return True

    return check


def _explains(search: Delegate) -> bool:
    if not search.refit:
        raise AttributeError("contributions is available only after refitting; got `refit=False`.")
    return True


class Delegate(MetaEstimatorMixin, VersionedEstimator):
    """Takes its tags from ``estimator``, and its predictions from ``best_estimator_``."""

    estimator: BaseEstimator | Sequence[BaseEstimator] | None
    refit: bool | str | Callable[..., int]
    best_estimator_: BaseEstimator
    #: With a precomputed kernel and held-out rows, the columns that the winner was fitted on.
    _columns: np.ndarray | None
    #: The classes of y, if the winner lacks some.
    _classes: np.ndarray | None = None

    def _base(self) -> BaseEstimator:
        """Return the estimator, or one that stands for a whole list of them."""
        if isinstance(self.estimator, list | tuple):
            return Blend(self.estimator) if self.estimator else KernelSVC()
        return KernelSVC() if self.estimator is None else self.estimator

    def _for_winner(self, X: MatrixLike) -> MatrixLike:
        check_is_fitted(self, "best_estimator_")
        return X if self._columns is None else take_columns(X, self._columns)

    def _call(self, method: str, X: MatrixLike, **params: object) -> np.ndarray:
        X = self._for_winner(X)
        return getattr(self.best_estimator_, method)(X, **params)

    def _by_class(self, method: str, X: MatrixLike) -> np.ndarray:
        answer = self._call(method, X)
        winner = self.best_estimator_
        is_by_pair = getattr(take_apart(winner).model, "decision_function_shape", "") == "ovo"
        if self._classes is None or (is_by_pair and method == "decision_function"):
            return answer
        return for_all_classes(method, answer, winner.classes_, self._classes)

    @available_if(_winner_has("predict"))
    def predict(self, X: MatrixLike, **params: object) -> np.ndarray:
        """Call the winner's ``predict``, with options such as ``return_std``."""
        return self._call("predict", X, **params)

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``decision_function``."""
        return self._by_class("decision_function", X)

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``predict_proba``."""
        return self._by_class("predict_proba", X)

    @available_if(_winner_has("predict_log_proba"))
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``predict_log_proba``."""
        return self._by_class("predict_log_proba", X)

    @available_if(_winner_has("score_samples"))
    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``score_samples``."""
        return self._call("score_samples", X)

    @available_if(_winner_has("transform"))
    def transform(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``transform``."""
        return self._call("transform", X)

    @available_if(_winner_has("inverse_transform"))
    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``inverse_transform``."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.inverse_transform(X)

    @available_if(_explains)
    def contributions(self, X: MatrixLike) -> np.ndarray:
        """Call the winner's ``contributions``. In a pipeline, only scalers may come before it."""
        X = self._for_winner(X)
        return contributions_through(self.best_estimator_, X)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Those of the winner, if it has any. In a pipeline, they are of its last step's inputs."""
        check_is_fitted(self, "best_estimator_")
        return take_apart(self.best_estimator_).model.feature_importances_

    @property
    def classes_(self) -> np.ndarray:
        """Every class of y. The winner never predicts one that only the held-out rows had."""
        return self.best_estimator_.classes_ if self._classes is None else self._classes

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in ``fit``."""
        return self.best_estimator_.n_features_in_

    def _adopt_feature_names(self) -> None:
        if hasattr(getattr(self, "best_estimator_", None), "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = copy.deepcopy(get_tags(self._base()))
        for name in (
            "estimator_type",
            "input_tags",
            "target_tags",
            "classifier_tags",
            "regressor_tags",
        ):
            setattr(tags, name, getattr(inner, name))
        return tags

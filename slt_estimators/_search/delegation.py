"""The part of a search that stands in for its winner."""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, check_fraction
from .._conformal.bands import Bands
from .._conformal.class_scores import for_all_classes
from .._conformal.scores import DEFAULT_COVERAGE
from .._conformal.sets import Sets
from .._families.blend import families_of
from .._pipelines.wrappers import contributions_through, take_apart
from .._samples.sample import take_columns
from .._state import VersionedEstimator
from .._typing import MatrixLike
from ..bounds import RiskBound
from .parameters import Options
from .shapley import SampledShapley


def _refits(method: str, is_of_kind: Callable[[Delegate], bool] = bool) -> Callable[..., bool]:
    """Return the condition of a method that the search adds to its winner's own."""

    def check(search: Delegate) -> bool:
        if not search.refit:
            raise AttributeError(f"{method} is available only after refitting; got `refit=False`.")
        return is_of_kind(search)

    return check


def _winner_has(method: str) -> Callable[..., bool]:
    def has_method(search: Delegate) -> bool:
        # Before a fit, any family may still win.
        winner = getattr(search, "best_estimator_", None)
        unfitted = [search._base()] if search.blend else families_of(search._base())
        models = unfitted if winner is None else [winner]
        return all(getattr(each, method) for each in models)

    return _refits(method, has_method)


class Delegate(MetaEstimatorMixin, VersionedEstimator, Options):
    """Takes its tags from ``estimator``, and its predictions from ``best_estimator_``."""

    best_estimator_: BaseEstimator
    #: With a precomputed kernel and held-out rows, the columns that the winner was fitted on.
    _columns: np.ndarray | None
    #: The classes of y, if the winner lacks some.
    _classes: np.ndarray | None = None
    #: These two hold the reason as a string, where they could not be calibrated.
    _intervals: Bands | str
    _sets: Sets | str
    #: Set if the winner has no contributions of its own, and was fitted on a table.
    _shapley: SampledShapley | None = None
    risk_bound_: RiskBound
    score_bound_: float | None
    interval_is_certified_: bool
    set_is_certified_: bool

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

    @available_if(_refits("contributions"))
    def contributions(self, X: MatrixLike) -> np.ndarray:
        """Return how much each column of X moves the answer for each row. See :doc:`/explaining`.

        A kernel machine, alone or behind scalers, has its own exact method. For any other winner
        they are sampled, from its predictions. The result has the form of a machine's.
        """
        X = self._for_winner(X)
        if self._shapley is not None:
            return self._shapley.contributions(self.best_estimator_, X)
        return contributions_through(self.best_estimator_, X)

    def _calibrated_on(self, is_certified: bool) -> str:
        """A theorem counts one row of each group, and an estimate all of them."""
        return "groups" if is_certified and self.risk_bound_.unit == "group" else "rows"

    @available_if(_refits("predict_interval", is_regressor))
    def predict_interval(self, X: MatrixLike, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Return, for each row, a range that holds its y with this probability.

        The probability is an average over new rows and training samples, and promises nothing for
        one x. It is a theorem if ``interval_is_certified_``, and otherwise an estimate.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        coverage : float, default=0.9
            It takes at least ``coverage / (1 - coverage)`` rows that the model did not see. With
            fewer, the ends are infinite, and a warning says so.

        Returns
        -------
        ndarray of shape (n_samples, 2), or (n_samples, n_targets, 2) for several targets
            The lower and the upper ends. Each target is covered on its own. The ends are whole
            numbers, or never negative, if y always was. Within that, they hold the prediction.
        """
        check_fraction("coverage", coverage)
        predictions = self._call("predict", X)
        if isinstance(self._intervals, str):
            raise ValueError(f"This search has no prediction intervals: {self._intervals}")
        units = self._calibrated_on(self.interval_is_certified_)
        ends = self._intervals.around(predictions, X, self.best_estimator_, coverage, units)
        return ends[:, 0] if ends.shape[1] == 1 else ends

    @available_if(_refits("predict_set", is_classifier))
    def predict_set(
        self, X: MatrixLike, coverage: float = DEFAULT_COVERAGE, per_class: bool = True
    ) -> np.ndarray:
        """Return, for each row, a set of classes that holds its own with this probability.

        The terms are those of `predict_interval`, with ``set_is_certified_``. A set may be empty.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        coverage : float, default=0.9
        per_class : bool, default=True
            Whether the probability holds among the rows of each class, however rare. A class with
            too few rows that the model did not see is then in every set, and a warning says so.
            False covers the rows as a whole, with smaller sets that may always miss a rare class.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        check_fraction("coverage", coverage)
        check_flag("per_class", per_class)
        X = self._for_winner(X)
        if isinstance(self._sets, str):
            raise ValueError(f"This search has no prediction sets: {self._sets}")
        units = self._calibrated_on(self.set_is_certified_)
        return self._sets.of(self.best_estimator_, X, self.classes_, coverage, per_class, units)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The winner's importances. In a pipeline, they are of its last step's inputs."""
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

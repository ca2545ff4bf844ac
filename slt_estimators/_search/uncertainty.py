"""The methods of a search that say how sure its winner is of each row."""

from __future__ import annotations

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.metaestimators import available_if

from .._checks import check_flag, check_fraction
from .._conformal.bands import Bands
from .._conformal.scores import DEFAULT_COVERAGE
from .._conformal.sets import Sets
from .._typing import MatrixLike
from ..bounds import RiskBound
from .delegation import Delegate


def _has_intervals(search: Conformal) -> bool:
    if not (search.refit and is_regressor(search)):
        raise AttributeError("predict_interval is available only for a regressor, with refit.")
    return True


def _has_sets(search: Conformal) -> bool:
    if not (search.refit and is_classifier(search)):
        raise AttributeError("predict_set is available only for a classifier, with refit.")
    return True


class Conformal(Delegate):
    """`_intervals` and `_sets` hold the reason as a string where they could not be calibrated."""

    _intervals: Bands | str
    _sets: Sets | str
    risk_bound_: RiskBound
    interval_is_certified_: bool
    set_is_certified_: bool

    def _calibrated_on(self, is_certified: bool) -> str:
        """A theorem counts one row of each group, and an estimate all of them."""
        return "groups" if is_certified and self.risk_bound_.unit == "group" else "rows"

    @available_if(_has_intervals)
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

    @available_if(_has_sets)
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

"""Several models as one: a weighted mean of their predictions, or of their log odds."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, d2_pinball_score, make_scorer, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import is_number
from .._machines.spec import SQUARED, ZERO_ONE, Loss, pinball
from .._pipelines.wrappers import share_params, take_apart
from .._state import VersionedEstimator
from .._typing import ArrayLike, MatrixLike, Scorer

#: This is added to every probability before its logarithm is taken. A forest gives probabilities of
#: exactly 0, with which it would overrule all the other models.
PROBABILITY_FLOOR = 1e-4


def _has_probabilities(blend: Blend) -> bool:
    return all(hasattr(each, "predict_proba") for each in blend.estimators)


class Blend(MetaEstimatorMixin, VersionedEstimator):
    """The winner of a search with ``blend=True``. Unfitted, it stands for any list of families.

    Parameters
    ----------
    estimators : list of estimators
        All classifiers, or all regressors.
    weights : ndarray of shape (n_estimators,), optional
        They sum to 1. None gives equal ones.

    Attributes
    ----------
    estimators_ : list
        The fitted estimators. One without weight is not fitted, and is None.
    weights_ : ndarray of shape (n_estimators,)
    classes_, n_features_in_, feature_names_in_
    """

    _private_state = ("_floor",)

    def __init__(
        self, estimators: Sequence[BaseEstimator], weights: np.ndarray | None = None
    ) -> None:
        self.estimators = estimators
        self.weights = weights

    def _shares(self) -> np.ndarray:
        n = len(self.estimators)
        return np.full(n, 1 / n) if self.weights is None else np.array(self.weights, dtype=float)

    def fit(self, X: MatrixLike, y: MatrixLike, **params: object) -> Self:
        """Fit each estimator that has weight. The weights stay as they are."""
        fitted = [
            clone(each).fit(X, y, **share_params(each, params)) if share else None
            for each, share in zip(self.estimators, self._shares(), strict=True)
        ]
        return self.adopt(fitted)

    def adopt(self, fitted: list[BaseEstimator | None]) -> Self:
        """Become the blend of estimators that are fitted already, all on the same rows."""
        self._forget()
        self.estimators_ = fitted
        self.weights_ = self._shares()
        self._floor = PROBABILITY_FLOOR
        _, first = self._members()[0]
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(first, name):
                setattr(self, name, getattr(first, name))
        return self

    def _members(self) -> list[tuple[float, BaseEstimator]]:
        check_is_fitted(self)
        pairs = zip(self.weights_, self.estimators_, strict=True)
        return [(share, each) for share, each in pairs if each is not None]

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the likeliest class, or the weighted mean of the predictions."""
        if is_classifier(self):
            winners = self.predict_log_proba(X).argmax(axis=1)
            return self.classes_[winners]
        parts = [share * np.asarray(each.predict(X)) for share, each in self._members()]
        mean = sum(each.reshape(len(each), -1) for each in parts)
        return np.reshape(mean, parts[0].shape)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the weighted mean of the log probabilities, normalised."""
        logs = (
            share * np.log(each.predict_proba(X) + self._floor) for share, each in self._members()
        )
        return log_softmax(sum(logs), axis=1)

    @available_if(_has_probabilities)
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return the log odds of ``classes_[1]``, or for more classes the log probabilities."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class."""
        return np.exp(self.predict_log_proba(X))

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the score that the estimators share, or else the accuracy or R2."""
        predictions = self.predict(X)
        if is_classifier(self):
            return float(accuracy_score(y, predictions, sample_weight=sample_weight))
        if (loss := shared_loss(self.estimators) or SQUARED) == SQUARED:
            return float(r2_score(y, predictions, sample_weight=sample_weight))
        n = len(predictions)
        Y = np.asarray(y, dtype=float).reshape(n, -1)
        weight = np.ones(n) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        risks = np.average(loss.per_row(Y, predictions.reshape(n, -1)), axis=0, weights=weight)
        return float(np.mean(1 - risks / loss.baseline(Y, weight)))

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to each estimator's ``fit``."""
        router = MetadataRouter(owner=type(self).__name__)
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        for i, each in enumerate(self.estimators):
            router.add(method_mapping=to_fit, **{f"estimator{i}": each})
        return router

    def __sklearn_tags__(self) -> Tags:
        """A list takes any X that one of its families takes. A search drops the others."""
        tags = copy.deepcopy(get_tags(self.estimators[0]))
        for other in map(get_tags, self.estimators[1:]):
            for name in ("sparse", "allow_nan", "string"):
                takes_it = getattr(tags.input_tags, name) or getattr(other.input_tags, name)
                setattr(tags.input_tags, name, takes_it)
            tags.input_tags.positive_only &= other.input_tags.positive_only
            tags.target_tags.multi_output &= other.target_tags.multi_output
        return tags


def families_of(estimator: BaseEstimator) -> Sequence[BaseEstimator]:
    """Return the estimators that a search's estimator stands for."""
    return estimator.estimators if isinstance(estimator, Blend) else [estimator]


def _quantile_of(model: BaseEstimator) -> float | None:
    """Return the quantile that a model predicts, in the words of scikit-learn and the boosters."""
    params = model.get_params(deep=False)
    loss = params.get("loss", params.get("objective", "quantile" * ("quantile" in params)))
    if not (isinstance(loss, str) and "quantile" in loss):
        return None
    given = (params.get(name) for name in ("quantile", "quantile_alpha", "alpha"))
    return next((float(each) for each in given if is_number(each)), None)


def shared_loss(estimators: Sequence[BaseEstimator]) -> Loss | None:
    """Return the loss that they are all fitted or scored by, or None if those are not alike."""

    def own_loss(estimator: BaseEstimator) -> Loss:
        layers = take_apart(estimator)
        if layers.machine is not None:
            return layers.machine.spec.loss
        if is_classifier(estimator):
            return ZERO_ONE
        return SQUARED if (quantile := _quantile_of(layers.model)) is None else pinball(quantile)

    first, *others = map(own_loss, estimators)
    # Two partial functions are never equal, but those with the same arguments print alike.
    return first if all(repr(each) == repr(first) for each in others) else None


def scoring_of_list(estimators: Sequence[BaseEstimator]) -> str | Scorer | None:
    """Return the score by which a list competes, or None if their own scores serve."""
    quantiles = {_quantile_of(take_apart(each).model) for each in estimators}
    if len(quantiles) == 1 and None not in quantiles:
        are_ours = all(take_apart(each).machine for each in estimators)
        return None if are_ours else make_scorer(d2_pinball_score, alpha=quantiles.pop())
    if quantiles - {None, 0.5}:  # R2 would choose whichever is nearest to the mean
        found = ["the mean" if each is None else f"the {each:g} quantile" for each in quantiles]
        raise ValueError(
            f"These estimators predict {' and '.join(sorted(found))}, so they share no score. Pass "
            "scoring, such as make_scorer(d2_pinball_score, alpha=...)."
        )
    return "r2" if shared_loss(estimators) is None else None

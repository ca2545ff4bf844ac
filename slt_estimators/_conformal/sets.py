"""A search's prediction sets: every class whose score is high enough."""

from __future__ import annotations

import copy

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._meta.sample import Sample, as_columns
from .._meta.wrappers import take_apart, with_model
from .._state import Versioned
from .._typing import MatrixLike
from .scores import ConformalScores

#: A threshold is lowered by this much, so that rounding never drops a class that ties with it.
_ROUNDING = 1e-9


def class_scores(model: BaseEstimator, X: MatrixLike, classes: np.ndarray) -> np.ndarray:
    """Return a column for each of ``classes``, higher for likelier ones. One it lacks is lowest."""
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    if not get_tags(model).input_tags.pairwise:  # a search would have to pick the columns
        model = getattr(model, "best_estimator_", model)
    last = take_apart(model).model
    if getattr(last, "decision_function_shape", None) == "ovo":
        model = with_model(model, copy.copy(last).set_params(decision_function_shape="ovr"))
    prefers_decisions = take_apart(model).machine is not None or not hasattr(model, "predict_proba")
    if not prefers_decisions:
        own = np.asarray(model.predict_proba(X))
    elif hasattr(model, "decision_function"):
        own = np.asarray(model.decision_function(X))
    else:
        own = as_columns(model.predict(X)) == model.classes_
    scores = np.full((len(own), len(classes)), -np.inf)
    scores[:, np.searchsorted(classes, model.classes_)] = (
        np.column_stack([-own, own]) if own.ndim == 1 else own
    )
    return scores


def scores_of_own_classes(model: BaseEstimator, sample: Sample) -> np.ndarray:
    labels = as_columns(sample.y)[:, 0]
    classes = np.union1d(model.classes_, labels)
    scores = class_scores(model, sample.X, classes)
    return scores[np.arange(sample.n), np.searchsorted(classes, labels)]


class Sets(Versioned):
    """Saved with a search. It is given some rows' labels, the scores of those, and weights."""

    def __init__(
        self, classes: np.ndarray, labels: np.ndarray, own: np.ndarray, weight: np.ndarray
    ) -> None:
        def among(rows: np.ndarray) -> ConformalScores:
            return ConformalScores(-own[rows, None], weight[rows])

        self.of_all = among(weight > 0)
        self.of_classes = [among((weight > 0) & (labels == label)) for label in classes]
        self.rounding = _ROUNDING

    def of(
        self, model: BaseEstimator, X: MatrixLike, coverage: float, per_class: bool
    ) -> np.ndarray:
        groups = [(self.of_all, "every set holds every class")]
        if per_class:
            named = zip(self.of_classes, model.classes_.tolist(), strict=True)
            groups = [(scores, f"every set holds the class {label!r}") for scores, label in named]
        sizes = np.zeros(len(groups))
        for i, (scores, otherwise) in enumerate(groups):
            (sizes[i],) = scores.quantile(coverage, otherwise)
        return -class_scores(model, X, model.classes_) <= sizes + self.rounding * (1 + abs(sizes))

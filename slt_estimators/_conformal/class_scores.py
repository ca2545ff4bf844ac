"""A classifier's score for each class, whichever methods it has and whichever classes it knows."""

from __future__ import annotations

import copy

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._pipelines.wrappers import take_apart, with_model
from .._problems.functions.decisions import BELOW_ALL
from .._samples.sample import Sample, as_columns
from .._typing import MatrixLike


def scoring_model(model: BaseEstimator) -> BaseEstimator:
    """Return what holds the scores, with one for each class."""
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    if not get_tags(model).input_tags.pairwise:  # a search would have to pick the columns
        model = getattr(model, "best_estimator_", model)
    last = take_apart(model).model
    if getattr(last, "decision_function_shape", None) == "ovo":
        model = with_model(model, copy.copy(last).set_params(decision_function_shape="ovr"))
    return model


def _gives_probabilities(model: BaseEstimator) -> bool:
    """Our own machines' decision values are in the order of their probabilities, and are finer."""
    return take_apart(model).machine is None and hasattr(model, "predict_proba")


def class_scores(model: BaseEstimator, X: MatrixLike, classes: np.ndarray) -> np.ndarray:
    """Return a column for each of ``classes``, higher for likelier ones. One it lacks is lowest."""
    model = scoring_model(model)
    if _gives_probabilities(model):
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


def all_classes(model: BaseEstimator, sample: Sample) -> np.ndarray:
    """Return the model's classes, and any that only the held-out rows had."""
    labels = as_columns(sample.y)[:, 0]
    return (
        model.classes_
        if np.isin(labels, model.classes_).all()
        else np.union1d(model.classes_, labels)
    )


def for_all_classes(
    method: str, answer: np.ndarray, own: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Give an answer a column for each class that the model lacks. Those always come last."""
    if answer.ndim == 1 and method == "decision_function":
        answer = np.column_stack([-answer, answer])
    lowest = {"predict_proba": 0.0, "predict_log_proba": -np.inf}.get(method)
    filler = answer.min(axis=1, keepdims=True) - BELOW_ALL if lowest is None else lowest
    widened = np.zeros((len(answer), len(classes))) + filler
    widened[:, np.searchsorted(classes, own)] = answer
    return widened


def unsaturated(
    model: BaseEstimator, X: MatrixLike, classes: np.ndarray, margin: float
) -> np.ndarray:
    """Return `class_scores`, with those within ``margin`` of 0 or 1 spread over that margin.

    Probabilities round to 0 and 1 long before a model's log odds or decision values run out of
    digits. The result is in the order of those there, and is still one fixed function of the row.
    """
    scores = class_scores(model, X, classes)
    model = scoring_model(model)
    is_high, is_low = scores > 1 - margin, (scores >= 0) & (scores < margin)
    if not (margin and _gives_probabilities(model) and (is_high | is_low).any()):
        return scores
    if hasattr(model, "decision_function"):
        own = np.asarray(model.decision_function(X))
        own = np.column_stack([0 * own, own]) if own.ndim == 1 else own
    elif hasattr(model, "predict_log_proba"):
        with np.errstate(divide="ignore"):
            own = np.asarray(model.predict_log_proba(X))
    else:
        return scores
    second, best = np.sort(own)[:, -2:, None].transpose(1, 0, 2)
    leads = np.zeros(scores.shape)  # of each class over its best rival
    leads[:, np.searchsorted(classes, model.classes_)] = own - np.where(own == best, second, best)
    high, low = (margin / (1 + np.arcsinh(each.clip(0))) for each in (leads, -leads))
    return np.where(is_high, 1 - high, np.where(is_low, low, scores))

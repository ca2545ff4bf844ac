"""A lower confidence bound on a classifier's score, from held-out rows."""

from __future__ import annotations

import math

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import get_scorer

from ... import bounds
from ..._certificates.theorems import Terms
from ..._samples.sample import Sample, as_columns
from ...bounds._result import failure_probability
from ..records import Fit


def score_bound(
    fit: Fit, held: Sample, predictions: np.ndarray, scoring: object, terms: Terms
) -> float | None:
    """Return the bound on the score that ``scoring`` names, or None if that has none.

    Each share is of a count that is binomial given its total, so Clopper and Pearson's bound holds.
    """
    y = as_columns(held.y)[:, 0]
    is_right = y == predictions

    def least_share(among: np.ndarray, n_ways: int = 1) -> float:
        if not among.any():
            return 0.0
        confidence = terms.split(n_ways).confidence
        return (
            1
            - bounds.holdout_bound(
                int((~is_right[among]).sum()), int(among.sum()), *confidence
            ).upper
        )

    own_score = getattr(type(fit.layers.model), "score", None)
    scores_accuracy = fit.layers.predicts_as_solved or own_score is ClassifierMixin.score
    if (scoring is None and scores_accuracy) or scoring == "accuracy":
        return least_share(np.ones(len(y), dtype=bool))
    classes = np.unique(np.concatenate([as_columns(fit.sample.y)[:, 0], y]))
    if scoring in ("balanced_accuracy", "recall_macro"):
        return float(np.mean([least_share(y == label, len(classes)) for label in classes]))
    if len(classes) != 2:
        return None
    if scoring == "roc_auc":
        return _least_auc(fit, held, int((y == classes[1]).sum()), terms)
    if scoring == "recall":
        return least_share(y == 1)
    if scoring == "precision":
        return least_share(predictions == 1)
    if scoring == "f1":
        jaccard = least_share((y == 1) | (predictions == 1))
        return 2 * jaccard / (1 + jaccard)
    return None


def _least_auc(fit: Fit, held: Sample, n_positive: int, terms: Terms) -> float:
    """McDiarmid's inequality: one row moves the AUC by at most one over the size of its class."""
    n_negative = held.n - n_positive
    if not (n_positive and n_negative):
        return 0.0
    log_odds = -math.log(failure_probability(*terms.confidence))
    deviation = math.sqrt(log_odds * held.n / (2 * n_positive * n_negative))
    return max(float(get_scorer("roc_auc")(fit.estimator, held.X, held.y)) - deviation, 0.0)

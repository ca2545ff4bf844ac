"""Scores, where greater is better, and the risks that correspond to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags

from .._machines.spec import SQUARED, ZERO_ONE, Loss
from .._typing import MatrixLike
from .sample import Sample, as_columns
from .wrappers import take_apart

Scorer = Callable[..., float]


class _KnownPredictions(BaseEstimator):
    """Gives a scorer predictions that are known already. It can answer nothing else."""

    def __init__(self, like: BaseEstimator, sample: Sample, predictions: np.ndarray) -> None:
        self.like = like
        self.sample = sample
        self.predictions = predictions
        if is_classifier(like):
            self.classes_ = np.unique(sample.y)

    def fit(self, X: MatrixLike, y: MatrixLike) -> None:
        raise NotImplementedError

    def predict(self, X: MatrixLike) -> np.ndarray:
        if X is not self.sample.X:
            raise ValueError("Only the training rows' predictions are known.")
        return self.predictions

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.like)


def _default_loss(estimator: BaseEstimator) -> Loss | None:
    if (machine := take_apart(estimator).machine) is not None:
        return machine._spec().loss
    if is_classifier(estimator):
        return ZERO_ONE
    return SQUARED if is_regressor(estimator) else None


@dataclass(frozen=True)
class Scoring:
    """The search's ``scoring``, with ``risk = (best_score - score) * risk_per_score``.

    Attributes
    ----------
    loss : Loss or None
        The estimator's own loss, if the risk is the mean of that.
    """

    scoring: str | Scorer | None
    estimator: BaseEstimator
    loss: Loss | None
    best_score: float
    risk_per_score: float

    @classmethod
    def of(cls, scoring: str | Scorer | None, estimator: BaseEstimator, sample: Sample) -> Scoring:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one name or one scorer; got {scoring!r}.")
        check_scoring(estimator, scoring)
        loss = _default_loss(estimator)
        if loss is not None and (scoring is None or scoring in loss.same_scorers):
            has_weight = sample.weight.any()
            baseline = loss.baseline(as_columns(sample.y), sample.weight) if has_weight else 0.0
            return cls(scoring, estimator, loss, 1.0, baseline or 1.0)
        if loss is not None and scoring == loss.negated_scorer:
            return cls(scoring, estimator, loss, 0.0, 1.0)
        is_out_of_one = isinstance(scoring, str) and not scoring.startswith("neg_")
        return cls(scoring, estimator, None, float(is_out_of_one), 1.0)

    @property
    def is_plain(self) -> bool:
        """Whether the risk is the mean of the estimator's own loss."""
        return self.loss is not None

    def risk_of(self, score: float) -> float:
        return (self.best_score - score) * self.risk_per_score

    def score_of(self, risk: float) -> float:
        return self.best_score - risk / self.risk_per_score

    def score(self, fitted: BaseEstimator, sample: Sample) -> float:
        scorer = check_scoring(fitted, self.scoring)
        return float(scorer(fitted, *sample.arguments, **sample.score_params))

    def losses(self, predictions: np.ndarray, sample: Sample) -> np.ndarray:
        """Return each row's loss, for a plain scoring."""
        assert self.loss is not None
        return self.loss.per_row(as_columns(sample.y), as_columns(predictions))

    def risk_of_predictions(self, predictions: np.ndarray, sample: Sample) -> float:
        if self.is_plain:
            return float(np.average(self.losses(predictions, sample), weights=sample.weight))
        known = _KnownPredictions(self.estimator, sample, predictions)
        return self.risk_of(self.score(known, sample))

    def reads_predictions_only(self, sample: Sample) -> bool:
        """Whether the scorer can do with predicted labels or values. Tried on perfect ones."""
        try:
            self.risk_of_predictions(np.squeeze(np.asarray(sample.y)), sample)
        except Exception:  # a caller's scorer may ask the stand-in for anything
            return False
        return True

"""Scores, where greater is better, and the risks that correspond to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags

from .._lazy import cached_property
from .sample import Sample


class _Replay(BaseEstimator):
    """Gives a scorer predictions that are known already. It can answer nothing else."""

    def __init__(self, like: Any, sample: Sample, predictions: np.ndarray) -> None:
        self.like, self.sample, self.predictions = like, sample, predictions
        if is_classifier(like):
            self.classes_ = np.unique(sample.y)

    def fit(self, X: Any, y: Any) -> None:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        if X is not self.sample.X:
            raise ValueError("Only the training rows' predictions are known.")
        return self.predictions

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.like)


def as_columns(values: Any) -> np.ndarray:
    values = np.asarray(values)
    return values.reshape(len(values), -1)


@dataclass(frozen=True)
class Scoring:
    """The search's ``scoring``, for one estimator and the variance of the training targets."""

    scoring: Any
    estimator: Any
    variance: float

    @classmethod
    def of(cls, scoring: Any, estimator: Any, sample: Sample) -> Scoring:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one name or one scorer; got {scoring!r}.")
        check_scoring(estimator, scoring)
        variance = 1.0
        if is_regressor(estimator) and sample.weight.any():
            Y, weight = as_columns(sample.y).astype(float), sample.weight
            centred = Y - np.average(Y, axis=0, weights=weight)
            variance = float(np.average((centred**2).mean(axis=1), weights=weight)) or 1.0
        return cls(scoring, estimator, variance)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the risk is the error rate, or the mean squared error."""
        if is_classifier(self.estimator):
            return self.scoring in (None, "accuracy")
        return is_regressor(self.estimator) and self.scoring in (
            None,
            "r2",
            "neg_mean_squared_error",
        )

    @cached_property
    def _line(self) -> tuple[float, float]:
        """The best score, and the risk per unit of score."""
        named = self.scoring if isinstance(self.scoring, str) else "neg_"
        if self.is_plain and self.scoring != "neg_mean_squared_error":
            return 1.0, self.variance
        return float(not named.startswith("neg_")), 1.0

    def risk_of(self, score: float) -> float:
        return (self._line[0] - score) * self._line[1]

    def score_of(self, risk: float) -> float:
        return self._line[0] - risk / self._line[1]

    def score(self, fitted: Any, sample: Sample) -> float:
        scorer, y = check_scoring(fitted, self.scoring), [] if sample.y is None else [sample.y]
        return float(scorer(fitted, sample.X, *y, **sample.score_params))

    def losses(self, predictions: np.ndarray, sample: Sample) -> np.ndarray:
        """Return each row's 0/1 or squared loss."""
        y, guess = as_columns(sample.y), as_columns(predictions)
        if is_classifier(self.estimator):
            return (y != guess).any(axis=1).astype(float)
        return ((y.astype(float) - guess) ** 2).mean(axis=1)

    def risk_of_predictions(self, predictions: np.ndarray, sample: Sample) -> float:
        if self.is_plain:
            return float(np.average(self.losses(predictions, sample), weights=sample.weight))
        return self.risk_of(self.score(_Replay(self.estimator, sample, predictions), sample))

    def reads_predictions_only(self, sample: Sample) -> bool:
        """Whether the scorer can do with predicted labels or values. Tried on perfect ones."""
        try:
            self.risk_of_predictions(np.squeeze(np.asarray(sample.y)), sample)
        except Exception:
            return False
        return True
